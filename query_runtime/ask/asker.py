"""Answering a question: terms, dates, then a report or a model's SQL."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from query_runtime.ask.answer import Answer, Choice, Offer
from query_runtime.ask.context.builder import ContextBuilder
from query_runtime.ask.conversation import DETAIL, Conversation
from query_runtime.ask.inquiry import AskRequest, Inquiry
from query_runtime.ask.lacks import ask_for, unknown_scope
from query_runtime.ask.model import summary
from query_runtime.ask.model.language_model import LanguageModel
from query_runtime.ask.model.proposals import without_thoughts
from query_runtime.ask.offers import is_beyond_doubt, offer, offers_for, window_for
from query_runtime.ask.question import (
    NO_WINDOW,
    WINDOW,
    Question,
    Unsettled,
    ask_back,
    understand,
    with_window,
)
from query_runtime.audit.log import new_query_id
from query_runtime.gateway import Gateway
from query_runtime.reports import UsableReport
from query_runtime.request import Request
from query_runtime.results import Notice, Result
from query_runtime.trail import Asking, Trail, printable
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.errors import Invalid, NotCompleted, Outcome, StillframeError, listing, suggestion
from snapshot_builder.spec.settings import ModelSettings
from snapshot_builder.spec.time import Window

REPORT = "report"
LONGEST_QUESTION = 3000


class Asker:
    """Thread-safe. Like the gateway, it never raises for what the caller did."""

    def __init__(self, gateway: Gateway, contexts: ContextBuilder, settings: ModelSettings) -> None:
        self._gateway = gateway
        self._contexts = contexts
        self._settings = settings

    def ask(
        self, text: str, user: str, options: dict[str, Any], get_model: Callable[[], LanguageModel | None]
    ) -> Answer:
        text = printable(text[: LONGEST_QUESTION + 1])
        trail = Trail("ask", user)
        # Each attempt's record takes the notices as they stand then.
        trail.asking = Asking(text, new_query_id(), notices=trail.notices)
        further: dict[str, Any] = {"question": text}
        try:
            result = self._answer(text, options, get_model, trail, further)
            result = result.model_copy(
                update={"query_id": self._gateway.with_notices(result.query_id, trail.notices)}
            )
        except BaseException as error:
            # Each attempt has its record. This is for a question that ends in none of them.
            further["clarification"] = error.clarification if isinstance(error, Unsettled) else None
            with self._gateway.audited(trail):
                raise
            result = trail.result(Result)
        else:
            further["source"] = "report" if result.report else "model" if result.sql else None
        return Answer(
            **dict(result)
            | {"notices": [*trail.notices, *(n for n in result.notices if n not in trail.notices)]}
            | further
        )

    def _answer(
        self,
        text: str,
        options: dict[str, Any],
        get_model: Callable[[], LanguageModel | None],
        trail: Trail,
        further: dict[str, Any],
    ) -> Result:
        request = AskRequest.of(options)
        view = self._gateway.view(
            trail.user, {name: options.get(name) for name in Request.model_fields}, trail
        )
        if not text.strip() or max(map(len, [text, *map(str, request.answers.items())])) > LONGEST_QUESTION:
            raise Invalid(
                "bad_question", f"Write a question, and each answer, in 1 to {LONGEST_QUESTION:,} characters."
            )
        if request.allow:
            message = "A question cannot override a wrong-answer rule. To do that, run its SQL as a query."
            trail.notices.append(Notice(code="allow_ignored", message=message))
        question = understand(text, view, request.answers, request.window)
        # A caller who names a report has no need of a model.
        model = None if question.answer_to(REPORT) else get_model()
        question = question if model else with_window(question)
        trail.notices += question.notices
        trail.window = (
            Window.of_days(question.window, view.catalog.contract.time_zone)
            if question.window is not None
            else None
        )
        assert trail.asking
        trail.asking = trail.asking._replace(model=model.name if model else None)
        seconds = min(request.timeout or self._settings.timeout_seconds, self._settings.timeout_seconds)
        inquiry = Inquiry(self._gateway, view, request, trail.asking, Deadline(seconds))
        further |= {"attempts": inquiry.attempts, "model": trail.asking.model}
        if model is None:
            if request.summary:
                trail.notices.append(Notice(code="no_summary", message="A summary needs a model."))
            return _by_report(inquiry, question, further, trail.notices)
        conversation = Conversation(
            inquiry, question, model, self._contexts, self._settings, notices=trail.notices
        )
        try:
            result = _agreed(conversation)
            if request.summary and result.rows is not None:
                further["summary"] = _summary(conversation, result)
            return result
        finally:
            further["tokens"] = conversation.tokens


def _by_report(
    inquiry: Inquiry, question: Question, further: dict[str, Any], notices: list[Notice]
) -> Result:
    reports, catalog, given = inquiry.reports, inquiry.view.catalog, inquiry.request.params
    offers = further["offers"] = offers_for(question, reports, catalog, given)
    name = question.answer_to(REPORT)
    if offers and (
        (name or "").lower() in ("y", "yes")
        or (not name and inquiry.request.accept and is_beyond_doubt(question, offers[0]))
    ):
        name = offers[0].report
    if name not in reports:
        raise _choose_a_report(offers, reports, question)
    chosen = offer(question, str(name), reports[str(name)], catalog, given)
    further["offers"] = [chosen]
    usable = reports[chosen.report]
    takes = [*usable.report.parameters, *catalog.contract.scope]
    for key in question.unused_answers([*takes, *inquiry.view.today.glossary, REPORT, WINDOW, DETAIL]):
        hint = suggestion(key, takes) or f" It takes: {listing(takes) or 'none'}."
        raise Invalid(
            "unused_answer", f"The report {chosen.report} has no use for the answer {key[:100]!r}.{hint}"
        )
    for key in chosen.missing or unknown_scope(inquiry, chosen.narrow):
        raise ask_for(key, chosen.report, usable, inquiry)
    window = window_for(question, usable, chosen.params, catalog)
    if window and not usable.takes_a_window and inquiry.request.window is None:
        problem = f"The report {chosen.report} takes no window, and its parameters do not express {window}."
        raise ask_back("window_not_taken", WINDOW, f"{problem} To run it all the same, answer {NO_WINDOW}.")
    if chosen.ignored:
        message = (
            f"The report takes no account of these words of the question: {' '.join(chosen.ignored[:12])}"
        )
        notices.append(Notice(code="words_ignored", message=message))
    return inquiry.report(chosen.report, window, chosen.params, chosen.narrow)


def _choose_a_report(
    offers: Sequence[Offer], reports: Mapping[str, UsableReport], question: Question
) -> Unsettled:
    if not offers:
        usable = [
            name + (" (takes no period)" if question.window and not each.takes_a_window else "")
            for name, each in reports.items()
        ]
        return Unsettled(
            "no_matching_report",
            "No approved report matches, and no model is set up to write SQL. The data may well have the answer: "
            f"write a query, or set up a model. The reports: {listing(usable, 20) or 'none'}.",
        )
    choices = [Choice(value=each.report, description=_described(each)) for each in offers]
    return ask_back("confirm_report", REPORT, "Which approved report should run?", choices)


def _described(offered: Offer) -> str:
    filled = {**offered.params, **{name: listing(values) for name, values in offered.narrow.items()}}
    parts = [offered.title, *(f"{name} {value}" for name, value in filled.items())]
    parts += [f"window {offered.window}"] if offered.window else []
    parts += [f"needs {name}" for name in offered.missing]
    return ", ".join(
        parts + ([f"takes no account of: {' '.join(offered.ignored[:12])}"] if offered.ignored else [])
    )


def _agreed(conversation: Conversation) -> Result:
    """Return the candidate whose rows most others share, and say so if any has other rows or none."""
    wanted, results = conversation.inquiry.request.candidates, [conversation.answer()]
    if wanted == 1 or results[0].outcome is Outcome.DENIED:
        return results[0]
    for _ in range(wanted - 1):
        with suppress(StillframeError):
            results.append(conversation.answer(varied=True))
    whole = [result for result in results if result.outcome is Outcome.OK]
    answers = [frozenset(Counter(map(tuple, result.rows or ())).items()) for result in whole]
    if not whole:
        return results[0]
    commonest, votes = Counter(answers).most_common(1)[0]
    if others := [
        result.query_id for result, other in zip(whole, answers, strict=True) if other != commonest
    ]:
        message = f"Only {votes} of {wanted} candidates give these rows, so check the SQL. Others: {listing(others)}."
        conversation.notices.append(Notice(code="candidates_disagree", message=message))
    else:
        message = f"{votes} of {wanted} candidates gave an answer, and they have the same rows."
        conversation.notices.append(
            Notice(code="candidates_agree" if votes == wanted else "candidates_missing", message=message)
        )
    return whole[answers.index(commonest)]


def _summary(conversation: Conversation, result: Result) -> str | None:
    inquiry, text = conversation.inquiry, None
    if (shown := summary.shown_rows(conversation.question.text, result)) is None:
        problem = f"Only a whole result of up to {summary.MOST_ROWS} short rows is summed up."
    else:
        record = inquiry.trail(inquiry.asking)
        record.comment = f"The rows of {result.query_id} go to the model for a summary."
        with inquiry.gateway.audited(record):
            pass
        try:
            if record.error:
                raise NotCompleted(record.error.code, record.error.message)
            text = printable(without_thoughts(conversation.complete(summary.INSTRUCTIONS, [shown])))
            if summary.is_borne_out(text, result):
                return text
            problem = (
                "The model's summary was dropped: it has a number, unit or date that the result does not."
            )
        except NotCompleted as error:
            problem = error.message
    conversation.notices.append(
        Notice(code="no_summary" if text is None else "summary_dropped", message=problem)
    )
    return None
