"""Hostile input costs bounded time, and large honest input passes."""

import time

import pytest

from query_runtime.guard.check import check_query
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.errors import NotCompleted, StillframeError
from tests.guard.catalogs import catalog_for
from tests.guard.fuzz import SLOWEST_SECONDS, fuzz


def chain_of_ctes(count, body):
    steps = ", ".join(f"c{at + 1} AS ({body.format(f'c{at}')})" for at in range(count))
    return f"WITH c0 AS (SELECT total_amount_cents AS a FROM orders), {steps} SELECT sum(a) FROM c{count}"


HOSTILE = {
    "length": ("too_long", "SELECT " + "1" * 100_000),
    "brackets": ("too_deep", "SELECT " + "(" * 40_000 + "1" + ")" * 40_000),
    "signs": ("too_deep", "SELECT " + "- " * 40_000 + "1"),
    "NOT in comparisons": ("too_deep", "SELECT " + "NOT 1 = " * 10_000 + "1"),
    "NOT in BETWEEN": ("too_deep", "SELECT " + "NOT 1 BETWEEN 0 AND " * 4_000 + "1"),
    "LIMIT in LIMIT": ("too_deep", "SELECT " + "(SELECT 1 LIMIT " * 40 + "1" + ")" * 40),
    "a window within itself": ("too_deep", "SELECT rank() OVER w WINDOW w AS (ORDER BY rank() OVER w)"),
    "a long chain of CTEs": ("too_deep", chain_of_ctes(200, "SELECT a FROM {}")),
    "clauses without brackets": ("syntax", "SELECT FROM " * 8_000),
    "dots after calls": ("syntax", "SELECT " + "f(a)." * 10_000 + "b"),
    "CTEs that double": ("too_complex", chain_of_ctes(40, "SELECT x.a FROM {0} x, {0} y")),
    "joins without ON": ("too_complex", "SELECT 1 FROM orders" + " JOIN orders" * 8_000),
    "stars": ("too_complex", "SELECT " + "*, " * 1_000 + "1 FROM orders"),
    "arithmetic on parameters": ("too_complex", "SELECT " + " + ".join([":p"] * 5_000)),
}
HONEST = {
    "a long list": f"SELECT 1 FROM orders WHERE order_id IN {tuple(map(str, range(5_000)))}",
    "many alternatives": "SELECT 1 FROM orders WHERE " + " OR ".join(["status = 'open'"] * 900),
    "a long sum": "SELECT " + " + ".join(["ordered_qty"] * 300) + " FROM order_lines",
    "many steps": chain_of_ctes(50, "SELECT a + a AS a FROM {}"),
    "many joins": "SELECT sum(o.total_amount_cents), count(*) FROM orders o "
    + " ".join(f"LEFT JOIN orders o{at} USING (order_id)" for at in range(63)),
}


@pytest.mark.heavy
@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_sql_is_refused_quickly(name):
    code, sql = HOSTILE[name]
    started = time.process_time()
    with pytest.raises(StillframeError) as refusal:
        check_query(sql, catalog_for("support-t1"))
    assert refusal.value.code == code
    assert time.process_time() - started < SLOWEST_SECONDS


@pytest.mark.parametrize("name", HONEST)
def test_large_honest_sql_passes(name):
    assert check_query(HONEST[name], catalog_for("support-t1")).columns


def test_the_deadline_stops_a_check():
    with pytest.raises(NotCompleted, match="checking the SQL"):
        check_query(HOSTILE["CTEs that double"][1], catalog_for("support-t1"), deadline=Deadline(0.01))


@pytest.mark.heavy
def test_a_little_fuzzing_finds_no_fault():
    faults, seen = fuzz(seconds=2, seed=1)
    assert faults == []
    assert seen["compared"] > 0
