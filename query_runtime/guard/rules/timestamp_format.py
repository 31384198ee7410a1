"""Times are text, so another form, or a use as a number, gives a wrong answer without an error.

Refused: SELECT count(*) FROM orders WHERE created_at <= '2026-09-07'
Instead: SELECT count(*) FROM orders WHERE local_date(created_at) <= '2026-09-07'
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from query_runtime.guard.analysis import time_forms
from query_runtime.guard.analysis.affinity import cast_affinity, is_number, meets_text_unconverted
from query_runtime.guard.analysis.lineage import (
    alternatives,
    compared_pairs,
    constant_text,
    everything_in,
    ordering,
)
from query_runtime.guard.analysis.time_forms import MICROSECOND_FORM, SECOND_FORM, TIMESTAMP_FORMS, form_of
from query_runtime.guard.findings import Finding, TableTest, ValueCheck
from query_runtime.guard.parse.keywords import words
from query_runtime.guard.rules.timestamp_edges import cut_off_ends, mixed_precisions
from query_runtime.guard.tree import Node, Statement
from query_runtime.guard.vocabulary import ARITHMETIC, DATE_FUNCTIONS, SUMS
from query_runtime.results import Value
from snapshot_builder.spec.contract import SERVER_PARAMETERS
from snapshot_builder.spec.model import literal, quote

_TAKE_NUMBERS = SUMS | words("abs round floor ceil ceiling trunc median percentile percentile_cont")


def timestamp_format(statement: Statement) -> Iterator[Finding]:
    yield from _server_times_against_text(statement)
    for faults in (_comparisons, _uses_as_numbers, _ranges_over_text, _unreadable_arguments):
        yield from faults(statement)
    yield from cut_off_ends(statement)
    yield from mixed_precisions(statement)


def _server_times_against_text(statement: Statement) -> Iterator[str]:
    """A column of plain text may hold times in any form and zone, and so cannot be cut at the server's instants."""
    for comparison, left, right in compared_pairs(statement):
        for bound, other in ((left, right), (right, left)):
            if bound.op == "parameter" and bound.name in SERVER_PARAMETERS:
                for each in alternatives(statement, other):
                    if each.column and each.column.type in ("text", "any") and each.facts.form != SECOND_FORM:
                        yield (
                            f"{statement.excerpt(comparison)} compares {each.label}, which is plain text, with a "
                            "timestamp like '2026-09-01T00:00:00Z'. If it holds local dates or times that start "
                            f"YYYY-MM-DD, compare it with local_date(:{bound.name}). If it holds UTC times, put "
                            "julianday() around both sides."
                        )


def _comparisons(statement: Statement) -> Iterator[Finding]:
    for comparison, left, right in compared_pairs(statement):
        for one, other in ((left, right), (right, left)):
            if one.facts.form:
                yield from _other_forms(statement, comparison, one, other)
        if meets_text_unconverted(comparison, left, right):
            message = (
                f"{statement.excerpt(comparison)} compares a number with text, and there SQLite takes every "
                "number to be less than any text. Write a number without quotes, as in "
                "local_year(timestamp) = 2026, or convert the text: CAST(... AS INTEGER)."
            )
            yield message


@dataclass(frozen=True)
class _Expected:
    """The forms that compare rightly with one side of a comparison."""

    form: str
    # How that side is tested against the other: <, <=, >, >= or nothing.
    order: str
    # Whether the other side gets six decimals if it has none.
    widened: bool

    def admits(self, form: str) -> bool:
        if self.widened and form == SECOND_FORM:
            form = MICROSECOND_FORM
        if form == self.form:
            return True
        # A day in UTC is not the business's, so the start of a timestamp is no bound.
        if form in TIMESTAMP_FORMS or self.form in TIMESTAMP_FORMS:
            return False
        # '2026-09' sorts just before all of its days, so it serves as the start of its month.
        if self.order in (">=", "<"):
            return time_forms.is_leading_part(form, self.form)
        return self.order in ("<=", ">") and time_forms.is_leading_part(self.form, form)

    def __call__(self, value: Value) -> bool:
        """Whether a value has some other form."""
        return value not in (None, "") and not self.admits(form_of(str(value)))


def _other_forms(statement: Statement, comparison: Node, one: Node, other: Node) -> Iterator[Finding]:
    own, values = alternatives(statement, one), alternatives(statement, other)
    labels = {each.value for each in own if each.op == "literal"}
    for form in dict.fromkeys(each.facts.form for each in own if each.facts.form):
        statement.budget.spend(3 * len(values))
        expected = _Expected(
            MICROSECOND_FORM if form == SECOND_FORM and one in statement.widened else form,
            ordering(comparison, one, other),
            other in statement.widened,
        )
        for value in values:
            if value.op == "parameter" and value.facts.type is None:
                message = f"With this :{value.name}, {_format_message(statement, comparison, form)}"
                if one.column and one.column.form:
                    yield ValueCheck(value.name, partial(_is_no_time, form), message)
                    yield _rows_at_the_edge(statement, one, f":{value.name}", message)._replace(
                        when=(value.name, expected)
                    )
                else:
                    yield ValueCheck(value.name, expected, message)
            elif value.op == "literal" and (
                value.value in labels or (other.facts.form and _is_far_off(value.value))
            ):
                continue
            elif _has_other_form(statement, value, expected):
                message, text = _format_message(statement, comparison, form), constant_text(statement, value)
                is_testable = one.column and one.column.form and text and not _is_no_time(form, text)
                yield (
                    _rows_at_the_edge(statement, one, literal(str(text)), message) if is_testable else message
                )


def _is_no_time(form: str, value: Value) -> bool:
    """Whether a value does not even begin as the column's times do, so that it sorts anywhere among them."""
    own, other = form[: len(time_forms.DATE_FORM)], form_of(str(value))
    if value in (None, ""):
        return False
    if not isinstance(value, str) or (other.endswith("Z") != form.endswith("Z") and len(other) > len(own)):
        return True
    return not (
        time_forms.is_leading_part(own, other) or (len(other) >= 4 and time_forms.is_leading_part(other, own))
    )


def _rows_at_the_edge(statement: Statement, column: Node, value: str, message: str) -> TableTest:
    """Two forms of ISO text sort alike, but for the rows on the very day or second that the shorter one names."""
    assert column.source
    name, common = quote(column.name), f"min(length({quote(column.name)}), length({value}))"
    starts = f"substr({name}, 1, {common}) = substr({value}, 1, {common})"
    other_separator = (
        f"substr({name}, 1, 10) = substr({value}, 1, 10) AND substr({name}, 11, 1) <> substr({value}, 11, 1)"
    )
    table = statement.catalog.sql_name(column.source.table_name)
    return TableTest(
        f"SELECT 1 FROM {table} WHERE {name} NOT IN ('', {value}) AND ({starts} OR {other_separator})",
        message,
    )


def _is_far_off(value: Value) -> bool:
    """Whether this stands in for a missing time, as '9999-12-31' does, so that its form cannot matter."""
    return isinstance(value, str) and not "1971" <= value < "2099"


def _has_other_form(statement: Statement, node: Node, expected: _Expected) -> bool:
    while node.op == "cast" and cast_affinity(node.name) == "text":
        node = node.args[0]
    if node.facts.form:
        return not expected.admits(node.facts.form)
    if (text := constant_text(statement, node)) is not None:
        return expected(text)
    if is_number(node) or node.facts.type == "blob":
        return not expected.form.isdigit()
    is_timestamp = expected.form in TIMESTAMP_FORMS
    if node.op == "||":
        ending = node.args[1].value
        return isinstance(ending, str) and ending.endswith("Z") != is_timestamp
    is_cut_short = (time_forms.end_of_substring(node) or len(SECOND_FORM)) < len(SECOND_FORM)
    is_formatted = node.op == "call" and node.name == "strftime" and any(e.value for e in node.args[:1])
    return is_timestamp and (is_cut_short or is_formatted)


def _format_message(statement: Statement, comparison: Node, form: str) -> str:
    example = time_forms.example_of(form)
    sides = sorted(comparison.args[:2], key=lambda each: -len(each.facts.form or ""))
    if form not in TIMESTAMP_FORMS and (sides[0].facts.form or "").startswith(time_forms.DATE_FORM + " "):
        return (
            f"{statement.excerpt(comparison)} compares text like '{example}' with a value of another form, "
            "and text of two forms neither matches nor sorts by time. For whole days, compare "
            f"`local_date({statement.written(sides[0])})` with dates like '2026-09-01'. For a moment, give both "
            "sides the column's form."
        )
    if form not in TIMESTAMP_FORMS:
        return (
            f"{statement.excerpt(comparison)} compares text like '{example}' with a value of another form, "
            "and text of two forms neither matches nor sorts by time. Give both sides that form, with quotes "
            "and leading zeros. For the day of a time, write local_date(time)"
            + (", and for its month local_month(time)." if form == time_forms.MONTH_FORM else ".")
        )
    decimals = (
        " To give whole seconds six decimals, write replace(timestamp, 'Z', '.000000Z')."
        if any(each.facts.form == MICROSECOND_FORM for each in everything_in(statement, [comparison]))
        else ""
    )
    return (
        f"{statement.excerpt(comparison)} compares a timestamp with a value of another form, and text of two "
        f"forms does not sort by time. Write the value like '{example}', use :start_utc and "
        ":end_utc, or compare days: local_date(timestamp) <= '2026-09-07'. To compute a timestamp, use "
        f"utc_start(date) or strftime('%Y-%m-%dT%H:%M:%SZ', ...).{decimals}"
    )


def _uses_as_numbers(statement: Statement) -> Iterator[Finding]:
    for node in statement.nodes:
        if node.op in ARITHMETIC or node.op == "%":
            operands = node.args
        elif (node.op == "call" and node.name in _TAKE_NUMBERS) or (
            # CAST(... AS INTEGER) asks for the leading number. CAST(... AS DATE) gives it unasked.
            node.op == "cast" and cast_affinity(node.name) == "numeric"
        ):
            operands = node.args[:1]
        else:
            continue
        if any(map(_is_more_than_a_number, operands)):
            message = (
                f"{statement.excerpt(node)} reads a time as a number, which keeps only its first digits, such "
                "as the year. For days between two times, write julianday(a) - julianday(b). To move one, "
                "write date(day, '-7 days') or strftime('%Y-%m-%dT%H:%M:%SZ', timestamp, '-7 days'). For a "
                "timestamp's day, write local_date(timestamp)."
            )
            yield message


def _ranges_over_text(statement: Statement) -> Iterator[Finding]:
    for node in statement.nodes:
        for term in node.aggregation.order if node.aggregation else ():
            if term.facts.form and statement.text.opener[term.first] in statement.text.ranges_by_distance:
                message = (
                    f"{statement.excerpt(term)} is text, over which RANGE measures no distance: the frame holds "
                    "only equal values. Order the window by julianday(...)."
                )
                yield message


def _is_more_than_a_number(node: Node) -> bool:
    if node.op == "literal":
        return isinstance(node.value, str) and form_of(node.value).startswith(time_forms.DATE_FORM)
    return node.facts.form is not None and not re.fullmatch(r"0+\.?0*", node.facts.form)


def _unreadable_arguments(statement: Statement) -> Iterator[Finding]:
    """Find the date functions that give NULL for every row."""
    for node in statement.calls(DATE_FUNCTIONS - {"timediff"}):
        if not (times := time_forms.time_arguments(node)):
            continue
        start = f"{statement.excerpt(node)} is always NULL, since SQLite"
        if times[0].facts.form == time_forms.MONTH_FORM:
            yield f"{start} does not read a month as a date. Add its first day: month || '-01'."
        if node.name == "strftime" and time_forms.is_unknown_pattern(node.args[0].value):
            yield f"{start} lacks a field of this pattern. Use %Y, %m, %d, %H, %M, %S, %j, %w or %W."
        advice = (
            f"{start} does not know this modifier. It has seconds, minutes, hours, days, months and years, as "
            "in '-7 days', and 'start of day', month or year. For a week's start, write local_week(timestamp)."
        )
        for modifier in times[1:]:
            if modifier.op == "parameter":
                message = f"With this :{modifier.name}, {advice}"
                yield ValueCheck(modifier.name, time_forms.is_unknown_modifier, message)
            elif time_forms.is_unknown_modifier(_sample_modifier(modifier)):
                yield advice


def _sample_modifier(node: Node) -> Value:
    """Return a literal modifier, or one with the unit that ends a computed one, as in `n || ' days'`."""
    if node.op == "||" and re.fullmatch(" [A-Za-z]+", str(node.args[1].value)):
        return f"1{node.args[1].value!s}"
    return node.value
