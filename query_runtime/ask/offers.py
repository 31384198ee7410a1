"""Matching a question to approved reports, and filling in what it says of their parameters, with no model."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from query_runtime.ask.answer import Choice, Offer
from query_runtime.ask.question import WINDOW, Question, Unsettled, ask_back, mentions
from query_runtime.catalog import Catalog
from query_runtime.context.words import STOP_STEMS, stems
from query_runtime.reports import Parameter, UsableReport
from query_runtime.request import UntypedText
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.grants import EVERYTHING

_MOST_OFFERS = 5
_NEGATIONS = frozenset(stems("not no non except excluding without other than t"))
_FILLING = "show list give get run report please placed made many"
_AT_LEAST, _AT_MOST = r"at least|minimum|no less than|>=", r"at most|maximum|no more than|up to|<="


def ranked(question: Question, reports: Mapping[str, UsableReport]) -> list[tuple[float, str]]:
    """Score every report by the words that it shares with the question, best first."""
    asked = set(stems(question.without_dates)) - STOP_STEMS
    approved = {meaning.report for _, meaning in question.meanings.values()}
    headings, bodies = {}, {}
    for name, (report, *_) in reports.items():
        values = [value for each in report.parameters.values() for value in each.values or ()]
        headings[name] = asked.intersection(stems(" ".join([name, report.title, *values])))
        bodies[name] = (
            asked.intersection(stems(" ".join([report.definition, *report.columns]))) | headings[name]
        )

    def score(name: str) -> float:
        # A word that every report has says little about any of them.
        shares = (
            (1 + (word in headings[name])) / sum(word in body for body in bodies.values())
            for word in bodies[name]
        )
        return 100 * (name in approved) + sum(shares) * (bool(headings[name]) or len(bodies[name]) > 1)

    return sorted(((score(name), name) for name in reports), key=lambda pair: (-pair[0], pair[1]))


def offers_for(
    question: Question, reports: Mapping[str, UsableReport], catalog: Catalog, given: Mapping[str, Any]
) -> list[Offer]:
    scores = ranked(question, reports)
    offers = [offer(question, name, reports[name], catalog, given) for score, name in scores if score > 0]
    # A report that has no use for the question's dates would answer another question.
    return [each for each in offers if _takes_the_dates(question, each, reports[each.report])][:_MOST_OFFERS]


def offer(
    question: Question, name: str, usable: UsableReport, catalog: Catalog, given: Mapping[str, Any]
) -> Offer:
    report, params = usable.report, {}
    for key, parameter in report.parameters.items():
        value = given[key] if key in given else question.answer_to(key)
        if value is not None:
            params[key] = parameter.checked(key, UntypedText(value) if isinstance(value, str) else value)
        elif (said := _said(question, key, parameter, usable)) is not None:
            with suppress(Invalid):
                params[key] = parameter.checked(key, said)
    narrow = scope_named(question, catalog)
    missing = [key for key, each in report.parameters.items() if key not in params and each.default is None]
    missing += [WINDOW] if usable.takes_a_window and not question.window else []
    missing += [
        dimension
        for dimension in catalog.contract.scope
        if dimension in usable.parameters
        and catalog.access.only_value(dimension) is None
        and len(narrow.get(dimension, ())) != 1
    ]
    defaults = {
        key: each.checked(key, each.default)
        for key, each in report.parameters.items()
        if each.default is not None
    }
    return Offer(
        report=name,
        title=report.title,
        definition=report.definition,
        params=defaults | params,
        window=question.window if usable.takes_a_window else None,
        narrow=narrow,
        missing=missing,
    )


def covers_the_question(question: Question, offered: Offer, usable: UsableReport, catalog: Catalog) -> bool:
    """Whether the offer accounts for each word and number asked. One left over may be a condition ignored."""
    report, terms = usable.report, [*question.terms, *(name for name, _ in question.meanings.values())]
    values = [
        *map(str, offered.params.values()),
        *(each for values in offered.narrow.values() for each in values),
    ]
    described = [f"{key} {each.description}" for key, each in report.parameters.items()]
    known = [
        offered.report,
        report.title,
        report.definition,
        *report.columns,
        *described,
        *catalog.contract.scope,
    ]
    words = set(stems(" ".join([*known, *terms, *values, _FILLING]))) | STOP_STEMS
    is_count = mentions(stems(question.text), "how many") and set(stems("number count")).isdisjoint(
        stems(report.definition)
    )
    numbers = re.findall(r"[\w-]*\d(?:[\w.-]*\w)?", question.without_dates)
    return (
        words.issuperset(stems(question.without_dates)) and set(values).issuperset(numbers) and not is_count
    )


def ask_for(key: str, name: str, usable: UsableReport, catalog: Catalog) -> Unsettled:
    """Ask for something that a report lacks."""
    if key == WINDOW:
        return ask_back(
            "window_needed", key, f"The report {name} needs a period. Give local dates as FIRST..LAST."
        )
    if parameter := usable.report.parameters.get(key):
        choices = [Choice(value=value) for value in parameter.values or ()]
        asked = f"The report {name} needs {key} ({parameter.type}). {parameter.description}".strip()
        return ask_back("missing_parameter", key, asked, choices)
    granted = [grant[key] for grant in catalog.access.grants]
    values = [] if EVERYTHING in granted else sorted({str(value) for each in granted for value in each})
    choices = [Choice(value=value) for value in values] if len(values) <= 30 else []
    return ask_back("narrowing_needed", key, f"The report {name} is for one {key}. Which?", choices)


def scope_named(question: Question, catalog: Catalog) -> dict[str, list[str]]:
    """Find the scope values that the caller has answered with, or that the question names, as in "tenant T1"."""
    text, named = question.without_dates, {}
    if _NEGATIONS.intersection(stems(text)) - set(stems("not")) or re.search(
        r"\bnot (for |of )?\w*\s?\w*\d", text
    ):
        text = ""
    tokens = re.findall(r"\w+(?:-\w+)*", text)
    for dimension in catalog.contract.scope:
        noun = re.escape(dimension.removesuffix("_id").replace("_", " "))
        lists = re.findall(
            rf"\b{noun}(?:s|[_ ]id)? ((?:[\w-]*\d[\w-]*(?:,? (?:and |or )?|$)?)+)", text, re.IGNORECASE
        )
        values = [value for each in lists for value in re.findall(r"[\w-]*\d[\w-]*", each)]
        granted = {
            value
            for grant in catalog.access.grants
            if grant[dimension] != EVERYTHING
            for value in grant[dimension]
        }
        values += [token for token in tokens if token in granted and not token.isdigit()]
        answer = question.answer_to(dimension)
        if values := list(dict.fromkeys(values)) if answer is None else [answer]:
            named[dimension] = values
    return named


def _takes_the_dates(question: Question, offered: Offer, usable: UsableReport) -> bool:
    has_a_date = any(usable.report.parameters[key].type == "date" for key in offered.params)
    return not question.window or usable.takes_a_window or has_a_date


def _said(question: Question, key: str, parameter: Parameter, usable: UsableReport) -> str | None:
    """Return a parameter's value if the question leaves no doubt of it."""
    words = stems(question.without_dates)
    if parameter.values:
        named = [value for value in parameter.values if mentions(words, value)]
        negated = any(
            mentions(words, f"{no} {value}") or mentions(words, f"{no} yet {value}")
            for no in _NEGATIONS
            for value in named
        )
        return named[0] if len(named) == 1 and not negated else None
    alike = [
        each for each in usable.report.parameters.values() if each.type == parameter.type and not each.values
    ]
    if parameter.type == "date" and len(alike) == 1 and question.window and not usable.takes_a_window:
        first, _, last = question.window.partition("..")
        return first if last in ("", first) else None
    if parameter.type not in ("integer", "real") or len(alike) != 1:
        return None
    numbers = re.findall(
        r"(\S*\s?\S*\s?\S*?)\s*(?<![\w.,-])(\d+(?:\.\d+)?)(?![\w%]|[.,]\d)\s*(\w*)", question.without_dates
    )
    if len(numbers) != 1:
        return None
    before, number, after = numbers[0]
    described = set(stems(f"{key} {parameter.description}"))
    bound = {"min": _AT_LEAST, "max": _AT_MOST}.get(key.split("_")[0].lower(), r"\w$")
    # "Over 50 yuan" is neither the bound nor the unit of a least amount in fen.
    fits = (
        re.search(bound, before.lower())
        and before[-1:] not in "$€£¥"
        and set(stems(after)) <= described | STOP_STEMS
    )
    return str(number) if fits else None
