"""Which files make a table, what identifies its rows, and that no row counts twice."""

import os
import random
from datetime import date, timedelta

import pytest

from snapshot_builder.drafting.answers import Answers
from snapshot_builder.drafting.files.draft import draft_files
from tests.drafting.exports import drafted, folder_of
from tests.projects import refused, rows_of


def draft(tmp_path, contents, **settings):
    return draft_files(folder_of(tmp_path, contents), [], Answers(settings, "UTC"), tmp_path).draft


def refresh(project, tmp_path, cli, files):
    folder = folder_of(tmp_path, files)
    status, reply = cli(project, "ingest", folder, *project.started.refresh)
    assert status == 0, reply
    return reply


def test_keys_are_named_like_keys_and_hold_in_every_row(tmp_path):
    files = {
        "customers.csv": "name,customer_id\nAnn,1\nBo,2\n",
        "payments.csv": "customer_id,amount,paid_on\n1,5.10,2025-01-01\n2,7.25,2025-01-02\n",
        "order_lines.csv": "order_no,sku,line,qty\nA,x,1,5\nB,y,1,6\n",
        "stock.csv": "store_id,product_id,qty\n1,1,5\n1,2,6\n2,1,7\n",
        "orders.csv": "order_id,customer_id\n1,1\n1,2\n",
        "visits.csv": "id,page\n1,a\n,b\n",
        "prices.csv": "amount,label\n1,a\n2,b\n",
    }
    assert {table.name: table.key for table in draft(tmp_path, files).tables if table.key} == {
        "customers": ("customer_id",),
        "order_lines": ("order_no", "line"),
        "stock": ("store_id", "product_id"),
    }


def test_files_of_one_stem_can_be_tables_of_their_own(tmp_path):
    files = {"t.csv": "id,n\n1,2\n", "t.tsv": "id\tn\n1\t2\n", "u.csv": "n\n1\n"}
    assert [table.name for table in draft(tmp_path, files, files="tables").tables] == ["t", "t_2", "u"]


@pytest.mark.heavy
def test_an_older_export_beside_dated_files_keeps_its_own_time(tmp_path):
    files = {"shops.csv": "name\nSoho\n", "sales_2025-03-04.csv": "day,n\n2025-03-04,7\n"}
    with drafted(tmp_path, files, as_of="2025-02-01") as project:
        result = project.query("SELECT name, n FROM shops, sales", user="owner")
        assert (result.rows, result.cutoff) == ([["Soho", 7]], "2025-03-05T00:00:00Z")
        assert "carried_forward" in [notice.code for notice in result.notices]


def test_a_code_is_text_in_every_table(tmp_path):
    files = {"shops.csv": "shop_no\n01\n12\n", "sales.csv": "n,shop_no\n5,12\n"}
    assert {table.readings["shop_no"].type for table in draft(tmp_path, files).tables} == {"text"}


def test_daily_files_add_up_and_the_next_day_just_works(tmp_path, cli):
    def day(number):
        # Equal rows, and dates whose order only the names show.
        return {f"till_2025-03-0{number}.csv": "at,item,n\n" + f"0{number}/03/2025 23:30,tea,{number}\n" * 2}

    files = day(3) | day(4) | day(5) | day(6) | day(7)
    with refused("unclear_time_zone", "till.at"), drafted(tmp_path, files):
        pass
    assert not (tmp_path / "project").exists()
    with drafted(tmp_path, files, time_zone="America/New_York") as project:
        assert rows_of(project, "SELECT sum(n), max(at) FROM till") == [[50, "2025-03-07 23:30:00"]]
        project.build("2025-03-05")
        assert rows_of(project, "SELECT sum(n) FROM till", cutoff="2025-03-05") == [[14]]
        project.ingest(folder_of(tmp_path, day(9)))
        with refused("missing_period", "2025-03-08"):
            project.build("latest")
        assert refresh(project, tmp_path, cli, day(8))["rows"] == {"till": 14}


@pytest.mark.heavy
def test_the_files_of_one_table_may_be_saved_in_different_ways(tmp_path):
    files = {
        "t_2025-03-01.csv": "day;item\n2025-03-01;é\n".encode("utf-16"),
        "t_2025-03-02.csv": "day,item\n2025-03-02,ü",
        "t_2025-03-03.csv": "day,item\n2025-03-03,ß\n",
    }
    with refused("file_rejected", "--set may_be_unended=true"), drafted(tmp_path, files):
        pass
    with drafted(tmp_path, files, settings={"may_be_unended": "true"}) as project:
        assert rows_of(project, "SELECT item FROM t ORDER BY day") == [["é"], ["ü"], ["ß"]]


def test_dumps_of_several_dates_are_cutoffs_and_do_not_add_up(tmp_path, cli):
    rows = ["id,name,balance", "1,Ann,10", "2,Bo,20", "3,Cy,30", "4,Di,40"]
    files = {
        f"accounts_2025-0{n}-28.csv": "\n".join(rows[: n + 2]).replace("10", f"1{n}") + "\n"
        for n in (1, 2, 3)
    }
    last = dict([files.popitem()])
    with drafted(tmp_path, files) as project:
        assert rows_of(project, "SELECT sum(balance) FROM accounts") == [[62]]
        project.build("2025-01-28")
        assert rows_of(project, "SELECT sum(balance) FROM accounts", cutoff="2025-01-28") == [[31]]
        assert refresh(project, tmp_path, cli, last)["rows"] == {"accounts": 4}


UNCLEAR = {
    "a rolling window": {
        "t_2025-01-04.csv": "id,day,n\n1,2025-01-01,1\n2,2025-01-02,2\n3,2025-01-03,3\n",
        "t_2025-01-05.csv": "id,day,n\n2,2025-01-02,2\n3,2025-01-03,3\n4,2025-01-04,4\n",
    },
    "ids that start again": {
        "t_2025-01-04.csv": "id,item\n1,a\n2,b\n",
        "t_2025-01-05.csv": "id,item\n1,c\n2,d\n",
    },
    "stock or sales by day": {
        "t_2025-01-04.csv": "day,item,n\n2025-01-04,a,1\n2025-01-04,b,2\n",
        "t_2025-01-05.csv": "day,item,n\n2025-01-05,a,3\n2025-01-05,b,4\n",
    },
    "nothing in common": {"t_2025-01-04.csv": "item,n\na,1\n", "t_2025-01-05.csv": "item,n\nb,2\n"},
    "rows that are numbered anew": {
        "t_2024.csv": "id,item,n\n1,a,1\n2,b,2\n",
        "t_2025.csv": "id,item,n\n3,a,1\n4,b,2\n",
    },
    "a second download": {"t.csv": "id,n\n1,1\n", "t (1).csv": "id,n\n1,1\n2,2\n"},
    "pages that overlap": {"t_page1.csv": "id,n\n1,1\n2,2\n", "t_page2.csv": "id,n\n2,2\n3,3\n"},
}


@pytest.mark.parametrize("case", UNCLEAR)
def test_files_that_could_count_twice_are_refused(tmp_path, case):
    with refused("unclear_files", "--set t.files=rows", "--set t.files=tables"):
        draft(tmp_path, UNCLEAR[case])


@pytest.mark.parametrize(
    ("answer", "sql", "expected"),
    [
        ("rows", "SELECT file_date, n FROM t ORDER BY n", [["2025-01-04", 1], ["2025-01-05", 2]]),
        ("dumps", "SELECT n FROM t", [[2]]),
        ("tables", 'SELECT n FROM "t_2025-01-04"', [[1]]),
    ],
)
@pytest.mark.heavy
def test_an_answer_settles_how_files_relate(tmp_path, answer, sql, expected):
    with drafted(tmp_path, UNCLEAR["nothing in common"], settings={"t.files": answer}) as project:
        assert rows_of(project, sql) == expected


@pytest.mark.parametrize("seed", range(4))
def test_increments_and_dumps_of_one_history_are_told_apart(tmp_path, seed):
    chance, has_id, are_dumps = random.Random(seed), seed % 2, seed % 4 > 1
    rows, files = [], {}
    for day in (date(2025, 1, 30) + timedelta(days=n) for n in range(chance.randrange(2, 5))):
        new = [
            f"{day}T{chance.randrange(10, 23)}:{n}:00Z,{chance.choice('ab')},{chance.randrange(3)}"
            for n in range(10, 14)
        ]
        new = [f"{len(rows) + at}," * has_id + row for at, row in enumerate(new)]
        rows += new
        files[f"{day}.csv"] = "\n".join(["id," * has_id + "at,item,n", *(rows if are_dumps else new), ""])
    (source,) = draft(tmp_path, files).sources.values()
    assert (source.kind, source.dated_by_name) == ("dumps" if are_dumps else "events", "end")


@pytest.mark.heavy
def test_an_untidy_folder_gives_its_tables_and_refreshes_as_it_is(tmp_path, cli):
    files = {
        "README.txt": "Exported by hand\n",
        "old.xls": b"\xd0\xcf\x11\xe0",
        "empty.csv": "",
        "customers.csv": "id,name,email\n1,Ann,a@example.org\n",
        "customers - Copy.csv": "id,name,email\n1,Ann,a@example.org\n",
        "staff.csv": "broken\n1,2\n",
        "shop_1.csv": "item,n\na,1\n",
        "shop_2.csv": "item,n\na,1\nb,2\n",
        "clicks/part-0.csv": "page,n\na,1\n",
        "clicks/part-1.csv": "page,n\na,1\nb,1\n",
        "fees/shop=a/part-0.csv": "n\n1\n",
        "fees/shop=b/part-0.csv": "n\n1\n",
        "sales_2023.csv": "day,n\n2023-05-01,1\n",
        "sales_2024.csv": "day,n,note\n2024-05-01,2,x\n",
        "lists.xlsx": {
            "Units": [["unit"], ["kg"]],
            "Zones": [["zone", "n"], ["A", 1]],
            "Notes": [["Ask Bo"]],
        },
    }
    with drafted(tmp_path, files, exclude=["staff", "*.email"]) as project:
        counts = {
            "clicks": 3,
            "customers": 1,
            "fees": 2,
            "sales": 2,
            "shop_1": 1,
            "shop_2": 2,
            "Units": 1,
            "Zones": 1,
        }
        assert project.started.manifest.row_counts == counts
        assert rows_of(project, "SELECT * FROM customers") == [[1, "Ann"]]
        assert rows_of(project, "SELECT shop FROM fees ORDER BY 1") == [["a"], ["b"]]
        newer = {
            "sales_2025.csv": "day,n,note\n2025-05-01,4,y\n",
            "customers.csv": "id,name,email\n1,Ann,\n2,Bo,\n",
        }
        assert refresh(project, tmp_path, cli, newer)["rows"] == counts | {"sales": 3, "customers": 2}


@pytest.mark.parametrize(
    ("last_row", "as_of", "expected"),
    [
        ("2024-01-01", None, "2024-03-01T10:00:00Z"),
        ("2024-01-01", "2024-02-01", "2024-02-01T00:00:00Z"),
        ("2024-06-01", None, None),
        ("9999-12-31T23:59:59Z", None, "2024-03-01T10:00:00Z"),
    ],
)
@pytest.mark.heavy
def test_a_dump_is_as_of_when_it_was_written_unless_its_rows_are_later(tmp_path, last_row, as_of, expected):
    folder = folder_of(tmp_path, {"orders.csv": f"id,placed_on\n1,{last_row}\n"})
    os.utime(folder / "orders.csv", (1709287200, 1709287200))
    with drafted(tmp_path, {}, as_of=as_of) as project:
        cutoff = project.started.manifest.cutoff_utc
        assert cutoff == expected if expected else cutoff > "2026"
