"""Where other databases refuse, SQLite takes any one row: of a group, or of a subquery that stands for a value.

Refused: SELECT order_id, count(*) FROM orders
Instead: SELECT order_id, count(*) FROM orders GROUP BY order_id
"""

from collections.abc import Iterator, Sequence
from functools import partial

from query_runtime.guard.analysis.grains import Grains
from query_runtime.guard.analysis.lineage import (
    is_in_subquery,
    reach,
)
from query_runtime.guard.findings import Finding, QueryTest
from query_runtime.guard.parse.keywords import name_text
from query_runtime.guard.rewrite.probes import Probing, has_several_values
from query_runtime.guard.tree import Node, Query, Select, Statement


def arbitrary_row(statement: Statement) -> Iterator[Finding]:
    grains = Grains.of(statement)
    if any(select.aggregated for select in statement.selects):
        yield from _bare_columns(statement, grains)
    if len(statement.selects) > 1:
        yield from _scalar_subqueries(statement, grains)


def _bare_columns(statement: Statement, grains: Grains) -> Iterator[Finding]:
    used = {feed for node in statement.nodes for feed in node.feeds}
    used.update(output.node for arm in statement.query.arms for output in arm.outputs)
    extremes: dict[Select, set[str]] = {}
    for node in statement.calls(frozenset({"min", "max"})):
        if node.aggregation and node.aggregation.partition is None:
            extremes.setdefault(node.aggregation.select, set()).add(
                "".join(statement.written(node).lower().split())
            )
    for select in statement.selects:
        # With one min() or max(), SQLite takes the other columns from its row.
        if not select.aggregated or len(extremes.get(select, ())) == 1:
            continue
        shown = [output.node for output in select.outputs if output.node in used or select.distinct]
        bare = list(_without_aggregates(statement, select, [*shown, *select.having, *select.order]))
        for node in grains.undecided(select, select.group, bare):
            value = (
                name_text(node.name)
                if statement.text.tokens[node.last].key == "*"
                else statement.written(node)
            )
            yield QueryTest(
                partial(_fail_on_several_values, select, node),
                f"{statement.excerpt(node)} is neither aggregated nor grouped, and {value} has several values in a "
                f"group, of which SQLite would take any. Add `{value}` to GROUP BY, or say which you want: "
                f"`min({value})`, `sum({value})` or `group_concat(DISTINCT {value})`.",
            )


def _without_aggregates(statement: Statement, select: Select, roots: Sequence[Node]) -> Iterator[Node]:
    """Yield the largest parts of these expressions that read the select's rows outside an aggregate."""

    def parts(node: Node) -> Sequence[Node]:
        if node.source or (node.aggregation and node.aggregation.partition is None):
            return ()
        if node.query:
            return [each for each in node.query.correlated if each.source and each.source.select is select]
        window = node.aggregation
        return [
            *node.args,
            *node.feeds,
            *(window.partition or () if window else ()),
            *(window.order if window else ()),
        ]

    def is_whole(node: Node) -> bool:
        # An alias, the test of `CASE x WHEN` and a column that FULL JOIN merges have no text of their own.
        lacks_text = node.op == "alias" or any(
            each.first == node.first and each.last == node.last for each in node.args
        )
        inside = reach(statement, [node], parts)
        return not lacks_text and not any(
            each.aggregation or each.query or each.op == "row" for each in inside
        )

    def is_grouped(node: Node) -> bool:
        return node in select.group or (node.query is not None and statement.written(node) in grouped)

    grouped = {statement.written(term.unaliased()) for term in select.group}
    for node in reach(
        statement, roots, lambda each: () if is_grouped(each) or is_whole(each) else parts(each)
    ):
        own = (each.source and each.source.select is select for each in reach(statement, [node], parts))
        if not is_grouped(node) and is_whole(node) and any(own):
            yield node


def _fail_on_several_values(select: Select, node: Node, probing: Probing) -> None:
    # A group that HAVING drops does no harm, unless it was dropped for this value.
    decides = node in reach(probing.statement, select.having, lambda each: (*each.args, *each.feeds))
    # `HAVING amount > 1000` may be false for each row, and still was meant for their sum.
    values = node.args if decides and node.op in ("<", "<=", ">", ">=", "between") else [node]
    several = " OR ".join(has_several_values(probing.text_of(each)) for each in values if each.op != "row")
    probing.fail_group(select, several or "0", kept_only=not decides)


def _scalar_subqueries(statement: Statement, grains: Grains) -> Iterator[Finding]:
    lists = {node.args[1] for node in statement.nodes if is_in_subquery(node)}
    for node in statement.nodes:
        if (
            node.op == "subquery"
            and node.query
            and node not in lists
            and not grains.has_one_row_at_most(node.query)
        ):
            yield QueryTest(
                partial(_fail_on_several_rows, node.query),
                f"{statement.excerpt(node)} gives several rows where one value is needed, and SQLite would take any. "
                "To match all of them, write `IN (SELECT ...)`. Otherwise aggregate them, as in `SELECT sum(...)`, "
                "or end the subquery with `ORDER BY ... LIMIT 1`.",
            )


def _fail_on_several_rows(query: Query, probing: Probing) -> None:
    # Rows that are all the same are as good as one.
    rows = f"SELECT DISTINCT * FROM {probing.plain.text_of_query(query)} LIMIT 2"
    probing.fail_query(query, f"(SELECT count(*) > 1 FROM ({rows}))")
