"""One asset per source: its validated events."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dagster as dg

from pipelines.handover import HANDOVER, clear_handover, handover
from pipelines.ingest_steps import CheckedGroup, EventsConfig, SourceConfig, check_files, plan_ingest
from pipelines.metadata import table
from pipelines.naming import Naming
from pipelines.resources import ProjectResource, failure
from snapshot_builder.spec.errors import Outcome
from snapshot_builder.spec.time import utc_text
from snapshot_builder.store.readiness import complete_through
from stillframe.inbox import Inbox, receipts_of

_MOST_SHOWN = 50
_CHECK = "files_accepted"


def events_asset(naming: Naming, source: str, retries: dg.RetryPolicy) -> dg.AssetsDefinition:
    key = naming.events(source)

    @dg.config_mapping
    def for_steps(config: EventsConfig) -> dict[str, Any]:
        given = {"config": {"source": source, **config.model_dump()}}
        return {plan_ingest.name: given, commit_files.name: given}

    @dg.graph(
        name=key.to_python_identifier(),
        config=for_steps,
        out={name: dg.GraphOut() for name in commit_files.outs},
    )
    def validated_events() -> Any:
        checked = plan_ingest().map(check_files.with_retry_policy(retries))
        return commit_files(checked.collect())._asdict()

    spec = dg.AssetSpec(
        key,
        description=naming.contract.sources[source].description or f"The validated events of {source}.",
        group_name=naming.group,
        kinds={"parquet"},
        code_version=naming.code_version,
    )
    return dg.AssetsDefinition(
        node_def=validated_events,
        specs=[spec],
        keys_by_input_name={},
        keys_by_output_name={"result": key},
        check_specs_by_output_name={
            _CHECK: dg.AssetCheckSpec(_CHECK, asset=key, description="No refused file is waiting.")
        },
        resource_defs={HANDOVER: handover},
    )


@dg.op(
    out={"result": dg.Out(dg.Nothing), _CHECK: dg.Out(dg.Nothing)},
    description="Check the files that no earlier step has, judge them all, and commit.",
)
def commit_files(
    context: dg.OpExecutionContext, config: SourceConfig, groups: list[CheckedGroup], project: ProjectResource
) -> Iterator[Any]:
    source, checked = config.source, [file for group in groups for file in group.files]
    with project.opened() as opened:
        if config.files:
            receipts = receipts_of(opened, config.paths(opened), source, checked)
        else:
            receipts = Inbox(opened).take(source, settle_seconds=config.settle_seconds, checked=checked)
        history = opened.store.journal.history()
        if groups:
            clear_handover(context, opened)
    deliveries, through = history.deliveries_of(source), complete_through(history, source)
    waiting = [rejection for rejection in history.open_rejections.values() if rejection.source == source]
    refused = [receipt for receipt in receipts if receipt.id in history.open_rejections]
    yield dg.MaterializeResult(
        data_version=dg.DataVersion(
            str(max((c.position for c in history.changes if c.source == source), default=0))
        ),
        metadata={
            "dagster/row_count": sum(delivery.counted for delivery in deliveries),
            "deliveries": len(deliveries),
            "new events": sum(receipt.new_events for receipt in receipts),
            "complete through": utc_text(through) if through else "nothing delivered",
            "files": table(
                [r.model_dump(include={"file", "status", "id", "new_events"}) for r in receipts[:_MOST_SHOWN]]
            ),
        },
    )
    offences = [{"file": Path(r.file).name, **dict(offence)} for r in refused for offence in r.offences]
    yield dg.AssetCheckResult(
        passed=not waiting,
        metadata={
            "refused files": table(
                [{"file": r.name, "id": r.id, "rules": r.rules} for r in waiting[:_MOST_SHOWN]]
            ),
            "offending rows": table(offences[:_MOST_SHOWN]),
        }
        if waiting
        else {},
    )
    if refused:
        raise failure(
            Outcome.REJECTED, "file_rejected", "\n\n".join(r.message for r in refused[:_MOST_SHOWN])
        )
