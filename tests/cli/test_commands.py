import pytest

from tests.projects import BAD, CUTOFF, EVENTS, FIRST_ANSWER, LATE, LATE_ANSWER, WINDOW, write

REPORT = ["report", "pending_shipments", "--as", "support-t1", "--window", WINDOW]
V1 = "orders-20260908-shanghai-v1"


@pytest.mark.heavy
def test_the_main_job_as_json(tmp_path, cli):
    folder = tmp_path / "shop"
    assert cli(None, "init", folder, "--example", "orders") == (
        0,
        {"outcome": "ok", "error": None, "project": str(folder)},
    )
    assert cli(folder, "snapshots", "list")[1]["snapshots"] == []
    assert cli(folder, "ingest", EVENTS)[1]["files"][0]["new_events"] == 28
    status, built = cli(folder, "build", "--cutoff", CUTOFF)
    assert (status, built["snapshot"], built["cutoff"], built["rows"]) == (
        0,
        V1,
        CUTOFF,
        {"orders": 8, "order_lines": 9},
    )
    _, first = cli(folder, *REPORT)
    assert first["rows"] == FIRST_ANSWER
    cli(folder, "ingest", LATE)
    assert cli(folder, "snapshots", "list")[1]["snapshots"][0]["state"] == "stale"
    assert cli(folder, "build", "--stale")[1]["snapshots"][0]["snapshot"] == V1.replace("v1", "v2")
    assert cli(folder, *REPORT)[1]["rows"] == LATE_ANSWER
    status, replay = cli(folder, "replay", first["query_id"], "--as", "auditor")
    assert (status, replay["matches"], replay["rows"]) == (0, True, FIRST_ANSWER)
    assert [r["kind"] for r in cli(folder, "audit", "list", "--as", "auditor")[1]["records"]] == [
        "replay",
        "report",
        "report",
    ]
    assert cli(folder, "audit", "verify")[1]["records"] == 3


def test_ingest_can_go_on_to_build(orders, cli):
    status, reply = cli(orders, "ingest", EVENTS, "--build", "2026-09-20")
    assert (status, reply["files"][0]["status"], reply["error"]["code"]) == (
        1,
        "accepted",
        "source_incomplete",
    )
    assert cli(orders, "ingest", LATE, "--build", CUTOFF)[1]["rows"] == {"orders": 9, "order_lines": 10}


def test_the_terminal_shows_what_an_answer_covers(built, cli):
    status, shown = cli(built, *REPORT, text=True)
    assert status == 0
    assert ["C1", "2", "10", "7000"] in [line.split() for line in shown.splitlines()]
    for fact in (
        "remaining_amount_cents (fen)",
        WINDOW,
        "Asia/Shanghai",
        V1,
        CUTOFF,
        "customer_id C1, C2",
        "inferred",
    ):
        assert fact in shown


def test_values_stay_text_in_the_terminal(built, cli):
    sql = "SELECT char(27) || '[2J' || char(10) || '[red]', NULL, 'NULL', '', 9007199254740993"
    _, shown = cli(built, "query", sql, "--as", "auditor", text=True)
    assert shown.splitlines()[2].split() == ["\\x1b[2J\\n[red]", "NULL", "'NULL'", "''", "9007199254740993"]


def test_sql_may_start_with_a_comment_but_a_misspelt_option_is_wrong_usage(built, cli):
    assert cli(built, "query", "-- a=b\nSELECT 1", "--as", "auditor")[1]["rows"] == [[1]]
    assert cli(built, "query", "SELECT 1", "--as", "auditor", "--windw", WINDOW)[0] == 2


def test_options_reach_the_request(built, cli):
    sql = "SELECT order_id FROM orders WHERE total_amount_cents * 1 >= :least ORDER BY 1"
    options = [
        "--param",
        "least=4000",
        "--narrow",
        "customer_id=C1",
        "--narrow",
        "customer_id=C3",
        "--max-rows",
        "3",
    ]
    status, result = cli(built, "query", sql, "--as", "auditor", "--cutoff", CUTOFF, *options)
    assert (status, result["outcome"], result["rows"]) == (1, "incomplete", [["O101"], ["O101"], ["O102"]])


@pytest.mark.parametrize(
    ("words", "status", "outcome", "code"),
    [
        (["query", "SELECT 1"], 2, "invalid", "usage"),
        (["query", "SELECT 1", "--as", "auditor", "--param", "p"], 2, "invalid", "usage"),
        (["build", "--stale", "--cutoff", "latest"], 2, "invalid", "usage"),
        (["frobnicate"], 2, "invalid", "usage"),
        (["snapshots"], 2, "invalid", "usage"),
        (["dismiss", "bad.csv"], 2, "invalid", "usage"),
        (["dismiss", "bad.csv", "--reason", "x"], 1, "invalid", "unknown_file"),
        (["retract", "E999", "--reason", "x"], 1, "invalid", "unknown_event"),
        (["retract", "E010", "--reason", " "], 1, "invalid", "no_reason"),
        (["ingest", "absent.csv"], 1, "invalid", "no_such_file"),
        (["ingest", BAD], 1, "rejected", "file_rejected"),
        (["build", "--cutoff", "tomorrow"], 1, "invalid", "bad_time"),
        (["build", "--cutoff", "2026-09-20"], 1, "missing_data", "source_incomplete"),
        (["query", "SELECT 1", "--as", "nobody"], 1, "denied", "unknown_user"),
        (["extract", "--as", "auditor", "--out", "absent/x.sqlite"], 1, "invalid", "cannot_write"),
        (["init", EVENTS.parent, "--example", "orders"], 1, "invalid", "folder_not_empty"),
        (["-p", EVENTS.parent, "check"], 1, "invalid", "not_a_project"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_is_one_json_object_or_one_message(words, status, outcome, code, built, cli):
    project = None if words[0] == "-p" else built
    found, reply = cli(project, *words)
    assert (found, reply["outcome"], reply["error"]["code"]) == (status, outcome, code)
    found, shown = cli(project, *words, text=True)
    assert found == status
    assert reply["error"]["message"].splitlines()[0] in shown


def test_a_changed_audit_log_fails_verification(built, cli):
    cli(built, *REPORT)
    (chain,) = (built.state / "audit").glob("*.jsonl")
    write(built, chain, chain.read_text().replace("support-t1", "support-t2"))
    status, reply = cli(built, "audit", "verify")
    assert (status, reply["error"]["code"]) == (1, "audit_damaged")


def test_check_says_what_is_not_incremental(orders, cli):
    assert cli(orders, "check")[1]["rebuilt_whole"] == []
    write(orders, "rules/promises_are_unambiguous.sql", "SELECT count(*) FROM events HAVING count(*) > 1e9")
    assert cli(orders, "check")[1]["rebuilt_whole"] == ["promises_are_unambiguous"]


@pytest.mark.heavy
def test_the_demo_shows_the_whole_story(tmp_path, cli):
    status, demo = cli(None, "demo", tmp_path / "demo")
    results = [step["result"] for step in demo["steps"] if "result" in step]
    assert status == 0
    assert [(result["snapshot"], result["rows"]) for result in results] == [
        (V1, FIRST_ANSWER),
        ("orders-20260909-shanghai-v1", [["C2", 1, 1, 2000]]),
        ("orders-20260909-shanghai-v1", None),
        ("orders-20260908-shanghai-v2", LATE_ANSWER),
        (V1, FIRST_ANSWER),
    ]
    assert (results[2]["outcome"], results[4]["matches"]) == ("denied", True)
    assert "shipped_qty" in demo["steps"][3]["refusal"]
    assert demo["steps"][0]["materialized"] == [
        "orders/validated_events",
        "orders/order_lines",
        "orders/orders",
        "orders/snapshot",
        "orders/authorized_extract",
    ]
