"""Checking one file and storing its rows as typed Parquet. This needs no journal, so files go in parallel."""

import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import reduce
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.engine import parquet
from snapshot_builder.engine.event_log import LINE, OFFENDS
from snapshot_builder.ingest.batches import Fault, TextBatch, Unreadable
from snapshot_builder.ingest.delivered_days import count_by_day, delivered_days
from snapshot_builder.ingest.faults import FaultLog
from snapshot_builder.ingest.field_checks import check_batch
from snapshot_builder.ingest.formats import reader_for
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import NotCompleted
from snapshot_builder.spec.time import now
from snapshot_builder.store.disk import Signature, signature
from snapshot_builder.store.objects import Objects
from snapshot_builder.store.records import Arrival, Span


@dataclass(frozen=True)
class Incoming:
    path: Path
    source: str
    sha256: str
    # The file's size and times when it was hashed.
    signature: Signature

    @property
    def name(self) -> str:
        # A name that is not UTF-8 could be neither stored nor printed.
        return self.path.name.encode(errors="replace").decode()


@dataclass(frozen=True, eq=False)
class Staged:
    """A checked file. It has no id until it is committed."""

    path: Path
    arrival: Arrival
    faults: FaultLog
    days: tuple[tuple[date, date], ...] = ()
    # Whether every row was read and has a time, so that its span says which cutoffs it could affect.
    span_is_sure: bool = True
    ids_may_repeat: bool = True
    broken_rows: int = 0
    absent_fields: frozenset[str] = frozenset()


@dataclass
class _Tally:
    rows: int = 0
    broken_rows: int = 0
    times: list[datetime] = field(default_factory=list)
    ids: list[Any] = field(default_factory=list)
    ids_may_repeat: bool = False
    days: Counter[date] = field(default_factory=Counter)
    span_is_sure: bool = True
    present: set[str] = field(default_factory=set)


def stage(incoming: Incoming, contract: Contract, objects: Objects, scratch: Path) -> Staged:
    source = contract.sources[incoming.source]
    faults = FaultLog(source, parquet.draft_path(scratch, "csv"))
    schema = pa.schema(
        [(name, parquet.ARROW_TYPES[field.type]) for name, field in source.fields.items()]
        + [(LINE, pa.int64()), (OFFENDS, pa.bool_())]
    )
    draft, tally = parquet.draft_path(scratch), _Tally()
    with parquet.writer(draft, schema, repetitive=[source.type] if source.type else []) as output:
        try:
            for batch in _read(incoming, contract):
                table = pa.table(_check(batch, incoming, contract, faults), schema=schema)
                _add_to_tally(tally, table, batch, incoming, contract)
                output.write_table(table)
        except Unreadable as unreadable:
            faults.add(unreadable.faults)
            tally.span_is_sure = False
    if signature(incoming.path.stat()) != incoming.signature:
        raise NotCompleted(
            "file_changed", f"{incoming.path} changed while it was being read. Ingest it when it is whole."
        )
    arrival = Arrival(
        id="",
        source=incoming.source,
        name=incoming.name,
        sha256=incoming.sha256,
        contract=contract.digest,
        events=objects.add_parquet(draft, tally.rows),
        span=Span.of_utc(min(tally.times), max(tally.times)) if tally.times else None,
        id_range=(min(tally.ids), max(tally.ids)) if tally.ids else None,
    )
    absent = {name for name, field in source.fields.items() if field.optional and name not in tally.present}
    days = delivered_days(tally.days, incoming.name, source.calendar)
    return Staged(
        incoming.path,
        arrival,
        faults,
        days,
        tally.span_is_sure,
        tally.ids_may_repeat,
        tally.broken_rows,
        frozenset(absent),
    )


def _read(incoming: Incoming, contract: Contract) -> Iterator[TextBatch]:
    try:
        yield from reader_for(incoming.path)(incoming.path, contract.sources[incoming.source])
    except (OSError, EOFError, zlib.error) as error:
        mend = f"The file cannot be read to its end ({error}). Deliver a whole copy."
        raise Unreadable(Fault("damaged_file", None, None, None, mend)) from None


def _check(batch: TextBatch, incoming: Incoming, contract: Contract, faults: FaultLog) -> list[pa.Array]:
    fields, breaches = check_batch(batch, contract.sources[incoming.source], now())
    faults.add(batch.broken)
    for name, (rule, rows, mend) in breaches:
        offenders = {field: text.filter(rows) for field, text in batch.fields.items()}
        faults.add_rows(rule, name, mend, batch.lines.filter(rows), offenders)
    masks = (pc.fill_null(breach.rows, False) for _, breach in breaches)
    return [*fields.values(), batch.lines, reduce(pc.or_, masks, pa.repeat(False, len(batch.lines)))]


def _add_to_tally(
    tally: _Tally, table: pa.Table, batch: TextBatch, incoming: Incoming, contract: Contract
) -> None:
    source = contract.sources[incoming.source]
    times = table[source.time]
    tally.rows += table.num_rows
    tally.broken_rows += len(batch.broken)
    tally.present.update(batch.fields)
    tally.span_is_sure &= not times.null_count and not batch.broken
    tally.times += _bounds(times)
    tally.days += count_by_day(times, contract.time_zone)
    if source.id and (bounds := _bounds(ids := table[source.id])):
        after_earlier_batches = not tally.ids or max(tally.ids) < bounds[0]
        ascending = pc.all(pc.less(ids[:-1], ids[1:]), min_count=0).as_py()
        distinct = ascending or pc.count_distinct(ids).as_py() == len(ids)
        tally.ids_may_repeat |= not (after_earlier_batches and distinct)
        tally.ids += bounds


def _bounds(column: pa.ChunkedArray) -> list[Any]:
    return [bound for bound in pc.min_max(column).as_py().values() if bound is not None]
