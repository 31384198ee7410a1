"""Reports read as relations, with SQL around them."""

import shutil

import pytest

import stillframe
from tests.projects import CUTOFF, FIRST_ANSWER, WINDOW, rows_of, write

PENDING = f"reports.pending_shipments(window = '{WINDOW}')"
REPORTS = {
    "per_line": """
title: Amounts by line
definition: Each order's amount, once for each of its lines.
allow: [fan_out]
sql: |
  SELECT tenant_id, order_id, sum(total_amount_cents) AS repeated -- on purpose
  FROM orders JOIN order_lines USING (tenant_id, order_id) GROUP BY 1, 2; -- the end
""",
    "by month": """
title: Open orders of a month
definition: The open orders placed in a month.
parameters: {month: {type: text, period: month}}
sql: SELECT order_id FROM"orders" WHERE local_month(created_at) = :month AND status = "open"
""",
    "one_end": """
title: Half a window
definition: It forgets the window's end.
sql: SELECT order_id FROM orders WHERE created_at >= :start_utc
""",
}


@pytest.fixture(scope="module")
def project(_built_once, tmp_path_factory):
    with stillframe.open(
        shutil.copytree(_built_once, tmp_path_factory.mktemp("relations") / "orders")
    ) as opened:
        for name, text in REPORTS.items():
            write(opened, f"reports/{name}.yaml", text)
        yield opened


def query(project, sql, user="support-t1", **options):
    return project.query(sql, user=user, **options)


@pytest.mark.parametrize(
    ("sql", "options"),
    [
        (f"SELECT * FROM {PENDING}", {}),
        ('SELECT * FROM "reports"."pending_shipments" AS p WHERE p.customer_id > \'\'', {"window": WINDOW}),
        ("SELECT * FROM (REPORTS.PENDING_SHIPMENTS(window = :days)) LIMIT 9", {"params": {"days": WINDOW}}),
        (f"WITH orders AS (SELECT 1), order_lines AS (SELECT 2) SELECT p.* FROM orders, {PENDING} p", {}),
        (
            f"SELECT * FROM {PENDING} WHERE reports.pending_shipments.remaining_qty > :report1_start_utc",
            {"params": {"report1_start_utc": 0}},
        ),
    ],
)
def test_it_gives_the_reports_rows_and_replays(project, sql, options):
    result = query(project, sql, **options)
    assert (result.error, result.rows, result.cutoff) == (None, FIRST_ANSWER, CUTOFF)
    again = project.replay(result.query_id, user="support-t1")
    assert (again.matches, again.notices) == (True, result.notices)


def test_each_use_has_its_own_arguments(project):
    def alone(status, **params):
        return len(
            project.report("orders_by_status", user="auditor", params={"status": status, **params}).rows
        )

    sql = """SELECT (SELECT count(*) FROM reports.orders_by_status(status = :s, min_amount_cents = 5000)), count(*)
             FROM reports.orders_by_status(status = 'open') WHERE :s <> ''"""
    expected = [alone("open", min_amount_cents=5000), alone("open")]
    assert rows_of(project, sql, "auditor", params={"s": "open"}) == [expected]
    assert 0 < expected[0] < expected[1]


def test_the_sql_around_it_cannot_change_its_meaning(project):
    expected = len(project.report("by month", user="support-t1", params={"month": "2026-09"}).rows)
    sql = """SELECT (SELECT count(*) FROM reports."by month") FROM (SELECT 'shipped' AS open)"""
    assert rows_of(project, sql, "support-t1", window="2026-09-01..2026-09-30") == [[expected]]
    assert rows_of(project, "SELECT 1, reports.x FROM (SELECT 2 AS x) AS reports", "support-t1") == [[1, 2]]


def test_its_allow_covers_its_own_sql_alone(project):
    result = query(project, "SELECT\n *\nFROM reports.per_line")
    assert result.rows == project.report("per_line", user="support-t1").rows
    assert [each.code for each in result.notices] == ["fan_out"]
    assert project.replay(result.query_id, user="support-t1").matches
    for sql in (
        "SELECT sum(repeated) FROM reports.per_line JOIN order_lines USING (tenant_id, order_id)",
        "SELECT sum(total_amount_cents) FROM orders JOIN order_lines USING (tenant_id, order_id) "
        "WHERE order_id IN (SELECT order_id FROM reports.per_line)",
    ):
        assert query(project, sql).error.code == "fan_out"


@pytest.mark.parametrize(
    ("relation", "user", "code", "words"),
    [
        (PENDING, "warehouse-t1", "column_not_granted", "reads a table or column that this role is not"),
        (PENDING, "auditor", "narrowing_needed", ":tenant_id"),
        ("reports.pending_shipments", "support-t1", "window_needed", "(window = 'last-month')"),
        ("reports.orders_by_status", "support-t1", "missing_parameter", "(status = 'open')"),
        ("reports.orders_by_status(status = 'late')", "support-t1", "bad_parameter", "must be one of"),
        ("reports.orders_by_status(status = :s)", "support-t1", "missing_parameter", ":s"),
        ("reports.orders_by_status('open')", "support-t1", "syntax", "arguments"),
        ("reports.orders_by_status(status =", "support-t1", "syntax", "its end"),
        (PENDING.replace("(", "(tenant_id = 'T2', "), "support-t1", "unused_parameter", "tenant_id"),
        ("reports.per_line(window = 'last-day')", "support-t1", "window_unused", "takes no window"),
        ("reports.one_end(window = 'last-day')", "support-t1", "window_unused", ":end_utc"),
        ("reports.per_lines", "support-t1", "unknown_report", "per_line"),
    ],
)
def test_refusals(project, relation, user, code, words):
    result = query(project, f"SELECT * FROM {relation}", user)
    assert (result.error.code, words in result.error.message) == (code, True), result.error
    assert "unit_price_cents" not in result.model_dump_json()


def test_a_window_that_nothing_takes_is_refused(project):
    assert query(project, "SELECT * FROM reports.per_line", window=WINDOW).error.code == "window_unused"
    assert query(project, f"SELECT * FROM {PENDING}", window="last-day").error.code == "window_unused"
