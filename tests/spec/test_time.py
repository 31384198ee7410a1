from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from snapshot_builder.spec.time import Window, instant_at, parse_instant, utc_text
from tests.projects import refused

ZONES = ["Asia/Shanghai", "America/New_York", "America/Santiago", "America/Havana", "Australia/Lord_Howe"]


@pytest.mark.parametrize(
    ("day", "expected"),
    [(date(2026, 3, 8), "2026-03-08T07:30:00Z"), (date(2026, 3, 9), "2026-03-09T06:30:00Z")],
)
def test_a_skipped_cutoff_moves_on_by_the_gap(day, expected):
    assert utc_text(instant_at(day, time(2, 30), "America/New_York")) == expected


def test_a_repeated_cutoff_is_the_first():
    assert utc_text(instant_at(date(2026, 11, 1), time(1, 30), "America/New_York")) == "2026-11-01T05:30:00Z"


@given(st.sampled_from(ZONES), st.sampled_from([3, 4, 9, 10, 11]), st.integers(1, 10))
def test_a_window_holds_exactly_the_instants_of_its_local_day(zone, month, day):
    window = Window.of_days(f"2026-{month:02}-{day:02}", zone)
    for step in range(-60, 160):
        instant = datetime(2026, month, day, tzinfo=UTC) + timedelta(minutes=15 * step)
        on_that_day = instant.astimezone(ZoneInfo(zone)).day == day
        assert (window.start_utc <= utc_text(instant) < window.end_utc) == on_that_day


@pytest.mark.parametrize(
    "text", ["2026-09-08T01:00:00", "2026-09-31T01:00:00Z", "2026-09-08T01:00:00.5Z", "now", ""]
)
def test_an_inexact_time_is_refused(text):
    with refused("bad_time"):
        parse_instant(text, "The cutoff")


@pytest.mark.parametrize(
    "text", ["2026-09-07..2026-09-01", "2026-09-01..", "2026-02-30", "1/9/2026", "9999-12-31"]
)
def test_a_bad_window_is_refused(text):
    with refused("bad_dates"):
        Window.of_days(text, "UTC")
