"""The state that the journal's entries add up to, and how each kind of record changes it."""

from bisect import bisect_right
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import NamedTuple

from snapshot_builder.spec.manifest import StoredFile
from snapshot_builder.store import records
from snapshot_builder.store.arrivals import Arrival, Delivery, Dump, DumpedTable, Reading, Rejection
from snapshot_builder.store.erasures import ErasedEntities, ErasureEnd
from snapshot_builder.store.records import Entry, Publication, Record, Retraction

# A dump as of a time holds what happened before it, and so affects a cutoff at that very time.
TICK = timedelta(microseconds=1)
TAKE_BACKS = (records.Withdrawal, Retraction, Reading, records.Recount)


class Change(NamedTuple):
    """Events that an entry added to a source or took from it. It affects the cutoffs after `earliest`."""

    position: int
    source: str
    earliest: datetime
    # None for a dump, which changes everything.
    events: StoredFile | None
    contract: str
    record: Record
    delivery: str = ""


@dataclass(eq=False)
class JournalState:
    """What the records so far add up to. `History` answers questions from it."""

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
    retractions_made: int = 0
    # For a delivery that was replaced, those that took its place.
    heirs: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # For a delivery that had been taken back, those that were later given in its place. They inherit no statement.
    successors: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # For a delivery that may remove rows from partitions, those that it was said to replace.
    overwriting: dict[str, tuple[str, ...]] = field(default_factory=dict)
    confirmed_whole: set[str] = field(default_factory=set)
    # By source, the contract whose reading its events have.
    read_by: dict[str, str] = field(default_factory=dict)
    statements: list[records.Statement] = field(default_factory=list)
    coverage: list[records.Coverage] = field(default_factory=list)
    # The latest cutoff that format 1 published. Its calendars were checked up to there by the rules of the time.
    checked_through: datetime | None = None
    # The number in the id of the last delivery that format 1 took.
    last_of_format_1: int = 0
    empty_days: list[tuple[str, tuple[date, date]]] = field(default_factory=list)
    publications: dict[str, Publication] = field(default_factory=dict)
    # The newest version of each cutoff.
    newest: dict[datetime, Publication] = field(default_factory=dict)
    withdrawn_snapshots: set[str] = field(default_factory=set)
    snapshots_of_format_1: set[str] = field(default_factory=set)
    reopenings: list[records.Reopening] = field(default_factory=list)
    losses: list[records.Loss] = field(default_factory=list)
    erasures: list[records.Erasure] = field(default_factory=list)
    erasures_ended: int = 0
    erased_entities: list[ErasedEntities] = field(default_factory=list)
    # The highest numbers that the ids of deliveries, "d", and of rejections, "r", have had.
    last_ids: dict[str, int] = field(default_factory=lambda: {"d": 0, "r": 0})
    # The positions of the entries that took rows away.
    take_backs: list[int] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    corrections: list[int] = field(default_factory=list)
    # Deliveries and rejections by id, to their order of arrival.
    arrival_order: dict[str, int] = field(default_factory=dict)

    @property
    def position(self) -> int:
        return len(self.entries)

    def file(self, id: str) -> Delivery | Dump:
        """Find a delivery or a dump, whether or not it still counts."""
        known = (self.deliveries, self.withdrawn, self.dumps, self.withdrawn_dumps)
        return next(files[id] for files in known if id in files)

    def stands(self, id: str) -> bool:
        """Whether a delivery counts, or was replaced by deliveries that do."""
        waiting = [id]
        while waiting:
            if (each := waiting.pop()) not in self.deliveries:
                if not self.heirs.get(each):
                    return False
                waiting += self.heirs[each]
        return True

    def _apply(self, record: Record) -> None:
        if isinstance(record, Arrival):
            self.arrival_order[record.id] = len(self.arrival_order)
        if isinstance(record, Arrival | Dump):
            self._note_id(record.id)
        if isinstance(record, Delivery | Dump | records.ReadBy):
            self.read_by[record.source] = record.contract
        if isinstance(record, TAKE_BACKS) and getattr(record, "differs", True):
            self.take_backs += [] if self.position in self.take_backs[-1:] else [self.position]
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
                self.statements.append(record)
            case records.Coverage():
                self.coverage.append(record)
            case records.Overwrite():
                self.overwriting[record.delivery] = record.replaces
            case records.Addition():
                for id in record.replaces:
                    self.successors[id] = (*self.successors.get(id, ()), record.delivery)
            case records.Unended():
                self.confirmed_whole.add(record.delivery)
            case Reading():
                self._read_anew(record)
            case records.EmptyDays():
                self.empty_days.append((record.source, record.days))
            case Dump():
                self.dumps[record.id] = record
                self._note_dump(record, record)
            case records.Withdrawal() if record.delivery in self.dumps:
                self.withdrawn_dumps[record.delivery] = self.dumps.pop(record.delivery)
                self.heirs[record.delivery] = record.replaced_by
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
            case records.Erasure():
                self.erasures.append(record)
            case ErasedEntities():
                self.erased_entities.append(record)
            case ErasureEnd():
                self.erasures_ended = len(self.erasures)
            case records.Pruning():
                self.pruned[record.snapshot] = record
            case records.Restoration():
                del self.pruned[record.snapshot]
                self.layouts[record.snapshot] = record.manifest
            case records.Withdrawal():
                self.withdrawn[record.delivery] = self.deliveries.pop(record.delivery)
                self.heirs[record.delivery] = record.replaced_by
                self._note_change(self.withdrawn[record.delivery], record)
            case Retraction():
                if record.renews:
                    renewed = (record.source, record.renews)
                    self.retractions = [r for r in self.retractions if (r.source, r.event) != renewed]
                self.retractions_made += 1
                self.retractions.append(record.model_copy(update={"number": self.retractions_made}))
                self._note_event(record, record)
            case records.RetractedLines() | records.RetractedEvent():
                self._amend_retraction(record)
            case records.Reinstatement():
                self.retractions.remove(next(filter(record.undoes, self.retractions)))
                self._note_event(record.retraction, record)
            case records.Recount():
                delivery = self.deliveries[record.delivery] = self.deliveries[record.delivery].model_copy(
                    update={"skipped": record.skipped, "counted_span": record.counted_span}
                )
                if record.differs:
                    self._note_change(delivery, record, whole=True)
            case Publication():
                self.publications[record.snapshot] = self.newest[record.cutoff] = record

    def _note_id(self, name: str) -> None:
        if name[1:].isdecimal():
            self.last_ids[name[0]] = max(self.last_ids[name[0]], int(name[1:]))

    def _complete_format_1(self, entry: Entry) -> None:
        """Fill in what format 1 left unsaid, so that its decisions keep their effect."""
        self.last_of_format_1 = self.last_ids["d"]
        for record in entry.records:
            if isinstance(record, Publication):
                self.snapshots_of_format_1.add(record.snapshot)
                self.checked_through = max(record.cutoff, self.checked_through or record.cutoff)
            elif isinstance(record, records.Statement):
                own = tuple(r.id for r in entry.records if r.kind == "delivery" and r.source == record.source)
                self.statements[self.statements.index(record)] = record.model_copy(update={"deliveries": own})
            elif isinstance(record, records.Withdrawal) and not record.replaced_by:
                self.statements = [
                    each
                    if all(map(self.stands, each.deliveries))
                    else each.model_copy(update={"deliveries": ()})
                    for each in self.statements
                ]

    def _read_anew(self, reading: Reading) -> None:
        old, id = self.file(reading.delivery), reading.delivery
        landed = {"path": reading.path, "cells": reading.cells} if reading.cells else {}
        if isinstance(old, Dump):
            tables = {old.source: DumpedTable(rows=reading.events)}
            own = {"contract": reading.contract, "mask_key": reading.mask_key, "tables": tables}
            (self.dumps if id in self.dumps else self.withdrawn_dumps)[id] = old.model_copy(
                update=own | landed
            )
            if reading.differs and id in self.dumps:
                self._note_dump(old, reading)
            return
        # Rows are skipped by their place in the events' file.
        counts = {} if reading.events == old.events else {"skipped": None, "counted_span": reading.span}
        new = old.model_copy(update=reading.parsed | landed | counts)
        (self.deliveries if id in self.deliveries else self.withdrawn)[id] = new
        for each in (old, new) if reading.differs and id in self.deliveries else ():
            self._note_change(each, reading, whole=True)

    def _amend_retraction(self, record: records.RetractedLines | records.RetractedEvent) -> None:
        place = bisect_right(self.retractions, record.retraction, key=lambda each: each.number) - 1
        old = self.retractions[place]
        self.retractions[place] = old.model_copy(
            update={"lines": (*(old.lines or ()), *record.lines)}
            if isinstance(record, records.RetractedLines)
            else {name: getattr(record, name) for name in ("event_id", "occurred_at", "contract", "event")}
        )

    def _note_change(self, delivery: Delivery, record: Record, *, whole: bool = False) -> None:
        if span := delivery.span if whole else delivery.counted_span:
            what = (delivery.source, span.first, delivery.events, delivery.contract)
            self.changes.append(Change(self.position, *what, record, delivery.id))

    def _note_dump(self, dump: Dump, record: Record) -> None:
        self.changes.append(
            Change(self.position, dump.source, dump.as_of - TICK, None, dump.contract, record)
        )

    def _note_event(self, event: Retraction, record: Record) -> None:
        what = (event.source, event.occurred_at, event.event, event.contract)
        self.changes.append(
            Change(self.position, *what, record, event.lines[0].delivery if event.lines else "")
        )
