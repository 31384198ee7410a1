"""What a question says of a report's parameters and scope. Where it leaves any doubt, it says nothing."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime
from typing import Any

from query_runtime.ask.calendar_words import EARLIEST, LATEST
from query_runtime.ask.question import Question, mentions
from query_runtime.catalog import Catalog
from query_runtime.context.words import STOP_STEMS, stems
from query_runtime.reports import Parameter, Report, UsableReport
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.grants import EVERYTHING
from snapshot_builder.spec.time import ONE_DAY, parse_days, to_local

_NEGATED = (
    r"(?:\b(?:not|no|non|never|except|excluding|without|but|besides|apart from|other than|versus|vs)\b|n't|!=|<>)"
    r"[\s-]*(?:\w+\s+){0,2}"
)
_CODE = r"[\w-]*\d[\w-]*"
_NUMBER = re.compile(r"(?<![\w.,-])\d+(?:\.\d+)?(?![\w%]|[.,]\d)")
_BOUNDS = {
    "min": r"(at least|minimum( of)?|no less than|>=)",
    "max": r"(at most|maximum( of)?|no more than|up to|<=)",
}
# By the word in a date parameter's name: which end of the period it takes, and how many days beyond it.
_DATE_BOUNDS = {
    "before": (1, 1),
    "until": (1, 0),
    "through": (1, 0),
    "by": (1, 0),
    "after": (0, -1),
    "since": (0, 0),
}


def scope_named(question: Question, catalog: Catalog) -> tuple[dict[str, list[str]], str]:
    """Find scope values, as in "tenant T1". Return them, and the rest of the question."""
    text, named = question.without_dates, {}
    for dimension in catalog.contract.scope:
        noun = re.escape(dimension.removesuffix("_id").replace("_", " "))
        listed = {
            value
            for grant in catalog.access.grants
            if grant[dimension] != EVERYTHING
            for value in grant[dimension]
        }
        bare = [word for word in re.findall(r"\w+(?:-\w+)*", text) if word in listed and not word.isdigit()]
        patterns = [rf"\b(?i:{noun}(?:s|[_ ]id)?) ({_CODE}(?:(?:,|,? and|,? or) {_CODE})*)"]
        patterns += [rf"(?<![\w-])({re.escape(word)})(?![\w-])" for word in bare]
        if any(re.search(f"(?i:{_NEGATED}){pattern}", text) for pattern in patterns):
            continue
        values = []
        for pattern in patterns:
            values += [
                value for found in re.findall(pattern, text) for value in re.split(",? and |,? or |, ", found)
            ]
            text = re.sub(pattern, " ", text)
        if values:
            named[dimension] = list(dict.fromkeys(values))
    # "North clinic 1 and west clinic 2" are pairs, and a narrowing would cross them.
    if any(len(values) > 1 for values in list(named.values())[:-1]):
        return {}, question.without_dates
    return named, text


def value_said(
    question: Question, text: str, key: str, usable: UsableReport, convertible: Collection[str]
) -> str | None:
    """`text` is the question without its dates and scope values. `convertible` units are shown as others."""
    parameter = usable.report.parameters[key]
    if parameter.values:
        named = [value for value in parameter.values if mentions(stems(text), value)]
        is_negated = any(re.search(_NEGATED + re.escape(value[:4]), text, re.IGNORECASE) for value in named)
        return named[0] if len(named) == 1 and not is_negated else None
    if sum(each.type == parameter.type and not each.values for each in usable.report.parameters.values()) > 1:
        return None
    if parameter.type == "date" and question.window and not usable.takes_a_window:
        day = _day_said(key, parse_days(question.window, "The window"), question.days.today)
        return str(day) if day else None
    return _number_said(text, key, parameter, convertible) if parameter.type in ("integer", "real") else None


def defaults_contradicted(
    question: Question, usable: UsableReport, params: Collection[str]
) -> Iterator[tuple[str, str]]:
    """Yield the parameters left at a default, for which the question names another of the listed values."""
    for key, parameter in usable.report.parameters.items():
        if parameter.values and parameter.default is not None and key not in params:
            said = value_said(question, question.without_dates, key, usable, ())
            if said not in (None, parameter.default):
                yield key, str(said)


def holds_the_period(question: Question, report: Report, params: Mapping[str, Any], zone: str) -> bool:
    """Whether a report's date parameters have the values of each end that the question's period has."""
    first, last = parse_days(str(question.window), "The window")
    closed = [first != EARLIEST, last not in (LATEST, question.days.today) or first == last]
    # A bound that is excluded lies a day further out.
    fitting = [(first, first - ONE_DAY), (last, last + ONE_DAY)]
    held = set()
    for key, parameter in report.parameters.items():
        if key in params and (day := _as_day(key, parameter, params[key], zone)):
            if bound := _bound_named(key):
                held |= {bound[0]} if day == (first, last)[bound[0]] + bound[1] * ONE_DAY else set()
            elif first == last == day:
                held |= {0, 1}
            else:
                held |= {end for end in (0, 1) if first != last and day in fitting[end]}
    return all(end in held for end in (0, 1) if closed[end])


def _as_day(key: str, parameter: Parameter, value: Any, zone: str) -> date | None:
    with suppress(Invalid):
        if parameter.type == "date":
            return date.fromisoformat(str(parameter.typed(key, value)))
        if parameter.type == "timestamp":
            local = to_local(datetime.fromisoformat(str(parameter.typed(key, value))), zone)
            return local.date() if f"{local:%T}" in ("00:00:00", "23:59:59") else None
    return None


def _bound_named(key: str) -> tuple[int, int] | None:
    return next((_DATE_BOUNDS[word] for word in key.lower().split("_") if word in _DATE_BOUNDS), None)


def _day_said(key: str, days: tuple[date, date], today: date) -> date | None:
    if (bound := _bound_named(key)) is None:
        return days[0] if days[0] == days[1] else None
    end, beyond = bound
    is_open = days[0] == EARLIEST if end else days[1] in (LATEST, today) and days[0] != days[1]
    return days[end] + beyond * ONE_DAY if is_open else None


def _number_said(text: str, key: str, parameter: Parameter, convertible: Collection[str]) -> str | None:
    numbers = list(_NUMBER.finditer(text))
    if len(numbers) != 1:
        return None
    before, after = text[: numbers[0].start()].lower().rstrip(), stems(text[numbers[0].end() :])[:1]
    bound = _BOUNDS.get(key.split("_")[0].lower(), r"\w")
    if not re.search(f"{bound}$", before) or re.search(rf"\bnot {bound}$", before):
        return None
    # "50 yuan" is not in the unit of an amount in fen, and a bare "50" may not be.
    units = set(stems(" ".join(convertible))).intersection(stems(f"{key} {parameter.description}"))
    is_like_a_year = bound == r"\w" and re.fullmatch("(19|20)[0-9]{2}", numbers[0][0])
    if is_like_a_year or (units and units.isdisjoint(after)):
        return None
    described = {*stems(f"{key} {parameter.description}"), *STOP_STEMS}
    return numbers[0][0] if described.issuperset(after) else None
