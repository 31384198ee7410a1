"""Sources with event ids: an event delivered twice counts once, and one id has one content."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from snapshot_builder.engine import parquet
from snapshot_builder.engine.database import Database, column_list, one_row, read_parquet
from snapshot_builder.engine.event_log import (
    FILE,
    LINE,
    ROW,
    EventFile,
    EventLog,
    all_rows,
    counted_rows,
    retracted_row,
)
from snapshot_builder.engine.offenders import shown
from snapshot_builder.spec.errors import command
from snapshot_builder.spec.manifest import StoredFile
from snapshot_builder.spec.model import quote
from snapshot_builder.store.records import Arrival, Delivery, Retraction, Span


class Count(NamedTuple):
    """Which rows of a file do not count, and the span of those that do."""

    skipped: StoredFile | None
    counted_span: Span | None


class Conflict(NamedTuple):
    """Rows whose id already stands for another content."""

    rows: pa.Table
    span: Span
    mend: str


class IdLedger:
    """Compares new files with each other, with earlier deliveries and with retracted events."""

    def __init__(self, log: EventLog, database: Database, scratch: Path) -> None:
        self._log = log
        self._database = database
        self._scratch = scratch
        self._id = quote(str(log.source.id))
        self._time = quote(str(log.source.time))

    def count(
        self,
        new: Sequence[tuple[Arrival, bool]],
        earlier: Sequence[Delivery],
        retractions: Sequence[Retraction],
    ) -> list[Count | Conflict]:
        """Judge each new file, in order. Its flag says whether ids may repeat within it."""
        results: list[Count | Conflict] = [Count(None, arrival.span) for arrival, _ in new]
        # Only files whose id ranges overlap can share an id.
        others = [*((r.event_id,) * 2 for r in retractions), *(delivery.id_range for delivery in earlier)]
        groups = _overlap_groups([*(arrival.id_range for arrival, _ in new), *others])
        sizes, with_new = Counter(groups), set(groups[: len(new)])
        suspects = [
            index for index, (_, may_repeat) in enumerate(new) if may_repeat or sizes[groups[index]] > 1
        ]
        is_near = iter([group in with_new for group in groups[len(new) :]])
        retractions = [each for each in retractions if next(is_near)]
        earlier = [each for each in earlier if next(is_near)]
        if not suspects:
            return results
        known = list(map(retracted_row, retractions))
        known += map(counted_rows, earlier)
        files = known + [all_rows(new[index][0]) for index in suspects]
        recounted = (new[index][0] for index in suspects)
        idle = [each.skipped if isinstance(each, Delivery) else None for each in recounted]
        self._gather(files, first_delivery=len(retractions), first_new=len(known))
        self._choose_firsts(dict(enumerate(idle, len(known))))
        while conflict := self._take_first_conflict(files, first_new=len(known)):
            results[suspects[conflict[0] - len(known)]] = conflict[1]
        for file, count in self._skip_repeats(files, first_new=len(known)):
            results[suspects[file - len(known)]] = count
        return results

    def _gather(self, files: Sequence[EventFile], *, first_delivery: int, first_new: int) -> None:
        rows, fields = self._log.select(files), self._log.source.fields
        # A retracted event is known by the fields that it was stored with.
        lacking = {
            n: [i for i in range(first_delivery) if n not in self._log.fields_of(files[i])] for n in fields
        }
        is_retracted = " AND ".join(
            f"(seen.fields.{quote(name)} IS NOT DISTINCT FROM gone.fields.{quote(name)} "
            f"OR list_contains({indexes}::INT[], gone.file))"
            for name, indexes in lacking.items()
        )
        # Hashes are far cheaper to group than ids. A collision only brings two more rows to be compared.
        known, new = (
            f"SELECT hash({self._id}) AS hash FROM ({self._log.select(some)})"
            for some in (files[:first_new], files[first_new:])
        )
        self._database.execute(f"""
            CREATE OR REPLACE TABLE repeated AS
            WITH new AS MATERIALIZED ({new})
            SELECT hash FROM (FROM new UNION ALL FROM ({known}) WHERE hash IN (FROM new))
            GROUP BY hash HAVING count(*) > 1""")
        any_repeated = one_row(self._database, "SELECT count(*) > 0 FROM repeated")[0]
        self._database.execute(f"""
            CREATE OR REPLACE TABLE sightings AS
            WITH seen AS MATERIALIZED (
                SELECT {self._id} AS id, {FILE} AS file, {ROW} AS row, {LINE} AS line, {self._time} AS time,
                       struct_pack({column_list(fields)}) AS fields
                FROM ({rows}) WHERE {any_repeated} AND hash({self._id}) IN (FROM repeated))
            SELECT *, (file, row) IN (
                SELECT seen.file, seen.row FROM seen JOIN seen AS gone USING (id)
                WHERE gone.file < {first_delivery} AND {is_retracted}) AS retracted
            FROM seen""")

    def _choose_firsts(self, skipped: Mapping[int, StoredFile | None]) -> None:
        """A row that counted goes on counting: its repeats may differ in a field that the contract dropped."""
        objects = self._log.store.objects
        idle = " UNION ALL ".join(
            f"SELECT {file}, row FROM {read_parquet([objects.checked_path(rows)])}"
            for file, rows in skipped.items()
            if rows
        )
        order = f"(file, row) IN ({idle}), " if idle else ""
        self._database.execute(f"""
            CREATE OR REPLACE VIEW firsts AS
            FROM sightings WHERE NOT retracted
            QUALIFY row_number() OVER (PARTITION BY id ORDER BY {order}file, row) = 1""")

    def _take_first_conflict(
        self, files: Sequence[EventFile], *, first_new: int
    ) -> tuple[int, Conflict] | None:
        # One file at a time: once it is refused, later files no longer have to agree with it.
        self._database.execute(f"""
            CREATE OR REPLACE TABLE conflicts AS
            SELECT later.*, firsts AS first FROM sightings AS later JOIN firsts USING (id)
            WHERE later.file >= {first_new} AND NOT later.retracted
              AND later.fields IS DISTINCT FROM firsts.fields
            QUALIFY later.file = min(later.file) OVER ()""")
        found = self._database.execute(
            "SELECT file, fields, first FROM conflicts ORDER BY line LIMIT 1"
        ).fetchall()
        if not found:
            return None
        file, fields, first = found[0]
        differing = [name for name in fields if fields[name] != first["fields"][name]]
        stored = self._log.fields_of(files[first["file"]])
        name = next((name for name in differing if name in stored), differing[0])
        place = "this file" if first["file"] == file else files[first["file"]].label
        mend = (
            f"One id stands for two events: {first['id']} has {name} {shown(fields[name])!r} here, but "
            f"{shown(first['fields'][name])!r} on line {first['line']} of {place}. Correct this file"
        )
        if name not in stored:
            # A retraction would know the event by its other fields, and so hit this form too.
            mend += (
                f" by leaving {name} empty for events that came before the contract had it. Or fill it in there: "
                f"ingest {place} again with --reread, or a full form of it with --replaces"
            )
        elif first["file"] < first_new:
            mend += f" or, if the earlier event is wrong, first run: {command('retract', first['id'])}"
        rows = self._database.sql(f"SELECT line AS {LINE}, unnest(fields) FROM conflicts ORDER BY line")
        table = rows.to_arrow_table()
        span = self._span("SELECT unnest([time, first.time]) AS time FROM conflicts")
        assert span is not None
        self._database.execute(f"DELETE FROM sightings WHERE file = {file}")
        return file, Conflict(table, span, mend)

    def _skip_repeats(self, files: Sequence[EventFile], *, first_new: int) -> list[tuple[int, Count]]:
        self._database.execute(f"""
            CREATE OR REPLACE TABLE skips AS
            SELECT file, row FROM sightings ANTI JOIN firsts USING (file, row) WHERE file >= {first_new}""")
        counts = []
        for (file,) in self._database.execute("SELECT DISTINCT file FROM skips").fetchall():
            rows = self._database.sql(f"SELECT row FROM skips WHERE file = {file} ORDER BY row")
            skipped = parquet.store_table(self._log.store.objects, self._scratch, rows.to_arrow_table(), [])
            counted = self._log.select([files[file]._replace(skipped=skipped)])
            counts.append((file, Count(skipped, self._span(f"SELECT {self._time} AS time FROM ({counted})"))))
        return counts

    def _span(self, times: str) -> Span | None:
        first, last = one_row(self._database, f"SELECT min(time), max(time) FROM ({times})")
        return Span.of_utc(first, last) if first else None


def _overlap_groups(ranges: Sequence[tuple[Any, Any] | None]) -> list[int]:
    """Number ranges so that those which overlap, directly or through others, have the same number."""
    known = [(bounds, index) for index, bounds in enumerate(ranges) if bounds]
    groups = list(range(len(ranges)))
    if len({type(bounds[0]) for bounds, _ in known}) > 1:
        # The id's type has changed, which the comparison of the files reports.
        return [0] * len(ranges)
    leader, reach = 0, None
    for (first, last), index in sorted(known):
        if reach is None or first > reach:
            leader, reach = index, last
        groups[index], reach = leader, max(reach, last)
    return groups
