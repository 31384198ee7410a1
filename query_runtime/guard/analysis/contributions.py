"""Trace what an aggregate adds up back to the rows of tables."""

from collections.abc import Iterator
from typing import NamedTuple

from query_runtime.guard.analysis.lineage import branches, everything_in, passed_on
from query_runtime.guard.parse.keywords import words
from query_runtime.guard.tree import Node, Query, Select, Source, Statement
from query_runtime.guard.vocabulary import PREDICATES, SUMS

_NOT_AMOUNTS = words(
    "sign length octet_length instr typeof row_number rank dense_rank ntile percent_rank cume_dist"
)
_STATISTICS = words("avg min max median percentile percentile_cont percentile_disc first_value last_value")

# What identifies one amount: a table's row, a group, or the partition of a window function.
Owner = Source | Select | Node


class Merge(NamedTuple):
    """A select that keeps one of several rows, by DISTINCT or by GROUP BY without an aggregate."""

    select: Select
    by_group: bool
    # What an amount there belongs to.
    owner: Owner | None = None


class Contribution(NamedTuple):
    """One column's way into an aggregate."""

    node: Node
    owner: Owner | None = None
    # The sources, selects and subqueries that it comes through. Wherever it counts, each has a row.
    path: frozenset[Source | Select | Node] = frozenset()
    # The conditions of CASE and FILTER under which it counts.
    conditions: frozenset[Node] = frozenset()
    # Each product that it is a factor of, and on which side.
    factor_in: frozenset[tuple[Node, int]] = frozenset()
    deduplications: frozenset[Merge] = frozenset()
    in_difference: bool = False
    # Whether the SQL may count on its recurring, as when it divides by the number of copies.
    may_be_meant: bool = False
    through_recursion: bool = False
    # The inner sums that it comes through.
    summed_by: frozenset[Node] = frozenset()

    @property
    def is_measure(self) -> bool:
        return (column := self.node.column) is not None and column.measure is True


def contributions(statement: Statement, aggregate: Node) -> list[Contribution]:
    """List the columns, and inner counts, whose values an aggregate takes in."""
    if aggregate not in statement.traced:
        statement.traced[aggregate] = _traced(statement, aggregate)
    return statement.traced[aggregate]


def _traced(statement: Statement, aggregate: Node) -> list[Contribution]:
    start = _filtered(Contribution(aggregate), aggregate)
    if (window := aggregate.aggregation) and window.partition is not None:
        start = _grouped(start, window.select)
    pending = [start._replace(node=argument) for argument in aggregate.args[:1]]
    found, seen = [], set()
    while pending:
        step = pending.pop()
        statement.budget.spend(15 + len(step.path) + len(step.factor_in) + len(step.conditions))
        if step in seen:
            continue
        seen.add(step)
        node = step.node
        if node.source and node.source.table:
            found.append(_owned_by(_through(step, node, node.source), node.source))
        elif node.aggregation and node.name == "count":
            found.append(_owned_by(step, _group_of(node)))
        else:
            pending.extend(_steps(statement, step, averaging=aggregate.name == "avg"))
    return found


def _steps(statement: Statement, step: Contribution, *, averaging: bool) -> Iterator[Contribution]:
    node = step.node
    if node.op in PREDICATES or (node.op == "call" and node.name in _NOT_AMOUNTS):
        return
    if query := node.query or (node.source.query if node.source else None):
        yield from _into_query(step, query)
    elif node.aggregation and node.name not in ("lag", "lead"):
        yield from _into_aggregate(step, averaging=averaging) if node.args else ()
    elif pairs := branches(node):
        for condition, result in pairs:
            holds = {condition} if condition and step.owner is None else set()
            yield step._replace(node=result, conditions=step.conditions | holds)
    elif node.op == "*":
        for side, factor in enumerate(node.args):
            yield step._replace(node=factor, factor_in=step.factor_in | {(node, side)})
    elif node.op in ("/", "%"):
        is_share = any(
            each.aggregation and each.name == "count" for each in everything_in(statement, node.args[1:])
        )
        yield step._replace(node=node.args[0], may_be_meant=is_share or step.may_be_meant)
    else:
        for each in passed_on(node) or node.args:
            yield step._replace(node=each, in_difference=step.in_difference or node.op == "-")


def _into_aggregate(step: Contribution, *, averaging: bool) -> Iterator[Contribution]:
    node, group = step.node, _group_of(step.node)
    assert node.aggregation
    select, is_window = node.aggregation.select, group is node
    # In `amount - avg(amount)` the statistic is meant to recur. But max(amount) of a group is also the usual
    # way to carry a parent's amount through GROUP BY.
    if step.in_difference and node.name in _STATISTICS:
        if is_window or not select.group:
            return
        step = step._replace(may_be_meant=node.name not in ("min", "max"))
    inner = step._replace(node=node.args[0])
    if is_window:
        # A running figure is each row's own, and an average may take it as such.
        yield _owned_by(inner, select if averaging and node.aggregation.order else group)
        return
    inner = inner._replace(
        deduplications=frozenset(each for each in step.deduplications if each[:2] != (select, True))
    )
    if node.name in ("sum", "total") and step.owner is None:
        inner = inner._replace(summed_by=step.summed_by | {node})
    if averaging and node.name in SUMS:
        # An average of totals takes each total once, even if their groups overlap.
        yield _owned_by(inner, group)
        inner = inner._replace(may_be_meant=True)
    yield _deduplicated_by(_filtered(inner, node), group)


def _into_query(step: Contribution, query: Query) -> Iterator[Contribution]:
    node = step.node
    if query.recursive:
        step = step._replace(through_recursion=True)
    if node.query:
        # A subquery is asked anew for each group, so GROUP BY drops none of its amounts.
        step = step._replace(
            deduplications=frozenset(each for each in step.deduplications if not each.by_group)
        )
    arms = query.contributing_arms()
    for (at, arm), value in zip(arms, node.feeds, strict=False):
        inner = _through(step, value, node.source or node, arm)
        if query.deduplicates(at):
            inner = inner._replace(deduplications=inner.deduplications | {Merge(arm, by_group=False)})
        yield _grouped(inner, arm)


def _grouped(step: Contribution, select: Select) -> Contribution:
    if not select.group:
        return step
    return step._replace(deduplications=step.deduplications | {Merge(select, by_group=True)})


def _through(step: Contribution, node: Node, *places: Source | Select | Node) -> Contribution:
    # Below its owner, the way no longer says anything about the row in which the amount appears.
    return step._replace(node=node, path=step.path if step.owner is not None else step.path.union(places))


def _filtered(step: Contribution, aggregate: Node) -> Contribution:
    condition = aggregate.aggregation and aggregate.aggregation.filter
    is_row_condition = aggregate.aggregation and step.owner is None
    return step._replace(conditions=step.conditions | {condition}) if condition and is_row_condition else step


def _group_of(aggregate: Node) -> Owner:
    assert aggregate.aggregation
    return aggregate.aggregation.select if aggregate.aggregation.partition is None else aggregate


def _owned_by(step: Contribution, owner: Owner) -> Contribution:
    step = _deduplicated_by(step, owner)
    return step if step.owner is not None else step._replace(owner=owner)


def _deduplicated_by(step: Contribution, owner: Owner) -> Contribution:
    if not step.deduplications:
        return step
    settled = frozenset(each._replace(owner=each.owner or owner) for each in step.deduplications)
    return step._replace(deduplications=settled)
