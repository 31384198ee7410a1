import json

import pytest

from query_runtime.evals.suite import load_suite
from stillframe.evaluation import import_suite
from tests.places import public_data
from tests.projects import refused

SPIDER = [
    {"db_id": "zoo", "question": "No?", "query": "SELECT name FROM cats"},
    {"db_id": "farm", "question": "Cows?", "query": "SELECT name FROM cows"},
    {
        "db_id": "zoo",
        "question": "null",
        "query": "SELECT name, count(*) FROM cats GROUP BY 1 ORDER BY COUNT(*)",
    },
    {"db_id": "zoo", "question": "Oldest?", "query": "SELECT name FROM cats ORDER BY age"},
    {"db_id": "zoo", "question": "Any?", "query": "SELECT * FROM (SELECT name FROM cats ORDER BY age)"},
]
BIRD = {
    "question_id": 7,
    "db_id": "zoo",
    "question": "Old?",
    "evidence": "old: 9",
    "SQL": "SELECT 1 ORDER BY 1",
}


@pytest.fixture
def imported(tmp_path):
    def import_text(questions, answers=None, **options):
        (tmp_path / "dev.json").write_text(questions, encoding="utf-8-sig")
        if answers is not None:
            (tmp_path / "answers").write_text(answers)
        found = import_suite(
            tmp_path / "dev.json",
            tmp_path / "suite.yaml",
            answers=answers and tmp_path / "answers",
            **options,
        )
        return load_suite(tmp_path / "suite.yaml").cases, found.predictions

    return import_text


def test_spider_is_ordered_where_its_outermost_query_sorts(imported):
    cases, predictions = imported(json.dumps(SPIDER), "A\tzoo\nB\tfarm\n\nD\nE\n\n", database="zoo")
    assert [(case.id, case.question, case.ordered, case.sorted_by) for case in cases] == [
        ("spider-0", "No?", False, ()),
        ("spider-2", "null", True, (2,)),
        ("spider-3", "Oldest?", True, ()),
        ("spider-4", "Any?", False, ()),
    ]
    assert [each["sql"] for each in predictions] == ["A", "", "D", "E"]


def test_bird_keeps_its_ids_evidence_and_difficulty(imported):
    answers = json.dumps({"0": "SELECT\t2\t----- bird -----\tzoo"})
    (case,), predictions = imported(json.dumps(BIRD | {"difficulty": "simple"}), answers, user="ann")
    assert (case.question, case.tags, case.user) == ("Old?\nHint: old: 9", ("bird", "zoo", "simple"), "ann")
    assert (case.ordered, predictions) == (False, [{"id": "bird-7", "sql": "SELECT\t2"}])
    with refused("cannot_write", "exists"):
        imported(json.dumps(BIRD))


@pytest.mark.parametrize(
    ("questions", "options", "code", "text"),
    [
        (json.dumps(SPIDER), {}, "unknown_database", "--database: farm, zoo"),
        (json.dumps(SPIDER), {"database": "zo"}, "unknown_database", "Did you mean 'zoo'"),
        (json.dumps(SPIDER), {"database": "zoo", "answers": "A\nB"}, "bad_questions", "each of 5 questions"),
        (json.dumps(BIRD), {"answers": '{"first": "A"}'}, "bad_questions", "positions"),
        (json.dumps([BIRD, BIRD]), {}, "bad_questions", "would be bird-7"),
        ('[{"db_id": "zoo", "table_names": []}]', {}, "bad_questions", "entry 1"),
        ("SELECT 1", {}, "bad_questions", "neither"),
        ("[]", {}, "bad_questions", "no questions"),
    ],
)
def test_other_files_are_refused(questions, options, code, text, imported):
    with refused(code, text):
        imported(questions, **options)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("name", "database", "count"),
    [
        ("spider", "database/concert_singer/concert_singer.sqlite", 45),
        ("bird", "superhero/superhero.sqlite", 129),
    ],
)
def test_the_real_files_import_and_their_gold_scores_100_percent(name, database, count, cli, tmp_path):
    folder, project = public_data(name), tmp_path / "project"
    suite, gold = project / "evals" / "dev.yaml", project / "evals" / "gold.jsonl"
    assert cli(None, "init", project, "--from", folder / database)[0] == 0
    chosen = ["--database", (folder / database).stem]
    assert (
        cli(None, "eval-import", folder / "dev.json", *chosen, "--out", suite, "--predictions-out", gold)[0]
        == 0
    )
    _, report = cli(project, "eval", suite, "--predictions", gold, "--no-context")
    assert (report["count"], report["business_correctness"]) == (count, 1)
