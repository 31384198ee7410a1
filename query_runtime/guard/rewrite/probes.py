"""Build tests into a copy of a query, so that they meet exactly the rows that the query does."""

import copy

from query_runtime.guard.rewrite.edits import Edits
from query_runtime.guard.tree import Node, Select, Source
from snapshot_builder.spec.model import quote

_AFTER_HAVING = frozenset({"window", "order by", "limit", "union", "union all", "intersect", "except"})
_AFTER_OUTPUTS = _AFTER_HAVING | {"from", "where", "group by", "having"}


class Untestable(Exception):
    """The test cannot be built into this query, which therefore counts as failing it."""


class Probing:
    """Adds one test to `edits`. A row that fails it raises, with the test's number."""

    def __init__(self, plain: Edits, edits: Edits, number: int) -> None:
        self.statement, self.edits = plain.statement, edits
        self._plain, self.refuse = plain, f"refuse({number})"

    def fork(self) -> "Probing":
        other = copy.copy(self)
        other.edits = self.edits.copy()
        return other

    def text_of(self, node: Node) -> str:
        """Return an expression as it runs, in brackets."""
        if node.source and self.statement.text.tokens[node.last].key == "*":
            return column_text(node.source, node.name)
        return f"({self._plain.text_of(node)})"

    def fail_at(self, node: Node, condition: str) -> None:
        """Test a condition wherever an expression is worked out."""
        self.edits.wrap(node, f"CASE WHEN {condition} THEN {self.refuse} ELSE", "END")

    def fail_group(self, select: Select, condition: str) -> None:
        """Test a condition on each group that HAVING keeps."""
        end = self._next_clause(select, _AFTER_HAVING)
        for having in select.having:
            self.edits.wrap(having, "(", ")")
        if not select.having:
            self.edits.insert(end, "HAVING 1")
        self.edits.insert(end, f"AND CASE WHEN {condition} THEN {self.refuse} ELSE 1 END")

    def add_output(self, select: Select, output: str) -> None:
        self.edits.insert(self._next_clause(select, _AFTER_OUTPUTS), f", {output}")

    def _next_clause(self, select: Select, clauses: frozenset[str]) -> int:
        if (at := select.first) is None:
            raise Untestable
        text = self.statement.text
        while not (
            (token := text.tokens[at]).kind == "end"
            or token.key == ")"
            or (token.kind != "name" and token.key in clauses)
        ):
            self.statement.budget.spend(1)
            at = text.closer.get(at, at) + 1
        return at


def column_text(source: Source, name: str) -> str:
    return ".".join(map(quote, (*filter(None, (source.database, source.alias)), name)))


def has_several_values(value: str) -> str:
    """Return a condition on a group, in which NULL is a value too."""
    return f"count(DISTINCT {value}) + (count({value}) < count(*)) > 1"
