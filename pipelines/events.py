"""One asset per source: its validated events."""

from collections.abc import Iterator
from pathlib import Path

import dagster as dg
from pydantic import Field

from pipelines.metadata import table
from pipelines.naming import Naming
from pipelines.resources import ProjectResource, failure
from snapshot_builder.spec.errors import Outcome
from snapshot_builder.spec.time import utc_text
from snapshot_builder.store.readiness import complete_through
from stillframe.inbox import Inbox, receipts_of

_MOST_SHOWN = 50


class EventsConfig(dg.Config):
    files: list[str] = Field([], description="Files, folders or patterns. By default, what is new in inbox/.")
    settle_seconds: float = Field(0, description="Leave inbox files that changed more recently than this.")


def events_asset(naming: Naming, source: str) -> dg.AssetsDefinition:
    key = naming.events(source)
    check = dg.AssetCheckSpec("files_accepted", asset=key, description="No refused file is waiting.")

    @dg.asset(
        key=key,
        description=naming.contract.sources[source].description or f"The validated events of {source}.",
        group_name=naming.group,
        kinds={"parquet"},
        code_version=naming.code_version,
        check_specs=[check],
    )
    def validated_events(
        config: EventsConfig, project: ProjectResource
    ) -> Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]:
        with project.opened() as opened:
            if config.files:
                receipts = receipts_of(opened, [opened.folder / Path(file) for file in config.files], source)
            else:
                receipts = Inbox(opened).take(source, settle_seconds=config.settle_seconds)
            history = opened.store.journal.history()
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
                    [
                        r.model_dump(include={"file", "status", "id", "new_events"})
                        for r in receipts[:_MOST_SHOWN]
                    ]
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

    return validated_events
