"""Loading Arrow tables into a new SQLite file as STRICT tables."""

from collections.abc import Sequence
from pathlib import Path
from types import TracebackType
from typing import Self

import adbc_driver_manager as adbc
import adbc_driver_sqlite
import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.engine.database import column_list
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.errors import NotCompleted
from snapshot_builder.spec.model import RESERVED_PREFIX, quote
from snapshot_builder.spec.tables import Column, Table

_SQLITE_TYPES = {"integer": "INTEGER", "boolean": "INTEGER", "real": "REAL", "blob": "BLOB", "any": "ANY"}
# One INSERT of many rows loads twice as fast as many of one row, once there are enough to repay its set-up.
_VALUES_PER_INSERT = 256
_FEWEST_ROWS_TO_BATCH = 8_192
_ROWS_BETWEEN_DEADLINE_CHECKS = 131_072


class SqliteFile:
    def __init__(self, path: Path, deadline: Deadline | None) -> None:
        self._deadline = deadline
        self._database = adbc_driver_sqlite.connect(path.absolute().as_uri())
        self._connection = adbc.AdbcConnection(self._database)
        self._indexes = 0

    def __enter__(self) -> Self:
        # The file gets its name only when it is whole, so it needs no journal.
        for statement in ("PRAGMA journal_mode = OFF", "PRAGMA synchronous = OFF", "BEGIN"):
            self._execute(statement)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        try:
            if error is None:
                self._execute("COMMIT")
        finally:
            self._connection.close()
            self._database.close()

    def add(self, name: str, table: Table, rows: pa.Table) -> None:
        """Create a table with the columns of `rows`, which are in key order."""
        columns = {name: table.columns[name] for name in rows.column_names}
        definitions = [_definition(name, column) for name, column in columns.items()]
        key = f", PRIMARY KEY ({column_list(table.key)})" if table.key else ""
        self._execute(
            f"CREATE TABLE {quote(name)} ({', '.join(definitions)}{key}) STRICT{', WITHOUT ROWID' if key else ''}"
        )
        for start in range(0, rows.num_rows, _ROWS_BETWEEN_DEADLINE_CHECKS):
            some = rows.slice(start, _ROWS_BETWEEN_DEADLINE_CHECKS)
            self._insert(name, [_as_bound(some[each].combine_chunks(), columns[each]) for each in columns])
        for index in table.indexes:
            if columns.keys() >= set(index):
                self._indexes += 1
                self._execute(
                    f"CREATE INDEX {RESERVED_PREFIX}_{self._indexes} ON {quote(name)} ({column_list(index)})"
                )

    def _insert(self, name: str, bound: Sequence[Sequence[pa.Array]]) -> None:
        places = (
            "?" if len(arrays) == 1 else f"coalesce({', '.join('?' * len(arrays))})" for arrays in bound
        )
        columns = [array for arrays in bound for array in arrays]
        count, row = len(columns[0]), f"({', '.join(places)})"
        width = max(1, _VALUES_PER_INSERT // len(columns))
        batched = count - count % width if count >= _FEWEST_ROWS_TO_BATCH else 0
        if batched:
            strides = (pa.arange(offset, batched, width) for offset in range(width))
            values = [column.take(stride) for stride in strides for column in columns]
            self._execute(f"INSERT INTO {quote(name)} VALUES {', '.join([row] * width)}", values)
        if batched < count:
            self._execute(f"INSERT INTO {quote(name)} VALUES {row}", [column[batched:] for column in columns])

    def _execute(self, sql: str, values: Sequence[pa.Array] = ()) -> None:
        if self._deadline:
            self._deadline.check("cutting the extract")
        try:
            with adbc.AdbcStatement(self._connection) as statement:
                statement.set_sql_query(sql)
                if values:
                    statement.bind(
                        pa.record_batch(values, names=[str(index) for index in range(len(values))])
                    )
                statement.execute_update()
        except adbc.Error as error:
            raise NotCompleted(
                "extract_failed", f"The extract could not be written: {str(error)[:200]}"
            ) from None


def _definition(name: str, column: Column) -> str:
    collation = f" COLLATE {column.collation.upper()}" if column.collation else ""
    required = "" if column.may_be_null else " NOT NULL"
    return f"{quote(name)} {_SQLITE_TYPES.get(column.type, 'TEXT')}{collation}{required}"


def _as_bound(values: pa.Array, column: Column) -> list[pa.Array]:
    """Return the array to bind or, for a mixed column, one for each type, of which a row fills one."""
    if column.type == "any":
        return list(values.flatten())
    if column.type in ("timestamp", "timestamp_us"):
        spaced = values.cast(pa.timestamp("s" if column.type == "timestamp" else "us")).cast(pa.string())
        return [pc.binary_join_element_wise(pc.binary_replace_slice(spaced, 10, 11, "T"), "Z", "")]
    if column.type == "date":
        return [values.cast(pa.string())]
    return [values.cast(pa.int64()) if column.type == "boolean" else values]
