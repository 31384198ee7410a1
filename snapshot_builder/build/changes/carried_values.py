"""Finding the values that a row's last message calls unavailable, as PostgreSQL does with unchanged TOAST."""

from collections import defaultdict
from datetime import datetime
from typing import Any, NamedTuple

import pyarrow as pa

from snapshot_builder.build.changes.messages import Messages
from snapshot_builder.build.changes.order import ORDERED
from snapshot_builder.build.changes.snapshots import VIEW_DELAY
from snapshot_builder.engine.database import Database
from snapshot_builder.spec.model import RESERVED_PREFIX, literal

_FOLLOWED = f"{RESERVED_PREFIX}_followed"


class _Message(NamedTuple):
    id: int
    op: str
    has_value: bool
    step: int
    time: datetime
    # A read shows the table of a moment between its own time and this one.
    latest: datetime
    position: str
    is_full_read: bool
    key: tuple[Any, ...]


def moved_keys(stamps: str, key: str) -> str:
    """Select the keys on both sides of each key change that left a value behind.

    Debezium sends a key change as a delete and a create, with one time and one position.
    """
    return f"""
        SELECT {key} FROM {stamps} WHERE op IN ('c', 'd')
        AND (time, position) IN (SELECT time, position FROM {stamps} WHERE op = 'c' AND unavailable IS NOT NULL)"""


def find_origins(database: Database, messages: Messages, field: str, live: str, origins: str) -> None:
    """Create `origins`: for each message of `live` that lacks a field, the id of the message that has it."""
    key, lacks = messages.key, f"list_contains(unavailable, {literal(field)}) IS TRUE"
    # An update passes a value on. Any other message states it, or begins or ends the row.
    deciding = (
        f"(SELECT *, op <> 'd' AND NOT {lacks} AS has_value FROM {ORDERED} WHERE op <> 'u' OR NOT {lacks})"
    )
    database.execute(f"""
        CREATE OR REPLACE TABLE {origins} AS
        SELECT last.id, arg_min(earlier.id, earlier.back) AS origin,
            coalesce(arg_min(earlier.has_value, earlier.back), false) AS is_found
        FROM (FROM {live} WHERE {lacks}) AS last LEFT JOIN {deciding} AS earlier USING ({key}) GROUP BY last.id""")
    open_ones = database.execute(
        f"SELECT id, origin FROM {origins} WHERE NOT is_found ORDER BY id"
    ).fetchall()
    if not open_ones:
        return
    rows = database.execute(f"""
        SELECT id, op, has_value, step, time,
            greatest(time, coalesce(first_sent, time + INTERVAL {VIEW_DELAY.seconds} SECOND)), position,
            op = 'r' AND point <> '' AND snapshot IS DISTINCT FROM 'incremental', row({key})
        FROM {deciding} SEMI JOIN ({moved_keys(ORDERED, key)}) USING ({key}) ORDER BY back DESC""").fetchall()
    moves, followed = _Moves([_Message(*row) for row in rows]), {}
    for last, start in open_ones:
        if (origin := moves.origin(start)) is None:
            problem = (
                f"has no value of {field}: a change marks it unavailable, and the log does not show what it was. "
                "Ingest the earlier changes or a snapshot, or list the column under the source's `drop`."
            )
            raise messages.refusal(database, "unavailable_value", [last], problem)
        followed[last] = origin
    database.register(_FOLLOWED, pa.table({"id": list(followed), "origin": list(followed.values())}))
    database.execute(f"UPDATE {origins} AS o SET origin = f.origin FROM {_FOLLOWED} AS f WHERE f.id = o.id")
    database.unregister(_FOLLOWED)


class _Moves:
    """Follows a row back through its earlier keys."""

    def __init__(self, in_order: list[_Message]) -> None:
        self._by_id = {each.id: each for each in in_order}
        self._of_key: dict[tuple[Any, ...], list[_Message]] = defaultdict(list)
        self._before: dict[int, _Message | None] = {}
        self._deletes: dict[tuple[datetime, str], dict[tuple[Any, ...], _Message]] = defaultdict(dict)
        for each in in_order:
            last = next(reversed(self._of_key[each.key]), None)
            self._before[each.id] = self._before[last.id] if last and last.step == each.step else last
            self._of_key[each.key].append(each)
            if each.op == "d" and each.position:
                self._deletes[each.time, each.position][each.key] = each

    def origin(self, start: int | None) -> int | None:
        message = None if start is None else self._by_id.get(start)
        passed: dict[int, _Message] = {}
        delete = None
        while message and message.op == "c" and not message.has_value and message.id not in passed:
            passed[message.id] = message
            before = self._before[message.id]
            if before and before.op == "r" and before.latest >= message.time:
                # The snapshot had already seen the row under its new key.
                message = before
            elif len(deletes := self._deletes[message.time, message.position]) == 1:
                (delete,) = deletes.values()
                message = self._before[delete.id]
            else:
                return None
        if not message or not message.has_value:
            return None
        if message.is_full_read and delete and self._may_be_of_a_newer_row(message, delete, passed):
            return None
        return message.id

    def _may_be_of_a_newer_row(self, read: _Message, delete: _Message, creates: dict[int, _Message]) -> bool:
        """A snapshot can be ahead of the changes that follow it, and so have read a key's next holder."""
        is_taken_again = any(
            each.op == "c" and each.step > delete.step and each.time <= read.latest
            for each in self._of_key[delete.key]
        )
        return is_taken_again and any(
            each.is_full_read and each.step < create.step and each.latest >= create.time
            for create in creates.values()
            for each in self._of_key[create.key]
        )
