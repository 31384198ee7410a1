"""A numeric column takes '20' for 20. A column of type `any` does not, whatever it was at its source.

Refused: SELECT count(*) FROM payments WHERE memo > '20'
Instead: SELECT count(*) FROM payments WHERE memo > 20
"""

from collections.abc import Iterator

from query_runtime.guard.analysis.affinity import reads_as_number
from query_runtime.guard.analysis.lineage import alternatives, compared_pairs, constant_text
from query_runtime.guard.findings import Finding, ValueCheck
from query_runtime.guard.tree import Node, Statement


def number_as_text(statement: Statement) -> Iterator[Finding]:
    if not any(node.column and node.column.type == "any" for node in statement.nodes):
        return
    for comparison, left, right in compared_pairs(statement):
        for one, other in ((left, right), (right, left)) if comparison.op != "call" else ():
            mixed = [
                each for each in alternatives(statement, one) if each.column and each.column.type == "any"
            ]
            for value in alternatives(statement, other) if mixed else ():
                if value.op == "parameter" and value.facts.type is None:
                    message = f"With this :{value.name}, {_message(statement, comparison, mixed[0], value)}"
                    yield ValueCheck(value.name, reads_as_number, message)
                elif _may_spell_a_number(statement, value):
                    yield _message(statement, comparison, mixed[0], value)


def _may_spell_a_number(statement: Statement, node: Node) -> bool:
    # A CAST says that text is meant.
    if node.facts.type != "text" or node.op == "cast":
        return False
    text = constant_text(statement, node)
    sample = node.facts.form if text is None else text
    return sample is None or reads_as_number(sample)


def _message(statement: Statement, comparison: Node, mixed: Node, value: Node) -> str:
    written = statement.excerpt(value)
    number = str(value.value).strip() if value.op == "literal" else f"CAST({written} AS NUMERIC)"
    return (
        f"{statement.excerpt(comparison)} compares {mixed.label} with text. That column has the type any, so "
        f"its numbers equal no text and are less than all text. For the number, write {number}. For the text, "
        f"write CAST({written} AS TEXT)."
    )
