"""Microseconds survive from a delivered file to the edges of a window."""

from tests.projects import new_project, rows_of, write

CONTRACT = """
    name: pay
    time_zone: Asia/Shanghai
    daily_cutoff: "00:00"
    scope: []
    sources:
      log:
        id: id
        time: at
        entity: id
        calendar: none
        fields: {id: integer, at: {type: timestamp, format: iso8601}}
    tables:
      payments: {grain: one payment, key: id, columns: {id: integer, at: timestamp_us}}
"""
TIMES = [
    "2026-08-31T15:59:59.999999Z",
    "2026-08-31T16:00:00.000000Z",
    "2026-08-31T16:00:00.000001Z",
    "2026-09-01T15:59:59.999999Z",
    "2026-09-01T16:00:00.000000Z",
    "2026-09-01T16:00:00.000001Z",
]


def test_a_window_takes_its_first_and_last_microsecond(tmp_path):
    files = {"tables/payments.sql": 'SELECT id, "at" FROM log'}
    with new_project(tmp_path / "pay", CONTRACT, **files) as project:
        lines = "".join(f"{number},{time}\n" for number, time in enumerate(TIMES))
        project.ingest(write(project, "a.csv", f"id,at\n{lines}"), complete_through="2026-09-03T00:00:00Z")
        project.build("2026-09-02T16:00:00Z")
        sql = "SELECT at, local_date(at) FROM payments WHERE at >= :start_utc AND at < :end_utc ORDER BY at"
        found = rows_of(project, sql, window="2026-09-01..2026-09-01")
    assert found == [[time, "2026-09-01"] for time in TIMES[1:4]]
