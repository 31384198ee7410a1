"""The store as of one journal position, and the questions that are asked of it."""

import copy
from bisect import bisect_right
from collections.abc import Collection, Iterable
from datetime import datetime

from snapshot_builder.store import records
from snapshot_builder.store.amendments import amended
from snapshot_builder.store.arrivals import Delivery, Dump, Rejection
from snapshot_builder.store.journal_state import TAKE_BACKS, TICK, Change, JournalState
from snapshot_builder.store.records import Entry, Publication, Record, Retraction

__all__ = ["TICK", "Change", "History"]


class History(JournalState):
    """Treat it as read-only; `after` gives the next one."""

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

    def files_of(self, source: str) -> list[Delivery | Dump]:
        """List a source's delivered files, those that no longer count first."""
        known = (self.withdrawn, self.withdrawn_dumps, self.deliveries, self.dumps)
        return [each for files in known for each in files.values() if each.source == source and each.sha256]

    def counts(self, id: str) -> bool:
        return id in self.deliveries or id in self.dumps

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
        return any(isinstance(change.record, TAKE_BACKS) for change in self._changes_since(publication))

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
