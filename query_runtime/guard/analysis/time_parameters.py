"""How a datetime must be written to compare rightly with the times that its parameter meets."""

from collections import defaultdict
from typing import Literal, NamedTuple

from query_runtime.guard.analysis.lineage import compared_pairs, ordering
from query_runtime.guard.tree import Node, Statement

Rounding = Literal["up", "down"]
# Among whole days, `day >= noon` is `day >= the next day`, and `day <= noon` is `day <= that day`.
_ROUNDING: dict[str, Rounding] = {">=": "up", "<": "up", "<=": "down", ">": "down"}


class TimeUse(NamedTuple):
    # As in Facts. The form is None for a column of plain text.
    form: str | None
    utc_shift: int | None
    # The way to round a finer time that changes no comparison, if there is one.
    rounding: Rounding | None


def time_uses(statement: Statement) -> dict[str, TimeUse]:
    """Describe the parameters that are compared with times of just one form, or with plain text."""
    forms: dict[str, set[tuple[str | None, int | None]]] = defaultdict(set)
    roundings: dict[Node, set[Rounding | None]] = defaultdict(set)
    parameters = [node for node in statement.nodes if node.op == "parameter"]
    for comparison, left, right in compared_pairs(statement) if parameters else ():
        for one, other in ((left, right), (right, left)):
            if other.op == "parameter" and (one.facts.form or (one.source and one.facts.type == "text")):
                forms[other.name].add((one.facts.form, one.facts.utc_shift))
                roundings[other].add(_ROUNDING.get(ordering(comparison, one, other)))
    ways: dict[str, set[Rounding | None]] = defaultdict(set)
    for node in parameters:
        ways[node.name] |= roundings.get(node, {None})
    return {
        name: TimeUse(*found.pop(), ways[name].pop() if len(ways[name]) == 1 else None)
        for name, found in forms.items()
        if len(found) == 1
    }
