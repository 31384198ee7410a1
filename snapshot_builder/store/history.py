"""The state that the journal's entries add up to."""

import copy
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import NamedTuple

from snapshot_builder.spec.manifest import StoredFile
from snapshot_builder.store import records
from snapshot_builder.store.records import Delivery, Entry, Publication, Record, Rejection, Retraction


class Change(NamedTuple):
    """Events that an entry added to a source or took from it. It affects the cutoffs after `earliest`."""

    position: int
    source: str
    earliest: datetime
    events: StoredFile
    contract: str
    record: Record


@dataclass(eq=False)
class History:
    """The store as of one journal position. Treat it as read-only; `after` gives the next one."""

    entries: list[Entry] = field(default_factory=list)
    deliveries: dict[str, Delivery] = field(default_factory=dict)
    withdrawn: dict[str, Delivery] = field(default_factory=dict)
    rejections: dict[str, Rejection] = field(default_factory=dict)
    open_rejections: dict[str, Rejection] = field(default_factory=dict)
    dismissed: set[str] = field(default_factory=set)
    retractions: list[Retraction] = field(default_factory=list)
    stated_complete: dict[str, datetime] = field(default_factory=dict)
    empty_days: list[tuple[str, tuple[date, date]]] = field(default_factory=list)
    publications: dict[str, Publication] = field(default_factory=dict)
    changes: list[Change] = field(default_factory=list)
    corrections: list[int] = field(default_factory=list)
    # Deliveries and rejections by id, to their order of arrival.
    arrival_order: dict[str, int] = field(default_factory=dict)

    @property
    def position(self) -> int:
        return len(self.entries)

    @property
    def last_input(self) -> int:
        """The position of the last entry that did more than publish."""
        inputs = (e.number for e in reversed(self.entries) if not isinstance(e.records[0], Publication))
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
        return [change for change in later if change.earliest < cutoff]

    def is_stale(self, publication: Publication) -> bool:
        """Whether later deliveries or corrections affect a snapshot's cutoff."""
        return bool(self.changes_affecting(publication.cutoff, since=publication.journal_position))

    def rejections_blocking(self, cutoff: datetime) -> list[Rejection]:
        return [r for r in self.open_rejections.values() if r.blocks_after is None or r.blocks_after < cutoff]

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
            case records.Withdrawal():
                self.withdrawn[record.delivery] = self.deliveries.pop(record.delivery)
                self._note_change(self.withdrawn[record.delivery], record)
            case Retraction():
                self.retractions.append(record)
                self.changes.append(
                    Change(
                        self.position,
                        record.source,
                        record.occurred_at,
                        record.event,
                        record.contract,
                        record,
                    )
                )
            case records.Recount():
                self.deliveries[record.delivery] = self.deliveries[record.delivery].model_copy(
                    update={"skipped": record.skipped, "counted_span": record.counted_span}
                )
            case Publication():
                self.publications[record.snapshot] = record

    def _note_change(self, delivery: Delivery, record: Record) -> None:
        if span := delivery.counted_span:
            self.changes.append(
                Change(self.position, delivery.source, span.first, delivery.events, delivery.contract, record)
            )
