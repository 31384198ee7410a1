"""Which of a query's own words can come back in its rows."""

from query_runtime.guard.tree import Statement
from query_runtime.guard.vocabulary import PREDICATES


def echoed(statement: Statement) -> frozenset[str | None]:
    """Name the parameters that an output is made from. None stands for literals, other than 0, 1 and ''."""
    found: set[str | None] = set()
    waiting, seen = [output.node for select in statement.selects for output in select.outputs], set()
    while waiting:
        if (node := waiting.pop()) in seen or node.op in PREDICATES:
            continue
        seen.add(node)
        if node.op == "parameter" or (node.op == "literal" and node.value not in (None, 0, 1, "")):
            found.add(node.name if node.op == "parameter" else None)
        waiting += [*node.args[1::2], *node.args[-1:]] if node.op == "case" else node.args
    return frozenset(found)
