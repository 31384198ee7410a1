"""What a message says of its order: its place in the database's log, when it was sent, and its snapshot."""

import re
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

# The digits of the largest 64-bit number.
_WIDTH = 20
# Messages that were sent at one instant lie close together, even if a file mixes a topic's partitions.
_MOST_REMEMBERED = 200_000
_SENT_UNITS = {"ts_us": 1, "ts_ms": 1000}
_YEAR_10000_US = 253_402_300_800 * 10**6


class Stamps:
    """Stamps the messages of one file, in the order of its lines."""

    def __init__(self) -> None:
        self._seen: OrderedDict[tuple[object, ...], int] = OrderedDict()

    def stamp(self, message: Mapping[str, Any], position: str | None, key: str, *, is_read: bool) -> str:
        """Return POSITION+SENT+REPEAT+SNAPSHOT+EDGE. A part that does not apply is empty.

        SENT is the connector's time in microseconds. REPEAT counts the earlier lines with the same key, binlog
        event and SENT: all the statements of a compressed transaction have one `pos`, and each restarts `row`.
        """
        origin, sent, repeat = message["source"], _sent_us(message), 0
        if "@" in (position or "") and not is_read:
            place = (origin["file"], origin["pos"], sent, key)
            repeat = self._seen[place] = self._seen.get(place, -1) + 1
            if len(self._seen) > _MOST_REMEMBERED:
                self._seen.popitem(last=False)
        snapshot = f"{snapshot_kind(origin)}+{snapshot_edge(origin)}" if is_read else "+"
        return f"{position or ''}+{sent or ''}+{repeat}+{snapshot}"


def snapshot_kind(origin: Mapping[str, Any]) -> str:
    """Say whether a read is `incremental`, from a snapshot at the connector's `start`, or from some `other`."""
    if str(origin.get("snapshot")).lower() == "incremental":
        return "incremental"
    # A blocking snapshot inherits the server, or the last commit, from the stream that it interrupts.
    if origin.get("file"):
        return "other" if origin.get("server_id") else "start"
    if origin.get("lsn") is not None:
        return "other" if re.match(r'\[\s*"?[0-9]', str(origin.get("sequence"))) else "start"
    return "other"


def snapshot_edge(origin: Mapping[str, Any]) -> str:
    """Say whether a read is marked as the `first` or the `last` of its table."""
    edge = str(origin.get("snapshot")).lower().removesuffix("_in_data_collection")
    return edge if edge in ("first", "last") else ""


def _sent_us(message: Mapping[str, Any]) -> int | None:
    for name, microseconds in _SENT_UNITS.items():
        if count := message.get(name):
            if type(count) is not int or not 0 < count * microseconds < _YEAR_10000_US:
                raise ValueError(f"{str(count)[:40]!r} is not a time for `{name}`")
            return count * microseconds
    return None


def log_position(origin: Mapping[str, Any]) -> str | None:
    """Read a change's `source` block as text that sorts as the log does. Raise ValueError if it is malformed.

    A place in a binlog is followed by `@SERVER@NAME`, since each server numbers its own logs.
    """
    log = ""
    if origin.get("file") and origin.get("pos") is not None:
        # MySQL and MariaDB. The file's number outgrows its six digits.
        name, _, number = str(origin["file"]).rpartition(".")
        parts = [_decimal(number), _decimal(origin["pos"]), _decimal(origin.get("row"))]
        log = f"@{int(_decimal(origin.get('server_id')))}@{name.replace('+', ' ')}"
    elif origin.get("commit_lsn") or origin.get("change_lsn"):
        # SQL Server. Transactions are streamed in the order of their commits.
        commit, change = origin.get("commit_lsn"), origin.get("change_lsn")
        parts = [
            _hexadecimal(commit or change),
            _hexadecimal(change),
            _decimal(origin.get("event_serial_no")),
        ]
    elif origin.get("lsn") is not None:
        # PostgreSQL. Unlike `sequence`, a restart keeps it.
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
