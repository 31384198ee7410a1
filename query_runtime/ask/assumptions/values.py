"""Filter values: does any row have them, and does none have them in another spelling?"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import starmap
from typing import Any

from query_runtime.ask.assumptions.verdict import UNTESTED, Read, Verdict, rows_where
from query_runtime.guard.analysis.equalities import Filter, as_literal, filters, grouped_texts
from query_runtime.guard.tree import Statement
from query_runtime.results import Assumption
from snapshot_builder.spec.errors import counted

_VALUES_PER_QUERY = 100
# The filters that look for one thing, each with its spelling of it.
_Tested = list[tuple[Filter, str | int]]


def value_verdicts(
    statement: Statement, params: Mapping[str, Any], spellings: Mapping[str, Sequence[Any]], read: Read
) -> Iterator[Verdict]:
    """Of the `spellings` that the model gives for one thing, any may be the right one."""
    things = {_folded(each): f"\0{name}" for name, listed in spellings.items() for each in listed}
    by_table: dict[str, dict[tuple[str, str], _Tested]] = {}
    for each in filters(statement):
        value: Any = params.get(each.value.name) if each.value.op == "parameter" else each.value.value
        if _may_be_a_code(each, value):
            key = each.side.column, things.get(_folded(value), _folded(value))
            by_table.setdefault(each.side.table, {}).setdefault(key, []).append((each, value))
    for table, tests in by_table.items():
        listed = list(tests.values())
        for at in range(0, len(listed), _VALUES_PER_QUERY):
            yield from _verdicts(statement.catalog.sql_name(table), listed[at : at + _VALUES_PER_QUERY], read)


def _folded(value: object) -> str:
    return str(value).strip().lower()


def spelling_verdicts(statement: Statement, read: Read) -> Iterator[Verdict]:
    """Groups by exact text are a right answer, but the caller should know if spellings divide them."""
    for side in grouped_texts(statement):
        table = statement.catalog.sql_name(side.table)
        rows = read(
            f"SELECT count(DISTINCT {side.sql}), count(DISTINCT lower(trim({side.sql}))) FROM {table}"
        )
        if rows and (counts := rows[0])[0] > counts[1]:
            message = (
                f"Each spelling in {side.label} counts apart: it has {counts[0]:,} different values, or {counts[1]:,} "
                "apart from letter case and outer spaces."
            )
            yield Verdict(Assumption(kind="value", message=message))


def _may_be_a_code(tested: Filter, value: object) -> bool:
    """To test for empty text, zero or an amount that no row has, or to leave out a number, is no mistake."""
    if type(value) is int:
        table = tested.side.source.table
        return bool(value) and not (
            tested.is_negated or (table and table.columns[tested.side.column].measure)
        )
    return isinstance(value, str) and bool(value.strip())


def _conditions(tested: Filter, value: str | int) -> tuple[str, str, str]:
    """Return the filter; the same apart from case and outer spaces; and the value as part of a longer one."""
    own, literal, operator = tested.side.sql, as_literal(value), tested.test.split()[0]
    test = f"{own} {tested.test.format(literal)}"
    if not isinstance(value, str):
        return test, test, test
    within = f"instr(lower({own}), lower(trim({literal})))" if operator == "=" else test
    return test, f"lower(trim({own})) {operator} lower(trim({literal})) OR {test}", within


def _verdicts(table: str, tests: Sequence[_Tested], read: Read) -> Iterator[Verdict]:
    conditions = [
        " OR ".join(dict.fromkeys(alike))
        for own in tests
        for alike in zip(*starmap(_conditions, own), strict=True)
    ]
    counts = rows_where(conditions, table, read)
    for at, own in enumerate(tests):
        side, value = own[0][0].side, str(own[0][1])
        shown = (f"{each.side.label} {each.test.format(as_literal(one)[:200])}" for each, one in own)
        condition = " OR ".join(dict.fromkeys(shown))
        exact, alike, within = counts[3 * at : 3 * at + 3] if counts else (0, 0, 0)
        found = f"It holds in {counted(exact, 'row')}." if exact else "It holds in no row."
        if alike > exact:
            found += f" Apart from letter case and outer spaces, it holds in {counted(alike, 'row')}."
        elif within and not exact:
            found += f" The text is part of the value in {counted(within, 'row')}."
        holds = bool(exact) and alike == exact
        message = f"{condition}: {found if counts else UNTESTED}"
        yield Verdict(
            Assumption(kind="value", message=message, holds=holds, definition=condition),
            None if holds else (side.table, side.column),
            value,
            is_like_none=not (alike or within),
        )
