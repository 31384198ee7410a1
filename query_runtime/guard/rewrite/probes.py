"""Build tests into a copy of a query, so that they meet exactly the rows that the query does."""

import copy
import hashlib
from collections.abc import Mapping

from query_runtime.guard.rewrite.edits import Edits
from query_runtime.guard.tree import Node, Query, Select, Source
from snapshot_builder.spec.model import RESERVED_PREFIX, quote

_AFTER_HAVING = frozenset({"window", "order by", "limit", "union", "union all", "intersect", "except"})
_AFTER_OUTPUTS = _AFTER_HAVING | {"from", "where", "group by", "having"}


class Untestable(Exception):
    """The test cannot be built into this query, which therefore counts as failing it."""


class Probing:
    """Adds one test to `edits`. A row that fails it raises, with the test's number."""

    def __init__(self, plain: Edits, edits: Edits, number: int) -> None:
        self.statement, self.edits = plain.statement, edits
        self.plain, self.refuse = plain, f"refuse({number})"

    def fork(self) -> "Probing":
        other = copy.copy(self)
        other.edits = self.edits.copy()
        return other

    def text_of(self, node: Node) -> str:
        """Return an expression as it runs, in brackets."""
        if self._is_from_star(node):
            if node.source:
                return self.column_of(node.source, node.name)
            return f"coalesce({', '.join(map(self.text_of, node.args))})"
        return f"({self.plain.text_of(node)})"

    def column_of(self, source: Source, name: str) -> str:
        """Name a source's column. A subquery without an alias gets one."""
        if source.alias:
            return column_text(source, name)
        alias = f"{RESERVED_PREFIX}_{source.first}"
        self.edits.wrap((source.first, self.statement.text.closer[source.first]), "", f"AS {alias}")
        return f"{alias}.{quote(name)}"

    def fail_at(self, node: Node, condition: str) -> None:
        """Test a condition wherever an expression is worked out."""
        self.edits.wrap(node, f"CASE WHEN {condition} THEN {self.refuse} ELSE", "END")

    def fail_group(self, select: Select, condition: str, *, kept_only: bool = False) -> None:
        """Test a condition on each group, or only on those that HAVING keeps."""
        if select.having and not kept_only:
            self.fail_at(select.having[0], condition)
            return
        end = self._next_clause(select, _AFTER_HAVING)
        for having in select.having:
            self.edits.wrap(having, "(", ")")
        if not select.having:
            self.edits.insert(end, "HAVING 1")
        self.edits.insert(end, f"AND CASE WHEN {condition} THEN {self.refuse} ELSE 1 END")

    def fail_query(self, query: Query, condition: str) -> None:
        """Test a condition wherever a query is run."""
        if query.recursive:
            raise Untestable
        self.edits.enclose(
            query, "SELECT * FROM (", f") WHERE CASE WHEN {condition} THEN {self.refuse} ELSE 1 END"
        )

    def fail_on_merges(self, query: Query, values: Mapping[Select, str]) -> None:
        """Test whether a query would have other rows if DISTINCT or its operators also saw these values."""
        wider = self.fork()
        wider.add_column(query, values)
        counts = (f"(SELECT count(*) FROM {each.edits.text_of_query(query)})" for each in (self, wider))
        self.fail_query(query, " <> ".join(counts))

    def add_column(self, query: Query, values: Mapping[Select, str]) -> str:
        """Give a query a further column, which no star takes in, and return its name. Other arms get NULL."""
        # Named by its text, so that all uses of a CTE add the same column once.
        text = repr([(arm.first, value) for arm, value in values.items()])
        name = f"{RESERVED_PREFIX}_{hashlib.sha256(text.encode()).hexdigest()[:12]}"
        for arm in query.arms:
            self.edits.insert(
                self._next_clause(arm, _AFTER_OUTPUTS), f", {values.get(arm, 'NULL')} AS {name}"
            )
        if query.names_end is not None:
            self.edits.insert(query.names_end, f", {name}")
        for select in self.statement.selects:
            self.statement.budget.spend(len(select.sources))
            if uses := [each for each in select.sources if each.query and each.query.anchor == query.anchor]:
                # A natural join of two uses would match on the new column too.
                if len(uses) > 1 and any("natural" in self._join_before(each) for each in select.sources):
                    raise Untestable
                self._spell_out_stars(select)
        return name

    def _join_before(self, source: Source) -> str:
        return self.statement.text.tokens[source.first - 1].key

    def _is_from_star(self, node: Node) -> bool:
        return self.statement.text.tokens[node.last].key == "*"

    def _spell_out_stars(self, select: Select) -> None:
        stars: dict[tuple[int, int], list[str]] = {}
        for node, name, *_ in select.outputs:
            if self._is_from_star(node):
                self.statement.budget.spend(2)
                stars.setdefault((node.first, node.last), []).append(f"{self.text_of(node)} AS {quote(name)}")
        for span, columns in stars.items():
            self.edits.replace(span, ", ".join(columns))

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
