"""The vectors of catalog texts on disk, so that no process embeds a text that another has."""

import hashlib
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from query_runtime.ask.ranking.embedder import Embedder
from snapshot_builder.spec.folders import make_private_folder

if TYPE_CHECKING:
    from query_runtime.ask.ranking.embedder import Vectors

# About 400 MiB with the default model. The oldest go first.
_MOST_VECTORS = 200_000
_TEXTS_PER_STEP = 500


def cached_vectors(embedder: Embedder, texts: Sequence[str], folder: Path) -> "Vectors":
    """Embed texts through the cache. A cache that cannot be read or written only costs time."""
    path = folder / f"{embedder.identity}.sqlite"
    # Texts of like length need the least padding.
    distinct = sorted(set(texts), key=lambda text: (len(text), text))
    vectors: dict[str, bytes] = {}
    for start in range(0, len(distinct), _TEXTS_PER_STEP):
        keys = {hashlib.sha256(text.encode()).digest(): text for text in distinct[start:][:_TEXTS_PER_STEP]}
        stored = _read(path, list(keys))
        if missing := [key for key in keys if key not in stored]:
            rows = embedder.embed([keys[key] for key in missing])
            fresh = {key: row.tobytes() for key, row in zip(missing, rows, strict=True)}
            _write(path, fresh)
            stored |= fresh
        vectors |= {text: stored[key] for key, text in keys.items()}
    return np.frombuffer(b"".join(vectors[text] for text in texts), np.float32).reshape(len(texts), -1)


def _read(path: Path, keys: list[bytes]) -> dict[bytes, bytes]:
    found: dict[bytes, bytes] = {}
    with _forgiving(path), closing(_connect(path)) as database:
        marks = ", ".join("?" * len(keys))
        found.update(database.execute(f"SELECT digest, vector FROM vectors WHERE digest IN ({marks})", keys))
    return found


def _write(path: Path, vectors: dict[bytes, bytes]) -> None:
    with _forgiving(path), closing(_connect(path)) as database, database:
        database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", vectors.items())
        database.execute(
            "DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?", [_MOST_VECTORS]
        )


def _connect(path: Path) -> sqlite3.Connection:
    make_private_folder(path.parent, durably=False)
    database = sqlite3.connect(path)
    try:
        database.execute("CREATE TABLE IF NOT EXISTS vectors (digest BLOB UNIQUE, vector BLOB)")
    except sqlite3.Error:
        database.close()
        raise
    return database


@contextmanager
def _forgiving(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError):
        pass
    except sqlite3.DatabaseError:
        # It is damaged, so the next write starts a new one.
        path.unlink(missing_ok=True)
