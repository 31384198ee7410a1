"""A result shows its window, so the SQL must apply both ends of it, to the rows that count.

Refused: SELECT count(*) FROM orders WHERE created_at >= :start_utc OR created_at < :end_utc
Instead: SELECT count(*) FROM orders WHERE created_at >= :start_utc AND created_at < :end_utc
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial

from query_runtime.guard.analysis.lineage import (
    affecting_the_result,
    compared_pairs,
    everything_in,
    ordering,
    reach,
)
from query_runtime.guard.analysis.time_forms import day_before, same_moment
from query_runtime.guard.findings import Finding, ValueCheck
from query_runtime.guard.parse.tokens import fold
from query_runtime.guard.rules.window_reach import (
    EDGES,
    kept_by_outer_join,
    left_out_of_an_arm,
    widened_by_or,
)
from query_runtime.guard.tree import Node, Query, Statement, conjuncts
from query_runtime.results import Value
from snapshot_builder.spec.time import WEEKDAYS, to_local

_REWRITE = (
    "Write `timestamp >= :start_utc AND timestamp < :end_utc`, or for dates "
    "`day >= local_date(:start_utc) AND day < local_date(:end_utc)`."
)


def window_unused(statement: Statement) -> Iterator[Finding]:
    if not statement.has_window:
        return
    pairs = list(compared_pairs(statement))
    live = set(affecting_the_result(statement))
    sides = [node for comparison, *nodes in pairs if comparison in live for node in nodes]
    compared = sides if statement.reads else statement.nodes
    applied = {node.name for node in everything_in(statement, compared) if node.op == "parameter"}
    if missing := [f":{name}" for name in ("start_utc", "end_utc") if name not in applied]:
        yield (
            f"A window was given, but the SQL compares nothing with {' or '.join(missing)}, so the result "
            "would not be for that window. Add `timestamp >= :start_utc AND timestamp < :end_utc`, "
            "or leave the window out."
        )
    tests = [
        (comparison, subject, order, edge)
        for comparison, left, right in pairs
        for subject, bound in ((left, right), (right, left))
        if (order := ordering(comparison, subject, bound))
        for edge in _edges(statement, bound)
    ]
    ended = {
        each.label
        for _, subject, _, edge in tests
        if edge == "end_utc"
        for each in _columns(statement, subject)
    }
    trimmed = {
        subject.source.query
        for _, subject, order, edge in tests
        if (order, edge) == ("<", "end_utc") and subject.source and not subject.source.recursive
    }
    yield from _rounded_edges(statement, pairs)
    yield from _swapped_edges(statement, tests)
    yield from widened_by_or(statement)
    yield from kept_by_outer_join(statement)
    yield from left_out_of_an_arm(statement)
    for comparison, subject, order, edge in tests:
        columns, excerpt = _columns(statement, subject), statement.excerpt(comparison)
        if edge == "start_utc":
            # Where another column meets the end, this is the test for a period that overlaps the window.
            if order == ">" and any(each.label in ended for each in columns):
                yield f"{excerpt} leaves out the window's start, which belongs to it. {_REWRITE}"
        elif order == "<=" and columns:
            yield f"{excerpt} takes in the second or day of :end_utc, which is after the window. {_REWRITE}"
        elif order == ">" and columns:
            yield f"{excerpt} treats :end_utc as within the window, but it is the first moment after. Use >=."
        elif (days := _overrun_days(subject, order)) and days not in trimmed:
            yield (
                f"{excerpt} lets the list of days run to the day of :end_utc, which is after the window. "
                "Test the next day: date(day, '+1 day') < local_date(:end_utc)."
            )


def _swapped_edges(statement: Statement, tests: Sequence[tuple[Node, Node, str, str]]) -> Iterator[str]:
    """No time is both before the start and after the end, so every count would be zero."""
    outside = {
        (comparison, edge): frozenset((each.source, each.name) for each in _columns(statement, subject))
        for comparison, subject, order, edge in tests
        if (order[0], edge) in (("<", "start_utc"), (">", "end_utc"))
    }
    if not EDGES.issubset(edge for _, edge in outside):
        return
    joint = [node for node in statement.nodes if node.op in ("and", "between")]
    inner = {part for node in joint if node.op == "and" for part in node.args}
    for node in joint:
        parts = [] if node in inner else list(conjuncts([node]))
        statement.budget.spend(len(parts))
        before, after = (
            {outside.get((part, edge)) for part in parts if part.op != "not between"} for edge in EDGES
        )
        if any(before & after):
            yield f"{statement.excerpt(node)} has the window's ends swapped, so it never holds. {_REWRITE}"


def _rounded_edges(statement: Statement, pairs: Sequence[tuple[Node, Node, Node]]) -> Iterator[ValueCheck]:
    """An end that is cut down to its year, month or week stays the same moment only if that begins there."""
    tests = [
        (comparison, edge, _rounding(statement, bound))
        for comparison, left, right in pairs
        for subject, bound in ((left, right), (right, left))
        if ordering(comparison, subject, bound) in ("<", ">=")
        for edge in _edges(statement, bound)
    ]
    # Beside an exact test of the start, a rounded one only lists the periods that the window touches.
    has_exact_start = any(edge == "start_utc" and not unit for _, edge, unit in tests)
    contract = statement.catalog.contract
    for comparison, edge, unit in tests:
        if unit and not (edge == "start_utc" and has_exact_start):
            yield ValueCheck(
                edge,
                partial(_is_within, unit, contract.time_zone, contract.week_starts),
                f"{statement.excerpt(comparison)} moves :{edge} back to the start of its {unit}, so the result "
                f"would be for another window. {_REWRITE} A column of whole {unit}s needs a window of whole {unit}s.",
            )


def _rounding(statement: Statement, bound: Node) -> str | None:
    for node in reach(statement, [bound], same_moment):
        if node.op != "call":
            continue
        values = [each.value for each in node.args]
        if node.name in ("local_year", "local_month", "local_week"):
            return node.name.removeprefix("local_")
        if node.name in ("substr", "substring") and values[1:] in ([1, 4], [1, 7]):
            return "year" if values[2] == 4 else "month"
        if node.name == "strftime" and values[:1] in (["%Y"], ["%Y-%m"], ["%Y%m"]):
            return "year" if values[0] == "%Y" else "month"
    return None


def _is_within(unit: str, zone: str, week_starts: str, instant: Value) -> bool:
    day = to_local(datetime.fromisoformat(str(instant)), zone).date()
    return {
        "year": (day.month, day.day) != (1, 1),
        "month": day.day != 1,
        "week": WEEKDAYS[day.weekday()] != week_starts,
    }[unit]


def _edges(statement: Statement, bound: Node) -> list[str]:
    found = reach(statement, [bound], same_moment)
    return [node.name for node in found if node.op == "parameter" and node.name in EDGES]


def _columns(statement: Statement, subject: Node) -> list[Node]:
    found = reach(statement, [subject], same_moment)
    return [node for node in found if node.source and (node.source.table or node.source.recursive)]


def _overrun_days(subject: Node, order: str) -> Query | None:
    """Return the recursive CTE of days that this test against the window's end lets reach that end."""
    last = subject if order == "<" else day_before(subject) if order == "<=" else None
    if not (last and (source := last.source) and source.recursive and source.query):
        return None
    steps = map(day_before, source.query.feeds(source.columns[fold(last.name)][1]))
    return source.query if any(step and step.source is source for step in steps) else None
