"""Instants, daily cutoffs and windows. Every part of Stillframe resolves local time here."""

import calendar
import re
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from typing import Annotated, Any, Literal, get_args

import pendulum
from pydantic import AfterValidator, AwareDatetime, BeforeValidator

from snapshot_builder.spec.errors import Invalid, suggestion
from snapshot_builder.spec.model import Frozen

WeekdayName = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
WEEKDAYS: tuple[WeekdayName, ...] = get_args(WeekdayName)
_MOST_DAYS = 36_525
ONE_DAY = timedelta(days=1)
_DATE = r"[12][0-9]{3}-[0-9]{2}-[0-9]{2}"
_INSTANT = _DATE + r"[T ][0-9]{2}:[0-9]{2}(:[0-9]{2}(?P<fraction>\.[0-9]+)?)?(Z|[+-][0-9]{2}(:?[0-9]{2})?)"


# pendulum reads a zone's file again whenever nothing holds on to it.
_zone = cache(pendulum.timezone)


def _known_zone(name: str) -> str:
    zones = pendulum.timezones()
    if name not in zones or name == "localtime":
        raise ValueError(f"{name!r} is not an IANA time zone such as Europe/London.{suggestion(name, zones)}")
    return name


def _clock_time(value: Any) -> Any:
    if isinstance(value, time):
        return value
    if not isinstance(value, str) or not re.fullmatch(r"([01]?[0-9]|2[0-3]):[0-5][0-9](:00)?", value):
        raise ValueError(f"{value!r} is not a time of day. Write hours and minutes, such as 09:00.")
    hours, minutes, *_ = value.split(":")
    return time(int(hours), int(minutes))


def _calendar_date(value: Any) -> Any:
    # pydantic would read 20260901 as seconds since 1970.
    if not isinstance(value, date) and not re.fullmatch(_DATE, str(value)):
        raise ValueError(f"{value!r} is not a date. Write it as YYYY-MM-DD.")
    return value


ZoneName = Annotated[str, AfterValidator(_known_zone)]
ClockTime = Annotated[time, BeforeValidator(_clock_time)]
Day = Annotated[date, BeforeValidator(_calendar_date)]
Instant = Annotated[AwareDatetime, AfterValidator(lambda instant: instant.astimezone(UTC))]
Weekday = Annotated[WeekdayName, BeforeValidator(lambda name: str(name).lower())]


def now() -> datetime:
    return datetime.now(UTC)


def utc_text(instant: datetime) -> str:
    """Format an instant as YYYY-MM-DDTHH:MM:SSZ, the form that sorts as time does."""
    return instant.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="seconds") + "Z"


def exact_utc_text(instant: datetime) -> str:
    return instant.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="microseconds") + "Z"


def to_local(instant: datetime, zone: str) -> datetime:
    return instant.astimezone(_zone(zone))


def utc_offsets(wall_time: datetime, zone: str) -> tuple[timedelta, timedelta]:
    """Return the zone's offsets before and after any clock change at a local time.

    The first is larger if that time occurs twice, and smaller if the clocks skip it.
    """
    before, after = (_zone(zone).utcoffset(wall_time.replace(fold=fold)) for fold in (0, 1))
    assert before is not None
    assert after is not None
    return before, after


def instant_at(day: date, time_of_day: time, zone: str) -> datetime:
    """Resolve a local time. One that occurs twice is the first; one that is skipped moves on by the gap."""
    wall_time = datetime.combine(day, time_of_day)
    return (wall_time - utc_offsets(wall_time, zone)[0]).replace(tzinfo=UTC)


def start_of_day(day: date, zone: str) -> datetime:
    return instant_at(day, time(0), zone)


def parse_instant(value: str | datetime, what: str, *, fractions: bool = False) -> datetime:
    """Read an exact instant, by default in whole seconds. A time without Z or an offset is refused."""
    text = value.isoformat() if isinstance(value, datetime) else str(value).strip()
    try:
        found = re.fullmatch(_INSTANT, text.upper())
        if found and (fractions or not float(found["fraction"] or 0)):
            return datetime.fromisoformat(found[0]).astimezone(UTC)
    except ValueError as error:
        raise Invalid("bad_time", f"{what} {text!r} is not a real time: {error}.") from None
    raise Invalid(
        "bad_time",
        f"{what} {text[:60]!r} is not an exact time. Give whole seconds with Z or an offset, "
        "such as 2026-09-08T01:00:00Z or 2026-09-08T09:00:00+08:00.",
    )


def is_date(text: str) -> bool:
    return re.fullmatch(_DATE, text.strip()) is not None


def parse_days(text: str, what: str) -> tuple[date, date]:
    """Read one date or FIRST..LAST, both included."""
    ends = [end.strip() for end in text.split("..")]
    if len(ends) > 2 or not all(map(is_date, ends)):
        raise Invalid(
            "bad_dates",
            f"{what} {text[:60]!r} is not a date or a range. Write it like 2026-09-01..2026-09-07.",
        )
    try:
        first, last = date.fromisoformat(ends[0]), date.fromisoformat(ends[-1])
    except ValueError as error:
        raise Invalid("bad_dates", f"{what} {text!r} has a date that does not exist: {error}.") from None
    if last < first:
        raise Invalid("bad_dates", f"{what} {text!r} ends before it starts. Put the earlier date first.")
    return first, last


def add_months(day: date, months: int) -> date:
    """Keep the day of the month or, where the month is too short, take its last."""
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))


def step_days(first: date, last: date, every: str) -> list[date]:
    if every not in ("day", "week", "month"):
        raise Invalid("bad_request", f"{every[:60]!r} is not a step. Give day, week or month.")
    if (last - first).days > _MOST_DAYS:
        raise Invalid("bad_dates", f"{first}..{last} spans more than 100 years. Check the dates.")
    if every == "month":
        months = (last.year - first.year) * 12 + last.month - first.month
        return [day for count in range(months + 1) if (day := add_months(first, count)) <= last]
    return [first + ONE_DAY * days for days in range(0, (last - first).days + 1, 7 if every == "week" else 1)]


class Window(Frozen):
    """Whole local days as UTC text; the end is excluded."""

    start_utc: str
    end_utc: str

    @classmethod
    def of_days(cls, text: str, zone: str) -> "Window":
        first, last = parse_days(text, "The window")
        return cls(
            start_utc=utc_text(start_of_day(first, zone)),
            end_utc=utc_text(start_of_day(last + ONE_DAY, zone)),
        )
