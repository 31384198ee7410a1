"""Matching a question to approved reports, and filling in what it plainly says of their parameters."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from query_runtime.ask.answer import Offer
from query_runtime.ask.context.words import STOP_STEMS, content_stems, mentions, stems
from query_runtime.ask.period_phrases import read_period
from query_runtime.ask.question import WINDOW, Question
from query_runtime.catalog import Catalog
from query_runtime.report_period import period_values
from query_runtime.reports import Parameter, UsableReport
from query_runtime.request import UntypedText
from query_runtime.windows import Days
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.grants import EVERYTHING

# Words that add no condition. Far fewer than a search ignores: "not", "to be" and "over" all change a question.
_FILLING = frozenset(
    stems(
        "a an the of for in on with and s is are was were there what which me us my our show list give get run "
        "report please placed made"
    )
)
_NEGATED = (
    r"(?:\b(?:not|no|non|never|except|excluding|without|but|besides|apart from|other than|versus|vs)\b|n't|!=|<>)"
    r"[\s-]*(?:\w+\s+){0,2}"
)
_CODE = r"[\w-]*\d[\w-]*"
_LIMITS = {"min": "at least", "max": "at most"}
_LONGEST_SCOPE_VALUE_WORDS = 4


def ranked(text: str, question: Question, reports: Mapping[str, UsableReport]) -> list[tuple[float, str]]:
    """Score every report by the words that it shares with a text, best first."""
    asked = set(stems(text)) - STOP_STEMS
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


def can_cover(usable: UsableReport, days: Days | None, question: Question, catalog: Catalog) -> bool:
    if days and usable.report.period:
        return bool(period_values(usable.report.period, days, question.calendar, catalog.contract.time_zone))
    return not days or usable.needs_a_window


def offer(
    question: Question,
    text: str,
    days: Days | None,
    name: str,
    usable: UsableReport,
    catalog: Catalog,
    given: Mapping[str, Any],
    earlier: Offer | None = None,
) -> Offer:
    """Fill in a report from `text`, the question without its period. `given` values are the gateway's to check."""
    report = usable.report
    narrow, text = _scope_named(text, catalog)
    narrow = (earlier.narrow if earlier else {}) | narrow | answered_scope(question, catalog)
    own = {key: each for key, each in report.parameters.items() if not (days and each.period)}
    params = {key: value for key, value in (earlier.params if earlier else {}).items() if key in own}
    params, unfit = params | dict(given), []
    for key, parameter in own.items():
        answer = answered_value(question, key, parameter)
        said = answer or _value_said(text, key, usable, catalog.contract.units)
        if key not in given and said is not None:
            try:
                params[key] = parameter.checked(key, UntypedText(said))
            except Invalid:
                unfit += [key] if answer else []
    missing = [
        key for key, each in own.items() if key in unfit or (key not in params and each.default is None)
    ]
    missing += [WINDOW] if usable.needs_a_window and not days else []
    missing += [each for each in usable.needs_one_of(catalog.access) if len(narrow.get(each, ())) != 1]
    used = [name, report.title, *params, *map(str, params.values())]
    used += ["only ones about now same instead"] if earlier else []
    # A term is answered only by the report of its meaning, and "all" by none that keeps to a default value.
    used += [
        word
        for term, (_, meaning) in question.meanings.items()
        if meaning.report == name
        for word in question.terms[term]
    ]
    used += (
        ["all"] if not earlier and all(k in params or each.type != "text" for k, each in own.items()) else []
    )
    defaults = {key: each.checked(key, each.default) for key, each in own.items() if each.default is not None}
    return Offer(
        report=name,
        title=report.title,
        definition=report.definition,
        params=defaults | params,
        window=str(days) if days else None,
        narrow=narrow,
        missing=missing,
        ignored=_ignored(text, used, usable),
    )


def is_beyond_doubt(question: Question, offered: Offer, *, is_named: bool) -> bool:
    """Whether the question names this very report, and asks for nothing that it lacks."""
    words, title = stems(question.text), set(stems(offered.title)) - STOP_STEMS
    # "Open orders" names "Orders by status", since its value stands for the parameter.
    said = {key: str(value) for key, value in offered.params.items() if mentions(words, str(value))}
    is_named = (
        is_named
        or any(meaning.report == offered.report for _, meaning in question.meanings.values())
        or title <= {*words, *stems(" ".join(said))}
        or mentions(words, offered.report)
    )
    return is_named and not offered.ignored and all(_names_a_state(question, each) for each in said.values())


def _names_a_state(question: Question, value: str) -> bool:
    """Tell "booked appointments" from "bookings", and from "appointments booked in May", which is an event."""
    spelt = re.sub(r"[\W_]+", r"[\\W_]+", value)
    if not (found := re.search(rf"(?<!\w){spelt}s?(?!\w)", question.text, re.IGNORECASE)):
        return False
    after = " ".join(question.text[found.end() :].split())
    period = read_period(after, question.calendar)
    return not (
        value.lower().endswith("ed") and period and not content_stems(after.partition(period.words)[0])
    )


def answered_scope(question: Question, catalog: Catalog) -> dict[str, list[str]]:
    answers = {dimension: question.answer_to(dimension) for dimension in catalog.contract.scope}
    return {dimension: [answer] for dimension, answer in answers.items() if answer and answer != EVERYTHING}


def answered_value(question: Question, key: str, parameter: Parameter) -> str | None:
    """Read an answer as people type it: a listed value in any case, or a date in words."""
    if not (answer := question.answer_to(key)):
        return None
    read = read_period(answer, question.calendar) if parameter.type == "date" else None
    if read and not read.rest.strip() and len(read.days) == 1 and len(set(read.days[0])) == 1:
        return str(read.days[0].first)
    alike = [value for value in parameter.values or () if value.casefold() == answer.casefold()]
    return alike[0] if len(alike) == 1 else answer


def _value_said(text: str, key: str, usable: UsableReport, convertible: Collection[str]) -> str | None:
    """Find one listed value, or "at least N" for min_... and "at most N" for max_...."""
    parameter, parameters = usable.report.parameters[key], usable.report.parameters
    if parameter.values:
        named = [value for value in parameter.values if mentions(stems(text), value)]
        # "Pro plus" does not also name "pro".
        named = [
            one for one in named if not any(one != other and mentions(stems(other), one) for other in named)
        ]
        is_negated = any(re.search(_NEGATED + re.escape(value[:4]), text, re.IGNORECASE) for value in named)
        return named[0] if len(named) == 1 and not is_negated else None
    limit = key[:3].lower()
    if limit not in _LIMITS or sum(each.lower().startswith(limit) for each in parameters) > 1:
        return None
    found = re.search(rf"(?<!not ){_LIMITS[limit]} (\d+(?:\.\d+)?)(?![\w%]|[.,]\d)(.*)", text.lower())
    described, after = set(stems(f"{key} {parameter.description}")), stems(found[2])[:1] if found else []
    # "50 yuan" is not in the unit of an amount in fen, and a bare "50" may not be.
    units = described.intersection(stems(" ".join(convertible)))
    fits = not units.isdisjoint(after) if units else (described | STOP_STEMS).issuperset(after)
    return found[1] if found and fits else None


def _scope_named(question: str, catalog: Catalog) -> tuple[dict[str, list[str]], str]:
    """Find scope values, as in "tenant T1". Return them, and the rest of the question."""
    text, named = question, {}
    for dimension in catalog.contract.scope:
        noun = re.escape(dimension.removesuffix("_id").replace("_", " "))
        grants = (grant[dimension] for grant in catalog.access.grants)
        listed = {value for values in grants if values != EVERYTHING for value in values}
        bare = [each for each in _runs_of_words(text) if each in listed and not each.isdigit()]
        patterns = [rf"\b(?i:{noun}(?:s|[_ ]id)?) ({_CODE}(?:(?:,|,? and|,? or) {_CODE})*)"]
        patterns += [rf"(?<![\w-])({re.escape(word)})(?![\w-])" for word in bare]
        if any(re.search(f"(?i:{_NEGATED}){pattern}", text) for pattern in patterns):
            continue
        values = []
        for pattern in patterns:
            values += [
                each for found in re.findall(pattern, text) for each in re.split(",? and |,? or |, ", found)
            ]
            text = re.sub(pattern, " ", text)
        if values:
            named[dimension] = list(dict.fromkeys(values))
    # "North clinic 1 and west clinic 2" are pairs, and a narrowing would cross them.
    return ({}, question) if any(len(values) > 1 for values in list(named.values())[:-1]) else (named, text)


def _runs_of_words(text: str) -> Iterator[str]:
    """Longest first, so that "West Virginia" is not taken for "Virginia"."""
    words = re.findall(r"\w+(?:-\w+)*", text)
    for length in range(_LONGEST_SCOPE_VALUE_WORDS, 0, -1):
        yield from (" ".join(words[at : at + length]) for at in range(len(words) - length + 1))


def _ignored(text: str, used: Sequence[str], usable: UsableReport) -> list[str]:
    # Not the definition's words: it also says what the report leaves out.
    filled = [
        each.description
        for key, each in usable.report.parameters.items()
        if key in used and each.type != "text"
    ]
    known = _FILLING.union(stems(" ".join([*used, *usable.reads])), set(stems(" ".join(filled))) - STOP_STEMS)
    words = re.findall(r"\w+(?:[.'-]\w+)*|[<>!=%$€£¥]+", re.sub(r"(?i)\bat (least|most)\b", " ", text))
    return list(dict.fromkeys(word for word in words if not (stems(word) and known.issuperset(stems(word)))))
