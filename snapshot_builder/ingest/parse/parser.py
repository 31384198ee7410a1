"""From one file's cells to its typed events. The cells may come from the file itself or from the store."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.engine import parquet
from snapshot_builder.engine.event_log import LINE, OFFENDS
from snapshot_builder.ingest.faults import FaultLog
from snapshot_builder.ingest.parse.field_checks import check_batch, not_in_the_future
from snapshot_builder.ingest.parse.shapes import Columns, as_events, breaches_of_times
from snapshot_builder.ingest.parse.tally import Tally
from snapshot_builder.ingest.parse.values import Breach
from snapshot_builder.ingest.readers.batches import Fault, TextBatch, Unreadable, header_key
from snapshot_builder.spec.sources import Source
from snapshot_builder.spec.time import now

_FEWEST_ROWS_PER_GROUP = 2048
_SAME_AS_PATH = "The file's path gives this field another value. Correct one of them."

# The rows of a batch that go into one row group: their positions, or None for all.
Group: TypeAlias = pa.Array | None
# Called with each batch, its typed values, and the row groups that it is stored as.
Observer = Callable[[TextBatch, Columns, Sequence[Group]], None]


@dataclass
class Parser:
    # With the overrides that hold for the file.
    source: Source
    zone: str
    path: str
    faults: FaultLog
    mask: Callable[[pa.Array], pa.Array] | None
    # The fields whose cells are masked already.
    masked: Collection[str] = ()
    # Lines that were retracted, and so need not be sound.
    excused: Sequence[int] = ()
    # The fields whose cells an erasure may have emptied.
    may_lack: Collection[str] = ()
    tally: Tally = field(default_factory=Tally)

    def write(self, batches: Iterable[TextBatch], draft: Path, observe: Observer | None = None) -> None:
        """Write the events as Parquet, and note every fault."""
        stored = self.source.as_stored
        schema = pa.schema(
            [(name, parquet.ARROW_TYPES[field.full_type]) for name, field in stored.fields.items()]
            + [(LINE, pa.int64()), (OFFENDS, pa.bool_())]
        )
        roles = [name for name in (stored.type, stored.time, *stored.entity, *stored.typed_fields) if name]
        with parquet.writer(draft, schema, [stored.type] if stored.type else [], bounded=roles) as output:
            try:
                for batch in batches:
                    rows = self._check(self._completed(batch))
                    events = as_events(self.source, rows, schema)
                    self.tally.add(events, stored, self.zone)
                    groups = list(_row_groups(events, stored))
                    for group in groups:
                        output.write_table(events if group is None else events.take(group))
                    if observe:
                        observe(batch, rows, groups)
            except Unreadable as unreadable:
                self.faults.add(unreadable.faults)
                self.tally.span_is_sure = False

    def _completed(self, batch: TextBatch) -> TextBatch:
        """Add the fields that the path gives, and leave out those that an override says the file lacks."""
        source, lacks = self.source, self.source.lacks
        if (values := source.path_values(self.path)) is None:
            mend = (
                f"The end of its path does not match the source's `path`, {source.path}, in exactly one way."
            )
            raise Unreadable(Fault("wrong_path", None, None, self.path, mend))
        for folder in self.path.split("/")[:-1]:
            key, _, value = folder.partition("=")
            for name in source.fields.keys() - {*batch.fields, *values, *lacks} if value else ():
                if header_key(source.fields[name].header or name) == header_key(key):
                    mend = f'The value is in the folder\'s name. Give the source `path: "{key}={{{name}}}/**/*"`.'
                    raise Unreadable(Fault("value_in_path", None, name, value, mend))
        given = {
            name: pa.repeat(pa.scalar(value, pa.string()), len(batch.lines)) for name, value in values.items()
        }
        differing = [
            (
                name,
                Breach(
                    "path_differs", pc.fill_null(pc.not_equal(batch.fields[name], text), True), _SAME_AS_PATH
                ),
            )
            for name, text in given.items()
            if name in batch.fields
        ]
        return replace(
            batch,
            fields={name: text for name, text in (batch.fields | given).items() if name not in lacks},
            kinds={name: kinds for name, kinds in batch.kinds.items() if name not in {*given, *lacks}},
            breaches=[*batch.breaches, *differing],
        )

    def _check(self, batch: TextBatch) -> dict[str, pa.Array]:
        source, tally = self.source, self.tally
        rows, breaches = check_batch(batch, source.as_read, now())
        if source.times:
            times = {moment.at for moment in source.times.values()}
            breaches += [(n, each) for n in times for each in not_in_the_future(rows[n], now()).breaches]
            tally.span_is_sure &= not times.intersection(name for name, _ in breaches)
            breaches += breaches_of_times(source, rows, _any_of(breaches, len(batch.lines)))
        breaches = [
            (n, each) for n, each in breaches if n not in self.may_lack or each.rule != "missing_value"
        ]
        unsound = _any_of(breaches, len(batch.lines))
        if self.excused:
            is_excused = pc.is_in(batch.lines, pa.array(self.excused, pa.int64()))
            left = ((name, each._replace(rows=pc.and_not(each.rows, is_excused))) for name, each in breaches)
            breaches = [(name, each) for name, each in left if each.rows.true_count]
        self.faults.add(batch.broken)
        for name, (rule, bad, mend) in breaches:
            if rule == "missing_column":
                if not self.faults.has(rule, name):
                    self.faults.add([Fault(rule, None, name, None, mend)])
                continue
            offenders = {field: text.filter(bad) for field, text in batch.fields.items()}
            self.faults.add_rows(rule, name, mend, batch.lines.filter(bad), offenders)
        tally.broken_rows += len(batch.broken)
        tally.span_is_sure &= not batch.broken
        masked = {
            name: rows[name] if name in self.masked else self.mask(rows[name])
            for name, each in source.fields.items()
            if each.mask and self.mask
        }
        if masked and breaches:
            offends = _any_of(breaches, len(batch.lines))
            # A masked value may have slipped into another column, so no text of these rows is kept.
            texts = (name for name, each in source.fields.items() if each.type == "text")
            rows |= {name: pc.if_else(offends, None, rows[name]) for name in texts}
        return {**rows, **masked, LINE: batch.lines, OFFENDS: unsound}


def _row_groups(events: pa.Table, source: Source) -> Iterator[Group]:
    """Keep each type of event apart, so that SQL which wants one type skips the others unread."""
    if not events.num_rows:
        return
    types = (
        pc.dictionary_encode(events[source.type].combine_chunks(), null_encoding="encode")
        if source.type
        else None
    )
    if types is None or events.num_rows < _FEWEST_ROWS_PER_GROUP * len(types.dictionary):
        yield None
        return
    order, start = pc.sort_indices(types.indices), 0
    for count in pc.value_counts(types.indices).field(1).to_pylist():
        yield order.slice(start, count)
        start += count


def _any_of(breaches: Sequence[tuple[str, Breach]], count: int) -> pa.Array:
    return reduce(
        pc.or_, (pc.fill_null(breach.rows, False) for _, breach in breaches), pa.repeat(False, count)
    )
