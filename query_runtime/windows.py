"""Periods on the business's calendar: whole local days, and the request's window."""

import re
from datetime import date, datetime, timedelta
from typing import NamedTuple

from snapshot_builder.spec import time
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Invalid

UNIT = "day|week|month|quarter|year"
# How an open end shows.
EARLIEST, LATEST = date(1000, 1, 1), date(2999, 12, 31)
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_RELATIVE = re.compile(rf"last-(?:([1-9][0-9]{{0,2}})-)?({UNIT})s?")


class Days(NamedTuple):
    """Local dates, both included."""

    first: date
    last: date

    def __str__(self) -> str:
        return f"{self.first}..{self.last}"

    @classmethod
    def of(cls, window: time.Window, zone: str) -> "Days":
        first, end = (time.to_local(datetime.fromisoformat(each), zone).date() for _, each in window)
        return cls(first, end - time.ONE_DAY)


def shifted(day: date, count: int, unit: str) -> date:
    if unit in _MONTHS:
        return time.add_months(day, count * _MONTHS[unit])
    return day + timedelta(count * (7 if unit == "week" else 1))


class Calendar(NamedTuple):
    # The local date of a snapshot's cutoff.
    today: date
    # Monday is 0.
    week_starts: int

    @classmethod
    def at(cls, cutoff: datetime, contract: Contract) -> "Calendar":
        return cls(
            time.to_local(cutoff, contract.time_zone).date(), time.WEEKDAYS.index(contract.week_starts)
        )

    def around(self, day: date, unit: str) -> Days:
        """Return the whole day, week, month, quarter or year that a date lies in."""
        if unit in _MONTHS:
            day = date(day.year, day.month - (day.month - 1) % _MONTHS[unit], 1)
        elif unit == "week":
            day -= timedelta((day.weekday() - self.week_starts) % 7)
        return Days(day, shifted(day, 1, unit) - time.ONE_DAY)

    def last_whole(self, count: int, unit: str) -> Days:
        end = self.around(self.today, unit).first
        return Days(shifted(end, -count, unit), end - time.ONE_DAY)


def window_at(text: str, contract: Contract, cutoff: datetime) -> time.Window:
    if not text.strip()[:1].isalpha():
        return time.Window.of_days(text, contract.time_zone)
    if not (found := _RELATIVE.fullmatch(text.strip().lower())):
        raise Invalid(
            "bad_dates",
            f"The window {text[:60]!r} is not a range or a period. Write it like 2026-09-01..2026-09-07, last-month "
            "or last-7-days. The periods are day, week, month, quarter and year.",
        )
    days = Calendar.at(cutoff, contract).last_whole(int(found[1] or 1), found[2])
    return time.Window.of_days(str(days), contract.time_zone)
