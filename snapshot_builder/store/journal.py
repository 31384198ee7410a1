"""The numbered, create-only journal: the only place where the store's state changes."""

import getpass
import hashlib
import json
import os
import re
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple, Protocol

from pydantic import ValidationError

from snapshot_builder.spec.durable import write_whole
from snapshot_builder.spec.errors import MissingData, StillframeError
from snapshot_builder.spec.folders import make_private_folder
from snapshot_builder.spec.time import now
from snapshot_builder.store.erasures import Redaction, TextEdit
from snapshot_builder.store.history import History
from snapshot_builder.store.objects import damaged
from snapshot_builder.store.records import AuditHead, Entry, Erasure, Record
from snapshot_builder.store.storage import Storage

FOLDER = "journal"
_FETCHES_AT_ONCE = 32
# An entry carries the digest of its own text, so that damage shows even in the last one.
_SEALED = re.compile(rb'\{"sha256":"([0-9a-f]{64})","entry":(.*)\}\n', re.DOTALL)
_SEAL = b'{"sha256":"%s","entry":%s}\n'


# The end of an entry that an erasure has rewritten. Its new digest is in that erasure's record.
_REDACTED = b',"redacted":true}'


class _Stored(NamedTuple):
    entry: Entry
    digest: str
    text: bytes


class Witness(Protocol):
    """A second record of how far the journal has come, which shows the loss of its last entries."""

    def audit_head(self) -> AuditHead | None: ...

    def confirm(self, read_history: Callable[[], History]) -> None:
        """Raise if the journal lacks an entry that was seen before. Otherwise take note of its head."""


class Journal:
    def __init__(self, storage: Storage, witness: Witness | None = None) -> None:
        self._storage = storage
        self._witness = witness
        self._lock = threading.Lock()
        self._history = History()

    def history(self) -> History:
        """Return the current state. When nothing is new this costs one look at the storage."""
        known = self._history
        if known.position and not self._storage.exists(_key(known.position + 1)):
            return known
        with self._lock:
            self._catch_up()
            return self._history

    def resume(self, checkpoint: Path) -> None:
        """Catch up from a local copy of the entries, so that the store gives only its head and the later ones.

        The chain of digests ties the copy to that head, and one that does not fit is made anew. But damage to the
        store's earlier entries goes unnoticed, so this is not for a process that commits or answers.
        """
        with self._lock:
            kept = self._adopt(checkpoint)
            new = self._catch_up()
            if kept and any(isinstance(each.entry.records[0], Erasure) for each in new):
                # The copy has the text from before that erasure.
                self._history, kept = History(), []
                new = self._catch_up()
            history = self._history
        if kept and not new:
            return
        # The copy only saves time.
        with suppress(OSError):
            if history.position and history.erasures_ended == len(history.erasures):
                make_private_folder(checkpoint.parent)
                write_whole(checkpoint, b"".join(_SEAL % (s.digest.encode(), s.text) for s in (*kept, *new)))
                # Otherwise an erasure may have cleared this folder just before that write.
                if not self._storage.exists(_key(history.position + 1)):
                    return
            checkpoint.unlink(missing_ok=True)

    def require_whole(self) -> None:
        """Raise if the journal has lost its end, as when the store was restored from an older backup."""
        if self._witness:
            self._witness.confirm(self._as_stored)

    def append(self, history: History, records: Sequence[Record]) -> bool:
        """Write the entry that follows `history`, unless another writer has."""
        entry = Entry(
            number=history.position + 1,
            previous=history.digests[-1] if history.position else None,
            at=now(),
            operator=_operator(),
            records=tuple(records),
            audit=self._witness.audit_head() if self._witness else None,
        )
        text = entry.model_dump_json().encode()
        sealed = _SEAL % (_digest(text).encode(), text)
        if not self._storage.create(_key(entry.number), sealed):
            return False
        # The entry stands whatever happens now, and the next reader takes note of it.
        with suppress(StillframeError, OSError):
            if self._witness:
                self._witness.confirm(self.history)
        return True

    def stored_text(self, number: int) -> bytes:
        """Return an entry's JSON as it lies in the store."""
        return self._read(number).text

    def redact(self, number: int, redaction: Redaction, scratch: Path) -> None:
        """Rewrite an entry as a later erasure says. This may be repeated."""
        stored = self._read(number)
        (draft := scratch / "entry").write_bytes(
            _SEAL % (stored.digest.encode(), redacted(stored.text, redaction.edits))
        )
        self._storage.move_in(_key(number), draft)
        self._storage.drop_copy(_key(number))
        self._storage.flush(FOLDER)

    def _as_stored(self) -> History:
        """Forget what this process remembers, if the storage no longer has it."""
        with self._lock:
            if not self._is_head_stored():
                self._history = History()
        return self.history()

    def _is_head_stored(self) -> bool:
        last = self._history.position
        return not last or (
            self._storage.exists(_key(last)) and self._read(last).digest == self._history.digests[-1]
        )

    def _adopt(self, checkpoint: Path) -> list[_Stored]:
        self._history = History()
        with suppress(OSError, StillframeError):
            lines = checkpoint.read_bytes().splitlines(keepends=True)
            kept = [_parsed(number, line) for number, line in enumerate(lines, 1)]
            self._go_on_with([] if _unsealed(kept) else kept)
            if self._history.position and self._is_head_stored():
                return kept
        self._history = History()
        return []

    def _catch_up(self) -> list[_Stored]:
        # The listing finds entries beyond a lost one, which would otherwise look like the journal's end.
        position = self._history.position
        listed = self._storage.sizes(FOLDER, after=f"{position:010}.json")
        names = [name for name in listed if re.fullmatch(r"[0-9]{10}\.json", name)]
        numbers = range(position + 1, int(names[-1].removesuffix(".json")) + 1 if names else 0)
        if not numbers:
            return []
        stored = self._read_all(numbers)
        while unsealed := _unsealed(stored):
            # The erasure that rewrote it may have come since the listing.
            if not self._storage.exists(_key(numbers.stop)):
                raise damaged(f"The store's file {_key(unsealed[0])}", "does not match its digest")
            stored.append(self._read(numbers.stop))
            numbers = range(numbers.start, numbers.stop + 1)
        self._go_on_with(stored)
        return stored

    def _go_on_with(self, stored: Sequence[_Stored]) -> None:
        position = self._history.position
        entries, digests = [each.entry for each in stored], [each.digest for each in stored]
        previous = [self._history.digests[-1] if position else None, *digests]
        for number, entry, digest in zip(count(position + 1), entries, previous, strict=False):
            if (entry.number, entry.previous) != (number, digest):
                raise damaged(f"The store's file {_key(number)}", "does not follow the entry before it")
        self._history = self._history.after(entries, digests)

    def _read_all(self, numbers: range) -> list[_Stored]:
        if not self._storage.is_shared:
            return list(map(self._read, numbers))
        with ThreadPoolExecutor(_FETCHES_AT_ONCE) as pool:
            return list(pool.map(self._read, numbers))

    def _read(self, number: int) -> _Stored:
        try:
            return _parsed(number, self._storage.read(_key(number)))
        except FileNotFoundError:
            raise damaged(f"The store's file {_key(number)}", "is missing") from None


def _parsed(number: int, content: bytes) -> _Stored:
    subject, sealed = f"The store's file {_key(number)}", _SEALED.fullmatch(content)
    if not sealed or not (_digest(sealed[2]) == sealed[1].decode() or sealed[2].endswith(_REDACTED)):
        raise damaged(subject, "does not match its digest")
    try:
        return _Stored(Entry.model_validate_json(sealed[2]), sealed[1].decode(), sealed[2])
    except ValidationError:
        if sealed[2].endswith(_REDACTED):
            raise damaged(subject, "does not match its digest") from None
        raise MissingData(
            "newer_format",
            f"{subject} (format {json.loads(sealed[2]).get('format')}) was written by a newer "
            "Stillframe. Upgrade this one.",
        ) from None


def redacted(text: bytes, edits: Sequence[TextEdit]) -> bytes:
    fields = json.loads(text)
    for edit in edits:
        edit.apply(fields["records"])
    fields.pop("redacted", None)
    return json.dumps(fields | {"redacted": True}, separators=(",", ":")).encode()


def _unsealed(stored: Sequence[_Stored]) -> list[int]:
    """List the entries that were rewritten in a way for which no erasure vouches."""
    erasures = [first for each in stored if isinstance(first := each.entry.records[0], Erasure)]
    seals = {(n, each.sha256) for erasure in erasures for n, each in erasure.replaced.entries.items()}
    rewritten = (each for each in stored if each.entry.redacted)
    return [each.entry.number for each in rewritten if (each.entry.number, _digest(each.text)) not in seals]


def _digest(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()


def _key(number: int) -> str:
    return f"{FOLDER}/{number:010}.json"


def _operator() -> str:
    try:
        return os.environ.get("STILLFRAME_OPERATOR") or getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return f"uid {os.getuid()}"
