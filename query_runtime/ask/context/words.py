"""Cutting questions, names and descriptions into comparable words."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from math import sqrt

from py_rust_stemmers import SnowballStemmer

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: scripts in which spaces do not delimit stems.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
)
# Python does not count the vowel signs of Indic scripts as letters.
_WORD = re.compile(rf"[{_UNSPACED}]+|\d+|(?:[^\W\d_{_UNSPACED}]|[\u0900-\u0963\u0970-\u0dff])+")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z](?!s\b)[a-z])")
_ACCENTS = re.compile("[\u0300-\u036f]")
_POSSESSIVE = re.compile(r"(?<=\w)['\u2019]s\b")
LONGEST_WORD = 40
_STEMMER = SnowballStemmer("english")
_IRREGULAR_PLURALS = {"people": "person", "children": "child", "men": "man", "women": "woman"}

_STOP_WORDS = """a about above after all also am among an and any are as at be been before being below between
both but by can could did do does during each either every for from had has have having he her his how i if in
into is it its me my neither no nor not of on or our over per please she should so some than that the their
them then there these they this those to under us was we were what when where whether which while who whom
whose will with within without would you your"""


def split_words(text: str) -> list[str]:
    """Split at anything but letters and digits, and within camelCase. Case and accents are dropped.

    >>> split_words("CustomerID, unit_price2")
    ['customer', 'id', 'unit', 'price', '2']
    """
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    return _WORD.findall(_CAMEL_HUMP.sub(" ", _POSSESSIVE.sub("", text)).casefold())


def is_unspaced(word: str) -> bool:
    return bool(_IS_UNSPACED.match(word))


def words(text: str) -> list[str]:
    """Split text, and stand in for the words of a script without spaces by each pair of its characters."""
    found = []
    for word in split_words(text):
        if len(word) > 2 and is_unspaced(word):
            found += [word[at : at + 2] for at in range(len(word) - 1)]
        else:
            found.append(word)
    return found


def stem(word: str) -> str:
    # Callers choose the words, so long ones stay out of the cache.
    return _stem(word) if len(word) <= LONGEST_WORD else word


@lru_cache(maxsize=2**15)
def _stem(word: str) -> str:
    return str(_STEMMER.stem_word(_IRREGULAR_PLURALS.get(word, word)))


def stems(text: str) -> list[str]:
    """List the stems of a text in order, stop words included."""
    return [stem(word) for word in words(text)]


STOP_STEMS = frozenset(stems(_STOP_WORDS))


def content_stems(text: str) -> list[str]:
    return [each for each in stems(text) if each not in STOP_STEMS]


def resemblance(text: str, other: str) -> float:
    """The cosine of two texts' sets of stems."""
    one, two = set(content_stems(text)), set(content_stems(other))
    return len(one & two) / sqrt(len(one) * len(two)) if one and two else 0


def mentions(text: Sequence[str], phrase: str) -> bool:
    """Whether a phrase's stems come, one after the other, among the stems of a text."""
    wanted = stems(phrase)
    return bool(wanted) and f" {' '.join(wanted)} " in f" {' '.join(text)} "
