"""An id that is unique only within its tenant or parent takes several rows for one.

Refused: SELECT count(DISTINCT line_id) FROM order_lines
Instead: SELECT count(DISTINCT order_id || '/' || line_id) FROM order_lines
"""

from collections.abc import Iterator, Sequence
from functools import partial

from query_runtime.guard.analysis.grains import Grains
from query_runtime.guard.analysis.keys import table_keys
from query_runtime.guard.analysis.lineage import compared_pairs
from query_runtime.guard.analysis.local_ids import IdReading, columns_spelt, id_readings, local_id
from query_runtime.guard.analysis.related_columns import RelatedColumns, pairs_across_arms
from query_runtime.guard.findings import Finding, QueryTest, TableTest
from query_runtime.guard.parse.keywords import name_text
from query_runtime.guard.rules.partial_key_probes import (
    Build,
    Missing,
    fail_in_count,
    fail_in_group,
    fail_in_partition,
    fail_on_merges,
)
from query_runtime.guard.tree import Node, Select, Statement
from snapshot_builder.spec.errors import listing
from snapshot_builder.spec.model import quote

_BESIDE = "Add `{}` beside it."


def partial_key(statement: Statement) -> Iterator[Finding]:
    catalog = statement.catalog
    if not any(
        (found := local_id(catalog, table, name))
        and not table_keys(catalog, table).held.keys() >= set(found.within)
        for table, names in statement.reads.items()
        for name in names
    ):
        return
    finder = _Finder(statement)
    for comparison, left, right in compared_pairs(statement):
        if comparison.op in ("=", "is", "in", "not in"):
            yield from finder.in_match(comparison, left, right)
    for query, at, left, right in pairs_across_arms(statement):
        yield from finder.in_match(right, left, right, partial(fail_on_merges, query, at))
    for select in statement.selects:
        for term in select.group:
            yield from finder.in_grouping(select, term, select.group, partial(fail_in_group, select, term))
    for query in statement.queries():
        for select in (arm for arm in query.arms if arm.distinct):
            outputs = [each.node for each in select.outputs]
            for at, term in enumerate(outputs):
                yield from finder.in_grouping(select, term, outputs, partial(fail_on_merges, query, at))
    for node in statement.nodes:
        if (over := node.aggregation) and over.partition:
            for term in over.partition:
                yield from finder.in_grouping(
                    over.select, term, over.partition, partial(fail_in_partition, node, term)
                )
        elif over and over.distinct and node.name == "count" and node.args:
            build = partial(fail_in_count, node)
            yield from finder.in_grouping(
                over.select, node.args[0], over.select.group, build, is_counted=True
            )


class _Finder:
    def __init__(self, statement: Statement) -> None:
        self._statement, self._grains, self._related = (
            statement,
            Grains.of(statement),
            RelatedColumns(statement),
        )

    def in_match(
        self, comparison: Node, left: Node, right: Node, build: Build | None = None
    ) -> Iterator[Finding]:
        others = id_readings(self._statement, right)
        for one in id_readings(self._statement, left) if others else ():
            self._statement.budget.spend(5 * len(others))
            for other in others:
                if (
                    one.source is other.source
                    or len({self._statement.catalog.own_name(each.local.entity) for each in (one, other)}) > 1
                ):
                    continue
                pairs = enumerate(zip(one.local.within, other.local.within, strict=True))
                missing = {
                    at: (a, b)
                    for at, (a, b) in pairs
                    if self._related.class_of(one.source, a) != self._related.class_of(other.source, b)
                }
                advice = _match_advice(self._statement, comparison, left, right, list(missing.values()))
                yield from self._findings(comparison, [one, other], list(missing), advice, build)

    def in_grouping(
        self, select: Select, term: Node, terms: Sequence[Node], build: Build, *, is_counted: bool = False
    ) -> Iterator[Finding]:
        for found in id_readings(self._statement, term):
            columns = [
                each for each_term in (term, *terms) for each in columns_spelt(self._statement, each_term)
            ]
            fixed = {self._related.class_of(each.source, each.name) for each in columns if each.source}
            fixed |= self._related.constant_in(select)
            missing = [
                at
                for at, name in enumerate(found.local.within)
                if self._related.class_of(found.source, name) not in fixed
                and not self._grains.decides(select, terms, found.source, name)
            ]
            named = term.unaliased() if term.unaliased().source else Node("column", 0, 0, source=found.source)
            names = [_beside(named, found.local.within[at]) for at in missing]
            joined = " || '/' || ".join([*names, self._statement.written(term)])
            advice = f"Write `count(DISTINCT {joined})`." if is_counted else _BESIDE.format(", ".join(names))
            yield from self._findings(term, [found], missing, advice, build)

    def _findings(
        self, node: Node, ids: Sequence[IdReading], missing: Sequence[int], advice: str, build: Build | None
    ) -> Iterator[Finding]:
        """Where the tables have such ids, it may still be that the query's own rows do not."""
        for test in self._test(node, ids, missing, advice):
            yield (
                QueryTest(partial(build, Missing(ids[0].local.entity, missing)), test.message, [test])
                if build and isinstance(test, TableTest)
                else test
            )

    def _test(
        self, node: Node, ids: Sequence[IdReading], missing: Sequence[int], advice: str
    ) -> Iterator[Finding]:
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
            yield (
                f"{self._statement.excerpt(node)} may take different rows of {first.local.entity} for one: "
                f"{first.column} is unique only with a column that is not granted. Narrow the request to one scope."
            )
            return
        yield TableTest(
            sql,
            f"{self._statement.excerpt(node)} takes different rows of {first.local.entity} for one: {first.column} is "
            f"unique only within {within}, and it repeats in your data. {advice}",
            reads,
        )


def _beside(column: Node, name: str) -> str:
    """Name another column of the source that the query reads this one from."""
    return (
        f"{name_text(column.source.alias)}.{name_text(name)}"
        if column.source and column.source.alias
        else name_text(name)
    )


def _match_advice(
    statement: Statement, comparison: Node, left: Node, right: Node, missing: Sequence[tuple[str, str]]
) -> str:
    names = ", ".join(name_text(own) for own, _ in missing)
    if comparison is right:
        return f"Add `{names}` to each SELECT."
    if comparison.first == comparison.last:
        return f"Add `{names}` to USING."
    if not right.query:
        return f"Add `{' '.join(f'AND {_beside(left, a)} = {_beside(right, b)}' for a, b in missing)}`."
    member = right.feeds[0]
    own = ", ".join([*(_beside(left, a) for a, _ in missing), statement.written(left)])
    theirs = ", ".join([*(_beside(member, b) for _, b in missing), statement.written(member)])
    return f"Match on all of it: `({own}) {comparison.op.upper()} (SELECT {theirs} FROM ...)`."
