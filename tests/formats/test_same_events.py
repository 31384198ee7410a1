import csv
import gzip
import json
import sqlite3
from contextlib import closing
from datetime import datetime
from zoneinfo import ZoneInfo

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.formats.reading import read, utc
from tests.places import public_data
from tests.projects import EVENTS, HEADER, edit, example_events, refused, write

FIELDS = HEADER.split(",")


def typed_events(time=str):
    def typed(name, text):
        return time(text) if name.endswith("_at") else int(text) if text.isdigit() else text

    return [
        {name: typed(name, text) if text else None for name, text in row.items()} for row in example_events()
    ]


def as_json_lines(path):
    text = "".join(
        json.dumps({k: v for k, v in row.items() if v is not None}) + "\r\n" for row in typed_events()
    )
    path.write_bytes(
        gzip.compress(text.encode()) if path.suffix.lower() == ".gz" else text.encode("utf-8-sig")
    )


def as_parquet(path):
    pq.write_table(pa.Table.from_pylist(typed_events(datetime.fromisoformat)), path, row_group_size=5)


def as_workbook(path):
    def shanghai(text):
        return datetime.fromisoformat(text).astimezone(ZoneInfo("Asia/Shanghai")).replace(tzinfo=None)

    book = openpyxl.Workbook()
    for row in (["Orders"], [], FIELDS, [], *(list(event.values()) for event in typed_events(shanghai))):
        book.active.append(row)
    book.create_sheet("Empty")
    book.save(path)


def as_sqlite(path):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"CREATE TABLE events ({HEADER})")
        database.executemany(f"INSERT INTO events VALUES (:{', :'.join(FIELDS)})", typed_events())


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.jsonl", as_json_lines),
        ("a.NDJSON.GZ", as_json_lines),
        ("a.parquet", as_parquet),
        ("a.xlsx", as_workbook),
        ("a?#.db", as_sqlite),
    ],
)
def test_an_event_has_the_same_content_in_every_format(name, save, orders):
    for field in ("occurred_at", "promised_at"):
        edit(
            orders,
            "dataset.yaml",
            f"{field}: timestamp",
            f"{field}: {{type: timestamp, zone: Asia/Shanghai}}",
        )
    save(orders.folder / name)
    assert orders.ingest(orders.folder / name)[0].new_events == 28
    # Any value that was read differently would conflict with the original.
    assert orders.ingest(EVENTS)[0].new_events == 0


@pytest.mark.parametrize(
    ("name", "save", "told"),
    [
        ("a.csv", as_json_lines, "*.jsonl"),
        ("a.txt", as_parquet, "*.parquet"),
        ("a.csv", as_workbook, "*.xlsx"),
        ("a.parquet", as_sqlite, "*.sqlite"),
        ("a.csv", lambda path: path.write_bytes(gzip.compress(b"a")), ".gz"),
        ("a.json", lambda path: path.write_text(json.dumps(typed_events())), "one object on each line"),
        ("a.jsonl", lambda path: path.write_text(HEADER), "*.csv"),
    ],
)
def test_content_of_another_format_is_named(name, save, told, orders):
    save(orders.folder / name)
    with refused("file_rejected", "wrong_format", told):
        orders.ingest(orders.folder / name)


@pytest.mark.parametrize(
    ("name", "save"), [("a.parquet", as_parquet), ("a.xlsx", as_workbook), ("a.db", as_sqlite)]
)
def test_a_file_cut_short_is_refused(name, save, orders):
    save(path := orders.folder / name)
    with refused("file_rejected", "damaged_file"):
        orders.ingest(write(orders, name, path.read_bytes()[: path.stat().st_size // 2]))


def test_csv_spectrum_reads_right():
    files = sorted(public_data("csv-spectrum").glob("csvs/*.csv"))
    assert len(files) == 11
    for path in files:
        expected = json.loads((path.parent.parent / "json" / f"{path.stem}.json").read_text(encoding="utf-8"))
        fields = {name: {"type": "text", "optional": True, "trim": False} for name in expected[0]}
        assert list(read(path, fields).values()) == [
            tuple(v or None for v in row.values()) for row in expected
        ]


def test_northwinds_orders_are_read_from_their_table():
    path = public_data("northwind") / "northwind.sqlite"
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as database:
        names = [column[0] for column in database.execute("SELECT * FROM Orders").description]
        orders = database.execute("SELECT OrderID, ShippedDate, round(Freight * 100) FROM Orders").fetchall()
    fields = {
        "order_id": "integer",
        "shipped_date": {"type": "timestamp", "format": "iso8601", "zone": "UTC", "optional": True},
        "freight": {"type": "integer", "scale": 2},
    }
    drop = set(names) - {"OrderID", "ShippedDate", "Freight"}
    assert read(path, fields, drop=drop) == {None: "several_tables"}
    assert list(read(path, fields, drop=drop, table="orders").values()) == [
        (number, shipped and utc(shipped), cents) for number, shipped, cents in orders
    ]


def test_headers_run_together_unless_that_confuses_two_names(tmp_path):
    path = tmp_path / "a.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([["InvoiceNo", "ab c", "a bc"], [1, 2, 3]])
    assert read(path, dict.fromkeys(["invoice_no", "a_bc", "ab_c"], "integer")) == {2: (1, 3, 2)}
    path.write_text("abc,a_bc,ab_c\n1,2,3\n")
    assert read(path, dict.fromkeys(["a_bc", "ab_c"], "integer")) == {1: "unknown_column"}
