"""What users have stored opens, verifies and replays in every later version."""

import shutil
from pathlib import Path

import pytest

import stillframe
from tests.projects import CUTOFF, FIRST_ANSWER, LATE_ANSWER, NEXT_CUTOFF, edit, events_file, pending, refused
from tests.servers import NEXT, V1, V2

V3 = "orders-20260908-shanghai-v3"
# Without the retracted shipment, O101 has one more unit of 500 fen left.
ANSWERS = {
    V1: FIRST_ANSWER,
    V2: LATE_ANSWER,
    V3: [["C1", 3, 15, 11500], ["C2", 1, 2, 4000]],
    NEXT: [["C2", 1, 1, 2000]],
}


@pytest.fixture(params=["format-1"])
def stored(request, tmp_path):
    folder = shutil.copytree(Path(__file__).with_name(request.param), tmp_path / "stored")
    (folder / "state").rename(folder / ".stillframe")
    with stillframe.open(folder) as project:
        yield project


def test_it_verifies_and_folds_to_the_same_rows(stored):
    found = stored.verify(rebuild=True)
    assert (found.problems, found.rebuilt) == ([], 4)
    log = stored.audit.verify((stored.folder / "head").read_text())
    assert (log.problems, log.records) == ([], 8)
    assert len(stored.describe(V3).corrections) == 3


def test_every_answer_replays(stored):
    answered = [record for record in stored.audit_records(user="auditor") if record.result_digest]
    replays = [stored.replay(record.query_id, user="auditor") for record in answered]
    assert [replay.matches for replay in replays] == [True] * 6
    assert {each.snapshot: each.rows for each in replays if each.report == "pending_shipments"} == ANSWERS
    assert replays[0].rows == [[b"\0", float("inf"), 2**53 + 1]]


def test_work_goes_on_from_it(stored):
    assert stored.build(NEXT_CUTOFF).manifest.snapshot == "orders-20260909-shanghai-v2"
    assert pending(stored) == [["C1", 2, 5, 4500], ["C2", 1, 1, 2000]]
    assert (stored.verify().problems, stored.audit.verify().problems) == ([], [])


def test_its_waiver_covers_only_the_values_that_were_first_seen(stored):
    stored.ingest(
        events_file(stored, "more.csv", "E301,line_shipped,2026-09-07T07:00:00Z,T1,O104,,,,1,,,1000")
    )
    with refused("rules_failed"):
        stored.build(CUTOFF)
    stored.retract("E301", reason="a typo")
    assert stored.build(NEXT_CUTOFF).manifest.waived


def test_an_edit_closes_its_snapshots(stored):
    edit(stored, "dataset.yaml", "Orders placed before", "Orders made before")
    assert stored.closed_tables() == {}
    sql = stored.folder / "tables" / "orders.sql"
    sql.write_text(f"SELECT * REPLACE (upper(customer_id) AS customer_id) FROM ({sql.read_text()})")
    assert stored.query("SELECT count(*) FROM order_lines", user="support-t1").error.code == "table_closed"
    assert stored.query("SELECT count(*) FROM order_lines", user="auditor").outcome == "ok"
