"""Text of no stated form that is read as a date. SQLite makes NULL of any other form, or sorts it wrongly."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from query_runtime.ask.assumptions.verdict import UNTESTED, Read, Verdict, rows_where
from query_runtime.ask.period_phrases import MONTHS
from query_runtime.guard.analysis.equalities import texts_read_as_dates
from query_runtime.guard.tree import Statement
from query_runtime.results import Assumption

_ISO = "9999-99-99*".replace("9", "[0-9]")
_MOST_SAMPLED, _MOST_FORMS = 1000, 6


def form_verdicts(statement: Statement, params: Mapping[str, Any], read: Read) -> Iterator[Verdict]:
    for side in texts_read_as_dates(statement, params):
        table, known, is_iso = (
            statement.catalog.sql_name(side.table),
            f"trim({side.sql}) <> ''",
            f"{side.sql} GLOB '{_ISO}'",
        )
        counts = rows_where([known, is_iso], table, read)
        found = f"{counts[1]:,} of its {counts[0]:,} values have that form." if counts else UNTESTED
        holds = bool(counts and counts[0] == counts[1])
        if counts and not holds:
            sql = f"SELECT DISTINCT substr({side.sql}, 1, 40) FROM {table} WHERE {known} AND NOT {is_iso}"
            found += _described([str(value) for (value,) in read(f"{sql} LIMIT {_MOST_SAMPLED}") or ()])
        yield Verdict(
            Assumption(kind="form", message=f"{side.label} is read as YYYY-MM-DD: {found}", holds=holds)
        )


def _described(values: Sequence[str]) -> str:
    """Give the forms of some values, and what tells a day from a month, but none of their digits or words."""

    def masked(word: re.Match[str]) -> str:
        return ("Month" if len(word[0]) > 3 else "Mon") if word[0].lower() in MONTHS else "word"

    forms = Counter(
        re.sub(r"[^ -~]", "?", re.sub(r"\d", "9", re.sub(r"[^\W\d]+", masked, each))) for each in values
    )
    listed = ", ".join(repr(form) for form, _ in forms.most_common(_MOST_FORMS))
    text = f" The others' commonest forms, with 9 for a digit: {listed}." if forms else ""
    if pairs := [found.groups() for each in values if (found := re.match(r"\s*(\d\d?)\W(\d\d?)\W", each))]:
        first, second = (sum(int(each) > 12 for each in numbers) for numbers in zip(*pairs, strict=True))
        text += f" The first number is above 12 in {first:,} of them, and the second in {second:,}."
    return text
