"""Ingests and builds as steps that hand each other only JSON and the store."""

import random

import pytest

from snapshot_builder.build import plan as plans
from snapshot_builder.build.publish import Shards
from snapshot_builder.build.steps import deal_step, fold_step, plan_build
from snapshot_builder.ingest.land.staging import Stager
from snapshot_builder.ingest.steps import check_step, plan_ingest
from snapshot_builder.spec.time import parse_instant
from tests import reference
from tests.projects import (
    BAD,
    CUTOFF,
    EVENTS,
    FIRST_ANSWER,
    HEADER,
    LATE,
    LATE_ANSWER,
    NEXT_CUTOFF,
    as_csv,
    edit,
    events_file,
    pending,
    refused,
    write,
)


def carried(value):
    return type(value).model_validate_json(value.model_dump_json())


def planned(project, cutoff, events_per_shard):
    return plan_build(project.store, project.contract(), parse_instant(cutoff, "cutoff"), events_per_shard)


def folded(project, cutoff=CUTOFF, events_per_shard=10):
    plan = carried(planned(project, cutoff, events_per_shard))
    dealt = [carried(deal_step(project.store, plan, number)) for number in range(len(plan.deals))]
    return Shards(
        plan, [carried(fold_step(project.store, plan, dealt, shard)) for shard in range(plan.shards)]
    )


def checked_by_workers(project, files):
    arguments = (project.store, project.contract(), "events")
    groups = plan_ingest(*arguments, map(str, files), project.state, 1)
    return [carried(each) for group in groups for each in check_step(*arguments, group, project.state)]


@pytest.mark.heavy
@pytest.mark.parametrize(("seed", "shards"), [(1, 2), (2, 5)])
def test_rows_do_not_depend_on_the_number_of_steps(orders, monkeypatch, seed, shards):
    draw = random.Random(seed)
    events = [event for group in reference.random_orders(draw, 30) for event in group]
    delivered = draw.sample(events, len(events)) + draw.sample(events, 20)
    files = [write(orders, f"{n}.csv", as_csv(delivered[n::4], HEADER.split(","))) for n in range(4)]
    checked = checked_by_workers(orders, files)
    with monkeypatch.context() as patch:
        patch.setattr(Stager, "stage", lambda *_: pytest.fail("a file was checked twice"))
        orders.ingest(*files, complete_through=reference.at(100), checked=checked)
    work = folded(orders, reference.at(40), len(events) // shards + 1)
    name = orders.build(reference.at(40), work).manifest.snapshot

    assert work.plan.shards == shards
    assert reference.snapshot_rows(orders, name) == reference.fold(events, reference.at(40))
    assert (orders.verify(rebuild=True).problems, orders.store.storage.folders("work")) == ([], [])


def test_the_last_step_of_an_ingest_checks_what_is_unsound_changed_or_gone(orders):
    late, gone = write(orders, "late.csv", HEADER + "\n"), write(orders, "events.csv", EVENTS.read_text())
    checked = checked_by_workers(orders, [gone, late, BAD])
    assert len(checked) == 2
    late.write_text(LATE.read_text())
    orders.store.objects.delete(f"{checked[0].arrival.events.sha256}.parquet")
    with refused("file_rejected", "bad.csv"):
        orders.ingest(gone, late, BAD, checked=checked)
    orders.dismiss("bad.csv", reason="a sample")
    orders.build(CUTOFF)
    assert pending(orders) == LATE_ANSWER


@pytest.mark.heavy
def test_publish_itself_checks_that_each_planned_shard_is_there_once(orders):
    orders.ingest(EVENTS)
    (plan, shards), other = folded(orders), folded(orders)
    for wrong in (
        shards[1:],
        [],
        [*shards, shards[0]],
        [shards[1], *shards[1:]],
        [other.folded[0], *shards[1:]],
    ):
        with refused("shards_missing"):
            orders.build(CUTOFF, Shards(plan, wrong))
    with refused("shards_missing"):
        fold_step(orders.store, plan, [], 0)
    with refused("plan_differs"):
        orders.build(NEXT_CUTOFF, Shards(plan, shards))
    lost = other.folded[0].files[0].tables["orders"]
    orders.store.storage.delete(f"work/{other.plan.work}/{lost.sha256}")
    with refused("work_lost"):
        orders.build(CUTOFF, other)
    assert orders.snapshots.published() == []
    orders.build(CUTOFF, Shards(plan, shards[::-1]))
    assert pending(orders) == FIRST_ANSWER


def test_a_worker_with_other_libraries_takes_no_part(orders, monkeypatch):
    orders.ingest(EVENTS)
    plan = planned(orders, CUTOFF, 10)
    monkeypatch.setattr(plans, "version", lambda _: "0")
    with refused("worker_differs"):
        deal_step(orders.store, plan, 0)


@pytest.mark.heavy
def test_events_that_come_during_the_steps_are_in_the_snapshot(orders):
    orders.ingest(EVENTS)
    work = folded(orders)
    orders.ingest(LATE)
    orders.build(CUTOFF, work)
    assert (pending(orders), len(orders.snapshots.published()), orders.verify(rebuild=True).problems) == (
        LATE_ANSWER,
        1,
        [],
    )


def test_rules_run_within_shards_and_across_them(orders):
    rule = "SELECT tenant_id FROM orders GROUP BY 1 HAVING count(*) > 6"
    edit(
        orders,
        "dataset.yaml",
        "rules:\n",
        f"rules:\n  few: {{description: A tenant has few orders., sql: {rule}}}\n",
    )
    orders.ingest(
        EVENTS, events_file(orders, "extra.csv", "E300,line_shipped,2026-09-07T06:00:00Z,T1,O104,,,,1,,,1")
    )
    work = folded(orders)
    with refused("rules_failed", "shipped_within_ordered (1 row)"):
        orders.build(CUTOFF, work)
    orders.waive(
        "shipped_within_ordered", {"tenant_id": "T1", "order_id": "O104", "line_id": 1}, reason="true"
    )
    with refused("rules_failed", "few (1 row)"):
        orders.build(CUTOFF, work)


def test_small_and_incremental_builds_do_not_fan_out(orders):
    orders.ingest(EVENTS)
    assert planned(orders, CUTOFF, 28) is None
    orders.build(CUTOFF)
    orders.ingest(LATE)
    assert (planned(orders, CUTOFF, 5), planned(orders, NEXT_CUTOFF, 5)) == (None, None)
