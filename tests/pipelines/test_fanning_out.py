from datetime import timedelta

import dagster as dg
import pytest
from stillframe.dagster.local import LocalRunner, failure_message
from stillframe.dagster.project_definitions import project_definitions

from snapshot_builder.build import steps
from snapshot_builder.ingest import steps as ingest_steps
from snapshot_builder.ingest.land.staging import Stager
from snapshot_builder.spec import time
from snapshot_builder.spec.errors import NotCompleted
from tests import reference
from tests.pipelines import large
from tests.pipelines.large import DAY, FILES, ROWS, make_large, newest_rows, steps_by_op
from tests.projects import BAD, EVENTS, edit, events_file, write


@pytest.fixture
def run(orders, instance):
    return lambda job, **options: LocalRunner(project_definitions(orders.folder), instance).run(
        job, **options
    )


@pytest.fixture
def ingested(orders):
    make_large(orders, retries=1)
    orders.ingest(orders.folder / "inbox", complete_through=DAY)
    return orders


@pytest.fixture
def build(orders, instance):
    """Build the day as the UI does, which unlike `execute_in_process` can retry a run from its failure."""
    job = dg.build_reconstructable_job(large.__name__, "job_of", (str(orders.folder), "build_snapshot"))
    config = {
        "execution": {"config": {"in_process": {}}},
        "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
    }

    def build_day(retrying=None, only=None):
        options = retrying and dg.ReexecutionOptions.from_failure(retrying.run_id, instance)
        if only:
            options = dg.ReexecutionOptions(retrying.run_id, only)
        tags = {"dagster/partition": DAY}
        return dg.execute_job(job, instance, run_config=config, tags=tags, reexecution_options=options)

    return build_day


def break_shard(patch, error, times=100):
    fold, errors = steps.fold_step, [error] * times

    def fold_step(store, plan, dealt, shard):
        if shard == 1 and errors:
            raise errors.pop()
        return fold(store, plan, dealt, shard)

    patch.setattr(steps, "fold_step", fold_step)


def work_folders(project):
    return project.store.storage.folders("work")


@pytest.mark.heavy
def test_materializing_the_assets_fans_out_to_the_plain_fold(orders, monkeypatch):
    make_large(orders)
    staged, stage = [], Stager.stage
    monkeypatch.setattr(Stager, "stage", lambda *given: staged.append(1) or stage(*given))
    events, snapshot, _ = project_definitions(orders.folder).assets
    run = dg.materialize([events, snapshot], partition_key=DAY)

    counts = steps_by_op(run.all_events)
    assert (counts["check_files"], len(staged), counts["fold_shard"]) == (FILES, FILES, 3)
    assert (newest_rows(orders), work_folders(orders)) == (ROWS, [])
    assert {event.asset_key for event in run.get_asset_materialization_events()} == {
        events.key,
        *snapshot.keys,
    }
    checks = run.get_asset_check_evaluations()
    assert {each.asset_check_key for each in checks if each.passed} == {
        *events.check_keys,
        *snapshot.check_keys,
    }


@pytest.mark.heavy
@pytest.mark.parametrize("in_the_same_run", [["events", "notes"], ["events"]])
def test_sources_fan_out_side_by_side_before_the_tables(orders, in_the_same_run):
    make_large(orders)
    notes = "{id: id, time: at, entity: [id], calendar: none, files: n*, fields: {id: text, at: timestamp}}"
    edit(
        orders,
        "dataset.yaml",
        "sources:\n  events:\n",
        f"sources:\n  notes: {notes}\n  events:\n    files: '?.csv'\n",
    )
    for number in range(2):
        write(orders, f"inbox/note{number}.csv", f"id,at\n{number},2026-09-09T00:00:00Z\n")
    if "notes" not in in_the_same_run:
        orders.ingest(orders.folder / "inbox" / "note*")
    definitions = project_definitions(orders.folder)
    done = dg.materialize(
        definitions.assets,
        resources=definitions.resources,
        partition_key=DAY,
        selection=[*(f"orders/validated_{name}" for name in in_the_same_run), "orders/snapshot"],
    )
    made = [event.asset_key.path[-1] for event in done.get_asset_materialization_events()]
    assert made[len(in_the_same_run) :] == ["order_lines", "orders", "snapshot"]
    assert steps_by_op(done.all_events)["check_files"] == FILES + 2 * ("notes" in in_the_same_run)
    assert (newest_rows(orders), work_folders(orders)) == (ROWS, [])


def test_run_config_cannot_put_another_cutoff_under_a_partitions_key(orders):
    steps_config = {"ops": {"publish_snapshot": {"config": {"cutoff": "latest"}}}}
    with pytest.raises(dg.DagsterInvalidConfigError):
        dg.validate_run_config(
            large.job_of(orders.folder, "build_snapshot"), {"ops": {"orders__snapshot": steps_config}}
        )


@pytest.mark.heavy
def test_any_other_cutoff_fans_out_too(ingested, run):
    cutoff = reference.at(100)
    built = run("build_other_cutoff", cutoff=cutoff)
    assert steps_by_op(built.all_events)["fold_shard"] == 3
    assert (newest_rows(ingested), work_folders(ingested)) == (reference.fold(large.EVENTS, cutoff), [])
    assert run("build_other_cutoff", cutoff="latest").success
    assert ingested.snapshots.find().manifest.snapshot == "orders-20260908-shanghai-v1"
    assert "not an exact time" in failure_message(run("build_other_cutoff", cutoff="soon"))


def test_a_small_run_writes_nothing_to_the_work_area(orders, run):
    runs = run("ingest"), run("build_snapshot", partition=DAY)
    assert [list(steps_by_op(each.all_events)) for each in runs] == [
        ["plan_ingest", "commit_files"],
        ["plan_build", "list_shards", "publish_snapshot"],
    ]
    assert not orders.store.storage.exists("work")


def test_a_refused_file_among_many_fails_the_check_once_and_the_others_count(orders, run):
    large.set_workers(orders, mib_per_ingest_step=1e-6)
    ingest = run("ingest", files=[str(EVENTS), str(BAD)])
    assert steps_by_op(ingest.all_events)["check_files"] == 2
    assert [check.passed for check in ingest.get_asset_check_evaluations()] == [False]
    assert (len(orders.store.journal.history().deliveries), work_folders(orders)) == (1, [])
    assert "nowhere.csv" in failure_message(run("ingest", files=["nowhere.csv"]))


@pytest.mark.heavy
def test_a_step_that_is_interrupted_is_tried_again(ingested, run, monkeypatch):
    break_shard(monkeypatch, NotCompleted("store_unavailable", "The store is slow."), times=1)
    built = run("build_snapshot", partition=DAY)
    assert (steps_by_op(built.all_events, "STEP_UP_FOR_RETRY"), newest_rows(ingested)) == (
        {"fold_shard": 1},
        ROWS,
    )


@pytest.mark.heavy
def test_a_retry_from_failure_folds_only_the_failed_shard(ingested, build, monkeypatch):
    with monkeypatch.context() as patch:
        break_shard(patch, MemoryError())
        failed = build()
        failed_again = build(retrying=failed)
    assert (failed.success, failed_again.success, ingested.snapshots.published()) == (False, False, [])
    retried = build(retrying=failed_again)
    assert steps_by_op(retried.all_events) == {"fold_shard": 1, "publish_snapshot": 1}
    assert (newest_rows(ingested), work_folders(ingested)) == (ROWS, [])


@pytest.mark.heavy
def test_a_retry_that_leaves_out_a_failed_shard_publishes_nothing(ingested, build, monkeypatch):
    with monkeypatch.context() as patch:
        break_shard(patch, MemoryError())
        failed = build()
    (failure,) = build(retrying=failed, only=["orders__snapshot.publish_snapshot"]).get_step_failure_events()
    assert failure.step_failure_data.user_failure_data.metadata["code"].value == "shards_missing"
    assert ingested.snapshots.published() == []


@pytest.mark.heavy
def test_a_broken_rule_fails_its_check_and_after_a_waiver_only_the_last_step_runs_again(orders, build):
    large.set_workers(orders, events_per_shard=15)
    orders.ingest(
        EVENTS, events_file(orders, "x.csv", "E300,line_shipped,2026-09-07T06:00:00Z,T1,O104,,,,1,,,1")
    )
    failed = build()
    checks = [
        e.event_specific_data for e in failed.all_events if e.event_type_value == "ASSET_CHECK_EVALUATION"
    ]
    assert [check.check_name for check in checks if not check.passed] == ["shipped_within_ordered"]
    orders.waive(
        "shipped_within_ordered", {"tenant_id": "T1", "order_id": "O104", "line_id": 1}, reason="true"
    )
    assert steps_by_op(build(retrying=failed).all_events) == {"publish_snapshot": 1}
    assert len(orders.snapshots.published()) == 1


@pytest.mark.heavy
def test_an_output_that_is_not_the_json_of_its_model_is_never_used(ingested, build, monkeypatch):
    with monkeypatch.context() as patch:
        break_shard(patch, MemoryError())
        failed = build()
    (note,) = ingested.store.disk.root.glob("work/*/*fold_shard-0*.json")
    note.unlink()
    note.write_text('{"work": 1}')
    assert "missing or damaged" in failure_message(build(retrying=failed))
    assert ingested.snapshots.published() == []


def test_a_file_that_a_worker_cannot_see_is_left_to_the_last_step(orders, run, monkeypatch):
    make_large(orders)
    check = ingest_steps.check_step

    def without_the_inbox(store, contract, source, paths, state):
        return check(store, contract, source, [f"{path}.elsewhere.csv" for path in paths], state)

    monkeypatch.setattr(ingest_steps, "check_step", without_the_inbox)
    assert run("ingest").success
    orders.build(DAY)
    assert newest_rows(orders) == ROWS


def test_the_sensor_waits_for_a_long_ingest_while_its_steps_get_on(orders, instance, monkeypatch):
    make_large(orders, step_timeout_seconds=3600)
    edit(orders, "stillframe.toml", "[workers]", "[automation]\nsettle_seconds = 0\n[workers]")
    definitions, check, requested = project_definitions(orders.folder), ingest_steps.check_step, {}
    repository, start = definitions.get_repository_def(), time.now()

    def tick_later(minutes):
        with (
            monkeypatch.context() as patch,
            dg.build_sensor_context(
                instance, repository_def=repository, resources=definitions.resources
            ) as context,
        ):
            patch.setattr(time, "now", lambda: start + timedelta(minutes=minutes))
            return len(repository.get_sensor_def("inbox").evaluate_tick(context).run_requests)

    def slow_check(*given):
        requested.update({minutes: tick_later(minutes) for minutes in (30, 90)})
        return check(*given)

    monkeypatch.setattr(ingest_steps, "check_step", slow_check)
    repository.get_job("ingest").execute_in_process(instance=instance, tags={"dagster/sensor_name": "inbox"})
    assert requested == {30: 0, 90: 1}


def test_run_config_chooses_the_executor_and_a_changed_store_is_not_forked_from_the_old(orders, monkeypatch):
    large.set_workers(orders, steps_at_once=3)
    job = large.job_of(orders.folder, "ingest")

    def chosen(**config):
        return dg.validate_run_config(job, {"execution": {"config": config}})["execution"].popitem()[1]

    assert "in_process" in chosen(in_process={})
    assert chosen()["multiprocess"]["max_concurrent"] == 3
    assert chosen(multiprocess={"max_concurrent": 1})["multiprocess"]["max_concurrent"] == 1
    monkeypatch.setenv("STILLFRAME_STORE", str(orders.folder / "other"))
    assert list(chosen()["multiprocess"]["start_method"]) == ["spawn"]
