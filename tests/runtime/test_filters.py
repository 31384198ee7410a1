"""Filters whose values make the answer other than it looks."""

import pytest

from tests.projects import edit

COUNT = "SELECT count(*) FROM orders"


def test_a_scope_value_outside_the_grant_is_marked_and_no_other_is_named(built):
    edit(built, "dataset.yaml", "tenant_id: {type: text,", "tenant_id: {type: text, values: [T1, T2],")
    built.build("2026-09-08")

    def notices(condition, user="support-t1"):
        return built.query(f"{COUNT} WHERE {condition}", user=user).notices

    assert notices("customer_id IN ('C1', 'C2') AND tenant_id = :tenant_id") == []
    assert [each.code for each in notices("customer_id = 'C3'")] == ["outside_scope"]
    for condition in ("tenant_id = 't'", "lower(tenant_id) = 'x'"):
        (notice,) = notices(condition)
        assert (notice.code, "t2" in notice.message.lower()) == ("outside_scope", False)
    assert (
        "its values are T1, T2" in built.query(f"{COUNT} WHERE tenant_id = 't'", user="auditor").error.message
    )


@pytest.mark.parametrize(
    ("rounded", "whole"),
    [
        ("local_year({})", "2026-01-01..2026-12-31"),
        ("local_month({})", "2026-09-01..2026-09-30"),
        ("substr(local_date({}), 1, 7)", "2026-09-01..2026-09-30"),
        ("strftime('%Y', local_date({}))", "2026-01-01..2026-12-31"),
        ("local_week({})", "2026-08-31..2026-09-13"),
    ],
)
def test_a_window_is_rounded_only_if_that_moves_neither_end(built, rounded, whole):
    time, start, end = map(rounded.format, ("created_at", ":start_utc", ":end_utc"))
    sql = f"{COUNT} WHERE {time} >= {start} AND {time} < {end}"
    assert built.query(sql, user="support-t1", window=whole).rows == [[6]]
    first, last = whole.split("..")
    for window in (f"{first}..2026-09-03", f"2026-09-03..{last}", "1000-01-01..2026-09-03"):
        assert built.query(sql, user="support-t1", window=window).error.code == "window_unused"
