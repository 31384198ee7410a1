"""Sources with event ids: an event delivered twice counts once, and one id has one content."""

from collections.abc import Iterator, Sequence
from typing import Any

from snapshot_builder.engine.database import Database, column_list, one_row, read_parquet
from snapshot_builder.engine.event_log import FILE, LINE, ROW, EventFile, EventLog
from snapshot_builder.engine.offenders import shown
from snapshot_builder.ingest.deduplicate.ledger import Conflict, span_of
from snapshot_builder.spec.manifest import StoredFile
from snapshot_builder.spec.model import quote

CONFLICT = "conflicting_event"


class IdLedger:
    """Compares the files from `first_new` on with each other and with those before them."""

    def __init__(self, log: EventLog, database: Database, files: Sequence[EventFile], first_new: int) -> None:
        self._log = log
        self._database = database
        self._files = files
        self._first_new = first_new
        self._id = quote(str(log.source.id))
        # Hashes are far cheaper to group than ids. A collision only brings two more rows to be compared.
        known, new = (
            f"SELECT hash({self._id}) AS hash FROM ({log.select(some)})"
            for some in (files[:first_new], files[first_new:])
        )
        database.execute(f"""
            CREATE OR REPLACE TABLE repeated AS
            WITH new AS MATERIALIZED ({new})
            SELECT hash FROM (FROM new UNION ALL FROM ({known}) WHERE hash IN (FROM new))
            GROUP BY hash HAVING count(*) > 1""")
        any_repeated = one_row(database, "SELECT count(*) > 0 FROM repeated")[0]
        database.execute(f"""
            CREATE OR REPLACE TABLE sightings AS
            FROM (SELECT {self._id} AS id, {FILE} AS file, {ROW} AS row, {LINE} AS line, {log.part} AS part,
                         {quote(str(log.source.time))} AS time, struct_pack({column_list(log.source.fields)}) AS fields
                  FROM ({log.select(files)}) WHERE {any_repeated} AND hash({self._id}) IN (FROM repeated))
            ANTI JOIN skips USING (file, row)""")
        self.prefer_counted([])

    def take_retracted(self, retracted: int, replaced: int) -> list[tuple[int, int, int, str | None]]:
        """Skip the new rows that repeat a retracted event. Return each one's retraction, file, line and part.

        The first `retracted` files are the events, and the next `replaced` are those that no longer count. A row
        that also equals one which counts, or did until now, repeats that.
        """
        new = self._first_new
        self._database.execute(f"""
            CREATE OR REPLACE TABLE hits AS
            SELECT gone.file AS retraction, seen.* FROM sightings AS seen JOIN sightings AS gone USING (id, fields)
            WHERE gone.file < {retracted} AND seen.file >= {new} AND NOT EXISTS (
                FROM sightings AS live
                WHERE live.file >= {retracted} AND live.file < {new} AND live.fields = seen.fields);
            INSERT INTO skips SELECT DISTINCT file, row FROM hits;
            DELETE FROM sightings WHERE file < {retracted + replaced} OR (file, row) IN (SELECT file, row FROM hits)""")
        return self._database.execute("SELECT retraction, file, line, part FROM hits ORDER BY ALL").fetchall()

    def prefer_counted(self, skipped: Sequence[StoredFile | None]) -> None:
        """Let the rows that counted go on counting. `skipped` has each file's other rows."""
        objects = self._log.store.objects
        idle = " UNION ALL ".join(
            f"SELECT {file}, row FROM {read_parquet([objects.checked_path(rows)])}"
            for file, rows in enumerate(skipped)
            if rows
        )
        order = "(file, row) IN (FROM idle), " if idle else ""
        self._database.execute(f"""
            {f"CREATE OR REPLACE TABLE idle AS {idle};" if idle else ""}
            CREATE OR REPLACE VIEW firsts AS
            FROM sightings QUALIFY row_number() OVER (PARTITION BY id ORDER BY {order}file, row) = 1""")

    def refuse_conflicts(self) -> Iterator[tuple[int, Conflict]]:
        """One file at a time: once it is refused, later files no longer have to agree with it."""
        while found := self.first_conflict():
            self._database.execute(f"DELETE FROM sightings WHERE file = {found[0]}")
            yield found

    def first_conflict(self, event_id: object = None) -> tuple[int, Conflict] | None:
        database = self._database
        database.execute(
            """CREATE OR REPLACE TABLE conflicts AS
                SELECT later.*, firsts AS first FROM sightings AS later JOIN firsts USING (id)
                WHERE later.fields IS DISTINCT FROM firsts.fields AND coalesce(id::VARCHAR = ?, true)
                QUALIFY later.file = min(later.file) OVER ()""",
            [None if event_id is None else str(event_id)],
        )
        found = database.execute(
            "SELECT file, line, fields, first FROM conflicts ORDER BY line LIMIT 1"
        ).fetchall()
        if not found:
            return None
        file, line, fields, first = found[0]
        name = next(name for name in fields if fields[name] != first["fields"][name])
        place = "the same file" if first["file"] == file else self._files[first["file"]].label
        holders = database.execute("SELECT DISTINCT first.file FROM conflicts ORDER BY 1").fetchall()
        others = [self._files[index] for (index,) in holders if index != file]
        return file, Conflict(
            CONFLICT,
            f"One id stands for two events: {first['id']} has {name} {shown(fields[name])!r} on line {line} of "
            f"{self._files[file].label}, but {shown(first['fields'][name])!r} on line {first['line']} of {place}.",
            span_of(database, "SELECT unnest([time, first.time]) AS time FROM conflicts"),
            others,
            len(others) == len(holders) and self._holds_all(self._files[file], others),
            database.sql(
                f"SELECT line AS {LINE}, unnest(fields) FROM conflicts ORDER BY line"
            ).to_arrow_table(),
            first["id"],
        )

    def skip_repeats(self) -> None:
        self._database.execute(
            "INSERT INTO skips SELECT file, row FROM sightings ANTI JOIN firsts USING (file, row)"
        )

    def _holds_all(self, file: EventFile, others: Sequence[EventFile]) -> bool:
        theirs, own = (f"SELECT {self._id} FROM ({self._log.select(each)})" for each in (others, [file]))
        return bool(one_row(self._database, f"SELECT NOT EXISTS ({theirs} EXCEPT {own})")[0])


def overlap_groups(ranges: Sequence[tuple[Any, Any] | None]) -> list[int]:
    """Number ranges so that those which overlap, directly or through others, have the same number."""
    known = [(bounds, index) for index, bounds in enumerate(ranges) if bounds]
    groups = list(range(len(ranges)))
    if len({type(bounds[0]) for bounds, _ in known}) > 1:
        # The id's type has changed, so the ranges say nothing.
        return [0] * len(ranges)
    leader, reach = 0, None
    for (first, last), index in sorted(known):
        if reach is None or first > reach:
            leader, reach = index, last
        groups[index], reach = leader, max(reach, last)
    return groups
