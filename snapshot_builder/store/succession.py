"""Which deliveries have taken the place of another."""

from snapshot_builder.store.arrivals import Delivery, Dump
from snapshot_builder.store.history import History


def descendants(history: History, id: str) -> list[str]:
    """List the deliveries that have replaced this one, directly or through others."""
    found = [id]
    for each in found:
        later = (*history.heirs.get(each, ()), *history.successors.get(each, ()))
        found += [other for other in later if other not in found]
    return found[1:]


def in_place_of(history: History, id: str) -> list[Delivery | Dump]:
    return [history.file(each) for each in descendants(history, id) if history.counts(each)]
