"""Replaying a table's changes to the rows as they stood."""

from snapshot_builder.build.changes.carried_values import find_origins, moved_keys
from snapshot_builder.build.changes.messages import ID, Messages, as_format_1
from snapshot_builder.build.changes.order import ORDERED, put_in_order, require_settled
from snapshot_builder.build.changes.snapshots import apply_snapshots, deciding_snapshots
from snapshot_builder.engine.database import Database
from snapshot_builder.spec.errors import command
from snapshot_builder.spec.model import RESERVED_PREFIX, quote


def state_of(database: Database, every: Messages, messages: Messages) -> str:
    """Return a SELECT of the source's fields, with each row that is in the table after these messages.

    `messages` are those of some keys, which include the `linked_keys` of `every` message. The SELECT reads
    tables that this creates, and lasts until the next call for the same source.
    """
    stem = f"{RESERVED_PREFIX}_{every.log.name}"
    live, snapshots = quote(f"{stem}:live"), deciding_snapshots(database, every)
    put_in_order(database, messages)
    require_settled(database, messages)
    database.execute(f"CREATE OR REPLACE TABLE {live} AS FROM {ORDERED} WHERE back = 1 AND op <> 'd'")
    apply_snapshots(database, messages, snapshots, live)
    _require_whole_keys(database, messages, live)
    values, joins = {name: f"last.{quote(name)}" for name in messages.source.fields}, []
    lacking = database.execute(f"SELECT DISTINCT unnest(unavailable) FROM {live} ORDER BY 1").fetchall()
    for number, name in enumerate(name for (name,) in lacking if name in values):
        origins = quote(f"{stem}:origins_{number}")
        find_origins(database, messages, name, live, origins)
        joins.append(f"""
            LEFT JOIN (
                SELECT origins.id, stored.{quote(name)} AS value
                FROM {origins} AS origins JOIN {messages.rows} AS stored ON stored.{ID} = origins.origin
            ) AS carried_{number} ON carried_{number}.id = last.{ID}""")
        values[name] = f"coalesce({values[name]}, carried_{number}.value)"
    database.execute(f"DROP TABLE {ORDERED}; CREATE OR REPLACE TABLE {live} AS SELECT id FROM {live}")
    return f"""
        SELECT {", ".join(f"{value} AS {quote(name)}" for name, value in values.items())}
        FROM (FROM {messages.rows} WHERE {ID} IN (FROM {live})) AS last {"".join(joins)}"""


def linked_keys(database: Database, now: Messages, then: Messages) -> str | None:
    """Select the keys whose rows can differ between two states of a log although their own messages do not.

    Return None if that is true of every key.
    """
    if deciding_snapshots(database, now) != deciding_snapshots(database, then):
        return None
    padded = _padded_keys(now, now.stamps, trimmed=False), _padded_keys(now, now.stamps, trimmed=True)
    return " UNION ALL ".join([moved_keys(now.stamps, now.key), *padded])


def _padded_keys(messages: Messages, stamps: str, *, trimmed: bool) -> str:
    """Select the keys that have outer spaces: as they are, or as format 1 stored them."""
    parts = dict(zip(messages.key_parts, messages.source.entity, strict=True))
    texts = {
        part: as_format_1(part) for part, name in parts.items() if messages.source.fields[name].type == "text"
    }
    is_padded = " OR ".join(f"{sql} <> {part}" for part, sql in texts.items()) or "false"
    key = ", ".join(f"{texts.get(part, part) if trimmed else part} AS {part}" for part in parts)
    return f"SELECT {key} FROM (FROM {stamps} WHERE {is_padded})"


def _require_whole_keys(database: Database, messages: Messages, live: str) -> None:
    if first := database.execute(f"""
        SELECT id FROM (FROM {live} WHERE repeat IS NULL)
        SEMI JOIN ({_padded_keys(messages, ORDERED, trimmed=True)}) USING ({messages.key}) ORDER BY id LIMIT 1
    """).fetchone():
        problem = (
            "was stored by a release that trimmed keys, and later messages have that key with spaces around it. "
            f"Set `trim: true` on the key's fields if spaces mean nothing there. Then, or otherwise, run: "
            f"{command('ingest', 'FILES', '--reread')}"
        )
        raise messages.refusal(database, "trimmed_key", first, problem)
