import itertools
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from snapshot_builder.spec.grants import covers
from tests.projects import CUTOFF, FIRST_ANSWER, LATE, WINDOW, edit, refused, write


@pytest.fixture
def first(built):
    return built.report("pending_shipments", user="support-t1", window=WINDOW)


def test_replay_gives_the_old_answer_after_late_events_and_edits(built, first):
    built.ingest(LATE)
    built.build(CUTOFF)
    edit(built, "reports/pending_shipments.yaml", "'open'", "'shipped'")
    edit(built, "policy.yaml", "[C1, C2]", "[C1, C2, C3]")
    shutil.rmtree(built.state / "extracts")
    for user in ("support-t1", "auditor"):
        replay = built.replay(first.query_id, user=user)
        assert (replay.matches, replay.rows, replay.snapshot) == (True, FIRST_ANSWER, first.snapshot)
        assert built.audit.find(replay.query_id).replay_of == first.query_id


def test_replay_says_when_the_rows_differ(built, first, cli):
    built.audit.append(
        built.audit.find(first.query_id).model_copy(update={"query_id": "other", "result_digest": "0"})
    )
    status, replay = cli(built, "replay", "other", "--as", "auditor")
    assert (status, replay["outcome"], replay["matches"]) == (1, "ok", False)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("[C1, C2]", "[C1]"),
        ("support-t1: {role: support", "support-t1: {role: warehouse"),
        ("support-t1:", "gone:"),
    ],
)
def test_replay_shows_nothing_that_todays_policy_denies(old, new, built, first):
    edit(built, "policy.yaml", old, new)
    replay = built.replay(first.query_id, user="support-t1")
    assert (replay.outcome, replay.rows, replay.matches, replay.parameters) == ("denied", None, False, {})


def test_users_see_their_own_records_and_auditors_those_within_their_grant(built, first):
    policy = (built.folder / "policy.yaml").read_text()
    write(
        built,
        "policy.yaml",
        policy + '  t1-auditor: {role: auditor, grants: [{tenant_id: T1, customer_id: "*"}]}\n',
    )
    other = built.query("SELECT 1", user="key-accounts")
    built.query("SELECT 1", user="nobody")

    def seen(user):
        return [record.user for record in built.audit_records(user=user)]

    assert seen("auditor") == ["nobody", "key-accounts", "support-t1"]
    assert seen("t1-auditor") == seen("support-t1") == ["support-t1"]
    assert seen("warehouse-t1") == []
    with refused("unknown_user"):
        seen("nobody")
    assert built.replay(first.query_id, user="t1-auditor").matches
    assert built.replay(other.query_id, user="t1-auditor").outcome == "denied"
    assert built.replay(first.query_id, user="sales-t1").outcome == "denied"
    assert built.replay("unknown", user="auditor").outcome == "missing_data"


VALUES = st.just("*") | st.sets(st.sampled_from("abc"), min_size=1).map(lambda values: tuple(sorted(values)))
GRANT = st.fixed_dictionaries({"x": VALUES, "y": VALUES})


@given(st.lists(GRANT, max_size=5), GRANT)
def test_covering_means_allowing_every_row(grants, wanted):
    def rows(grant):
        return set(itertools.product(*("abc?" if grant[name] == "*" else grant[name] for name in "xy")))

    assert covers(grants, wanted) == (rows(wanted) <= set().union(*map(rows, grants)))


def test_an_auditor_of_fewer_columns_sees_that_a_request_was_made_but_not_its_words(built):
    edit(built, "policy.yaml", "  warehouse:\n", "  warehouse:\n    audit: true\n")
    sql = "SELECT order_id FROM orders WHERE total_amount_cents = :amount"
    query_id = built.query(sql, user="support-t1", params={"amount": 4000}).query_id
    built.query("SELECT 1", user="warehouse-t1")
    own, other = built.audit_records(user="warehouse-t1")
    assert (own.sql, other.query_id, other.user) == ("SELECT 1", query_id, "support-t1")
    assert (other.sql, other.parameters, other.columns) == (None, {}, {})
    assert other.result_digest is None


@pytest.mark.parametrize("against", [None, "orders-20260907-shanghai-v1"])
def test_nor_do_they_read_its_words_in_a_replay(built, against):
    built.build("2026-09-07")
    edit(built, "policy.yaml", "  warehouse:\n", "  warehouse:\n    audit: true\n")
    sql = "SELECT count(*) AS secret FROM orders WHERE order_id <> :other -- secret"
    query_id = built.query(sql, user="support-t1", params={"other": "secret"}).query_id
    replay = built.gateway().replay(query_id, "warehouse-t1", against)
    assert (replay.outcome, replay.rows if against is None else [[6]]) == ("ok", [[6]])
    again = built.replay(replay.query_id, user="warehouse-t1")
    assert query_id in again.error.message
    shown = repr([replay, again, *built.audit_records(user="warehouse-t1")])
    assert ("secret" in shown, "total_amount_cents" in shown) == (False, False)
