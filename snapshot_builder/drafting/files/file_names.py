"""What the names in a folder say: which files may be one table's, and patterns that take their successors too."""

import calendar
import glob
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from snapshot_builder.spec import paths
from snapshot_builder.store.inbox import end_of_path

DATA_ENDINGS = (
    ".csv",
    ".tsv",
    ".tab",
    ".psv",
    ".txt",
    ".jsonl",
    ".ndjson",
    ".json",
    ".parquet",
    ".xlsx",
    ".xlsm",
)
_ENDING = re.compile(r"(\.(snappy|zstd|gz))?\.[^.]+?(\.gz)?$", re.IGNORECASE)
MONTHS = "|".join(filter(None, [*calendar.month_name, *calendar.month_abbr, "Sept"]))
_PART_WORD = "part|chunk|page|shard|split|batch"
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}(?:[-.]c[0-9]{3})?"
# The 2 of address2 belongs to the name, unlike the year of sales2024.
_TOKEN = (
    rf"{_UUID}|(?<![a-z])(?:{MONTHS}|q[1-4]|(?:w|wk|week)[-_ ]?[0-9]+)(?![a-z])|[0-9]{{4,}}|(?<![a-z0-9])[0-9]+"
    rf"|(?<![a-z])(?:{_PART_WORD})[-_. ]?[0-9]+"
)
_VARYING = re.compile(rf"(?:{_TOKEN})(?:[-_.: T]*(?:{_TOKEN}|[0-9]+))*(?:Z(?![a-z]))?", re.IGNORECASE)
_COPY = re.compile(r"( ?\([0-9]+\)|[-_ ]+(copy|kopie|copie)( \(?[0-9]+\)?)?)$", re.IGNORECASE)
_PART = re.compile(rf"(?<![a-z])({_PART_WORD})[-_. ]?[0-9]|=|^data_[0-9]+\.|{_UUID}", re.IGNORECASE)
_PERIOD = re.compile(
    rf"(?<![a-z])({MONTHS}|q[1-4]|w|wk|week)(?![a-z])|(?<![0-9])(19|20)[0-9]{{2}}", re.IGNORECASE
)


class DataFile(NamedTuple):
    path: Path
    # From the folder that is drafted.
    relative: PurePosixPath

    @property
    def stem(self) -> str:
        return _ENDING.sub("", self.relative.name) or self.relative.name

    @property
    def ending(self) -> str:
        return PurePosixPath(self.relative.name.lower().removesuffix(".gz")).suffix

    @property
    def period(self) -> tuple[date, date] | None:
        """The day or month that its name stands for. A folder above the drafted one does not date it."""
        own = paths.period_in(str(self.relative))
        return own if own == paths.period_in(end_of_path(self.path)) else None

    @property
    def is_part(self) -> bool:
        return _PART.search(str(self.relative)) is not None

    @property
    def is_copy(self) -> bool:
        return _COPY.search(self.stem) is not None

    @property
    def names_a_time(self) -> bool:
        return _PERIOD.search(str(self.relative)) is not None

    @property
    def family(self) -> tuple[str, ...]:
        """What is left of its folders and name without dates, numbers and partitions."""
        parts = [each for each in self.relative.parts[:-1] if "=" not in each]
        own = re.sub(r"^data_[0-9]+$", "", _COPY.sub("", self.stem))
        rests = (
            re.sub(r"[-_. ]*\0[-_. \0]*", "_", _VARYING.sub("\0", each)).strip("_") for each in (*parts, own)
        )
        return tuple(dict.fromkeys(filter(None, rests)))


def patterns_for(own: Sequence[DataFile], others: Iterable[DataFile], *, is_series: bool) -> list[str]:
    """Return the loosest patterns that match these files, and none of the others."""
    other_paths = [end_of_path(each.path) for each in others]
    spellings: list[Callable[[str], str]] = (
        [_loose, _same_digits, glob.escape] if is_series else [glob.escape]
    )
    depths = range(1, max(len(each.relative.parts) for each in own) + 2)
    # The folder is a part of the name if that says nothing else, as in orders/part-0.csv.
    is_nameless = any(
        each.relative.parts[1:] and not each._replace(relative=PurePosixPath(each.relative.name)).family
        for each in own
    )
    for depth in depths[len(own[0].relative.parts) - 1 :] if is_nameless else depths:
        for spell in spellings:
            ends = (end_of_path(each.path).split("/")[-depth:] for each in own)
            patterns = list(dict.fromkeys("/".join(map(spell, parts)) for parts in ends))
            if not any(paths.matches(path, patterns) for path in other_paths):
                return patterns
    return patterns


def _loose(part: str) -> str:
    if "=" in part:
        return glob.escape(part.partition("=")[0]) + "=*"
    stem = _ENDING.sub("", part)
    marked = _VARYING.sub(lambda found: "\1" if found[0][0].isdigit() else "\2", stem)
    return glob.escape(marked + part[len(stem) :]).replace("\1", "[0-9]*").replace("\2", "*")


def _same_digits(part: str) -> str:
    return re.sub("[0-9]", "[0-9]", glob.escape(part))


def path_with_fields(files: Sequence[DataFile], known: Callable[[str], bool]) -> str | None:
    """Return a `path` that takes the values which only folders like shop=a hold."""

    def pattern(file: DataFile) -> str:
        keys = [each.partition("=")[0] if "=" in each else "" for each in file.relative.parts[:-1]]
        parts = [f"{key}={{{key}}}" if key and not known(key) else "*" for key in keys]
        return re.sub(r"^(\*/)+", "", "/".join([*parts, "*"]))

    return _common(map(pattern, files))


def path_with_date(files: Sequence[DataFile], field: str) -> str | None:
    """Return a `path` that takes the day from each file's name."""
    day = r"[12][0-9]{3}([-_.]?)[0-9]{2}\1[0-9]{2}"
    return _common(re.sub(day, f"{{{field}}}", each.relative.name, count=1) for each in files)


def _common(patterns: Iterable[str]) -> str | None:
    first, *others = set(patterns)
    return first if not others and paths.fields_in(first) else None
