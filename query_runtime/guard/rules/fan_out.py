"""A join that repeats a row adds its amount once for each copy.

Refused: SELECT sum(total_amount_cents) FROM orders JOIN order_lines USING (tenant_id, order_id)
Instead: SELECT sum(total_amount_cents) FROM orders o WHERE EXISTS
    (SELECT 1 FROM order_lines l WHERE l.tenant_id = o.tenant_id AND l.order_id = o.order_id)
"""

from collections.abc import Iterator, Sequence
from functools import partial

from query_runtime.guard.analysis.contributions import Contribution, contributions
from query_runtime.guard.analysis.grains import Grains
from query_runtime.guard.findings import Finding, QueryTest, TableTest
from query_runtime.guard.rewrite.probes import Probing
from query_runtime.guard.rewrite.row_ids import counted_rows
from query_runtime.guard.rules.fan_out_advice import fan_out_message
from query_runtime.guard.tree import Node, Source, Statement
from query_runtime.guard.vocabulary import SUMS, TEXTS
from snapshot_builder.spec.model import quote


def fan_out(statement: Statement) -> Iterator[Finding]:
    if len(statement.selects) == 1 and not statement.selects[0].joins:
        return
    grains = Grains.of(statement)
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
        message = fan_out_message(grains.statement, node, part, repeaters[part])
        # A measure is refused if the keys say that it repeats, so that a report does not fail only tomorrow.
        certain = grains.repeaters(node, part, hopeful=True) if part.is_measure else []
        if certain and not (_is_average_of_group(node) or grains.is_narrowed(node, part, certain)):
            yield message
        else:
            unique = [
                _repeated_values(grains.statement, *each, message)
                for each in grains.uniqueness_needed(node, part)
            ]
            yield QueryTest(partial(_fail_on_repeats, node, [part, *others]), message, unique)


def _is_average_of_group(node: Node) -> bool:
    """Copies do no harm to it where a group has one value, as a customer's limit has among its orders."""
    over = node.aggregation
    return node.name == "avg" and over is not None and over.partition is None and bool(over.select.group)


def _repeated_values(statement: Statement, source: Source, columns: Sequence[str], message: str) -> TableTest:
    filled = " AND ".join(f"{quote(each)} IS NOT NULL" for each in columns)
    rows = f"{statement.catalog.sql_name(source.table_name)} WHERE {filled}"
    return TableTest(
        f"SELECT 1 FROM {rows} GROUP BY {', '.join(map(quote, columns))} HAVING count(*) > 1", message
    )


def _excuses(statement: Statement, part: Contribution, parts: Sequence[Contribution]) -> list[Contribution]:
    """List the parts to whose row the amount belongs instead, if the join does not repeat that."""
    statement.budget.spend(len(parts))
    if part.node.column and part.node.facts.type in TEXTS:
        # Text, such as a time, is no amount: the days from an order to its shipment are the shipment's.
        return [each for each in parts if each is not part]
    # A product belongs to the row of its finest factor, as a quantity times its parent's price does.
    sides = {(product, 1 - side) for product, side in part.factor_in}
    factors = [each for each in parts if sides & each.factor_in]
    return [each for each in factors if _is_amount(each) or not _is_amount(part)]


def _is_amount(part: Contribution) -> bool:
    return part.is_measure or bool(part.summed_by)


def _fail_on_repeats(node: Node, parts: Sequence[Contribution], probing: Probing) -> None:
    tests = [_repeats(probing, node, part) for part in parts]
    if _is_average_of_group(node):
        tests.append(f"count(DISTINCT {probing.text_of(node.args[0])}) > 1")
    probing.fail_at(node, " AND ".join(tests))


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
