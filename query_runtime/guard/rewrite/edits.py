"""Produce the text to run: the caller's own, with a few spans replaced or wrapped."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple, Self

from query_runtime.guard.limits import MAX_EDITED_CHARACTERS, too_complex
from query_runtime.guard.tree import Node, Query, Statement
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
        self._enclosures: dict[_Wrap, None] = {}
        self._size = 0

    def copy(self) -> Self:
        other = type(self)(self.statement)
        self.statement.budget.spend((len(self._wraps) + len(self._inserted)) // 20)
        other._replaced, other._wraps = {**self._replaced}, {**self._wraps}
        other._inserted, other._enclosures = {**self._inserted}, {**self._enclosures}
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

    def enclose(self, query: Query, before: str, after: str) -> None:
        """Wrap a whole query, within its brackets and outside every edit of its clauses."""
        self._enclosures[_Wrap(*self._body(query), f" {before} ", f" {after} ")] = None
        self._grow(len(before) + len(after))

    def text_of(self, span: Node | Span) -> str:
        """Return a span with the edits that lie within it."""
        return self._edited(*_span(span), is_query=False)

    def text_of_query(self, query: Query) -> str:
        """Return a query in brackets, without what encloses it or is wrapped around them."""
        return f"({self._edited(*self._body(query), is_query=True)})"

    def _body(self, query: Query) -> Span:
        text = self.statement.text
        if query is self.statement.query:
            return 0, len(text.tokens) - 2
        opener = text.opener[query.anchor]
        return opener + 1, text.closer[opener] - 1

    def _edited(self, first: int, last: int, *, is_query: bool) -> str:
        self.statement.budget.spend((last - first + len(self._wraps) + len(self._inserted)) // 4)
        before: dict[int, str] = defaultdict(str)
        after: dict[int, str] = defaultdict(str)

        def apply(wraps: Iterable[_Wrap]) -> None:
            inside = (each for each in wraps if first <= each.first and each.last <= last)
            for each in sorted(inside, key=lambda wrap: wrap.last - wrap.first):
                before[each.first] = each.before + before[each.first]
                after[each.last] += each.after

        apply(self._wraps)
        for token, new in self._inserted:
            if first < token <= last + is_query:
                after[token - 1] += new
        apply(each for each in self._enclosures if not (is_query and each[:2] == (first, last)))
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
        if not (self._wraps or self._replaced or self._inserted or self._enclosures):
            return text.sql[text.tokens[0].start : text.tokens[last].start]
        named, edited = self.copy(), {*self._replaced}
        edited.update(each.first for each in (*self._wraps, *self._enclosures))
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
    outputs = [output for query in statement.queries() for output in query.arms[0].outputs]
    return {each.node.first: (each.node, each.name) for each in outputs if each.named_by_text}
