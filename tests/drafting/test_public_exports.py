"""From real exports, one command and a few edited lines give a scoped, exact answer."""

import csv
import difflib
import re
import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest

import stillframe
from tests.drafting.exports import export
from tests.places import public_data
from tests.projects import rows_of

pytestmark = pytest.mark.heavy


def scoped(cli, folder, origin, value, tables, *options):
    """Draft a project, take the proposed scope and history of some tables, and add the user ann."""
    assert cli(None, "init", folder, "--from", origin, *options)[0] == 0
    paths = folder / "dataset.yaml", folder / "policy.yaml"
    contract, policy = before = [path.read_text() for path in paths]
    contract = contract.replace("scope: []", "scope: [customer_id]")
    for table in tables:
        proposal = (
            rf"(\n  {table}:\n    )scope: restricted(\n    # Or in its place: (.*)\n    )(?:# (?=history))?"
        )
        contract, count = re.subn(proposal, r"\1\3\2", contract)
        assert count == 1
    policy = policy.replace("[{}]", '[{customer_id: "*"}]').replace("# ann", "ann").replace("VALUE", value)
    changes = difflib.ndiff("".join(before).splitlines(), (contract + policy).splitlines())
    assert sum(line.startswith("+") for line in changes) <= 10
    for path, text in zip(paths, (contract, policy), strict=True):
        path.write_text(text)
    assert cli(folder, "build")[0] == 0
    return stillframe.open(folder)


def exact(project, sql, **options):
    ((value,),) = rows_of(project, sql, "ann", **options)
    return Decimal(str(value))


def original(path, sql):
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as connection:
        return [[Decimal(str(value)) for value in row] for row in connection.execute(sql)]


def test_a_wholesalers_daily_files(tmp_path, cli):
    folder = public_data("online-retail")
    lines = [line for path in folder.iterdir() for line in csv.DictReader(path.read_text().splitlines())]
    zone = "--time-zone", "Europe/London"
    with scoped(cli, tmp_path / "retail", folder, "17850", ["online_retail"], *zone) as project:
        assert rows_of(project, "SELECT count(*) FROM online_retail") == [[len(lines)]]
        project.build("2010-12-02")
        for cutoff in ("2010-12-02", "2010-12-24"):
            own = (x for x in lines if x["CustomerID"] == "17850.0" and x["InvoiceDate"] < cutoff)
            expected = sum(int(x["Quantity"]) * Decimal(x["UnitPrice"]) for x in own)
            assert (
                exact(project, "SELECT sum(Quantity * UnitPrice) FROM online_retail", cutoff=cutoff)
                == expected
            )


@pytest.mark.parametrize("format", ["csv", "xlsx"])
def test_northwind(tmp_path, cli, format):
    database = public_data("northwind") / "northwind.sqlite"
    folder = export(database, tmp_path / "exports", format)
    lines = """SELECT UnitPrice, Quantity, Discount FROM "Order Details" JOIN Orders USING (OrderID)
        WHERE CustomerID = 'SAVEA' AND OrderDate < '1997-07-01'"""
    expected = sum(price * count * (1 - off) for price, count, off in original(database, lines))
    assert expected
    with scoped(cli, tmp_path / "shop", folder, "SAVEA", ["Orders", "Order Details"]) as project:
        project.build("1997-07-01")
        sales = 'SELECT sum(UnitPrice * Quantity * (1 - Discount)) FROM "Order Details"'
        assert exact(project, sales, cutoff="1997-07-01") == expected


@pytest.mark.parametrize("format", ["csv", "xlsx"])
def test_chinook(tmp_path, cli, format):
    database = public_data("chinook") / "chinook.sqlite"
    folder = export(database, tmp_path / "exports", format)
    expected = sum(total for (total,) in original(database, "SELECT Total FROM Invoice WHERE CustomerId = 5"))
    with scoped(cli, tmp_path / "store", folder, "5", ["Customer", "Invoice", "InvoiceLine"]) as project:
        assert exact(project, "SELECT sum(Total) FROM Invoice") == expected
        assert exact(project, "SELECT sum(UnitPrice * Quantity) FROM InvoiceLine") == expected
        assert project.contract().tables["PlaylistTrack"].key == ("PlaylistId", "TrackId")
