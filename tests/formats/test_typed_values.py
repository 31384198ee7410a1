import json
import sqlite3
from contextlib import closing
from datetime import date
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from snapshot_builder.ingest.readers import text_files, workbook
from tests.formats.reading import read, utc, values

PENCE = {"type": "integer", "scale": 2}
LONDON = {"type": "timestamp", "format": "%d/%m/%Y %H:%M", "zone": "Europe/London"}
NOON, TWICE = utc("2025-07-01T12:00"), utc("2025-10-26T01:30")


@pytest.mark.parametrize(
    ("field", "cases"),
    [
        ("integer", {"3.0": 3, '"3"': 3, "9223372036854775807": 2**63 - 1, "9" * 30: "integer_too_large"}),
        (
            "integer",
            dict.fromkeys(["true", "1.5", "1.000", "1e3", "3.0000000000000000001"], "not_an_integer"),
        ),
        (
            "integer",
            {"9007199254740992.0": "inexact_number", "[1]": "nested_value", '1,"V":1': "repeated_key"},
        ),
        (
            PENCE | {"decimal_mark": ","},
            {"92233720368547758.07": 2**63 - 1, '"2,5"': 250, "2.555": "not_an_integer"},
        ),
        (
            "text",
            {
                "1.10": "1.10",
                '"007"': "007",
                "NaN": "not_a_number",
                '""': "missing_value",
                "null": "missing_value",
            },
        ),
        ({"type": "timestamp", "format": "epoch_ms"}, {"1751371200000": NOON}),
    ],
)
def test_json_values_are_exact(field, cases, tmp_path):
    (tmp_path / "a.jsonl").write_text("".join(f'{{"v": {text}}}\n' for text in cases))
    assert values(tmp_path / "a.jsonl", field) == list(cases.values())


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(st.text('"\\:,{}1.-e é\u2028', min_size=1), st.decimals(-(10**30), 10**30, places=9)),
        min_size=1,
    )
)
def test_json_strings_are_not_mistaken_for_numbers(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("json") / "a.jsonl"
    lines = [
        f'{{"a":{json.dumps(a, ensure_ascii=False)},"x":[-1.5,{{}}],"n":{n:f},"b":{json.dumps(a)}}}'
        for a, n in rows
    ]
    path.write_text("\n".join(lines), encoding="utf-8")
    fields = {name: {"type": "text", "trim": False} for name in "anb"}
    assert list(read(path, fields, drop="x").values()) == [(a, f"{n:f}", a) for a, n in rows]


def test_an_empty_json_file_is_not_taken_for_a_quiet_day(tmp_path):
    (tmp_path / "a.jsonl").write_text("\n")
    assert values(tmp_path / "a.jsonl", "text") == ["empty_file"]


def test_json_faults_have_physical_lines_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "_BLOCK_CHARACTERS", 12)
    path = tmp_path / "a.jsonl"
    path.write_text('{"v":1}\n\n{"v":2} {"v":3}\n' + "[" * 99_999 + '\n{}\n{"v":4}\n  \n\n\n{"w":5}')
    assert read(path, {"v": "integer"}) == {
        1: (1,),
        3: "not_json",
        4: "not_json",
        5: ("missing_value",),
        6: (4,),
        10: "unknown_column",
    }
    monkeypatch.setattr(text_files, "MAX_ROW_BYTES", 100)
    assert read(path, {"v": "integer"})[4] == "row_too_long"


@pytest.mark.parametrize(
    ("field", "column", "expected"),
    [
        ("integer", pa.array([3.0, 1.5, 2e15, 2.0**53]), [3, "not_an_integer", 2 * 10**15, "inexact_number"]),
        ("integer", pa.array([100, 2**24], pa.float32()), [100, "inexact_number"]),
        ("integer", pa.array([2**64 - 1], pa.uint64()), ["integer_too_large"]),
        ("integer", pa.array([True]), ["not_an_integer"]),
        ("real", pa.array([0.1, 1e300, 1e-300, float("nan")]), [0.1, 1e300, 1e-300, "not_a_number"]),
        (
            PENCE,
            pa.array(map(Decimal, ["0", "20.5", "1e-9"]), pa.decimal128(20, 10)),
            [0, 2050, "not_an_integer"],
        ),
        ("text", pa.array(["007"]).dictionary_encode(), ["007"]),
        ("text", pa.array([b"\xff"]), ["binary_value"]),
        ("text", pa.array([[1]]), ["nested_value"]),
        ("timestamp", pa.array([NOON]), ["not_a_timestamp"]),
        (LONDON, pa.array([NOON, TWICE]), [utc("2025-07-01T11:00"), "local_time_repeated"]),
        (
            LONDON,
            pa.array([1000, 1], pa.timestamp("ns", "Asia/Tokyo")),
            [utc("1970-01-01T00:00:00.000001"), "not_a_timestamp"],
        ),
        (
            {"type": "date", "format": "%Y%d%m"},
            pa.array([utc("2025-07-01"), NOON]),
            [date(2025, 7, 1), "not_a_date"],
        ),
        ({"type": "date", "format": "%Y%m%d"}, pa.array([20250701]), [date(2025, 7, 1)]),
    ],
)
def test_parquet_values_are_exact(field, column, expected, tmp_path):
    pq.write_table(pa.table({"v": column}), tmp_path / "a.parquet")
    assert values(tmp_path / "a.parquet", field) == expected


def sheet_of(path, *cells):
    book = openpyxl.Workbook()
    book.active.append(["v"])
    for row, cell in enumerate(cells, start=2):
        value, number_format = cell if isinstance(cell, tuple) else (cell, None)
        written = book.active.cell(row, 1, value)
        written.number_format = number_format or written.number_format
    book.save(path)
    return book


@pytest.mark.parametrize(
    ("field", "cells", "expected"),
    [
        ("text", [(7, "000"), "007", 7, (7, "00-00"), NOON], ["007", "007", "7", *["formatted_cell"] * 2]),
        (
            "text",
            [4111111111111110, "#N/A", "=1+1"],
            ["inexact_number", "error_cell", "formula_without_value"],
        ),
        ("integer", [(3, "0.000"), (1.5, "0"), True, NOON], [3, *["not_an_integer"] * 3]),
        (PENCE, [2.55 * 3, 2.555], [765, "not_an_integer"]),
        (LONDON, [NOON, "01/07/2025 12:00", 45839.5], [*[utc("2025-07-01T11:00")] * 2, "not_a_timestamp"]),
        ("timestamp", [NOON], ["not_a_timestamp"]),
        ("date", [date(2025, 7, 1), NOON], [date(2025, 7, 1), "not_a_date"]),
    ],
)
def test_excel_values_are_what_the_sheet_holds(field, cells, expected, tmp_path):
    sheet_of(tmp_path / "a.xlsx", *cells)
    assert values(tmp_path / "a.xlsx", field) == expected


def test_a_formulas_placeholder_and_a_merged_cell_are_faults(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("A2", ["a", "b"])
        sheet.write_formula("A3", "=1+1")
        sheet.write_formula("A4", "=1+1", value=2)
        sheet.merge_range("B3:B4", 5)
    fields = {"a": "integer", "b": {"type": "integer", "optional": True}}
    assert read(tmp_path / "a.xlsx", fields) == {3: ("formula_without_value", 5), 4: (2, "merged_cell")}


def test_several_sheets_need_a_name_and_size_is_limited(tmp_path, monkeypatch):
    book = sheet_of(path := tmp_path / "a.xlsx", 1)
    book.copy_worksheet(book.active)["A2"] = 2
    book.save(path)
    assert read(path, {"v": "integer"}) == {None: "several_tables"}
    assert read(path, {"v": "integer"}, table="Sheet Copy") == {2: (2,)}
    assert read(path, {"v": "integer"}, table="Other") == {None: "no_such_table"}
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 1000)
    assert read(path, {"v": "integer"}, table="Sheet") == {None: "file_too_large"}


def test_sqlite_values_are_read_one_by_one_and_only_from_a_finished_file(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "a.db")) as database:
        database.executescript(
            "PRAGMA journal_mode = wal; CREATE TABLE t (v); "
            "INSERT INTO t VALUES (9007199254740993), ('4'), (5.0), (1.5), (1e16), (x'31')"
        )
        assert values(path, "integer") == ["database_in_use"]
    assert values(path, "integer") == [2**53 + 1, 4, 5, "not_an_integer", "inexact_number", "binary_value"]
    assert list(tmp_path.iterdir()) == [path]
