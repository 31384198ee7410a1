"""Opens an extract with everything switched off that a SELECT does not need."""

import io
from collections.abc import Callable, Sequence
from typing import Any
from zoneinfo import ZoneInfo

import apsw

from query_runtime.sandbox.authorizer import Authorizer
from query_runtime.sandbox.business_calendar import BusinessCalendar, WallClock
from query_runtime.sandbox.decimal_functions import DECIMAL_FUNCTIONS
from query_runtime.sandbox.descriptor_vfs import DescriptorVFS
from query_runtime.sandbox.functions import ALLOWED_FUNCTIONS, CALENDAR_FUNCTIONS, WALL_CLOCK_PREFIX
from query_runtime.sandbox.probe_functions import has_repeats, refuse
from query_runtime.sandbox.protocol import Opening

_SWITCHES = {
    apsw.SQLITE_DBCONFIG_DEFENSIVE: True,
    apsw.SQLITE_DBCONFIG_DQS_DDL: False,
    apsw.SQLITE_DBCONFIG_DQS_DML: False,
    apsw.SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION: False,
    apsw.SQLITE_DBCONFIG_ENABLE_TRIGGER: False,
    apsw.SQLITE_DBCONFIG_TRUSTED_SCHEMA: False,
    # The plan does not depend on bound values, so a statement is compiled once.
    apsw.SQLITE_DBCONFIG_ENABLE_QPSG: True,
}
_LIMITS = {
    apsw.SQLITE_LIMIT_ATTACHED: 0,
    apsw.SQLITE_LIMIT_LIKE_PATTERN_LENGTH: 1_000,
    apsw.SQLITE_LIMIT_SQL_LENGTH: 4 << 20,
    apsw.SQLITE_LIMIT_VDBE_OP: 1_000_000,
    apsw.SQLITE_LIMIT_WORKER_THREADS: 0,
}


def open_extract(
    vfs: DescriptorVFS, descriptors: Sequence[int], opening: Opening, memory_bytes: int
) -> apsw.Connection:
    connection = vfs.connect(descriptors[0])
    try:
        for name, descriptor in zip(opening.attached, descriptors[1:], strict=True):
            vfs.attach(connection, name, descriptor)
        _restrict(connection, memory_bytes)
        own = add_functions(
            connection, ZoneInfo.from_file(io.BytesIO(opening.zone_file)), opening.week_starts
        )
        listed = (f'SELECT name, type FROM "{name}".sqlite_schema' for name in ("main", *opening.attached))
        tables = connection.execute(
            f"SELECT name FROM ({' UNION '.join(listed)}) WHERE type IN ('table', 'view')"
        )
        connection.authorizer = Authorizer((name for (name,) in tables), ALLOWED_FUNCTIONS.union(own))
    except BaseException:
        connection.close(force=True)
        raise
    return connection


def add_functions(connection: apsw.Connection, zone: ZoneInfo, week_starts: int) -> list[str]:
    """Define the calendar functions and those that the guard's edits call, and return their names."""
    calendars = {"": BusinessCalendar(zone, week_starts), WALL_CLOCK_PREFIX: WallClock(zone, week_starts)}
    functions: dict[str, Callable[..., Any]] = {
        prefix + name: getattr(calendar, name)
        for prefix, calendar in calendars.items()
        for name in CALENDAR_FUNCTIONS
    }
    functions |= {each.__name__: each for each in (*DECIMAL_FUNCTIONS, has_repeats)}
    for name, function in functions.items():
        count = function.__code__.co_argcount - hasattr(function, "__self__")
        connection.create_scalar_function(name, function, count, deterministic=True)
    # Not deterministic, so that SQLite calls it only where the query reaches it.
    connection.create_scalar_function(refuse.__name__, refuse, 1)
    return [*functions, refuse.__name__]


def _restrict(connection: apsw.Connection, memory_bytes: int) -> None:
    for switch, on in _SWITCHES.items():
        connection.config(switch, int(on))
    for limit, most in _LIMITS.items():
        connection.limit(limit, most)
    # One value, and the page cache, may each take an eighth of the memory. The rest is for sorting.
    share_bytes = min(memory_bytes // 8, 1 << 30)
    connection.limit(apsw.SQLITE_LIMIT_LENGTH, share_bytes)
    connection.drop_modules(None)
    connection.execute(
        "PRAGMA query_only = ON; PRAGMA temp_store = MEMORY; PRAGMA cell_size_check = ON; "
        f"PRAGMA cache_size = -{share_bytes // 1024}"
    )
