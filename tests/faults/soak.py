"""Kill a working process at random moments, then prove the store: python -m tests.faults.soak KILLS"""

import random
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import stillframe
from tests import reference
from tests.places import REPOSITORY
from tests.projects import HEADER, as_csv, new_orders, write

HOURS = (20, 35, 50, 65)


def work(folder, seed):
    """Ingest, build, query and prune until killed."""
    draw = random.Random(seed)
    with stillframe.open(folder) as project:
        project.ingest(complete_through=reference.at(99))
        project.verify()
        print("ready", flush=True)
        for _ in range(1000):
            delivered = {delivery.name for delivery in project.store.journal.history().deliveries.values()}
            waiting = [
                path for path in sorted((project.folder / "files").iterdir()) if path.name not in delivered
            ]
            cutoff = reference.at(draw.choice(HOURS))
            draw.choice(
                [
                    lambda waiting=waiting: project.ingest(
                        *waiting[:2], project.folder / "files" / "000.csv"
                    ),
                    lambda cutoff=cutoff: project.build(cutoff),
                    lambda cutoff=cutoff: project.build(cutoff),
                    lambda: project.extract(user=draw.choice(["auditor", "support-t1", "sales-t1"])),
                    lambda: project.prune(apply=True, keep_cutoffs=2, keep_versions=1),
                ]
            )()


def soak(folder, kills, seed):
    draw = random.Random(seed)
    groups = reference.random_orders(draw, 3 * kills + 10)
    size = max(1, len(groups) // (2 * kills + 2))
    with new_orders(folder) as project:
        for number, start in zip(count(), range(0, len(groups), size)):
            events = [event for group in groups[start : start + size] for event in group]
            write(project, f"files/{number:03}.csv", as_csv(events, HEADER.split(",")))
        for _ in range(kills):
            command = [sys.executable, "-m", "tests.faults.soak", str(folder), str(draw.getrandbits(32))]
            with subprocess.Popen(command, cwd=REPOSITORY, stdout=subprocess.PIPE) as worker:
                assert worker.stdout.readline() == b"ready\n"
                time.sleep(draw.random() * 0.6)
                assert worker.poll() is None, "the worker failed before it was killed"
                worker.kill()
        project.ingest(project.folder / "files", complete_through=reference.at(99))
        events = [event for group in groups for event in group]
        for cutoff in map(reference.at, HOURS):
            assert reference.snapshot_rows(
                project, project.build(cutoff).manifest.snapshot
            ) == reference.fold(events, cutoff)
        verification = project.verify(rebuild=True)
        assert verification.problems == project.audit.verify().problems == []
        return verification


if __name__ == "__main__":
    if len(sys.argv) == 3:
        work(sys.argv[1], int(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            print(soak(Path(scratch, "soak"), kills=int(sys.argv[1]), seed=random.getrandbits(32)))
