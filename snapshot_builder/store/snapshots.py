"""Finding published snapshots. This reads only the journal and manifests, so it imports no data library."""

from collections.abc import Callable
from datetime import datetime
from functools import lru_cache

from snapshot_builder.spec.errors import Invalid, MissingData, listing, suggestion
from snapshot_builder.spec.manifest import Snapshot
from snapshot_builder.spec.time import utc_text
from snapshot_builder.store.history import History
from snapshot_builder.store.readiness import lacks_a_dump
from snapshot_builder.store.records import Publication
from snapshot_builder.store.store import Store


class Snapshots:
    def __init__(self, store: Store, restore: Callable[[str], object]) -> None:
        self._store = store
        self._restore = restore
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

    def restored(self, name: str) -> Snapshot:
        """Find a snapshot by name, and fold it again first if it was pruned."""
        if name in self._store.journal.history().pruned:
            self._restore(name)
        return self.find(name=name)

    def published(self) -> list[Publication]:
        return _in_order(self._store.journal.history())

    def stale_cutoffs(self, contract: str | None = None) -> list[datetime]:
        """List the cutoffs whose newest version later data affects, or has another contract than the given."""
        history = self._store.journal.history()
        return [
            cutoff
            for cutoff, publication in sorted(history.newest.items())
            if publication.snapshot not in history.pruned
            and not self._is_void(history, publication)
            and (history.is_stale(publication) or contract not in (None, publication.contract))
        ]

    def _is_void(self, history: History, publication: Publication) -> bool:
        """Whether its dump was retracted and none took its place, so that no new version can correct it."""
        if not history.withdrawn_dumps:
            return False
        return lacks_a_dump(self._store.contract(publication.contract), history, publication.cutoff)

    def _look_up(
        self, history: History, name: str | None, cutoff: datetime | None, known_at: datetime | None
    ) -> Snapshot:
        if name is not None:
            found = by_name(history, name)
        else:
            by_default = cutoff is None and known_at is None
            usable = [
                each for each in _in_order(history) if not (by_default and self._is_void(history, each))
            ]
            found = _by_time(usable, cutoff, known_at)
        if found.snapshot in history.pruned:
            raise MissingData(
                "pruned",
                f"{found.snapshot} was pruned. To bring it back, run: stillframe snapshots restore {found.snapshot}",
            )
        newest = history.newest[found.cutoff]
        return Snapshot(
            manifest=self._store.manifest(history.layout_of(found)),
            manifest_sha256=found.manifest,
            contract=self._store.contract(found.contract),
            newer_version=newest.snapshot if newest is not found else None,
            stale=history.is_stale(found) or bool(history.rejections_blocking(found.cutoff)),
        )


def _in_order(history: History) -> list[Publication]:
    return sorted(history.publications.values(), key=lambda each: (each.cutoff, each.version))


def by_name(history: History, name: str) -> Publication:
    if name not in history.publications:
        hint = suggestion(name, history.publications) or " `stillframe snapshots list` shows those there are."
        raise MissingData("no_snapshot", f"There is no snapshot named {name[:200]!r}.{hint}")
    return history.publications[name]


def _by_time(
    publications: list[Publication], cutoff: datetime | None, known_at: datetime | None
) -> Publication:
    # A time in whole seconds stands for all of that second.
    until = known_at and known_at.replace(microsecond=known_at.microsecond or 999_999)
    known = [publication for publication in publications if not until or publication.published_at <= until]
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
