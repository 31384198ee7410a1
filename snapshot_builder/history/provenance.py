"""What went into a snapshot."""

from snapshot_builder.spec.errors import counted, listing
from snapshot_builder.spec.manifest import Manifest
from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.time import exact_utc_text, utc_text
from snapshot_builder.store import records
from snapshot_builder.store.arrivals import Delivery, Dump, Reading
from snapshot_builder.store.history import History
from snapshot_builder.store.records import Entry, Record
from snapshot_builder.store.snapshots import by_name, state_of
from snapshot_builder.store.store import Store

_OF_A_SNAPSHOT = (records.SnapshotWithdrawal, records.Reopening)


class Step(Frozen):
    """One delivery, correction or change of contract."""

    kind: str
    what: str
    entry: int | None = None
    at: str | None = None
    operator: str | None = None
    reason: str | None = None
    id: str | None = None
    sha256: str | None = None


class Provenance(Frozen):
    snapshot: str
    cutoff: str
    published_at: str
    published_by: str
    state: str
    manifest_sha256: str
    schema_version: str
    rows: dict[str, int]
    deliveries: list[Step]
    corrections: list[Step]
    rules: list[str]
    manifest: Manifest


def describe(store: Store, name: str) -> Provenance:
    history = store.journal.history()
    publication = by_name(history, name)
    manifest = store.manifest(publication.manifest)
    used, everything = (
        set(manifest.deliveries),
        [(e, record) for e in history.entries for record in e.records],
    )
    seen = [(entry, record) for entry, record in everything if entry.number <= manifest.journal_position]
    return Provenance(
        snapshot=name,
        cutoff=manifest.cutoff_utc,
        published_at=exact_utc_text(manifest.published_at),
        published_by=next(entry.operator for entry, record in everything if record is publication),
        state=state_of(store, history, publication),
        manifest_sha256=publication.manifest,
        schema_version=manifest.schema_version,
        rows=manifest.row_counts,
        deliveries=[
            step_of(history, e, r) for e, r in seen if r.kind in ("delivery", "dump") and r.id in used
        ],
        corrections=[step_of(history, e, r) for e, r in seen if isinstance(r, records.Correction)]
        + [
            step_of(history, e, r)
            for e, r in everything
            if (isinstance(r, _OF_A_SNAPSHOT) and r.snapshot == name)
            or (isinstance(r, records.Erasure) and name in r.replaced.manifests)
        ],
        rules=list(manifest.rules),
        manifest=manifest,
    )


def step_of(history: History, entry: Entry, record: Record) -> Step:
    return Step(
        kind=record.kind,
        what=_sentence(history, record),
        entry=entry.number,
        at=utc_text(entry.at),
        operator=entry.operator,
        **record.model_dump(include={"reason", "id", "sha256"}),
    )


def _sentence(history: History, record: Record) -> str:
    def file(id: str) -> str:
        return f"{(history.rejections.get(id) or history.file(id)).name} ({id})"

    match record:
        case Delivery():
            return f"{file(record.id)}: {record.counted:,} new of {record.events.rows:,} in {record.source}"
        case Dump():
            return f"{file(record.id)}: {record.source} as of {utc_text(record.as_of)}"
        case records.Retraction():
            return f"event {record.event_id} of {record.source} retracted"
        case records.Reinstatement():
            return f"event {record.retraction.event_id} of {record.retraction.source} no longer retracted"
        case records.Withdrawal() if record.replaced_by:
            return f"{file(record.delivery)} replaced by {', '.join(record.replaced_by)}"
        case records.Withdrawal():
            return f"{file(record.delivery)} retracted"
        case records.Addition():
            return f"{file(record.delivery)} declared to hold further events"
        case Reading():
            return f"{file(record.delivery)} read again"
        case records.Reread():
            return f"the deliveries of {record.source} read again"
        case records.Overwrite():
            return f"{file(record.delivery)} replaces its partitions of {listing(map(file, record.replaces))}"
        case records.Recount():
            return f"other rows of {file(record.delivery)} count"
        case records.Unended():
            return f"{file(record.delivery)} confirmed whole"
        case records.Dismissal():
            return f"{file(record.rejection)} dismissed"
        case records.EmptyTables():
            return f"{', '.join(record.tables)} confirmed empty in {file(record.delivery)}"
        case records.EmptyDays():
            return f"{record.days[0]}..{record.days[1]} declared empty in {record.source}"
        case records.Waiver():
            return f"{record.rule} waived for {' '.join(f'{name}={value}' for name, value in record.key.items())}"
        case records.SnapshotWithdrawal():
            return f"{record.snapshot} withdrawn"
        case records.Reopening():
            return f"{record.table} of {record.snapshot} reopened, although {listing(record.edits)}"
        case records.Erasure():
            return f"{record.field or counted(len(record.markers), f'{record.subject} id')} erased"
        case records.Loss():
            return f"the end of the {'journal' if record.journal_marks else 'audit log'} given up as lost"
    return record.kind
