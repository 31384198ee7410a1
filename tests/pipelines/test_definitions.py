import os
import shutil
from datetime import UTC, datetime
from importlib import import_module

import dagster as dg
import pytest
import yaml
from dagster._core.storage.tags import GRPC_INFO_TAG
from stillframe.dagster.automation import STARTED_VARIABLE
from stillframe.dagster.local import LocalRunner, dagster_home, failure_message
from stillframe.dagster.project_definitions import project_definitions

from snapshot_builder.spec.time import utc_text
from tests.ingest.shops import file, shops
from tests.places import REPOSITORY
from tests.projects import BAD, EVENTS, LATE, LATE_ANSWER, edit, events_file, pending, write

V1 = "orders-20260908-shanghai-v1"


def runner(project, instance):
    return LocalRunner(project_definitions(project.folder), instance)


def metadata(event):
    return {name: value.value for name, value in event.metadata.items()}


class Daemon:
    """Evaluates the sensor and runs what it asks for, as Dagster's daemon would."""

    def __init__(self, project, instance, settle_seconds=0):
        write(project, "stillframe.toml", f"[automation]\nsettle_seconds = {settle_seconds}")
        self.definitions, self.instance, self.cursor = project_definitions(project.folder), instance, None

    def tick(self):
        repository = self.definitions.get_repository_def()
        with dg.build_sensor_context(
            self.instance, self.cursor, repository_def=repository, resources=self.definitions.resources
        ) as context:
            tick = repository.get_sensor_def("inbox").evaluate_tick(context)
        self.cursor = tick.cursor or self.cursor
        self.run_keys = [request.run_key for request in tick.run_requests]
        return [
            (request.job_name, request.partition_key, self.run(repository, request))
            for request in tick.run_requests
        ]

    def run(self, repository, request):
        job = repository.get_job(request.job_name)
        run = job.execute_in_process(
            request.run_config, self.instance, partition_key=request.partition_key, raise_on_error=False
        )
        return run.success


def test_the_workspace_loads_the_definitions(orders, monkeypatch):
    monkeypatch.setenv("STILLFRAME_PROJECT", str(orders.folder))
    (location,) = yaml.safe_load((REPOSITORY / "workspace.yaml").read_text())["load_from"]
    definitions = import_module(location["python_module"]["module_name"]).defs
    dg.Definitions.validate_loadable(definitions)
    graph = definitions.resolve_asset_graph()
    assert {
        key.path[-1]: sorted(parent.path[-1] for parent in graph.get(key).parent_keys)
        for key in graph.get_all_asset_keys()
    } == {
        "validated_events": [],
        "order_lines": ["validated_events"],
        "orders": ["order_lines", "validated_events"],
        "snapshot": ["order_lines", "orders", "validated_events"],
        "authorized_extract": ["snapshot"],
    }
    assert {key.name for key in graph.asset_check_keys} >= {*orders.contract().rules, "orders__key"}
    assert all(
        orders.contract().digest[:12] in graph.get(key).code_version for key in graph.get_all_asset_keys()
    )


@pytest.mark.heavy
def test_a_partition_is_its_days_cutoff_and_its_data_version_follows_the_snapshot(built, instance):
    def materialize():
        run = runner(built, instance).run("build_snapshot", partition="2026-09-08")
        *_, made = run.asset_materializations_for_node("orders__snapshot")
        return metadata(made), made.tags["dagster/data_version"]

    (facts, first), (_, again) = materialize(), materialize()
    built.ingest(LATE)
    assert (facts["snapshot"], facts["dagster/row_count"]) == (V1, 17)
    assert first == again != materialize()[1]


def test_a_broken_rule_fails_its_check_with_the_rows_and_publishes_nothing(orders, instance):
    orders.ingest(
        EVENTS, events_file(orders, "more.csv", "E300,line_shipped,2026-09-07T06:00:00Z,T1,O104,,,,1,,,1")
    )
    run = runner(orders, instance).run("build_snapshot", partition="2026-09-08")
    (failed,) = [check for check in run.get_asset_check_evaluations() if not check.passed]
    assert (run.success, failed.check_name, failed.partition) == (
        False,
        "shipped_within_ordered",
        "2026-09-08",
    )
    assert failed.metadata["offending rows"].records[0].data["order_id"] == "O104"
    assert run.get_asset_materialization_events() == orders.snapshots.published() == []


def test_a_refused_file_blocks_builds_in_other_runs(orders, instance):
    local = runner(orders, instance)
    ingest = local.run("ingest", files=[str(EVENTS), str(BAD)])
    assert [(ingest.success, check.passed) for check in ingest.get_asset_check_evaluations()] == [
        (False, False)
    ]
    assert "bad.csv" in failure_message(local.run("build_snapshot", partition="2026-09-08"))


def test_the_extract_asset_is_authorized_and_warms_requests(built, instance):
    local = runner(built, instance)
    instance.report_runless_asset_event(
        dg.AssetMaterialization(["orders", "snapshot"], partition="2026-09-08")
    )
    assert "no user" in failure_message(local.run("cut_extract", user="nobody"))
    assert "Name one user" in failure_message(
        local.run("cut_extract", partition="auditor", user="support-t1")
    )
    assert local.run("cut_extract", user="support-t1", snapshot=V1).success
    assert local.run("cut_extract", partition="support-t1").success
    assert instance.get_materialized_partitions(dg.AssetKey(["orders", "authorized_extract"])) == {
        "support-t1"
    }
    pending(built)
    assert len(list((built.state / "extracts").glob("*/*.sqlite"))) == 1


@pytest.mark.heavy
def test_the_sensor_ingests_builds_and_rebuilds(orders, instance):
    daemon = Daemon(orders, instance)
    assert daemon.tick() == [("ingest", None, True)]
    assert daemon.tick() == [("build_snapshot", "2026-09-08", True), ("build_snapshot", "2026-09-09", True)]
    assert daemon.tick() == []
    orders.build("2026-09-05T00:00:00Z")
    os.utime(shutil.copy(LATE, orders.folder / "inbox"), (0, 0))
    assert daemon.tick() == [("ingest", None, True)]
    assert [job for job, _, _ in daemon.tick()] == ["build_snapshot", "build_snapshot", "build_other_cutoff"]
    assert (pending(orders, cutoff="2026-09-08"), orders.snapshots.stale_cutoffs()) == (LATE_ANSWER, [])
    write(orders, "inbox/events.complete", "2026-09-10T01:00:00Z\n")
    assert daemon.tick() + daemon.tick() == [("ingest", None, True), ("build_snapshot", "2026-09-10", True)]


def test_the_sensor_leaves_files_that_may_be_half_written(orders, instance):
    assert Daemon(orders, instance, settle_seconds=600).tick() == []
    daemon = Daemon(orders, instance)
    write(orders, "inbox/next.csv.part", "event_id,ty")
    with (orders.folder / "inbox" / "events.csv").open("a"):
        assert daemon.tick() == ([] if os.uname().sysname == "Linux" else [("ingest", None, True)])
    daemon.tick()
    history = orders.store.journal.history()
    assert ([delivery.name for delivery in history.deliveries.values()], history.rejections) == (
        ["events.csv"],
        {},
    )


def test_runs_that_ended_with_the_last_dev_free_their_places(orders, instance, monkeypatch):
    def left_going(**tags):
        tags |= {"dagster/sensor_name": "inbox"} if tags else {}
        return instance.add_run(dg.DagsterRun("ingest", status=dg.DagsterRunStatus.STARTED, tags=tags)).run_id

    daemon, runs = Daemon(orders, instance), [left_going(**{GRPC_INFO_TAG: "{}"}), left_going()]
    assert daemon.tick() == []
    monkeypatch.setenv(STARTED_VARIABLE, datetime.now(UTC).isoformat())
    assert daemon.tick() == [("ingest", None, True)]
    assert [instance.get_run_by_id(run).status.value for run in runs] == ["FAILURE", "STARTED"]


def test_an_operators_dagster_settings_keep_telemetry_off(orders):
    write(orders, ".stillframe/dagster/dagster.yaml", "run_queue: {max_concurrent_runs: 5}")
    for _ in range(2):
        settings = (dagster_home(orders) / "dagster.yaml").read_text()
    assert yaml.safe_load(settings) == {
        "run_queue": {"max_concurrent_runs": 5},
        "telemetry": {"enabled": False},
    }
    assert settings.count("telemetry") == 1


@pytest.mark.heavy
def test_the_sensor_goes_on_once_an_edit_is_decided(make_project, instance, monkeypatch):
    monkeypatch.setattr("stillframe.dagster.automation._RETRY_INGEST_SECONDS", 10**12)
    project = shops(make_project, "delivery: append")
    project.ingest(file(project, "1.csv", ["a,1,2025-06-02 09:00,1.00"]))
    edit(project, "dataset.yaml", "scale: 2", "scale: 3")
    file(project, "inbox/2.csv", ["a,2,2025-06-03 09:00,2.00"])
    daemon = Daemon(project, instance)
    assert daemon.tick() == [("ingest", None, False)]
    failed = daemon.run_keys
    project.ingest(reread=True, reason="tenths of a penny")
    assert daemon.tick() == [("ingest", None, True)]
    # Dagster starts no second run with the same key.
    assert daemon.run_keys != failed


@pytest.mark.heavy
def test_the_sensor_repeats_a_failure_only_when_something_changed(orders, instance):
    events_file(orders, "inbox/more.csv", "E300,line_shipped,2026-09-08T06:00:00Z,T1,O104,,,,1,,,1")
    daemon = Daemon(orders, instance)
    assert [success for _, _, success in daemon.tick() + daemon.tick() + daemon.tick()] == [True, True, False]
    orders.retract("E300", reason="never shipped")
    assert daemon.tick() == [("build_snapshot", "2026-09-09", True)]


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("zone", "cutoff", "day", "instant"),
    [
        ("America/New_York", "02:30", "2026-03-08", "2026-03-08T07:30:00Z"),
        ("America/New_York", "01:30", "2025-11-02", "2025-11-02T05:30:00Z"),
        ("America/Santiago", "00:00", "2026-09-06", "2026-09-06T04:00:00Z"),
        ("America/Santiago", "23:15", "2026-09-05", "2026-09-06T03:15:00Z"),
    ],
)
def test_the_schedule_builds_each_cutoff_when_the_clocks_change(zone, cutoff, day, instant, orders, instance):
    from dagster._utils.schedules import cron_string_iterator

    for old, new in [("Asia/Shanghai", zone), ("09:00", cutoff), ("2026-09-08", "2025-01-01")]:
        edit(orders, "dataset.yaml", old, new)
    orders.ingest(EVENTS)
    repository = project_definitions(orders.folder).get_repository_def()
    schedule = repository.get_schedule_def("daily_cutoff")
    ticks = cron_string_iterator(datetime.fromisoformat(instant).timestamp(), schedule.cron_schedule, zone)
    with dg.build_schedule_context(
        instance, next(ticks).astimezone(UTC), repository_def=repository
    ) as context:
        (request,) = schedule.evaluate_tick(context).run_requests
    assert request.partition_key == day
    assert runner(orders, instance).run("build_snapshot", partition=day).success
    assert utc_text(orders.snapshots.find().manifest.cutoff) == instant
