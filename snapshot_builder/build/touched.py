"""Finding the entities whose events differ between an earlier snapshot and the one being built."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from snapshot_builder.build.changes.messages import Messages
from snapshot_builder.build.changes.state import linked_keys
from snapshot_builder.engine.database import Database, column_list, one_row, timestamp
from snapshot_builder.engine.event_log import EventFile, EventLog, changed_rows, counted_rows
from snapshot_builder.spec.manifest import Manifest
from snapshot_builder.spec.model import RESERVED_PREFIX, quote
from snapshot_builder.store.arrivals import Delivery
from snapshot_builder.store.history import History

TOUCHED = f"{RESERVED_PREFIX}_touched"
# Beyond this share of all events, folding everything is quicker than picking entities out.
MOST_CHANGED = 0.3


def find_touched(
    database: Database,
    logs: Sequence[EventLog],
    history: History,
    base: Manifest,
    cutoff: datetime,
    picked: Mapping[str, str],
) -> bool:
    """Note the entities for `is_touched`. Return False if everything should be folded instead.

    `picked` may have, by source, a relation that holds all its events between the two cutoffs.
    """
    earlier, later = sorted((base.cutoff, cutoff))
    selects, links, all_events = [], [], 0
    for log in logs:
        changed = [
            changed_rows(history, change)
            for change in history.changes_affecting(base.cutoff, since=base.journal_position)
            if change.source == log.name and change.events
        ]
        if not all(map(log.can_read, _files_between(log, history, earlier, later) + changed)):
            return False
        if log.contract.sources[log.name].kind == "changes":
            then = Messages.before(log, history.as_of(base.journal_position), base.cutoff)
            if not (linked := linked_keys(database, Messages.before(log, history, cutoff), then)):
                return False
            links.append(f"FROM ({linked})")
        all_events += sum(delivery.counted for delivery in history.deliveries_before(log.name, later))
        # Two steps lead from the base to here: today's deliveries at its cutoff, then on to this cutoff.
        selects += [
            select_changed(log, changed, base.cutoff),
            select_between(log, history, earlier, later, picked.get(log.name)),
        ]
    database.execute(f"CREATE TABLE {TOUCHED} AS {' UNION ALL '.join(selects + links)}")
    return bool(one_row(database, f"SELECT count(*) FROM {TOUCHED}")[0] <= all_events * MOST_CHANGED)


def select_changed(log: EventLog, changed: Sequence[EventFile], cutoff: datetime) -> str:
    entity, time = column_list(log.source.entity), quote(str(log.source.time))
    return f"SELECT {entity} FROM ({log.select(changed)}) WHERE {time} < {timestamp(cutoff)}"


def select_between(
    log: EventLog, history: History, earlier: datetime, later: datetime, events: str | None = None
) -> str:
    entity, time = column_list(log.source.entity), quote(str(log.source.time))
    events = events or f"({log.select(_files_between(log, history, earlier, later))})"
    return (
        f"SELECT {entity} FROM {events} WHERE {time} >= {timestamp(earlier)} AND {time} < {timestamp(later)}"
    )


def _files_between(log: EventLog, history: History, earlier: datetime, later: datetime) -> list[EventFile]:
    deliveries = history.deliveries_before(log.name, later) if earlier < later else []
    return [counted_rows(d) for d in deliveries if d.counted_span and d.counted_span.last >= earlier]


def holding(
    database: Database, entity: Sequence[str], deliveries: Sequence[Delivery], among: str = TOUCHED
) -> list[Delivery]:
    """Leave out the deliveries whose bounds show that they hold none of these entities."""
    for name in entity:
        values = database.sql(f"SELECT DISTINCT {quote(name)} FROM {among} ORDER BY 1").fetchall()
        plain = [value for (value,) in values]
        deliveries = [each for each in deliveries if _any_within(plain, each.entity_ranges.get(name))]
    return list(deliveries)


def _any_within(values: list[Any], bounds: tuple[Any, Any] | None) -> bool:
    return bounds is None or bisect_left(values, bounds[0]) < bisect_right(values, bounds[1])


def touch(database: Database, entity: Sequence[object], among: str = TOUCHED) -> None:
    database.execute(f"INSERT INTO {among} VALUES ({', '.join('?' * len(entity))})", entity)


def touch_none(database: Database, log: EventLog) -> None:
    database.execute(
        f"CREATE TABLE {TOUCHED} AS SELECT {column_list(log.source.entity)} FROM ({log.select([])})"
    )


def is_touched(entity_columns: Sequence[str]) -> str:
    """Return a condition that holds for the rows of touched entities."""
    return f"({column_list(entity_columns)}) IN (SELECT * FROM {TOUCHED})"
