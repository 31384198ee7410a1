"""Produce the text to run: the caller's own, with a few spans replaced or wrapped."""

from collections import defaultdict
from typing import NamedTuple, Self

from query_runtime.guard.limits import MAX_EDITED_CHARACTERS, too_complex
from query_runtime.guard.tree import Node, Statement
from snapshot_builder.spec.model import quote

Span = tuple[int, int]


class _Wrap(NamedTuple):
    first: int
    last: int
    before: str
    after: str


class Edits:
    """Edits by token. Of two wraps around the same span, the later is the outer."""

    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self._replaced = {first: (last, new) for (first, last), new in sorted(statement.replacements.items())}
        # A CTE's text is met once for each use, and must be edited only once.
        self._wraps: dict[_Wrap, None] = {}
        self._inserted: dict[tuple[int, str], None] = {}
        self._size = 0

    def copy(self) -> Self:
        other = type(self)(self.statement)
        other._replaced, other._wraps, other._inserted = (
            {**self._replaced},
            {**self._wraps},
            {**self._inserted},
        )
        return other

    def wrap(self, span: Node | Span, before: str, after: str) -> None:
        first, last = _span(span)
        self._wraps[_Wrap(first, last, f" {before} ", f" {after} ")] = None
        self._grow(len(before) + len(after))

    def replace(self, tokens: int | Span, new: str) -> None:
        first, last = (tokens, tokens) if isinstance(tokens, int) else tokens
        self._replaced[first] = (last, f" {new} ")

    def insert(self, token: int, new: str) -> None:
        """Put text before a token, outside any wrap that ends or begins there."""
        self._inserted[token, f" {new} "] = None
        self._grow(len(new))

    def text_of(self, span: Node | Span) -> str:
        """Return a span with the edits that lie within it."""
        first, last = _span(span)
        self.statement.budget.spend((last - first + len(self._wraps) + len(self._inserted)) // 4)
        before: dict[int, str] = defaultdict(str)
        after: dict[int, str] = defaultdict(str)
        inside = (each for each in self._wraps if first <= each.first and each.last <= last)
        for each in sorted(inside, key=lambda wrap: wrap.last - wrap.first):
            before[each.first] = each.before + before[each.first]
            after[each.last] += each.after
        for token, new in self._inserted:
            if first < token <= last:
                after[token - 1] += new
        text = self.statement.text
        pieces, copied_to, index = [], text.tokens[first].start, first
        while index <= last:
            end = index
            if index in self._replaced or index in before or index in after:
                end, new = self._replaced.get(index) or (index, text.between(index, index))
                pieces += [text.sql[copied_to : text.tokens[index].start], before[index], new, after[end]]
                copied_to = text.tokens[end].end
            index = end + 1
        return "".join(pieces) + text.sql[copied_to : text.tokens[last].end]

    def sql(self) -> str:
        """Return the statement. Outputs that are named by their text keep that name."""
        text, last = self.statement.text, len(self.statement.text.tokens) - 1
        if not (self._wraps or self._replaced or self._inserted):
            return text.sql[text.tokens[0].start : text.tokens[last].start]
        named, edited = self.copy(), {*self._replaced, *(each.first for each in self._wraps)}
        for node, name in _named_by_text(self.statement).values():
            self.statement.budget.spend((node.last - node.first) // 10)
            if not edited.isdisjoint(range(node.first, node.last + 1)):
                named.wrap(node, "", f"AS {quote(name)}")
        return named.text_of((0, last))

    def _grow(self, characters: int) -> None:
        self._size += characters
        if self._size > MAX_EDITED_CHARACTERS:
            raise too_complex("its arithmetic is too long to check")


def _span(span: Node | Span) -> Span:
    return (span.first, span.last) if isinstance(span, Node) else span


def _named_by_text(statement: Statement) -> dict[int, tuple[Node, str]]:
    """Find the outputs whose name matters and would change with an edit, by their first token."""
    queries = [statement.query, *(source.query for each in statement.selects for source in each.sources)]
    outputs = [output for query in dict.fromkeys(queries) if query for output in query.arms[0].outputs]
    return {each.node.first: (each.node, each.name) for each in outputs if each.named_by_text}
