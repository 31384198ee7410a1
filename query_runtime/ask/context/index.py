"""An inverted index of one schema: where each stem stands, and how much it says there."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from query_runtime.ask.context import layout
from query_runtime.ask.context.schema import Schema
from query_runtime.ask.context.spelling import Vocabulary
from query_runtime.ask.context.words import content_stems, stems, words
from snapshot_builder.spec.tables import Column, Table

# How strongly a word ties a question to a table, by where the table has it.
NAME, NAMESPACE, COLUMN, VALUE, PROSE = 1.0, 0.8, 0.7, 0.6, 0.45
# A column that refers to another table says more about that one.
_REFERRING = 0.5
_BM25_K1, _BM25_B = 1.2, 0.6
_NAME_REPEATS = 3


class Posting(NamedTuple):
    strength: float
    # BM25's term-frequency factor.
    frequency: float


def name_stems(name: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(content_stems(name) or stems(name)))


class Index:
    """Read-only once built, and so shared by all who are shown the same schema."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.subjects = layout.subjects(schema)
        self.subject_of = {name: number for number, group in enumerate(self.subjects) for name in group}
        self.parents = layout.parents(schema, self.subjects)
        self.children: dict[str, set[str]] = {name: set() for name in schema.tables}
        for name, parents in self.parents.items():
            for parent in parents:
                self.children[parent].add(name)
        self.referring = {(join.table, column) for join in schema.joins for column in join.columns}
        self.table_stems = {name: name_stems(layout.split_namespace(name)[1]) for name in schema.tables}
        self.column_stems = {
            name: {column: name_stems(column) for column in table.columns}
            for name, table in schema.tables.items()
        }
        self.prose_stems = {
            name: {each: _prose(column) for each, column in table.columns.items()}
            for name, table in schema.tables.items()
        }
        self.vocabulary = Vocabulary(
            word
            for name, table in schema.tables.items()
            for each in (name, *table.columns)
            for word in words(each)
        )
        self.postings = self._postings()
        self.subject_sizes = [0] * len(self.subjects)
        for holders in self.postings.values():
            for subject in {self.subject_of[name] for name in holders}:
                self.subject_sizes[subject] += 1
        # By their first stem, the names of several words, with the tables that have them.
        self.phrases: dict[str, dict[tuple[str, ...], set[str]]] = defaultdict(lambda: defaultdict(set))
        for name in schema.tables:
            for phrase in (self.table_stems[name], *self.column_stems[name].values()):
                if len(phrase) > 1:
                    self.phrases[phrase[0]][phrase].add(name)

    def _postings(self) -> dict[str, dict[str, Posting]]:
        found = {name: list(self._occurrences(name, table)) for name, table in self.schema.tables.items()}
        usual_length = sum(map(len, found.values())) / max(len(found), 1) or 1
        postings: dict[str, dict[str, Posting]] = defaultdict(dict)
        for name, occurrences in found.items():
            damping = _BM25_K1 * (1 - _BM25_B + _BM25_B * len(occurrences) / usual_length)
            counts = Counter(each for each, _ in occurrences)
            for each, strength in dict(sorted(occurrences)).items():
                postings[each][name] = Posting(strength, counts[each] / (counts[each] + damping))
        return dict(postings)

    def _occurrences(self, name: str, table: Table) -> Iterator[tuple[str, float]]:
        own = self.table_stems[name]
        yield from ((each, NAME * _share(own)) for each in own * _NAME_REPEATS)
        yield from ((each, NAMESPACE) for each in content_stems(layout.split_namespace(name)[0]))
        yield from (
            (each, PROSE) for each in content_stems(f"{table.description} {stated_grain(name, table)}")
        )
        for column, parts in self.column_stems[name].items():
            strength = _REFERRING if (name, column) in self.referring else COLUMN
            yield from ((each, strength * _share(parts)) for each in parts)
            yield from self.prose_stems[name][column].items()


def stated_grain(name: str, table: Table) -> str:
    """Leave out a drafted grain, which only repeats the table's name."""
    return "" if table.grain == f"one row of {name}" else table.grain


def _share(parts: tuple[str, ...]) -> float:
    """One word says less of a long name than of a short one."""
    return float(len(parts) ** -0.2)


def _prose(column: Column) -> dict[str, float]:
    values = column.values or {}
    prose = " ".join([column.description, column.unit or "", column.null_means or "", *values.values()])
    return dict.fromkeys(content_stems(prose), PROSE) | dict.fromkeys(content_stems(" ".join(values)), VALUE)
