"""Two hundred plausible queries on two schemas, about half of them subtly wrong.

A question has an `answer`, in Python over the rows that the user sees, and SQL that is `right` or `wrong`. The
answer decides, not the label: with one tenant, half a key is enough.
"""

import re

import apsw
import pytest

from query_runtime.guard.check import ALLOWABLE_RULES
from tests.guard.catalogs import read_yaml
from tests.guard.scenario import FOLDER, scenario

KNOWN = read_yaml(FOLDER / "known.yaml")
QUESTIONS = [
    pytest.param(name, each, id=f"{name}: {each['question']}")
    for name in ("clinic", "freight")
    for each in read_yaml(FOLDER / name / "questions.yaml")
]
USERS = ["owner", *(pytest.param(each, marks=pytest.mark.heavy) for each in ("manager", "desk"))]
REWRITES = read_yaml(FOLDER / "rewrites.yaml")
PROBED = read_yaml(FOLDER / "probed.yaml")


def values_of(question):
    return question.get("params", {}) | dict(
        zip(("start_utc", "end_utc"), question.get("window", ()), strict=False)
    )


def wrong_sql(question):
    return [pair for each in question.get("wrong", ()) for pair in each.items()]


def is_known(heading, sql):
    return any(part in sql for part in KNOWN[heading])


@pytest.mark.parametrize("user", USERS)
@pytest.mark.parametrize(("name", "question"), QUESTIONS)
def test_a_query_gets_the_answer_or_is_refused(name, question, user):
    world, values = scenario(name, user), values_of(question)
    answer = world.answer(question["answer"])
    for sql in question.get("right", ()):
        assert world.plain(sql, values) == answer, sql
        assert world.guarded(sql, values) == answer or is_known("refused though right", sql), sql
    for rule, sql in wrong_sql(question):
        if rule == "integer_overflow":
            with pytest.raises(apsw.SQLError, match="integer overflow"):
                world.guarded(sql, values)
        elif isinstance(found := world.guarded(sql, values), list):
            assert found == answer or is_known("passed though wrong", sql), sql
        else:
            assert found[0] in ALLOWABLE_RULES, sql
            assert world.guarded(sql, values, frozenset(ALLOWABLE_RULES)) == world.plain(sql, values), sql


@pytest.mark.parametrize("case", REWRITES, ids=lambda case: case["sql"][:70])
def test_a_rewrite_can_be_pasted(case):
    world = scenario("clinic")
    _, message = world.guarded(case["sql"], {})
    rewrite = next(each for each in re.findall("`(.*?)`", message)[1:] if each.startswith(case["starts"]))
    assert world.guarded(case["pasted"].replace("...", rewrite), {}) == world.answer(case["answer"])


@pytest.mark.parametrize("sql", PROBED["right"])
def test_a_probe_fits_into_right_sql(sql):
    assert scenario("clinic").guarded(sql, {}) == scenario("clinic").plain(sql, {})


@pytest.mark.parametrize(("rule", "sql"), wrong_sql(PROBED))
def test_a_probe_finds_the_fault(rule, sql):
    assert scenario("clinic").guarded(sql, {})[0] == rule


@pytest.mark.heavy
@pytest.mark.parametrize("hidden", ["clinic", "visit_id", "line_no", "pet_id"])
def test_probes_neither_read_nor_name_a_hidden_column(hidden):
    world, seen = scenario("clinic", hidden=(hidden,)), set()
    questions = [each.values[1] for each in QUESTIONS if each.values[0] == "clinic"]
    for question in (*questions, PROBED):
        for sql in (
            *question.get("right", ()),
            *(sql for rule, sql in wrong_sql(question) if "over" not in rule),
        ):
            # The same query as this user would write it.
            shorter = sql if "GROUP BY 1" in sql else re.sub(rf"\b{hidden}, |, {hidden}\b", "", sql)
            for each in {sql, shorter}:
                found = world.guarded(each, values_of(question))
                seen.add(found[0] if isinstance(found, tuple) else "ok")
                if isinstance(found, tuple) and found[0] in ALLOWABLE_RULES:
                    # A grain is prose, and may have the word.
                    assert not re.search(rf"(?<!pet's )\b{hidden}\b", found[1]), each
    assert {"ok", "fan_out", "partial_key", "column_not_granted"} <= seen
