"""Erasures that are killed, and the copies in Dagster's history."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

import stillframe
from tests.erasure.shop import NAMES, assert_sound, events, in_state
from tests.projects import rows_of

pytestmark = pytest.mark.heavy
KILLS = int(os.environ.get("STILLFRAME_TEST_KILLS", "4"))
# It kills itself before one of its writes, and otherwise prints how many it made.
KILLED_ERASURE = """
import itertools, os, signal, sys, stillframe
folder, last, writes = sys.argv[1], int(sys.argv[2]), itertools.count(1)
def counting(write):
    def call(*arguments, **options):
        if "scratch" not in str(arguments[-1]) and next(writes) == last:
            os.kill(os.getpid(), signal.SIGKILL)
        return write(*arguments, **options)
    return call
for name in ("link", "replace", "unlink", "pwrite"):
    setattr(os, name, counting(getattr(os, name)))
stillframe.open(folder).erase("customer", "C1", reason="asked", apply=True)
print(next(writes) - 1)
"""


def test_a_killed_erasure_leaves_the_old_state_or_goes_on(filled, asked, tmp_path):
    def run(last):
        folder = shutil.copytree(filled[0], tmp_path / str(last))
        command = [sys.executable, "-c", KILLED_ERASURE, folder, str(last)]
        return folder, subprocess.run(command, stdout=subprocess.PIPE, check=False)

    writes, states = int(run(0)[1].stdout), set()
    for last in sorted({1 + number * (writes - 1) // (KILLS - 1) for number in range(KILLS)}):
        folder, killed = run(last)
        assert killed.returncode == -signal.SIGKILL
        with stillframe.open(folder) as project:
            assert project.verify().problems == project.audit.verify().problems == []
            is_decided = bool(project.store.journal.history().erasures)
            assert (rows_of(project, NAMES) != [["Zoë Canary"]]) == is_decided
            states.add(is_decided)
            project.erase("customer", "C1", reason="asked", apply=True)
            assert in_state(project) == []
            assert project.verify().problems == project.audit.verify().problems == []
            assert project.replay(asked["total"], user="owner").matches
            assert [each.kind for each in project.audit_records(user="owner")].count("erasure") == 1
    assert states == {False, True}


def test_the_history_of_dagster_still_reads_without_the_values(shop):
    from stillframe.dagster.local import failure_message, local_runner

    row = "e8,placed,2025-03-04T11:00:00Z,o8,B,C1,Zoë Canary,canary's birthday,,5"
    file = events(shop, "dagster", [row, "e9,placed,C1,Canary Shifted"])
    (shop.folder / "inbox").mkdir()
    file.rename(shop.folder / "inbox" / file.name)
    with local_runner(shop) as runner:
        run = runner.run("ingest", settle_seconds=0)
    assert "canary" in failure_message(run).lower()
    assert any(name.startswith("dagster/") for name in in_state(shop))
    shop.erase("customer", "C1", reason="asked", apply=True)
    assert in_state(shop) == []
    with local_runner(shop) as runner:
        assert len(runner._instance.all_logs(run.run_id)) >= len(run.all_events)
    assert_sound(shop)


@pytest.mark.parametrize("is_cleared", [True, False], ids=["this machine's", "written after the clearing"])
def test_the_sensors_checkpoint_keeps_no_erased_value(shop, is_cleared):
    def resume():
        with stillframe.open(shop.folder) as other:
            other.store.journal.resume(checkpoint)
            return other.store.journal.history().entries

    checkpoint = shop.state / "checkpoint" / "journal"
    shop.withdraw(shop.snapshots.published()[0].snapshot, reason="Zoë Canary has complained")
    resume()
    before = checkpoint.read_bytes()
    assert b"Canary" in before
    shop.erase("customer", "C1", reason="asked", apply=True)
    assert in_state(shop) == []
    if not is_cleared:
        checkpoint.write_bytes(before)
    with stillframe.open(shop.folder) as fresh:
        assert resume() == resume() == fresh.store.journal.history().entries
    assert (checkpoint.exists(), in_state(shop)) == (True, [])
