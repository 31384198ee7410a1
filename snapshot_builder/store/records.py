"""What the journal records. These models are a stored format: add to them, never rename."""

from datetime import date, datetime
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from snapshot_builder.spec.fingerprints import Edit
from snapshot_builder.spec.manifest import FORMAT, ScopeValue, StoredFile
from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.time import Instant
from snapshot_builder.store.arrivals import Delivery, Dump, Reading, Rejection, Span
from snapshot_builder.store.erasures import ErasedEntities, ErasureEnd, HeldFields, Replacements


class ReadBy(Frozen):
    """From here on, a source's events are what this contract makes of its deliveries."""

    kind: Literal["read_by"] = "read_by"
    source: str
    contract: str


class Settlement(Frozen):
    """The events of a rejected file arrived in accepted ones."""

    kind: Literal["settlement"] = "settlement"
    rejection: str


class Statement(Frozen):
    """The operator states that a source has delivered everything before a time."""

    kind: Literal["statement"] = "statement"
    source: str
    complete_through: Instant
    # The files that it came with. It holds for as long as they, or those that replace them, count.
    deliveries: tuple[str, ...] = ()


class Coverage(Frozen):
    """The operator declares a delivery to be that of some days of the calendar."""

    kind: Literal["coverage"] = "coverage"
    delivery: str
    days: tuple[date, date]


class Correction(Frozen):
    reason: str


class Reread(Correction):
    """The operator accepts how a contract reads a source's earlier deliveries."""

    kind: Literal["reread"] = "reread"
    source: str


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
    """The operator vouches that a file holds further rows."""

    kind: Literal["addition"] = "addition"
    delivery: str
    # The deliveries whose place it takes, which had been taken back before.
    replaces: tuple[str, ...] = ()


class Unended(Correction):
    """The operator vouches that a file is whole, although its last line does not end."""

    kind: Literal["unended"] = "unended"
    delivery: str


class Overwrite(Correction):
    """A delivery may remove or change the rows that earlier ones have in its partitions."""

    kind: Literal["overwrite"] = "overwrite"
    delivery: str
    replaces: tuple[str, ...]


class Withdrawal(Correction):
    """A whole delivery is retracted or replaced."""

    kind: Literal["withdrawal"] = "withdrawal"
    delivery: str
    replaced_by: tuple[str, ...] = ()


class Line(NamedTuple):
    """Where an event was delivered."""

    delivery: str
    number: int
    # Which of the line's events, if it has several: the name of a time, or a change's operation.
    part: str | None = None


class Retraction(Correction):
    """One event is wrong. Its lines do not count, however a contract reads them."""

    kind: Literal["retraction"] = "retraction"
    source: str
    # Format 1 recorded none.
    lines: tuple[Line, ...] | None = None
    # The event as its first line reads, by which a repeat in a later file is known.
    event_id: ScopeValue
    occurred_at: Instant
    contract: str
    event: StoredFile
    # Its place among all retractions. The history fills this in.
    number: int = 0
    # Only format 1 wrote these: its first line, and the earlier reading of it whose place it takes.
    file_sha256: str | None = None
    line: int | None = None
    renews: StoredFile | None = None


class RetractedLines(Frozen):
    """Further lines hold a retracted event."""

    kind: Literal["retracted_lines"] = "retracted_lines"
    retraction: int
    lines: tuple[Line, ...]


class RetractedEvent(Frozen):
    """A retracted line was read anew."""

    kind: Literal["retracted_event"] = "retracted_event"
    retraction: int
    event_id: ScopeValue
    occurred_at: Instant
    contract: str
    event: StoredFile


class Reinstatement(Correction):
    """A retraction was a mistake."""

    kind: Literal["reinstatement"] = "reinstatement"
    retraction: Retraction

    def undoes(self, other: Retraction) -> bool:
        # Format 1 knew a retraction by its content.
        return other == self.retraction.model_copy(update={"number": self.retraction.number or other.number})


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


class Erasure(Correction):
    """Some people's values, or all of a field's, are erased. It is the first record of its entry."""

    kind: Literal["erasure"] = "erasure"
    subject: str | None = None
    # By these a later file is known to name the same people.
    markers: tuple[str, ...] = ()
    held: dict[str, HeldFields] = {}
    # INPUT.FIELD, if it is a whole field.
    field: str | None = None
    replaced: Replacements = Replacements()


class Recount(Frozen):
    """A correction in the same entry changed which rows of a delivery count."""

    kind: Literal["recount"] = "recount"
    delivery: str
    skipped: StoredFile | None = None
    counted_span: Span | None = None
    # False if the same events count as before, or another record of the entry accounts for the difference.
    differs: bool = False


class Publication(Frozen):
    kind: Literal["publication"] = "publication"
    snapshot: str
    version: int
    cutoff: Instant
    published_at: Instant
    journal_position: int
    contract: str
    manifest: str
    # The sources with a `history`, for which a dump after the cutoff counts, and the tables made from such a dump.
    with_history: tuple[str, ...] = ()
    wound_back: tuple[str, ...] = ()
    # The manifests that it had before erasures. The history fills this in.
    former_manifests: tuple[str, ...] = Field((), exclude=True)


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
    | Reading
    | ReadBy
    | Reread
    | Coverage
    | Unended
    | Overwrite
    | RetractedLines
    | RetractedEvent
    | Waiver
    | SnapshotWithdrawal
    | Reopening
    | Loss
    | Erasure
    | ErasedEntities
    | ErasureEnd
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
    # Written only when an erasure rewrites the entry.
    redacted: bool = Field(False, exclude=True)

    @property
    def took_effect(self) -> datetime:
        """A snapshot counts from the time of publication that it is listed with."""
        return self.records[0].published_at if isinstance(self.records[0], Publication) else self.at
