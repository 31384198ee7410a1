"""A SELECT is called local only if running it entity by entity gives the same rows."""

import random
from collections import Counter

import duckdb
import pytest

from snapshot_builder.build.sql.locality import Carried, local_shape
from snapshot_builder.build.sql.syntax import parse_select

SHAPE = [("t", Carried(0)), ("k", Carried(1)), ("n", None), ("v", None)]
LOCAL = [
    "SELECT * FROM e WHERE v > 1",
    "SELECT t, k, sum(v) FROM e GROUP BY t, k",
    "SELECT t, k AS key, max(v) FROM e GROUP BY 1, 2 HAVING count(*) > 1",
    "SELECT t, k, n, geomean(v + 1) > 2 FROM e GROUP BY ALL",
    "SELECT DISTINCT t, k FROM e",
    "SELECT DISTINCT ON (t, k) * EXCLUDE (n) FROM e ORDER BY t, k, v",
    "SELECT * FROM e QUALIFY rank() OVER (PARTITION BY k, t ORDER BY v) = 1",
    "SELECT t, k, a.v, b.v FROM e a LEFT JOIN e b USING (t, k, n)",
    "SELECT a.t, b.k FROM e a, e b WHERE a.t = b.t AND b.k = a.k AND a.v < b.v",
    "SELECT a.* FROM e a ANTI JOIN e b ON a.t = b.t AND a.k = b.k AND a.v < b.v",
    "SELECT t, k, b.n FROM e a ASOF JOIN e b USING (t, k, n)",
    "WITH s(x, y, z) AS (SELECT t, k, min(v) FROM e GROUP BY t, k) SELECT * FROM e JOIN s ON x = t AND y = k",
    "SELECT t, k, (SELECT max(b.v) FROM e b WHERE b.t = a.t AND b.k = a.k) FROM e a",
    "SELECT t, k FROM e WHERE v = 1 UNION SELECT t, k FROM e WHERE n = 1",
]
MIXING = [
    "SELECT sum(v) FROM e",
    "SELECT geomean(v + 1) FROM e",
    "SELECT t, sum(v) FROM e GROUP BY t",
    "SELECT t, k, sum(v) FROM e GROUP BY ROLLUP (t, k)",
    "SELECT t, k % 2 AS k, sum(v) FROM e GROUP BY ALL",
    "SELECT t, k, sum(v) FROM (SELECT * REPLACE (n AS k) FROM e) GROUP BY t, k",
    "SELECT t, k, sum(v) FROM e x(t, n, k, v) GROUP BY t, k",
    "SELECT DISTINCT t, v FROM e",
    "SELECT DISTINCT ON (t, k) t, n AS k FROM e ORDER BY 1",
    "SELECT * FROM e ORDER BY ALL LIMIT 3",
    "SELECT t, k, rank() OVER (PARTITION BY t ORDER BY v) FROM e",
    "SELECT t, k, sum(sum(v)) OVER () FROM e GROUP BY t, k",
    "SELECT * FROM e a JOIN e b USING (k)",
    "SELECT * FROM e a JOIN e b ON a.t = b.t AND a.k = a.k",
    "SELECT * FROM e a JOIN e b ON a.t = b.k AND a.k = b.t",
    "SELECT * FROM e a JOIN e b ON a.t = b.t AND (a.k = b.k OR a.v = b.v)",
    "SELECT * FROM e a ASOF JOIN (SELECT DISTINCT t, k FROM e WHERE v = 0) b USING (t, k)",
    "SELECT b.t, b.k, count(*) FROM e a LEFT JOIN e b ON a.t = b.t AND a.k = b.k AND b.v > 9 GROUP BY ALL",
    "SELECT * FROM e WHERE v > (SELECT avg(v) FROM e)",
    "SELECT * FROM e a WHERE v >= (SELECT max(v) FROM e WHERE t = t AND k = k)",
    "SELECT * FROM e WHERE v >= (SELECT max(v) FROM e WHERE e.t = e.t AND e.k = e.k)",
    "SELECT t, k FROM e UNION SELECT k, t FROM e",
    "SELECT t, k FROM e UNION ALL SELECT 1, 1",
    "WITH e AS (SELECT k AS t, n AS k, n, v FROM e) SELECT t, k, sum(v) FROM e GROUP BY t, k",
]


@pytest.fixture(scope="module")
def database():
    draw = random.Random(1).randrange
    with duckdb.connect() as database:
        database.execute("CREATE TABLE everything (t INT, k INT, n INT, v INT)")
        database.executemany(
            "INSERT INTO everything VALUES (?, ?, ?, ?)",
            [[draw(3), draw(4), draw(3), draw(6)] for _ in range(40)],
        )
        yield database


@pytest.mark.parametrize("sql", LOCAL + MIXING)
def test_the_proof_agrees_with_running_it_per_entity(sql, database):
    def rows(where):
        database.execute(f"CREATE OR REPLACE VIEW e AS FROM everything WHERE {where}")
        return Counter(database.execute(sql).fetchall())

    by_entity = sum((rows(f"t = {t} AND k = {k}") for t in range(3) for k in range(4)), Counter())
    proven = local_shape(parse_select(sql, ["e"], "a test").tree, {"e": SHAPE}, 2) is not None
    assert proven == (by_entity == rows("true")) == (sql in LOCAL)


def test_sql_that_depends_on_the_cutoff_is_not_local(database):
    tree = parse_select("SELECT t, k, cutoff() FROM e", ["e"], "a test").tree
    assert local_shape(tree, {"e": SHAPE}, 2) is None
