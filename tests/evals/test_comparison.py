import random
import time
from decimal import Decimal
from fractions import Fraction
from itertools import permutations

import pytest

from query_runtime.evals.comparison import Rules, difference
from query_runtime.evals.matching import Tolerance

INFINITY = float("inf")
HALF = {"tolerance": Tolerance(absolute=0.5)}
PERCENT = {"tolerance": Tolerance(relative=0.01)}
RANKED = [["a", 9], ["b", 5], ["c", 5], ["d", 1]]
BY_SECOND = {"ordered": True, "sorted_by": (2,)}


@pytest.mark.parametrize(
    ("expected", "found", "rules", "same"),
    [
        (1, 1.0, {}, True),
        (1.0, 1, {}, True),
        (0.0, -0.0, {}, True),
        (0.3, 0.1 + 0.2, {}, True),
        (2.9999999999999996, 3, {}, True),
        (0.3, 0.30001, {}, False),
        (2**53 + 1, float(2**53 + 1), {}, False),
        (float(2**53), 2**53 + 1, {}, False),
        (float(2**53), 2**53 + 1, HALF, False),
        (2**63 - 1, 2**63 - 2, PERCENT, False),
        (1000, 1000.1, HALF, False),
        (1000.0, 1001, PERCENT, True),
        (1000.0, 1011.0, PERCENT, False),
        (-1000.0, -1009.0, PERCENT, True),
        (1.0, 1.5, HALF, True),
        (1.0, 1.51, HALF, False),
        (INFINITY, INFINITY, {}, True),
        (INFINITY, 1e308, PERCENT, False),
        (1e308, INFINITY, {"tolerance": Tolerance(relative=10)}, False),
        (None, None, {}, True),
        (None, 0, {}, False),
        (0.0, None, HALF, False),
        (None, "", {}, False),
        ("1", 1, {}, False),
        (1.0, "1.0", HALF, False),
        ("a", "A", {}, False),
        ("a", b"a", {}, False),
    ],
)
def test_values(expected, found, rules, same):
    for ordered in (False, True):
        assert (difference([[expected]], [[found]], Rules(ordered, **rules)) is None) == same


@pytest.mark.parametrize(
    ("expected", "found", "rules", "category"),
    [
        ([], [], {}, None),
        ([], [[None]], {}, "wrong_rows"),
        ([[0]], [], {}, "wrong_rows"),
        ([[1], [1], [2]], [[2], [1], [1]], {}, None),
        ([[1], [1], [2]], [[1], [2], [2]], {}, "wrong_rows"),
        ([[1], [1]], [[1]], {}, "wrong_rows"),
        ([[1]], [[1, 1]], {}, "wrong_columns"),
        ([[1, "a"], [2, "b"]], [["a", 1], ["b", 2]], {}, "column_order"),
        ([[1, "a"], [2, "b"]], [["a", 1], ["b", 2]], {"any_column_order": True}, None),
        ([[1, "a"], [2, "b"]], [["b", 1], ["a", 2]], {"any_column_order": True}, "wrong_rows"),
        # Sorted, the first rows would be paired with each other, and differ.
        ([[1.0, 5.0], [1.1, 1.0]], [[1.2, 5.0], [0.9, 1.0]], HALF, None),
        # Pairing the two that are equal would leave two that are too far apart.
        ([[1.0], [1.5]], [[1.5], [2.0]], HALF, None),
        ([[1.0], [9.0]], [[1.1], [0.9]], HALF, "wrong_rows"),
        (RANKED, RANKED[::-1], {}, None),
        (RANKED, [RANKED[i] for i in (0, 2, 1, 3)], {"ordered": True}, "wrong_order"),
        (RANKED, [RANKED[i] for i in (0, 2, 1, 3)], BY_SECOND, None),
        (RANKED, [RANKED[i] for i in (1, 0, 2, 3)], BY_SECOND, "wrong_order"),
        (RANKED, [["a", 9], ["c", 5]], {**BY_SECOND, "limit": 2}, None),
        (RANKED, [["a", 9], ["d", 1]], {**BY_SECOND, "limit": 2}, "wrong_rows"),
        (RANKED, RANKED[:3], {**BY_SECOND, "limit": 2}, "wrong_rows"),
    ],
)
def test_rows(expected, found, rules, category):
    failure = difference(expected, found, Rules(**rules))
    assert (failure and failure.category) == category


def test_the_message_shows_rows_that_really_differ():
    failure = difference([["a", 1.0], ["b", 2.0]], [["a", 1.1], ["b", None]], Rules(**HALF))
    assert failure.message == 'Missing: ["b", 2.0]. Not expected: ["b", null].'


def by_brute_force(expected, found, rules):
    """Try every order that the rules leave open."""

    def close(one, other):
        if type(one) is not float or type(other) not in (int, float):
            return one == other
        leeway = max(rules.tolerance.absolute, rules.tolerance.relative * abs(one))
        return abs(Fraction(one) - Fraction(other)) <= leeway

    def is_allowed(order):
        if not rules.ordered:
            return True
        if not rules.sorted_by:
            return list(order) == expected
        return [row[0] for row in order] == [row[0] for row in expected]

    width = range(len(found[0]) if found else 0)
    return len(found) == len(expected[: rules.limit]) and any(
        all(
            close(one[at], other[moved])
            for one, other in zip(order, found, strict=False)
            for at, moved in enumerate(columns)
        )
        for order in filter(is_allowed, permutations(expected))
        for columns in (permutations(width) if rules.any_column_order else [width])
    )


def random_pair(chance):
    width, ordered = chance.randint(1, 3), chance.random() < 0.4
    sorted_by = (1,) if ordered and chance.random() < 0.7 else ()
    values = chance.choice([[0.0, 0.5, 1.0, 1.5, 2.0], [0.5, 1.0, 1, 2, None, "1"]])
    expected = [[chance.choice(values) for _ in range(width)] for _ in range(chance.randint(0, 5))]
    if sorted_by:
        expected = sorted(([chance.randint(0, 1), *row[1:]] for row in expected), key=lambda row: row[0])
    elif ordered:
        # Or else 1 and 1.0 could change places unnoticed by the brute force.
        expected = [[float(value) if value == 1 else value for value in row] for row in expected]
    limit = chance.choice([None, 1, 3]) if ordered else None
    found = [
        [
            value + chance.choice([0, 0, 0, 0.5, -0.5, 0.75]) if type(value) is float else value
            for value in row
        ]
        for row in (expected if chance.random() < 0.3 else chance.sample(expected, len(expected)))
    ][:limit]
    if chance.random() < 0.3:
        found = [row[::-1] for row in found]
    tolerance = chance.choice([Tolerance(absolute=0.5), Tolerance(relative=0.5), Tolerance()])
    return expected, found, Rules(ordered, sorted_by, limit, chance.random() < 0.3, tolerance)


@pytest.mark.heavy
def test_the_comparison_agrees_with_brute_force():
    chance, verdicts = random.Random(6), []
    for _ in range(4000):
        expected, found, rules = random_pair(chance)
        verdicts.append(difference(expected, found, rules) is None)
        assert verdicts[-1] == by_brute_force(expected, found, rules), (expected, found, rules)
    assert 0.25 < sum(verdicts) / len(verdicts) < 0.75


@pytest.mark.parametrize("distinct", [3, 5000])
def test_many_noisy_rows_are_compared_without_trying_every_pair(distinct):
    chance = random.Random(distinct)
    expected = [[float(chance.randrange(distinct)) * 2 for _ in range(2)] for _ in range(5000)]
    found = [[value + chance.uniform(-0.4, 0.4) for value in row] for row in expected]
    chance.shuffle(found)
    began = time.process_time()
    assert difference(expected, found, Rules(**HALF)) is None
    assert difference(expected, [[-7.0, -7.0], *found[1:]], Rules(**HALF)).category == "wrong_rows"
    assert time.process_time() - began < 4


def test_a_decimal_that_is_a_cent_off_differs():
    def agrees(expected, found):
        return difference([[expected]], [[Decimal(found)]], Rules()) is None

    assert agrees(123456789.01, "123456789.01")
    assert not agrees(123456789.01, "123456789.02")
    assert agrees(0.1 + 0.2, "0.30")
