"""Every daily cutoff of the year, against a sample of the peer's daily runs."""

import os
from statistics import mean

from benchmarks.bench import STILLFRAME, Bench, Run, run
from benchmarks.builds import CONTRACT, dbt, require_same_tables
from benchmarks.dbt_project import write_project

SAMPLES = 5


def peer_days(bench: Bench) -> list[Run]:
    """Time days that are evenly spread from the second to the last. The runs that lead up to each are not timed."""
    write_project(folder := bench.folder("dbt-backfill"), CONTRACT, incremental=True)
    files, timed, loaded = bench.files, [], 0
    for sample in range(SAMPLES):
        day = 1 + sample * (len(files) - 2) // (SAMPLES - 1)
        dbt(bench, folder, files[loaded:day], batch=2 * sample)
        timed.append(dbt(bench, folder, files[day : day + 1], batch=2 * sample + 1))
        loaded = day + 1
    return timed


def backfill(bench: Bench) -> None:
    project, files = bench.new_project("backfill"), bench.files
    os.sync()
    # The peer reads each day's file in its run, so ingesting counts too.
    ours = [
        run(STILLFRAME, "-p", project, "ingest", *files),
        run(STILLFRAME, "-p", project, "build", "--cutoffs", f"{files[0].stem}..{files[-1].stem}"),
    ]
    peer = peer_days(bench)
    require_same_tables("The backfill's last day", project, bench.work / "dbt-backfill")
    for work, measure in (
        (f"Backfill of {len(files)} days", "seconds"),
        ("The same in CPU time", "cpu_seconds"),
    ):
        days = [getattr(each, measure) for each in peer]
        note = f"peak {ours[-1].peak_mib} MiB; the peer's days: {', '.join(f'{each:.1f}' for each in days)}"
        bench.record(work, sum(getattr(each, measure) for each in ours), mean(days) * len(files), note=note)
