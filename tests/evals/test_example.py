"""The example's suite: its gold SQL agrees with its references, and each classic mistake fails it."""

import json
from pathlib import Path

import pytest
import yaml

from query_runtime.guard.check import ALLOWABLE_RULES
from stillframe.evaluation import evaluate
from tests.evals.facts import NEXT_DAY, V1, V2, categories
from tests.places import EXAMPLE

SUITE = EXAMPLE / "evals" / "orders.yaml"
CASES = {case["id"]: case for case in yaml.safe_load(SUITE.read_text())["cases"]}
GOLD = {line["id"]: line for line in map(json.loads, SUITE.with_name("gold.jsonl").read_text().splitlines())}
MISTAKES = yaml.safe_load(Path(__file__).with_name("mistakes.yaml").read_text())


def example_case(id):
    return CASES[id] | {"id": "a", "reference": str(SUITE.parent / CASES[id]["reference"])}


@pytest.mark.heavy
def test_gold_scores_100_percent_on_what_the_demo_leaves(cli, tmp_path):
    assert cli(None, "demo", tmp_path / "demo")[0] == 0
    left = cli(tmp_path / "demo", "snapshots", "list")[1]["snapshots"]
    status, report = cli(tmp_path / "demo", "eval", "orders", "--predictions", "gold", "--no-context")
    assert {each["snapshot"] for each in left} == set(report["snapshots"]) == {V1, NEXT_DAY, V2}
    assert (status, [case for case in report["cases"] if case["failures"]]) == (0, [])
    assert report["execution_success"] == report["execution_accuracy"] == report["business_correctness"] == 1
    assert len(report["cases"]) >= 50
    assert all(case["tags"] for case in report["cases"])


@pytest.mark.heavy
@pytest.mark.parametrize("name", MISTAKES)
def test_a_classic_mistake_fails(name, score):
    mistake = MISTAKES[name]
    case, sql, rule = example_case(mistake["case"]), GOLD[mistake["case"]]["sql"], mistake.get("rule")
    for right, wrong in mistake["edits"].items():
        assert right in sql
        sql = sql.replace(right, wrong)
    scored = score(case, sql)
    assert not scored.correct
    if rule is None:
        assert "wrong_rows" in categories(scored)
        return
    assert any(each.category == "rejected" and f"{rule}: " in each.message for each in scored.failures)
    # Only gold may override a rule. So the mistake takes that place, against the SQL that the references confirm.
    del case["reference"]
    overridden = score(case | {"gold_sql": sql, "allow": list(ALLOWABLE_RULES)}, GOLD[mistake["case"]]["sql"])
    assert "wrong_rows" in categories(overridden)


@pytest.mark.parametrize("snapshot", [NEXT_DAY, V2])
def test_the_wrong_snapshot_fails(snapshot, score):
    scored = score(example_case("pending-first-week"), {"report": "pending_shipments", "snapshot": snapshot})
    assert categories(scored) == ["wrong_rows", "wrong_snapshot"]


def test_without_its_snapshots_the_suite_says_which_are_missing(built):
    report = evaluate(built, "orders", predictions="gold", tags=["report"], context=False)
    assert report.failures["broken_case"] == report.count - report.execution_accuracy * report.count > 0
    assert f"There is no snapshot named '{NEXT_DAY}'" in report.cases[0].failures[0].message
