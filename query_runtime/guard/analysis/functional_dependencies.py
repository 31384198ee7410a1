"""Which values decide which, among the rows of a join.

Each rule reads: two rows that agree on all these variables also agree on those. A table's row is repeated by
a join unless it decides the row of every source. Rules come from keys, the grant, equalities, GROUP BY,
DISTINCT and row numbers, through every subquery.
"""

from collections.abc import Iterable, Sequence

from query_runtime.guard.analysis import keys
from query_runtime.guard.analysis.collations import (
    BINARY,
    NORMAL_FORMS,
    UNCERTAIN,
    collation_of,
    comparing_collation,
    shared_collation,
    without_collate,
)
from query_runtime.guard.analysis.lineage import alternatives, everything_in
from query_runtime.guard.analysis.nullability import null_rejected
from query_runtime.guard.analysis.variables import (
    Variable,
    Variables,
    column_variable,
    compared_column,
    under,
)
from query_runtime.guard.tree import Join, Node, Query, Select, Source, conjuncts, sources_of
from query_runtime.guard.vocabulary import NUMBERS, PREDICATES, is_aggregate

# The variables that must agree before some rules hold. An outer join's rules hold only between two rows that
# both found a match or both did not, which is so once they agree on what the join looks up.
Guard = frozenset[Variable]
_NEVER: Guard = frozenset({"never"})


class Dependencies:
    """The rules among a select's rows in which everything on `path` has a row and `conditions` hold."""

    def __init__(
        self,
        variables: Variables,
        select: Select,
        path: frozenset[Source | Select | Node] = frozenset(),
        conditions: Iterable[Node] = (),
    ) -> None:
        self.variables = variables
        self.statement = variables.statement
        self._path = path
        self._present = {each for each in path if isinstance(each, Source)}
        self._rules: list[tuple[Guard, Sequence[Variable]]] = []
        # Most columns of an aggregate ask the same question. Rules are only ever added.
        self._closures: dict[tuple[Guard, int], set[Variable]] = {}
        self._not_null: set[Variable] = set()
        self._null: set[Variable] = set()
        self._tables: dict[Source, Guard] = {}
        self._keyless: list[Source] = []
        self.conditions: list[Node] = []
        # While a subquery runs, the row of each query around it stands still.
        self._enclosing = set(select.enclosing())
        self._require(list(conditions), frozenset())
        self._add_select(select, frozenset())
        for node in path:
            if isinstance(node, Node) and node.query:
                self._add_subquery(node.query, [node], frozenset(), on_path=True)
        for source, guard in self._tables.items():
            self._add_table(source, guard)

    def value(self, node: Node) -> Variable:
        """Return an expression's variable, and note what decides it."""
        variable = self.variables.of(node)
        if not node.source or node.source.select in self._enclosing:
            self._add(self._inputs([node]), [variable])
        return variable

    def compared(self, node: Node) -> Variable:
        """Return what the rows agree on that are grouped or tied by an expression."""
        return self._under(collation_of(node), self.value(without_collate(node)))

    def decided_by(self, known: Iterable[Variable]) -> set[Variable]:
        start = frozenset(known)
        if (key := (start, len(self._rules))) not in self._closures:
            self._closures[key] = self._closure(set(start))
        return self._closures[key]

    def _closure(self, decided: set[Variable]) -> set[Variable]:
        waiting = self._rules
        while True:
            self.statement.budget.spend(len(waiting) // 2 + 1)
            still_waiting = []
            for rule in waiting:
                if rule[0] <= decided:
                    decided.update(rule[1])
                else:
                    still_waiting.append(rule)
            if len(still_waiting) == len(waiting):
                return decided
            waiting = still_waiting

    def possibly_unique(self) -> list[Source]:
        """List the sources without a known key that the conditions might narrow to one row."""
        named: dict[Source | None, set[str]] = {}
        for condition in self.conditions if self._keyless else ():
            if condition.op == "=" or len({each.source for each in self.variables.inputs([condition])}) > 1:
                for node in everything_in(self.statement, [condition]):
                    named.setdefault(node.source, set()).add(node.name)
        catalog = self.statement.catalog
        return [
            source
            for source in self._keyless
            if keys.may_be_unique(
                source,
                named.get(source, ()),
                keys.table_keys(catalog, source.table_name).held if source.table else (),
            )
        ]

    def looked_up(self, decided: set[Variable]) -> tuple[Source, list[str]] | None:
        """Find a table whose row is not decided, with those of its columns that are and might be unique."""
        for source in (each for each in self._tables if each.table and each not in decided):
            held = keys.table_keys(self.statement.catalog, source.table_name).held
            names = [
                name
                for name, _ in source.columns.values()
                if column_variable(source, name) in self._not_null
                and compared_column(source, name) in decided
            ]
            if keys.may_be_unique(source, names, held):
                return source, names
        return None

    def _add(
        self, given: Iterable[Variable], decided: Sequence[Variable], guard: Guard = frozenset()
    ) -> None:
        self._rules.append((guard.union(given), decided))
        self.statement.budget.spend(2 + (len(decided) + len(self._rules[-1][0])) // 8)

    def _under(self, collation: str, variable: Variable) -> Variable:
        if collation != BINARY:
            self._add([variable], [under(collation, variable)])
        return under(collation, variable)

    def _inputs(self, nodes: Iterable[Node], leaving_out: Sequence[Source] = ()) -> list[Variable]:
        return [
            self.variables.of(node)
            for node in self.variables.inputs(nodes)
            if not node.source
            or (node.source.select not in self._enclosing and node.source not in leaving_out)
        ]

    def _add_select(self, select: Select, guard: Guard) -> None:
        # Not HAVING: it tests one row of each group, and lets the others through.
        self._require(select.where, guard)
        if select.joined:
            self._add_joined(select.joined, guard)
        self._add(select.sources, [select], guard)
        if select.aggregated:
            group = [self.compared(term) for term in select.group]
            self._add(group, [select], guard)
            self._add([select], group)
        for output in select.outputs:
            self._add_window(select, output.node, guard)

    def _add_window(self, select: Select, node: Node, guard: Guard) -> None:
        window = node.aggregation
        if not window or window.partition is None:
            return
        partition = [self.compared(term) for term in window.partition]
        if node.name == "row_number":
            self._add([node, *partition], [select], guard)
        elif node.name in ("rank", "dense_rank"):
            ties = [self.compared(term) for term in window.order]
            self._add([node, *partition], ties, guard)
        elif is_aggregate(node.name, len(node.args)) and not (window.order or self.statement.text.has_frames):
            self._add(partition, [node], guard)

    def _add_joined(self, joined: Join | Source, guard: Guard) -> None:
        if isinstance(joined, Source):
            self._add_source(joined, guard)
            return
        left, right = sources_of(joined.left), sources_of(joined.right)
        self.statement.budget.spend(len(left) + len(right))
        left_optional = joined.kind in ("right", "full") and self._present.isdisjoint(left)
        right_optional = joined.kind in ("left", "full") and self._present.isdisjoint(right)
        matched = guard
        if left_optional and right_optional:
            matched = _NEVER
        elif left_optional or right_optional:
            optional = left if left_optional else right
            matched = guard.union(self._inputs(joined.conditions, leaving_out=optional))
            # An anti-join keeps only the rows without a match.
            needed = (node for each in conjuncts(joined.conditions) for node in null_rejected(each))
            if any(node.source in optional and self.variables.of(node) in self._null for node in needed):
                self._add((), optional, guard)
        self._require(joined.conditions, matched, always=not (left_optional or right_optional))
        self._add_joined(joined.left, matched if left_optional else guard)
        self._add_joined(joined.right, matched if right_optional else guard)

    def _require(self, conditions: Sequence[Node], guard: Guard, *, always: bool = True) -> None:
        for condition in conjuncts(conditions):
            self.conditions.append(condition)
            for node in null_rejected(condition):
                self._not_null.add(self.variables.of(node))
                if always and node.source:
                    self._present.add(node.source)
            if condition.op not in ("=", "is", "in") or len(condition.args) != 2:
                continue
            left, right = (each.unaliased() for each in condition.args)
            items = left.args if left.op == "row" else [left]
            if always and condition.op == "is" and right.op == "literal" and right.value is None:
                self._null.add(self.variables.of(left))
            if right.query and right.op == "subquery" and (condition.op == "in" or left.op == "row"):
                self._add_subquery(right.query, items, guard, on_path=False)
            elif not (condition.op == "is" and isinstance(right.value, bool)):
                for one, other in zip(items, right.args if right.op == "row" else [right], strict=False):
                    self._equate(one, other, guard, listed=condition.op == "in")

    def _equate(self, left: Node, right: Node, guard: Guard, *, listed: bool = False) -> None:
        if (collation := comparing_collation(left, right, listed=listed)) == UNCERTAIN:
            return
        # sqlglot groups `a = b IN (c)` otherwise than SQLite does.
        if right.op in PREDICATES:
            return
        left, right = without_collate(left), without_collate(right)
        for given, decided in ((left, right), (right, left)):
            if not _converts(given, decided):
                known = self._under(collation, self.value(given))
                self._add([known], [under(collation, self.variables.of(decided))], guard)
            if collation not in (BINARY, collation_of(given)):
                continue
            for own, other in keys.columns_of_one_row(self.statement.catalog, given, decided):
                self._add([own], [other], guard)

    def _add_subquery(self, query: Query, items: Sequence[Node], guard: Guard, *, on_path: bool) -> None:
        """Relate some values to the row of a subquery that they equal."""
        outer = guard.union(self._inputs(query.correlated))
        if on_path:
            for arm in query.arms:
                if arm in self._path:
                    self._add_select(arm, guard)
        elif len(query.arms) == 1 and not query.recursive:
            arm = query.arms[0]
            self._add_select(arm, outer)
            self._add(
                [query if query.has_one_row_at_most() else arm],
                [self.value(each.node) for each in arm.outputs],
            )
            self._add((), [query], outer)
            for item, output in zip(items, arm.outputs, strict=False):
                self._equate(item, output.node, outer)

    def _add_source(self, source: Source, guard: Guard) -> None:
        columns = [column_variable(source, name) for name, _ in source.columns.values()]
        self._add([source], columns)
        query = source.query
        if query is None:
            self._tables[source] = guard
            return
        if query.has_one_row_at_most() and not source.recursive:
            self._add((), [source], guard)
        arms = [arm for _, arm in query.contributing_arms()]
        self.statement.budget.spend(len(arms))
        chosen = arms if len(arms) == 1 else [arm for arm in arms if arm in self._path]
        if query.operators[-1] != "union all" if query.operators else query.arms[0].distinct:
            collations = (shared_collation(query.feeds(at)) for at in range(len(columns)))
            self._add(map(self._under, collations, columns), [source], guard)
        if chosen and not source.recursive:
            self._add_arm(source, chosen[0], columns, guard)
        elif query.recursive or keys.is_written_out(query):
            self._keyless.append(source)
            for position, column in enumerate(columns if not query.recursive else ()):
                self.statement.budget.spend(2 * len(arms))
                for collation in NORMAL_FORMS:
                    if keys.has_distinct_rows(query, [position], collation):
                        self._add([under(collation, column)], [source], guard)
        else:
            self._add((), [each for at, each in enumerate(columns) if self._is_held(query.feeds(at))], guard)

    def _add_arm(self, source: Source, arm: Select, columns: list[Variable], guard: Guard) -> None:
        self._add_select(arm, guard)
        self._add([arm], [source], guard)
        if arm.distinct:
            self._add(columns, [source], guard)
        for column, output in zip(columns, arm.outputs, strict=True):
            value = self.value(without_collate(output.node))
            self._add([value], [column], guard)
            self._add([column], [value], guard)
            if (collation := collation_of(output.node)) != BINARY:
                inner, outer = self.compared(output.node), self._under(collation, column)
                self._add([inner], [outer], guard)
                self._add([outer], [inner], guard)

    def _is_held(self, feeds: Sequence[Node]) -> bool:
        """Whether each arm of a compound fills a column with the one granted value of the same dimension."""
        dimensions = set()
        for node in (origin for feed in feeds for origin in alternatives(self.statement, feed)):
            table = node.source.table_name if node.source else ""
            dimensions.add(
                keys.table_keys(self.statement.catalog, table).held.get(node.name) if table else None
            )
        return len(dimensions) == 1 and None not in dimensions

    def _add_table(self, source: Source, guard: Guard) -> None:
        assert source.table
        known = keys.table_keys(self.statement.catalog, source.table_name)
        self._add((), [column_variable(source, name) for name in known.held], guard)
        for name, column in source.table.columns.items():
            self._under(column.collation or BINARY, column_variable(source, name))
        never_null = {name for name, column in source.table.columns.items() if not column.may_be_null}
        if any(column_variable(source, name) in self._null for name in never_null):
            self._add((), [source])
        if known.key:
            self._add([compared_column(source, name) for name in known.key], [source])
        else:
            self._keyless.append(source)
        for names in known.unique:
            if all(name in never_null or column_variable(source, name) in self._not_null for name in names):
                self._add([compared_column(source, name) for name in names], [source])


def _converts(given: Node, other: Node) -> bool:
    """Whether SQLite turns `other` into a number to compare it, so that '1' and '01' both match."""
    has_affinity = given.op in ("column", "cast", "subquery")
    return has_affinity and given.facts.type in NUMBERS and other.facts.type not in NUMBERS
