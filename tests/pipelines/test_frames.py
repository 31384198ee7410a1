"""From the user's asset through a source and the tables to the user's next asset."""

import shutil
from datetime import UTC, datetime

import dagster as dg
import pandas as pd
import pyarrow as pa
import pytest
from stillframe.dagster.local import failure_message

from stillframe.dagster import StillframeResource, stillframe_definitions, stillframe_partitions
from stillframe.upstream_frames import Handed, take_frame
from tests.projects import EVENTS, LATE, example_events, refused, rows_of, write

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
SALES = """
name: till
time_zone: UTC
daily_cutoff: "00:00"
scope: []
sources:
  sales: {DECLARED, fields: {id: integer, at: timestamp, cents: integer}}
tables:
  sold: {grain: a sale, sql: "SELECT id, cents FROM sales", columns: {id: integer, cents: integer}}
"""
APPEND = "time: at, entity: id, delivery: append, calendar: none"
IDS = "time: at, entity: id, id: id, calendar: none"
DAYS = dg.DailyPartitionsDefinition("2025-03-01")


def sales(*rows):
    """Each row is an id, a day of March 2025 and an amount."""
    times = [datetime(2025, 3, day, 12, tzinfo=UTC) for _, day, _ in rows]
    return pa.table({"id": [row[0] for row in rows], "at": times, "cents": [row[2] for row in rows]})


def made(run, key):
    (event,) = [each for each in run.get_asset_materialization_events() if each.asset_key.path[-1] == key]
    return {name: value.value for name, value in event.materialization.metadata.items()}


class Till:
    """A project whose source depends on the asset `raw`, which returns what it is told to."""

    def __init__(self, project, instance, partitions=None, resources=None):
        self.project, self.instance, self.resources = project, instance, resources

        @dg.asset(partitions_def=partitions)
        def raw():
            return dg.Output(self.value, metadata={f"stillframe/{k}": v for k, v in self.stated.items()})

        self.assets = [raw, *stillframe_definitions(project.folder, deps={"sales": ["raw"]}).assets]

    def run(self, *selection, partition=None, **config):
        ops = {"ops": {"till__validated_sales": {"config": config}}} if config else {}
        return dg.materialize(
            self.assets,
            QUIET | ops,
            self.instance,
            self.resources,
            partition,
            raise_on_error=False,
            selection=list(selection),
        )

    def make(self, value, partition=None, **stated):
        self.value, self.stated = value, stated
        assert self.run("raw", partition=partition).success

    def ingest(self, **config):
        return self.run("till/validated_sales", **config)

    def deliver(self, value, partition=None, **stated):
        self.make(value, partition, **stated)
        return self.ingest()

    def sold(self, cutoff):
        self.project.build(cutoff)
        return rows_of(self.project, "SELECT id, cents FROM sold ORDER BY 1, 2", cutoff=cutoff)


@pytest.fixture
def till(make_project, instance):
    return lambda declared, **options: Till(
        make_project(SALES.replace("DECLARED", declared)), instance, **options
    )


@pytest.mark.parametrize("partition", ["2026-09-08", pytest.param(None, marks=pytest.mark.heavy)])
def test_one_run_goes_from_a_frame_to_a_downstream_asset(orders, instance, partition):
    (orders.folder / "inbox" / "events.csv").unlink()
    write(orders, "stillframe.toml", "[limits]\nmax_rows = 2")

    @dg.asset
    def raw_orders():
        return pd.read_csv(EVENTS, dtype=str)

    @dg.asset(deps=[["orders", "orders"]], partitions_def=partition and stillframe_partitions(orders.folder))
    def report(context: dg.AssetExecutionContext, shop: StillframeResource):
        first = shop.table(context, "orders")
        orders.ingest(LATE)
        orders.build(first.schema.metadata[b"cutoff"].decode())
        again = shop.query(context, "SELECT count(*) AS n FROM orders")
        return sorted(first["order_id"].to_pylist()), again["n"].to_pylist()

    definitions = stillframe_definitions(
        orders.folder, deps={"events": ["raw_orders"]}, readers={"shop": "sales-t1"}
    )
    run = dg.materialize(
        [raw_orders, *definitions.assets, report], QUIET, instance, definitions.resources, partition
    )

    events = example_events()
    cutoff = "2026-09-08T01:00:00Z" if partition else max(each["occurred_at"] for each in events)
    placed = [each for each in events if each["type"] == "order_placed" and each["occurred_at"] < cutoff]
    own = sorted(each["order_id"] for each in placed if each["tenant_id"] == "T1")
    assert run.output_for_node("report") == (own, [len(own)])
    table, read = made(run, "orders"), made(run, "report")
    assert (table["dagster/row_count"], table["cutoff"]) == (len(placed), cutoff)
    assert (read["stillframe/snapshot"], read["stillframe/user"]) == (table["snapshot"], "sales-t1")
    audited = {each.query_id for each in orders.audit_records(user="sales-t1")}
    assert set(read["stillframe/query_id"].split(", ")) == audited
    assert table["dagster/column_lineage"].deps_by_column["created_at"] == [
        dg.TableColumnDep(dg.AssetKey(["orders", "validated_events"]), "occurred_at")
    ]


@pytest.mark.heavy
@pytest.mark.parametrize("returns", ["None", "an annotated None", "a result"])
def test_an_asset_may_write_to_the_inbox_and_return_nothing(orders, instance, returns):
    (orders.folder / "inbox" / "events.csv").unlink()

    def raw_orders(context):
        shutil.copy(EVENTS, orders.folder / "inbox")
        stated = {"stillframe/complete_through": "2026-09-12"}
        if returns == "a result":
            return dg.MaterializeResult(metadata=stated)
        return context.add_output_metadata(stated)

    if returns == "an annotated None":
        raw_orders.__annotations__["return"] = None
    assets = [
        dg.asset(raw_orders),
        *stillframe_definitions(orders.folder, deps={"events": "raw_orders"}).assets,
    ]
    run = dg.materialize(assets, QUIET, instance, partition_key="2026-09-12", selection="*orders/snapshot")
    assert made(run, "validated_events")["new events"] == len({each["event_id"] for each in example_events()})
    assert made(run, "snapshot")["completeness"].records[0].data["basis"] == "stated"


@pytest.mark.heavy
def test_a_frame_states_no_completeness_by_itself(till):
    shop = till(APPEND)
    assert shop.deliver(sales((1, 1, 10))).success
    assert "complete only through 2025-03-01T12" in failure_message(
        shop.run("till/sold", partition="2025-03-02")
    )
    assert shop.deliver(sales((1, 1, 10)), complete_through="2025-03-02").success
    run = shop.run("till/sold", partition="2025-03-02")
    assert (made(run, "sold")["dagster/row_count"], made(run, "snapshot")["dagster/row_count"]) == (1, 1)


@pytest.mark.heavy
def test_frames_without_ids_never_count_twice_nor_get_lost(till):
    shop = till(APPEND)
    for _ in range(2):
        assert shop.deliver(sales((1, 1, 10))).success
    assert not shop.deliver(sales((1, 1, 10), (2, 2, 20))).success
    for _ in range(2):
        assert shop.deliver(
            sales((1, 1, 10), (2, 2, 20)), replace=True, complete_through="2025-03-05"
        ).success
    assert shop.sold("2025-03-05") == [[1, 10], [2, 20]]

    shop.make(sales((3, 3, 30)))
    assert "1 frame of raw had been overwritten" in failure_message(shop.deliver(sales((4, 4, 40))))
    assert shop.ingest(allow_missed=True).success
    assert shop.sold("2025-03-05") == [[1, 10], [2, 20], [4, 40]]


@pytest.mark.heavy
def test_a_partition_keeps_the_rows_that_another_had_delivered_too(till):
    shop = till(IDS, partitions=DAYS)
    shop.make(sales((1, 1, 10)), "2025-03-01")
    assert shop.deliver(sales((1, 1, 10)), "2025-03-02").success
    assert shop.deliver(sales((2, 1, 20)), "2025-03-01", complete_through="2025-03-03").success
    assert shop.sold("2025-03-03") == [[1, 10], [2, 20]]

    @dg.asset(partitions_def=DAYS)
    def count(context: dg.AssetExecutionContext, till: StillframeResource):
        return till.table(context, "sold").num_rows

    reader = StillframeResource(
        project=shop.project.folder, user=next(iter(shop.project.files.policy().users))
    )
    assert count(dg.build_asset_context(), reader) == 2
    assert count(dg.build_asset_context(partition_key="2025-03-03"), reader) == 2


@pytest.mark.parametrize(
    ("declared", "partitions", "code"),
    [(IDS, None, "frame_missed"), (APPEND, DAYS, "same_frame")],
)
def test_rows_are_not_passed_over_in_silence(make_project, declared, partitions, code):
    project = make_project(SALES.replace("DECLARED", declared))
    known = {
        "frame": sales((1, 1, 10)),
        "made_at": datetime.now(UTC),
        "is_partition": bool(partitions),
        "days": None,
    }
    first = Handed(name="raw@a", overwritten=1, allow_missed=True, **known)
    assert take_frame(project, "sales", first, allow_missed=False)[0].new_events == 1
    with refused(code, "raw@b"):
        take_frame(project, "sales", Handed(name="raw@b", overwritten=1, **known), allow_missed=False)


@pytest.mark.heavy
def test_a_partition_replaces_itself_and_delivers_its_day_of_the_calendar(till, tmp_path):
    shop = till(
        APPEND.replace("none", "{every: day, first: 2025-03-01}"),
        partitions=DAYS,
        resources={"io_manager": dg.FilesystemIOManager(base_dir=str(tmp_path / "values"))},
    )
    shop.make(sales((1, 1, 10)), "2025-03-01")
    assert shop.deliver(sales((3, 3, 30)), "2025-03-03").success
    assert "no file is declared for 2025-03-02" in failure_message(
        shop.run("till/sold", partition="2025-03-03")
    )
    assert not shop.deliver(sales((2, 2, "many")), "2025-03-02").success
    assert not shop.ingest().success
    shop.make(sales((2, 2, 20)), "2025-03-02")
    assert shop.deliver(sales((1, 1, 11)), "2025-03-01").success
    assert shop.sold("2025-03-03") == [[1, 11], [2, 20]]
    assert made(shop.ingest(), "validated_sales")["files"].records == []


@pytest.mark.heavy
def test_a_dump_is_as_of_its_materialization_unless_it_says_otherwise(till):
    shop = till("kind: dumps")
    for cents in (10, 11):
        assert shop.deliver(sales((1, 1, cents)), as_of="2025-03-02").success
    before = datetime.now(UTC).replace(microsecond=0)
    assert shop.deliver(sales((1, 1, 11), (2, 2, 20))).success
    after = datetime.now(UTC)
    latest = made(shop.run("till/sold"), "sold")
    assert (before <= datetime.fromisoformat(latest["cutoff"]) <= after, latest["dagster/row_count"]) == (
        True,
        2,
    )
    assert shop.sold("2025-03-02") == [[1, 11]]


@pytest.mark.heavy
def test_a_partition_of_dumps_must_say_its_time(till):
    shop = till("kind: dumps", partitions=DAYS)
    assert "stillframe/as_of" in failure_message(shop.deliver(sales((1, 1, 10)), "2025-03-01"))
    dated = till("kind: dumps, dated_by_name: true", partitions=DAYS)
    assert dated.ingest().success
    assert dated.sold("2025-03-01") == [[1, 10]]


@pytest.mark.heavy
def test_a_store_that_has_lost_a_frame_takes_it_again(till, monkeypatch, tmp_path):
    shop = till(APPEND)
    assert shop.deliver(sales((1, 1, 10))).success
    monkeypatch.setenv("STILLFRAME_STORE", str(tmp_path / "another"))
    assert made(shop.ingest(), "validated_sales")["new events"] == 1


@pytest.mark.heavy
def test_what_is_neither_a_frame_nor_a_statement_is_named(till):
    shop = till(APPEND)
    assert "raw returned a value of type list" in failure_message(shop.deliver([{"id": 1}]))
    assert "must be a time" in failure_message(shop.deliver(sales((1, 1, 10)), complete_through=5))
    assert shop.project.store.journal.history().deliveries == {}


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("user", "partitions", "key", "said"),
    [
        ("sales-t1", None, None, "order_lines"),
        ("auditor", DAYS, "2026-09-09", "No snapshot of the cutoff"),
        ("auditor", dg.HourlyPartitionsDefinition("2026-09-08-00:00"), "2026-09-08-05:00", "not one date"),
    ],
)
def test_a_read_that_has_no_sound_answer_fails_the_asset(built, instance, user, partitions, key, said):
    @dg.asset(partitions_def=partitions)
    def report(context: dg.AssetExecutionContext, shop: StillframeResource):
        shop.table(context, "order_lines")

    resources = {"shop": StillframeResource(project=str(built.folder), user=user)}
    assert said in failure_message(
        dg.materialize([report], QUIET, instance, resources, key, raise_on_error=False)
    )


@pytest.mark.heavy
def test_a_check_and_an_op_read_the_cutoff_of_their_run(built, instance):
    built.build("2026-09-09")
    seen, partitions = [], stillframe_partitions(built.folder)

    def read(context, shop):
        seen.append(shop.table(context, "orders").schema.metadata[b"cutoff"])

    @dg.asset(partitions_def=partitions)
    def report(): ...

    @dg.asset_check(asset=report)
    def agrees(context: dg.AssetCheckExecutionContext, shop: StillframeResource):
        read(context, shop)
        return dg.AssetCheckResult(passed=True)

    @dg.op
    def send(context: dg.OpExecutionContext, shop: StillframeResource):
        read(context, shop)

    resources = {"shop": StillframeResource(project=str(built.folder), user="auditor")}
    dg.materialize([report, agrees], QUIET, instance, resources, "2026-09-08")
    job = dg.job(name="daily", partitions_def=partitions, resource_defs=resources)(lambda: send() and None)
    job.execute_in_process(QUIET, instance, partition_key="2026-09-08")
    assert seen == [b"2026-09-08T01:00:00Z"] * 2


@pytest.mark.heavy
def test_partitions_without_rows_are_alike_and_each_still_delivers_its_own_day(till):
    shop = till(APPEND.replace("none", "{every: day, first: 2025-03-01}"), partitions=DAYS)
    empty = sales((1, 1, 10)).slice(0, 0)
    shop.make(empty, "2025-03-01")
    shop.make(empty, "2025-03-02")
    assert shop.deliver(sales((3, 3, 30)), "2025-03-03", complete_through="2025-03-04").success
    shop.make(empty, "2025-03-03")
    assert shop.ingest().success
    assert shop.deliver(sales((1, 1, 10)), "2025-03-01").success
    assert shop.sold("2025-03-04") == [[1, 10]]
