"""Wrong-answer rules about adding up: amounts that a join repeats, and amounts that DISTINCT drops."""

from collections.abc import Iterator

from query_runtime.guard.analysis.contributions import Contribution, contributions
from query_runtime.guard.analysis.grains import Grains, source_name
from query_runtime.guard.checked import Finding
from query_runtime.guard.tree import Node, Select, Source, Statement
from query_runtime.guard.vocabulary import SUMS
from query_runtime.results import Notice
from snapshot_builder.spec.errors import listing


def fan_out(statement: Statement) -> Iterator[Finding]:
    """A join that repeats a row adds its amount once for each copy."""
    analysis = Grains(statement)
    if len(statement.selects) == 1 and not statement.selects[0].joins:
        return
    for node in statement.calls(SUMS | {"count"}):
        if not node.aggregation or node.aggregation.distinct:
            continue
        if parts := contributions(statement, node):
            yield from _judge_parts(analysis, node, parts)
        elif analysis.counts_copies(node):
            yield analysis.notice(node, "counts the rows of a join")


def _judge_parts(analysis: Grains, node: Node, parts: list[Contribution]) -> Iterator[Finding]:
    repeaters = {part: analysis.repeaters(node, part) for part in parts}
    # A product belongs to the row of its finest factor, as a quantity times its parent's price does.
    sound = {(place, part.is_measure) for part in parts if not repeaters[part] for place in part.factor_in}
    for part in parts:
        partners = [(product, 1 - side) for product, side in part.factor_in]
        is_summed_measure = part.is_measure and node.name != "count"
        if any(
            (each, True) in sound or ((each, False) in sound and not is_summed_measure) for each in partners
        ):
            continue
        what = part.node.label if part.node.source else "a count"
        if not repeaters[part]:
            if is_summed_measure and (doubt := _doubt(part, parts)):
                yield analysis.notice(node, f"may take {what} more than once, since {doubt}")
        elif not is_summed_measure:
            yield analysis.notice(node, f"can take {what} more than once")
        elif part.may_be_meant or not analysis.repeaters(node, part, hopeful=True):
            yield analysis.notice(node, f"may take {what} more than once; the keys do not tell")
        else:
            yield _refusal(analysis, node, part, repeaters[part])


def _doubt(part: Contribution, parts: list[Contribution]) -> str:
    """Say how an amount that no join repeats may recur all the same."""
    if part.through_recursion:
        return "it comes through a recursive CTE"
    selects = {each for each in part.path if isinstance(each, Select)}
    compounds = [
        each.query for each in part.path if isinstance(each, Source) and each.query and each.query.operators
    ]
    for other in parts[:50] if compounds else ():
        if other.node.label == part.node.label and any(
            arm in other.path and arm not in selects for query in compounds for arm in query.arms
        ):
            return "several parts of a UNION supply it"
    return ""


def _refusal(analysis: Grains, node: Node, part: Contribution, repeaters: list[Source]) -> str:
    source = part.node.source
    assert source
    assert source.table
    key = f" ({listing(source.table.key)})" if source.table.key else ""
    return (
        f"{analysis.statement.excerpt(node)} would take {part.node.label} more than once: it belongs to "
        f"{source.table.grain}, which can recur among the rows of {listing(map(source_name, repeaters))}. "
        f"Join on whole keys; or first aggregate the other side in a CTE to one row per key of "
        f"{source.table_name}{key}; or, if the join only filters, use EXISTS."
    )


def distinct_measure(statement: Statement) -> Iterator[Finding]:
    """DISTINCT takes two rows with equal amounts for one, and so does GROUP BY without an aggregate."""
    analysis = Grains(statement)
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
                yield (
                    f"{statement.excerpt(node)} takes equal values of {part.node.label} only once, "
                    "even from different rows. Drop DISTINCT (and write UNION ALL for UNION). If a join "
                    "repeats rows, aggregate before joining, or keep the key among the distinct columns."
                )
            elif merges:
                yield (
                    f"{statement.excerpt(node)} takes {part.node.label} from only one row of each group that "
                    f"GROUP BY makes. Write sum({part.node.name}) in the grouped query, or group by the key too."
                )
    for column in analysis.arbitrary_measures():
        yield Notice(
            code="arbitrary_row",
            message=f"{statement.excerpt(column)} is neither aggregated nor decided by its group, so it comes "
            f"from any one of the group's rows. For their total, write sum({column.name}).",
        )
