"""Wrong-answer rules about adding up: amounts that a join repeats, and amounts that DISTINCT drops."""

from collections.abc import Iterator
from functools import cached_property

from query_runtime.guard.checked import Finding
from query_runtime.guard.contributions import Contribution, Owner, contributions
from query_runtime.guard.dependencies import Dependencies
from query_runtime.guard.keys import table_keys
from query_runtime.guard.tree import Node, Select, Source, Statement
from query_runtime.guard.variables import Variable, Variables
from query_runtime.guard.vocabulary import SUMS
from query_runtime.results import Notice
from snapshot_builder.spec.errors import listing


def fan_out(statement: Statement) -> Iterator[Finding]:
    """A join that repeats a row adds its amount once for each copy."""
    analysis = _Analysis(statement)
    if len(statement.selects) == 1 and not statement.selects[0].joins:
        return
    for node in statement.calls(SUMS | {"count"}):
        if not node.aggregation or node.aggregation.distinct:
            continue
        if parts := contributions(statement, node):
            yield from _judge_parts(analysis, node, parts)
        elif analysis.counts_copies(node):
            yield analysis.notice(node, "counts the rows of a join")


def _judge_parts(analysis: "_Analysis", node: Node, parts: list[Contribution]) -> Iterator[Finding]:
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


def _refusal(analysis: "_Analysis", node: Node, part: Contribution, repeaters: list[Source]) -> str:
    source = part.node.source
    assert source
    assert source.table
    key = f" ({listing(source.table.key)})" if source.table.key else ""
    return (
        f"{analysis.statement.excerpt(node)} would take {part.node.label} more than once: it belongs to "
        f"{source.table.grain}, which can recur among the rows of {listing(map(_name, repeaters))}. "
        f"Join on whole keys; or first aggregate the other side in a CTE to one row per key of "
        f"{source.table_name}{key}; or, if the join only filters, use EXISTS."
    )


def _name(source: Source) -> str:
    return source.table_name or source.alias or "a subquery"


def distinct_measure(statement: Statement) -> Iterator[Finding]:
    """DISTINCT takes two rows with equal amounts for one."""
    analysis = _Analysis(statement)
    has_duplicates_dropped = len(statement.selects) > 1
    for node in statement.calls(SUMS):
        if not node.aggregation or not (node.aggregation.distinct or has_duplicates_dropped):
            continue
        for part in contributions(statement, node):
            if part.is_measure and (
                node.aggregation.distinct
                or any(analysis.merges_amounts(select, owner, part) for select, owner in part.deduplications)
            ):
                yield (
                    f"{analysis.statement.excerpt(node)} takes equal values of {part.node.label} only once, "
                    "even from different rows. Drop DISTINCT (and write UNION ALL for UNION). If a join "
                    "repeats rows, aggregate before joining, or keep the key among the distinct columns."
                )


class _Analysis:
    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self._built: dict[tuple[object, ...], Dependencies] = {}

    @cached_property
    def _variables(self) -> Variables:
        return Variables(self.statement)

    def _dependencies(
        self,
        select: Select,
        path: frozenset[Source | Select | Node],
        conditions: frozenset[Node] = frozenset(),
    ) -> Dependencies:
        if (key := (select, path, conditions)) not in self._built:
            self._built[key] = Dependencies(self._variables, select, path, conditions)
        return self._built[key]

    def repeaters(
        self, aggregate: Node, part: Contribution, *, hopeful: bool = False, across_results: bool = False
    ) -> list[Source]:
        """List the sources in whose rows one amount can recur within one value of an aggregate.

        If `hopeful`, sources without a known key are taken to match once where they might.
        """
        assert aggregate.aggregation
        select = aggregate.aggregation.select
        if select.sources == [part.owner] or not select.sources:
            return []
        dependencies = self._dependencies(select, part.path, part.conditions)
        known = _variables_of(dependencies, part.owner)
        if isinstance(part.owner, Select):
            # A correlated subquery makes a new total for each value that it is asked about.
            subqueries = [each for each in part.path if isinstance(each, Node)]
            known += map(dependencies.value, self._variables.inputs(subqueries))
        known += [] if across_results else _same_result(dependencies, aggregate)
        decided = dependencies.decided_by([*known, *(dependencies.possibly_unique() if hopeful else ())])
        is_one_row = aggregate.aggregation.partition is not None and select in decided
        if found := [source for source in select.sources if source not in decided and not is_one_row]:
            return found
        # Each partition's total counts once, but a row may be in several partitions.
        if isinstance(window := part.owner, Node) and aggregate.name != "avg":
            for inner in contributions(self.statement, window):
                if inner.node is part.node:
                    found += self.repeaters(window, inner, hopeful=hopeful, across_results=True)
        return found

    def merges_amounts(self, select: Select, owner: Owner | None, part: Contribution) -> bool:
        if isinstance(owner, Source) and not table_keys(self.statement.catalog, owner.table_name).key:
            return len(select.outputs) == 1
        dependencies = self._dependencies(
            select, frozenset(each for each in part.path if not isinstance(each, Node))
        )
        shown = [dependencies.value(output.node) for output in select.outputs]
        return not dependencies.decided_by(shown).issuperset(_variables_of(dependencies, owner))

    def counts_copies(self, aggregate: Node) -> bool:
        """Whether a count of rows meets some row twice, other than one that its whole group shares."""
        assert aggregate.aggregation
        select = aggregate.aggregation.select
        rows = _whole_rows(aggregate, select)
        if len(rows) < 2 or (select.aggregated and aggregate.aggregation.partition is not None):
            return False
        dependencies = self._dependencies(select, frozenset())
        shared = dependencies.decided_by(_same_result(dependencies, aggregate))
        return any(self.repeaters(aggregate, row) for source, row in rows.items() if source not in shared)

    def notice(self, aggregate: Node, what: str) -> Notice:
        assert aggregate.aggregation
        rows = _whole_rows(aggregate, aggregate.aggregation.select)
        grains = {each: each.table.grain if each.table else f"one row of {_name(each)}" for each in rows}
        finest = next((source for source, row in rows.items() if not self.repeaters(aggregate, row)), None)
        row = grains[finest] if finest else f"a combination of {listing(grains.values())}"
        return Notice(
            code="aggregated_row",
            message=f"{self.statement.excerpt(aggregate)} {what}. One aggregated row is {row}.",
        )


def _whole_rows(
    aggregate: Node, select: Select, path: frozenset[Source | Select | Node] = frozenset()
) -> dict[Source, Contribution]:
    """List the rows that make up a row of a select, looking into subqueries that only join and filter."""
    rows: dict[Source, Contribution] = {}
    for source in select.sources:
        arm = (
            source.query.arms[0]
            if source.query and not (source.query.operators or source.recursive)
            else None
        )
        if arm and arm.sources and not (arm.aggregated or arm.distinct):
            rows |= _whole_rows(aggregate, arm, path | {source, arm})
        else:
            rows[source] = Contribution(aggregate, source, path | {source})
    return rows


def _variables_of(dependencies: Dependencies, owner: Owner | None) -> list[Variable]:
    if isinstance(owner, Node) and owner.aggregation:
        return [dependencies.value(term) for term in owner.aggregation.partition or ()]
    return [owner]


def _same_result(dependencies: Dependencies, aggregate: Node) -> list[Variable]:
    """List what the rows that go into one value of an aggregate agree on."""
    assert aggregate.aggregation
    partition = aggregate.aggregation.partition
    terms = aggregate.aggregation.select.group if partition is None else partition
    return [dependencies.value(term) for term in terms if not term.facts.collated]
