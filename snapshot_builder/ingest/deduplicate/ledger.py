"""What the two ways of telling rows apart have in common.

Each fills the table `skips (file, row)` with the rows that do not count, where `file` is an index into its files.
"""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from snapshot_builder.engine.database import Database
from snapshot_builder.engine.event_log import FILE, LINE, ROW, EventFile, EventLog
from snapshot_builder.spec.model import RESERVED_PREFIX
from snapshot_builder.store.arrivals import Span
from snapshot_builder.store.records import Line

# The position of a line among those that were asked for.
INDEX = f"{RESERVED_PREFIX}_index"
UNDECLARED = """\
The source does not say how its files relate. Give it one of these in dataset.yaml:
  id: [FIELD, ...]                   if some fields identify a row. A row that comes again counts once.
  delivery: append                   if each file is further rows.
  delivery: {replace: [FIELD, ...]}  if a file is the whole of each partition that it holds, such as [day]."""


class Conflict(NamedTuple):
    """A file contradicts what counts."""

    rule: str
    # What differs, with examples.
    problem: str
    # The times of the events on both sides.
    span: Span
    # The files that it contradicts, and whether it could take their place with no other event lost.
    others: Sequence[EventFile]
    could_replace: bool
    # With ids: the file's offending rows, and the first of their ids.
    rows: pa.Table | None = None
    event_id: object = None


def rows_at(log: EventLog, database: Database, files: Sequence[EventFile], lines: Sequence[Line]) -> str:
    """Return a SELECT of the events at some lines, with FILE, ROW, and INDEX."""
    indexes = {file.delivery[0]: index for index, file in enumerate(files)}
    found = [(at, indexes[id], number, part) for at, (id, number, part) in enumerate(lines) if id in indexes]
    holders = sorted({file for _, file, _, _ in found})
    schema = pa.schema({"index": pa.int64(), "file": pa.int64(), "line": pa.int64(), "part": pa.string()})
    database.register(
        "wanted", pa.Table.from_pylist([dict(zip(schema.names, e, strict=True)) for e in found], schema)
    )
    return f"""
        SELECT held.* EXCLUDE (_stillframe_part), wanted.index AS {INDEX}
        FROM (SELECT * REPLACE (({holders}::BIGINT[])[{FILE} + 1] AS {FILE}), {log.part} AS _stillframe_part
              FROM ({log.select([files[each] for each in holders])})) AS held
        JOIN wanted ON held.{FILE} = wanted.file AND held.{LINE} = wanted.line
            AND held._stillframe_part IS NOT DISTINCT FROM wanted.part"""


def start_skips(
    log: EventLog, database: Database, files: Sequence[EventFile], retracted: Sequence[Line]
) -> None:
    database.execute("CREATE OR REPLACE TABLE skips (file BIGINT, row BIGINT)")
    if retracted:
        rows = rows_at(log, database, files, retracted)
        database.execute(f"INSERT INTO skips SELECT DISTINCT {FILE}, {ROW} FROM ({rows})")


def span_of(database: Database, times: str) -> Span:
    """`times` is a SELECT with the column `time`, and at least one row."""
    ((first, last),) = database.execute(f"SELECT min(time), max(time) FROM ({times})").fetchall()
    return Span.of_utc(first, last)
