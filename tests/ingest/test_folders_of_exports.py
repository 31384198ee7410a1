"""What a folder of exports needs of ingest: sheets, subfolders, other files, and times without a zone."""

from datetime import datetime

import openpyxl
import pytest

from stillframe.inbox import Inbox
from tests.formats.reading import saved, values
from tests.projects import refused, rows_of, write


def contract(one, other, **more):
    sources = {"one": one, "other": other}
    return {
        "name": "shop",
        "time_zone": "Europe/Berlin",
        "daily_cutoff": "00:00",
        "scope": [],
        "sources": {n: {"kind": "dumps", "fields": {"n": "integer"}, **own} for n, own in sources.items()},
        "tables": {n: {"source": n, "grain": "a number", "columns": {"n": "integer"}} for n in sources},
        **more,
    }


def totals(project):
    project.build("latest")
    return rows_of(project, "SELECT (SELECT sum(n) FROM one), (SELECT sum(n) FROM other)")


@pytest.mark.parametrize("by_inbox", [False, True])
def test_each_sheet_of_a_workbook_goes_to_its_source(make_project, by_inbox):
    sheets = ({"table": name, "dated_by_name": True} for name in "AB")
    project, book = make_project(contract(*sheets, ignore_files=["readme*"])), openpyxl.Workbook()
    for name, number in (("A", 3), ("B", 4)):
        sheet = book.create_sheet(name)
        sheet.append(["n"])
        sheet.append([number])
    folder = write(project, "inbox/README.md", "Notes\n").parent
    book.save(folder / "2025-03-01.xlsx")
    if by_inbox:
        receipts = [
            each for name in ("one", "other") * 2 for each in Inbox(project).take(name, settle_seconds=0)
        ]
    else:
        receipts = project.ingest(folder)
    assert [(each.source, each.status) for each in receipts] == [("one", "accepted"), ("other", "accepted")]
    assert totals(project) == [[3, 4]]


def test_files_of_one_name_go_by_their_folders_and_may_be_as_of_now(make_project):
    project = make_project(contract({"files": "a/*.csv"}, {"files": "b/*.csv"}))
    for first in (1, 5):
        write(project, "inbox/a/part-0.csv", f"n\n{first}\n")
        write(project, "inbox/b/part-0.csv", "n\n2\n")
        project.ingest(project.folder / "inbox", as_of="now")
        assert totals(project) == [[first, 2]]


def test_dumps_are_as_of_the_end_of_their_period_and_never_each_others_parts(make_project):
    project = make_project(contract(*({"files": f"{each}*", "dated_by_name": "end"} for each in "ab")))
    for name, number in (("a-2025-01", 1), ("a-2025-02", 2), ("b-2025-02-28", 3)):
        write(project, f"inbox/{name}.csv", f"n\n{number}\n")
    with refused("several_dumps", "--complete-through"):
        project.ingest(project.folder / "inbox", as_of="now")
    receipts = project.ingest(project.folder / "inbox", complete_through="now")
    assert [each.as_of for each in receipts] == ["2025-01-31T23:00:00Z", *["2025-02-28T23:00:00Z"] * 2]
    assert totals(project) == [[2, 3]]


def test_a_datetime_is_iso_text_however_it_was_written(tmp_path):
    texts = "v\n2025-03-30T02:30\n2025-03-30\n2025-03-30 10:00:00.250\n2025-02-30\n2025-03-30T10:00:00Z\n"
    assert values(saved(tmp_path, texts), "datetime") == [
        "2025-03-30 02:30:00",
        "2025-03-30 00:00:00",
        "2025-03-30 10:00:00.25",
        *["not_a_datetime"] * 2,
    ]
    spelt = {"type": "datetime", "format": "%m/%d/%Y %I:%M %p"}
    assert values(saved(tmp_path, "v\n3/1/2025 1:05 PM\n"), spelt) == ["2025-03-01 13:05:00"]
    book = openpyxl.Workbook()
    book.active.append(["v"])
    book.active.append([datetime.fromisoformat("2025-03-01T13:05")])
    book.save(tmp_path / "a.xlsx")
    assert values(tmp_path / "a.xlsx", spelt) == ["2025-03-01 13:05:00"]
