"""The jobs for what one partition cannot be: a cutoff at any time, and many cutoffs in one pass."""

from datetime import datetime
from typing import Any

import dagster as dg
from pydantic import Field

from snapshot_builder.build.backfill import Attempt
from snapshot_builder.build.findings import Finding
from snapshot_builder.build.plan import BuildPlan, FoldedShard
from snapshot_builder.spec.errors import StillframeError
from snapshot_builder.spec.reconstruction import sources_with_history
from snapshot_builder.spec.time import utc_text
from stillframe.project import Project

from .build_steps import BuildSteps, StepConfig
from .opening import opened
from .published import column_lineage, log_check, made_by
from .specs import Specs

OTHER_CUTOFF_JOB, BUILD_CUTOFF = "build_other_cutoff", "build_cutoff"
MANY_CUTOFFS_JOB, BUILD_CUTOFFS = "build_many_cutoffs", "build_cutoffs"


class CutoffConfig(dg.Config):
    cutoff: str


class CutoffsConfig(dg.Config):
    cutoffs: str | None = Field(None, description="FIRST..LAST. By default, those that late data affects.")
    every: str | None = Field(None, description="day, week or month.")


def other_cutoff_job(steps: BuildSteps) -> dg.JobDefinition:
    dataset = steps.dataset

    @dg.op(
        name=f"{dataset.name}__publish_cutoff",
        out=dg.Out(dg.Nothing),
        description="Publish a cutoff that is not one of the partitions.",
    )
    def publish_cutoff(
        context: dg.OpExecutionContext, config: StepConfig, plans: list[BuildPlan], folded: list[FoldedShard]
    ) -> None:
        with opened(dataset.folder) as project:
            built = steps.publish(context, project, config, plans, folded)
        context.add_output_metadata({"snapshot": built.manifest.snapshot})

    @dg.config_mapping
    def for_steps(config: CutoffConfig) -> dict[str, Any]:
        return {step: {"config": config.model_dump()} for step in ("plan_build", "publish_cutoff")}

    @dg.graph(name=f"{dataset.name}__{BUILD_CUTOFF}", config=for_steps)
    def build_cutoff() -> Any:
        return publish_cutoff.alias("publish_cutoff")(*steps.compose(f"{dataset.name}__{BUILD_CUTOFF}", {}))

    @dg.job(
        name=dataset.named(OTHER_CUTOFF_JOB),
        description="Build any one cutoff, given as run config.",
        resource_defs=steps.handover.resources,
    )
    def build_other_cutoff() -> None:
        build_cutoff.alias(BUILD_CUTOFF)()

    return build_other_cutoff


def rebuildable(project: Project) -> list[datetime]:
    """List the cutoffs that late data affects, and that no refused file blocks."""
    history, with_history = project.snapshots.history(), sources_with_history(project.contract())
    return [
        each
        for each in project.snapshots.stale_cutoffs()
        if not history.rejections_blocking(each, with_history)
    ]


def many_cutoffs_job(specs: Specs) -> dg.JobDefinition:
    dataset = specs.dataset

    @dg.op(name=f"{dataset.name}__{BUILD_CUTOFFS}", out=dg.Out(dg.Nothing))
    def build_cutoffs(context: dg.OpExecutionContext, config: CutoffsConfig) -> None:
        lineage = column_lineage(specs)

        def report(attempt: Attempt, _: object) -> None:
            partition, result = dataset.partition_of(attempt.cutoff), attempt.result
            if isinstance(result, StillframeError):
                context.log.error(f"{utc_text(attempt.cutoff)}: {result.message}")
                findings = list(map(Finding.model_validate, result.details.get("rules", ())))
            else:
                context.log.info(f"{result.manifest.snapshot} is up to date.")
                findings = result.rules
                for made in made_by(result, specs, lineage) if partition else ():
                    context.log_event(made.event(partition))
            for finding in findings:
                if partition and finding.rule in specs.checks:
                    log_check(context, specs.checks[finding.rule], finding, partition)

        with opened(dataset.folder) as project:
            project.backfill(config.cutoffs or rebuildable(project), every=config.every, progress=report)

    @dg.job(
        name=dataset.named(MANY_CUTOFFS_JOB),
        description="Build a range of cutoffs, or all that late data affects, in one pass.",
    )
    def build_many_cutoffs() -> None:
        build_cutoffs.alias(BUILD_CUTOFFS)()

    return build_many_cutoffs
