"""Every write step of every operation is interrupted, by a crash and by a full disk."""

import errno
import fcntl
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count

import pyarrow.parquet as pq
import pytest

import stillframe
from snapshot_builder.extracts import sqlite_file
from tests import reference
from tests.faults.soak import soak
from tests.projects import (
    CUTOFF,
    EVENTS,
    FIRST_ANSWER,
    LATE,
    LATE_ANSWER,
    example_events,
    new_orders,
    pending,
)

V1 = "orders-20260908-shanghai-v1"
WRITES = [
    *((os, name) for name in ("fsync", "link", "replace", "unlink")),
    # What syncs on macOS.
    (fcntl, "fcntl"),
    (pq.ParquetWriter, "write_table"),
    (sqlite_file, "_execute"),
]
# In the order in which they run. Each starts from what those before it left.
OPERATIONS = {
    "ingest": lambda project: project.ingest(LATE),
    "build": lambda project: project.build(CUTOFF),
    "extract": lambda project: project.extract(user="support-t1"),
    "prune": lambda project: project.prune(apply=True, keep_versions=1),
    "restore": lambda project: project.restore(V1),
}


@contextmanager
def before_each_write(act):
    acting = threading.RLock()
    inside = []

    def intercepted(write):
        def call(*arguments, **options):
            # Clearing scratch folders is not a step, and neither is whatever `act` itself writes.
            with acting:
                if not inside and "dir_fd" not in options:
                    inside.append(True)
                    try:
                        act()
                    finally:
                        inside.clear()
            return write(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for owner, name in WRITES:
            patch.setattr(owner, name, intercepted(getattr(owner, name)))
        yield


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    """A copy of the project from before each operation."""
    root = tmp_path_factory.mktemp("stages")
    with new_orders(root / "running") as project:
        project.ingest(EVENTS)
        project.build(CUTOFF)
        for name, operation in OPERATIONS.items():
            shutil.copytree(project.folder, root / name)
            operation(project)
    return root


def check_recovery(folder, name, positions):
    with stillframe.open(folder) as project:
        assert project.store.journal.history().position in positions
        assert project.verify().problems == []
        OPERATIONS[name](project)
        assert project.store.journal.history().position == positions[-1]
        assert pending(project) == (FIRST_ANSWER if name == "ingest" else LATE_ANSWER)
        assert project.verify().problems == project.audit.verify().problems == []
        assert not list(project.state.glob("*/scratch/*"))


def copy_of(stages, name, target):
    with stillframe.open(shutil.copytree(stages / name, target)) as project:
        before = project.store.journal.history().position
    return [before, before + (name != "extract")]


@pytest.mark.heavy
@pytest.mark.parametrize("name", OPERATIONS)
def test_a_crash_at_any_step_leaves_the_old_state_or_the_new(name, stages, tmp_path):
    positions, states = copy_of(stages, name, tmp_path / "running"), {}

    def keep_what_a_kill_would_leave():
        named = frozenset(path for path in (tmp_path / "running").rglob("*") if "scratch" not in path.parts)
        if named not in states:
            states[named] = shutil.copytree(tmp_path / "running", tmp_path / str(len(states)))

    with stillframe.open(tmp_path / "running") as project, before_each_write(keep_what_a_kill_would_leave):
        OPERATIONS[name](project)
    assert len(states) > 1
    for folder in states.values():
        check_recovery(folder, name, positions)


@pytest.mark.heavy
@pytest.mark.parametrize("name", OPERATIONS)
def test_a_full_disk_at_any_step_leaves_the_old_state_or_the_new(name, stages, tmp_path):
    for failing in count():
        positions, steps = copy_of(stages, name, tmp_path / str(failing)), count()

        def fill_up(steps=steps, failing=failing):
            if next(steps) >= failing:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        outcome = "not_completed"
        with (
            stillframe.open(tmp_path / str(failing)) as project,
            before_each_write(fill_up),
            suppress(stillframe.StillframeError),
        ):
            outcome = getattr(OPERATIONS[name](project), "outcome", "ok")
        if next(steps) <= failing:
            assert (outcome, failing > 2) == ("ok", True)
            return
        # Only the note of the journal's head may fail unsaid, when the change itself has been made.
        with stillframe.open(tmp_path / str(failing)) as project:
            is_made = project.store.journal.history().position == max(positions) > min(positions)
        assert outcome == "not_completed" or (outcome, is_made) == ("ok", True)
        assert not list((tmp_path / str(failing)).glob(".stillframe/*/scratch/*"))
        check_recovery(tmp_path / str(failing), name, positions)


@pytest.mark.heavy
def test_backfills_ingests_and_prunes_at_once_lose_and_double_nothing(built):
    cutoffs = [f"2026-09-0{day}T01:00:00Z" for day in range(2, 10)]
    jobs = [lambda project, cutoff=cutoff: project.build(cutoff) for cutoff in cutoffs]
    jobs[1:1] = [OPERATIONS["ingest"], OPERATIONS["ingest"]]
    jobs[::2] = [
        lambda p, job=job: (job(p), p.prune(apply=True, keep_cutoffs=2, keep_versions=1)) for job in jobs[::2]
    ]

    def run(job):
        with stillframe.open(built.folder) as project:
            job(project)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, jobs))
    assert built.verify().problems == []
    events = example_events() + example_events(LATE)
    for cutoff in cutoffs:
        assert reference.snapshot_rows(built, built.build(cutoff).manifest.snapshot) == reference.fold(
            events, cutoff
        )


@pytest.mark.heavy
def test_a_few_real_kills(tmp_path):
    assert soak(tmp_path / "soak", kills=3, seed=1).rebuilt > 0
