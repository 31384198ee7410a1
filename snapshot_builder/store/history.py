"""The state that the journal's entries add up to."""

import copy
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import Literal, NamedTuple

from snapshot_builder.spec.manifest import StoredFile
from snapshot_builder.store import records
from snapshot_builder.store.records import Delivery, Dump, Entry, Publication, Record, Rejection, Retraction

# A dump as of a time holds what happened before it, and so affects a cutoff at that very time.
TICK = timedelta(microseconds=1)


class Change(NamedTuple):
    """Events that an entry added to a source or took from it. It affects the cutoffs after `earliest`."""

    position: int
    source: str
    earliest: datetime
    # None for a dump, which changes everything.
    events: StoredFile | None
    contract: str
    record: Record


@dataclass(eq=False)
class History:
    """The store as of one journal position. Treat it as read-only; `after` gives the next one."""

    entries: list[Entry] = field(default_factory=list)
    deliveries: dict[str, Delivery] = field(default_factory=dict)
    withdrawn: dict[str, Delivery] = field(default_factory=dict)
    dumps: dict[str, Dump] = field(default_factory=dict)
    withdrawn_dumps: dict[str, Dump] = field(default_factory=dict)
    waivers: list[records.Waiver] = field(default_factory=list)
    pruned: dict[str, records.Pruning] = field(default_factory=dict)
    # For a restored snapshot, the manifest that names its files now.
    layouts: dict[str, str] = field(default_factory=dict)
    rejections: dict[str, Rejection] = field(default_factory=dict)
    open_rejections: dict[str, Rejection] = field(default_factory=dict)
    dismissed: set[str] = field(default_factory=set)
    retractions: list[Retraction] = field(default_factory=list)
    stated_complete: dict[str, datetime] = field(default_factory=dict)
    empty_days: list[tuple[str, tuple[date, date]]] = field(default_factory=list)
    publications: dict[str, Publication] = field(default_factory=dict)
    # The newest version of each cutoff.
    newest: dict[datetime, Publication] = field(default_factory=dict)
    changes: list[Change] = field(default_factory=list)
    corrections: list[int] = field(default_factory=list)
    # Deliveries and rejections by id, to their order of arrival.
    arrival_order: dict[str, int] = field(default_factory=dict)

    @property
    def position(self) -> int:
        return len(self.entries)

    @property
    def last_input(self) -> int:
        """The position of the last entry that changed what a build starts from."""
        outputs = (Publication, records.Pruning, records.Restoration, records.Sweep)
        inputs = (e.number for e in reversed(self.entries) if not isinstance(e.records[0], outputs))
        return next(inputs, 0)

    def after(self, entries: Iterable[Entry]) -> "History":
        later = History(**{name: copy.copy(value) for name, value in vars(self).items()})
        for entry in entries:
            later.entries.append(entry)
            for record in entry.records:
                later._apply(record)
            if any(isinstance(record, records.Correction) for record in entry.records):
                later.corrections.append(entry.number)
        return later

    def supposing(self, records: Iterable[Record]) -> "History":
        """Return the state that these records would lead to, for deciding the rest of their entry."""
        supposed = self.after(())
        for record in records:
            supposed._apply(record)
        return supposed

    def as_of(self, position: int) -> "History":
        return History().after(self.entries[:position])

    def deliveries_of(self, source: str) -> list[Delivery]:
        return [delivery for delivery in self.deliveries.values() if delivery.source == source]

    def retractions_of(self, source: str) -> list[Retraction]:
        return [retraction for retraction in self.retractions if retraction.source == source]

    def came_after(self, one: records.Arrival, other: records.Arrival) -> bool:
        """Whether one file came after another. A file that is not recorded yet comes last."""
        return self.arrival_order[one.id] > self.arrival_order.get(other.id, len(self.arrival_order))

    def deliveries_before(self, source: str, cutoff: datetime) -> list[Delivery]:
        """List the deliveries that have a counted event before the cutoff."""
        return [d for d in self.deliveries_of(source) if d.counted_span and d.counted_span.first < cutoff]

    def changes_affecting(self, cutoff: datetime, *, since: int) -> list[Change]:
        later = self.changes[bisect_right(self.changes, since, key=lambda change: change.position) :]
        return [
            c for c in later if c.earliest < cutoff and not self._dumped_since(c.source, c.earliest, cutoff)
        ]

    def dump_at(self, source: str, cutoff: datetime) -> Dump | None:
        """Return the latest dump as of the cutoff or before it."""
        earlier = (dump for dump in self.dumps.values() if dump.source == source and dump.as_of <= cutoff)
        return max(earlier, key=lambda dump: dump.as_of, default=None)

    def _dumped_since(self, source: str, instant: datetime | None, cutoff: datetime) -> bool:
        dump = self.dump_at(source, cutoff)
        return dump is not None and instant is not None and dump.as_of > instant + TICK

    @property
    def next_delivery_number(self) -> int:
        return len(self.deliveries) + len(self.withdrawn) + len(self.dumps) + len(self.withdrawn_dumps) + 1

    def layout_of(self, publication: Publication) -> str:
        return self.layouts.get(publication.snapshot, publication.manifest)

    def is_stale(self, publication: Publication) -> bool:
        """Whether later deliveries or corrections affect a snapshot's cutoff."""
        return bool(self.changes_affecting(publication.cutoff, since=publication.journal_position))

    def state_of(self, publication: Publication) -> Literal["pruned", "superseded", "stale", "current"]:
        if publication.snapshot in self.pruned:
            return "pruned"
        if self.newest[publication.cutoff] is not publication:
            return "superseded"
        return "stale" if self.is_stale(publication) else "current"

    def rejections_blocking(self, cutoff: datetime) -> list[Rejection]:
        return [
            rejection
            for rejection in self.open_rejections.values()
            if (rejection.blocks_after is None or rejection.blocks_after < cutoff)
            and not self._dumped_since(rejection.source, rejection.blocks_after, cutoff)
        ]

    def versions_of(self, cutoff: datetime) -> list[Publication]:
        """List the snapshots of a cutoff, oldest first."""
        return [publication for publication in self.publications.values() if publication.cutoff == cutoff]

    def _apply(self, record: Record) -> None:
        if isinstance(record, records.Arrival):
            self.arrival_order[record.id] = len(self.arrival_order)
        match record:
            case Delivery():
                self.deliveries[record.id] = record
                self._note_change(record, record)
            case Rejection():
                self.rejections[record.id] = self.open_rejections[record.id] = record
            case records.Settlement():
                del self.open_rejections[record.rejection]
            case records.Dismissal():
                self.dismissed.add(self.open_rejections.pop(record.rejection).id)
            case records.Statement():
                earlier = self.stated_complete.get(record.source, record.complete_through)
                self.stated_complete[record.source] = max(earlier, record.complete_through)
            case records.EmptyDays():
                self.empty_days.append((record.source, record.days))
            case Dump():
                self.dumps[record.id] = record
                self._note_dump(record, record)
            case records.Withdrawal() if record.delivery in self.dumps:
                self.withdrawn_dumps[record.delivery] = self.dumps.pop(record.delivery)
                self._note_dump(self.withdrawn_dumps[record.delivery], record)
            case records.Waiver():
                self.waivers.append(record)
            case records.Pruning():
                self.pruned[record.snapshot] = record
            case records.Restoration():
                del self.pruned[record.snapshot]
                self.layouts[record.snapshot] = record.manifest
            case records.Withdrawal():
                self.withdrawn[record.delivery] = self.deliveries.pop(record.delivery)
                self._note_change(self.withdrawn[record.delivery], record)
            case Retraction():
                renewed = (record.source, record.renews)
                self.retractions = [each for each in self.retractions if (each.source, each.event) != renewed]
                self.retractions.append(record)
                self._note_event(record, record)
            case records.Reinstatement():
                self.retractions.remove(record.retraction)
                self._note_event(record.retraction, record)
            case records.Recount():
                self.deliveries[record.delivery] = self.deliveries[record.delivery].model_copy(
                    update={"skipped": record.skipped, "counted_span": record.counted_span}
                )
            case Publication():
                self.publications[record.snapshot] = self.newest[record.cutoff] = record

    def _note_change(self, delivery: Delivery, record: Record) -> None:
        if span := delivery.counted_span:
            self.changes.append(
                Change(self.position, delivery.source, span.first, delivery.events, delivery.contract, record)
            )

    def _note_dump(self, dump: Dump, record: Record) -> None:
        self.changes.append(
            Change(self.position, dump.source, dump.as_of - TICK, None, dump.contract, record)
        )

    def _note_event(self, event: Retraction, record: Record) -> None:
        self.changes.append(
            Change(self.position, event.source, event.occurred_at, event.event, event.contract, record)
        )
