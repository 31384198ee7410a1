"""One asset per source: its validated deliveries, from the inbox and from the user's assets."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import dagster as dg

from snapshot_builder.ingest.receipts import Receipt
from snapshot_builder.spec.errors import Invalid, MissingData, Outcome, listing
from snapshot_builder.spec.time import utc_text
from snapshot_builder.store.history import History
from snapshot_builder.store.readiness import complete_through
from stillframe.inbox import Inbox, receipts_of
from stillframe.project import Project
from stillframe.upstream_frames import take_frame

from .handover import clear_handover
from .ingest_steps import CheckedGroup, IngestConfig, IngestSteps, SourceConfig
from .metadata import table
from .opening import failure, opened
from .specs import Specs, graph_inputs
from .upstream import Upstream

_MOST_SHOWN = 50
_CHECK = "files_accepted"
_CURSOR = "stillframe/upstream_cursor"
_CORRECTIONS = {"conflicting_event", "repeats_rows"}


def source_asset(specs: Specs, source: str, steps: IngestSteps) -> dg.AssetsDefinition:
    spec, upstream = specs.sources[source], specs.upstream.get(source, ())
    name, inputs = spec.key.to_python_identifier(), graph_inputs([spec])

    @dg.op(
        name=f"{name}__commit_files",
        out={"result": dg.Out(dg.Nothing), _CHECK: dg.Out(dg.Nothing)},
        description="Check the frames, and the files that no earlier step has. Judge them all, and commit.",
    )
    def commit_files(
        context: dg.OpExecutionContext, config: SourceConfig, groups: list[CheckedGroup]
    ) -> Iterator[Any]:
        with opened(specs.dataset.folder) as project:
            cursor = _last_cursor(context, spec.key, project.store.journal.history()) if upstream else {}
            receipts = _take(context, project, config, groups, upstream, cursor)
            history = project.store.journal.history()
            if groups:
                clear_handover(context, project)
        noted = {_CURSOR: {"journal": history.head, "assets": cursor}} if upstream else {}
        yield from _report(source, history, receipts, noted)

    @dg.config_mapping
    def for_steps(config: IngestConfig) -> dict[str, Any]:
        given = {"config": {"source": source, **config.model_dump()}}
        return {"plan_ingest": given, "commit_files": given}

    @dg.graph(
        name=name,
        config=for_steps,
        ins={each: dg.GraphIn() for each in inputs},
        out={each: dg.GraphOut() for each in commit_files.outs},
    )
    def validated(**after: Any) -> Any:
        return commit_files.alias("commit_files")(steps.compose(name, after))._asdict()

    return dg.AssetsDefinition(
        node_def=validated,
        specs=[spec],
        keys_by_input_name=inputs,
        keys_by_output_name={"result": spec.key},
        check_specs_by_output_name={
            _CHECK: dg.AssetCheckSpec(_CHECK, asset=spec.key, description="No refused file is waiting.")
        },
        resource_defs=steps.handover.resources,
    )


def _last_cursor(context: dg.OpExecutionContext, key: dg.AssetKey, history: History) -> dict[str, int]:
    """Say how far each upstream asset has been taken. Another store, or a restored one, starts afresh."""
    event = context.instance.get_latest_materialization_event(key)
    made = event.asset_materialization if event else None
    noted: Any = made.metadata[_CURSOR].value if made and _CURSOR in made.metadata else None
    if not noted or ((head := noted["journal"]) and history.head_at(int(head.split(":")[1])) != head):
        return {}
    return dict(noted["assets"])


def _take(
    context: dg.OpExecutionContext,
    project: Project,
    config: SourceConfig,
    groups: list[CheckedGroup],
    upstream: Sequence[dg.AssetKey],
    cursor: dict[str, int],
) -> list[Receipt]:
    """Take in what is new, and move the cursor on."""
    source, checked = config.source, [file for group in groups for file in group.files]
    if config.files:
        return receipts_of(project, config.paths(project), source, checked=checked)
    contract, receipts, statements = project.contract(), [], []
    refused = {
        each.name
        for each in project.store.journal.history().open_rejections.values()
        if each.source == source
    }
    for key in upstream:
        asset, label = Upstream(context, key), key.to_user_string()
        new, cursor[label] = asset.since(cursor.get(label), refused)
        if not cursor[label]:
            context.log.warning(
                f"{source} depends on {label}, which has never been materialized. Is its key right in `deps`?"
            )
        for handed in (asset.handed(each, contract.time_zone) for each in new):
            if handed.frame is None:
                statements += [handed.complete_through] if handed.complete_through else []
                continue
            if contract.sources[source].kind == "dumps" and upstream[1:]:
                raise Invalid(
                    "several_dumps",
                    f"A frame is a whole dump of {source}, but that source depends on several assets. Join their "
                    "frames in one asset.",
                )
            receipts += take_frame(project, source, handed, allow_missed=config.allow_missed)
    inbox = Inbox(project)
    receipts += inbox.take(source, settle_seconds=config.settle_seconds, checked=checked)
    if statements and all(receipt.status != "rejected" for receipt in receipts):
        if unfinished := inbox.waiting(contract, settle_seconds=config.settle_seconds).unfinished:
            raise MissingData(
                "source_incomplete",
                f"An asset states that {source} is complete, but files may still be written: "
                f"{listing(path.name for path in unfinished)}. Run this again when they are whole.",
            )
        project.ingest(source=source, complete_through=max(map(contract.parse_cutoff, statements)))
    return receipts


def _report(source: str, history: History, receipts: list[Receipt], noted: dict[str, Any]) -> Iterator[Any]:
    deliveries, through = history.deliveries_of(source), complete_through(history, source)
    dumps = history.dump_parts(source, through) if through else []
    dumped = sum(each.rows.rows for dump in dumps for each in dump.tables.values())
    waiting = [rejection for rejection in history.open_rejections.values() if rejection.source == source]
    refused = [receipt for receipt in receipts if receipt.id in history.open_rejections]
    yield dg.MaterializeResult(
        data_version=dg.DataVersion(
            str(max((c.position for c in history.changes if c.source == source), default=0))
        ),
        metadata={
            "dagster/row_count": sum(delivery.counted for delivery in deliveries) + dumped,
            "deliveries": len(deliveries) + sum(dump.source == source for dump in history.dumps.values()),
            "new events": sum(receipt.new_events for receipt in receipts),
            "complete through": utc_text(through) if through else "nothing delivered",
            "files": table(
                [r.model_dump(include={"file", "status", "id", "new_events"}) for r in receipts[:_MOST_SHOWN]]
            ),
            **noted,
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
        messages = [r.message for r in refused[:_MOST_SHOWN]]
        if noted and any(_CORRECTIONS & r.rules.keys() for r in refused):
            messages.append(
                "If each frame of the asset holds all its rows, give its materialization the metadata "
                '{"stillframe/replace": True}. Each frame then takes the place of the earlier ones.'
            )
        raise failure(Outcome.REJECTED, "file_rejected", "\n\n".join(messages))
