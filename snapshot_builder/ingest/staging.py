"""Checking one file and storing its rows as typed Parquet. This needs no journal, so files go in parallel."""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import lru_cache, reduce
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.engine import parquet
from snapshot_builder.engine.event_log import LINE, OFFENDS
from snapshot_builder.engine.threads import read_ahead
from snapshot_builder.ingest.faults import FaultLog
from snapshot_builder.ingest.masking import Masker
from snapshot_builder.ingest.parse.field_checks import check_batch, not_in_the_future
from snapshot_builder.ingest.parse.shapes import as_events, breaches_of_times
from snapshot_builder.ingest.parse.values import Breach
from snapshot_builder.ingest.readers.batches import Fault, TextBatch, Unreadable
from snapshot_builder.ingest.readers.formats import reader_for
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Invalid, NotCompleted
from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.sources import Source
from snapshot_builder.spec.time import now, to_local
from snapshot_builder.store.disk import Signature, signature
from snapshot_builder.store.objects import Objects, file_sha256
from snapshot_builder.store.records import Arrival, Span

_FEWEST_ROWS_PER_GROUP = 2048
_WORTH_A_READER_THREAD = 32 * 2**20


@dataclass(frozen=True)
class Incoming:
    path: Path
    source: str
    sha256: str
    # The file's size and times when it was hashed.
    signature: Signature

    @classmethod
    def of(cls, path: Path, source: str) -> "Incoming":
        try:
            before = signature(path.stat())
            return cls(path, source, file_sha256(path), before)
        except OSError as error:
            raise Invalid("unreadable_file", f"Cannot read {path}: {error.strerror}.") from None

    @property
    def name(self) -> str:
        # A name that is not UTF-8 could be neither stored nor printed.
        return self.path.name.encode(errors="replace").decode()


@dataclass
class Tally:
    """What the journal needs to know about a file's rows."""

    rows: int = 0
    broken_rows: int = 0
    times: list[datetime] = field(default_factory=list)
    ids: list[Any] = field(default_factory=list)
    ids_may_repeat: bool = False
    entity_bounds: dict[str, list[Any]] = field(default_factory=dict)
    days: Counter[date] = field(default_factory=Counter)
    # Whether every row was read and has its time, so that the span says which cutoffs it could affect.
    span_is_sure: bool = True
    absent_fields: set[str] = field(default_factory=set)

    def add(self, events: pa.Table, source: Source, zone: str) -> None:
        self.rows += events.num_rows
        for name in source.entity:
            if source.fields[name].type != "date":
                self.entity_bounds.setdefault(name, []).extend(_bounds(events[name]))
        if source.time:
            times = events[source.time]
            self.span_is_sure &= not times.null_count
            self.times += _bounds(times)
            self.days += _count_by_day(times.drop_null(), zone)
        if source.id and len(ids := events[source.id].drop_null()):
            ascending = pc.all(pc.less(ids[:-1], ids[1:]), min_count=0).as_py()
            bounds = [ids[0].as_py(), ids[-1].as_py()] if ascending else _bounds(ids)
            after_earlier_batches = not self.ids or max(self.ids) < bounds[0]
            distinct = ascending or pc.count_distinct(ids).as_py() == len(ids)
            self.ids_may_repeat |= not (after_earlier_batches and distinct)
            self.ids += bounds


@dataclass(frozen=True, eq=False)
class Staged:
    """A checked file. It has no id until it is committed."""

    path: Path
    arrival: Arrival
    faults: FaultLog
    tally: Tally


class CheckedFile(Frozen):
    """A sound file whose rows a worker has stored."""

    path: str
    size_bytes: int
    # No copy of the file has the same, so the worker read this very one.
    changed_ns: int
    arrival: Arrival
    days: dict[date, int]
    ids_may_repeat: bool
    absent_fields: set[str]

    @classmethod
    def of(cls, staged: Staged, seen: Signature) -> "CheckedFile":
        return cls(
            path=str(staged.path),
            size_bytes=seen.size_bytes,
            changed_ns=seen.changed_ns,
            arrival=staged.arrival,
            days=staged.tally.days,
            ids_may_repeat=staged.tally.ids_may_repeat,
            absent_fields=staged.tally.absent_fields,
        )


@dataclass(frozen=True)
class Stager:
    contract: Contract
    objects: Objects
    scratch: Path
    masker: Masker | None

    def no_faults(self, source: str) -> FaultLog:
        return FaultLog(self.contract.sources[source], parquet.draft_path(self.scratch, "csv"))

    def adopt(self, checked: CheckedFile, source: str) -> Staged | None:
        """Take a worker's word, if it read the same file in the same way and its rows are still stored."""
        path, arrival = Path(checked.path), checked.arrival
        seen = signature(path.stat())
        if (
            (seen.size_bytes, seen.changed_ns) != (checked.size_bytes, checked.changed_ns)
            or (arrival.source, arrival.contract, arrival.mask_key)
            != (source, self.contract.digest, self._mask_key(source))
            or not self.objects.has(arrival.events)
        ):
            return None
        tally = Tally(
            days=Counter(checked.days),
            ids_may_repeat=checked.ids_may_repeat,
            absent_fields=checked.absent_fields,
        )
        return Staged(path, arrival, self.no_faults(source), tally)

    def stage(self, incoming: Incoming) -> Staged:
        source = self.contract.sources[incoming.source]
        stored, faults, tally = source.as_stored, self.no_faults(incoming.source), Tally()
        schema = pa.schema(
            [(name, parquet.ARROW_TYPES[field.type]) for name, field in stored.fields.items()]
            + [(LINE, pa.int64()), (OFFENDS, pa.bool_())]
        )
        draft = parquet.draft_path(self.scratch)
        roles = [name for name in (stored.type, stored.time, *stored.entity, *stored.typed_fields) if name]
        with parquet.writer(draft, schema, [stored.type] if stored.type else [], bounded=roles) as output:
            try:
                batches = _read(incoming.path, source)
                is_large = incoming.signature.size_bytes > _WORTH_A_READER_THREAD
                for batch in read_ahead(batches, 2) if is_large else batches:
                    events = as_events(source, self._check(batch, source, faults, tally), schema)
                    tally.add(events, stored, self.contract.time_zone)
                    for group in _row_groups(events, stored):
                        output.write_table(group)
            except Unreadable as unreadable:
                faults.add(unreadable.faults)
                tally.span_is_sure = False
        if signature(incoming.path.stat()) != incoming.signature:
            raise NotCompleted(
                "file_changed",
                f"{incoming.path} changed while it was being read. Ingest it when it is whole.",
            )
        arrival = Arrival(
            id="",
            source=incoming.source,
            name=incoming.name,
            sha256=incoming.sha256,
            contract=self.contract.digest,
            events=self.objects.add_parquet(draft, tally.rows),
            span=Span.of_utc(min(tally.times), max(tally.times)) if tally.times else None,
            id_range=(min(tally.ids), max(tally.ids)) if tally.ids else None,
            entity_ranges={
                name: (min(seen), max(seen)) for name, seen in tally.entity_bounds.items() if seen
            },
            mask_key=self._mask_key(incoming.source),
        )
        return Staged(incoming.path, arrival, faults, tally)

    def _mask_key(self, source: str) -> str | None:
        return self.masker.fingerprint if self.masker and self.contract.sources[source].masks else None

    def _check(self, batch: TextBatch, source: Source, faults: FaultLog, tally: Tally) -> dict[str, pa.Array]:
        rows, breaches = check_batch(batch, source.as_read, now())
        if source.times:
            times = {moment.at for moment in source.times.values()}
            breaches += [(name, breach) for name in times for breach in _in_the_future(rows[name])]
            tally.span_is_sure &= not times.intersection(name for name, _ in breaches)
            breaches += breaches_of_times(source, rows, _any_of(breaches, len(batch.lines)))
        masked = {
            n: self.masker.apply(rows[n]) for n, each in source.fields.items() if each.mask and self.masker
        }
        faults.add(batch.broken)
        for name, (rule, bad, mend) in breaches:
            offenders = {field: text.filter(bad) for field, text in batch.fields.items()}
            faults.add_rows(rule, name, mend, batch.lines.filter(bad), offenders)
        tally.broken_rows += len(batch.broken)
        tally.span_is_sure &= not batch.broken
        tally.absent_fields |= {
            name for name, each in source.fields.items() if each.optional
        } - batch.fields.keys()
        offends = _any_of(breaches, len(batch.lines))
        if masked and breaches:
            # A masked value may have slipped into another column, so no text of these rows is kept.
            rows |= {
                n: pc.if_else(offends, None, rows[n])
                for n, each in source.fields.items()
                if each.type == "text"
            }
        return {**rows, **masked, LINE: batch.lines, OFFENDS: offends}


def _read(path: Path, source: Source) -> Iterator[TextBatch]:
    try:
        yield from reader_for(path)(path, source)
    except (OSError, EOFError, zlib.error) as error:
        mend = f"The file cannot be read to its end ({error}). Deliver a whole copy."
        raise Unreadable(Fault("damaged_file", None, None, None, mend)) from None


def _count_by_day(instants: pa.ChunkedArray, zone: str) -> Counter[date]:
    # Local days begin on quarter hours of UTC in every zone in use.
    quarters = pc.value_counts(pc.floor_temporal(instants, 15, "minute").cast(pa.int64()))
    counts: Counter[date] = Counter()
    for quarter, count in zip(quarters.field(0).to_pylist(), quarters.field(1).to_pylist(), strict=True):
        counts[_day_of(quarter, zone)] += count
    return counts


@lru_cache(maxsize=2**16)
def _day_of(microseconds: int, zone: str) -> date:
    return to_local(datetime.fromtimestamp(microseconds // 10**6, UTC), zone).date()


def _row_groups(events: pa.Table, source: Source) -> Iterator[pa.Table]:
    """Keep each type of event apart, so that SQL which wants one type skips the others unread."""
    types = (
        pc.dictionary_encode(events[source.type].combine_chunks(), null_encoding="encode")
        if source.type
        else None
    )
    if types is None or events.num_rows < _FEWEST_ROWS_PER_GROUP * len(types.dictionary):
        yield events
        return
    grouped, start = events.take(pc.sort_indices(types.indices)), 0
    for count in pc.value_counts(types.indices).field(1).to_pylist():
        yield grouped.slice(start, count)
        start += count


def _in_the_future(instants: pa.Array) -> list[Breach]:
    return not_in_the_future(instants, now()).breaches


def _any_of(breaches: Sequence[tuple[str, Breach]], count: int) -> pa.Array:
    return reduce(
        pc.or_, (pc.fill_null(breach.rows, False) for _, breach in breaches), pa.repeat(False, count)
    )


def _bounds(column: pa.ChunkedArray) -> list[Any]:
    return [bound for bound in pc.min_max(column).as_py().values() if bound is not None]
