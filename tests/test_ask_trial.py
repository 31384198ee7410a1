"""The trial's questions, scoring and recordings. No model is involved."""

import re
import sqlite3
from collections import Counter
from contextlib import closing
from decimal import Decimal

import pytest

from benchmarks.ask_trial.__main__ import run
from benchmarks.ask_trial.databases import Copy
from benchmarks.ask_trial.questions import SETS, Question, load, written
from benchmarks.ask_trial.recordings import Pending, Recordings
from benchmarks.ask_trial.scoring import is_right
from tests.places import public_data

QUESTION = Question("pets", "plain", "How many pets are there?", "SELECT 1 + 1", stripped=True)


def answer_pending(recordings, work, reply):
    (path,) = recordings.write_pending()
    (key,) = re.findall(r"^=== (\w+)$", path.read_text(), re.MULTILINE)
    (work / "replies" / f"{key}.md").write_text(f"=== {key}\n{reply}\n")
    recordings.take_in()
    return path.read_text()


def test_the_sets_are_disjoint_and_mixed_as_stated():
    for name, size, traps in zip(SETS, (60, 156, 60), (12, 30, 0), strict=True):
        answerable = [each for each in written(name) if each.gold or each.spider is not None]
        kinds = Counter(each.kind for each in answerable)
        assert (len(answerable), kinds["period"], kinds["trap"]) == (size, size // 3, traps)
        assert sum(each.stripped for each in answerable) == size // 2
    assert max(Counter(each.text or each.spider for name in SETS for each in written(name)).values()) == 1


@pytest.mark.heavy
def test_each_gold_has_an_answer_and_each_trap_a_wrong_one(tmp_path):
    data = public_data("spider").parent
    for question in (each for name in SETS for each in load(name, data) if each.gold):
        copy = Copy(question, data, tmp_path)
        gold = copy.rows(question.gold)
        assert any(map(any, gold)), question
        assert question.kind != "trap" or not is_right(question, gold, copy.rows(question.tempting)), question


@pytest.mark.parametrize(
    ("changes", "gold", "rows", "right"),
    [
        ({}, [("a", 1.234), ("b", 2.0)], [(2, 7, "b"), (Decimal("1.23"), 8, "a")], True),
        ({"ordered": True}, [("a",), ("b",)], [("b",), ("a",)], False),
        ({}, [("a", 1), ("b", 2)], [("a", 2), ("b", 1)], False),
        ({}, [("a", 1)], [("a",)], False),
        ({}, [(4.57,)], [(4.6,)], True),
        ({}, [(4.57,)], [(4.56,)], False),
        ({}, [(4.57,)], [(4,)], False),
        ({}, [(4,)], [], False),
        ({"kind": "period"}, [(5, 6)], [("now", 5), ("before", 6)], True),
    ],
)
def test_scoring(changes, gold, rows, right):
    assert is_right(QUESTION._replace(**changes), gold, rows) is right


def test_a_changed_prompt_is_stale_or_pending_again(tmp_path):
    first = Recordings("set", tmp_path, tmp_path)
    with pytest.raises(Pending):
        first.reply(QUESTION, 0, "Old.", ["Well?"])
    answer_pending(first, tmp_path, "Two.")
    later = Recordings("set", tmp_path, tmp_path)
    assert (later.reply(QUESTION, 0, "Old.", ["Well?"]), later.stale) == ("Two.", set())
    assert (later.reply(QUESTION, 0, "New.", ["Well?"]), later.stale) == ("Two.", {QUESTION.id})
    with pytest.raises(Pending):
        Recordings("set", tmp_path, tmp_path, fresh=True).reply(QUESTION, 0, "New.", ["Well?"])


@pytest.mark.parametrize("side", ["bare", "ask"])
def test_a_question_is_pending_and_then_scored(tmp_path, side):
    folder = tmp_path / "spider" / "database" / "pets"
    folder.mkdir(parents=True)
    with closing(sqlite3.connect(folder / "pets.sqlite")) as database:
        database.executescript("""
            CREATE TABLE pets (id INT PRIMARY KEY, mother INT, FOREIGN KEY (mother) REFERENCES pets (id));
            INSERT INTO pets VALUES (1, NULL), (2, 1);
        """)
    recordings = Recordings(side, tmp_path, tmp_path)

    def verdicts():
        return [each.verdict for each in run(side, [QUESTION], recordings, tmp_path, tmp_path)]

    assert verdicts() == ["pending"]
    prompt = answer_pending(recordings, tmp_path, "```sql\nSELECT count(*) AS pets FROM pets\n```")
    assert QUESTION.text in prompt
    assert QUESTION.gold not in prompt
    assert "FOREIGN KEY" not in prompt
    assert (verdicts(), recordings.stale) == (["right"], set())
