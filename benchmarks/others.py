"""Work that has no peer, timed so that nothing is out of line."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from unittest import mock

import duckdb

from benchmarks.bench import STILLFRAME, Bench, run
from benchmarks.builds import ours
from query_runtime.audit.log import new_query_id
from stillframe.project import Project

WIDE_COLUMNS, WIDE_ROWS, TABLES, AUDIT_RECORDS = 500, 20_000, 900, 1_000_000
COUNT = ("query", "--as", "auditor", "--narrow", "tenant_id=T20", "SELECT count(*) FROM orders")


def everything_else(bench: Bench) -> None:
    for part in (small, formats, history, wide_table, many_tables, audit_log):
        part(bench)


def timed(bench: Bench, work: str, project: Path, *words: object) -> dict:
    done = run(STILLFRAME, "-p", project, "--json", *words)
    bench.record(work, done.seconds, note=f"peak {done.peak_mib} MiB")
    return json.loads(done.output)


def small(bench: Bench) -> None:
    files, project = bench.events(210), bench.new_project("small")
    lines = [
        files[0].read_text().splitlines()[0],
        *(x for f in files for x in f.read_text().splitlines()[1:]),
    ]
    (project / "events.csv").write_text("\n".join(lines))
    timed(
        bench,
        "1,000 events: ingest and build",
        project,
        "ingest",
        project / "events.csv",
        "--build",
        "latest",
    )


def formats(bench: Bench) -> None:
    month = bench.files[:30]
    for ending, options in (("csv", "FORMAT csv"), ("jsonl", "FORMAT json"), ("parquet", "FORMAT parquet")):
        project = bench.new_project("formats")
        times = "" if ending == "parquet" else ", types = {occurred_at: 'VARCHAR', promised_at: 'VARCHAR'}"
        for file in month:
            duckdb.execute(
                f"COPY (FROM read_csv('{file}'{times})) TO '{project}/{file.stem}.{ending}' ({options})"
            )
        timed(bench, f"Ingest 30 days of {ending}", project, "ingest", f"{project}/2025-*")
    project = bench.new_project("formats")
    with (project / "year.csv").open("wb") as year:
        for file in bench.files:
            with file.open("rb") as day:
                day.readline() if year.tell() else None
                shutil.copyfileobj(day, year)
    timed(bench, "Ingest the year as one CSV file", project, "ingest", project / "year.csv")


def history(bench: Bench) -> None:
    project = bench.folder("history", bench.work / "first")
    header, *lines = bench.files[40].read_text().splitlines()
    _, _, time, tenant, order, *_ = next(line for line in lines if "order_placed" in line).split(",")
    (late := project / f"{bench.files[-1].stem}-late.csv").write_text(
        f"{header}\nE0000000000,order_cancelled,{time},{tenant},{order},,,,,,,\n"
    )
    bench.record("A late event in an old month: ingest and build", ours(project, [late]).seconds)
    versions = [
        each["snapshot"] for each in timed(bench, "snapshots list", project, "snapshots", "list")["snapshots"]
    ]
    timed(bench, "diff of two versions", project, "snapshots", "diff", *versions)
    timed(bench, "verify", project, "snapshots", "verify")
    timed(
        bench, "verify --rebuild of one snapshot", project, "snapshots", "verify", versions[-1], "--rebuild"
    )
    answer = timed(bench, "A query on a cold extract", project, *COUNT)
    timed(bench, "replay", project, "replay", answer["query_id"], "--as", "auditor")


def from_database(bench: Bench, work: str, script: str, sql: str) -> None:
    path, project = bench.work / "source.sqlite", bench.folder("drafted")
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as database:
        database.executescript(f"BEGIN; {script}; COMMIT")
    timed(bench, f"{work}: init --from", bench.work, "init", project, "--from", path)
    timed(bench, f"{work}: a cold query", project, "query", "--as", "owner", sql)
    timed(bench, f"{work}: a warm query", project, "query", "--as", "owner", sql)


def _rows(count: int) -> str:
    return f"(WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r LIMIT {count}) SELECT n FROM r)"


def wide_table(bench: Bench) -> None:
    columns = ", ".join(f"c{n} {'INTEGER' if n % 2 else 'TEXT'}" for n in range(WIDE_COLUMNS))
    values = ", ".join(f"n * {n} % 997" for n in range(WIDE_COLUMNS))
    script = f"CREATE TABLE wide (id INTEGER PRIMARY KEY, {columns});"
    script += f"INSERT INTO wide SELECT n, {values} FROM {_rows(WIDE_ROWS)}"
    from_database(bench, f"{WIDE_COLUMNS} columns", script, "SELECT sum(c1) FROM wide")


def many_tables(bench: Bench) -> None:
    script = ";".join(
        f"CREATE TABLE t{n} (id INTEGER PRIMARY KEY, parent INTEGER REFERENCES t{n // 2}, name TEXT, amount REAL);"
        f"INSERT INTO t{n} SELECT n, n, 'row ' || n, n * {n} FROM {_rows(50)}"
        for n in range(TABLES)
    )
    from_database(bench, f"{TABLES} tables", script, "SELECT count(*) FROM t8 JOIN t4 ON t8.parent = t4.id")


def audit_log(bench: Bench) -> None:
    folder = bench.folder("audited", bench.work / "small")
    with Project(folder) as project:
        first = project.query(COUNT[-1], user="auditor")
        record = project.audit.find(first.query_id)
        # Only filling the log skips the syncs. What is timed runs as usual.
        with mock.patch("query_runtime.audit.writer.ChainWriter.sync_through"):
            for _ in range(AUDIT_RECORDS):
                project.audit.append(record.model_copy(update={"query_id": new_query_id()}))
    work = "A million audit records"
    run(STILLFRAME, "-p", folder, *COUNT)
    timed(bench, f"{work}: a query", folder, *COUNT)
    timed(bench, f"{work}: replay of the oldest", folder, "replay", first.query_id, "--as", "auditor")
    timed(bench, f"{work}: list", folder, "audit", "list", "--as", "auditor")
    timed(bench, f"{work}: verify", folder, "audit", "verify")
