"""Taking a wrong snapshot out of use."""

from snapshot_builder.ingest.intent import checked_reason
from snapshot_builder.store.history import History
from snapshot_builder.store.records import Record, SnapshotWithdrawal
from snapshot_builder.store.snapshots import by_name
from snapshot_builder.store.store import Store


def withdraw(store: Store, name: str, reason: str) -> bool:
    """Its rows stay, for replays. Return False if it was withdrawn already."""

    def decide(history: History) -> tuple[list[Record], bool]:
        record = SnapshotWithdrawal(snapshot=by_name(history, name).snapshot, reason=checked_reason(reason))
        return ([], False) if name in history.withdrawn_snapshots else ([record], True)

    return store.commit(decide)
