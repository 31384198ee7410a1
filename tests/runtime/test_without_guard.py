"""With the guard switched off, the extract still enforces scope and the sandbox still stops escapes."""

import logging
import time

import pytest
import yaml

from query_runtime import answering
from query_runtime.guard.checked import CheckedQuery
from query_runtime.results import ResultColumn
from snapshot_builder.extracts.granted_rows import GrantedRows
from tests.places import CASES
from tests.projects import FIRST_ANSWER, pending, rows_of

UNSAFE = [
    case
    for case in yaml.safe_load((CASES / "queries.yaml").read_text())
    if case.get("outcome") == "rejected" and "code" not in case and case["name"] != "the clock"
]


@pytest.fixture
def unguarded(built, monkeypatch):
    def wave_through(sql, catalog, **_):
        reads = {name: tuple(table.columns) for name, table in catalog.tables.items()}
        return CheckedQuery(sql, reads, (ResultColumn(name="value"),), {}, (), ordered=False)

    monkeypatch.setattr(answering, "check_query", wave_through)
    return built


def test_each_unsafe_case_is_refused(unguarded):
    assert len(UNSAFE) == 7
    for case in UNSAFE:
        result = unguarded.query(case["sql"], user="support-t1")
        assert (result.outcome, result.rows) == ("rejected", None), case["name"]
    assert rows_of(unguarded, "SELECT count(*) FROM order_lines", "support-t1") == [[7]]
    assert rows_of(unguarded, "SELECT datetime('now')", "support-t1") == [["2026-09-08 01:00:00"]]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT total_amount_cents FROM orders",
        "SELECT count(*) FROM orders JOIN (SELECT 10000 AS total_amount_cents) USING (total_amount_cents)",
    ],
)
def test_an_ungranted_column_does_not_exist(sql, unguarded):
    assert unguarded.query(sql, user="warehouse-t1").outcome == "invalid"
    assert unguarded.query(sql, user="support-t1").outcome == "ok"


def test_the_deadline_covers_cutting_the_extract(built, monkeypatch):
    read_part = GrantedRows._select
    with monkeypatch.context() as patch:
        patch.setattr(GrantedRows, "_select", lambda *arguments: time.sleep(0.6) or read_part(*arguments))
        result = built.query("SELECT count(*) FROM orders", user="support-t1", timeout=0.5)
    assert (result.outcome, result.error.code) == ("not_completed", "timeout")
    assert list((built.state / "extracts").glob("*/*.sqlite")) == []


@pytest.mark.heavy
def test_costly_requests_cost_only_themselves_and_log_nothing(built, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    for sql in (
        "WITH RECURSIVE r(s) AS (SELECT 'secret' UNION ALL SELECT s || s FROM r) SELECT max(length(s)) FROM r",
        f"SELECT count(*) AS secret FROM {', '.join(f'orders o{number}' for number in range(16))}",
        "SELECT 'secret' FROM orders WHERE " + "x" * 10**7,
    ):
        result = built.query(sql, user="support-t1", timeout=1)
        assert result.outcome in ("not_completed", "rejected")
        assert pending(built) == FIRST_ANSWER
    assert "secret" not in caplog.text + "".join(capfd.readouterr())
