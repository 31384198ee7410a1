"""An id that is unique only within its tenant or parent takes several rows for one.

Refused: SELECT count(DISTINCT line_id) FROM order_lines
Instead: SELECT count(DISTINCT order_id || '/' || line_id) FROM order_lines
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from query_runtime.guard.analysis.grains import Grains
from query_runtime.guard.analysis.keys import table_keys
from query_runtime.guard.analysis.lineage import alternatives, compared_pairs
from query_runtime.guard.analysis.local_ids import LocalId, local_id
from query_runtime.guard.findings import Finding, TableTest
from query_runtime.guard.parse.keywords import name_text
from query_runtime.guard.tree import Node, Select, Source, Statement, conjuncts
from snapshot_builder.spec.errors import listing
from snapshot_builder.spec.model import quote


class _Id(NamedTuple):
    """One reading of a local id."""

    source: Source
    column: str
    local: LocalId

    def text(self, column: str) -> str:
        return f"{name_text(self.source.alias)}.{name_text(column)}"


def partial_key(statement: Statement) -> Iterator[Finding]:
    catalog = statement.catalog
    if not any(local_id(catalog, table, name) for table, names in statement.reads.items() for name in names):
        return
    finder = _Finder(statement)
    for comparison, left, right in compared_pairs(statement):
        if comparison.op in ("=", "is", "in", "not in"):
            yield from finder.in_match(comparison, left, right)
    for select in statement.selects:
        outputs = [each.node for each in select.outputs] if select.distinct else []
        for terms in (select.group, outputs):
            for term in terms:
                yield from finder.in_grouping(select, term, terms, "Add {} beside it.")
    for node in statement.nodes:
        if (aggregation := node.aggregation) and aggregation.partition:
            for term in aggregation.partition:
                yield from finder.in_grouping(
                    aggregation.select, term, aggregation.partition, "Add {} beside it."
                )
        elif aggregation and aggregation.distinct and node.name == "count" and node.args:
            yield from finder.in_grouping(aggregation.select, node.args[0], aggregation.select.group, None)


class _Finder:
    def __init__(self, statement: Statement) -> None:
        self._statement, self._grains = statement, Grains(statement)

    def in_match(self, comparison: Node, left: Node, right: Node) -> Iterator[TableTest]:
        others = self._ids(right)
        for one in self._ids(left) if others else ():
            self._statement.budget.spend(5 * len(others))
            for other in others:
                if (
                    one.source is other.source
                    or len({self._statement.catalog.own_name(each.local.entity) for each in (one, other)}) > 1
                ):
                    continue
                pairs = list(enumerate(zip(one.local.within, other.local.within, strict=True)))
                missing = [
                    at for at, (a, b) in pairs if self._class(one.source, a) != self._class(other.source, b)
                ]
                equal = " AND ".join(
                    f"{one.text(a)} = {other.text(b)}" for at, (a, b) in pairs if at in missing
                )
                whole = ", ".join(map(name_text, (*one.local.within, one.column)))
                advice = (
                    f"Match on all of it: `({whole}) IN (SELECT ...)`."
                    if right.query
                    else f"Add `AND {equal}`."
                )
                yield from self._test(comparison, [one, other], missing, advice)

    def in_grouping(
        self, select: Select, term: Node, terms: Sequence[Node], advice: str | None
    ) -> Iterator[TableTest]:
        for found in self._ids(term):
            columns = [each for term in terms for each in alternatives(self._statement, term) if each.source]
            # While a subquery runs, the row of each query around it stands still.
            outer = set(select.enclosing())
            fixed = {self._class(each.source, each.name) for each in columns if each.source}
            fixed.update(
                self._find(member)
                for member in self._classes
                if isinstance(member, tuple)
                and (not isinstance(member[0], Source) or member[0].select in outer)
            )
            missing = [
                at
                for at, name in enumerate(found.local.within)
                if self._class(found.source, name) not in fixed
                and not self._grains.decides(select, terms, found.source, name)
            ]
            names = [found.text(found.local.within[at]) for at in missing]
            joined = " || '/' || ".join([*names, found.text(found.column)])
            mend = advice.format(f"`{', '.join(names)}`") if advice else f"Write `count(DISTINCT {joined})`."
            yield from self._test(term, [found], missing, mend)

    def _ids(self, node: Node) -> list[_Id]:
        return [
            _Id(each.source, each.name, local)
            for each in alternatives(self._statement, node)
            if each.source
            and each.column
            and (local := local_id(self._statement.catalog, each.source.table_name, each.name))
        ]

    def _test(
        self, node: Node, ids: Sequence[_Id], missing: Sequence[int], advice: str
    ) -> Iterator[TableTest]:
        """Look for an id that occurs under two values of what is missing."""
        catalog, first = self._statement.catalog, ids[0]
        granted = [
            at
            for at in range(len(first.local.within))
            if all(each.local.within[at] in catalog.tables[each.source.table_name].columns for each in ids)
        ]
        reads = {
            each.source.table_name: [each.column, *(each.local.within[at] for at in granted)] for each in ids
        }
        if not missing:
            return
        within = listing(first.local.within[at] for at in missing if at in granted)
        if set(granted).issuperset(missing):
            names = ["id", *(f"c{at}" for at in granted)]
            selects = [
                "SELECT DISTINCT {} FROM {}".format(
                    ", ".join(
                        f"{quote(column)} AS {name}" for column, name in zip(columns, names, strict=True)
                    ),
                    catalog.sql_name(table),
                )
                for table, columns in sorted(reads.items())
            ]
            same = ", ".join(["id", *(f"c{at}" for at in granted if at not in missing)])
            sql = f"SELECT 1 FROM ({' UNION '.join(selects)}) WHERE id IS NOT NULL GROUP BY {same} HAVING count(*) > 1"
        elif own := next((each for each in ids if each.source.table_name == each.local.entity), None):
            # The hidden part stays hidden: in its own table, the id then simply repeats.
            same = ", ".join(map(quote, reads[own.local.entity]))
            sql = f"SELECT 1 FROM {catalog.sql_name(own.local.entity)} GROUP BY {same} HAVING count(*) > 1"
            within, advice = "a column that you are not granted", "Narrow the request to one scope."
        else:
            return
        yield TableTest(
            sql,
            f"{self._statement.excerpt(node)} takes different rows of {first.local.entity} for one: {first.column} is "
            f"unique only within {within}, and it repeats in your data. {advice}",
            reads,
        )

    def _class(self, source: Source, name: str) -> Hashable:
        held = table_keys(self._statement.catalog, source.table_name).held if source.table else {}
        return self._find(("granted", held[name]) if name in held else (source, name))

    def _find(self, member: Hashable) -> Hashable:
        return _root(self._classes, member)

    @cached_property
    def _classes(self) -> dict[Hashable, Hashable]:
        """Unite the columns that the query compares in any way, and those that a filter holds to one value."""
        statement = self._statement
        filters = {
            each
            for select in statement.selects
            for each in conjuncts([*select.where, *(c for join in select.joins for c in join.conditions)])
        }
        classes: dict[Hashable, Hashable] = {
            ("granted", each): ("granted", each) for each in statement.catalog.contract.scope
        }
        for comparison, left, right in compared_pairs(statement):
            holds = comparison in filters and comparison.op in ("=", "is", "in") and len(comparison.args) == 2
            sides = [
                [
                    (each.source, each.name) if each.source else (each.op, each.name, each.value)
                    for each in alternatives(statement, side)
                    if each.source or (holds and each.op in ("literal", "parameter"))
                ]
                for side in (left, right)
            ]
            members: list[Hashable] = [*sides[0], *sides[1]] if all(sides) else []
            for member in members:
                classes.setdefault(member, member)
                classes[_root(classes, member)] = _root(classes, members[0])
        return classes


def _root(classes: Mapping[Hashable, Hashable], member: Hashable) -> Hashable:
    while (parent := classes.get(member, member)) != member:
        member = parent
    return member
