"""A report that declares its period covers exactly the window, or does not run."""

from datetime import date, timedelta

import pytest

from tests.projects import refused, write

CONTRACT = """
name: visits
time_zone: Asia/Tokyo
daily_cutoff: 0:00
scope: []
sources:
  door: {time: at, calendar: none, fields: {at: timestamp}}
tables:
  visits: {grain: a visit, sql: SELECT "at" AS came FROM door, columns: {came: timestamp}}
"""
DAY, MONTH = "local_date(came)", "CAST(substr(local_month(came), 6) AS INTEGER)"
DAYS = [date(2024, 11, 1) + timedelta(number) for number in range(226)]
PERIODS = {
    "in March": ("2025-03-01", "2025-03-31"),
    "last week": ("2025-06-02", "2025-06-08"),
    "in 2024": ("2024-01-01", "2024-12-31"),
    "in Q1": ("2025-01-01", "2025-03-31"),
    "on 2025-03-03": ("2025-03-03", "2025-03-03"),
    "since 2025-03-05": ("2025-03-05", "2025-06-15"),
    "before March": ("1000-01-01", "2025-02-28"),
}
# Each parameter's part and type, the condition, and the periods that they can express.
REPORTS = [
    ("first_day date, last_day date", f"{DAY} BETWEEN :a AND :b", list(PERIODS)),
    ("first_day timestamp, day_after timestamp", "came >= :a AND came < :b", list(PERIODS)),
    ("first_day date", f"{DAY} >= :a", ["since 2025-03-05"]),
    ("day_after date", f"{DAY} < :a", ["before March"]),
    ("day date", f"{DAY} = :a", ["on 2025-03-03"]),
    ("week date", "local_week(came) = :a", ["last week"]),
    ("month text", "local_month(came) = :a", ["in March"]),
    ("year integer", "local_year(came) = :a", ["in 2024"]),
    ("year integer, month integer", f"local_year(came) = :a AND {MONTH} = :b", ["in March"]),
    ("year integer, quarter integer", f"local_year(came) = :a AND ({MONTH} + 2) / 3 = :b", ["in Q1"]),
]


def declare(project, parts, condition):
    parameters = ", ".join(
        "{}: {{period: {}, type: {}}}".format(name, *part.split())
        for name, part in zip("ab", parts.split(", "), strict=False)
    )
    sql = f"SELECT count(*) FROM visits WHERE {condition}"
    write(
        project,
        "reports/r.yaml",
        f"title: Visits\ndefinition: {parts}\nparameters: {{{parameters}}}\nsql: {sql}",
    )


def test_a_report_that_runs_counts_the_days_asked_for(make_project):
    project = make_project(CONTRACT)
    # At 01:00 in Tokyo, which is the day before in UTC.
    times = [f"{day - timedelta(1)}T16:00:00Z" for day in DAYS]
    project.ingest(write(project, "door.csv", "\n".join(["at", *times])), complete_through="2025-06-15")
    project.build("2025-06-15")
    for parts, condition, expressed in REPORTS:
        declare(project, parts, condition)
        for words, (first, last) in PERIODS.items():
            rows = [[sum(first <= str(day) <= last for day in DAYS)]] if words in expressed else None
            assert project.ask(f"Visits {words}", user="owner", accept=True).rows == rows, (parts, words)
            assert project.report("r", user="owner", window=f"{first}..{last}").rows == rows, (parts, words)

    declare(project, "month text", "local_month(came) = :a")
    assert (
        project.report("r", user="owner", window="last-month", params={"a": "2025-01"}).outcome == "invalid"
    )
    project.backfill("2025-02-01..2025-03-01", every="month")
    series = project.report("r", user="owner", window="last-month", cutoffs=["2025-02-01", "2025-03-01"])
    assert [count for _, count in series.rows] == [31, 28]
    replay = project.replay(series.query_id, user="owner")
    assert (replay.matches, replay.notices) == (True, series.notices)


@pytest.mark.parametrize(
    ("parts", "problem"),
    [
        ("last_day timestamp", "cannot be of type"),
        ("month integer", "needs its year"),
        ("day date, year integer", "make no period"),
    ],
)
def test_parts_that_make_no_period_are_refused(make_project, parts, problem):
    declare(project := make_project(CONTRACT), parts, "true")
    with refused("bad_report", problem):
        project.files.report("r")
