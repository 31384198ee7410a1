"""A report runs for a question only as the question has it, or the answer says what it left out."""

import sqlite3
from contextlib import closing
from functools import partial

import pytest

import stillframe
from stillframe.from_database import start_from_database
from tests.ask.replies import SEPTEMBER, period
from tests.projects import edit, refused, write

COUNT = "SELECT count(*) FROM orders"
BY_STATUS = f"""
title: Sales
definition: A count.
parameters: {{status: {{type: text, values: [open, shipped, cancelled], default: open}}}}
sql: {COUNT} WHERE status = :status AND created_at >= :start_utc AND created_at < :end_utc
"""


@pytest.mark.parametrize("reply", ["REPORT sales\nstatus: cancelled", "REPORT sales\n- Status: x"])
def test_a_default_does_not_run_in_place_of_what_was_said(built, ask, reply):
    write(built, "reports/sales.yaml", BY_STATUS)
    answer, _ = ask("Cancelled sales of September", reply, 'REPORT sales {"status": "cancelled"}' + SEPTEMBER)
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


def test_a_period_is_not_dropped_for_a_report_that_takes_none(built, ask):
    bookings(built, "", "true")
    assert built.ask("Bookings in August", user="support-t1", accept=True).error.code == "no_matching_report"
    forced = built.ask("Bookings in August", user="support-t1", answers={"report": "bookings"})
    assert forced.error.code == "window_not_taken"
    anyway = built.ask(
        "Bookings in August", user="support-t1", answers={"report": "bookings", "window": "none"}
    )
    assert (anyway.rows, anyway.notices[0].code) == ([[6]], "words_ignored")
    answer, _ = ask(
        "Bookings in August", "REPORT bookings" + period("2026-08-01", "2026-08-31"), "CANNOT: no"
    )
    assert (answer.attempts[0].error.code, answer.error.code) == ("window_unused", "not_in_data")


def test_the_longer_of_two_listed_values_is_meant(built):
    bookings(built, "plan: {type: text, values: [basic, pro, pro plus], default: basic}", "status = :plan")
    assert built.ask("Bookings for pro plus", user="support-t1", accept=True).parameters == {
        "plan": "pro plus"
    }


def test_a_default_that_a_model_leaves_is_shown(built, ask):
    bookings(built, "n: {type: integer, default: 5}", "true LIMIT :n")
    (assumed,) = ask("Top bookings", "REPORT bookings {}")[0].assumptions
    assert (assumed.kind, assumed.message) == ("default", "The report's n is left at its default, 5.")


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
    report = "title: Billed\ndefinition: A count.\n"
    report += "parameters: {a: {type: date, period: first_day}, b: {type: date, period: last_day}}\n"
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
