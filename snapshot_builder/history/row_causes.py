"""The deliveries, corrections and contract edits behind each row that differs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from snapshot_builder.build.sql.lineage import Carriers
from snapshot_builder.build.touched import holding
from snapshot_builder.engine.database import column_list, timestamp
from snapshot_builder.engine.event_log import FILE, EventFile, EventLog, changed_rows, counted_rows
from snapshot_builder.history.causes import Causes, among
from snapshot_builder.history.provenance import Step
from snapshot_builder.spec.model import RESERVED_PREFIX, quote
from snapshot_builder.store.arrivals import Delivery, Dump
from snapshot_builder.store.history import Change, History

# Numbers the listed rows from 0.
LISTED = f"{RESERVED_PREFIX}_listed"
_NET = f"{RESERVED_PREFIX}_net"
_SHAPES_ROWS = ("sql", "source", "scope", "history", "key")


class Traced(NamedTuple):
    # By a listed row's number.
    by_row: dict[int, list[Step]]
    # Those that may bear on any row.
    shared: list[Step]
    # The sources whose events the table's SQL does not keep apart by columns that the caller sees.
    untraced: list[str]


class RowCauses:
    def __init__(self, causes: Causes) -> None:
        self._causes, self._database = causes, causes.database
        self._sides = sorted(causes.sides, key=lambda side: side.snapshot.manifest.cutoff)
        self._manifests = [side.snapshot.manifest for side in self._sides]

    def of(self, table: str, listed: str) -> Traced:
        """`listed` is a relation of both versions of some of the table's differing rows, each with its LISTED."""
        causes, found = self._causes, Traced(defaultdict(list), [], [])
        tables, sources = self._read_by(table)
        for source in sources:
            changes = [each for each in self._changes if each.source == source and each.events]
            dumps = self._dumps(source)
            found.shared.extend(dumps if causes.is_whole else map(_undated, dumps))
            carriers = next((each for each in causes.carriers(source) if each.table == table), None)
            untraced = (
                self._trace(source, changes, carriers, listed, found) if carriers and changes else changes
            )
            found.shared.extend(map(causes.step, untraced if causes.is_whole else ()))
            # Whether such a source has changed at all is not for others to know.
            if untraced if causes.is_whole else not carriers and self._has_events(source):
                found.untraced.append(source)
        found.shared.extend(step for path, step in causes.edits if _bears_on(path, tables, sources))
        return found

    def _has_events(self, source: str) -> bool:
        declared = (side.snapshot.contract.sources.get(source) for side in self._sides)
        return any(each and each.kind != "dumps" for each in declared)

    def _read_by(self, table: str) -> tuple[set[str], list[str]]:
        """Name the tables and the sources that a table is made from, on either side."""
        prints = [each[table] for side in self._sides if table in (each := side.fingerprints)]
        sources = {name.partition(".")[0] for each in prints for name in each.inputs}
        return {name for each in prints for name in each.tables}, sorted(sources)

    @cached_property
    def _histories(self) -> list[History]:
        return [self._causes.history.as_of(each.journal_position) for each in self._manifests]

    @cached_property
    def _changes(self) -> list[Change]:
        """Those since the older build, and the deliveries of the time between the cutoffs."""
        earlier, later = (each.cutoff for each in self._manifests)
        history, known = self._histories[1], {id(each.record) for each in self._causes.changes}
        between = [
            each
            for each in history.changes
            if isinstance(each.record, Delivery)
            and id(each.record) not in known
            and (counting := history.deliveries.get(each.delivery))
            and (span := counting.counted_span)
            and max(span.first, earlier) < later
            and span.last >= earlier
        ]
        return sorted([*self._causes.changes, *between], key=lambda change: change.position)

    def _dumps(self, source: str) -> Iterator[Step]:
        """A table is made from one dump, so only those that the two snapshots rest on are causes."""
        old, new = (set(side.snapshot.manifest.deliveries) for side in self._causes.sides)
        for change in self._causes.history.changes:
            if change.source != source or change.events:
                continue
            if isinstance(change.record, Dump):
                is_cause = change.record.id in new - old
            else:
                is_cause = (
                    change in self._causes.changes and getattr(change.record, "delivery", None) in old | new
                )
            if is_cause:
                yield self._causes.step(change)

    def _trace(
        self, source: str, changes: Sequence[Change], carriers: Carriers, listed: str, found: Traced
    ) -> list[Change]:
        """Add each change to the rows that one of its events went into. Return those that cannot be read."""
        causes, log = self._causes, self._causes.log(source)
        files = [(each, self._file_of(each)) for each in changes]
        readable = [(each, file) for each, file in files if log.can_read(file)]
        rows = (
            listed
            if causes.is_whole
            else f"(FROM {listed} AS event WHERE {causes.is_granted(carriers, own=True)})"
        )
        before = f"{quote(str(log.source.time))} < {timestamp(self._manifests[1].cutoff)}"
        differs = self._differs(log, carriers, rows)
        pairs = zip(carriers.columns, carriers.fields, strict=True)
        same = " AND ".join(f"held.{quote(c)} IS NOT DISTINCT FROM event.{quote(f)}" for c, f in pairs)
        hits = self._database.execute(f"""
            SELECT DISTINCT event.{FILE}, held.{LISTED}
            FROM (FROM ({log.select([file for _, file in readable])}) AS event WHERE {before} AND {differs}) AS event
            JOIN {rows} AS held ON {same} ORDER BY ALL""").fetchall()
        steps = {at: causes.step(readable[at][0]) for at in {at for at, _ in hits}}
        for at, row in hits:
            # An event may have changed only a column that the caller lacks, so they learn neither how many nor when.
            step = steps[at] if causes.has_every_column else _undated(steps[at])
            found.by_row[row] += [] if step in found.by_row[row] else [step]
        return [each for each, file in files if not log.can_read(file)]

    def _file_of(self, change: Change) -> EventFile:
        """Of a new delivery, only the rows that count on one of the sides are its own doing."""
        counting = (each.deliveries.get(change.delivery) for each in self._histories[::-1])
        if isinstance(change.record, Delivery) and (delivery := next(filter(None, counting), None)):
            return counted_rows(delivery)
        return changed_rows(self._causes.history, change)

    def _differs(self, log: EventLog, carriers: Carriers, rows: str) -> str:
        """Return a condition on an `event`: that one side has it and the other does not.

        A file that replaces another repeats most of its events, and those are the cause of nothing.
        """
        fields, selects = column_list(log.source.fields), []
        entity = {
            f: c for f, c in zip(carriers.fields, carriers.columns, strict=True) if f in log.source.entity
        }
        entities = f"(SELECT {', '.join(f'{quote(c)} AS {quote(f)}' for f, c in entity.items())} FROM {rows})"
        for sign, history, manifest in zip((1, -1), self._histories, self._manifests, strict=True):
            deliveries = history.deliveries_before(log.name, manifest.cutoff)
            files = list(map(counted_rows, holding(self._database, list(entity), deliveries, entities)))
            if not all(map(log.can_read, files)):
                return "true"
            selects.append(
                f"SELECT row({fields}) AS cells, {sign} AS sign FROM ({log.select(files)}) AS event "
                f"WHERE {quote(str(log.source.time))} < {timestamp(manifest.cutoff)} AND {among(carriers, rows)}"
            )
        self._database.execute(
            f"CREATE OR REPLACE TABLE {_NET} AS SELECT cells FROM ({' UNION ALL '.join(selects)}) "
            "GROUP BY cells HAVING sum(sign) <> 0"
        )
        own = column_list(log.source.fields, "event")
        return f"EXISTS (FROM {_NET} AS net WHERE net.cells IS NOT DISTINCT FROM row({own}))"


def _undated(step: Step) -> Step:
    return Step(kind=step.kind, what=step.what)


def _bears_on(path: tuple[str, ...], tables: set[str], sources: Sequence[str]) -> bool:
    if path[0] == "tables" and path[1] in tables:
        return len(path) == 2 or path[2] in _SHAPES_ROWS or path[4:] in (("type",), ("scale",))
    return path == ("time_zone",) or (
        path[0] == "sources" and path[1] in sources and "description" not in path
    )
