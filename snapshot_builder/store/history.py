"""The state that the journal's entries add up to."""

import copy
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import NamedTuple

from snapshot_builder.spec.manifest import StoredFile
from snapshot_builder.store import records
from snapshot_builder.store.records import Delivery, Dump, Entry, Publication, Record, Rejection, Retraction

# A dump as of a time holds what happened before it, and so affects a cutoff at that very time.
TICK = timedelta(microseconds=1)
_TAKE_BACKS = (records.Withdrawal, Retraction)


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
    digests: list[str] = field(default_factory=list)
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
    withdrawn_snapshots: set[str] = field(default_factory=set)
    snapshots_of_format_1: set[str] = field(default_factory=set)
    reopenings: list[records.Reopening] = field(default_factory=list)
    losses: list[records.Loss] = field(default_factory=list)
    # The highest numbers that the ids of deliveries, "d", and of rejections, "r", have had.
    last_ids: dict[str, int] = field(default_factory=lambda: {"d": 0, "r": 0})
    # The position of the last entry that took rows away.
    last_take_back: int = 0
    changes: list[Change] = field(default_factory=list)
    corrections: list[int] = field(default_factory=list)
    # Deliveries and rejections by id, to their order of arrival.
    arrival_order: dict[str, int] = field(default_factory=dict)

    @property
    def position(self) -> int:
        return len(self.entries)

    @property
    def head(self) -> str | None:
        """ORIGIN:POSITION:DIGEST. The origin, from the first entry, tells this journal from any other."""
        return self.head_at(self.position)

    def head_at(self, position: int) -> str | None:
        is_here = 0 < position <= len(self.digests)
        return f"{self.digests[0][:16]}:{position}:{self.digests[position - 1]}" if is_here else None

    @property
    def last_input(self) -> int:
        """The position of the last entry that changed what a build starts from."""
        outputs = (Publication, records.Pruning, records.Restoration, records.Sweep)
        inputs = (e.number for e in reversed(self.entries) if not isinstance(e.records[0], outputs))
        return next(inputs, 0)

    def after(self, entries: Iterable[Entry], digests: Iterable[str] = ()) -> "History":
        later = History(**{name: copy.copy(value) for name, value in vars(self).items()})
        later.digests += digests
        for entry in entries:
            later.entries.append(entry)
            for record in entry.records:
                later._apply(record)
                if entry.format == 1 and isinstance(record, Publication):
                    later.snapshots_of_format_1.add(record.snapshot)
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
        return History().after(self.entries[:position], self.digests[:position])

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
        return self.last_ids["d"] + 1

    def layout_of(self, publication: Publication) -> str:
        return self.layouts.get(publication.snapshot, publication.manifest)

    def is_stale(self, publication: Publication) -> bool:
        """Whether later deliveries or corrections affect a snapshot's cutoff."""
        return bool(self.changes_affecting(publication.cutoff, since=publication.journal_position))

    def has_lost_rows(self, publication: Publication) -> bool:
        """Whether rows that a snapshot was built from have been retracted or replaced."""
        later = self.changes_affecting(publication.cutoff, since=publication.journal_position)
        return any(isinstance(change.record, _TAKE_BACKS) for change in later)

    def in_use(self, cutoff: datetime) -> Publication | None:
        """Return a cutoff's newest version that was not withdrawn."""
        if (newest := self.newest.get(cutoff)) is None or newest.snapshot not in self.withdrawn_snapshots:
            return newest
        kept = (
            each for each in self.versions_of(cutoff)[::-1] if each.snapshot not in self.withdrawn_snapshots
        )
        return next(kept, None)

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
        if isinstance(record, records.Arrival | Dump):
            self._note_id(record.id)
        if isinstance(record, _TAKE_BACKS):
            self.last_take_back = self.position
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
            case records.SnapshotWithdrawal():
                self.withdrawn_snapshots.add(record.snapshot)
            case records.Reopening():
                self.reopenings.append(record)
            case records.Loss():
                self.losses.append(record)
                for name in record.names:
                    self._note_id(name)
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

    def _note_id(self, name: str) -> None:
        if name[1:].isdecimal():
            self.last_ids[name[0]] = max(self.last_ids[name[0]], int(name[1:]))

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
