"""Which local days an English phrase means. A phrase has no reading unless all of it is understood."""

import calendar
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

import pendulum

from snapshot_builder.spec.time import ONE_DAY, WEEKDAYS

MONTH_NAMES = "january february march april may june july august september october november december"
MONTHS = {
    spelling: number for number, name in enumerate(MONTH_NAMES.split(), 1) for spelling in (name, name[:3])
} | {"sept": 9}
NUMBER_NAMES = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
NUMBERS = {word: number for number, word in enumerate(NUMBER_NAMES.split())} | {"thirty": 30, "ninety": 90}
EARLIEST, LATEST = date(1000, 1, 1), date(2999, 12, 31)

_MONTH = f"(?P<month>{'|'.join(MONTHS)})"
_DAY = "(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?"
_YEAR = "(?P<year>[12][0-9]{3})"
_UNIT = "(?P<unit>day|week|month|quarter|year)s?"
_COUNT = f"(?P<count>[0-9]{{1,4}}|an?|{'|'.join(NUMBERS)})"
_ORDINALS = {"first": 1, "second": 2, "third": 3, "fourth": 4, "1st": 1, "2nd": 2, "3rd": 3, "4th": 4}
_WRITTEN_DATES = (
    f"{_YEAR}[-/.](?P<month>[0-9]{{1,2}})(?:[-/.](?P<day>[0-9]{{1,2}}))?",
    f"(?P<month>[0-9]{{1,2}})/{_YEAR}",
    f"{_MONTH}(?: {_DAY})?(?: (?:of )?{_YEAR})?",
    f"{_DAY}(?: (?:of )?{_MONTH}(?: {_YEAR})?)?",
    f"{_DAY} {_YEAR}",
    f"(?:year )?{_YEAR}",
)
_STEPS = {"this": 0, "current": 0, "last": -1, "previous": -1, "prior": -1, "next": 1}
_DAYS_AWAY = {"today": 0, "yesterday": -1, "tomorrow": 1, "day before yesterday": -2, "day after tomorrow": 2}
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
# A date without a year that comes sooner than this may mean the coming one, as a due date does.
_SOON = timedelta(days=183)


class Days(NamedTuple):
    """Local dates, both included."""

    first: date
    last: date

    def __str__(self) -> str:
        return f"{self.first}..{self.last}"


class _Written(NamedTuple):
    year: int | None
    month: int | None
    day: int | None

    def in_year(self, year: int) -> Days:
        year, last_month = self.year or year, self.month or 12
        last_day = calendar.monthrange(year, last_month)[1] if self.day is None else self.day
        first = date(year, self.month or 1, 1 if self.day is None else self.day)
        return Days(first, date(year, last_month, last_day))


@dataclass(frozen=True)
class BusinessDays:
    # The local date of the cutoff.
    today: date
    # 0 is Monday.
    week_starts: int

    def readings(self, phrase: str) -> list[Days]:
        """List what a phrase of lower-case words, single spaces and no commas can mean."""
        with suppress(ValueError, OverflowError):
            found = dict.fromkeys(self._bounded(re.sub(r"\bthe (?!(last|next) )", "", phrase)))
            return [days for days in found if EARLIEST <= days.first <= days.last <= LATEST]
        return []

    def _bounded(self, phrase: str) -> list[Days]:
        phrase = re.sub(rf"\b({'|'.join(MONTHS)}|q[1-4]|h[12]) - (?=[12][0-9]{{3}}$)", r"\1 ", phrase)
        phrase = re.sub(rf"([0-9]|\b(?:{'|'.join(MONTHS)})) to date$", r"\1 to now", phrase)
        phrase = re.sub(r"\b(start|beginning) of (?=(?:week|month|quarter|year)$)", r"\1 of this ", phrase)
        phrase = re.sub("^(since|before) (?:start|beginning) of ", r"\1 ", phrase)
        if found := re.fullmatch("(?:from )?(.+) (?:to|until) (?:now|present)", phrase):
            phrase = f"since {found[1]}"
        # These have no end, which matters for dates that lie ahead.
        if found := re.fullmatch(
            r"(?:starting|beginning) (?:on |in |from )?(?!of )(.+)|(?:from )?(.+) onwards?|from (.+) on",
            phrase,
        ):
            phrase = f"on or after {found[1] or found[2] or found[3]}"
        phrase = re.sub("^subsequent to ", "after ", phrase)
        if found := re.fullmatch("(.+) (?:or|and) (?:(after|later)|before|earlier)", phrase):
            phrase = f"on or {'after' if found[2] else 'before'} {found[1]}"
        phrase = re.sub(rf"^(?:month of (?=(?:{'|'.join(MONTHS)})\b)|year of (?=[0-9]{{4}}$))", "", phrase)
        bounds = "since|after|on or after|before|prior to|on or before|until|through|by|up to"
        if not (found := re.fullmatch(f"({bounds}) (.+)", phrase)):
            return self._period(phrase) or self._range(phrase)
        return [
            {
                "since": Days(days.first, self.today),
                "after": Days(days.last + ONE_DAY, LATEST),
                "on or after": Days(days.first, LATEST),
                "before": Days(EARLIEST, days.first - ONE_DAY),
                "prior to": Days(EARLIEST, days.first - ONE_DAY),
            }.get(found[1], Days(EARLIEST, days.last))
            for days in self._period(found[2])
        ]

    def _range(self, phrase: str) -> list[Days]:
        phrase = phrase.removesuffix(" inclusive")
        found = re.fullmatch(r"between (.+) and (.+)", phrase) or re.fullmatch(
            r"(?:from )?(.+?) (?:to|through|thru|until|till|-) (.+)", phrase
        )
        if not found:
            # "Orders from September" are September's, but "from September 1" may be a start.
            periods = self._period(phrase.removeprefix("from "))
            starts = [days.first for days in periods if days.first == days.last < self.today - ONE_DAY]
            return periods + [Days(first, self.today) for first in starts]
        start, end = map(_written, found.groups())
        if start and end:
            return self._written_range(start, end)
        return list(self._range_sharing_a_year(*found.groups()))

    def _range_sharing_a_year(self, start: str, end: str) -> Iterator[Days]:
        """An end without a year takes that of the other, as in "Q1 2025 through Q2"."""
        if re.search("[12][0-9]{3}|year", start) and self._period(f"{end} 2000"):
            for first in self._period(start):
                ends = [last for step in (0, 1) for last in self._period(f"{end} {first.first.year + step}")]
                later = [Days(first.first, last.last) for last in ends if last.first >= first.first]
                # "Last year through June" may end in either year.
                yield from later[: 2 if later and later[0].last <= first.last else 1]
        elif re.search("[12][0-9]{3}|year", end) and self._period(f"{start} 2000"):
            for last in self._period(end):
                starts = [
                    each for step in (0, 1) for each in self._period(f"{start} {last.last.year - step}")
                ]
                yield from [Days(each.first, last.last) for each in starts if each.last < last.last][:1]
        else:
            yield from (
                Days(first.first, last.last) for first in self._period(start) for last in self._period(end)
            )

    def _written_range(self, start: _Written, end: _Written) -> list[Days]:
        if start.day is not None and end.day is not None:
            start, end = (
                start._replace(month=start.month or end.month),
                end._replace(month=end.month or start.month),
            )
        if not all(each.month or each.day is None for each in (start, end)) or not (start.year or end.month):
            return []
        wraps = int((start.month or 1) > (end.month or 12))
        if year := start.year or (end.year and end.year - wraps):
            return [Days(start.in_year(year).first, end.in_year(year + wraps).last)]
        starts = self._without_year(start)
        return [Days(days.first, end.in_year(days.first.year + wraps).last) for days in starts]

    def _period(self, phrase: str) -> list[Days]:
        if (written := _written(phrase)) and (written.month or (written.year and written.day is None)):
            return [written.in_year(written.year)] if written.year else self._without_year(written)
        return [*self._numeric(phrase), *self._relative(phrase), *self._rolling(phrase), *self._named(phrase)]

    def _without_year(self, written: _Written) -> list[Days]:
        return self._nearest([written.in_year(self.today.year + step) for step in (-1, 0, 1)])

    def _nearest(self, yearly: list[Days]) -> list[Days]:
        begun = [days for days in yearly if days.first <= self.today][-1]
        coming = [days for days in yearly if self.today < days.first < self.today + _SOON]
        return [begun, *coming] if begun.first.year < self.today.year else [begun]

    def _numeric(self, phrase: str) -> Iterator[Days]:
        if found := re.fullmatch(f"([0-9]{{1,2}})[-/.]([0-9]{{1,2}})[-/.]{_YEAR}", phrase):
            one, other, year = map(int, found.groups())
            for month, day in ((one, other), (other, one)):
                with suppress(ValueError):
                    yield Days(date(year, month, day), date(year, month, day))

    def _relative(self, phrase: str) -> Iterator[Days]:
        phrase = re.sub("^so far (.+)", r"\1 so far", phrase).replace("the last calendar", "last calendar")
        if phrase in _DAYS_AWAY:
            yield self.whole("day", _DAYS_AWAY[phrase])
        elif found := re.fullmatch(f"(?P<step>{'|'.join(_STEPS)}) (?:calendar )?{_UNIT}", phrase):
            if not phrase.endswith("s"):
                yield self.whole(found["unit"], _STEPS[found["step"]])
        elif found := re.fullmatch(f"{_UNIT} before last", phrase):
            yield self.whole(found["unit"], -2)
        elif found := re.fullmatch(f"(?:this )?{_UNIT}(?: to date| so far)|(?P<initial>[wmqy])td", phrase):
            unit = found["unit"] or next(
                each for each in ("week", *_MONTHS_IN) if each[0] == found["initial"]
            )
            yield Days(self.whole(unit, 0).first, self.today)
        elif found := re.fullmatch(f"{_COUNT} {_UNIT} ago", phrase):
            day = self._shifted(found["unit"], -_count(found))
            yield from (self.whole(found["unit"], -_count(found)), Days(day, day))

    def _rolling(self, phrase: str) -> Iterator[Days]:
        """Counted periods are whole days, and so leave out the cutoff's own day."""
        counted = f"(?:the )?(?P<way>last|past|previous|prior|trailing|next) (?:{_COUNT} )?{_UNIT}"
        found = re.fullmatch(counted, phrase)
        if not found or not (found["count"] or phrase.startswith(("the ", "past "))):
            return
        unit, count = found["unit"], _count(found)
        if not found["count"] and phrase.endswith("s"):
            return
        if found["way"] == "next":
            yield Days(self.today + ONE_DAY, self._shifted(unit, count))
            return
        yield Days(self._shifted(unit, -count), self.today - ONE_DAY)
        if unit in _MONTHS_IN:
            yield Days(self.whole(unit, -count).first, self.whole(unit, -1).last)

    def _named(self, phrase: str) -> Iterator[Days]:
        part = f"(?:q(?P<number>[1-4])|(?P<ordinal>{'|'.join(_ORDINALS)}) quarter|h(?P<half>[12]))"
        phrase = re.sub("^([12][0-9]{3}) ?(?:- )?(q[1-4]|h[12])$", r"\2 \1", phrase)
        if found := re.fullmatch(f"{part}(?: (?:of )?{_YEAR})?", phrase):
            length = 6 if found["half"] else 3
            month = length * int(found["half"] or found["number"] or _ORDINALS[found["ordinal"]])
            years = [int(found["year"])] if found["year"] else [self.today.year + step for step in (-1, 0, 1)]
            yearly = [
                Days(date(year, month - length + 1, 1), _Written(year, month, None).in_year(year).last)
                for year in years
            ]
            yield from yearly if found["year"] else self._nearest(yearly)
        elif found := re.fullmatch(f"last {_MONTH}", phrase):
            # In September, "last March" is this year's to some and last year's to others.
            named = _Written(None, MONTHS[found["month"]], None)
            both = (named.in_year(self.today.year - back) for back in (0, 1))
            yield from (days for days in both if days.last < self.today)
        elif found := re.fullmatch("(.+?) (?:of )?(this|last|next) year", phrase):
            yield from self._period(f"{found[1]} {self.today.year + _STEPS[found[2]]}")
        elif found := re.fullmatch(f"(?:(this|last|next) )?({'|'.join(WEEKDAYS)})", phrase):
            yield from (Days(day, day) for day in self._weekdays(found[1], WEEKDAYS.index(found[2])))
        elif found := re.fullmatch(f"({'|'.join(WEEKDAYS)}) (.+)", phrase):
            days_named = (each for each in self._period(found[2]) if each.first == each.last)
            yield from (each for each in days_named if WEEKDAYS[each.first.weekday()] == found[1])
        elif found := re.fullmatch(
            "week (?:(end)(?:ing|ed)|commencing|starting|beginning) (?:on )?(.+)", phrase
        ):
            for day in (days.first for days in self._period(found[2]) if days.first == days.last):
                yield Days(day - timedelta(6), day) if found[1] else Days(day, day + timedelta(6))
        elif found := re.fullmatch("week of (.+)", phrase):
            days = [days.first for days in self._period(found[1]) if days.first == days.last]
            yield from (BusinessDays(day, self.week_starts).whole("week", 0) for day in days)

    def _weekdays(self, step: str | None, weekday: int) -> list[date]:
        before = self.today - timedelta((self.today.weekday() - weekday - 1) % 7 + 1)
        after = self.today + timedelta((weekday - self.today.weekday() - 1) % 7 + 1)
        in_week = self.whole("week", _STEPS[step or "this"]).first + timedelta(
            (weekday - self.week_starts) % 7
        )
        return {"this": [in_week], "next": [after, in_week]}.get(step or "", [before, in_week])

    def _shifted(self, unit: str, count: int) -> date:
        day = pendulum.Date(self.today.year, self.today.month, self.today.day)
        if unit in _MONTHS_IN:
            return date.fromordinal(day.add(months=count * _MONTHS_IN[unit]).toordinal())
        return self.today + timedelta(count * (7 if unit == "week" else 1))

    def whole(self, unit: str, steps: int) -> Days:
        """Return the calendar day, week, month, quarter or year that lies some steps from today's."""
        day = self._shifted(unit, steps)
        if unit == "day":
            return Days(day, day)
        if unit == "week":
            first = day - timedelta((day.weekday() - self.week_starts) % 7)
            return Days(first, first + timedelta(6))
        month = day.month - (day.month - 1) % _MONTHS_IN[unit]
        last = _Written(day.year, month + _MONTHS_IN[unit] - 1, None).in_year(day.year).last
        return Days(date(day.year, month, 1), last)


def _count(found: re.Match[str]) -> int:
    word = found["count"] or "a"
    return int(word) if word.isdigit() else NUMBERS.get(word, 1)


def _written(phrase: str) -> _Written | None:
    for pattern in _WRITTEN_DATES:
        if found := re.fullmatch(pattern, phrase):
            parts = [found.groupdict().get(name) for name in _Written._fields]
            written = _Written(*(None if part is None else MONTHS.get(part) or int(part) for part in parts))
            return None if written.month == 0 else written
    return None
