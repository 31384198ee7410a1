"""The snapshot asset, partitioned by daily cutoff, with every rule as an asset check."""

import warnings
from collections.abc import Iterable, Iterator

import dagster as dg

from pipelines.metadata import table
from pipelines.naming import Naming, check_name
from pipelines.resources import ProjectResource
from snapshot_builder.build.checks import checks_of
from snapshot_builder.build.findings import Finding
from snapshot_builder.spec.errors import Rejected
from snapshot_builder.spec.time import utc_text


def snapshot_asset(naming: Naming) -> dg.AssetsDefinition:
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

    def check_results(findings: Iterable[Finding]) -> Iterator[dg.AssetCheckResult]:
        for finding in findings:
            shown = {
                "offending rows": table(finding.sample),
                "offending rows file": dg.MetadataValue.path(str(finding.offending_rows)),
            }
            if finding.rule in specs:
                yield dg.AssetCheckResult(
                    check_name=specs[finding.rule].name,
                    passed=not finding.offending,
                    metadata={
                        "offending count": finding.offending,
                        "waived count": len(finding.waived),
                        **(shown if finding.offending else {}),
                    },
                )

    # The checks report on the gate inside publish. They are not the gate: that would hold within one run only.
    @dg.asset(
        key=naming.snapshot,
        description="The tables as they stood at a daily cutoff. Nothing is published unless every check passes.",
        deps=[naming.events(source) for source in naming.contract.sources],
        partitions_def=naming.partitions,
        group_name=naming.group,
        kinds={"duckdb", "parquet"},
        code_version=naming.code_version,
        check_specs=list(specs.values()),
    )
    def snapshot(
        context: dg.AssetExecutionContext, project: ProjectResource
    ) -> Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]:
        with project.opened() as opened:
            try:
                built = opened.build(context.partition_key)
            except Rejected as error:
                yield from check_results(map(Finding.model_validate, error.details.get("rules", ())))
                raise
        manifest = built.manifest
        yield dg.MaterializeResult(
            data_version=dg.DataVersion(built.manifest_sha256),
            metadata={
                "snapshot": manifest.snapshot,
                "cutoff": utc_text(manifest.cutoff),
                "new version": built.new,
                "dagster/row_count": sum(manifest.row_counts.values()),
                "rows": table([{"table": name, "rows": rows} for name, rows in manifest.row_counts.items()]),
                "deliveries": len(manifest.deliveries),
                "completeness": table(
                    [
                        {"source": name, **each.model_dump(mode="json")}
                        for name, each in manifest.completeness.items()
                    ]
                ),
            },
        )
        yield from check_results(built.rules)

    return snapshot


class CutoffConfig(dg.Config):
    cutoff: str


@dg.op(description="Build a cutoff that is not one of the daily partitions.")
def build_cutoff(context: dg.OpExecutionContext, config: CutoffConfig, project: ProjectResource) -> None:
    with project.opened() as opened:
        context.add_output_metadata({"snapshot": opened.build(config.cutoff).manifest.snapshot})


@dg.job(description="Build any one cutoff, given as run config.")
def build_other_cutoff() -> None:
    build_cutoff()
