"""The extract asset: what one user may see of one snapshot, cut by the code that requests use."""

import json

import dagster as dg
from pydantic import Field

from snapshot_builder.spec.errors import Outcome, listing

from .opening import failure, opened
from .specs import Specs, graph_inputs

_MOST_SCOPE_CHARACTERS = 2000


class ExtractConfig(dg.Config):
    user: str | None = Field(None, description="A user of policy.yaml, in a run without a partition.")
    snapshot: str | None = Field(None, description="A snapshot's name. By default the newest.")
    out: str | None = Field(None, description="Also write the extract to this file.")


def extract_asset(specs: Specs) -> dg.AssetsDefinition:
    inputs = graph_inputs([specs.extract])
    if specs.dataset.is_partitioned:
        # No run has both a cutoff and a user as its partition. With this input, Dagster fails one with neither.
        inputs = {name: key for name, key in inputs.items() if key != specs.snapshot.key}

    @dg.op(
        name=specs.extract.key.to_python_identifier(),
        ins={name: dg.In(dg.Nothing) for name in inputs},
        out=dg.Out(dg.Nothing),
    )
    def authorized_extract(
        context: dg.OpExecutionContext, config: ExtractConfig
    ) -> dg.MaterializeResult[None]:
        return _cut(specs, context, config)

    return dg.AssetsDefinition(
        node_def=authorized_extract,
        specs=[specs.extract],
        keys_by_input_name=inputs,
        keys_by_output_name={"result": specs.extract.key},
    )


def extracts_by_job(specs: Specs) -> dg.Definitions:
    """Show the asset, but cut it only by its job.

    A job has one kind of partition. As an ordinary asset it would break every job of the user's that selects all.
    """
    name, spec = specs.dataset.named("cut_extract"), specs.extract

    @dg.op(name=spec.key.to_python_identifier(), out=dg.Out(dg.Nothing))
    def authorized_extract(context: dg.OpExecutionContext, config: ExtractConfig) -> None:
        metadata = _cut(specs, context, config).metadata or {}
        context.log_event(
            dg.AssetMaterialization(spec.key, metadata=metadata, partition=str(metadata["user"]))
        )

    @dg.job(name=name, partitions_def=spec.partitions_def)
    def cut_extract() -> None:
        authorized_extract()

    return dg.Definitions(assets=[spec.replace_attributes(automation_condition=None)], jobs=[cut_extract])


def _cut(specs: Specs, context: dg.OpExecutionContext, config: ExtractConfig) -> dg.MaterializeResult[None]:
    users = {config.user, context.partition_key if context.has_partition_key else None}
    if len(named := list(filter(None, users))) != 1:
        raise failure(
            Outcome.INVALID,
            "bad_request",
            "Name one user: as the partition, or else as the config `user`.",
        )
    with opened(specs.dataset.folder) as project:
        out = project.folder / config.out if config.out else None
        result = project.extract(user=named[0], snapshot=config.snapshot, out=out)
    if result.error:
        raise failure(result.outcome, result.error.code, result.error.message)
    return dg.MaterializeResult(
        data_version=dg.DataVersion(str(result.sha256)),
        metadata={
            "user": named[0],
            "snapshot": result.snapshot,
            "cutoff": result.cutoff,
            "scope": json.dumps(result.scope)[:_MOST_SCOPE_CHARACTERS],
            "tables": listing(result.tables, 50),
            "bytes": result.size_bytes,
            "audit record": result.query_id,
        },
    )
