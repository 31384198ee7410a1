import json
import textwrap

import pytest
import yaml

from stillframe.evaluation import evaluate
from tests.projects import CUTOFF, EVENTS, LATE, NEXT_CUTOFF, new_orders


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """The example with the three snapshots of its suite. Tests share it, so none may change it."""
    with new_orders(tmp_path_factory.mktemp("evals") / "orders") as project:
        project.ingest(EVENTS)
        project.build(CUTOFF)
        project.build(NEXT_CUTOFF)
        project.ingest(LATE)
        project.build(CUTOFF)
        yield project


@pytest.fixture
def files(tmp_path):
    """Write a suite, from its text or its cases, and predictions by id. Return both paths."""

    def write_files(cases, predictions=None, **keys):
        if not isinstance(cases, str):
            usual = {"question": "How many?", "user": "support-t1", "snapshot": "orders-20260908-shanghai-v1"}
            cases = yaml.safe_dump({**keys, "cases": [{"id": "a", **usual, **case} for case in cases]})
        lines = (
            json.dumps({"id": id, **({"sql": answer} if isinstance(answer, str) else answer)})
            for id, answer in (predictions or {}).items()
        )
        (tmp_path / "suite.yaml").write_text(textwrap.dedent(cases))
        (tmp_path / "predictions.jsonl").write_text("\n".join(lines))
        return tmp_path / "suite.yaml", tmp_path / "predictions.jsonl"

    return write_files


@pytest.fixture
def score(shop, files):
    """Score one case against one prediction."""

    def score_case(case, prediction, project=shop):
        suite, predictions = files([case], {"a": prediction} if prediction else {})
        (scored,) = evaluate(project, suite, predictions=predictions, context=False).cases
        return scored

    return score_case
