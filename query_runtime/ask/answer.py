"""What a question ends in: a result, with how it was reached or what the caller must settle first."""

from datetime import date
from typing import Any, Literal

from pydantic import SkipValidation

from query_runtime.results import Assumption, Notice, Result
from snapshot_builder.spec.errors import Outcome
from snapshot_builder.spec.model import Frozen


class Choice(Frozen):
    value: str
    description: str = ""
    answerable: bool = True


class Clarification(Frozen):
    """A question back to the caller, who asks again with `answers={key: value}`."""

    key: str
    question: str
    # If there are none, any text will do.
    choices: list[Choice] = []


class Offer(Frozen):
    """An approved report that may answer the question, with what the question says of its parameters."""

    report: str
    title: str
    definition: str
    params: SkipValidation[dict[str, Any]] = {}
    window: str | None = None
    narrow: dict[str, list[str]] = {}
    # What still needs a value: parameters, "window" and scope dimensions.
    missing: list[str] = []
    # The question's words that it does not account for.
    ignored: list[str] = []


class Attempt(Frozen):
    """One proposal that went through the gateway."""

    query_id: str
    outcome: Outcome
    sql: str | None = None
    report: str | None = None
    error: Notice | None = None


class Period(Frozen):
    """A period of the question as it was bound: local dates, both included."""

    # "window", or else the start of the parameters NAME_first and NAME_last.
    name: str
    first: date
    last: date
    words: str = ""


class Answer(Result):
    question: str = ""
    # Who wrote the SQL.
    source: Literal["report", "model"] | None = None
    clarification: Clarification | None = None
    offers: list[Offer] = []
    attempts: list[Attempt] = []
    periods: list[Period] = []
    assumptions: list[Assumption] = []
    # The request that it follows up.
    after: str | None = None
    summary: str | None = None
    model: str | None = None
    tokens: int = 0

    def remarks(self) -> list[str]:
        asked = [self.clarification.question] if self.clarification else []
        return [*asked, *(f"Assumed: {each.message}" for each in self.assumptions)]
