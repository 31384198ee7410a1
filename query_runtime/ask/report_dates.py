"""A report without a window can still take a period, in parameters that its SQL sets against a time."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import date, datetime
from typing import Any

from query_runtime.ask.calendar_words import EARLIEST, LATEST, Days
from query_runtime.ask.question import Question
from query_runtime.context.words import split_words
from query_runtime.guard.checked import Bound
from query_runtime.reports import Parameter, UsableReport
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.time import ONE_DAY, parse_days, to_local

_ONE_MOMENT = [Bound("=", frozenset())]


def time_parameters(usable: UsableReport) -> list[str]:
    return [
        key
        for key, each in usable.report.parameters.items()
        if each.type in ("date", "timestamp") or (each.type == "integer" and "year" in split_words(key))
    ]


def period_said(question: Question, usable: UsableReport, zone: str) -> dict[str, str]:
    """Fill in the date and year parameters, if together they then express the question's period."""
    if usable.takes_a_window or not question.window:
        return {}
    first, last = parse_days(question.window, "The window")
    days = {"=": first, ">=": first, ">": first - ONE_DAY, "<=": last, "<": last + ONE_DAY}
    said = {}
    for key in time_parameters(usable):
        day, *others = {days[bound.order] for bound in _bounds(usable, key)}
        value = {"date": day, "integer": day.year}.get(usable.report.parameters[key].type)
        if value and not others and EARLIEST < day < LATEST:
            said[key] = str(value)
    typed = {key: int(value) if value.isdigit() else value for key, value in said.items()}
    return said if holds_the_period(question, usable, typed, zone) else {}


def holds_the_period(question: Question, usable: UsableReport, params: Mapping[str, Any], zone: str) -> bool:
    """Whether the parameters hold one time to each end that the question's period has, and to no other."""
    first, last = parse_days(str(question.window), "The window")
    today, starts, ends = question.days.today, set(), set()
    runs_on = last in (LATEST, today) and first != last
    for key, parameter in usable.report.parameters.items():
        if (value := params.get(key, parameter.default)) is None:
            continue
        is_time, fits = key in time_parameters(usable), False
        for order, columns in _bounds(usable, key):
            days = (
                _as_days(key, parameter, value, order, zone, question)
                if is_time or not parameter.values
                else None
            )
            if days is None:
                continue
            is_time = True
            start = {"=": days.first, ">=": days.first, ">": days.last + ONE_DAY}.get(order)
            end = {"=": days.last, "<=": days.last, "<": days.first - ONE_DAY}.get(order)
            # Where the period is open, a default may stand for "from the start" or "until now".
            is_default = key not in params and order != "="
            may_be_later = runs_on and (is_default or last == today)
            if (start in (None, first) or (first == EARLIEST and is_default)) and (
                end is None or end == last or (may_be_later and end >= today)
            ):
                fits = True
                starts |= {columns} if start else set()
                ends |= {columns} if end else set()
        if is_time and not fits:
            return False
    return bool(ends if first == EARLIEST else starts if runs_on else starts & ends)


def _bounds(usable: UsableReport, key: str) -> Collection[Bound]:
    # A state "as of" a day is that day's, although the SQL takes in all that came before.
    return _ONE_MOMENT if re.search("(?i)as_?of", key) else usable.bounds.get(key) or _ONE_MOMENT


def _as_days(
    key: str, parameter: Parameter, value: Any, order: str, zone: str, question: Question
) -> Days | None:
    with suppress(Invalid):
        text = str(parameter.checked(key, value))
        if parameter.type == "timestamp":
            local = to_local(datetime.fromisoformat(text), zone)
            is_whole = f"{local:%T}" == ("23:59:59" if order in ("<=", ">") else "00:00:00")
            return Days(local.date(), local.date()) if is_whole else None
        if parameter.type == "date":
            day = min(max(date.fromisoformat(text), EARLIEST), LATEST)
            return Days(day, day)
        if re.fullmatch("[0-9]{4}(-[0-9]{2}){1,2}", text) or "year" in split_words(key):
            return next(iter(question.days.readings(text)), None)
    return None
