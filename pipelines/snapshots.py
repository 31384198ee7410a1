"""The tables and their snapshot as one multi-asset, so that publishing stays atomic, with every rule as a check."""

from collections.abc import Iterable, Iterator
from typing import Any

import dagster as dg

from snapshot_builder.build.findings import Finding
from snapshot_builder.build.plan import BuildPlan, FoldedShard
from snapshot_builder.spec.errors import Rejected

from .build_steps import BuildSteps, StepConfig
from .opening import opened
from .published import check_outcome, column_lineage, log_check, made_by
from .specs import Specs, graph_inputs


def published_assets(specs: Specs, steps: BuildSteps) -> dg.AssetsDefinition:
    assets = {f"asset_{each.key.to_python_identifier()}": each.key for each in specs.published}
    checks = {f"check_{each.name}": each for each in specs.checks.values()}
    last_step, inputs = _publish_snapshot(specs, steps, [*assets, *checks]), graph_inputs(specs.published)

    graph = specs.snapshot.key.to_python_identifier()

    @dg.graph(
        name=graph,
        # This hides the steps' own config, which could put another cutoff under a partition's key.
        config=dg.ConfigMapping(lambda _: {}, config_schema={}),
        ins={name: dg.GraphIn() for name in inputs},
        out={name: dg.GraphOut() for name in last_step.outs},
    )
    def snapshot(**after: Any) -> Any:
        return last_step.alias("publish_snapshot")(*steps.compose(graph, after))._asdict()

    return dg.AssetsDefinition(
        node_def=snapshot,
        specs=specs.published,
        keys_by_input_name=inputs,
        keys_by_output_name=assets,
        check_specs_by_output_name=checks,
        resource_defs=steps.handover.resources,
        # Any selection may be run, and each publishes and reports them all.
        can_subset=True,
    )


def _publish_snapshot(specs: Specs, steps: BuildSteps, outputs: list[str]) -> dg.OpDefinition:
    def partition_of(context: dg.OpExecutionContext) -> str | None:
        return None if (cutoff := specs.dataset.cutoff_of(context)) == "latest" else cutoff

    def check_results(
        context: dg.OpExecutionContext, findings: Iterable[Finding]
    ) -> Iterator[dg.AssetCheckResult]:
        for finding in findings:
            if (spec := specs.checks.get(finding.rule)) and spec.key in context.selected_asset_check_keys:
                yield dg.AssetCheckResult(
                    asset_key=spec.asset_key, check_name=spec.name, **check_outcome(finding)
                )
            elif spec:
                log_check(context, spec, finding, partition_of(context))

    # The checks report on the gate inside publish. They are not the gate: that would hold within one run only.
    @dg.op(
        name=f"{specs.dataset.name}__publish_snapshot",
        out={name: dg.Out(dg.Nothing, is_required=False) for name in outputs},
        description="Gather the shards or, without any, fold. Run the rules that span shards, and publish.",
    )
    def publish_snapshot(
        context: dg.OpExecutionContext, config: StepConfig, plans: list[BuildPlan], folded: list[FoldedShard]
    ) -> Iterator[Any]:
        with opened(specs.dataset.folder) as project:
            try:
                built = steps.publish(context, project, config, plans, folded)
            except Rejected as error:
                yield from check_results(context, map(Finding.model_validate, error.details.get("rules", ())))
                raise
        for made in made_by(built, specs, column_lineage(specs)):
            if made.spec.key in context.selected_asset_keys:
                version = dg.DataVersion(made.data_version)
                yield dg.MaterializeResult(
                    asset_key=made.spec.key, data_version=version, metadata=made.metadata
                )
            else:
                yield made.event(partition_of(context))
        yield from check_results(context, built.rules)

    return publish_snapshot
