"""Each construct that picks among rows: a tie that decides the result is refused, and any other builds."""

import math
import random
import statistics
from collections import Counter
from itertools import accumulate

import duckdb
import pyarrow as pa
import pytest

from snapshot_builder.build.checks import Check
from snapshot_builder.build.sql.ordering import aggregates
from snapshot_builder.build.sql.syntax import parse_select
from snapshot_builder.build.sql_runner import SqlRunner, refuse_ties
from snapshot_builder.spec.manifest import FORMAT
from tests.projects import refused

# Rows 2 and 3 tie in t. They differ in v and agree in same.
ROWS = (
    "(1, 'a', 1, 10, 5), (2, 'a', 2, 20, 7), (3, 'a', 2, 30, 7), (4, 'b', 1, 40, 9), (5, 'b', NULL, NULL, 9)"
)
BY_T = "PARTITION BY k ORDER BY t"
# With {x} as v, each is refused under the name given. With {x} as same, it builds.
PICKS = [
    ("row_number()", "SELECT k, {x} FROM e QUALIFY row_number() OVER (PARTITION BY k ORDER BY t DESC) = 1"),
    ("row_number()", f"SELECT {{x}} FROM (SELECT *, row_number() OVER w AS n FROM e WINDOW w AS ({BY_T})) WHERE n = 2"),
    ("row_number()", f"SELECT {{x}}, row_number() OVER ({BY_T}) AS n FROM e QUALIFY n > 1"),
    ("row_number()", "SELECT {x}, row_number(ORDER BY t) OVER (PARTITION BY k) FROM e"),
    ("row_number()", "SELECT {x} AS y, row_number() OVER (ORDER BY max(t), k) FROM e GROUP BY y, 'c', k, id"),
    ("row_number()", "SELECT k, {x}, row_number() OVER (ORDER BY k, max(t), grouping({x})) "
                     "FROM e GROUP BY ROLLUP (1, 2)"),
    ("row_number()", "SELECT k, {x}, row_number() OVER (ORDER BY min(k), max(t)) FROM e GROUP BY ALL"),
    ("row_number()", "SELECT {x}, row_number() OVER (ORDER BY k, t) FROM e JOIN (SELECT id FROM e) USING (id)"),
    ("ntile()", f"SELECT {{x}}, ntile(2) OVER ({BY_T}) FROM e"),
    ("lag()", f"SELECT lag({{x}}) OVER ({BY_T}) FROM e"),
    ("lag()", "SELECT lag({x}) OVER (ORDER BY k, t) FROM e QUALIFY id = 4"),
    ("lead()", f"SELECT lead({{x}}) OVER ({BY_T}) FROM e QUALIFY id = 1"),
    ("first_value()", f"SELECT id, first_value({{x}}) OVER ({BY_T} DESC) FROM e"),
    ("last_value()", f"SELECT id, last_value({{x}} IGNORE NULLS) OVER ({BY_T}) FROM e"),
    ("last_value()", "SELECT id, last_value({x} ORDER BY t) OVER (PARTITION BY k) FROM e"),
    ("nth_value()", f"SELECT id, nth_value({{x}}, 2) OVER ({BY_T}) FROM e"),
    ("fill()", f"SELECT id, fill({{x}}) OVER ({BY_T}) FROM e"),
    ("sum()", f"SELECT sum({{x}}) OVER ({BY_T} ROWS UNBOUNDED PRECEDING) FROM e"),
    ("sum()", f"SELECT sum({{x}} / 2) OVER ({BY_T} ROWS UNBOUNDED PRECEDING) FROM e"),
    ("min()", f"SELECT min({{x}}) OVER ({BY_T} ROWS BETWEEN CURRENT ROW AND 1 FOLLOWING) FROM e"),
    ("list()", f"SELECT id, list({{x}}) OVER ({BY_T})::TEXT FROM e"),
    ("arg_max()", "SELECT id, arg_max({x}, t) OVER (PARTITION BY k) FROM e"),
    ("arg_max()", "SELECT k, arg_max({x}, t) AS y FROM e GROUP BY ALL HAVING y > 0"),
    ("arg_max()", "SELECT k, {x}.arg_max(t), sum(t) FROM e GROUP BY k"),
    ("arg_max()", "SELECT arg_max(COLUMNS('^(k|{x})$'), t) FROM e"),
    ("arg_max()", "PIVOT (SELECT k, t, {x} FROM e) ON k IN ('a', 'b') USING arg_max({x}, t)"),
    ("min_by()", "SELECT min_by({x}, t, 2)::TEXT FROM e WHERE k = 'a'"),
    ("arg_min_null()", "SELECT arg_min_null({x}, -t) FROM e"),
    ("arg_max_nulls_last()", "SELECT arg_max_nulls_last({x}, t) FROM e"),
    ("first()", "SELECT k, first({x} ORDER BY t DESC), last(t ORDER BY t, id) FROM e GROUP BY k"),
    ("any_value()", "SELECT any_value({x} ORDER BY t DESC) FILTER (k = 'a') FROM e"),
    ("string_agg()", "SELECT k, string_agg({x}, '+' ORDER BY t) FROM e GROUP BY k"),
    ("array_agg()", "SELECT ARRAY(SELECT {x} FROM e ORDER BY k, t)::TEXT"),
    ("mode()", "SELECT mode({x}) FROM e WHERE k = 'a'"),
    ("json_group_array()", "SELECT json_group_array({x}) FROM e WHERE t = 2"),
    ("DISTINCT ON", "SELECT DISTINCT ON (k) k, {x} FROM e ORDER BY k, t DESC"),
    ("ORDER BY with LIMIT", "SELECT * EXCLUDE (id) FROM (SELECT id, t, {x} FROM e) ORDER BY t DESC LIMIT 1"),
    ("ORDER BY with LIMIT", "SELECT {x} FROM e ORDER BY k, t OFFSET 2"),
    ("ORDER BY with LIMIT", "SELECT DISTINCT {x} FROM e ORDER BY t DESC LIMIT 1"),
    ("ORDER BY with LIMIT", "SELECT t, {x} FROM e UNION ALL SELECT 0, 0 ORDER BY t DESC LIMIT 1"),
    ("ORDER BY with LIMIT", "SELECT (SELECT {x} FROM e WHERE k = a.k ORDER BY t DESC LIMIT 1) FROM e AS a"),
    ("ASOF JOIN", "SELECT a.id, b.{x} FROM e AS a ASOF JOIN e AS b USING (k, t)"),
    ("ASOF JOIN", "WITH c AS (FROM e) SELECT e.id, c.{x} FROM e ASOF LEFT JOIN c ON c.k = e.k AND e.t + 1 > c.t"),
]  # fmt: skip
# The order is total, or the tie is among rows that do not count.
SETTLED = [
    "SELECT * FROM e QUALIFY row_number() OVER (PARTITION BY k ORDER BY t DESC, id) = 1",
    f"SELECT * FROM e QUALIFY row_number() OVER ({BY_T}) = 1",
    f"SELECT *, rank() OVER ({BY_T}), sum(v) OVER ({BY_T}) FROM e",
    "SELECT k, arg_min(v, t), arg_max(v, (t, id)), arg_max(v, t ORDER BY id DESC) FROM e GROUP BY k",
    "SELECT mode(v ORDER BY v DESC), string_agg(DISTINCT k, ',' ORDER BY k) FROM e",
    "SELECT arg_max(id, to_hours(v::BIGINT) + to_days(6 - id)) FROM e",
    "SELECT * FROM e ORDER BY k COLLATE nocase, t LIMIT 3",
    "SELECT k, count(*) FROM e WHERE k COLLATE nocase = 'A' GROUP BY k",
    """SELECT "arg_min(v, t)" FROM (SELECT arg_min(v, t) FROM e GROUP BY k)""",
    """SELECT "a_sum((v / 2))" FROM (PIVOT e ON k IN ('a') USING sum(v / 2), max(t) GROUP BY same)""",
    pytest.param(
        f"SELECT lag(v) OVER (ORDER BY id), {' - '.join(['id'] * 120)} AS n FROM e", id="long chain"
    ),
    "SELECT id AS rowid FROM e ORDER BY rowid",
    "SELECT id, k LIKE 'a!%' ESCAPE '!', [y * 2 FOR y IN [t]]::TEXT, DATE '2026-01-01' + INTERVAL 1 DAY, "
    "lag(k, 1, 'it''s') OVER (ORDER BY id) FROM e, (VALUES (1)) AS one(n)",
]
UNORDERED = [
    ("rowid", "SELECT rowid FROM e"),
    ("POSITIONAL", "SELECT a.v, b.v AS w FROM e AS a POSITIONAL JOIN e AS b"),
    ("bitstring_agg()", "SELECT bitstring_agg(v) FROM e"),
    ("sum()", "SELECT sum(v / 3) EXPORT_STATE FROM e"),
    ("COLLATE", "SELECT DISTINCT k COLLATE nocase FROM e"),
    ("USING KEY", "WITH RECURSIVE r(k, v) USING KEY (k) AS (SELECT k, v FROM e UNION ALL FROM r WHERE false) FROM r"),
    ("ASOF JOIN", "SELECT b.v FROM e AS a ASOF JOIN e AS b ON a.t >= b.t AND a.id <> b.id"),
]  # fmt: skip


@pytest.fixture(scope="module")
def database():
    with duckdb.connect(config={"preserve_insertion_order": False}) as database:
        database.execute(f"CREATE TABLE e AS FROM (VALUES {ROWS}) AS e(id, k, t, v, same)")
        yield database


def as_written(database, sql):
    return Counter(database.execute(sql).fetchall())


def built(database, sql, format=FORMAT):
    runner = SqlRunner(database, None, format)
    rows = runner.offenders(Check("r", "", sql), parse_select(sql, ["e", "reals", "shop.sales"], "a test"))
    refuse_ties(runner.ties)
    return as_written(database, rows)


@pytest.mark.parametrize(("construct", "sql"), PICKS)
def test_a_tie_is_refused_only_if_it_changes_the_result(database, construct, sql):
    with refused("rows_tie", f"rows tie in {construct} in the SQL of the rule r"):
        built(database, sql.format(x="v"))
    assert built(database, sql.format(x="same")) == as_written(database, sql.format(x="same"))


@pytest.mark.parametrize("sql", SETTLED)
def test_sql_that_settles_its_ties_gives_its_own_rows(database, sql):
    assert built(database, sql) == as_written(database, sql)


@pytest.mark.parametrize(("construct", "sql"), UNORDERED)
def test_what_has_no_tie_break_is_refused_except_under_format_1(database, construct, sql):
    with refused("bad_contract", construct):
        built(database, sql)
    assert built(database, sql, format=1)


def test_an_aggregate_that_is_not_listed_is_refused(database, monkeypatch):
    listed = database.execute(
        "SELECT DISTINCT function_name FROM duckdb_functions() WHERE function_type IN ('aggregate', 'window')"
    ).fetchall()
    unlisted = {name for (name,) in listed} - aggregates.KNOWN
    assert unlisted == {"approx_quantile", "approx_top_k", "reservoir_quantile", "combine_aggr"}
    monkeypatch.setattr("snapshot_builder.build.sql.ordering.unordered.KNOWN", aggregates.KNOWN - {"median"})
    with refused("bad_contract", "median()"):
        built(database, "SELECT median(v) FROM e")


def test_the_middle_of_three_tied_rows_is_a_choice_too(database):
    triples = "SELECT a.id, b.id AS n FROM e AS a, e AS b WHERE b.id <= 3"
    with refused("rows_tie"):
        built(database, f"FROM ({triples}) QUALIFY row_number() OVER (PARTITION BY id ORDER BY id) = 2")


def test_a_frame_that_excludes_ties_must_have_none(database):
    sql = "SELECT id, sum(v) OVER (ORDER BY {} ROWS 1 PRECEDING EXCLUDE GROUP) FROM e"
    with refused("rows_tie", "sum()"):
        built(database, sql.format("t"))
    assert built(database, sql.format("id")) == {(1, None): 1, (2, 10): 1, (3, 20): 1, (4, 30): 1, (5, 40): 1}


def test_windows_agree_on_the_order_of_equal_rows(database):
    sql = (
        "SELECT *, row_number() OVER (ORDER BY n) - row_number() OVER (PARTITION BY n ORDER BY n DESC) "
        "FROM (SELECT range % 2 AS n FROM range(6000))"
    )
    assert built(database, sql) == {(0, 0): 3000, (1, 3000): 3000}


def test_the_numbering_of_equal_rows_cannot_reach_the_result(database):
    sql = "SELECT to_json(e), row_number() OVER (ORDER BY t) > 0, row_number() OVER (ORDER BY id) FROM e"
    with refused("bad_contract", "a whole row"):
        built(database, sql)


def test_the_members_of_a_json_object_are_sorted(database):
    sql = "SELECT json_group_object(id, k) FROM (FROM e WHERE t = 1 ORDER BY id DESC)"
    assert built(database, sql) == {('{"1":"a","4":"b"}',): 1}


def with_reals(database, values, seed):
    rows = [{"n": n, "k": n % 3, "x": x, "y": n / 7} for n, x in enumerate(values)]
    random.Random(seed).shuffle(rows)
    database.register("shuffled", pa.Table.from_pylist(rows))
    database.execute("CREATE OR REPLACE VIEW reals AS FROM shuffled")


def drawn_reals(count):
    draw = random.Random(1)
    return [draw.uniform(-1, 1) * 10 ** draw.randint(-6, 12) for _ in range(count)]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT sum(shop.sales.x) FROM shop.sales",
        "SELECT sum(x) FROM (SELECT sum(x) / 1 AS x FROM shop.sales "
        "GROUP BY x UNION ALL SELECT sum(x) FROM (SELECT 0 AS x))",
    ],
)
def test_reals_are_recognized_in_a_database_and_beside_integers(database, sql):
    # Added from small to large, as reals that are not recognized are, the smallest would be lost.
    database.register("sold", pa.table({"x": (values := [1e-9, 1e9, -1e9])}))
    database.execute("CREATE SCHEMA IF NOT EXISTS shop; CREATE OR REPLACE VIEW shop.sales AS FROM sold")
    assert built(database, sql) == {(math.fsum(values),): 1}


def test_sums_of_reals_are_correctly_rounded(database):
    with_reals(database, values := drawn_reals(600), seed=1)
    sums = [math.fsum(values[k::3]) for k in range(3)]
    assert built(database, "SELECT k, sum(x), avg(x) FROM reals GROUP BY k") == Counter(
        (k, total, total / 200) for k, total in enumerate(sums)
    )
    running = [math.fsum(each) for each in accumulate([x] for x in values)]
    assert built(database, "SELECT n, sum(x) OVER (ORDER BY n) FROM reals") == Counter(enumerate(running))


@pytest.mark.parametrize("values", [[1e300, 3e300], [1e-300, 3e-300], [1.0, math.inf], [2.0**63, -1.0]])
def test_extreme_reals_add_up_too(database, values):
    with_reals(database, values, seed=1)
    assert built(database, "SELECT sum(x) FROM reals") == {(sum(values),): 1}


def test_statistics_round_alike_in_every_order(database):
    values = drawn_reals(300)
    calls = (
        "stddev(x), corr(x, y), skewness(x), product(1 + y / 999), geomean(abs(x)), wavg(x, y), "
        "sum(DISTINCT x), entropy(n % 7 + n % 11)"
    )
    for sql in (
        "SELECT n, var_pop(x) OVER (PARTITION BY k ORDER BY x), geomean(y + 1) OVER (PARTITION BY k) FROM reals",
        "PIVOT (SELECT k, x FROM reals) ON k IN (0, 1) USING sum(x)",
        f"SELECT {calls} FROM reals",
    ):
        results = []
        for seed in range(2):
            with_reals(database, values, seed)
            results.append(built(database, sql))
        assert results[0] == results[1]
        for row, written in zip(sorted(results[0]), sorted(as_written(database, sql)), strict=True):
            assert row == pytest.approx(written, rel=1e-9)
    assert next(iter(results[0]))[0] == pytest.approx(statistics.stdev(values), rel=1e-14)


def test_sql_that_no_order_can_change_runs_as_written(database):
    sql = "SELECT k, sum(v), avg(v), sum(v * 1.5), max(v / 3), rank() OVER (ORDER BY k) FROM e GROUP BY k"
    select = parse_select(sql, ["e"], "a test")
    assert SqlRunner(database, None, FORMAT).offenders(Check("r", "", sql), select) == select.sql
