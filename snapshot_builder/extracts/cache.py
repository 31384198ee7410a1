"""The extract cache: bounded in bytes, shared between processes, and keyed by what a caller may see now.

A folder holds the extracts of one snapshot and one resolved grant, and perhaps one query's filters, so a changed
grant can never meet an old extract. A hit imports no data library.
"""

import fcntl
import hashlib
import json
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from snapshot_builder.extracts.warming import Warmer
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.errors import Denied
from snapshot_builder.spec.folders import make_private_folder
from snapshot_builder.spec.grants import Access, Columns, Extract, holds
from snapshot_builder.spec.manifest import Snapshot
from snapshot_builder.spec.row_filters import RowFilters
from snapshot_builder.spec.visibility import visible_tables
from snapshot_builder.store.disk import (
    READ_ONLY,
    locked,
    replacing,
    scratch_folder,
    signature,
)
from snapshot_builder.store.objects import file_sha256
from snapshot_builder.store.snapshots import Snapshots

if TYPE_CHECKING:
    from snapshot_builder.extracts.parts import Parts

# Part of every key: raise it when the same request would be cut differently.
FORMAT = 2
# One more than a server lets one user have.
_CUTS_AT_ONCE = 3
_MOST_REMEMBERED = 4096
_SECONDS_BETWEEN_TOUCHES = 10


@dataclass(eq=False)
class _Entry:
    """An extract, whose name is the digest of its content. A note beside it lists its columns."""

    path: Path
    columns: Columns
    withheld: tuple[str, ...]
    checked_as: tuple[int, ...] = ()
    touched_at: float = 0

    def open(self) -> Extract | None:
        """Open it if it is still there and whole. It is hashed again whenever the file system says it changed."""
        try:
            descriptor = os.open(self.path, os.O_RDONLY)
        except OSError:
            return None
        current = signature(os.fstat(descriptor))
        if current != self.checked_as:
            with open(descriptor, "rb", closefd=False) as stream:
                whole = hashlib.file_digest(stream, "sha256").hexdigest() == self.path.stem
            if not whole:
                os.close(descriptor)
                _remove(self.path)
                return None
            self.checked_as = current
        if time.monotonic() > self.touched_at + _SECONDS_BETWEEN_TOUCHES:
            self.touched_at = time.monotonic()
            with suppress(OSError):
                os.utime(self.path.with_suffix(".json"))
        return Extract(descriptor, self.path.stem, self.columns, self.withheld)


class ExtractCache:
    def __init__(self, snapshots: Snapshots, folder: Path, max_bytes: int) -> None:
        self._snapshots = snapshots
        self._folder = folder
        self._max_bytes = max_bytes
        self._remembered: dict[tuple[str, str], list[_Entry]] = {}
        self._cutting = threading.Semaphore(_CUTS_AT_ONCE)
        self._warmer = Warmer(self.open)

    def open(
        self,
        snapshot: Snapshot,
        access: Access,
        needed: Columns,
        deadline: Deadline | None,
        *,
        exact: bool = False,
        filters: Callable[[], RowFilters] | None = None,
    ) -> Extract:
        """Open an extract that has the needed columns or, if `exact`, those and no others.

        With `filters` it may hold only the rows that pass them. If `exact` too, it holds only those.
        """
        key = (snapshot.manifest_sha256, access.digest)
        if not (exact and filters) and (extract := self._existing(key, needed, exact)):
            return extract
        if filters and (wanted := filters()):
            own = (key[0], f"{key[1]} {hashlib.sha256(repr(wanted).encode()).hexdigest()}")
            extract = self._existing(own, needed, exact)
            if not extract and (exact or self._is_large(snapshot, access, wanted)):
                extract = self._opened(own, snapshot, access, needed, deadline, exact, wanted)
                if not exact:
                    self._warmer.note(key, snapshot, access, needed)
            if extract:
                return extract._replace(is_filtered=True)
        return self._opened(key, snapshot, access, needed, deadline, exact, {})

    def close(self) -> None:
        self._warmer.close()

    def _is_large(self, snapshot: Snapshot, access: Access, filters: RowFilters) -> bool:
        from snapshot_builder.extracts.cutter import is_large

        return is_large(self._parts, snapshot, access, filters)

    def _folder_of(self, key: tuple[str, str]) -> Path:
        return self._folder / hashlib.sha256(f"{FORMAT} {key}".encode()).hexdigest()[:40]

    def _existing(self, key: tuple[str, str], needed: Columns, exact: bool) -> Extract | None:
        return _open_any(self._remembered.get(key, []), needed, exact) or _open_any(
            self._look_in(self._folder_of(key), key), needed, exact
        )

    def _opened(
        self,
        key: tuple[str, str],
        snapshot: Snapshot,
        access: Access,
        needed: Columns,
        deadline: Deadline | None,
        exact: bool,
        filters: RowFilters,
    ) -> Extract:
        folder = self._folder_of(key)
        with self._turn_to_cut(folder, deadline):
            entries = self._look_in(folder, key)
            if extract := _open_any(entries, needed, exact):
                return extract
            columns = _columns_to_cut(snapshot, access, needed, [] if exact else entries)
            extract = self._cut(snapshot, access, columns, folder, deadline, filters)
        try:
            self._keep_within_limit(os.fstat(extract.descriptor).st_size)
        except BaseException:
            os.close(extract.descriptor)
            raise
        return extract

    @cached_property
    def _parts(self) -> "Parts":
        from snapshot_builder.extracts.parts import Parts

        return Parts(self._snapshots.store.objects)

    def scope_values(self, snapshot: Snapshot, dimension: str) -> set[str]:
        """Return the values of every scope. They serve to withhold texts, and are shown to no caller."""
        from snapshot_builder.extracts.scope_values import scope_values

        return scope_values(self._snapshots.store, snapshot, dimension)

    def distrust(self) -> None:
        """Check every extract against its digest again before it is next used."""
        self._remembered.clear()

    def _look_in(self, folder: Path, key: tuple[str, str]) -> list[_Entry]:
        known = {entry.path: entry for entry in self._remembered.get(key, [])}
        entries = []
        for note in sorted(folder.glob("*.json")):
            path = note.with_suffix(".sqlite")
            if entry := known.get(path) or _read_note(note, folder.name):
                entries.append(entry)
        if len(self._remembered) >= _MOST_REMEMBERED:
            self._remembered.clear()
        self._remembered[key] = entries
        return entries

    @contextmanager
    def _turn_to_cut(self, folder: Path, deadline: Deadline | None) -> Iterator[None]:
        """Wait until no one else cuts for this grant, and few cut at all."""
        with ExitStack() as held:
            while True:
                with suppress(BlockingIOError, FileNotFoundError):
                    held.enter_context(
                        locked(make_private_folder(folder, durably=False), fcntl.LOCK_EX | fcntl.LOCK_NB)
                    )
                    if folder.exists() and self._cutting.acquire(timeout=0.05):
                        held.callback(self._cutting.release)
                        break
                held.close()
                if deadline:
                    deadline.check("waiting for the extract")
                time.sleep(0.005)
            yield

    def _cut(
        self,
        snapshot: Snapshot,
        access: Access,
        columns: Columns,
        folder: Path,
        deadline: Deadline | None,
        filters: RowFilters,
    ) -> Extract:
        from snapshot_builder.extracts.cutter import cut

        with scratch_folder(self._folder / "scratch") as scratch:
            draft = scratch / "extract"
            withheld = cut(self._snapshots, self._parts, snapshot, access, columns, draft, deadline, filters)
            draft.chmod(READ_ONLY)
            path = make_private_folder(folder, durably=False) / f"{file_sha256(draft)}.sqlite"
            (scratch / "note").write_text(_note(folder.name, path.stem, columns, withheld))
            (scratch / "note").replace(path.with_suffix(".json"))
            descriptor = os.open(draft, os.O_RDONLY)
            try:
                draft.replace(path)
                # An erasure may have cleared the cache during the cut.
                if self._snapshots.is_erased_since(snapshot):
                    _remove(path)
            except BaseException:
                os.close(descriptor)
                raise
        return Extract(descriptor, path.stem, columns, withheld)

    def _keep_within_limit(self, added_bytes: int) -> None:
        # A running total spares a walk over the whole cache for every cut.
        total_file = self._folder / "bytes"
        with locked(self._folder, fcntl.LOCK_EX):
            try:
                total = int(total_file.read_text()) + added_bytes
            except (OSError, ValueError):
                total = self._max_bytes + 1
            total_file.write_text(str(total if total <= self._max_bytes else self._evict()))

    def _evict(self) -> int:
        """Remove the extracts used longest ago, and return the bytes left. Open ones stay readable."""
        found = []
        for path in self._folder.glob("*/*.sqlite"):
            with suppress(FileNotFoundError):
                note = path.with_suffix(".json")
                found.append((note.stat().st_mtime if note.exists() else 0, path.stat().st_size, path))
        total = sum(size for _, size, _ in found)
        for _, size, path in sorted(found):
            if total <= self._max_bytes * 0.9:
                break
            _remove(path)
            total -= size
            with suppress(OSError), locked(path.parent, fcntl.LOCK_EX | fcntl.LOCK_NB):
                path.parent.rmdir()
        return total


def copy_to(extract: Extract, target: Path) -> None:
    """Write an extract to a file that is read-only from the moment it has its name."""
    with os.fdopen(extract.descriptor, "rb", closefd=False) as source, replacing(target, READ_ONLY) as output:
        source.seek(0)
        shutil.copyfileobj(source, output)


def _open_any(entries: list[_Entry], needed: Columns, exact: bool) -> Extract | None:
    for entry in entries:
        if (
            holds(entry.columns, needed)
            and (not exact or holds(needed, entry.columns))
            and (extract := entry.open())
        ):
            return extract
    return None


def _columns_to_cut(snapshot: Snapshot, access: Access, needed: Columns, entries: list[_Entry]) -> Columns:
    visible = visible_tables(snapshot.contract, access)
    if not holds({name: tuple(table.columns) for name, table in visible.items()}, needed):
        raise Denied("not_granted", "An extract can hold only granted tables and columns.")
    columns = {}
    for name in sorted(needed):
        # Columns cut before come along, so that a few extracts soon serve all of a grant's queries.
        wanted = {
            *needed[name],
            *visible[name].key,
            *(c for entry in entries for c in entry.columns.get(name, ())),
        }
        all_columns = tuple(visible[name].columns)
        columns[name] = tuple(column for column in all_columns if column in wanted) or all_columns[:1]
    return columns


def _note(folder_name: str, sha256: str, columns: Columns, withheld: tuple[str, ...]) -> str:
    # The seal ties the file to its folder, so one that strays into another grant's folder is not served.
    seal = hashlib.sha256(json.dumps([folder_name, sha256, columns, withheld]).encode()).hexdigest()
    return json.dumps({"columns": columns, "withheld": withheld, "seal": seal})


def _read_note(note: Path, folder_name: str) -> _Entry | None:
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        text = note.read_text()
        columns = {table: tuple(names) for table, names in json.loads(text)["columns"].items()}
        withheld = tuple(json.loads(text)["withheld"])
        if text == _note(folder_name, note.stem, columns, withheld):
            return _Entry(note.with_suffix(".sqlite"), columns, withheld)
    return None


def _remove(path: Path) -> None:
    path.unlink(missing_ok=True)
    path.with_suffix(".json").unlink(missing_ok=True)
