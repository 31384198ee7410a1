"""Loading Arrow tables into a new SQLite file as STRICT tables."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from math import ceil
from operator import add
from pathlib import Path

import adbc_driver_manager as adbc
import adbc_driver_sqlite
import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.engine.database import column_list
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.errors import NotCompleted
from snapshot_builder.spec.manifest import ScopeValue
from snapshot_builder.spec.model import RESERVED_PREFIX, literal, quote
from snapshot_builder.spec.tables import Column, Table

_SQLITE_TYPES = {
    "integer": "INTEGER",
    "boolean": "INTEGER",
    "decimal": "REAL",
    "real": "REAL",
    "blob": "BLOB",
    "any": "ANY",
}
# One INSERT of many rows loads twice as fast as many of one row, once there are enough to repay its set-up.
_VALUES_PER_INSERT = 256
_FEWEST_ROWS_TO_BATCH = 8_192
_ROWS_PER_STATEMENT = 32_768
# This only creates sqlite_stat1. Without its rows the planner takes `tenant_id = ?` to pick ten rows, not all.
_MAKE_STATISTICS = "ANALYZE sqlite_schema"


Statement = tuple[str, pa.RecordBatch | None]


def write_file(path: Path, statements: Iterable[Statement], deadline: Deadline | None) -> None:
    # The file gets its name only when it is whole, so it needs no journal. Large pages load a fifth faster.
    opening = (
        "PRAGMA page_size = 16384",
        "PRAGMA journal_mode = OFF",
        "PRAGMA synchronous = OFF",
        "BEGIN",
        _MAKE_STATISTICS,
    )
    with (
        adbc_driver_sqlite.connect(path.absolute().as_uri()) as database,
        adbc.AdbcConnection(database) as connection,
    ):
        for sql, values in chain(((sql, None) for sql in opening), statements, [("COMMIT", None)]):
            if deadline:
                deadline.check("cutting the extract")
            _execute(connection, sql, values)


def table_statements(
    name: str, table: Table, rows: pa.Table, order: pa.Array | None, constants: Mapping[str, ScopeValue]
) -> Iterator[Statement]:
    """Create and fill a table. `order` lists the rows by key, and each has the `constants` as further columns."""
    columns = {
        each: column
        for each, column in table.columns.items()
        if each in constants or each in rows.column_names
    }
    definitions = ", ".join(_definition(each, column) for each, column in columns.items())
    key = f", PRIMARY KEY ({column_list(table.key)})" if table.key else ""
    yield f"CREATE TABLE {quote(name)} ({definitions}{key}) STRICT{', WITHOUT ROWID' if key else ''}", None
    changes = [0] * len(table.key)
    for start in range(0, rows.num_rows, _ROWS_PER_STATEMENT):
        end = start + _ROWS_PER_STATEMENT
        some = rows[start:end] if order is None else rows.take(order[start:end])
        changes = [*map(add, changes, _changes_of_prefix(some, table.key))]
        bound = {
            each: _as_bound(some[each].combine_chunks(), columns[each])
            for each in columns
            if each not in constants
        }
        places = ", ".join(_place(constants.get(each), len(bound.get(each, ()))) for each in columns)
        yield from _inserts(name, f"({places})", [array for arrays in bound.values() for array in arrays])
    # As ANALYZE would write it, which would have to read the table again: its rows, then those per key prefix.
    counts = " ".join(str(ceil(rows.num_rows / (1 + each)) or 1) for each in (0, *changes))
    yield (
        f"INSERT INTO sqlite_stat1 VALUES ({literal(name)}, {literal(name) if key else 'NULL'}, '{counts}')",
        None,
    )
    for number, index in enumerate(table.indexes):
        if columns.keys() >= set(index):
            index_name = quote(f"{RESERVED_PREFIX}_{number}_{name}")
            yield f"CREATE INDEX {index_name} ON {quote(name)} ({column_list(index)})", None
            yield f"ANALYZE {index_name}", None


def _changes_of_prefix(rows: pa.Table, key: Sequence[str]) -> Iterator[int]:
    """For each prefix of the key, count the sorted rows in which it differs from the row before."""
    changed = None
    for name in key[:-1]:
        if name in rows.column_names:
            differs = pc.not_equal(rows[name][1:], rows[name][:-1])
            changed = differs if changed is None else pc.or_(changed, differs)
        yield 0 if changed is None else pc.sum(changed, min_count=0).as_py()
    yield rows.num_rows


def _place(constant: ScopeValue | None, arrays: int) -> str:
    if constant is not None:
        return literal(constant) if isinstance(constant, str) else str(constant)
    return "?" if arrays == 1 else f"coalesce({', '.join('?' * arrays)})"


def _inserts(name: str, row: str, columns: Sequence[pa.Array]) -> Iterator[Statement]:
    def statement(rows: int, values: Sequence[pa.Array]) -> Statement:
        # OR FAIL spares SQLite the journal by which it could undo the statement.
        sql = f"INSERT OR FAIL INTO {quote(name)} VALUES {', '.join([row] * rows)}"
        return sql, pa.record_batch(values, names=[str(index) for index in range(len(values))])

    count, width = len(columns[0]), max(1, _VALUES_PER_INSERT // len(columns))
    batched = count - count % width if count >= _FEWEST_ROWS_TO_BATCH else 0
    if batched:
        # One gather per column lays out each place of the INSERT as a contiguous slice.
        strides = pa.concat_arrays([pa.arange(offset, batched, width) for offset in range(width)])
        gathered, length = [column.take(strides) for column in columns], batched // width
        yield statement(
            width, [column.slice(place * length, length) for place in range(width) for column in gathered]
        )
    if batched < count:
        yield statement(1, [column[batched:] for column in columns])


def _execute(connection: adbc.AdbcConnection, sql: str, values: pa.RecordBatch | None) -> None:
    try:
        with adbc.AdbcStatement(connection) as statement:
            statement.set_sql_query(sql)
            if values is not None:
                statement.bind(values)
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
    if column.type == "decimal":
        # One division of two exact doubles gives the nearest one, which Arrow's own cast does not promise.
        units = values.view(pa.decimal128(values.type.precision, 0)).cast(pa.int64()).cast(pa.float64())
        return [pc.divide(units, float(10**values.type.scale))]
    if column.type == "date":
        return [values.cast(pa.string())]
    return [values.cast(pa.int64()) if column.type == "boolean" else values]
