"""Write a project as this version stores it: python -m tests.stored.write_fixture NEW_FOLDER

Run it once for each new stored format. Never write an existing fixture again: it stands for what users have.
"""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import stillframe
from tests.projects import BAD, CUTOFF, WINDOW, edit, events_file, new_orders
from tests.servers import NEXT, V1, with_history


def write_fixture(folder):
    os.environ["STILLFRAME_OPERATOR"] = "operator"
    with new_orders(folder) as project:
        with_history(project)
        with suppress(stillframe.StillframeError):
            project.ingest(BAD)
        project.dismiss("bad.csv", reason="a sample")
        project.retract("E024", reason="keyed in twice")
        extra = events_file(project, "extra.csv", "E300,line_shipped,2026-09-07T06:00:00Z,T1,O104,,,,1,,,1")
        project.ingest(extra, complete_through="2026-09-10")
        project.waive(
            "shipped_within_ordered", {"tenant_id": "T1", "order_id": "O104", "line_id": 1}, reason="a gift"
        )
        project.build(CUTOFF)
        # A grant this long is stored as an attachment.
        edit(project, "policy.yaml", "[C1, C2]", f"[C1, C2, {', '.join(f'K{n}' for n in range(200))}]")
        for published in project.snapshots.published():
            project.report("pending_shipments", user="support-t1", window=WINDOW, snapshot=published.snapshot)
        asked = project.ask("Cancelled orders", user="sales-t1", accept=True, snapshot=NEXT)
        project.mark_wrong(asked.query_id, user="sales-t1", comment="one too many")
        project.query("SELECT :b, 1e999, 9007199254740993", user="auditor", params={"b": b"\0"}, snapshot=V1)
        project.query("SELECT total_amount_cents FROM orders", user="warehouse-t1")
        project.prune(apply=True, keep_versions=2)
        (folder / "head").write_text(project.audit.verify().head + "\n")
    for name in ("store", "audit"):
        shutil.copytree(
            project.state / name, folder / "state" / name, ignore=shutil.ignore_patterns("scratch")
        )
    for name in (".stillframe", "evals", "inbox", "samples"):
        shutil.rmtree(folder / name)
    for name in (".gitignore", "extra.csv", "examples.yaml"):
        (folder / name).unlink()


if __name__ == "__main__":
    write_fixture(Path(sys.argv[1]))
