"""When SQLite converts between numbers and text to compare them."""

import re

from query_runtime.guard.tree import Node
from query_runtime.guard.vocabulary import ARITHMETIC, NUMBERS, TEXTS

_NUMBER = re.compile(r"\s*[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?\s*")


def reads_as_number(value: object) -> bool:
    """Whether this is text that a numeric column would convert."""
    return isinstance(value, str) and _NUMBER.fullmatch(value) is not None


def cast_affinity(type_name: str) -> str:
    """Apply SQLite's rules for the name of a type, under which DATE and DECIMAL are both "numeric"."""
    rules = (("integer", "int"), ("text", "char clob text"), ("blob", "blob"), ("real", "real floa doub"))
    matches = (name for name, parts in rules if any(part in type_name for part in parts.split()))
    return next(matches, "numeric")


def is_number(node: Node) -> bool:
    while len(node.feeds) == 1:
        node = node.feeds[0]
    if node.op == "cast":
        return cast_affinity(node.name) not in ("text", "blob")
    return node.facts.type in NUMBERS or node.op in ARITHMETIC


def meets_text_unconverted(comparison: Node, left: Node, right: Node) -> bool:
    """Whether a number is compared with text, and neither is converted to the other's type."""
    is_mixed = (is_number(left) and right.facts.type in TEXTS) or (
        left.facts.type in TEXTS and is_number(right)
    )
    if not is_mixed or comparison.op == "call":
        return is_mixed
    is_listed = comparison.op in ("in", "not in") and not comparison.args[1].query
    return not (_has_affinity(left) or (_has_affinity(right) and not is_listed))


def _has_affinity(node: Node) -> bool:
    """Only a table's typed column and a CAST have one, and they keep it through subqueries."""
    while node.feeds or node.op == "collate":
        node = (node.feeds or node.args)[0]
    return node.op == "cast" or (node.column is not None and node.column.type != "any")
