"""Reads a worker's reply, taking nothing about it on trust."""

import binascii
import json
from itertools import chain
from typing import Any

from query_runtime.sandbox.job import Execution, Job
from query_runtime.sandbox.probe_functions import FOUND
from snapshot_builder.spec.errors import Invalid, MissingData, NotCompleted, Rejected, StillframeError

_ERRORS: dict[str, type[StillframeError]] = {
    "not_a_select": Rejected,
    "multiple_statements": Rejected,
    "function_not_allowed": Rejected,
    "table_not_allowed": Rejected,
    FOUND: Rejected,
    "sql_error": Invalid,
    "integer_overflow": Invalid,
    "decimal_overflow": Invalid,
    "bad_parameter": Invalid,
    "bad_text": Invalid,
    "bad_timestamp": Invalid,
    "bad_date": Invalid,
    "memory": NotCompleted,
    "damaged_extract": MissingData,
}
_VALUE_TYPES = {int, float, str, bytes, type(None)}
_INFINITIES = {"Infinity": float("inf"), "-Infinity": float("-inf")}


class BadReply(Exception):
    """No sound worker would have sent it."""


def longest_reply_bytes(job: Job) -> int:
    # JSON writes a control character in six bytes. The rest is room for column names and a plan.
    return 6 * job.max_bytes + (16 << 20)


def _blob_or_fields(fields: dict[str, Any]) -> Any:
    return binascii.a2b_base64(fields["base64"]) if "base64" in fields else fields


_DECODER = json.JSONDecoder(object_hook=_blob_or_fields, parse_constant=_INFINITIES.__getitem__)


def read_reply(message: bytes | bytearray, job: Job) -> Execution | StillframeError | list[list[Any]]:
    """A list is the columns of a chunk, and more follows."""
    try:
        match _DECODER.decode(message.decode()):
            case {"code": str(code), "message": str(text)}:
                return _ERRORS[code](code, text[:1000])
            case {"chunk": list(columns)} if job.receive and _is_chunk(columns):
                return columns
            case {
                "column_names": list(names),
                "rows": list(rows),
                "cut_by": None | "rows" | "bytes" as cut_by,
                "plan": None | list() as plan,
                "sqlite_version": str(version),
                "landlock_abi": int(landlock_abi),
            } if set(map(type, chain(names, plan or ()))) == {str} and _is_table(rows, len(names), job):
                return Execution(tuple(names), rows, cut_by, plan, version, landlock_abi)
    except (ValueError, TypeError, KeyError, RecursionError):
        pass
    raise BadReply


def _is_chunk(columns: list[Any]) -> bool:
    return (
        set(map(type, columns)) == {list}
        and len(set(map(len, columns))) == 1
        and set() < set(map(type, chain.from_iterable(columns))) <= _VALUE_TYPES
    )


def _is_table(rows: list[Any], width: int, job: Job) -> bool:
    return not rows or (
        len(rows) <= job.max_rows
        and set(map(type, rows)) == {list}
        and set(map(len, rows)) == {width}
        and set(map(type, chain.from_iterable(rows))) <= _VALUE_TYPES
    )
