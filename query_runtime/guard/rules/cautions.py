"""Notices about SQL that often misleads, but may be just what its author means."""

from collections.abc import Iterator

from query_runtime.guard.analysis.lineage import alternatives, compared_pairs, ordering
from query_runtime.guard.analysis.nullability import null_rejected
from query_runtime.guard.analysis.time_forms import TIMESTAMP_FORMS
from query_runtime.guard.tree import Statement, conjuncts
from query_runtime.guard.vocabulary import INTEGERS
from query_runtime.results import Notice


def integer_division(statement: Statement) -> Iterator[Notice]:
    """A share or an average of integers loses its fraction, so that most shares are 0."""
    for node in statement.nodes:
        is_whole = node.op == "/" and node.facts.type in INTEGERS
        if is_whole and any(each.aggregation for each in alternatives(statement, node.args[1])):
            yield Notice(
                code="integer_division",
                message=f"{statement.excerpt(node)} divides integers, which drops the fraction. To keep it, "
                "multiply by 1.0 first.",
            )


def null_comparison(statement: Statement) -> Iterator[Notice]:
    """A comparison with NULL is never true, and one NULL in its list makes NOT IN match nothing."""
    for comparison, left, right in compared_pairs(statement):
        if comparison.op in ("=", "<>", "not in") and any(
            each.op == "literal" and each.value is None for each in (left, right)
        ):
            message = f"{statement.excerpt(comparison)} is never true. Write IS NULL or IS NOT NULL."
            yield Notice(code="null_comparison", message=message)
        elif comparison.op == "not in" and right.query:
            conditions = conjuncts([each for arm in right.query.arms for each in arm.where])
            known = {node.label for condition in conditions for node in null_rejected(condition)}
            for member in right.feeds:
                if member.column and member.column.may_be_null and member.label not in known:
                    message = (
                        f"{statement.excerpt(comparison)} matches nothing if any {member.label} is NULL. "
                        "Use NOT EXISTS."
                    )
                    yield Notice(code="null_comparison", message=message)


def day_start_included(statement: Statement) -> Iterator[Notice]:
    """A bound at a day's start that includes its end takes in one second of that day."""
    for comparison, left, right in compared_pairs(statement):
        for one, bound in ((left, right), (right, left)):
            if (
                (bound.op, bound.name) == ("call", "utc_start")
                and one.source
                and ordering(comparison, one, bound) == "<="
            ):
                yield Notice(
                    code="day_start_included",
                    message=f"{statement.excerpt(comparison)} takes in only the first second of its last day. "
                    "For whole days, write `< utc_start(the day after)`.",
                )


def last_second_cut(statement: Statement) -> Iterator[Notice]:
    """23:59:59 ends a day of whole seconds, but not one of microseconds."""
    for comparison, left, right in compared_pairs(statement):
        is_last_second = left.facts.type == "timestamp_us" and str(right.value).endswith(":59:59Z")
        if is_last_second and ordering(comparison, left, right) == "<=":
            yield Notice(
                code="last_second_cut",
                message=f"{statement.excerpt(comparison)} leaves out the rest of its last second. Compare "
                "with `<` and the next second.",
            )


def mixed_precision(statement: Statement) -> Iterator[Notice]:
    """Only comparisons are widened. Sorting, grouping and UNION see the two forms as other text."""
    for select in statement.selects:
        queries = [source.query for source in select.sources if source.query]
        for query in [*queries, statement.query] if select is statement.query.arms[0] else queries:
            for position, output in enumerate(query.arms[0].outputs if query.operators else ()):
                statement.budget.spend(len(query.arms))
                if {arm.outputs[position].node.facts.form for arm in query.arms}.issuperset(TIMESTAMP_FORMS):
                    yield Notice(
                        code="mixed_precision",
                        message=f"{statement.excerpt(output.node)} is combined with timestamps of the other "
                        "precision, and within one second the two neither match nor sort by time. Give the "
                        "whole seconds decimals: replace(timestamp, 'Z', '.000000Z').",
                    )
