"""Freeing the files that only old snapshots need. Deliveries and manifests always stay."""

from collections.abc import Collection
from datetime import date, datetime, timedelta

from snapshot_builder.build.rebuild import prove_rebuildable
from snapshot_builder.spec.errors import NotCompleted
from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.settings import Retention
from snapshot_builder.spec.time import ONE_DAY, now
from snapshot_builder.store.history import History
from snapshot_builder.store.records import Pruning, Record, Sweep
from snapshot_builder.store.references import journal_objects, names_in
from snapshot_builder.store.snapshots import is_sound
from snapshot_builder.store.store import Store
from snapshot_builder.store.sweeps import DELETES_FOR, swept_since
from snapshot_builder.store.work import clear_abandoned


class Pruned(Frozen):
    applied: bool
    pruned: list[str]
    kept: int
    files: int
    bytes: int
    # Those beyond the retention that stay, because they could not be restored, each with the reason.
    not_rebuildable: dict[str, str] = {}


def prune(store: Store, retention: Retention, *, apply: bool) -> Pruned:
    """Only a snapshot that has just been folded again to the same rows is pruned."""
    with store.writing() as (store, _):
        history = store.journal.history()
        names = _beyond_retention(store, history, retention)
        if not apply:
            return _summary(history, names, unreferenced(store, history, names), applied=False)
        prunings, unproved = [], {}
        for name in names:
            digests, problem = prove_rebuildable(store, history, history.publications[name])
            if problem:
                unproved[name] = problem
            else:
                prunings.append(Pruning(snapshot=name, row_digests=digests))

        def decide(history: History) -> tuple[list[Record], list[str]]:
            # A correction may have changed meanwhile which snapshots stay.
            still = set(_beyond_retention(store, history, retention))
            chosen = [pruning for pruning in prunings if pruning.snapshot in still]
            return [*chosen], [pruning.snapshot for pruning in chosen]

        names = store.commit(decide)
    with store.writing(alone=True):
        unused = delete_unreferenced(store)
        clear_abandoned(store.storage)
    summary = _summary(store.journal.history(), names, unused, applied=True)
    return summary.model_copy(update={"not_rebuildable": unproved})


def delete_unreferenced(store: Store) -> dict[str, int]:
    """The caller holds the store alone. Return the bytes of each file that went."""
    if store.storage.is_shared:
        return _sweep(store) if unreferenced(store, store.journal.history(), ()) else {}
    return _delete_under_the_lock(store)


def _delete_under_the_lock(store: Store) -> dict[str, int]:
    unused = unreferenced(store, store.journal.history(), ())
    for name in unused:
        store.objects.delete(name)
    return unused


def _sweep(store: Store) -> dict[str, int]:
    def decide(history: History) -> tuple[list[Record], tuple[dict[str, int], datetime]]:
        if swept_since(history, history.position, now()):
            raise NotCompleted("busy", "Another prune is deleting files. Run this again when it has ended.")
        unused = unreferenced(store, history, ())
        return [Sweep(names=tuple(unused))] if unused else [], (unused, now())

    (unused, began), deleted = store.commit(decide), {}
    for name, size in unused.items():
        if now() > began + DELETES_FOR:
            break
        store.objects.delete(name)
        deleted[name] = size
    # Once it has lapsed, an ending could be taken for that of a later sweep.
    store.commit(lambda _: ([Sweep()] if unused and now() < began + 2 * DELETES_FOR else [], None))
    return deleted


def _beyond_retention(store: Store, history: History, retention: Retention) -> list[str]:
    """Snapshots that are withdrawn or have lost their deliveries take up none of the places that are kept."""
    names, rank, month_ends = [], 0, _month_ends(store, history, retention.keep_month_ends or 0)
    for cutoff in sorted(history.newest, reverse=True):
        too_old = retention.keep_days is not None and now() - cutoff > timedelta(days=retention.keep_days)
        too_many = retention.keep_cutoffs is not None and rank >= retention.keep_cutoffs
        versions = [publication.snapshot for publication in history.versions_of(cutoff)]
        kept = versions
        # The newest sound cutoff is what requests use by default, so it stays however old it is.
        if rank and (too_old or too_many) and cutoff not in month_ends:
            kept = []
        elif retention.keep_versions:
            kept = [name for name in versions if name not in history.withdrawn_snapshots][
                -retention.keep_versions :
            ]
        names += [name for name in versions if name not in kept and name not in history.pruned]
        rank += is_sound(store, history, history.in_use(cutoff) or history.newest[cutoff])
    return sorted(names)


def _month_ends(store: Store, history: History, months: int) -> set[datetime]:
    """A month's end is the daily cutoff of its last day, and the first one after that day."""
    ends: dict[date, list[datetime]] = {}
    opened: set[date] = set()
    for cutoff in sorted(history.newest) if months else ():
        publication = history.in_use(cutoff)
        if not (publication and is_sound(store, history, publication)):
            continue
        if day := store.contract(publication.contract).day_of_cutoff(cutoff):
            if (month := day.replace(day=1)) not in opened and (opened or day == month):
                ends.setdefault(month, []).append(cutoff)
            opened.add(month)
            if (day + ONE_DAY).day == 1:
                ends.setdefault(day + ONE_DAY, []).append(cutoff)
    return {cutoff for month in sorted(ends, reverse=True)[:months] for cutoff in ends[month]}


def unreferenced(store: Store, history: History, also_pruned: Collection[str]) -> dict[str, int]:
    needed = journal_objects(history)
    for name, publication in history.publications.items():
        if name not in history.pruned and name not in also_pruned:
            needed.update(names_in(store.manifest(history.layout_of(publication))))
    return {name: size for name, size in store.objects.sizes().items() if name not in needed}


def _summary(history: History, names: list[str], files: dict[str, int], *, applied: bool) -> Pruned:
    kept = len(history.publications.keys() - history.pruned.keys() - set(names))
    return Pruned(applied=applied, pruned=names, kept=kept, files=len(files), bytes=sum(files.values()))
