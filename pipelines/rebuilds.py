"""The job that builds many cutoffs in one pass, and reports each to the snapshot asset's partition."""

from datetime import datetime

import dagster as dg
from pydantic import Field

from pipelines.naming import Naming, check_name
from pipelines.resources import ProjectResource
from pipelines.snapshots import check_outcome, snapshot_metadata
from snapshot_builder.build.backfill import Attempt
from snapshot_builder.build.findings import Finding
from snapshot_builder.spec.errors import StillframeError
from snapshot_builder.spec.reconstruction import sources_with_history
from snapshot_builder.spec.time import utc_text
from stillframe.project import Project

MANY_CUTOFFS_JOB, BUILD_CUTOFFS = "build_many_cutoffs", "build_cutoffs"


class CutoffsConfig(dg.Config):
    cutoffs: str | None = Field(None, description="FIRST..LAST. By default, those that late data affects.")
    every: str | None = Field(None, description="day, week or month.")


def rebuildable(project: Project) -> list[datetime]:
    """List the cutoffs that late data affects, and that no refused file blocks."""
    history, with_history = project.snapshots.history(), sources_with_history(project.contract())
    return [
        each
        for each in project.snapshots.stale_cutoffs()
        if not history.rejections_blocking(each, with_history)
    ]


def many_cutoffs_job(naming: Naming, resource: ProjectResource) -> dg.JobDefinition:
    def report(context: dg.OpExecutionContext, attempt: Attempt) -> None:
        partition, result = naming.partition_of(attempt.cutoff), attempt.result
        if isinstance(result, StillframeError):
            context.log.error(f"{utc_text(attempt.cutoff)}: {result.message}")
            findings = list(map(Finding.model_validate, result.details.get("rules", ())))
        else:
            context.log.info(f"{result.manifest.snapshot} is up to date.")
            findings = result.rules
        if partition is None:
            return
        events: list[dg.AssetMaterialization | dg.AssetCheckEvaluation] = []
        if not isinstance(result, StillframeError):
            version = {
                "dagster/data_version": result.manifest_sha256,
                "dagster/code_version": naming.code_version,
            }
            metadata = snapshot_metadata(result)
            events.append(dg.AssetMaterialization(naming.snapshot, None, metadata, partition, version))
        events += [
            dg.AssetCheckEvaluation(
                naming.snapshot, check_name(each.rule), partition=partition, **check_outcome(each)
            )
            for each in findings
        ]
        for event in events:
            # Dagster takes a check's evaluation here too, though its annotation leaves it out.
            context.log_event(event)  # type: ignore[arg-type]

    @dg.op(name=BUILD_CUTOFFS, out=dg.Out(dg.Nothing))
    def build_cutoffs(
        context: dg.OpExecutionContext, config: CutoffsConfig, project: ProjectResource
    ) -> None:
        with project.opened() as opened:
            cutoffs = config.cutoffs or rebuildable(opened)
            opened.backfill(cutoffs, every=config.every, progress=lambda attempt, _: report(context, attempt))

    @dg.job(
        name=MANY_CUTOFFS_JOB,
        description="Build a range of cutoffs, or all that late data affects, in one pass.",
        resource_defs={"project": resource},
    )
    def build_many_cutoffs() -> None:
        build_cutoffs()

    return build_many_cutoffs
