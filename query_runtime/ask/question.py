"""A question as the server understands it, before any model sees it: its terms and its window."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from query_runtime.ask.answer import Choice, Clarification
from query_runtime.ask.calendar_words import BusinessDays, Days
from query_runtime.ask.context.glossary import visible_glossary
from query_runtime.ask.context.words import stems
from query_runtime.ask.periods import Phrase, time_phrases
from query_runtime.catalog import View
from query_runtime.results import Notice
from snapshot_builder.spec import time
from snapshot_builder.spec.errors import Outcome, StillframeError, listing
from snapshot_builder.spec.tables import Meaning, Term

WINDOW, NO_WINDOW = "window", "none"
_TIME_TYPES = ("date", "timestamp", "timestamp_us")


class Unsettled(StillframeError):
    """The question has several meanings, or none in this data."""

    outcome = Outcome.NEEDS_CLARIFICATION

    def __init__(self, code: str, message: str, clarification: Clarification | None = None) -> None:
        super().__init__(code, message)
        self.clarification = clarification


def ask_back(code: str, key: str, question: str, choices: Sequence[Choice] = ()) -> Unsettled:
    options = (
        f"{each.value} ({each.description.rstrip('.')})" if each.description else each.value
        for each in choices
    )
    message = f"{question} It can be: {'; '.join(options)}." if choices else question
    return Unsettled(code, message, Clarification(key=key, question=question, choices=list(choices)))


@dataclass
class Question:
    text: str
    # The caller's answers to earlier clarifications, by key.
    answers: Mapping[str, str]
    days: BusinessDays
    # The ambiguous terms in it, each with the name and content of the meaning that holds.
    meanings: dict[str, tuple[str, Meaning]] = field(default_factory=dict)
    # For each of those terms: itself, its synonyms and the name of that meaning.
    terms: dict[str, list[str]] = field(default_factory=dict)
    phrases: list[Phrase] = field(default_factory=list)
    window: str | None = None
    notices: list[Notice] = field(default_factory=list)

    @property
    def without_dates(self) -> str:
        text = self.text
        for phrase in reversed(self.phrases):
            text = f"{text[: phrase.start]} {text[phrase.end :]}"
        return text

    def unused_answers(self, keys: Collection[str]) -> list[str]:
        return [name for name in self.answers if not any(_same(name, key) for key in keys)]

    def answer_to(self, key: str) -> str | None:
        return next((value.strip() for name, value in self.answers.items() if _same(name, key)), None)


def understand(text: str, view: View, answers: Mapping[str, Any], window: str | None) -> Question:
    """Settle the question's terms and then its dates, or raise Unsettled."""
    contract = view.snapshot.contract
    today = time.to_local(view.snapshot.manifest.cutoff, contract.time_zone).date()
    days = BusinessDays(today, time.WEEKDAYS.index(contract.week_starts))
    question = Question(text, {key: str(value) for key, value in answers.items()}, days)
    for name, term in visible_glossary(view).items():
        if meaning := _meaning_of(question, name, term, len(view.today.glossary[name].meanings) > 1):
            question.meanings[name] = meaning
            question.terms[name] = [name, *term.synonyms, meaning[0]]
    names = [name for table, each in view.catalog.tables.items() for name in (table, *each.columns)]
    names += [*view.today.glossary, *(word for words in question.terms.values() for word in words)]
    tables = view.catalog.tables.values()
    numbers = [
        name for each in tables for name, column in each.columns.items() if column.measure or column.unit
    ]
    question.phrases = time_phrases(text, days, {*stems(" ".join(names))}, {*stems(" ".join(numbers))})
    has_times = any(
        each.form or each.type in _TIME_TYPES for table in tables for each in table.columns.values()
    )
    question.window = _window(question, window, has_times)
    return question


def with_window(question: Question) -> Question:
    """A model's SQL can find a period in columns of any type. A report cannot, so for it the server must."""
    if question.window or not question.phrases:
        return question
    dated = replace(question, notices=[*question.notices])
    dated.window = _window(dated, None, has_times=True)
    return dated


def _meaning_of(question: Question, name: str, term: Term, is_ambiguous: bool) -> tuple[str, Meaning] | None:
    """A term stays ambiguous even if the caller may see only one of its meanings."""
    words = stems(question.text)
    named = [each for each in term.meanings if mentions(words, each)]
    answer = question.answer_to(name)
    if not term.meanings or not any(mentions(words, each) for each in (name, *term.synonyms)):
        # A meaning of one word, such as "paid", may well be meant otherwise.
        named = [each for each in named if len(stems(each)) > 1]
        if len(named) != 1:
            return None
    elif answer is not None:
        named = [each for at, each in enumerate(term.meanings, 1) if _same(answer, each) or answer == str(at)]
    elif not is_ambiguous:
        named = list(term.meanings)
    if len(named) != 1:
        if not any(meaning.answerable for meaning in term.meanings.values()):
            raise Unsettled(
                "not_in_data", f"The data that this user may see can answer no meaning of {name!r}."
            )
        choices = [
            Choice(value=each, description=meaning.definition, answerable=meaning.answerable)
            for each, meaning in term.meanings.items()
        ]
        raise ask_back("ambiguous_term", name, f"What does {name!r} mean here?", choices)
    meaning = term.meanings[named[0]]
    if not meaning.answerable:
        others = listing(each for each, other in term.meanings.items() if other.answerable)
        raise Unsettled(
            "not_in_data",
            f"This data cannot say what is {named[0]} ({meaning.definition.rstrip('.')})."
            + (f" Of {name!r}, it can answer: {others}." if others else ""),
        )
    return named[0], meaning


def _window(question: Question, given: str | None, has_times: bool) -> str | None:
    phrases, answer = question.phrases, question.answer_to(WINDOW)
    readings = list(dict.fromkeys(days for phrase in phrases for days in phrase.readings))
    said = " and ".join(repr(phrase.text[:80]) for phrase in phrases[:5])
    if given is not None:
        if readings and time.parse_days(given, "The window") not in readings:
            message = f"The window given, {given}, was used in place of what the question says: {said}."
            question.notices.append(Notice(code="window_overrides_question", message=message))
        return given
    if answer is not None:
        if _same(answer, NO_WINDOW):
            question.phrases = []
            return None
        if len(spoken := question.days.readings(" ".join(answer.lower().replace("..", " - ").split()))) != 1:
            raise _ask_for_days("unclear_dates", f"{answer[:80]!r} is not one clear period.", spoken)
        return str(spoken[0])
    if not phrases or not has_times:
        return None
    if not all(phrase.readings for phrase in phrases):
        raise _ask_for_days("unclear_dates", f"Not all of {said} could be read as whole days.", [])
    if len(readings) > 1 and len(phrases) > 1:
        whole = Days(min(days.first for days in readings), max(days.last for days in readings))
        problem = f"The question names several periods, {said}, and an answer has one window."
        raise _ask_for_days("several_periods", problem, list(dict.fromkeys([*readings, whole])))
    # "How many are open today?" is about their state, and "How many came today?" about a period.
    if phrases[0].text.lower() == "today" and re.search(r"\b(is|are|have|has|remain)\b", question.text, re.I):
        problem = "'today' may mean the events of the cutoff's day, or just how things stand."
        raise _ask_for_days("ambiguous_dates", problem, readings)
    if len(readings) > 1:
        raise _ask_for_days("ambiguous_dates", f"{said} can be read in several ways.", readings)
    message = f"{said} was read as {readings[0]}, counting from the cutoff's date, {question.days.today}."
    question.notices.append(Notice(code="dates_resolved", message=message))
    return str(readings[0])


def _ask_for_days(code: str, problem: str, readings: Sequence[Days]) -> Unsettled:
    choices = [Choice(value=str(days)) for days in readings[:9]]
    asked = f"{problem} Which local dates are meant? Give FIRST..LAST, or {NO_WINDOW} if it is no period."
    return ask_back(code, WINDOW, asked, choices)


def mentions(words: Sequence[str], phrase: str) -> bool:
    """Whether a phrase's stems come, one after the other, among some stems."""
    wanted = stems(phrase)
    return bool(wanted) and any(list(words[at : at + len(wanted)]) == wanted for at in range(len(words)))


def _same(one: str, other: str) -> bool:
    return one.casefold().replace("_", " ").split() == other.casefold().replace("_", " ").split()
