"""docs/sql.md names every rule, and its examples get the verdicts that it shows."""

import re

import pytest

from query_runtime.guard.check import CAUTIONS, SAFETY_RULES, WRONG_ANSWER_RULES, check_query
from snapshot_builder.spec.errors import Rejected
from tests.guard.catalogs import catalog_for
from tests.places import REPOSITORY

PAGE = (REPOSITORY / "docs" / "sql.md").read_text()


@pytest.mark.parametrize("sql", re.findall(r"```sql\n(.*?)```", PAGE, re.DOTALL))
def test_example(sql):
    catalog = catalog_for("clerk" if "as clerk" in sql else "support-t1")
    has_window = "with a window" in sql
    if expected := re.match(r"-- rejected: (\w+)", sql):
        with pytest.raises(Rejected) as refusal:
            check_query(sql, catalog, has_window=has_window)
        assert refusal.value.code == expected[1]
    else:
        assert check_query(sql, catalog, has_window=has_window).notices == ()


def test_every_rule_is_described():
    assert [rule for rule in (*SAFETY_RULES, *CAUTIONS) if f"| `{rule.__name__}` |" not in PAGE] == []
    assert [rule for rule in WRONG_ANSWER_RULES if f"-- rejected: {rule.__name__}" not in PAGE] == []
