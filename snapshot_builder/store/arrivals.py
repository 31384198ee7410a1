"""The journal's records of delivered files. These models are a stored format: add to them, never rename."""

from datetime import UTC, date, datetime
from typing import Any, Literal

from pydantic import Field

from snapshot_builder.spec.manifest import ScopeValue, StoredFile
from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.time import Instant


class Span(Frozen):
    """The times of the first and the last of some events."""

    first: Instant
    last: Instant

    @classmethod
    def of_utc(cls, first: datetime, last: datetime) -> "Span":
        """Take times as the event log holds them: in UTC, without a zone."""
        return cls(first=first.replace(tzinfo=UTC), last=last.replace(tzinfo=UTC))

    def overlaps(self, other: "Span") -> bool:
        return self.first <= other.last and other.first <= self.last


class Cells(Frozen):
    """A file's cells as they were delivered, after `drop` and `mask`. Format 1 kept none."""

    # The contract that the file was landed under, whose fields name the stored columns.
    contract: str
    # By stored column, the file's own name for it.
    headers: dict[str, str]
    dropped: tuple[str, ...] = ()
    # The columns that were landed in the clear, and that an erasure has masked.
    masked: tuple[str, ...] = ()
    # The file's first events, if they have a row for each line. A value that prints as delivered is its own cell.
    typed: StoredFile | None = None
    # Row for row, the other cells, and the kind of each that has one.
    texts: StoredFile | None = None
    # The special characters that the file is known to lack.
    absent_marks: str = ""
    # Only delimited text says.
    ends_in_line_break: bool | None = None
    # A frame came as cells, whatever its name ends in.
    is_frame: bool = Field(False, exclude_if=lambda is_frame: not is_frame)


class Parsed(Frozen):
    """A file's rows as typed Parquet, and what the journal needs to know of them."""

    # The contract that it was read under.
    contract: str
    events: StoredFile
    span: Span | None = None
    id_range: tuple[ScopeValue, ScopeValue] | None = None
    # Bounds on the parts of its entity key and partition, by which it is passed over unread.
    entity_ranges: dict[str, tuple[ScopeValue, ScopeValue]] = {}
    # By local day, for the calendar.
    events_by_day: dict[date, int] = {}
    # Tells the key that masked its fields from any other.
    mask_key: str | None = None

    @property
    def parsed(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in Parsed.model_fields}


class Arrival(Parsed):
    """A file that came in."""

    id: str
    source: str
    name: str
    # The end of its path. Format 1 kept only the name.
    path: str | None = None
    sha256: str
    cells: Cells | None = None

    @property
    def files(self) -> list[StoredFile]:
        return [self.events, self.cells.texts] if self.cells and self.cells.texts else [self.events]


class Delivery(Arrival):
    """An accepted file."""

    kind: Literal["delivery"] = "delivery"
    # The rows that do not count, because another row holds the event or it was retracted.
    skipped: StoredFile | None = None
    counted_span: Span | None = None

    @property
    def counted(self) -> int:
        return self.events.rows - (self.skipped.rows if self.skipped else 0)


class Rejection(Arrival):
    """A refused file. In its `events`, offending values are NULL."""

    kind: Literal["rejection"] = "rejection"
    rules: dict[str, int]
    # Its rows, counting those that could not be split into fields.
    lines: int
    # A file that was cut short is known by its first bytes, and one with a wrong header by all but its first line.
    size_bytes: int = 0
    body_sha256: str | None = None
    # Only format 1 wrote this.
    sketch: tuple[int, ...] = Field((), exclude=True)
    # It blocks the cutoffs after this; all of them if None.
    blocks_after: Instant | None = None
    # For a dump, the time that it was stated to be as of.
    as_of: Instant | None = None
    # It came as one of the several files of a new dump, which awaits it.
    is_part: bool = False


class DumpedTable(Frozen):
    rows: StoredFile
    # For a database: its columns, in order, with the contract types that their values have.
    columns: dict[str, str] = {}


class Dump(Frozen):
    """Tables as they stood at a time: those of a database, or a file under the name of its source.

    The files of one source and time are the parts of one dump.
    """

    kind: Literal["dump"] = "dump"
    id: str
    source: str
    # A file's name, or an address without its password.
    name: str
    path: str | None = None
    sha256: str | None = None
    contract: str
    as_of: Instant
    # For a database without a stated time, when the reading ended. Its own clock may be a little ahead.
    read_until: Instant | None = None
    tables: dict[str, DumpedTable]
    cells: Cells | None = None
    mask_key: str | None = None

    @property
    def events(self) -> StoredFile:
        """The rows of a file."""
        return self.tables[self.source].rows


class Reading(Parsed):
    """A delivery's events, worked out anew from its cells."""

    kind: Literal["reading"] = "reading"
    delivery: str
    # Whether any value differs from the reading before.
    differs: bool
    # If the file itself was given again.
    path: str | None = None
    cells: Cells | None = None
