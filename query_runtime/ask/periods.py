"""Finding the phrases about time in a question.

A phrase is the longest run of words that could belong to a date around one that must. So a word that changes
its meaning, as in "early September", is never left behind, and makes the phrase one to ask about.
"""

import re
from collections.abc import Container, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from query_runtime.ask.calendar_words import MONTHS, NUMBERS, BusinessDays, Days
from query_runtime.ask.context.words import STOP_STEMS, stems
from snapshot_builder.spec.time import WEEKDAYS

_WORD = re.compile(
    r"""(?P<quoted>"[^"]*"|“[^”]*”|(?<!\w)'(?!\d\d\b)[^']*'(?!\w))
    |(?P<date>(?<![\w#$-])(?:[12]\d{3}([-/.])\d\d?\3\d\d?|\d\d?([-/.])\d\d?\4[12]\d{3}
        |[12]\d{3}[-/]\d\d(?![-/]\d)|(?:0?[1-9]|1[0-2])/(?:19|20)\d\d|\d\d?/\d\d?(?:/\d\d)?)(?!\d|[^\WT]))
    |(?P<short_year>(?<!\d)['\u2019]\d\d\b)
    |(?P<clock>T?\d\d?:\d\d(?::\d\d)?\w*(?:[+-]\d\d:?\d\d)?|\d\d?\ ?[ap]\.?m\b)
    |(?P<dash>\.\.|[-\u2010-\u2015])
    |(?:MONTHS)(?=-(?:19|20)\d\d(?![\w-]))
    |[^\W\d_]+[-_]\d[\w-]*(?<!-)|\d+[.,]\d\d\d?\b(?:[.,]\d+)*|\w+|[<>=]+|[;?!()]""".replace(
        "MONTHS", "|".join(MONTHS)
    ),
    re.VERBOSE | re.IGNORECASE,
)
_UNITS = re.compile("(minute|hour|day|week|fortnight|month|quarter|year|season)s?")
_ALWAYS = re.compile(
    "today|yesterday|tomorrow|tonight|[wmqy]td|ago|(20[0-9]{2})?(q[1-4]|h[12])|c?w[0-9]{2}|fy[0-9]*|fiscal|noon|midnight|recently|lately"
    f"|christmas|easter|{'|'.join(WEEKDAYS)}"
)
_POINTING = frozenset(
    {"this", "current", "last", "previous", "prior", "next", "past", "recent", "coming", "trailing"}
)
_LEADING = frozenset({"in", "on", "during", "for", "within", "over", "throughout", "at"})
_BEFORE_A_DATE = _LEADING | {
    "of",
    "from",
    "since",
    "before",
    "after",
    "between",
    "until",
    "through",
    "by",
    "year",
}
_JOINING = frozenset({"the", "of", "and", "or", "to", "-", "a", "an", "so", "date", "s", "as"})
_MODIFYING = re.compile(
    "(end|start|commenc|clos|finish|preced|follow)(ed|ing|s)|begun|pre|post|subsequent|excl|incl|present|now|forward|[<>=]+"
    "|early|mid|late|end|start|beginning|middle|half|first|second|third|fourth|few|several|couple|calendar|far"
    "|thru|till|up|inclusive|exclusive|onwards?|except|excluding|outside|not|but|without|around|same|than|earlier"
    "|later|business|working|full|whole|(morning|afternoon|evening|night|weekend|weekday|holiday)s?|utc|gmt"
    f"|spring|summer|autumn|fall|winter|[0-9]{{1,4}}(st|nd|rd|th)?|({'|'.join(WEEKDAYS)})s"
)
_EXCEPTING = frozenset({"not", "but", "except", "excluding", "without"})
# Prepositions that bend a period, and nouns that pick a moment of one.
_TURNING = re.compile(
    "as|besides|beside|bar|save|minus|less|unlike|beyond|near|towards?|about|circa|time|point|period|each|every"
)
# Beside "30 days ago", these make it one end of a period.
_COMPARING = re.compile(
    "over|under|above|below|within|least|most|more|less|fewer|longer|older|newer|roughly|nearly|almost|approximately"
)
# What a period is often said of, whatever the data calls it.
_BUSINESS = frozenset(
    stems(
        "revenue sales turnover income profit margin cost spend spending billing earnings volume total figures "
        "numbers results"
    )
)
_OWNING = frozenset({"our", "my", "total", "s"})
_VAGUE_SPANS = re.compile("morning|afternoon|evening|night|weekend|spring|summer|autumn|fall|winter")


class Phrase(NamedTuple):
    text: str
    start: int
    end: int
    # What it can mean: nothing if it is not understood, and several things if it is ambiguous.
    readings: list[Days]


class _Word(NamedTuple):
    key: str
    kind: str | None
    found: re.Match[str]


def time_phrases(
    question: str, days: BusinessDays, vocabulary: Container[str] = (), amounts: Container[str] = ()
) -> list[Phrase]:
    """`vocabulary` has the stems of the data's own words, which never say when, and `amounts` those of numbers."""
    words = [
        _Word("-" if found["dash"] else found[0].lower(), found.lastgroup, found)
        for found in _WORD.finditer(question)
    ]
    anchors = {at for at in range(len(words)) if _is_anchor(words, at)}
    belonging = {at for at in range(len(words)) if at in anchors or _may_belong(words[at].key)}
    belonging -= {at for at in belonging if _is_set_apart(words, at)}
    phrases = []
    for belongs, run in groupby(range(len(words)), belonging.__contains__):
        if belongs and anchors.intersection(span := list(run)):
            span = _trimmed(words, span, anchors)
            qualified = _with_qualifier(words, span, vocabulary)
            phrases.append(_phrase(question, words, qualified, days, vocabulary, amounts))
    # "September 1 to 7, not counting weekends" is not seven days.
    for found in re.finditer(r"\b(week(end|day)|holiday)s?\b", question, re.IGNORECASE) if phrases else ():
        if not any(each.start <= found.start() < each.end for each in phrases):
            phrases.append(Phrase(found[0], *found.span(), []))
    phrases += list(_strays(words, phrases, days) if phrases else _before_nouns(words, days, vocabulary))
    phrases.sort(key=lambda phrase: phrase.start)
    return phrases


def _strays(words: Sequence[_Word], phrases: Sequence[Phrase], days: BusinessDays) -> Iterator[Phrase]:
    """Beside a period, a year or month that alone would not be one is too likely to be, as in "Q3 sales 2025"."""
    for at, (key, kind, found) in enumerate(words):
        if any(each.start <= found.start() < each.end for each in phrases):
            continue
        year = f"20{key[1:]}" if kind == "short_year" else key
        if re.fullmatch("[0-9]{4}", year) and -10 <= int(year) - days.today.year <= 3:
            joined = days.readings(f"{phrases[0].text.lower()} {year}")
            yield Phrase(found[0], *found.span(), joined or days.readings(year))
        elif key in MONTHS and at and words[at - 1].key in ("vs", "versus", "against", "with", "to", "than"):
            yield Phrase(found[0], *found.span(), days.readings(key))


def _before_nouns(words: Sequence[_Word], days: BusinessDays, vocabulary: Container[str]) -> Iterator[Phrase]:
    """Find the periods of "our 2025 sales", "May revenue" and "August Orders"."""
    for at, (word, following) in enumerate(pairwise(words)):
        is_year = re.fullmatch("[0-9]{4}", word.key) and -10 <= int(word.key) - days.today.year <= 1
        is_led = not at or words[at - 1].key in _OWNING | {"the", "all", "show", "me", "were", "was"}
        if (is_year or word.key in MONTHS) and is_led and _is_a_subject(following.key, vocabulary):
            # "The 2025 orders" may also be how many there are.
            is_unsure = is_year and at and words[at - 1].key not in _OWNING
            yield Phrase(word.found[0], *word.found.span(), [] if is_unsure else days.readings(word.key))


def _is_a_subject(key: str, vocabulary: Container[str]) -> bool:
    found = [each for each in stems(key) if each not in STOP_STEMS]
    return bool(found) and all(each in vocabulary or each in _BUSINESS for each in found)


def _is_set_apart(words: Sequence[_Word], at: int) -> bool:
    """Tell the numbers of "store 3, October" and "October: 10 largest" from days."""
    if not re.fullmatch("[0-9]{1,2}", words[at].key) or (
        at and _may_belong(words[at - 1].key) and words[at - 1].key not in MONTHS
    ):
        return False
    beside = [
        pair for pair in pairwise(words[max(0, at - 1) : at + 2]) if any(each.key in MONTHS for each in pair)
    ]
    return bool(beside) and all(
        re.search("[,:]", one.found.string[one.found.end() : other.found.start()]) for one, other in beside
    )


def _may_belong(key: str) -> bool:
    listed = key in _POINTING or key in _BEFORE_A_DATE or key in _JOINING or key in NUMBERS or key in MONTHS
    return listed or bool(_UNITS.fullmatch(key) or _MODIFYING.fullmatch(key))


def _is_anchor(words: Sequence[_Word], at: int) -> bool:
    word = words[at]
    earlier, later = (
        [each.key for each in some] for some in (words[max(0, at - 4) : at], words[at + 1 : at + 5])
    )
    before, after = "".join(earlier[-1:]), "".join(later[:1])
    if (
        word.kind in ("date", "clock")
        or (word.kind == "short_year" and before in MONTHS)
        or _ALWAYS.fullmatch(word.key)
    ):
        return True
    if word.key in MONTHS:
        if before[:1].isdigit() or re.match("[0-9]|- (19|20)[0-9]{2}\\b", " ".join(later)):
            return True
        # May and April are also a verb and a name.
        is_name = bool(later) and after not in MONTHS and words[at + 1].found[0].istitle()
        is_plain = word.key != "may" and len(word.key) > 3
        return not is_name and (is_plain or before in _BEFORE_A_DATE | _POINTING | {"-", "early", "late"})
    if _UNITS.fullmatch(word.key):
        if before in _BEFORE_A_DATE and after.isdigit() and len(after) < 3:
            return True
        counted = " ".join(earlier)
        if re.search(
            r"\b(since|from|before|after|until|by)( the)? (start|beginning|end) of( the)?$",
            " ".join(each.key for each in words[max(0, at - 5) : at]),
        ):
            return True
        pointed = re.search(
            rf"\b({'|'.join(_POINTING)})( \w+)?( of| full| calendar| business| working)?$", counted
        )
        is_counted = (
            pointed
            and (not pointed[2] or _may_belong(pointed[2].strip()))
            and before not in _BEFORE_A_DATE - {"of"}
        )
        is_to_date = [key for key in later if key != "-"][:2] == ["to", "date"] or later[:2] == [
            "before",
            "last",
        ]
        return (
            bool(is_counted) or is_to_date or (word.key == "quarter" and bool(_MODIFYING.fullmatch(before)))
        )
    if re.fullmatch("(19|20)[0-9]{2}", word.key):
        return before in _BEFORE_A_DATE - {"over", "at", "within"} and not _counts_something(words, at)
    return bool(_VAGUE_SPANS.fullmatch(word.key)) and (
        before in _POINTING or (before, word.key) == ("the", "weekend")
    )


def _counts_something(words: Sequence[_Word], at: int) -> bool:
    """Tell "for 2000 fen" and "between 2000 and 5000 units" from years."""
    later = [word.key for word in words[at + 1 : at + 3]]
    if later[:1] in (["and"], ["to"], ["-"]) and later[1:] and later[1].isdigit():
        return not re.fullmatch("(19|20)[0-9]{2}", later[1]) or _counts_something(words, at + 2)
    return (
        bool(later)
        and words[at - 1].key in ("for", "of", "and", "to")
        and later[0].isalpha()
        and not _may_belong(later[0])
    )


def _trimmed(words: Sequence[_Word], span: list[int], anchors: set[int]) -> list[int]:
    """Drop the words at either end that say nothing about the period."""
    first, last = min(anchors.intersection(span)), max(anchors.intersection(span))
    start, end = span[0], span[-1]
    if 0 < start < first and words[start - 1].key in ("top", "bottom", "largest", "best"):
        start += words[start].key.isdigit() or words[start].key in NUMBERS
    for at in _preposition_places(words, start, first):
        start = at
    for at in range(last + 1, end + 1):
        # "... for 5 customers" and "... by day" begin something else.
        rest = [word.key for word in words[at : end + 1]]
        if rest[0] in _LEADING | {"by", "and", "of"} and not any(map(_changes_a_period, rest[1:])):
            is_range = rest[0] == "and" and any(word.key == "between" for word in words[start:at])
            is_open = rest == ["on"] and words[start].key == "from"
            if not (is_range or is_open or (rest[0] in ("and", "of") and "".join(rest[1:2])[:1].isdigit())):
                end = at - 1
                break
    while start < first and words[start].key in _LEADING | _JOINING - {"the", "a", "an", "as", "so"}:
        if [word.key for word in words[start : start + 2]] == ["on", "or"]:
            break
        start += 1
    # "In 2014 or after" has an open end.
    for at in range(last + 1, span[-1]):
        if words[at].key in ("or", "and") and words[at + 1].key in (
            "after",
            "before",
            "later",
            "earlier",
            "since",
        ):
            return list(range(start, max(end, at + 1) + 1))
    following = "".join(word.key for word in words[end + 1 : end + 2])
    if (words[start].key, words[end].key) == ("from", "on") and not following.isalnum():
        return list(range(start, end + 1))
    while end > last and words[end].key in _JOINING - {"date"} | _BEFORE_A_DATE - {"year"} | _EXCEPTING:
        end -= 1
    return list(range(start, end + 1))


def _with_qualifier(words: Sequence[_Word], span: list[int], vocabulary: Container[str]) -> list[int]:
    """Take in the word before a phrase if it may turn it, as in "the rest of May" and "not including May"."""
    at = span[0] - 1
    while at >= 0 and words[at].key in ("the", "of", "at"):
        at -= 1
    if at < 0 or words[at].kind or _UNITS.fullmatch(words[at].key) or not words[at].key.isalpha():
        return span
    key, joined = words[at].key, {word.key for word in words[at + 1 : span[0] + 1]}
    is_subject = (
        key.endswith(("s", "ed"))
        or key in _BEFORE_A_DATE
        or all(each in vocabulary or each in _BUSINESS for each in stems(key))
    )
    is_linked = "of" in joined or (
        "from" in joined and key in ("apart", "aside", "away", "different", "distinct")
    )
    is_linked &= words[span[0] - 1].key != "for"
    may_turn = _TURNING.fullmatch(key) or (
        not is_subject and (is_linked or (key.endswith("ing") and at == span[0] - 1))
    )
    return list(range(at, span[-1] + 1)) if may_turn else span


def _preposition_places(words: Sequence[_Word], start: int, anchor: int) -> Iterator[int]:
    """Yield where a preposition starts the phrase afresh, as in "top 5 in May" and "per day since May"."""
    for at in range(start + 1, anchor):
        earlier = [word.key for word in words[start:at]]
        restarts = words[at].key in _LEADING | {"since", "from", "between", "last", "this"}
        is_grouping = earlier[0] == "by" or (
            start > 0 and words[start - 1].key in ("per", "each", "which", "every")
        )
        is_plain = not any(_changes_a_period(key) or _UNITS.fullmatch(key) for key in earlier)
        if restarts and words[at].key in ("last", "this"):
            restarts = earlier[-1] not in _BEFORE_A_DATE | _JOINING
        if restarts and (is_plain or (is_grouping and all(not _changes_a_period(key) for key in earlier))):
            yield at


def _changes_a_period(key: str) -> bool:
    is_number = key.isdigit() or key in NUMBERS
    return key in _POINTING or key in MONTHS or (bool(_MODIFYING.fullmatch(key)) and not is_number)


def _phrase(
    question: str,
    words: Sequence[_Word],
    span: list[int],
    days: BusinessDays,
    vocabulary: Container[str],
    amounts: Container[str],
) -> Phrase:
    start, end = words[span[0]].found.start(), words[span[-1]].found.end()
    keys = " ".join(words[at].key for at in span).replace(" - to - date", " to date")
    # "A total of 2000" and "sold for 2020" may be amounts.
    before = words[span[0] - 1].key if span[0] else ""
    is_unsure = keys.isdigit() and (
        before == "of" or (before == "for" and abs(int(keys) - days.today.year) > 3)
    )
    # So may "a fee between 1900 and 2000".
    if bare := re.fullmatch(r"(?:between|from) (\d{4}) (?:and|to|-) \d{4}", keys):
        is_unsure = abs(int(bare[1]) - days.today.year) > 3 and any(each in amounts for each in stems(before))
    # "Store 3 October" may be that store's month.
    if len(span) > 1 and words[span[0]].key.isdigit() and words[span[1]].key in MONTHS:
        is_unsure = not before.endswith(("s", "ed")) and any(each in vocabulary for each in stems(before))
    if keys.endswith("ago"):
        beside = [before, *(word.key for word in words[span[-1] + 1 : span[-1] + 3])]
        is_unsure = any(map(_COMPARING.fullmatch, beside)) or "+" in question[start:end]
    return Phrase(question[start:end], start, end, [] if is_unsure else days.readings(keys))
