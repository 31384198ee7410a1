"""Filter values: does any row have them, and does none have them in another spelling?"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from query_runtime.ask.assumptions.verdict import UNTESTED, Count, Verdict, rows_where
from query_runtime.guard.analysis.equalities import Filter, as_literal, filters, grouped_texts
from query_runtime.guard.tree import Statement
from query_runtime.results import Assumption
from snapshot_builder.spec.errors import counted

_VALUES_PER_QUERY = 100
# A filter, and the spellings of one value that the query tests for with it.
_Tested = tuple[Filter, list[str | int]]


def value_verdicts(statement: Statement, params: Mapping[str, Any], count: Count) -> Iterator[Verdict]:
    by_table: dict[str, dict[tuple[str, str, str], _Tested]] = {}
    for each in filters(statement):
        value: Any = params.get(each.value.name) if each.value.op == "parameter" else each.value.value
        if _may_be_a_code(each, value):
            key = each.side.sql, each.test, str(value).strip().lower()
            spellings = by_table.setdefault(each.side.table, {}).setdefault(key, (each, []))[1]
            spellings += {value}.difference(spellings)
    for table, tests in by_table.items():
        listed = list(tests.values())
        for at in range(0, len(listed), _VALUES_PER_QUERY):
            yield from _verdicts(
                statement.catalog.sql_name(table), listed[at : at + _VALUES_PER_QUERY], count
            )


def spelling_verdicts(statement: Statement, count: Count) -> Iterator[Verdict]:
    """Groups by exact text are a right answer, but the caller should know if spellings divide them."""
    for side in grouped_texts(statement):
        table = statement.catalog.sql_name(side.table)
        counts = count(
            f"SELECT count(DISTINCT {side.sql}), count(DISTINCT lower(trim({side.sql}))) FROM {table}"
        )
        if counts and counts[0] > counts[1]:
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


def _verdicts(table: str, tests: Sequence[_Tested], count: Count) -> Iterator[Verdict]:
    conditions = []
    for each, spellings in tests:
        own, literal = each.side.sql, as_literal(spellings[0])
        test = " OR ".join(f"{own} {each.test.format(as_literal(value))}" for value in spellings)
        operator, is_text = each.test.split()[0], isinstance(spellings[0], str)
        conditions += [
            test,
            f"lower(trim({own})) {operator} lower(trim({literal})) OR {test}" if is_text else test,
            f"instr(lower({own}), lower(trim({literal})))" if is_text and operator == "=" else test,
        ]
    counts = rows_where(conditions, table, count)
    for at, (each, spellings) in enumerate(tests):
        condition = " OR ".join(
            f"{each.side.label} {each.test.format(as_literal(one)[:200])}" for one in spellings
        )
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
            None if holds else (each.side.table, each.side.column),
            None if alike or within else str(spellings[0]),
        )
