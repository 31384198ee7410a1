"""Classes of the columns that a query compares in any way, with the values that its filters hold them to."""

from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property

from query_runtime.guard.analysis.keys import table_keys
from query_runtime.guard.analysis.lineage import alternatives, compared_pairs
from query_runtime.guard.analysis.local_ids import columns_spelt
from query_runtime.guard.tree import Node, Query, Select, Source, Statement, conjuncts


def pairs_across_arms(statement: Statement) -> Iterator[tuple[Query, int, Node, Node]]:
    """Yield the outputs that UNION, EXCEPT and INTERSECT compare, with their query and position."""
    for query in dict.fromkeys(
        [*statement.queries(), *(node.query for node in statement.nodes if node.query)]
    ):
        last = max((at for at, each in enumerate(query.operators, 1) if each != "union all"), default=0)
        for arm in query.arms[1 : last + 1]:
            statement.budget.spend(len(arm.outputs))
            for at, (first, own) in enumerate(zip(query.arms[0].outputs, arm.outputs, strict=True)):
                yield query, at, first.node, own.node


class RelatedColumns:
    def __init__(self, statement: Statement) -> None:
        self._statement = statement

    def class_of(self, source: Source, name: str) -> Hashable:
        held = table_keys(self._statement.catalog, source.table_name).held if source.table else {}
        return _root(self._classes, ("granted", held[name]) if name in held else (source, name))

    def constant_in(self, select: Select) -> set[Hashable]:
        # While a subquery runs, the row of each query around it stands still.
        outer = set(select.enclosing())
        return {
            _root(self._classes, member)
            for member in self._classes
            if isinstance(member, tuple) and (not isinstance(member[0], Source) or member[0].select in outer)
        }

    @cached_property
    def _classes(self) -> dict[Hashable, Hashable]:
        statement = self._statement
        filters = {
            each
            for select in statement.selects
            for each in conjuncts([*select.where, *(c for join in select.joins for c in join.conditions)])
        }
        classes: dict[Hashable, Hashable] = {
            ("granted", each): ("granted", each) for each in statement.catalog.contract.scope
        }
        pairs = [
            (left, right, test in filters and test.op in ("=", "is", "in") and len(test.args) == 2)
            for test, left, right in compared_pairs(statement)
        ]
        pairs += [(left, right, False) for _, _, left, right in pairs_across_arms(statement)]
        for left, right, holds in _piece_by_piece(statement, pairs):
            sides = [
                [
                    *((each.source, each.name) for each in columns_spelt(statement, side)),
                    *(_constants(statement, side) if holds else ()),
                ]
                for side in (left, right)
            ]
            members: list[Hashable] = [*sides[0], *sides[1]] if all(sides) else []
            for member in members:
                classes.setdefault(member, member)
                classes[_root(classes, member)] = _root(classes, members[0])
        return classes


def _piece_by_piece(
    statement: Statement, pairs: list[tuple[Node, Node, bool]]
) -> Iterator[tuple[Node, Node, bool]]:
    """Take `a || '/' || b = c || '/' || d` for a = c and b = d."""
    for left, right, holds in pairs:
        columns = [columns_spelt(statement, side) for side in (left, right)]
        is_joined = any(each.op == "||" for side in (left, right) for each in alternatives(statement, side))
        if is_joined and len(columns[0]) == len(columns[1]):
            yield from ((one, other, False) for one, other in zip(*columns, strict=True))
        else:
            yield left, right, holds


def _constants(statement: Statement, node: Node) -> list[Hashable]:
    found = alternatives(statement, node)
    return [(each.op, each.name, each.value) for each in found if each.op in ("literal", "parameter")]


def _root(classes: Mapping[Hashable, Hashable], member: Hashable) -> Hashable:
    while (parent := classes.get(member, member)) != member:
        member = parent
    return member
