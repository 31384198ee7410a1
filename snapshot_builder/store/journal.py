"""The numbered, create-only journal: the only place where the store's state changes."""

import getpass
import hashlib
import json
import os
import re
import threading
from collections.abc import Sequence

from pydantic import ValidationError

from snapshot_builder.spec.errors import MissingData
from snapshot_builder.spec.time import now
from snapshot_builder.store.disk import Disk
from snapshot_builder.store.history import History
from snapshot_builder.store.objects import damaged
from snapshot_builder.store.records import Entry, Record

FOLDER = "journal"
# An entry carries the digest of its own text, so that damage shows even in the last one.
_SEALED = re.compile(rb'\{"sha256":"([0-9a-f]{64})","entry":(.*)\}\n', re.DOTALL)


class Journal:
    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._lock = threading.Lock()
        self._history = History()
        self._digests: list[str] = []

    def history(self) -> History:
        """Return the current state. When nothing is new this costs one look at the disk."""
        with self._lock:
            position = self._history.position
            if position == 0 or self._disk.exists(_key(position + 1)):
                self._catch_up()
            return self._history

    def append(self, history: History, records: Sequence[Record]) -> bool:
        """Write the entry that follows `history`, unless another writer has."""
        entry = Entry(
            number=history.position + 1,
            previous=self._digests[history.position - 1] if history.position else None,
            at=now(),
            operator=_operator(),
            records=tuple(records),
        )
        text = entry.model_dump_json().encode()
        sealed = b'{"sha256":"%s","entry":%s}\n' % (hashlib.sha256(text).hexdigest().encode(), text)
        return self._disk.create(_key(entry.number), sealed)

    def _catch_up(self) -> None:
        # The listing finds entries beyond a lost one, which would otherwise look like the journal's end.
        names = [name for name in self._disk.names(FOLDER) if re.fullmatch(r"[0-9]{10}\.json", name)]
        last = int(names[-1].removesuffix(".json")) if names else 0
        entries, digests = [], self._digests.copy()
        for number in range(self._history.position + 1, last + 1):
            entry, digest = self._read(number)
            if (entry.number, entry.previous) != (number, digests[-1] if digests else None):
                raise damaged(f"The store's file {_key(number)}", "does not follow the entry before it")
            entries.append(entry)
            digests.append(digest)
        self._history, self._digests = self._history.after(entries), digests

    def _read(self, number: int) -> tuple[Entry, str]:
        subject = f"The store's file {_key(number)}"
        if not self._disk.exists(_key(number)):
            raise damaged(subject, "is missing")
        sealed = _SEALED.fullmatch(self._disk.path(_key(number)).read_bytes())
        if not sealed or hashlib.sha256(sealed[2]).hexdigest() != sealed[1].decode():
            raise damaged(subject, "does not match its digest")
        try:
            return Entry.model_validate_json(sealed[2]), sealed[1].decode()
        except ValidationError:
            raise MissingData(
                "newer_format",
                f"{subject} (format {json.loads(sealed[2]).get('format')}) was written by a newer "
                "Stillframe. Upgrade this one.",
            ) from None


def _key(number: int) -> str:
    return f"{FOLDER}/{number:010}.json"


def _operator() -> str:
    try:
        return os.environ.get("STILLFRAME_OPERATOR") or getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return f"uid {os.getuid()}"
