import io
import json
from contextlib import closing
from datetime import timedelta

import apsw
import pyarrow.parquet as pq
import pytest

from stillframe.web.openapi import ROUTES
from tests.projects import FIRST_ANSWER, LATE_ANSWER, WINDOW, edit
from tests.servers import NEXT, V1, V2, token_for

COUNT = {"sql": "SELECT count(*) FROM orders", "snapshot": V1}
PENDING = ("/api/reports/pending_shipments", {"window": WINDOW, "snapshot": V1})


@pytest.mark.heavy
def test_http_returns_the_result_that_python_does(server):
    sql = "SELECT order_id, 9007199254740993, x'00ff' FROM orders WHERE status = :s AND created_at >= :start_utc"
    options = {
        "window": WINDOW,
        "params": {"s": "open"},
        "narrow": {"customer_id": ["C1"]},
        "allow": ["window_unused"],
    }
    answer = server.calls_as("support-t1")("/api/query", {"sql": sql, "snapshot": V1, **options})
    expected = server.project.query(sql, user="support-t1", snapshot=V1, **options).model_dump(mode="json")
    assert (answer.status, answer.json | {"query_id": 0}) == (200, expected | {"query_id": 0})
    assert answer.json["rows"][0] == ["O101", 2**53 + 1, {"base64": "AP8="}]


@pytest.mark.parametrize(
    ("method", "path"), [*ROUTES.values(), ("GET", "/metrics"), ("POST", "/mcp"), ("POST", "/api/session")]
)
def test_there_is_no_anonymous_mode(server, method, path):
    expired = token_for(server.project, "auditor", timedelta(seconds=-1))
    for token in (None, "sf_guess", expired):
        answer = server.call(token, path, {} if method == "POST" else None)
        assert (answer.code, answer.headers["WWW-Authenticate"]) == ((401, "not_signed_in"), "Bearer")
    assert server.call(token_for(server.project, "gone"), path, {} if method == "POST" else None).status in (
        400,
        403,
        406,
    )


@pytest.mark.parametrize(
    ("body", "status", "outcome"),
    [
        (COUNT | {"user": "auditor"}, 400, "invalid"),
        (COUNT | {"narrow": {"tenant_id": "T2"}}, 403, "denied"),
        (COUNT | {"snapshot": "none"}, 404, "missing_data"),
        ({"sql": "DROP TABLE orders"}, 422, "rejected"),
        ({"sql": "SELECT * FROM orders", "max_rows": 1}, 200, "incomplete"),
        (
            {"sql": "WITH n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) FROM n", "timeout": 0.1},
            422,
            "not_completed",
        ),
        ({"sql": "x" * 2**20}, 413, "invalid"),
        ({"sql": 5}, 400, "invalid"),
        (b"SELECT 1", 400, "invalid"),
        (b"[" * 100_000, 400, "invalid"),
        (b'{"sql": "\xff"}', 400, "invalid"),
    ],
    ids=range(11),
)
def test_each_outcome_has_its_status(server, body, status, outcome):
    answer = server.calls_as("support-t1")("/api/query", body)
    assert (answer.status, answer.json["outcome"]) == (status, outcome)


def test_tokens_are_stored_as_digests_and_a_revocation_holds_at_once(server, cli):
    _, made = cli(server.project, "tokens", "create", "support-t1", "--label", "ci")
    assert server.call(made["token"], "/api/query", COUNT).json["rows"] == [[6]]
    assert not any(made["token"] in path.read_text() for path in (server.project.state / "tokens").iterdir())
    assert made["id"] in [token["id"] for token in cli(server.project, "tokens", "list")[1]["tokens"]]
    assert cli(server.project, "tokens", "revoke", made["id"])[0] == 0
    assert server.call(made["token"], "/api/query", COUNT).status == 401
    assert cli(server.project, "tokens", "create", "nobody")[1]["outcome"] == "denied"


def test_a_policy_edit_holds_from_the_next_request_and_a_broken_one_denies_without_details(server, policy):
    call = server.calls_as("support-t1")
    assert call("/api/query", COUNT).json["rows"] == [[6]]
    edit(server.project, "policy.yaml", "[C1, C2]", "[C1, C9]")
    assert call("/api/query", COUNT).json["rows"] == [[2]]
    edit(server.project, "policy.yaml", "role: sales", "role: secret-role")
    for answer in (
        call("/api/query", COUNT),
        call("/api/snapshots"),
        call("/api/ask", {"question": "Open orders"}),
    ):
        assert answer.code == (403, "bad_policy")
        assert not any(
            text.encode() in answer.content for text in ("secret-role", "sales-t1", str(policy.parent))
        )
    assert server.call(None, "/health").status == 503
    assert "secret-role" in (server.project.folder / "server.log").read_text()


def test_a_session_needs_the_pages_header_and_ends_with_its_token(server, cli):
    token = token_for(server.project, "support-t1")

    def sign_in(**headers):
        return server.call(token, "/api/session", {}, headers).headers["Set-Cookie"]

    def user_of(cookie, **headers):
        return server.call(None, "/api/me", headers={"Cookie": cookie.split(";")[0], **headers}).json.get(
            "user"
        )

    page, first, second = {"X-Stillframe-Page": "1"}, sign_in(), sign_in()
    assert all(part in first for part in ("HttpOnly", "SameSite=strict"))
    assert (token in first, "Secure" in first, "Secure" in sign_in(Host="data.example.com")) == (
        False,
        False,
        True,
    )
    assert (user_of(first, **page), user_of(first)) == ("support-t1", None)
    server.call(None, "/api/session/end", {}, {"Cookie": first.split(";")[0], **page})
    assert (user_of(first, **page), user_of(second, **page)) == (None, "support-t1")
    cli(server.project, "tokens", "revoke", token)
    assert user_of(second, **page) is None


def test_listings_hold_nothing_ungranted_and_no_counts(server):
    call = server.calls_as("warehouse-t1")
    answers = [call(f"/api/{name}") for name in ("me", "catalog", "reports", "snapshots")]
    answers += [call(f"/api/reports/{name}", {"window": WINDOW}) for name in ("pending", "pending_shipments")]
    assert answers[-1].code == (403, "column_not_granted")
    text = b"".join(answer.content for answer in answers).decode()
    hidden = (
        "total_amount_cents",
        "unit_price",
        "promised_at",
        '"T2"',
        "orders_by_status",
        '"rows":{',
        "events.csv",
    )
    assert [word for word in hidden if word in text] == []
    assert list(answers[1].json["tables"]["orders"]["columns"]) == [
        "tenant_id",
        "order_id",
        "customer_id",
        "created_at",
        "status",
    ]
    listed = answers[3].json["snapshots"]
    assert [(each["snapshot"], each["newest"]) for each in listed][-3:] == [
        (V1, False),
        (V2, True),
        (NEXT, True),
    ]
    assert {type(value) for each in listed for name, value in each.items() if name != "version"} == {
        str,
        bool,
    }
    reports = server.calls_as("key-accounts")("/api/reports").json["reports"]
    assert [(r["name"], r["needs_window"], r["needs_one_of"]) for r in reports][1] == (
        "pending_shipments",
        True,
        ["tenant_id"],
    )


def test_a_question_is_clarified_through_a_field_and_cannot_choose_a_model(server):
    call, body = (
        server.calls_as("support-t1"),
        {"question": "Incomplete orders of September 1-7", "snapshot": V1},
    )
    assert call("/api/ask", body).json["clarification"]["key"] == "incomplete"
    assert (
        call("/api/ask", body | {"answers": {"incomplete": 1}, "accept": True}).json["rows"] == FIRST_ANSWER
    )
    assert call("/api/ask", body | {"model": "m", "model_url": server.url}).code == (400, "bad_request")


def test_replay_on_its_own_and_on_a_newer_version(server):
    first, auditor = server.calls_as("support-t1")(*PENDING).json, server.calls_as("auditor")
    path = f"/api/replay/{first['query_id']}"
    same, newer = auditor(path, {}).json, auditor(path, {"snapshot": V2}).json
    assert (same["rows"], same["matches"], same["snapshot"]) == (FIRST_ANSWER, True, V1)
    assert (newer["rows"], newer["matches"], newer["snapshot"], newer["scope"]) == (
        LATE_ANSWER,
        False,
        V2,
        first["scope"],
    )
    assert server.calls_as("support-t2")(path, {"snapshot": V2}).status == 403
    why = path.replace("replay", "why")
    assert [(row["after"], row["causes"][0]["id"]) for row in auditor(why, {}).json["rows"]] == [
        (LATE_ANSWER[0], "d2")
    ]
    assert server.calls_as("support-t2")(why, {}).status == 403
    cutoff = auditor("/api/query", {"sql": "SELECT :cutoff_utc", "snapshot": V1}).json["query_id"]
    assert auditor(f"/api/replay/{cutoff}", {"snapshot": NEXT}).json["rows"] == [["2026-09-09T01:00:00Z"]]


@pytest.mark.heavy
def test_a_diff_holds_only_the_callers_rows_and_columns(server):
    def changes(user, before, after):
        tables = server.calls_as(user)(f"/api/snapshots/diff?before={before}&after={after}").json["tables"]
        return {
            name: (each["added"], each["changed"], [r["key"]["order_id"] for r in each["rows"]])
            for name, each in tables.items()
        }

    nothing = (0, 0, [])
    assert changes("support-t1", V1, V2) == {"orders": (1, 0, ["O108"]), "order_lines": (1, 0, ["O108"])}
    assert changes("key-accounts", V1, V2) == {"orders": nothing, "order_lines": nothing}
    assert changes("sales-t1", V1, NEXT) == {"orders": (0, 2, ["O101", "O102"])}
    assert changes("auditor", V1, V2) == changes("support-t1", V1, V2)
    answer = server.calls_as("warehouse-t1")(f"/api/snapshots/diff?before={V1}&after={V2}")
    assert set(answer.json["tables"]["orders"]["rows"][0]["after"]) == {"customer_id", "created_at", "status"}
    assert server.project.audit.find(answer.json["query_id"]).kind == "diff"


@pytest.mark.heavy
def test_an_auditor_has_a_past_cutoff_built_and_it_appears_without_a_restart(server):
    auditor, past = server.calls_as("auditor"), {"cutoff": "2026-09-05"}
    assert server.calls_as("support-t1")("/api/snapshots/build", past).code == (403, "not_an_auditor")
    assert auditor("/api/snapshots/build", past).json["snapshot"] == "orders-20260905-shanghai-v1"
    assert auditor("/api/query", {"sql": "SELECT count(*) FROM orders", **past}).json["rows"] == [[5]]
    assert auditor("/api/snapshots/build", past).code == (400, "already_built")
    assert auditor("/api/snapshots/build", {"cutoff": "2026-09-09T01:30:00Z"}).code == (
        400,
        "not_in_the_past",
    )
    refused = auditor("/api/snapshots/build", {"cutoff": "2026-09-20"})
    assert (refused.status, b"02:00:00" in refused.content) == (404, False)


def test_the_audit_log_is_searched_page_by_page_within_the_grant(server):
    call, auditor = server.calls_as("support-t2"), server.calls_as("auditor")
    ids = [call("/api/query", {"sql": f"SELECT {n} AS Needle"}).json["query_id"] for n in range(5)]
    found, page = [], {"next": ""}
    while page["next"] is not None:
        page = auditor(f"/api/audit?text=needle&user=support-t2&limit=2&before={page['next']}").json
        found += [record["query_id"] for record in page["records"]]
    assert found == ids[::-1]
    assert server.calls_as("support-t1")("/api/audit?text=needle").json["records"] == []
    assert [
        len(each(f"/api/audit?query_id={ids[1]}").json["records"])
        for each in (auditor, server.calls_as("sales-t1"))
    ] == [1, 0]
    assert call(f"/api/mark-wrong/{ids[0]}", {"comment": "haystack"}).status == 200
    assert auditor("/api/audit?text=haystack&kind=feedback").json["records"][0]["marks_wrong"] == ids[0]


def test_downloads_are_the_recorded_rows(server, tmp_path):
    call = server.calls_as("support-t1")
    path = f"/api/exports/{call(*PENDING).json['query_id']}"
    lines = call(path).content.splitlines()[1:]
    assert [line.split(b',"orders-')[0] for line in lines] == [b'"C1",2,10,7000', b'"C2",1,2,4000']
    table = pq.read_table(io.BytesIO(call(f"{path}?format=parquet").content))
    assert [list(row.values()) for row in table.to_pylist()] == FIRST_ANSWER
    assert server.calls_as("support-t2")(path).status == 403
    (tmp_path / "extract").write_bytes(call("/api/extract", {"snapshot": V1}).content)
    with closing(apsw.Connection(str(tmp_path / "extract"))) as database:
        assert database.execute("SELECT count(*) FROM orders").get == 6


def test_metrics_count_outcomes_and_hold_no_customer_data(server):
    call = server.calls_as("support-t1")
    call("/api/query", {"sql": "SELECT secret FROM orders"})
    text = call("/metrics").content.decode()
    assert 'stillframe_request_seconds_count{operation="query",outcome="invalid"}' in text
    assert not any(word in text for word in ("support", "T1", "secret"))
    assert server.call(None, "/health").json == {"outcome": "ok", "error": None}
    assert set(json.loads(server.call(None, "/openapi.json").content)["paths"]) >= {
        path for _, path in ROUTES.values()
    }
    assert call("/api/nothing").code == (404, "no_such_route")
