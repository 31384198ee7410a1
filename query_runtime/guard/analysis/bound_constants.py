"""Parameters that say what an expression means, such as a date's format or the places to round to.

Query builders bind every constant. Read as the literals that they are bound to, these get the same types and
the same verdicts as SQL that spells them out. The text that runs keeps its placeholders.
"""

from collections.abc import Mapping, Sequence

from query_runtime.guard.analysis.time_forms import SERVER_TIMESTAMPS, time_arguments
from query_runtime.guard.tree import Node, Statement
from query_runtime.guard.vocabulary import DATE_FUNCTIONS
from query_runtime.results import Value


def read_as_literals(statement: Statement, values: Mapping[str, Value]) -> None:
    """Note such parameters in the statement, and turn those whose values are given into literals."""
    for node in (*statement.nodes, *statement.idle_nodes):
        for each in _deciding_arguments(node):
            if each.op != "parameter" or each.name in SERVER_TIMESTAMPS:
                continue
            statement.constant_parameters[each.name] = each.name in values
            value = values.get(each.name)
            # A literal has no sign, and only the places of round() are read with one.
            if isinstance(value, str) or (isinstance(value, int) and (value >= 0 or node.name == "round")):
                each.op, each.name, each.value = "literal", "", value


def _deciding_arguments(node: Node) -> Sequence[Node]:
    if node.op == "/" or (node.op == "call" and node.name in ("round", "substr", "substring")):
        return node.args[1:]
    if node.op == "call" and node.name in DATE_FUNCTIONS - {"timediff"}:
        return [*(node.args[:1] if node.name == "strftime" else ()), *time_arguments(node)[1:]]
    return ()
