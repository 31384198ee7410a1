"""The words of a question as search terms: how much each counts, and which stems match it."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from query_runtime.ask.context.words import STOP_STEMS, stem, stems, words
from query_runtime.ask.ranking.spelling import Vocabulary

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
_OPERATION_WEIGHT, _IMPLIED_WEIGHT = 0.2, 0.5
_MOST_KEYWORDS = 120


class Keyword(NamedTuple):
    root: str
    weight: float
    # The stems that spell it or mean the like, each with its closeness from 0 to 1.
    matches: Mapping[str, float]


def telling_words(question: str) -> list[str]:
    """List the words for which synonyms are worth finding."""
    found = (word for word in words(question) if stem(word) not in STOP_STEMS | _OPERATION_STEMS)
    return [word for word in dict.fromkeys(found) if len(word) > 2 and word.isalpha()]


def keywords(
    question: str, implied: Iterable[str], vocabulary: Vocabulary, synonyms: Mapping[str, Mapping[str, float]]
) -> list[Keyword]:
    """Make a keyword of each word of the question and, with less weight, of the texts that it implies."""
    found: dict[str, Keyword] = {}
    for text, weight in ((question, 1.0), (" ".join(implied), _IMPLIED_WEIGHT)):
        for word in words(text):
            root = stem(word)
            if root not in STOP_STEMS and root not in found and len(found) < _MOST_KEYWORDS:
                slight = root in _OPERATION_STEMS or root.isdigit() or (len(root) == 1 and root.isascii())
                matches = highest([*vocabulary.spellings(word).items(), *synonyms.get(word, {}).items()])
                found[root] = Keyword(root, weight * (_OPERATION_WEIGHT if slight else 1), matches)
    return list(found.values())


def highest(scores: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Keep each key's highest score."""
    kept: dict[str, float] = {}
    for key, score in scores:
        if score > kept.get(key, 0):
            kept[key] = score
    return kept
