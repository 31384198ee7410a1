"""Where a query matches rows by equal values, and what becomes of a row that finds no match."""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import cached_property

from query_runtime.guard.analysis.lineage import everything_in, is_in_subquery, item_pairs, reach
from query_runtime.guard.analysis.nullability import filters_of, required_sources, tested_for_null
from query_runtime.guard.tree import Join, Node, Select, Source, Statement, conjuncts, sources_of
from query_runtime.guard.vocabulary import PREDICATES


class Loss(IntEnum):
    NONE = 0
    PERHAPS_MEANT = 1
    DROPPED = 2


# A value, the value that it must equal, and what becomes of the first one's row if none does.
Match = tuple[Node, Node, Loss]


def matches(statement: Statement) -> Iterator[Match]:
    finder = _Finder(statement)
    for select in statement.selects:
        for join in (None, *select.joins):
            yield from finder.in_conditions(select, join)
    for node in statement.nodes:
        if is_in_subquery(node):
            for value, member in item_pairs(statement, *node.args):
                yield value, member, finder.loss_by_test(node)


class _Finder:
    def __init__(self, statement: Statement) -> None:
        self.statement = statement

    @cached_property
    def _required(self) -> dict[Source, set[Select | Join]]:
        return required_sources(self.statement)

    @cached_property
    def _filters(self) -> set[Node]:
        """The conditions that each row must meet."""
        places = (conditions for select in self.statement.selects for _, conditions in filters_of(select))
        return {each for conditions in places for each in conjuncts(conditions)}

    @cached_property
    def _tests(self) -> dict[Select, Node]:
        """For the select of each EXISTS or IN, that test."""
        return {
            arm: node
            for node in self.statement.nodes
            if node.op in ("exists", "in", "not in") and (query := node.query or node.args[-1].query)
            for arm in query.arms
        }

    @cached_property
    def _totalled(self) -> set[Select]:
        """The subqueries that stand for a value which a sum takes in."""
        sums = self.statement.calls(frozenset({"sum", "total"}))
        amounts = reach(
            self.statement, sums, lambda node: () if node.op in PREDICATES else (*node.args, *node.feeds)
        )
        return {arm for node in amounts if node.op == "subquery" and node.query for arm in node.query.arms}

    def _is_required(self, source: Source | None, apart_from: Iterable[Select | Join]) -> bool:
        return source in self._required and bool(self._required[source].difference(apart_from))

    def loss_by_test(self, test: Node) -> Loss:
        return Loss.DROPPED if test.op != "not in" and test in self._filters else Loss.PERHAPS_MEANT

    def in_conditions(self, select: Select, join: Join | None) -> Iterator[Match]:
        self.statement.budget.spend(len(select.sources))
        for condition in conjuncts(join.conditions if join else select.where):
            for pair in item_pairs(self.statement, *condition.args) if condition.op in ("=", "is") else ():
                left, right = (each.unaliased() for each in pair)
                yield left, right, self._loss(select, join, left, right)
                yield right, left, self._loss(select, join, right, left)

    def _loss(self, select: Select, join: Join | None, value: Node, other: Node) -> Loss:
        if other.op in ("literal", "parameter") or value.op in ("literal", "parameter", "subquery"):
            return Loss.NONE
        # The outer query asks about its own rows, so the subquery's other rows are missed only in a total.
        if other.source and other.source.select is not select:
            return Loss.PERHAPS_MEANT if select in self._totalled else Loss.NONE
        if other.query:
            return Loss.PERHAPS_MEANT
        if value.source and value.source.select is not select:
            if test := self._tests.get(select):
                return self.loss_by_test(test)
            return Loss.DROPPED if self._is_required(other.source, [select, *select.joins]) else Loss.NONE
        if join is None or join.kind == "inner":
            return Loss.DROPPED
        self.statement.budget.spend(len(select.sources))
        kept = sources_of({"left": join.left, "right": join.right}.get(join.kind, join))
        # An inner join within one side of an outer join does not undo it.
        earlier = select.joins[: select.joins.index(join)]
        if value.source in kept:
            is_optional = join.kind == "full" or other.source not in kept
            return Loss.DROPPED if is_optional and self._is_required(other.source, earlier) else Loss.NONE
        if self._is_required(value.source, earlier):
            return Loss.DROPPED
        return self._loss_on_optional_side(select, value.source, other.source)

    def _loss_on_optional_side(self, select: Select, source: Source | None, kept: Source | None) -> Loss:
        """Judge `kept LEFT JOIN source`: a list of the kept rows may be meant, a total of the others not."""
        absent = (tested_for_null(condition, "is") for condition in conjuncts(select.where))
        if source is None or any(node and node.source is source for node in absent):
            return Loss.NONE
        self.statement.budget.spend(len(self.statement.nodes) // 10)
        is_totalled = any(
            node.aggregation
            and node.aggregation.partition is None
            and self._reads(node.args, source)
            and not self._reads(node.aggregation.select.group, kept)
            for node in self.statement.calls(frozenset({"sum", "total", "count"}))
        )
        return Loss.DROPPED if is_totalled else Loss.PERHAPS_MEANT

    def _reads(self, nodes: Iterable[Node], source: Source | None) -> bool:
        return any(node.source is source for node in everything_in(self.statement, nodes))
