"""What the path of a delivered file declares: the values of some fields, and a date."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, timedelta
from fnmatch import fnmatchcase
from functools import lru_cache
from urllib.parse import unquote

_PLACEHOLDER = re.compile(r"\{([^{}/]+)\}")
# What Hive, Spark and Arrow name the folder of rows that have no value.
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_YEAR, _TWO, _GAP = "(?<![0-9])([12][0-9]{3})", "([0-9]{2})", "[-_.]?"
_DAY = re.compile(f"{_YEAR}{_GAP}{_TWO}{_GAP}{_TWO}(?![0-9])")
_MONTH = re.compile(f"{_YEAR}{_GAP}{_TWO}(?![0-9])")
_DATED_FOLDERS = re.compile(
    r"(?:^|/)(?:year=)?([12][0-9]{3})/(?:month=)?([0-9]{1,2})(?:/(?:day=)?([0-9]{1,2}))?(?:/[^/=]+=[^/]*)*/[^/]*$"
)


def matches(path: str, patterns: Iterable[str]) -> bool:
    """Match a file's name, and as many of its folders as a pattern has.

    >>> matches("exports/orders/part-0.csv", ["orders/*.csv"]), matches("orders/part-0.csv", ["orders*"])
    (True, False)
    """
    parts = path.lower().split("/")
    return any(
        len(own) <= len(parts) and all(map(fnmatchcase, parts[-len(own) :], own))
        for own in (pattern.lower().split("/") for pattern in patterns)
    )


def fields_in(pattern: str) -> list[str]:
    return _PLACEHOLDER.findall(pattern)


def values_in(pattern: str, path: str) -> dict[str, str | None] | None:
    """Match the end of a path. Return None unless it matches in exactly one way.

    >>> values_in("shop={shop}/*", "exports/shop=New%20York/0.parquet")
    {'shop': 'New York'}
    """
    longest, shortest = (_compiled(pattern, lazy).search(path) for lazy in ("", "?"))
    if not longest or not shortest or longest.groups() != shortest.groups():
        return None
    values: dict[str, str | None] = {}
    for name, text in zip(fields_in(pattern), longest.groups(), strict=True):
        is_hive = f"={{{name}}}" in pattern
        values[name] = None if text == _NO_VALUE else unquote(text) if is_hive else text
    return values


@lru_cache(maxsize=64)
def _compiled(pattern: str, lazy: str) -> re.Pattern[str]:
    def translated(piece: str) -> str:
        if _PLACEHOLDER.fullmatch(piece):
            return f"([^/]+{lazy})"
        return {"**/": f"(?:[^/]+/)*{lazy}", "*": f"[^/]*{lazy}"}.get(piece, re.escape(piece))

    pieces = re.split(r"(\{[^{}/]+\}|\*\*/|\*)", pattern)
    return re.compile(f"(?:^|/){''.join(map(translated, pieces))}$", re.IGNORECASE)


def date_in(path: str, *, or_month: bool = False) -> date | None:
    """Return the one date in a file's name or, if that has none, in its folder's. A month gives its first day.

    >>> date_in("sales/day=2025-03-01/shop=a/part-0.csv"), date_in("2025-03-01_to_2025-03-07.csv")
    (datetime.date(2025, 3, 1), None)
    """
    for depth, part in enumerate(reversed(path.split("/"))):
        if dates := _dates(_DAY.findall(part)) or _dates(_MONTH.findall(part) if or_month else []):
            return dates[0] if len(set(dates)) == 1 else None
        # Beyond the file's own folder, only a partition's folder is sure to speak of the file.
        if depth and "=" not in part:
            break
    found = _DATED_FOLDERS.search(path)
    return next(iter(_dates([found.groups("")])), None) if found and (found[3] or or_month) else None


def period_in(path: str) -> tuple[date, date] | None:
    """Return the first day of the day or month that a path names, and the day after it."""
    if day := date_in(path):
        return day, day + timedelta(days=1)
    month = date_in(path, or_month=True)
    return (month, (month + timedelta(days=31)).replace(day=1)) if month else None


def _dates(found: list[tuple[str, ...]]) -> list[date]:
    dates = []
    for numbers in found:
        with suppress(ValueError):
            dates.append(date(*[*map(int, filter(None, numbers)), 1][:3]))
    return dates
