import json

import pytest
import yaml

from query_runtime.guard.check import ALLOWABLE_RULES
from tests.places import CASES
from tests.projects import CUTOFF, EVENTS, new_orders

QUERIES = [
    case
    for name in ("queries", "wrong_numbers")
    for case in yaml.safe_load((CASES / f"{name}.yaml").read_text())
]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with new_orders(tmp_path_factory.mktemp("queries") / "orders") as project:
        project.ingest(EVENTS)
        project.build(CUTOFF)
        yield project


@pytest.mark.parametrize("case", QUERIES, ids=lambda case: case["name"])
def test_request(case, project):
    result = project.query(case["sql"], user=case.get("user", "support-t1"), **case.get("with", {}))

    outcomes = case.get("outcome", "ok")
    assert result.outcome in (outcomes if isinstance(outcomes, list) else [outcomes]), result.error
    assert (result.rows is None) == (result.error is not None) == (result.outcome not in ("ok", "incomplete"))
    if "code" in case:
        assert result.error.code == case["code"]
    if "rows" in case:
        assert json.loads(result.model_dump_json())["rows"] == result.rows == case["rows"]
    if "count" in case:
        assert len(result.rows) == case["count"]
    if case.get("user") != "nobody":
        assert (result.snapshot, result.cutoff) == ("orders-20260908-shanghai-v1", CUTOFF)
    assert result.sql == case["sql"]
    assert project.audit.find(result.query_id).outcome == result.outcome
    if result.rows is not None:
        assert project.replay(result.query_id, user="auditor").matches


@pytest.mark.parametrize(
    "case",
    [each for each in QUERIES if "wrong" in each and "code" not in each],
    ids=lambda case: case["name"],
)
def test_a_rule_can_be_overridden_and_that_answer_replays(case, project):
    options = {"user": case.get("user", "support-t1"), **case.get("with", {})}
    result = project.query(case["sql"], allow=ALLOWABLE_RULES, **options)
    assert result.rows == case["wrong"]
    assert project.query(case["sql"], **options).error.code in [each.code for each in result.notices]
    assert project.replay(result.query_id, user="auditor").matches
