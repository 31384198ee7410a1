"""Answering a question: its terms, then a report or a model's SQL."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any

from query_runtime.ask.answer import Answer
from query_runtime.ask.attempts import AskRequest, Attempts, Ran
from query_runtime.ask.context.builder import ContextBuilder
from query_runtime.ask.conversation import Conversation
from query_runtime.ask.follow_up import continued, earlier_records
from query_runtime.ask.model import summary
from query_runtime.ask.model.language_model import LanguageModel
from query_runtime.ask.model.proposals import without_thoughts
from query_runtime.ask.planning import Planner
from query_runtime.ask.question import REPORT, Unsettled, understand
from query_runtime.ask.without_model import answer_by_report
from query_runtime.audit.log import new_query_id
from query_runtime.gateway import Gateway
from query_runtime.request import Request
from query_runtime.results import Notice, Result
from query_runtime.trail import Asking, Trail, printable
from query_runtime.windows import Days, window_at
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.errors import Invalid, NotCompleted, Outcome, StillframeError, listing
from snapshot_builder.spec.settings import ModelSettings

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
            plan, result = self._answer(text, options, get_model, trail, further)
            trail.notices += plan.notices
            further |= {"periods": plan.periods, "assumptions": plan.assumptions}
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
    ) -> Ran:
        request = AskRequest.of(options)
        earlier = earlier_records(self._gateway, request.after, trail.user) if request.after else []
        request = continued(request, earlier[-1]) if earlier else request
        view = self._gateway.view(
            trail.user, {name: getattr(request, name) for name in Request.model_fields}, trail
        )
        assert trail.asking
        asked_at = (earlier[-1].asked_at if earlier else None) or view.snapshot.manifest.cutoff_utc
        trail.asking = trail.asking._replace(
            after=request.after, narrow=request.narrow or None, asked_at=asked_at
        )
        further["after"] = request.after
        if not text.strip() or max(map(len, [text, *map(str, request.answers.items())])) > LONGEST_QUESTION:
            raise Invalid(
                "bad_question", f"Write a question, and each answer, in 1 to {LONGEST_QUESTION:,} characters."
            )
        if request.allow:
            message = "A question cannot override a wrong-answer rule. To do that, run its SQL as a query."
            trail.notices.append(Notice(code="allow_ignored", message=message))
        contract, given = view.catalog.contract, None
        if request.window is not None:
            trail.window = window_at(request.window, contract, view.snapshot.manifest.cutoff)
            given = Days.of(trail.window, contract.time_zone)
        question = understand(text, view, request.answers, datetime.fromisoformat(asked_at))
        # A caller who names a report has no need of a model.
        model = None if question.answer_to(REPORT) else get_model()
        trail.asking = trail.asking._replace(model=model.name if model else None)
        seconds = min(request.timeout or self._settings.timeout_seconds, self._settings.timeout_seconds)
        attempts = Attempts(self._gateway, view, request, trail.asking, Deadline(seconds))
        further |= {"attempts": attempts.made, "model": trail.asking.model}
        if model is None:
            if request.summary:
                trail.notices.append(Notice(code="no_summary", message="A summary needs a model."))
            last = earlier[-1] if earlier else None
            return answer_by_report(attempts, question, given, last, further.setdefault("offers", []))
        planner = Planner(attempts, question, given)
        conversation = Conversation(
            attempts, question, planner, earlier, model, self._contexts, self._settings, notices=trail.notices
        )
        try:
            ran = _agreed(conversation)
            if request.summary and ran.result.rows is not None:
                further["summary"] = _summary(conversation, ran.result)
            return ran
        finally:
            further["tokens"] = conversation.tokens


def _agreed(conversation: Conversation) -> Ran:
    """Return the candidate whose rows most others share, and say so if any has other rows or none."""
    wanted, results = conversation.attempts.request.candidates, [conversation.answer()]
    if wanted == 1 or results[0].result.outcome is Outcome.DENIED:
        return results[0]
    for _ in range(wanted - 1):
        with suppress(StillframeError):
            results.append(conversation.answer(varied=True))
    whole = [ran for ran in results if ran.result.outcome is Outcome.OK]
    answers = [frozenset(Counter(map(tuple, result.rows or ())).items()) for _, result in whole]
    if not whole:
        return results[0]
    commonest, votes = Counter(answers).most_common(1)[0]
    if others := [
        result.query_id for (_, result), other in zip(whole, answers, strict=True) if other != commonest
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
    attempts, text = conversation.attempts, None
    units = attempts.view.today.units
    if (shown := summary.shown_rows(conversation.question.text, result, units)) is None:
        problem = f"Only a whole result of up to {summary.MOST_ROWS} short rows is summed up."
    else:
        record = attempts.trail(attempts.asking)
        record.comment = f"The rows of {result.query_id} go to the model for a summary."
        with attempts.gateway.audited(record):
            pass
        try:
            if record.error:
                raise NotCompleted(record.error.code, record.error.message)
            text = printable(without_thoughts(conversation.complete(summary.INSTRUCTIONS, [shown])))
            if summary.is_borne_out(text, result, units):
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
