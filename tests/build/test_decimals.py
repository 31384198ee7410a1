"""Decimals keep their digits from a file or a dump to the extract."""

import random
import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest

from snapshot_builder.spec.errors import StillframeError
from tests.projects import refused

CONTRACT = """
name: shop
time_zone: UTC
daily_cutoff: "00:00"
scope: []
sources:
  sales:
    time: at
    id: id
    calendar: none
    fields: {id: integer, at: timestamp, amount: {type: decimal, scale: SCALE, optional: true}}
tables:
  sold:
    grain: one sale
    key: [id]
    sql: SELECT id, VALUE AS amount FROM sales
    columns: {id: integer, amount: {type: decimal, scale: SCALE, nullable: true}}
"""
POLICY = 'roles: {all: {tables: "*"}}\nusers: {owner: {role: all, grants: [{}]}}'


@pytest.fixture
def shop(make_project, tmp_path):
    def make(amounts, scale=2, value="amount"):
        project = make_project(CONTRACT.replace("SCALE", str(scale)).replace("VALUE", value), POLICY)
        lines = [f"{at},2026-01-01T00:00:00Z,{amount}\n" for at, amount in enumerate(amounts)]
        (tmp_path / "sales.csv").write_text("".join(["id,at,amount\n", *lines]))
        project.ingest(tmp_path / "sales.csv", complete_through="2026-01-02")
        return project

    return make


@pytest.mark.parametrize("scale", [0, 2, 7, 15])
def test_an_extract_holds_the_nearest_double(shop, tmp_path, scale):
    chance = random.Random(scale)
    units = [10**15 - 1, 1 - 10**15, 0, 1] + [chance.randrange(-(10**n), 10**n) for n in list(range(15)) * 40]
    amounts = [f"{Decimal(each).scaleb(-scale):f}" for each in units]
    project = shop([*amounts, ""], scale)
    project.build("2026-01-02")
    project.extract(out=tmp_path / "out.sqlite", user="owner")
    with closing(sqlite3.connect(tmp_path / "out.sqlite")) as extract:
        found = [amount for (amount,) in extract.execute("SELECT amount FROM sold ORDER BY id")]
    assert found == [*map(float, amounts), None]


def test_spellings(shop):
    project = shop(["+5", ".5", "-.25", "007.10", "-0.00"])
    project.build("2026-01-02")
    rows = project.query("SELECT amount FROM sold ORDER BY id", user="owner").rows
    assert [float(amount) for (amount,) in rows] == [5, 0.5, -0.25, 7.1, 0]


@pytest.mark.parametrize(
    ("amount", "said"),
    [("1.005", "at most 2 decimal places"), ("10000000000000", "13 digits before the point")],
)
def test_a_value_is_never_rounded(shop, amount, said):
    with refused("file_rejected", said):
        shop(["1.00", amount])


@pytest.mark.parametrize(
    ("value", "said"),
    [
        ("amount * 1.19", "write ::DECIMAL(15,2)"),
        ("amount / 2", "returns amount as DOUBLE"),
        ("amount::DECIMAL(38, 2) * 10000000000000", "13 digits before the point"),
    ],
)
def test_a_table_never_rounds(shop, value, said):
    project = shop(["1.05"], value=value)
    with pytest.raises(StillframeError) as refusal:
        project.build("2026-01-02")
    assert said in refusal.value.message
