"""Finding published snapshots. This reads only the journal and manifests, so it imports no data library."""

from datetime import datetime
from functools import lru_cache

from snapshot_builder.spec.errors import Invalid, MissingData, listing, suggestion
from snapshot_builder.spec.manifest import Snapshot
from snapshot_builder.spec.time import utc_text
from snapshot_builder.store.history import History
from snapshot_builder.store.records import Publication
from snapshot_builder.store.store import Store


class Snapshots:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._find_in = lru_cache(maxsize=16)(self._look_up)

    def find(
        self, *, name: str | None = None, cutoff: datetime | None = None, known_at: datetime | None = None
    ) -> Snapshot:
        """Find a snapshot by name, or else the newest version of a cutoff, by default the newest cutoff."""
        if name is not None and (cutoff or known_at):
            raise Invalid(
                "bad_request", "Choose a snapshot by its name, or by cutoff and known-at; not both."
            )
        return self._find_in(self._store.journal.history(), name, cutoff, known_at)

    def published(self) -> list[Publication]:
        return _in_order(self._store.journal.history())

    def stale_cutoffs(self) -> list[datetime]:
        """List the cutoffs whose newest version later deliveries or corrections affect."""
        history = self._store.journal.history()
        newest = {publication.cutoff: publication for publication in _in_order(history)}
        return [cutoff for cutoff, publication in newest.items() if history.is_stale(publication)]

    def _look_up(
        self, history: History, name: str | None, cutoff: datetime | None, known_at: datetime | None
    ) -> Snapshot:
        found = _by_name(history, name) if name is not None else _by_time(history, cutoff, known_at)
        newest = history.versions_of(found.cutoff)[-1]
        return Snapshot(
            manifest=self._store.manifest(found.manifest),
            manifest_sha256=found.manifest,
            contract=self._store.contract(found.contract),
            newer_version=newest.snapshot if newest is not found else None,
            stale=history.is_stale(found) or bool(history.rejections_blocking(found.cutoff)),
        )


def _in_order(history: History) -> list[Publication]:
    return sorted(history.publications.values(), key=lambda each: (each.cutoff, each.version))


def _by_name(history: History, name: str) -> Publication:
    if name not in history.publications:
        hint = suggestion(name, history.publications) or " `stillframe snapshots list` shows those there are."
        raise MissingData("no_snapshot", f"There is no snapshot named {name[:200]!r}.{hint}")
    return history.publications[name]


def _by_time(history: History, cutoff: datetime | None, known_at: datetime | None) -> Publication:
    # Times are shown and typed in whole seconds, so the second in which a version appeared counts.
    known = [
        p for p in _in_order(history) if not known_at or p.published_at.replace(microsecond=0) <= known_at
    ]
    if found := [publication for publication in known if cutoff in (None, publication.cutoff)]:
        return found[-1]
    subject = f"No snapshot{f' of the cutoff {utc_text(cutoff)}' if cutoff else ''}"
    if known_at:
        raise MissingData("no_snapshot", f"{subject} had been published by {utc_text(known_at)}.")
    nearest = sorted({p.cutoff for p in known}, key=lambda other: abs(other - (cutoff or other)))[:3]
    raise MissingData(
        "no_snapshot",
        f"{subject} is published.{f' The nearest are {listing(map(utc_text, sorted(nearest)))}.' if known else ''} "
        f"To build one, run: stillframe build --cutoff {utc_text(cutoff) if cutoff else 'TIME'}",
    )
