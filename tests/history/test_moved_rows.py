"""A row that a later version gives to another scope leaves the older versions of its first scope."""

import pytest

from stillframe.service import auditing
from tests.history.branches import (
    ALL_ROWS,
    CUTOFF,
    V1,
    V2,
    V3,
    codes,
    contract,
    deliver,
    refusal,
)
from tests.projects import rows_of

ROWS = ((1, "A", 100), (2, "A", 777), (3, "B", 5))
KEYS = pytest.mark.parametrize("key", [["id"], ["branch", "id"], []], ids=["key", "scope in key", "no key"])


def correct(project, id, branch, amt):
    project.retract(id, reason="keyed in wrongly")
    deliver(project, f"{id}-{branch}-{amt}.csv", (id, branch, amt))
    project.build(CUTOFF)


def old_rows(project, user, snapshot=V1, **options):
    return rows_of(project, ALL_ROWS, user, snapshot=snapshot, **options)


@pytest.mark.heavy
@KEYS
@pytest.mark.parametrize("amt", [777, 778], ids=["same values", "other values"])
def test_it_is_withheld_from_its_old_scope_but_not_from_those_who_hold_both(shop, key, amt):
    project = shop(contract(key=key), ROWS)
    asked = project.query(ALL_ROWS, user="a")
    correct(project, 2, "B", amt)

    again = project.query(ALL_ROWS, user="a", snapshot=V1)
    assert (again.rows, codes(again)) == ([[1, 100]], ["stale", "rows_withheld"])
    assert old_rows(project, "b") == [[3, 5]]
    assert old_rows(project, "both", narrow={"branch": "A"}) == [[1, 100], [2, 777]]
    for user in ("a", "audit-a"):
        replayed = project.replay(asked.query_id, user=user)
        assert (replayed.rows, replayed.matches, "rows_withheld" in codes(replayed)) == (
            [[1, 100]],
            False,
            True,
        )
    for user in ("audit-both", "owner"):
        assert project.replay(asked.query_id, user=user).matches
        assert project.replay(again.query_id, user=user).matches
    compared = auditing.compare(project, "a", auditing.Comparing(before=V1, after=V2))
    assert ("777" not in repr(compared.tables), compared.causes, codes(compared)) == (
        True,
        [],
        ["rows_withheld"],
    )


@pytest.mark.heavy
@KEYS
def test_a_row_that_is_only_corrected_or_retracted_still_replays(shop, key):
    project = shop(contract(key=key), ROWS)
    asked = project.query(ALL_ROWS, user="a")
    project.retract(1, reason="a test")
    correct(project, 2, "A", 778)
    replayed = project.replay(asked.query_id, user="a")
    assert (replayed.matches, codes(replayed)) == (True, ["stale"])


@pytest.mark.heavy
@KEYS
def test_it_stays_withheld_when_it_moves_in_steps_and_is_then_removed(shop, key):
    project = shop(contract(key=key), ROWS)
    project.retract(2, reason="not ours")
    project.build(CUTOFF)
    deliver(project, "again.csv", (2, "B", 777))
    project.build(CUTOFF)
    project.retract(2, reason="nor theirs")
    project.build(CUTOFF)
    assert (old_rows(project, "a"), old_rows(project, "b", V3)) == ([[1, 100]], [[2, 777], [3, 5]])


def test_the_newest_version_says_whose_it_is(shop):
    project = shop(rows=ROWS)
    correct(project, 2, "B", 777)
    correct(project, 2, "A", 778)
    assert (old_rows(project, "a"), old_rows(project, "b", V2)) == ([[1, 100], [2, 777]], [[3, 5]])


def test_a_child_moves_with_its_parent(shop):
    whole = contract()
    whole["tables"]["fees"] = {
        "grain": "one sale's fee",
        "sql": "SELECT id, amt // 10 AS fee FROM events",
        "key": ["id"],
        "references": {"sale": {"table": "t", "columns": ["id"]}},
        "scope": {"branch": {"parent": "sale"}},
        "columns": {"id": "integer", "fee": "integer"},
    }
    project = shop(whole, ROWS)
    correct(project, 2, "B", 777)
    assert rows_of(project, "SELECT id, fee FROM fees", "a", snapshot=V1) == [[1, 10]]


@pytest.mark.heavy
def test_a_prune_does_not_bring_it_back(shop):
    project = shop(rows=ROWS)
    asked = project.query(ALL_ROWS, user="a")
    correct(project, 2, "B", 777)
    deliver(project, "next.csv", (4, "A", 1), day="2026-09-02", through="2026-09-03")
    project.build("2026-09-03")
    assert project.prune(keep_cutoffs=1, apply=True).pruned == [V1, V2]
    assert project.replay(asked.query_id, user="a").rows == [[1, 100]]


@pytest.mark.heavy
def test_nor_does_a_correction_that_comes_while_its_cutoff_is_pruned(shop):
    project = shop(rows=ROWS)
    asked = project.query(ALL_ROWS, user="a")
    deliver(project, "next.csv", (4, "A", 1), day="2026-09-02", through="2026-09-03")
    project.build("2026-09-03")
    project.prune(keep_cutoffs=1, apply=True)
    project.retract(2, reason="keyed in wrongly")
    deliver(project, "again.csv", (2, "B", 777))
    project.build_stale()

    assert refusal(project.replay(asked.query_id, user="a")) == ("denied", "needs_rebuild")
    assert project.replay(asked.query_id, user="owner").matches
    project.build_stale()
    assert project.replay(asked.query_id, user="a").rows == [[1, 100]]
