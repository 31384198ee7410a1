"""What fanning out costs on one machine: the same ingest and build in one process, and as Dagster steps."""

import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import dagster as dg
from stillframe.dagster.local import dagster_home

from benchmarks.bench import Bench, require_equal
from benchmarks.builds import ours
from snapshot_builder.build.rebuild import row_digests
from snapshot_builder.spec.settings import MIB
from stillframe.project import Project

SHARDS = (1, 4, 8)
KINDS = {
    "plan_ingest": "plan",
    "plan_build": "plan",
    "list_shards": "plan",
    "check_files": "check",
    "commit_files": "commit",
    "deal_events": "deal",
    "fold_shard": "fold",
    "publish_snapshot": "gather",
}


class Measured(NamedTuple):
    seconds: float
    rows: object
    note: str


def cost_of_sharding(bench: Bench) -> None:
    rows: list[object] = []
    for place, store in (("a folder", _folder), ("SeaweedFS", _seaweed)):
        if store is _seaweed and not shutil.which("weed"):
            print("SeaweedFS is left out: there is no program weed.")
            continue
        rounds: dict[int | None, list[Measured]] = {shards: [] for shards in (None, *SHARDS)}
        # In turn, so that a slow spell of the machine falls on all of them.
        for shards in list(rounds) * bench.repeats:
            with store(bench):
                folder = bench.new_project("sharding")
                measured = _as_steps(bench, folder, shards) if shards else _in_one_process(bench, folder)
            rounds[shards].append(measured)
            rows.append(measured.rows)
            require_equal("Sharding", rows)
        for shards, runs in rounds.items():
            middle = statistics.median_low(run.seconds for run in runs)
            note = next(run.note for run in runs if run.seconds == middle)
            how = f"Dagster with {shards} shard{'s' * (shards > 1)}" if shards else "one process"
            bench.record(f"Ingest and build in {place}, {how}", middle, note=note)


@contextmanager
def _folder(bench: Bench) -> Iterator[None]:
    with patch.dict(os.environ, STILLFRAME_STORE=str(bench.folder("sharding-store"))):
        yield


@contextmanager
def _seaweed(bench: Bench) -> Iterator[None]:
    from obstore.store import S3Store

    from tests.buckets import BUCKET, CREDENTIALS, seaweed

    (folder := bench.folder("seaweed")).mkdir()
    with seaweed(folder) as server:
        store = {"AWS_ENDPOINT_URL": server.endpoint, "STILLFRAME_STORE": f"s3://{BUCKET}/sharding"}
        with patch.dict(os.environ, CREDENTIALS | store):
            # The first plain put after a start takes ten seconds or more.
            S3Store(BUCKET, client_options={"allow_http": True}).put("warm-up/key", b"1")
            yield


def _in_one_process(bench: Bench, folder: Path) -> Measured:
    run = ours(folder, bench.files)
    return Measured(run.seconds, _rows(folder), f"peak {run.peak_mib} MiB")


def _as_steps(bench: Bench, folder: Path, shards: int) -> Measured:
    """One shard is the run that does not fan out. With more, the ingest has as many steps as the build."""
    day = bench.files[-1].name[:10]
    (folder / "inbox" / "events.csv").unlink()
    for file in bench.files:
        os.link(file, folder / "inbox" / file.name)
    # The partitions start at the contract's first cutoff, which is later than these events.
    contract = folder / "dataset.yaml"
    contract.write_text(contract.read_text().replace("2026-09-08", day))
    events = sum(file.read_bytes().count(b"\n") - 1 for file in bench.files)
    mib = sum(file.stat().st_size for file in bench.files) / MIB
    settings = f"events_per_shard = {events // shards + 1}\nmib_per_ingest_step = {mib / shards + 0.001}"
    (folder / "stillframe.toml").write_text(f"[workers]\n{settings}\n")
    with Project(folder) as project, dg.DagsterInstance.from_config(str(dagster_home(project))) as instance:
        seconds, work_bytes = _materialize(project, day)
        spent: Counter[str] = Counter()
        steps: Counter[str] = Counter()
        for step in instance.get_run_step_stats(instance.get_run_ids()[0]):
            if kind := KINDS.get(re.sub(r".*\.|\[.*", "", step.step_key)):
                spent[kind] += step.end_time - step.start_time
                steps[kind] += 1
    require_equal("The number of shards", [shards, steps["fold"] or 1])
    kinds = ", ".join(
        f"{kind} {spent[kind]:.1f} s in {steps[kind]}" for kind in dict.fromkeys(KINDS.values())
    )
    return Measured(seconds, _rows(folder), f"steps: {kinds}; work area {work_bytes / MIB:.1f} MiB")


def _materialize(project: Project, day: str) -> tuple[float, int]:
    """Return the seconds of Dagster's whole command, and the work area's bytes when they are most."""
    command = [
        sys.executable,
        "-m",
        "dagster",
        "asset",
        "materialize",
        "-m",
        "stillframe.dagster.definitions",
    ]
    command += ["--select", "orders/validated_events,orders/snapshot", "--partition", day]
    places = {"STILLFRAME_PROJECT": str(project.folder), "DAGSTER_HOME": str(dagster_home(project))}
    storage, work_bytes, log = project.store.storage, 0, []
    os.sync()
    start = time.perf_counter()
    with subprocess.Popen(command, env=os.environ | places, stderr=subprocess.PIPE, text=True) as process:
        for line in process.stderr:
            log.append(line)
            if "publish_snapshot - STEP_WORKER_STARTING" in line:
                work_bytes = sum(
                    sum(storage.sizes(f"work/{each}").values()) for each in storage.folders("work")
                )
    if process.returncode:
        raise SystemExit(f"Dagster's run failed:\n{''.join(log[-30:])}")
    return time.perf_counter() - start, work_bytes


def _rows(folder: Path) -> object:
    with Project(folder) as project, project.store.writing() as (store, scratch):
        return row_digests(store, project.snapshots.find().manifest, scratch)
