import socket

import pytest

from tests.projects import FIRST_ANSWER, WINDOW

INCOMPLETE = "Which orders placed September 1 through 7 are incomplete?"
MEANT = {"incomplete": "awaiting shipment"}


@pytest.fixture(autouse=True)
def _no_network(monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("something left the machine"))


def test_a_term_is_settled_then_the_report_is_offered_and_run_on_confirmation(built):
    first = built.ask(INCOMPLETE, user="support-t1")
    assert (first.outcome, first.error.code, first.rows) == ("needs_clarification", "ambiguous_term", None)
    assert [(each.value, each.answerable) for each in first.clarification.choices] == [
        ("awaiting shipment", True),
        ("not yet received", False),
        ("not fully paid", False),
    ]
    second = built.ask(INCOMPLETE, user="support-t1", answers=MEANT)
    assert (second.outcome, second.clarification.key) == ("needs_clarification", "report")
    assert (second.offers[0].report, second.offers[0].window) == ("pending_shipments", WINDOW)

    third = built.ask(INCOMPLETE, user="support-t1", answers=MEANT | {"report": "pending_shipments"})
    assert (third.rows, third.source, third.tables) == (FIRST_ANSWER, "report", ["order_lines", "orders"])
    assert (third.window.start_utc, third.window.end_utc) == ("2026-08-31T16:00:00Z", "2026-09-07T16:00:00Z")
    assert all(each.snapshot == "orders-20260908-shanghai-v1" for each in (first, second, third))
    records = list(built.audit_records(user="support-t1"))
    assert [(r.query_id, r.question) for r in records] == [
        (a.query_id, INCOMPLETE) for a in (third, second, first)
    ]
    assert built.replay(third.query_id, user="support-t1").matches


@pytest.mark.parametrize(
    ("question", "answers", "code"),
    [
        ("Which orders are outstanding?", {}, "ambiguous_term"),
        (INCOMPLETE, {"incomplete": "whatever"}, "ambiguous_term"),
        (INCOMPLETE, {"Incomplete": 3}, "not_in_data"),
        ("Which orders are not fully paid?", {}, "not_in_data"),
        ("Pending shipments in early September", {}, "unclear_dates"),
        ("Pending shipments", {"window": "soon"}, "unclear_dates"),
        ("Pending shipments on 9/1/2026", {}, "ambiguous_dates"),
        ("Pending shipments this week versus last week", {}, "several_periods"),
        ("Pending shipments", {"report": "pending_shipments"}, "window_needed"),
        ("Orders that are not cancelled", {"report": "orders_by_status"}, "missing_parameter"),
        ("How many orders are open today?", {}, "unclear_dates"),
        ("Pending shipments September 1 to 7, not counting weekends", {}, "unclear_dates"),
        ("What is the weather like?", {}, "no_matching_report"),
    ],
)
def test_what_is_open_is_asked_about(built, question, answers, code):
    answer = built.ask(question, user="support-t1", answers=answers)
    assert (answer.outcome, answer.error.code) == ("needs_clarification", code)


@pytest.mark.parametrize(
    ("question", "params", "ids"),
    [
        ("List the cancelled orders", ("cancelled", 0), ["O103"]),
        ("Open orders of at least 4000 fen", ("open", 4000), ["O101", "O102", "O106"]),
        ("Open orders for customer C2", ("open", 0), ["O106", "O105"]),
    ],
)
def test_parameters_and_scope_are_filled_in(built, question, params, ids):
    answer = built.ask(question, user="support-t1", accept=True)
    assert (tuple(answer.parameters.values()), [row[1] for row in answer.rows]) == (params, ids)


@pytest.mark.parametrize(
    "amount", ["of at least 50 yuan", "of at least 50", "under 4000", "of at least $40", "over 4000 fen"]
)
def test_a_number_that_no_parameter_takes_is_never_accepted_unseen(built, amount):
    answer = built.ask(f"Open orders {amount}", user="support-t1", accept=True)
    assert (answer.error.code, answer.offers[0].params["min_amount_cents"]) == ("confirm_report", 0)


@pytest.mark.parametrize(
    "question",
    [
        "How many open orders are there?",
        "Which open orders were returned?",
        "How many orders were cancelled last week?",
        "Orders placed last week",
        "Customers with no pending shipments last week",
        "Pending shipments last week for everyone but C1",
        "Orders to be shipped",
        "Which orders can be cancelled?",
        "Orders != open",
        "Open orders not at least 5000",
    ],
)
def test_a_report_that_answers_another_question_is_not_accepted_unseen(built, question):
    assert built.ask(question, user="support-t1", accept=True).error.code == "confirm_report"


def test_a_user_of_several_tenants_is_asked_for_one(built):
    question = "Pending shipments last week"
    asked = built.ask(question, user="key-accounts", accept=True).clarification
    assert (asked.key, [each.value for each in asked.choices]) == ("tenant_id", ["T1", "T2"])
    for options in ({"answers": {"tenant_id": "T2"}}, {"narrow": {"tenant_id": "T2"}}):
        assert built.ask(question, user="key-accounts", accept=True, **options).rows == [
            ["C1", 1, 100, 50000]
        ]
    assert built.ask(f"{question} for customer C3", user="support-t1", accept=True).outcome == "denied"


def test_under_a_star_a_scope_value_must_be_one_that_the_data_has(built):
    def asked(question, **answers):
        return built.ask(
            f"Pending shipments last week {question}", user="auditor", accept=True, answers=answers
        )

    for answer in (asked(""), asked("for tenant t2"), asked("", tenant_id="all")):
        assert [choice.value for choice in answer.clarification.choices] == ["T1", "T2"]
    assert asked("for tenant T2").rows == [["C1", 1, 100, 50000]]
    assert asked("for tenant T2 and customer c1").clarification.key == "customer_id"


def test_answers_are_read_as_people_type_them_or_asked_for_again(built):
    def asked(status, **options):
        return built.ask(
            "Orders by status", user="support-t1", answers={"report": "Y", "status": status}, **options
        )

    assert (asked("Cancelled").rows[0][1], asked("void").clarification.key) == ("O103", "status")
    assert asked("open", params={"min_amount": 5000}).error.code == "unused_parameter"


def test_only_reports_that_the_user_can_run_are_offered(built):
    answer = built.ask("Pending shipments of open orders last week", user="warehouse-t1", accept=True)
    assert (answer.error.code, answer.offers) == ("no_matching_report", [])
    assert "pending_shipments" not in answer.error.message


def test_a_day_of_23_hours(make_project):
    project = make_project(
        """
        name: shifts
        time_zone: Europe/London
        daily_cutoff: "06:00"
        scope: []
        sources: {log: {time: at, calendar: none, fields: {at: timestamp}}}
        tables: {shifts: {grain: one shift, scope: public, sql: SELECT "at" FROM log, columns: {at: timestamp}}}
        """,
        **{
            "reports/shifts.yaml": "title: Shifts\ndefinition: A count.\n"
            "sql: SELECT count(*) FROM shifts WHERE at >= :start_utc AND at < :end_utc",
            "log.csv": "at\n2026-03-28T23:59:59Z\n2026-03-29T00:00:00Z\n2026-03-29T22:59:59Z\n2026-03-29T23:00:00Z\n",
        },
    )
    project.ingest(project.folder / "log.csv", complete_through="2026-03-30")
    project.build("2026-03-30")
    answer = project.ask("Shifts of yesterday", user="owner", accept=True)
    assert (answer.rows, *dict(answer.window).values()) == (
        [[2]],
        "2026-03-29T00:00:00Z",
        "2026-03-29T23:00:00Z",
    )


@pytest.mark.parametrize(
    ("question", "options", "outcome"),
    [
        (" ", {}, "invalid"),
        ("x" * 10**6, {}, "invalid"),
        ("Open orders \ud800", {}, "needs_clarification"),
        ("Open orders", {"window": "yesterday"}, "invalid"),
        ("Open orders", {"candidates": 99}, "invalid"),
        ("Open orders", {"model_url": "http://localhost:1/v1"}, "invalid"),
        ("Open orders", {"user": "nobody"}, "denied"),
        ("Open orders", {"snapshot": "none"}, "missing_data"),
    ],
    ids=range(8),
)
def test_bad_input_ends_in_an_outcome_and_one_record(built, question, options, outcome):
    answer = built.ask(question, **{"user": "support-t1"} | options)
    assert answer.outcome == outcome
    assert answer.model_dump_json()
    assert [record.query_id for record in built.audit.records()] == [answer.query_id]


def test_the_terminal_prompts_until_the_question_is_settled(built, cli, monkeypatch):
    typed = iter(["1", "1"])
    monkeypatch.setattr("stillframe.cli.asking._is_terminal", lambda: True)
    monkeypatch.setattr("builtins.input", lambda _: next(typed))
    status, printed = cli(built, "ask", INCOMPLETE, "--as", "support-t1", text=True)
    assert status == 0
    assert all(
        text in printed for text in ("3. not fully paid", "The approved report pending_shipments", "7000")
    )


def test_only_its_user_marks_an_answer_wrong(built, cli):
    query_id = built.query("SELECT 1", user="support-t1").query_id
    assert cli(built, "mark-wrong", query_id, "--as", "support-t2")[0] == 1
    assert cli(built, "mark-wrong", query_id, "--as", "support-t1", "--comment", "too few")[0] == 0
    record = next(built.audit_records(user="support-t1"))
    assert (record.kind, record.marks_wrong, record.comment) == ("feedback", query_id, "too few")
