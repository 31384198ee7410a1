"""One question's way through the gateway: every attempt on one snapshot, within one deadline, on record."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pydantic import Field, StrictInt, StrictStr

from query_runtime.ask.answer import Attempt
from query_runtime.catalog import View
from query_runtime.gateway import Gateway
from query_runtime.reports import UsableReport
from query_runtime.request import Request
from query_runtime.results import Result
from query_runtime.trail import Asking, Trail
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.errors import Denied, StillframeError
from snapshot_builder.spec.grants import EVERYTHING


class AskRequest(Request):
    answers: dict[str, StrictStr | StrictInt] = Field(
        default_factory=dict, max_length=20, description="Answers to clarifications, by their key."
    )
    accept: bool = Field(False, description="With no model, run the best report without confirmation.")
    summary: bool = Field(False, description="Show the rows to the model, and have it sum them up.")
    candidates: int = Field(1, ge=1, le=5, description="Have the model answer this often, and compare.")


@dataclass
class Inquiry:
    gateway: Gateway
    view: View
    request: AskRequest
    asking: Asking
    deadline: Deadline
    attempts: list[Attempt] = field(default_factory=list)

    @cached_property
    def reports(self) -> dict[str, UsableReport]:
        return self.gateway.usable_reports(self.view.catalog)

    def query(
        self, sql: str, window: str | None, params: Mapping[str, Any], narrow: Mapping[str, Any]
    ) -> Result:
        return self._noted(
            self.gateway.query(sql, self.view.user, self._options(window, params, narrow), self._next())
        )

    def report(
        self, name: str, window: str | None, params: Mapping[str, Any], narrow: Mapping[str, Any]
    ) -> Result:
        return self._noted(
            self.gateway.report(name, self.view.user, self._options(window, params, narrow), self._next())
        )

    def refuse(self, error: StillframeError) -> Result:
        """Record an attempt that holds nothing to run."""
        with self.gateway.audited(self.trail(self._next())) as trail:
            raise error
        return self._noted(trail.result(Result))

    def trail(self, asking: Asking) -> Trail:
        return Trail(
            "ask", self.view.user, asking=asking, snapshot=self.view.snapshot, access=self.view.catalog.access
        )

    def _next(self) -> Asking:
        return self.asking._replace(attempt=len(self.attempts) + 1)

    def _options(
        self, window: str | None, params: Mapping[str, Any], narrow: Mapping[str, Any]
    ) -> dict[str, Any]:
        self.deadline.check("answering the question")
        return {
            "snapshot": self.view.snapshot.manifest.snapshot,
            "window": window,
            "params": dict(params),
            "narrow": self._narrowed(narrow),
            "timeout": self.deadline.seconds_left or 1e-9,
            "max_rows": self.request.max_rows,
            "explain": self.request.explain,
        }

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
        self.attempts.append(Attempt(**{name: getattr(result, name) for name in Attempt.model_fields}))
        return result
