"""A report runs for a question only as the question has it, or the answer says what it left out."""

import sqlite3
from contextlib import closing
from functools import partial

import pytest

import stillframe
from stillframe.from_database import start_from_database
from tests.projects import edit, refused, write

COUNT = "SELECT count(*) FROM orders"
# Of support-t1's six orders, two were placed before 4 September.
SINCE = f"""
title: Bookings
definition: A count.
parameters: {{since: {{type: date, default: 2020-01-01}}}}
sql: {COUNT} WHERE local_date(created_at) >= :since
"""
BETWEEN = f"""
title: Bookings
definition: A count.
parameters: {{first: {{type: date}}, last: {{type: date}}}}
sql: {COUNT} WHERE local_date(created_at) BETWEEN :first AND :last
"""
BY_STATUS = f"""
title: Sales
definition: A count.
parameters: {{status: {{type: text, values: [open, shipped, cancelled], default: open}}}}
sql: {COUNT} WHERE status = :status AND created_at >= :start_utc AND created_at < :end_utc
"""


def test_a_date_parameter_stands_for_the_window_only_if_it_expresses_it(built):
    write(built, "reports/bookings.yaml", SINCE)

    def asked(question, **options):
        return built.ask(question, user="support-t1", accept=True, **options)

    assert asked("Bookings since September 4").rows == [[4]]
    turned_down = asked("Bookings", window="2026-09-01..2026-09-03", params={"since": "2026-09-01"})
    assert (turned_down.error.code, "bookings takes no window" in turned_down.error.message) == (
        "window_unused",
        True,
    )
    answers = {"report": "bookings", "since": "2026-09-01"}
    assert asked("Bookings September 1 to 3", answers=answers).error.code == "window_not_taken"
    anyway = asked("Bookings September 1 to 3", answers=answers | {"window": "none"})
    assert (anyway.rows, anyway.notices[0].code) == ([[6]], "words_ignored")


@pytest.mark.parametrize(
    ("report", "params", "fits"),
    [
        (SINCE, '{"since": "2026-09-01"}', False),
        (SINCE, "{}", False),
        (BETWEEN, '{"first": "2026-09-01", "last": "2026-09-07"}', False),
        (BETWEEN, '{"first": "2026-09-01", "last": "2026-09-03"}', True),
    ],
    ids=range(4),
)
def test_a_models_dates_must_be_the_questions(built, ask, report, params, fits):
    write(built, "reports/bookings.yaml", report)
    mended = [] if fits else [f"{COUNT} WHERE created_at >= :start_utc AND created_at < :end_utc"]
    answer, _ = ask("Bookings September 1 to 3", f"REPORT bookings {params}", *mended)
    assert (answer.rows, answer.source) == ([[2]], "report" if fits else "model")


@pytest.mark.parametrize(
    "reply", ["REPORT sales\nstatus: cancelled", "REPORT sales\n- Status: x", "REPORT sales"]
)
def test_a_default_does_not_run_in_place_of_what_was_said(built, ask, reply):
    write(built, "reports/sales.yaml", BY_STATUS)
    answer, _ = ask("Cancelled sales of September", reply, 'REPORT sales {"status": "cancelled"}')
    assert answer.rows == [[1]]


@pytest.mark.parametrize(
    ("question", "runs"),
    [
        ("Sales of September", True),
        ("Cancelled sales of September", True),
        ("All sales of September", False),
        ("Least sales of September", False),
        ("Sales and status of September", False),
        ("Sales cancelled in September", False),
        ("Sales shipping of September", False),
        ("Incomplete sales of September", False),
    ],
)
def test_only_a_report_that_accounts_for_every_word_runs_unseen(built, question, runs):
    write(built, "reports/sales.yaml", BY_STATUS)
    (built.folder / "reports" / "pending_shipments.yaml").unlink()
    answer = built.ask(question, user="support-t1", accept=True, answers={"incomplete": 1})
    assert (answer.error and answer.error.code) == (None if runs else "confirm_report")


def test_pairs_of_scope_values_are_not_crossed(built):
    question = "Open orders for tenant T1 customer C3 and tenant T2 customer C1"
    answer = built.ask(question, user="auditor", accept=True)
    assert (answer.error.code, answer.offers[0].narrow) == ("confirm_report", {})


def test_an_answer_that_nothing_takes_is_refused(built):
    answer = built.ask("Open orders", user="support-t1", accept=True, answers={"min_amount": 5000})
    assert (answer.error.code, "min_amount_cents" in answer.error.message) == ("unused_answer", True)


def test_a_term_with_no_answerable_meaning_is_not_asked_about(built):
    edit(built, "dataset.yaml", "report: pending_shipments", "answerable: false")
    assert built.ask("Which orders are incomplete?", user="support-t1").error.code == "not_in_data"


def test_two_amounts_are_not_taken_for_years(ask):
    assert ask("Orders with an amount between 1900 and 2000")[0].error.code == "unclear_dates"


def test_a_report_shows_a_model_no_ungranted_name_or_scope_value(built, ask):
    write(
        built,
        "reports/by_tenant.yaml",
        "title: Bookings\ndefinition: A count. It leaves out the total_amount_cents. T2 has none.\n"
        "parameters: {which: {type: text, values: [T1, T2], default: T2, description: See promised_at.}}\n"
        f"sql: {COUNT} WHERE tenant_id = :which",
    )
    _, (prompt,) = ask("How many bookings?", COUNT, user="warehouse-t1")
    assert "- by_tenant: A count. It takes no window. Parameters: which (text: T1)\n" in prompt


def bookings(project, parameters, condition):
    report = (
        f"title: Bookings\ndefinition: A count.\nparameters: {{{parameters}}}\nsql: {COUNT} WHERE {condition}"
    )
    write(project, "reports/bookings.yaml", report)


DAY, A, B = "local_date(created_at)", "a: {type: date}", "b: {type: date}"
YEAR_AND_MONTH = "year: {type: integer}, month: {type: integer, default: 1}"
IN_A_MONTH = "local_year(created_at) = :year AND CAST(substr(local_month(created_at), 6) AS INTEGER) = :month"


@pytest.mark.parametrize(
    ("parameters", "condition", "period", "params"),
    [
        (A, f"{DAY} >= :a", "since September 4", {"a": "2026-09-04"}),
        (A, f"{DAY} > :a", "since September 4", {"a": "2026-09-03"}),
        (A, f"{DAY} = :a", "on September 4", {"a": "2026-09-04"}),
        (A, f"{DAY} >= :a", "on September 4", None),
        (A, f"{DAY} <= :a", "since September 4", None),
        (A, "created_at < utc_start(:a)", "by September 4", {"a": "2026-09-05"}),
        (f"{A}, {B}", f"{DAY} BETWEEN :a AND :b", "in August", {"a": "2026-08-01", "b": "2026-08-31"}),
        (f"{A}, {B}", f"{DAY} >= :a AND {DAY} < :b", "in August", {"a": "2026-08-01", "b": "2026-09-01"}),
        (
            f"{A}, {B}",
            "created_at >= utc_start(:a) AND created_at < utc_start(date(:b, '+1 day'))",
            "in August",
            {"a": "2026-08-01", "b": "2026-08-31"},
        ),
        (f"{A}, {B}", f"{DAY} >= :a AND local_date(promised_at) <= :b", "in August", None),
        ("year: {type: integer, default: 2018}", "local_year(created_at) = :year", "in 2025", {"year": 2025}),
        ("year: {type: integer, default: 2018}", "local_year(created_at) = :year", "in August", None),
        (A, f"{DAY} >= :a AND {DAY} < date(:a, '+1 month')", "in August", {"a": "2026-08-01"}),
        (A, f"{DAY} >= :a AND {DAY} < date(:a, '+1 month')", "since March", None),
        (A, f"{DAY} >= :a AND {DAY} < date(:a, '+' || '1 month')", "since March", None),
        (A, "local_month(created_at) = strftime('%Y-%m', :a)", "in August", {"a": "2026-08-01"}),
        (A, "local_month(created_at) = strftime('%Y-%m', :a)", "on August 5", None),
        (A, "local_week(created_at) = :a", "last week", {"a": "2026-08-31"}),
        (A, "local_week(created_at) = :a", "on August 31", None),
        ("month: {type: text}", "local_month(created_at) = :month", "in August", {"month": "2026-08"}),
        (YEAR_AND_MONTH, IN_A_MONTH, "in August", {"year": 2026, "month": 8}),
        (YEAR_AND_MONTH, IN_A_MONTH, "in 2025", None),
        (
            "a: {type: timestamp}, b: {type: timestamp}",
            "created_at >= :a AND created_at < :b",
            "in August",
            {"a": "2026-07-31T16:00:00Z", "b": "2026-08-31T16:00:00Z"},
        ),
        (
            "a: {type: date, default: 2000-01-01}, b: {type: date}",
            f"{DAY} BETWEEN :a AND :b",
            "before 2025",
            {"a": "2000-01-01", "b": "2024-12-31"},
        ),
        ("n: {type: integer, default: 1}", "total_amount_cents >= :n", "at least 60", {"n": 60}),
        ("n: {type: integer, default: 1}", "total_amount_cents >= :n", "at most 60", None),
        ("n: {type: integer, default: 1}", "total_amount_cents > :n", "at least 60", None),
    ],
)
def test_a_parameter_is_filled_in_by_how_the_sql_tests_it(built, parameters, condition, period, params):
    bookings(built, parameters, condition)
    answer = built.ask(f"Bookings {period}", user="support-t1", accept=True)
    assert (answer.parameters if answer.outcome == "ok" else None) == params


@pytest.mark.parametrize(
    ("period", "a", "b"),
    [
        ("on August 5", "08-05", "08-31"),
        ("in August", "08-01", "09-01"),
        ("since August 5", "08-05", "08-31"),
    ],
)
def test_a_models_end_may_not_lie_elsewhere(built, ask, period, a, b):
    bookings(built, f"{A}, {B}", f"{DAY} BETWEEN :a AND :b")
    in_window = f"{COUNT} WHERE created_at >= :start_utc AND created_at < :end_utc"
    answer, _ = ask(f"Bookings {period}", f'REPORT bookings {{"a": "2026-{a}", "b": "2026-{b}"}}', in_window)
    assert (answer.outcome, answer.source) == ("ok", "model")


def test_a_period_is_not_dropped_for_a_role_that_sees_no_time(built, ask):
    edit(built, "policy.yaml", "created_at, ", "")
    bookings(built, "", "true")
    answer = built.ask("Bookings in August", user="warehouse-t1", accept=True)
    assert answer.error.code == "no_matching_report"
    answer, _ = ask("Bookings in August", "REPORT bookings {}", "CANNOT: no time", user="warehouse-t1")
    assert (answer.attempts[0].error.code, answer.error.code) == ("window_unused", "not_in_data")


def test_a_model_may_not_drop_the_scope_that_the_question_names(built, ask):
    bookings(built, "", "true")
    answer, _ = ask("Bookings of C2", "REPORT bookings {}", 'REPORT bookings {"customer_id": "C2"}')
    assert answer.scope == [{"tenant_id": ["T1"], "customer_id": ["C2"]}]


def test_the_longer_of_two_listed_values_is_meant(built):
    bookings(built, "plan: {type: text, values: [basic, pro, pro plus], default: basic}", "status = :plan")
    assert built.ask("Bookings for pro plus", user="support-t1", accept=True).parameters == {
        "plan": "pro plus"
    }


def test_a_default_number_does_not_run_in_place_of_the_questions(built, ask):
    bookings(built, "n: {type: integer, default: 5}", "true LIMIT :n")
    answer, _ = ask("Top 10 bookings", "REPORT bookings {}", 'REPORT bookings {"n": 10}')
    assert (answer.parameters, len(answer.attempts)) == ({"n": 10}, 2)


@pytest.fixture
def invoices(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "shop.db")) as database:
        database.executescript("""
            CREATE TABLE invoices (id INTEGER PRIMARY KEY, issued TEXT, period TEXT, season TEXT);
            INSERT INTO invoices VALUES (1, '2025-08-01 09:00:00', '2025-08', '2011-12'),
                (2, '2025-08-31 17:00:00', '2025-08', '2012-13'), (3, '2025-09-01 00:00:00', '2025-09', '2012-13');
        """)
    start_from_database(tmp_path / "shop", path)
    with stillframe.open(tmp_path / "shop") as project:
        yield project


def test_text_with_a_time_of_day_keeps_its_last_day(invoices):
    report = "title: Billed\ndefinition: A count.\nparameters: {a: {type: date}, b: {type: date}}\n"
    write(
        invoices,
        "reports/billed.yaml",
        f"{report}sql: SELECT count(*) FROM invoices WHERE issued BETWEEN :a AND :b",
    )
    typed = invoices.report("billed", user="owner", params={"a": "2025-08-01", "b": "2025-08-31"})
    assert (typed.rows, typed.error.code) == (None, "timestamp_format")
    edit(invoices, "reports/billed.yaml", "WHERE issued", "WHERE local_date(issued)")
    assert invoices.ask("Billed in August 2025", user="owner", accept=True).rows == [[2]]


def test_text_of_months_is_not_cut_by_days(invoices):
    columns = invoices.contract().tables["invoices"].columns
    assert (columns["period"].form, columns["season"].form) == ("YYYY-MM", None)
    sql = "SELECT count(*) FROM invoices WHERE period >= local_date(:start_utc) AND period < local_date(:end_utc)"
    asked = partial(invoices.query, user="owner", window="2025-08-01..2025-08-31")
    assert "local_month" in asked(sql).error.message
    assert asked(sql.replace("local_date", "local_month")).rows == [[2]]


def test_a_form_that_is_not_known_is_told_how_to_be_written(invoices):
    edit(invoices, "dataset.yaml", "YYYY-MM-DD HH:MM:SS", "DD/MM/YYYY")
    with refused("bad_contract", "Write one like YYYY-MM-DD"):
        invoices.contract()
