"""A real wholesaler's files, with a contract and a policy alone."""

import csv
from decimal import Decimal

from tests.places import public_data
from tests.projects import refused, rows_of

CONTRACT = """
name: retail
time_zone: Europe/London
daily_cutoff: "00:00"
scope: [country]
sources:
  sales:
    time: sold_at
    entity: [invoice]
    delivery: {replace: [day]}
    calendar: {every: day, first: 2010-12-01, skip: [saturday]}
    drop: [Description]
    fields:
      invoice: {type: text, header: InvoiceNo}
      stock_code: {type: text, header: StockCode}
      quantity: integer
      sold_at: {type: timestamp, header: InvoiceDate, format: "%Y-%m-%d %H:%M:%S", zone: Europe/London}
      unit_pence: {type: integer, header: UnitPrice, scale: 2}
      customer_id: {type: integer, header: CustomerID, optional: true}
      country: text
tables:
  invoice_lines:
    grain: one line of an invoice
    sql: SELECT * FROM sales
    scope: {country: country}
    columns:
      invoice: text
      stock_code: text
      quantity: {type: integer, unit: units, measure: true}
      sold_at: timestamp
      unit_pence: {type: integer, unit: pence/units}
      customer_id: {type: integer, null_means: The buyer is not known.}
      country: text
"""
POLICY = """
roles: {analyst: {tables: "*"}}
users:
  germany: {role: analyst, grants: [{country: Germany}]}
  everyone: {role: analyst, grants: [{country: "*"}]}
"""
CUTOFF = "2010-12-15T00:00:00Z"
TOTALS = (
    "SELECT count(*), count(DISTINCT invoice), sum(quantity), sum(quantity * unit_pence) FROM invoice_lines"
)


def test_germany_gets_the_known_answer_and_all_lines_add_up(make_project):
    folder, project = public_data("online-retail"), make_project(CONTRACT, POLICY)
    project.ingest(folder)
    project.build(CUTOFF)
    assert rows_of(project, TOTALS, "germany") == [[315, 26, 3645, 781869]]

    project.build("2010-12-17")
    lines = [
        line
        for path in folder.glob("*.csv")
        for line in csv.DictReader(path.read_text().splitlines())
        if line["InvoiceDate"] < "2010-12-17"
    ]
    units = sum(int(line["Quantity"]) for line in lines)
    pence = sum(int(line["Quantity"]) * Decimal(line["UnitPrice"]) * 100 for line in lines)
    assert rows_of(project, TOTALS, "everyone") == [
        [len(lines), len({x["InvoiceNo"] for x in lines}), units, pence]
    ]


def test_the_build_is_refused_without_one_day(make_project):
    project = make_project(CONTRACT, POLICY)
    project.ingest(
        *(path for path in public_data("online-retail").glob("*.csv") if path.stem != "2010-12-05")
    )
    with refused("missing_period", "2010-12-05"):
        project.build(CUTOFF)
