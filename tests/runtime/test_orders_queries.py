import json

import pytest
import yaml

from tests.places import CASES
from tests.projects import CUTOFF, EVENTS, new_orders

QUERIES = yaml.safe_load((CASES / "queries.yaml").read_text())


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with new_orders(tmp_path_factory.mktemp("queries") / "orders") as project:
        project.ingest(EVENTS)
        project.build(CUTOFF)
        yield project


@pytest.mark.parametrize("case", QUERIES, ids=lambda case: case["name"])
def test_request(case, project):
    result = project.query(case["sql"], user=case.get("user", "support-t1"), **case.get("with", {}))

    assert result.outcome == case.get("outcome", "ok"), result.error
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
