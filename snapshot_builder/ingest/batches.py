"""What every file reader yields: rows as text, by field, with their line numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.spec.errors import listing, suggestion
from snapshot_builder.spec.sources import Source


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


def header_key(name: str) -> str:
    """Reduce a column's name to what tells it apart: not case, padding, or spaces against underscores."""
    return re.sub(r"[\s_]+", "_", name.replace("\ufeff", "").strip().casefold())


class Headers:
    """The column names that a source's files may have."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._names = {name: field.header or name for name, field in source.fields.items()}
        self._fields = {header_key(header): name for name, header in self._names.items()}
        self._dropped = set(map(header_key, source.drop))

    def count_known(self, names: Sequence[str]) -> int:
        return len({key for key in map(header_key, names) if key in self._fields or key in self._dropped})

    def names_only_columns(self, names: Sequence[str]) -> bool:
        return 1 < len(names) == self.count_known(names)

    def expected(self) -> str:
        return listing(self._names.values())

    def match(self, names: Sequence[str], line: int | None) -> dict[str, int]:
        """Map fields to column positions, by name. Unnamed and dropped columns are left out."""
        positions: dict[str, int] = {}
        faults = []
        for position, name in enumerate(names):
            key = header_key(name)
            if not key or key in self._dropped:
                continue
            if key not in self._fields:
                faults.append(Fault("unknown_column", line, name.strip(), None, self._unknown(name)))
            elif positions.setdefault(self._fields[key], position) != position:
                faults.append(Fault("repeated_column", line, name.strip(), None, "Keep one such column."))
        for name, header in self._names.items():
            if name not in positions and self._source.always_required(name):
                faults.append(Fault("missing_column", line, header, None, "Every event needs it. Add it."))
        if faults:
            raise Unreadable(*faults)
        return positions

    def _unknown(self, name: str) -> str:
        return (
            f"The contract has no such field.{suggestion(name.strip(), self._names.values())} Rename the "
            "column, declare it under the source's `fields`, or list it under `drop`."
        )


def byte_range(text: pa.Array) -> tuple[int, int]:
    """Return bounds on the bytes of a text array. This is far cheaper than any search of its values."""
    data = text.buffers()[2]
    if data is None or not data.size:
        return ord("a"), ord("a")
    bounds = pc.min_max(pa.Array.from_buffers(pa.uint8(), data.size, [None, data])).as_py()
    return bounds["min"], bounds["max"]


def is_blank(text: pa.Array) -> pa.Array:
    return pc.fill_null(pc.or_(pc.utf8_is_space(text), pc.equal(text, "")), True)
