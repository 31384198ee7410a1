"""What every file reader yields: rows as text, by field, with their line numbers.

A reader takes only names and the `Splitting` settings from the source. So stored cells can be parsed again under
another contract, with the result that the file would give.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.ingest.parse.values import Breach
from snapshot_builder.spec.errors import listing, suggestion
from snapshot_builder.spec.sources import Source

_DOTTED_HINT = " It is a record: a dotted `header`, such as data.id, reads one of its members."


class Fault(NamedTuple):
    """A break of a rule in one place."""

    rule: str
    line: int | None
    field: str | None
    value: str | None
    mend: str


class Unreadable(Exception):
    """The file, or the rest of it, cannot be read as rows."""

    def __init__(self, *faults: Fault) -> None:
        self.faults = faults


@dataclass(frozen=True)
class TextBatch:
    lines: pa.Array
    # Only the fields that the file has. An empty cell is NULL.
    fields: dict[str, pa.Array]
    # Rows that could not be split into fields, and so are not among `lines`.
    broken: Sequence[Fault] = field(default_factory=tuple)
    # The cells that no contract could read.
    breaches: Sequence[tuple[str, Breach]] = field(default_factory=tuple)
    # By field, which of `kinds` the file itself says that each cell is. NULL, or no entry, stands for plain text.
    kinds: Mapping[str, pa.Array] = field(default_factory=dict)
    # The file's own name for the column of each field, and for each column that was dropped.
    headers: Mapping[str, str] = field(default_factory=dict)
    dropped: Sequence[str] = ()


@dataclass
class Header:
    """A file's own names for the columns of fields, and for those that are dropped."""

    names: dict[str, str] = field(default_factory=dict)
    dropped: list[str] = field(default_factory=list)

    def note(self, name: str, field: str | None) -> None:
        if field:
            self.names.setdefault(field, name)
        elif name not in self.dropped:
            self.dropped.append(name)


@lru_cache(maxsize=4096)
def header_key(name: str) -> str:
    """Reduce a column's name to what tells it apart: not case, padding, or spaces against underscores."""
    return re.sub(r"[\s_]+", "_", name.replace("\ufeff", "").strip().casefold())


def _run_together(name: str) -> str:
    return re.sub("[_-]", "", header_key(name))


def nameless(position: int) -> str:
    """Name a column that has no name, as pandas does, so that a contract can read or drop it."""
    return f"Unnamed: {position}"


def _parents(name: str) -> list[str]:
    return [name[:at] for at, character in enumerate(name) if character == "."]


# pandas' row numbers, in a grid and in Parquet. They need no `drop`.
INDEX_NAMES = (nameless(0), "__index_level_0__")
# From the strictest. A way of comparing is not used for names of the contract that it would make equal.
_COMPARISONS: tuple[Callable[[str], str], ...] = (str.strip, header_key, _run_together)


class Headers:
    """The column names that a source's files may have."""

    def __init__(self, source: Source) -> None:
        self._names = {name: field.header or name for name, field in source.fields.items()}
        self._fields = {header: name for name, header in self._names.items()}
        declared = {*self._fields, *source.drop}
        self._records = {_run_together(parent) for name in declared for parent in _parents(name)}
        self._declared_by_key = []
        for key in _COMPARISONS:
            uses = Counter(map(key, declared))
            self._declared_by_key.append({key(name): name for name in declared if uses[key(name)] == 1})

    def count_known(self, names: Sequence[str]) -> int:
        return len(set(map(self._declared, names)) - {None})

    def names_only_columns(self, names: Sequence[str]) -> bool:
        return 1 < len(names) == self.count_known(names)

    def declares(self, name: str) -> bool:
        return self._declared(name) is not None

    def reaches_into(self, name: str) -> bool:
        """Whether a record of this name is read member by member, because a dotted name goes through it."""
        return _run_together(name) in self._records and self._declared(name) not in self._fields

    def expected(self) -> str:
        return listing(self._names.values())

    def match(
        self, names: Sequence[str], line: int | None, records: Collection[str] = ()
    ) -> tuple[dict[str, int], Header]:
        """Map fields to column positions, by name. Unnamed and dropped columns are left out."""
        positions: dict[str, int] = {}
        header, faults = Header(), list[Fault]()
        for position, name in enumerate(names):
            if not header_key(name):
                continue
            try:
                header.note(name, matched := self.field_named(name, line, is_record=name in records))
            except Unreadable as unknown:
                faults += unknown.faults
                continue
            if matched and positions.setdefault(matched, position) != position:
                faults.append(Fault("repeated_column", line, name.strip(), None, "Keep one such column."))
        if faults:
            raise Unreadable(*faults)
        return positions, header

    def field_named(self, name: str, line: int | None, *, is_record: bool = False) -> str | None:
        """Return the field that a column or key holds, or None if it is dropped. Any other is Unreadable."""
        if declared := self._declared(name):
            return self._fields.get(declared)
        in_dropped_record = any(
            self.declares(each) and self._declared(each) not in self._fields for each in _parents(name)
        )
        if in_dropped_record or name in INDEX_NAMES:
            return None
        mend = (
            f"The contract has no such field.{suggestion(name.strip(), self._names.values())} Rename the column, "
            "give this name as a field's `header`, declare it under the source's `fields`, or list it under `drop`."
            f"{_DOTTED_HINT if is_record else ''}"
        )
        raise Unreadable(Fault("unknown_column", line, name.strip(), None, mend))

    def _declared(self, name: str) -> str | None:
        found = (known.get(key(name)) for key, known in zip(_COMPARISONS, self._declared_by_key, strict=True))
        return next(filter(None, found), None)


def choose_table(candidates: Sequence[str], source: Source, noun: str) -> str:
    """Pick the sheet or table that the source names, or the only one."""
    wanted = source.table
    chosen = [name for name in candidates if wanted is None or name.casefold() == wanted.casefold()]
    if len(chosen) != 1:
        raise unclear_table(candidates, source, noun, several=bool(chosen))
    return chosen[0]


def unclear_table(found: Sequence[str], source: Source, noun: str, *, several: bool) -> Unreadable:
    mend = (
        f"The file's {noun}s with data are: {listing(found, 20)}. Name the one to read in the source's `table` setting."
        if found
        else f"The file has no {noun} with data. Deliver one that has."
    )
    return Unreadable(Fault("several_tables" if several else "no_such_table", None, None, source.table, mend))


def is_blank(text: pa.Array) -> pa.Array:
    return pc.fill_null(pc.or_(pc.utf8_is_space(text), pc.equal(text, "")), True)
