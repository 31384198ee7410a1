import json
from datetime import UTC, datetime, timedelta, timezone

import pytest

from query_runtime.request import UntypedText
from snapshot_builder.spec.errors import NotCompleted
from tests.projects import (
    BAD,
    CUTOFF,
    EVENTS,
    FIRST_ANSWER,
    LATE,
    LATE_ANSWER,
    NEXT_CUTOFF,
    WINDOW,
    edit,
    new_orders,
    pending,
    refused,
    rows_of,
)

V1 = "orders-20260908-shanghai-v1"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with new_orders(tmp_path_factory.mktemp("requests") / "orders") as project:
        project.ingest(EVENTS)
        project.build(CUTOFF)
        yield project


def codes(result):
    return [notice.code for notice in result.notices]


def test_a_result_says_what_it_covers(shared):
    result = shared.report("pending_shipments", user="support-t1", window=WINDOW).model_dump(mode="json")
    assert result.items() >= {
        "outcome": "ok",
        "rows": FIRST_ANSWER,
        "snapshot": V1,
        "cutoff": CUTOFF,
        "time_zone": "Asia/Shanghai",
        "window": {"start_utc": "2026-08-31T16:00:00Z", "end_utc": "2026-09-07T16:00:00Z"},
        "scope": [{"tenant_id": ["T1"], "customer_id": ["C1", "C2"]}],
        "completeness": {"events": {"through": "2026-09-09T02:00:00Z", "basis": "inferred"}},
        "tables": ["order_lines", "orders"],
        "notices": [],
        "error": None,
    }.items()  # fmt: skip
    assert result["columns"][3] == {"name": "remaining_amount_cents", "type": "integer", "unit": "fen"}
    assert "not cancelled" in result["definition"]


def test_values_that_json_lacks_stay_distinct(shared):
    result = shared.query("SELECT NULL, '', x'00ff', 1e999, -1e999, 9223372036854775807, 1.0", user="auditor")
    assert result.rows == [[None, "", b"\0\xff", float("inf"), -float("inf"), 2**63 - 1, 1.0]]
    assert json.loads(result.model_dump_json(), parse_constant=pytest.fail)["rows"] == [
        [None, "", {"base64": "AP8="}, {"real": "Infinity"}, {"real": "-Infinity"}, 2**63 - 1, 1.0]
    ]


@pytest.mark.parametrize(
    ("condition", "value", "count"),
    [
        ("total_amount_cents + 0 > :p", UntypedText("5000"), 2),
        ("total_amount_cents > :p", 5999.5, 2),
        ("order_id = :p", UntypedText("101"), 0),
        ("created_at < :p", datetime(2026, 9, 3, 10, 0, 1, tzinfo=timezone(timedelta(hours=8))), 2),
        ("local_date(created_at) = :p", datetime(2026, 9, 1, tzinfo=UTC).date(), 1),
        ("promised_at IS :p", None, 5),
        ("order_id = :p", "' OR 1 --", 0),
    ],
)
def test_a_parameter_takes_the_type_it_is_used_with(condition, value, count, shared):
    assert rows_of(
        shared, f"SELECT count(*) FROM orders WHERE {condition}", "support-t1", params={"p": value}
    ) == [[count]]


@pytest.mark.parametrize(
    ("sql", "options", "outcome", "code"),
    [
        (
            "SELECT 1 FROM orders WHERE total_amount_cents > :p",
            {"params": {"p": "many"}},
            "invalid",
            "bad_parameter",
        ),
        ("SELECT :p", {"params": {"p": UntypedText("5")}}, "invalid", "bad_parameter"),
        *[
            ("SELECT :p", {"params": {"p": bad}}, "invalid", "bad_parameter")
            for bad in (2**63, 10**5000, [1], float("nan"), "\ud800")
        ],
        ("SELECT :p", {"params": {"p": datetime(2026, 1, 1)}}, "invalid", "bad_time"),  # noqa: DTZ001
        ("SELECT :p", {}, "invalid", "missing_parameter"),
        ("SELECT 1", {"params": {"p": 1}}, "invalid", "unused_parameter"),
        ("SELECT 1", {"params": {"END_UTC": "x"}}, "denied", "server_parameter"),
        ("SELECT :customer_id", {}, "invalid", "narrowing_needed"),
        (
            "SELECT 1 FROM orders WHERE created_at < :p",
            {"params": {"p": "2026-09-07"}},
            "rejected",
            "timestamp_format",
        ),
        ("SELECT 1", {"narrow": {"customer_id": "*"}}, "denied", "scope_not_granted"),
        ("SELECT 1", {"narrow": {"customer_id": ["C1", "C3"]}}, "denied", "scope_not_granted"),
        ("SELECT 1", {"narrow": {"customer_id": []}}, "invalid", "bad_request"),
        ("SELECT 1", {"narrow": {"customer": ["C1"]}}, "invalid", "bad_request"),
        ("SELECT 1", {"max_rows": 0}, "invalid", "bad_request"),
        ("SELECT 1", {"timeout": float("nan")}, "invalid", "bad_request"),
        ("SELECT 1", {"windw": WINDOW}, "invalid", "bad_request"),
        ("SELECT 1", {"snapshot": V1, "cutoff": CUTOFF}, "invalid", "bad_request"),
        ("SELECT 1", {"snapshot": "../\ud800"}, "missing_data", "no_snapshot"),
        ("SELECT 1", {"cutoff": "2026-09-08T01:00:01Z"}, "missing_data", "no_snapshot"),
        ("SELECT 1", {"known_at": "2026-01-01T00:00:00Z"}, "missing_data", "no_snapshot"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_has_an_outcome_and_a_record(sql, options, outcome, code, shared):
    result = shared.query(sql, user="support-t1", **options)
    assert (result.outcome, result.error.code, result.rows) == (outcome, code, None)
    assert (
        json.loads(result.model_dump_json())["error"]["code"] == shared.audit.find(result.query_id).error_code
    )


def test_narrowing_does_not_cross_grants(shared):
    result = shared.query("SELECT 1", user="key-accounts", narrow={"tenant_id": "T1", "customer_id": "C1"})
    assert result.outcome == "denied"
    assert (
        shared.report("pending_shipments", user="key-accounts", window=WINDOW).error.code
        == "narrowing_needed"
    )
    narrowed = shared.report(
        "pending_shipments", user="key-accounts", window=WINDOW, narrow={"tenant_id": "T2"}
    )
    assert narrowed.rows == [["C1", 1, 100, 50000]]


def test_a_caller_can_only_lower_the_limits(shared):
    many = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r LIMIT 20000) SELECT n FROM r"
    result = shared.query(many, user="auditor", max_rows=10**9)
    assert (result.outcome, len(result.rows), codes(result)) == ("incomplete", 10_000, ["row_limit"])


def test_explain_shows_the_plan(shared):
    (step,) = rows_of(shared, "SELECT * FROM orders WHERE tenant_id = 'T1'", "auditor", explain=True)
    assert "PRIMARY KEY" in step[0]


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({"status": "open", "min_amount_cents": "4000"}, ["O101", "O102", "O106"]),
        ({"status": "cancelled"}, ["O103"]),
        ({}, "missing_parameter"),
        ({"status": "closed"}, "bad_parameter"),
        ({"status": None}, "bad_parameter"),
        ({"status": "open", "min_amount_cents": -1}, "bad_parameter"),
        ({"status": "open", "min_amount_cents": 1.5}, "bad_parameter"),
        ({"status": "open", "min_amount": 1}, "unused_parameter"),
    ],
)
def test_a_reports_parameters_are_typed_and_validated(params, expected, shared):
    result = shared.report("orders_by_status", user="support-t1", params=params)
    assert (result.error.code if result.error else [row[1] for row in result.rows]) == expected


def test_a_report_needs_its_columns_and_a_known_name(shared):
    assert shared.report("pending_shipments", user="warehouse-t1", window=WINDOW).outcome == "denied"
    assert shared.report("../policy", user="auditor").error.code == "unknown_report"


def test_notices_mark_what_the_snapshot_does_not_hold(built):
    def notices(**options):
        return codes(built.report("pending_shipments", user="support-t1", **{"window": WINDOW} | options))

    assert notices(window="2026-09-01..2026-09-08") == ["window_past_cutoff"]
    with refused("file_rejected"):
        built.ingest(BAD)
    assert notices() == ["stale"]
    built.dismiss(BAD, reason="a test")
    assert notices() == []
    built.ingest(LATE)
    assert notices() == ["stale"]
    built.build(CUTOFF)
    assert (notices(), notices(snapshot=V1)) == ([], ["stale"])


def test_the_default_is_the_newest_cutoff_and_known_at_looks_back(built, monkeypatch):
    then = built.snapshots.find().manifest.published_at.replace(microsecond=0)
    monkeypatch.setattr("snapshot_builder.spec.time.now", lambda: then + timedelta(hours=1))
    built.build(NEXT_CUTOFF)
    built.ingest(LATE)
    built.build(CUTOFF)
    assert pending(built) == [["C2", 1, 1, 2000]]
    assert pending(built, cutoff=CUTOFF) == LATE_ANSWER
    assert pending(built, cutoff=CUTOFF, known_at=then) == pending(built, known_at=then) == FIRST_ANSWER


def test_no_record_no_answer(built, monkeypatch):
    def full(record):
        raise NotCompleted("audit_failed", "The disk is full.")

    monkeypatch.setattr(built.audit, "append", full)
    result = built.query("SELECT count(*) FROM orders", user="auditor")
    assert (result.outcome, result.rows) == ("not_completed", None)
    assert built.extract(user="auditor", out=built.folder / "out.sqlite").outcome == "not_completed"
    assert not (built.folder / "out.sqlite").exists()


def test_an_old_snapshot_is_read_under_todays_contract_and_policy(built):
    def outcome(sql, user="support-t1"):
        return built.query(sql, user=user, snapshot=V1).outcome

    edit(
        built,
        "dataset.yaml",
        "      unit_price_cents: {type: integer, unit: fen/units,",
        "      price: {type: integer,",
    )
    assert (outcome("SELECT unit_price_cents FROM order_lines"), outcome("SELECT * FROM order_lines")) == (
        "denied",
        "ok",
    )
    edit(built, "dataset.yaml", "{parent: order}", "restricted")
    assert (outcome("SELECT * FROM order_lines"), outcome("SELECT * FROM order_lines", "auditor")) == (
        "denied",
        "ok",
    )

    edit(built, "dataset.yaml", "scope: [tenant_id,", "scope: [site, tenant_id,")
    edit(built, "dataset.yaml", "scope: {tenant_id", "scope: {site: public, tenant_id")
    edit(built, "policy.yaml", "{tenant_id: ", '{site: "*", tenant_id: ')
    edit(built, "policy.yaml", '{site: "*", tenant_id: T2', "{site: S1, tenant_id: T2")
    assert (outcome("SELECT * FROM orders"), outcome("SELECT 1", "support-t2")) == ("ok", "denied")


def test_narrowing_cannot_probe_a_column_that_the_role_lacks(built):
    edit(built, "policy.yaml", "order_id, customer_id, created_at", "order_id, created_at")
    assert (
        built.query("SELECT * FROM orders", user="warehouse-t1", narrow={"customer_id": "C1"}).outcome
        == "denied"
    )
    assert built.query("SELECT * FROM orders", user="sales-t1", narrow={"customer_id": "C1"}).outcome == "ok"


def test_an_extract_replaces_only_an_extract(built):
    for _ in range(2):
        assert built.extract(user="auditor", out=built.folder / "out.sqlite").outcome == "ok"
    with refused("cannot_write", "not an extract"):
        built.extract(user="auditor", out=built.folder / "dataset.yaml")
    with refused("cannot_write"):
        built.extract(user="auditor", out=built.folder)


def test_a_written_number_in_a_union_does_not_take_the_other_parts_unit(built):
    sql = "SELECT sum(total_amount_cents) FROM orders UNION ALL SELECT {}"
    assert [built.query(sql.format(n), user="auditor").columns[0].unit for n in (0, 7)] == ["fen", None]
