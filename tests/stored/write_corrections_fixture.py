"""Write a project with every kind of source and correction, in format 1.

Run this file with NEW_FOLDER as its argument, and with release 0.1.0 as PYTHONPATH. Never write the
existing fixture again: it stands for what users have.
"""

import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

from query_runtime.identity.tokens import Tokens
from tests.projects import edit, new_project, refused, write

CONTRACT = """\
name: shop
time_zone: UTC
daily_cutoff: "00:00"
scope: [branch]
sources:
  sale_events:
    files: ["sales-*"]
    id: sale_id
    time: sold_at
    calendar: {every: day, first: 2025-03-01}
    drop: [card]
    fields:
      sale_id: text
      sold_at: timestamp
      branch: text
      email: {type: text, mask: true}
      amount: {type: integer}
  fee_events:
    files: ["fees-*"]
    time: charged_at
    calendar: none
    fields: {charged_at: timestamp, branch: text, cents: integer}
  parcel_events:
    files: ["parcels-*"]
    entity: [parcel_id]
    calendar: none
    fields:
      parcel_id: text
      branch: text
      packed_at: timestamp
      sent_at: {type: timestamp, optional: true}
    times:
      packed: {at: packed_at, required: [branch]}
      sent: {at: sent_at}
  stock:
    kind: changes
    files: ["stock-*"]
    entity: id
    calendar: none
    fields: {id: integer, note: text, units: integer}
  rates:
    kind: dumps
    files: ["rates-*"]
    dated_by_name: true
    carry_forward_days: 7
    fields: {currency: text, rate: {type: integer, scale: 2}}
  crm:
    kind: dumps
    files: ["crm-*"]
    carry_forward_days: 7
    mask: {customers: [email]}
tables:
  sales:
    grain: one sale
    sql: SELECT sale_id, branch, email, amount FROM sale_events
    key: sale_id
    scope: {branch: branch}
    columns: {sale_id: text, branch: text, email: text, amount: {type: integer, measure: true}}
  fees:
    grain: one branch
    sql: SELECT branch, count(*) AS charges, sum(cents)::BIGINT AS cents FROM fee_events GROUP BY branch
    key: branch
    scope: {branch: branch}
    columns: {branch: text, charges: integer, cents: integer}
  parcels:
    grain: one parcel
    sql: >
      SELECT parcel_id, max(branch) AS branch, bool_or(type = 'sent') AS sent
      FROM parcel_events GROUP BY parcel_id
    key: parcel_id
    scope: {branch: branch}
    columns: {parcel_id: text, branch: text, sent: boolean}
  stock:
    source: stock
    grain: one product
    key: id
    scope: public
    columns: {id: integer, note: text, units: integer}
  rates:
    source: rates
    grain: one currency
    key: currency
    scope: public
    columns: {currency: text, rate: integer}
  customers:
    source: crm
    grain: one customer
    key: id
    scope: {branch: branch}
    columns: {id: integer, branch: text, email: text}
rules:
  amount_is_positive: {description: A sale brings money in, table: sales, check: amount > 0}
"""
POLICY = """\
roles:
  clerk: {tables: {sales: [sale_id, branch, amount], fees: "*", parcels: "*", stock: "*", rates: "*"}}
  auditor: {tables: "*", audit: true}
users:
  clerk-a: {role: clerk, grants: [{branch: A}]}
  auditor-a: {role: auditor, grants: [{branch: A}]}
  auditor: {role: auditor, grants: [{branch: "*"}]}
"""
SALES = "sale_id,sold_at,branch,email,card,amount"
FEES = "charged_at,branch,cents"
PARCELS = "parcel_id,branch,packed_at,sent_at"
S3 = "S3,2025-03-01T12:00:00Z,A,ann@example.com,x,30"
FILES = {
    "sales-2025-03-01.csv": [
        SALES,
        "S1,2025-03-01T10:00:00Z,A,ann@example.com,x,10",
        "S2,2025-03-01T11:00:00Z,B,bob@example.com,x,20",
        S3,
    ],
    "sales-2025-03-02.csv": [
        SALES,
        S3,
        "S4,2025-03-02T10:00:00Z,A,cat@example.com,x,40",
        "S5,2025-03-02T11:00:00Z,B,bob@example.com,x,500",
    ],
    "sales-corrected.csv": [SALES, "S5,2025-03-02T11:00:00Z,B,bob@example.com,x,50"],
    "sales-training.csv": [SALES, "S90,2025-03-02T15:00:00Z,A,ann@example.com,x,900"],
    "sales-garbled.csv": [SALES, "S91,yesterday,A,ann@example.com,x,1"],
    "sales-2025-03-04.csv": [
        SALES,
        "S6,2025-03-04T10:00:00Z,A,ann@example.com,x,60",
        "S7,2025-03-04T11:00:00Z,B,bob@example.com,x,-5",
    ],
    "sales-2025-03-05.csv": [SALES, "S8,2025-03-05T10:00:00Z,A,cat@example.com,x,eighty"],
    "fees-first.csv": [
        FEES,
        "2025-03-01T09:00:00Z,A,5",
        "2025-03-01T09:00:00Z,A,5",
        "2025-03-01T18:00:00Z,B,7",
    ],
    "fees-further.csv": [FEES, "2025-03-01T09:00:00Z,A,5"],
    "fees-second.csv": [FEES, "2025-03-02T09:00:00Z,A,110", "2025-03-02T18:00:00Z,B,13"],
    "fees-second-corrected.csv": [FEES, "2025-03-02T09:00:00Z,A,11", "2025-03-02T18:00:00Z,B,13"],
    "parcels-first.csv": [
        PARCELS,
        "P1,A,2025-03-01T13:00:00Z,2025-03-02T08:00:00Z",
        "P2,B,2025-03-02T13:00:00Z,",
    ],
    "parcels-second.csv": [
        PARCELS,
        "P2,B,2025-03-02T13:00:00Z,2025-03-04T08:00:00Z",
        "P3,A,2025-03-04T13:00:00Z,",
    ],
    "rates-2025-03-02.csv": ["currency,rate", "USD,1.05", "CHF,0.94"],
    "rates-2025-03-04.csv": ["currency,rate", "USD,1.07", "CHF,0.95"],
    "rates-2025-03-05.csv": ["currency,rate", "USD,107", "CHF,95"],
}
# Operation, day of March, row.
STOCK = [
    ("r", 1, {"id": 1, "note": "bolts", "units": 100}),
    ("r", 1, {"id": 2, "note": "nuts", "units": 200}),
    ("u", 2, {"id": 1, "note": "__debezium_unavailable_value", "units": 90}),
    ("c", 3, {"id": 3, "note": "pins", "units": 300}),
    ("d", 4, {"id": 2}),
]
ANN, BOB, CAT = (1, "A", "ann@example.com"), (2, "B", "bob@example.com"), (3, "A", "cat@example.com")
DATABASES = {
    "crm-first.sqlite": [ANN, BOB],
    "crm-staging.sqlite": [CAT],
    "crm-second.sqlite": [ANN, BOB, CAT],
}
EARLY, LATE = "2025-03-03", "2025-03-05"


def write_deliveries(project):
    for name, lines in FILES.items():
        write(project, f"delivered/{name}", "\n".join(lines) + "\n")
    write(project, "delivered/stock-first.jsonl", "".join(json.dumps(change(*each)) + "\n" for each in STOCK))
    for name, rows in DATABASES.items():
        with closing(sqlite3.connect(project.folder / "delivered" / name)) as database, database:
            database.execute("PRAGMA page_size = 512")
            database.execute("CREATE TABLE customers (id INTEGER PRIMARY KEY, branch TEXT, email TEXT)")
            database.executemany("INSERT INTO customers VALUES (?, ?, ?)", rows)


def change(operation, day, row):
    ms = int(datetime(2025, 3, day, 6, tzinfo=UTC).timestamp()) * 1000
    source = {"name": "pg", "db": "shop", "schema": "public", "table": "stock", "ts_ms": ms, "lsn": day * 100}
    before, after = (row, None) if operation == "d" else (None, row)
    return {"op": operation, "before": before, "after": after, "source": source}


def deliver_and_correct(project):
    def ingest(*names, **options):
        receipts = project.ingest(*(project.folder / "delivered" / name for name in names), **options)
        assert {receipt.status for receipt in receipts} == {"accepted"}, receipts

    ingest("rates-2025-03-02.csv")
    ingest("crm-first.sqlite", as_of=EARLY)
    ingest("sales-2025-03-01.csv", "sales-2025-03-02.csv", "sales-training.csv", complete_through=EARLY)
    ingest(
        "fees-first.csv", "fees-second.csv", "parcels-first.csv", "stock-first.jsonl", complete_through=EARLY
    )
    project.build(EARLY)

    project.retract("S2", source="sale_events", reason="thought to be a test")
    project.retract("S3", source="sale_events", reason="never paid")
    project.retract("S5", source="sale_events", reason="a zero too many")
    ingest("sales-corrected.csv")
    project.retract_delivery("sales-training.csv", reason="from the training till")
    with refused("file_rejected"):
        ingest("sales-garbled.csv")
    project.dismiss("sales-garbled.csv", reason="not ours")
    ingest("fees-further.csv", adds=True, reason="a third charge")
    ingest("fees-second-corrected.csv", replaces="fees-second.csv", reason="a wrong charge")
    project.build(EARLY)

    project.retract("S2", source="sale_events", reason="it was real", undo=True)
    edit(project, "dataset.yaml", "amount: {type: integer}", "amount: {type: integer, scale: 2}")
    ingest("sales-2025-03-01.csv", "sales-2025-03-02.csv", "sales-corrected.csv", reread=True, reason="cents")
    project.build(EARLY)

    project.declare_empty("2025-03-03", source="sale_events", reason="closed")
    ingest("sales-2025-03-04.csv", "parcels-second.csv", complete_through=LATE)
    for source in ("fee_events", "stock"):
        project.ingest(source=source, complete_through=LATE)
    ingest("rates-2025-03-04.csv", "rates-2025-03-05.csv")
    project.retract_delivery("rates-2025-03-05.csv", reason="in cents")
    ingest("crm-staging.sqlite", as_of=LATE)
    project.retract_delivery("crm-staging.sqlite", reason="the wrong server")
    ingest("crm-second.sqlite", as_of=LATE)
    project.waive("amount_is_positive", {"sale_id": "S7"}, reason="a refund")
    project.build(LATE)
    # This refusal stays open.
    with refused("file_rejected"):
        ingest("sales-2025-03-05.csv")


def make_requests(project):
    total = "SELECT sum(amount) FROM sales"
    for published in project.snapshots.published():
        for user in ("auditor", "clerk-a"):
            answer = project.query(total, user=user, snapshot=published.snapshot)
            assert answer.outcome == "ok", answer.error
    assert project.replay(answer.query_id, user="auditor-a").matches
    project.mark_wrong(answer.query_id, user="clerk-a", comment="S3 is missing")
    narrowed = "SELECT count(*) FROM sales WHERE sale_id <> 'S7'"
    assert project.query(narrowed, user="auditor", narrow={"branch": "A"}).outcome == "ok"
    assert project.query(total, user="clerk-a", narrow={"branch": "B"}).outcome == "denied"


def write_fixture(folder):
    os.environ["STILLFRAME_OPERATOR"] = "operator"
    with new_project(folder, CONTRACT, POLICY) as project:
        write(project, ".stillframe/mask.key", "a-mask-key-for-tests-only-and-no-secret")
        write_deliveries(project)
        deliver_and_correct(project)
        assert {entry.format for entry in project.store.journal.history().entries} == {1}
        make_requests(project)
        project.prune(apply=True, keep_versions=2)
        with patch("secrets.token_urlsafe", return_value="for-tests-only"):
            Tokens(project.state / "tokens").create("clerk-a", datetime(2125, 1, 1, tzinfo=UTC), label="till")
        write(project, "head", project.audit.verify().head + "\n")
    for name in ("store", "audit", "tokens"):
        shutil.copytree(
            project.state / name, folder / "state" / name, ignore=shutil.ignore_patterns("scratch")
        )
    shutil.copy(project.state / "mask.key", folder / "state")
    shutil.rmtree(project.state)


if __name__ == "__main__":
    write_fixture(Path(sys.argv[1]))
