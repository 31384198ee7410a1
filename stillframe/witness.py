"""The journal and the audit log vouch for each other's heads, so that the loss of either's end is found.

Each journal entry names the tips of the audit chains, and each audit record the journal's head. Entries that no
request has seen yet are noted in `audit/journal-heads`, a line for each head with the names that it gave out.
"""

import json
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from query_runtime.audit.log import AuditLog
from query_runtime.audit.record import AuditRecord
from query_runtime.audit.redaction import Patches
from snapshot_builder.spec.durable import open_private, sync, write_all
from snapshot_builder.spec.errors import Invalid, MissingData, command, listing
from snapshot_builder.spec.fingerprints import digest_of
from snapshot_builder.spec.folders import make_private_folder
from snapshot_builder.store import records
from snapshot_builder.store.arrivals import Arrival, Dump
from snapshot_builder.store.disk import Disk
from snapshot_builder.store.history import History
from snapshot_builder.store.storage import Storage
from snapshot_builder.store.store import Store

_NOTES = "journal-heads"


class Sighting(NamedTuple):
    """A state of the journal as it was once seen: its head or, in a record of format 1, a manifest's digest."""

    mark: str
    names: tuple[str, ...]
    # Where the journal lay. One that is lost whole can be known by nothing else.
    place: str = ""


class AuditWitness:
    """Thread-safe."""

    def __init__(
        self, audit: AuditLog, disk: Disk, storage: Storage, follow: Callable[[History], None]
    ) -> None:
        """`follow` is told of each state of the journal that is confirmed."""
        self._follow = follow
        self._disk, self._storage = disk, storage
        self._audit = audit
        self._path = audit.folder / _NOTES
        self._place = digest_of(storage.address)[:16]
        # Relative, so that it stays when a project is moved or restored together with its store.
        self._log_id = (
            "" if storage.is_shared else digest_of(os.path.relpath(audit.folder, storage.address))[:16]
        )
        self._lock = threading.Lock()
        self._read_bytes = 0
        self._noted: str | None = None

    def audit_head(self) -> records.AuditHead | None:
        tips = self._audit.tips()
        return records.AuditHead(log=self._log_id, tips=tips) if tips else None

    def confirm(self, read_history: Callable[[], History]) -> None:
        with self._lock:
            # The notes first: another process may commit an entry, and note it, in between.
            notes, read_bytes = self._notes(self._read_bytes)
            history = read_history()
            if self._noted and not _has(history, self._noted):
                self._read_bytes, self._noted = 0, None
                (notes, read_bytes), history = self._notes(0), read_history()
            heads = [note.mark for note in notes if _has(history, note.mark)]
            if not (heads or self._noted):
                notes += _sightings(self._audit.records(fetch=False))
                history = read_history()
            if lost := self._lost(notes, history):
                raise _loss_error(history, lost)
            self._read_bytes = read_bytes
            self._noted = max(filter(None, [self._noted, *heads]), key=_position, default=None)
            if history.head and history.position > _position(self._noted):
                self._note(history, history.head)
        self._follow(history)

    def erasures(self) -> list[Patches]:
        return [each.replaced.audit for each in self._as_stored().journal.history().erasures]

    def vouched_tips(self) -> set[str]:
        history = self._as_stored().journal.history()
        heads = (entry.audit for entry in history.entries if entry.audit)
        tips = {tip for head in heads if head.log == self._log_id for tip in head.tips}
        return tips.difference(*(loss.audit_tips for loss in history.losses))

    def loss(self) -> str | None:
        journal = self._as_stored().journal
        lost = self._all_lost(journal.history)
        return _loss_error(journal.history(), lost).message if lost else None

    def recover(self, reason: str) -> records.Loss:
        """Record what is gone for good, so that work can go on and none of its names is used again."""
        store = self._as_stored()

        def decide(history: History) -> tuple[list[records.Record], records.Loss]:
            lost = self._all_lost(store.journal.history)
            loss = records.Loss(
                journal_marks=tuple(dict.fromkeys(each.mark for each in lost)),
                names=tuple(_lost_names(history, lost)),
                audit_tips=tuple(self._audit.verify().lost_tips),
                reason=reason,
            )
            if not (loss.journal_marks or loss.audit_tips):
                raise Invalid("nothing_lost", "Neither the journal nor the audit log has lost its end.")
            return [loss], loss

        return store.commit(decide)

    def _as_stored(self) -> Store:
        """Open the store with nothing in memory, and no witness to refuse it."""
        return Store(self._disk, self._storage)

    def _all_lost(self, read_history: Callable[[], History]) -> list[Sighting]:
        """Ask every audit record too, also those of other machines."""
        seen = [*self._notes(0)[0], *_sightings(self._audit.records())]
        return self._lost(seen, read_history())

    def _lost(self, seen: Iterable[Sighting], history: History) -> list[Sighting]:
        known = {mark for loss in history.losses for mark in loss.journal_marks}
        known.update(
            m for each in history.publications.values() for m in (each.manifest, *each.former_manifests)
        )
        origin = (history.head or "").partition(":")[0]
        return [
            each
            for each in seen
            if each.mark not in known
            and not _has(history, each.mark)
            and (":" not in each.mark or each.mark.startswith(f"{origin}:") or each.place == self._place)
        ]

    def _notes(self, start: int) -> tuple[list[Sighting], int]:
        try:
            with self._path.open("rb") as file:
                file.seek(start)
                whole, ending, _ = file.read().rpartition(b"\n")
        except (FileNotFoundError, NotADirectoryError):
            return [], 0
        notes = []
        for line in whole.splitlines():
            # A crash can leave half a line.
            with suppress(ValueError, TypeError):
                mark, names, place = json.loads(line)
                notes.append(Sighting(mark, tuple(names), place))
        return notes, start + len(whole + ending)

    def _note(self, history: History, head: str) -> None:
        names = tuple(
            record.snapshot if isinstance(record, records.Publication) else record.id
            for entry in history.entries[_position(self._noted) :]
            for record in entry.records
            if isinstance(record, records.Publication | Arrival | Dump)
        )
        # A folder that cannot be written is reported by the next audit record.
        with suppress(OSError):
            make_private_folder(self._path.parent)
            descriptor = open_private(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
            try:
                write_all(descriptor, f"\n{json.dumps(Sighting(head, names, self._place))}\n".encode())
                sync(descriptor)
            finally:
                os.close(descriptor)
            self._noted = head


def _loss_error(history: History, lost: Iterable[Sighting]) -> MissingData:
    names = [name for name in _lost_names(history, lost) if "-v" in name]
    return MissingData(
        "journal_truncated",
        f"The journal ends at entry {history.position}, but the audit log has seen entries that it lacks"
        f"{f', with the snapshots {listing(names)}' if names else ''}. The store may be from an older backup. "
        f"Put the newer entries back or, if they are gone for good, run: {command('recover')}",
    )


def _lost_names(history: History, lost: Iterable[Sighting]) -> list[str]:
    names = dict.fromkeys(name for each in lost for name in each.names)
    return [name for name in names if name not in history.publications]


def _sightings(audited: Iterable[AuditRecord]) -> Iterator[Sighting]:
    marks = {(record.journal_head or record.manifest_sha256, record.snapshot) for record in audited}
    return (Sighting(mark, (snapshot,)) for mark, snapshot in sorted(marks, key=str) if mark and snapshot)


def _position(head: str | None) -> int:
    return int(head.split(":")[1]) if head and ":" in head else 0


def _has(history: History, head: str) -> bool:
    return history.head_at(_position(head)) == head
