"""Integers are exact, or there is no answer. Python's integers are the judge."""

import os
import random
from collections import Counter

import apsw
import pytest

from query_runtime.guard.check import check_query
from snapshot_builder.spec.model import INT64_MAX, INT64_MIN
from tests.guard.catalogs import catalog_of, contract_of
from tests.guard.databases import database_of, run

CASES = int(os.environ.get("GUARD_PROPERTY_CASES", "1500"))
CONTRACT = contract_of({"t": {"grain": "one row", "columns": {"a": "integer", "b": "integer", "s": "text"}}})
CATALOG = catalog_of(CONTRACT)
EDGES = [0, 1, -1, 2, -3, 7, 2**31, -(2**32), 3037000500, 2**62, INT64_MAX - 1, INT64_MAX, INT64_MIN]
PLACES = [
    "SELECT {} FROM t",
    "SELECT v FROM (SELECT {} AS v FROM t)",
    "WITH c AS (SELECT a + 0 AS a, b, s FROM t) SELECT {} FROM c",
    "SELECT (SELECT {}) FROM t",
    "SELECT max({}) FROM t",
    "SELECT sum({}) OVER () FROM t",
    "SELECT {0} FROM t GROUP BY {0} UNION SELECT {0} FROM t",
]
OVERFLOW = "overflow"


def fitted(value):
    if value is not None and not INT64_MIN <= value <= INT64_MAX:
        raise OverflowError
    return value


def quotient(left, right):
    return None if right == 0 else abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


BINARY = {
    "({} + {})": lambda left, right: left + right,
    "({} - {})": lambda left, right: left - right,
    "({} * {})": lambda left, right: left * right,
    "({} / {})": quotient,
    "max({}, {})": max,
    "({} < {})": lambda left, right: int(left < right),
}
UNARY = {
    "(- {})": lambda value: -value,
    "abs({} + 0)": abs,
    "coalesce({}, NULL)": lambda value: value,
    "CAST({} AS INTEGER)": lambda value: value,
    "CASE WHEN 1 THEN {} ELSE 0.5 END": lambda value: value,
}


def expression(chance, values, depth):
    """Return SQL and its exact value: an integer, None, or OVERFLOW."""
    if depth == 0 or chance.random() < 0.15:
        number = chance.choice(EDGES)
        leaves = [("a", values["a"]), ("b", values["b"]), (":p", values["p"]), ("(s + 0)", int(values["s"]))]
        return chance.choice([*leaves, (f"({number})", number)])
    template, function = chance.choice([*BINARY.items(), *BINARY.items(), *UNARY.items()])
    texts, operands = zip(
        *(expression(chance, values, depth - 1) for _ in range(template.count("{}"))), strict=True
    )
    sql = template.format(*texts)
    # SQLite may skip an operand once the other is NULL, so the two are kept apart.
    if None in operands:
        return texts[operands.index(None)], None
    try:
        return sql, OVERFLOW if OVERFLOW in operands else fitted(function(*operands))
    except OverflowError:
        return sql, OVERFLOW


def outcome(sql, catalog, values):
    checked = check_query(sql, catalog, allow=frozenset({"self_comparison", "null_comparison"}))
    try:
        return run(database_of(catalog, {"t": [values]}, checked.reads), checked.sql, values)[1][0][0]
    except apsw.SQLError as error:
        if "integer overflow" in str(error):
            return OVERFLOW
        raise


@pytest.mark.heavy
def test_arithmetic_is_exact_or_raises():
    chance, seen = random.Random(1), Counter()
    for _ in range(CASES):
        values = {name: chance.choice(EDGES) for name in "abp"} | {"s": str(chance.choice(EDGES))}
        ranges = {name: (min(values[name], 0), max(values[name], 0)) for name in "ab"}
        catalog = chance.choice([CATALOG, catalog_of(CONTRACT, integer_ranges={"t": ranges})])
        text, expected = expression(chance, values, chance.randint(1, 4))
        sql = chance.choice(PLACES).format(f"({text} + 0)" if text.strip("(- )").isdigit() else text)
        assert repr(outcome(sql, catalog, values)) == repr(expected), (sql, values)
        seen[expected == OVERFLOW] += 1
    assert min(seen[True], seen[False]) > CASES // 10


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 1 FROM t WHERE a + 1 > 0",
        "SELECT 1 FROM t JOIN t u ON t.a * 2 > u.b",
        "SELECT 1 FROM (SELECT a FROM t UNION ALL SELECT b FROM t) ORDER BY a + 1",
        "SELECT count(*) FROM t GROUP BY b HAVING sum(a) + 1 > 0",
        "SELECT rank() OVER w FROM t WINDOW w AS (ORDER BY a + 1)",
        "SELECT count(*) FILTER (WHERE a + 1 > 0) FROM t",
        "SELECT a AS x FROM t WHERE x + 1 > 0",
        "SELECT (a + 1) * 0.5 FROM t",
        "SELECT s + 1 FROM t",
        "SELECT (a + 1) % 2 FROM t",
        "SELECT b / ((a + 1) - a) FROM t",
        "SELECT " + " * ".join(["a"] * 20) + " * 0 FROM t",
        "WITH RECURSIVE r(n) AS (SELECT 2 UNION ALL SELECT n * n FROM r LIMIT 9) SELECT max(n) FROM r",
        "SELECT 1 LIMIT :a + 1",
    ],
)
def test_overflow_is_caught_wherever_it_stands(sql):
    assert outcome(sql, CATALOG, {"a": INT64_MAX, "b": 1, "s": str(INT64_MAX)}) == OVERFLOW


def test_real_arithmetic_is_left_to_be_real():
    values = {"a": INT64_MAX, "b": 1, "s": "1.5", "p": 2.0}
    assert outcome("SELECT a * :p + s FROM t", CATALOG, values) == INT64_MAX * 2.0 + 1.5


def test_a_branch_that_is_not_taken_does_not_raise():
    sql = "SELECT iif(b = 1, 5, 9223372036854775807 + 1) FROM t"
    assert outcome(sql, CATALOG, {"a": 1, "b": 1, "s": ""}) == 5


def test_known_ranges_leave_the_text_alone():
    catalog = catalog_of(CONTRACT, integer_ranges={"t": {"a": (0, 10**6), "b": (-5, 10**6)}})
    sql = "SELECT sum((a - b) * b), count(*) + 1, -a / b FROM t"
    assert check_query(sql, catalog).sql == sql


def test_nested_checks_do_not_double_the_text():
    sql = "SELECT " + "abs(a * " * 45 + "b" + ")" * 45 + " FROM t"
    assert len(check_query(sql, CATALOG).sql) < 45 * len(sql)
