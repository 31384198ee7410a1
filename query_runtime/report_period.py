"""A report whose parameters are its period: which declarations make sense, and what a window gives them."""

from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any, Literal

from query_runtime.catalog import View
from query_runtime.results import Value
from query_runtime.windows import EARLIEST, UNIT, Calendar, Days
from snapshot_builder.spec import time
from snapshot_builder.spec.errors import Invalid, Rejected, listing
from snapshot_builder.spec.problems import Problem
from snapshot_builder.spec.time import Window

Part = Literal["first_day", "last_day", "day_after", "day", "week", "month", "quarter", "year"]
# By parameter: its part of the period, and its type.
Declared = Mapping[str, tuple[Part, str]]

_TYPES: dict[Part, tuple[str, ...]] = {
    "first_day": ("date", "timestamp"),
    "last_day": ("date",),
    "day_after": ("date", "timestamp"),
    "day": ("date",),
    "week": ("date",),
    "month": ("text", "integer", "date"),
    "quarter": ("integer", "date"),
    "year": ("integer", "text", "date"),
}
_PAIRS = (["first_day", "last_day"], ["day_after", "first_day"], ["month", "year"], ["quarter", "year"])


def period_problems(declared: Declared) -> Iterator[Problem]:
    parts = sorted(part for part, _ in declared.values())
    for name, (part, type) in declared.items():
        at = ("parameters", name, "period")
        if type not in _TYPES[part]:
            yield Problem(
                at, f"A period's {part} cannot be of type {type}. Give it: {listing(_TYPES[part])}."
            )
        elif len(parts) > 1 and parts not in _PAIRS:
            yield Problem(
                at,
                "These parts make no period. Mark one parameter, or first_day with last_day or day_after, or year "
                "with month or quarter.",
            )
        elif part in ("month", "quarter") and type == "integer" and "year" not in parts:
            yield Problem(at, f"A {part}'s number needs its year. Mark a parameter with `period: year`.")


def with_period(period: Declared, given: dict[str, Any], window: Window, view: View) -> dict[str, Any]:
    contract = view.catalog.contract
    days, names = Days.of(window, contract.time_zone), listing(period)
    if not given.keys().isdisjoint(period):
        raise Invalid("bad_request", f"The window fills in {names}. Give either the window or those.")
    calendar = Calendar.at(view.snapshot.manifest.cutoff, contract)
    if (values := period_values(period, days, calendar, contract.time_zone)) is None:
        parts = " and ".join(part for part, _ in period.values())
        raise Rejected(
            "window_not_taken", f"The report's period is given by {parts}, which cannot express {days}."
        )
    return given | values


def period_values(declared: Declared, days: Days, calendar: Calendar, zone: str) -> dict[str, Value] | None:
    """Return the values that express exactly these days, or None if there are none."""
    parts = {part for part, _ in declared.values()}
    if unit := next((each for each in UNIT.split("|") if each in parts), None):
        fits = calendar.around(days.first, unit) == days
    elif len(parts) == 1:
        fits = days.last >= calendar.today if "first_day" in parts else days.first == EARLIEST
    else:
        fits = bool(parts)
    return {name: _value(part, type, days, zone) for name, (part, type) in declared.items()} if fits else None


def _value(part: Part, type: str, days: Days, zone: str) -> Value:
    ends: dict[Part, date] = {"last_day": days.last, "day_after": days.last + time.ONE_DAY}
    day = ends.get(part, days.first)
    if type == "integer":
        return {"month": day.month, "quarter": (day.month + 2) // 3}.get(part, day.year)
    if type == "text":
        return str(day)[: 7 if part == "month" else 4]
    if type == "timestamp":
        # East of Greenwich an open start would fall in the year 999, which no timestamp can have.
        return max(time.utc_text(time.start_of_day(day, zone)), f"{EARLIEST}T00:00:00Z")
    return str(day)
