"""A file and its correction never both count, whichever advice is followed."""

import re
import shlex

import pytest

from stillframe.cli.main import run
from stillframe.inbox import Inbox
from tests.ingest.shops import advice, file, shops, total
from tests.projects import edit, refused, rows_of, write

ONE, TWO, FOUR = "a,1,2025-06-02 09:00,1.00", "a,2,2025-06-03 09:00,2.00", "a,3,2025-06-04 09:00,4.00"
APPEND, BY_DAY = "delivery: append", "delivery: {replace: [day]}"
STOCK = """
name: stock
time_zone: UTC
daily_cutoff: 0:00
scope: []
sources: {stock: {kind: dumps, dated_by_name: true, fields: {item: text, count: integer}}}
tables: {stock: {source: stock, grain: one item, columns: {item: text, count: integer}}}
"""


def follow(project, message, *files):
    """Run the last command that a message gives."""
    words = shlex.split(re.findall(r": stillframe ((?:ingest|retract) [^\n]*\"WHY\")", message)[-1])
    words = [each for word in words for each in (map(str, files) if word == "FILES" else [word])]
    assert run(["-p", str(project.folder), *words]) == 0


def take(project):
    return [each.status for each in Inbox(project).take(*project.contract().sources, settle_seconds=0)]


@pytest.mark.parametrize("is_retracted_first", [False, pytest.param(True, marks=pytest.mark.heavy)])
def test_an_appended_file_is_not_replaced_twice(make_project, is_retracted_first):
    project = shops(make_project, APPEND)
    project.ingest(first := file(project, "first.csv", [ONE]))
    if is_retracted_first:
        project.retract_delivery("d1", reason="wrong")
    for _ in range(2):
        project.ingest(file(project, "second.csv", [TWO]), replaces="d1", reason="corrected")
    with refused("already_replaced", "--replaces d2"):
        project.ingest(file(project, "third.csv", [FOUR]), replaces="d1", reason="corrected again")
    follow(project, project.ingest(first)[0].message)
    assert total(project) == [1, 100]


@pytest.mark.parametrize(
    ("copies", "expected"), [pytest.param(1, [2, 300], marks=pytest.mark.heavy), (3, [3, 400])]
)
def test_a_retracted_line_stays_so_in_the_file_that_replaces_its_own(make_project, copies, expected):
    project = shops(make_project, APPEND)
    project.ingest(file(project, "1.csv", [ONE, ONE, FOUR]))
    project.retract("d1:3", reason="rung up twice")
    project.ingest(file(project, "2.csv", [FOUR, ONE, ONE]), replaces="d1", reason="saved again")
    project.ingest(file(project, "3.csv", [TWO, *[ONE] * copies]), replaces=["d1", "d2"], reason="corrected")
    assert total(project) == expected


@pytest.mark.parametrize(
    ("choice", "expected"), [(0, [2, 300]), pytest.param(1, [3, 400], marks=pytest.mark.heavy)]
)
def test_a_file_that_grows_in_the_inbox_does_not_count_twice(make_project, choice, expected):
    project = shops(make_project, APPEND)
    path = file(project, "inbox/till.csv", [ONE])
    assert take(project) == ["accepted"]
    file(project, "inbox/till.csv", [ONE, TWO])
    assert take(project) == ["rejected"]
    with refused("rejected_file"):
        total(project)
    with refused("file_rejected", "repeats_rows") as caught:
        project.ingest(path)
    advice(project, caught, choice)
    assert total(project) == expected
    file(project, "inbox/till.csv", [ONE.replace("a,1", "b,1"), FOUR])
    assert take(project) == ["accepted"]


@pytest.mark.parametrize("declared", [APPEND, pytest.param("id: receipt", marks=pytest.mark.heavy)])
def test_a_refused_file_stays_out_beside_its_correction(make_project, declared):
    project = shops(make_project, declared)
    file(project, "inbox/1.csv", [ONE.replace("1.00", "€1.00")])
    assert take(project) == ["rejected"]
    file(project, "inbox/1-mended.csv", [ONE])
    assert take(project) == ["accepted"]
    assert {each.status for each in project.ingest(project.folder / "inbox")} == {"dismissed", "duplicate"}
    edit(project, "dataset.yaml", "scale: 2", "scale: 2, currency: €")
    assert take(project) == ["dismissed"]
    assert total(project) == [1, 100]


def test_a_replacement_that_changes_no_shared_partition_may_have_corrected_dates(make_project):
    project = shops(make_project, BY_DAY)
    project.ingest(file(project, "1.csv", [ONE, TWO]))
    moved = file(project, "2.csv", [ONE, TWO.replace("06-03", "06-05")])
    with refused("nothing_replaced", "day=2025-06-03") as caught:
        project.ingest(moved, replaces="d1", reason="a wrong date")
    follow(project, caught.value.message)
    project.ingest(moved, replaces="d1", reason="a wrong date")
    assert total(project) == [2, 300]


def test_a_partitions_refusal_says_what_a_replacement_would_keep(make_project):
    project = shops(make_project, BY_DAY)
    project.ingest(first := file(project, "1.csv", [ONE, TWO]))
    later = file(project, "2.csv", [ONE.replace("06-02", "06-03"), TWO.replace("06-03", "06-04")])
    with refused("file_rejected", "1.csv then keeps day=2025-06-02", "retract --delivery d1"):
        project.ingest(later)
    for _ in range(2):
        assert "which keeps day=2025-06-02" in project.ingest(later, replaces="d1", reason="r")[0].message
    assert "2.csv (d2) has since replaced" in project.ingest(first)[0].message
    assert total(project) == [3, 400]


def test_a_folder_says_which_file_of_a_name_is_meant(make_project):
    project = shops(make_project, APPEND)
    project.ingest(file(project, "shop=a/till.csv", [ONE]))
    with refused("unknown_file"):
        project.retract_delivery("shop=b/till.csv", reason="r")
    project.ingest(file(project, "shop=b/till.csv", [TWO]))
    project.retract_delivery(project.folder / "shop=a/till.csv", reason="r")
    with refused("file_rejected", "dismiss r1", "dismiss r2"):
        project.ingest(*(file(project, f"{shop}/bad.csv", [f"{shop},9,today,1"]) for shop in "ab"))
    with refused("ambiguous_file", "r1 (a/bad.csv), r2 (b/bad.csv)"):
        project.dismiss("bad.csv", reason="r")
    project.dismiss("a/bad.csv", reason="r")
    with refused("rejected_file"):
        total(project)
    project.ingest(file(project, "b.csv", [FOUR]), replaces="b/bad.csv", reason="r")
    assert total(project) == [2, 600]


def parts(project, day, *counts):
    return [
        write(project, f"inbox/{day}/part-{n}.csv", f"item,count\ni{n},{c}\n") for n, c in enumerate(counts)
    ]


def stock(project, day):
    return rows_of(project, "SELECT sum(count) FROM stock", snapshot=project.build(day).manifest.snapshot)


@pytest.mark.parametrize("given", [slice(None), slice(1, None)], ids=["all parts", "the corrected one"])
def test_a_retracted_dump_comes_back_only_with_all_its_parts(make_project, given):
    project = make_project(STOCK)
    project.ingest(*parts(project, "2025-01-02", 1, 2))
    project.retract_delivery("d2", reason="a wrong count")
    files = parts(project, "2025-01-02", 1, 4)
    with refused("file_rejected", "would count without part-1.csv"):
        project.ingest(files[0], replaces="d1", reason="it was right")
    with refused("file_rejected", "would count without part-0.csv") as caught:
        project.ingest(*files[given])
    follow(project, caught.value.message.split("All offending")[0], *files)
    assert stock(project, "2025-01-02") == [[5]]


def test_a_dismissed_part_does_not_keep_the_next_days_out(make_project):
    project = make_project(STOCK)
    first, late = parts(project, "2025-01-02", 1, 2)
    project.ingest(first)
    with refused("file_rejected"):
        project.ingest(late)
    project.dismiss(late, reason="too late")
    parts(project, "2025-01-03", 4, 2)
    write(project, "inbox/2025-01-03/_temporary/0/2025-01-03/part-9.csv", "item,count\ni0,4\ni1,2\n")
    write(project, "inbox/2025-01-03/_committed_7", "{}")
    project.ingest(project.folder / "inbox")
    assert (stock(project, "2025-01-02"), stock(project, "2025-01-03")) == ([[1]], [[6]])


def test_a_replacement_may_bring_back_one_row_and_remove_another(make_project):
    project, other = shops(make_project, BY_DAY), "a,9,2025-06-02 12:00,8.00"
    project.ingest(file(project, "1.csv", [ONE, other, TWO]))
    project.ingest(file(project, "2.csv", [ONE]), replaces="d1", reason="one was wrong")
    project.ingest(file(project, "3.csv", [other]), replaces="d1", reason="no, the other")
    assert total(project) == [2, 1000]


@pytest.mark.parametrize("declared", ["", pytest.param("delivery: append, ", marks=pytest.mark.heavy)])
def test_a_corrected_part_never_counts_beside_the_one_at_its_path(make_project, declared):
    project = make_project(STOCK.replace("kind:", f"{declared}kind:"))
    project.ingest(*parts(project, "2025-01-02", 1, 2, 4))
    for count in ("many", 8, 8):
        with refused("file_rejected") as caught:
            project.ingest(*parts(project, "2025-01-02", 1, count, 4))
    with refused("file_rejected", "--replaces d3"):
        project.ingest(*parts(project, "2025-01-02", 1, 8, 16), replaces="d2", reason="one of two")
    parts(project, "2025-01-02", 1, 8, 4)
    advice(project, caught)
    project.dismiss("part-2.csv", reason="a mistake")
    assert stock(project, "2025-01-02") == [[13]]


def test_a_dump_that_comes_again_in_parts_is_replaced_by_all_of_them(make_project):
    project = make_project(STOCK)
    project.ingest(write(project, "2025-01-02.csv", "item,count\ni0,1\n"))
    files = parts(project, "2025-01-02", 2, 4)
    for _ in range(2):
        with refused("file_rejected", "another_dump") as caught:
            project.ingest(*files)
    follow(project, caught.value.message.split("If it is a further")[0], *files)
    assert stock(project, "2025-01-02") == [[6]]


@pytest.mark.parametrize("replaces", [(), pytest.param("d1", marks=pytest.mark.heavy)])
def test_the_mended_parts_of_another_dump_do_not_join_the_first(make_project, replaces):
    project = make_project(STOCK)
    project.ingest(*parts(project, "2025-01-02", 1))
    with refused("file_rejected", "not_an_integer"):
        project.ingest(*parts(project, "again/2025-01-02", "few", "many"), replaces=replaces, reason="r")
    with refused("file_rejected", "another_dump"):
        project.ingest(*(files := parts(project, "again/2025-01-02", 2, 4)))
    project.ingest(*files, replaces="d1", reason="a new export")
    assert stock(project, "2025-01-02") == [[6]]
