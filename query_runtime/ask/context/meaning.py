"""How near a question lies to a schema's tables, columns and words, by the embedding model."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np

from query_runtime.ask.context.clues import Nearness
from query_runtime.ask.context.embedder import Embedder
from query_runtime.ask.context.index import Index, stated_grain
from query_runtime.ask.context.layout import split_namespace
from query_runtime.ask.context.vector_cache import cached_vectors
from query_runtime.ask.context.words import split_words, stem
from snapshot_builder.spec.tables import Table

# Below this cosine two words have nothing to do with each other.
_UNRELATED = 0.35
_MOST_RELATED_WORDS = 12
_MOST_EMBEDDED_WORDS = 32
_LONGEST_TEXT = 600


class Meanings:
    """The vectors of one schema. Read-only once built."""

    def __init__(self, index: Index, embedder: Embedder, cache: Path) -> None:
        tables = index.schema.tables
        self._embedder = embedder
        self._names = list(tables)
        self._words = [word for word in index.vocabulary.words if len(word) > 2]
        self._word_rows = {word: row for row, word in enumerate(self._words)}
        self._starts = [0, *accumulate(len(table.columns) for table in tables.values())]
        texts = [
            *(_table_text(name, table) for name, table in tables.items()),
            *(text for name, table in tables.items() for text in _column_texts(name, table)),
            *self._words,
        ]
        vectors = cached_vectors(embedder, [text[:_LONGEST_TEXT] for text in texts], cache)
        self._tables, self._columns, self._word_vectors = np.split(
            vectors, [len(tables), len(tables) + self._starts[-1]]
        )
        row_of = {name: row for row, name in enumerate(tables)}
        sums = np.array([self._tables[[row_of[name] for name in group]].sum(0) for group in index.subjects])
        self._subjects = sums / np.linalg.norm(sums, axis=1, keepdims=True)

    def nearness(self, question: str, words: Sequence[str]) -> Nearness:
        vector = self._embedder.embed([question])[0]
        # einsum stays on one thread, where a matrix product would wake a pool for a millisecond's work.
        tables, columns, subjects = (
            np.einsum("ij,j->i", rows, vector).tolist()
            for rows in (self._tables, self._columns, self._subjects)
        )
        return Nearness(
            subjects=subjects,
            tables=dict(zip(self._names, tables, strict=True)),
            columns={
                name: columns[start:end]
                for name, start, end in zip(self._names, self._starts, self._starts[1:], strict=False)
            },
            words=self._related(words[:_MOST_EMBEDDED_WORDS]),
        )

    def _related(self, words: Sequence[str]) -> dict[str, dict[str, float]]:
        vectors = {
            word: self._word_vectors[self._word_rows[word]] for word in words if word in self._word_rows
        }
        if unknown := [word for word in words if word not in vectors]:
            vectors.update(zip(unknown, self._embedder.embed(unknown), strict=True))
        related = {}
        for word, vector in vectors.items():
            cosines = np.einsum("ij,j->i", self._word_vectors, vector)
            near = np.flatnonzero(cosines > _UNRELATED)
            related[word] = {
                stem(self._words[row]): (float(cosines[row]) - _UNRELATED) / (1 - _UNRELATED)
                for row in near[np.argsort(cosines[near], kind="stable")][-_MOST_RELATED_WORDS:]
            }
        return related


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
