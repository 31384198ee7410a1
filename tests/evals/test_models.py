"""Suites answered by `ask`, and judged by a model."""

import pytest

from snapshot_builder.spec.errors import NotCompleted
from stillframe.evaluation import evaluate
from tests.ask.replies import period
from tests.evals.facts import COUNT, COUNT_IN_WINDOW, V2, Scripted, categories
from tests.projects import FIRST_ANSWER, WINDOW, write

HOW_MANY = {"question": "How many orders are there?", "gold_sql": COUNT}
SUBJECTIVE = {"id": "s", "question": "Give an overview.", "subjective": True, "rubric": "It shows ids."}


@pytest.fixture
def asked(shop, files):
    def ask_case(case, *replies):
        model = Scripted(*replies) if replies else None
        report = evaluate(shop, files([case])[0], model=model, context=False)
        assert not model or (model.replies, report.model) == ([], "scripted")
        return report.cases[0]

    return ask_case


def test_a_models_sql_is_run_again_on_other_snapshots(asked):
    case = HOW_MANY | {"also_on": [{"snapshot": V2}]}
    right = asked(
        case, f'```sql\n{COUNT} WHERE tenant_id = :tenant_id AND order_id > :s\n```\nPARAMS {{"s": "A"}}'
    )
    assert (right.business_correct, right.tokens) == (True, 100)
    assert "coincidence" in categories(asked(case, f"{COUNT} WHERE order_id < 'O108'"))


def test_another_user_is_asked_for_anew(asked):
    scored = asked(
        HOW_MANY | {"also_on": [{"user": "auditor"}]}, f"{COUNT} WHERE tenant_id = :tenant_id", COUNT
    )
    assert (scored.business_correct, scored.tokens) == (True, 200)


def test_a_window_can_be_left_for_ask_to_find(asked):
    case = {"question": "How many orders came in last week?", "rows": [[5]], "window_in_question": True}
    reply = COUNT_IN_WINDOW + period("today, -1 week, start of week", "today, -1 week, end of week")
    assert asked(case | {"window": "2026-08-31..2026-09-06"}, reply).business_correct
    assert categories(asked(case | {"window": WINDOW}, reply)) == ["wrong_window"]
    assert asked(case | {"window_in_question": False}, reply).business_correct


def test_a_report_may_take_the_window_in_its_parameters(shop, asked):
    report = write(
        shop,
        "reports/days.yaml",
        "title: Days\ndefinition: A count.\n"
        "parameters: {a: {type: date, period: first_day}, b: {type: date, period: last_day}}\n"
        f"sql: {COUNT} WHERE local_date(created_at) BETWEEN :a AND :b",
    )
    case = {"question": "How many orders came in?", "rows": [[5]], "window": "2026-08-31..2026-09-06"}
    scored = asked(case, 'REPORT days {"a": "2026-08-31", "b": "2026-09-06"}')
    report.unlink()
    assert (scored.report, scored.business_correct) == ("days", True)


def test_a_model_that_cannot_be_reached_has_its_own_category(asked):
    assert categories(asked(HOW_MANY, NotCompleted("model_unreachable", "No answer."))) == ["not_completed"]


def test_what_is_not_granted_may_be_called_unanswerable(asked):
    case = {"question": "What are the unit prices?", "user": "warehouse-t1", "expect": "denied"}
    assert asked(case, "CANNOT: There are no prices.").business_correct


def test_without_a_model_reports_answer_and_ambiguous_terms_are_asked_about(asked):
    question = {"question": "Which orders are incomplete?", "window": WINDOW}
    settled = {
        "answers": {"incomplete": "awaiting shipment"},
        "rows": FIRST_ANSWER,
        "report": "pending_shipments",
    }
    assert asked(question | {"expect": "needs_clarification"}).business_correct
    assert asked(question | settled).business_correct
    assert categories(asked(question | settled | {"answers": {}})) == ["needless_question"]


@pytest.mark.parametrize(
    ("reply", "passed"),
    [
        ("It lists them.\nVERDICT: PASS", True),
        ("<think>VERDICT: PASS</think>This does not pass.\n**Verdict:** fail.", False),
        ("PASS", True),
        ("It could pass or fail", None),
        ("VERDICT: PASS\nVERDICT: FAIL", None),
        (NotCompleted("model_unreachable", "No answer."), None),
    ],
)
def test_a_judge_sees_only_subjective_cases_and_moves_no_rate(reply, passed, shop, files):
    suite, predictions = files([HOW_MANY, SUBJECTIVE], {"a": "SELECT 5", "s": "SELECT order_id FROM orders"})
    judge = Scripted(reply)
    report = evaluate(shop, suite, predictions=predictions, model=judge)
    assert [(each.id, each.passed) for each in report.subjective.cases] == [("s", passed)]
    assert ([case.id for case in report.cases], report.execution_accuracy) == (["a"], 0)
    (prompt,) = judge.prompts
    assert report.subjective.cases[0].query_id in next(shop.audit_records(user="support-t1")).comment
    assert ("It shows ids." in prompt, "O101" in prompt, "O107" in prompt) == (True, True, False)


def test_a_subjective_case_without_a_judge_or_an_answer(shop, files, cli):
    suite, predictions = files([SUBJECTIVE, SUBJECTIVE | {"id": "t"}], {"s": COUNT, "t": "SELEC"})
    status, printed = cli(shop, "eval", suite, "--predictions", predictions, text=True)
    assert (status, "s  not judged: No model" in printed, "t  fail: syntax" in printed) == (0, True, True)
