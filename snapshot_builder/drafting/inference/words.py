"""Taking the names of tables and columns apart: `tblOrders` is about orders, and `c_custkey` is a key of `cust`."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

Words = tuple[str, ...]

# Words that say that a column identifies something, each with its kind.
_MARKERS = {
    **dict.fromkeys(["id", "key", "fk", "pk", "sk", "ref", "uuid", "guid"], "id"),
    **dict.fromkeys(["code", "cd", "cod"], "code"),
    **dict.fromkeys(["number", "no", "nr", "num", "nbr"], "number"),
}
IDENTIFYING = frozenset(_MARKERS.values())
# These identify only where they happen to be unique, and match only their like. The first say what, unaided.
SPECIFIC = frozenset(["email", "sku", "isbn", "ean", "upc", "slug", "login", "username", "symbol"])
NATURAL = SPECIFIC | {"name", "title"}
_GLUED = re.compile(r"(.{2,}?)(id|key|code|cd|number|num|no|nr|name)|(?:id|fk)(.{4,})")
_PLAIN_WORDS = re.compile(r".*(paid|valid|void|grid|liquid|fluid|solid|hybrid)|(a|b|ac|l|rap)id|ide(a|nt).*")
# What naming conventions put around a table's subject.
_DECORATIONS = frozenset(
    [
        "tbl",
        "tb",
        "t",
        "table",
        "dim",
        "d",
        "fact",
        "fct",
        "f",
        "ref",
        "lkp",
        "lu",
        "lookup",
        "stg",
        "raw",
        "src",
    ]
)
_IRREGULAR = {"people": "person", "children": "child", "men": "man", "women": "woman"}


class ColumnName(NamedTuple):
    # What it is about, in the singular, and the kind of the marker that came with that.
    stem: Words
    marker: str | None


def words_of(name: str) -> Words:
    """Split at case, digits and punctuation.

    >>> words_of("HTTPOrder_line2ID")
    ('http', 'order', 'line', '2', 'id')
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return tuple(re.findall(r"\d+|[^\W\d_]+", spaced.lower()))


def singular(word: str) -> str:
    """Give a word's singular and plural one form, which need not be English: `movie` and `movies` are `movy`."""
    word = _IRREGULAR.get(word, word)
    if len(word) > 3:
        word = re.sub(r"(?<!s)s$", "", word)
        word = re.sub(r"(?<=[sxz])e$|(?<=[cs]h)e$|(?<=[^s]o)e$", "", word)
        word = re.sub(r"(?<=..u)s$", "", word)
    return re.sub(r"(?<=..)ie$", "y", word)


def is_plural(word: str) -> bool:
    return re.search(r"..[^sui]s$", word) is not None


def table_subjects(names: Sequence[str]) -> list[Words]:
    """Return the words of some tables' names, less decorations and what nearly all of them start or end with."""
    split = [tuple(singular(word) for word in words_of(name)) for name in names]
    plain = {words[0] for words in split if len(words) == 1}
    noise = set(_DECORATIONS)
    for end in (0, -1):
        counts = Counter(words[end] for words in split if len(words) > 1)
        noise |= {word for word, n in counts.items() if n >= max(3, 0.9 * len(split))} - plain
    return [_stripped(words, noise) for words in split]


def _stripped(words: Words, noise: Collection[str]) -> Words:
    while len(words) > 1 and words[0] in noise and not words[1].isdigit():
        words = words[1:]
    while len(words) > 1 and words[-1] in noise:
        words = words[:-1]
    return words


def without_table_prefix(names: Sequence[str]) -> list[Words]:
    """Split a table's column names, and drop a short prefix that all of them have, as `o_` in `o_custkey`."""
    split = [words_of(name) for name in names]
    firsts = {words[0] if len(words) > 1 else "" for words in split}
    is_prefixed = len(split) > 2 and len(firsts) == 1 and 0 < len(next(iter(firsts))) <= 3
    return [words[1:] for words in split] if is_prefixed else split


def column_name(words: Words) -> ColumnName:
    """Find the marker and the stem.

    >>> [tuple(column_name(words_of(each))) for each in ("fk_team_id_2", "txcustid", "id_shop", "num_orders")]
    [(('team',), 'id'), (('txcust',), 'id'), (('shop',), 'id'), (('num', 'order'), None)]
    """
    words = tuple(word for word in words if not word.isdigit())
    marker = None
    # What follows `id` is a role, as in account_id_from.
    if "id" in words[1:-1] and words[-1] not in ("count", "type"):
        words = words[: words.index("id", 1) + 1]
    if words and words[-1] in NATURAL:
        marker, words = words[-1], words[:-1]
    while words and words[-1] in _MARKERS and marker not in NATURAL:
        marker, words = marker or _MARKERS[words[-1]], words[:-1]
    if words and words[0] in ("id", "fk", "cod", "cd"):
        marker, words = marker or _MARKERS[words[0]], words[1:]
    if (
        words
        and not marker
        and not _PLAIN_WORDS.fullmatch(words[-1])
        and (glued := _GLUED.fullmatch(words[-1]))
    ):
        marker = _MARKERS.get(glued[2] or "id", glued[2])
        words = (*words[:-1], glued[1] or glued[3])
    return ColumnName(tuple(map(singular, words)), marker)


def is_named_after(stem: Words, subject: Words) -> bool:
    """Whether a stem is a table's name or the end of it, perhaps shortened."""
    own, whole = "".join(stem), "".join(subject)
    return bool(stem) and (
        own == whole
        or (len(own) >= 4 and whole.endswith(own))
        or abbreviates(stem, subject[-len(stem) :])
        or abbreviates(stem, subject)
        or abbreviates(subject, stem)
    )


def abbreviates(short: Words, long: Words) -> bool:
    """Whether words are shortened one by one, or to their initials.

    >>> [abbreviates((each,), ("department",)) for each in ("dep", "dept", "dprtmnt", "deer", "de")]
    [True, True, True, False, False]
    """
    if len(short) == 1 and len(long) > 1:
        return short[0] == "".join(word[0] for word in long)
    return len(short) == len(long) and all(map(_shortens, short, long))


def _shortens(short: str, long: str) -> bool:
    if short == long:
        return True
    if len(short) < 3 or short[0] != long[0]:
        return False
    if long.startswith(short):
        # A longer start is mostly a word of its own, as product is of production.
        return len(short) <= 4
    kept = next(n for n in range(min(len(short), 3), 0, -1) if long.startswith(short[:n]))
    rest = iter(long[kept:])
    return not re.search("[aeiou]", short[kept:]) and all(letter in rest for letter in short[kept:])
