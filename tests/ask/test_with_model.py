import pytest

import stillframe
from snapshot_builder.spec.errors import NotCompleted
from tests.ask.replies import LAST_7_DAYS, part, period
from tests.projects import FIRST_ANSWER, WINDOW, edit, write

COUNT = "SELECT count(*) FROM orders"
IN_WINDOW = f"{COUNT} WHERE created_at >= :start_utc AND created_at < :end_utc"
FANNED_OUT = "SELECT sum(total_amount_cents) FROM orders JOIN order_lines USING (tenant_id, order_id)"


def codes(answer):
    return [notice.code for notice in answer.notices]


def test_a_term_is_settled_before_any_model_is_asked(ask):
    assert ask("Which orders are incomplete?")[0].error.code == "ambiguous_term"


def test_the_model_picks_a_report(ask):
    answer, (prompt,) = ask(
        "What is left to ship of the last 7 days' orders?", "REPORT pending_shipments {}" + LAST_7_DAYS
    )
    assert (answer.rows, answer.source, answer.report) == (FIRST_ANSWER, "report", "pending_shipments")
    assert answer.definition in prompt
    assert WINDOW in answer.notices[0].message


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
    answer, _ = ask("How many orders from September 1 through 7 are open?", reply + LAST_7_DAYS)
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


def test_sql_that_ignores_the_period_that_it_states_is_refused(ask):
    yesterday = period("today, -1 day", "today, -1 day")
    answer, prompts = ask(
        "How many yesterday?", COUNT + yesterday, IN_WINDOW + yesterday, user="warehouse-t1"
    )
    assert (answer.rows, "window_unused" in prompts[1]) == ([[1]], True)
    named = part("PERIODS", recent={"first": "today, -1 day", "last": None})
    assert "period_unused" in ask("How many lately?", COUNT + named, COUNT)[1][1]
    named, day = part("PERIODS", p={"first": "today, -9 days", "last": "today"}), "local_date(created_at)"
    for condition in (f"{day} >= :p_first", f"{day} >= :p_first AND {day} < :p_last"):
        assert "period_unused" in ask("How many lately?", f"{COUNT} WHERE {condition}{named}", COUNT)[1][1]


def test_seconds_since_1970_are_counted_in_business_days(ask):
    seconds = "unixepoch(created_at)"
    right = f"local_date(strftime('%Y-%m-%dT%H:%M:%SZ', {seconds}, 'unixepoch'))"
    replies = (f"{COUNT} WHERE {day} < '2026-09-04'" for day in (f"date({seconds}, 'unixepoch')", right))
    answer, _ = ask("How many before the 4th?", *replies)
    assert (answer.attempts[0].error.code, answer.rows) == ("utc_calendar", [[2]])


def test_no_parser_stands_before_the_model(ask):
    question = "Growth on the previous year, for visits on day 14 of early September or the past 45 days?"
    answer, _ = ask(question, COUNT)
    assert (answer.rows, answer.window, answer.periods) == ([[6]], None, [])


def test_several_periods_are_bound_and_shown(ask, built):
    sql = "SELECT " + ", ".join(
        f"count(*) FILTER (WHERE local_date(created_at) BETWEEN :{name}_first AND :{name}_last)"
        for name in "ab"
    )
    this_week = {"first": "today, start of week", "last": "today"}
    last_week = {"first": "today, start of week, -1 week", "last": "today, previous sunday"}
    answer, _ = ask(
        "This week against last?", f"{sql} FROM orders" + part("PERIODS", a=this_week, b=last_week)
    )
    windows = ["2026-09-07..2026-09-08", "2026-08-31..2026-09-06"]
    assert [f"{each.first}..{each.last}" for each in answer.periods] == windows
    assert answer.rows == [
        [built.query(IN_WINDOW, user="support-t1", window=each).rows[0][0] for each in windows]
    ]
    assert built.replay(answer.query_id, user="auditor").matches


def test_readings_are_asked_about_only_if_their_rows_differ(ask):
    def readings(*firsts):
        return IN_WINDOW + part("PERIODS", window=[{"first": each, "last": "today"} for each in firsts])

    agreed, _ = ask("Since 9/8/2025?", readings("2025-09-08", "2025-08-09"))
    assert (agreed.rows, "readings_agree" in codes(agreed)) == ([[6]], True)
    asked, _ = ask("Since 9/4/2026?", readings("2026-09-04", "2026-04-09"))
    assert (asked.error.code, asked.rows, asked.clarification.key) == ("ambiguous_dates", None, "window")
    answers = {"window": asked.clarification.choices[0].value}
    assert ask("Since 9/4/2026?", readings("2026-09-04", "2026-04-09"), answers=answers)[0].rows == [[4]]


def test_a_given_window_wins(ask):
    answer, _ = ask("The last 7 days?", IN_WINDOW + LAST_7_DAYS, window="2026-09-01..2026-09-03")
    assert (answer.rows, codes(answer)) == ([[2]], ["window_overrides_question"])


def test_the_model_may_choose_a_cutoff_a_series_or_a_comparison(ask, built):
    for day in (3, 4, 5):
        built.build(f"2026-09-0{day}")
    then = {
        day: built.query(COUNT, user="support-t1", cutoff=f"2026-09-0{day}").rows[0][0] for day in (3, 4, 5)
    }
    assert len({*then.values(), 6}) > 2
    answer, (prompt,) = ask("As of 3 September?", COUNT + part("CUTOFFS", at="2026-09-03"))
    assert (answer.rows, answer.cutoff, "2026-09-04 09:00" in prompt) == (
        [[then[3]]],
        "2026-09-03T01:00:00Z",
        True,
    )
    assert ask("And?", COUNT, after=answer.query_id)[0].rows == [[then[3]]]
    assert ask("And now?", COUNT + part("CUTOFFS", at="today"), after=answer.query_id)[0].rows == [[6]]
    assert "cutoff_unused" in ask("New?", COUNT + part("CUTOFFS", attach={"old": "2026-09-04"}), COUNT)[1][1]
    series = part("CUTOFFS", series={"first": "today, -5 days", "last": "today, -3 days", "every": "day"})
    assert [count for _, count in ask("By day?", COUNT + series)[0].rows] == list(then.values())
    new = f"{COUNT} WHERE order_id NOT IN (SELECT order_id FROM previous.orders)"
    answer, _ = ask("New since the 4th?", new + part("CUTOFFS", attach={"previous": "2026-09-04"}))
    assert (answer.rows, answer.assumptions, codes(answer)) == ([[6 - then[4]]], [], ["cutoffs_chosen"])
    assert ask("As of 7 September?", COUNT + part("CUTOFFS", at="2026-09-07"))[0].outcome == "missing_data"
    _, prompts = ask("Later?", COUNT + part("CUTOFFS", at="2026-09-05"), COUNT, cutoff="2026-09-04")
    assert ("later than today" in prompts[1], "2026-09-05" in prompts[0]) == (True, False)


def test_conventions_are_shown_unless_they_name_what_is_hidden(ask, built):
    before = built.contract().digest
    with (built.folder / "dataset.yaml").open("a") as contract:
        contract.write(
            "conventions: [Our year starts in April., Sales are total_amount_cents., T2 counts twice.]\n"
        )
    _, (prompt,) = ask("How many?", COUNT, user="warehouse-t1")
    assert [each in prompt for each in ("starts in April", "Sales are", "twice")] == [True, False, False]
    assert built.contract().digest == before


@pytest.mark.parametrize("reply", ["", "I like turtles.", "SELECT 42", "SELECT nothing FROM orders"])
def test_a_models_failure_is_not_the_callers_mistake(ask, reply):
    answer, _ = ask("How many?", reply, reply, reply)
    assert (answer.outcome, answer.error.code, answer.rows) == ("not_completed", "no_usable_answer", None)
    assert "```" not in answer.error.message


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
    assert (
        ask(question, 'REPORT pending_shipments {"customer_id": ["C2"]}' + LAST_7_DAYS)[0].rows
        == FIRST_ANSWER[1:]
    )
    assert ask(question, "REPORT pending_shipments" + LAST_7_DAYS)[0].rows == FIRST_ANSWER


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


def test_a_description_that_names_anothers_scope_value_is_not_shown(ask, built):
    edit(built, "dataset.yaml", "Units ordered.", "Units ordered. T2 counts in dozens.")
    edit(built, "dataset.yaml", "glossary:", "glossary:\n  big: What T2 buys.")
    built.build_stale(outdated=True)
    for user, is_shown in (("support-t1", False), ("auditor", True)):
        _, (prompt,) = ask("How many big orders?", COUNT, user=user)
        assert ("Units ordered." in prompt, "dozens" in prompt, "buys" in prompt) == (
            True,
            is_shown,
            is_shown,
        )
