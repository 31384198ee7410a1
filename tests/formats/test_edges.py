"""What surrounds the data: footers, totals and nameless columns."""

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from tests.formats.reading import advice, read, saved

FIELDS = {"id": "text", "day": "date", "memo": {"type": "text", "optional": True}, "amount": "integer"}
CLEAN = "id,day,memo,amount\nA,2026-09-01,,10\nB,2026-09-02,x,20\n"
TWO = {"item": "text", "amount": "integer"}


def rows(path, fields=FIELDS, **settings):
    return list(read(path, fields, **settings).values())


def as_workbook(folder, text):
    book = openpyxl.Workbook()
    for line in text.splitlines():
        book.active.append([int(cell) if cell.isdigit() else cell or None for cell in line.split(",")])
    book.save(folder / "a.xlsx")
    return folder / "a.xlsx"


@pytest.fixture
def clean(tmp_path):
    return rows(saved(tmp_path, CLEAN))


@pytest.mark.parametrize("save", [saved, as_workbook])
@pytest.mark.parametrize(
    ("ending", "footer"),
    [
        (",,,\nRecord count: 1,,,\nPage 1 of 1,,,\n", ["Record count: *", "page * of *"]),
        ("\nEnd (of report)\n", ["End (of report)"]),
        ("Total,,,30\n", ["Total"]),
        (",,,30\n", [",,,*"]),
    ],
)
def test_a_footer_is_left_out_once_it_is_declared(save, ending, footer, clean, tmp_path):
    path = save(tmp_path, CLEAN + ending)
    assert "`footer`" in advice(path, FIELDS)
    assert rows(path, footer=footer) == clean
    assert rows(save(tmp_path, CLEAN), footer=footer) == clean


@pytest.mark.parametrize("save", [saved, as_workbook])
@pytest.mark.parametrize("row", ["Total,2026-09-01,,5", "Total"])
def test_a_footers_pattern_never_hides_a_row_among_the_data(save, row, tmp_path):
    path = save(tmp_path, CLEAN.replace("\nB", f"\n{row}\nB"))
    assert read(path, FIELDS, footer="Total*") == {3: "data_below_footer"}


@pytest.mark.parametrize("total", [{"total_function": "sum"}, {"total_function": "sum", "total_value": 30}])
def test_an_excel_tables_totals_row_is_not_data(total, tmp_path):
    columns = [{"header": "item", "total_string": "Total"}, {"header": "amount", **total}]
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        options = {"data": [["a", 10], ["b", 20]], "total_row": True, "columns": columns}
        book.add_worksheet().add_table("B2:C5", options)
    assert rows(tmp_path / "a.xlsx", TWO) == [("a", 10), ("b", 20)]


def test_a_sum_of_the_cells_above_is_refused_until_it_is_declared(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["item", "a", "b", "Total"])
        sheet.write_column("B1", ["amount", 10, 20])
        sheet.write_formula("B4", "=SUM(B2:B3)", value=30)
    assert rows(path, TWO)[-1] == ("Total", "totals_row")
    assert rows(path, TWO, footer="Total") == [("a", 10), ("b", 20)]


@pytest.mark.parametrize("save", [saved, as_workbook])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("amount", "amount,"),
        CLEAN.replace("0\n", "0,\n"),
        "," + CLEAN.replace("\nA", "\n0,A").replace("\nB", "\n7,B"),
    ],
    ids=["header alone", "rows alone", "pandas' index"],
)
def test_nameless_edge_columns_make_no_difference(save, text, clean, tmp_path):
    assert rows(save(tmp_path, text)) == clean


def test_one_row_with_a_further_separator_may_have_slipped(tmp_path):
    path = saved(tmp_path, "amount,memo\n1,250,\n5,\n")
    assert read(path, {"amount": "integer", "memo": FIELDS["memo"]}) == {2: "ragged_row", 3: (5, None)}


@pytest.mark.parametrize("save", [saved, as_workbook])
def test_a_nameless_column_of_data_is_read_or_dropped_by_its_position(save, clean, tmp_path):
    path = save(tmp_path, CLEAN.removeprefix("id"))
    others = {name: field for name, field in FIELDS.items() if name != "id"}
    assert '"Unnamed: 0"' in advice(path, others)
    assert rows(path, others, drop="Unnamed: 0") == [row[1:] for row in clean]
    assert rows(path, FIELDS | {"id": {"type": "text", "header": "Unnamed: 0"}}) == clean


@pytest.mark.parametrize(("index", "expected"), [(7, (1,)), ("x", "unnamed_column")])
def test_pandas_index_in_parquet_is_ignored_if_it_numbers_the_rows(index, expected, tmp_path):
    pq.write_table(pa.table({"v": [1], "__index_level_0__": [index]}), tmp_path / "a.parquet")
    assert rows(tmp_path / "a.parquet", {"v": "integer"}) == [expected]
