"""Projects that fan out on a few hundred events."""

import random
import re
from collections import Counter

from stillframe.dagster.project_definitions import project_definitions

from tests import reference
from tests.projects import HEADER, as_csv, write

DAY, DAYS_CUTOFF = "2026-09-08", "2026-09-08T01:00:00Z"
FILES = 3
EVENTS = [event for group in reference.random_orders(random.Random(3), 30) for event in group]
ROWS = reference.fold(EVENTS, DAYS_CUTOFF)


def make_large(project, shards=3, **workers):
    """Fill the inbox, with some events twice, and set thresholds so low that each file is a step."""
    (project.folder / "inbox" / "events.csv").unlink()
    delivered = random.Random(4).sample(EVENTS, len(EVENTS)) + EVENTS[:20]
    for number in range(FILES):
        write(project, f"inbox/{number}.csv", as_csv(delivered[number::FILES], HEADER.split(",")))
    write(project, "inbox/events.complete", "2026-09-08T02:00:00Z\n")
    set_workers(project, events_per_shard=len(EVENTS) // shards + 1, mib_per_ingest_step=1e-6, **workers)


def set_workers(project, **workers):
    lines = (f"{name} = {value!r}" for name, value in workers.items())
    write(project, "stillframe.toml", "\n".join(["[workers]", *lines]))


def newest_rows(project):
    return reference.snapshot_rows(project, project.snapshots.find().manifest.snapshot)


def steps_by_op(events, kind="STEP_SUCCESS"):
    keys = (event.step_key for event in events if event.event_type_value == kind)
    return Counter(re.sub(r".*\.|\[.*", "", key) for key in keys)


def job_of(folder, name):
    """For Dagster to load a job from, when it runs one again."""
    return project_definitions(folder).resolve_job_def(name)
