"""Cutoffs that are wound back from one dump equal the past as it was."""

import csv
import random
import sqlite3
from collections import Counter
from contextlib import closing
from copy import deepcopy
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
import yaml

from stillframe.cli.main import run
from stillframe.project import Project
from tests.past.rentals import database
from tests.places import public_data
from tests.projects import edit, rows_of, write

START, REGIONS = datetime(2024, 3, 20, tzinfo=UTC), ["north", "south", "east"]
NORTHWIND = '{appears: OrderDate, known_from: {ShippedDate: ShippedDate}, fixed: "*"}'
TABLES = """
customers:
  scope: {region: region}
  history: {appears: joined, fixed: [region]}
  columns: {id: integer, region: text, joined: TIME, tier: integer}
couriers:
  scope: {region: {children: orders.courier}}
  history: timeless
  columns: {id: integer}
orders:
  scope: {region: {parent: customer}}
  references: {customer: {table: customers, columns: customer_id}, courier: {table: couriers, columns: courier_id}}
  history: {appears: placed, known_from: {courier_id: shipped}, fixed: "*"}
  columns:
    id: integer
    customer_id: integer
    placed: TIME
    shipped: {type: TIME, nullable: true}
    courier_id: {type: integer, nullable: true}
items:
  scope: {region: {parent: order}}
  references: {order: {table: orders, columns: order_id}}
  history: {appears: {parent: order}, fixed: [price]}
  columns: {id: integer, order_id: integer, price: integer}
extras:
  scope: {region: {parent: item}}
  references: {item: {table: items, columns: item_id}}
  history: {appears: {parent: item}}
  columns: {id: integer, item_id: integer}
"""
BACKLOG = {
    "grain": "one region",
    "scope": {"region": "region"},
    "sql": "SELECT region, sum(price) AS price FROM items JOIN orders o ON o.id = order_id "
    "JOIN customers c ON c.id = customer_id WHERE shipped IS NULL GROUP BY ALL",
    "columns": {"region": "text", "price": "integer"},
}


def simulate(chance, cutoffs, stamp):
    """Run a shop forwards. Return a copy of its rows at each cutoff, and its rows at the end."""
    rows = {"customers": [], "couriers": [[0], [1], [2]], "orders": [], "items": [], "extras": []}
    near = [each + timedelta(seconds=step) for each in cutoffs for step in (-1, 0, 0)]
    instants = [START + timedelta(seconds=chance.randrange(20 * 86_400)) for _ in range(90)]
    past = {}
    for instant in sorted([*near, *instants]):
        past |= {each: deepcopy(rows) for each in cutoffs if each <= instant and each not in past}
        customers, orders, luck = rows["customers"], rows["orders"], chance.random()
        if luck < 0.15 or not customers:
            customers.append([len(customers), chance.choice(REGIONS), stamp(instant), 0])
        elif luck < 0.25:
            chance.choice(customers)[3] += 1
        elif luck < 0.55 and (waiting := [each for each in orders if each[3] is None]):
            chance.choice(waiting)[3:] = stamp(instant), chance.randrange(3)
        else:
            orders.append([len(orders), chance.choice(customers)[0], stamp(instant), None, None])
            for _ in range(chance.randrange(3)):
                rows["items"].append([len(rows["items"]), orders[-1][0], chance.randrange(100)])
                rows["extras"] += [[len(rows["extras"]), rows["items"][-1][0]]] * chance.randrange(2)
    return past, rows


def granted(rows, regions):
    customers = {id: row[0] for id, *row in rows["customers"] if regions == "*" or row[0] in regions}
    orders = {row[0]: row for row in rows["orders"] if row[1] in customers}
    items = {row[0]: row for row in rows["items"] if row[1] in orders}
    backlog = Counter()
    for _, order, price in items.values():
        backlog.update({customers[orders[order][1]]: price} if orders[order][3] is None else {})
    used = {row[4] for row in orders.values()}
    return {
        "SELECT id, region, joined FROM customers": [
            row[:3] for row in rows["customers"] if row[0] in customers
        ],
        "SELECT * FROM couriers": [row for row in rows["couriers"] if regions == "*" or row[0] in used],
        "SELECT * FROM orders": list(orders.values()),
        "SELECT * FROM items": list(items.values()),
        "SELECT * FROM extras": [row for row in rows["extras"] if row[1] in items],
        "SELECT * FROM backlog": sorted(map(list, backlog.items())),
    }


def write_csv(project, name, header, rows):
    with write(project, f"inbox/{name}.csv", "").open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def as_file_sources(tables):
    """Give each table a source of its own."""
    sources = {}
    for name, table in tables.items():
        columns = {
            n: each if isinstance(each, dict) else {"type": each} for n, each in table["columns"].items()
        }
        fields = {
            n: {"type": each["type"], "optional": each.get("nullable", False)} for n, each in columns.items()
        }
        sources[name], table["source"] = {"kind": "dumps", "files": f"{name}.csv", "fields": fields}, name
    return sources


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.heavy) for n in range(1, 12))])
def test_a_simulated_shop(make_project, seed):
    chance, kind = random.Random(seed), ["text", "timestamp", "date"][seed % 3]
    zone = ZoneInfo(chance.choice(["Europe/Berlin", "America/New_York", "Asia/Kolkata"]))
    days = [datetime(2024, 3, 21, tzinfo=zone) + timedelta(days=day) for day in chance.sample(range(18), 2)]
    cutoffs = [
        day.astimezone(UTC) + timedelta(hours=0 if kind == "date" else chance.choice([0, 9])) for day in days
    ]

    def stamp(instant):
        forms = {"text": chance.choice(["%F %T", "%FT%T.000"]), "date": "%F", "timestamp": "%FT%TZ"}
        return instant.astimezone(UTC if kind == "timestamp" else zone).strftime(forms[kind])

    past, present = simulate(chance, cutoffs, stamp)
    tables = yaml.safe_load(TABLES.replace("TIME", kind))
    for table in tables.values():
        table |= {"grain": "one row", "key": "id", "source": "db"}
    grants = {"owner": "*", "some": chance.sample(REGIONS, chance.randint(1, 2))}
    users = {name: {"role": "all", "grants": [{"region": each}]} for name, each in grants.items()}
    contract = {"name": "shop", "time_zone": zone.key, "daily_cutoff": "00:00", "scope": ["region"]}
    sources = as_file_sources(tables) if seed % 2 else {"db": {"kind": "dumps"}}
    project = make_project(
        contract | {"sources": sources, "tables": tables | {"backlog": BACKLOG}},
        {"roles": {"all": {"tables": "*"}}, "users": users},
    )
    for name, rows in present.items() if seed % 2 else ():
        write_csv(project, name, list(tables[name]["columns"]), rows)
    dumped = project.folder / "inbox" if seed % 2 else database(project.folder / "shop.db", tables, present)
    project.ingest(dumped, as_of="2024-05-01")
    for cutoff in cutoffs:
        project.build(cutoff)
        for user, regions in grants.items():
            for sql, expected in granted(past[cutoff], regions).items():
                assert sorted(rows_of(project, sql, user, cutoff=cutoff)) == expected, (sql, user, cutoff)


def northwind_orders():
    original = public_data("northwind") / "northwind.sqlite"
    with closing(sqlite3.connect(f"{original.as_uri()}?mode=ro", uri=True)) as connection:
        return original, connection.execute("SELECT OrderID, OrderDate, ShippedDate FROM Orders").fetchall()


def assert_unshipped_at_month_ends(project, orders):
    for day in (str(date(1997 + month // 12, month % 12 + 1, 1)) for month in range(1, 13)):
        project.build(day)
        expected = [[id] for id, placed, shipped in orders if placed[:10] < day <= (shipped or "9999")[:10]]
        assert expected
        sql = "SELECT OrderID FROM Orders WHERE ShippedDate IS NULL ORDER BY 1"
        assert rows_of(project, sql, cutoff=day) == sorted(expected)


@pytest.mark.heavy
def test_northwind_as_a_drafted_database(tmp_path):
    original, orders = northwind_orders()
    assert run(["init", str(tmp_path / "northwind"), "--from", str(original)]) == 0
    with Project(tmp_path / "northwind") as project:
        edit(project, "dataset.yaml", "\n  Orders:\n", f"\n  Orders:\n    history: {NORTHWIND}\n")
        assert_unshipped_at_month_ends(project, orders)


@pytest.mark.heavy
def test_northwind_as_a_dumped_file(make_project):
    _, orders = northwind_orders()
    columns = {"OrderID": "integer", "OrderDate": "text", "ShippedDate": {"type": "text", "nullable": True}}
    tables = {"Orders": {"grain": "one order", "history": yaml.safe_load(NORTHWIND), "columns": columns}}
    contract = {"name": "northwind", "time_zone": "America/Los_Angeles", "daily_cutoff": "00:00", "scope": []}
    project = make_project(contract | {"sources": as_file_sources(tables), "tables": tables})
    write_csv(project, "Orders", list(columns), orders)
    project.ingest(project.folder / "inbox", as_of=datetime.now(UTC).replace(microsecond=0))
    assert_unshipped_at_month_ends(project, orders)
