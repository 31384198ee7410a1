from types import SimpleNamespace

import pytest

from stillframe.evaluation import evaluate
from tests.evals.facts import COUNT

BY_LINES = {"orders": ["order_id"], "order_lines": ["order_id", "ordered_qty", "unit_price_cents"]}
BY_HEADER = {"orders": ["status", "total_amount_cents"]}


@pytest.fixture
def with_context(shop, files, monkeypatch):
    """Run cases with a context that holds these columns."""

    def run(cases, columns, baseline=None, **keys):
        shown = SimpleNamespace(outcome="ok", tables=list(columns), columns=columns, text="x" * 50)
        monkeypatch.setattr(shop, "context", lambda question, *, user, snapshot: shown)
        suite, predictions = files([{"gold_sql": COUNT, **case} for case in cases], {"a": COUNT}, **keys)
        return evaluate(shop, suite, predictions=predictions, baseline=baseline)

    return run


def test_the_best_strategy_counts_and_cases_without_one_do_not(with_context):
    cases = [
        {"strategies": [BY_LINES, BY_HEADER]},
        {"id": "b", "strategies": [BY_LINES], "tags": "b"},
        {"id": "c"},
    ]
    report = with_context(cases, {"orders": ["order_id", "status", "total_amount_cents", "created_at"]})
    whole, partial, unscored = (case.context for case in report.cases)
    assert (whole.recall, whole.complete, unscored) == (1, True, None)
    assert (partial.recall, partial.table_recall, partial.column_recall) == (
        pytest.approx(2 / 6),
        1 / 2,
        1 / 4,
    )
    assert partial.missing[:2] == ["order_lines", "order_lines.order_id"]
    context = report.context
    assert (context.count, context.complete, context.tables, context.columns, context.characters) == (
        2,
        0.5,
        1,
        4,
        50,
    )
    assert report.by_tag["b"].context.complete == 0


def test_halves_of_two_strategies_are_not_complete_and_that_is_a_regression(with_context):
    cases = [{"strategies": [BY_LINES, BY_HEADER]}]
    before = with_context(cases, BY_HEADER)
    after = with_context(cases, {"orders": ["status"], "order_lines": BY_LINES["order_lines"]}, before)
    assert (after.context.complete, after.business_correctness, after.error.code) == (0, 1, "regression")


def test_gold_sql_can_stand_for_a_strategy(with_context):
    cases = [{"gold_sql": f"{COUNT} WHERE status = 'open'"}]
    assert with_context(cases, {"orders": []}).context is None
    report = with_context(cases, {"orders": []}, strategies_from_gold=True)
    assert report.cases[0].context.missing == ["orders.status"]


def test_the_projects_own_context_is_scored(shop, files):
    suite, predictions = files(
        [{"question": "What is the total amount?", "rows": [], "strategies": [BY_HEADER]}]
    )
    context = evaluate(shop, suite, predictions=predictions).context
    shown = shop.context(
        "What is the total amount?", user="support-t1", snapshot="orders-20260908-shanghai-v1"
    )
    assert (context.complete, context.characters) == (1, len(shown.text))
