"""By which collation SQLite compares values. Under any but BINARY, different texts can be equal."""

from collections.abc import Callable, Iterable

from query_runtime.guard.parse.tokens import fold
from query_runtime.guard.tree import Collation, Node

BINARY = "binary"
# Where the parts of an expression disagree, and SQLite's choice may depend on its plan.
UNCERTAIN = "uncertain"
# For each collation, a form in which the texts that it finds equal are the same.
NORMAL_FORMS: dict[str, Callable[[str], str]] = {
    BINARY: str,
    "nocase": fold,
    "rtrim": lambda text: text.rstrip(" "),
}


def derive_collation(node: Node) -> Collation | None:
    """A column's collation passes only through CAST and unary plus, and a written one through anything."""
    if node.op == "collate":
        return Collation(node.name, written=True)
    if node.op in ("alias", "cast", "plus"):
        return (node.feeds or node.args)[0].facts.collation
    if column := node.column:
        return Collation(column.collation or BINARY)
    # The column that a FULL JOIN's USING merges is a call of one token.
    if node.op == "column" or (node.op == "call" and node.first == node.last):
        return Collation(shared_collation(node.feeds or node.args))
    written = [each for each in node.args if each.facts.collation and each.facts.collation.written]
    return Collation(shared_collation(written), written=True) if written else None


def collation_of(node: Node) -> str:
    """Name the collation by which an expression is grouped, sorted and made distinct."""
    return node.facts.collation.name if node.facts.collation else BINARY


def shared_collation(nodes: Iterable[Node]) -> str:
    first, *others = {collation_of(node) for node in nodes} or {BINARY}
    return UNCERTAIN if others else first


def comparing_collation(left: Node, right: Node, *, listed: bool = False) -> str:
    """A written collation outranks a column's, and then the left the right. IN (list) takes the left's."""
    if listed and collation_of(left) != BINARY:
        return collation_of(left)
    stated = [each.facts.collation for each in (left, right) if each.facts.collation]
    return max(stated, key=lambda each: each.written).name if stated else BINARY


def without_collate(node: Node) -> Node:
    while (node := node.unaliased()).op == "collate":
        node = node.args[0]
    return node
