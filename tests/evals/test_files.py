"""Suites and predictions, as people write and miswrite them."""

import re

import pytest

from query_runtime.evals.failures import Category
from query_runtime.evals.matching import Tolerance
from query_runtime.evals.predictions import Prediction, load_predictions
from query_runtime.evals.suite import AssetCheck, Case, Suite, Variant, load_suite
from stillframe.evaluation import evaluate
from tests.evals.facts import COUNT
from tests.places import REPOSITORY
from tests.projects import refused

CASE = "cases:\n  - id: a\n    question: Why?\n    user: support-t1\n"


def test_literal_rows_keep_numbers_and_text_apart(files):
    written = """[7, "7", 007, -1.50, 1e3, 9007199254740993, null, "null", ~, "", true, NO, 10:00, 2026-09-01,
        2026-09-01T00:00:00Z, .inf, {base64: AP8=}]"""
    (case,) = load_suite(files(f"{CASE}    rows: [{written}]")[0]).cases
    wanted = [7, "7", "007", -1.5, 1000.0, 2**53 + 1, None, "null", None, "", 1, "NO", "10:00", "2026-09-01"]
    wanted += ["2026-09-01T00:00:00Z", float("inf"), b"\0\xff"]
    assert [(type(value), value) for value in case.rows[0]] == [(type(value), value) for value in wanted]


@pytest.mark.parametrize(
    ("rest", "texts"),
    [
        ("", ["line 2", "exactly one of gold_sql"]),
        ("rows: []\ngold_sql: SELECT 1", ["It has gold_sql and rows"]),
        ("gold: SELECT 1", ["line 5", "Did you mean 'gold_sql'"]),
        ("rows: [1, 2]", ["rows.0", "Expected a list"]),
        ("rows: [[1], [1, 2]]", ["rows.1", "same number of values"]),
        ("rows: [[[1]]]", ["Expected one value"]),
        ("rows: []\ntolerance: -1", ["line 6", "greater than or equal to 0"]),
        ("rows: []\ntolerance: {rel: 1}", ["tolerance.rel", "relative"]),
        ("rows: []\nwindow: last week", ["line 6", "2026-09-01..2026-09-07"]),
        ("rows: []\nalso_on: [{window: 2026-02-30}]", ["also_on.0.window", "does not exist"]),
        ("rows: []\nsorted_by: 1", ["goes with `ordered`"]),
        ("gold_sql: SELECT 1\nallow: fanout", ["Did you mean 'fan_out'"]),
        ("reference: references.py", ["FILE:FUNCTION"]),
        ("subjective: true", ["goes with `rubric`"]),
        ("expect: ok", ["'needs_clarification' or 'denied'"]),
    ],
)
def test_a_mistake_in_a_case_is_named_with_its_place(rest, texts, files):
    with refused("bad_suite", "suite.yaml", *texts):
        load_suite(files(CASE + "".join(f"    {line}\n" for line in rest.splitlines()))[0])


def test_a_suite_needs_cases_with_ids_of_their_own(files):
    with refused("bad_suite", "An earlier case has the id 'a'"):
        load_suite(files([{"rows": []}, {"rows": []}])[0])
    with refused("bad_suite", "cases: This key is missing"):
        load_suite(files("")[0])


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("SELECT 1", "not a JSON object"),
        ('[{"id": "b", "sql": "SELECT 1"}]', "not a JSON object"),
        ('{"sql": "SELECT 1"}', "id: This key is missing"),
        ('{"id": "b", "SQL": "SELECT 1"}', "Did you mean 'sql'"),
        ('{"id": "b", "sql": ["SELECT 1"]}', "sql: Expected a valid string"),
        ('{"id": "b", "sql": "SELECT 1", "report": "r"}', "only one of"),
        ('{"id": "a", "sql": "SELECT 1"}', "An earlier line has the id 'a'"),
    ],
)
def test_a_mistake_in_predictions_is_named_with_its_line(line, text, tmp_path):
    (tmp_path / "p.jsonl").write_text('{"id": "a", "sql": null}\n\n' + line)
    with refused("bad_predictions", "p.jsonl, line 3", text):
        load_predictions(tmp_path / "p.jsonl")


def test_files_as_windows_saves_them_work(shop, files):
    suite, predictions = files(
        CASE.replace("id: a", "id: 1") + "    window: null\n    rows: [[6]]\n",
        {1: {"sql": COUNT, "confidence": 0.9}, "stray": COUNT},
    )
    for path in (suite, predictions):
        path.write_bytes(f"\n{path.read_text()}\n\n".replace("\n", "\r\n").encode("utf-8-sig"))
    report = evaluate(shop, suite, predictions=predictions)
    assert (report.cases[0].id, report.business_correctness) == ("1", 1)
    assert [notice.message for notice in report.notices] == ["No case has the id of 1 prediction: stray."]


def test_every_key_and_category_is_documented():
    page = (REPOSITORY / "docs" / "evals.md").read_text()
    quoted = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", page))))
    models = (Suite, AssetCheck, Case, Variant, Tolerance, Prediction)
    assert {*Category, *(key for model in models for key in model.model_fields)} - quoted == set()
