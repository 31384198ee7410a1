"""Produce the text to run: the caller's own, with a few spans replaced or wrapped."""

from functools import partial

from query_runtime.guard.limits import MAX_EDITED_CHARACTERS, too_complex
from query_runtime.guard.rewrite.microseconds import WIDENING
from query_runtime.guard.tree import Node, Statement
from snapshot_builder.spec.model import quote

# abs() is the one scalar function that raises SQLite's "integer overflow". It runs only if its branch does.
_RAISE_OVERFLOW = "abs(-9223372036854775807 - 1)"

Span = tuple[int, int]


def edited_sql(statement: Statement, overflow_checks: dict[Span, list[Node]]) -> str:
    """Apply the replacements, widen timestamps, and wrap each checked span in a test of its type.

    A span overflowed if it is real although its listed operands are integers. The test repeats the span
    without the checks inside it, so the text grows with the square of the nesting, at worst.
    """
    text, last = statement.text, len(statement.text.tokens) - 1
    replaced = {first: (end, new) for (first, end), new in sorted(statement.replacements.items())}
    widened_before: dict[int, str] = {}
    widened_after: dict[int, str] = {}
    for first, end in {(node.first, node.last) for node in statement.widened}:
        widened_before[first] = widened_before.get(first, "") + WIDENING[0]
        widened_after[end] = widened_after.get(end, "") + WIDENING[1]
    unchecked = partial(_render, statement, replaced=replaced, before=widened_before, after=widened_after)
    before: dict[int, str] = {}
    after: dict[int, str] = {}
    size = 0
    # Outer spans first.
    for (first, end), operands in sorted(overflow_checks.items(), key=lambda item: (item[0][0], -item[0][1])):
        tests = [f"typeof({unchecked(first, end)}) = 'real'"]
        # Adding zero converts text as the operator itself does.
        tests += [f"typeof(({unchecked(each.first, each.last)}) + 0) = 'integer'" for each in operands]
        opening = f" CASE WHEN {' AND '.join(tests)} THEN {_RAISE_OVERFLOW} ELSE "
        before[first] = before.get(first, "") + opening
        after[end] = " END " + after.get(end, "")
        if (size := size + len(opening)) > MAX_EDITED_CHARACTERS:
            raise too_complex("its arithmetic is too long to check for overflow")
    # A timestamp is never arithmetic, so where both begin or end at one token, it is the inner.
    before |= {at: before.get(at, "") + opening for at, opening in widened_before.items()}
    after |= {at: closing + after.get(at, "") for at, closing in widened_after.items()}
    if not before and not replaced:
        return text.sql[text.tokens[0].start : text.tokens[last].start]
    edited = {*before, *replaced}
    for node, name in _named_by_text(statement).values():
        statement.budget.spend((node.last - node.first) // 10)
        if not edited.isdisjoint(range(node.first, node.last + 1)):
            after[node.last] = f"{after.get(node.last, '')} AS {quote(name)} "
    return _render(statement, 0, last, replaced, before, after)


def _named_by_text(statement: Statement) -> dict[int, tuple[Node, str]]:
    """Find the outputs whose name matters and would change with an edit, by their first token."""
    queries = [statement.query, *(source.query for each in statement.selects for source in each.sources)]
    outputs = [output for query in dict.fromkeys(queries) if query for output in query.arms[0].outputs]
    return {each.node.first: (each.node, each.name) for each in outputs if each.named_by_text}


def _render(
    statement: Statement,
    first: int,
    last: int,
    replaced: dict[int, tuple[int, str]],
    before: dict[int, str],
    after: dict[int, str],
) -> str:
    sql, tokens = statement.text.sql, statement.text.tokens
    statement.budget.spend((last - first) // 4)
    pieces, copied_to, index = [], tokens[first].start, first
    while index <= last:
        end = index
        if index in replaced or index in before or index in after:
            end, new = replaced.get(index) or (index, statement.text.between(index, index))
            pieces += [sql[copied_to : tokens[index].start], before.get(index, ""), new, after.get(end, "")]
            copied_to = tokens[end].end
        index = end + 1
    return "".join(pieces) + sql[copied_to : tokens[last].end]
