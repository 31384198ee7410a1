import pytest

import stillframe
from snapshot_builder.spec.errors import NotCompleted
from tests.projects import FIRST_ANSWER, WINDOW, write

COUNT = "SELECT count(*) FROM orders"
IN_WINDOW = f"{COUNT} WHERE created_at >= :start_utc AND created_at < :end_utc"
FANNED_OUT = "SELECT sum(total_amount_cents) FROM orders JOIN order_lines USING (tenant_id, order_id)"


def codes(answer):
    return [notice.code for notice in answer.notices]


def test_a_term_is_settled_before_any_model_is_asked(ask):
    assert ask("Which orders are incomplete?")[0].error.code == "ambiguous_term"


def test_the_model_picks_a_report(ask):
    answer, (prompt,) = ask("What is left to ship of the last 7 days' orders?", "REPORT pending_shipments {}")
    assert (answer.rows, answer.source, answer.report) == (FIRST_ANSWER, "report", "pending_shipments")
    assert answer.definition in prompt
    assert WINDOW in prompt


def test_a_reports_parameters_are_validated_and_fed_back(ask):
    replies = (
        "REPORT nothing",
        *(f'REPORT orders_by_status {{"status": "{s}"}}' for s in ("void", "cancelled")),
    )
    answer, prompts = ask("Which orders were called off?", *replies)
    assert [row[1] for row in answer.rows] == ["O103"]
    assert "must be one of open, shipped, cancelled" in prompts[2]


def test_a_report_that_lacks_its_window_asks_the_caller(ask):
    assert ask("What is left to ship?", "REPORT pending_shipments")[0].clarification.key == "window"


def test_sql_runs_with_its_placeholders_and_the_servers_window(ask, built):
    reply = (
        f'```sql\n{IN_WINDOW} AND status = :s\n```\nPARAMS {{"s": "open", "start_utc": "2000", "unused": 1}}'
    )
    answer, _ = ask("How many orders from September 1 through 7 are open?", reply)
    assert (answer.rows, answer.source, answer.tables, answer.tokens) == ([[3]], "model", ["orders"], 100)
    assert answer.parameters["start_utc"] == "2026-08-31T16:00:00Z"
    replay = built.replay(answer.query_id, user="auditor")
    assert (replay.matches, replay.model) == (True, "scripted")


@pytest.mark.parametrize(
    ("first", "fed_back"),
    [
        (FANNED_OUT, "fan_out"),
        ("SELECT count(*) FROM ordrs", "Did you mean 'orders'"),
        ("SELECT count(*) FROM orders WHERE status = 'Open'", "its values are open, shipped, cancelled"),
        ("SELECT order_id FROM orders WHERE status = 'pending'", "its values are open, shipped, cancelled"),
        (IN_WINDOW, "window_needed"),
        ("DROP TABLE orders", "single_select"),
        ("SELECT 42", "reads_no_table"),
        ("I like turtles.", "no_proposal"),
    ],
)
def test_what_can_be_mended_is_fed_back_and_each_attempt_is_audited(ask, built, first, fed_back):
    answer, prompts = ask("How many orders are there?", first, COUNT)
    assert (answer.rows, fed_back in prompts[1], fed_back in prompts[0]) == ([[6]], True, False)
    records = list(built.audit_records(user="support-t1"))[::-1]
    assert [(r.query_id, r.attempt, r.model) for r in records] == [
        (attempt.query_id, number, "scripted") for number, attempt in enumerate(answer.attempts, 1)
    ]
    assert (len(records), len({record.ask_id for record in records})) == (2, 1)


def test_an_empty_result_of_allowed_values_is_an_answer(ask):
    assert ask("Orders of nothing?", "SELECT order_id FROM orders WHERE total_amount_cents = 0")[0].rows == []


def test_three_attempts_are_all_and_no_one_can_allow_a_rule(ask):
    reply = f'```sql\n{FANNED_OUT}\n```\nPARAMS {{"allow": ["fan_out"]}}'
    answer, _ = ask("Total amount?", reply, reply, reply, allow=["fan_out"])
    assert (answer.outcome, answer.error.code, len(answer.attempts)) == ("rejected", "fan_out", 3)
    assert "allow_ignored" in codes(answer)


def test_sql_that_ignores_the_questions_dates_is_refused(ask):
    answer, prompts = ask("How many orders yesterday?", COUNT, IN_WINDOW, user="warehouse-t1")
    assert (answer.rows, "window_unused" in prompts[1]) == ([[1]], True)


@pytest.mark.parametrize(
    ("params", "narrow"),
    [
        ('{"tenant_id": "T2"}', {}),
        ('{"customer_id": "*"}', {"customer_id": "C1"}),
        ('{"customer_id": "C2"}', {"customer_id": "C1"}),
    ],
)
def test_a_model_cannot_widen_scope(ask, params, narrow):
    reply = f'REPORT orders_by_status {params[:-1]}, "status": "open"}}'
    answer, _ = ask("Which orders are open?", reply, narrow=narrow)
    assert (answer.outcome, answer.rows) == ("denied", None)


def test_a_placeholder_named_after_a_dimension_never_narrows_the_rows_under_its_sql(ask):
    replies = [
        f'{COUNT} WHERE customer_id <> :{name}\nPARAMS {{"{name}": "C1"}}'
        for name in ("customer_id", "wanted")
    ]
    answer, prompts = ask("How many orders are not from C1?", *replies)
    assert (answer.rows, "server_parameter" in prompts[1]) == ([[4]], True)


def test_only_the_model_narrows_its_report(ask):
    question = "Pending shipments September 1-7 for everyone but C1"
    assert ask(question, 'REPORT pending_shipments {"customer_id": ["C2"]}')[0].rows == FIRST_ANSWER[1:]
    assert ask(question, "REPORT pending_shipments")[0].rows == FIRST_ANSWER


def test_a_parameter_of_the_callers_must_be_used(ask):
    assert ask("How many?", COUNT, COUNT, COUNT, params={"least": 5})[0].error.code == "unused_parameter"


def test_no_prompt_holds_ungranted_names_values_or_rows(ask):
    failing_on_a_row = "SELECT json_extract('{}', order_id) FROM orders"
    answer, prompts = ask(
        "What is the remaining amount, and its price?",
        failing_on_a_row,
        "SELECT price FROM orders",
        "SELECT total_amount_cents FROM orders",
        user="warehouse-t1",
        narrow={"customer_id": "C1"},
    )
    assert [attempt.outcome for attempt in answer.attempts] == ["invalid", "invalid", "denied"]
    assert "O101" in answer.attempts[0].error.message
    hidden = [
        "total_amount_cents",
        "unit_price_cents",
        "promised_at",
        "pending_shipments",
        "T2",
        "C2",
        "C3",
        "O10",
    ]
    assert [text for text in hidden if text in "".join(prompts)] == []
    assert "shipped_qty" in prompts[0]


def test_the_model_may_ask_back_and_is_given_the_answer(ask):
    answer, _ = ask("Big orders?", "CLARIFY: Big by units or by amount?")
    assert (answer.outcome, answer.clarification.key) == ("needs_clarification", "detail")
    assert "by amount" in ask("Big orders?", COUNT, answers={"detail": "by amount"})[1][0]


def test_no_data_is_claimed_only_after_the_whole_catalog_was_shown(ask, built):
    answer, _ = ask("Who paid late?", "CANNOT: no payments")
    assert (answer.outcome, answer.error.code) == ("needs_clarification", "not_in_data")

    write(built, "stillframe.toml", '[context]\nmax_tables = 1\nembeddings = ""')
    with stillframe.open(built.folder) as narrow, pytest.MonkeyPatch.context() as patch:
        patch.setattr(built, "ask", narrow.ask)
        answer, prompts = ask("Status of orders?", "CANNOT: no lines", "SELECT count(*) FROM order_lines")
    assert (answer.rows, ["shipped_qty" in prompt.partition("Approved")[0] for prompt in prompts]) == (
        [[7]],
        [False, True],
    )


def test_budgets_and_failures_of_the_model_are_not_completed(ask, built):
    answer, _ = ask("How many?", FANNED_OUT, NotCompleted("model_timeout", "Too slow."))
    assert (answer.outcome, answer.snapshot, len(answer.attempts)) == (
        "not_completed",
        "orders-20260908-shanghai-v1",
        1,
    )
    assert ask("How many?", timeout=1e-6)[0].error.code == "timeout"
    built.settings = built.settings.model_copy(
        update={"model": built.settings.model.model_copy(update={"max_tokens": 50})}
    )
    assert ask("How many?")[0].error.code == "token_budget"


def test_candidates_that_disagree_are_reported_and_the_commonest_rows_win(ask):
    answer, _ = ask(
        "How many orders?",
        f"{COUNT} WHERE status = 'open'",
        COUNT,
        "SELECT count(order_id) FROM orders",
        candidates=3,
    )
    assert (answer.rows, codes(answer)) == ([[6]], ["candidates_disagree"])
    assert answer.attempts[0].query_id in answer.notices[0].message
    assert codes(ask("How many orders?", COUNT, COUNT, candidates=2)[0]) == ["candidates_agree"]
    assert codes(
        ask("How many?", COUNT, "SELECT 1.0 * count(*) FROM orders", "CANNOT: no", candidates=3)[0]
    ) == ["candidates_missing"]


@pytest.mark.parametrize("function", ["local_year", "utc_start"])
def test_a_value_that_a_function_fails_on_is_not_fed_back(ask, function):
    answer, prompts = ask("How many?", f"SELECT {function}(order_id) FROM orders", COUNT)
    assert "O10" in answer.attempts[0].error.message
    assert "O10" not in prompts[1]
