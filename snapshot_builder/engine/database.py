"""Private, in-memory DuckDB connections."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import duckdb

from snapshot_builder.engine.threads import CORES
from snapshot_builder.spec.decimals import DECIMAL_DIGITS, SCALES, full_type
from snapshot_builder.spec.errors import NotCompleted
from snapshot_builder.spec.model import literal, quote

Database = duckdb.DuckDBPyConnection
T = TypeVar("T")

# Beyond this a frugal database works on disk. Each of its threads needs some room of its own.
FRUGAL_MIB = max(1200, 300 * CORES)

# Timestamps are UTC without a zone, so that no session setting can shift them.
SQL_TYPES = {
    "text": "VARCHAR",
    "integer": "BIGINT",
    "real": "DOUBLE",
    **{full_type("decimal", scale): f"DECIMAL({DECIMAL_DIGITS},{scale})" for scale in SCALES},
    "boolean": "BOOLEAN",
    "date": "DATE",
    "datetime": "VARCHAR",
    "timestamp": "TIMESTAMP",
    "timestamp_us": "TIMESTAMP",
    "blob": "BLOB",
    "any": 'STRUCT("integer" BIGINT, "real" DOUBLE, "text" VARCHAR, blob BLOB)',
}
_SELF_CONTAINED: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}


@contextmanager
def connect(
    scratch: Path, readable: Path | None = None, *, frugal: bool = False, one_of_many: bool = False
) -> Iterator[Database]:
    """Open a database that spills into `scratch`, and can reach no files but those there or in `readable`.

    If it is `one_of_many` that run side by side, it takes one core and that core's share of memory.
    """
    config: dict[str, Any] = {
        **_SELF_CONTAINED,
        "preserve_insertion_order": False,
        **({"memory_limit": f"{FRUGAL_MIB // (CORES if one_of_many else 1)}MiB"} if frugal else {}),
        **({"threads": 1} if one_of_many else {}),
        "temp_directory": str(scratch / "spill"),
    }
    with duckdb.connect(config=config) as database:
        plain = [str(folder) for folder in (scratch, readable) if folder]
        folders = ", ".join(map(literal, {*plain, *map(_without_wildcards, plain)}))
        database.execute(
            "SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'; SET enable_progress_bar = false;"
            "SET parquet_metadata_cache = true;"
            f"SET allowed_directories = [{folders}]; SET enable_external_access = false"
        )
        with exhaustion_explained():
            yield database


@contextmanager
def connect_on_demand(scratch: Path, readable: Path, *, frugal: bool) -> Iterator[Database]:
    """As `connect`, for one thread's work that often runs no SQL at all."""
    with ExitStack() as stack:
        opened = cache(lambda: stack.enter_context(connect(scratch, readable, frugal=frugal)))
        yield cast(Database, _OnDemand(opened))


class _OnDemand:
    def __init__(self, opened: Callable[[], Database]) -> None:
        self._opened = opened

    def __getattr__(self, name: str) -> Any:
        return getattr(self._opened(), name)


def parser() -> Database:
    """Return a cursor for reading and writing SQL as syntax trees, on a database that has no tables."""
    return _empty_database().cursor()


@cache
def _empty_database() -> Database:
    # Opening one takes 20 ms. DuckDB's default one will not do, as a host program may change how that parses.
    # With one thread it starts none, so it survives a fork.
    return duckdb.connect(config={**_SELF_CONTAINED, "enable_external_access": False, "threads": 1})


@contextmanager
def exhaustion_explained() -> Iterator[None]:
    try:
        yield
    except (duckdb.OutOfMemoryException, duckdb.IOException) as error:
        code = "out_of_memory" if isinstance(error, duckdb.OutOfMemoryException) else "io_error"
        raise NotCompleted(
            code, f"Memory or disk ran out, and nothing was changed: {first_line(error)}"
        ) from None


def frugally(work: Callable[[bool], T]) -> T:
    """Try work in little memory and, if DuckDB cannot do it there, as with very wide rows, in all there is."""
    try:
        return work(True)
    except NotCompleted as error:
        if error.code != "out_of_memory":
            raise
    return work(False)


def first_line(error: Exception) -> str:
    return str(error).strip().split("\n", 1)[0]


def one_row(database: Database, sql: str) -> tuple[Any, ...]:
    (row,) = database.execute(sql).fetchall()
    return row


def column_list(names: Iterable[str], table: str = "") -> str:
    return ", ".join(f"{table}.{quote(name)}" if table else quote(name) for name in names)


def equal_columns(left: str, left_names: Sequence[str], right: str, right_names: Sequence[str]) -> str:
    pairs = zip(left_names, right_names, strict=True)
    return " AND ".join(f"{left}.{quote(one)} = {right}.{quote(other)}" for one, other in pairs)


def timestamp(instant: datetime) -> str:
    return f"TIMESTAMP '{instant.astimezone(UTC).replace(tzinfo=None).isoformat(' ')}'"


def read_parquet(paths: Iterable[Path]) -> str:
    """Return SQL that reads files of one schema. It also has `file_index` and `file_row_number`."""
    # By default DuckDB would expand wildcards in a path, and let a folder named a=b override column a.
    listed = ", ".join(literal(_without_wildcards(str(path))) for path in paths)
    return f"read_parquet([{listed}], hive_partitioning = false)"


def _without_wildcards(path: str) -> str:
    return "".join(f"[{character}]" if character in "*?[" else character for character in path)
