"""Reports by GET, and parameters that JSON cannot carry as they are."""

import base64
import csv
import io

import pytest

from tests.projects import LATE_ANSWER, WINDOW, write
from tests.servers import V2, token_for

pytestmark = pytest.mark.heavy
PENDING = f"/api/reports/pending_shipments?window={WINDOW}&cutoff=2026-09-08"
NAMES = ["customer_id", "pending_orders", "remaining_qty", "remaining_amount_cents"]


def basic(text):
    return {"Authorization": "Basic " + base64.b64encode(text.encode()).decode()}


def test_each_format_has_the_rows_and_their_snapshot(server):
    call = server.calls_as("support-t1")
    assert (call(PENDING).json["rows"], call(PENDING).json["snapshot"]) == (LATE_ANSWER, V2)
    records = call(f"{PENDING}&format=records").json
    assert (records["rows"], records["snapshot"]) == (
        [dict(zip(NAMES, row, strict=True)) for row in LATE_ANSWER],
        V2,
    )
    file = call(f"{PENDING}&format=csv")
    read = list(csv.DictReader(io.StringIO(file.content.decode("utf-8-sig"))))
    assert [[row[name] for name in NAMES] for row in read] == [list(map(str, row)) for row in LATE_ANSWER]
    assert (file.headers["Stillframe-Snapshot"], file.headers["Cache-Control"]) == (V2, "no-store")


def test_parameters_and_scope_come_from_the_address(server):
    path = "/api/reports/orders_by_status?param.status=open&param.min_amount_cents=5000&cutoff=2026-09-08"
    found = server.calls_as("auditor")(
        f"{path}&narrow.tenant_id=T1&narrow.customer_id=C1&narrow.customer_id=C2"
    ).json
    expected = server.project.report(
        "orders_by_status",
        user="support-t1",
        params={"status": "open", "min_amount_cents": 5000},
        cutoff="2026-09-08",
    )
    assert found["rows"] == expected.rows != []


def test_what_is_not_whole_never_looks_like_data(server):
    sql = "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 10000) SELECT i FROM n"
    write(server.project, "reports/long.yaml", f"title: Long\ndefinition: Too many rows.\nsql: {sql}")
    call = server.calls_as("sales-t1")
    for path, expected in [
        ("/api/reports/long?format=csv", (422, "cut_short")),
        ("/api/reports/long", (422, "cut_short")),
        (f"{PENDING}&format=csv", (403, "table_not_granted")),
        ("/api/reports/long?cutoff=2020-01-01&format=records", (404, "no_snapshot")),
        ("/api/reports/orders_by_status?param.status=open&param.status=shipped", (400, "bad_request")),
        ("/api/reports/orders_by_status?status=open", (400, "bad_request")),
        ("/api/reports/long?max_rows=1", (400, "bad_request")),
    ]:
        answer = call(path)
        assert (answer.code, answer.json.get("rows")) == (expected, None), path
    assert "param.NAME" in call("/api/reports/orders_by_status?status=open").json["error"]["message"]


def test_a_token_may_be_a_password_here_alone(server):
    token = token_for(server.project, "support-t1")
    assert server.call(None, PENDING, headers=basic(f"auditor:{token}")).json["rows"] == LATE_ANSWER
    for headers in ({}, basic(f"{token}:"), basic("a:wrong"), {"Authorization": "Basic \xe9"}):
        refused = server.call(None, f"{PENDING}&token={token}", headers=headers)
        assert (refused.status, refused.headers.get_all("WWW-Authenticate")[-1][:5]) == (401, "Basic")
    assert server.call(None, "/api/query", {"sql": "SELECT 1"}, basic(f":{token}")).status == 401


def test_a_parameter_keeps_its_digits_and_its_type(server):
    call = server.calls_as("support-t1")
    for sql, value, expected in [
        ("SELECT :p", "0.1", [[0.1]]),
        ("SELECT :p", "9007199254740993.0", [[9007199254740993]]),
        ("SELECT :p", "0.20000000000000000001", "bad_parameter"),
        ("SELECT :p", "1e-400", "bad_parameter"),
        ("SELECT :p", "1e-99999999999999999999", "bad_parameter"),
        ("SELECT 0.1 = :p", "0.10000000000000001", [[1]]),
        ("SELECT :p", '{"decimal": "2.50"}', [[2.5]]),
        ("SELECT :p", '{"decimal": "sNaN"}', "bad_parameter"),
        ("SELECT hex(:p)", '{"base64": "AP8="}', [["00FF"]]),
        ("SELECT :p", '{"datetime": "2026-09-01T08:00:00+08:00"}', [["2026-09-01T00:00:00Z"]]),
        ("SELECT :p", '{"date": "soon"}', "bad_parameter"),
    ]:
        found = call("/api/query", f'{{"sql": "{sql}", "params": {{"p": {value}}}}}'.encode()).json
        assert (found.get("rows") or found["error"]["code"]) == expected, value
