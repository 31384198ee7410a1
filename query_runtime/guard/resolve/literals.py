"""Literals and parameters, and the double-quoted words that SQLite would read as strings."""

from contextlib import suppress
from decimal import Decimal, InvalidOperation

from query_runtime.guard.analysis.affinity import reads_as_number
from query_runtime.guard.analysis.lineage import alternatives, everything_in
from query_runtime.guard.parse.tokens import SqlText
from query_runtime.guard.resolve import scopes
from query_runtime.guard.tree import Node, Statement
from snapshot_builder.spec.fields import NUMBER_TYPES
from snapshot_builder.spec.model import INT64_MAX, literal


def read_literal(text: SqlText, index: int) -> Node:
    token, node = text.tokens[index], Node("literal", index, index)
    if token.kind == "parameter":
        node.op, node.name = "parameter", token.text
    elif token.kind == "blob":
        node.value = bytes.fromhex(token.text[2:-1])
    elif token.kind == "number":
        digits = token.text.replace("_", "").lower()
        if digits.startswith("0x"):
            if (value := int(digits, 16)) >= 2**64:
                raise text.syntax_error(token, "A hexadecimal number has at most 64 bits.")
            node.value = value if value <= INT64_MAX else value - 2**64
        elif digits.isdigit():
            # Python refuses thousands of digits, and 30 are enough to be beyond 64 bits.
            node.value = int(digits.lstrip("0")[:30] or "0")
        else:
            node.value = float(digits)
            with suppress(InvalidOperation):
                node.digits = Decimal(digits)
    return node


def read_quoted_value(
    statement: Statement, scope: scopes.Scope, index: int, other: Node | None
) -> Node | None:
    """Read a double-quoted word that names nothing as a string, if it is plainly a value for `other`."""
    if other is None or not statement.text.is_double_quoted(index):
        return None
    if not any(node.op == "column" or node.aggregation for node in everything_in(statement, [other])):
        return None
    value = statement.text.tokens[index].text
    columns = [column for node in alternatives(statement, other) if (column := node.column)]
    if not any(value in (column.values or ()) for column in columns):
        scopes.refuse_hidden_column(statement, list(statement.reads), index, index)
        numeric = columns and all(column.type in NUMBER_TYPES for column in columns)
        if (numeric and value and not reads_as_number(value)) or scopes.resembles_a_column(
            statement, scope, value
        ):
            return None
    statement.replacements[index, index] = literal(value)
    return statement.add(Node("literal", index, index, value=value))
