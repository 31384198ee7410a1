"""Comparing two runs case by case, so that gains elsewhere cannot hide a loss, and failing a run."""

from collections.abc import Iterator, Mapping

from query_runtime.evals.report import CaseScore, Change, Comparison, EvalReport
from query_runtime.evals.suite import RATES
from query_runtime.results import Notice
from snapshot_builder.spec.errors import Invalid, Outcome, counted, listing


def compare(before: EvalReport, after: EvalReport) -> Comparison:
    old, new = ({case.id: case for case in report.cases} for report in (before, after))
    shared = [id for id in new if id in old]
    return Comparison(
        regressed=[
            Change(id=id, message=f"Lost {listing(lost)}. {_reason(new[id])}".strip())
            for id in shared
            if (lost := _only_in(old[id], new[id]))
        ],
        improved=[
            Change(id=id, message=f"Gained {listing(gained)}.")
            for id in shared
            if (gained := _only_in(new[id], old[id]))
        ],
        added=[id for id in new if id not in old],
        removed=[id for id in old if id not in new],
        rates={name: (before.rate(name), after.rate(name)) for name in RATES},
        notices=list(_differences(before, after)),
    )


def require_comparable(baseline: EvalReport, ids: set[str]) -> None:
    """A baseline of other cases would let every run pass."""
    if ids.isdisjoint(case.id for case in baseline.cases):
        raise Invalid(
            "other_suite", f"The earlier run, of {baseline.suite}, has none of these cases. Name another."
        )


def regression_error(comparison: Comparison) -> Notice | None:
    ids = [change.id for change in comparison.regressed]
    message = f"{counted(len(ids), 'case')} got worse: {listing(ids)}."
    return Notice(code="regression", message=message) if ids else None


def with_verdict(
    report: EvalReport, thresholds: Mapping[str, float], baseline: EvalReport | None
) -> EvalReport:
    """Hold a run against its thresholds and its baseline."""
    comparison = compare(baseline, report) if baseline else None
    errors = list(_shortfalls(report, thresholds))
    if comparison and (regression := regression_error(comparison)):
        errors.insert(0, regression)
    verdict: dict[str, object] = {"thresholds": dict(thresholds), "comparison": comparison}
    if errors:
        message = " ".join(error.message for error in errors)
        verdict |= {"outcome": Outcome.REJECTED, "error": Notice(code=errors[0].code, message=message)}
    return report.model_copy(update=verdict)


def _shortfalls(report: EvalReport, thresholds: Mapping[str, float]) -> Iterator[Notice]:
    for name, least in thresholds.items():
        rate = report.rate(name)
        if rate is None or rate < least:
            found = "was not measured" if rate is None else f"is {rate:.6g}"
            yield Notice(code="below_threshold", message=f"{name} {found}, and must be at least {least:g}.")


def _only_in(one: CaseScore, other: CaseScore) -> list[str]:
    """Name the rates in which one score of a case is above another."""
    above = {
        "execution_success": one.executed > other.executed,
        "execution_accuracy": one.correct > other.correct,
        "business_correctness": one.business_correct > other.business_correct,
        "context_recall": one.context and other.context and one.context.recall > other.context.recall,
    }
    return [name for name, holds in above.items() if holds]


def _reason(case: CaseScore) -> str:
    if case.failures:
        return f"{case.failures[0].category}: {case.failures[0].message}"
    return f"The context lacks {listing(case.context.missing)}." if case.context else ""


def _differences(before: EvalReport, after: EvalReport) -> Iterator[Notice]:
    if before.suite_sha256 != after.suite_sha256:
        yield Notice(code="other_suite", message="The suite's file changed between the runs.")
    if before.snapshots != after.snapshots:
        names = sorted({*before.snapshots, *after.snapshots})
        changed = [name for name in names if before.snapshots.get(name) != after.snapshots.get(name)]
        yield Notice(code="other_snapshots", message=f"The runs do not share {listing(changed)}.")
