"""Weekly and monthly snapshots, month ends that are kept, and rebuilding in one run."""

from datetime import UTC, datetime

import dagster as dg
import pytest
from dagster._utils.schedules import cron_string_iterator
from stillframe.dagster.project_definitions import project_definitions

from snapshot_builder.spec import time
from snapshot_builder.store.readiness import due_cutoffs
from tests.past import rentals
from tests.pipelines.test_definitions import Daemon
from tests.projects import EVENTS, LATE, edit, refused, write

VISITS = """
name: visits
time_zone: America/New_York
daily_cutoff: "23:30"
cadence: CADENCE
scope: []
sources:
  events: {id: id, time: at, entity: id, calendar: none, fields: {id: integer, at: timestamp}}
tables:
  visits: {grain: a visit, key: id, sql: SELECT id FROM events, columns: {id: integer}}
"""


@pytest.fixture
def visits(make_project):
    def make(cadence):
        project = make_project(VISITS.replace("CADENCE", cadence))
        events = write(project, "visits.csv", "id,at\n1,2023-02-03T12:00:00Z\n")
        project.ingest(events, complete_through="2023-04-02")
        return project

    return make


def due_days(project):
    contract = project.contract()
    return [str(contract.day_of_cutoff(each)) for each in due_cutoffs(contract, project.snapshots.history())]


@pytest.mark.parametrize(
    ("cadence", "days"),
    [
        ("monthly", ["03-01", "04-01"]),
        ("{every: month, day: last}", ["02-28", "03-31"]),
        ("{every: month, day: 28}", ["02-28", "03-28"]),
        ("weekly", ["02-06", "02-13", "02-20", "02-27", "03-06", "03-13", "03-20", "03-27"]),
        ("{every: week, day: Saturday}", ["02-04", "02-11", "02-18", "02-25", "03-04", "03-11", "03-18", "03-25",
                                          "04-01"]),
    ],
)  # fmt: skip
def test_the_partitions_the_schedule_and_the_sensor_have_the_same_days(visits, cadence, days):
    project, days = visits(cadence), [f"2023-{day}" for day in days]
    definitions, end = project_definitions(project.folder), datetime(2023, 4, 2, 12, tzinfo=UTC)
    repository = definitions.get_repository_def()
    assert due_days(project) == days
    assert repository.get_job("build_snapshot").partitions_def.get_partition_keys(end) == days
    schedule, scheduled = repository.get_schedule_def("daily_cutoff"), []
    start = datetime(2023, 2, 1, tzinfo=UTC).timestamp()
    for tick in cron_string_iterator(start, schedule.cron_schedule, schedule.execution_timezone):
        if tick > end:
            break
        with dg.build_schedule_context(scheduled_execution_time=tick, repository_def=repository) as context:
            scheduled += [each.partition_key for each in schedule.evaluate_tick(context).run_requests]
    assert scheduled == days


def test_a_monthly_contract_winds_a_dump_back_to_the_last_month_only(make_project):
    shop = make_project(rentals.contract(cadence="monthly", first_cutoff="2024-01-01"), rentals.POLICY)
    rentals.dump(shop, "2024-06-20")
    assert due_days(shop) == ["2024-06-01"]


@pytest.mark.heavy
def test_changing_the_cadence_outdates_nothing(built):
    digest = built.contract().digest
    edit(built, "dataset.yaml", "week_starts:", "cadence: monthly\nweek_starts:")
    assert (built.contract().digest, built.build_stale(outdated=True)) == (digest, [])
    assert built.query("SELECT count(*) FROM orders", user="support-t1").notices == []


@pytest.mark.parametrize(
    ("cadence", "said"),
    [
        ("yearly", "daily, weekly or monthly"),
        ("{every: month, day: 31}", "1 to 28, or last"),
        ("{every: week, day: 1}", "a weekday"),
        ("{day: friday}", "Leave `day` out"),
    ],
)
def test_a_wrong_cadence_says_what_to_write(make_project, cadence, said):
    with refused("bad_contract", "cadence", said):
        make_project(VISITS.replace("CADENCE", cadence)).contract()


def test_month_ends_outlast_other_cutoffs(visits):
    project = visits("daily")
    days = ["02-10", "02-28", "03-02", "03-15", "03-30", "04-01", "04-02"]
    project.backfill([f"2023-{day}" for day in days])

    def kept(**keep):
        pruned = project.prune(**keep).pruned
        return [day for day in days if f"visits-2023{day.replace('-', '')}-new_york-v1" not in pruned]

    assert kept(keep_days=30, keep_month_ends=1) == ["04-01", "04-02"]
    assert kept(keep_cutoffs=1, keep_month_ends=12) == ["02-28", "03-02", "04-01", "04-02"]
    write(project, "stillframe.toml", "[retention]\nkeep_cutoffs = 1\nkeep_month_ends = 1")
    project = type(project)(project.folder)
    assert kept() == kept(keep_days=30) == ["04-01", "04-02"]
    assert kept(keep_month_ends=0) == ["04-02"]
    project.close()


@pytest.mark.heavy
def test_late_events_are_rebuilt_in_one_run_that_reports_each_partition(orders, monkeypatch):
    edit(orders, "dataset.yaml", "first_cutoff: 2026-09-08", "first_cutoff: 2026-09-06")
    orders.ingest(EVENTS, complete_through="2026-09-08")
    orders.backfill("2026-09-04..2026-09-08")
    orders.ingest(LATE)
    monkeypatch.setattr(time, "now", lambda: datetime(2026, 9, 8, 12, tzinfo=UTC))
    (orders.folder / "inbox" / "events.csv").unlink()
    with dg.DagsterInstance.ephemeral() as instance:
        daemon = Daemon(orders, instance)
        assert (daemon.tick(), daemon.tick()) == ([("build_many_cutoffs", None, True)], [])
        key = dg.AssetKey(["orders", "snapshot"])
        assert instance.get_materialized_partitions(key) == {"2026-09-06", "2026-09-07", "2026-09-08"}
        checks = instance.event_log_storage.get_asset_check_execution_history(
            dg.AssetCheckKey(dg.AssetKey(["orders", "order_lines"]), "shipped_within_ordered"), 10
        )
        assert sorted(each.partition for each in checks) == ["2026-09-06", "2026-09-07", "2026-09-08"]
    assert [each.version for each in orders.snapshots.published()] == [1, 2] * 5
