"""The state that the journal's entries add up to."""

import copy
from bisect import bisect_right
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import NamedTuple

from snapshot_builder.spec.manifest import StoredFile
from snapshot_builder.store import records
from snapshot_builder.store.amendments import amended
from snapshot_builder.store.arrivals import Arrival, Delivery, Dump, DumpedTable, Reading, Rejection
from snapshot_builder.store.erasures import ErasedEntities, ErasureEnd
from snapshot_builder.store.records import Entry, Publication, Record, Retraction

# A dump as of a time holds what happened before it, and so affects a cutoff at that very time.
TICK = timedelta(microseconds=1)
_TAKE_BACKS = (records.Withdrawal, Retraction, Reading, records.Recount)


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
        entries = list(entries)
        if not any(isinstance(entry.records[0], records.Erasure) for entry in entries):
            return self.with_amended(entries, digests)
        return History().with_amended(
            amended([*self.entries, *entries], self.position), [*self.digests, *digests]
        )

    def with_amended(self, entries: Iterable[Entry], digests: Iterable[str] = ()) -> "History":
        """Go on with entries of another history, to which its erasures have been applied."""
        later = History(**{name: copy.copy(value) for name, value in vars(self).items()})
        later.digests += digests
        for entry in entries:
            later.entries.append(entry)
            for record in entry.records:
                later._apply(record)
            if entry.format == 1:
                later._complete_format_1(entry)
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
        return History().with_amended(self.entries[:position], self.digests[:position])

    def deliveries_of(self, source: str) -> list[Delivery]:
        return [delivery for delivery in self.deliveries.values() if delivery.source == source]

    def file(self, id: str) -> Delivery | Dump:
        """Find a delivery or a dump, whether or not it still counts."""
        known = (self.deliveries, self.withdrawn, self.dumps, self.withdrawn_dumps)
        return next(files[id] for files in known if id in files)

    def files_of(self, source: str) -> list[Delivery | Dump]:
        """List a source's delivered files, those that no longer count first."""
        known = (self.withdrawn, self.withdrawn_dumps, self.deliveries, self.dumps)
        return [each for files in known for each in files.values() if each.source == source and each.sha256]

    def counts(self, id: str) -> bool:
        return id in self.deliveries or id in self.dumps

    def stands(self, id: str) -> bool:
        """Whether a delivery counts, or was replaced by deliveries that do."""
        waiting = [id]
        while waiting:
            if (each := waiting.pop()) not in self.deliveries:
                if not self.heirs.get(each):
                    return False
                waiting += self.heirs[each]
        return True

    def stated_through(self, source: str) -> datetime | None:
        own = sorted((s for s in self.statements if s.source == source), key=lambda s: s.complete_through)
        return next((s.complete_through for s in reversed(own) if all(map(self.stands, s.deliveries))), None)

    def retractions_of(self, source: str) -> list[Retraction]:
        return [retraction for retraction in self.retractions if retraction.source == source]

    def deliveries_before(self, source: str, cutoff: datetime) -> list[Delivery]:
        """List the deliveries that have a counted event before the cutoff."""
        return [d for d in self.deliveries_of(source) if d.counted_span and d.counted_span.first < cutoff]

    def changes_affecting(
        self, cutoff: datetime, *, since: int, with_history: Collection[str] = ()
    ) -> list[Change]:
        """For a source `with_history`, the cutoff rests on the first dump from then on."""
        later = self.changes[bisect_right(self.changes, since, key=lambda change: change.position) :]
        firsts = {source: self.dump_from(source, cutoff) for source in with_history if later}

        def affects(change: Change) -> bool:
            if first := firsts.get(change.source):
                return cutoff <= change.earliest + TICK <= first.as_of
            if change.earliest >= cutoff:
                return change.source in firsts
            return not self._dumped_since(change.source, change.earliest, cutoff)

        return list(filter(affects, later))

    def dump_from(self, source: str, cutoff: datetime) -> Dump | None:
        """Return the first dump as of the cutoff or after it."""
        later = (dump for dump in self.dumps.values() if dump.source == source and dump.as_of >= cutoff)
        return min(later, key=lambda dump: dump.as_of, default=None)

    def dump_at(self, source: str, cutoff: datetime) -> Dump | None:
        """Return the latest dump as of the cutoff or before it."""
        earlier = (dump for dump in self.dumps.values() if dump.source == source and dump.as_of <= cutoff)
        return max(earlier, key=lambda dump: dump.as_of, default=None)

    def dump_parts(self, source: str, cutoff: datetime) -> list[Dump]:
        """List the files of the dump that `dump_at` finds."""
        last = self.dump_at(source, cutoff)
        return [d for d in self.dumps.values() if last and (d.source, d.as_of) == (source, last.as_of)]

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
        return bool(self._changes_since(publication))

    def has_lost_rows(self, publication: Publication) -> bool:
        """Whether rows that a snapshot was built from have been retracted or replaced."""
        return any(isinstance(change.record, _TAKE_BACKS) for change in self._changes_since(publication))

    def _changes_since(self, publication: Publication) -> list[Change]:
        return self.changes_affecting(
            publication.cutoff, since=publication.journal_position, with_history=publication.with_history
        )

    def take_backs_since(self, position: int) -> list[int]:
        return self.take_backs[bisect_right(self.take_backs, position) :]

    def in_use(self, cutoff: datetime) -> Publication | None:
        """Return a cutoff's newest version that was not withdrawn."""
        if (newest := self.newest.get(cutoff)) is None or newest.snapshot not in self.withdrawn_snapshots:
            return newest
        kept = (
            each for each in self.versions_of(cutoff)[::-1] if each.snapshot not in self.withdrawn_snapshots
        )
        return next(kept, None)

    def rejections_blocking(self, cutoff: datetime, with_history: Collection[str] = ()) -> list[Rejection]:
        def blocks(rejection: Rejection) -> bool:
            source, after = rejection.source, rejection.blocks_after
            # Any later dump will do for winding back, unless the refused file is a part or a correction of it.
            if source in with_history and rejection.as_of and (first := self.dump_from(source, cutoff)):
                return rejection.as_of == first.as_of
            return (after is None or after < cutoff) and not self._dumped_since(source, after, cutoff)

        return list(filter(blocks, self.open_rejections.values()))

    def versions_of(self, cutoff: datetime) -> list[Publication]:
        """List the snapshots of a cutoff, oldest first."""
        return [publication for publication in self.publications.values() if publication.cutoff == cutoff]

    def _apply(self, record: Record) -> None:
        if isinstance(record, Arrival):
            self.arrival_order[record.id] = len(self.arrival_order)
        if isinstance(record, Arrival | Dump):
            self._note_id(record.id)
        if isinstance(record, Delivery | Dump | records.ReadBy):
            self.read_by[record.source] = record.contract
        if isinstance(record, _TAKE_BACKS) and getattr(record, "differs", True):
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
