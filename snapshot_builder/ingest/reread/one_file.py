"""What today's contract makes of one stored delivery, and how that differs from its events so far."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from snapshot_builder.engine.event_log import LINE, EventLog, all_rows
from snapshot_builder.engine.offenders import shown
from snapshot_builder.ingest.faults import FaultLog
from snapshot_builder.ingest.land.cells import read_cells
from snapshot_builder.ingest.land.columns import ColumnMap, map_columns
from snapshot_builder.ingest.land.erasing import Input
from snapshot_builder.ingest.land.splitting import settings_that_matter
from snapshot_builder.ingest.land.staging import Incoming, Stager
from snapshot_builder.spec.errors import counted
from snapshot_builder.spec.sources import EVENT_TYPE, OPERATION, Source
from snapshot_builder.store.arrivals import Cells, Delivery, Dump, Parsed, Reading
from snapshot_builder.store.records import Line

_MOST_FAULTS = 3


@dataclass
class Finding:
    file: Delivery | Dump
    reading: Reading | None = None
    # An example of the values that would change.
    change: str | None = None
    # Why today's contract cannot read it, and whether the file itself would help.
    obstacles: list[str] = field(default_factory=list)
    needs_file: bool = False
    # The fields that it has no stored column for.
    lacks: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class FileReader:
    log: EventLog
    stager: Stager
    # The log under the contract that last read the source.
    last: EventLog
    file: Delivery | Dump
    retracted: Sequence[Line]

    @property
    def excused(self) -> list[int]:
        """The lines of which nothing counts, and which therefore need not be sound."""
        return [line.number for line in self.retracted if line.part is None]

    def from_store(self) -> Finding:
        file, log = self.file, self.log
        if not (cells := file.cells):
            return self._frozen()
        then, today, landed = (
            self._source(each) for each in (file.contract, log.contract.digest, cells.contract)
        )
        if landed.kind != today.kind or (today.kind == "changes" and landed.entity != today.entity):
            return Finding(file, obstacles=["it was landed with another `kind` or key"], needs_file=True)
        last_row = partial(self._last_row, cells, landed)
        if edited := list(settings_that_matter(file.name, cells, landed, today, last_row)):
            obstacle = f"it was split into cells with another {' and '.join(f'`{each}`' for each in edited)}"
            return Finding(file, obstacles=[obstacle], needs_file=True)
        old, new = self._columns(cells, then), self._columns(cells, today)
        if new.missing:
            return Finding(
                file, obstacles=[*dict.fromkeys(new.missing.values())], needs_file=True, lacks=new.dropped
            )
        same_zone = log.under(file.contract).contract.time_zone == log.contract.time_zone
        if same_zone and _settings(then, old) == _settings(today, new) and log.can_read(all_rows(file)):
            return Finding(file)
        masked = [
            name
            for name, column in new.columns.items()
            if landed.as_read.fields[column].mask or column in cells.masked
        ]
        parser = self.stager.parser(
            file.source, today, file.path or file.name, masked=masked, excused=self.excused
        )
        parser.may_lack = self.stager.suppression.emptied_fields(Input(log.contract, file.source))
        batches = read_cells(self.stager.objects, cells, landed, new.columns)
        parsed = self.stager.parse(file.source, parser, batches)
        if parser.faults.counts:
            return self._faulty(parser.faults)
        fields = {column: name for name, column in old.columns.items()}
        return self._compared(
            parsed, {name: fields.get(column, name) for name, column in new.columns.items()}
        )

    def from_file(self, incoming: Incoming) -> Finding:
        staged = self.stager.stage(incoming, again=(self.file.id, self.file.name), excused=self.excused)
        (staged,) = self.stager.without_erased([staged])
        if staged.faults.counts:
            return self._faulty(staged.faults)
        finding = self._compared(staged.arrival, {}, cells=staged.arrival.cells, path=staged.arrival.path)
        lines = self._column(staged.arrival, LINE) if self.retracted else []
        if lost := [
            each.number for each in self.retracted if not pc.any(pc.equal(lines, each.number)).as_py()
        ]:
            return Finding(
                self.file, obstacles=[f"its line {lost[0]} is retracted, and no row starts there now"]
            )
        return finding

    def _last_row(self, cells: Cells, landed: Source) -> list[str]:
        line, row = 0, []
        for batch in read_cells(self.stager.objects, cells, landed, {name: name for name in cells.headers}):
            if (last := pc.max(batch.lines).as_py() or 0) > line:
                at = pc.index(batch.lines, last).as_py()
                line, row = last, [text[at].as_py() or "" for text in batch.fields.values()]
        return row

    def _frozen(self) -> Finding:
        """Format 1 kept only the typed values. They stay, for as long as the settings behind them do."""
        own, last, today = (
            self._source(each)
            for each in (self.file.contract, self.last.contract.digest, self.log.contract.digest)
        )
        difference = self.log.obstacle(all_rows(self.file))
        for name in own.fields.keys() & last.fields.keys() & today.fields.keys():
            if today.fields[name].reading not in (own.fields[name].reading, last.fields[name].reading):
                difference = difference or f"the field {name} was read in another way"
        if not difference:
            return Finding(self.file)
        lacks = [name for name in today.fields.keys() - own.fields.keys() if today.always_required(name)]
        obstacle = f"{difference}, and the release that ingested it kept no cells"
        return Finding(self.file, obstacles=[obstacle], needs_file=True, lacks=lacks)

    def _faulty(self, faults: FaultLog) -> Finding:
        lacks = [str(each.field) for each in faults.examples if each.rule == "missing_column"]
        return Finding(
            self.file,
            obstacles=["\n  ".join(["it would be refused", *faults.described(_MOST_FAULTS)])],
            lacks=lacks,
        )

    def _compared(
        self,
        parsed: Parsed,
        former_names: Mapping[str, str],
        cells: Cells | None = None,
        path: str | None = None,
    ) -> Finding:
        then, today = (self._source(each) for each in (self.file.contract, self.log.contract.digest))
        old, new = then.as_stored, today.as_stored
        pairs = {name: former_names.get(name, name) for name in new.fields if name in today.fields}
        pairs = {name: former for name, former in pairs.items() if former in old.fields}
        pairs |= {str(new.time): str(old.time)} if new.time and old.time else {}
        change = self._change(then, today, parsed, pairs)
        is_alike = [(n, f.full_type) for n, f in old.fields.items()] == [
            (n, f.full_type) for n, f in new.fields.items()
        ]
        is_same = not change and is_alike and not self.excused and all(pairs.get(n) == n for n in new.fields)
        kept = {"events": self.file.events} if is_same and not cells else {}
        # The same contract can make more of a file than of its cells: a column that was dropped, say.
        differs = bool(change) or (bool(cells) and parsed.events != self.file.events and not is_same)
        reading = Reading(
            **parsed.parsed | kept, delivery=self.file.id, differs=differs, cells=cells, path=path
        )
        return Finding(self.file, reading, change)

    def _change(self, then: Source, today: Source, parsed: Parsed, pairs: Mapping[str, str]) -> str | None:
        (old_order, old_places), (new_order, places) = (
            self._in_order(self.file, then),
            self._in_order(parsed, today),
        )
        if not old_places.equals(places):
            return f"its lines gave {counted(len(old_order), 'event')}, and would give other ones: {len(new_order):,}"
        for name, former in pairs.items():
            old, new = (
                self._column(self.file, former).take(old_order),
                self._column(parsed, name).take(new_order),
            )
            sides = (old, new) if old.type == new.type else (old.cast(pa.string()), new.cast(pa.string()))
            differs = pc.fill_null(pc.not_equal(*sides), pc.not_equal(pc.is_null(old), pc.is_null(new)))
            if (row := pc.index(differs, True).as_py()) >= 0:
                if today.as_stored.fields[name].mask:
                    return f"{name} would be masked"
                values = (repr(shown(each[row].as_py()))[:80].replace("None", "NULL") for each in (old, new))
                others = (
                    f", and so on in {counted(pc.sum(differs).as_py(), 'row')}"
                    if pc.sum(differs).as_py() > 1
                    else ""
                )
                return "line {}: {} was {} and would be {}{}".format(places[LINE][row], name, *values, others)
        return None

    def _in_order(self, file: Parsed | Dump, source: Source) -> tuple[pa.Array, pa.Table]:
        """Return the positions of the rows that are not retracted, by line, and those rows' lines and parts."""
        names = [LINE, *([OPERATION] if source.kind == "changes" else [EVENT_TYPE] if source.times else [])]
        places = pa.table({name: self._column(file, name) for name in names})
        order = pc.sort_indices(places, [(name, "ascending") for name in names])
        order = order.filter(
            pc.invert(pc.is_in(places[LINE].take(order), pa.array(self.excused, pa.int64()))).combine_chunks()
        )
        return order, places.take(order)

    def _column(self, file: Parsed | Dump, name: str) -> pa.ChunkedArray:
        with pq.ParquetFile(self.log.path_of(file.events)) as stored:
            return stored.read([name], use_threads=False)[name]

    def _source(self, contract: str) -> Source:
        return self.log.under(contract).declared.for_delivery(self.file.id, self.file.name)

    def _columns(self, cells: Cells, source: Source) -> ColumnMap:
        return map_columns(cells, self._source(cells.contract), source)


def _settings(source: Source, found: ColumnMap) -> object:
    """Leave out the optional fields that the file lacks, so that adding one costs nothing."""
    fields = {
        name: (found.columns.get(name), settings | {"header": None})
        for name, settings in source.parsing["fields"].items()
        if name in found.columns or name in source.path_fields or not settings["optional"]
    }
    return source.parsing | {"fields": fields}
