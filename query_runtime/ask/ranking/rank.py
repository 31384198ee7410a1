"""Ranking tables and columns by BM25, embeddings and join neighbours.

The constants are round numbers, set on the tuning part of `python -m benchmarks.retrieval`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from math import log1p
from typing import TYPE_CHECKING, NamedTuple

from query_runtime.ask.ranking.index import Index, described_stems, index_of, name_stems
from query_runtime.ask.ranking.keywords import Keyword, highest, keywords, telling_words
from query_runtime.ask.ranking.schema import Schema
from snapshot_builder.spec.grants import Columns

if TYPE_CHECKING:
    from query_runtime.ask.ranking.vectors import Cosines, SchemaVectors

# A table scores the BM25 of itself, of itself with its neighbours and of its group, and the cosines of itself,
# of its nearest column and of its group, and having its whole name asked for. The others count once.
_OWN_BM25, _GROUP_COSINE, _WHOLE_NAME = 0.5, 3.0, 0.2
# A table then gains this part of its best neighbour's lead, since a query mostly needs both.
_NEIGHBOUR_PULL = 0.6
# A column scores the part of its name that the question has, and these.
_COLUMN_COSINE, _COLUMN_TABLE, _COLUMN_LABEL, _COLUMN_DESCRIBED = 2.0, 1.0, 0.5, 0.5
# The same for every `max_tables`, so that a smaller context is mostly the start of a larger one.
_MENTION_CANDIDATES = 8


class Hint(NamedTuple):
    """Columns that something other than their words points at, such as a mentioned value or a like query."""

    weight: float
    columns: Columns


class Ranking(NamedTuple):
    # With their scores, best first.
    tables: Mapping[str, float]
    # Those of the best tables that the question's own words point at, best first.
    mentioned: Sequence[str]
    # A table's columns, best first. The scores of different tables' columns can be compared.
    columns: Callable[[str], Mapping[str, float]]


def rank(
    schema: Schema,
    question: str,
    *,
    implied: Iterable[str] = (),
    hints: Sequence[Hint] = (),
    vectors: "SchemaVectors | None" = None,
) -> Ranking:
    """Rank all of a schema for a question. `implied` are texts that it stands for, such as its terms' definitions."""
    index = index_of(schema)
    cosines = vectors.cosines(question, telling_words(question)) if vectors else None
    asked = keywords(question, implied, index.vocabulary, cosines.synonyms if cosines else {})
    scores = _bm25(index, _postings(index, asked, hints))
    matched = highest((root, each.weight * close) for each in asked for root, close in each.matches.items())
    for name, parts in index.table_stems.items():
        scores[name] += _WHOLE_NAME * min((matched.get(part, 0) for part in parts), default=0)
        if cosines:
            group = cosines.groups[index.group_of[name]]
            scores[name] += cosines.tables[name] + max(cosines.columns[name]) + _GROUP_COSINE * group
    pulled = {
        name: score
        + _NEIGHBOUR_PULL * (max(scores[each] for each in (name, *index.neighbours[name])) - score)
        for name, score in scores.items()
    }
    tables = _best_first(pulled)

    @cache
    def columns(table: str) -> dict[str, float]:
        own = _column_scores(schema, table, matched, hints, cosines)
        return _best_first({name: score + _COLUMN_TABLE * tables[table] for name, score in own})

    return Ranking(tables, _mentioned(index, asked, list(tables)[:_MENTION_CANDIDATES]), columns)


def _best_first(scores: Mapping[str, float]) -> dict[str, float]:
    return dict(sorted(scores.items(), key=lambda item: -item[1]))


def _postings(index: Index, asked: Iterable[Keyword], hints: Iterable[Hint]) -> Iterator[dict[str, float]]:
    """For each keyword and each hinted table, give the BM25 score of the tables that hold it."""
    count = len(index.table_stems)
    for keyword in asked:
        held = [(close, index.postings.get(root, {})) for root, close in keyword.matches.items()]
        holders = sum(highest((name, close) for close, tables in held for name in tables).values())
        weight = keyword.weight * _idf(holders, count)
        yield highest(
            (name, weight * close * each) for close, tables in held for name, each in tables.items()
        )
    for hint in hints:
        yield from (
            {name: hint.weight * _idf(1, count)} for name in hint.columns if name in index.table_stems
        )


def _idf(holders: float, among: int) -> float:
    return log1p((among - holders + 0.5) / (holders + 0.5))


def _bm25(index: Index, postings: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """Score each table. Among several tables a keyword counts once, in the one that holds it best."""
    tables, groups = dict.fromkeys(index.table_stems, 0.0), defaultdict[str, float](float)
    for holders in postings:
        around = (
            (each, score) for name, score in holders.items() for each in (name, *index.neighbours[name])
        )
        for name, score in highest(around).items():
            tables[name] += score + _OWN_BM25 * holders.get(name, 0)
        for group, score in highest((index.group_of[name], each) for name, each in holders.items()).items():
            groups[group] += score
    # On the scale of cosines, however long the question is.
    best = max(groups.values(), default=1)
    return {name: (score + groups[index.group_of[name]]) / best for name, score in tables.items()}


def _mentioned(index: Index, asked: Sequence[Keyword], best: Sequence[str]) -> list[str]:
    """Give each word to the table whose name it completes, or else to the best that has it in the best group."""
    roots, found = {each.root for each in asked}, set()
    named = [name for name in best if roots.issuperset(index.table_stems[name])]
    related = [name for name in best if index.group_of[name] == index.group_of[best[0]]]
    for root in (each.root for each in asked if each.weight == 1):
        holders = [name for name in named if root in index.table_stems[name]] or [
            name for name in (*named, *related) if name in index.postings.get(root, ()) and name in related
        ]
        found.update(holders[:1])
    return [name for name in best if name in found]


def _column_scores(
    schema: Schema, table: str, matched: Mapping[str, float], hints: Iterable[Hint], cosines: "Cosines | None"
) -> Iterator[tuple[str, float]]:
    hinted = highest((name, hint.weight) for hint in hints for name in hint.columns.get(table, ()))
    for at, (name, column) in enumerate(schema.tables[table].columns.items()):
        parts = name_stems(name)
        named = sum(matched.get(part, 0) for part in parts) / max(len(parts), 1)
        described = max((matched.get(part, 0) for part in described_stems(column)), default=0)
        score = max(named, _COLUMN_DESCRIBED * described, hinted.get(name, 0))
        # An answer names its rows, though the question seldom says so.
        score += _COLUMN_LABEL * name.casefold().endswith(("name", "title", "label"))
        yield name, score + (_COLUMN_COSINE * cosines.columns[table][at] if cosines else 0)
