"""Sources whose files replace partitions: a partition has the rows of the last file that holds it.

A row counts in the first file that had it, so that a rolling export changes only the cutoffs that it adds to.
"""

from collections.abc import Collection, Iterator, Sequence
from datetime import timedelta
from typing import Any

from snapshot_builder.engine.database import Database, column_list, one_row
from snapshot_builder.engine.event_log import FILE, LINE, ROW, EventFile, EventLog
from snapshot_builder.engine.offenders import shown
from snapshot_builder.ingest.deduplicate.ledger import Conflict, span_of
from snapshot_builder.spec.errors import counted, listing
from snapshot_builder.spec.model import literal, quote
from snapshot_builder.store.arrivals import Arrival

CONFLICT = "changes_partition"
_MOST_SHOWN = 5
# More than two times of one local day, or month, can be apart.
_LONGEST = {"day": timedelta(days=2), "month": timedelta(days=32)}


def partition_of(log: EventLog) -> str:
    """Return SQL for a row's partition, as one value."""
    local = f"timezone({literal(log.contract.time_zone)}, timezone('UTC', {quote(str(log.source.time))}))"
    parts = (
        f"{quote(name)} := "
        + (f"date_trunc('{name}', {local})::DATE" if log.source.is_period(name) else quote(name))
        for name in log.source.partition
    )
    return f"struct_pack({', '.join(parts)})"


def may_share(log: EventLog, new: Sequence[Arrival], others: Sequence[Arrival]) -> list[bool]:
    """Say for each of `others` whether its bounds leave room for a partition of the new files."""

    def bounds(file: Arrival, name: str) -> tuple[Any, Any] | None:
        if not log.source.is_period(name):
            return file.entity_ranges.get(name) if not log.source.fields[name].optional else None
        margin = _LONGEST[name] / 2
        return (file.span.first - margin, file.span.last + margin) if file.span else None

    near = [bool(each.events.rows) for each in others]
    for name in log.source.partition:
        own = [bounds(each, name) for each in new if each.events.rows]
        if name in log.source.typed_fields or not own or not all(own):
            continue
        least, most = min(each[0] for each in own if each), max(each[1] for each in own if each)
        for index, other in enumerate(others):
            if (theirs := bounds(other, name)) and type(theirs[0]) is type(least):
                near[index] &= theirs[0] <= most and least <= theirs[1]
    return near


def share_a_partition(log: EventLog, database: Database, one: Sequence[EventFile], other: EventFile) -> bool:
    sides = (f"SELECT {partition_of(log)} FROM ({log.select(files)})" for files in (one, [other]))
    return bool(one_row(database, f"SELECT EXISTS ({' INTERSECT '.join(sides)})")[0])


def removes_rows(
    log: EventLog, database: Database, old: Sequence[EventFile], new: Sequence[EventFile]
) -> bool:
    fields, part, own = column_list(log.source.fields), partition_of(log), log.select(new)
    shared = f"SELECT {fields} FROM ({log.select(old)}) WHERE {part} IN (SELECT {part} FROM ({own}))"
    return bool(one_row(database, f"SELECT EXISTS ({shared} EXCEPT ALL SELECT {fields} FROM ({own}))")[0])


def partitions_beside(
    log: EventLog, database: Database, old: Sequence[EventFile], new: Sequence[EventFile]
) -> str:
    """Name the partitions that only the old files hold, if there are any."""
    sides = (f"SELECT {partition_of(log)} FROM ({log.select(files)})" for files in (old, new))
    found = database.execute(f"{' EXCEPT '.join(sides)} ORDER BY 1").fetchall()
    return listing(
        (" ".join(f"{name}={shown(value)}" for name, value in each.items()) for (each,) in found), 3
    )


class PartitionLedger:
    """Each file from `first_new` on is a version of its partitions. Those before it are one version together."""

    def __init__(self, log: EventLog, database: Database, files: Sequence[EventFile], first_new: int) -> None:
        self._log = log
        self._database = database
        self._files = files
        rows = f"""
            SELECT {FILE} AS file, greatest({FILE}, {first_new - 1}) AS version, {ROW} AS row, {LINE} AS line,
                   {quote(str(log.source.time))} AS time, {partition_of(log)} AS part,
                   struct_pack({column_list(log.source.fields)}) AS fields
            FROM ({log.select(files)})"""
        database.execute(f"""
            CREATE OR REPLACE TABLE versions AS
            FROM (SELECT DISTINCT part, version FROM ({rows})) QUALIFY count(*) OVER (PARTITION BY part) > 1;
            CREATE OR REPLACE TABLE sightings AS
            SELECT *, row_number() OVER (PARTITION BY version, fields ORDER BY file, row) AS copy
            FROM (FROM ({rows}) ANTI JOIN skips USING (file, row)) SEMI JOIN versions USING (part);
            CREATE OR REPLACE VIEW lost AS
            SELECT earlier.*, successor FROM sightings AS earlier JOIN (
                SELECT *, lead(version) OVER (PARTITION BY part ORDER BY version) AS successor FROM versions
            ) USING (part, version)
            WHERE successor IS NOT NULL AND NOT EXISTS (
                FROM sightings AS later
                WHERE (later.version, later.fields, later.copy) = (successor, earlier.fields, earlier.copy))""")

    def refuse_conflicts(self, replaced: Sequence[EventFile]) -> Iterator[tuple[int, Conflict]]:
        """Refuse the files that remove or change rows, except in the partitions that `replaced` hold."""
        database, log = self._database, self._log
        allowed = f"SELECT DISTINCT {partition_of(log)} FROM ({log.select(replaced)})"
        while True:
            database.execute(
                f"CREATE OR REPLACE TABLE losses AS FROM lost ANTI JOIN ({allowed}) AS a(part) USING (part)"
            )
            # A file that follows a refused one is compared again, with what came before that.
            found = database.execute("""
                SELECT version FROM (
                    SELECT version, version = min(version) OVER (PARTITION BY part) AS is_first FROM versions
                    WHERE version IN (SELECT successor FROM losses))
                GROUP BY 1 HAVING bool_and(is_first) ORDER BY 1""").fetchall()
            if not (refused := [file for (file,) in found]):
                return
            yield from ((file, self._conflict(file)) for file in refused)
            for table in ("versions", "sightings"):
                database.execute(f"DELETE FROM {table} WHERE version IN (SELECT unnest({refused}))")

    def first_conflict(self, overwriting: Collection[int]) -> tuple[int, Conflict] | None:
        """Find a file that removes or changes rows, although nobody said that it may."""
        others = f"successor NOT IN (SELECT unnest({list(overwriting)}::BIGINT[]))"
        self._database.execute(f"CREATE OR REPLACE TABLE losses AS FROM lost WHERE {others}")
        (file,) = one_row(self._database, "SELECT min(successor) FROM losses")
        return None if file is None else (file, self._conflict(file))

    def skip_repeats(self) -> None:
        self._database.execute("""
            INSERT INTO skips SELECT file, row FROM sightings JOIN (
                SELECT part, max(version) AS last FROM versions GROUP BY 1) USING (part)
            WINDOW alike AS (PARTITION BY fields, copy)
            QUALIFY version > min(version) OVER alike OR max(version) OVER alike < last""")

    def _conflict(self, file: int) -> Conflict:
        database, own = self._database, f"FROM losses WHERE successor = {file}"
        examples = database.execute(
            f"SELECT file, line, fields {own} ORDER BY 1, 2 LIMIT {_MOST_SHOWN}"
        ).fetchall()
        count, holders = one_row(database, f"SELECT count(*), list(DISTINCT file ORDER BY file) {own}")
        lines = (
            f"line {line} of {self._files[index].label}: {' '.join(f'{n}={shown(v)}' for n, v in fields.items())}"
            for index, line, fields in examples
        )
        problem = (
            f"{self._files[file].label} would remove or change {counted(count, 'row')} of its partitions:"
        )
        others = [self._files[index] for index in holders]
        return Conflict(CONFLICT, "\n  ".join([problem, *lines]), span_of(database, own), others, True)
