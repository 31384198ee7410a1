"""SQLAlchemy and other query builders bind every constant. The guard must see through that."""

import pytest

import stillframe
from stillframe.from_files import start_from_files

# The first sale is on 31 October in New York, and on 1 November in UTC.
SALES = "id,sold_at,amount\n1,2025-11-01T03:30:00Z,19.95\n2,2025-11-02T12:00:00Z,0.10\n"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("constants")
    (folder / "sales.csv").write_text(SALES)
    start_from_files(folder / "shop", folder / "sales.csv", time_zone="America/New_York")
    with stillframe.open(folder / "shop") as project:
        yield project


def outcome(result):
    return result.error.code if result.error else str(result.rows[0][0])


@pytest.mark.parametrize(
    ("template", "values", "expected"),
    [
        ("substr(sold_at, {}, {})", [1, 7], "utc_calendar"),
        ("substr(local_date(sold_at), {}, {})", [1, 7], "2025-10"),
        ("substr(sold_at, {}, {})", [18, 2], "00"),
        ("strftime({}, sold_at)", ["%H"], "utc_calendar"),
        ("strftime({}, local_datetime(sold_at))", ["%H"], "23"),
        ("datetime(sold_at, {})", ["start of month"], "utc_calendar"),
        ("unixepoch(sold_at) / {}", [86400], "utc_calendar"),
        ("local_date(sold_at) || {}", ["T00:00:00Z"], "utc_calendar"),
        ("strftime({}, local_datetime(sold_at)) >= {}", ["%Y-%m", "2025-10-01"], "timestamp_format"),
        ("round(amount, {})", [1], "20.0"),
        ("round(amount, {})", [3], "19.950"),
        ("round(amount, {})", [-1], "20"),
        ("round(amount, {})", [40], "decimal_overflow"),
        ("amount / {}", [5], "3.99"),
    ],
)
def test_a_bound_constant_counts_as_written(shop, template, values, expected):
    sql = f"SELECT {template} FROM sales WHERE id = 1"
    written = shop.query(sql.format(*map(repr, values)), user="owner")
    params = {f"p{at}": value for at, value in enumerate(values)}
    bound = shop.query(sql.format(*(f":{name}" for name in params)), user="owner", params=params)
    assert outcome(written) == outcome(bound) == expected
    assert [each.type for each in written.columns] == [each.type for each in bound.columns]
    assert bound.error or shop.replay(bound.query_id, user="owner").matches


def test_unknown_places_never_run_as_zero(shop):
    result = shop.query("SELECT round(amount, :n) FROM sales", user="owner", params={"n": None})
    assert outcome(result) == "decimal_overflow"


def test_a_report_that_allows_a_rule_still_reads_as_a_relation(shop):
    report = """
title: Periods in UTC
definition: Each sale's period, on purpose in UTC.
allow: [utc_calendar]
parameters: {pattern: {type: text}}
sql: SELECT strftime(:pattern, sold_at) AS period FROM sales WHERE id = 1
"""
    (shop.folder / "reports").mkdir(exist_ok=True)
    (shop.folder / "reports" / "in_utc.yaml").write_text(report)
    result = shop.query("SELECT period FROM reports.in_utc(pattern = '%Y-%m')", user="owner")
    assert (outcome(result), result.notices[0].code) == ("2025-11", "utc_calendar")
