"""docs/sql.md names every rule. Its examples, and those in the rules' docstrings, get the verdicts that they show."""

import re
import sys

import pytest

from query_runtime.guard.check import SAFETY_RULES, WRONG_ANSWER_RULES, check_query
from snapshot_builder.spec.errors import Rejected
from tests.guard.catalogs import catalog_for
from tests.guard.databases import database_of, failed_probes, sample_rows
from tests.places import REPOSITORY

PAGE = (REPOSITORY / "docs" / "sql.md").read_text()


def broken_rules(sql, *, has_window):
    catalog = catalog_for("clerk" if re.search(r"FROM (customers|rentals|payments)", sql) else "support-t1")
    try:
        checked = check_query(sql, catalog, has_window=has_window)
    except Rejected as refusal:
        return {refusal.code}
    assert checked.notices == ()
    return set(failed_probes(checked, database_of(catalog, sample_rows(catalog))))


@pytest.mark.parametrize("sql", re.findall(r"```sql\n(.*?)```", PAGE, re.DOTALL))
def test_example(sql):
    expected = set(re.findall(r"-- rejected: (\w+)", sql))
    assert broken_rules(sql, has_window="with a window" in sql) == expected


@pytest.mark.parametrize("rule", [*SAFETY_RULES, *WRONG_ANSWER_RULES])
def test_docstring(rule):
    wrong, right = re.search(
        r"Refused: (.*)\nInstead: (.*)", sys.modules[rule.__module__].__doc__, re.DOTALL
    ).groups()
    assert broken_rules(wrong, has_window=":start_utc" in wrong) == {rule.__name__}
    assert broken_rules(right, has_window=":start_utc" in right) == set()


def test_every_rule_is_described():
    assert [rule for rule in SAFETY_RULES if f"| `{rule.__name__}` |" not in PAGE] == []
    assert [rule for rule in WRONG_ANSWER_RULES if f"-- rejected: {rule.__name__}" not in PAGE] == []
