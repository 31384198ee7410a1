import io
import zoneinfo
from datetime import UTC, date, datetime, timedelta

import pendulum
import pytest
from hypothesis import given
from hypothesis import strategies as st

from query_runtime.sandbox.business_calendar import BusinessCalendar
from query_runtime.sandbox.functions import CALENDAR_FUNCTIONS
from query_runtime.sandbox.protocol import Failure
from query_runtime.sandbox.zone_file import zone_file
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.time import instant_at, start_of_day, utc_text

CLOCK_CHANGES = [
    ("America/New_York", date(2026, 3, 8)),
    ("America/New_York", date(2026, 11, 1)),
    ("America/Sao_Paulo", date(2018, 11, 4)),  # Midnight is skipped.
    ("America/Havana", date(2026, 11, 1)),  # Midnight comes twice.
    ("Australia/Lord_Howe", date(2026, 10, 4)),  # By half an hour.
    ("Pacific/Apia", date(2011, 12, 30)),  # The whole day is skipped.
    ("Africa/Monrovia", date(1972, 1, 7)),  # From an offset with seconds.
]
zones = st.sampled_from(sorted(set(pendulum.timezones()) - {"localtime"}))


def calendar(zone="Asia/Shanghai", week_starts=0):
    return BusinessCalendar(zoneinfo.ZoneInfo.from_file(io.BytesIO(zone_file(zone))), week_starts)


def check_against_pendulum(zone, instant, week_starts):
    ours, timestamp = calendar(zone, week_starts), utc_text(instant)
    local = pendulum.instance(instant).in_timezone(zone)
    assert ours.local_datetime(timestamp) == local.to_datetime_string()
    assert ours.local_date(timestamp) == local.to_date_string()
    assert ours.local_time(timestamp) == local.to_time_string()
    assert ours.local_month(timestamp) == local.strftime("%Y-%m")
    assert ours.local_year(timestamp) == local.year
    first_day = local.date().add(days=1).previous(pendulum.WeekDay(week_starts))
    assert ours.local_week(timestamp) == first_day.isoformat()
    for name in CALENDAR_FUNCTIONS - {"utc_at", "utc_start"}:
        assert getattr(ours, name)(f"{timestamp[:-1]}.999999Z") == getattr(ours, name)(timestamp)
    assert ours.utc_start(instant.date().isoformat()) == utc_text(start_of_day(instant.date(), zone))
    # Read as a local time, this also falls in the gaps and the repeats.
    clock = instant.replace(tzinfo=None)
    assert ours.utc_at(str(clock)) == utc_text(instant_at(clock.date(), clock.time(), zone))


@given(zones, st.integers(-(2**31), 2**32), st.integers(0, 6))
def test_any_instant_agrees_with_pendulum(zone, seconds, week_starts):
    check_against_pendulum(zone, datetime.fromtimestamp(seconds, UTC), week_starts)


@pytest.mark.parametrize(("zone", "day"), CLOCK_CHANGES)
def test_clock_changes_agree_with_pendulum(zone, day):
    for half_hours in range(-48, 49):
        for seconds in (-1, 0):
            instant = start_of_day(day, zone) + timedelta(minutes=30 * half_hours, seconds=seconds)
            check_against_pendulum(zone, instant, half_hours % 7)


@pytest.mark.parametrize("name", sorted(CALENDAR_FUNCTIONS))
def test_null_gives_null_and_anything_else_unfit_fails(name):
    function = getattr(calendar(), name)
    assert function(None) is None
    for value in (
        *(20260901, 1.5, b"2026-09-01", "", "now", "2026-02-30", "2026-W36-2", "0001-01-01"),
        *("2026-09-01 00:00:00", "2026-09-01T00:00:00+08:00", "2026-02-30T00:00:00Z", "9999-12-31T23:59:59Z"),
        *("2026-09-01T00:00:00.500Z", "2026-09-01T00:00:00.5+08:00", "2026-09-01T00:00:00.5000000"),
    ):
        if (name, value) != ("utc_at", "2026-09-01 00:00:00"):
            with pytest.raises(Failure, match=name):
                function(value)


def test_zones_come_from_tzdata_where_the_system_has_none():
    zoneinfo.reset_tzpath([])
    try:
        assert zone_file.__wrapped__("Europe/London").startswith(b"TZif")
    finally:
        zoneinfo.reset_tzpath()


@pytest.mark.parametrize("name", ["Mars/Olympus", "../UTC", "Europe"])
def test_an_unknown_zone_is_invalid(name):
    with pytest.raises(Invalid):
        zone_file(name)
