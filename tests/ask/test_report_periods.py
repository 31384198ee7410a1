"""Whatever a report does with its dates, an answer that runs unseen covers the days that were asked for."""

import random
from datetime import date, timedelta

from tests.projects import write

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
DAY = "local_date(came)"
STARTS = [f"{DAY} >= :a", f"{DAY} > :a", "came >= utc_start(:a)", f"{DAY} >= date(:a, 'start of month')"]
STARTS += ["local_month(came) >= substr(:a, 1, 7)", "local_week(came) >= :a", f"{DAY} > date(:a, '-7 days')"]
ENDS = [
    f"{DAY} <= :b",
    f"{DAY} < :b",
    f"{DAY} < date(:a, '+1 month')",
    f"{DAY} < date(:a, '+7 days')",
    "true",
]
ENDS += [
    "local_month(came) <= strftime('%Y-%m', :b)",
    "local_year(came) <= CAST(substr(:b, 1, 4) AS INTEGER)",
]
ENDS += ["came < utc_start(date(:b, '+1 day'))", "local_week(came) <= :b", "local_week(came) = :a"]
DAYS = [date(2024, 11, 1) + timedelta(number) for number in range(226)]
PERIODS = {
    "in March": ("2025-03-01", "2025-03-31"),
    "last week": ("2025-06-02", "2025-06-08"),
    "in 2024": ("2024-01-01", "2024-12-31"),
    "on 2025-03-03": ("2025-03-03", "2025-03-03"),
    "from 2025-03-05 to 2025-04-09": ("2025-03-05", "2025-04-09"),
    "since March": ("2025-03-01", "2999-12-31"),
    "since 2025-03-05": ("2025-03-05", "2999-12-31"),
}


def test_a_report_that_runs_counts_the_days_asked_for(make_project):
    project, draw, ran = make_project(CONTRACT), random.Random(3), 0
    # At 01:00 in Tokyo, which is the day before in UTC.
    times = [f"{day - timedelta(1)}T16:00:00Z" for day in DAYS]
    project.ingest(write(project, "door.csv", "\n".join(["at", *times])), complete_through="2025-06-15")
    project.build("2025-06-15")
    for number in range(30):
        condition = f"{draw.choice(STARTS)} AND {draw.choice(ENDS)}"
        parameters = ", ".join(f"{key}: {{type: date}}" for key in "ab" if f":{key}" in condition)
        sql = f"SELECT count(*) FROM visits WHERE {condition}"
        write(
            project,
            "reports/r.yaml",
            f"title: Visits\ndefinition: Form {number}.\nparameters: {{{parameters}}}\nsql: {sql}",
        )
        for words, (first, last) in PERIODS.items():
            answer = project.ask(f"Visits {words}", user="owner", accept=True)
            if answer.outcome == "ok":
                ran += 1
                assert answer.rows == [[sum(first <= str(day) <= last for day in DAYS)]], (sql, words)
    assert ran > 30
