"""Which of a query's own words can come back in its rows."""

import re
from collections.abc import Sequence

from query_runtime.guard.tree import Node, Statement
from query_runtime.guard.vocabulary import DATE_FUNCTIONS, PREDICATES

# Percentages, and the ratios between units of money and of time.
_FACTORS = {2, 7, 12, 24, 60, 365, 365.25, 1440, 3600, 86400, *(10**n for n in range(1, 10)), 0.1, 0.01}
# By function, the arguments that count digits, characters or rows.
_COUNTS = {
    "round": (1,),
    "substr": (1, 2),
    "substring": (1, 2),
    "ntile": (0,),
    "lag": (1,),
    "lead": (1,),
    "nth_value": (1,),
}
# The length of a timestamp's text.
_LARGEST_COUNT = 20
_SEPARATOR = re.compile(r"[ ,;:/|.%()-]{0,3}")
_FORMAT = re.compile(r"(%,?(0?[0-9])?(\.[0-9])?[A-Za-z%]|[ ,:/.TWQZ-]|(?<=-)01|(?<=:)00)*")
_MODIFIER = re.compile(
    r"start of (day|month|year)|weekday [0-6]|unixepoch|now"
    r"|[+-]?([12]?[0-9]|30|60|90|365) (second|minute|hour|day|month|year)s?"
)


def echoed(statement: Statement) -> frozenset[str | None]:
    """Name the parameters that an output is made from. None stands for literals that may have been quoted."""
    found: set[str | None] = set()
    waiting, seen = [output.node for select in statement.selects for output in select.outputs], set()
    while waiting:
        if (node := waiting.pop()) in seen or node.op in PREDICATES:
            continue
        seen.add(node)
        if node.op == "parameter":
            found.add(node.name)
        elif node.op == "literal" and node.value not in (None, 0, 1) and not _fits(_SEPARATOR, node):
            found.add(None)
        waiting += _shown_arguments(node)
    return frozenset(found)


def _shown_arguments(node: Node) -> Sequence[Node]:
    if node.op == "case":
        return [*node.args[1::2], *node.args[-1:]]
    return [each for position, each in enumerate(node.args) if not _is_idiom(node, position, each)]


def _is_idiom(node: Node, position: int, argument: Node) -> bool:
    """Whether an argument is one of the few constants that SQL has in that place whatever the data is."""
    if argument.op == "negate":
        argument = argument.args[0]
    if argument.op != "literal":
        return False
    if node.op in ("*", "/", "%"):
        return argument.value in _FACTORS
    if node.op != "call":
        return False
    if position in _COUNTS.get(node.name, ()):
        return argument.value in range(_LARGEST_COUNT + 1)
    if node.name in ("strftime", "printf", "format") and position == 0:
        return _fits(_FORMAT, argument)
    return node.name in DATE_FUNCTIONS and _fits(_MODIFIER, argument)


def _fits(pattern: re.Pattern[str], literal: Node) -> bool:
    return isinstance(literal.value, str) and bool(pattern.fullmatch(literal.value))
