"""The cosines between a question and a schema's tables, columns and words. This needs the extra `embeddings`."""

import hashlib
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from query_runtime.ask.context.words import split_words, stem
from query_runtime.ask.ranking.embedder import Embedder
from query_runtime.ask.ranking.index import index_of
from query_runtime.ask.ranking.schema import Schema, split_namespace, stated_grain
from snapshot_builder.spec.folders import make_private_folder
from snapshot_builder.spec.tables import Table

# Below this cosine two words are no synonyms.
_UNRELATED = 0.5
_MOST_SYNONYMS = 12
_MOST_EMBEDDED_WORDS = 32
_LONGEST_TEXT = 600
# The cache on disk keeps the latest 200,000 vectors, which are about 400 MiB with the default model.
_CACHE = """
CREATE TABLE IF NOT EXISTS vectors (digest BLOB UNIQUE, vector BLOB);
CREATE TRIGGER IF NOT EXISTS drop_oldest AFTER INSERT ON vectors
BEGIN DELETE FROM vectors WHERE rowid <= new.rowid - 200000; END;
"""
_TEXTS_PER_STEP = 500


class Cosines(NamedTuple):
    groups: Mapping[str, float]
    tables: Mapping[str, float]
    columns: Mapping[str, Sequence[float]]
    # For each word of the question, the stems of like meaning, from 0 to 1.
    synonyms: Mapping[str, Mapping[str, float]]


class SchemaVectors:
    """Read-only once built."""

    def __init__(self, schema: Schema, embedder: Embedder, cache: Path) -> None:
        index, tables = index_of(schema), schema.tables
        self._embedder = embedder
        self._words = [word for word in index.vocabulary.words if len(word) > 2]
        self._word_rows = {word: row for row, word in enumerate(self._words)}
        starts = [0, *accumulate(len(table.columns) for table in tables.values())]
        self._spans = {name: slice(*span) for name, span in zip(tables, pairwise(starts), strict=True)}
        texts = [
            *(_table_text(name, table) for name, table in tables.items()),
            *(text for name, table in tables.items() for text in _column_texts(name, table)),
            *self._words,
        ]
        vectors = _cached_vectors(embedder, [text[:_LONGEST_TEXT] for text in texts], cache)
        self._tables, self._columns, self._vocabulary = np.split(
            vectors, [len(tables), len(tables) + starts[-1]]
        )
        self._members = defaultdict(list)
        for row, name in enumerate(tables):
            self._members[index.group_of[name]].append(row)
        sums = np.array([self._tables[rows].sum(0) for rows in self._members.values()])
        self._groups = sums / np.linalg.norm(sums, axis=1, keepdims=True)

    def cosines(self, question: str, words: Sequence[str]) -> Cosines:
        vector = self._embedder.embed([question])[0]
        columns = _dot(self._columns, vector).tolist()
        return Cosines(
            groups=dict(zip(self._members, _dot(self._groups, vector).tolist(), strict=True)),
            tables=dict(zip(self._spans, _dot(self._tables, vector).tolist(), strict=True)),
            columns={name: columns[span] for name, span in self._spans.items()},
            synonyms=self._synonyms(words[:_MOST_EMBEDDED_WORDS]),
        )

    def _synonyms(self, words: Sequence[str]) -> dict[str, dict[str, float]]:
        vectors = {word: self._vocabulary[self._word_rows[word]] for word in words if word in self._word_rows}
        if unknown := [word for word in words if word not in vectors]:
            vectors.update(zip(unknown, self._embedder.embed(unknown), strict=True))
        found = {}
        for word, vector in vectors.items():
            closeness = (_dot(self._vocabulary, vector) - _UNRELATED) / (1 - _UNRELATED)
            near = sorted(np.flatnonzero(closeness > 0), key=closeness.__getitem__)[-_MOST_SYNONYMS:]
            found[word] = {stem(self._words[row]): float(closeness[row]) for row in near}
        return found


def _cached_vectors(embedder: Embedder, texts: Sequence[str], folder: Path) -> NDArray[np.float32]:
    """Embed texts through the cache. A cache that cannot be read or written only costs time."""
    path = folder / f"{embedder.identity}.sqlite"
    keys = {text: hashlib.sha256(text.encode()).digest() for text in texts}
    vectors = dict(_for_each(path, "SELECT digest, vector FROM vectors WHERE digest = ?", zip(keys.values())))
    # Texts of like length need the least padding.
    missing = sorted((text for text, key in keys.items() if key not in vectors), key=len)
    for start in range(0, len(missing), _TEXTS_PER_STEP):
        step = missing[start : start + _TEXTS_PER_STEP]
        fresh = {keys[text]: row.tobytes() for text, row in zip(step, embedder.embed(step), strict=True)}
        _for_each(path, "INSERT OR IGNORE INTO vectors VALUES (?, ?)", fresh.items())
        vectors |= fresh
    return np.array([np.frombuffer(vectors[keys[text]], np.float32) for text in texts])


def _for_each(path: Path, sql: str, rows: Iterable[Sequence[bytes]]) -> list[tuple[bytes, bytes]]:
    try:
        make_private_folder(path.parent, durably=False)
        with closing(sqlite3.connect(path)) as database, database:
            database.executescript(f"{_CACHE} BEGIN;")
            return [found for row in rows for found in database.execute(sql, row)]
    except (OSError, sqlite3.OperationalError):
        pass
    except sqlite3.DatabaseError:
        # It is damaged, so the next write starts a new one.
        path.unlink(missing_ok=True)
    return []


def _dot(rows: NDArray[np.float32], vector: NDArray[np.float32]) -> NDArray[np.float32]:
    # einsum stays on one thread, where a matrix product would wake a pool for a millisecond's work.
    products: NDArray[np.float32] = np.einsum("ij,j->i", rows, vector)
    return products


def _spoken(name: str) -> str:
    return " ".join(split_words(name))


def _table_text(name: str, table: Table) -> str:
    about = " ".join(filter(None, (_spoken(name), table.description, stated_grain(name, table))))
    return f"{about}: {', '.join(map(_spoken, table.columns))}"


def _column_texts(name: str, table: Table) -> list[str]:
    own = _spoken(split_namespace(name)[1])
    return [
        " ".join([own, _spoken(each), column.description, *(column.values or ())]).strip()
        for each, column in table.columns.items()
    ]
