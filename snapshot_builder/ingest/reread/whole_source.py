"""Reading all of a source's deliveries again. If that changes what they mean, the operator decides."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from snapshot_builder.engine.event_log import all_rows, retracted_row
from snapshot_builder.engine.threads import in_parallel
from snapshot_builder.ingest.deduplicate.counting import Counting
from snapshot_builder.ingest.deduplicate.ledger import INDEX, UNDECLARED, rows_at
from snapshot_builder.ingest.deduplicate.taken_back import is_comparable
from snapshot_builder.ingest.land.staging import Incoming, Stager
from snapshot_builder.ingest.reread.one_file import FileReader, Finding
from snapshot_builder.ingest.retractions import lines_of_format_1, stored_event
from snapshot_builder.spec.errors import Rejected, command, counted
from snapshot_builder.store import records
from snapshot_builder.store.arrivals import Delivery, Dump
from snapshot_builder.store.history import History
from snapshot_builder.store.readings import read_otherwise
from snapshot_builder.store.records import Record

_MOST_SHOWN = 5


@dataclass
class Rereading:
    counting: Counting
    stager: Stager
    # The operator's reason for accepting today's reading, if they have given one.
    reason: str | None = None
    # By delivery, the files that were given again.
    given: Mapping[str, Incoming] = field(default_factory=dict)
    # Those of the deliveries that count.
    findings: list[Finding] = field(default_factory=list)

    def entry(self, history: History) -> list[Record]:
        """Return what makes the source's events those of today's contract, or raise if that needs a decision."""
        log = self.counting.log
        if not self.given and log.name not in read_otherwise(log.store, history, log.contract):
            return list(lines_of_format_1(self.counting, history))
        last = log.under(history.read_by[log.name])
        entry: list[Record] = [*lines_of_format_1(self.counting, history)]
        history, retracted = history.supposing(entry), defaultdict(list)
        for line in (line for each in history.retractions_of(log.name) for line in each.lines or ()):
            retracted[line.delivery].append(line)

        def read(file: Delivery | Dump) -> Finding:
            reader = FileReader(log, self.stager, last, file, retracted.get(file.id, ()))
            return reader.from_file(self.given[file.id]) if file.id in self.given else reader.from_store()

        # What was taken back is read too, if it can be, so that it is known when it comes again.
        files = [
            each
            for each in history.files_of(log.name)
            if isinstance(each, Dump) == (log.declared.kind == "dumps")
        ]
        findings = in_parallel(read, files)
        self.findings = [each for each in findings if history.counts(each.file.id)]
        if any(each.obstacles or (each.change and not self.reason) for each in self.findings):
            raise self._undecided(history)
        readings = [each.reading for each in findings if each.reading]
        later = history.supposing(readings)
        entry += [*readings, *self._retracted_events(later, {each.delivery for each in readings})]
        recounts = self._recounts(history, later) if log.declared.kind != "dumps" else []
        decision = [records.Reread(source=log.name, reason=self.reason)] if self.reason else []
        return [*decision, *entry, *recounts, records.ReadBy(source=log.name, contract=log.contract.digest)]

    def _retracted_events(
        self, history: History, read_anew: Collection[str]
    ) -> Iterator[records.RetractedEvent]:
        log, wanted = self.counting.log, list[tuple[records.Retraction, records.Line]]()
        for each in history.retractions_of(log.name):
            lines = each.lines or ()
            parts = {line.part for line in lines if history.counts(line.delivery)}
            if log.declared.kind != "changes" and not parts <= (log.declared.times.keys() or {None}):
                raise Rejected(
                    "retraction_lost",
                    f"Today's contract does not find the retracted event {each.event_id} among its line's times. "
                    f"Undo that edit, or run: {command('retract', each.event_id, '--undo')}",
                )
            candidates = lines[:1] if is_comparable(log, retracted_row(history, each)) else lines
            wanted += [(each, line) for line in candidates if line.delivery in read_anew][:1]
        if not wanted:
            return
        files = [all_rows(history.file(id)) for id in dict.fromkeys(line.delivery for _, line in wanted)]
        sql = rows_at(log, self.counting.database, files, [line for _, line in wanted])
        rows = self.counting.database.sql(sql).to_arrow_table()
        for at, row in enumerate(rows.to_pylist()):
            if all(row[name] is not None for name in (log.source.id, log.source.time) if name):
                old = wanted[row[INDEX]][0]
                yield records.RetractedEvent(
                    retraction=old.number, **stored_event(self.counting, rows.slice(at, 1), old.event_id)
                )

    def _recounts(self, before: History, history: History) -> list[records.Recount]:
        log = self.counting.log
        recounts, conflict = self.counting.recount(history)
        old, new = (
            {d.id: d.counted for d in each.deliveries_of(log.name)}
            for each in (before, history.supposing(recounts))
        )
        if conflict and (log.source.id or old != new):
            raise Rejected(
                "field_changed",
                f"Under today's contract the deliveries of {log.name} contradict each other, so nothing was changed. "
                f"{conflict.problem}\nUndo that edit, or take back what is wrong: "
                f"{command('retract', '--delivery', 'FILE')}",
            )
        if sum(old.values()) == sum(new.values()):
            return recounts
        if not (log.source.id or log.source.delivery):
            raise Rejected(
                "field_changed", f"Rows that {log.name} has skipped as repeats would count. {UNDECLARED}"
            )
        for each in self.findings:
            if (was := old[each.file.id]) != (now := new[each.file.id]):
                each.change = f"the number of its events that count was {was:,} and would be {now:,}"
        if not self.reason:
            raise self._undecided(before)
        return recounts

    def _undecided(self, history: History) -> Rejected:
        log = self.counting.log
        stuck = [each for each in self.findings if each.obstacles]
        found = stuck or [each for each in self.findings if each.change]
        verb = "cannot read" if stuck else "gives another meaning to"
        lines = [
            f"Today's contract {verb} {counted(len(found), 'stored file')} of {log.name}, so nothing was changed."
        ]
        for each in found[:_MOST_SHOWN]:
            lines += [
                f"  {each.file.name} ({each.file.id}): {what}"
                for what in each.obstacles or [str(each.change)]
            ]
        option = ["--source", log.name] if len(log.contract.sources) > 1 else []
        if not stuck:
            lines.append(
                f"If the contract is right for them too, run: {command('ingest', '--reread', *option)}"
            )
        elif any(each.needs_file for each in stuck):
            lines.append(
                "If the contract is right for them too, give the files again: "
                f"{command('ingest', 'FILES', '--reread', *option)}"
            )
        else:
            lines.append(
                "If they are wrong, take back the events or the files with stillframe retract. Or undo the edit."
            )
        if override := self._override(history, found):
            lines += [
                f"If only later files are written the new way, add this to the `overrides` of {log.name}:",
                "    overrides:",
                f"      - {json.dumps(override, ensure_ascii=False)}",
            ]
        details = {"source": log.name, "deliveries": [each.file.id for each in found], "override": override}
        return Rejected("field_changed", "\n".join(lines), details)

    def _override(self, history: History, found: Sequence[Finding]) -> dict[str, object]:
        """Return the override under which the stored files would be read as before, as far as there is one."""
        log = self.counting.log
        last, today = log.under(history.read_by[log.name]).declared, log.declared
        fields = {
            name: old.model_dump(mode="json", exclude_defaults=True)
            for name, old in last.fields.items()
            if (new := today.fields.get(name))
            and old != new
            and old.type == new.type
            and old.mask >= new.mask
        }
        lacks = sorted({name for each in found for name in each.lacks} - fields.keys())
        through = max((each.id for each in history.files_of(log.name)), key=lambda id: int(id[1:]))
        settings = {name: value for name, value in (("fields", fields), ("lacks", lacks)) if value}
        if last.splitting != today.splitting:
            return {
                "through": through,
                **settings,
                "splitting": last.splitting.model_dump(exclude_defaults=True),
            }
        return {"through": through, **settings} if settings else {}
