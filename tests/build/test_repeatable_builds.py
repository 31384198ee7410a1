"""Whole, incremental, sharded and rebuilt snapshots have the same rows, or the build is refused."""

import math
import random

import pytest

import stillframe
from snapshot_builder.build import shards, touched
from snapshot_builder.build.fold import Fold
from snapshot_builder.spec.time import parse_instant
from tests.build.test_steps import folded
from tests.projects import CUTOFF, EVENTS, as_csv, edit, events_file, new_project, refused, rows_of, write

CONTRACT = """
    name: meters
    time_zone: UTC
    daily_cutoff: "00:00"
    scope: []
    sources:
      events:
        id: id
        time: ts
        entity: [k]
        calendar: none
        fields: {id: integer, ts: timestamp, k: integer, state: text, x: real}
    tables:
      latest: {grain: a meter, key: [k], columns: {k: integer, state: text}}
      totals: {grain: a meter, key: [k], columns: {k: integer, total: real, peak: real, least: real}}
"""
LATEST = "SELECT k, state FROM events QUALIFY row_number() OVER (PARTITION BY k ORDER BY ts DESC) = 1"
TOTALS = """
    SELECT k, sum(x) AS total, max(running) AS peak, min(x * 0) AS least
    FROM (SELECT *, sum(x) OVER (PARTITION BY k ORDER BY ts, id ROWS UNBOUNDED PRECEDING) AS running FROM events)
    GROUP BY k
"""
FIELDS = ["id", "ts", "k", "state", "x"]


def day(number):
    return f"2026-01-{number:02}T00:00:00Z"


def event(id, k, day_number, state, x=1.0):
    return {"id": id, "ts": f"2026-01-{day_number:02}T12:00:00Z", "k": k, "state": state, "x": x}


def deliver(project, name, events):
    project.ingest(write(project, name, as_csv(events, FIELDS)), complete_through=day(20))


@pytest.fixture
def meters(tmp_path):
    files = {"tables/latest.sql": LATEST, "tables/totals.sql": TOTALS}
    with new_project(tmp_path / "meters", CONTRACT, **files) as project:
        yield project


@pytest.mark.heavy
def test_ten_days_with_ties_are_refused_or_replay_after_a_prune(meters):
    # Each meter reports twice in one second. Only on the fourth day do two reports disagree.
    events = [event(10 * n + i, i % 3, n, f"s{n}", 0.1 * 7**i) for n in range(1, 11) for i in range(6)]
    deliver(meters, "all.csv", [*events, event(999, 1, 4, "other")])
    answers = []
    for number in range(2, 12):
        if number == 5:
            with refused("rows_tie", "row_number()", "the table latest", "k=1, state=other", "k=1, state=s4"):
                meters.build(day(number))
        else:
            meters.build(day(number))
            sql = "SELECT k, state, total FROM latest JOIN totals USING (k) ORDER BY k"
            answers.append(meters.query(sql, user="owner", cutoff=day(number)))
            assert [row[1] for row in answers[-1].rows] == [f"s{number - 1}"] * 3
    assert len(meters.prune(apply=True, keep_cutoffs=1).pruned) == 8
    with stillframe.open(meters.folder) as project:
        assert [project.replay(each.query_id, user="owner").matches for each in answers] == [True] * 9
        assert not project.store.journal.history().pruned


def test_the_advice_of_a_refusal_settles_the_tie(meters):
    deliver(meters, "all.csv", [event(1, 1, 1, "one"), event(2, 1, 1, "other")])
    with refused("rows_tie", "End its ORDER BY with"):
        meters.build(day(2))
    edit(meters, "tables/latest.sql", "ts DESC", "ts DESC, id DESC")
    meters.build(day(2))
    assert rows_of(meters, "SELECT state FROM latest") == [["other"]]


def test_a_snapshot_of_format_1_is_folded_as_its_sql_is_written(meters):
    deliver(meters, "all.csv", [event(1, 1, 1, "one"), event(2, 1, 1, "other")])
    with meters.store.writing() as (store, scratch):
        arguments = (
            store,
            meters.contract(),
            store.journal.history(),
            parse_instant(day(2), "cutoff"),
            scratch,
        )
        assert Fold(*arguments, format=1).run().tables["latest"].rows == 1
        with refused("rows_tie"):
            Fold(*arguments).run()


def test_workers_hand_on_their_ties(meters):
    deliver(meters, "all.csv", [*(event(k, k, 1, "one") for k in range(6)), event(9, 1, 1, "other")])
    work = folded(meters, day(2), events_per_shard=4)
    with refused("rows_tie", "k=1, state=other"):
        meters.build(day(2), work)


def test_a_rule_about_the_same_rows_speaks_first(orders):
    promise = "E900,delivery_promised,2026-09-04T05:00:00Z,T1,O102,,,2026-09-11T04:00:00Z,,,,"
    orders.ingest(EVENTS, events_file(orders, "promise.csv", promise))
    with refused("rules_failed", "breaks 1 rule", "promises_are_unambiguous"):
        orders.build(CUTOFF)
    write(orders, "rules/promises_are_unambiguous.sql", "FROM orders WHERE false")
    with refused("rows_tie", "arg_max()", "the table orders", "O102"):
        orders.build(CUTOFF)


@pytest.mark.heavy
@pytest.mark.parametrize("seed", [1, 2])
def test_shuffled_events_give_the_same_rows_however_they_are_folded(meters, monkeypatch, seed):
    draw = random.Random(seed)
    events = []
    for id in range(90):
        k, number = draw.randrange(6), draw.randint(1, 4)
        # Events of one meter and day tie, and agree on the state.
        events.append(event(id, k, number, f"s{k * number}", draw.uniform(-1, 1) * 10 ** draw.randint(-3, 9)))
    shuffled = draw.sample(events, len(events))

    def check(delivered, number):
        meters.build(day(number))
        expected = []
        for k in range(6):
            own = sorted((e["ts"], e["id"], e) for e in delivered if e["k"] == k and e["ts"] < day(number))
            values = [e["x"] for *_, e in own]
            if sums := [math.fsum(values[: n + 1]) for n in range(len(values))]:
                expected.append([k, own[-1][2]["state"], sums[-1], max(sums), 1.0])
        sql = "SELECT k, state, total, peak, least FROM latest JOIN totals USING (k) ORDER BY k"
        rows = rows_of(meters, sql, cutoff=day(number))
        assert [[*row[:-1], math.copysign(1, row[-1])] for row in rows] == expected

    monkeypatch.setattr(touched, "MOST_CHANGED", 100)
    deliver(meters, "first.csv", shuffled[:40])
    check(shuffled[:40], 4)
    deliver(meters, "second.csv", shuffled[40:70])
    deliver(meters, "third.csv", shuffled[70:])
    check(events, 5)
    if seed == 2:
        monkeypatch.setattr(shards, "FEWEST_SHARDS", 2)
        monkeypatch.setattr(shards, "SHARD_ROWS", 30)
    assert meters.verify(rebuild=True).problems == []
