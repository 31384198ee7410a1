"""What a question gives away about the tables and columns that it needs."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from query_runtime.ask.context.index import COLUMN, Index
from query_runtime.ask.context.words import STOP_STEMS, stem, stems, words
from snapshot_builder.spec.grants import Columns

# These mostly say what to do with the rows, though a name may hold one.
_OPERATION_STEMS = frozenset(
    stems(
        """list show give find return tell display provide state indicate identify mention calculate count
        number many much total sum average mean maximum minimum max min highest lowest largest smallest
        greatest biggest most least fewest more less fewer greater higher lower top percentage percent ratio
        proportion different distinct unique sorted ascending descending alphabetical one two three only
        corresponding along together include belong used"""
    )
)
_OPERATION_WEIGHT, _IMPLIED_WEIGHT = 0.3, 0.5
# Words that a question implies without using them.
_IMPLIED = {
    re.compile(r"\b(1[89]|20)\d\d\b|\bwhen\b", re.IGNORECASE): "date year",
    re.compile(r"\b(oldest|youngest|older|younger|aged?|how old)\b", re.IGNORECASE): "age birthday",
    re.compile(r"\b(males?|females?|men|women)\b", re.IGNORECASE): "gender sex",
    # Two capitalized words within a sentence are most often somebody's name.
    re.compile(r"(?<=[a-z] )[A-Z][a-z]+ [A-Z][a-z]+\b(?! [A-Z])"): "name forename surname",
}
_MOST_WORDS = 120


class Nearness(NamedTuple):
    """Cosines between a question and the parts of a schema."""

    subjects: Sequence[float]
    tables: Mapping[str, float]
    columns: Mapping[str, Sequence[float]]
    # For each word of the question, the stems of like meaning, from 0 to 1.
    words: Mapping[str, Mapping[str, float]]


@dataclass
class Clue:
    """One word of the question, or one thing found elsewhere that points at columns."""

    weight: float
    # The stems that spell it, and those that spell it or mean the like, each with its closeness.
    spelled: dict[str, float] = field(default_factory=dict)
    meant: dict[str, float] = field(default_factory=dict)
    columns: Columns = field(default_factory=dict)
    # How strongly each table holds it.
    tables: dict[str, float] = field(default_factory=dict)
    tables_meant: dict[str, float] = field(default_factory=dict)
    frequencies: dict[str, float] = field(default_factory=dict)


def content_words(question: str) -> list[str]:
    found = (word for word in words(question) if stem(word) not in STOP_STEMS)
    return [word for word in dict.fromkeys(found) if len(word) > 2 and word.isalpha()]


def word_clues(index: Index, question: str, implied: Iterable[str], nearness: Nearness | None) -> list[Clue]:
    """Make a clue of each word of the question and, with less weight, of the texts that it implies."""
    clues: dict[str, Clue] = {}
    asked = words(question)
    hinted = words(" ".join([*implied, *(text for sign, text in _IMPLIED.items() if sign.search(question))]))
    for some, weight in ((asked, 1.0), (hinted, _IMPLIED_WEIGHT)):
        for word in some:
            root = stem(word)
            if root not in STOP_STEMS and root not in clues and len(clues) < _MOST_WORDS:
                slight = root in _OPERATION_STEMS or root.isdigit() or (len(root) == 1 and root.isascii())
                related = nearness.words.get(word, {}) if nearness and not slight else {}
                clues[root] = Clue(
                    weight * (_OPERATION_WEIGHT if slight else 1),
                    index.vocabulary.spellings(word),
                    dict(related),
                )
    for at, form, closeness in index.vocabulary.joined(asked):
        if clue := clues.get(stem(asked[at])):
            _raise(clue.spelled, form, closeness)
    for clue in clues.values():
        _locate(index, clue)
    return list(clues.values())


def column_clue(index: Index, columns: Columns, weight: float = 1.0) -> Clue:
    """Make a clue of the columns that hold a mentioned value, or that a like query reads."""
    tables = {name: COLUMN for name in columns if name in index.schema.tables}
    return Clue(weight, columns=columns, tables=tables, tables_meant=tables, frequencies=tables)


def _locate(index: Index, clue: Clue) -> None:
    for root, closeness in clue.spelled.items():
        _raise(clue.meant, root, closeness)
        for name, posting in index.postings.get(root, {}).items():
            _raise(clue.tables, name, closeness * posting.strength)
            _raise(clue.frequencies, name, closeness * posting.frequency)
    for root, closeness in clue.meant.items():
        for name, posting in index.postings.get(root, {}).items():
            _raise(clue.tables_meant, name, closeness * posting.strength)


def _raise(scores: dict[str, float], key: str, score: float) -> None:
    if score > scores.get(key, 0):
        scores[key] = score
