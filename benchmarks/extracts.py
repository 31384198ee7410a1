"""Cold extracts, against DuckDB and adbc_ingest. They use the snapshots of the build benchmarks."""

import hashlib
import json
import os
import shutil
import statistics
from contextlib import closing
from pathlib import Path

import apsw

from benchmarks.bench import PEERS, Bench, require_equal, run, seconds
from stillframe.project import Project

# It needs every column of both tables, and no time of its own.
EVERYTHING = "SELECT * FROM orders, order_lines LIMIT 0"
ROWS_OF_TWO_CUSTOMERS = 2000


def two_customers(project: Project) -> list[str]:
    sizes = "SELECT customer_id, count(*) FROM orders JOIN order_lines USING (tenant_id, order_id) GROUP BY 1"
    rows = project.query(sizes, user="auditor", narrow={"tenant_id": "T1"}).rows
    # An order has 1.7 lines, so a customer's rows are 1.6 times its lines.
    return [name for name, _ in sorted(rows, key=lambda row: abs(row[1] * 3.2 - ROWS_OF_TWO_CUSTOMERS))[:2]]


def peer_extract(bench: Bench, out: Path, condition: str, repeats: int) -> list[float]:
    script = (bench.peers / "python", PEERS / "extract.py", bench.work / "dbt-first", out, condition, repeats)
    return json.loads(run(*script).output)


def content(path: Path) -> tuple[int, str]:
    count, digest = 0, hashlib.sha256()
    with closing(apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READONLY)) as database:
        for row in database.execute("SELECT * FROM orders; SELECT * FROM order_lines"):
            count += 1
            digest.update(repr(row).encode())
    return count, digest.hexdigest()


def our_extract(project: Project, narrow: dict[str, list[str]]) -> float:
    for path in (project.state / "extracts").glob("*/*"):
        path.unlink() if path.is_file() else shutil.rmtree(path)
    os.sync()
    return seconds(
        lambda: require_equal("Extract", [project.query(EVERYTHING, user="auditor", narrow=narrow).rows, []])
    )


def first_extract(folder: Path, narrow: dict[str, list[str]]) -> float:
    """Cut in a warm process that has none of the snapshot's parts in memory."""
    with Project(folder) as project:
        project.query("SELECT 1", user="auditor", narrow=narrow)
        return our_extract(project, narrow)


def cold_extracts(bench: Bench) -> None:
    with Project(bench.work / "first") as fresh, Project(bench.work / "month") as layered:
        tenant = {"tenant_id": ["T1"]}
        for work, narrow, repeats in (
            ("two customers", tenant | {"customer_id": two_customers(fresh)}, 10 * bench.repeats),
            ("a tenant", tenant, bench.repeats),
        ):
            condition = " AND ".join(f"{name} IN ({str(values)[1:-1]})" for name, values in narrow.items())
            peer = statistics.median(
                peer_extract(bench, bench.work / "peer.sqlite", condition, repeats + 1)[1:]
            )
            expected = content(bench.work / "peer.sqlite")
            for label, project in (("", fresh), (", after 30 daily builds", layered)):
                our_extract(project, narrow)
                require_equal(
                    work, [expected, *map(content, (project.state / "extracts").glob("*/*.sqlite"))]
                )
                ours = statistics.median(our_extract(project, narrow) for _ in range(repeats))
                bench.record(
                    f"Cold extract of {work}{label}", ours * 1e3, peer * 1e3, "ms", f"{expected[0]:,} rows"
                )
            ours = statistics.median(first_extract(fresh.folder, narrow) for _ in range(repeats))
            bench.record(f"Cold extract of {work}, parts from disk", ours * 1e3, peer * 1e3, "ms")
