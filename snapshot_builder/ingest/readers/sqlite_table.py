"""Reading one table of a SQLite file as rows, without changing the file or leaving anything beside it."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

import apsw
import pyarrow as pa

from snapshot_builder.ingest.readers.batches import Fault, Headers, TextBatch, Unreadable, choose_table
from snapshot_builder.ingest.readers.columns import BATCH_ROWS, batch_of, from_cells
from snapshot_builder.ingest.readers.text_files import MAX_ROW_BYTES
from snapshot_builder.spec.model import quote
from snapshot_builder.spec.sources import Source

# Views and virtual tables are programs, which could read the clock or never end.
_TABLES = r"""
    SELECT name FROM pragma_table_list
    WHERE schema = 'main' AND type = 'table' AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name
"""


def read_sqlite_table(path: Path, source: Source) -> Iterator[TextBatch]:
    path = path.resolve()
    _refuse_unfinished(path)
    flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
    try:
        with closing(apsw.Connection(f"{path.as_uri()}?immutable=1", flags=flags)) as connection:
            connection.limit(apsw.SQLITE_LIMIT_LENGTH, MAX_ROW_BYTES)
            connection.pragma("trusted_schema", False)
            yield from _batches(connection, source)
    except (apsw.Error, UnicodeError) as error:
        mend = f"The file cannot be read as a SQLite database ({str(error)[:120]}). Deliver a whole copy."
        raise Unreadable(Fault("damaged_file", None, None, None, mend)) from None


def _refuse_unfinished(path: Path) -> None:
    for log in (path.with_name(f"{path.name}-{ending}") for ending in ("wal", "journal")):
        if log.exists() and log.stat().st_size:
            mend = f"Some of its changes may be in {log.name}. Deliver a copy made with VACUUM INTO."
            raise Unreadable(Fault("database_in_use", None, None, None, mend))


def _batches(connection: apsw.Connection, source: Source) -> Iterator[TextBatch]:
    table = choose_table([str(name) for (name,) in connection.execute(_TABLES)], source, "table")
    names = [str(name) for (name,) in connection.execute("SELECT name FROM pragma_table_xinfo(?)", (table,))]
    positions, header = Headers(source).match(names, None)
    selected = ", ".join(quote(names[position]) for position in positions.values()) or "NULL"
    # An index that covers the columns would give the rows in another order than the table's.
    cursor = connection.execute(f"SELECT {selected} FROM {quote(table)} NOT INDEXED")
    first = 1
    while (rows := list(islice(cursor, BATCH_ROWS))) or first == 1:
        columns = {name: from_cells([row[at] for row in rows]) for at, name in enumerate(positions)}
        yield batch_of(pa.arange(first, first + len(rows)), columns, header)
        first += BATCH_ROWS
