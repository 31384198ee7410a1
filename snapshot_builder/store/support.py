"""Whether the deliveries that made a snapshot's cutoff complete still count."""

from snapshot_builder.store.history import History
from snapshot_builder.store.readiness import is_supported
from snapshot_builder.store.records import Publication
from snapshot_builder.store.store import Store


def is_reached(store: Store, history: History, publication: Publication) -> bool:
    """Whether today's deliveries reach its cutoff, so that a new version could correct it."""
    return not history.take_backs_since(publication.journal_position) or is_supported(
        store.contract(publication.contract), history, publication.cutoff
    )


def has_support(store: Store, history: History, publication: Publication) -> bool:
    """Support that was lost returns only if the rows are still right. Otherwise it takes a new version."""
    if not is_reached(store, history, publication):
        return False
    take_backs = history.take_backs_since(publication.journal_position)
    if not take_backs or not history.is_stale(publication):
        return True
    then = History()
    for position in take_backs:
        then = then.with_amended(history.entries[then.position : position])
        if not is_reached(store, then, publication):
            return False
    return True
