"""A day or an hour in UTC is not the business's, unless their zones agree.

Refused: SELECT date(created_at), count(*) FROM orders GROUP BY 1
Instead: SELECT local_date(created_at), count(*) FROM orders GROUP BY 1
"""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache

from query_runtime.guard.analysis import time_forms
from query_runtime.guard.analysis.affinity import cast_affinity
from query_runtime.guard.analysis.lineage import alternatives, compared_pairs, constant_text, passed_on, reach
from query_runtime.guard.findings import Finding, ValueCheck
from query_runtime.guard.tree import Node, Statement
from query_runtime.guard.vocabulary import (
    COMPARING,
    DATE_FUNCTIONS,
    LOCAL_FUNCTIONS,
    PATTERN_MATCHES,
    TEXTS,
)
from query_runtime.results import Value
from snapshot_builder.spec.time import to_local

_DAY_SECONDS = 86_400
_ENDS_OF_A_UTC_DAY = ("T00:00:00Z", "T23:59:59Z")
_CALENDAR_PREFIX = re.compile(r"[0-9]{4}(-[0-9]{2}){0,2}")


def utc_calendar(statement: Statement) -> Iterator[Finding]:
    zone = statement.catalog.contract.time_zone
    for node, shift, pattern in _calendar_readings(statement):
        if {shift % _DAY_SECONDS} == _offsets(zone):
            continue
        message = (
            f"{statement.excerpt(node)} does not follow the business calendar, which is in {zone}: "
            "timestamps are in UTC. Use local_date(timestamp), local_week, local_month or local_year, "
            "or strftime on local_datetime(timestamp). A local day starts at utc_start(date)."
        )
        if node.name in DATE_FUNCTIONS and time_forms.counts_from_1970(time_forms.time_arguments(node)):
            message += f" To make a timestamp of seconds, write {time_forms.FROM_SECONDS}."
        if pattern is None:
            yield message
        else:
            is_wrong: Callable[[Value], bool] = _ends_a_utc_day if node.op == "||" else _matches_calendar
            if node.name == "strftime":
                is_wrong = time_forms.formats_calendar_only
            yield ValueCheck(pattern.name, is_wrong, f"With this :{pattern.name}, {message}")
    for node, shift in _local_against_utc(statement):
        if {shift % _DAY_SECONDS} != _offsets(zone):
            yield (
                f"{statement.excerpt(node)} sets a time in {zone} against one in UTC, so it is off by hours. "
                "Use local_datetime or local_date on both sides, or on neither."
            )
    for node in statement.calls(frozenset({"utc_at"})):
        ahead = node.args[0].facts.utc_shift if node.args else None
        if ahead is not None and {ahead % _DAY_SECONDS} != _offsets(zone):
            yield f"{statement.excerpt(node)} reads a time in UTC as one in {zone}. Give it local_datetime(timestamp)."
    for node in statement.calls(frozenset({"time", "strftime"})):
        times = time_forms.time_arguments(node)
        if not times or (start := times[0].facts.utc_shift) is None:
            continue
        if (form := node.facts.form or "").startswith(time_forms.DATE_FORM) and re.search(":00.*Z$", form):
            # It says that it is in UTC.
            continue
        is_local = {(start + time_forms.seconds_added(times[1:])) % _DAY_SECONDS} == _offsets(zone)
        if not is_local and (node.name == "time" or re.search("%[HIklRT]", str(node.args[0].value))):
            yield (
                f"{statement.excerpt(node)} is not the time of day in {zone}. For that, use "
                "local_time(timestamp), or strftime on local_datetime(timestamp)."
            )


def _local_against_utc(statement: Statement) -> Iterator[tuple[Node, int]]:
    """Yield each difference or comparison of a local time and a UTC one, with the latter's shift."""
    differences = ((node, node.args[0], node.args[1]) for node in statement.nodes if node.op == "-")
    for node, left, right in (*differences, *compared_pairs(statement)):
        for one, other in ((left, right), (right, left)):
            shift = one.facts.utc_shift if other.facts.utc_shift is None else None
            if shift is not None and any(map(_is_local, reach(statement, [other], _time_read))):
                yield node, shift


def _is_local(node: Node) -> bool:
    if node.column:
        return node.column.type == "date" or not (node.column.form or "Z").endswith("Z")
    return node.op == "call" and node.name in LOCAL_FUNCTIONS


def _time_read(node: Node) -> Sequence[Node]:
    if node.op == "call" and node.name in DATE_FUNCTIONS:
        times = time_forms.time_arguments(node)
        # A shift by hours may lead back to UTC.
        return () if time_forms.seconds_added(times[1:]) else times[:1]
    return passed_on(node)


@lru_cache(maxsize=32)
def _offsets(zone: str) -> set[int]:
    """Return the zone's offsets from UTC in recent summers and winters."""
    samples = (datetime(year, month, 15, tzinfo=UTC) for year in range(2000, 2031, 3) for month in (1, 7))
    offsets = (to_local(sample, zone).utcoffset() for sample in samples)
    return {int(offset.total_seconds()) % _DAY_SECONDS for offset in offsets if offset is not None}


def _ends_a_utc_day(suffix: Value) -> bool:
    return suffix in _ENDS_OF_A_UTC_DAY


def _matches_calendar(pattern: Value) -> bool:
    """Whether a LIKE or GLOB pattern picks days, months or years."""
    return isinstance(pattern, str) and ":" not in pattern and re.search("[0-9]{2}", pattern) is not None


def _calendar_readings(statement: Statement) -> Iterator[tuple[Node, int, Node | None]]:
    """Yield what takes calendar fields from a time, the time's shift from UTC, and any deciding parameter."""
    for node in statement.nodes:
        is_date_function = node.op == "call" and node.name in DATE_FUNCTIONS
        times = time_forms.time_arguments(node) if is_date_function else node.args
        if node.op == "||" and times[0].facts.type == "date":
            # The day is then one in UTC, whatever calendar the date came from.
            if times[1].op == "parameter":
                yield node, 0, times[1]
            elif _ends_a_utc_day(times[1].value):
                yield node, 0, None
        is_epoch = is_date_function and time_forms.counts_from_1970(times)
        if not times or (shift := 0 if is_epoch else times[0].facts.utc_shift) is None:
            continue
        if is_date_function:
            yield from _date_function_readings(statement, node, shift)
        elif node.op in PATTERN_MATCHES:
            if node.args[1].op == "parameter":
                yield node, shift, node.args[1]
            elif node.args[1].op == "||" or _matches_calendar(node.args[1].value):
                yield node, shift, None
        elif _cuts_to_calendar(node):
            yield node, shift, None


def _date_function_readings(
    statement: Statement, node: Node, shift: int
) -> Iterator[tuple[Node, int, Node | None]]:
    modifiers = time_forms.time_arguments(node)[1:]
    for at, modifier in enumerate(modifiers):
        if str(modifier.value).lower().startswith(("start of", "weekday")):
            statement.budget.spend(at)
            yield node, shift + time_forms.seconds_added(modifiers[:at]), None
    shift += time_forms.seconds_added(modifiers)
    if node.name == "date":
        yield node, shift, None
    for pattern in alternatives(statement, node.args[0]) if node.name == "strftime" else ():
        if pattern.op == "parameter":
            yield node, shift, pattern
        elif time_forms.formats_calendar_only(constant_text(statement, pattern)):
            yield node, shift, None


def _cuts_to_calendar(node: Node) -> bool:
    is_text, others = node.args[0].facts.type in TEXTS, node.args[1:]
    if node.op == "cast":
        if node.args[0].facts.type == "real":
            # A whole Julian day begins at noon in UTC.
            return cast_affinity(node.name) == "integer" and node.args[0].name == "julianday"
        # The number at the start of the text is its year.
        return is_text and cast_affinity(node.name) not in ("text", "blob")
    if node.op == "/":
        return others[0].value == _DAY_SECONDS and isinstance(others[0].value, int)
    if node.op == "call" and node.name in ("substr", "substring"):
        if len(others) == 2 and others[0].value == 1 and others[1].op != "literal":
            return True
        return (time_forms.end_of_substring(node) or 99) <= len("2026-09-01T")
    # A bare timestamp against a date is a fault of form, which timestamp_format reports.
    is_reformatted = node.op in COMPARING and (node.args[0].op, node.args[0].name) == ("call", "datetime")
    return is_reformatted and any(_CALENDAR_PREFIX.fullmatch(str(each.value)) for each in others)
