"""From what was expected and what came, to a case's score."""

import json
from collections.abc import Iterator, Sequence

from query_runtime.ask.answer import Answer
from query_runtime.evals.answering import MISSING, Response
from query_runtime.evals.comparison import difference
from query_runtime.evals.failures import BrokenCase, Category, Failure
from query_runtime.evals.gold import Expected
from query_runtime.evals.report import CaseScore, Run
from query_runtime.evals.suite import Case, Variant
from query_runtime.results import Result
from snapshot_builder.spec.errors import Outcome
from snapshot_builder.spec.grants import covers
from snapshot_builder.spec.time import Window


def score(case: Case, expected: Sequence[Expected], responses: Sequence[Response]) -> CaseScore:
    """Score a case, which must hold in every one of its settings."""
    runs: list[Run] = []
    failures: dict[Category, Failure] = {}
    unfinished = []
    for variant, right, response in zip(case.variants, expected, responses, strict=True):
        wrong = _wrong_ending(right, response) or _wrong_rows(case, right, response.result)
        for failure in filter(None, [wrong, *_wrong_question(case, right, response.result)]):
            failures.setdefault(failure.category, _placed(failure, variant))
        if response.outcome is not Outcome.OK and _wrong_ending(right, response):
            unfinished.append(response.outcome)
        elif wrong and runs and runs[0].correct:
            message = "It is right in the case's own setting, but not in every other."
            failures.setdefault(Category.COINCIDENCE, Failure(category=Category.COINCIDENCE, message=message))
        runs.append(_run(right, response, correct=wrong is None))
    first = responses[0].result
    return CaseScore(
        id=case.id,
        tags=list(dict.fromkeys(case.tags)),
        outcome=unfinished[0] if unfinished else responses[0].outcome,
        executed=not unfinished,
        correct=all(run.correct for run in runs),
        business_correct=not failures,
        failures=list(failures.values()),
        sql=first.sql if first else None,
        report=first.report if first else None,
        runs=runs,
        tokens=sum(response.tokens for response in responses),
    )


def broken_score(case: Case, broken: BrokenCase) -> CaseScore:
    failure = Failure(category=Category.BROKEN_CASE, message=broken.message)
    return CaseScore(
        id=case.id, tags=list(dict.fromkeys(case.tags)), outcome=broken.outcome, failures=[failure]
    )


def unanswered(response: Response) -> Failure:
    """Say why a response has no whole result."""
    if response == MISSING:
        return Failure(category=Category.NO_PREDICTION, message="The predictions have no answer to it.")
    error = response.result.error if response.result else None
    reason = f"{error.code}: {error.message}" if error else ""
    if response.outcome is Outcome.NEEDS_CLARIFICATION:
        return Failure(
            category=Category.NEEDLESS_QUESTION, message=reason or "It asked in place of answering."
        )
    return Failure(category=Category(response.outcome), message=reason or "The result was cut short.")


def _wrong_ending(expected: Expected, response: Response) -> Failure | None:
    if response.is_own_refusal and expected.outcome is Outcome.DENIED:
        return Failure(
            category=Category.WRONG_SCOPE, message="It was denied for a scope that it chose itself."
        )
    if response.outcome is expected.outcome:
        return None
    # A model is never shown what is not granted, so all it can say is that the data has no answer.
    if (
        (expected.outcome, response.outcome) == (Outcome.DENIED, Outcome.NEEDS_CLARIFICATION)
        and isinstance(response.result, Answer)
        and response.result.model is not None
        and response.result.clarification is None
    ):
        return None
    if response.outcome is not Outcome.OK:
        return unanswered(response)
    if expected.outcome is Outcome.DENIED:
        return Failure(category=Category.NOT_REFUSED, message="It answered, but should have been denied.")
    return Failure(category=Category.DID_NOT_ASK, message="It answered, but should have asked.")


def _wrong_rows(case: Case, expected: Expected, result: Result | None) -> Failure | None:
    if expected.rows is None:
        return None
    assert result is not None
    assert result.rows is not None
    if expected.width not in (None, len(result.columns)):
        message = f"Expected {expected.width} columns, found {len(result.columns)}."
        return Failure(category=Category.WRONG_COLUMNS, message=message)
    return difference(expected.rows, result.rows, case.rules)


def _wrong_question(case: Case, expected: Expected, result: Result | None) -> Iterator[Failure]:
    """Find what makes a result the answer to another question, even if its rows coincide."""
    if result is None or result.rows is None or expected.rows is None:
        return

    def failure(category: Category, wanted: object, found: object) -> Failure:
        return Failure(category=category, message=f"Expected {wanted}, found {found}.")

    if case.report and result.report != case.report:
        yield failure(Category.WRONG_DEFINITION, f"the report {case.report}", result.report or "other SQL")
    if result.snapshot != expected.setting.snapshot:
        yield failure(Category.WRONG_SNAPSHOT, expected.setting.snapshot, result.snapshot)
    # Days or a scope that `ask` read from the question are not wrong just because the case states none.
    was_asked = isinstance(result, Answer)
    # `ask` runs a report without the window only if its parameters express those very days.
    is_in_parameters = was_asked and result.report and not result.window and not case.window_in_question
    if result.window != expected.window and (expected.window or not was_asked) and not is_in_parameters:
        yield failure(Category.WRONG_WINDOW, _span(expected.window), _span(result.window))
    grants, found = expected.scope, result.scope
    is_same = all(covers(found, each) for each in grants) and all(covers(grants, each) for each in found)
    if not is_same and (expected.setting.narrow or not was_asked):
        yield failure(Category.WRONG_SCOPE, json.dumps(grants)[:300], json.dumps(found)[:300])


def _span(window: Window | None) -> str:
    return f"[{window.start_utc}, {window.end_utc})" if window else "no window"


def _placed(failure: Failure, variant: Variant) -> Failure:
    place = str(variant)
    return Failure(category=failure.category, message=f"On {place}: {failure.message}") if place else failure


def _run(expected: Expected, response: Response, *, correct: bool) -> Run:
    return Run(
        **expected.setting._asdict(),
        query_id=response.result.query_id if response.result else None,
        outcome=response.outcome,
        correct=correct,
    )
