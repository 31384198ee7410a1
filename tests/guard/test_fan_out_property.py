"""No accepted sum takes a row twice, and one that the data refuses mostly does.

The judge knows nothing of keys: each measure holds its row's name, sum() is redefined to collect those
names, and SQLite runs the query. A name that is collected twice is an inflated sum.
"""

import itertools
import os
import random
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import pytest

from query_runtime.guard.check import ALLOWABLE_RULES, check_query
from snapshot_builder.spec.errors import Rejected
from tests.guard.catalogs import catalog_of, contract_of
from tests.guard.databases import database_of, failed_probes

QUERIES = int(os.environ.get("GUARD_PROPERTY_CASES", "1500"))
KEYS = {"parents": ("t", "p"), "lines": ("t", "p", "n"), "payments": ("t", "n"), "tenants": ("t",)}
OTHER_RULES = frozenset(ALLOWABLE_RULES) - {"fan_out"}
COLUMNS = ("t", "p", "n")
CONTRACT = contract_of(
    {
        name: {
            "grain": f"one of {name}",
            "key": key,
            "scope": {"t": "t"},
            "columns": {each: {"type": "integer", "nullable": each not in key} for each in COLUMNS}
            | {"m": {"type": "integer", "measure": True}},
        }
        for name, key in KEYS.items()
    },
    scope=["t"],
)


class Relation(NamedTuple):
    """FROM and WHERE over sources that each have the columns t, p, n and m."""

    sql: str
    aliases: list[str]


class Writer:
    def __init__(self, chance):
        self.chance = chance
        self.names = (f"r{number}" for number in itertools.count())
        self.ctes = []

    def query(self):
        rows = self.relation(2)
        amount, column = self.amount(rows), self.column(rows)
        body = self.chance.choice(
            [
                f"SELECT sum({amount}) {rows.sql}",
                f"SELECT sum({amount}) {rows.sql}",
                f"SELECT sum({amount}) {rows.sql} GROUP BY {column}",
                f"SELECT sum({amount}) {rows.sql} GROUP BY {column} HAVING {self.filter(rows.aliases)}",
                f"SELECT sum({amount}) FILTER (WHERE {self.filter(rows.aliases)}) {rows.sql}",
                f"SELECT sum({amount}) OVER (PARTITION BY {column}) {rows.sql}",
                f"SELECT sum(sum({amount})) OVER () {rows.sql} GROUP BY {column}",
            ]
        )
        return f"WITH {', '.join(self.ctes)} {body}" if self.ctes else body

    def column(self, rows):
        return f"{self.chance.choice(rows.aliases)}.{self.chance.choice(COLUMNS)}"

    def amount(self, rows):
        alias, table = self.chance.choice(rows.aliases), self.chance.choice(list(KEYS))
        plain, lookup = f"{alias}.m", f"FROM {table} s WHERE {self.link('s', rows.aliases)}"
        others = [
            f"CASE WHEN {self.filter(rows.aliases)} THEN {plain} END",
            f"CASE WHEN {self.filter(rows.aliases)} THEN NULL ELSE {plain} END",
            f"(SELECT sum(s.m) {lookup})",
            f"(SELECT s.m {lookup})",
        ]
        return self.chance.choice([plain] * 8 + others)

    def filter(self, aliases):
        alias, column = self.chance.choice(aliases), self.chance.choice(COLUMNS)
        name, table = f"{alias}.{column}", self.chance.choice(list(KEYS))
        tests = [
            "= 1",
            "= 1",
            "IN (2)",
            "IN (1, 2)",
            "> 0",
            "IS NULL",
            "IS NOT NULL",
            "IS 1",
            "% 1 = 0",
            "IS TRUE",
        ]
        return self.chance.choice(
            [f"{name} {test}" for test in tests]
            + [
                f"({name} = 1 OR {alias}.p = 2)",
                f"coalesce({name}, 1) = 1",
                f"{name} = (SELECT max(s.{column}) FROM {table} s WHERE {self.link('s', aliases)})",
                f"{name} IN (SELECT s.{column} FROM {table} s WHERE {self.link('s', aliases)})",
                f"({alias}.p, {alias}.n) IN (SELECT p, max(n) FROM {table} GROUP BY {self.some_columns()})",
            ]
        )

    def some_columns(self):
        return ", ".join(self.chance.sample(COLUMNS, self.chance.randint(1, 3)))

    def link(self, alias, others):
        chance = self.chance
        tests = [
            f"{alias}.{column} {chance.choice(['='] * 12 + ['IS', '<='])} "
            f"{chance.choice(others)}.{column if chance.random() < 0.9 else chance.choice(COLUMNS)}"
            for column in COLUMNS
            if chance.random() < 0.75
        ]
        return " AND ".join(tests) or "1"

    def relation(self, depth):
        chance, aliases = self.chance, [next(self.names)]
        sql = f"FROM {self.source(depth)} {aliases[0]}"
        for _ in range(chance.choice([0, 1, 1, 1, 2])):
            alias, kind = next(self.names), chance.choice(["", "", "", "LEFT", "LEFT", "RIGHT", "FULL"])
            joined, new = f"{self.source(depth)} {alias}", [alias]
            if chance.random() < 0.1:
                new.append(next(self.names))
                inner = f"{chance.choice(['', 'LEFT'])} JOIN {self.source(0)} {new[1]}"
                joined = f"({joined} {inner} ON {self.link(new[1], [alias])})"
            sql += f" {kind} JOIN {joined} ON {self.link(alias, aliases)}"
            aliases += new
            if chance.random() < 0.2:
                sql += f" AND {self.filter(aliases)}"
        return Relation(sql + (f" WHERE {self.filter(aliases)}" if chance.random() < 0.35 else ""), aliases)

    def source(self, depth):
        if depth == 0 or self.chance.random() < 0.65:
            return self.chance.choice(list(KEYS))
        body = self.subquery(depth - 1)
        if self.chance.random() < 0.5:
            return f"({body})"
        name = next(self.names)
        self.ctes.append(f"{name} AS ({body})")
        return name

    def subquery(self, depth):
        chance, rows = self.chance, self.relation(depth)
        t, p, n = (f"{chance.choice(rows.aliases)}.{column}" for column in COLUMNS)
        m, terms = self.amount(rows), ", ".join(chance.sample([t, p, n], chance.randint(1, 3)))
        plain = f"SELECT {t} t, {p} p, {n} n, {m} m {rows.sql}"
        numbering = f"{chance.choice(['row_number', 'rank'])}() OVER (PARTITION BY {terms} ORDER BY {n})"
        operator, table = chance.choice(["UNION", "UNION ALL", "EXCEPT"]), chance.choice(list(KEYS))
        return chance.choice(
            [
                plain,
                f"{plain} LIMIT {chance.randint(1, 3)}",
                f"{plain} {operator} SELECT t, p, n, NULL FROM {table}",
                f"SELECT DISTINCT {t} t, {p} p, 1 n, {m} m {rows.sql}",
                f"SELECT {t} t, {p} p, count(*) n, sum({m}) m {rows.sql} GROUP BY {terms}",
                f"SELECT {t} t, {p} p, {n} n, sum({m}) m {rows.sql} GROUP BY {terms}",
                f"SELECT {t} t, {p} p, max({n}) n, max({m}) m {rows.sql} GROUP BY {terms}",
                f"SELECT {t} t, {p} p, {n} n, {m} m {rows.sql} GROUP BY {terms}",
                f"SELECT 1 t, 1 p, 1 n, sum({m}) m {rows.sql}",
                f"SELECT {t} t, {p} p, {numbering} n, {m} m {rows.sql}",
                f"SELECT DISTINCT {t} t, {p} p, 1 n, sum({m}) OVER (PARTITION BY {terms}) m {rows.sql}",
            ]
        )


class CollectNames:
    def __init__(self):
        self.names = []

    def step(self, names):
        self.names += (names or "").split()

    def inverse(self, names):
        del self.names[: len((names or "").split())]

    def value(self):
        return " ".join(self.names) or None

    final = value


def database(catalog, chance, tenants):
    rows = {}
    for name, key in KEYS.items():
        keys = itertools.product(tenants, *[(1, 2)] * (len(key) - 1))
        rows[name] = [
            {column: chance.choice([1, 1, 2, None]) for column in COLUMNS}
            | dict(zip(key, values, strict=True))
            | {"m": f"{name}{number}"}
            for number, values in enumerate(keys)
            if chance.random() < 0.85
        ]
    connection = database_of(catalog, rows)
    connection.create_window_function("sum", CollectNames, 1)
    return connection


def fails(checked, connection):
    own = tuple(probe for probe in checked.probes if probe.rule == "fan_out")
    return bool(failed_probes(replace(checked, probes=own), connection))


def is_inflated(sql, databases):
    totals = (names.split() for each in databases for (names,) in each.execute(sql).fetchall() if names)
    return any(len(set(names)) < len(names) for names in totals)


@pytest.mark.heavy
@pytest.mark.parametrize("tenants", [(1,), (1, 2)], ids=["one tenant", "two tenants"])
def test_no_inflated_sum_is_accepted(tenants):
    chance = random.Random(len(tenants))
    catalog = catalog_of(CONTRACT, [{"t": tenants}])
    databases = [database(catalog, chance, tenants) for _ in range(3)]
    seen = Counter()
    for _ in range(QUERIES // 2):
        sql = Writer(chance).query()
        try:
            checked = check_query(sql, catalog, allow=OTHER_RULES)
        except Rejected as refusal:
            seen[refusal.code] += 1
            # Enough to show that the judge can see inflation.
            seen["shown inflated"] += seen["shown inflated"] < 15 and is_inflated(sql, databases[:1])
        else:
            assert not is_inflated(sql, [each for each in databases if not fails(checked, each)]), sql
            seen["accepted joins"] += " JOIN " in sql
    assert seen["accepted joins"] > QUERIES // 20
    assert seen["shown inflated"] == 15
    assert set(seen) == {"fan_out", "accepted joins", "shown inflated"}


def random_contract(chance):
    """Some tables declare no key, and none a measure."""
    tables = {
        name: {
            "grain": f"one of {name}",
            "key": key if chance.random() < 0.5 else (),
            "scope": {"t": "t"},
            "columns": {each: {"type": "integer", "nullable": each not in key} for each in (*COLUMNS, "m")},
        }
        for name, key in KEYS.items()
    }
    return contract_of(tables, scope=["t"])


@pytest.mark.heavy
def test_the_data_decides_where_nothing_is_declared():
    chance, seen = random.Random(16), Counter()
    for _ in range(QUERIES // 50):
        tenants = chance.choice([(1,), (1, 2)])
        catalog = catalog_of(random_contract(chance), [{"t": tenants}])
        connection = database(catalog, chance, tenants)
        for sql in (Writer(chance).query() for _ in range(25)):
            inflated = is_inflated(sql, [connection])
            try:
                is_refused = fails(check_query(sql, catalog, allow=OTHER_RULES), connection)
            except Rejected:
                seen["untestable"] += 1
                continue
            assert is_refused or not inflated, sql
            seen[is_refused, inflated] += 1
    # The rest have an inner sum that is inflated, or a maximum that could be a repeat.
    assert seen[True, True] > 3 * seen[True, False]
    assert seen[False, False] > 10 * seen["untestable"]
