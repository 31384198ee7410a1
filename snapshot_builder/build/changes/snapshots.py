"""The connector's full snapshots. One that read the whole table removes the rows that it lacks."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from snapshot_builder.build.changes.messages import Messages
from snapshot_builder.build.changes.order import precedes
from snapshot_builder.engine.database import Database
from snapshot_builder.spec.errors import Rejected, command

# The connector notes a snapshot's time, reads the tables' structure, and only then their rows.
VIEW_DELAY = timedelta(minutes=1)
_DECLARE = (
    "If the connector's snapshots read every row, set the source's `snapshots` to `whole`, which removes such "
    "rows. If some have a filter, set it to `filtered`, which keeps them."
)
# Format 1 did not store the kind. There an incremental read has no position, or names a binlog's server.
_IS_FULL_READ = "op = 'r' AND point <> '' AND coalesce(snapshot <> 'incremental', server IN ('', '0'))"


class FullSnapshot(NamedTuple):
    time: datetime
    first_sent: datetime | None
    point: str
    server: str
    log: str
    # Why it may not hold the whole table, and what to do about that. Empty if it does.
    doubt: str
    # The file that it begins in.
    file_name: str


class _Reads(NamedTuple):
    time: datetime
    first_sent: datetime | None
    point: str
    server: str
    log: str
    file: int
    keys: int
    at_start: bool | None
    has_first: bool | None
    has_last: bool | None
    # Whether changes follow it before the next snapshot. A connector streams only once a snapshot is done.
    is_followed: bool


def deciding_snapshots(database: Database, messages: Messages) -> list[FullSnapshot]:
    """List the latest snapshot that is known to be whole, if there is one, and all that came after it."""
    every = [_Reads(*row) for row in database.execute(_reads_by_snapshot(messages)).fetchall()]
    # The first snapshot shows the moment at which the connector's stream begins.
    for reads in every[1:]:
        _require_before_cutoff(reads, messages)
    if messages.source.snapshots == "filtered":
        return []
    found: list[FullSnapshot] = []
    for number, reads in enumerate(every):
        doubt = _doubt(reads, every[:number], is_declared=messages.source.snapshots == "whole")
        snapshot = FullSnapshot(*reads[:5], doubt, messages.deliveries[reads.file].name)
        found = [*found, snapshot] if doubt else [snapshot]
    return found


def apply_snapshots(database: Database, messages: Messages, snapshots: list[FullSnapshot], live: str) -> None:
    """Delete from `live`, each row's last message, what a whole snapshot lacks. Refuse if a doubtful one does."""
    for snapshot in snapshots:
        stamp = (
            "(SELECT ?::TIMESTAMP AS time, ?::TIMESTAMP AS first_sent, ? AS point, ? AS server, ? AS log, "
            "NULL AS file, NULL AS line) AS full_read"
        )
        is_lacking = f"({precedes('last', 'full_read')}) AND (last.op <> 'r' OR last.time < full_read.time)"
        lacking = f"SELECT last.id FROM {live} AS last, {stamp} WHERE {is_lacking}"
        if not snapshot.doubt:
            database.execute(f"DELETE FROM {live} WHERE id IN ({lacking})", snapshot[:5])
        elif first := database.execute(f"{lacking} ORDER BY 1 LIMIT 1", snapshot[:5]).fetchone():
            problem = (
                f"was never deleted, but the snapshot of {snapshot.time:%Y-%m-%dT%H:%M:%SZ} in "
                f"{snapshot.file_name} lacks it. {snapshot.doubt} The row's last message:"
            )
            raise messages.refusal(database, "unclear_snapshot", first, problem)


def _require_before_cutoff(reads: _Reads, messages: Messages) -> None:
    latest = min(reads.first_sent or reads.time, reads.time + VIEW_DELAY)
    if latest.replace(tzinfo=UTC) > messages.cutoff:
        raise Rejected(
            "unclear_snapshot",
            f"Nothing was published: in {messages.log.name}, the snapshot in {messages.deliveries[reads.file].name} "
            "began just before this cutoff and was sent after it, so it may show later changes. Choose a cutoff "
            f"up to {reads.time:%Y-%m-%dT%H:%M:%SZ} or after {latest:%Y-%m-%dT%H:%M:%SZ}.",
        )


def _doubt(reads: _Reads, earlier: list[_Reads], *, is_declared: bool) -> str:
    # Old connectors mark no first read, and the last only in their last table. A lone read has a single mark.
    marks_edges = reads.has_first or any(each.has_first for each in earlier)
    if marks_edges and reads.keys > 1 and not (reads.has_first and reads.has_last):
        return (
            f"That snapshot's {'last' if reads.has_first else 'first'} read is missing. Ingest the rest of it or, "
            f"if it was interrupted, take its reads back: {command('retract', '--delivery', 'FILE')}."
        )
    if is_declared:
        return ""
    # A blocking snapshot of an idle database inherits all that the one before it said of its place.
    is_at_an_earlier_place = any((each.point, each.log) == (reads.point, reads.log) for each in earlier)
    if not reads.at_start or is_at_an_earlier_place:
        return f"Its messages do not show that it read the whole table. {_DECLARE}"
    may_continue = not marks_edges and earlier and not (earlier[-1].has_last or earlier[-1].is_followed)
    if may_continue or not (reads.has_last or reads.is_followed):
        return f"Its messages do not show that all of it has arrived. Ingest any that are missing. {_DECLARE}"
    return ""


def _reads_by_snapshot(messages: Messages) -> str:
    """The reads of one snapshot share a position. Two snapshots can too, and then a last read divides them."""
    return f"""
        WITH reads AS (FROM {messages.stamps} WHERE {_IS_FULL_READ}),
        ends AS (SELECT DISTINCT position, time AS end_time FROM reads WHERE edge = 'last'),
        snapshots AS (
            SELECT min(time) AS time, min(sent) AS first_sent, min(point) AS point, min(server) AS server,
                min(log) AS log, arg_min(file, (time, id)) AS file, count(DISTINCT ({messages.key})) AS keys,
                bool_and(snapshot = 'start') AS at_start, bool_or(edge = 'first') AS has_first,
                bool_or(edge = 'last') AS has_last, max(time) AS last_time
            FROM reads ASOF LEFT JOIN ends ON reads.position = ends.position AND reads.time <= ends.end_time
            GROUP BY reads.position, end_time),
        spans AS (
            SELECT *, lead(time, 1, 'infinity'::TIMESTAMP) OVER (ORDER BY time, point) AS next_time FROM snapshots)
        SELECT * EXCLUDE (last_time, next_time), EXISTS (
            FROM {messages.stamps} AS change
            WHERE change.op <> 'r' AND change.time > spans.last_time AND change.time < spans.next_time)
        FROM spans ORDER BY time, point"""
