"""When two values are the same answer, and pairing rows one to one where a tolerance blurs that."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from fractions import Fraction
from itertools import groupby
from typing import Any

from pydantic import Field

from query_runtime.results import Value
from snapshot_builder.spec.model import Frozen

Row = tuple[Value, ...]
# Adding floats in another order changes their last digits.
_ROUNDING = 1e-9
_ANY_NUMBER = object()


class Tolerance(Frozen):
    """A value may be off by the larger of the two."""

    absolute: float = Field(0, ge=0, allow_inf_nan=False)
    relative: float = Field(0, ge=0, allow_inf_nan=False, description="A fraction of the expected value.")


def same_value(expected: Value, found: Value, tolerance: Tolerance | None) -> bool:
    """Only an expected float has any leeway. Python compares an integer with a float without rounding."""
    if expected == found:
        return True
    if not isinstance(expected, float) or not isinstance(found, int | float):
        return False
    if math.isinf(expected) or math.isinf(found):
        return False
    if isinstance(found, float):
        return abs(found - expected) <= _leeway(expected, tolerance)
    if tolerance is None and expected.is_integer():
        return False
    return abs(found - Fraction(expected)) <= _leeway(expected, tolerance)


def same_row(expected: Row, found: Row, tolerance: Tolerance | None) -> bool:
    return all(same_value(one, other, tolerance) for one, other in zip(expected, found, strict=True))


def _leeway(expected: Value, tolerance: Tolerance | None) -> float:
    if not isinstance(expected, float) or math.isinf(expected):
        return 0
    if tolerance is None:
        return _ROUNDING * abs(expected)
    # In binary, 4166.68 is a hair more than 0.01 from 4166.67.
    hair = min(2 * math.ulp(expected), tolerance.absolute / 1000)
    return max(tolerance.absolute + hair, tolerance.relative * abs(expected))


def all_paired(expected: Sequence[Row], found: Sequence[Row], tolerance: Tolerance | None) -> bool:
    """Whether every found row can have an expected row of its own."""
    if Counter(found) <= Counter(expected):
        return True
    blurred = {at for row in expected for at, value in enumerate(row) if isinstance(value, float)}
    if not blurred:
        return False
    groups: dict[tuple[object, ...], tuple[list[Row], list[Row]]] = defaultdict(lambda: ([], []))
    for side, rows in enumerate((expected, found)):
        for row in rows:
            exact_part = tuple(
                _ANY_NUMBER if at in blurred and isinstance(value, int | float) else value
                for at, value in enumerate(row)
            )
            groups[exact_part][side].append(row)
    return all(
        len(candidates) >= len(rows) and _Pairing(candidates, rows, part, tolerance).is_possible()
        for part, (candidates, rows) in groups.items()
    )


class _Pairing:
    """A maximum matching of rows that differ only in numbers.

    Sorting both sides is not enough: noise in one column can swap rows that another column tells apart.
    """

    def __init__(
        self, expected: list[Row], found: list[Row], part: tuple[object, ...], tolerance: Tolerance | None
    ) -> None:
        numeric = [at for at, value in enumerate(part) if value is _ANY_NUMBER]
        # The column with the most values leaves the fewest candidates to try.
        numeric.sort(key=lambda at: -len({row[at] for row in expected}))
        self._numeric, self._tolerance = numeric, tolerance
        self._expected: list[Any] = sorted(expected, key=self._numbers)
        self._found: list[Any] = sorted(found, key=self._numbers)
        self._expected_of: dict[int, int] = {}
        self._found_of: dict[int, int] = {}

    def is_possible(self) -> bool:
        if not self._numeric:
            return True
        self._pair_greedily()
        spare = len(self._expected) - len(self._found)
        for index in range(len(self._expected)):
            if len(self._found_of) == len(self._found) or spare < 0:
                break
            if index not in self._found_of and not self._make_room_for(index):
                spare -= 1
        return len(self._found_of) == len(self._found)

    def _numbers(self, row: Any) -> tuple[float, ...]:
        return tuple(row[at] for at in self._numeric)

    def _pair_greedily(self) -> None:
        free = list(range(len(self._found)))
        # By repr, since 1 equals 1.0 but has no leeway. Copies of a row share one pass over the candidates.
        for _, copies in groupby(enumerate(self._expected), key=lambda each: repr(each[1])):
            unpaired = [index for index, _ in copies]
            row = self._expected[unpaired[0]]
            position, end = self._span(free, row)
            while unpaired and position < end:
                if same_row(row, self._found[free[position]], self._tolerance):
                    index, candidate, end = unpaired.pop(), free.pop(position), end - 1
                    self._expected_of[candidate], self._found_of[index] = index, candidate
                else:
                    position += 1

    def _make_room_for(self, start: int) -> bool:
        """Pair one more expected row, moving earlier ones along to other partners if need be."""
        unseen, waiting = list(range(len(self._found))), deque([start])
        reached_from: dict[int, int] = {}
        tried = set()
        while waiting:
            index = waiting.popleft()
            if (written := repr(self._expected[index])) in tried:
                continue
            tried.add(written)
            low, high = self._span(unseen, self._expected[index])
            unfit = []
            for candidate in unseen[low:high]:
                if not same_row(self._expected[index], self._found[candidate], self._tolerance):
                    unfit.append(candidate)
                    continue
                reached_from[candidate] = index
                if candidate not in self._expected_of:
                    self._shift(candidate, reached_from)
                    return True
                waiting.append(self._expected_of[candidate])
            unseen[low:high] = unfit
        return False

    def _span(self, candidates: list[int], row: Any) -> tuple[int, int]:
        at = self._numeric[0]
        low = high = row[at]
        if leeway := _leeway(row[at], self._tolerance):
            # A little wide, so that rounding the ends leaves nothing out.
            reach = leeway * (1 + _ROUNDING) + math.ulp(row[at])
            low, high = low - reach, high + reach

        def value(candidate: int) -> Any:
            return self._found[candidate][at]

        return bisect_left(candidates, low, key=value), bisect_right(candidates, high, key=value)

    def _shift(self, free: int | None, reached_from: dict[int, int]) -> None:
        while free is not None:
            index = reached_from[free]
            given_up = self._found_of.get(index)
            self._expected_of[free], self._found_of[index] = index, free
            free = given_up
