"""Freeing the files that only old snapshots need. Deliveries and manifests always stay."""

from collections.abc import Collection
from datetime import datetime, timedelta

from snapshot_builder.build.rebuild import row_digests
from snapshot_builder.spec.errors import NotCompleted
from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.settings import Retention
from snapshot_builder.spec.time import now
from snapshot_builder.store.history import History
from snapshot_builder.store.records import Pruning, Record, Sweep
from snapshot_builder.store.references import journal_objects, names_in
from snapshot_builder.store.store import Store
from snapshot_builder.store.sweeps import DELETES_FOR, swept_since
from snapshot_builder.store.work import clear_abandoned


class Pruned(Frozen):
    applied: bool
    pruned: list[str]
    kept: int
    files: int
    bytes: int


def prune(store: Store, retention: Retention, *, apply: bool) -> Pruned:
    with store.writing() as (store, scratch):
        history = store.journal.history()
        names = _beyond_retention(history, retention)
        if not apply:
            return _summary(history, names, _unreferenced(store, history, names), applied=False)
        prunings = []
        for name in names:
            layout = store.manifest(history.layout_of(history.publications[name]))
            prunings.append(Pruning(snapshot=name, row_digests=row_digests(store, layout, scratch)))

        def decide(history: History) -> tuple[list[Record], None]:
            return [pruning for pruning in prunings if pruning.snapshot not in history.pruned], None

        store.commit(decide)
    with store.writing(alone=True):
        unreferenced = _sweep(store) if store.storage.is_shared else _delete_under_the_lock(store)
        clear_abandoned(store.storage)
    return _summary(store.journal.history(), names, unreferenced, applied=True)


def _delete_under_the_lock(store: Store) -> dict[str, int]:
    unreferenced = _unreferenced(store, store.journal.history(), ())
    for name in unreferenced:
        store.objects.delete(name)
    return unreferenced


def _sweep(store: Store) -> dict[str, int]:
    def decide(history: History) -> tuple[list[Record], tuple[dict[str, int], datetime]]:
        if swept_since(history, history.position, now()):
            raise NotCompleted("busy", "Another prune is deleting files. Run this again when it has ended.")
        unreferenced = _unreferenced(store, history, ())
        return [Sweep(names=tuple(unreferenced))] if unreferenced else [], (unreferenced, now())

    (unreferenced, began), deleted = store.commit(decide), {}
    for name, size in unreferenced.items():
        if now() > began + DELETES_FOR:
            break
        store.objects.delete(name)
        deleted[name] = size
    # Once it has lapsed, an ending could be taken for that of a later sweep.
    store.commit(lambda _: ([Sweep()] if unreferenced and now() < began + 2 * DELETES_FOR else [], None))
    return deleted


def _beyond_retention(history: History, retention: Retention) -> list[str]:
    cutoffs = sorted({publication.cutoff for publication in history.publications.values()}, reverse=True)
    names = []
    for rank, cutoff in enumerate(cutoffs):
        too_old = retention.keep_days is not None and now() - cutoff > timedelta(days=retention.keep_days)
        too_many = retention.keep_cutoffs is not None and rank >= retention.keep_cutoffs
        versions = [publication.snapshot for publication in history.versions_of(cutoff)]
        # The newest cutoff is what requests use by default, so it stays however old it is.
        keep = 0 if rank and (too_old or too_many) else retention.keep_versions or len(versions)
        names += [name for name in versions[: max(0, len(versions) - keep)] if name not in history.pruned]
    return sorted(names)


def _unreferenced(store: Store, history: History, also_pruned: Collection[str]) -> dict[str, int]:
    needed = journal_objects(history)
    for name, publication in history.publications.items():
        if name not in history.pruned and name not in also_pruned:
            needed.update(names_in(store.manifest(history.layout_of(publication))))
    return {name: size for name, size in store.objects.sizes().items() if name not in needed}


def _summary(history: History, names: list[str], files: dict[str, int], *, applied: bool) -> Pruned:
    kept = len(history.publications.keys() - history.pruned.keys() - set(names))
    return Pruned(applied=applied, pruned=names, kept=kept, files=len(files), bytes=sum(files.values()))
