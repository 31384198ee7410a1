"""Finding published snapshots. This reads only the journal and manifests, so it imports no data library."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from functools import lru_cache
from typing import Literal

from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.emptied import with_emptied
from snapshot_builder.spec.errors import Invalid, MissingData, listing, suggestion
from snapshot_builder.spec.lapses import with_lapses
from snapshot_builder.spec.manifest import Snapshot
from snapshot_builder.spec.reconstruction import as_reconstructed, sources_with_history
from snapshot_builder.spec.time import utc_text
from snapshot_builder.store.closures import Closures, FingerprintMaker
from snapshot_builder.store.history import History
from snapshot_builder.store.records import Publication
from snapshot_builder.store.store import Store
from snapshot_builder.store.support import has_support, is_reached

Obstacle = Literal["unsupported", "rejected_file", "withdrawn"]


class Snapshots:
    def __init__(
        self, store: Store, restore: Callable[[str], object], fingerprints: FingerprintMaker
    ) -> None:
        self.store = store
        self.closures = Closures(store, fingerprints)
        self._restore = restore
        self._choose = lru_cache(maxsize=64)(self._chosen)
        self._load = lru_cache(maxsize=64)(self._loaded)

    def find(
        self, *, name: str | None = None, cutoff: datetime | None = None, known_at: datetime | None = None
    ) -> Snapshot:
        """Find a snapshot in use: by name, or else a cutoff's newest version, by default the newest sound cutoff."""
        if name is not None and (cutoff or known_at):
            raise Invalid(
                "bad_request", "Choose a snapshot by its name, or by cutoff and known-at; not both."
            )
        history = self.store.journal.history()
        found = self._choose(history, name, cutoff, known_at)
        # The default can fall back on a pruned snapshot, when later ones lose their deliveries.
        if found in history.pruned and not (name or cutoff or known_at):
            return self.restored(found)
        return self._load(history, found)

    def cutoffs(self) -> list[datetime]:
        """List the cutoffs that a request can get, oldest first."""
        history = self.store.journal.history()
        in_use = filter(None, map(history.in_use, sorted(history.newest)))
        return [each.cutoff for each in in_use if each.snapshot not in history.pruned]

    def recorded(self, name: str) -> Snapshot:
        """Find a snapshot by name, even if it was withdrawn."""
        return self._load(self.store.journal.history(), name)

    def restored(self, name: str) -> Snapshot:
        """Find a snapshot by name, even if it was withdrawn, and fold it again first if it was pruned."""
        if name in self.store.journal.history().pruned:
            self._restore(name)
        return self.recorded(name)

    def is_erased_since(self, snapshot: Snapshot) -> bool:
        found = self.store.journal.history().publications.get(snapshot.manifest.snapshot)
        return found is not None and found.manifest != snapshot.manifest_sha256

    def history(self) -> History:
        """Return today's state, or raise if the journal has lost its end."""
        self.store.journal.require_whole()
        return self.store.journal.history()

    def published(self) -> list[Publication]:
        return in_order(self.history())

    def stale_cutoffs(self, contract: Contract | None = None) -> list[datetime]:
        """List the cutoffs whose newest version later data affects or, given today's contract, is outdated."""
        history = self.history()
        return [
            each.cutoff
            for each in self._readable(history)
            if is_behind(history, each, contract) and is_reached(self.store, history, each)
        ]

    def left_behind(self, contract: Contract) -> dict[Obstacle, list[str]]:
        """Name the snapshots in use that are not up to date, and that a build alone does not bring there."""
        history = self.history()
        found: dict[Obstacle, list[str]] = defaultdict(list)
        for newest in self._readable(history):
            if not (used := history.in_use(newest.cutoff)):
                continue
            if not is_reached(self.store, history, newest):
                found["unsupported"].append(used.snapshot)
            elif history.rejections_blocking(newest.cutoff, sources_with_history(contract)):
                found["rejected_file"].append(used.snapshot)
            elif is_behind(history, used, contract) and not is_behind(history, newest, contract):
                found["withdrawn"].append(used.snapshot)
        return dict(found)

    def _readable(self, history: History) -> list[Publication]:
        """List the newest version of each cutoff that has a version which a request can get."""
        cutoffs = {each.cutoff for name, each in history.publications.items() if name not in history.pruned}
        # A request restores the default.
        default = default_of(self.store, history)
        return [history.newest[each] for each in sorted(cutoffs.union([default.cutoff] if default else []))]

    def _chosen(
        self, history: History, name: str | None, cutoff: datetime | None, known_at: datetime | None
    ) -> str:
        self.store.journal.require_whole()
        if name is None:
            name = _by_time(self.store, history, cutoff, known_at).snapshot
        if name in history.withdrawn_snapshots:
            raise _withdrawn(history.publications[name])
        return name

    def _loaded(self, history: History, name: str) -> Snapshot:
        self.store.journal.require_whole()
        found = by_name(history, name)
        if name in history.pruned:
            raise MissingData(
                "pruned", f"{name} was pruned. To bring it back, run: stillframe snapshots restore {name}"
            )
        versions, in_use = history.versions_of(found.cutoff), history.in_use(found.cutoff)
        last = versions[-1]
        manifest = self.store.manifest(history.layout_of(found))
        contract = with_lapses(self.store.contract(found.contract), manifest.lapsed)
        contract = with_emptied(contract, (each.replaced.emptied for each in history.erasures))
        return Snapshot(
            manifest=manifest,
            manifest_sha256=found.manifest,
            contract=as_reconstructed(contract, manifest.wound_back, manifest.unknown),
            newer_version=in_use.snapshot if in_use and in_use.version > found.version else None,
            stale=history.is_stale(found)
            or bool(history.rejections_blocking(found.cutoff, found.with_history)),
            withdrawn=name in history.withdrawn_snapshots,
            unsupported=not has_support(self.store, history, found),
            buildable=is_reached(self.store, history, last),
            later_versions=tuple(each.snapshot for each in versions if each.version > found.version),
            missed_corrections=(last.snapshot in history.pruned or last.snapshot in history.layouts)
            and history.has_lost_rows(last),
            journal_head=history.head,
            former_manifests=found.former_manifests,
        )


def is_outdated(contract: Contract, history: History, publication: Publication) -> bool:
    """Whether a snapshot has another contract, or a change log that format 1 may have put in the wrong order."""
    has_changes = any(source.kind == "changes" for source in contract.sources.values())
    return publication.contract != contract.digest or (
        has_changes and publication.snapshot in history.snapshots_of_format_1
    )


def is_behind(history: History, publication: Publication, contract: Contract | None) -> bool:
    return history.is_stale(publication) or bool(contract and is_outdated(contract, history, publication))


def default_of(store: Store, history: History) -> Publication | None:
    in_use = filter(None, map(history.in_use, sorted(history.newest, reverse=True)))
    return next((each for each in in_use if has_support(store, history, each)), None)


def is_sound(store: Store, history: History, publication: Publication) -> bool:
    """Whether requests may get a snapshot by default."""
    return publication.snapshot not in history.withdrawn_snapshots and has_support(
        store, history, publication
    )


def state_of(store: Store, history: History, publication: Publication) -> str:
    if publication.snapshot in history.withdrawn_snapshots:
        return "withdrawn"
    if publication.snapshot in history.pruned:
        return "pruned"
    if history.in_use(publication.cutoff) is not publication:
        return "superseded"
    if not has_support(store, history, publication):
        return "unsupported"
    return "stale" if history.is_stale(publication) else "current"


def in_order(history: History) -> list[Publication]:
    return sorted(history.publications.values(), key=lambda each: (each.cutoff, each.version))


def by_name(history: History, name: str) -> Publication:
    if name not in history.publications:
        hint = suggestion(name, history.publications) or " `stillframe snapshots list` shows those there are."
        raise MissingData("no_snapshot", f"There is no snapshot named {name[:200]!r}.{hint}")
    return history.publications[name]


def _withdrawn(publication: Publication) -> MissingData:
    return MissingData(
        "withdrawn",
        f"{publication.snapshot} was withdrawn. Choose another snapshot, or build its cutoff again: "
        f"stillframe build --cutoff {utc_text(publication.cutoff)}",
    )


def _by_time(
    store: Store, history: History, cutoff: datetime | None, known_at: datetime | None
) -> Publication:
    if known_at:
        # A time in whole seconds stands for all of that second.
        until = known_at.replace(microsecond=known_at.microsecond or 999_999)
        history = history.as_of(bisect_right(history.entries, until, key=lambda entry: entry.took_effect))
    known = in_order(history)
    if cutoff in history.newest:
        return history.in_use(cutoff) or history.newest[cutoff]
    if not cutoff and (sound := default_of(store, history)):
        return sound
    subject = f"No snapshot{f' of the cutoff {utc_text(cutoff)}' if cutoff else ''}"
    if known_at:
        raise MissingData("no_snapshot", f"{subject} had been published by {utc_text(known_at)}.")
    if known and not cutoff:
        raise MissingData(
            "no_snapshot",
            "Every snapshot was withdrawn, or rests on deliveries that were taken back. Deliver what is missing, "
            "then run: stillframe build --cutoff latest",
        )
    nearest = sorted(history.newest, key=lambda other: abs(other - (cutoff or other)))[:3]
    raise MissingData(
        "no_snapshot",
        f"{subject} is published.{f' The nearest are {listing(map(utc_text, sorted(nearest)))}.' if known else ''} "
        f"To build one, run: stillframe build --cutoff {utc_text(cutoff) if cutoff else 'TIME'}",
    )
