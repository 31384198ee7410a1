"""Reports as relations. Each is put in its place as a subquery, so the guard and the audit log see the whole SQL."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from query_runtime.binding import bind
from query_runtime.catalog import View
from query_runtime.guard.check import check_query, messages_of, read_statement
from query_runtime.guard.limits import MAX_CHARACTERS
from query_runtime.guard.parse.report_calls import (
    SCHEMA,
    Placeholder,
    ReportCall,
    report_calls,
    schema_prefixes,
)
from query_runtime.guard.parse.single_select import single_select
from query_runtime.guard.parse.tokens import fold
from query_runtime.report_access import Reports
from query_runtime.report_period import with_period
from query_runtime.reports import Report
from query_runtime.results import Value
from query_runtime.windows import window_at
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.errors import Invalid, StillframeError, listing
from snapshot_builder.spec.model import literal, quote
from snapshot_builder.spec.time import Window

# The characters to replace, and their replacement.
Edit = tuple[int, int, str]


@dataclass
class Expansion:
    sql: str
    # The caller's own parameters, and those of the reports under new names.
    parameters: dict[str, Any]
    # Whether the request's window is still for the caller's own SQL to apply.
    has_window: bool
    # Each rule and message that a report's `allow` overrides. A message names its place, so it fits nothing else.
    approved: set[tuple[str, str]] = field(default_factory=set)


def expand_reports(
    sql: str,
    given: Mapping[str, Any],
    window: Window | None,
    view: View,
    reports: Reports,
    deadline: Deadline,
) -> Expansion:
    expansion = Expansion(sql, dict(given), window is not None)
    if SCHEMA not in fold(sql) or not (calls := list(report_calls(sql, tokens := single_select(sql)))):
        return expansion
    prefixes = [(start, end, "") for start, end in schema_prefixes(tokens)]
    own = [token for token in tokens if token.kind == "parameter"]
    text, done, took_window = "", 0, False
    for number, call in enumerate(calls, 1):
        deadline.check("reading the reports")
        if len(text) > MAX_CHARACTERS:
            # The guard refuses it as too long.
            break
        report = reports.named(name := reports.spelled(call.name), view.catalog)
        prefix = f"report{number}_"
        while any(each.startswith(prefix) for each in (*given, *(token.text for token in own))):
            prefix += "_"
        try:
            values, took = _values(call, report, given, window, view, reports, deadline)
        except StillframeError as error:
            error.message = f"In {SCHEMA}.{name}: {error.message}"
            raise
        text += _edited(sql, prefixes, done, call.start) + f"( /* {SCHEMA}.{name} */\n"
        body = _body(report, {each: prefix + each for each in values}, view, deadline)
        bound = {prefix + each: value for each, value in values.items()}
        if report.allow:
            # On the same lines as in the whole, so that the messages name the same places.
            placed = "\n" * text.count("\n") + body
            # The whole is checked before its parameters have values, and again with them.
            for constants in ({}, bound) if bound else ({},):
                expansion.approved |= messages_of(
                    placed, view.catalog.nameable, report.allow, deadline, constants
                )
        text += f"{body}\n)" + (" " if call.has_alias else f" AS {quote(name)} ")
        expansion.parameters |= bound
        done, took_window = call.end, took_window or took
        own = [token for token in own if not call.start <= token.start < call.end]
    used = {token.text for token in own}
    for passed in (each for call in calls for each in call.arguments.values()):
        if isinstance(passed, Placeholder) and passed.name not in used:
            expansion.parameters.pop(passed.name, None)
    expansion.sql = text + _edited(sql, prefixes, done, len(sql))
    expansion.has_window &= not (took_window and used.isdisjoint(("start_utc", "end_utc")))
    return expansion


def _values(
    call: ReportCall,
    report: Report,
    given: Mapping[str, Any],
    shared: Window | None,
    view: View,
    reports: Reports,
    deadline: Deadline,
) -> tuple[dict[str, Value], bool]:
    """Check and bind a report as if it ran alone. Also say whether it took the request's window."""
    catalog, manifest = view.catalog, view.snapshot.manifest
    arguments = {name: _argument(each, given) for name, each in call.arguments.items()}
    usable = reports.as_usable(report, catalog)
    window: Window | None
    if "window" in arguments and "window" not in report.parameters:
        reports.require_taking_a_window(call.name, report, catalog)
        window, took = window_at(str(arguments.pop("window")), catalog.contract, manifest.cutoff), False
    else:
        took = bool(shared) and usable.takes_a_window and arguments.keys().isdisjoint(report.period)
        window = shared if took else None
    if window:
        arguments = with_period(report.period, arguments, window, view) if report.period else arguments
    missing = [
        name for name, each in report.parameters.items() if each.default is None and name not in arguments
    ]
    missing += ["window"] if usable.needs_a_window and not window else []
    if missing:
        example = ", ".join(f"{name} = {_example(report, name)}" for name in missing)
        raise Invalid(
            "window_needed" if missing == ["window"] else "missing_parameter",
            f"The report needs {listing(missing)}. Write it as in {SCHEMA}.{call.name}({example}).",
        )
    checked = check_query(
        report.sql,
        catalog.nameable,
        allow=frozenset(report.allow),
        has_window=bool(window) and not report.period,
        deadline=deadline,
    )
    values = bind(checked.parameters, report.arguments(arguments), catalog, window, manifest.cutoff_utc)
    checked.check_values(values)
    # These keep their names, since the guard knows what they mean, and a replay may give another cutoff.
    kept = {"cutoff_utc", *catalog.contract.scope}
    return {name: value for name, value in values.items() if name not in kept}, took


def _argument(argument: Any, given: Mapping[str, Any]) -> Any:
    if not isinstance(argument, Placeholder):
        return argument
    if argument.name not in given:
        raise Invalid(
            "missing_parameter", f"The SQL uses :{argument.name}, but the request has no such value."
        )
    return given[argument.name]


def _example(report: Report, name: str) -> str:
    if name not in report.parameters:
        return "'last-month'"
    values = report.parameters[name].values
    return f"'{values[0]}'" if values else "..."


def _body(report: Report, renamed: Mapping[str, str], view: View, deadline: Deadline) -> str:
    """Return a report's SQL in a form to which nothing around it can give another meaning."""
    statement = read_statement(report.sql, view.catalog.nameable, deadline)
    text, written = statement.text, single_select(report.sql)
    edits = {
        (token.start, token.end, f":{renamed[token.text]}")
        for token in written
        if token.kind == "parameter" and token.text in renamed
    }
    for source in (source for select in statement.selects for source in select.sources):
        # A CTE of the caller's could otherwise stand in for the table.
        if source.table and text.tokens[source.first + 1].key != ".":
            start = text.tokens[source.first].start
            edits.add((start, start, "main." if report.sql[start - 1].isspace() else " main."))
    for node in statement.nodes:
        # And a column of the caller's for a value in double quotes.
        if node.op == "literal" and isinstance(node.value, str):
            for token in (
                text.tokens[at] for at in range(node.first, node.last + 1) if text.is_double_quoted(at)
            ):
                edits.add((token.start, token.end, literal(token.text)))
    return _edited(report.sql, edits, written[0].start, written[-2].end)


def _edited(sql: str, edits: Iterable[Edit], start: int, end: int) -> str:
    parts = []
    for first, last, replacement in sorted(each for each in edits if start <= each[0] < end):
        parts += [sql[start:first], replacement]
        start = last
    return "".join(parts) + sql[start:end]
