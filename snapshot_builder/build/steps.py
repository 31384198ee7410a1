"""A large build as steps that share only the store: plan, deal, fold. `publish.build` gathers and publishes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from math import ceil
from pathlib import Path

import pyarrow.parquet as pq

from snapshot_builder.build.compiled import compiled
from snapshot_builder.build.plan import (
    BuildPlan,
    Deal,
    Dealt,
    FoldedFiles,
    FoldedShard,
    libraries,
    require_all,
    require_same_libraries,
)
from snapshot_builder.build.publish import nearest_base, up_to_date
from snapshot_builder.build.recipe import Stage
from snapshot_builder.build.sharded_stage import Folded, fold_shards
from snapshot_builder.build.shards import MOST_SHARDS, Events, shards_worth
from snapshot_builder.build.source_relations import SourceRelations
from snapshot_builder.build.touched import MOST_CHANGED
from snapshot_builder.build.workspace import workspace
from snapshot_builder.engine.database import column_list, frugally, read_parquet
from snapshot_builder.engine.threads import in_parallel
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.manifest import StoredFile
from snapshot_builder.spec.model import RESERVED_PREFIX, literal
from snapshot_builder.store.arrivals import Delivery
from snapshot_builder.store.readiness import require_ready
from snapshot_builder.store.readings import require_read_by
from snapshot_builder.store.store import Store
from snapshot_builder.store.work import WorkArea, new_work_id

# Every deal writes a file for every shard, so beyond this the steps grow instead of their number.
_MOST_STEPS = 256
_SHARD = f"{RESERVED_PREFIX}_step"


def plan_build(store: Store, contract: Contract, cutoff: datetime, events_per_shard: int) -> BuildPlan | None:
    """Return None if one process does as well: the build is small, or an earlier snapshot has most of it."""
    with store.writing() as (store, scratch):
        history = store.journal.history()
        require_read_by(store, history, contract)
        require_ready(contract, history, cutoff)
        held = sum(delivery.counted for delivery in history.deliveries.values())
        if held <= events_per_shard or up_to_date(contract, history, cutoff):
            return None
        stages = compiled(contract).declared.per_entity
        sources = [name for stage in stages for name in stage.sources_read(contract)]
        deliveries = [delivery for name in sources for delivery in history.deliveries_before(name, cutoff)]
        events = sum(delivery.counted for delivery in deliveries)
        base = nearest_base(store, contract, history, cutoff)
        folded_before = set(base.deliveries if base else ())
        new = sum(delivery.counted for delivery in deliveries if delivery.id not in folded_before)
        if events <= events_per_shard or new <= events * MOST_CHANGED:
            return None
        shards, work = min(ceil(events / events_per_shard), _MOST_STEPS), new_work_id()
        (scratch / "contract").write_bytes(contract.stored_form)
        return BuildPlan(
            work=work,
            contract=WorkArea(store.storage, work).put(scratch / "contract"),
            cutoff=cutoff,
            journal_position=history.position,
            libraries=libraries(),
            deals=tuple(_deals(contract, deliveries, ceil(events / shards))),
            shards=shards,
        )


def deal_step(store: Store, plan: BuildPlan, number: int) -> Dealt:
    """Deal some deliveries' events into the plan's shards."""
    deal, work = plan.deals[number], WorkArea(store.storage, plan.work)

    def run(frugal: bool) -> Dealt:
        with _joined(store, plan, frugal) as (sources, scratch):
            entity = column_list(sources.contract.sources[deal.source].entity)
            events = sources.select(
                deal.source, [sources.history.deliveries[each] for each in deal.deliveries]
            )
            sources.database.execute(
                f"COPY (SELECT *, hash({entity}) % {plan.shards} AS {_SHARD} FROM ({events})) "
                f"TO {literal(str(scratch / 'dealt'))} (FORMAT parquet, PARTITION_BY ({_SHARD}))"
            )
            paths = [path for path in (scratch / "dealt").rglob("*") if path.is_file()]
            stored = in_parallel(lambda path: work.put(path, pq.read_metadata(path).num_rows), paths)
        files: dict[int, tuple[StoredFile, ...]] = defaultdict(tuple)
        for path, file in zip(paths, stored, strict=True):
            files[int(path.parent.name.removeprefix(f"{_SHARD}="))] += (file,)
        return Dealt(work=plan.work, number=number, files=files)

    return frugally(run)


def dealt_by_shard(plan: BuildPlan, dealt: Sequence[Dealt]) -> list[list[Dealt]]:
    """Tell each shard of its own files only, or what the steps hand on would grow with the cube of their number."""
    require_all(plan, dealt, len(plan.deals), "deals")
    return [
        [each.model_copy(update={"files": {shard: each.files.get(shard, ())}}) for each in dealt]
        for shard in range(plan.shards)
    ]


def fold_step(store: Store, plan: BuildPlan, dealt: Sequence[Dealt], shard: int) -> FoldedShard:
    """Fold and check one shard. Rows that break a rule are handed on, for the last step to judge."""
    require_all(plan, dealt, len(plan.deals), "deals")
    work = WorkArea(store.storage, plan.work)

    def events_of(sources: SourceRelations, name: str) -> Events:
        files = [
            f for each in dealt if plan.deals[each.number].source == name for f in each.files.get(shard, ())
        ]
        return Events(
            f"FROM {read_parquet(in_parallel(work.path, files))}" if files else sources.select(name, []),
            files,
        )

    def handed_on(number: int, folded: Folded) -> FoldedFiles:
        tables, offenders = (
            {n: work.put(path) for n, path in each.items()} for each in (folded.tables, folded.offenders)
        )
        return FoldedFiles(stage=number, tables=tables, offenders=offenders)

    def fold(number: int, stage: Stage, frugal: bool) -> list[FoldedFiles]:
        with _joined(store, plan, frugal) as (sources, scratch):
            events = {name: events_of(sources, name) for name in stage.sources_read(sources.contract)}
            count = min(
                shards_worth(file for each in events.values() for file in each.files) or 1, MOST_SHARDS
            )
            return in_parallel(
                partial(handed_on, number), fold_shards(stage, sources, events, count, scratch, frugal=frugal)
            )

    with _joined(store, plan, frugal=True) as (sources, _):
        stages = compiled(sources.contract).declared.per_entity
    files = [each for pair in enumerate(stages) for each in frugally(partial(fold, *pair))]
    return FoldedShard(work=plan.work, number=shard, files=tuple(files))


@contextmanager
def _joined(store: Store, plan: BuildPlan, frugal: bool) -> Iterator[tuple[SourceRelations, Path]]:
    """See the contract and the journal as the plan did, whatever this worker's folder holds."""
    require_same_libraries(plan)
    with store.writing() as (store, _):
        contract = Contract.model_validate_json(
            WorkArea(store.storage, plan.work).path(plan.contract).read_bytes()
        )
        history = store.journal.history().as_of(plan.journal_position)
        with workspace(store, contract, plan.cutoff, frugal=frugal) as (database, scratch):
            yield SourceRelations(database, store, contract, history, plan.cutoff), scratch


def _deals(contract: Contract, deliveries: Sequence[Delivery], most_events: int) -> Iterator[Deal]:
    groups: dict[tuple[str, int], list[str]] = defaultdict(list)
    before = 0
    for delivery in deliveries:
        # One step replays the whole of a change log, and deals its table's rows.
        is_log = contract.sources[delivery.source].kind == "changes"
        groups[delivery.source, 0 if is_log else before // most_events].append(delivery.id)
        before += delivery.counted
    return (Deal(source=source, deliveries=tuple(ids)) for (source, _), ids in groups.items())
