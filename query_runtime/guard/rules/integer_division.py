"""SQLite drops the fraction when it divides integers, so that most shares are 0.

Refused: SELECT shipped_qty / ordered_qty FROM order_lines
Instead: SELECT shipped_qty * 1.0 / ordered_qty FROM order_lines
"""

from collections.abc import Iterator, Sequence
from functools import partial

from query_runtime.guard.analysis.affinity import cast_affinity
from query_runtime.guard.analysis.lineage import everything_in, passed_on, reach
from query_runtime.guard.findings import Finding, QueryTest
from query_runtime.guard.rewrite.probes import Probing
from query_runtime.guard.tree import Node, Statement


def integer_division(statement: Statement) -> Iterator[Finding]:
    divisions = [node for node in statement.nodes if node.op == "/" and node.facts.type != "real"]
    meant = {node.args[0] for node in statement.nodes if _drops_fraction(node)} if divisions else set()
    for node in divisions:
        # A literal divisor makes bands or changes a unit. A CAST to DECIMAL asks for a fraction, in vain.
        varies = any(each.source or each.aggregation for each in everything_in(statement, node.args[1:]))
        if node not in meant and (
            varies or any(map(_is_numeric_cast, reach(statement, node.args, _operands)))
        ):
            left, right = map(statement.written, node.args)
            yield QueryTest(
                partial(_fail_on_remainder, node),
                f"{statement.excerpt(node)} divides integers, which drops the fraction. To keep it, write "
                f"`{left} * 1.0 / {right}`. To drop it, write `CAST({left} / {right} AS INTEGER)`.",
            )


def _drops_fraction(node: Node) -> bool:
    if node.op == "cast":
        return cast_affinity(node.name) == "integer"
    return node.op == "call" and node.name in ("floor", "trunc") and len(node.args) == 1


def _operands(node: Node) -> Sequence[Node]:
    return node.args if node.op in ("+", "-", "*", "negate") or node.name == "sum" else passed_on(node)


def _is_numeric_cast(node: Node) -> bool:
    return node.op == "cast" and cast_affinity(node.name) == "numeric"


def _fail_on_remainder(node: Node, probing: Probing) -> None:
    left, right = map(probing.text_of, node.args)
    probing.fail_at(node, f"typeof({left} / {right}) = 'integer' AND {left} % {right} <> 0")
