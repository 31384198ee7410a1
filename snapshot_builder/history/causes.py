"""The deliveries, corrections and contract edits between two builds, as far as one caller may know of them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from snapshot_builder.build.compiled import compiled
from snapshot_builder.build.sql.lineage import Carriers, carriers
from snapshot_builder.engine.database import Database, column_list, one_row
from snapshot_builder.engine.event_log import EventLog, changed_rows
from snapshot_builder.history.provenance import Step, step_of
from snapshot_builder.history.sides import Side
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.grants import Columns
from snapshot_builder.spec.model import quote
from snapshot_builder.spec.reconstruction import sources_with_history
from snapshot_builder.store.arrivals import Delivery, Dump
from snapshot_builder.store.history import Change


class Causes:
    """`sides` are the caller's. `compared` has the tables that differ, each with the columns of one type on both."""

    def __init__(self, database: Database, sides: tuple[Side, Side], compared: Columns) -> None:
        self.database, self.sides, self._compared = database, sides, compared
        self.history = sides[1].store.journal.history()
        self.is_whole = all(side.is_whole for side in sides)
        self.has_every_column = all(side.has_every_column for side in sides)
        self._contracts = [side.store.contract(side.snapshot.manifest.contract) for side in sides]
        self._logs: dict[str, EventLog] = {}
        self._carriers: dict[str, list[Carriers]] = {}
        self._granted: dict[Carriers, str] = {}

    @cached_property
    def changes(self) -> list[Change]:
        one, other = (side.snapshot.manifest for side in self.sides)
        first, second = sorted((one.journal_position, other.journal_position))
        with_history = {name for each in self._contracts for name in sources_with_history(each)}
        return self.history.as_of(second).changes_affecting(
            min(one.cutoff, other.cutoff), since=first, with_history=with_history
        )

    @cached_property
    def edits(self) -> list[tuple[tuple[str, ...], Step]]:
        return [
            (path, Step(kind="contract", what=f"{'.'.join(path)} {verb}"))
            for path, verb in _changed_keys((), *map(_as_data, self._contracts))
            if self.is_whole or _is_visible(path, self.sides)
        ]

    def of_comparison(self, differing: Mapping[str, str]) -> list[Step]:
        """`differing` has, for each table that differs, a relation of the rows that do, from both sides."""
        changes = [each for each in self.changes if self.is_whole or self._explains(each, differing)]
        return [*map(self.step, changes), *(step for _, step in self.edits)]

    def step(self, change: Change) -> Step:
        """Say as much of a change as the caller may know, once it is certain that they may know of it."""
        step = step_of(self.history, self.history.entries[change.position - 1], change.record)
        if self.is_whole:
            return (
                step
                if self.sides[1].reads_reasons
                else step.model_copy(update={"operator": None, "reason": None})
            )
        # A file's name and size, and an event's id, can tell of anything in it.
        if change.events and self.has_every_column and self._is_all_own(change):
            # An operator sees everything, so a reason can quote anything.
            return step.model_copy(
                update={"reason": None} | ({} if self.sides[1].reads_reasons else {"operator": None})
            )
        what = {Delivery: "a delivery to", Dump: "a dump of"}.get(type(change.record), f"a {step.kind} in")
        return Step(kind=step.kind, what=f"{what} {change.source}", entry=step.entry, at=step.at)

    def log(self, source: str) -> EventLog:
        side = self.sides[1]
        return self._logs.setdefault(source, EventLog(side.store, side.snapshot.contract, source))

    def carriers(self, source: str) -> list[Carriers]:
        contract = self.sides[1].snapshot.contract
        if source not in self._carriers:
            is_known = source in contract.sources and self._compared
            self._carriers[source] = list(
                carriers(contract, compiled(contract).declared, source, self._compared) if is_known else ()
            )
        return self._carriers[source]

    def is_granted(self, found: Carriers, *, own: bool = False) -> str:
        """Return a condition on an `event`, or on a row of the table's `own`: that all rows like it are granted."""
        if found not in self._granted:
            name, columns = f"granted_{len(self._granted)}", column_list(found.columns)

            def counted(sql_of_side: Sequence[str]) -> str:
                rows = " UNION ALL ".join(f"SELECT {columns} FROM ({sql})" for sql in sql_of_side)
                return f"SELECT {columns}, count(*) AS _rows FROM ({rows}) GROUP BY ALL"

            sides = enumerate(self.sides)
            granted = counted([side.rows(self.database, found.table, f"{name}_{at}") for at, side in sides])
            every = counted([side.all_rows(found.table) for side in self.sides])
            self.database.execute(
                f"CREATE TABLE {name} AS SELECT {columns} FROM (({granted}) INTERSECT ({every}))"
            )
            self._granted[found] = name
        return among(found._replace(fields=found.columns) if own else found, self._granted[found])

    def _explains(self, change: Change, differing: Mapping[str, str]) -> bool:
        """Whether the SQL proves that one of its events went into a row that the caller sees differ."""
        conditions = [
            f"({self.is_granted(each)} AND {among(each, differing[each.table])})"
            for each in (self.carriers(change.source) if change.events else ())
        ]
        return self._holds("bool_or", conditions, change)

    def _is_all_own(self, change: Change) -> bool:
        if isinstance(change.record, Delivery) and change.record.skipped:
            return False
        return self._holds("bool_and", list(map(self.is_granted, self.carriers(change.source))), change)

    def _holds(self, aggregate: str, conditions: Sequence[str], change: Change) -> bool:
        if not conditions:
            return False
        skipped = change.record.skipped if isinstance(change.record, Delivery) else None
        log, file = self.log(change.source), changed_rows(self.history, change)._replace(skipped=skipped)
        if not log.can_read(file):
            return False
        sql = f"SELECT {aggregate}({' OR '.join(conditions)}) FROM ({log.select([file])}) AS event"
        return bool(one_row(self.database, sql)[0])


def among(found: Carriers, rows: str) -> str:
    """Return a condition on an `event`: that it can have gone into one of some rows of the table."""
    pairs = zip(found.columns, found.fields, strict=True)
    same = " AND ".join(f"held.{quote(c)} IS NOT DISTINCT FROM event.{quote(f)}" for c, f in pairs)
    return f"EXISTS (FROM {rows} AS held WHERE {same})"


def _is_visible(path: tuple[str, ...], sides: Sequence[Side]) -> bool:
    if path[0] != "tables" or not (
        tables := [side.tables[path[1]] for side in sides if path[1] in side.tables]
    ):
        return False
    if path[2:3] == ("columns",):
        return any(path[3] in table.columns for table in tables)
    return len(path) <= 3


def _as_data(contract: Contract) -> dict[str, Any]:
    return contract.model_dump(mode="json", exclude_defaults=True)


def _changed_keys(path: tuple[str, ...], old: Any, new: Any) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            yield from _changed_keys((*path, key), old.get(key), new.get(key))
    elif old != new:
        yield path, "added" if old is None else "removed" if new is None else "changed"
