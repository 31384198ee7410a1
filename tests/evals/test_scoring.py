import pytest
import yaml

import stillframe
from stillframe.evaluation import evaluate
from tests.evals.facts import COUNT, COUNT_IN_WINDOW, FAN_OUT, NEXT_DAY, V1, V2, categories
from tests.places import EXAMPLE
from tests.projects import FIRST_ANSWER, NEXT_CUTOFF, WINDOW, write

SIX = {"rows": [[6]]}
PENDING = {"rows": FIRST_ANSWER, "window": WINDOW, "report": "pending_shipments"}
ASK = {"needs_clarification": True}
PRICES = "SELECT unit_price_cents FROM order_lines"
NO_PRICES = {"user": "warehouse-t1", "expect": "denied"}


@pytest.mark.parametrize(
    ("case", "prediction", "outcome", "executed", "correct", "failures"),
    [
        (SIX, "SELECT sum(1) AS other_name FROM orders", "ok", True, True, []),
        ({"gold_sql": COUNT}, "SELECT 6.0", "ok", True, True, []),
        ({"gold_sql": "SELECT :n + 0", "params": {"n": 6}}, COUNT, "ok", True, True, []),
        ({"rows": []}, "SELECT 1 FROM orders WHERE order_id = 'none'", "ok", True, True, []),
        ({"rows": [[0.33]], "tolerance": 0.01}, "SELECT 1 / 3.0", "ok", True, True, []),
        ({"rows": [[0.33]]}, "SELECT 1 / 3.0", "ok", True, False, ["wrong_rows"]),
        ({"rows": []}, "SELEC 1", "invalid", False, False, ["invalid"]),
        ({"rows": []}, "DELETE FROM orders", "rejected", False, False, ["rejected"]),
        ({"rows": [], "user": "warehouse-t1"}, PRICES, "denied", False, False, ["denied"]),
        ({"rows": []}, None, "not_completed", False, False, ["no_prediction"]),
        ({"rows": []}, {"sql": None}, "not_completed", False, False, ["no_prediction"]),
        (SIX, {"sql": COUNT, "snapshot": "none"}, "missing_data", False, False, ["missing_data"]),
        (SIX, ASK, "needs_clarification", False, False, ["needless_question"]),
        ({"expect": "needs_clarification"}, ASK, "needs_clarification", True, True, []),
        ({"expect": "needs_clarification"}, COUNT, "ok", True, False, ["did_not_ask"]),
        ({"expect": "needs_clarification"}, None, "not_completed", False, False, ["no_prediction"]),
        (NO_PRICES, PRICES, "denied", True, True, []),
        (NO_PRICES, COUNT, "ok", True, False, ["not_refused"]),
        (NO_PRICES, {"sql": PRICES, "user": "auditor"}, "denied", True, True, []),
        (PENDING, {"report": "pending_shipments"}, "ok", True, True, []),
    ],
)
def test_outcomes(case, prediction, outcome, executed, correct, failures, score):
    scored = score(case, prediction)
    assert (scored.outcome, scored.executed, scored.correct) == (outcome, executed, correct)
    assert (categories(scored), scored.business_correct) == (failures, correct)


@pytest.mark.parametrize(
    ("case", "prediction", "failure"),
    [
        (SIX, {"sql": COUNT, "snapshot": NEXT_DAY}, "wrong_snapshot"),
        (
            {"rows": [[5]], "window": WINDOW},
            {"sql": COUNT_IN_WINDOW, "window": "2026-08-01..2026-09-07"},
            "wrong_window",
        ),
        (SIX, {"sql": COUNT_IN_WINDOW, "window": "2026-08-01..2026-09-30"}, "wrong_window"),
        (
            {"rows": [[1]]},
            {"sql": "SELECT count(promised_at) FROM orders", "narrow": {"customer_id": "C1"}},
            "wrong_scope",
        ),
        (
            PENDING,
            {"sql": yaml.safe_load((EXAMPLE / "reports" / "pending_shipments.yaml").read_text())["sql"]},
            "wrong_definition",
        ),
    ],
)
def test_the_right_rows_for_another_question_are_not_business_correct(case, prediction, failure, score):
    scored = score(case, prediction)
    assert (scored.correct, scored.business_correct, categories(scored)) == (True, False, [failure])


@pytest.mark.parametrize("other", [{"snapshot": V2}, {"user": "auditor"}, {"narrow": {"customer_id": "C1"}}])
def test_sql_that_is_right_by_coincidence_fails_in_another_setting(other, score):
    case = {"gold_sql": COUNT, "also_on": [other]}
    assert score(case, {"sql": COUNT, "snapshot": V1}).business_correct
    lucky = score(case, "SELECT 6")
    assert ([run.correct for run in lucky.runs], lucky.correct) == ([True, False], False)
    assert categories(lucky) == ["wrong_rows", "coincidence"]


def test_another_setting_can_have_its_own_rows_or_be_denied(score):
    others = [{"snapshot": V2, "rows": [[7]]}, {"narrow": {"customer_id": "C3"}, "expect": "denied"}]
    scored = score({**SIX, "also_on": others}, COUNT)
    assert ([run.outcome for run in scored.runs], scored.business_correct) == (["ok", "ok", "denied"], True)


def test_gold_sql_may_override_a_rule_and_a_prediction_may_not(score):
    scored = score({"gold_sql": FAN_OUT, "allow": ["fan_out"]}, {"sql": FAN_OUT, "allow": ["fan_out"]})
    assert categories(scored) == ["rejected"]


@pytest.mark.parametrize(
    ("case", "outcome", "text"),
    [
        ({"gold_sql": "SELECT nothing FROM orders"}, "invalid", "Mend gold_sql"),
        ({"gold_sql": FAN_OUT}, "rejected", "add `allow: fan_out`"),
        ({**SIX, "snapshot": "orders-gone"}, "missing_data", "Build the snapshot"),
        ({**SIX, "also_on": [{"snapshot": "gone"}]}, "missing_data", "On gone: There is no snapshot"),
        ({**SIX, "user": "nobody"}, "denied", "Mend the case's user"),
        ({**SIX, "report": "pending_shipment"}, "invalid", "Did you mean 'pending_shipments'"),
        ({**SIX, "ordered": True, "sorted_by": 2}, "invalid", "Mend `sorted_by`"),
        ({**SIX, "strategies": [{"orders": ["state"]}]}, "invalid", "Did you mean 'status'"),
        ({**SIX, "draft": "From the log."}, "invalid", "remove `draft`"),
    ],
)
def test_a_broken_case_is_the_suites_fault_and_never_correct(case, outcome, text, score):
    scored = score(case, COUNT)
    assert (scored.outcome, scored.correct, categories(scored)) == (outcome, False, ["broken_case"])
    assert text in scored.failures[0].message


def test_a_result_that_is_cut_short_is_neither_gold_nor_correct(built, score, tmp_path):
    write(built, "stillframe.toml", "[limits]\nmax_rows = 2")
    (tmp_path / "own.py").write_text(
        "def count(asked):\n    return [[len({r['order_id'] for r in asked.table('orders')})]]"
    )
    ids = "SELECT order_id FROM orders ORDER BY 1"
    with stillframe.open(built.folder) as project:
        assert categories(score({"rows": [["O101"], ["O102"]]}, ids, project)) == ["incomplete"]
        assert "cut short after 2 rows" in score({"gold_sql": ids}, ids, project).failures[0].message
        assert score({"reference": "own.py:count"}, COUNT, project).correct


def test_a_reference_is_told_the_setting_and_sees_only_granted_rows(score, shop, tmp_path, capsys):
    (tmp_path / "own.py").write_text(
        "from datetime import date, datetime\nfrom decimal import Decimal\n"
        "def told(asked):\n"
        "    print('working')\n"
        f"    assert (str(asked.folder), asked.user, asked.snapshot) == {(str(shop.folder), 'warehouse-t1', V1)}\n"
        "    assert asked.scope == [{'tenant_id': ['T1'], 'customer_id': ['C3']}]\n"
        "    (order,) = asked.table('orders')\n"
        "    assert 'total_amount_cents' not in order\n"
        "    cutoff = datetime.fromisoformat(asked.cutoff)\n"
        "    yield order['order_id'], asked.window.end_utc, cutoff, date(2026, 9, 7), Decimal(2**53 + 1), True\n"
    )
    case = {
        "reference": "own.py:told",
        "user": "warehouse-t1",
        "window": WINDOW,
        "narrow": {"customer_id": "C3"},
    }
    columns = "order_id, :end_utc, :cutoff_utc, local_date(created_at), 9007199254740993, 1"
    assert score(case, COUNT_IN_WINDOW.replace("count(*)", columns)).failures == []
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (None, "There is no file"),
        ("def f(:", "SyntaxError"),
        ("def ff(asked): pass", "Did you mean 'ff'"),
        ("def f(asked):\n    return 1 / 0", "ZeroDivisionError at line 2"),
        ("def f(asked):\n    raise SystemExit(0)", "SystemExit"),
        ("def f(asked): pass", "Return a list of rows"),
        ("def f(asked): return [6]", "Return a list of rows"),
        ("def f(asked): return [[6], [6, 6]]", "same number of values"),
        ("def f(asked): return [[float('nan')]]", "No result can hold nan"),
        ("def f(asked): return asked.table('ordrs')", "It cannot read ordrs"),
    ],
)
def test_a_faulty_reference_breaks_only_its_case(source, text, score, tmp_path):
    if source:
        (tmp_path / "own.py").write_text(source)
    (failure,) = score({"reference": "own.py:f"}, COUNT).failures
    assert (failure.category, text in failure.message) == ("broken_case", True), failure.message


def test_the_newest_snapshot_is_fixed_when_the_run_starts(built, files):
    suite, predictions = files(
        [{**SIX, "id": id, "snapshot": None} for id in "ab"], dict.fromkeys("ab", COUNT)
    )
    report = evaluate(built, suite, predictions=predictions, progress=lambda *_: built.build(NEXT_CUTOFF))
    assert built.snapshots.find().manifest.snapshot == NEXT_DAY
    assert [built.audit.find(case.runs[0].query_id).snapshot for case in report.cases] == [V1, V1]
    assert {name: each.manifest_sha256 for name, each in report.snapshots.items()} == {
        V1: built.snapshots.find(name=V1).manifest_sha256
    }


def test_gold_and_predictions_are_on_record(score, shop):
    score({"gold_sql": COUNT}, "SELECT 6")
    records = shop.audit_records(user="support-t1")
    assert [next(records).sql, next(records).sql] == ["SELECT 6", COUNT]
