"""An answer that depends on chance could not be replayed.

Refused: SELECT order_id FROM orders ORDER BY random() LIMIT 3
Instead: SELECT order_id FROM orders ORDER BY order_id LIMIT 3
"""

from collections.abc import Iterator

from query_runtime.guard.parse.keywords import words
from query_runtime.guard.tree import Statement

_CHANCE_FUNCTIONS = words("random randomblob")


def chance(statement: Statement) -> Iterator[str]:
    for node in statement.all_calls(_CHANCE_FUNCTIONS):
        yield (
            f"{statement.excerpt(node)} depends on chance, so the answer could not be replayed. "
            "For a sample, order by a key and use LIMIT."
        )
