"""Large grants and column lists, each stored once under its SHA-256."""

import hashlib
from pathlib import Path

from snapshot_builder.spec.durable import sync_path, write_whole
from snapshot_builder.spec.folders import make_private_folder


class Attachments:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._durable: set[str] = set()

    def path(self, digest: str) -> Path:
        return self._folder / f"{digest}.json"

    def store(self, digest: str, content: bytes) -> None:
        if digest in self._durable and self.path(digest).exists():
            return
        if self.read(digest) is None:
            make_private_folder(self._folder)
            write_whole(self.path(digest), content)
        # Also when it was there: another process may have named it a moment ago.
        sync_path(self._folder)
        self._durable.add(digest)

    def read(self, digest: str) -> bytes | None:
        """Return the content, or None if it is missing or fails its digest."""
        try:
            content = self.path(digest).read_bytes()
        except FileNotFoundError:
            return None
        return content if hashlib.sha256(content).hexdigest() == digest else None
