"""A request's window: local dates, or the whole period that ended last before a cutoff."""

import re
from datetime import date, datetime, timedelta

from snapshot_builder.spec import time
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Invalid

_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_RELATIVE = re.compile(r"last-(?:([1-9][0-9]{0,2})-)?(day|week|month|quarter|year)s?")


def window_at(text: str, contract: Contract, cutoff: datetime) -> time.Window:
    if not text.strip()[:1].isalpha():
        return time.Window.of_days(text, contract.time_zone)
    if not (found := _RELATIVE.fullmatch(text.strip().lower())):
        raise Invalid(
            "bad_dates",
            f"The window {text[:60]!r} is not a range or a period. Write it like 2026-09-01..2026-09-07, last-month "
            "or last-7-days. The periods are day, week, month, quarter and year.",
        )
    count, unit, today = int(found[1] or 1), found[2], time.to_local(cutoff, contract.time_zone).date()
    if months := _MONTHS.get(unit):
        end = date(today.year, today.month - (today.month - 1) % months, 1)
        start = time.add_months(end, -months * count)
    else:
        into_week = (today.weekday() - time.WEEKDAYS.index(contract.week_starts)) % 7
        end = today - timedelta(into_week if unit == "week" else 0)
        start = end - timedelta(count * (7 if unit == "week" else 1))
    return time.Window.of_days(f"{start}..{end - time.ONE_DAY}", contract.time_zone)
