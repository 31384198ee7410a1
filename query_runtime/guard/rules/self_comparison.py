"""A name that a subquery's tables lack binds to the outer query, and a bare one to the innermost.

Either way a column can end up compared with itself, so that the test is always true.

Refused: SELECT count(*) FROM orders WHERE status IN (SELECT status FROM order_lines)
Instead: SELECT count(*) FROM orders WHERE order_id IN (SELECT order_id FROM order_lines)
"""

from collections.abc import Iterator

from query_runtime.guard.analysis.grains import source_name
from query_runtime.guard.analysis.lineage import compared_pairs, reach
from query_runtime.guard.findings import Finding
from query_runtime.guard.parse.keywords import name_text
from query_runtime.guard.parse.tokens import fold
from query_runtime.guard.tree import Node, Select, Statement
from query_runtime.guard.vocabulary import COMPARING
from snapshot_builder.spec.errors import listing, suggestion


def self_comparison(statement: Statement) -> Iterator[Finding]:
    for node in statement.nodes:
        for select in node.query.arms if node.query and node.op == "subquery" else ():
            for output in select.outputs if select.sources else ():
                if outer := _only_outer_column(statement, select, output.node):
                    tables = listing(map(source_name, select.sources))
                    columns = [name for source in select.sources for name, _ in source.columns.values()]
                    yield (
                        f"{statement.excerpt(outer)} is not a column of {tables}, so it means the outer query's, "
                        f"and the subquery does not look it up.{suggestion(outer.name, columns)} Its columns: "
                        f"{listing(columns, 20)}."
                    )
    for comparison, left, right in compared_pairs(statement):
        if (
            comparison.op in COMPARING
            and left.source
            and (left.source, left.name) == (right.source, right.name)
        ):
            yield _compared_with_itself(statement, comparison, left)


def _only_outer_column(statement: Statement, select: Select, output: Node) -> Node | None:
    """Return a bare name of the outer query, if an output reads nothing of the subquery's own tables."""
    parts = list(reach(statement, [output], lambda node: node.args))
    columns = [node for node in parts if node.source]
    is_own = any(node.query or (node.aggregation and node.aggregation.select is select) for node in parts)
    if is_own or any(node.source and node.source.select is select for node in columns):
        return None
    return next((node for node in columns if node.first == node.last), None)


def _compared_with_itself(statement: Statement, comparison: Node, column: Node) -> str:
    assert column.source
    name = name_text(column.name)
    others = [
        source
        for select in statement.selects
        for source in select.sources
        if source is not column.source and source.alias and fold(column.name) in source.columns
    ]
    own = f"{name_text(column.source.alias)}.{name}"
    rewrite = f", as in `{own} = {name_text(others[0].alias)}.{name}`" if others else ""
    return (
        f"{statement.excerpt(comparison)} compares {column.label.lstrip('.')} with itself: both sides mean "
        f"the same row of {source_name(column.source)}. Put a table's name or alias before each side{rewrite}."
    )
