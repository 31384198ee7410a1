"""Matching a question to approved reports, and filling in what it says of their parameters, with no model."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from query_runtime.ask.answer import Offer
from query_runtime.ask.context.words import STOP_STEMS, content_stems, stems
from query_runtime.ask.question import WINDOW, Question, mentions
from query_runtime.ask.report_dates import holds_the_period, period_said, time_parameters
from query_runtime.ask.said import scope_named, value_said
from query_runtime.catalog import Catalog
from query_runtime.reports import Parameter, UsableReport
from query_runtime.request import UntypedText
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.grants import EVERYTHING

_MOST_OFFERS = 5
# Words that add no condition. Far fewer than a search ignores: "not", "to be" and "over" all change a question.
_FILLING = frozenset(
    stems(
        "a an the of for in on with and s is are was were there what which me us my our show list give get run "
        "report please placed made"
    )
)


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
    return [each for each in offers if _may_take_the_dates(question, reports[each.report])][:_MOST_OFFERS]


def offer(
    question: Question, name: str, usable: UsableReport, catalog: Catalog, given: Mapping[str, Any]
) -> Offer:
    """Fill in a report. Values that the caller has `given` are the gateway's to check."""
    report, params, unfit = usable.report, dict(given), []
    narrow, text = scope_named(question, catalog)
    narrow |= answered_scope(question, catalog)
    dates = period_said(question, usable, catalog.contract.time_zone)
    for key, parameter in report.parameters.items():
        answer = answered_value(question, key, parameter)
        said = answer or dates.get(key) or value_said(text, key, usable, catalog.contract.units)
        if key not in given and said is not None:
            try:
                params[key] = parameter.checked(key, UntypedText(said))
            except Invalid:
                unfit += [key] if answer else []
    missing = [key for key, each in report.parameters.items() if key not in params and each.default is None]
    missing += [key for key in unfit if key not in missing]
    missing += [WINDOW] if usable.takes_a_window and not question.window else []
    missing += [each for each in usable.needs_one_of(catalog.access) if len(narrow.get(each, ())) != 1]
    dates_taken = usable.takes_a_window or not window_for(question, usable, params, catalog)
    if not dates_taken:
        # A default date must not stand in for the one that the question has.
        missing += [key for key in time_parameters(usable) if key not in params and key not in missing]
    unused_dates = [] if dates_taken else [phrase.text for phrase in question.phrases]
    used = [name, report.title, *params, *map(str, params.values())]
    # A term is answered only by the report of its meaning, and "all" by none that keeps to a default value.
    used += [
        word
        for term, (_, meaning) in question.meanings.items()
        if meaning.report == name
        for word in question.terms[term]
    ]
    used += (
        ["all"] if all(k in params or each.type != "text" for k, each in report.parameters.items()) else []
    )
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
        ignored=unused_dates + _ignored(text, used, usable),
    )


def is_beyond_doubt(question: Question, offered: Offer) -> bool:
    """Whether the question names this very report, and asks for nothing that it lacks."""
    words, title = set(stems(question.text)), set(stems(offered.title)) - STOP_STEMS
    is_approved = any(meaning.report == offered.report for _, meaning in question.meanings.values())
    # "Open orders" names "Orders by status", since its value stands for the parameter.
    said = [key for key, value in offered.params.items() if mentions(stems(question.text), str(value))]
    is_named = title <= words.union(stems(" ".join(said))) or mentions(stems(question.text), offered.report)
    is_plain = all(_names_a_state(question, str(offered.params[key])) for key in said)
    return (is_approved or is_named) and is_plain and not offered.ignored


def _names_a_state(question: Question, value: str) -> bool:
    """Tell "booked appointments" from "bookings", and from "appointments booked in May", which is an event."""
    spelt = re.sub(r"[\W_]+", r"[\\W_]+", value)
    if not (found := re.search(rf"(?<!\w){spelt}s?(?!\w)", question.text, re.IGNORECASE)):
        return False
    between = (
        question.text[found.end() : each.start] for each in question.phrases if each.start > found.end()
    )
    return not (
        value.lower().endswith("ed")
        and any(len(words.split()) <= 2 and not content_stems(words) for words in between)
    )


def answered_scope(question: Question, catalog: Catalog) -> dict[str, list[str]]:
    answers = {dimension: question.answer_to(dimension) for dimension in catalog.contract.scope}
    return {dimension: [answer] for dimension, answer in answers.items() if answer and answer != EVERYTHING}


def answered_value(question: Question, key: str, parameter: Parameter) -> str | None:
    """Read an answer as people type it: a listed value in any case, or a date in words."""
    if not (answer := question.answer_to(key)):
        return None
    alike = [value for value in parameter.values or () if value.casefold() == answer.casefold()]
    days = (
        question.days.readings(" ".join(answer.lower().replace(",", " ").split()))
        if parameter.type == "date"
        else []
    )
    if len(days) == 1 and days[0].first == days[0].last:
        return str(days[0].first)
    return alike[0] if len(alike) == 1 else answer


def _ignored(text: str, used: Sequence[str], usable: UsableReport) -> list[str]:
    # Not the definition's words: it also says what the report leaves out.
    filled = [
        each.description
        for key, each in usable.report.parameters.items()
        if key in used and each.type != "text"
    ]
    known = _FILLING.union(stems(" ".join([*used, *usable.reads])), set(stems(" ".join(filled))) - STOP_STEMS)
    words = re.findall(r"\w+(?:[.'-]\w+)*|[<>!=%$€£¥]+", re.sub(r"(?i)[<>]=|\bat (least|most)\b", " ", text))
    return list(dict.fromkeys(word for word in words if not (stems(word) and known.issuperset(stems(word)))))


def window_for(
    question: Question, usable: UsableReport, params: Mapping[str, Any], catalog: Catalog
) -> str | None:
    """Return the window to run a report with: none, if its parameters have taken the question's dates."""
    if usable.takes_a_window or not question.window:
        return question.window
    is_taken = holds_the_period(question, usable, params, catalog.contract.time_zone)
    return None if is_taken else question.window


def _may_take_the_dates(question: Question, usable: UsableReport) -> bool:
    return not question.window or usable.takes_a_window or bool(time_parameters(usable))
