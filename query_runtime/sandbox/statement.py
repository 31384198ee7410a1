"""Runs exactly one SELECT within its row and byte limits, and names whatever goes wrong."""

import marshal
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import apsw

from query_runtime.sandbox.authorizer import not_a_select
from query_runtime.sandbox.protocol import CHUNK_BYTES, PLAIN_MARSHAL, Failure, Query

_NO_STATEMENT = re.compile(r"(?:[\s;]++|--[^\n]*+|/\*.*?(?:\*/|\Z))*+", re.DOTALL)
_VIRTUAL_TABLE = re.compile(r"no such table: (\w+\.)?(pragma_\w+|jsonb?_(each|tree)|carray|dbstat)", re.I)
_EXPLAIN_QUERY_PLAN = 2

Row = tuple[Any, ...]


def run_statement(
    connection: apsw.Connection, query: Query, send: Callable[[list[Row]], None] | None = None
) -> dict[str, Any]:
    """`send` takes the chunks of a query that is delivered so."""
    if _NO_STATEMENT.fullmatch(query.sql):
        raise Failure("sql_error", "The SQL holds no statement. Write one SELECT.")
    column_names: list[str] = []

    def before_running(cursor: apsw.Cursor, statement: str, _: object) -> bool:
        if cursor.has_vdbe:
            # The authorizer is not asked about VACUUM or EXPLAIN.
            column_names[:] = [name for name, _ in cursor.get_description()]
            if not column_names or cursor.is_explain or not cursor.is_readonly:
                raise not_a_select()
            if not _NO_STATEMENT.fullmatch(query.sql, query.sql.index(statement) + len(statement)):
                raise Failure("multiple_statements", "The SQL holds several statements. Send one at a time.")
        return not query.explain

    cursor = connection.cursor()
    # The authorizer does not see a virtual table of which no column is named.
    execute = partial(cursor.execute, query.sql, query.parameters, prepare_flags=apsw.SQLITE_PREPARE_NO_VTAB)
    try:
        cursor.exec_trace = before_running
        if query.explain:
            with suppress(apsw.ExecTraceAbort):
                execute()
            cursor.exec_trace = None
            steps = execute(explain=_EXPLAIN_QUERY_PLAN)
            return {"column_names": column_names, "rows": [], "cut_by": None, "plan": _indented(steps)}
        if query.delivery == "whole":
            rows, cut_by = _within_limits(execute(), query)
        else:
            rows, cut_by = [], _passed_on(execute(), query, send if query.delivery == "chunks" else None)
        return {"column_names": column_names, "rows": rows, "cut_by": cut_by, "plan": None}
    finally:
        cursor.close(force=True)


def _within_limits(found: Iterable[Row], query: Query) -> tuple[list[Row], str | None]:
    rows: list[Row] = []
    bytes_left = query.max_bytes
    for row in found:
        if len(rows) >= query.max_rows:
            return rows, "rows"
        bytes_left -= len(marshal.dumps(row, PLAIN_MARSHAL))
        if bytes_left < 0:
            return rows, "bytes"
        rows.append(row)
    return rows, None


def _passed_on(found: Iterator[Row], query: Query, send: Callable[[list[Row]], None] | None) -> str | None:
    """The parent counts the bytes of chunks."""
    rows: list[Row] = []
    size = 0
    for row in islice(found, query.max_rows):
        if send:
            rows.append(row)
            if (size := size + len(marshal.dumps(row, PLAIN_MARSHAL))) >= CHUNK_BYTES:
                send(rows)
                rows, size = [], 0
    if send and rows:
        send(rows)
    return None if next(found, None) is None else "rows"


def _indented(steps: Iterable[Row]) -> list[str]:
    depths: dict[int, int] = {}
    lines = []
    for step, parent, _, detail in steps:
        depths[step] = depths.get(parent, -1) + 1
        lines.append("  " * depths[step] + detail)
    return lines


def as_failure(error: Exception) -> Failure:
    """Explain an error of opening or querying an extract. One that is not expected is raised again."""
    match error:
        case Failure():
            return error
        case MemoryError() | apsw.NoMemError() | apsw.TooBigError():
            return Failure(
                "memory",
                "The query needs more memory than its limit allows, or builds too large a value. "
                "Filter before sorting or grouping, or select less.",
            )
        case apsw.CorruptError() | apsw.NotADBError() | apsw.IOError() | OSError():
            return Failure("damaged_extract", f"The extract cannot be read: {error}. It must be cut afresh.")
        case apsw.SQLError() if str(error) == "integer overflow":
            return Failure(
                "integer_overflow",
                "An integer result does not fit in 64 bits. Use smaller values, "
                "or CAST to REAL if an approximate answer will do.",
            )
        case apsw.SQLError() if _VIRTUAL_TABLE.fullmatch(str(error)):
            return not_a_select()
        case KeyError():
            return Failure("bad_parameter", f"The parameter {error} has no value. Supply one.")
        case apsw.BindingsError():
            return Failure("bad_parameter", "A parameter has no name. Write each as :name.")
        case OverflowError():
            return Failure("bad_parameter", "An integer parameter does not fit in 64 bits. Pass it as text.")
        case UnicodeError():
            return Failure(
                "bad_text",
                "The SQL, a parameter or a result holds text that is not valid Unicode. "
                "Keep raw bytes in a BLOB, or show them with hex().",
            )
        case apsw.Error() | ValueError():
            return Failure("sql_error", f"SQLite cannot run the query: {error!s:.500}.")
    raise error
