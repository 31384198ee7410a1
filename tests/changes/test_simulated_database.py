"""Whatever a connector sends of a busy database, in any order of files, replays to that database's table."""

import random
from itertools import pairwise

import pytest

from snapshot_builder.build import fold, shards, touched
from snapshot_builder.build.publish import Shards, build
from snapshot_builder.build.steps import deal_step, fold_step, plan_build
from tests.changes.logs import contract, deliver, instant, replayed, state
from tests.changes.simulation import Simulation

CONTRACT = contract({"snapshots": "whole"}, note="text", n="integer")


@pytest.mark.heavy
@pytest.mark.parametrize("seed", range(2))
def test_messages_in_any_order_replay_to_the_table(seed, make_project):
    chance = random.Random(seed)
    database = Simulation(chance).run(240)
    log = database.sent + chance.sample(database.sent, 20)
    chance.shuffle(log)
    log = [{"schema": None, "payload": message} if chance.random() < 0.5 else message for message in log]
    project = deliver(make_project(CONTRACT), **{f"part{part}": log[part::3] for part in range(3)})
    assert {ms: replayed(project, ms) for ms in database.tables} == database.tables


@pytest.mark.heavy
@pytest.mark.parametrize("seed", [2])
def test_builds_in_steps_in_shards_and_from_a_base_agree(seed, make_project, monkeypatch, tmp_path):
    database = Simulation(random.Random(seed)).run(120)
    project = deliver(make_project(CONTRACT), a=database.sent[::2], b=database.sent[1::2])
    first, second, *others = database.tables
    store = project.store
    plan = plan_build(store, project.contract(), instant(first), len(list(filter(None, database.sent))) // 40)
    plan = plan.model_copy(update={"shards": 2})
    dealt = [deal_step(store, plan, number) for number in range(len(plan.deals))]
    folded = [fold_step(store, plan, dealt, shard) for shard in range(plan.shards)]
    build(store, project.contract(), instant(first), tmp_path, Shards(plan, folded))
    with monkeypatch.context() as patch:
        patch.setattr(fold, "find_touched", lambda *_: False)
        patch.setattr(fold, "shard_count", lambda _: 2)
        patch.setattr(shards, "SHARD_ROWS", 5)
        state(project, second)
    monkeypatch.setattr(touched, "MOST_CHANGED", 100)
    assert {ms: state(project, ms) for ms in (first, second, *others)} == database.tables


@pytest.mark.heavy
def test_a_backfill_gives_each_table_and_every_differing_row_has_a_cause(make_project, monkeypatch):
    monkeypatch.setattr(touched, "MOST_CHANGED", 100)
    database = Simulation(random.Random(3)).run(240)
    project = deliver(make_project(CONTRACT), a=database.sent[::2], b=database.sent[1::2])
    names = [each.manifest.snapshot for each in project.backfill(map(instant, database.tables))]
    assert {ms: state(project, ms) for ms in database.tables} == database.tables
    rows = [row for pair in pairwise(names) for row in project.diff(*pair).tables["items"].rows]
    assert {bool(row.causes) for row in rows} == {True}
