"""Deciding, against the journal, what becomes of each checked file of one source of events or changes."""

from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.engine import parquet
from snapshot_builder.engine.database import Database
from snapshot_builder.engine.event_log import LINE, OFFENDS, EventLog
from snapshot_builder.ingest.earlier_readings import EarlierReadings
from snapshot_builder.ingest.event_ids import Conflict, Count, IdLedger
from snapshot_builder.ingest.faults import FaultLog
from snapshot_builder.ingest.intent import Intent
from snapshot_builder.ingest.readers.batches import Fault
from snapshot_builder.ingest.resemblance import Neighbours, Resemblance
from snapshot_builder.ingest.settlement import Settler
from snapshot_builder.ingest.staging import Staged
from snapshot_builder.ingest.verdicts import Status, Verdict, record_rejections
from snapshot_builder.spec.errors import command, listing
from snapshot_builder.store.history import History
from snapshot_builder.store.records import Arrival, Delivery, Record, Rejection, Settlement

CONFLICT = "conflicting_event"
_DECISIONS = {"read_differently", "replaces_or_adds", "retracted_events"}


class Admission:
    def __init__(
        self,
        log: EventLog,
        database: Database,
        scratch: Path,
        history: History,
        intent: Intent,
        replaced: Sequence[Delivery],
    ) -> None:
        self._log = log
        self._database = database
        self._scratch = scratch
        self._history = history
        self._intent = intent
        self._resemblance = Resemblance(log, database)
        self._earlier = EarlierReadings(
            log, database, history.deliveries_of(log.name), history.retractions_of(log.name)
        )
        self._replaced = replaced
        self._read_before = {old.sha256 for old in replaced}
        just_now = {old.id for old in replaced}
        self._withdrawn = [
            g for g in history.withdrawn.values() if g.source == log.name and g.id not in just_now
        ]

    def judge(self, files: Sequence[Staged]) -> tuple[list[Record], list[Verdict]]:
        """Judge files in order. The history already lacks the deliveries that they replace."""
        verdicts: list[Verdict] = []
        live = Neighbours(self._history.deliveries_of(self._log.name))
        earliest_replaced = sorted(old.span.first for old in self._replaced if old.span)[:1]
        for staged in files:
            # Naming one file as a replacement vouches for all that is in it. A folder may hold old files too.
            vouched = staged.arrival.sha256 in self._read_before or (
                bool(self._intent.replaces) and len(files) == 1
            )
            verdicts.append(
                self._compare_files(staged, live.of(staged.arrival), [] if vouched else self._withdrawn)
            )
            verdicts[-1].touches += earliest_replaced
            if verdicts[-1].status == "accepted":
                live.add(staged.arrival)
        deliveries = self._deliveries([verdict for verdict in verdicts if verdict.status == "accepted"])
        rejections = list(record_rejections(verdicts, self._history))
        by_draft = {id(verdict.staged.arrival): verdict for verdict in verdicts}
        for verdict in verdicts:
            if verdict.status == "duplicate" and (twin := by_draft.get(id(verdict.record))):
                verdict.record, verdict.faults = twin.record, twin.faults
                verdict.status = "rejected" if twin.status == "rejected" else "duplicate"
        return [*deliveries, *rejections, *self._settle(verdicts)], verdicts

    def _is_same_change_log(self, twin: Arrival) -> bool:
        """Format 1 stored less of each change, which is no reason to refuse its file when it comes again."""
        then, now = (log.contract.sources[log.name] for log in (self._log.under(twin.contract), self._log))
        return now.kind == "changes" and then == now

    def _compare_files(
        self, staged: Staged, live: Sequence[Arrival], withdrawn: Sequence[Arrival]
    ) -> Verdict:
        has_ids, new, intent, compare = self._log.source.id, staged.arrival, self._intent, self._resemblance
        faults = FaultLog(self._log.source, parquet.draft_path(self._scratch, "csv"))

        def verdict(status: Status, record: Arrival) -> Verdict:
            return Verdict(staged, status, record, faults)

        def undecided(rule: str, others: Sequence[Arrival], mend: str) -> Verdict:
            faults.add([Fault(rule, None, None, None, mend)])
            return Verdict(
                staged, "rejected", new, faults, [other.span.first for other in others if other.span]
            )

        if twin := next((earlier for earlier in live if earlier.sha256 == new.sha256), None):
            # It was sound under the contract of its day, so only other sound values call for a decision.
            if staged.faults.counts or self._is_same_change_log(twin) or compare.same_rows(new, twin):
                return verdict("duplicate", twin)
            reread = command("ingest", staged.path, "--reread")
            mend = f"Today's contract reads it differently. To use that, run: {reread}"
            return undecided("read_differently", [twin], mend)
        for gone in withdrawn:
            if gone.sha256 == new.sha256 or (not staged.faults.counts and compare.same_rows(new, gone)):
                return verdict("retracted", gone)
        if staged.faults.counts:
            return Verdict(staged, "rejected", new, staged.faults)
        if twin := next(
            (earlier for earlier in live if not has_ids and compare.same_rows(new, earlier)), None
        ):
            return verdict("duplicate", twin)
        is_read_again = new.sha256 in self._read_before
        if not (has_ids or intent.adds or is_read_again):
            alike = [each for each in live if compare.overlap(new, each)]
            if alike := alike + [each for each in self._earlier.sharing_rows(new) if each not in alike]:
                return undecided("replaces_or_adds", alike, self._replace_or_add(staged, alike))
        if not (has_ids or intent.adds) and (
            repeating := [old for old in self._replaced if old.sha256 == new.sha256 and old.skipped]
        ):
            mend = (
                "Some of its rows repeat other events, which only their `id` showed, and would now count twice. Put "
                f"the `id` back, or remove those rows and run: {command('ingest', staged.path, *_replacing(repeating))}"
            )
            return undecided("replaces_or_adds", repeating, mend)
        if has_ids and not (intent.adds or is_read_again) and (ids := self._earlier.retracted_ids(new)):
            mend = (
                f"It holds {listing(ids)}, retracted when the contract read such rows in another way. Remove those "
                f"rows or, if they are corrected forms, run: {self._as_stated(staged, '--adds')}"
            )
            return undecided("retracted_events", [], mend)
        back = [gone for gone in withdrawn if compare.brings_back(new, gone, [*live, *self._replaced])]
        if back and (has_ids or not intent.adds):
            mend = (
                f"It holds events that were taken back with {listing(gone.name for gone in back)}. Remove those "
                f"rows or, to count them after all, run: {command('ingest', staged.path, *_replacing(back))}"
            )
            return undecided("retracted_events", back, mend)
        return verdict("accepted", new)

    def _replace_or_add(self, staged: Staged, alike: Sequence[Arrival]) -> str:
        return (
            f"Its events have no ids, and by its name, rows or times it may be a form of "
            f"{listing(earlier.name for earlier in alike)}. If it takes the place of all that is in there, run: "
            f"{self._as_stated(staged, *_replacing(alike))}\n"
            f"If its rows are further events, run: {self._as_stated(staged, '--adds')}"
        )

    def _as_stated(self, staged: Staged, *options: str) -> str:
        """Spell the command with further options, keeping what it already replaces."""
        stated = [word for name in self._intent.replaces for word in ("--replaces", name)]
        return command("ingest", staged.path, *stated, *options)

    def _deliveries(self, verdicts: Sequence[Verdict]) -> list[Delivery]:
        source, history = self._log.source, self._history
        results: Sequence[Count | Conflict] = [
            Count(None, verdict.staged.arrival.span) for verdict in verdicts
        ]
        if source.id:
            results = IdLedger(self._log, self._database, self._scratch).count(
                [(verdict.staged.arrival, verdict.staged.tally.ids_may_repeat) for verdict in verdicts],
                history.deliveries_of(self._log.name),
                history.retractions_of(self._log.name),
            )
        deliveries, numbers = [], count(history.next_delivery_number)
        for verdict, result in zip(verdicts, results, strict=True):
            arrival, days = verdict.staged.arrival, verdict.staged.tally.days
            if isinstance(result, Count):
                numbered = dict(arrival) | {"id": f"d{next(numbers)}"}
                deliveries.append(
                    Delivery(**numbered, events_by_day=dict(sorted(days.items())), **result._asdict())
                )
                verdict.record = deliveries[-1]
                continue
            rows = {name: result.rows[name].cast(pa.string()) for name in source.fields}
            verdict.faults.add_rows(CONFLICT, source.id, result.mend, result.rows[LINE], rows)
            verdict.status, verdict.record = "rejected", self._with_offenders(arrival, result.rows[LINE])
            verdict.touches.append(result.span.first)
        return deliveries

    def _with_offenders(self, arrival: Arrival, lines: pa.ChunkedArray) -> Arrival:
        objects = self._log.store.objects
        table = parquet.read_table(objects, arrival.events).drop_columns(OFFENDS)
        table = table.append_column(OFFENDS, pc.is_in(table[LINE], lines.combine_chunks()))
        return arrival.model_copy(update={"events": parquet.store_table(objects, self._scratch, table, [])})

    def _settle(self, verdicts: Sequence[Verdict]) -> Iterator[Settlement]:
        history, name = self._history, self._log.name
        # For each open rejection, the index of the first file of this ingest that comes after it.
        waiting = {r.id: (r, 0) for r in history.open_rejections.values() if r.source == name}
        for index, verdict in enumerate(verdicts):
            if isinstance(verdict.record, Rejection) and verdict.record.id not in history.dismissed:
                waiting[verdict.record.id] = (verdict.record, index + 1)
        for rejection, start in waiting.values():
            after = [v for v in verdicts[start:] if _may_answer(v, rejection, refused_just_now=start > 0)]
            # Where the operator was asked to decide, another file is no answer unless it comes with a decision.
            if rejection.rules.keys() & _DECISIONS and not (self._intent.replacing or self._intent.adds):
                after = [verdict for verdict in after if verdict.staged.arrival.sha256 == rejection.sha256]
            if not after:
                continue
            earlier, later = (
                [v.staged.arrival for v in verdicts[:start] if v.status == "accepted"],
                list[Arrival](),
            )
            for delivery in history.deliveries_of(name):
                (later if history.came_after(delivery, rejection) else earlier).append(delivery)
            now = [(verdict.staged.path, verdict.staged.arrival) for verdict in after]
            if Settler(self._log, self._database, rejection).is_settled(now, later, earlier):
                after[-1].settles.append(rejection)
                yield Settlement(rejection=rejection.id)


def _may_answer(verdict: Verdict, rejection: Rejection, *, refused_just_now: bool) -> bool:
    if verdict.staged.arrival.sha256 == rejection.sha256 and verdict.status == "duplicate":
        return not verdict.staged.faults.counts
    if verdict.status != "duplicate":
        return verdict.status == "accepted"
    if refused_just_now or verdict.staged.faults.counts:
        return False
    # An old file that comes again says nothing about a correction, unless it was put back in its place.
    is_correction = CONFLICT in rejection.rules or not rejection.id_range
    return not is_correction or verdict.staged.arrival.name == rejection.name


def _replacing(deliveries: Sequence[Arrival]) -> list[str]:
    return [word for delivery in deliveries for word in ("--replaces", delivery.id or delivery.name)]
