"""Getting the answers to be scored: from a file of predictions, or by asking."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from query_runtime.ask.answer import Answer
from query_runtime.binding import own_parameters
from query_runtime.evals.gold import Expected
from query_runtime.evals.predictions import Prediction
from query_runtime.evals.suite import Case, Setting
from query_runtime.gateway import Gateway
from query_runtime.results import Result
from snapshot_builder.spec.errors import Outcome

# Takes a question, and by keyword the user, snapshot, window, narrow and answers.
Ask = Callable[..., Answer]


class Response(NamedTuple):
    outcome: Outcome
    # None where nothing went through the gateway.
    result: Result | None = None
    tokens: int = 0
    # Denied under a narrowing that the prediction put in place of the case's.
    is_own_refusal: bool = False


MISSING = Response(Outcome.NOT_COMPLETED)


class Answerer(Protocol):
    def responses(self, case: Case, expected: Sequence[Expected]) -> Iterator[Response]:
        """Answer a case in each of its settings. The expected rows and outcomes are not looked at."""


class Predicted:
    def __init__(self, gateway: Gateway, predictions: Mapping[str, Prediction]) -> None:
        self._gateway = gateway
        self._predictions = predictions

    def responses(self, case: Case, expected: Sequence[Expected]) -> Iterator[Response]:
        prediction = self._predictions.get(case.id) or Prediction(id=case.id)
        # What a prediction says of its setting is about the case's own, so a further one still varies it.
        own = prediction.applied_to(expected[0].setting)
        for variant, right in zip(case.variants, expected, strict=True):
            setting = variant.applied_to(own)
            pinned = setting._replace(snapshot=setting.snapshot or right.setting.snapshot)
            response = _run(self._gateway, prediction, pinned)
            yield response._replace(
                is_own_refusal=response.outcome is Outcome.DENIED and pinned.narrow != right.setting.narrow
            )


class Asking:
    """Asks once for each scope, and runs that same proposal on the other snapshots and windows."""

    def __init__(self, gateway: Gateway, ask: Ask) -> None:
        self._gateway = gateway
        self._ask = ask

    def responses(self, case: Case, expected: Sequence[Expected]) -> Iterator[Response]:
        proposals: list[tuple[Setting, Prediction]] = []
        for variant, right in zip(case.variants, expected, strict=True):
            setting = right.setting
            # SQL that was written for one scope need not suit another.
            earlier = [
                proposal
                for asked, proposal in proposals
                if (asked.user, asked.narrow, bool(asked.window))
                == (setting.user, setting.narrow, bool(setting.window))
            ]
            if earlier:
                yield _run(self._gateway, earlier[0], setting)
                continue
            withheld = case.window_in_question and variant.window is None
            options = setting.options() | ({"window": None} if withheld else {})
            answer = self._ask(case.question, user=setting.user, answers=dict(case.answers), **options)
            if answer.offers and answer.clarification and answer.clarification.key == "report":
                # With no model, what is scored is the report that would be offered first.
                answers = {**case.answers, "report": answer.offers[0].report}
                answer = self._ask(case.question, user=setting.user, answers=answers, **options)
            # Days or a scope that only the question names are read from it again each time.
            is_as_asked = answer.scope == right.scope and (setting.window or not answer.window)
            # So are a cutoff, further periods, and a window that went into a report's parameters.
            is_as_asked = is_as_asked and not any(each.code == "cutoffs_chosen" for each in answer.notices)
            is_as_asked = is_as_asked and all(each.name == "window" for each in answer.periods)
            is_as_asked = is_as_asked and bool(answer.window) == ("start_utc" in answer.parameters)
            if answer.outcome is Outcome.OK and is_as_asked:
                proposals.append((setting, _proposal(case, answer)))
            yield Response(answer.outcome, answer, answer.tokens)


def _proposal(case: Case, answer: Answer) -> Prediction:
    params = own_parameters(answer.parameters, answer.scope)
    return Prediction(id=case.id, sql=answer.sql, report=answer.report, params=params)


def _run(gateway: Gateway, prediction: Prediction, setting: Setting) -> Response:
    options = setting.options() | {"params": prediction.params}
    if prediction.report:
        result = gateway.report(prediction.report, setting.user, options)
    elif prediction.sql and prediction.sql.strip():
        result = gateway.query(prediction.sql, setting.user, options)
    else:
        return Response(Outcome.NEEDS_CLARIFICATION) if prediction.needs_clarification else MISSING
    return Response(result.outcome, result)
