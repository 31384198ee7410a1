"""A comparison with NULL is never true, and one NULL in its list makes NOT IN match nothing.

Refused: SELECT count(*) FROM orders WHERE promised_at = NULL
Instead: SELECT count(*) FROM orders WHERE promised_at IS NULL
"""

from collections.abc import Iterator
from functools import partial

from query_runtime.guard.analysis.lineage import compared_pairs, is_in_subquery
from query_runtime.guard.analysis.nullability import null_rejected
from query_runtime.guard.findings import Finding, QueryTest, ValueCheck
from query_runtime.guard.parse.keywords import name_text
from query_runtime.guard.rewrite.probes import Probing
from query_runtime.guard.tree import Node, Select, Statement, conjuncts
from query_runtime.results import Value


def null_comparison(statement: Statement) -> Iterator[Finding]:
    for comparison, left, right in compared_pairs(statement):
        if comparison.op not in ("=", "<>", "not in") or is_in_subquery(comparison):
            continue
        if any(each.op == "literal" and each.value is None for each in (left, right)):
            yield f"{statement.excerpt(comparison)} is never true. Write IS NULL or IS NOT NULL."
        elif comparison.op == "not in" and right.op == "parameter":
            message = f"With this :{right.name}, {statement.excerpt(comparison)} is never true. Give a value."
            yield ValueCheck(right.name, _is_null, message)
    for node in _exclusions(statement):
        query = node.args[1].query if is_in_subquery(node) else None
        if query:
            lists = [(arm, each.node) for arm in query.arms for each in arm.outputs]
            doubtful = [(arm, each) for arm, each in lists if _may_be_null(arm, each)]
            advice = _filter_advice(statement, *doubtful[0]) if doubtful else None
        else:
            nullable = (
                each for each in node.args[1:] if each.query or (each.column and each.column.may_be_null)
            )
            value = next(map(statement.written, nullable), None)
            advice = value and f"Test that value apart: `{statement.written(node.args[0])} IS NOT {value}`."
        if advice:
            yield QueryTest(
                partial(_fail_on_null, node),
                f"{statement.excerpt(node)} cannot tell that a value is missing from its list, because that "
                f"holds a NULL. {advice}",
            )


def _exclusions(statement: Statement) -> list[Node]:
    """List each NOT IN, also where it is spelt `NOT (... IN ...)`."""
    negated: set[Node] = set()
    for node in reversed(statement.nodes):
        if (node.op == "not") != (node in negated) and node.op in ("not", "and", "or"):
            negated.update(each.unaliased() for each in node.args)
    return [node for node in statement.nodes if node.op == ("in" if node in negated else "not in")]


def _filter_advice(statement: Statement, select: Select, value: Node) -> str:
    is_spelt = select.first is not None and statement.text.tokens[value.last].key != "*"
    test = f"{statement.written(value) if is_spelt else name_text(value.name)} IS NOT NULL"
    return f"In the subquery, add `{'AND' if select.where else 'WHERE'} {test}`, or write NOT EXISTS."


def _is_null(value: Value) -> bool:
    return value is None


def _may_be_null(select: Select, value: Node) -> bool:
    known = {(each.source, each.name) for test in conjuncts(select.where) for each in null_rejected(test)}
    if (value.source, value.name) in known:
        return False
    has_outer_join = any(join.kind != "inner" for join in select.joins)
    return (
        not value.column
        or value.column.may_be_null
        or has_outer_join
        or (select.aggregated and not select.group)
    )


def _fail_on_null(node: Node, probing: Probing) -> None:
    tested = node.args[0].args if node.args[0].op == "row" else node.args[:1]
    present = " AND ".join(f"{probing.text_of(each)} IS NOT NULL" for each in tested)
    probing.fail_at(node, f"{present} AND {probing.text_of(node)} IS NULL")
