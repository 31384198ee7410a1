"""Where a store's keys lie: in a folder or in a bucket. Everything above this is the same for both."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol


class Storage(Protocol):
    """Keys such as `objects/NAME`. Reading one that is not there raises FileNotFoundError."""

    address: str
    # Whether other machines may use it, whom no lock of this machine holds back.
    is_shared: bool

    def exists(self, key: str) -> bool: ...

    def sizes(self, folder: str, after: str = "") -> dict[str, int]:
        """Map the names of a folder's files, in order and from `after` on, to their bytes."""

    def folders(self, folder: str) -> list[str]: ...

    def read(self, key: str) -> bytes: ...

    def blocks(self, key: str) -> Iterator[bytes]:
        """Read what is stored, never a copy, in bounded memory."""

    def local_path(self, key: str) -> Path:
        """Return a file with the key's content, for a key whose content never changes."""

    def drop_copy(self, key: str) -> bool:
        """Forget what `local_path` has fetched, and say whether it had."""

    def create(self, key: str, content: bytes) -> bool:
        """Write a key unless it exists, and say whether this call wrote it."""

    def move_in(self, key: str, draft: Path) -> None:
        """Give a finished scratch file a key, whole or not at all. `flush` makes the name durable."""

    def flush(self, folder: str) -> None: ...

    def delete(self, key: str) -> None: ...

    def clear(self, folder: str) -> None:
        """Delete a folder and all in it."""

    def prepare_to_write(self) -> None:
        """Raise if writing here would not be safe."""

    def tidy(self) -> None:
        """Bring the local copies within their limit, unless someone is using them."""
