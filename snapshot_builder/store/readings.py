"""Whether the events that the journal holds are those that a contract makes of the deliveries."""

from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import NotCompleted
from snapshot_builder.store.history import History
from snapshot_builder.store.store import Store


def read_otherwise(store: Store, history: History, contract: Contract) -> list[str]:
    """List the sources whose settings have changed since their deliveries were last read."""
    found = []
    for name, source in contract.sources.items():
        if not source.is_database and history.read_by.get(name, contract.digest) != contract.digest:
            then = store.contract(history.read_by[name])
            if (then.time_zone, then.sources[name].reading) != (contract.time_zone, source.reading):
                found.append(name)
    return found


def require_read_by(store: Store, history: History, contract: Contract, *sources: str) -> None:
    for name in read_otherwise(store, history, contract):
        if not sources or name in sources:
            raise NotCompleted(
                "contract_differs",
                f"Another run has just read the deliveries of {name} with another contract. Give every run the "
                "same one, and run this again.",
            )
