"""Resolve a FROM clause into sources and the joins between them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from query_runtime.guard.limits import MAX_JOINED_TABLES, too_complex
from query_runtime.guard.parse.parser import token_index, unreadable
from query_runtime.guard.parse.tokens import fold
from query_runtime.guard.resolve import scopes
from query_runtime.guard.resolve.expressions import ExpressionReader
from query_runtime.guard.resolve.outputs import expand_star
from query_runtime.guard.tree import Join, Node, Query, Select, Source, sources_of
from snapshot_builder.spec.errors import Invalid


@dataclass(slots=True)
class FromReader:
    reader: ExpressionReader
    # Gives a source the table or CTE that is named at a token.
    fill_named: Callable[[Source, int], None]
    read_subquery: Callable[[exp.Expr], Query]
    _unread_conditions: list[tuple[Join, exp.Expr]] = field(default_factory=list)

    def read(self, first: exp.Expr, joins: Sequence[exp.Expr]) -> Join | Source:
        return self._joined(first, joins)[0]

    def read_conditions(self) -> None:
        """Read each ON. That comes last, since SQLite lets it use every table and alias."""
        for join, condition in self._unread_conditions:
            join.conditions.append(self.reader.read(condition))

    def read_whole_table(self, name: exp.Expr) -> int:
        """Read the table of `x IN table` as a query, and return its first token."""
        select = self.reader.scope.select
        select.joined = source = self._named(name.args["this"], name.args.get("table"))
        select.outputs = expand_star(self.reader.statement, select, source.first, source.first)
        return source.first

    def _joined(self, first: exp.Expr, joins: Sequence[exp.Expr]) -> tuple[Join | Source, int]:
        """Return the joined tables and their first token."""
        text = self.reader.statement.text
        left, start = self._table(first)
        for parsed in (*(first.args.get("joins") or ()), *joins):
            right, right_start = self._joined(parsed.args["this"], ())
            operator = text.tokens[right_start - 1]
            if operator.kind != "join":
                raise text.syntax_error(operator)
            words = set(operator.key.split())
            sides = words & {"left", "right", "full"}
            join = Join("full" if len(sides) > 1 else next(iter(sides), "inner"), left, right)
            if "natural" in words:
                self._merge_common_columns(join, right_start - 1)
            for column in parsed.args.get("using") or ():
                index = token_index(text, column.args["this"] if type(column) is exp.Column else column)
                self._merge(join, fold(text.tokens[index].text), index)
            if condition := parsed.args.get("on"):
                self._unread_conditions.append((join, condition))
            self.reader.scope.select.joins.append(join)
            left = join
        return left, start

    def _table(self, parsed: exp.Expr) -> tuple[Join | Source, int]:
        text, inner = self.reader.statement.text, parsed.args.get("this")
        alias = parsed.args.get("alias")
        if (
            not isinstance(inner, exp.Expr)
            or parsed.args.get("catalog")
            or (alias and alias.args.get("columns"))
        ):
            raise unreadable(text, parsed)
        if type(parsed) is exp.Table:
            source = self._named(inner, parsed.args.get("db"))
            start = source.first
        elif type(parsed) is not exp.Subquery:
            raise unreadable(text, parsed)
        elif type(inner) in (exp.Table, exp.Subquery):
            joined, start = self._joined(inner, ())
            start -= 1
            if not alias:
                return joined, start
            source = joined if isinstance(joined, Source) else self._as_one_source(joined, start)
        else:
            query = self.read_subquery(inner)
            start = text.opener[query.anchor]
            source = self._derived(query, start)
        if alias:
            source.alias, source.database = text.tokens[token_index(text, alias.args.get("this"))].text, ""
        return source, start

    def _new_source(self, first: int) -> Source:
        select = self.reader.scope.select
        if len(select.sources) == MAX_JOINED_TABLES:
            raise too_complex(f"one FROM clause joins more than {MAX_JOINED_TABLES} tables")
        select.sources.append(Source(select, "", first, {}))
        return select.sources[-1]

    def _named(self, name: exp.Expr, database: exp.Expr | None) -> Source:
        statement, text = self.reader.statement, self.reader.statement.text
        is_function = type(name) is exp.Anonymous
        index = token_index(text, name.args["this"] if is_function else name)
        first = token_index(text, database) if database else index
        if is_function or (database and fold(text.tokens[first].text) not in statement.catalog.databases):
            raise scopes.system_table(statement, first, index)
        source = self._new_source(first)
        source.alias = text.tokens[index].text
        self.fill_named(source, index)
        if statement.catalog.attached and source.table:
            source.database = fold(text.tokens[first].text) if database else "main"
        statement.budget.spend(10 + len(source.columns) // 10)
        return source

    def _derived(self, query: Query, first: int) -> Source:
        source = self._new_source(first)
        source.query = query
        source.columns = scopes.subquery_columns([output.inner_name for output in query.arms[0].outputs])
        return source

    def _as_one_source(self, joined: Join, first: int) -> Source:
        """Turn `(a JOIN b) AS name` into a subquery of all its columns."""
        statement, outer = self.reader.statement, self.reader.scope.select
        inner = Select(sources=sources_of(joined), joined=joined)
        inner.joins = [join for join in outer.joins if sources_of(join)[0] in inner.sources]
        for join, condition in self._unread_conditions:
            if join in inner.joins:
                join.conditions.append(self.reader.read(condition))
        self._unread_conditions = [each for each in self._unread_conditions if each[0] not in inner.joins]
        del outer.sources[-len(inner.sources) :], outer.joins[-len(inner.joins) :]
        for source in inner.sources:
            source.select = inner
        inner.outputs = expand_star(statement, inner, first, first)
        statement.selects.append(inner)
        return self._derived(Query([inner]), first)

    def _merge_common_columns(self, join: Join, index: int) -> None:
        left = {name for source in sources_of(join.left) for name in source.columns}
        self.reader.statement.budget.spend(len(left) // 10)
        for name in dict.fromkeys(name for source in sources_of(join.right) for name in source.columns):
            if name in left:
                self._merge(join, name, index)

    def _merge(self, join: Join, folded: str, index: int) -> None:
        statement, sides = self.reader.statement, []
        for side in (join.left, join.right):
            sources = sources_of(side)
            statement.budget.spend(3 * len(sources))
            having = [source for source in sources if folded in source.columns]
            if not having:
                scopes.refuse_hidden_column(statement, [each.table_name for each in sources], index, index)
                raise Invalid(
                    "unknown_column",
                    f"The column {statement.text.excerpt(index, index)} is not on both sides of its join. "
                    "Join with ON instead.",
                )
            # Of columns that are not merged already, SQLite takes the leftmost.
            merged = [having[0], *(source for source in having[1:] if folded in source.merged)]
            column = scopes.column_among(statement, merged, folded, index, index)
            assert column
            sides.append(column)
        having[0].merged[folded] = join.kind
        join.conditions.append(statement.add(Node("=", index, index, sides)))
