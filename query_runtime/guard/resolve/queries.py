"""Resolve a parsed statement: its CTEs, compound selects and clauses."""

from dataclasses import dataclass, field

from sqlglot import exp

from query_runtime.guard.limits import MAX_QUERY_DEPTH, too_deep
from query_runtime.guard.parse.parser import token_index, unreadable
from query_runtime.guard.parse.tokens import fold
from query_runtime.guard.resolve import scopes
from query_runtime.guard.resolve.expressions import ExpressionReader
from query_runtime.guard.resolve.from_clause import FromReader
from query_runtime.guard.resolve.outputs import compound_order_position, output_at, read_outputs
from query_runtime.guard.tree import Aggregation, Node, Output, Query, Select, Source, Statement
from snapshot_builder.spec.errors import Invalid

_TRAILING_CLAUSES = frozenset({"with_", "order", "limit", "offset"})
_CLAUSES = _TRAILING_CLAUSES | {
    "expressions",
    "distinct",
    "from_",
    "joins",
    "where",
    "group",
    "having",
    "windows",
}


@dataclass(eq=False, slots=True)
class _Cte:
    name_token: int
    body: exp.Expr
    column_names: list[str]
    # The CTEs that its body can name: all those of its own WITH, and outer ones.
    visible: dict[str, "_Cte"] = field(default_factory=dict)
    used: bool = False
    # While its body is being read.
    open_query: Query | None = None


def resolve(statement: Statement, parsed: exp.Expr) -> None:
    """Fill the statement with the resolved form of its query."""
    _QueryReader(statement).read(parsed, None, {}, statement.query)


class _QueryReader:
    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self.text = statement.text
        self.depth = 0

    def read(
        self, parsed: exp.Expr, outer: scopes.Scope | None, ctes: dict[str, _Cte], query: Query
    ) -> Query:
        self.depth += 1
        if self.depth > MAX_QUERY_DEPTH:
            raise too_deep(f"more than {MAX_QUERY_DEPTH} subqueries and CTEs read one another in a chain")
        own_ctes = self._define_ctes(parsed.args.get("with_"), ctes)
        ctes = own_ctes[0].visible if own_ctes else ctes
        readers = []
        for operator, arm in self._arms(parsed):
            readers.append(self._read_arm(arm, operator, outer, ctes, query))
        if order := parsed.args.get("order"):
            query.ordered = True
            self._read_order(order, query, readers)
        self._read_limit(parsed, query, ctes)
        for cte in own_ctes:
            if not cte.used:
                with self.statement.set_aside():
                    self._fill_from_cte(Source(Select(), "", cte.name_token, {}), cte, outer)
        self.depth -= 1
        return query

    def _arms(self, parsed: exp.Expr) -> list[tuple[str, exp.Expr]]:
        arms = []
        while isinstance(parsed, exp.SetOperation):
            operator = parsed.key if parsed.args.get("distinct") else f"{parsed.key} all"
            arms.append((operator, parsed.args["expression"]))
            parsed = parsed.args["this"]
        arms.append(("", parsed))
        allowed = _CLAUSES if len(arms) == 1 else _CLAUSES - _TRAILING_CLAUSES
        for _, arm in arms:
            if type(arm) is exp.Column and len(arms) == 1:
                continue
            clauses = {clause for clause, value in arm.args.items() if value}
            if type(arm) is not exp.Select or "expressions" not in clauses or not clauses <= allowed:
                raise unreadable(self.text, arm)
        return arms[::-1]

    def _define_ctes(self, clause: exp.Expr | None, outer_ctes: dict[str, _Cte]) -> list[_Cte]:
        if not clause:
            return []
        own: dict[str, _Cte] = {}
        for definition in clause.expressions:
            alias = definition.args["alias"]
            index = token_index(self.text, alias.args.get("this"))
            columns = [token_index(self.text, each) for each in alias.args.get("columns") or ()]
            name = fold(self.text.tokens[index].text)
            if name in own:
                raise self.text.syntax_error(self.text.tokens[index], "Two CTEs have this name. Rename one.")
            own[name] = _Cte(index, definition.args["this"], [self.text.tokens[at].text for at in columns])
        visible = outer_ctes | own
        self.statement.budget.spend(len(outer_ctes) + 10 * len(own))
        for cte in own.values():
            cte.visible = visible
        return list(own.values())

    def _fill_from_cte(self, source: Source, cte: _Cte, outer: scopes.Scope | None) -> None:
        cte.used = True
        if query := cte.open_query:
            if not query.arms:
                raise Invalid(
                    "circular_cte",
                    f"The CTE {self.text.excerpt(cte.name_token, cte.name_token)} reads itself. Give it a "
                    "name that no table in it has, or begin it with a SELECT that does not, and UNION ALL.",
                )
            source.recursive = query.recursive = True
        else:
            query = cte.open_query = Query()
            self.read(cte.body, outer, cte.visible, query)
            cte.open_query = None
        outputs = query.arms[0].outputs
        if cte.column_names and len(cte.column_names) != len(outputs):
            advice = f"It names {len(cte.column_names)} columns, but its query gives {len(outputs)}."
            raise self.text.syntax_error(self.text.tokens[cte.name_token], advice)
        query.names_end = self.text.closer.get(cte.name_token + 1)
        source.query = query
        source.columns = scopes.subquery_columns(cte.column_names or [each.inner_name for each in outputs])

    def _fill_named(
        self, source: Source, index: int, outer: scopes.Scope | None, ctes: dict[str, _Cte]
    ) -> None:
        is_qualified = index != source.first
        if not is_qualified and (cte := ctes.get(fold(self.text.tokens[index].text))):
            self._fill_from_cte(source, cte, outer)
            return
        source.table_name = scopes.find_table(self.statement, source.first, index, ctes)
        source.table = self.statement.catalog.tables[source.table_name]
        source.columns = scopes.column_index(tuple(source.table.columns))
        self.statement.has_decimals |= source.table_name in self.statement.catalog.tables_with_decimals
        self.statement.reads.setdefault(source.table_name, set())

    def _reader(self, outer: scopes.Scope | None, ctes: dict[str, _Cte]) -> ExpressionReader:
        scope = scopes.Scope(Select(outer=outer.select if outer else None), outer)
        self.statement.budget.spend(30)
        self.statement.selects.append(scope.select)
        return ExpressionReader(self.statement, scope, lambda body: self.read(body, scope, ctes, Query()), {})

    def _read_arm(
        self, parsed: exp.Expr, operator: str, outer: scopes.Scope | None, ctes: dict[str, _Cte], query: Query
    ) -> ExpressionReader:
        reader, args = self._reader(outer, ctes), parsed.args
        select = reader.scope.select
        tables = FromReader(
            reader,
            fill_named=lambda source, index: self._fill_named(source, index, outer, ctes),
            read_subquery=lambda body: self.read(body, outer, ctes, Query()),
        )
        if type(parsed) is exp.Column:
            query.anchor = tables.read_whole_table(parsed)
            self._add_arm(query, operator, select)
            return reader
        if args.get("from_"):
            select.joined = tables.read(args["from_"].args["this"], args.get("joins") or ())
        elif args.get("joins"):
            raise unreadable(self.text, args["joins"][0])
        reader.windows = {
            fold(self.text.tokens[token_index(self.text, window.args["this"])].text): window
            for window in args.get("windows") or ()
        }
        query.anchor = read_outputs(reader, args["expressions"])
        if self.text.tokens[query.anchor - 1].key == "values":
            self._add_rows(query, operator, select)
            return reader
        select.first, select.distinct = query.anchor, bool(args.get("distinct"))
        reader.scope.aliases = {fold(each.name): each.node for each in select.outputs[::-1] if each.aliased}
        tables.read_conditions()
        if where := args.get("where"):
            select.where.append(reader.read(where.args["this"]))
        if group := args.get("group"):
            select.aggregated = True
            terms = map(reader.read, group.expressions)
            select.group = [output_at(self.statement, select, term) or term for term in terms]
        if having := args.get("having"):
            select.having.append(reader.read(having.args["this"]))
        with self.statement.set_aside():
            for window in reader.windows.values():
                reader.read_window(window, Aggregation(select))
        self._add_arm(query, operator, select)
        return reader

    def _add_rows(self, query: Query, operator: str, rows: Select) -> None:
        for row in rows.outputs:
            node = row.node
            items = node.args if node.op == "row" else [node]
            if node.op != "row" and self.text.closer.get(node.first) == node.last:
                # These brackets are the row's, and an edit must stay within them.
                node.first, node.last = node.first + 1, node.last - 1
            outputs = [Output(item, f"column{at}", f"column{at}", True) for at, item in enumerate(items, 1)]
            self._add_arm(query, operator, Select(outputs))
            # The rows are one operand, so after EXCEPT or INTERSECT none of them adds values.
            operator = operator or "union all"

    def _add_arm(self, query: Query, operator: str, select: Select) -> None:
        if query.arms:
            query.operators.append(operator)
            expected, found = len(query.arms[0].outputs), len(select.outputs)
            if found != expected:
                advice = f"This part has {found} columns, but the first has {expected}. Make them agree."
                raise self.text.syntax_error(self.text.tokens[select.outputs[0].node.first], advice)
        query.arms.append(select)

    def _read_order(self, order: exp.Expr, query: Query, readers: list[ExpressionReader]) -> None:
        for term in order.expressions:
            if len(readers) > 1:
                compound_order_position(readers, term.args["this"])
            elif not readers[0].names_an_output(term.args["this"]):
                node = readers[0].read(term.args["this"])
                query.arms[0].order += [] if output_at(self.statement, query.arms[0], node) else [node]

    def _read_limit(self, parsed: exp.Expr, query: Query, ctes: dict[str, _Cte]) -> None:
        for clause in ("offset", "limit"):
            if found := parsed.args.get(clause):
                if not found.args.get("expression"):
                    raise unreadable(self.text, found)
                count: Node = self._reader(None, ctes).read(found.args["expression"])
                self.statement.row_counts.append(count)
                query.limit = count if clause == "limit" else None
