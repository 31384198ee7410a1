"""The deliveries, corrections and contract edits between two builds, as far as one caller may know of them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from snapshot_builder.build.sql.lineage import Carriers, carriers
from snapshot_builder.engine.database import Database, column_list, one_row
from snapshot_builder.engine.event_log import EventLog, changed_rows
from snapshot_builder.history.provenance import Step, step_of
from snapshot_builder.history.sides import Side
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.model import quote
from snapshot_builder.spec.reconstruction import sources_with_history
from snapshot_builder.store.arrivals import Delivery
from snapshot_builder.store.history import Change, History


def causes(database: Database, before: Side, after: Side, differing: Mapping[str, str]) -> list[Step]:
    """`differing` has, for each table that differs, a relation of the rows that do, from both sides."""
    history, (one, other) = (
        after.store.journal.history(),
        (side.snapshot.manifest for side in (before, after)),
    )
    first, second = sorted((one.journal_position, other.journal_position))
    contracts = [after.store.contract(each.contract) for each in (one, other)]
    with_history = {name for each in contracts for name in sources_with_history(each)}
    changes = history.as_of(second).changes_affecting(
        min(one.cutoff, other.cutoff), since=first, with_history=with_history
    )
    edits = list(_changed_keys((), *map(_as_data, contracts)))
    if before.is_whole and after.is_whole:
        steps = [step_of(history, history.entries[each.position - 1], each.record) for each in changes]
    else:
        # An operator sees everything, so a reason can quote anything.
        within = _within_grant(database, history, changes, (before, after), differing)
        steps = [step.model_copy(update={"reason": None}) for step in within]
        edits = [(path, verb) for path, verb in edits if _is_visible(path, (before, after))]
    if not after.reads_reasons:
        steps = [step.model_copy(update={"operator": None, "reason": None}) for step in steps]
    return steps + [Step(kind="contract", what=f"{'.'.join(path)} {verb}") for path, verb in edits]


def _within_grant(
    database: Database,
    history: History,
    changes: Sequence[Change],
    sides: Sequence[Side],
    differing: Mapping[str, str],
) -> Iterator[Step]:
    """A change is listed if the SQL proves that one of its events went into a row that the caller sees differ."""
    if not (changes and differing):
        return
    store, contract = sides[-1].store, sides[-1].snapshot.contract
    old, new = (side.tables for side in sides)
    usable = {
        name: tuple(
            c
            for c in new[name].columns
            if c in old[name].columns and not any(s.unknown.gap(name, [c]) for s in sides)
        )
        for name in differing
    }
    traces = {
        source: [
            _trace(database, sides, each, differing[each.table], f"trace_{number}_{index}")
            for index, each in enumerate(carriers(database, contract, source, usable))
        ]
        for number, source in enumerate(contract.sources)
        if any(change.source == source and change.events for change in changes)
    }
    for change in changes:
        if not (change.events and traces.get(change.source)):
            continue
        log = EventLog(store, contract, change.source)
        skipped = change.record.skipped if isinstance(change.record, Delivery) else None
        if not log.can_read(file := changed_rows(history, change)._replace(skipped=skipped)):
            continue
        explains, is_own = (" OR ".join(each) for each in zip(*traces[change.source], strict=True))
        is_cause, is_all_own = one_row(
            database, f"SELECT bool_or({explains}), bool_and({is_own}) FROM ({log.select([file])}) AS event"
        )
        if not is_cause:
            continue
        step = step_of(history, history.entries[change.position - 1], change.record)
        # A file's name and size, and an event's id, can tell of anything in it.
        if is_all_own and not skipped and all(side.has_every_column for side in sides):
            yield step
        else:
            what = "a delivery to" if isinstance(change.record, Delivery) else f"a {step.kind} in"
            yield Step(kind=step.kind, what=f"{what} {change.source}", entry=step.entry, at=step.at)


def _trace(
    database: Database, sides: Sequence[Side], found: Carriers, differing: str, name: str
) -> tuple[str, str]:
    """Return conditions on an `event`: that it went into a row that differs, and only into rows that are granted."""
    columns = column_list(found.columns)

    def counted(sql_of_side: Sequence[str]) -> str:
        rows = " UNION ALL ".join(f"SELECT {columns} FROM ({sql})" for sql in sql_of_side)
        return f"SELECT {columns}, count(*) AS _rows FROM ({rows}) GROUP BY ALL"

    granted = counted([side.rows(database, found.table, f"{name}_{at}") for at, side in enumerate(sides)])
    every = counted([side.all_rows(found.table) for side in sides])
    database.execute(f"CREATE TABLE {name} AS SELECT {columns} FROM (({granted}) INTERSECT ({every}))")

    def among(relation: str) -> str:
        pairs = zip(found.columns, found.fields, strict=True)
        same = " AND ".join(f"held.{quote(c)} IS NOT DISTINCT FROM event.{quote(f)}" for c, f in pairs)
        return f"EXISTS (FROM {relation} AS held WHERE {same})"

    return f"({among(name)} AND {among(differing)})", among(name)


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
