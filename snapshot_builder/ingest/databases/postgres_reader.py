"""Reading PostgreSQL through ADBC."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from string import ascii_lowercase, ascii_uppercase
from typing import Any

import adbc_driver_manager as adbc
import adbc_driver_postgresql  # type: ignore[import-untyped]
import pyarrow as pa
from adbc_driver_manager._reader import AdbcRecordBatchReader

from snapshot_builder.engine.mixed import mixed_array
from snapshot_builder.ingest.databases.addresses import malformed_url
from snapshot_builder.ingest.databases.postgres_changes import regrouped_tables, replaced_tables
from snapshot_builder.ingest.databases.postgres_schema import list_tables
from snapshot_builder.ingest.databases.postgres_types import options_for
from snapshot_builder.ingest.databases.reader import (
    FoundTable,
    Interrupted,
    Original,
    Overtaken,
    Reading,
    Unreadable,
    naming,
)
from snapshot_builder.spec.errors import listing
from snapshot_builder.spec.model import quote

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
# A role's limits are meant for its short queries. A dump reads whole tables, idles while it sorts them, and
# waits for a reload to end.
_TIMEOUTS = {
    "statement_timeout": "0",
    "transaction_timeout": "0",
    "idle_in_transaction_session_timeout": "0",
    "lock_timeout": "10min",
}
# The SQLSTATEs that the same statement would meet again: a missing right or object, a view that fails on its
# data, raises or writes, an unfilled materialized view, a fixed limit. Any other failure may pass.
_LASTING_STATES = ("0A", "21", "22", "25006", "2F", "38", "39", "3F", "42", "54", "55000", "P0")
_LOCK = "LOCK TABLE {} IN ACCESS SHARE MODE"
# Well under the second after which PostgreSQL by default looks for a deadlock.
_BRIEF_WAIT_MS = 100
# How often all locks are given up to wait for a busy table. After that they are kept, so that a dump gets its turn.
_YIELDS = 10
_CONNECT_SECONDS = 15


class _Busy(Interrupted):
    """A lock was not granted in time."""


_PASSING_STATES = {"40P01": Overtaken, "55P03": _Busy}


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
            reader = PostgresReader(connection, url)
            yield reader
            reader.finish()


@contextmanager
def _explained(url: str) -> Iterator[None]:
    try:
        yield
    except (adbc.Error, pa.ArrowException, OSError) as error:
        found = re.search(r"(?:ERROR|FATAL): +(.*)", str(error))
        reason = found[1] if found else str(error).partition("\n")[0]
        state = getattr(error, "sqlstate", None) or ""
        if state.startswith(_LASTING_STATES):
            raise Unreadable(url, reason) from None
        raise _PASSING_STATES.get(state, Interrupted)(url, reason) from None


class PostgresReader:
    def __init__(self, connection: adbc.AdbcConnection, url: str) -> None:
        self._connection = connection
        self._url = url
        # Older servers lack some of the timeouts, and one that the URL sets is the user's wish.
        names = ", ".join(f"'{name}'" for name in _TIMEOUTS)
        unset = self._rows(
            f"SELECT name FROM pg_catalog.pg_settings WHERE name IN ({names}) AND source <> 'client'"
        )
        self._timeouts = [f"SET LOCAL {name} = '{_TIMEOUTS[name]}'" for (name,) in unset]
        self._begin()
        (self.name,) = self.row("SELECT current_database()::text")

    def lock(self, tables: Collection[Original]) -> None:
        # LOCK comes before any query, because the first query takes the snapshot.
        order = sorted(tables)
        for _ in range(_YIELDS):
            if not (busy := self._lock_unless_busy(order)):
                break
            order = [busy, *(each for each in order if each != busy)]
        else:
            self._begin_again()
            for table in order:
                self._attempt(_LOCK, table)
        # LOCK refuses materialized views, and tables of which only some columns are granted.
        for table in order:
            self._attempt("SELECT FROM {} LIMIT 0", table)
        self._require_none(replaced_tables(self._rows))

    def finish(self) -> None:
        """Raise unless all that was read belongs to the snapshot. No lock covers what a view's function reads."""
        self._require_none(replaced_tables(self._rows) | regrouped_tables(self._rows, self._begin_again))

    def tables(self) -> dict[Original, FoundTable]:
        return list_tables(self._rows)

    def row(self, sql: str) -> tuple[Any, ...]:
        with self._savepoint():
            (row,) = self._rows(sql)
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

    def _lock_unless_busy(self, tables: Sequence[Original]) -> Original | None:
        """Wait only for the first table, and return any other that is busy.

        To wait while holding locks could deadlock with a reload, and PostgreSQL might then abort the reload.
        """
        self._begin_again()
        for table in tables[:1]:
            self._attempt(_LOCK, table)
        self._execute(f"SET LOCAL lock_timeout = {_BRIEF_WAIT_MS}")
        for table in tables[1:]:
            try:
                self._attempt(_LOCK, table)
            except _Busy:
                return table
        for statement in ("SET LOCAL lock_timeout TO DEFAULT", *self._timeouts):
            self._execute(statement)
        return None

    def _attempt(self, statement: str, table: Original) -> None:
        """Pass over a table that is missing or forbidden: reading it will say so."""
        with naming(self._url, ".".join(table)), suppress(Unreadable), self._savepoint():
            self._execute(statement.format(".".join(map(quote, ("public", *table)[-2:]))))

    def _begin(self) -> None:
        for statement in (*_START, *self._timeouts):
            self._execute(statement)

    def _begin_again(self) -> None:
        self._execute("ROLLBACK")
        self._begin()

    def _require_none(self, changed: set[str]) -> None:
        if changed:
            raise Overtaken(self._url, f"{listing(sorted(changed))} kept being reloaded or altered meanwhile")

    @contextmanager
    def _savepoint(self) -> Iterator[None]:
        """A refusal would otherwise end the transaction, and a draft goes on to the next table."""
        self._execute("SAVEPOINT attempt")
        try:
            yield
        except Unreadable:
            self._execute("ROLLBACK TO attempt")
            self._execute("RELEASE attempt")
            raise
        self._execute("RELEASE attempt")

    def _execute(self, sql: str) -> None:
        with _explained(self._url), adbc.AdbcStatement(self._connection) as statement:
            statement.set_sql_query(sql)
            statement.execute_update()

    def _stream(self, sql: str) -> Iterator[pa.RecordBatch]:
        with _explained(self._url), adbc.AdbcStatement(self._connection) as statement:
            statement.set_sql_query(sql)
            stream, _ = statement.execute_query()
            # Arrow's own reader would drop an error's SQLSTATE.
            with closing(AdbcRecordBatchReader._import_from_c(stream.address)) as batches:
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
