import yaml

from stillframe import questions
from stillframe.evaluation import evaluate
from tests.evals.facts import COUNT, COUNT_IN_WINDOW, FAN_OUT, V1, Scripted, categories
from tests.projects import WINDOW, write


def test_retried_and_doubted_requests_become_cases_that_cannot_pass_yet(built, cli, tmp_path):
    total = "SELECT sum(total_amount_cents) FROM orders"
    questions.ask(built, "How many orders?", "support-t1", Scripted(COUNT, COUNT), None, {"candidates": 2})
    for _ in range(2):
        questions.ask(built, "What is the total?", "support-t1", Scripted(FAN_OUT, total), None, {})
    doubted = built.query(COUNT_IN_WINDOW, user="support-t2", window=WINDOW, narrow={"customer_id": ["C1"]})
    built.gateway().mark_wrong(doubted.query_id, "support-t2", "Too few: \ud800\n- rows: [[1]]")

    def drafted(user):
        status, reply = cli(built, "eval-draft", "--as", user, "--out", tmp_path / f"{user}.yaml")
        assert (status, (tmp_path / f"{user}.yaml").exists()) == (0, bool(reply["cases"]))
        return reply["cases"]

    marked, retried = drafted("auditor")
    assert (drafted("support-t1"), drafted("support-t2"), drafted("sales-t1")) == ([retried], [marked], [])
    assert (retried["question"], retried["tags"], retried["snapshot"]) == (
        "What is the total?",
        ["retried"],
        V1,
    )
    assert f"rejected (fan_out): {FAN_OUT}" in retried["draft"]
    assert (marked["window"], marked["narrow"], marked["tags"]) == (
        WINDOW,
        {"customer_id": ["C1"]},
        ["marked_wrong"],
    )
    assert "Marked wrong: Too few" in marked["draft"]

    predictions = write(built, "p.jsonl", f'{{"id": "{retried["id"]}", "sql": "{total}"}}')
    suite = tmp_path / "auditor.yaml"
    assert (
        list(map(categories, evaluate(built, suite, predictions=predictions).cases)) == [["broken_case"]] * 2
    )
    written = yaml.safe_load(suite.read_text())
    written["cases"][1] |= {"rows": [[31000]], "draft": None}
    suite.write_text(yaml.safe_dump(written))
    assert [case.correct for case in evaluate(built, suite, predictions=predictions).cases] == [False, True]
