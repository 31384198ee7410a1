"""An inverted index of one schema, and which of its tables belong together."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from cachetools import LRUCache, cached

from query_runtime.ask.context.words import content_stems, stems, words
from query_runtime.ask.ranking.schema import Schema, split_namespace, stated_grain
from query_runtime.ask.ranking.spelling import Vocabulary
from snapshot_builder.spec.tables import Column, Table

_BM25_K1, _BM25_B = 0.8, 0.5
# A word of a table's name counts as this many occurrences.
_NAME_REPEATS = 4
_FEWEST_SHARING_A_PREFIX = 3


class Index:
    """Read-only once built, and so shared by all who are shown the same schema."""

    def __init__(self, schema: Schema) -> None:
        tables = schema.tables
        self.neighbours: dict[str, set[str]] = {name: set() for name in tables}
        for join in schema.joins:
            # A draft links like names anywhere, and a few such links would make one group of all namespaces.
            if join.kind == "declared" or split_namespace(join.table)[0] == split_namespace(join.parent)[0]:
                self.neighbours[join.table].add(join.parent)
                self.neighbours[join.parent].add(join.table)
        self.group_of = _groups(self.neighbours)
        self.table_stems = {name: name_stems(split_namespace(name)[1]) for name in tables}
        self.vocabulary = Vocabulary(
            word for name, table in tables.items() for each in (name, *table.columns) for word in words(each)
        )
        counts = {name: Counter(_stems_of(name, table)) for name, table in tables.items()}
        usual_length = sum(each.total() for each in counts.values()) / max(len(tables), 1) or 1
        # By stem and table, BM25's term-frequency factor.
        self.postings: dict[str, dict[str, float]] = defaultdict(dict)
        for name, counted in counts.items():
            damping = _BM25_K1 * (1 - _BM25_B + _BM25_B * counted.total() / usual_length)
            for root, count in counted.items():
                self.postings[root][name] = count / (count + damping)


@cached(LRUCache(32), condition=threading.Condition())
def index_of(schema: Schema) -> Index:
    return Index(schema)


def name_stems(name: str) -> list[str]:
    return content_stems(name) or stems(name)


def described_stems(column: Column) -> list[str]:
    values = column.values or {}
    texts = [column.description, column.unit, column.null_means, *values, *values.values()]
    return content_stems(" ".join(filter(None, texts)))


def _stems_of(name: str, table: Table) -> Iterator[str]:
    namespace, own = split_namespace(name)
    yield from name_stems(own) * _NAME_REPEATS
    yield from content_stems(f"{namespace} {table.description} {stated_grain(name, table)}")
    for each, column in table.columns.items():
        yield from dict.fromkeys([*name_stems(each), *described_stems(column)])


def _groups(neighbours: Mapping[str, set[str]]) -> dict[str, str]:
    """Group the tables that joins connect, or whose names start alike. A group is named by its first table."""
    linked = {name: set(others) for name, others in neighbours.items()}
    prefixes = {name: (split_namespace(name)[0] or name.partition("_")[0]).casefold() for name in linked}
    uses, first_with = Counter(prefixes.values()), dict[str, str]()
    for name, prefix in prefixes.items():
        if split_namespace(name)[0] or uses[prefix] >= _FEWEST_SHARING_A_PREFIX:
            first = first_with.setdefault(prefix, name)
            linked[name].add(first)
            linked[first].add(name)
    group_of: dict[str, str] = {}
    for name in linked:
        waiting = [name]
        while waiting:
            if (reached := waiting.pop()) not in group_of:
                group_of[reached] = name
                waiting += linked[reached]
    return group_of
