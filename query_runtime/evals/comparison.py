"""Whether found rows are the expected ones and, if not, how they differ. Column names play no part."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import islice
from typing import NamedTuple

from query_runtime.evals.failures import Category, Failure
from query_runtime.evals.matching import Row, Tolerance, all_paired, same_row
from query_runtime.results import Value, json_value
from snapshot_builder.spec.decimals import scale_of
from snapshot_builder.spec.errors import counted

_LONGEST_ROW_SHOWN = 200
# Only many columns of much the same values come near this.
_MOST_COLUMN_ORDERS_TRIED = 5000


class Rules(NamedTuple):
    ordered: bool = False
    # The columns, from 1, that decide the order. Rows that agree in them may come in any order.
    sorted_by: tuple[int, ...] = ()
    # The answer is the first so many expected rows. Any of those tied at the end will do.
    limit: int | None = None
    any_column_order: bool = False
    tolerance: Tolerance | None = None


def difference(
    expected_rows: Iterable[Sequence[Value]], found_rows: Iterable[Sequence[Value]], rules: Rules
) -> Failure | None:
    expected, found = list(map(tuple, expected_rows)), list(map(tuple, found_rows))
    if expected and found and len(expected[0]) != len(found[0]):
        message = f"Expected {counted(len(expected[0]), 'column')}, found {len(found[0])}."
        return Failure(category=Category.WRONG_COLUMNS, message=message)
    if not rules.tolerance:
        expected = _with_decimals(expected, found)
    # Decimals compare exactly with each other, and with a float as floats do.
    if rules.tolerance or any(isinstance(value, float) for row in (*expected, *found) for value in row):
        expected, found = _with_floats(expected), _with_floats(found)
    wanted = len(expected[: rules.limit])
    if len(found) != wanted:
        sizes = f"Expected {counted(wanted, 'row')}, found {len(found):,}."
        examples = _examples(expected[:wanted], found, rules.tolerance)
        return Failure(category=Category.WRONG_ROWS, message=f"{sizes} {examples}".strip())
    if _agree(expected, found, rules):
        return None
    if any(_agree(expected, rearranged, rules) for rearranged in _column_orders(expected, found, rules)):
        message = "The values are right, but the columns are in another order."
        return None if rules.any_column_order else Failure(category=Category.COLUMN_ORDER, message=message)
    if rules.ordered and all_paired(expected[:wanted], found, rules.tolerance):
        ties = "" if rules.sorted_by else " If ties may come in any order, give the case `sorted_by`."
        return Failure(category=Category.WRONG_ORDER, message=f"The right rows are in another order.{ties}")
    examples = _examples(expected[:wanted], found, rules.tolerance)
    return Failure(category=Category.WRONG_ROWS, message=examples or "The rows do not pair up one to one.")


def _with_decimals(expected: list[Row], found: list[Row]) -> list[Row]:
    """An expected 12.34 is meant exactly if the answer has decimals of that many places in its column."""
    scales = {
        at: scale_of(value) for row in found for at, value in enumerate(row) if isinstance(value, Decimal)
    }

    def exact(at: int, value: Value) -> Value:
        places = scale_of(Decimal(repr(value))) if at in scales and isinstance(value, float) else None
        return Decimal(repr(value)) if places is not None and places <= (scales[at] or 1) else value

    return (
        [tuple(exact(at, value) for at, value in enumerate(row)) for row in expected] if scales else expected
    )


def _with_floats(rows: list[Row]) -> list[Row]:
    return [tuple(float(value) if isinstance(value, Decimal) else value for value in row) for row in rows]


def _agree(expected: list[Row], found: list[Row], rules: Rules) -> bool:
    if not rules.ordered:
        return all_paired(expected, found, rules.tolerance)
    if not rules.sorted_by:
        return all(same_row(*pair, rules.tolerance) for pair in zip(expected, found, strict=False))
    return all(all_paired(expected[tie], found[tie], rules.tolerance) for tie in _ties(expected, rules))


def _ties(expected: list[Row], rules: Rules) -> Iterator[slice]:
    """Cut the rows into runs that agree in the columns that decide the order."""
    keys = [tuple(row[position - 1] for position in rules.sorted_by) for row in expected]
    start = 0
    for index, key in enumerate(keys):
        if not same_row(keys[start], key, rules.tolerance):
            yield slice(start, index)
            start = index
    yield slice(start, len(keys))


def _column_orders(expected: list[Row], found: list[Row], rules: Rules) -> Iterator[list[Row]]:
    """Yield the found rows under each order of columns in which they pair up with expected ones."""
    columns = list(zip(*found, strict=True))
    pending: list[tuple[int, ...]] = [()]
    tries = 0
    while pending and tries < _MOST_COLUMN_ORDERS_TRIED:
        order = pending.pop()
        if len(order) == len(columns):
            yield [tuple(row[at] for at in order) for row in found]
            continue
        beginnings = [row[: len(order) + 1] for row in expected]
        # Of columns that hold the same, one stands for all.
        unused = {repr(column): at for at, column in enumerate(columns) if at not in order}
        for at in unused.values():
            tries += 1
            rows = list(zip(*(columns[each] for each in (*order, at)), strict=True))
            if all_paired(beginnings, rows, rules.tolerance):
                pending.append((*order, at))


def _examples(expected: list[Row], found: list[Row], tolerance: Tolerance | None) -> str:
    missing, surplus = Counter(expected) - Counter(found), Counter(found) - Counter(expected)
    # Rows that are merely within the tolerance of each other would be misleading examples.
    lacking = (row for row in missing if not any(same_row(row, other, tolerance) for other in surplus))
    extra = (row for row in surplus if not any(same_row(other, row, tolerance) for other in missing))
    if len(missing) * len(surplus) > 250_000:
        lacking, extra = (row for row in missing), (row for row in surplus)
    return " ".join(
        f"{label}: {_shown(row)}."
        for label, rows in (("Missing", lacking), ("Not expected", extra))
        for row in islice(rows, 1)
    )


def _shown(row: Row) -> str:
    text = json.dumps([json_value(value) for value in row], ensure_ascii=False)
    return text if len(text) <= _LONGEST_ROW_SHOWN else f"{text[:_LONGEST_ROW_SHOWN]}..."
