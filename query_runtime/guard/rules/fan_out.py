"""A join that repeats a row adds its amount once for each copy.

Refused: SELECT sum(total_amount_cents) FROM orders JOIN order_lines USING (tenant_id, order_id)
Instead: SELECT sum(total_amount_cents) FROM orders o WHERE EXISTS
    (SELECT 1 FROM order_lines l WHERE l.tenant_id = o.tenant_id AND l.order_id = o.order_id)
"""

from collections.abc import Iterator, Sequence
from functools import partial

from query_runtime.guard.analysis.contributions import Contribution, contributions
from query_runtime.guard.analysis.grains import Grains, source_name
from query_runtime.guard.analysis.lineage import compared_pairs
from query_runtime.guard.findings import Finding, QueryTest
from query_runtime.guard.parse.keywords import name_text
from query_runtime.guard.rewrite.probes import Probing
from query_runtime.guard.rewrite.row_ids import counted_rows
from query_runtime.guard.tree import Node, Source, Statement
from query_runtime.guard.vocabulary import SUMS, TEXTS
from snapshot_builder.spec.errors import listing


def fan_out(statement: Statement) -> Iterator[Finding]:
    if len(statement.selects) == 1 and not statement.selects[0].joins:
        return
    grains = Grains(statement)
    for node in statement.calls(SUMS | {"count"}):
        if not node.aggregation or node.aggregation.distinct:
            continue
        parts = contributions(statement, node)
        if node.name != "count" and parts:
            yield from _judge_sum(grains, node, parts)
        elif _counts_repeats(grains, node, parts):
            yield grains.notice(node)


def _counts_repeats(grains: Grains, node: Node, parts: Sequence[Contribution]) -> bool:
    """A count of a join's rows is right, but a reader may take it for a count of one table's."""
    if parts:
        return all(grains.repeaters(node, part, hopeful=True) for part in parts)
    return grains.counts_combinations(node)


def _judge_sum(grains: Grains, node: Node, parts: Sequence[Contribution]) -> Iterator[Finding]:
    repeaters = {part: grains.repeaters(node, part) for part in parts}
    for part in parts:
        column = part.node.column
        if not repeaters[part] or part.may_be_meant or (column and column.measure is False):
            continue
        if part.through_recursion:
            yield grains.notice(node)
            continue
        others = _excuses(grains.statement, part, parts)
        if not all(repeaters[each] for each in others):
            continue
        message = _message(grains.statement, node, part, repeaters[part])
        # A measure is refused whenever the keys let it repeat, so that a report does not fail only tomorrow.
        if part.is_measure and grains.repeaters(node, part, hopeful=True):
            yield message
        else:
            yield QueryTest(partial(_fail_on_repeats, node, [part, *others]), message)


def _excuses(statement: Statement, part: Contribution, parts: Sequence[Contribution]) -> list[Contribution]:
    """List the parts to whose row the amount belongs instead, if the join does not repeat that."""
    statement.budget.spend(len(parts))
    if part.node.column and part.node.facts.type in TEXTS:
        # Text, such as a time, is no amount: the days from an order to its shipment are the shipment's.
        return [each for each in parts if each is not part]
    # A product belongs to the row of its finest factor, as a quantity times its parent's price does.
    sides = {(product, 1 - side) for product, side in part.factor_in}
    return [each for each in parts if sides & each.factor_in and (each.is_measure or not part.is_measure)]


def _fail_on_repeats(node: Node, parts: Sequence[Contribution], probing: Probing) -> None:
    probing.fail_at(node, " AND ".join(_repeats(probing, node, part) for part in parts))


def _repeats(probing: Probing, node: Node, part: Contribution) -> str:
    assert node.aggregation
    row = counted_rows(probing, node, part)
    if node.aggregation.partition is None:
        return (
            f"has_repeats(group_concat({row.sql}))"
            if row.is_list
            else f"count({row.sql}) > count(DISTINCT {row.sql})"
        )
    terms = [probing.text_of(each) for each in node.aggregation.partition]
    if not row.is_list:
        return f"count({row.sql}) OVER (PARTITION BY {', '.join([*terms, row.sql])}) > 1"
    over = f"OVER (PARTITION BY {', '.join(terms) or 'NULL'})"
    return f"CASE WHEN row_number() {over} = 1 THEN has_repeats(group_concat({row.sql}) {over}) END"


def _message(statement: Statement, node: Node, part: Contribution, repeaters: Sequence[Source]) -> str:
    source, many = part.node.source, listing(map(source_name, repeaters))
    if not (source and source.table):
        return (
            f"{statement.excerpt(node)} would take {statement.excerpt(part.node)} more than once, since its row can "
            f"recur among the rows of {many}. Aggregate each side in a CTE of its own, and join those."
        )
    start = (
        f"{statement.excerpt(node)} would take {part.node.label} more than once: it belongs to "
        f"{source.table.grain}, which recurs among the rows of {many}."
    )
    meant = (
        ""
        if part.is_measure
        else " If it is meant to count once for each of those, its column needs `measure: false`."
    )
    return f"{start} {_rewrite(statement, source, repeaters[0])}{meant}"


def _rewrite(statement: Statement, one: Source, many: Source) -> str:
    """Spell out both rewrites, with the join's own columns where it equates some."""
    pairs = [
        (mine, theirs)
        for comparison, left, right in compared_pairs(statement)
        for mine, theirs in ((left, right), (right, left))
        if comparison.op == "=" and mine.source is one and theirs.source is many
    ]
    if not (pairs and many.table):
        return "Join on whole keys, or first aggregate the other side in a CTE. If the join only filters, use EXISTS."
    table = ".".join(map(name_text, statement.catalog.attached.get(many.table_name, (many.table_name,))))
    alias = name_text(many.alias)
    columns = ", ".join(dict.fromkeys(name_text(theirs.name) for _, theirs in pairs))
    equal = " AND ".join(
        f"{alias}.{name_text(theirs.name)} = {name_text(one.alias)}.{name_text(mine.name)}"
        for mine, theirs in pairs
    )
    return (
        f"If the join only filters, write `WHERE EXISTS (SELECT 1 FROM {table} AS {alias} WHERE {equal})` instead. "
        f"Otherwise aggregate first: `JOIN (SELECT {columns}, count(*) AS n FROM {table} GROUP BY {columns}) "
        f"AS {alias} ON {equal}`, with the totals that you need beside the count."
    )
