"""Daily files of sales lines with no event id or type."""

import pytest

from tests.projects import refused, rows_of, write

CONTRACT = """
name: sales
time_zone: Europe/London
daily_cutoff: 0:00
scope: []
sources:
  sold:
    time: at
    entity: [invoice]
    calendar: {every: day, first: 2025-06-02, skip: [Saturday, Sunday]}
    drop: [note]
    fields:
      invoice: text
      at: {type: timestamp, format: "%Y-%m-%d %H:%M", zone: Europe/London}
      pence: {type: integer, scale: 2, header: Price, optional: true, nulls: [n/a]}
tables:
  sales:
    grain: one line
    sql: SELECT invoice, pence FROM sold;
    columns: {invoice: text, pence: {type: integer, measure: true, null_means: Not priced yet.}}
"""
MONDAY = ["007,2025-06-02 09:00,1.50", "007,2025-06-02 09:00,1.50", "008,2025-06-02 17:00,n/a"]
TUESDAY = ["009,2025-06-03 09:00,10"]


@pytest.fixture
def sales(make_project):
    project = make_project(CONTRACT)
    project.ingest(
        day(project, "monday.csv", MONDAY),
        day(project, "tuesday.csv", TUESDAY),
        complete_through="2025-06-11",
    )
    return project


def day(project, name, lines):
    return write(project, name, "\n".join(["invoice,at,price", *lines]) + "\n")


def total(project, cutoff="2025-06-04"):
    snapshot = project.build(cutoff).manifest.snapshot
    return rows_of(project, "SELECT count(*), sum(pence), min(invoice) FROM sales", snapshot=snapshot)[0]


def test_equal_rows_of_one_file_all_count_but_a_resaved_file_does_not(sales):
    resaved = write(
        sales,
        "copy.csv",
        "Price;AT;Invoice;note\r\nn/a;2025-06-02 17:00;008;x\r\n" + "1.5;2025-06-02 09:00;007;\r\n" * 2,
    )
    assert sales.ingest(resaved)[0].status == "duplicate"
    assert total(sales) == [4, 1300, "007"]


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("monday.csv", ["010,2025-06-04 09:00,1"]),
        ("fixed.csv", [line.replace("1.50", "2").replace("n/a", "3") for line in MONDAY]),
        ("part.csv", MONDAY[:1]),
        ("both.csv", MONDAY + TUESDAY),
        ("renumbered.csv", [f"A{line}" for line in MONDAY]),
    ],
)
def test_a_file_that_resembles_an_earlier_one_must_be_declared(name, lines, sales):
    with refused("file_rejected", "--replaces d1", "--adds"):
        sales.ingest(day(sales, f"new/{name}", lines))
    with refused("rejected_file"):
        sales.build("2025-06-04")


def test_a_declared_replacement_or_addition_counts_as_declared(sales):
    fixed = day(sales, "fixed.csv", [line.replace("1.50", "2") for line in MONDAY])
    with refused("file_rejected"):
        sales.ingest(fixed)
    sales.ingest(fixed, replaces="monday.csv", reason="new prices")
    assert total(sales) == [4, 1400, "007"]
    assert sales.ingest(sales.folder / "monday.csv")[0].status == "retracted"
    sales.ingest(day(sales, "more.csv", MONDAY[:1]), adds=True, reason="a forgotten line")
    assert total(sales) == [5, 1550, "007"]


def test_a_refused_day_is_settled_by_its_mended_file_and_not_by_another_day(sales):
    wednesday = ["010,2025-06-04 09:00,1", "011,2025-06-04 10:00,1.234"]
    with refused("file_rejected"):
        sales.ingest(day(sales, "export.csv", wednesday))
    sales.ingest(day(sales, "export.csv", ["012,2025-06-05 09:00,1", "013,2025-06-05 10:00,1"]))
    with refused("rejected_file"):
        sales.build("2025-06-05")
    sales.ingest(day(sales, "mended.csv", [wednesday[0], wednesday[1][:-1]]))
    assert total(sales, "2025-06-05") == [6, 1523, "007"]


def test_a_missing_day_blocks_later_cutoffs_until_delivered_or_declared_empty(sales):
    # A late event of Wednesday's in Thursday's file does not deliver Wednesday.
    sales.ingest(
        day(
            sales,
            "2025-06-05.csv",
            [*["010,2025-06-04 23:00,1", "011,2025-06-05 09:00,1"][::-1], "012,2025-06-05 10:00,1"],
        )
    )
    assert total(sales)[0] == 4
    with refused("missing_period", "2025-06-04", "stillframe declare-empty 2025-06-04"):
        sales.build("2025-06-06")
    sales.declare_empty("2025-06-04", reason="closed")
    sales.ingest(day(sales, "friday.csv", ["013,2025-06-06 09:00,1"]))
    assert total(sales, "2025-06-09")[0] == 8
    with refused("missing_period", "2025-06-09"):
        sales.build("2025-06-10")


def test_a_dropped_column_is_never_stored(sales):
    sales.ingest(write(sales, "noted.csv", "invoice,at,price,note\n010,2025-06-04 09:00,1,XYZZY\n"))
    with refused("file_rejected"):
        sales.ingest(write(sales, "bad.csv", "invoice,at,price,note\n011,2025-06-05 09:00,x,XYZZY\n"))
    stored = [path.read_bytes() for path in sales.state.rglob("*") if path.is_file()]
    assert any(b"010" in content for content in stored)
    assert not any(b"XYZZY" in content for content in stored)


@pytest.mark.parametrize(
    "lines",
    [
        [line.replace("09:00", "08:00").replace("17:00", "16:00") for line in MONDAY],
        [line.removeprefix("00").replace("17:00", "17:01") for line in MONDAY],
    ],
    ids=["moved by an hour", "zeros lost"],
)
def test_a_corrected_file_under_another_name_is_still_recognised(lines, sales):
    with refused("file_rejected", "--replaces d1"):
        sales.ingest(day(sales, "other.csv", lines))


def test_a_file_must_replace_every_delivery_that_it_overlaps(sales):
    both = day(sales, "both.csv", MONDAY + TUESDAY)
    with refused("file_rejected", "--replaces d1 --replaces d2"):
        sales.ingest(
            both, day(sales, "held.csv", ["020,2025-06-04 09:00,1"]), replaces="d1", reason="one export"
        )
    assert list(sales.store.journal.history().deliveries) == ["d1", "d2"]
    sales.ingest(both, replaces=["d1", "d2"], reason="one export")
    assert total(sales) == [4, 1300, "007"]


def test_adding_a_folder_does_not_revive_a_replaced_file(sales):
    fixed = day(sales, "fixed.csv", [line.replace("1.50", "2") for line in MONDAY])
    sales.ingest(fixed, replaces="d1", reason="new prices")
    assert sales.ingest(sales.folder / "monday.csv", adds=True, reason="all of it")[0].status == "retracted"
    sales.ingest(sales.folder / "monday.csv", replaces="fixed.csv", reason="the first was right")
    assert total(sales) == [4, 1300, "007"]


@pytest.mark.parametrize(
    ("refused_lines", "unrelated"),
    [
        (
            ["020,2025-06-04 09:00,1.555", "021,2025-06-04 10:00,1"],
            ["030,2025-06-04 09:00,1", "031,2025-06-04 10:00,2"],
        ),
        (["020,04/06/2025,1"], ["030,2025-06-05 09:00,1"]),
        (["020,2025-06-04 09:00,1,extra"], ["030,2025-06-05 09:00,1"]),
    ],
    ids=["another branch", "unreadable time", "unreadable rows"],
)
def test_an_unrelated_file_of_the_same_name_settles_nothing(refused_lines, unrelated, sales):
    with refused("file_rejected"):
        sales.ingest(day(sales, "york/export.csv", refused_lines))
    sales.ingest(day(sales, "leeds/export.csv", unrelated))
    assert list(sales.store.journal.history().open_rejections) == ["r1"]


def test_a_few_late_events_do_not_deliver_a_day(make_project):
    project = make_project(CONTRACT)
    busy = [f"{n},2025-06-0{d} 09:{n % 60:02},1" for d in (2, 4) for n in range(100 * d, 100 * d + 30)]
    project.ingest(day(project, "bulk.csv", busy), day(project, "late.csv", ["1,2025-06-03 09:00,1"]))
    with refused("missing_period", "2025-06-03 (only 1 stray event)"):
        project.build("2025-06-04")
    project.declare_empty("2025-06-03", reason="closed after one sale")
    assert total(project)[0] == 31
