"""DISTINCT takes two rows with equal amounts for one, and so does GROUP BY without an aggregate.

Refused: SELECT sum(DISTINCT total_amount_cents) FROM orders
Instead: SELECT sum(total_amount_cents) FROM orders
"""

from collections.abc import Iterator, Sequence
from functools import partial

from query_runtime.guard.analysis.contributions import Contribution, contributions
from query_runtime.guard.analysis.grains import Grains
from query_runtime.guard.findings import Finding, QueryTest
from query_runtime.guard.rewrite.probes import Probing
from query_runtime.guard.rewrite.row_ids import carried, counted_rows, row_of_table
from query_runtime.guard.tree import Node, Query, Statement
from query_runtime.guard.vocabulary import NUMBERS, SUMS


def distinct_measure(statement: Statement) -> Iterator[Finding]:
    analysis = Grains.of(statement)
    for node in statement.calls(SUMS):
        aggregation = node.aggregation
        if not aggregation or not (
            aggregation.distinct or aggregation.partition is not None or len(statement.selects) > 1
        ):
            continue
        parts = contributions(statement, node)
        counted = {place for part in parts if not part.node.source for place in part.factor_in}
        for part in (each for each in parts if each.is_measure):
            # An amount times the size of its group stands for all the group's rows.
            is_weighted = any((product, 1 - side) in counted for product, side in part.factor_in)
            merges = {
                merge.by_group
                for merge in part.deduplications
                if not (merge.by_group and is_weighted) and analysis.merges_amounts(merge, part)
            }
            if aggregation.distinct or False in merges:
                yield _distinct_message(statement, node, part)
            elif merges:
                yield (
                    f"{statement.excerpt(node)} takes {part.node.label} from only one row of each group that "
                    f"GROUP BY makes. Write sum({part.node.name}) in the grouped query, or group by the key too."
                )
        yield from _merged_rows(analysis, node, parts)
        for part in parts if aggregation.distinct and aggregation.partition is None else ():
            if (
                (column := part.node.column)
                and column.measure is None
                and len(parts) == 1
                and node.name != "avg"
            ):
                yield QueryTest(
                    partial(_fail_on_equal_amounts, node, part), _distinct_message(statement, node, part)
                )


def _merged_rows(analysis: Grains, node: Node, parts: Sequence[Contribution]) -> Iterator[QueryTest]:
    """Let the data decide for the columns that are no declared measure, and for tables without a key."""
    statement = analysis.statement
    for part in parts:
        column, source = part.node.column, part.node.source
        if not (column and source is part.owner and column.measure is not False and column.type in NUMBERS):
            continue
        for merge in (each for each in part.deduplications if not each.by_group and each.owner is source):
            query = next((each for each in statement.queries() if merge.select in each.arms), None)
            # On one table, DISTINCT may well be meant to drop what its rows repeat, as in a flat export.
            is_suspect = query and (query.operators or merge.select.joins or len(merge.select.outputs) == 1)
            if (
                query
                and is_suspect
                and not (merge.select.aggregated or analysis.keeps_rows_apart(merge, part))
            ):
                yield QueryTest(
                    partial(_fail_on_merged_rows, query, part), _distinct_message(statement, node, part)
                )


def _fail_on_merged_rows(query: Query, part: Contribution, probing: Probing) -> None:
    # Two arms that read the same row of a table are meant to give it once.
    rows = {}
    for arm in query.arms:
        tables = (each for source in arm.sources for each in source.with_those_within() if each.table)
        same = [each for each in tables if part.node.source and each.table is part.node.source.table]
        if source := part.node.source if part.node.source in same else next(iter(same), None):
            rows[arm] = carried(probing, arm, source, row_of_table(source))
    probing.fail_on_merges(query, rows)


def _distinct_message(statement: Statement, node: Node, part: Contribution) -> str:
    return (
        f"{statement.excerpt(node)} takes equal values of {part.node.label} only once, "
        "even from different rows. Drop DISTINCT (and write UNION ALL for UNION). If a join "
        "repeats rows, write EXISTS in its place or aggregate before joining, or keep the key among the "
        "distinct columns."
    )


def _fail_on_equal_amounts(node: Node, part: Contribution, probing: Probing) -> None:
    row, amount = counted_rows(probing, node, part).sql, probing.text_of(node.args[0])
    probing.fail_at(
        node, f"count(DISTINCT {row}) > count(DISTINCT CASE WHEN {row} IS NOT NULL THEN {amount} END)"
    )
