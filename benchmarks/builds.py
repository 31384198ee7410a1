"""The first build, the next day, storage, and ten times the events."""

import json
import os
from datetime import date
from pathlib import Path

import duckdb

from benchmarks.bench import STILLFRAME, Bench, Run, medians, require_equal, run, seconds
from benchmarks.dbt_project import write_project
from snapshot_builder.engine.table_files import TableFiles
from snapshot_builder.spec.contract_file import load_contract
from snapshot_builder.spec.manifest import Manifest
from stillframe.project import Project
from stillframe.starters import example_folder

CONTRACT = load_contract(example_folder("orders"))
DAILY_BUILDS = 30


def ours(project: Path, files: list[Path]) -> Run:
    os.sync()
    return run(STILLFRAME, "-p", project, "ingest", *files, "--build", files[-1].name[:10])


def dbt(bench: Bench, project: Path, files: list[Path], batch: int = 0) -> Run:
    cutoff = CONTRACT.cutoff_on(date.fromisoformat(files[-1].stem)).replace(tzinfo=None)
    variables = json.dumps({"files": list(map(str, files)), "cutoff": str(cutoff), "batch": batch})
    # Parsing is done beforehand, as it would be on any run but a project's first.
    run(bench.peers / "dbt", "parse", "--vars", variables, cwd=project)
    os.sync()
    return run(bench.peers / "dbt", "build", "--vars", variables, cwd=project)


def require_same_tables(what: str, folder: Path, peer: Path) -> None:
    with Project(folder) as project, duckdb.connect() as database:
        snapshot = project.snapshots.find()
        for name, stored in snapshot.manifest.tables.items():
            columns = ", ".join(CONTRACT.tables[name].columns)
            sides = (
                TableFiles(project.store.objects, CONTRACT, name, stored).rows(),
                f"FROM '{peer}/{name}.parquet'",
            )
            digests = [
                f"SELECT count(*), sum(md5_number_lower(row({columns})::VARCHAR)) FROM ({s})" for s in sides
            ]
            require_equal(what, [database.execute(digest).fetchall() for digest in digests])


def first_build(bench: Bench) -> None:
    runs: dict[str, Run] = {}

    def our_side() -> float:
        runs["ours"] = ours(bench.new_project("first"), bench.files)
        return runs["ours"].seconds

    def peer_side() -> float:
        # In memory, dbt keeps no events for the next day. That is less work than ours, and its fastest form.
        write_project(folder := bench.folder("dbt-first"), CONTRACT, incremental=False, in_memory=True)
        runs["peer"] = dbt(bench, folder, bench.files)
        require_same_tables("First build", bench.work / "first", folder)
        return runs["peer"].seconds

    times = medians(bench.repeats, our_side, peer_side)
    bench.record(
        "First build", *times, note=f"peak {runs['ours'].peak_mib} MiB, peer {runs['peer'].peak_mib} MiB"
    )


def next_day(bench: Bench) -> None:
    before, peer_before = bench.new_project("eve"), bench.folder("dbt-eve")
    write_project(peer_before, CONTRACT, incremental=True)
    ours(before, bench.files[:-1])
    bench.record(
        "dbt's first build on disk, as its next day needs", dbt(bench, peer_before, bench.files[:-1]).seconds
    )

    def peer_side() -> float:
        time = dbt(bench, folder := bench.folder("dbt-next", peer_before), bench.files[-1:], batch=1).seconds
        require_same_tables("The next day", bench.work / "next", folder)
        return time

    times = medians(
        bench.repeats, lambda: ours(bench.folder("next", before), bench.files[-1:]).seconds, peer_side
    )
    bench.record("The next day", *times)


def stored_bytes(manifests: list[Manifest]) -> int:
    tables = [table for manifest in manifests for table in manifest.tables.values()]
    files = [file for table in tables for file in (*table.parts, table.removed) if file]
    return sum({file.sha256: file.size_bytes for file in files}.values())


def storage(bench: Bench) -> None:
    ours(folder := bench.new_project("month"), bench.files[: 1 - DAILY_BUILDS])
    with Project(folder) as project:
        days = [
            seconds(lambda file=file: (project.ingest(file), project.build(file.stem)))
            for file in bench.files[1 - DAILY_BUILDS :]
        ]
        manifests = [project.store.manifest(each.manifest) for each in project.snapshots.published()]
    with Project(bench.work / "first") as project:
        one = stored_bytes([project.snapshots.find().manifest])
    bench.record("The next day in Python", sorted(days)[len(days) // 2], note=f"slowest {max(days):.2f} s")
    note = f"one is {one / 2**20:.0f} MiB"
    bench.record(
        f"Storage of {len(manifests)} daily snapshots", stored_bytes(manifests) / one, unit="x", note=note
    )


def tenfold(bench: Bench) -> None:
    files = bench.events(bench.orders * 10)
    usual, large = ours(bench.new_project("usual"), bench.files), ours(bench.new_project("tenfold"), files)
    note = f"{large.seconds:.0f} s; peak {large.peak_mib} MiB against {usual.peak_mib} MiB"
    bench.record("Ten times the events", large.seconds / usual.seconds, unit="x", note=note)
