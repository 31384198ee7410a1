"""Opens an extract with everything switched off that a SELECT does not need."""

import io
from zoneinfo import ZoneInfo

import apsw

from query_runtime.sandbox.authorizer import Authorizer
from query_runtime.sandbox.business_calendar import BusinessCalendar
from query_runtime.sandbox.descriptor_vfs import DescriptorVFS
from query_runtime.sandbox.functions import CALENDAR_FUNCTIONS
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


def open_extract(vfs: DescriptorVFS, descriptor: int, opening: Opening, memory_bytes: int) -> apsw.Connection:
    connection = vfs.connect(descriptor)
    try:
        _restrict(connection, memory_bytes)
        calendar = BusinessCalendar(ZoneInfo.from_file(io.BytesIO(opening.zone_file)), opening.week_starts)
        for name in CALENDAR_FUNCTIONS:
            connection.create_scalar_function(name, getattr(calendar, name), 1, deterministic=True)
        tables = connection.execute("SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')")
        connection.authorizer = Authorizer(name for (name,) in tables)
    except BaseException:
        connection.close(force=True)
        raise
    return connection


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
