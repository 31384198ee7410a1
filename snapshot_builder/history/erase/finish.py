"""What follows an erasure's entry. Each step may be repeated, and needs nothing but the journal."""

from pathlib import Path

from snapshot_builder.history.prune import delete_unreferenced, unreferenced
from snapshot_builder.spec.errors import NotCompleted
from snapshot_builder.spec.time import now
from snapshot_builder.store import work
from snapshot_builder.store.erasures import ErasureEnd
from snapshot_builder.store.history import History
from snapshot_builder.store.records import Record, Sweep
from snapshot_builder.store.store import Store
from snapshot_builder.store.sweeps import DELETES_FOR, LAPSES_AFTER


def clear_store(store: Store, scratch: Path) -> None:
    """`store` is a view for writing that is held alone."""
    history = store.journal.history()
    for erasure in history.erasures[history.erasures_ended :]:
        for number, redaction in erasure.replaced.entries.items():
            store.journal.redact(number, redaction, scratch)
    for name in store.storage.folders(work.FOLDER):
        store.storage.clear(f"{work.FOLDER}/{name}")
    _go_on_with_sweep(store, history)
    # A sweep stops when its time is up.
    while delete_unreferenced(store) and store.storage.is_shared:
        pass
    store.storage.flush("objects")


def end(store: Store) -> None:
    def decide(history: History) -> tuple[list[Record], None]:
        return [ErasureEnd()] if history.erasures_ended < len(history.erasures) else [], None

    store.commit(decide)


def _go_on_with_sweep(store: Store, history: History) -> None:
    """In a bucket, a killed run leaves its sweep open, and no other may begin until that has lapsed."""
    last = next((each for each in reversed(history.entries) if isinstance(each.records[0], Sweep)), None)
    if (
        not (last and isinstance(sweep := last.records[0], Sweep) and sweep.names)
        or now() >= last.at + LAPSES_AFTER
    ):
        return
    for name in unreferenced(store, history, ()).keys() & sweep.names:
        if now() < last.at + 2 * DELETES_FOR:
            store.objects.delete(name)
    if unreferenced(store, store.journal.history(), ()):
        raise NotCompleted(
            "busy",
            "The erasure has not ended: files wait for an earlier run's deleting. Run this again "
            f"{LAPSES_AFTER.seconds // 60} minutes after that began.",
        )
