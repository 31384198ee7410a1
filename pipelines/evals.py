"""An asset check on the snapshot for each eval suite that asks for one."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import dagster as dg

from snapshot_builder.spec.errors import Invalid

from .dataset import dagster_name
from .metadata import table
from .opening import opened
from .specs import Specs

_MOST_SHOWN = 50


def eval_checks(specs: Specs) -> Iterator[dg.AssetChecksDefinition]:
    paths = (
        path for path in sorted(specs.dataset.folder.glob("evals/[!.]*")) if path.suffix in (".yaml", ".yml")
    )
    for path in filter(_asks_for_a_check, paths):
        yield _eval_check(specs, path)


def _asks_for_a_check(path: Path) -> bool:
    # Every run loads the definitions, so other suites are not even parsed.
    if not path.is_file() or b"asset_check" not in path.read_bytes():
        return False
    from query_runtime.evals.suite import load_suite

    try:
        return load_suite(path).asset_check is not None
    except Invalid:
        # Its check then fails with the reason, and the project's builds still load.
        return True


def _eval_check(specs: Specs, path: Path) -> dg.AssetChecksDefinition:
    def check(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
        from query_runtime.evals.suite import RATES, AssetCheck, load_suite
        from stillframe.evaluation import evaluate

        with opened(specs.dataset.folder) as project:
            day = specs.dataset.cutoff_of(context.op_execution_context)
            cutoff = None if day == "latest" else project.contract().parse_cutoff(day)
            snapshot = project.snapshots.find(cutoff=cutoff).manifest.snapshot
            try:
                wanted = load_suite(path).asset_check or AssetCheck()
                report = evaluate(
                    project,
                    path,
                    predictions=path.parent / wanted.predictions if wanted.predictions else None,
                    baseline=path.parent / wanted.baseline if wanted.baseline else None,
                    snapshot=snapshot,
                )
            except Invalid as error:
                return dg.AssetCheckResult(passed=False, description=error.message)
        failures = [{"case": case.id, **dict(each)} for case in report.cases for each in case.failures]
        is_lenient = bool(report.thresholds or report.comparison)
        is_broken = any(case.broken for case in report.cases)
        return dg.AssetCheckResult(
            passed=not report.error and not is_broken and (is_lenient or not failures),
            description=report.error.message if report.error else None,
            metadata={
                "cases": report.count,
                **{name: rate for name in RATES if (rate := report.rate(name)) is not None},
                "snapshots": ", ".join(report.snapshots),
                "failures": table(failures[:_MOST_SHOWN]),
            },
        )

    with warnings.catch_warnings():
        # Checks by partition are in preview.
        warnings.simplefilter("ignore", dg.PreviewWarning)
        return dg.asset_check(
            asset=specs.snapshot.key,
            name=f"eval_{dagster_name(path.stem)}",
            description=f"The eval suite {path.name}. It reports on a snapshot and never holds one back.",
            partitions_def=specs.dataset.partitions,
        )(check)
