"""The snapshot asset, partitioned by cutoff, with every rule as an asset check."""

import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import dagster as dg

from pipelines.build_steps import StepConfig, folded_shards, plan_build, publish
from pipelines.handover import HANDOVER, handover
from pipelines.metadata import table
from pipelines.naming import Naming, check_name
from pipelines.resources import ProjectResource
from snapshot_builder.build.checks import checks_of
from snapshot_builder.build.findings import Finding
from snapshot_builder.build.plan import BuildPlan, FoldedShard
from snapshot_builder.build.publish import Built
from snapshot_builder.spec.errors import Rejected
from snapshot_builder.spec.time import utc_text

OTHER_CUTOFF_JOB, BUILD_CUTOFF = "build_other_cutoff", "build_cutoff"


def snapshot_asset(naming: Naming, retries: dg.RetryPolicy) -> dg.AssetsDefinition:
    with warnings.catch_warnings():
        # Checks by partition are in preview. Without them one cutoff's success would hide another's failure.
        warnings.simplefilter("ignore", dg.PreviewWarning)
        specs = {
            check.name: dg.AssetCheckSpec(
                check_name(check.name),
                asset=naming.snapshot,
                description=check.description,
                partitions_def=naming.partitions,
                blocking=True,
            )
            for check in checks_of(naming.contract)
        }
    checks = {f"check_{spec.name}": spec for spec in specs.values()}
    last_step = _publish_snapshot({rule: spec.name for rule, spec in specs.items()}, ["result", *checks])
    sources = {key.to_python_identifier(): key for key in map(naming.events, naming.contract.sources)}

    def snapshot(**after: Any) -> Any:
        return last_step(*folded_shards(retries, list(after.values())))._asdict()

    graph = dg.graph(
        name=naming.snapshot.to_python_identifier(),
        # This hides the steps' own config, which could put another cutoff under a partition's key.
        config=dg.ConfigMapping(lambda _: {}, config_schema={}),
        ins={name: dg.GraphIn() for name in sources},
        out={name: dg.GraphOut() for name in last_step.outs},
    )(snapshot)
    spec = dg.AssetSpec(
        naming.snapshot,
        description="The tables as they stood at a daily cutoff. Nothing is published unless every check passes.",
        deps=sources.values(),
        partitions_def=naming.partitions,
        group_name=naming.group,
        kinds={"duckdb", "parquet"},
        code_version=naming.code_version,
    )
    return dg.AssetsDefinition(
        node_def=graph,
        specs=[spec],
        keys_by_input_name=sources,
        keys_by_output_name={"result": naming.snapshot},
        check_specs_by_output_name=checks,
        resource_defs={HANDOVER: handover},
    )


def check_outcome(finding: Finding) -> dict[str, Any]:
    shown = {
        "offending rows": table(finding.sample),
        "offending rows file": dg.MetadataValue.path(str(finding.offending_rows)),
    }
    return {
        "passed": not (finding.offending or finding.lapsed),
        "severity": dg.AssetCheckSeverity.WARN if finding.lapsed else dg.AssetCheckSeverity.ERROR,
        "metadata": {
            "offending count": finding.offending,
            "waived count": len(finding.waived),
            **({} if finding.ran else {"not run": "It reads what is not known for this cutoff."}),
            **(shown if finding.offending else {}),
        },
    }


def snapshot_metadata(built: Built) -> dict[str, Any]:
    manifest = built.manifest
    return {
        "snapshot": manifest.snapshot,
        "cutoff": utc_text(manifest.cutoff),
        "new version": built.new,
        "dagster/row_count": sum(manifest.row_counts.values()),
        "rows": table([{"table": name, "rows": rows} for name, rows in manifest.row_counts.items()]),
        "deliveries": len(manifest.deliveries),
        "completeness": table(
            [{"source": name, **each.model_dump(mode="json")} for name, each in manifest.completeness.items()]
        ),
    }


def _publish_snapshot(check_names: dict[str, str], outputs: list[str]) -> dg.OpDefinition:
    def check_results(findings: Iterable[Finding]) -> Iterator[dg.AssetCheckResult]:
        for finding in findings:
            if finding.rule in check_names:
                yield dg.AssetCheckResult(check_name=check_names[finding.rule], **check_outcome(finding))

    # The checks report on the gate inside publish. They are not the gate: that would hold within one run only.
    @dg.op(
        out={name: dg.Out(dg.Nothing) for name in outputs},
        description="Gather the shards or, without any, fold. Run the rules that span shards, and publish.",
    )
    def publish_snapshot(
        context: dg.OpExecutionContext,
        config: StepConfig,
        plans: list[BuildPlan],
        folded: list[FoldedShard],
        project: ProjectResource,
    ) -> Iterator[Any]:
        with project.opened() as opened:
            try:
                built = publish(context, opened, config, plans, folded)
            except Rejected as error:
                yield from check_results(map(Finding.model_validate, error.details.get("rules", ())))
                raise
        yield dg.MaterializeResult(
            data_version=dg.DataVersion(built.manifest_sha256), metadata=snapshot_metadata(built)
        )
        yield from check_results(built.rules)

    return publish_snapshot


class CutoffConfig(dg.Config):
    cutoff: str


@dg.op(out=dg.Out(dg.Nothing), description="Publish a cutoff that is not one of the partitions.")
def publish_cutoff(
    context: dg.OpExecutionContext,
    config: StepConfig,
    plans: list[BuildPlan],
    folded: list[FoldedShard],
    project: ProjectResource,
) -> None:
    with project.opened() as opened:
        built = publish(context, opened, config, plans, folded)
    context.add_output_metadata({"snapshot": built.manifest.snapshot})


def other_cutoff_job(project: ProjectResource, retries: dg.RetryPolicy) -> dg.JobDefinition:
    @dg.config_mapping
    def for_steps(config: CutoffConfig) -> dict[str, Any]:
        return {step.name: {"config": config.model_dump()} for step in (plan_build, publish_cutoff)}

    @dg.graph(name=BUILD_CUTOFF, config=for_steps)
    def build_cutoff() -> Any:
        return publish_cutoff(*folded_shards(retries))

    @dg.job(
        name=OTHER_CUTOFF_JOB,
        description="Build any one cutoff, given as run config.",
        resource_defs={"project": project, HANDOVER: handover},
    )
    def build_other_cutoff() -> None:
        build_cutoff()

    return build_other_cutoff
