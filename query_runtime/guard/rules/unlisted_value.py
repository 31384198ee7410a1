"""A literal that a column never has matches no row, or excludes none.

Refused: SELECT count(*) FROM orders WHERE status <> 'canceled'
Instead: SELECT count(*) FROM orders WHERE status <> 'cancelled'
"""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from query_runtime.guard.analysis.collations import NORMAL_FORMS, comparing_collation
from query_runtime.guard.analysis.lineage import compared_pairs
from query_runtime.guard.analysis.listed_values import listed_values
from query_runtime.guard.checked import as_listed
from query_runtime.guard.findings import Finding
from query_runtime.guard.parse.tokens import fold
from query_runtime.guard.tree import Node, Statement
from snapshot_builder.spec.errors import listing, suggestion

_EQUALITIES = ("=", "<>", "is", "is not", "in", "not in")
_LIKE_AS_GLOB = str.maketrans({"%": "*", "_": "?", "*": "[*]", "?": "[?]", "[": "[[]"})


def unlisted_value(statement: Statement) -> Iterator[Finding]:
    for comparison, left, right in compared_pairs(statement):
        for subject, value in ((left, right), (right, left)):
            is_equality = comparison.op in _EQUALITIES or comparison.name == "nullif"
            # `x IS TRUE` tests no value.
            if (
                is_equality
                and (listed := _declared(statement, subject, value))
                and not isinstance(value.value, bool)
            ):
                normal = NORMAL_FORMS.get(comparing_collation(subject, value), fold)
                text, excludes = as_listed(value.value), comparison.op in ("<>", "is not", "not in")
                if normal(text) not in map(normal, listed[1]) and not (
                    excludes and _is_no_word(text, listed[1])
                ):
                    yield _message(statement, comparison, value, *listed)
    escaped = {node.args[0] for node in statement.nodes if node.op == "escape"}
    for node in statement.nodes:
        is_pattern = node.op in ("like", "not like", "glob", "not glob") and node not in escaped
        if is_pattern and (listed := _declared(statement, *node.args)):
            pattern = as_listed(node.args[1].value)
            if node.op.endswith("like"):
                pattern, values = fold(pattern).translate(_LIKE_AS_GLOB), list(map(fold, listed[1]))
            else:
                pattern, values = pattern.replace("[^", "[!"), listed[1]
            if not any(fnmatchcase(each, pattern) for each in values):
                yield _message(statement, node, node.args[1], *listed)


def _is_no_word(text: str, listed: list[str]) -> bool:
    """Whether text is empty, or has punctuation and is like no value. Who excludes that has misnamed none."""
    foreign = set(re.findall(r"[^\w\s./%'-]", text)).difference(*listed)
    return not text or (bool(foreign) and not suggestion(text, listed))


def _declared(statement: Statement, subject: Node, value: Node) -> tuple[str, list[str]] | None:
    found = value.op == "literal" and value.value is not None and listed_values(statement, subject)
    if not found or found[2]:
        return None
    statement.budget.spend(len(found[1]) // 4)
    return found[0], list(found[1])


def _message(statement: Statement, comparison: Node, value: Node, column: str, listed: list[str]) -> str:
    text = as_listed(value.value)[:60]
    return (
        f"In {statement.excerpt(comparison)}, {column} is never {text!r}; "
        f"its values are {listing(listed, 30)}.{suggestion(text, listed)}"
    )
