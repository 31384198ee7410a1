"""Turn sqlglot's expressions into resolved nodes that know their place in the text."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from sqlglot import exp

from query_runtime.guard.parse.parser import token_index, unreadable
from query_runtime.guard.parse.tokens import fold
from query_runtime.guard.resolve import scopes
from query_runtime.guard.resolve.literals import read_literal, read_quoted_value
from query_runtime.guard.tree import Aggregation, Node, Query, Statement
from query_runtime.guard.vocabulary import COMPARISONS, PATTERN_MATCHES, is_aggregate
from snapshot_builder.spec.errors import Invalid

_OPERATORS = (exp.And, exp.Or, exp.EQ, exp.LT, exp.Sub, exp.Div, exp.DPipe, exp.BitwiseAnd)
_CHAINED = frozenset({*_OPERATORS, exp.Collate, exp.In, exp.Between})
_SYNONYMS = {
    "==": "=",
    "!=": "<>",
    "is not distinct from": "is",
    "is distinct from": "is not",
    "isnull": "is",
    "notnull": "is not",
    "not null": "is not",
}
_PREFIXES = {"-": "negate", "+": "plus", "~": "~", "not": "not"}
_CLOCK_WORDS = ("current_date", "current_time", "current_timestamp")


@dataclass(slots=True)
class ExpressionReader:
    """Reads the expressions of one SELECT."""

    statement: Statement
    scope: scopes.Scope
    read_subquery: Callable[[exp.Expr], Query]
    windows: Mapping[str, exp.Expr]

    def read(self, parsed: exp.Expr, compared_with: Node | None = None) -> Node:
        # A chain such as a + b + c leans left and can be long, so it is climbed in a loop.
        chain = []
        while type(parsed) in _CHAINED:
            chain.append(parsed)
            parsed = parsed.args["this"]
        if chain and (node := self._value_on_the_left(parsed, chain[-1])):
            chain.pop()
        else:
            node = self._operand(parsed, None if chain else compared_with)
        for link in reversed(chain):
            node = self.statement.add(self._operation(link, node))
        return node

    def names_an_output(self, parsed: exp.Expr) -> bool:
        """Whether a term of ORDER BY is an alias, which there comes before any column of that name."""
        while type(parsed) in (exp.Collate, exp.Paren):
            parsed = parsed.args["this"]
        if type(parsed) is not exp.Column or parsed.args.get("table"):
            return False
        token = self.statement.text.tokens[token_index(self.statement.text, parsed.args["this"])]
        return token.kind == "name" and fold(token.text) in self.scope.aliases

    def closer(self, opener: int, parsed: exp.Expr) -> int:
        if opener not in self.statement.text.closer:
            raise unreadable(self.statement.text, parsed)
        return self.statement.text.closer[opener]

    def _key(self, index: int) -> str:
        tokens = self.statement.text.tokens
        return tokens[index].key if index < len(tokens) else ""

    def _value_on_the_left(self, parsed: exp.Expr, link: exp.Expr) -> Node | None:
        """Read a comparison that starts with a double-quoted word from the right: it may be a value."""
        text = self.statement.text
        if type(parsed) is not exp.Column or parsed.args.get("table") or type(link) not in (exp.EQ, exp.LT):
            return None
        index = token_index(text, parsed.args["this"])
        op = _SYNONYMS.get(self._key(index + 1), self._key(index + 1))
        if not text.is_double_quoted(index) or op not in COMPARISONS:
            return None
        if scopes.find_column(self.statement, self.scope, index, index):
            return None
        right = self.read(link.args["expression"])
        left = self._column(parsed, right)
        return self.statement.add(Node(op, left.first, right.last, (left, right)))

    def _operation(self, parsed: exp.Expr, left: Node) -> Node:
        text, args, key = self.statement.text, parsed.args, self._key(left.last + 1)
        op = _SYNONYMS.get(key, key)
        if type(parsed) is exp.In:
            return self._membership(parsed, op, left)
        if type(parsed) is exp.Between:
            low, high = self.read(args["low"], left), self.read(args["high"], left)
            return Node(op, left.first, high.last, (left, low, high))
        if type(parsed) is exp.Collate:
            last = token_index(text, args["expression"])
            return Node("collate", left.first, last, (left,), name=fold(text.tokens[last].text))
        right = self.read(args["expression"], left if op in COMPARISONS or op in PATTERN_MATCHES else None)
        if not op or right.first > left.last + 2:
            raise unreadable(text, args["expression"])
        if right.first == left.last + 1 != right.last:
            raise text.syntax_error(text.tokens[right.first], "Put brackets around this test for NULL.")
        return Node(op, left.first, right.last, (left, right))

    def _membership(self, parsed: exp.Expr, op: str, left: Node) -> Node:
        if table := parsed.args.get("field"):
            members = [self._subquery(table)]
            return Node(op, left.first, members[0].last, (left, *members))
        last = self.closer(left.last + 2, parsed)
        if query := parsed.args.get("query"):
            members = [self._operand(query, None)]
        else:
            members = [self.read(member, left) for member in parsed.args.get("expressions") or ()]
        return Node(op, left.first, last, (left, *members))

    def _operand(self, parsed: exp.Expr, compared_with: Node | None) -> Node:
        statement, text, inner = self.statement, self.statement.text, parsed.args.get("this")
        kind = type(parsed)
        if kind is exp.Column:
            return self._column(parsed, compared_with)
        if kind is exp.Literal:
            return statement.add(read_literal(text, token_index(text, parsed)))
        if kind in (exp.Anonymous, exp.Filter, exp.Window):
            return self._call(parsed)
        if kind is exp.Case:
            return self._case(parsed)
        if kind is exp.Tuple and parsed.expressions:
            items = [self.read(item) for item in parsed.expressions]
            first = items[0].first - 1
            return statement.add(Node("row", first, self.closer(first, parsed), items))
        if not isinstance(inner, exp.Expr):
            raise unreadable(text, parsed)
        if kind is exp.Paren or (kind is exp.Subquery and type(inner) is exp.Subquery):
            node = self.read(inner, compared_with)
            # sqlglot adds brackets of its own around || within arithmetic.
            if text.closer.get(node.first - 1) == node.last + 1:
                node.first, node.last = node.first - 1, node.last + 1
            return node
        if kind is exp.Subquery:
            return self._subquery(inner)
        if kind is exp.Exists:
            node = self._subquery(inner)
            node.op, node.first, node.feeds = "exists", node.first - 1, ()
            return node
        if kind is exp.Neg or kind is exp.Not:
            operand = self.read(inner)
            if op := _PREFIXES.get(self._key(operand.first - 1)):
                return statement.add(Node(op, operand.first - 1, operand.last, (operand,)))
        raise unreadable(text, parsed)

    def _column(self, parsed: exp.Expr, compared_with: Node | None) -> Node:
        statement, text = self.statement, self.statement.text
        first, last = self.name_span(parsed)
        token = text.tokens[last]
        if token.key == "*":
            raise text.syntax_error(token, "A star stands only in a select list or in count(*).")
        if first == last and token.kind == "string":
            return statement.add(Node("literal", first, last, value=token.text))
        if first == last and token.key in _CLOCK_WORDS:
            return statement.add(Node("call", first, last, name=token.key))
        if node := scopes.find_column(statement, self.scope, first, last):
            return node
        if first == last and token.key in ("true", "false"):
            return statement.add(Node("literal", first, last, value=token.key == "true"))
        if first == last and (node := read_quoted_value(statement, self.scope, first, compared_with)):
            return node
        raise scopes.unknown_column(statement, self.scope, first, last)

    def name_span(self, parsed: exp.Expr) -> tuple[int, int]:
        text, args = self.statement.text, parsed.args
        last = token_index(text, args["this"])
        if args.get("catalog"):
            raise unreadable(text, parsed)
        if args.get("db"):
            first = token_index(text, args["db"])
            if fold(text.tokens[first].text) not in self.statement.catalog.databases:
                raise scopes.system_table(self.statement, first, last)
            return first, last
        return (token_index(text, args["table"]) if args.get("table") else last), last

    def _subquery(self, parsed: exp.Expr) -> Node:
        statement = self.statement
        nodes_before, selects_before = len(statement.nodes), len(statement.selects)
        query = self.read_subquery(parsed)
        inside, own = statement.nodes[nodes_before:], set(statement.selects[selects_before:])
        statement.budget.spend(len(inside))
        query.correlated = [
            node for node in inside if node.op == "alias" or (node.source and node.source.select not in own)
        ]
        if type(parsed) is exp.Column:
            first, last = query.anchor, token_index(statement.text, parsed.args["this"])
        else:
            first = statement.text.opener[query.anchor]
            last = self.closer(first, parsed)
        return statement.add(Node("subquery", first, last, query=query, feeds=query.feeds(0)))

    def _case(self, parsed: exp.Expr) -> Node:
        statement, args = self.statement, []
        subject = self.read(parsed.args["this"]) if parsed.args.get("this") else None
        for branch in parsed.args["ifs"]:
            when = self.read(branch.args["this"], subject)
            if subject:
                when = statement.add(Node("=", when.first, when.last, (subject, when)))
            args += [when, self.read(branch.args["true"])]
        if default := parsed.args.get("default"):
            args.append(self.read(default))
        first = statement.text.opener[args[0].first]
        return statement.add(Node("case", first, self.closer(first, parsed), args))

    def _call(self, parsed: exp.Expr) -> Node:
        statement, text = self.statement, self.statement.text
        window = parsed if type(parsed) is exp.Window else None
        filtered = parsed.args["this"] if window else parsed
        call = filtered.args["this"] if type(filtered) is exp.Filter else filtered
        if type(call) is not exp.Anonymous:
            raise unreadable(text, parsed)
        first = token_index(text, call.args["this"])
        node = Node("call", first, self.closer(first + 1, parsed), name=fold(text.tokens[first].text))
        aggregation, nodes_before = Aggregation(self.scope.select), len(statement.nodes)
        if self._key(first + 2) != "*" or node.last != first + 3:
            node.args = self._arguments(call.args.get("expressions") or [], aggregation)
        if text.tokens[first].key == "cast":
            if len(node.args) != 1 or first + 1 not in text.cast_types:
                raise text.syntax_error(text.tokens[first], "Write CAST(value AS type).")
            node.op, node.name = "cast", text.cast_types[first + 1]
            return statement.add(node)
        if call is not filtered:
            aggregation.filter = self.read(filtered.args["expression"].args["this"])
            node.last = self.closer(node.last + 2, parsed)
        if window:
            self.read_window(window, aggregation)
            node.last = text.closer.get(node.last + 2, min(node.last + 2, len(text.tokens) - 1))
            node.aggregation = aggregation
        elif is_aggregate(node.name, len(node.args)):
            # An aggregate of nothing but an outer query's columns belongs to that query.
            inside = statement.nodes[nodes_before:]
            statement.budget.spend(len(inside))
            used = {each.source.select for each in inside if each.source}
            owners = (level.select for level in self.scope.outwards() if level.select in used)
            aggregation.select = next(owners, self.scope.select)
            aggregation.select.aggregated = True
            node.aggregation = aggregation
        return statement.add(node)

    def _arguments(self, arguments: list[exp.Expr], aggregation: Aggregation) -> list[Node]:
        nodes: list[Node] = []
        for argument in arguments:
            if type(argument) is exp.Order and argument.args.get("this"):
                aggregation.order += self._ordering(argument)
                argument = argument.args["this"]
            if type(argument) is exp.Distinct:
                aggregation.distinct = True
                nodes += map(self.read, argument.expressions)
            else:
                nodes.append(self.read(argument))
        return nodes

    def _ordering(self, order: exp.Expr) -> list[Node]:
        return [self.read(term.args["this"]) for term in order.expressions]

    def read_window(self, window: exp.Expr, aggregation: Aggregation) -> None:
        text, followed = self.statement.text, set()
        aggregation.partition = []
        while True:
            self.statement.budget.spend(5)
            aggregation.partition += map(self.read, window.args.get("partition_by") or ())
            if order := window.args.get("order"):
                aggregation.order += self._ordering(order)
            if not window.args.get("alias"):
                return
            index = token_index(text, window.args["alias"])
            name = fold(text.tokens[index].text)
            if name not in self.windows or name in followed:
                raise Invalid(
                    "unknown_window",
                    f"There is no window {text.excerpt(index, index)}. Define it in a WINDOW clause.",
                )
            followed.add(name)
            window = self.windows[name]
