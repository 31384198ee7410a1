"""Deciding, against the journal, what becomes of each landed file of one source of events or changes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.engine import parquet
from snapshot_builder.engine.event_log import LINE, OFFENDS, EventFile, all_rows, counted_rows, retracted_row
from snapshot_builder.ingest.cut_short import refuse_unended
from snapshot_builder.ingest.deduplicate import appended, ids, partitions, taken_back
from snapshot_builder.ingest.deduplicate.counting import Count, Counting
from snapshot_builder.ingest.deduplicate.ledger import UNDECLARED, Conflict
from snapshot_builder.ingest.deduplicate.same_bytes import SameBytes
from snapshot_builder.ingest.intent import Intent, checked_reason, replacing
from snapshot_builder.ingest.land.staging import Staged
from snapshot_builder.ingest.settlement import Settler
from snapshot_builder.ingest.verdicts import Verdict, record_rejections
from snapshot_builder.spec.errors import command, listing
from snapshot_builder.store import records
from snapshot_builder.store.arrivals import Arrival, Delivery, Rejection
from snapshot_builder.store.history import History
from snapshot_builder.store.records import Line, Record

_QUESTIONS = {"retracted_events", "repeats_rows"}


@dataclass(frozen=True)
class Admission:
    counting: Counting
    # It already lacks the deliveries that are replaced whole.
    history: History
    intent: Intent
    # The deliveries that the operator has named.
    replaced: Sequence[Delivery]

    def judge(self, files: Sequence[Staged]) -> tuple[list[Record], list[Verdict]]:
        log, verdicts = self.counting.log, list(self._by_bytes(files))

        def accepted() -> list[Verdict]:
            return [verdict for verdict in verdicts if verdict.status == "accepted"]

        refuse_unended(accepted(), log.name, log.declared, self.history, self.intent)
        self._refuse_undeclared(accepted())
        self._refuse_versions(accepted())
        self._refuse_taken_back(accepted())
        entry = self._deliver(accepted())
        for verdict in verdicts:
            verdict.touches += [old.span.first for old in self.replaced if old.span]
        by_draft = {id(verdict.staged.arrival): verdict for verdict in verdicts}
        copies = [
            (v, by_draft[id(v.record)])
            for v in verdicts
            if v.status == "duplicate" and id(v.record) in by_draft
        ]
        entry += record_rejections(verdicts, self.history, log.declared)
        for copy, first in copies:
            copy.record, copy.faults = first.record, first.faults
            copy.status = "duplicate" if first.status == "accepted" else first.status
        return [*entry, *self._settle(verdicts)], verdicts

    def _by_bytes(self, files: Sequence[Staged]) -> Iterator[Verdict]:
        log, history = self.counting.log, self.history
        named = {old.id for old in self.replaced}
        # Naming one file as a replacement vouches for it. A folder may hold old files too.
        is_vouched = bool(named) and len(files) == 1
        earlier = [
            each
            for each in history.files_of(log.name)
            if isinstance(each, Delivery)
            and each.id not in named
            and not (is_vouched and (log.source.partition or not history.counts(each.id)))
        ]
        known = SameBytes[Arrival](log.declared, earlier)
        for staged in files:
            if twin := known.last(staged.arrival.sha256, str(staged.arrival.path)):
                is_gone = twin.id in history.withdrawn
                yield Verdict(staged, "retracted" if is_gone else "duplicate", twin, staged.faults.emptied())
            elif staged.faults.counts:
                yield Verdict(staged, "rejected", staged.arrival, staged.faults)
            else:
                known.add(staged.arrival)
                yield Verdict(staged, "accepted", staged.arrival, staged.faults.emptied())

    def _refuse_undeclared(self, new: Sequence[Verdict]) -> None:
        log = self.counting.log
        if log.source.id or log.source.delivery or self.intent.adds or self.replaced:
            return
        starts = [each.span.first for each in self.history.deliveries_of(log.name) if each.span]
        filled = [verdict for verdict in new if verdict.staged.arrival.span]
        for verdict in filled if starts else filled[1:]:
            verdict.refuse(
                "undeclared_delivery", f"It is not the first file. {UNDECLARED}\nThen ingest it again."
            )
            verdict.touches += [min(starts)] if starts else []

    def _refuse_versions(self, new: Sequence[Verdict]) -> None:
        log, intent = self.counting.log, self.intent
        if log.source.id or log.source.partition or intent.adds:
            return
        arrivals, live = [verdict.staged.arrival for verdict in new], self.history.deliveries_of(log.name)
        for index, old in appended.earlier_versions(log, self.counting.database, arrivals, live):
            path = new[index].staged.path
            new[index].touches += [old.span.first] if old.span else []
            new[index].refuse(
                "repeats_rows",
                f"It has rows of {old.name} ({old.id}), which had the same path, and they would count twice. "
                f"If it is a new version of that file, run: {intent.command(path, '--replaces', old.id)}\n"
                f"If all its rows are further ones, run: {intent.command(path, '--adds')}",
            )

    def _refuse_taken_back(self, new: Sequence[Verdict]) -> None:
        log, history, intent = self.counting.log, self.history, self.intent
        if not new or not (log.source.id or log.source.partition):
            return
        arrivals, named = [verdict.staged.arrival for verdict in new], {old.id for old in self.replaced}
        files = [
            all_rows(each)
            for each in history.withdrawn.values()
            if each.source == log.name and each.id not in named and not (named and len(new) == 1)
            if not taken_back.is_comparable(log, all_rows(each)) or _meets(each, arrivals)
        ]
        events = [retracted_row(history, each) for each in history.retractions_of(log.name)]
        # Where its id and all its fields can be compared, a repeat of a retracted event is simply skipped.
        unclear = [
            e for e in events if not (intent.adds or (log.source.id and taken_back.is_comparable(log, e)))
        ]
        if not (files or unclear):
            return
        known = [
            *map(counted_rows, [*history.deliveries_of(log.name), *self.replaced]),
            *(events if log.source.id else ()),
        ]
        known = list(filter(log.can_read, known))
        for index, gone, is_whole in taken_back.returns(
            log, self.counting.database, arrivals, files + unclear, known
        ):
            if (verdict := new[index]).status == "retracted":
                continue
            if gone in unclear:
                mend = f"It may repeat {gone.label}. Remove that row or, if it is a corrected form, run: "
                verdict.refuse("retracted_events", mend + intent.command(verdict.staged.path, "--adds"))
            elif is_whole:
                verdict.status, verdict.record = "retracted", history.withdrawn[gone.delivery[0]]
            else:
                verdict.refuse(
                    "retracted_events",
                    f"It holds events that were taken back with {gone.label}. Remove those rows or, to count them "
                    f"after all, run: {intent.command(verdict.staged.path, *_replacing([gone]))}",
                )

    def _deliver(self, new: Sequence[Verdict]) -> list[Record]:
        history, entry, numbers = self.history, list[Record](), count(self.history.next_delivery_number)
        results = self.counting.of_new_files(
            history,
            [v.staged.arrival for v in new],
            [v.staged.tally.ids_may_repeat for v in new],
            self.replaced,
        )
        partly = tuple(old.id for old in self.replaced if history.counts(old.id))
        for verdict, result in zip(new, results, strict=True):
            if not isinstance(result, Count):
                self._refuse_conflict(verdict, result)
                continue
            id = f"d{next(numbers)}"
            counts = {"id": id, "skipped": result.skipped, "counted_span": result.counted_span}
            verdict.record = Delivery(**dict(verdict.staged.arrival) | counts)
            entry.append(verdict.record)
            entry += [
                records.RetractedLines(retraction=number, lines=tuple(Line(id, *each) for each in lines))
                for number, lines in result.retracted.items()
            ]
            if partly:
                entry.append(
                    records.Overwrite(delivery=id, replaces=partly, reason=checked_reason(self.intent.reason))
                )
        return entry + self.counting.recount(history.supposing(entry))[0] if partly and entry else entry

    def _refuse_conflict(self, verdict: Verdict, conflict: Conflict) -> None:
        source, path, others = self.counting.log.source, verdict.staged.path, conflict.others
        is_earlier = bool(others) and all(each.delivery[0] for each in others)
        mend = [conflict.problem]
        if conflict.could_replace and others:
            what = "corrects" if source.id else "is right about those partitions, and not"
            first = "" if is_earlier else "ingest that one, and then "
            again = self.intent.command(path, *_replacing(others))
            mend.append(f"If it {what} {listing(each.label for each in others)}, {first}run: {again}")
        verdict.touches.append(conflict.span.first)
        if conflict.rows is None:
            new = [all_rows(verdict.staged.arrival)]
            for old in others if is_earlier else ():
                if kept := partitions.partitions_beside(
                    self.counting.log, self.counting.database, [old], new
                ):
                    mend.append(
                        f"{old.label} then keeps {kept}. If those rows are wrong too, as when dates were corrected, "
                        f"first run: {command('retract', '--delivery', old.delivery[0])}"
                    )
            verdict.refuse(conflict.rule, "\n".join(mend))
            return
        retraction = command("retract", conflict.event_id)
        mend.append(
            f"Correct this file{f' or, if the earlier event is wrong, first run: {retraction}' if is_earlier else '.'}"
        )
        rows = {name: conflict.rows[name].cast(pa.string()) for name in source.fields}
        verdict.faults.add_rows(conflict.rule, str(source.id), "\n".join(mend), conflict.rows[LINE], rows)
        objects = self.counting.log.store.objects
        table = parquet.read_table(objects, verdict.staged.arrival.events).drop_columns(OFFENDS)
        table = table.append_column(OFFENDS, pc.is_in(table[LINE], conflict.rows[LINE].combine_chunks()))
        marked = {"events": parquet.store_table(objects, self.counting.scratch, table, [])}
        verdict.status, verdict.record = "rejected", verdict.staged.arrival.model_copy(update=marked)

    def _settle(self, verdicts: Sequence[Verdict]) -> Iterator[records.Settlement]:
        history, log = self.history, self.counting.log
        answers = [(index, v) for index, v in enumerate(verdicts) if v.status in ("accepted", "duplicate")]
        # For each open rejection, the index of the first file of this ingest that comes after it.
        waiting = {r.id: (r, 0) for r in history.open_rejections.values() if r.source == log.name}
        for index, verdict in enumerate(verdicts):
            if isinstance(verdict.record, Rejection) and verdict.record.id not in history.dismissed:
                waiting[verdict.record.id] = (verdict.record, index + 1)
        by_bytes = {verdict.staged.arrival.sha256: verdict for _, verdict in answers if not log.declared.path}
        for rejection, start in waiting.values():
            if not start and (same := by_bytes.get(rejection.sha256)):
                after = [same]
            else:
                after = [
                    v
                    for index, v in answers
                    if index >= start and self._may_answer(v, rejection, bool(start))
                ]
                if not after:
                    continue
                earlier = [
                    v.staged.arrival for index, v in answers if index < start and v.status == "accepted"
                ]
                later, order = list[Arrival](), history.arrival_order
                # A refusal that is not recorded yet comes last.
                refused_at = order.get(rejection.id, len(order))
                for delivery in history.deliveries_of(log.name):
                    (later if order[delivery.id] > refused_at else earlier).append(delivery)
                now = [(verdict.staged.path, verdict.staged.arrival) for verdict in after]
                if not Settler(log, self.counting.database, rejection).is_settled(now, later, earlier):
                    continue
            after[-1].settles.append(rejection)
            yield records.Settlement(rejection=rejection.id)

    def _may_answer(self, verdict: Verdict, rejection: Rejection, is_just_refused: bool) -> bool:
        if verdict.staged.arrival.sha256 == rejection.sha256:
            return True
        if verdict.status == "accepted":
            # Where the operator was asked to decide, another file is no answer unless it comes with a decision.
            return not rejection.rules.keys() & _QUESTIONS or bool(self.replaced) or self.intent.adds
        # An old file that comes again says nothing about a correction, unless it was put back in its place.
        is_correction = ids.CONFLICT in rejection.rules or not rejection.id_range
        return not is_just_refused and (not is_correction or verdict.staged.arrival.name == rejection.name)


def _meets(gone: Delivery, new: Sequence[Arrival]) -> bool:
    return any(each.span and gone.span and each.span.overlaps(gone.span) for each in new)


def _replacing(files: Sequence[EventFile]) -> list[str]:
    return replacing(file.delivery[0] or file.label for file in files)
