"""A change's place in its database's log, as text that sorts as the log does."""

import re
from collections.abc import Mapping
from typing import Any

# The digits of the largest 64-bit number.
_WIDTH = 20


def log_position(origin: Mapping[str, Any]) -> str | None:
    """Read the `source` block of a change. Raise ValueError if its position is malformed.

    A place in a binlog is followed by `@SERVER@NAME`, since each server numbers its own logs.
    """
    log = ""
    if origin.get("file") and origin.get("pos") is not None:
        # MySQL and MariaDB. The file's number outgrows its six digits.
        name, _, number = str(origin["file"]).rpartition(".")
        parts = [_decimal(number), _decimal(origin["pos"]), _decimal(origin.get("row"))]
        log = f"@{int(_decimal(origin.get('server_id')))}@{name}"
    elif origin.get("commit_lsn") or origin.get("change_lsn"):
        # SQL Server. Transactions are streamed in the order of their commits.
        commit, change = origin.get("commit_lsn"), origin.get("change_lsn")
        parts = [
            _hexadecimal(commit or change),
            _hexadecimal(change),
            _decimal(origin.get("event_serial_no")),
        ]
    elif origin.get("lsn") is not None:
        # PostgreSQL. A row's lock keeps its changes in this order, and unlike `sequence` a restart keeps it.
        parts = [_decimal(origin["lsn"])]
    elif origin.get("scn") is not None:
        # Oracle. Many changes can share an SCN.
        record = origin.get("rs_id") or origin.get("lcr_position")
        commit = origin.get("commit_scn") or origin["scn"]
        parts = [_decimal(commit), _decimal(origin["scn"]), _hexadecimal(record), _decimal(origin.get("ssn"))]
    else:
        return None
    # The separator sorts before every digit, so a missing part comes first.
    return "/".join(parts) + log


def _decimal(number: object) -> str:
    return _checked(str(number or 0), f"[0-9]{{1,{_WIDTH}}}").zfill(_WIDTH)


def _hexadecimal(number: object) -> str:
    """The databases write these at a fixed width."""
    return _checked(str(number or "").strip().lower().removeprefix("0x").removeprefix("null"), "[0-9a-f:.]*")


def _checked(text: str, pattern: str) -> str:
    if not re.fullmatch(pattern, text):
        raise ValueError(f"{text[:40]!r} is not part of a log position")
    return text
