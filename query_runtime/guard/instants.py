"""The forms that times take in SQL, and how date functions move them."""

import re
from collections.abc import Sequence

from query_runtime.guard.tree import Node
from query_runtime.results import Value

SERVER_TIMESTAMPS = ("start_utc", "end_utc", "cutoff_utc")
TIMESTAMP_EXAMPLE = "2026-09-01T00:00:00Z"
_TIMESTAMP = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}Z")
_SAMPLE_FIELDS = {"%Y": "2026", "%F": "2026-09-01", "%T": "00:00:00", "%R": "00:00"} | dict.fromkeys(
    ("%m", "%d", "%H", "%M", "%S"), "01"
)
_SHIFT = re.compile(r"([-+]?[0-9]{1,9}(?:\.[0-9]{0,9})?) +(hour|minute|second)s?", re.IGNORECASE)
_CLOCK_SHIFT = re.compile(r"([-+]?)([0-9]{2}):([0-9]{2})(:00)?")
_SECONDS = {"hour": 3600, "minute": 60, "second": 1}


def is_timestamp(value: Value) -> bool:
    return isinstance(value, str) and _TIMESTAMP.fullmatch(value) is not None


def formats_a_timestamp(pattern: Value) -> bool:
    """Whether strftime with this pattern gives the form in which timestamps are stored."""
    if not isinstance(pattern, str) or len(pattern) > 40:
        return False
    return is_timestamp(re.sub("%.", lambda field: _SAMPLE_FIELDS.get(field[0], "?"), pattern))


def formats_calendar_only(pattern: Value) -> bool:
    """Whether strftime with this pattern gives a day, week, month or year, without the time of day."""
    fields = set(re.findall("%(.)", pattern)) if isinstance(pattern, str) else set()
    return not fields.isdisjoint("deFjmuUVwWYGg") and fields.isdisjoint("HIklRTsJ")


def time_arguments(call: Node) -> Sequence[Node]:
    """Return a date function's time and modifiers."""
    return call.args[1:] if call.name == "strftime" else call.args


def seconds_added(modifiers: Sequence[Node]) -> int:
    """Add up the modifiers that change the time of day."""
    seconds = 0
    for text in (each.value for each in modifiers if isinstance(each.value, str)):
        if found := _SHIFT.fullmatch(text):
            seconds += round(float(found[1]) * _SECONDS[found[2].lower()])
        elif found := _CLOCK_SHIFT.fullmatch(text):
            seconds += (int(found[2]) * 3600 + int(found[3]) * 60) * (-1 if found[1] == "-" else 1)
    return seconds


def end_of_substring(call: Node) -> int | None:
    """Return the last position that substr takes, if its arguments are plain numbers."""
    numbers = [each.value for each in call.args[1:] if isinstance(each.value, int)]
    return sum(numbers) - 1 if call.name in ("substr", "substring") and len(numbers) == 2 else None
