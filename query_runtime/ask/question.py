"""A question as the server understands it, before any model sees it: the caller's answers, and its glossary terms."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from query_runtime.ask.answer import Choice, Clarification, Period
from query_runtime.ask.context.glossary import visible_glossary
from query_runtime.ask.context.words import mentions, stems
from query_runtime.ask.period_phrases import read_period
from query_runtime.catalog import View
from query_runtime.results import Notice
from query_runtime.windows import Calendar, Days
from snapshot_builder.spec.errors import Outcome, StillframeError, listing
from snapshot_builder.spec.tables import Meaning, Term

# The keys of clarifications that are no term's or parameter's.
WINDOW, REPORT, DETAIL = "window", "report", "detail"
NO_WINDOW = "none"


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
    # The cutoff whose date is today. A follow-up keeps that of the first question.
    asked_at: datetime
    calendar: Calendar
    # The ambiguous terms in it, each with the name and content of the meaning that holds.
    meanings: dict[str, tuple[str, Meaning]] = field(default_factory=dict)
    # For each of those terms: itself, its synonyms and the name of that meaning.
    terms: dict[str, list[str]] = field(default_factory=dict)

    def unused_answers(self, keys: Collection[str]) -> list[str]:
        return [name for name in self.answers if not any(_same(name, key) for key in keys)]

    def days_answered(self, key: str) -> Days | None:
        read = read_period(f"in {self.answer_to(key) or ''}", self.calendar)
        is_clear = read and len(read.days) == 1 and not read.several and read.rest.strip() in ("", "in")
        return read.days[0] if read and is_clear else None

    def answer_to(self, key: str) -> str | None:
        return next((value.strip() for name, value in self.answers.items() if _same(name, key)), None)


def understand(text: str, view: View, answers: Mapping[str, Any], asked_at: datetime) -> Question:
    """Settle the question's glossary terms, or raise Unsettled."""
    calendar = Calendar.at(asked_at, view.snapshot.contract)
    question = Question(text, {key: str(value) for key, value in answers.items()}, asked_at, calendar)
    for name, term in visible_glossary(view).items():
        if meaning := _meaning_of(question, name, term, len(view.today.glossary[name].meanings) > 1):
            question.meanings[name] = meaning
            question.terms[name] = [name, *term.synonyms, meaning[0]]
    return question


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


def ask_for_days(code: str, problem: str, readings: Sequence[Days], key: str = WINDOW) -> Unsettled:
    choices = [Choice(value=str(days)) for days in readings[:9]]
    asked = f"{problem} Which local dates are meant? Give FIRST..LAST, or {NO_WINDOW} if it is no period."
    return ask_back(code, key, asked, choices)


def period_notice(period: Period, calendar: Calendar) -> Notice:
    words = repr(period.words) if period.words else "The period"
    days = Days(period.first, period.last)
    message = f"{words} was read as {days}, counting from the cutoff's date, {calendar.today}."
    return Notice(code="dates_resolved", message=message)


def overridden_notice(given: Days, said: str) -> Notice:
    message = f"The window given, {given}, was used in place of what the question says: {said[:200]!r}."
    return Notice(code="window_overrides_question", message=message)


def _same(one: str, other: str) -> bool:
    return one.casefold().replace("_", " ").split() == other.casefold().replace("_", " ").split()
