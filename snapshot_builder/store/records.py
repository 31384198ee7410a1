"""What the journal records. These models are a stored format: add to them, never rename."""

from datetime import UTC, date, datetime
from typing import Annotated, Literal

from pydantic import Field

from snapshot_builder.spec.fingerprints import Edit
from snapshot_builder.spec.manifest import FORMAT, ScopeValue, StoredFile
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


class Arrival(Frozen):
    """A file that came in, with its rows as typed Parquet."""

    id: str
    source: str
    name: str
    sha256: str
    # The contract that it was read under.
    contract: str
    events: StoredFile
    span: Span | None = None
    id_range: tuple[ScopeValue, ScopeValue] | None = None
    # Bounds on the parts of its entity key, by which a build passes over it unread.
    entity_ranges: dict[str, tuple[ScopeValue, ScopeValue]] = {}
    # Tells the key that masked its fields from any other.
    mask_key: str | None = None


class Delivery(Arrival):
    """An accepted file."""

    kind: Literal["delivery"] = "delivery"
    # The rows that do not count, because another row holds the event or it was retracted.
    skipped: StoredFile | None = None
    counted_span: Span | None = None
    # By local day, for the calendar.
    events_by_day: dict[date, int] = {}

    @property
    def counted(self) -> int:
        return self.events.rows - (self.skipped.rows if self.skipped else 0)


class Rejection(Arrival):
    """A refused file. In its `events`, offending values are NULL."""

    kind: Literal["rejection"] = "rejection"
    rules: dict[str, int]
    # Its rows, counting those that could not be split into fields.
    lines: int
    # Short hashes of its first lines, by which a mended form of an unreadable file is known.
    sketch: tuple[int, ...] = ()
    # It blocks the cutoffs after this; all of them if None.
    blocks_after: Instant | None = None
    # For a dump, the time that it was stated to be as of.
    as_of: Instant | None = None


class DumpedTable(Frozen):
    rows: StoredFile
    # Its columns, in order, with the contract types that their values have.
    columns: dict[str, str]


class Dump(Frozen):
    """Tables as they stood at a time: those of a database, or one file under the name of its source."""

    kind: Literal["dump"] = "dump"
    id: str
    source: str
    # A file's name, or an address without its password.
    name: str
    sha256: str | None = None
    contract: str
    as_of: Instant
    tables: dict[str, DumpedTable]
    mask_key: str | None = None


class Settlement(Frozen):
    """The events of a rejected file arrived in accepted ones."""

    kind: Literal["settlement"] = "settlement"
    rejection: str


class Statement(Frozen):
    """The operator states that a source has delivered everything before a time."""

    kind: Literal["statement"] = "statement"
    source: str
    complete_through: Instant


class Correction(Frozen):
    reason: str


class Dismissal(Correction):
    """A rejected file will not be delivered, and blocks nothing."""

    kind: Literal["dismissal"] = "dismissal"
    rejection: str


class EmptyDays(Correction):
    """Nothing happened on days for which the calendar expects a delivery."""

    kind: Literal["empty_days"] = "empty_days"
    source: str
    days: tuple[date, date]


class EmptyTables(Correction):
    """The operator confirms that tables which had rows have none in a dump."""

    kind: Literal["empty_tables"] = "empty_tables"
    delivery: str
    tables: tuple[str, ...]


class Addition(Correction):
    """The operator vouches for a file that resembles an earlier or a withdrawn one."""

    kind: Literal["addition"] = "addition"
    delivery: str


class Withdrawal(Correction):
    """A whole delivery is retracted or replaced."""

    kind: Literal["withdrawal"] = "withdrawal"
    delivery: str
    replaced_by: tuple[str, ...] = ()


class Retraction(Correction):
    """One event is wrong. `event` holds it, so that the same content never counts again."""

    kind: Literal["retraction"] = "retraction"
    source: str
    event_id: ScopeValue
    occurred_at: Instant
    contract: str
    event: StoredFile
    # Where it was delivered, and the earlier reading of that line whose place it takes.
    file_sha256: str
    line: int
    renews: StoredFile | None = None


class Reinstatement(Correction):
    """A retraction was a mistake."""

    kind: Literal["reinstatement"] = "reinstatement"
    retraction: Retraction


class Waiver(Correction):
    """A true row may break a business rule."""

    kind: Literal["waiver"] = "waiver"
    rule: str
    table: str
    key: dict[str, str]
    # A digest of the offending values. Format 1 has none.
    values: str | None = None


class SnapshotWithdrawal(Correction):
    """A snapshot is wrong. Only replays and comparisons still read it."""

    kind: Literal["snapshot_withdrawal"] = "snapshot_withdrawal"
    snapshot: str


class Reopening(Correction):
    """Some edits of the contract are harmless for a table with this fingerprint."""

    kind: Literal["reopening"] = "reopening"
    snapshot: str
    table: str
    fingerprint: str
    edits: tuple[Edit, ...]


class Loss(Correction):
    """The end of the journal or of the audit log is gone for good."""

    kind: Literal["loss"] = "loss"
    # How the audit log knew the lost entries, and the snapshots and files that they had named.
    journal_marks: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    audit_tips: tuple[str, ...] = ()


class Recount(Frozen):
    """A correction in the same entry changed which rows of a delivery count."""

    kind: Literal["recount"] = "recount"
    delivery: str
    skipped: StoredFile | None = None
    counted_span: Span | None = None


class Publication(Frozen):
    kind: Literal["publication"] = "publication"
    snapshot: str
    version: int
    cutoff: Instant
    published_at: Instant
    journal_position: int
    contract: str
    manifest: str


class Pruning(Frozen):
    """A snapshot's tables may be deleted. Its manifest and inputs stay, so it can be restored."""

    kind: Literal["pruning"] = "pruning"
    snapshot: str
    row_digests: dict[str, str]


class Restoration(Frozen):
    """A pruned snapshot's rows are back, in other files than its manifest names."""

    kind: Literal["restoration"] = "restoration"
    snapshot: str
    # A copy of the manifest that names the new files.
    manifest: str


class Sweep(Frozen):
    """In a shared store, these files are about to be deleted. With none, the sweep before it has ended."""

    kind: Literal["sweep"] = "sweep"
    names: tuple[str, ...] = ()


Record = Annotated[
    Delivery
    | Dump
    | Waiver
    | SnapshotWithdrawal
    | Reopening
    | Loss
    | Pruning
    | Restoration
    | Sweep
    | Rejection
    | Settlement
    | Statement
    | Dismissal
    | EmptyDays
    | EmptyTables
    | Addition
    | Withdrawal
    | Retraction
    | Reinstatement
    | Recount
    | Publication,
    Field(discriminator="kind"),
]


class AuditHead(Frozen):
    """How far the writer's audit log had come."""

    # Tells it from the logs of other project folders that use the same store.
    log: str
    tips: tuple[str, ...]


class Entry(Frozen):
    """One atomic change of state."""

    format: Literal[1, 2] = FORMAT
    number: int
    previous: str | None
    at: Instant
    operator: str
    records: tuple[Record, ...]
    audit: AuditHead | None = None

    @property
    def took_effect(self) -> datetime:
        """A snapshot counts from the time of publication that it is listed with."""
        return self.records[0].published_at if isinstance(self.records[0], Publication) else self.at
