"""The guard's one entrance."""

from collections.abc import Callable, Collection, Iterator, Mapping

from query_runtime.catalog import Catalog
from query_runtime.guard.analysis.annotate_types import annotate_types, merged_facts
from query_runtime.guard.analysis.bound_constants import read_as_literals
from query_runtime.guard.analysis.echoes import echoed
from query_runtime.guard.analysis.listed_values import listed_filters
from query_runtime.guard.analysis.parameters import parameter_types
from query_runtime.guard.analysis.pushdown import scans
from query_runtime.guard.analysis.time_forms import shared_declaration
from query_runtime.guard.analysis.time_parameters import time_uses
from query_runtime.guard.checked import CheckedQuery
from query_runtime.guard.findings import Finding
from query_runtime.guard.limits import Budget, too_deep
from query_runtime.guard.parse.keywords import classify
from query_runtime.guard.parse.parser import parse
from query_runtime.guard.parse.single_select import single_select
from query_runtime.guard.resolve.queries import resolve
from query_runtime.guard.rewrite.decimals import make_decimals_exact
from query_runtime.guard.rewrite.edits import Edits
from query_runtime.guard.rewrite.microseconds import WIDENING, widen_timestamps
from query_runtime.guard.rewrite.overflow import check_arithmetic, check_casts
from query_runtime.guard.rewrite.wall_clock import read_wall_clock_times
from query_runtime.guard.rules.arbitrary_row import arbitrary_row
from query_runtime.guard.rules.chance import chance
from query_runtime.guard.rules.clock import clock
from query_runtime.guard.rules.distinct_measure import distinct_measure
from query_runtime.guard.rules.fan_out import fan_out
from query_runtime.guard.rules.function_not_allowed import function_not_allowed
from query_runtime.guard.rules.integer_division import integer_division
from query_runtime.guard.rules.null_comparison import null_comparison
from query_runtime.guard.rules.number_as_text import number_as_text
from query_runtime.guard.rules.partial_key import partial_key
from query_runtime.guard.rules.scope_gap import scope_gap
from query_runtime.guard.rules.self_comparison import self_comparison
from query_runtime.guard.rules.text_as_number import text_as_number
from query_runtime.guard.rules.timestamp_format import timestamp_format
from query_runtime.guard.rules.unknown_as_zero import unknown_as_zero
from query_runtime.guard.rules.unlisted_value import unlisted_value
from query_runtime.guard.rules.utc_calendar import utc_calendar
from query_runtime.guard.rules.window_unused import window_unused
from query_runtime.guard.tree import Query, Statement
from query_runtime.guard.verdicts import Verdicts
from query_runtime.results import Notice, ResultColumn, Value
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.errors import Invalid, listing, suggestion

Rule = Callable[[Statement], Iterator[Finding]]

# A rule's name is its error code. The rules on the statement's kind, size and tables act while it is read.
SAFETY_RULES: tuple[Rule, ...] = (chance, clock, function_not_allowed)
WRONG_ANSWER_RULES: tuple[Rule, ...] = (
    self_comparison,
    distinct_measure,
    fan_out,
    partial_key,
    timestamp_format,
    number_as_text,
    text_as_number,
    utc_calendar,
    unlisted_value,
    null_comparison,
    unknown_as_zero,
    scope_gap,
    window_unused,
    arbitrary_row,
    integer_division,
)
ALLOWABLE_RULES = tuple(rule.__name__ for rule in WRONG_ANSWER_RULES)


def check_query(
    sql: str,
    catalog: Catalog,
    *,
    allow: frozenset[str] = frozenset(),
    has_window: bool = False,
    parameter_scales: Mapping[str, int | None] | None = None,
    constants: Mapping[str, Value] | None = None,
    replaying: bool = False,
    approved: Collection[tuple[str, str]] = (),
    deadline: Deadline | None = None,
) -> CheckedQuery:
    """Check SQL against what one caller may see, and return what to run.

    The verdict depends on nothing but the arguments, so it can be cached. Raises Invalid, Denied, Rejected
    with the rule's name as its code, or NotCompleted. When `replaying`, the answer stands as it was
    given, so nothing is tested on the data. `approved` overrides single findings, as `messages_of` lists them.
    """
    _check_allowed(allow)
    statement = read_statement(sql, catalog, deadline, has_window, parameter_scales, constants)
    named = (each.text for each in statement.text.tokens if each.kind == "parameter")
    parameters = list(dict.fromkeys([*named, *statement.text.frame_parameters]))
    widen_timestamps(statement)
    edits, in_units = _edits(statement, replaying=replaying)
    verdicts = Verdicts(edits, allow, tuple(parameters), with_probes=not replaying)
    for rule in (*SAFETY_RULES, *WRONG_ANSWER_RULES):
        verdicts.add(rule.__name__, _unless_approved(rule, statement, approved))
    return CheckedQuery(
        sql=edits.sql(),
        has_decimals=statement.has_decimals,
        in_units=in_units,
        attached=catalog.attached,
        reads={
            table: tuple(name for name in catalog.tables[table].columns if name in read)
            for table, read in statement.reads.items()
        },
        columns=_result_columns(statement.query),
        parameters=parameter_types(statement, parameters),
        notices=tuple(verdicts.notices),
        ordered=statement.query.ordered,
        allow=allow,
        value_checks=tuple(verdicts.value_checks.values()),
        probes=tuple(verdicts.probes.values()),
        probed={table: tuple(sorted(names)) for table, names in verdicts.probed.items()},
        listed_filters=tuple(dict.fromkeys(listed_filters(statement))),
        limit=_limit(statement.query),
        echoed=echoed(statement),
        time_uses=time_uses(statement),
        scans=scans(statement),
        constant_parameters=tuple(statement.constant_parameters),
    )


def messages_of(
    sql: str, catalog: Catalog, rules: Collection[str], deadline: Deadline, constants: Mapping[str, Value]
) -> set[tuple[str, str]]:
    """List what some wrong-answer rules find or doubt in SQL, each message with its rule's name."""
    statement = read_statement(sql, catalog, deadline, constants=constants)
    widen_timestamps(statement)
    chosen = (rule for rule in WRONG_ANSWER_RULES if rule.__name__ in rules)
    found = {(rule.__name__, _message(finding)) for rule in chosen for finding in rule(statement)}
    # One that names no place could as well be about other SQL.
    return {each for each in found if "` (line " in each[1]}


def _message(finding: Finding) -> str:
    return finding if isinstance(finding, str) else finding.message


def _unless_approved(
    rule: Rule, statement: Statement, approved: Collection[tuple[str, str]]
) -> Iterator[Finding]:
    name = rule.__name__
    for finding in rule(statement):
        if isinstance(finding, Notice) or (name, _message(finding)) not in approved:
            yield finding
        else:
            yield Notice(code=name, message=f"A report that this query reads overrides the rule {name}.")


def read_statement(
    sql: str,
    catalog: Catalog,
    deadline: Deadline | None,
    has_window: bool = False,
    parameter_scales: Mapping[str, int | None] | None = None,
    constants: Mapping[str, Value] | None = None,
) -> Statement:
    """Parse SQL, and resolve its names and types. No rule is applied."""
    tokens = single_select(sql)
    budget = Budget(deadline)
    budget.spend(5 * len(tokens))
    statement = Statement(classify(sql, tokens), catalog, budget, has_window, parameter_scales or {})
    try:
        resolve(statement, parse(statement.text))
    except RecursionError:
        raise too_deep("its operators, brackets and subqueries together") from None
    read_as_literals(statement, constants or {})
    annotate_types(statement)
    return statement


def _edits(statement: Statement, *, replaying: bool) -> tuple[Edits, frozenset[int]]:
    edits = Edits(statement)
    for node in statement.widened:
        edits.wrap(node, *WIDENING)
    read_wall_clock_times(edits)
    in_units = make_decimals_exact(edits) if statement.has_decimals else frozenset()
    if not replaying:
        check_casts(edits)
    check_arithmetic(edits)
    return edits, in_units


def _check_allowed(allow: frozenset[str]) -> None:
    for name in sorted(allow.difference(ALLOWABLE_RULES)):
        raise Invalid(
            "unknown_rule",
            f"{name[:60]!r} is not a rule that can be allowed.{suggestion(name, ALLOWABLE_RULES)} "
            f"These can: {listing(ALLOWABLE_RULES, 30)}.",
        )


def _result_columns(query: Query) -> tuple[ResultColumn, ...]:
    columns = []
    for position, output in enumerate(query.arms[0].outputs):
        facts = merged_facts(query.feeds(position))
        known_type = None if facts.type == "null" else facts.type
        # A number that one part of a UNION writes out is in no unit of the other parts.
        is_mixed = any(each.op == "literal" and each.value for each in query.feeds(position))
        columns.append(
            ResultColumn(
                name=output.name,
                type=known_type,
                scale=facts.scale,
                form=shared_declaration(query.feeds(position)) if facts.type == "text" else None,
                unit=None if is_mixed else facts.unit or None,
            )
        )
    return tuple(columns)


def _limit(query: Query) -> int | str | None:
    if query.limit is None:
        return None
    if query.limit.op == "parameter":
        return query.limit.name
    return query.limit.value if isinstance(query.limit.value, int) else None
