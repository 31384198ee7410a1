"""In arithmetic SQLite reads text up to its first odd character: '1,250.00' is 1, and 'n/a' is 0.

Refused: SELECT sum(receipt) FROM payments
Instead: SELECT sum(amount) FROM payments
"""

from collections.abc import Iterator
from functools import partial

from query_runtime.guard.analysis.lineage import alternatives
from query_runtime.guard.findings import Finding, QueryTest
from query_runtime.guard.rewrite.probes import Probing
from query_runtime.guard.tree import Node, Statement
from query_runtime.guard.vocabulary import ARITHMETIC, SUMS


def text_as_number(statement: Statement) -> Iterator[Finding]:
    for node in statement.nodes:
        is_call = node.op == "call" and (node.name in SUMS or node.name in ("abs", "round", "median"))
        for operand in node.args[:1] if is_call else node.args if node.op in ARITHMETIC else ():
            # A time is left to timestamp_format.
            if operand.facts.type not in ("text", None) or operand.facts.form:
                continue
            columns = (each for each in alternatives(statement, operand) if each.column)
            if text := next((each for each in columns if each.facts.type in ("text", None)), None):
                value = statement.written(operand)
                yield QueryTest(
                    partial(_fail_on_text, operand, is_total=node.name in ("sum", "total")),
                    f"{statement.excerpt(node)} meets text in {text.label} that is not a number, and SQLite would take "
                    f"its first digits, or zero. List that text with `WHERE {value} <> CAST({value} AS NUMERIC)`. Then "
                    "mend it with replace(), or leave it out.",
                )


def _fail_on_text(operand: Node, probing: Probing, *, is_total: bool) -> None:
    value = probing.text_of(operand)
    # The comparison converts text only if all of it is a number. Empty text adds nothing to a total.
    is_odd = f"typeof({value}) = 'text' AND {value} <> CAST({value} AS NUMERIC)"
    probing.fail_at(operand, f"{is_odd} AND {value} <> ''" if is_total else is_odd)
