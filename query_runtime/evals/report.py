"""The report of one run: the same object in Python, with --json and in a saved file."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from pydantic import ConfigDict, ValidationError

from query_runtime.evals.failures import Category, Failure
from query_runtime.results import Notice
from snapshot_builder.spec.errors import Invalid, Outcome
from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.yaml_file import read_text


class Run(Frozen):
    """A case in one of its settings, as the suite states it."""

    user: str
    snapshot: str
    window: str | None
    narrow: dict[str, list[str]] | None
    query_id: str | None
    outcome: Outcome
    correct: bool


class ContextScore(Frozen):
    outcome: Outcome
    # Of the needed tables and columns together.
    recall: float
    table_recall: float
    column_recall: float
    complete: bool
    missing: list[str]
    tables: int
    columns: int
    characters: int


class CaseScore(Frozen):
    id: str
    outcome: Outcome
    executed: bool = False
    correct: bool = False
    business_correct: bool = False
    tags: list[str] = []
    failures: list[Failure] = []
    sql: str | None = None
    report: str | None = None
    runs: list[Run] = []
    context: ContextScore | None = None
    tokens: int = 0

    @property
    def broken(self) -> bool:
        return any(failure.category is Category.BROKEN_CASE for failure in self.failures)


class ContextSummary(Frozen):
    """Means over the cases that have strategies."""

    count: int
    recall: float
    table_recall: float
    column_recall: float
    complete: float
    tables: float
    columns: float
    characters: float


class Summary(Frozen):
    """Rates are fractions of all these cases, broken ones included. Of no cases, they are None."""

    count: int
    execution_success: float | None
    execution_accuracy: float | None
    business_correctness: float | None
    # The number of cases in each category. A case can be in several.
    failures: dict[Category, int]
    context: ContextSummary | None

    def rate(self, name: str) -> float | None:
        if name == "context_recall":
            return self.context.recall if self.context else None
        rate: float | None = getattr(self, name)
        return rate


class Verdict(Frozen):
    id: str
    outcome: Outcome
    # None if it could not be judged.
    passed: bool | None
    reason: str
    query_id: str | None = None


class Subjective(Frozen):
    """Model-labelled, and so part of no rate, threshold or comparison."""

    judge: str | None
    cases: list[Verdict]


class SnapshotUsed(Frozen):
    cutoff: str
    manifest_sha256: str


class Change(Frozen):
    id: str
    message: str


class Comparison(Frozen):
    regressed: list[Change]
    improved: list[Change]
    added: list[str]
    removed: list[str]
    # Each rate, before and after.
    rates: dict[str, tuple[float | None, float | None]]
    notices: list[Notice]


class EvalReport(Summary):
    # A later release may add to a report that this one is given as a baseline.
    model_config = ConfigDict(extra="ignore")

    format: Literal[1] = 1
    # Rejected, with the reason, if a threshold or the baseline fails the run.
    outcome: Outcome = Outcome.OK
    error: Notice | None = None
    suite: str
    suite_sha256: str
    predictions: str | None
    model: str | None
    started_at: str
    seconds: float
    tokens: int
    snapshots: dict[str, SnapshotUsed]
    by_tag: dict[str, Summary]
    cases: list[CaseScore]
    subjective: Subjective | None = None
    thresholds: dict[str, float] = {}
    comparison: Comparison | None = None
    notices: list[Notice] = []


def summarize(cases: Sequence[CaseScore]) -> Summary:
    def mean(items: Sequence[Any], name: str) -> float | None:
        return fmean(getattr(item, name) for item in items) if items else None

    counts = Counter(failure.category for case in cases for failure in case.failures)
    contexts = [case.context for case in cases if case.context]
    means = {name: mean(contexts, name) for name in ContextSummary.model_fields if name != "count"}
    return Summary(
        count=len(cases),
        execution_success=mean(cases, "executed"),
        execution_accuracy=mean(cases, "correct"),
        business_correctness=mean(cases, "business_correct"),
        failures={category: counts[category] for category in Category},
        context=ContextSummary.model_validate({"count": len(contexts), **means}) if contexts else None,
    )


def summarize_by_tag(cases: Sequence[CaseScore]) -> dict[str, Summary]:
    tags = sorted({tag for case in cases for tag in case.tags})
    return {tag: summarize([case for case in cases if tag in case.tags]) for tag in tags}


def load_report(path: Path) -> EvalReport:
    try:
        return EvalReport.model_validate(json.loads(read_text(path, "bad_eval_report")))
    except ValidationError as error:
        first = error.errors()[0]
        reason = f"{'.'.join(map(str, first['loc'])) or 'its content'}: {first['msg']}"
    except (ValueError, RecursionError):
        reason = "it is not JSON"
    raise Invalid(
        "bad_eval_report",
        f"{path} is not the report of a run ({reason}). Save one with: stillframe eval SUITE --out FILE",
    )
