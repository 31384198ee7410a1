"""A report without a window can still take a period, in parameters that its SQL sets against a time."""

import re
import sqlite3
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, suppress
from datetime import date, datetime, timedelta
from itertools import islice, product
from typing import Any

from query_runtime.ask.calendar_words import EARLIEST, LATEST, BusinessDays, Days
from query_runtime.ask.context.words import split_words
from query_runtime.ask.question import Question
from query_runtime.guard.checked import Bound
from query_runtime.reports import Parameter, UsableReport
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.time import ONE_DAY, parse_days, start_of_day, to_local, utc_text

_ONE_MOMENT = [Bound("=", frozenset())]
_PARTS = {"integer": ("year", "quarter", "month"), "text": ("year", "month")}
_MOST_TRIES = 500


def time_parameters(usable: UsableReport) -> list[str]:
    return [
        key
        for key, each in usable.report.parameters.items()
        if each.type in ("date", "timestamp") or _part_named(key, each)
    ]


def period_said(question: Question, usable: UsableReport, zone: str) -> dict[str, str]:
    """Fill in the parameters about time, if together they can express the question's period."""
    if usable.takes_a_window or not question.window:
        return {}
    first, last = parse_days(question.window, "The window")
    days = [
        day
        for day in (first, last, last + ONE_DAY, first - ONE_DAY)
        if EARLIEST + ONE_DAY < day < LATEST - ONE_DAY
    ]
    keys = time_parameters(usable)
    tries = product(*([*_spellings(key, usable, days, zone), None] for key in keys))
    for values in islice(tries, _MOST_TRIES):
        said = {key: value for key, value in zip(keys, values, strict=True) if value}
        if holds_the_period(question, usable, said, zone):
            return said
    return {}


def holds_the_period(question: Question, usable: UsableReport, params: Mapping[str, Any], zone: str) -> bool:
    """Whether the parameters hold one time to each end that the question's period has, and to no other."""
    first, last = parse_days(str(question.window), "The window")
    today, starts, ends = question.days.today, dict[object, date](), dict[object, date]()
    runs_on = last in (LATEST, today) and first != last
    values = {key: params.get(key, each.default) for key, each in usable.report.parameters.items()}
    times = time_parameters(usable)
    for key, parameter in usable.report.parameters.items():
        if values[key] is None or not (
            key in times or re.fullmatch("[0-9]{4}(-[0-9]{2}){1,2}", str(values[key]))
        ):
            continue
        for bound in _bounds(usable, key):
            if (days := _as_days(key, usable, values, bound, zone, question.days)) is None:
                return False
            order = bound.order
            if bound.grain == "time" and parameter.type != "timestamp":
                if order == "=":
                    return False
                # Every time of a day sorts after the day's bare date.
                order = {"<=": "<", ">": ">="}.get(order, order)
            start = {"=": days.first, ">=": days.first, ">": days.last + ONE_DAY}.get(order)
            end = {"=": days.last, "<=": days.last, "<": days.first - ONE_DAY}.get(order)
            # Where the period is open, a default may stand for "from the start" or "until now".
            is_default = str(values[key]) == parameter.default and order != "="
            if start and not (first == EARLIEST and is_default):
                starts[bound.columns] = max(start, starts.get(bound.columns, start))
            if end and not (runs_on and (is_default or last == today) and end >= today):
                ends[bound.columns] = min(end, ends.get(bound.columns, end))
    if set(starts.values()) - {first} or set(ends.values()) - {last}:
        return False
    return bool(ends if first == EARLIEST else starts if runs_on else starts.keys() & ends.keys())


def _part_named(key: str, parameter: Parameter) -> str | None:
    return next((part for part in _PARTS.get(parameter.type, ()) if part in split_words(key)), None)


def _spellings(key: str, usable: UsableReport, days: list[date], zone: str) -> list[str]:
    parameter = usable.report.parameters[key]

    def spell(day: date) -> Iterator[object]:
        if parameter.type == "timestamp":
            yield utc_text(start_of_day(day, zone))
            yield utc_text(start_of_day(day + ONE_DAY, zone) - timedelta(seconds=1))
        elif (part := _part_named(key, parameter)) == "month":
            is_whole = any(bound.grain == "month" for bound in _bounds(usable, key))
            yield day.month if parameter.type == "integer" else f"{day:%Y-%m}" if is_whole else f"{day:%m}"
        else:
            yield {"year": day.year, "quarter": (day.month + 2) // 3}.get(part or "", day)

    return list(dict.fromkeys(str(each) for day in days for each in spell(day)))


def _bounds(usable: UsableReport, key: str) -> Collection[Bound]:
    # A state "as of" a day is that day's, although the SQL takes in all that came before.
    return _ONE_MOMENT if re.search("(?i)as_?of", key) else usable.bounds.get(key) or _ONE_MOMENT


def _as_days(
    key: str, usable: UsableReport, values: Mapping[str, Any], bound: Bound, zone: str, calendar: BusinessDays
) -> Days | None:
    """Return the days that the limit of a bound stands for, if it is known to stand for whole days."""
    parameter = usable.report.parameters[key]
    with suppress(Invalid, ValueError):
        text, part = str(parameter.checked(key, values[key])), _part_named(key, parameter)
        if bound.modifiers is None:
            return None
        if parameter.type == "timestamp":
            local = to_local(datetime.fromisoformat(text), zone)
            is_whole = f"{local:%T}" == ("23:59:59" if bound.order in ("<=", ">") else "00:00:00")
            return Days(local.date(), local.date()) if is_whole and not bound.modifiers else None
        if len(text) == len("2026-09-01"):
            day = min(max(date.fromisoformat(_modified(text, bound.modifiers)), EARLIEST), LATEST)
            unit = "day" if bound.grain == "time" else bound.grain
            days = BusinessDays(day, calendar.week_starts).whole(unit, 0)
            # A week is known by its first day, so another day of it matches nothing.
            return None if unit == "week" and day != days.first else days
        if part in ("quarter", "month") and len(text) <= 2:
            years = [
                values[k] for k, each in usable.report.parameters.items() if _part_named(k, each) == "year"
            ]
            if len(years) != 1 or bound.order != "=":
                return None
            text = f"q{text} {years[0]}" if part == "quarter" else f"{years[0]}-{text}"
        return None if bound.modifiers else next(iter(calendar.readings(text)), None)
    return None


def _modified(day: str, modifiers: tuple[str, ...]) -> str:
    if not modifiers:
        return day
    with closing(sqlite3.connect(":memory:")) as database:
        return str(
            database.execute(f"SELECT date(?{', ?' * len(modifiers)})", (day, *modifiers)).fetchone()[0]
        )
