"""What a condition needs in order to hold: columns that are not NULL, and sources that have a row."""

from query_runtime.guard.parse.keywords import words
from query_runtime.guard.tree import Join, Node, Select, Source, Statement
from query_runtime.guard.vocabulary import (
    ARITHMETIC,
    COMPARISONS,
    DATE_FUNCTIONS,
    LOCAL_FUNCTIONS,
    PATTERN_MATCHES,
)

_STRICT_COMPARISONS = COMPARISONS - {"is", "is not"}
_NULL_REJECTING = _STRICT_COMPARISONS | {"in", "between", "like", "glob"}
# Each is NULL if any operand is.
_STRICT_OPERATORS = _STRICT_COMPARISONS | ARITHMETIC | PATTERN_MATCHES | words("|| % cast collate plus not")
# Each is NULL if its first operand is.
_STRICT_TESTS = frozenset({"in", "not in", "between", "not between"})
_STRICT_FUNCTIONS = (
    DATE_FUNCTIONS | LOCAL_FUNCTIONS | words("abs round lower upper trim substr length instr replace")
)


def tested_for_null(condition: Node, op: str) -> Node | None:
    """Return the x of `x IS NULL` or of `x IS NOT NULL`, whichever `op` names."""
    is_test = condition.op == op and condition.args[1].op == "literal" and condition.args[1].value is None
    return condition.args[0].unaliased() if is_test else None


def null_rejected(condition: Node) -> list[Node]:
    """List the columns that cannot be NULL where a condition holds."""
    if condition.op in _NULL_REJECTING:
        tested = [each.unaliased() for each in condition.args[: 2 if condition.op in COMPARISONS else 1]]
        return [node for node in tested if node.source]
    node = tested_for_null(condition, "is not")
    return [node] if node and node.source else []


def required_sources(statement: Statement) -> dict[Source, set[Select | Join]]:
    """Map each source to the WHERE clauses and inner joins that fail without a row of it."""
    nothing: frozenset[Source] = frozenset()
    # For each expression, the sources whose absence makes it NULL, and those that make it NULL or false.
    null: dict[Node, frozenset[Source]] = {}
    untrue: dict[Node, frozenset[Source]] = {}
    for node in statement.nodes:
        own = [node.source] if node.source else []
        null[node] = untrue[node] = nothing.union(
            own, *(null.get(each, nothing) for each in _strict_inputs(node))
        )
        if node.op in ("and", "or"):
            left, right = (untrue[each] for each in node.args)
            untrue[node] = left | right if node.op == "and" else left & right
        elif tested := tested_for_null(node, "is not"):
            untrue[node] = null[tested]
        statement.budget.spend(3 + len(untrue[node]))
    required: dict[Source, set[Select | Join]] = {}
    for select in statement.selects:
        outer = set(select.enclosing())
        for place, conditions in filters_of(select):
            for source in nothing.union(*(untrue.get(each, nothing) for each in conditions)):
                if source.select not in outer:
                    required.setdefault(source, set()).add(place)
    return required


def filters_of(select: Select) -> list[tuple[Select | Join, list[Node]]]:
    """List the conditions that drop rows, by where they stand: in WHERE, or in an inner join."""
    return [
        (select, select.where),
        *((join, join.conditions) for join in select.joins if join.kind == "inner"),
    ]


def _strict_inputs(node: Node) -> list[Node]:
    if node.op in _STRICT_OPERATORS or (node.op == "call" and node.name in _STRICT_FUNCTIONS):
        return list(node.args)
    if node.op in _STRICT_TESTS:
        return [node.args[0]]
    return list(node.feeds) if len(node.feeds) == 1 else []
