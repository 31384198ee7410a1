"""Which of a source's dumps stands for a cutoff."""

from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from snapshot_builder.spec import time
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.reconstruction import sources_with_history
from snapshot_builder.store.arrivals import Dump
from snapshot_builder.store.history import TICK, History

_ALWAYS = timedelta(days=1000 * 365)


class DumpChoice(NamedTuple):
    # With "unknown" the snapshot goes without the source's tables. With "missing" there can be no snapshot.
    basis: Literal["stated", "reconstructed", "carried_forward", "unknown", "missing"]
    # For "missing", those of the last dump before, if there is one.
    parts: list[Dump]


def choose_dump(contract: Contract, history: History, source: str, cutoff: datetime) -> DumpChoice:
    """Winding back ranks above carrying forward, because it gives the rows of the cutoff itself."""
    earlier, later = history.dump_parts(source, cutoff), history.dump_from(source, cutoff)
    if later and later.as_of == cutoff:
        return DumpChoice("stated", earlier)
    with_history = sources_with_history(contract)
    if later and source in with_history:
        return DumpChoice("reconstructed", history.dump_parts(source, later.as_of))
    if earlier and cutoff <= min(earlier[0].as_of + stands_for(contract, source), time.now()):
        return DumpChoice("carried_forward", earlier)
    # Only the past is built without a source. Otherwise one that is late would be left out of today's snapshot.
    is_past = later or any(history.dump_from(name, cutoff + TICK) for name in with_history)
    if is_past and with_history and source not in with_history:
        return DumpChoice("unknown", [])
    return DumpChoice("missing", earlier)


def stands_for(contract: Contract, source: str) -> timedelta:
    """Return how long a source's dump holds for later cutoffs."""
    histories = [contract.tables[name].history for name in contract.dumped_tables(source)]
    is_timeless = bool(histories) and all(each == "timeless" for each in histories)
    return _ALWAYS if is_timeless else timedelta(days=contract.sources[source].carry_forward_days)


def choose_dumps(contract: Contract, history: History, cutoff: datetime) -> dict[str, DumpChoice]:
    return {
        name: choose_dump(contract, history, name, cutoff)
        for name, source in contract.sources.items()
        if source.kind == "dumps"
    }
