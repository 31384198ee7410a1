"""Deleting from a shared store, where no lock keeps a writer from committing a reference to a file meanwhile.

A sweep names its files in the journal before it deletes them. A later commit comes after that entry, sees it,
and gives up if it needs one of them. A sweep whose process has died lapses.
"""

from collections.abc import Collection
from datetime import datetime, timedelta

from snapshot_builder.spec.errors import NotCompleted
from snapshot_builder.store.history import History
from snapshot_builder.store.records import Erasure, Sweep

LAPSES_AFTER = timedelta(minutes=15)
# A sweep stops deleting long before it lapses, which allows for slow requests and clocks that differ.
DELETES_FOR = timedelta(minutes=5)


def swept_since(history: History, position: int, instant: datetime) -> set[str]:
    """Name the files of the sweeps that had not ended when the journal stood at `position`, at `instant`."""
    names: set[str] = set()
    for entry in reversed(history.entries):
        if isinstance(sweep := entry.records[0], Sweep):
            if entry.number > position or instant < entry.at + LAPSES_AFTER:
                names.update(sweep.names)
            # Sweeps never overlap, so all before this one had ended.
            if entry.number <= position:
                break
    return names


def require_not_swept(needed: Collection[str], history: History, position: int, instant: datetime) -> None:
    if not swept_since(history, position, instant).isdisjoint(needed):
        raise NotCompleted(
            "pruned_meanwhile",
            "A prune is deleting files that this needs, so nothing was changed. Run this again when the prune has "
            f"ended or, if it was stopped, {LAPSES_AFTER.seconds // 60} minutes after it began.",
        )


def require_no_erasure_since(history: History, position: int) -> None:
    """Work that began before an erasure may hold what that has erased."""
    if any(isinstance(entry.records[0], Erasure) for entry in history.entries[position:]):
        raise NotCompleted(
            "erased_meanwhile", "An erasure came in between, so nothing was changed. Run this again."
        )
