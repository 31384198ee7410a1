"""A draft gives each column of a file the narrowest type that all its rows have, and changes no value."""

import json
import random
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from snapshot_builder.drafting.answers import Answers
from snapshot_builder.drafting.files.draft import draft_files
from tests.drafting.exports import drafted, folder_of
from tests.formats.reading import read
from tests.projects import refused, rows_of

at = datetime.fromisoformat


def columns(tmp_path, files, settings=None, zone=None, ask=None):
    """Draft one file, and read it as ingest does. Return each field's full type and its values as text."""
    folder = folder_of(tmp_path, files)
    (source,) = draft_files(folder, [], Answers(settings or {}, zone, ask), tmp_path).draft.sources.values()
    keys = source.model_dump(include={"encoding", "footer", "drop", "quote", "escape"})
    rows = read(next(folder.iterdir()), source.fields, **keys).values()
    return {
        name: (field.full_type, *(None if row[index] is None else str(row[index]) for row in rows))
        for index, (name, field) in enumerate(source.fields.items())
    }


def column(tmp_path, name, texts, **options):
    lines = "".join(f"x;{text}\n" for text in texts)
    return columns(tmp_path, {"t.csv": f"label;{name}\n{lines}"}, **options)[name]


CASES = [
    ("n", ["1", "-20", ""], ("integer", "1", "-20", None)),
    ("customer_id", ["17850.0", "3.0"], ("integer", "17850", "3")),
    ("price", ["5.00", "7.00"], ("decimal(2)", "5.00", "7.00")),
    ("price", ["1.5", "NA", "0.125"], ("decimal(3)", "1.500", None, "0.125")),
    ("price", ["1.234,50 €", "-0,10 €"], ("decimal(2)", "1234.50", "-0.10")),
    ("price", ["$1,234.50", "($6.00)", "-"], ("decimal(2)", "1234.50", "-6.00", None)),
    ("price", ["1 234,5", "6,50-"], ("decimal(2)", "1234.50", "-6.50")),
    ("n", ["1,234,567", "1,000"], ("integer", "1234567", "1000")),
    ("price", ["$5", "€6"], ("text", "$5", "€6")),
    ("price", ["12345678901234.56", "1"], ("text", "12345678901234.56", "1")),
    ("n", ["0.30000000000000004", "1e-05"], ("real", "0.30000000000000004", "1e-05")),
    ("n", ["1" * 20, "2"], ("text", "1" * 20, "2")),
    ("n", ["007", "120"], ("text", "007", "120")),
    ("zip", ["10115", "80331"], ("text", "10115", "80331")),
    ("n", ["+4930123456"], ("text", "+4930123456")),
    ("version", ["1.10", "1.1"], ("text", "1.10", "1.1")),
    ("n", ["12E3", "1E5"], ("text", "12E3", "1E5")),
    ("country", ["NA", "NO", "NULL"], ("text", "NA", "NO", None)),
    ("country", ["NO"], ("text", "NO")),
    ("paid", ["Yes", "no", "N/A"], ("boolean", "True", "False", None)),
    ("day", ["2025-03-01", "0000-00-00"], ("date", "2025-03-01", None)),
    ("day", ["1/2/2025", "13/2/2025"], ("date", "2025-02-01", "2025-02-13")),
    ("day", ["1/2/2025", "2/13/2025"], ("date", "2025-01-02", "2025-02-13")),
    ("day", ["13/2/2025", "2/13/2025"], ("text", "13/2/2025", "2/13/2025")),
    ("day", ["5-Mar-25", "15-Dec-99"], ("date", "2025-03-05", "1999-12-15")),
    ("day", ["May 5, 2025", "June 15, 2025"], ("date", "2025-05-05", "2025-06-15")),
    ("order_date", ["20250301"], ("date", "2025-03-01")),
    ("n", ["20250301"], ("integer", "20250301")),
    ("t", ["2025-03-01", "2025-03-01T09:30"], ("datetime", "2025-03-01 00:00:00", "2025-03-01 09:30:00")),
    ("t", ["3/13/2025 1:05 PM"], ("datetime", "2025-03-13 13:05:00")),
    ("t", ["13.03.2025 01:05:06.5"], ("datetime", "2025-03-13 01:05:06.5")),
    ("t", ["2025-03-01T09:30:00+02:00"], ("timestamp", "2025-03-01 07:30:00")),
    ("t", ["2025-03-01 09:30:00 -0500"], ("timestamp", "2025-03-01 14:30:00")),
    ("t", ["2025-03-01 09:30:00 UTC"], ("timestamp", "2025-03-01 09:30:00")),
]


@pytest.mark.parametrize(("name", "texts", "expected"), CASES, ids=[" ".join(case[1]) for case in CASES])
def test_values_get_their_type_and_keep_their_meaning(tmp_path, name, texts, expected):
    assert column(tmp_path, name, texts) == expected


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("texts", "key", "answers"),
    [
        (["01/02/2025"], "dates", {"day-first": "2025-02-01", "month-first": "2025-01-02"}),
        (["13/02/24"], "dates", {"day-first": "2024-02-13", "year-first": "2013-02-24"}),
        (["1,234", "12"], "decimal_mark", {"point": "1234", "comma": "1.234"}),
        (["1.234", "12"], "decimal_mark", {"point": "1.234", "comma": "1234"}),
    ],
)
def test_what_the_data_leaves_open_is_asked_or_refused(tmp_path, texts, key, answers):
    with refused(f"unclear_{key}", "line 2 of t.csv", *(f"--set t.v.{key}={each}" for each in answers)):
        column(tmp_path, "v", texts)
    for answer, value in answers.items():
        assert column(tmp_path, "v", texts, settings={f"t.v.{key}": answer})[1] == value
        assert column(tmp_path, "v", texts, ask=lambda _, answer=answer: answer)[1] == value


def test_a_word_among_amounts_does_not_make_them_text_unasked(tmp_path):
    texts = ["1.250,00", "3,50", "TBD"]
    with refused("unclear_odd_values", "line 4 of t.csv has 'TBD'", "--set t.v.odd_values=null"):
        column(tmp_path, "v", texts)
    assert column(tmp_path, "v", texts, settings={"odd_values": "null"}) == (
        "decimal(2)",
        "1250.00",
        "3.50",
        None,
    )


def test_a_column_without_a_name_is_kept(tmp_path):
    assert columns(tmp_path, {"t.csv": "a,,b\n1,x,3\n"})["column_2"] == ("text", "x")


def test_other_columns_settle_an_unclear_one(tmp_path):
    found = columns(tmp_path, {"t.csv": "a;b;x;y\n01/02/2025;13/02/2025;1.234;0,5\n"})
    assert (found["a"], found["x"]) == (("date", "2025-02-01"), ("integer", "1234"))


def test_times_with_and_without_offsets_need_a_zone(tmp_path):
    texts = ["2025-03-01T09:00:00Z", "2025-03-01T09:00:00"]
    with refused("unclear_time_zone", "--time-zone"):
        column(tmp_path, "t", texts)
    assert column(tmp_path, "t", texts, zone="Asia/Tokyo")[1:] == (
        "2025-03-01 09:00:00",
        "2025-03-01 00:00:00",
    )


@pytest.mark.heavy
def test_the_last_of_many_rows_counts_as_much_as_the_first(tmp_path):
    rows = "".join(f"{n},{n},{n}.5,2025-01-01\n" for n in range(1, 3000))
    files = {"t.csv": f"a,b,c,d\n{rows}0123,0.125,12.5O,2025-02-30\n"}
    with drafted(tmp_path, files, settings={"t.c.odd_values": "text"}) as project:
        types = [column.full_type for column in project.contract().tables["t"].columns.values()]
        assert types == ["text", "decimal(3)", "text", "text"]
        assert "t.c: It is text" in project.notes
        assert "line 3001 of t.csv" in project.notes


@pytest.mark.parametrize("seed", range(4))
def test_amounts_and_times_come_back_however_a_country_writes_them(tmp_path, seed):
    chance = random.Random(seed)
    group, mark = chance.choice([(",", "."), (".", ","), (" ", ","), ("'", "."), ("", ",")])
    sign = chance.choice(["{}", "{} €", "£{}", "CHF {}"])
    format = chance.choice(
        ["%d/%m/%Y %H:%M:%S", "%m-%d-%Y %I:%M:%S %p", "%Y/%m/%d %H:%M:%S", "%d %b %Y %H:%M:%S"]
    )
    amounts = [Decimal(chance.randrange(-(10**9), 10**9)).scaleb(-2) for _ in range(40)]
    times = [at("2020-01-01") + timedelta(seconds=chance.randrange(10**8)) for _ in amounts]
    spelt = (sign.format(f"{each:,}".translate({44: group, 46: mark})) for each in amounts)
    lines = "".join(f"{amount}\t{when:{format}}\n" for amount, when in zip(spelt, times, strict=True))
    assert columns(tmp_path, {"t.tsv": f"amount\tat\n{lines}"}) == {
        "amount": ("decimal(2)", *map(str, amounts)),
        "at": ("datetime", *map(str, times)),
    }


def test_a_sheets_cells_keep_what_they_show(tmp_path):
    rows = [
        ["Sales, March"],
        [],
        ["amount", "day", "at", "opens", "share", "ok"],
        [2.55 * 3, date(2025, 3, 1), at("2025-03-01T09:30"), time(8), 1 / 3, True],
        [10, date(2025, 3, 2), at("2025-03-02"), time(9, 30), 0.5, False],
    ]
    assert columns(tmp_path, {"t.xlsx": {"Sheet1": rows}}) == {
        "amount": ("decimal(2)", "7.65", "10.00"),
        "day": ("date", "2025-03-01", "2025-03-02"),
        "at": ("datetime", "2025-03-01 09:30:00", "2025-03-02 00:00:00"),
        "opens": ("text", "08:00:00", "09:30:00"),
        "share": ("real", str(1 / 3), "0.5"),
        "ok": ("boolean", "True", "False"),
    }


@pytest.mark.heavy
def test_records_become_columns_and_lists_and_secrets_stay_out(tmp_path):
    rows = [
        {"id": n, "buyer": {"name": "A"}, "total": 0.1, "tags": ["x"], "api_key": "k"} for n in range(200)
    ]
    late = {**rows[0], "id": 200, "note": "late", "password": "hunter2"}
    folder = folder_of(tmp_path, {"a.jsonl": "".join(json.dumps(row) + "\n" for row in [*rows, late])})
    fine = pa.array([at("2025-03-01T09:30:00.25Z")] * 200, pa.timestamp("ns", "UTC"))
    pq.write_table(pa.Table.from_pylist(rows).append_column("at", fine), folder / "b.parquet")
    with drafted(tmp_path, {}) as project:
        tables = project.contract().tables
        assert list(tables["a"].columns) == ["id", "buyer_name", "total", "note"]
        assert rows_of(project, "SELECT id, buyer_name, note FROM a WHERE id = 200") == [[200, "A", "late"]]
        assert rows_of(project, "SELECT DISTINCT buyer_name, at FROM b") == [
            ["A", "2025-03-01T09:30:00.250000Z"]
        ]
        assert "b.tags: It holds lists" in project.notes
    assert not any(
        b"hunter2" in path.read_bytes() for path in (tmp_path / "project").rglob("*") if path.is_file()
    )


ROWS = {"item": ("text", "tea", "café", "milk"), "n": ("integer", "1", "2", "4")}


@pytest.mark.parametrize(
    "content",
    [
        "Stock report\n\nitem;n;\ntea;1;\ncafé;2;\nmilk;4;\n",
        "\ufeffitem\tn\r\ntea\t1\r\ncafé\t2\r\nmilk\t4".encode("utf-16-le"),
        ",item,n\n0,tea,1\n1,café,2\n2,milk,4\n",
        "item,n\ntea,1\ncafé,2\nmilk,4\nTotal,7\n",
        "item,n\ntea,1\ncafé,2\nmilk,4\n,7\n\nPage 1 of 1\n",
        "item|n\ntea|1\ncafé|2\nmilk|4\n(3 rows)\n",
    ],
)
def test_titles_row_numbers_and_footers_are_no_rows(tmp_path, content):
    assert columns(tmp_path, {"t.csv": content}) == ROWS


def test_a_row_that_is_only_named_like_a_total_stays(tmp_path):
    assert columns(tmp_path, {"t.csv": "firm,n\nShell,1\nBP,2\nTotal,9\n"})["firm"] == (
        "text",
        "Shell",
        "BP",
        "Total",
    )


@pytest.mark.parametrize(
    ("content", "code", "words"),
    [
        ("1,tea,2.50\n2,milk,1.20\n", "file_rejected", "no_header"),
        ("item,n\n,kg\ntea,1\nmilk,2\n", "file_rejected", "line 2: second_header"),
        ("item,n\ntea,1\nitem,n\nmilk,2\n", "file_rejected", "line 3: second_header"),
        ("item,n\ntea,1\nmil", "file_rejected", "line 3: ragged_row"),
        ("a,b,n\nx,y,1\nSubtotal,,1\nx,z,2\n", "file_rejected", "line 3: totals_row"),
        ("a,b,n\nx,y,1\nx,z,2\nx,w,4\nAll shops,,7\n", "file_rejected", "--set 't.footer=All shops'"),
        ('a,n\n"Big" pizza,1\n', "file_rejected", "--set t.quote=none"),
        ("item,n\ncafé,2\n".encode("cp1252"), "unclear_encoding", "--set t.encoding=cp1252"),
    ],
)
def test_a_file_that_could_be_misread_is_refused(tmp_path, content, code, words):
    with refused(code, "t.csv", words):
        columns(tmp_path, {"t.csv": content})


def test_the_options_that_a_refusal_names_work(tmp_path):
    content = 'item,n\n"Big" café,2\nAll,2\n'.encode("cp1252")
    settings = {"t.encoding": "cp1252", "quote": "none", "footer": "All"}
    assert columns(tmp_path, {"t.csv": content}, settings)["item"] == ("text", '"Big" café')
    with refused("bad_setting", "other.dates"):
        columns(tmp_path, {"t.csv": content}, settings | {"other.dates": "day-first"})
