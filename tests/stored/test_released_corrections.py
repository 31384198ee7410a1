"""A stored project with every kind of source and correction keeps its meaning in every later version.

The expected rows are worked out from the files in `delivered/` and the steps in write_corrections_fixture.py.
"""

import hmac
import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

import stillframe
from query_runtime.identity.tokens import Tokens, digest_of
from tests.projects import edit, refused, rows_of, write

FIXTURE = Path(__file__).with_name("format-1-corrections")
V1, V2, V3 = (f"shop-20250303-utc-v{version}" for version in (1, 2, 3))
LATE = "shop-20250305-utc-v1"
# The amounts that count, in branch A and in branch B. From V3 on they are read as cents.
AMOUNTS = {
    V1: ([10, 30, 40, 900], [20, 500]),
    V2: ([10, 40], [50]),
    V3: ([1000, 4000], [2000, 5000]),
    LATE: ([1000, 4000, 6000], [2000, 5000, -500]),
}


def masked(name):
    key = (FIXTURE / "state" / "mask.key").read_bytes()
    return hmac.digest(key, f"{name}@example.com".encode(), "sha256")[:16].hex()


ANN, BOB, CAT = map(masked, ("ann", "bob", "cat"))
LATE_ROWS = {
    "sales": [
        ["S1", "A", ANN, 1000],
        ["S2", "B", BOB, 2000],
        ["S4", "A", CAT, 4000],
        ["S5", "B", BOB, 5000],
        ["S6", "A", ANN, 6000],
        ["S7", "B", BOB, -500],
    ],
    "fees": [["A", 4, 5 + 5 + 5 + 11], ["B", 2, 7 + 13]],
    "parcels": [["P1", "A", 1], ["P2", "B", 1], ["P3", "A", 0]],
    "stock": [[1, "bolts", 90], [3, "pins", 300]],
    "rates": [["CHF", 95], ["USD", 107]],
    "customers": [[1, "A", ANN], [2, "B", BOB], [3, "A", CAT]],
}


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.delenv("STILLFRAME_MASK_KEY", raising=False)
    folder = shutil.copytree(FIXTURE, tmp_path / "stored")
    (folder / "state").rename(folder / ".stillframe")
    with stillframe.open(folder) as project:
        yield project


def tables_of(project, snapshot):
    return {
        table: rows_of(project, f"SELECT * FROM {table} ORDER BY 1", "auditor", snapshot=snapshot)
        for table in LATE_ROWS
    }


@pytest.mark.heavy
def test_it_verifies_and_holds_the_corrected_rows(stored):
    found = stored.verify(rebuild=True)
    assert (found.problems, found.rebuilt) == ([], 4)
    log = stored.audit.verify((stored.folder / "head").read_text())
    assert (log.problems, log.records) == ([], 12)
    assert tables_of(stored, LATE) == LATE_ROWS
    assert Tokens(stored.state / "tokens").valid(digest_of("sf_for-tests-only")).user == "clerk-a"


def test_every_answer_replays(stored):
    records = list(stored.audit_records(user="auditor"))
    assert Counter((record.kind, record.outcome) for record in records) == {
        ("query", "ok"): 9,
        ("query", "denied"): 1,
        ("replay", "ok"): 1,
        ("feedback", "ok"): 1,
    }
    replays = [stored.replay(each.query_id, user="auditor") for each in records if each.result_digest]
    assert [replay.matches for replay in replays] == [True] * 10
    expected = [(name, total) for name, (a, b) in AMOUNTS.items() for total in (sum(a + b), sum(a))]
    # The replay of the clerk's last answer, and the count of branch A's sales.
    expected += [(LATE, sum(AMOUNTS[LATE][0])), (LATE, 3)]
    assert Counter((replay.snapshot, replay.rows[0][0]) for replay in replays) == Counter(expected)


def test_the_pruned_snapshot_is_restored_as_it_was_before_any_correction(stored):
    assert (stored.describe(V1).state, stored.restore(V1)) == ("pruned", True)
    rows = tables_of(stored, V1)
    assert [row[0] for row in rows.pop("sales")] == ["S1", "S2", "S3", "S4", "S5", "S90"]
    assert rows == {
        "fees": [["A", 3, 5 + 5 + 110], ["B", 2, 7 + 13]],
        "parcels": [["P1", "A", 1], ["P2", "B", 0]],
        "stock": [[1, "bolts", 90], [2, "nuts", 200]],
        "rates": [["CHF", 94], ["USD", 105]],
        "customers": [[1, "A", ANN], [2, "B", BOB]],
    }


@pytest.mark.heavy
def test_what_was_taken_back_stays_out_when_its_file_comes_again(stored):
    def status(name, **options):
        return stored.ingest(stored.folder / "delivered" / name, **options)[0].status

    assert [
        status("sales-2025-03-01.csv"),
        status("sales-training.csv"),
        status("fees-second.csv"),
        status("rates-2025-03-05.csv"),
        status("crm-staging.sqlite", as_of="2025-03-05"),
    ] == ["duplicate", "retracted", "retracted", "retracted", "retracted"]
    assert tables_of(stored, stored.build("2025-03-05").manifest.snapshot) == LATE_ROWS


@pytest.mark.heavy
def test_its_change_log_is_folded_anew_and_its_file_can_be_read_again(stored):
    log = stored.folder / "delivered" / "stock-first.jsonl"
    assert (stored.snapshots.stale_cutoffs(), stored.ingest(log)[0].status) == ([], "duplicate")
    _, late = stored.build_stale(outdated=True)
    assert (
        rows_of(stored, "SELECT * FROM stock", "auditor", snapshot=late.manifest.snapshot)
        == LATE_ROWS["stock"]
    )
    assert (late.new, stored.build_stale(outdated=True)) == (True, [])
    assert stored.ingest(log, reread=True, reason="to keep send times")[0].status == "accepted"


@pytest.mark.heavy
def test_work_goes_on_from_it(stored):
    cutoff = "2025-03-06"
    with refused("rejected_file", "sales-2025-03-05.csv"):
        stored.build(cutoff)
    update = {
        "op": "u",
        "after": {"id": 1, "note": "__debezium_unavailable_value", "units": 80},
        "source": {"name": "pg", "db": "shop", "schema": "public", "table": "stock"}
        | {"ts_ms": 1_741_154_400_000, "lsn": 500},
    }
    refused_sales = (stored.folder / "delivered" / "sales-2025-03-05.csv").read_text()
    files = {
        # With the retracted S3 once more.
        "sales-2025-03-05.csv": refused_sales.replace("eighty", "80")
        + "S3,2025-03-01T12:00:00Z,A,ann@example.com,x,30\n",
        "fees-third.csv": "charged_at,branch,cents\n2025-03-05T09:00:00Z,B,17\n",
        "parcels-third.csv": "parcel_id,branch,packed_at,sent_at\nP3,A,2025-03-04T13:00:00Z,2025-03-05T08:00:00Z\n",
        "stock-second.jsonl": json.dumps(update) + "\n",
        "rates-2025-03-06.csv": "currency,rate\nUSD,1.08\n",
    }
    edit(stored, "dataset.yaml", "time: charged_at", "time: charged_at\n    delivery: append")
    stored.ingest(*(write(stored, name, text) for name, text in files.items()), complete_through=cutoff)
    assert tables_of(stored, stored.build(cutoff).manifest.snapshot) == LATE_ROWS | {
        "sales": [*LATE_ROWS["sales"], ["S8", "A", CAT, 8000]],
        "fees": [LATE_ROWS["fees"][0], ["B", 3, 7 + 13 + 17]],
        "parcels": [["P1", "A", 1], ["P2", "B", 1], ["P3", "A", 1]],
        "stock": [[1, "bolts", 80], [3, "pins", 300]],
        "rates": [["USD", 108]],
    }
    assert (stored.verify().problems, stored.audit.verify().problems) == ([], [])


def sales_of(project):
    return tables_of(project, project.build("2025-03-05").manifest.snapshot)["sales"]


@pytest.mark.heavy
@pytest.mark.parametrize("with_files", [True, False])
def test_its_readings_are_frozen_until_their_files_come_again(stored, with_files):
    stored.dismiss("sales-2025-03-05.csv", reason="not needed")
    edit(stored, "dataset.yaml", "amount: {type: integer, scale: 2}", "amount: {type: integer}")
    with refused("field_changed", "kept no cells", "FILES --reread") as caught:
        stored.ingest(reread=True, reason="whole units")
    if not with_files:
        override = json.dumps(caught.value.details["override"])
        edit(stored, "dataset.yaml", "drop: [card]", f"drop: [card]\n    overrides: [{override}]")
        assert sales_of(stored) == LATE_ROWS["sales"]
        return
    names = ("2025-03-01", "2025-03-02", "2025-03-04", "corrected")
    stored.ingest(
        *(stored.folder / "delivered" / f"sales-{n}.csv" for n in names), reread=True, reason="whole units"
    )
    stored.waive("amount_is_positive", {"sale_id": "S7"}, reason="a refund")
    assert sales_of(stored) == [[*row[:3], row[3] // 100] for row in LATE_ROWS["sales"]]
    shutil.rmtree(stored.folder / "delivered")
    edit(stored, "dataset.yaml", "amount: {type: integer}", "amount: {type: integer, scale: 2}")
    stored.ingest(reread=True, reason="cents after all")
    assert sales_of(stored) == LATE_ROWS["sales"]
    assert stored.verify(rebuild=True).problems == []


@pytest.mark.heavy
def test_its_retractions_hold_through_new_corrections_and_can_be_undone(stored):
    stored.dismiss("sales-2025-03-05.csv", reason="not needed")
    stored.retract("S1", source="sale_events", reason="never paid")
    stored.retract_delivery("sales-corrected.csv", reason="wrong too")
    assert [row[0] for row in sales_of(stored)] == ["S2", "S4", "S6", "S7"]
    stored.retract("S3", undo=True, reason="paid late")
    assert [row[0] for row in sales_of(stored)] == ["S2", "S3", "S4", "S6", "S7"]
