"""The few phrases for a period that are read with no model. Any other word of time is asked about."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from query_runtime.windows import EARLIEST, LATEST, UNIT, Calendar, Days, shifted
from snapshot_builder.spec.time import ONE_DAY, WEEKDAYS

_NAMES = "january february march april may june july august september october november december"
MONTHS = {name[:end]: at for at, name in enumerate(_NAMES.split(), 1) for end in (None, 3)} | {"sept": 9}
_MONTH, _DAY, _YEAR = rf"({'|'.join(MONTHS)})\b\.?", r"(\d\d?)(?:st|nd|rd|th)?\b", r"((?:19|20)\d\d)\b"
_IN_YEAR, _TO = rf"(?:,? {_YEAR})?", r"(?: (?:to|through) | ?(?:\.\.|[-\u2013]) ?)"
_STEPS = {"last": -1, "this": 0, "next": 1, "yesterday": -1, "today": 0}
# The words that may stand before a phrase without changing it, and those that make an end of it.
_LEAD = re.compile(
    r"(?:\b(on or before|on or after|in|on|for|of|during|over|from|between|since|before|after) )?(?:the )?$"
)
_QUALIFIER = re.compile(
    r"(?:\b(?:not|non|but|except|excl\w*|including|outside|apart|besides|until|till|by|to|through|as|at|around"
    r"|early|mid|late|end|start\w*|begin\w*|rest|remainder|half|ahead|pre|post|than|same|each|every|last|top|far"
    r"|time|period|\d+(?:st|nd|rd|th))|[<>=])\W*$"
)
_GOES_ON = re.compile(r"\W*(?:\d|(?:and|or|to|through|until) (?:\d|now|date|after|before|present)|on\W*$)")
_OF_TIME = re.compile(
    rf"\b(?:(?!may\b){_MONTH}|(?:{'|'.join(WEEKDAYS)}|weekend|weekday|morning|afternoon|evening|night)s?|ago"
    r"|[ymqw]td|recent(?:ly)?|lately|tomorrow|fiscal|onwards?|earlier|later|\d+/\d+|[hqw]\d\d?"
    rf"|(?<!least )(?<!most )(?:19|20)\d\d(?:q\d)?|(?:{UNIT}) (?:\d+|before)|of the (?:{UNIT})"
    r"|(?:last|past|next|this|previous|current|trailing) (?:\w+ ){0,2}"
    rf"(?:{UNIT}|hour|minute|spring|summer|autumn|winter)s?)\b"
)
_BESIDE_A_PERIOD = re.compile(rf"(?<!per )(?<!by )(?<!each )\b(?:{UNIT}|hour|[ap]m)s?\b|'\d\d\b|\d:\d")


class Reading(NamedTuple):
    """What a question says of time."""

    words: str
    # One if that is clear, several if it is ambiguous, and none if it could not be read.
    days: list[Days]
    # The question without those words.
    rest: str
    several: bool = False


class _Phrase(NamedTuple):
    start: int
    end: int
    days: list[Days]


def _forms(calendar: Calendar) -> dict[str, Callable[..., list[Days]]]:
    today = calendar.today

    def dated(year: str | None, days_in: Callable[[int], Days]) -> list[Days]:
        """With no year, a period that has not begun may be last year's or the coming one."""
        days = days_in(int(year or today.year))
        return [days] if year or days.first <= today else [days_in(today.year - 1), days]

    def in_month(month: str, first: str, last: str, year: str | None) -> list[Days]:
        return dated(year, lambda y: Days(*(date(y, MONTHS[month], int(each)) for each in (first, last))))

    def month_first(month: str, first: str, last: str | None, _: None, year: str | None) -> list[Days]:
        return in_month(month, first, last or first, year)

    def whole(unit: str, month: int, year: str | None) -> list[Days]:
        return dated(year, lambda y: calendar.around(date(y, month, 1), unit))

    def last(count: str | None, unit: str) -> list[Days]:
        rolling = Days(shifted(today, -int(count or 1), unit), today - ONE_DAY)
        if unit == "day" or (unit == "week" and not count):
            return [rolling]
        return list(dict.fromkeys([rolling, calendar.last_whole(int(count or 1), unit)]))

    def slashed(one: str, other: str, year: str) -> list[Days]:
        orders = {(int(one), int(other)): None, (int(other), int(one)): None}
        return [calendar.around(date(int(year), month, day), "day") for month, day in orders if month <= 12]

    return {
        r"(\d{4}-\d\d-\d\d)(?![t\d])": lambda day: [calendar.around(date.fromisoformat(day), "day")],
        rf"(\d\d?)/(\d\d?)/{_YEAR}": slashed,
        rf"(?<=between ){_MONTH} {_DAY} and {_DAY}(?! {_MONTH}){_IN_YEAR}": month_first,
        rf"{_MONTH} {_DAY}(?:{_TO}{_DAY}(?! {_MONTH}))?{_IN_YEAR}": month_first,
        rf"{_DAY}(?:{_TO}{_DAY})? {_MONTH}{_IN_YEAR}": lambda a, b, m, y: in_month(m, a, b or a, y),
        rf"(?!may (?:i|we|be|have|not)\b){_MONTH}{_IN_YEAR}": lambda m, year: whole("month", MONTHS[m], year),
        rf"q([1-4])\b{_IN_YEAR}": lambda quarter, year: whole("quarter", int(quarter) * 3, year),
        rf"(?:(?<=\bin )|(?<=during )|(?<=since )|(?<=before )|(?<=after )){_YEAR}(?!-)": lambda y: whole(
            "year", 1, y
        ),
        rf"(?:this )?({UNIT})[ -]to[ -]date": lambda unit: [Days(calendar.around(today, unit).first, today)],
        rf"(?:(?:last|past) ([1-9]\d{{0,2}})|past|(?<=the )last) ({UNIT})s?\b": last,
        rf"(last|this|next) ({UNIT})\b|(today|yesterday)\b": lambda step, unit, day: [
            calendar.around(shifted(today, _STEPS[step or day], unit or "day"), unit or "day")
        ],
    }


def _phrases(text: str, calendar: Calendar) -> list[_Phrase]:
    phrases: list[_Phrase] = []
    for form, read in _forms(calendar).items():
        for found in re.finditer(rf"(?<![\w/])(?<![a-z]-)(?:{form})", text):
            if all(found.end() <= each.start or each.end <= found.start() for each in phrases):
                days = []
                with suppress(ValueError):
                    days = read(*found.groups())
                phrases.append(_Phrase(*found.span(), days))
    return sorted(phrases)


def read_period(question: str, calendar: Calendar) -> Reading | None:
    """Return None if the question has no word of time."""
    question = " ".join(question.split())
    text = "".join(each.lower()[0] for each in question)
    if not (phrases := _phrases(text, calendar)):
        found = _OF_TIME.search(text)
        return Reading(question[found.start() : found.end()], [], question) if found else None
    first, last = phrases[0], phrases[-1]
    lead = _LEAD.search(text[: first.start])
    assert lead
    words, rest = question[lead.start() : last.end], f"{question[: lead.start()]} {question[last.end :]}"
    days = first.days
    if len(phrases) > 1:
        joint = " and " if lead[1] == "between" else _TO
        if len(phrases) > 2 or not re.fullmatch(joint, text[first.end : last.start]):
            return Reading(words, [each for phrase in phrases for each in phrase.days], rest, several=True)
        # In "June to August 2025" or "last year through June", the year may be that of both.
        years = {bool(re.search(r"\d{4}|year", text[each.start : each.end])) for each in phrases}
        days = [Days(a.first, b.last) for a in first.days for b in last.days if len(years) == 1]
    elif lead[1] in ("between", "from") and days and days[0].first == days[0].last:
        days = []
    days = [
        each for each in (_bounded(lead[1], each, calendar.today) for each in days) if each.first <= each.last
    ]
    others = rest.lower()
    is_qualified = (
        _QUALIFIER.search(text[: lead.start()])
        or _GOES_ON.match(text, last.end)
        or _OF_TIME.search(others)
        or _BESIDE_A_PERIOD.search(others)
        # "How many are open today?" is about their state.
        or (words.lower() == "today" and re.search(r"\b(?:is|are|have|has|remain)\b", others))
    )
    return Reading(words, [] if is_qualified else days, rest)


def _bounded(lead: str | None, days: Days, today: date) -> Days:
    return {
        "since": Days(days.first, today),
        "before": Days(EARLIEST, days.first - ONE_DAY),
        "after": Days(days.last + ONE_DAY, LATEST),
        "on or before": Days(EARLIEST, days.last),
        "on or after": Days(days.first, LATEST),
    }.get(lead or "", days)
