"""Whether rows answer a question. Both sides are judged by this alone."""

import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import combinations

from benchmarks.ask_trial.questions import Question
from query_runtime.evals.comparison import Rules, difference
from query_runtime.evals.matching import Row, Tolerance
from query_runtime.results import Value

# Enough for rounding to two places, and too little for a cent.
_TOLERANCE = Tolerance(absolute=0.0051)
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")

Rows = Sequence[Sequence[Value]]


def is_right(question: Question, gold: Rows, rows: Rows) -> bool:
    expected, found = _plain(gold), _plain(rows)
    shapes = [expected]
    if question.kind == "period" and 1 in (len(expected), len(expected[0])):
        # The figures of several periods may stand side by side, or one below the other.
        shapes.append(list(zip(*expected, strict=True)))
    return any(
        _is_among_columns(each, found, question.ordered)
        for shape in shapes
        for each in (shape, _to_one_place(shape))
    )


def _is_among_columns(expected: list[Row], found: list[Row], ordered: bool) -> bool:
    if not found or len(expected) != len(found):
        return expected == found
    rules = Rules(ordered=ordered, any_column_order=True, tolerance=_TOLERANCE)
    return any(
        difference(expected, [[row[at] for at in kept] for row in found], rules) is None
        for kept in combinations(range(len(found[0])), len(expected[0]))
    )


def _to_one_place(rows: list[Row]) -> list[Row]:
    return [tuple(round(value, 1) if isinstance(value, float) else value for value in row) for row in rows]


def _plain(rows: Rows) -> list[Row]:
    """A reader sees no difference between 2016 and '2016', or between a decimal and a float."""
    return [
        tuple(
            float(value)
            if isinstance(value, Decimal) or (isinstance(value, str) and _NUMBER.fullmatch(value))
            else value
            for value in row
        )
        for row in rows
    ]
