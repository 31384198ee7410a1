"""Prunes, withdrawals, corrections and restores leave every sound answer within reach."""

import random
import shlex
import shutil

import pytest

import stillframe
from snapshot_builder.build import rebuild
from snapshot_builder.spec.time import exact_utc_text
from stillframe.service import auditing, listings
from tests.history.branches import ALL_ROWS, CUTOFF, V1, V2, V3, codes, contract, deliver, policy, refusal
from tests.projects import refused, rows_of, write

TOTAL = "SELECT sum(amt) FROM t"


def with_v2(project):
    deliver(project, "late.csv", (3, "A", 1))
    project.build(CUTOFF)
    return project


def test_a_prune_keeps_what_does_not_rebuild(shop, monkeypatch, cli):
    project = with_v2(shop())
    asked, refold = project.query(ALL_ROWS, user="owner", snapshot=V1), rebuild.refold
    newest = project.store.journal.history().publications[V2]
    monkeypatch.setattr(rebuild, "refold", lambda store, _, scratch: refold(store, newest, scratch))
    status, reply = cli(project, "snapshots", "prune", "--keep-versions", 1, "--apply")
    assert (status, reply["pruned"], list(reply["not_rebuildable"])) == (1, [], [V1])
    assert project.replay(asked.query_id, user="owner").matches


def with_a_mended_typo(project):
    deliver(project, "first.csv", (1, "A", 100), through=None)
    deliver(project, "typo.csv", (2, "A", 23), day="2026-12-01", through=None)
    december = project.build("latest").manifest.snapshot
    project.retract(2, reason="a typo")
    deliver(project, "mended.csv", (2, "A", 23))
    project.build(CUTOFF)
    return december


def test_a_snapshot_that_has_lost_its_deliveries_is_no_longer_the_default(make_project):
    december = with_a_mended_typo(project := make_project(contract(), policy()))
    assert rows_of(project, TOTAL) == [[123]]
    assert (project.describe(december).state, project.build_stale(outdated=True)) == ("unsupported", [])
    listed = listings.snapshots(project, "a", listings.Nothing()).snapshots
    assert [each.snapshot for each in listed if each.unsupported] == [december]
    assert V1 not in project.prune(keep_cutoffs=1, apply=True).pruned
    assert rows_of(project, TOTAL) == [[123]]


def test_asked_for_it_says_that_no_build_can_mend_it(make_project, cli):
    december = with_a_mended_typo(project := make_project(contract(), policy()))
    for options in ({"snapshot": december}, {"cutoff": "2026-12-01T10:00:00Z"}):
        (notice,) = project.query(TOTAL, user="a", **options).notices
        assert (notice.code, "cannot be built again" in notice.message) == ("unsupported", True)
    assert cli(project, "build")[1]["left_behind"] == {"unsupported": [december]}


def test_later_events_do_not_make_it_the_default_again(make_project):
    december = with_a_mended_typo(project := make_project(contract(), policy()))
    deliver(project, "later.csv", (3, "A", 5), day="2026-12-05", through=None)
    assert (project.query(TOTAL, user="a").snapshot, rows_of(project, TOTAL)) == (V1, [[123]])
    assert codes(project.query(TOTAL, user="a", snapshot=december)) == ["unsupported"]

    (built,) = project.build_stale()
    answer = project.query(TOTAL, user="a")
    assert (answer.snapshot, answer.rows, codes(answer)) == (built.manifest.snapshot, [[123]], [])


@pytest.mark.heavy
@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.heavy) for n in range(1, 6))])
def test_after_a_build_the_default_is_open_and_right_or_the_build_says_why_not(make_project, cli, seed):
    project, chance, amounts = make_project(contract(), policy()), random.Random(seed), {}
    for number in range(12):
        day = f"2026-09-0{chance.randint(1, 4)}"
        deliver(project, f"{number}.csv", (number, "A", 2**number), day=day, through=None)
        amounts[number] = f"{day}T10:00:00Z"
        newest = project.build("latest").manifest.snapshot
        if chance.random() < 0.4:
            project.withdraw(newest, reason="wrong")
        if chance.random() < 0.5:
            project.prune(keep_versions=1, keep_cutoffs=1, apply=True)
        if chance.random() < 0.6:
            project.retract_delivery(f"{(gone := chance.choice(list(amounts)))}.csv", reason="wrong")
            del amounts[gone]
        left = cli(project, "build")[1]["left_behind"]
        answer = project.query("SELECT coalesce(sum(amt), 0) FROM t", user="a")
        if refusal(answer)[1] != "no_snapshot" and answer.snapshot not in left.get("withdrawn", ()):
            assert answer.rows == [[sum(2**n for n, at in amounts.items() if at < answer.cutoff)]]


@pytest.mark.heavy
@pytest.mark.parametrize("prune_first", [False, True])
def test_after_a_retracted_dump_and_a_prune_the_newest_sound_snapshot_answers(make_project, prune_first):
    whole = contract(sql="SELECT * FROM events")
    whole["sources"]["events"] = {"kind": "dumps", "fields": whole["sources"]["events"]["fields"]}
    project = make_project(whole, policy())
    for day in (2, 3):
        project.ingest(
            write(project, f"{day}.csv", f"id,ts,branch,amt\n1,2026-09-01T00:00:00Z,A,{day}\n"),
            as_of=f"2026-09-0{day}",
        )
        project.build(f"2026-09-0{day}")
    steps = [
        lambda: project.retract_delivery("3.csv", reason="wrong"),
        lambda: project.prune(keep_cutoffs=1, apply=True),
    ]
    for step in reversed(steps) if prune_first else steps:
        step()
    assert rows_of(project, TOTAL) == [[2]]


def test_a_withdrawn_snapshot_serves_only_replays(shop, cli):
    project = with_v2(shop())
    asked = project.query(TOTAL, user="a")
    then = exact_utc_text(project.snapshots.find().manifest.published_at)
    assert cli(project, "snapshots", "withdraw", V2, "--reason", "a test file")[1]["default"] == V1

    assert (
        project.query(TOTAL, user="a").snapshot
        == project.query(TOTAL, user="a", cutoff=CUTOFF).snapshot
        == V1
    )
    for options in ({"snapshot": V2}, {"known_at": then}):
        assert refusal(project.query(TOTAL, user="a", **options)) == ("missing_data", "withdrawn")
    replayed = project.replay(asked.query_id, user="a")
    assert (replayed.matches, codes(replayed)) == (True, ["withdrawn"])
    new = project.query(ALL_ROWS, user="a")
    assert refusal(project.replay(new.query_id, user="a", snapshot=V2)) == ("missing_data", "withdrawn")
    assert (project.build_stale(outdated=True), project.prune(keep_versions=1).pruned) == ([], [V2])
    assert cli(project, "build")[1]["left_behind"] == {"withdrawn": [V1]}
    assert [each["state"] for each in cli(project, "snapshots", "list")[1]["snapshots"]] == [
        "stale",
        "withdrawn",
    ]

    project.withdraw(V1, reason="that too")
    assert refusal(project.query(TOTAL, user="a")) == ("missing_data", "no_snapshot")
    assert project.build(CUTOFF).manifest.snapshot == V3


def test_the_advice_works_when_a_withdrawn_version_is_pruned_and_then_corrected(shop, cli):
    project = with_v2(shop())
    project.withdraw(V2, reason="a test file")
    project.prune(keep_versions=1, apply=True)
    project.retract_delivery("late.csv", reason="a test file")
    assert project.query(TOTAL, user="a").error.message.endswith(": stillframe build")
    assert [each["snapshot"] for each in cli(project, "build")[1]["snapshots"]] == [V3]
    assert rows_of(project, TOTAL, "a") == [[100]]
    project.prune(keep_versions=1, apply=True)
    assert project.replay(project.query(TOTAL, user="a").query_id, user="a", snapshot=V1).matches


@pytest.mark.heavy
@pytest.mark.parametrize("is_queried", [False, True])
@pytest.mark.parametrize("lost", [2, 4], ids=["the end", "all"])
def test_a_journal_that_lost_its_end_is_found_and_no_name_is_used_twice(shop, cli, is_queried, lost):
    project = with_v2(shop())
    asked = project.query(TOTAL, user="a") if is_queried else None
    for entry in sorted((project.state / "store" / "journal").iterdir())[-lost:]:
        entry.unlink()

    assert V2 in project.verify().problems[0].message
    assert [problem.code for problem in project.audit.verify().problems] == ["journal_truncated"]
    with stillframe.open(project.folder) as reopened:
        assert refusal(reopened.query(TOTAL, user="a")) == ("missing_data", "journal_truncated")
    for words in (
        "check",
        "build",
        "build --stale",
        "snapshots list",
        f"snapshots show {V2}",
        "snapshots prune",
    ):
        assert cli(project, *words.split())[1]["error"]["code"] == "journal_truncated"
    with refused("journal_truncated"):
        listings.snapshots(project, "a", listings.Nothing())
    with refused("journal_truncated") as caught:
        deliver(project, "other.csv", (4, "A", 2))

    assert cli(project, *shlex.split(caught.value.message.rpartition("run: stillframe")[2]))[0] == 0
    assert deliver(project, "other.csv", (4, "A", 2))[0].id == "d3"
    assert project.build(CUTOFF).manifest.snapshot == V3
    assert (project.verify(rebuild=True).problems, project.audit.verify().problems) == ([], [])
    if asked:
        assert "older backup" in project.replay(asked.query_id, user="a").error.message
    with refused("nothing_lost"):
        project.recover(reason="again")


def test_entries_that_are_put_back_need_no_recovery(shop, tmp_path):
    project = with_v2(shop())
    last = max((project.state / "store" / "journal").iterdir())
    shutil.move(last, tmp_path / "kept")
    with refused("journal_truncated"):
        project.build(CUTOFF)
    shutil.move(tmp_path / "kept", last)
    assert (project.build(CUTOFF).new, project.verify().problems) == (False, [])


def test_another_store_is_not_taken_for_a_loss(shop, tmp_path, monkeypatch):
    project = shop()
    project.query(TOTAL, user="a")
    monkeypatch.setenv("STILLFRAME_STORE", str(tmp_path / "staging"))
    with stillframe.open(project.folder) as staging:
        deliver(staging, "other.csv", (4, "A", 2))
        assert (staging.verify().problems, staging.audit.verify().problems) == ([], [])


def test_the_journal_shows_that_the_audit_log_lost_its_end(shop):
    project = shop()
    project.query(TOTAL, user="a")
    project.query(TOTAL, user="b")
    with_v2(project)
    (chain,) = project.audit.folder.glob("*.jsonl")
    chain.write_bytes(chain.read_bytes().splitlines(keepends=True)[0])
    for _ in range(2):
        project.query(TOTAL, user="a")
    deliver(project, "later.csv", (5, "A", 1))

    assert [(each.code, each.record) for each in project.audit.verify().problems] == [("tail_removed", 2)]
    project.recover(reason="restored")
    assert project.audit.verify().problems == []


def test_an_auditor_cannot_have_a_cutoff_built_before_the_first_event(shop):
    project = shop()
    reply = auditing.build(project, "owner", auditing.Building(cutoff="2019-01-01"))
    assert (refusal(reply), len(project.snapshots.published())) == (("missing_data", "before_the_data"), 1)
