"""Random expressions and aggregates on decimals give PostgreSQL's NUMERIC, or are invalid."""

import os
import random
from collections import Counter
from decimal import Decimal

import pytest

from tests.databases.originals import run_in_postgres

SCALES = {"price": 2, "paid": 2, "rate": 4, "big": 2, "tiny": 9}
DIGITS = {"price": 5, "paid": 2, "rate": 4, "big": 15, "tiny": 10}
PARAMETERS = {"p": "0.175", "q": "3", "r": "-19.99"}
QUERIES = int(os.environ.get("STILLFRAME_TEST_EXAMPLES", 250))


def table(chance):
    def value(name):
        units = chance.randrange(1 - 10 ** DIGITS[name], 10 ** DIGITS[name])
        return "NULL" if chance.random() < 0.1 else f"{Decimal(units).scaleb(-SCALES[name]):f}"

    columns = ", ".join(f"{name} numeric(15, {scale})" for name, scale in SCALES.items())
    rows = (f"({n}, {n % 4}, {chance.randrange(-5, 40)}, {', '.join(map(value, SCALES))})" for n in range(60))
    return f"CREATE TABLE t (id int PRIMARY KEY, g int, qty bigint, {columns});\nINSERT INTO t VALUES {', '.join(rows)}"


class Writer:
    """Writes SQL that means the same in both dialects."""

    def __init__(self, chance):
        self.chance = chance

    def leaf(self):
        names = ["price", "paid", "rate", "qty"] * 3 + ["big", "tiny", *(f":{name}" for name in PARAMETERS)]
        return self.chance.choice([*names, "0.1", "0.20", "1.005", "7", "100", "2.5e-1"])

    def number(self, depth, leaf=None):
        leaf = leaf or self.leaf
        if depth <= 0:
            return leaf()
        a, b, c = (self.number(depth - self.chance.choice([1, 1, 2]), leaf) for _ in range(3))
        order, places = self.chance.choice(["=", "<", ">=", "<>"]), self.chance.choice([0, 1, 2, 2, 3, 6, -1])
        return self.chance.choice(
            [
                *(f"({a} + {b})", f"({a} - {b})", f"({a} * {b})") * 2,
                f"({a} - {b} * {c})",
                f"(- {a})",
                f"abs({a})",
                f"round({a} + 0.0, {places})",
                f"round({a} * 1.0)",
                f"{self.chance.choice(['floor', 'ceil', 'trunc'])}({a} * 0.5)",
                f"CAST({a} AS DECIMAL(30, {max(places, 0)}))",
                f"({a} % 0.3)",
                f"mod({a}, 1.25)",
                f"coalesce({a}, {b})",
                f"nullif({a} + 0.0, {b})",
                f"CASE WHEN {a} {order} {b} THEN {c} ELSE {leaf()} END",
            ]
        )

    def aggregate(self):
        value = self.number(self.chance.randrange(3))
        forms = [
            "sum({})",
            "sum({})",
            "min({})",
            "max({})",
            "sum(DISTINCT {})",
            "sum({}) FILTER (WHERE paid > 0.1)",
        ]
        return self.chance.choice(forms).format(value)

    def query(self):
        value, other, total = self.number(3), self.number(1), self.number(1, self.aggregate)
        frame = "PARTITION BY g ORDER BY id ROWS BETWEEN 2 PRECEDING AND CURRENT ROW"
        columns, outer = self.chance.choice(
            [
                (2, f"SELECT id, {value} FROM t"),
                (2, f"SELECT g, {total} FROM t GROUP BY g"),
                (2, f"SELECT g, count(*) FROM t GROUP BY g HAVING {total} > {self.aggregate()}"),
                (
                    2,
                    f"SELECT id, sum({self.number(2)}) OVER ({frame}) - lag({other}) OVER (ORDER BY id) FROM t",
                ),
                (2, f"WITH c AS (SELECT g, {value} AS v FROM t) SELECT g, sum(v * 1.5) FROM c GROUP BY g"),
                (
                    2,
                    f"SELECT v, count(*) FROM (SELECT {value} v FROM t UNION ALL SELECT {other} FROM t) u GROUP BY v",
                ),
                # Equal in exact arithmetic, and seldom in floating point.
                (1, f"SELECT id FROM t WHERE ({value} + {other}) - {other} = {value}"),
                (
                    1,
                    f"SELECT id FROM t WHERE paid + 0.1 IN (SELECT paid + 0.3 FROM t) OR {other} BETWEEN :p AND 9.99",
                ),
            ]
        )
        return columns, outer


def in_postgres(cursor, columns, sql):
    for name, value in PARAMETERS.items():
        sql = sql.replace(f":{name}", f"({value})")
    names = [f"c{at}" for at in range(columns)]
    cursor.execute(
        f"SELECT {', '.join(f'{name}::text' for name in names)} FROM ({sql}) q({', '.join(names)})"
    )
    return Counter(tuple(value and Decimal(value) for value in row) for row in cursor.fetchall())


@pytest.mark.heavy
def test_random_queries(start, postgres):
    from adbc_driver_postgresql import dbapi

    chance = random.Random(15)
    project, _ = start(run_in_postgres(postgres, table(chance)))
    assert {name: project.contract().tables["t"].columns[name].scale for name in SCALES} == SCALES
    writer, outcomes = Writer(chance), Counter()
    with dbapi.connect(postgres, autocommit=True) as connection, connection.cursor() as cursor:
        for _ in range(QUERIES):
            columns, sql = writer.query()
            params = {name: Decimal(value) for name, value in PARAMETERS.items() if f":{name}" in sql}
            result = project.query(
                sql, user="owner", params=params, allow=["distinct_measure", "self_comparison"]
            )
            outcomes[result.error.code if result.error else "ok"] += 1
            if result.outcome == "ok":
                assert {column.type for column in result.columns} <= {"integer", "decimal"}, sql
                assert Counter(map(tuple, result.rows)) == in_postgres(cursor, columns, sql), sql
            elif "big" not in sql and "tiny" not in sql:
                outcomes["ordinary but invalid"] += 1
    print(outcomes)
    assert outcomes.keys() <= {"ok", "decimal_overflow", "integer_overflow", "ordinary but invalid"}
    assert outcomes["ok"] > 0.75 * QUERIES
    assert outcomes["ordinary but invalid"] < 0.02 * QUERIES
