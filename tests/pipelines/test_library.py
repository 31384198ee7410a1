"""The definitions beside a user's own."""

import dagster as dg
import pytest

from stillframe.dagster import stillframe_definitions
from tests.pipelines.test_frames import APPEND, QUIET, SALES, made, sales
from tests.projects import EVENTS, edit, refused, write


def parents(definitions):
    graph = definitions.resolve_asset_graph()
    return {
        key.to_user_string(): sorted(parent.to_user_string() for parent in graph.get(key).parent_keys)
        for key in graph.get_all_asset_keys()
    }


def test_two_projects_merge_with_a_users_own_names_resources_and_executor(orders):
    @dg.asset
    def raw_orders(project: dg.ResourceParam[str], handover: dg.ResourceParam[str]): ...

    @dg.op
    def plan_build(): ...

    @dg.job
    def ingest():
        plan_build()

    own = dg.Definitions(
        assets=[raw_orders],
        jobs=[ingest, dg.define_asset_job("everything")],
        sensors=[dg.SensorDefinition("inbox", evaluation_fn=lambda _: None, job=ingest)],
        resources={"project": "mine", "handover": "mine"},
        executor=dg.in_process_executor,
    )
    merged = dg.Definitions.merge(
        own,
        stillframe_definitions(orders.folder, deps={"events": [raw_orders]}),
        stillframe_definitions(orders.folder, name="eu"),
    )
    dg.Definitions.validate_loadable(merged)
    jobs = [job for job in merged.get_repository_def().get_all_jobs() if job.name != "__ASSET_JOB"]
    ours = ["ingest", "build_snapshot", "build_other_cutoff", "build_many_cutoffs", "cut_extract"]
    assert {job.name for job in jobs} == {
        "ingest",
        "everything",
        *(f"{name}_{job}" for name in ("orders", "eu") for job in ours),
    }
    assert {job.executor_def.name for job in jobs} == {"in_process"}
    assert parents(merged)["orders/validated_events"] == ["raw_orders"]


def test_a_table_has_its_columns_and_its_own_checks_and_an_extract_its_user(orders):
    graph = stillframe_definitions(orders.folder, extracts=True).resolve_asset_graph()
    table = graph.get(dg.AssetKey(["orders", "orders"]))
    columns = {each.name: each for each in table.metadata["dagster/column_schema"].columns}
    assert list(columns) == list(orders.contract().tables["orders"].columns)
    assert [name for name, each in columns.items() if each.constraints.nullable] == ["promised_at"]
    assert columns["total_amount_cents"].description == "The sum of the order's lines. In fen."
    checks = {"orders__values", "orders__key", "amount_is_not_negative", "order_equals_its_lines"}
    assert {key.name for key in table.check_keys} == checks
    users = graph.get(dg.AssetKey(["orders", "authorized_extract"])).partitions_def.get_partition_keys()
    assert users == list(orders.files.policy().users)


def test_a_translation_keeps_the_lineage(orders):
    def translation(spec, node):
        extra = ["audit_done"] if node.name == "orders" else []
        return spec.replace_attributes(
            key=spec.key.path[-1] if node.kind == "table" else spec.key, deps=extra
        )

    found = parents(stillframe_definitions(orders.folder, translation=translation))
    assert found["orders"] == ["audit_done", "order_lines", "orders/validated_events"]
    assert found["orders/snapshot"] == ["order_lines", "orders", "orders/validated_events"]


@pytest.mark.parametrize(
    ("options", "code", "said"),
    [
        ({"deps": {"evnts": ["raw"]}}, "unknown_source", "are: events"),
        ({"name": "my shop"}, "bad_request", "letters, digits"),
        ({"translation": lambda spec, _: spec.replace_attributes(key="one")}, "bad_request", "the key one"),
        (
            {"translation": lambda spec, _: spec.replace_attributes(partitions_def=None)},
            "bad_request",
            "partitioned",
        ),
    ],
)
def test_a_wrong_option_says_what_to_write(orders, options, code, said):
    with refused(code, said):
        stillframe_definitions(orders.folder, **options)


def test_faulty_sql_or_a_faulty_policy_leaves_the_code_location_loading(orders):
    write(orders, "tables/orders.sql", "SELEKT")
    write(orders, "policy.yaml", "[")
    definitions = stillframe_definitions(orders.folder, extracts=True)
    assert parents(definitions)["orders/orders"] == ["orders/validated_events"]
    write(orders, "tables/orders.sql", "FROM order_lines")
    write(orders, "tables/order_lines.sql", "FROM orders")
    dg.Definitions.validate_loadable(stillframe_definitions(orders.folder))


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["snapshot", "validated_sales", "Verkäufe je Tag"])
def test_any_name_of_a_table_gets_an_asset_of_its_own(make_project, instance, name):
    project = make_project(SALES.replace("DECLARED", APPEND).replace("sold:", f"{name}:"))
    project.ingest(sales((1, 1, 10)), complete_through="2025-03-02")
    run = dg.materialize(stillframe_definitions(project.folder).assets, QUIET, instance)
    events = [each.materialization for each in run.get_asset_materialization_events()]
    assert len({each.asset_key for each in events}) == 3
    assert [each.metadata["dagster/row_count"].value for each in events] == [1, 1, 1]


@pytest.mark.heavy
def test_one_selected_table_publishes_and_reports_all_and_a_broken_rule_none(orders, instance):
    orders.ingest(EVENTS)

    def build(selection):
        assets = stillframe_definitions(orders.folder).assets
        return dg.materialize(assets, QUIET, instance, None, "2026-09-08", False, selection=selection)

    run = build("orders/order_lines")
    assert len({made(run, name)["snapshot"] for name in ("orders", "order_lines", "snapshot")}) == 1
    assert {each.partition for each in run.get_asset_materialization_events()} == {"2026-09-08"}
    edit(orders, "dataset.yaml", "total_amount_cents >= 0", "total_amount_cents < 0")
    run = build("orders/order_lines")
    failed = [each for each in run.get_asset_check_evaluations() if not each.passed]
    assert [(each.asset_key.path[-1], each.check_name) for each in failed] == [
        ("orders", "amount_is_not_negative")
    ]
    assert (run.success, run.get_asset_materialization_events()) == (False, [])


@pytest.mark.heavy
@pytest.mark.filterwarnings("ignore::dagster.BetaWarning")
def test_an_update_asks_for_the_source_the_tables_and_the_extracts_in_use(orders, instance):
    @dg.asset(partitions_def=dg.StaticPartitionsDefinition(["north", "south"]))
    def raw(): ...

    ours = stillframe_definitions(orders.folder, deps={"events": [raw]}, partitioned=False, extracts=True)
    definitions, cursor = dg.Definitions.merge(dg.Definitions([raw]), ours), None

    def asked_after(selection=None, partition=None):
        nonlocal cursor
        if selection:
            dg.materialize(definitions.assets, QUIET, instance, None, partition, selection=selection)
        result = dg.evaluate_automation_conditions(definitions, instance, cursor=cursor)
        cursor, keys = result.cursor, definitions.resolve_asset_graph().get_all_asset_keys()
        return {key.path[-1]: wanted for key in keys if (wanted := result.get_requested_partitions(key))}

    assert asked_after() == {}
    first = asked_after("raw", "north")
    assert first == {name: {None} for name in ("validated_events", "orders", "order_lines", "snapshot")}
    assert asked_after(["orders/validated_events", "orders/snapshot"]) == {}
    assert asked_after("orders/authorized_extract", "auditor") == {}
    assert asked_after("orders/snapshot") == {"authorized_extract": {"auditor"}}


def test_by_default_extracts_are_shown_and_cut_by_their_job(built, instance):
    everything = dg.Definitions(jobs=[dg.define_asset_job("everything")])
    definitions = dg.Definitions.merge(stillframe_definitions(built.folder), everything)
    dg.Definitions.validate_loadable(definitions)
    key = dg.AssetKey(["orders", "authorized_extract"])
    assert "support-t1" in definitions.resolve_asset_graph().get(key).partitions_def.get_partition_keys()
    definitions.resolve_job_def("orders_cut_extract").execute_in_process(
        instance=instance, partition_key="support-t1"
    )
    assert instance.get_materialized_partitions(key) == {"support-t1"}
    assert next(built.audit_records(user="support-t1")).kind == "extract"
