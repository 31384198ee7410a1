"""What the stored layout costs: a first build, 30 daily builds, their storage, and cold extracts.

Run it from the checkout: python -m benchmarks.layout WORK_FOLDER
"""

import argparse
import os
import shutil
import statistics
import time
from collections.abc import Callable
from datetime import date
from pathlib import Path

from benchmarks.generate import generate
from snapshot_builder.spec.manifest import Manifest
from stillframe.project import Project
from stillframe.starters import copy_example

DAILY_BUILDS = 30


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def stored_bytes(manifests: list[Manifest]) -> int:
    tables = [table for manifest in manifests for table in manifest.tables.values()]
    files = [file for table in tables for file in (*table.parts, table.removed) if file]
    return sum({file.sha256: file.size_bytes for file in files}.values())


def deliver(project: Project, files: list[Path]) -> tuple[float, float, Manifest]:
    """Ingest files and build the cutoff that the last one holds."""
    ingest = seconds(lambda: project.ingest(*files))
    build = seconds(lambda: project.build(date.fromisoformat(files[-1].stem)))
    return ingest, build, project.snapshots.find().manifest


def cold_extract(project: Project, narrow: dict[str, list[str]]) -> str:
    times = []
    for _ in range(5):
        shutil.rmtree(project.state / "extracts", ignore_errors=True)
        os.sync()
        times.append(seconds(lambda: project.extract(user="auditor", narrow=narrow)))
    count = "SELECT (SELECT count(*) FROM orders) + (SELECT count(*) FROM order_lines)"
    rows = project.query(count, user="auditor", narrow=narrow).rows
    assert rows is not None
    return f"{rows[0][0]:,} rows in {statistics.median(times) * 1000:,.0f} ms"


def report_extracts(project: Project, label: str) -> None:
    customers = {"tenant_id": ["T1"], "customer_id": ["C700", "C1400"]}
    print(f"Cold extract, {label}: two customers, {cold_extract(project, customers)}")
    print(f"Cold extract, {label}: a tenant, {cold_extract(project, {'tenant_id': ['T1']})}")


def main(work: Path, orders: int) -> None:
    events = work / f"events-{orders}"
    files = sorted(events.glob("*.csv")) or generate(events, orders)
    shutil.rmtree(work / "project", ignore_errors=True)
    copy_example("orders", work / "project")
    with Project(work / "project") as project:
        ingest, build, first = deliver(project, files[:-DAILY_BUILDS])
        print(f"First build: ingest {ingest:.2f} s, build {build:.2f} s, rows {first.row_counts}")
        report_extracts(project, "first snapshot")
        ingests, builds, manifests = zip(
            *(deliver(project, [file]) for file in files[-DAILY_BUILDS:]), strict=True
        )
        print(
            f"Next day (median): ingest {statistics.median(ingests):.2f} s, build {statistics.median(builds):.2f} s"
        )
        one, all_days = stored_bytes([manifests[-1]]), stored_bytes(list(manifests))
        print(
            f"Storage: one snapshot {one / 2**20:.1f} MiB, {DAILY_BUILDS} of them {all_days / one:.2f} times that"
        )
        report_extracts(project, f"after {DAILY_BUILDS} days")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--orders", type=int, default=2_000_000)
    main(**vars(parser.parse_args()))
