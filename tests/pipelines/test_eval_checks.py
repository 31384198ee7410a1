import dagster as dg
import pytest
from stillframe.dagster.local import LocalRunner
from stillframe.dagster.project_definitions import project_definitions

from tests.projects import EVENTS, write

SUITE = """
asset_check: {predictions: daily.jsonl}
cases:
  - {id: open, question: "How many are open?", user: support-t1, rows: [[4]]}
"""


@pytest.fixture
def build(orders):
    """Build a day with these suites. Return whether the run succeeded, and its eval checks by name."""
    orders.ingest(EVENTS)
    write(orders, "evals/daily.jsonl", """{"id": "open", "sql": "SELECT sum(status = 'open') FROM orders"}""")

    def build_day(day, **suites):
        for name, text in suites.items():
            write(orders, f"evals/{name}.yaml", text)
        with dg.DagsterInstance.ephemeral() as instance:
            run = LocalRunner(project_definitions(orders.folder), instance).run(
                "build_snapshot", partition=day
            )
        checks = {each.check_name: each for each in run.get_asset_check_evaluations()}
        return run.success, {name: each for name, each in checks.items() if name.startswith("eval_")}

    return build_day


@pytest.mark.heavy
def test_a_suite_checks_the_snapshot_of_its_own_partition_and_holds_none_back(build):
    success, checks = build("2026-09-09", daily=SUITE, lenient=SUITE + "thresholds: {execution_success: 1}")
    assert (success, {name: each.passed for name, each in checks.items()}) == (
        True,
        {"eval_daily": False, "eval_lenient": True},
    )
    assert checks["eval_daily"].metadata["failures"].records[0].data["category"] == "wrong_rows"
    earlier = build("2026-09-08")[1]["eval_daily"]
    assert (earlier.passed, earlier.partition) == (True, "2026-09-08")
    assert earlier.metadata["execution_accuracy"].value == 1


def test_a_faulty_suite_fails_its_check_and_not_the_build(build):
    broken = SUITE.replace("support-t1", "nobody") + "thresholds: {execution_success: 0}"
    off = SUITE.replace("{predictions: daily.jsonl}", "false")
    success, checks = build("2026-09-08", unreadable="asset_check: true\ncases: [", broken=broken, off=off)
    assert (success, {name: each.passed for name, each in checks.items()}) == (
        True,
        {"eval_unreadable": False, "eval_broken": False},
    )
    assert "not valid YAML" in checks["eval_unreadable"].description
