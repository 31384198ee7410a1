"""Sources that append: rows have no identity, except between two versions of one file."""

from collections.abc import Iterator, Sequence

from snapshot_builder.engine.database import Database, column_list, one_row
from snapshot_builder.engine.event_log import FILE, LINE, ROW, EventFile, EventLog, all_rows
from snapshot_builder.store.arrivals import Arrival, Delivery


def earlier_versions(
    log: EventLog, database: Database, new: Sequence[Arrival], live: Sequence[Delivery]
) -> Iterator[tuple[int, Delivery]]:
    """Find the files that were delivered before at their path, with some of the same rows: grown, or edited."""
    places: dict[str, list[Delivery]] = {}
    for each in live:
        places.setdefault(each.path or each.name, []).append(each)
    fields = column_list(log.source.fields)
    for index, file in enumerate(new):
        for old in (each for place in {str(file.path), file.name} for each in places.get(place, ())):
            if file.span and old.span and file.span.overlaps(old.span):
                sides = (f"SELECT {fields} FROM ({log.select([all_rows(each)])})" for each in (file, old))
                if one_row(database, f"SELECT EXISTS ({' INTERSECT '.join(sides)})")[0]:
                    yield index, old
                    break


def take_retracted(
    log: EventLog, database: Database, files: Sequence[EventFile], retracted: int, replaced: int
) -> list[tuple[int, int, int]]:
    """Skip the rows that bring back a retracted line. Return each one's retraction, file and line.

    The first `retracted` files are the events, the next `replaced` had them, and the others take their place. Of
    equal rows, as many count as did before.
    """
    new = retracted + replaced
    database.execute(f"""
        CREATE OR REPLACE TABLE hits AS
        WITH seen AS (SELECT {FILE} AS file, {ROW} AS row, {LINE} AS line,
                             struct_pack({column_list(log.source.fields)}) AS fields FROM ({log.select(files)})),
        copies AS (
            SELECT *, count(*) FILTER (file >= {retracted} AND file < {new}) OVER alike
                      - count(*) FILTER (file < {retracted}) OVER alike AS kept,
                   row_number() OVER (PARTITION BY fields, file < {retracted}, file < {new} ORDER BY file, row) AS copy
            FROM seen WHERE fields IN (SELECT fields FROM seen WHERE file < {retracted})
            WINDOW alike AS (PARTITION BY fields))
        SELECT gone.file AS retraction, later.file, later.row, later.line
        FROM copies AS later JOIN copies AS gone USING (fields)
        WHERE gone.file < {retracted} AND later.file >= {new} AND later.copy = later.kept + gone.copy;
        INSERT INTO skips SELECT file, row FROM hits""")
    return database.execute("SELECT retraction, file, line FROM hits ORDER BY ALL").fetchall()
