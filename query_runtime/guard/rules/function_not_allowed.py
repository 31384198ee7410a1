"""Only functions whose result depends on the data alone can run.

Refused: SELECT order_id FROM orders WHERE order_id REGEXP '^O1'
Instead: SELECT order_id FROM orders WHERE order_id GLOB 'O1*'
"""

from collections.abc import Iterator

from query_runtime.guard.tree import Statement
from query_runtime.guard.vocabulary import PATTERN_MATCHES
from query_runtime.sandbox.functions import ALLOWED_FUNCTIONS
from snapshot_builder.spec.errors import suggestion


def function_not_allowed(statement: Statement) -> Iterator[str]:
    for node in statement.nodes + statement.idle_nodes:
        if node.op == "call" or node.op in PATTERN_MATCHES or node.op in ("->", "->>"):
            name = node.name or node.op.removeprefix("not ")
            if name not in ALLOWED_FUNCTIONS:
                yield (
                    f"The function in {statement.excerpt(node)} is not available."
                    f"{suggestion(name, ALLOWED_FUNCTIONS)} Use SQLite's text, number, date, aggregate and "
                    "window functions, or local_date, local_month and local_year."
                )
