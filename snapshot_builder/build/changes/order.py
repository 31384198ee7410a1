"""The order of each row's messages.

A message has three witnesses: its position in the log, the database's time, and the time it was first sent.
Each fails in its own way. A log can start again, MySQL stamps a statement before it waits for a lock, and the
connector's clock can be set back. So changes apply as they were first sent, unless position and time both
contradict that, and a snapshot's read goes before every change that is not known to precede it.
"""

from snapshot_builder.build.changes.messages import ID, Messages
from snapshot_builder.engine.database import Database
from snapshot_builder.spec.errors import command
from snapshot_builder.spec.model import RESERVED_PREFIX, literal, quote
from snapshot_builder.spec.sources import OPERATION, UNAVAILABLE

# Each row's messages. Those at one point of the log share a `step`; `back` counts from 1 at the row's last.
ORDERED = f"{RESERVED_PREFIX}_ordered"
_STAMPS, _CHANGES = (f"{RESERVED_PREFIX}_{name}" for name in ("stamps", "changes"))
# Where a send time is missing: no lock is waited for, and no connector lags, for longer than this.
_DAY = "INTERVAL 1 DAY"
_TWO_DAYS_US = 2 * 86_400 * 10**6
# A log that goes back within this time may as well be a clock that was set back.
_CLOCK_STEP = "INTERVAL 1 MINUTE"


def put_in_order(database: Database, messages: Messages) -> None:
    """Create ORDERED."""
    key = messages.key
    database.execute(f"""
        CREATE OR REPLACE TABLE {_STAMPS} AS
        SELECT * EXCLUDE (edge), min(sent) OVER (PARTITION BY {key}, time, server, log, point, op = 'r') AS first_sent
        FROM {messages.stamps};

        CREATE OR REPLACE TABLE {_CHANGES} AS {_changes_in_order(key)};

        CREATE OR REPLACE TABLE {ORDERED} AS
        WITH reads AS (FROM {_STAMPS} WHERE op = 'r'),
        next_changes AS (
            SELECT read.id, min(change.slot) AS slot FROM reads AS read JOIN {_CHANGES} AS change USING ({key})
            WHERE ({precedes("change", "read")}) IS NOT TRUE GROUP BY read.id),
        stepped AS (
            SELECT * EXCLUDE (slot), dense_rank() OVER (
                PARTITION BY {key} ORDER BY slot NULLS LAST, op <> 'r', coalesce(first_sent, time), time, point
            ) AS step
            FROM (FROM {_CHANGES} UNION ALL BY NAME FROM reads LEFT JOIN next_changes USING (id)))
        SELECT *, row_number() OVER (
            PARTITION BY {key}
            ORDER BY step DESC, sent DESC NULLS LAST, repeat DESC NULLS LAST, position DESC, id DESC
        ) AS back
        FROM stepped;

        DROP TABLE {_STAMPS}; DROP TABLE {_CHANGES}""")


def precedes(one: str, read: str) -> str:
    """Return SQL for whether a message came before a read or a snapshot: NULL if nothing tells.

    A lower position proves nothing where there are send times: a transaction that was open during a snapshot
    has one. And a change that a snapshot saw does no harm after it, since all later ones follow again too.
    """
    return f"""CASE
        WHEN {one}.time > {read}.time THEN false
        WHEN {one}.first_sent IS NOT NULL AND {read}.first_sent IS NOT NULL
            THEN {one}.first_sent < {read}.first_sent
        WHEN {one}.time < {read}.time - {_DAY} THEN true
        WHEN {read}.point <> '' THEN {one}.point < {read}.point
            OR {one}.log <> {read}.log OR {read}.server NOT IN ({one}.server, '0')
        WHEN {one}.file = {read}.file THEN {one}.line < {read}.line
    END"""


def _changes_in_order(key: str) -> str:
    """Select the changes, each with its `slot` among those of its row."""
    # Without a send time to trust, a change moves back to the earliest time of those after it in its log. Two
    # within a day share a span of two days that begins on an even or on an odd day, so two windows find them.
    windows = ", ".join(
        f"span_{day} AS (PARTITION BY {key}, server, log, floor(epoch_us(time) / {_TWO_DAYS_US} + {day / 2}) "
        "ORDER BY point DESC)"
        for day in (0, 1)
    )
    earliest = ", ".join(
        f"CASE WHEN point <> '' AND min(time) OVER span_{day} >= time - {_DAY} THEN min(time) OVER span_{day} END"
        for day in (0, 1)
    )
    # Of changes sent at one instant, a binlog knows the order. Elsewhere the time is that of the commit.
    ties = "CASE WHEN server = '' AND first_sent IS NOT NULL THEN time END, point, time, server, log"
    return f"""
        WITH changes AS (FROM {_STAMPS} WHERE op <> 'r'),
        contradicted AS (
            SELECT {key} FROM changes
            WINDOW as_sent AS (PARTITION BY {key}, server, log ORDER BY coalesce(first_sent, time), {ties})
            QUALIFY point < lag(point) OVER as_sent AND time < lag(time) OVER as_sent),
        judged AS (
            SELECT changes.*, first_sent IS NOT NULL AND doubt IS NULL AS is_trusted
            FROM changes LEFT JOIN (SELECT DISTINCT *, true AS doubt FROM contradicted) USING ({key})),
        placed AS (
            SELECT *, first_sent AS place FROM judged WHERE is_trusted
            UNION ALL
            SELECT *, least(time, {earliest}) FROM judged WHERE NOT is_trusted WINDOW {windows})
        SELECT * EXCLUDE (is_trusted, place), dense_rank() OVER (
            PARTITION BY {key}
            ORDER BY place, CASE WHEN server = '' AND is_trusted THEN time END, point, time, server, log
        ) AS slot
        FROM placed"""


def require_settled(database: Database, messages: Messages) -> None:
    """Refuse if another message with other values might as well be a row's last."""
    key, retract = messages.key, command("retract", "EVENT")
    lives_before = f"""EXISTS (FROM {ORDERED} AS third WHERE third.step = last.step - 2 AND third.op <> 'd'
        AND {" AND ".join(f"third.{part} = last.{part}" for part in messages.key_parts)})"""
    doubts = {
        "has a change and an incremental read that differ, and no send time says which came first. Ingest their "
        f"files again, with `ts_ms` in each message: {command('ingest', 'FILES', '--reread')}": (
            f"last.op <> 'r' AND other.op = 'r' AND ({precedes('last', 'other')}) IS NULL"
        ),
        "has two changes at one position that were sent at one instant, so only their order in a file could "
        f"tell which is last. Deliver them in one file: {command('ingest', 'FILE', '--replaces', 'OLD_FILE')}": (
            "other.step = last.step AND other.sent IS NOT DISTINCT FROM last.sent AND other.repeat = last.repeat"
        ),
        "has two changes, moments apart, that the log and the clocks put in opposite orders: a clock was set back, "
        f"or the log started again. Look the row up in the database, and take back the earlier one: {retract}": (
            "other.step = last.step - 1 AND 'r' NOT IN (last.op, other.op) "
            "AND (other.server, other.log) = (last.server, last.log) AND last.point <> '' "
            f"AND other.point > last.point AND last.time < other.time + {_CLOCK_STEP} "
            # PostgreSQL logs an insert before it waits for the transaction that deletes the same key.
            f"AND NOT (last.op = 'c' AND other.op = 'd' AND {lives_before})"
        ),
    }
    cases = " ".join(f"WHEN {condition} THEN {number}" for number, condition in enumerate(doubts.values()))
    pairs = f"{RESERVED_PREFIX}_pairs"
    database.execute(f"""
        CREATE OR REPLACE TABLE {pairs} AS
        SELECT last.id AS last_id, other.id AS other_id, CASE {cases} END AS doubt
        FROM {ORDERED} AS last JOIN {ORDERED} AS other USING ({key})
        WHERE last.back = 1 AND other.back > 1 AND (other.step >= last.step - 1 OR other.op = 'r')
            AND doubt IS NOT NULL""")
    if database.execute(f"FROM {pairs} LIMIT 1").fetchall():
        for last, other, doubt in database.execute(f"""
            SELECT pairs.* FROM {pairs} AS pairs
            JOIN {messages.rows} AS one ON one.{ID} = pairs.last_id
            JOIN {messages.rows} AS other ON other.{ID} = pairs.other_id
            WHERE {_differ(messages)} ORDER BY ALL LIMIT 1""").fetchall():
            raise messages.refusal(database, "unclear_order", [other, last], list(doubts)[doubt])


def _differ(messages: Messages) -> str:
    silent = f"list_concat(one.{UNAVAILABLE}::JSON::VARCHAR[], other.{UNAVAILABLE}::JSON::VARCHAR[])"
    values = (
        f"one.{quote(name)} IS DISTINCT FROM other.{quote(name)} "
        f"AND list_contains({silent}, {literal(name)}) IS NOT TRUE"
        for name in messages.source.fields
    )
    return " OR ".join([f"(one.{OPERATION} = 'd') <> (other.{OPERATION} = 'd')", *values])
