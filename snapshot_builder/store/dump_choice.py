"""Which of a source's dumps stands for a cutoff."""

from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from snapshot_builder.spec import time
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.reconstruction import sources_with_history
from snapshot_builder.store.arrivals import Dump
from snapshot_builder.store.history import History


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
    stands_for = timedelta(days=contract.sources[source].carry_forward_days)
    if earlier and cutoff <= min(earlier[0].as_of + stands_for, time.now()):
        return DumpChoice("carried_forward", earlier)
    # A source that has not got as far as the cutoff is only late.
    return DumpChoice("unknown", []) if later and with_history else DumpChoice("missing", earlier)


def choose_dumps(contract: Contract, history: History, cutoff: datetime) -> dict[str, DumpChoice]:
    return {
        name: choose_dump(contract, history, name, cutoff)
        for name, source in contract.sources.items()
        if source.kind == "dumps"
    }
