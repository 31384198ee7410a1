"""One question's way through the gateway: every attempt within one deadline, and on record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import Field, StrictInt, StrictStr

from query_runtime.ask.answer import Attempt, Period
from query_runtime.catalog import View
from query_runtime.gateway import Gateway
from query_runtime.reports import UsableReport
from query_runtime.request import Request
from query_runtime.results import Assumption, Notice, Result
from query_runtime.trail import Asking, Trail
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.errors import Denied, StillframeError
from snapshot_builder.spec.grants import EVERYTHING


class AskRequest(Request):
    answers: dict[str, StrictStr | StrictInt] = Field(
        default_factory=dict, max_length=20, description="Answers to clarifications, by their key."
    )
    after: StrictStr | None = Field(None, description="The `query_id` of the answer that this follows up.")
    accept: bool = Field(False, description="With no model, run the best report without confirmation.")
    summary: bool = Field(False, description="Show the rows to the model, and have it sum them up.")
    candidates: int = Field(1, ge=1, le=5, description="Have the model answer this often, and compare.")


class Plan(NamedTuple):
    """What to run, and how the question was read for it."""

    sql: str | None
    report: str | None
    # A request's window, params, narrow and cutoffs.
    options: Mapping[str, Any]
    periods: Sequence[Period] = ()
    assumptions: Sequence[Assumption] = ()
    notices: Sequence[Notice] = ()


class Ran(NamedTuple):
    plan: Plan
    result: Result


@dataclass
class Attempts:
    gateway: Gateway
    view: View
    request: AskRequest
    asking: Asking
    deadline: Deadline
    made: list[Attempt] = field(default_factory=list)

    @cached_property
    def reports(self) -> dict[str, UsableReport]:
        return self.gateway.usable_reports(self.view.catalog)

    def run(self, plan: Plan) -> Ran:
        asking = self._next()._replace(
            notices=[*self.asking.notices, *plan.notices], assumptions=plan.assumptions or None
        )
        options = self.options(plan.options) | {
            "max_rows": self.request.max_rows,
            "explain": self.request.explain,
        }
        run = self.gateway.report if plan.report else self.gateway.query
        return Ran(plan, self._noted(run(plan.report or str(plan.sql), self.view.user, options, asking)))

    def refuse(self, error: StillframeError) -> Ran:
        """Record an attempt that holds nothing to run."""
        with self.gateway.audited(self.trail(self._next())) as trail:
            raise error
        return Ran(Plan(None, None, {}), self._noted(trail.result(Result)))

    def trail(self, asking: Asking) -> Trail:
        return Trail(
            "ask", self.view.user, asking=asking, snapshot=self.view.snapshot, access=self.view.catalog.access
        )

    def options(self, own: Mapping[str, Any]) -> dict[str, Any]:
        """Keep a request within the question's scope and time, and on its snapshot unless it names cutoffs."""
        self.deadline.check("answering the question")
        snapshot, known_at = self.view.snapshot.manifest, self.request.known_at
        if "cutoff" in own or "cutoffs" in own:
            selection = {"known_at": known_at}
        else:
            selection = (
                {"cutoff": snapshot.cutoff_utc, "known_at": known_at}
                if known_at
                else {"snapshot": snapshot.snapshot}
            )
        return {
            **own,
            **selection,
            "narrow": self._narrowed(own.get("narrow", {})),
            "timeout": self.deadline.seconds_left or 1e-9,
        }

    def _next(self) -> Asking:
        return self.asking._replace(attempt=len(self.made) + 1)

    def _narrowed(self, wanted: Mapping[str, Any]) -> dict[str, Any]:
        """Narrow further. The gateway knows the grant, but not how far the caller has narrowed it already."""
        own = self.request.narrow
        for dimension, values in wanted.items():
            listed = values if isinstance(values, list | tuple) else [values]
            allowed = set(map(str, own.get(dimension, [EVERYTHING])))
            if EVERYTHING not in allowed and not allowed.issuperset(map(str, listed)):
                raise Denied("scope_not_granted", f"The proposal's {dimension} is wider than the request's.")
        return {**own, **wanted}

    def _noted(self, result: Result) -> Result:
        self.made.append(Attempt(**{name: getattr(result, name) for name in Attempt.model_fields}))
        return result
