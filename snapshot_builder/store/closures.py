"""Which tables of old snapshots today's contract closes, and an operator's word that an edit is harmless."""

from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from functools import lru_cache
from typing import Final

from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Invalid, listing
from snapshot_builder.spec.fingerprints import Closure, digest_of, edits_since
from snapshot_builder.spec.manifest import Fingerprint
from snapshot_builder.store.history import History
from snapshot_builder.store.records import Publication, Record, Reopening
from snapshot_builder.store.store import Store

# For manifests of format 1, which recorded none.
FingerprintMaker = Callable[[Contract], Mapping[str, Fingerprint]]
_ALL_OPEN: Final[Mapping[str, Closure]] = {}


class Closures:
    """Each answer is the same object for as long as it holds."""

    def __init__(self, store: Store, make: FingerprintMaker) -> None:
        self._store = store
        self._make = lru_cache(maxsize=32)(lambda contract: make(store.contract(contract)))
        self._found: dict[tuple[object, ...], Mapping[str, Closure]] = {}

    def of(self, snapshot: str, today: Contract) -> Mapping[str, Closure] | None:
        """Map a snapshot's closed tables to the reasons. Return None if this store has no such snapshot."""
        history = self._store.journal.history()
        publication = history.publications.get(snapshot)
        return self._of(history, publication, today) if publication else None

    def at(self, instant: datetime, today: Contract) -> Mapping[str, Closure]:
        """Do the same for the snapshot that was last published at some time."""
        history = self._store.journal.history()
        earlier = (each for each in reversed(history.publications.values()) if each.published_at <= instant)
        return next((self._of(history, each, today) for each in earlier), _ALL_OPEN)

    def everywhere(self, today: Contract) -> dict[str, Mapping[str, Closure]]:
        history = self._store.journal.history()
        found = {name: self._of(history, each, today) for name, each in history.publications.items()}
        return {
            name: each for name, each in found.items() if each and name not in history.withdrawn_snapshots
        }

    def reopen(
        self, publication: Publication, today: Contract, tables: Collection[str], reason: str
    ) -> dict[str, Closure]:
        """Record that the edits since a snapshot are harmless. This holds for all with the same fingerprints."""

        def decide(history: History) -> tuple[list[Record], dict[str, Closure]]:
            closed, recorded = self._of(history, publication, today), self._recorded(publication)
            if wrong := [name for name in tables if name not in closed]:
                raise Invalid(
                    "not_closed",
                    f"{publication.snapshot} has no closed table {wrong[0]!r}. Closed: {listing(closed) or 'none'}.",
                )
            chosen = {name: each for name, each in closed.items() if not tables or name in tables}
            return [
                Reopening(
                    snapshot=publication.snapshot,
                    table=name,
                    fingerprint=_identity(recorded[name]),
                    edits=each.edits,
                    reason=reason,
                )
                for name, each in chosen.items()
            ], chosen

        return self._store.commit(decide)

    def _of(self, history: History, publication: Publication, today: Contract) -> Mapping[str, Closure]:
        if publication.contract == today.digest:
            return _ALL_OPEN
        key = (publication.contract, publication.wound_back, today.digest, len(history.reopenings))
        if (closed := self._found.get(key)) is None:
            if len(self._found) >= 256:
                self._found.clear()
            closed = self._found[key] = self._compare(history, publication, today)
        return closed

    def _compare(self, history: History, publication: Publication, today: Contract) -> Mapping[str, Closure]:
        recorded, closed = self._recorded(publication), {}
        harmless = {
            (each.table, each.fingerprint, edit) for each in history.reopenings for edit in each.edits
        }
        for name, edits in edits_since(self._store.contract(publication.contract), recorded, today):
            if left := tuple(e for e in edits if (name, _identity(recorded[name]), e) not in harmless):
                closed[name] = Closure(left, tuple(recorded[name].tables))
        return closed or _ALL_OPEN

    def _recorded(self, publication: Publication) -> Mapping[str, Fingerprint]:
        return self._store.manifest(publication.manifest).fingerprints or self._make(publication.contract)


def _identity(fingerprint: Fingerprint) -> str:
    return digest_of(fingerprint.model_dump())
