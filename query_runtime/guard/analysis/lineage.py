"""Follow a value back to where it comes from, through aliases, subqueries, CTEs and CASE."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from query_runtime.guard.parse.keywords import words
from query_runtime.guard.parse.tokens import fold
from query_runtime.guard.tree import Node, Statement, conjuncts
from query_runtime.guard.vocabulary import COMPARING

_REVERSED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_RETURN_ANY_ARGUMENT = words("coalesce ifnull min max")
_RETURN_FIRST_ARGUMENT = words("nullif likely unlikely likelihood first_value last_value nth_value")


def branches(node: Node) -> list[tuple[Node | None, Node]]:
    """List the (condition, result) pairs of a CASE or iif; the ELSE has no condition."""
    if node.op != "case" and not (node.op == "call" and node.name in ("iif", "if")):
        return []
    pairs: list[tuple[Node | None, Node]] = list(zip(node.args[::2], node.args[1::2], strict=False))
    return [*pairs, (None, node.args[-1])] if len(node.args) % 2 else pairs


def passed_on(node: Node) -> Sequence[Node]:
    """List the expressions of which this one returns one unchanged; none if it makes its own value."""
    if node.feeds:
        return node.feeds
    if node.op == "call":
        if node.name in _RETURN_ANY_ARGUMENT:
            return node.args
        if node.name in _RETURN_FIRST_ARGUMENT:
            return node.args[:1]
        if node.name in ("lag", "lead"):
            return node.args[::2]
    elif node.op == "collate" or node.op == "plus":
        return node.args
    elif node.op != "case":
        return ()
    return [result for _, result in branches(node)]


def reach(
    statement: Statement, starts: Iterable[Node], step: Callable[[Node], Sequence[Node]]
) -> Iterator[Node]:
    """Yield each node that steps lead to, once, beginning with the starts."""
    pending, seen = list(starts), set()
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            following = step(node)
            statement.budget.spend(2 + len(following))
            pending.extend(reversed(following))
            yield node


def alternatives(statement: Statement, node: Node) -> list[Node]:
    """List the columns, literals, parameters and computations whose value an expression can have."""
    if not passed_on(node):
        return [node]
    return [each for each in reach(statement, [node], passed_on) if not passed_on(each)]


def everything_in(statement: Statement, nodes: Iterable[Node]) -> Iterator[Node]:
    """Yield every expression that goes into the value of these."""
    return reach(statement, nodes, _inputs)


def affecting_the_result(statement: Statement) -> Iterator[Node]:
    """Yield every expression but the columns of a subquery that nothing reads, and what picks no rows.

    An EXISTS that does not refer to the query around it is the same for all of its rows.
    """
    constant = {
        arm
        for select in statement.selects
        for node in conjuncts(select.where)
        if select.sources and node.op == "exists" and node.query and not node.query.correlated
        for arm in node.query.arms
    }
    roots = [each.node for arm in statement.query.arms for each in arm.outputs]
    whole = [arm for node in statement.nodes if node.query for arm in node.query.arms]
    whole += [arm for query in statement.queries() for arm in query.arms if query.ordered or arm.distinct]
    roots += [each.node for arm in whole for each in arm.outputs]
    for select in (each for each in statement.selects if each not in constant):
        roots += [*select.where, *select.group, *select.having, *select.order]
        roots += [each for join in select.joins for each in join.conditions]

    def inputs(node: Node) -> Sequence[Node]:
        over = node.aggregation
        return (
            *_inputs(node),
            *(filter(None, [over.filter, *(over.partition or ()), *over.order]) if over else ()),
        )

    return reach(statement, roots, inputs)


def _inputs(node: Node) -> Sequence[Node]:
    if node.source and node.source.recursive and node.source.query:
        return node.source.query.feeds(node.source.columns[fold(node.name)][1])
    return (*node.args, *node.feeds)


def compared_pairs(statement: Statement) -> Iterator[tuple[Node, Node, Node]]:
    """Yield each comparison with two values that it compares; rows are compared item by item."""
    for node in statement.nodes:
        is_call = node.op == "call" and node.name in ("min", "max", "nullif")
        if node.op in COMPARING or is_call:
            for other in node.args[1:]:
                for left, right in item_pairs(statement, node.args[0], other):
                    yield node, left, right


def ordering(comparison: Node, one: Node, other: Node) -> str:
    """Say by which of <, <=, > and >= a comparison tests one of its values against another, if by any."""
    op, args = comparison.op, comparison.args
    if op in ("between", "not between"):
        is_low = args[1] in (one, other)
        op = {"between": ("<=", ">="), "not between": (">", "<")}[op][is_low]
    if op not in _REVERSED or args[0] not in (one, other):
        return ""
    return op if one is args[0] else _REVERSED[op]


def item_pairs(statement: Statement, left: Node, right: Node) -> Iterator[tuple[Node, Node]]:
    if left.op != "row" and not left.query:
        yield left, right
        return
    for lefts, rights in zip(_items(left), _items(right), strict=False):
        statement.budget.spend(3 * len(lefts) * len(rights))
        yield from ((one, other) for one in lefts for other in rights)


def _items(node: Node) -> list[Sequence[Node]]:
    if node.op == "row":
        return [(item,) for item in node.args]
    if node.op == "subquery" and node.query and (width := len(node.query.arms[0].outputs)) > 1:
        return [node.query.feeds(position) for position in range(width)]
    return [(node,)]


def constant_text(statement: Statement, node: Node) -> str | None:
    """Return the text of a string literal, or of literals joined by ||."""
    if node.op != "||":
        return node.value if isinstance(node.value, str) else None
    parts = reach(statement, [node], lambda each: each.args if each.op == "||" else ())
    values = [part.value for part in parts if part.op != "||"]
    return "".join(map(str, values)) if all(isinstance(value, str | int) for value in values) else None


def is_in_subquery(node: Node) -> bool:
    """Whether this is IN or NOT IN on the rows of a subquery."""
    return node.op in ("in", "not in") and len(node.args) == 2 and node.args[1].op == "subquery"
