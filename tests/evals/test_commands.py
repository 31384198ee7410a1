import json

import pytest

from tests.evals.facts import COUNT, NEXT_DAY, V1

CASES = [
    {"id": "right", "rows": [[6]], "tags": ["count", "easy"]},
    {"id": "wrong", "rows": [[6]], "tags": ["count"]},
    {"id": "failed", "rows": [[6]]},
    {"id": "elsewhere", "rows": [[6]], "tags": "count"},
]
ANSWERS = {
    "right": COUNT,
    "wrong": "SELECT 5",
    "failed": "SELEC",
    "elsewhere": {"sql": COUNT, "snapshot": NEXT_DAY},
}


@pytest.fixture
def run(cli, shop, files):
    def run_suite(*words, answers=ANSWERS, cases=CASES, text=False, **keys):
        suite, predictions = files(cases, answers, **keys)
        return cli(shop, "eval", suite, "--predictions", predictions, *words, text=text)

    return run_suite


@pytest.mark.heavy
def test_the_report_keeps_the_rates_apart_and_a_low_score_is_no_failure(run):
    status, report = run()
    assert (status, report["outcome"], report["error"]) == (0, "ok", None)
    assert [(case["id"], case["outcome"], case["correct"]) for case in report["cases"]] == [
        ("right", "ok", True),
        ("wrong", "ok", False),
        ("failed", "invalid", False),
        ("elsewhere", "ok", True),
    ]
    names = ("count", "execution_success", "execution_accuracy", "business_correctness")
    assert [report[name] for name in names] == [4, 0.75, 0.5, 0.25]
    assert [report["by_tag"]["count"][name] for name in names] == [3, 1, 2 / 3, 1 / 3]
    assert {name for name, count in report["failures"].items() if count} == {
        "wrong_rows",
        "invalid",
        "wrong_snapshot",
    }
    assert (report["by_tag"]["count"]["failures"]["invalid"], list(report["snapshots"])) == (0, [V1])


def test_the_text_says_why_each_case_failed_and_whose_fault_it_is(run):
    gone = [{"id": id, "rows": [], "snapshot": "gone"} for id in "xy"]
    status, printed = run(cases=CASES + gone, text=True, setup="Run make snapshots.")
    assert status == 0
    assert "wrong_rows: Missing: [6]. Not expected: [5]." in printed
    assert "2 broken cases. That is its own fault" in printed
    assert " ".join(printed.split()).count("Run make snapshots.") == 1


def test_thresholds_come_from_the_suite_or_the_command(run):
    status, report = run(thresholds={"execution_accuracy": 0.51})
    assert (status, report["error"]["code"], len(report["cases"])) == (1, "below_threshold", 4)
    assert run("--threshold", "execution_accuracy=0.5", thresholds={"execution_accuracy": 1})[0] == 0
    assert run("--threshold", "business_correctness=1", "--tag", "easy")[0] == 0
    assert "context_recall was not measured" in run("--threshold", "context_recall=0")[1]["error"]["message"]


def test_one_case_that_got_worse_fails_the_run_although_the_rates_rose(run, cli, tmp_path):
    before, after = tmp_path / "before.json", tmp_path / "runs" / "after.json"
    assert run("--out", before)[1] == json.loads(before.read_text())
    assert run("--baseline", before, "--out", before)[0] == 0
    answers = dict.fromkeys(ANSWERS, COUNT) | {"right": "SELECT 0"}
    status, report = run("--baseline", before, "--out", after, answers=answers)
    assert (status, report["error"]) == (1, {"code": "regression", "message": "1 case got worse: right."})
    status, comparison = cli(None, "eval-compare", before, after)
    assert (status, comparison["rates"]["execution_accuracy"]) == (1, [0.5, 0.75])
    assert [change["id"] for change in comparison["improved"]] == ["wrong", "failed", "elsewhere"]
    assert cli(None, "eval-compare", after, after)[0] == 0


def test_a_comparison_names_what_the_runs_do_not_share(run, tmp_path):
    run("--out", tmp_path / "before.json")
    cases = [CASES[0], {"id": "new", "rows": [], "snapshot": NEXT_DAY}]
    status, report = run("--baseline", tmp_path / "before.json", cases=cases)
    comparison = report["comparison"]
    assert (status, comparison["added"], comparison["removed"]) == (
        0,
        ["new"],
        ["wrong", "failed", "elsewhere"],
    )
    assert [notice["code"] for notice in comparison["notices"]] == ["other_suite", "other_snapshots"]
    assert run("--baseline", tmp_path / "before.json", cases=cases[1:])[1]["error"]["code"] == "other_suite"


@pytest.mark.parametrize(
    ("words", "status", "code"),
    [
        (["--baseline", "missing.json"], 1, "no_such_file"),
        (["--baseline", "suite.yaml"], 1, "bad_eval_report"),
        (["--out", "suite.yaml"], 1, "cannot_write"),
        (["--out", "."], 1, "cannot_write"),
        (["--tag", "hard"], 1, "unknown_tag"),
        (["--snapshot", "gone"], 1, "no_snapshot"),
        (["--threshold", "execution_accuracy=90"], 1, "bad_threshold"),
        (["--threshold", "accuracy=1"], 1, "bad_threshold"),
        (["--threshold", "execution_accuracy=90%"], 2, "usage"),
    ],
)
def test_bad_options_stop_it_before_any_case_runs(words, status, code, run, shop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    newest = next(shop.audit.records(), None)
    found, reply = run(*words)
    assert (found, reply["error"]["code"], next(shop.audit.records(), None)) == (status, code, newest)
