"""Datetime parameters take the form, zone and precision of what they meet. The client's tests try every column type."""

from datetime import UTC, datetime

import pytest

from tests.projects import rows_of

INSTANT = datetime(2026, 9, 3, 16, 30, 0, 500_000, tzinfo=UTC)


def test_each_use_gets_the_text_that_keeps_the_comparison(built):
    for test, expected in [
        ("created_at < :p", "2026-09-03T16:30:01Z"),
        (":p >= created_at", "2026-09-03T16:30:00Z"),
        ("local_date(created_at) >= :p", "2026-09-05"),
        ("local_date(created_at) > :p", "2026-09-04"),
        ("local_datetime(created_at) <= :p", "2026-09-04 00:30:00"),
        ("datetime(created_at) <= :p", "2026-09-03 16:30:00"),
        ("created_at = :p", "bad_time"),
        ("created_at BETWEEN :p AND :p", "bad_time"),
        ("created_at < :p AND :p <> ''", "bad_time"),
        ("order_id < :p", "bad_parameter"),
    ]:
        result = built.query(
            f"SELECT count(*) FROM orders WHERE {test}", user="auditor", params={"p": INSTANT}
        )
        assert (result.error.code if result.error else result.parameters["p"]) == expected, test


@pytest.mark.parametrize("argument", ["created_at", "datetime(created_at)"])
def test_utc_at_reads_only_local_times(built, argument):
    assert built.query(f"SELECT utc_at({argument}) FROM orders", user="auditor").error.code == "utc_calendar"
    sql = "SELECT min(utc_at(local_datetime(created_at)) = created_at), utc_at('2026-09-04 00:30:00') FROM orders"
    assert rows_of(built, sql, "auditor") == [[1, "2026-09-03T16:30:00Z"]]
