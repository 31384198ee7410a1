"""Giving the result of a table's SQL the contract's column types, without changing any value."""

import re
from typing import NamedTuple

import duckdb

from snapshot_builder.build.checks import rows_with_problem
from snapshot_builder.build.sql.syntax import bad_sql
from snapshot_builder.engine.database import SQL_TYPES, Database, first_line
from snapshot_builder.engine.mixed import STORAGE_CLASSES, mixed_sql
from snapshot_builder.spec.decimals import SCALES, full_type, too_large
from snapshot_builder.spec.errors import listing
from snapshot_builder.spec.model import literal, quote
from snapshot_builder.spec.tables import Column, Table

_INTEGERS = r"U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)|DECIMAL\(\d+,0\)"
# The DuckDB types that each contract type can be cast from. Casts from others round or guess.
_LOSSLESS = {
    "text": r"VARCHAR|ENUM\(.*|UUID|JSON",
    "integer": _INTEGERS,
    "real": r"DOUBLE|FLOAT|DECIMAL\(.*|U?(TINYINT|SMALLINT|INTEGER)",
    **{
        full_type("decimal", scale): rf"{_INTEGERS}|DECIMAL\(\d+,({'|'.join(map(str, range(scale + 1)))})\)"
        for scale in SCALES
    },
    "boolean": "BOOLEAN",
    "date": "DATE",
    "timestamp": r"TIMESTAMP(_S|_MS| WITH TIME ZONE)?",
    "timestamp_us": r"TIMESTAMP(_S|_MS| WITH TIME ZONE)?",
    "blob": "BLOB",
    "any": re.escape(SQL_TYPES["any"]),
}


class TypedColumn(NamedTuple):
    name: str
    # Its type in the SQL's result, and in the contract.
    found: str
    declared: str

    def sql(self, *, unsigned_zero: bool) -> str:
        """Select it in its declared type. Of 0.0 and -0.0, which are equal, a group keeps the first it meets."""
        value = quote(self.name)
        if unsigned_zero and self.found in ("DOUBLE", "FLOAT"):
            value = f"({value} + 0)"
        if self.declared == "any" and (held := _storage_class(self.found)):
            value = mixed_sql(value, held)
        return f"{value}::{SQL_TYPES[self.declared]} AS {quote(self.name)}"


def typed_columns(database: Database, name: str, table: Table, sql: str) -> list[TypedColumn]:
    """Check that a table's SQL returns the declared columns, by name, in types that convert to the declared."""
    subject = f"the table {name}"
    try:
        described = database.execute(f"DESCRIBE {sql}").fetchall()
    except duckdb.Error as error:
        raise bad_sql(subject, f"does not run: {explanation(error)}") from None
    found = {column.lower(): type for column, type, *_ in described}
    declared = {column.lower() for column in table.columns}
    if len(found) != len(described) or found.keys() != declared:
        raise bad_sql(
            subject,
            f"returns {listing((row[0] for row in described), 40)}, but its `columns` are "
            f"{listing(table.columns, 40)}. Make them agree.",
        )
    columns = []
    for column_name, column in table.columns.items():
        type = found[column_name.lower()]
        if not _fits(type, column.full_type) and not (column.type == "any" and _storage_class(type)):
            raise bad_sql(
                subject,
                f"returns {column_name} as {type}, but the column is {column.full_type}{_hint(type, column)}. "
                "Convert it in the SQL, or change the column's `type`.",
            )
        columns.append(TypedColumn(column_name, type, column.full_type))
    return columns


def _hint(sql_type: str, column: Column) -> str:
    if column.type == "decimal" and sql_type.startswith(("DOUBLE", "DECIMAL")):
        return f" (to round it, write ::{SQL_TYPES[column.full_type]})"
    return (
        " (/ gives a DOUBLE; // divides integers)" if (sql_type, column.type) == ("DOUBLE", "integer") else ""
    )


def _storage_class(sql_type: str) -> str | None:
    return next((each for each in STORAGE_CLASSES if _fits(sql_type, each)), None)


def _fits(sql_type: str, column_type: str) -> bool:
    return sql_type == '"NULL"' or re.fullmatch(_LOSSLESS[column_type], sql_type, re.DOTALL) is not None


def too_large_rows(table: Table, sql: str) -> str:
    """Select the rows in which a number is too large for its type."""
    faults = {
        name: "does not fit in 64 bits" if column.scale is None else too_large(column.scale)
        for name, column in table.columns.items()
        if column.type in ("integer", "decimal")
    }
    cases = " ".join(
        f"WHEN {quote(name)} IS NOT NULL "
        f"AND try_cast({quote(name)} AS {SQL_TYPES[table.columns[name].full_type]}) IS NULL "
        f"THEN {literal(f'{name} {fault}')}"
        for name, fault in faults.items()
    )
    return rows_with_problem(cases, f"({sql})")


def explanation(error: duckdb.Error) -> str:
    """DuckDB's message and its hints, without the excerpt of wrapped SQL."""
    return " ".join(str(error).split("\n\nLINE ")[0].split()) or first_line(error)
