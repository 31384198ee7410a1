"""Which rows an aggregate meets more than once, and which it never meets."""

from collections.abc import Sequence
from functools import cached_property

from query_runtime.guard.analysis.contributions import Contribution, Merge, Owner, contributions
from query_runtime.guard.analysis.functional_dependencies import Dependencies
from query_runtime.guard.analysis.keys import table_keys
from query_runtime.guard.analysis.lineage import everything_in, reach
from query_runtime.guard.analysis.variables import Variable, Variables, column_variable
from query_runtime.guard.tree import Node, Query, Select, Source, Statement
from query_runtime.results import Notice
from snapshot_builder.spec.errors import listing


def source_name(source: Source) -> str:
    return source.table_name or source.alias or "a subquery"


class Grains:
    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self._built: dict[tuple[object, ...], Dependencies] = {}

    @classmethod
    def of(cls, statement: Statement) -> "Grains":
        """Return the one that all rules share, since they ask about the same joins."""
        grains: Grains = statement.grains or cls(statement)
        statement.grains = grains
        return grains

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

    def uniqueness_needed(self, aggregate: Node, part: Contribution) -> list[tuple[Source, list[str]]]:
        """List columns whose being unique in their tables would rule out any repeat. None, if that is not enough."""
        assert aggregate.aggregation
        select = aggregate.aggregation.select
        if not isinstance(part.owner, Source):
            return []
        dependencies = self._dependencies(select, part.path, part.conditions)
        known: list[Variable] = [part.owner]
        needed = []
        while not (decided := dependencies.decided_by(known)).issuperset(select.sources):
            if not (found := dependencies.looked_up(decided)):
                return []
            needed.append(found)
            known.append(found[0])
        return needed

    def is_narrowed(self, aggregate: Node, part: Contribution, sources: Sequence[Source]) -> bool:
        """Whether these sources must meet a condition that keys say nothing of, such as a range or a status."""
        assert aggregate.aggregation
        conditions = self._dependencies(aggregate.aggregation.select, part.path, part.conditions).conditions
        within = {each for source in sources for each in source.with_those_within()} - {part.owner}
        others = [each for each in conditions if not self._equates_columns(each)]
        return any(node.source in within for node in self._variables.inputs(others))

    def _equates_columns(self, condition: Node) -> bool:
        if condition.op != "=":
            return False
        sides = [each for side in condition.args for each in reach(self.statement, [side], _selected)]
        return all(each.source for each in sides) and len({each.facts.type for each in sides}) == 1

    def merges_amounts(self, merge: Merge, part: Contribution) -> bool:
        select, owner = merge.select, merge.owner
        kept = select.group if merge.by_group else [output.node for output in select.outputs]
        if merge.by_group and self._picks_a_row(select):
            grouped = {self._variables.of(each) for each in everything_in(self.statement, kept)}
            if self._variables.of(part.node) not in grouped:
                return False
        if isinstance(owner, Source) and not table_keys(self.statement.catalog, owner.table_name).key:
            return len(kept) == 1 and (not merge.by_group or kept[0].unaliased().name == part.node.name)
        return not self.keeps_rows_apart(merge, part)

    def keeps_rows_apart(self, merge: Merge, part: Contribution) -> bool:
        """Whether the keys prove that rows which become one have their amount from the same row."""
        select = merge.select
        kept = select.group if merge.by_group else [output.node for output in select.outputs]
        dependencies = self._dependencies(
            select, frozenset(each for each in part.path if not isinstance(each, Node))
        )
        decided = dependencies.decided_by(map(dependencies.compared, kept))
        return decided.issuperset(_variables_of(dependencies, merge.owner))

    def _picks_a_row(self, select: Select) -> bool:
        """Whether it has min() or max(), from whose row SQLite takes the columns that are not aggregated."""
        self.statement.budget.spend(len(self.statement.nodes) // 10)
        extremes = (each.aggregation for each in self.statement.calls(frozenset({"min", "max"})))
        return any(each and each.select is select and each.partition is None for each in extremes)

    def undecided(self, select: Select, known: Sequence[Node], values: Sequence[Node]) -> list[Node]:
        """List the values that may differ among rows which agree on the known ones."""
        same = set(map(self._variables.of, known))

        def operands(node: Node) -> Sequence[Node]:
            return () if self._variables.of(node) in same else node.args

        def varies(value: Node) -> bool:
            return any(
                each.source and self._variables.of(each) not in same
                for each in reach(self.statement, [value], operands)
            )

        if not (values := list(filter(varies, values))):
            return []
        dependencies = self._dependencies(select, frozenset())
        variables = list(map(dependencies.value, values))
        decided = dependencies.decided_by(list(map(dependencies.compared, known)))
        return [node for node, variable in zip(values, variables, strict=True) if variable not in decided]

    def decides(self, select: Select, known: Sequence[Node], source: Source, column: str) -> bool:
        dependencies = self._dependencies(select, frozenset({source}))
        return column_variable(source, column) in dependencies.decided_by(
            list(map(dependencies.compared, known))
        )

    def has_one_row_at_most(self, query: Query) -> bool:
        if query.has_one_row_at_most() or query.operators:
            return query.has_one_row_at_most()
        select = query.arms[0]
        if not select.sources or (select.aggregated and not select.group):
            return True
        return select in self._dependencies(select, frozenset()).decided_by(())

    def counts_combinations(self, aggregate: Node) -> bool:
        """Whether a count of rows meets a row twice in every table that it joins."""
        assert aggregate.aggregation
        select = aggregate.aggregation.select
        rows = _whole_rows(aggregate, select)
        if len(rows) < 2 or (select.aggregated and aggregate.aggregation.partition is not None):
            return False
        return all(self.repeaters(aggregate, row, hopeful=True) for row in rows.values())

    def notice(self, aggregate: Node) -> Notice:
        assert aggregate.aggregation
        rows = _whole_rows(aggregate, aggregate.aggregation.select)
        grains = {
            each: each.table.grain if each.table else f"one row of {source_name(each)}" for each in rows
        }
        finest = next(
            (source for source, row in rows.items() if not self.repeaters(aggregate, row, hopeful=True)), None
        )
        row = grains[finest] if finest else f"a combination of {listing(grains.values())}"
        return Notice(
            code="aggregated_row", message=f"In {self.statement.excerpt(aggregate)}, one row is {row}."
        )


def _selected(node: Node) -> Sequence[Node]:
    return node.feeds if node.source else ()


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
        return [dependencies.compared(term) for term in owner.aggregation.partition or ()]
    return [owner]


def _same_result(dependencies: Dependencies, aggregate: Node) -> list[Variable]:
    """List what the rows that go into one value of an aggregate agree on."""
    assert aggregate.aggregation
    partition = aggregate.aggregation.partition
    terms = aggregate.aggregation.select.group if partition is None else partition
    return [dependencies.compared(term) for term in terms]
