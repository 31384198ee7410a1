"""A project with every kind of source, in which one customer's values are canaries."""

import io
import json
import sqlite3
from contextlib import closing

import pyarrow.parquet as pq

from tests.projects import refused, write

CONTRACT = """
name: shop
time_zone: UTC
daily_cutoff: "00:00"
scope: [branch]
sources:
  events:
    files: ["events-*"]
    id: event_id
    type: type
    time: at
    entity: order_id
    calendar: none
    fields:
      {event_id: text, type: text, at: timestamp, order_id: text, branch: text, customer_id: text, name: text,
       born: {type: date, format: "%d.%m.%Y"}, address: text, amount: integer}
    types:
      placed: {required: [branch, customer_id, name, born, amount]}
      shipped: {required: [address]}
  parcels:
    files: ["parcels-*"]
    entity: parcel_id
    calendar: none
    fields:
      {parcel_id: text, customer_id: text, signer: {type: text, optional: true}, packed_at: timestamp,
       signed_at: {type: timestamp, optional: true}}
    times:
      packed: {at: packed_at, required: [customer_id]}
      signed: {at: signed_at, optional: [signer]}
  accounts:
    kind: changes
    files: ["accounts-*"]
    entity: id
    calendar: none
    fields: {id: text, phone: text, points: integer}
  crm: {kind: dumps, files: ["crm-*"], carry_forward_days: 30}
tables:
  orders:
    grain: one order
    key: order_id
    scope: {branch: branch}
    sql: >
      SELECT order_id, max(branch) AS branch, max(customer_id) AS customer_id, max(name) AS name, max(born) AS born,
             max(address) AS address, max(amount) AS amount
      FROM events GROUP BY order_id
    columns:
      {order_id: text, branch: text, customer_id: text, name: text, born: date,
       address: {type: text, nullable: true}, amount: integer}
  shouts:
    grain: one name
    key: shout
    scope: public
    sql: SELECT upper(name) AS shout, sum(amount)::BIGINT AS amount FROM orders GROUP BY 1
    columns: {shout: text, amount: integer}
  signatures:
    grain: one signed parcel
    key: parcel_id
    scope: public
    sql: SELECT parcel_id, signer FROM parcels WHERE type = 'signed'
    columns: {parcel_id: text, signer: text}
  accounts:
    {source: accounts, grain: one account, key: id, scope: public,
     columns: {id: text, phone: text, points: integer}}
  people: {source: crm, grain: one person, key: id, scope: public, columns: {id: text, email: text}}
rules:
  emails_have_an_at: {description: An email has an @, table: people, check: "email LIKE '%@%'"}
"""
SUBJECTS = """
subjects:
  customer:
    events: {id: customer_id, personal: [name, born, address]}
    parcels: {id: customer_id, personal: signer}
    accounts: {id: id, personal: phone}
    crm.people: {id: id, personal: email}
"""
HEADER = "event_id,type,at,order_id,branch,customer_id,name,born,address,amount\n"
FIRST = [
    "e1,placed,2025-03-01T10:00:00Z,o1,A,C1, Zoë Canary ,17.05.1931,,10",
    "e2,placed,2025-03-01T11:00:00Z,o2,A,C2,Bob Stays,01.01.1980,,20",
    *(f"f{n},placed,2025-03-01T12:00:00Z,p{n},B,D{n},Other {n},01.01.1980,,1" for n in range(20)),
]
SECOND = [
    "e3,shipped,2025-03-02T10:00:00Z,o1,,,,,1 Canary Lane,",
    "e4,shipped,2025-03-02T10:00:00Z,o2,,,,,2 Stays Street,",
    "e5,placed,2025-03-02T11:00:00Z,o3,B,C1,Canary Mistyped,17.05.1931,,999",
]
TOTAL = "SELECT customer_id, sum(amount) FROM orders WHERE customer_id LIKE 'C%' GROUP BY 1 ORDER BY 1"
NAMES = "SELECT name FROM orders WHERE order_id = 'o1'"
CANARIES = ("canary", "1931")
DAY_2, DAY_3 = "2025-03-02", "2025-03-03"
THROUGH = {"complete_through": "2025-03-05"}


def events(project, name, rows):
    return write(project, f"events-{name}.csv", HEADER + "".join(f"{row}\n" for row in rows))


def change(op, id, phone, number):
    source = {"db": "shop", "table": "accounts", "ts_ms": 1740808800000 + number, "lsn": number}
    after = {"id": id, "phone": phone, "points": number}
    return json.dumps({"op": op, "before": None, "after": after, "source": source}) + "\n"


def deliver_others(project, suffix=""):
    parcels = (
        "parcel_id,customer_id,signer,packed_at,signed_at\n"
        "P1,C1,Z. Canary,2025-03-01T13:00:00Z,2025-03-01T14:00:00Z\n"
        "P2,C2,B. Stays,2025-03-01T13:00:00Z,2025-03-01T14:00:00Z\n"
        "P3,C1,Canary in advance,2025-03-01T13:00:00Z,\n"
    )
    changes = change("c", "C1", "0800-CANARY", 1) + change("c", "C2", "0800-STAYS", 2)
    changes += change("u", "C1", "0900-CANARY", 3)
    database = project.folder / f"crm-{suffix}1.sqlite"
    with closing(sqlite3.connect(database)) as crm, crm:
        crm.execute("CREATE TABLE people (id TEXT PRIMARY KEY, email TEXT NOT NULL)")
        crm.execute("INSERT INTO people VALUES ('C1', 'canary@example.com'), ('C2', 'stays@example.com')")
    # Other bytes with the same rows.
    ending = "\r\n" if suffix else "\n"
    return [
        *project.ingest(write(project, f"parcels-{suffix}1.csv", parcels.replace("\n", ending)), **THROUGH),
        *project.ingest(
            write(project, f"accounts-{suffix}1.jsonl", changes.replace("\n", ending)), **THROUGH
        ),
        *project.ingest(database, as_of=DAY_2),
    ]


def fill(project):
    """Leave the canaries in every place that can hold a value. Return the ids of some requests."""
    deliver_others(project)
    project.ingest(events(project, "1", FIRST), events(project, "for-Zoë-Canary", SECOND), **THROUGH)
    project.build(DAY_2)
    project.build(DAY_3)
    project.retract("e5", reason="Zoë Canary says that she never ordered this")
    project.build(DAY_3)
    with refused("file_rejected"):
        bad = [
            "e6,placed,2025-03-04T11:00:00Z,o4,B,C1,Canary Refused,17.05.1931,,lots",
            "e7,placed,2025-03-04T11:00:00Z,o5,B,,Zoë Canary,01.01.1980,,5",
        ]
        project.ingest(events(project, "bad", bad))
    project.dismiss("events-bad.csv", reason="a test")
    asked = {
        "total": project.query(TOTAL, user="owner"),
        "names": project.query(NAMES, user="owner"),
        "old": project.query(NAMES, user="owner", cutoff=DAY_2),
        "series": project.query(NAMES, user="owner", cutoffs=[DAY_2, DAY_3]),
        "literal": project.query("SELECT count(*) FROM orders WHERE name = 'Zoë Canary'", user="owner"),
        "bound": project.query(
            "SELECT id FROM people WHERE email = :email", user="owner", params={"email": "canary@example.com"}
        ),
        "other": project.query("SELECT count(*) FROM orders WHERE name = 'Bob Stays'", user="owner"),
    }
    assert [each.error for each in asked.values()] == [None] * len(asked)
    project.query("SELECT canary@example.com", user="owner")
    project.mark_wrong(asked["names"].query_id, user="owner", comment="She is ZOË CANARY,\n1 Canary Lane")
    assert project.prune(apply=True, keep_cutoffs=1).pruned == ["shop-20250302-utc-v1"]
    return {name: each.query_id for name, each in asked.items()}


def holders(contents, canaries=CANARIES):
    """Name the files, given as (name, bytes), that have a canary, whether plainly or in Parquet."""
    found = []
    for name, content in contents:
        text = content.decode(errors="replace")
        if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
            text += str(pq.ParquetFile(io.BytesIO(content)).read().to_pylist())
        # A year could be part of any digest.
        if any(form in text.lower() for each in canaries for form in _forms(each)):
            found.append(str(name))
    return found


def _forms(canary):
    return (f"05.{canary}", f"{canary}-05", f"({canary}, ") if canary.isdecimal() else (canary,)


def in_state(project, canaries=CANARIES):
    files = (path for path in project.state.rglob("*") if path.is_file())
    return holders(((path.relative_to(project.state), path.read_bytes()) for path in files), canaries)


def assert_sound(project):
    assert project.verify(rebuild=True).problems == []
    assert project.audit.verify().problems == []
