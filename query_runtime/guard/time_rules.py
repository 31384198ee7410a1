"""Wrong-answer rules about time."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache

from query_runtime.guard import instants
from query_runtime.guard.checked import Finding, ValueCheck
from query_runtime.guard.facts import cast_affinity
from query_runtime.guard.instants import TIMESTAMP_EXAMPLE, is_timestamp
from query_runtime.guard.tree import Node, Statement
from query_runtime.guard.values import alternatives, compared_pairs, constant_text, everything_in
from query_runtime.guard.vocabulary import COMPARING, DATE_FUNCTIONS, LOCAL_FUNCTIONS, PATTERN_MATCHES
from query_runtime.results import Notice, Value
from snapshot_builder.spec.time import to_local

_DAY_SECONDS = 86_400
_CALENDAR_PREFIX = re.compile(r"[0-9]{4}(-[0-9]{2}){0,2}")


def timestamp_format(statement: Statement) -> Iterator[Finding]:
    """Timestamps are compared as text, so any other form gives a wrong order without an error."""
    for comparison, left, right in compared_pairs(statement):
        for one, other in ((left, right), (right, left)):
            if one.op == "literal":
                if other.op == "call" and _differs_in_separator(one.value, other):
                    yield _format_message(statement, comparison)
            elif _holds_timestamps(statement, one):
                yield from _other_forms(statement, comparison, other)


def _differs_in_separator(value: Value, call: Node) -> bool:
    """Whether one of the two has a T between day and time, and the other a space."""
    if call.name in ("datetime", "local_datetime"):
        return is_timestamp(value)
    is_prefix = (
        call.name in ("substr", "substring") and bool(call.args) and call.args[0].facts.type == "timestamp"
    )
    return is_prefix and str(value)[10:11] == " "


def _holds_timestamps(statement: Statement, node: Node) -> bool:
    if node.facts.type not in ("text", None):
        return node.facts.type == "timestamp"
    return any(each.facts.type == "timestamp" for each in alternatives(statement, node))


def _other_forms(statement: Statement, comparison: Node, other: Node) -> Iterator[Finding]:
    values = alternatives(statement, other)
    has_timestamps = any(each.facts.type == "timestamp" for each in values)
    for value in values:
        if value.op == "parameter" and value.facts.type is None:
            message = f"With this :{value.name}, {_format_message(statement, comparison)}"
            yield ValueCheck(value.name, _is_other_form, message)
        elif value.op == "literal" and has_timestamps and _is_far_off(value.value):
            continue
        elif _has_other_form(statement, value):
            yield _format_message(statement, comparison)


def _is_far_off(value: Value) -> bool:
    """Whether this stands in for a missing time, as '9999-12-31' does, so that its form cannot matter."""
    return isinstance(value, str) and not "1971" <= value < "2099"


def _is_other_form(value: Value) -> bool:
    return value not in (None, "") and not is_timestamp(value)


def _has_other_form(statement: Statement, node: Node) -> bool:
    if node.facts.type in ("timestamp", "null"):
        return False
    if node.op == "literal":
        return _is_other_form(node.value)
    if node.op == "||":
        text, ending = constant_text(statement, node), node.args[1].value
        return _is_other_form(text) if text else isinstance(ending, str) and not ending.endswith("Z")
    if node.op == "call" and node.name == "strftime":
        return bool(node.args) and node.args[0].op == "literal"
    if node.op == "cast":
        return cast_affinity(node.name) != "text" or _has_other_form(statement, node.args[0])
    is_cut_short = (instants.end_of_substring(node) or len(TIMESTAMP_EXAMPLE)) < len(TIMESTAMP_EXAMPLE)
    is_time_function = node.op == "call" and node.name in DATE_FUNCTIONS | LOCAL_FUNCTIONS
    return is_cut_short or is_time_function or node.facts.type not in ("text", None)


def _format_message(statement: Statement, comparison: Node) -> str:
    return (
        f"{statement.excerpt(comparison)} compares a timestamp with a value of another form, and text of two "
        f"forms does not sort by time. Write the value like '{TIMESTAMP_EXAMPLE}', use :start_utc and "
        ":end_utc, or compare days: local_date(timestamp) <= '2026-09-07'. To compute a timestamp, use "
        "utc_start(date) or strftime('%Y-%m-%dT%H:%M:%SZ', ...)."
    )


def utc_calendar(statement: Statement) -> Iterator[Finding]:
    """A day in UTC is not a day of the business, unless their zones agree."""
    zone = statement.catalog.contract.time_zone
    for node, shift, pattern in _calendar_readings(statement):
        if {shift % _DAY_SECONDS} == _offsets(zone):
            continue
        message = (
            f"{statement.excerpt(node)} does not follow the business calendar, which is in {zone}: "
            "timestamps are in UTC. Use local_date(timestamp), local_week, local_month or local_year, "
            "or strftime on local_datetime(timestamp)."
        )
        if pattern is None:
            yield message
        else:
            is_wrong = instants.formats_calendar_only if node.name == "strftime" else _matches_calendar
            yield ValueCheck(pattern.name, is_wrong, f"With this :{pattern.name}, {message}")
    for node in statement.calls(frozenset({"time", "strftime"})):
        times = instants.time_arguments(node)
        if not times or (start := times[0].facts.utc_shift) is None or node.facts.type == "timestamp":
            continue
        is_local = {(start + instants.seconds_added(times[1:])) % _DAY_SECONDS} == _offsets(zone)
        if not is_local and (node.name == "time" or re.search("%[HIklRT]", str(node.args[0].value))):
            yield Notice(
                code="utc_time_of_day",
                message=f"{statement.excerpt(node)} is not the time of day in {zone}. For that, use "
                "local_time(timestamp) or local_datetime(timestamp).",
            )


@lru_cache(maxsize=32)
def _offsets(zone: str) -> set[int]:
    """Return the zone's offsets from UTC in recent summers and winters."""
    samples = (datetime(year, month, 15, tzinfo=UTC) for year in range(2000, 2031, 3) for month in (1, 7))
    offsets = (to_local(sample, zone).utcoffset() for sample in samples)
    return {int(offset.total_seconds()) % _DAY_SECONDS for offset in offsets if offset is not None}


def _matches_calendar(pattern: Value) -> bool:
    """Whether a LIKE or GLOB pattern picks days, months or years."""
    return isinstance(pattern, str) and ":" not in pattern and re.search("[0-9]{2}", pattern) is not None


def _calendar_readings(statement: Statement) -> Iterator[tuple[Node, int, Node | None]]:
    """Yield what takes calendar fields from a time, the time's shift from UTC, and any deciding parameter."""
    for node in statement.nodes:
        is_date_function = node.op == "call" and node.name in DATE_FUNCTIONS
        times = instants.time_arguments(node) if is_date_function else node.args
        if not times or (shift := times[0].facts.utc_shift) is None:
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
    modifiers = instants.time_arguments(node)[1:]
    for at, modifier in enumerate(modifiers):
        if str(modifier.value).lower().startswith(("start of", "weekday")):
            statement.budget.spend(at)
            yield node, shift + instants.seconds_added(modifiers[:at]), None
    shift += instants.seconds_added(modifiers)
    if node.name == "date":
        yield node, shift, None
    for pattern in alternatives(statement, node.args[0]) if node.name == "strftime" else ():
        if pattern.op == "parameter":
            yield node, shift, pattern
        elif instants.formats_calendar_only(constant_text(statement, pattern)):
            yield node, shift, None


def _cuts_to_calendar(node: Node) -> bool:
    is_text, others = node.args[0].facts.type in ("timestamp", "text"), node.args[1:]
    if node.op == "cast":
        # The number at the start of the text is its year.
        return is_text and cast_affinity(node.name) not in ("text", "blob")
    if node.op == "/":
        return others[0].value == _DAY_SECONDS and isinstance(others[0].value, int)
    if node.op == "call" and node.name in ("substr", "substring"):
        if len(others) == 2 and others[0].value == 1 and others[1].op != "literal":
            return True
        return (instants.end_of_substring(node) or 99) <= len("2026-09-01T")
    # A bare timestamp against a date is a fault of form, which timestamp_format reports.
    is_reformatted = node.op in COMPARING and (node.args[0].op, node.args[0].name) == ("call", "datetime")
    return is_reformatted and any(_CALENDAR_PREFIX.fullmatch(str(each.value)) for each in others)


def window_unused(statement: Statement) -> Iterator[Finding]:
    """A result shows its window, so the SQL must apply both ends of it."""
    if not statement.has_window:
        return
    pairs = list(compared_pairs(statement))
    compared = [node for _, *sides in pairs for node in sides] if statement.reads else statement.nodes
    applied = {node.name for node in everything_in(statement, compared) if node.op == "parameter"}
    if missing := [f":{name}" for name in ("start_utc", "end_utc") if name not in applied]:
        yield (
            f"A window was given, but the SQL compares nothing with {' or '.join(missing)}, so the result "
            "would not be for that window. Add `timestamp >= :start_utc AND timestamp < :end_utc`, "
            "or leave the window out."
        )
    for comparison, left, right in pairs:
        upper = left if comparison.op == ">=" else right if comparison.op in ("<=", "between") else None
        if upper and (upper.op, upper.name) == ("parameter", "end_utc"):
            yield Notice(
                code="window_end_included",
                message=f"{statement.excerpt(comparison)} includes :end_utc, which is the first second after "
                "the window. Use `< :end_utc`.",
            )
