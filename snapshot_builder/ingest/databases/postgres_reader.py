"""Reading PostgreSQL through ADBC."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from string import ascii_lowercase, ascii_uppercase
from typing import Any

import adbc_driver_manager as adbc
import adbc_driver_postgresql  # type: ignore[import-untyped]
import pyarrow as pa

from snapshot_builder.engine.mixed import mixed_array
from snapshot_builder.ingest.databases.addresses import malformed_url
from snapshot_builder.ingest.databases.postgres_schema import list_tables
from snapshot_builder.ingest.databases.postgres_types import options_for
from snapshot_builder.ingest.databases.reader import FoundTable, Original, Reading, Unreadable

# The settings fix how values are printed. Without row security, a table whose policy would hide rows
# raises an error and does not come back short.
_START = (
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    "SET LOCAL client_encoding = 'UTF8'",
    "SET LOCAL search_path = pg_catalog",
    "SET LOCAL TimeZone = 'UTC'",
    "SET LOCAL DateStyle = 'ISO'",
    "SET LOCAL IntervalStyle = 'iso_8601'",
    "SET LOCAL extra_float_digits = 3",
    "SET LOCAL row_security = off",
)
_CONNECT_SECONDS = 15


@contextmanager
def open_postgres(url: str) -> Iterator["PostgresReader"]:
    patient = "connect_timeout=" in url
    options = "" if patient else f"{'&' if '?' in url else '?'}connect_timeout={_CONNECT_SECONDS}"
    try:
        database = adbc_driver_postgresql.connect(url.rstrip("?&") + options)
    except (adbc.Error, ValueError) as error:
        # libpq's complaints about a URL's form quote parts of it, which may be the password.
        if failure := re.search(r"Failed to connect: ((connection to|could not) .*)", str(error)):
            raise Unreadable(url, failure[1]) from None
        raise malformed_url() from None
    with closing(database):
        with _explained(url):
            connection = adbc.AdbcConnection(database)
        with closing(connection):
            yield PostgresReader(connection, url)


@contextmanager
def _explained(url: str) -> Iterator[None]:
    try:
        yield
    except (adbc.Error, pa.ArrowException, OSError) as error:
        reason = re.search(r"(?:ERROR|FATAL): +(.*)", str(error))
        raise Unreadable(url, reason[1] if reason else str(error).partition("\n")[0]) from None


class PostgresReader:
    def __init__(self, connection: adbc.AdbcConnection, url: str) -> None:
        self._connection = connection
        self._url = url
        for statement in _START:
            self._execute(statement)
        (self.name,) = self.row("SELECT current_database()::text")

    def tables(self) -> dict[Original, FoundTable]:
        return list_tables(self._rows)

    def row(self, sql: str) -> tuple[Any, ...]:
        # A failure would otherwise end the transaction, and a draft goes on to the next table.
        self._execute("SAVEPOINT attempt")
        try:
            (row,) = self._rows(sql)
        except Unreadable:
            with suppress(Unreadable):
                self._execute("ROLLBACK TO attempt")
            raise
        self._execute("RELEASE attempt")
        return row

    def as_compared(self, reading: Reading) -> str:
        if reading.collation == "nocase":
            return f"translate({reading.sql}, '{ascii_uppercase}', '{ascii_lowercase}')"
        return f"rtrim({reading.sql})" if reading.collation else reading.sql

    def survey(self, table: FoundTable, wanted: Mapping[str, str | None]) -> list[Reading]:
        columns = [options_for(name, table.columns[name].declared, type) for name, type in wanted.items()]
        # Each column's last option is counted too, so that a missing right to it shows here.
        tests = (
            f"bool_and({option.holds})" if option is not options[-1] else f"count({option.reading.sql}) >= 0"
            for options in columns
            for option in options
        )
        (passed,) = self.row(f"SELECT ARRAY[{', '.join(tests)}] FROM {table.relation}")
        results = iter(passed)
        fitting = [[option for option in options if next(results) is not False] for options in columns]
        return [options[0].reading for options in fitting]

    def batches(self, table: FoundTable, readings: Sequence[Reading]) -> Iterator[list[pa.Array]]:
        values = ", ".join(f"{reading.sql} AS c{index}" for index, reading in enumerate(readings))
        for batch in self._stream(f"SELECT {values} FROM {table.relation}"):
            yield [
                _with_nan_as_text(array) if reading.type == "any" else array
                for reading, array in zip(readings, batch.columns, strict=True)
            ]

    def _execute(self, sql: str) -> None:
        with _explained(self._url), adbc.AdbcStatement(self._connection) as statement:
            statement.set_sql_query(sql)
            statement.execute_update()

    def _stream(self, sql: str) -> Iterator[pa.RecordBatch]:
        with _explained(self._url), adbc.AdbcStatement(self._connection) as statement:
            statement.set_sql_query(sql)
            with pa.RecordBatchReader.from_stream(statement.execute_query()[0]) as batches:
                yield from batches

    def _rows(self, sql: str) -> list[tuple[Any, ...]]:
        return [
            row
            for batch in self._stream(sql)
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True)
        ]


def _with_nan_as_text(reals: pa.Array) -> pa.Array:
    return mixed_array(
        ["NaN" if real is not None and math.isnan(real) else real for real in reals.to_pylist()]
    )
