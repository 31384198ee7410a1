"""What makes a source complete is declared, and belongs to the delivery that it came with."""

import pytest

from snapshot_builder.spec.paths import date_in, values_in
from tests.ingest.shops import file, shops, total
from tests.projects import edit, refused

APPEND = "delivery: append"


def sale(day, count=1):
    return [f"a,{day}-{number},2025-06-{day:02} 09:00,1" for number in range(count)]


@pytest.fixture
def daily(make_project):
    project = shops(make_project, APPEND)
    edit(
        project, "dataset.yaml", "calendar: none", "calendar: {every: day, first: 2025-06-02, skip: [sunday]}"
    )
    return project


@pytest.mark.heavy
@pytest.mark.parametrize("spelling", ["complete_through", "as_of", "dated_by_name"])
def test_a_statement_goes_with_its_file_and_passes_to_a_replacement(make_project, spelling):
    by_name = spelling == "dated_by_name"
    project = shops(
        make_project, APPEND + ("\n    dated_by_name: true" if by_name else ""), is_complete=False
    )
    for day in (2, 3):
        cutoff = f"2025-06-0{day + 1}"
        project.ingest(
            path := file(project, f"{cutoff}.csv", sale(day)), **{} if by_name else {spelling: cutoff}
        )
    project.ingest(file(project, "mended.csv", sale(3, 2)), replaces=path.name, reason="a line was missing")
    assert total(project, cutoff) == [3, 300]
    project.retract_delivery("mended.csv", reason="another shop's")
    project.ingest(path, complete_through=cutoff)
    with refused("source_incomplete"):
        project.build(cutoff)
    assert total(project, "2025-06-03") == [1, 100]


def test_a_day_is_delivered_by_a_file_named_for_it_however_small(daily):
    daily.ingest(file(daily, "2025-06-02.csv", sale(2, 50)), file(daily, "day=2025-06-03/part.csv", sale(3)))
    daily.ingest(*(file(daily, f"2025/06/0{day}/sales.csv", []) for day in (4, 5)))
    assert total(daily, "2025-06-06") == [51, 5100]
    daily.ingest(file(daily, "mended.csv", sale(2)), replaces="d1", reason="test sales")
    assert total(daily, "2025-06-06") == [2, 200]
    daily.retract_delivery("mended.csv", reason="wrong too")
    with refused("missing_period", "2025-06-02", "declare-empty 2025-06-02"):
        daily.build("2025-06-06")
    daily.declare_empty("2025-06-02", reason="closed")
    assert total(daily, "2025-06-06") == [1, 100]


def test_events_alone_deliver_no_day_however_many(daily):
    daily.ingest(bulk := file(daily, "exported-2025-06-04.csv", sale(2, 50) + sale(3, 50)))
    with refused("missing_period", "2025-06-02, 2025-06-03, 2025-06-04", "exported-", "--covers 2025-06-02"):
        daily.build("2025-06-05")
    daily.ingest(bulk, covers="2025-06-02..2025-06-03")
    assert total(daily, "2025-06-04") == [100, 10_000]


def test_a_file_that_is_the_whole_of_its_days_delivers_them(daily):
    edit(daily, "dataset.yaml", APPEND, "delivery: {replace: [day]}")
    daily.ingest(file(daily, "export.csv", sale(2) + sale(4)))
    assert total(daily, "2025-06-03") == [1, 100]
    with refused("missing_period", "for 2025-06-03."):
        daily.build("2025-06-05")


@pytest.mark.parametrize(
    ("path", "day", "month"),
    [
        ("sales_20250302.csv", "2025-03-02", "2025-03-02"),
        ("2025-03-01/sales-2025.03.02.csv", "2025-03-02", "2025-03-02"),
        ("dt=2025-03-02/shop=a/0.csv", "2025-03-02", "2025-03-02"),
        ("year=2025/month=3/day=2/0.csv", "2025-03-02", "2025-03-02"),
        ("2025-03.csv", None, "2025-03-01"),
        ("2025/03/sales.csv", None, "2025-03-01"),
        ("backup-2025-03-02/shop/sales.csv", None, None),
        ("2025-03-01_2025-03-07.csv", None, None),
        ("order-20251399.csv", None, None),
    ],
)
def test_the_date_of_a_path(path, day, month):
    assert [str(date_in(path, or_month=each)) for each in (False, True)] == [str(day), str(month)]


def test_a_path_must_match_in_one_way():
    assert values_in("{shop}-{till}.csv", "in/york-3.CSV") == {"shop": "york", "till": "3"}
    assert values_in("{shop}-{till}.csv", "in/new-york-3.csv") is None
    assert values_in("shop={shop}/**/*", "shop=__HIVE_DEFAULT_PARTITION__/a/b.csv") == {"shop": None}
