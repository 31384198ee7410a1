"""The part of timestamp_format about seconds: an end that cuts through one, and two precisions in one column."""

from collections.abc import Iterator

from query_runtime.guard.analysis.lineage import compared_pairs, ordering
from query_runtime.guard.analysis.time_forms import TIMESTAMP_FORMS
from query_runtime.guard.findings import Finding
from query_runtime.guard.tree import Statement


def cut_off_ends(statement: Statement) -> Iterator[Finding]:
    for comparison, left, right in compared_pairs(statement):
        for one, bound in ((left, right), (right, left)):
            if not one.source or ordering(comparison, one, bound) != "<=":
                continue
            if (bound.op, bound.name) == ("call", "utc_start"):
                yield (
                    f"{statement.excerpt(comparison)} takes in only the first second of its last day. "
                    f"For whole days, write `{statement.written(one)} < utc_start(the day after)`."
                )
            elif one.facts.type == "timestamp_us" and str(bound.value).endswith(":59:59Z"):
                yield (
                    f"{statement.excerpt(comparison)} leaves out the rest of its last second. Compare "
                    "with `<` and the next second."
                )


def mixed_precisions(statement: Statement) -> Iterator[Finding]:
    """Only comparisons are widened. Sorting, grouping and UNION see the two forms as other text."""
    queries = [source.query for select in statement.selects for source in select.sources if source.query]
    for query in (*queries, statement.query):
        for position, output in enumerate(query.arms[0].outputs if query.operators else ()):
            statement.budget.spend(len(query.arms))
            if {arm.outputs[position].node.facts.form for arm in query.arms}.issuperset(TIMESTAMP_FORMS):
                yield (
                    f"{statement.excerpt(output.node)} is combined with timestamps of the other precision, and "
                    "within one second the two neither match nor sort by time. Give the whole seconds decimals: "
                    "replace(timestamp, 'Z', '.000000Z')."
                )
