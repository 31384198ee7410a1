"""Evals of a project: running a suite, comparing runs, and starting suites from other material."""

import hashlib
import json
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from query_runtime.ask.answer import Answer
from query_runtime.ask.model.language_model import LanguageModel
from query_runtime.evals.answering import Answerer, Asking, Predicted
from query_runtime.evals.candidates import draft_cases
from query_runtime.evals.gold import Gold, PinnedSnapshots
from query_runtime.evals.judge import Judge
from query_runtime.evals.predictions import load_predictions
from query_runtime.evals.public_sets import Imported, import_questions
from query_runtime.evals.regression import compare, require_comparable, with_verdict
from query_runtime.evals.report import (
    Comparison,
    EvalReport,
    SnapshotUsed,
    Subjective,
    load_report,
    summarize,
    summarize_by_tag,
)
from query_runtime.evals.runner import Runner
from query_runtime.evals.suite import RATES, Case, Suite, load_suite
from query_runtime.results import Notice
from snapshot_builder.spec.errors import Invalid, counted, listing, suggestion
from snapshot_builder.spec.time import now, utc_text
from stillframe import questions
from stillframe.eval_files import find_file, require_writable, write_suite, write_text
from stillframe.project import PathLike, Project


def evaluate(
    project: Project,
    suite: PathLike,
    *,
    predictions: PathLike | None = None,
    model: str | LanguageModel | None = None,
    model_url: str | None = None,
    baseline: PathLike | EvalReport | None = None,
    thresholds: Mapping[str, float] | None = None,
    snapshot: str | None = None,
    tags: Collection[str] = (),
    context: bool = True,
    out: PathLike | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> EvalReport:
    """Score a file of predictions or, without one, `ask`.

    `snapshot` is for the cases that name none. Raises StillframeError only if the run cannot start or be
    saved: a failed threshold or a regression is the report's outcome.
    """
    started_at, began = utc_text(now()), time.monotonic()
    path = find_file(project.folder, suite, ".yaml", ".yml")
    loaded, digest = load_suite(path), hashlib.sha256(path.read_bytes()).hexdigest()
    cases = _tagged(loaded, tags)
    least = _thresholds(loaded, thresholds or {})
    earlier = _baseline(project, baseline, cases)
    predictions_path = None if predictions is None else find_file(project.folder, predictions, ".jsonl")
    predicted = load_predictions(predictions_path) if predictions_path else None
    if out is not None:
        require_writable(Path(out), replaces_report=True)
    # A faulty policy would make every case look broken.
    project.files.policy()

    gateway, pinned = project.gateway(), PinnedSnapshots(project.snapshots, snapshot)
    uses_model = predicted is None or any(case.subjective for case in cases)
    language_model = (
        questions.language_model(project.settings.model, model, model_url) if uses_model else None
    )
    answerer: Answerer = (
        Asking(gateway, partial(_ask, project, language_model))
        if predicted is None
        else Predicted(gateway, predicted)
    )
    runner = Runner(
        loaded,
        Gold(gateway, pinned, loaded, path.parent, project.folder),
        answerer,
        project.context if context else None,
        Judge(language_model, project.settings.model.timeout_seconds, gateway) if language_model else None,
    )
    scores, verdicts = [], []
    for done, case in enumerate(cases, 1):
        if case.subjective:
            verdicts.append(runner.verdict(case))
        else:
            scores.append(runner.score(case))
        if progress:
            progress(done, len(cases))

    model_name = language_model.name if language_model else None
    report = EvalReport(
        **dict(summarize(scores)),
        suite=str(path),
        suite_sha256=digest,
        predictions=str(predictions_path) if predictions_path else None,
        model=model_name if predicted is None else None,
        started_at=started_at,
        seconds=round(time.monotonic() - began, 3),
        tokens=sum(score.tokens for score in scores),
        snapshots={
            name: SnapshotUsed(cutoff=each.manifest.cutoff_utc, manifest_sha256=each.manifest_sha256)
            for name, each in sorted(pinned.used.items())
        },
        by_tag=summarize_by_tag(scores),
        cases=scores,
        subjective=Subjective(judge=model_name, cases=verdicts) if verdicts else None,
        notices=_unused(predicted or {}, loaded),
    )
    report = with_verdict(report, least, earlier)
    if out is not None:
        write_text(Path(out), json.dumps(report.model_dump(mode="json"), indent=1) + "\n")
    return report


def compare_runs(before: PathLike, after: PathLike) -> Comparison:
    earlier, later = load_report(Path(before)), load_report(Path(after))
    require_comparable(earlier, {case.id for case in later.cases})
    return compare(earlier, later)


def import_suite(
    source: PathLike,
    out: PathLike,
    *,
    database: str | None = None,
    user: str = "owner",
    predictions_out: PathLike | None = None,
    answers: PathLike | None = None,
) -> Imported:
    """Write a suite from a Spider or BIRD file and, as predictions, its gold SQL or else `answers`."""
    imported = import_questions(
        Path(source), database=database, user=user, answers=Path(answers) if answers else None
    )
    for target in filter(None, (out, predictions_out)):
        require_writable(Path(target))
    write_suite(Path(out), imported.suite)
    if predictions_out:
        write_text(Path(predictions_out), "".join(json.dumps(each) + "\n" for each in imported.predictions))
    return imported


def draft_suite(project: Project, out: PathLike, *, user: str, limit: int = 100) -> list[dict[str, Any]]:
    """Write candidate cases from the audit records that a user may see. Without any, write nothing."""
    cases = draft_cases(project.gateway(warm=False), user, limit=limit)
    if cases:
        require_writable(Path(out))
        description = "Drafts from the audit log. Give each its expected answer, and remove `draft`."
        write_suite(Path(out), {"description": description, "cases": cases})
    return cases


def _ask(
    project: Project, model: LanguageModel | None, question: str, *, user: str, **options: Any
) -> Answer:
    # Nobody is there to confirm a report.
    return questions.ask(project, question, user, model, None, options | {"accept": True})


def _tagged(suite: Suite, tags: Collection[str]) -> Sequence[Case]:
    known = sorted({tag for case in suite.cases for tag in case.tags})
    wanted = {tags} if isinstance(tags, str) else set(tags)
    for tag in sorted(wanted.difference(known)):
        hint = suggestion(tag, known) or f" The tags: {listing(known, 30) or 'none'}."
        raise Invalid("unknown_tag", f"No case has the tag {tag!r}.{hint}")
    return [case for case in suite.cases if not wanted or wanted.intersection(case.tags)]


def _thresholds(suite: Suite, given: Mapping[str, float]) -> dict[str, float]:
    for name, least in given.items():
        if name not in RATES or not 0 <= least <= 1:
            raise Invalid(
                "bad_threshold",
                f"{name}={least} is no threshold. Give a fraction from 0 to 1 for one of {listing(RATES)}.",
            )
    return {str(name): least for name, least in suite.thresholds.items()} | dict(given)


def _baseline(
    project: Project, baseline: PathLike | EvalReport | None, cases: Sequence[Case]
) -> EvalReport | None:
    if baseline is None:
        return None
    report = (
        baseline
        if isinstance(baseline, EvalReport)
        else load_report(find_file(project.folder, baseline, ".json"))
    )
    require_comparable(report, {case.id for case in cases})
    return report


def _unused(predicted: Collection[str], suite: Suite) -> list[Notice]:
    ids = sorted(set(predicted).difference(case.id for case in suite.cases))
    message = f"No case has the id of {counted(len(ids), 'prediction')}: {listing(ids)}."
    return [Notice(code="unused_predictions", message=message)] if ids else []
