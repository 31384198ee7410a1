"""A video shop's database of current rows."""

import sqlite3
from contextlib import closing
from copy import deepcopy

import yaml

from tests.projects import write

DUMPED, MARCH = "2024-06-01T00:00:00Z", "2024-03-01"
OPEN = "SELECT id FROM rentals WHERE returned_at IS NULL ORDER BY id"
CONTRACT = yaml.safe_load("""
name: shop
time_zone: Europe/Berlin
daily_cutoff: "00:00"
scope: [store]
sources:
  db: {kind: dumps}
tables:
  customers:
    grain: one customer
    source: db
    key: id
    scope: {store: store}
    history: {appears: joined_at, fixed: [store]}
    columns: {id: integer, store: text, tier: {type: text, show_values: true}, joined_at: text}
  rentals:
    grain: one rental
    source: db
    key: id
    scope: {store: {parent: customer}}
    references: {customer: {table: customers, columns: customer_id}}
    indexes: [[status], [returned_at]]
    history: {appears: rented_at, known_from: {returned_at: returned_at, fee: returned_at}, fixed: [customer_id]}
    columns:
      id: integer
      customer_id: integer
      rented_at: {type: text, nullable: true}
      returned_at: {type: text, nullable: true}
      fee: integer
      status: text
  films:
    grain: one film
    source: db
    scope: public
    columns: {title: text}
""")
POLICY = """
roles:
  all: {tables: "*", audit: true}
  desk: {tables: {rentals: [id, returned_at]}}
users:
  owner: {role: all, grants: [{store: "*"}]}
  north: {role: all, grants: [{store: N}]}
  desk: {role: desk, grants: [{store: N}]}
"""
ROWS = {
    "customers": [
        (1, "N", "gold", "2024-01-01"),
        (2, "S", "basic", "2024-01-05"),
        (3, "N", "new", "2024-04-01"),
    ],
    "rentals": [
        (1, 1, "2024-02-01 10:00:00", "2024-02-10 10:00:00", 3, "closed"),
        (2, 1, "2024-02-20 10:00:00", "2024-03-05 10:00:00", 900, "closed"),
        (3, 2, "2024-02-29 23:59:59.999", None, 0, "lost"),
        (4, 3, "2024-04-02 10:00:00", None, 0, "open"),
    ],
    "films": [("Heat",)],
}


def contract(**changes):
    """Each keyword is a path into the contract, with __ between its keys. None removes a key."""
    changed = deepcopy(CONTRACT)
    for path, value in changes.items():
        *parents, last = path.split("__")
        holder = changed
        for key in parents:
            holder = holder.setdefault(key, {})
        holder[last] = value
        if value is None:
            del holder[last]
    return changed


def amend(project, **changes):
    write(project, "dataset.yaml", yaml.safe_dump(contract(**changes), sort_keys=False))


def database(path, tables, rows):
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as connection, connection:
        for name, values in rows.items():
            columns = tables[name]["columns"]
            connection.execute(f"CREATE TABLE {name} ({', '.join(columns)})")
            connection.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(columns))})", values)
    return path


def dump(project, as_of=DUMPED, *, rentals=ROWS["rentals"], customers=ROWS["customers"], **options):
    rows = ROWS | {"rentals": rentals, "customers": customers}
    return project.ingest(
        database(project.folder / "shop.sqlite", CONTRACT["tables"], rows), as_of=as_of, **options
    )


def unknown(project, sql, user="owner", cutoff=MARCH):
    """Return the message of a query that reads what is not known."""
    result = project.query(sql, user=user, cutoff=cutoff)
    assert (result.outcome, result.error and result.error.code) == ("missing_data", "not_known"), result
    return result.error.message
