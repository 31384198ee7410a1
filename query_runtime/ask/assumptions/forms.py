"""Text of no stated form that is read as a date. SQLite makes NULL of any other form, or sorts it wrongly."""

from collections.abc import Iterator, Mapping
from typing import Any

from query_runtime.ask.assumptions.verdict import UNTESTED, Count, Verdict, rows_where
from query_runtime.guard.analysis.equalities import texts_read_as_dates
from query_runtime.guard.tree import Statement
from query_runtime.results import Assumption

_ISO = "9999-99-99"
_YEAR_FIRST = ("9999/99/99", "9999.99.99", "99999999")
_YEAR_LAST = ("99/99/9999", "9/9/9999", "9/99/9999", "99/9/9999", "99.99.9999", "99-99-9999")


def form_verdicts(statement: Statement, params: Mapping[str, Any], count: Count) -> Iterator[Verdict]:
    for side in texts_read_as_dates(statement, params):
        own, forms = side.sql, (_ISO, *_YEAR_FIRST, *_YEAR_LAST)
        like = {form: f"{own} GLOB '{form.replace('9', '[0-9]')}*'" for form in forms}
        year_last = " OR ".join(like[form] for form in _YEAR_LAST)
        numbers = (own, f"substr(ltrim({own}, '0123456789'), 2)")
        above_12 = [f"CASE WHEN {year_last} THEN CAST({each} AS INTEGER) > 12 END" for each in numbers]
        counts = rows_where(
            [f"trim({own}) <> ''", *above_12, *like.values()], statement.catalog.sql_name(side.table), count
        )
        found, holds = UNTESTED, False
        if counts:
            known, first, second, iso, *others = counts
            found, holds = f"{iso:,} of its {known:,} values have that form.", iso == known
            found += "".join(
                f" {n:,} start like {form}." for form, n in zip(forms[1:], others, strict=True) if n
            )
            if any(others[len(_YEAR_FIRST) :]):
                found += f" The first number is above 12 in {first:,}, and the second in {second:,}."
        yield Verdict(
            Assumption(kind="form", message=f"{side.label} is read as YYYY-MM-DD: {found}", holds=holds)
        )
