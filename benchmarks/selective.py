"""Cold requests for few rows by a user who sees everything. They use the snapshots of the first build."""

import json
import os
import shutil
import statistics
from unittest.mock import patch

from benchmarks.bench import PEERS, Bench, require_equal, run, seconds
from snapshot_builder.extracts.warming import Warmer
from stillframe.project import Project

UTC = "'%Y-%m-%dT%H:%M:%SZ'"
PLACED = f"strftime(created_at, {UTC}) AS created_at"
ORDERS = f"SELECT * REPLACE ({PLACED}, strftime(promised_at, {UTC}) AS promised_at)"
WEEK = "created_at >= '2025-06-01T16:00:00Z' AND created_at < '2025-06-08T16:00:00Z'"
JOINED = "orders JOIN order_lines USING (tenant_id, order_id)"


def requests(order_id: str) -> dict[str, tuple[str, dict[str, str]]]:
    """Each with its SQL, and the peer's SELECT for each table."""
    one = f"order_id = '{order_id}'"
    return {
        "one order": (f"SELECT * FROM orders WHERE {one}", {"orders": f"{ORDERS} FROM orders WHERE {one}"}),
        "one order with its lines": (
            f"SELECT status, line_id, ordered_qty FROM {JOINED} WHERE {one} ORDER BY 2",
            {
                "orders": f"SELECT tenant_id, order_id, status FROM orders WHERE {one}",
                "order_lines": f"SELECT tenant_id, order_id, line_id, ordered_qty FROM order_lines WHERE {one}",
            },
        ),
        "a week's total": (
            f"SELECT count(*), sum(total_amount_cents) FROM orders WHERE {WEEK}",
            {"orders": f"SELECT {PLACED}, total_amount_cents FROM orders WHERE {WEEK}"},
        ),
        "the first five orders": (
            "SELECT * FROM orders LIMIT 5",
            {"orders": f"{ORDERS} FROM orders ORDER BY tenant_id, order_id LIMIT 5"},
        ),
    }


def cold(project: Project, sql: str, expected: list[list[object]]) -> float:
    for folder in (project.state / "extracts").glob("*/"):
        shutil.rmtree(folder)
    os.sync()
    return seconds(lambda: require_equal(sql, [project.query(sql, user="auditor").rows, expected]))


def cold_requests(bench: Bench) -> None:
    # A whole cut in the background would take a core, and then answer in place of the cold ones.
    with Project(bench.work / "first") as project, patch.object(Warmer, "note"):
        # From the middle, since the least or greatest id is found by the files' ranges alone.
        middle = "SELECT order_id FROM orders ORDER BY 1 LIMIT 1 OFFSET :half"
        ((order_id,),) = project.query(middle, user="auditor", params={"half": bench.orders // 2}).rows
        for work, (sql, selects) in requests(order_id).items():
            repeats, out = 3 * bench.repeats + 1, bench.work / "peer.sqlite"
            script = (bench.peers / "python", PEERS / "selective.py", bench.work / "dbt-first", out)
            peer = json.loads(run(*script, json.dumps(selects), sql, repeats).output)
            ours = [cold(project, sql, peer["rows"]) for _ in range(repeats)]
            medians = (statistics.median(times[1:]) * 1e3 for times in (ours, peer["times"]))
            bench.record(f"Cold request with every row granted: {work}", *medians, "ms")
