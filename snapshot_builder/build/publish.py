"""Building and publishing a snapshot. Every gate is in here, so no caller can skip one."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from snapshot_builder.build.checks import checks_of
from snapshot_builder.build.findings import Finding
from snapshot_builder.build.fold import Fold
from snapshot_builder.build.plan import (
    BuildPlan,
    FoldedFiles,
    FoldedShard,
    libraries,
    require_all,
    require_same_libraries,
)
from snapshot_builder.build.rebuild import restore
from snapshot_builder.build.sharded_stage import Folded
from snapshot_builder.build.waiving import pin_earlier_waivers
from snapshot_builder.build.working_set import WorkingSet
from snapshot_builder.engine.threads import in_parallel
from snapshot_builder.spec import time
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import MissingData, NotCompleted, Rejected, listing
from snapshot_builder.spec.manifest import FORMAT, Completeness, Manifest
from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.reconstruction import sources_with_history
from snapshot_builder.store.disk import Signature
from snapshot_builder.store.history import History
from snapshot_builder.store.readiness import require_ready
from snapshot_builder.store.readings import require_read_by
from snapshot_builder.store.records import Publication, Record
from snapshot_builder.store.snapshots import is_outdated
from snapshot_builder.store.store import Store
from snapshot_builder.store.sweeps import require_no_erasure_since
from snapshot_builder.store.work import WorkArea

_MOST_ATTEMPTS = 20


class Built(Frozen):
    manifest: Manifest
    manifest_sha256: str
    # False if an existing snapshot already held exactly this.
    new: bool
    rules: list[Finding]


class Shards(NamedTuple):
    """What the workers of a planned build have handed in."""

    plan: BuildPlan
    folded: Sequence[FoldedShard]


@dataclass
class Carried:
    """What the builds of one pass hand on. It saves work, and decides nothing."""

    checked_files: dict[str, Signature] = field(default_factory=dict)
    working_set: WorkingSet | None = None
    # The cutoff of the snapshot to start from. By default the nearest.
    start: datetime | None = None
    # The findings of the last build, if they stopped it.
    broken: list[Finding] = field(default_factory=list)


def build(
    store: Store,
    contract: Contract,
    cutoff: datetime,
    offenders_folder: Path,
    shards: Shards | None = None,
    *,
    carried: Carried | None = None,
) -> Built:
    """Return the snapshot of a cutoff as of everything delivered, publishing a new version if need be."""
    with store.writing() as (store, _):
        carried = carried or Carried()
        store.objects.checked = carried.checked_files
        pin_earlier_waivers(store, contract)
        built = _build(
            store, contract, cutoff, offenders_folder / name_stem(contract, cutoff), shards, carried
        )
        if shards:
            WorkArea(store.storage, shards.plan.work).clear()
        return built


def _build(
    store: Store,
    contract: Contract,
    cutoff: datetime,
    offenders: Path,
    shards: Shards | None,
    carried: Carried,
) -> Built:
    fold = None
    for _ in range(_MOST_ATTEMPTS):
        history = store.journal.history()
        require_read_by(store, history, contract)
        completeness = require_ready(contract, history, cutoff)
        if current := up_to_date(contract, history, cutoff):
            restore(store, current.snapshot)
            return _existing(store, contract, current)
        fresh = Fold(
            store,
            contract,
            history,
            cutoff,
            offenders,
            working_set=carried.working_set,
        )
        if fold:
            # Late events overtook that fold, which still has nearly all of the work done.
            fold = _folded_on(fresh, fold.as_base())
        elif shards:
            fold = _gathered(fresh, shards)
        else:
            base = nearest_base(store, contract, history, carried.start or cutoff)
            # Or each cutoff after a broken one would fold all that has happened since the last sound one.
            if carried.broken and not (base and base.cutoff == cutoff):
                _require_mended(replace(fresh, findings=[]), carried.broken)
            fold = _folded_on(fresh, base)
        if built := _publish(fold, completeness):
            return built
    raise NotCompleted(
        "busy", "Late events kept arriving during the build. Build again when they have stopped."
    )


def _require_mended(fold: Fold, earlier: Sequence[Finding]) -> None:
    if rules := fold.still_broken(earlier):
        raise Rejected(
            "rules_failed",
            f"Nothing was published: the data breaks {listing(rules)}, as at an earlier cutoff. To see the rows, "
            f"run: stillframe build --cutoff {time.utc_text(fold.cutoff)}",
            {"still_broken": rules},
        )


def name_stem(contract: Contract, cutoff: datetime) -> str:
    local, place = time.to_local(cutoff, contract.time_zone), contract.time_zone.rpartition("/")[2].lower()
    day = contract.day_of_cutoff(cutoff)
    # When the clocks go back, "b" marks the second time round.
    moment = f"{day:%Y%m%d}" if day else f"{local:%Y%m%d-%H%M%S}{'b' if local.fold else ''}"
    return f"{contract.name}-{moment}-{place}"


def up_to_date(contract: Contract, history: History, cutoff: datetime) -> Publication | None:
    latest = history.newest.get(cutoff)
    if latest is None or latest.snapshot in history.withdrawn_snapshots:
        return None
    return None if is_outdated(contract, history, latest) or history.is_stale(latest) else latest


def _existing(store: Store, contract: Contract, publication: Publication) -> Built:
    manifest = store.manifest(publication.manifest)
    passed = [
        Finding(
            rule=check.name,
            description=check.description,
            waived=[row.key for row in manifest.waived if row.rule == check.name],
            ran=check.name in manifest.rules,
            lapsed=check.lapses is not None and check.lapses[1] in manifest.lapsed.get(check.lapses[0], ()),
        )
        for check in checks_of(contract)
    ]
    return Built(manifest=manifest, manifest_sha256=publication.manifest, new=False, rules=passed)


def nearest_publication(contract: Contract, history: History, cutoff: datetime) -> Publication | None:
    alike = [
        p
        for p in history.publications.values()
        if p.contract == contract.digest
        and p.snapshot not in history.pruned
        and p.snapshot not in history.withdrawn_snapshots
    ]
    return min(reversed(alike), key=lambda publication: abs(publication.cutoff - cutoff), default=None)


def nearest_base(store: Store, contract: Contract, history: History, cutoff: datetime) -> Manifest | None:
    """Return the snapshot from which a build of this cutoff would start."""
    if nearest := nearest_publication(contract, history, cutoff):
        with suppress(MissingData):
            base = store.manifest(history.layout_of(nearest))
            # Another release might fold differently, and one snapshot must not mix the two.
            return base if (base.format, base.libraries) == (FORMAT, libraries()) else None
    return None


def _folded_on(fold: Fold, base: Manifest | None) -> Fold:
    # If the earlier snapshot is damaged, the event log may still be whole.
    with suppress(MissingData):
        if base:
            return replace(fold, base=base).run()
    return fold.run()


def _gathered(fold: Fold, shards: Shards) -> Fold:
    plan, work = shards.plan, WorkArea(fold.store.storage, shards.plan.work)
    require_all(plan, shards.folded, plan.shards, "shards")
    require_same_libraries(plan)
    require_no_erasure_since(fold.history, plan.journal_position)
    if (plan.contract.sha256, plan.cutoff) != (fold.contract.digest, fold.cutoff):
        raise NotCompleted(
            "plan_differs", "The contract or the cutoff is not the one planned for. Start a new run."
        )

    def fetched(files: FoldedFiles) -> Folded:
        return Folded(
            *(
                {name: work.path(file) for name, file in each.items()}
                for each in (files.tables, files.offenders)
            )
        )

    all_files = [files for shard in shards.folded for files in shard.files]
    prefolded: dict[int, list[Folded]] = {}
    for files, folded in zip(all_files, in_parallel(fetched, all_files), strict=True):
        prefolded.setdefault(files.stage, []).append(folded)
    # The shards hold the events as of the plan. Unless more have come, a waiver made since then counts.
    is_overtaken = fold.history.changes_affecting(
        fold.cutoff, since=plan.journal_position, with_history=sources_with_history(fold.contract)
    )
    history = fold.history.as_of(plan.journal_position) if is_overtaken else fold.history
    return replace(fold, history=history, prefolded=prefolded).run()


def _lapsed(fold: Fold) -> dict[str, tuple[str, ...]]:
    broken = {finding.rule for finding in fold.findings if finding.lapsed}
    lapsed: dict[str, tuple[str, ...]] = {}
    for check in checks_of(fold.contract) if broken else ():
        if check.lapses and check.name in broken:
            table, name = check.lapses
            lapsed[table] = (*lapsed.get(table, ()), name)
    return lapsed


def _publish(fold: Fold, completeness: dict[str, Completeness]) -> Built | None:
    """Return None if the journal has changed in a way that the fold did not see."""
    store, contract, cutoff, seen = fold.store, fold.contract, fold.cutoff, fold.history
    dumps, with_history = fold.known.dumps, sources_with_history(contract)

    def decide(history: History) -> tuple[list[Record], Built | None]:
        require_read_by(store, history, contract)
        require_ready(contract, history, cutoff)
        if current := up_to_date(contract, history, cutoff):
            return [], _existing(store, contract, current)
        if history.changes_affecting(cutoff, since=seen.position, with_history=with_history):
            return [], None
        stem = name_stem(contract, cutoff)
        earlier = [
            publication.version
            for publication in history.publications.values()
            if publication.cutoff == cutoff or publication.snapshot.rpartition("-v")[0] == stem
        ]
        lost = (name.rpartition("-v") for loss in history.losses for name in loss.names)
        earlier += [int(version) for own_stem, _, version in lost if own_stem == stem]
        number = max(earlier, default=0) + 1
        manifest = Manifest(
            snapshot=f"{stem}-v{number}",
            version=number,
            cutoff=cutoff,
            published_at=time.now(),
            journal_position=seen.position,
            contract=store.objects.add_json(contract.stored_form),
            deliveries=tuple(
                delivery.id
                for name in contract.sources
                for delivery in (dumps[name].parts if name in dumps else seen.deliveries_before(name, cutoff))
            ),
            corrections=tuple(seen.corrections),
            completeness=completeness,
            rules=tuple(finding.rule for finding in fold.findings if finding.ran),
            waived=tuple(fold.waived),
            rule_columns=fold.rule_columns,
            lapsed=_lapsed(fold),
            fingerprints=fold.fingerprints,
            wound_back=tuple(fold.known.wound_back),
            unknown=fold.known.unknown,
            libraries=libraries(),
            tables={name: fold.tables[name] for name in contract.tables},
        )
        sha256 = store.objects.add_json(manifest.model_dump_json().encode())
        shared = {
            name: getattr(manifest, name)
            for name in Publication.model_fields.keys() & Manifest.model_fields.keys()
        }
        built = Built(manifest=manifest, manifest_sha256=sha256, new=True, rules=fold.findings)
        return [Publication(**shared, manifest=sha256, with_history=with_history)], built

    return store.commit(decide)
