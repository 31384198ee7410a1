"""Finding a question's words in names that glue them together, shorten them or misspell them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from query_runtime.ask.context.words import LONGEST_WORD, STOP_STEMS, stem

_SHORT_FORMS = {
    "number": ("no", "num", "nr", "nbr"),
    "quantity": ("qty",),
    "amount": ("amt",),
    "average": ("avg",),
    "percent": ("pct",),
    "percentage": ("pct", "percent"),
    "identifier": ("id",),
    "date": ("dt",),
    "year": ("yr",),
    "transaction": ("txn", "tx"),
    "birthday": ("dob", "birth"),
    "born": ("dob", "birth"),
}
_SHORT_STEMS = {stem(word): forms for word, forms in _SHORT_FORMS.items()}
# How much a match of each kind counts, where the same stem counts 1.
_GLUED, _PART, _SHORTENED, _MISSPELT = 0.85, 0.6, 0.55, 0.6


class Vocabulary:
    """The words of a schema's names."""

    def __init__(self, words: Iterable[str]) -> None:
        self.words = sorted({word for word in words if word.isalpha() and len(word) <= LONGEST_WORD})
        self._stems = {stem(word) for word in self.words}
        self._by_initial: dict[str, list[tuple[str, re.Pattern[str]]]] = defaultdict(list)
        self._by_part: dict[str, dict[str, float]] = defaultdict(dict)
        self._by_deletion: dict[str, set[str]] = defaultdict(set)
        for word in self.words:
            for part, closeness in self._parts(word):
                holders = self._by_part[stem(part)]
                holders[stem(word)] = max(closeness, holders.get(stem(word), 0))
            if 3 <= len(word) <= 5 and not re.search("[aeiou]", word[2:]):
                self._by_initial[word[:1]].append((word, re.compile(".*?".join(word))))
            for shorter in _deletions(word):
                self._by_deletion[shorter].add(stem(word))

    def _parts(self, word: str) -> Iterator[tuple[str, float]]:
        for cut in range(1, len(word)):
            for part, rest in ((word[:cut], word[cut:]), (word[cut:], word[:cut])):
                if len(part) >= 3 and len(rest) >= 2 and stem(rest) in self._stems:
                    yield part, _GLUED if len(part) > 3 or len(rest) > 3 else _PART
                elif len(part) >= 5 or (len(part) == 4 and len(rest) == 1 and word.endswith(part)):
                    yield part, _PART

    def spellings(self, word: str) -> dict[str, float]:
        """Give the stems that may stand for a word, each with how surely it does."""
        root = stem(word)
        if not (word.isascii() and word.isalpha()) or len(word) > LONGEST_WORD:
            return {root: 1.0}
        found = dict(self._by_part.get(root, {}))
        for length in range(3, len(word) - 1):
            if word[:length] in self._stems and word[:length] not in STOP_STEMS:
                found.setdefault(word[:length], _SHORTENED if length > 3 else _SHORTENED / 2)
        for short, pattern in self._by_initial.get(word[0], ()):
            if len(word) > len(short) + 2 and pattern.match(word):
                found.setdefault(stem(short), _SHORTENED / 2)
        if root not in self._stems:
            for shorter in _deletions(word):
                found |= dict.fromkeys(sorted(self._by_deletion.get(shorter, ())), _MISSPELT)
            for cut in range(3, len(word) - 2):
                if {stem(word[:cut]), stem(word[cut:])} <= self._stems:
                    found |= dict.fromkeys((stem(word[:cut]), stem(word[cut:])), _PART)
        return found | dict.fromkeys(_SHORT_STEMS.get(root, ()), _GLUED) | {root: 1.0}


def _deletions(word: str) -> list[str]:
    """Two long words that share one of these differ by about one letter."""
    return [word, *(word[:at] + word[at + 1 :] for at in range(1, len(word)))] if len(word) > 6 else []
