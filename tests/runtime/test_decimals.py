"""Decimals and times without a zone, from a drafted database to each form of a result."""

import csv
import json
from decimal import Decimal as D

import pyarrow.parquet as pq
import pytest

import stillframe
from query_runtime.request import Selection
from stillframe.cli.main import run
from stillframe.exports import export
from stillframe.from_database import start_from_database
from stillframe.service.listings import catalog
from tests.databases.originals import run_in_sqlite
from tests.projects import rows_of

SHOP = """
CREATE TABLE invoices (id INTEGER PRIMARY KEY, amount NUMERIC(12, 2), issued DATETIME);
INSERT INTO invoices VALUES (1, 0.30, '2025-01-31 23:30:00'), (2, 3.30, '2025-02-01 00:00:00');
CREATE TABLE payments (id INTEGER PRIMARY KEY, invoice INTEGER REFERENCES invoices, paid NUMERIC(12, 2));
INSERT INTO payments VALUES (1, 1, 0.10), (2, 1, 0.20), (3, 2, 1.10), (4, 2, 2.20);
CREATE TABLE large (id INTEGER PRIMARY KEY, amount MONEY);
INSERT INTO large VALUES (1, 9999999999999.99), (2, 9999999999999.98)
"""
LONG = "SELECT sum(amount * 1.01) AS total, 0.10 + 0.20 AS small FROM large"
LONG_TOTAL = (D("9999999999999.99") + D("9999999999999.98")) * D("1.01")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decimals")
    start_from_database(folder / "shop", run_in_sqlite(folder / "shop.sqlite", SHOP), time_zone="Asia/Tokyo")
    with stillframe.open(folder / "shop") as project:
        yield project


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        (
            "SELECT id FROM invoices i WHERE amount <> (SELECT sum(paid) FROM payments WHERE invoice = i.id)",
            [],
        ),
        ("SELECT sum(paid) AS s FROM payments GROUP BY invoice HAVING s = 0.3", [[D("0.30")]]),
        (
            "SELECT amount || '', CAST(amount - 0.07 AS TEXT), json_object('a', 0.00000001, 'b', NULL * amount) "
            "FROM large WHERE id = 1",
            [["9999999999999.99", "9999999999999.92", '{"a":0.00000001,"b":null}']],
        ),
        ("SELECT group_concat(DISTINCT paid ORDER BY paid) FROM payments WHERE id < 3", [["0.10,0.20"]]),
        ("SELECT total(paid), sum(paid) FROM payments WHERE id > 9", [[D("0.00"), None]]),
        (
            "SELECT round(amount * 3.35, 2), round(-amount * 5) FROM invoices WHERE id = 1",
            [[D("1.01"), D("-2")]],
        ),
        ("SELECT amount / 0.1, coalesce(NULL * amount, 5) / 2 FROM invoices WHERE id = 1", [[3.0, 2.5]]),
        (
            "SELECT avg(paid), CAST(sum(paid) / 7 AS DECIMAL(9, 3)) FROM payments WHERE id < 3",
            [[0.15, D("0.043")]],
        ),
        ("SELECT CAST(paid * 100 AS INTEGER), paid - paid FROM payments WHERE id = 3", [[110, D("0.00")]]),
        (
            "WITH RECURSIVE r(n, owed) AS (SELECT 0, 0 UNION ALL SELECT n + 1, owed + paid FROM r, payments "
            "WHERE id = n + 1) SELECT owed FROM r WHERE owed = 0.3",
            [[D("0.30")]],
        ),
        (
            "SELECT local_month(issued), local_date(issued), local_week(date(issued, '+7 days')) FROM invoices",
            [["2025-01", "2025-01-31", "2025-02-03"], ["2025-02", "2025-02-01", "2025-02-03"]],
        ),
    ],
)
def test_answers(shop, sql, rows):
    assert repr(rows_of(shop, sql)) == repr(rows)


@pytest.mark.parametrize(
    ("sql", "code"),
    [
        ("SELECT sum(amount * amount) FROM large", "decimal_overflow"),
        ("SELECT count(*) FROM large HAVING sum(amount) > 0", "decimal_overflow"),
        ("SELECT id FROM invoices WHERE amount > 0.29999999999999999999", "decimal_overflow"),
        ("SELECT round(amount, id) FROM invoices", "decimal_overflow"),
        ("SELECT count(*) OVER (ORDER BY paid RANGE 0.1 PRECEDING) FROM payments", "decimal_range"),
        (
            "WITH RECURSIVE r(n, owed) AS (SELECT 0, amount FROM invoices UNION ALL "
            "SELECT n + 1, owed * 1.05 FROM r WHERE n < 3) SELECT owed FROM r",
            "decimal_overflow",
        ),
        ("SELECT local_date(datetime(:cutoff_utc)) FROM invoices", "bad_timestamp"),
    ],
)
def test_what_cannot_be_exact_is_invalid(shop, sql, code):
    result = shop.query(sql, user="owner")
    assert (result.outcome, result.error.code) == ("invalid", code)


def test_the_catalog_lists_the_scale(shop):
    column = catalog(shop, "owner", Selection()).tables["invoices"].columns["amount"]
    assert (column.type, column.scale) == ("decimal", 2)


def test_parameters_are_decimals_and_replay(shop):
    sql = "SELECT sum(paid * :rate) FROM payments WHERE paid >= :least"
    for rate, total in ((0.175, "0.61250"), (D("0.1"), "0.350"), (3, "10.50")):
        result = shop.query(sql, user="owner", params={"rate": rate, "least": 0.2})
        assert repr(result.rows) == repr([[D(total)]])
        assert shop.replay(result.query_id, user="owner").matches
    too_long = shop.query(sql, user="owner", params={"rate": 1, "least": D("0.2000000000000000000001")})
    assert too_long.error.code == "bad_parameter"


def test_every_form_has_all_digits(shop, capsys, tmp_path):
    result = shop.query(LONG, user="owner")
    assert result.rows == [[LONG_TOTAL, D("0.3")]]
    assert run(["-p", str(shop.folder), "query", LONG, "--as", "owner", "--json"]) == 0
    for text in (capsys.readouterr().out, result.model_dump_json()):
        found = json.loads(text, parse_float=D)
        assert found["rows"] == result.rows
        assert [(each["type"], each["scale"]) for each in found["columns"]] == [
            ("decimal", 4),
            ("decimal", 2),
        ]
    assert run(["-p", str(shop.folder), "query", LONG, "--as", "owner"]) == 0
    assert f"{LONG_TOTAL}   0.30" in capsys.readouterr().out
    export(result, tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == [{"total": LONG_TOTAL, "small": D("0.3")}]
    export(result, tmp_path / "out.csv")
    assert list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))[-1][:2] == [
        str(LONG_TOTAL),
        "0.30",
    ]
