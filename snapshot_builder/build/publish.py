"""Building and publishing a snapshot. Every gate is in here, so no caller can skip one."""

from contextlib import suppress
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

from snapshot_builder.build.checks import checks_of
from snapshot_builder.build.findings import Finding
from snapshot_builder.build.fold import Fold
from snapshot_builder.build.rebuild import restore
from snapshot_builder.spec import time
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import MissingData, NotCompleted
from snapshot_builder.spec.manifest import Completeness, Manifest
from snapshot_builder.spec.model import Frozen
from snapshot_builder.store.history import History
from snapshot_builder.store.readiness import require_ready
from snapshot_builder.store.records import Publication, Record
from snapshot_builder.store.store import Store

_MOST_ATTEMPTS = 20


class Built(Frozen):
    manifest: Manifest
    manifest_sha256: str
    # False if an existing snapshot already held exactly this.
    new: bool
    rules: list[Finding]


def build(store: Store, contract: Contract, cutoff: datetime, offenders_folder: Path) -> Built:
    """Return the snapshot of a cutoff as of everything delivered, publishing a new version if need be."""
    with store.writing() as (store, _):
        for _ in range(_MOST_ATTEMPTS):
            history = store.journal.history()
            completeness = require_ready(contract, history, cutoff)
            if current := _up_to_date(contract, history, cutoff):
                restore(store, current.snapshot)
                return _existing(store, contract, current)
            fold = _fold(store, contract, history, cutoff, offenders_folder / name_stem(contract, cutoff))
            if built := _publish(fold, completeness):
                return built
    raise NotCompleted(
        "busy", "Late events kept arriving during the build. Build again when they have stopped."
    )


def name_stem(contract: Contract, cutoff: datetime) -> str:
    local, place = time.to_local(cutoff, contract.time_zone), contract.time_zone.rpartition("/")[2].lower()
    day = contract.day_of_cutoff(cutoff)
    # When the clocks go back, "b" marks the second time round.
    moment = f"{day:%Y%m%d}" if day else f"{local:%Y%m%d-%H%M%S}{'b' if local.fold else ''}"
    return f"{contract.name}-{moment}-{place}"


def _up_to_date(contract: Contract, history: History, cutoff: datetime) -> Publication | None:
    latest = history.newest.get(cutoff)
    return latest if latest and latest.contract == contract.digest and not history.is_stale(latest) else None


def _existing(store: Store, contract: Contract, publication: Publication) -> Built:
    manifest = store.manifest(publication.manifest)
    passed = [
        Finding(
            rule=name,
            description=description,
            waived=[row.key for row in manifest.waived if row.rule == name],
        )
        for name, description, *_ in checks_of(contract)
    ]
    return Built(manifest=manifest, manifest_sha256=publication.manifest, new=False, rules=passed)


def _fold(store: Store, contract: Contract, history: History, cutoff: datetime, offenders: Path) -> Fold:
    def folded(base: Manifest | None) -> Fold:
        fold = Fold(store, contract, history, cutoff, offenders, base)
        fold.run()
        return fold

    alike = [
        p
        for p in history.publications.values()
        if p.contract == contract.digest and p.snapshot not in history.pruned
    ]
    if nearest := min(
        reversed(alike), key=lambda publication: abs(publication.cutoff - cutoff), default=None
    ):
        # If the earlier snapshot is damaged, the event log may still be whole.
        with suppress(MissingData):
            base = store.manifest(history.layout_of(nearest))
            # Another release might fold differently, and one snapshot must not mix the two.
            if base.libraries == _libraries():
                return folded(base)
    return folded(None)


def _publish(fold: Fold, completeness: dict[str, Completeness]) -> Built | None:
    """Return None if the journal has changed in a way that the fold did not see."""
    store, contract, cutoff, seen = fold.store, fold.contract, fold.cutoff, fold.history

    def decide(history: History) -> tuple[list[Record], Built | None]:
        require_ready(contract, history, cutoff)
        if current := _up_to_date(contract, history, cutoff):
            return [], _existing(store, contract, current)
        if history.changes_affecting(cutoff, since=seen.position):
            return [], None
        stem = name_stem(contract, cutoff)
        earlier = [
            publication.version
            for publication in history.publications.values()
            if publication.cutoff == cutoff or publication.snapshot.rpartition("-v")[0] == stem
        ]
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
                for delivery in (*seen.deliveries_before(name, cutoff), seen.dump_at(name, cutoff))
                if delivery
            ),
            corrections=tuple(seen.corrections),
            completeness=completeness,
            rules=tuple(finding.rule for finding in fold.findings),
            waived=tuple(fold.waived),
            libraries=_libraries(),
            tables={name: fold.tables[name] for name in contract.tables},
        )
        sha256 = store.objects.add_json(manifest.model_dump_json().encode())
        shared = {
            name: getattr(manifest, name) for name in Publication.model_fields.keys() - {"kind", "manifest"}
        }
        built = Built(manifest=manifest, manifest_sha256=sha256, new=True, rules=fold.findings)
        return [Publication(**shared, manifest=sha256)], built

    return store.commit(decide)


def _libraries() -> dict[str, str]:
    return {name: version(name) for name in ("stillframe", "duckdb", "pyarrow")}
