"""A cut of only the rows that a query can use gives what the whole extract gives."""

import os
import random
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import apsw
import pytest

from query_runtime.guard.check import ALLOWABLE_RULES, check_query
from query_runtime.row_filters import row_filters
from query_runtime.sandbox.protocol import Failure
from snapshot_builder.build import layers, touched
from snapshot_builder.extracts import granted_rows, warming
from snapshot_builder.extracts.cache import ExtractCache
from snapshot_builder.spec.errors import StillframeError
from tests.guard.databases import connect
from tests.projects import as_csv, new_project, write

CONTRACT = """
name: market
time_zone: Asia/Shanghai
daily_cutoff: 0:00
scope: [region]
sources:
  sold:
    id: id
    entity: n
    time: at
    calendar: none
    fields:
      id: integer
      n: integer
      at: timestamp
      region: text
      k: {type: integer, optional: true}
      word: {type: text, optional: true}
tables:
  a:
    grain: one sale
    sql: >-
      SELECT id, n, region, k, word, word AS loose, "at", "at"::DATE AS day,
      strftime("at", '%Y-%m-%d %H:%M:%S') AS wall FROM sold
    key: [region, id]
    scope: {region: region}
    references: {group: {table: b, columns: n}}
    columns: &columns
      id: integer
      n: integer
      region: text
      k: {type: integer, nullable: true}
      word: {type: text, nullable: true}
      loose: {type: text, nullable: true, collation: nocase}
      at: timestamp
      day: date
      wall: {type: text, form: "YYYY-MM-DD HH:MM:SS"}
  b:
    grain: one group
    sql: &groups >-
      SELECT n, max(id) AS id, min(region) AS region, max(k) AS k, min(word) AS word, max(word) AS loose,
      max("at") AS "at", min("at")::DATE AS day, strftime(min("at"), '%Y-%m-%d %H:%M:%S') AS wall FROM sold GROUP BY n
    key: n
    scope: {region: {children: a.group}}
    columns: *columns
  c:
    grain: one group
    sql: *groups
    scope: public
    columns: *columns
"""
POLICY = """
roles: {all: {tables: "*"}}
users:
  owner: {role: all, grants: {region: "*"}}
  some: {role: all, grants: {region: [north, west]}}
"""
WORDS, START = ["", "a", "A", "b", "b ", "3", "é"], datetime(2026, 1, 1, tzinfo=UTC)
VALUES = {
    "id": ["3", "40", "'41'", "41.0"],
    "n": ["1", "7", "20", ":n"],
    "k": ["0", "2", "3", "NULL", "'2'", "TRUE", "99999999999999999999"],
    "region": ["'east'", "'north'", "'nowhere'"],
    "word": ["'a'", "'b'", "3", ":word", "'A' COLLATE NOCASE", "'é'"],
    "loose": ["'a'", "'B'"],
    "at": [":start", "'2026-01-04T16:00:00Z'", "utc_start('2026-01-05')", "'2026-01-03'"],
    "day": ["'2026-01-03'", "local_date(:start)", "'2026-01'"],
    "wall": ["'2026-01-05'", "'2026-01-04 16:00:00'", "local_date(:start)"],
}
PARAMS = {"n": 5, "word": "b", "start": "2026-01-05T16:00:00Z"}


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    draw = random.Random(20)
    with (
        pytest.MonkeyPatch.context() as patch,
        new_project(tmp_path_factory.mktemp("filters") / "m", CONTRACT) as project,
    ):
        patch.setattr(layers, "PART_ROWS", 16)
        patch.setattr(layers, "GROUP_ROWS", 4)
        patch.setattr(touched, "MOST_CHANGED", 100)
        patch.setattr(granted_rows, "_FEW_PARTS", -1)
        write(project, "policy.yaml", POLICY)
        # In two deliveries, so that some stored rows are superseded.
        for number, ids in enumerate([range(66), range(66, 72)]):
            rows = [
                {
                    "id": id,
                    "n": draw.randrange(24),
                    "at": f"{START + timedelta(hours=8 * draw.randrange(27)):%Y-%m-%dT%H:%M:%SZ}",
                    "region": draw.choice(["east", "north", "west"]),
                    "k": draw.choice(["", *range(5)]),
                    "word": draw.choice(WORDS),
                }
                for id in ids
            ]
            project.ingest(
                write(project, f"{number}.csv", as_csv(rows, list(rows[0]))), complete_through="2026-01-20"
            )
            project.build("2026-01-20")
        yield project


def condition(draw, aliases, depth=0):
    alias, column = draw.choice(aliases), draw.choice(list(VALUES))
    subject, kind = f"{alias}.{column}", draw.random()
    if column in ("at", "day", "wall") and draw.random() < 0.4:
        subject, column = f"local_date({subject})", "day"
    one, other = draw.choice(VALUES[column]), draw.choice(VALUES[column])
    if kind < 0.5:
        op = draw.choice(["=", "=", "<", "<=", ">", ">=", "<>", "IS"])
        return draw.choice([f"{subject} {op} {one}", f"{one} {op} {subject}"])
    if kind < 0.7:
        return f"{subject} {draw.choice(['', '', 'NOT '])}" + draw.choice(
            [f"IN ({one}, {other})", f"BETWEEN {one} AND {other}"]
        )
    if kind < 0.8 or depth:
        return f"{subject} IS NULL" if kind < 0.75 else f"({subject} = {one} OR {alias}.k = 1)"
    where = f"{equality(draw, 's', alias)} AND {condition(draw, ['s', alias], 1)}"
    test = draw.choice(["EXISTS", "NOT EXISTS", f"{alias}.k NOT IN"])
    return f"{test} (SELECT s.k FROM {table(draw)} AS s WHERE {where})"


def equality(draw, one, other):
    left, right = draw.choice(
        [
            ("n", "n"),
            ("n", "n"),
            ("k", "n"),
            ("word", "word"),
            ("loose", "word"),
            ("k", "word"),
            ("day", "day"),
        ]
    )
    return f"{one}.{left} = {other}.{right}"


def table(draw):
    name, rest = draw.choice("abc"), "region, word, loose, at, day, wall"
    return draw.choice(
        [
            *[name] * 8,
            f"(SELECT * FROM {name})",
            f"(SELECT DISTINCT * FROM {name} WHERE {condition(draw, [name], 1)})",
            f"(SELECT * FROM {name} ORDER BY id LIMIT 9)",
            f"(SELECT id, n, rank() OVER (ORDER BY id) % 5 AS k, {rest} FROM {name})",
            f"(SELECT max(id) AS id, n, count(*) AS k, {rest} FROM {name} GROUP BY n)",
            f"(SELECT * FROM {name} UNION ALL SELECT * FROM c)",
            f"(SELECT i.* FROM c AS o LEFT JOIN {name} AS i ON i.id = o.n)",
        ]
    )


def query(draw):
    aliases, joined = ["x"], f"{table(draw)} AS x"
    for alias in "yz"[: draw.choice([0, 1, 1, 2])]:
        on = [equality(draw, alias, draw.choice(aliases))]
        aliases.append(alias)
        on += [condition(draw, aliases, 1) for _ in range(draw.choice([0, 0, 1]))]
        kind = draw.choice(["", "LEFT", "LEFT", "RIGHT", "FULL"])
        joined += f" {kind} JOIN {table(draw)} AS {alias} ON {' AND '.join(on)}"
    where = " AND ".join(condition(draw, aliases) for _ in range(draw.choice([0, 1, 1, 1, 2])))
    limit = "" if where or len(aliases) > 1 or "(" in joined else f"LIMIT {draw.choice([1, 5, 30])}"
    outputs = ", ".join(f"{each}.id, {each}.k" for each in aliases)
    return f"SELECT {outputs} FROM {joined} {where and 'WHERE'} {where} {limit}"


def rows_in(extract, sql, params):
    try:
        with closing(
            connect(Path(f"/proc/self/fd/{extract.descriptor}").readlink(), quoted_strings=False)
        ) as database:
            return Counter(database.execute(sql, params))
    finally:
        os.close(extract.descriptor)


@pytest.mark.skipif(not os.access("/proc/self/fd", os.R_OK), reason="needs /proc")
@pytest.mark.parametrize("count", [120, pytest.param(1200, marks=pytest.mark.heavy)])
def test_filtered_cuts_give_the_rows_of_whole_ones(market, tmp_path, count):
    draw, filtered = random.Random(count), 0
    whole, own = (ExtractCache(market.snapshots, tmp_path / name, 2**30) for name in ("whole", "own"))
    for _ in range(count):
        view, sql = market.gateway().view(draw.choice(["owner", "some"]), {}), query(draw)
        try:
            checked = check_query(sql, view.catalog, allow=frozenset(ALLOWABLE_RULES), replaying=True)
        except StillframeError:
            continue
        params, access = {name: PARAMS[name] for name in checked.parameters}, view.catalog.access
        if not (filters := row_filters(checked.scans, params)):
            continue
        try:
            expected = rows_in(whole.open(view.snapshot, access, access.columns, None), checked.sql, params)
        except (Failure, apsw.Error):
            continue
        cut = own.open(view.snapshot, access, checked.reads, None, exact=True, filters=filters.copy)
        assert (cut.is_filtered, rows_in(cut, checked.sql, params)) == (True, expected), sql
        filtered += 1
    assert filtered > count / 6


def stored_rows(project):
    counts = []
    for path in (project.state / "extracts").glob("*/*.sqlite"):
        with closing(apsw.Connection(str(path))) as database:
            counts.append(database.execute("SELECT count(*) FROM a").get)
        path.unlink()
    return sorted(counts)


def test_a_request_cuts_what_it_can_use_until_its_user_keeps_coming_back(market):
    sql = "SELECT a.id FROM b JOIN a USING (n) WHERE b.id = :id"
    results = [market.query(sql, user="owner", params={"id": 71})]
    assert stored_rows(market) == [len(results[0].rows)]
    assert market.audit.find(results[0].query_id).filtered
    results += [
        market.query(sql, user="owner", params={"id": id})
        for id in range(warming._FILTERED_CUTS_BEFORE_WHOLE)
    ]
    market._extracts._warmer._running[0].join()
    results.append(market.query(sql, user="owner", params={"id": 71}))
    assert (market.audit.find(results[-1].query_id).filtered, results[-1].rows) == (None, results[0].rows)
    assert all(market.replay(each.query_id, user="owner").matches for each in results)
    assert stored_rows(market)[-1] == 72


def test_a_query_that_is_tested_on_the_data_gets_all_of_it(market):
    sql = "SELECT sum(a.k) FROM a JOIN c USING (n) WHERE a.id = 3"
    assert not market.audit.find(market.query(sql, user="some").query_id).filtered


@pytest.mark.parametrize(("user", "count"), [("owner", 3), ("owner", 40), ("some", 3)])
def test_a_glance_at_a_table_cuts_only_its_first_rows(market, user, count):
    stored_rows(market)
    rows = market.query(f"SELECT region, id, word FROM a LIMIT {count}", user=user).rows
    (stored,) = stored_rows(market)
    assert rows == market.query("SELECT region, id, word FROM a ORDER BY 1, 2", user=user).rows[:count]
    assert stored < 2 * count
