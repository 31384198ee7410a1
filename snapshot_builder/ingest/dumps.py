"""Admitting dumps: a source has at most one for any time, in one file or several."""

import re
import time as clock
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from snapshot_builder.engine.database import Database, column_list, one_row
from snapshot_builder.engine.event_log import EventLog, all_rows
from snapshot_builder.ingest.cut_short import refuse_unended
from snapshot_builder.ingest.dump_parts import refuse_remnants
from snapshot_builder.ingest.emptied_tables import confirm_emptied
from snapshot_builder.ingest.intent import Intent, replacing, require_past
from snapshot_builder.ingest.land.staging import Staged
from snapshot_builder.ingest.misdated_dumps import refuse_misdated_files, settled_by_true_time
from snapshot_builder.ingest.verdicts import Status, Verdict, record_rejections
from snapshot_builder.spec import paths, time
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Invalid, Rejected, listing
from snapshot_builder.store.arrivals import Dump, DumpedTable, Rejection
from snapshot_builder.store.history import History
from snapshot_builder.store.records import Record, Settlement

_PART = re.compile(r"(?<![a-z])part[-_. ]?[0-9]", re.IGNORECASE)


def stated_time(contract: Contract, source: str, path: str, intent: Intent) -> datetime | None:
    """Return the time that a dump is as of. Only a database may have none: it is as of when it is read."""
    # Its name comes before a time for everything, or an old file would pass for today's.
    found = intent.as_of or time_by_name(contract, source, path) or intent.complete_through
    if not found and (not contract.sources[source].is_database or contract.sources[source].dated_by_name):
        raise Invalid(
            "no_dump_time",
            f"Say when {path.rpartition('/')[2]} was taken: ingest it with --as-of TIME (`now` for a fresh export), "
            "or set the source's `dated_by_name` and put one date in the name of the file or its folder.",
        )
    return found


def time_by_name(contract: Contract, source: str, path: str) -> datetime | None:
    if contract.sources[source].dated_by_name == "end" and (period := paths.period_in(path)):
        require_past(time.start_of_day(period[0], contract.time_zone))
        # The file of a period that is still running holds what there is so far.
        return min(time.start_of_day(period[1], contract.time_zone), time.now().replace(microsecond=0))
    day = paths.date_in(path) if contract.sources[source].dated_by_name else None
    return require_past(contract.cutoff_on(day)) if day else None


def free_second(sources: Collection[str], history: History) -> datetime:
    """Return the present time, once no dump has it. Cutoffs are whole seconds, and two states cannot share one."""
    second = time.now().replace(microsecond=0)
    if any(dump.as_of == second and dump.source in sources for dump in history.dumps.values()):
        clock.sleep(1 - time.now().microsecond / 1e6)
    return time.now().replace(microsecond=0)


@dataclass(frozen=True)
class DumpAdmission:
    contract: Contract
    intent: Intent
    # The dumps that are replaced. A history that is passed in already lacks them.
    replaced: Sequence[Dump]

    def admit(
        self,
        draft: Dump,
        shown_as: object,
        history: History,
        is_same: Callable[[Dump], bool],
        *,
        is_part: bool = False,
        joins: bool = False,
        has_rows_beside: bool = False,
    ) -> tuple[list[Record], Status, Dump]:
        """Return the records for a dump, its status, and what the journal knows it as."""
        parts = [each for each in history.dump_parts(draft.source, draft.as_of) if each.as_of == draft.as_of]
        if twin := next(filter(is_same, parts), None):
            return [], "duplicate", twin
        withdrawn = (each for each in history.withdrawn_dumps.values() if each.source == draft.source)
        if not self.intent.replaces and (gone := next(filter(is_same, withdrawn), None)):
            return [], "retracted", gone
        waiting = [
            r for r in history.open_rejections.values() if (r.source, r.as_of) == (draft.source, draft.as_of)
        ]
        joins |= any(r.is_part and _is_its_file(r, draft) for r in waiting)
        joins |= any(old.as_of == draft.as_of for old in self.replaced)
        former = next((each for each in parts if draft.path and each.path == draft.path), None)
        if parts and not self.intent.adds and (former or not joins):
            raise self._another_dump(draft, parts, former, shown_as, is_part)
        dump = draft.model_copy(update={"id": f"d{history.next_delivery_number}"})
        settled = [
            Settlement(rejection=r.id) for r in waiting if _is_its_file(r, dump) or not (parts or r.is_part)
        ]
        settled += settled_by_true_time(dump, history)
        is_filled = has_rows_beside or any(each.events.rows for each in parts)
        confirmed = (
            []
            if is_filled
            else confirm_emptied(dump, shown_as, self.contract, self.intent, history, self.replaced)
        )
        return [*settled, dump, *confirmed], "accepted", dump

    def judge(
        self, files: Sequence[Staged], log: EventLog, database: Database, history: History
    ) -> tuple[list[Record], list[Verdict]]:
        verdicts = [
            Verdict(
                staged,
                "rejected" if staged.faults.counts else "accepted",
                staged.arrival,
                staged.faults,
                as_of=stated_time(self.contract, log.name, str(staged.arrival.path), self.intent),
            )
            for staged in files
        ]
        self._require_one_date(files, log)
        known = {each.sha256 for each in history.files_of(log.name)}
        new = [v for v in verdicts if v.status == "accepted" and v.staged.arrival.sha256 not in known]
        refuse_unended(new, log.name, log.declared, history, self.intent)
        refuse_misdated_files(verdicts, log, database, history)
        refuse_remnants(verdicts, log.name, log.declared, history, self.intent, self.replaced)
        sizes = Counter(v.as_of for v in verdicts if self._is_part(v.staged.arrival.path or "", log))
        filled = {v.as_of for v in verdicts if v.staged.arrival.events.rows}
        entry, earlier = list[Record](), {*history.dumps, *(old.id for old in self.replaced)}
        # Oldest first, so that each is compared with the dump before it however the files were named.
        for verdict in sorted(verdicts, key=lambda verdict: str(verdict.as_of)):
            arrival, as_of = verdict.staged.arrival, verdict.as_of
            assert as_of, "Only a database may lack a time."
            is_part = sizes[as_of] > 1 and self._is_part(arrival.path or "", log)
            begun = [
                each for each in (*history.dump_parts(log.name, as_of), *self.replaced) if each.as_of == as_of
            ]
            # Parts that come together make a dump. One that is there already takes more only if that is declared.
            verdict.is_part = is_part and all(each.id not in earlier for each in begun)
            own = {
                name: getattr(arrival, name)
                for name in Dump.model_fields.keys() & type(arrival).model_fields.keys()
            }
            draft = Dump(**own, as_of=as_of, tables={log.name: DumpedTable(rows=arrival.events)})
            is_same = _Sameness(log, database, history, draft, is_part, not self.intent.as_of)
            is_known = any(
                each.sha256 == draft.sha256 and is_same(each)
                for each in history.files_of(log.name)
                if isinstance(each, Dump)
            )
            records: list[Record] = []
            if verdict.status == "accepted" or (is_known and not self.intent.replaces):
                try:
                    records, verdict.status, verdict.record = self.admit(
                        draft,
                        verdict.staged.path,
                        history,
                        is_same,
                        is_part=is_part,
                        joins=verdict.is_part or log.declared.delivery == "append",
                        has_rows_beside=is_part and as_of in filled,
                    )
                except Rejected as error:
                    verdict.refuse(error.code, error.message)
            records += record_rejections([verdict], history, log.declared)
            entry, history = entry + records, history.supposing(records)
        return entry, verdicts

    def _require_one_date(self, files: Sequence[Staged], log: EventLog) -> None:
        """Under one --as-of, the dumps of several days would pass for the parts of one."""
        days = {paths.period_in(staged.arrival.path or "") for staged in files} - {None}
        if self.intent.as_of and log.declared.dated_by_name and len(days) > 1:
            raise Invalid(
                "several_dumps",
                f"The names of the files of {log.name} say that they are dumps of {len(days):,} different times. "
                "To keep those times, give --complete-through in place of --as-of.",
            )

    def _is_part(self, path: str, log: EventLog) -> bool:
        """Two names with one date may be versions of a dump, unless something says that they are its parts."""
        name = path.rpartition("/")[2]
        is_named_for_its_time = not self.intent.as_of and time_by_name(self.contract, log.name, name)
        return bool(
            not is_named_for_its_time or _PART.search(name) or log.declared.delivery or log.declared.path
        )

    def _another_dump(
        self, draft: Dump, parts: Sequence[Dump], former: Dump | None, shown_as: object, is_part: bool
    ) -> Rejected:
        """`former` is the part that had the file's path."""
        stamp, again = time.utc_text(draft.as_of), self.intent.command
        dated = [] if self.intent.as_of else ["--as-of", stamp]
        whole, mends = [*dated, *replacing(each.id for each in parts)], []
        if former and parts[1:]:
            mends.append(
                f"If it corrects that one part, run: {again(shown_as, *dated, '--replaces', former.id)}"
            )
        mends.append(
            "If it was taken at another time, state that one. "
            + (
                f"If it belongs to a new dump, give all of that: {again('FILES', *whole)}"
                if is_part or mends
                else f"If this is the whole dump, run: {again(shown_as, *whole)}"
            )
        )
        if draft.sha256:
            mends.append(f"If it is a further part, run: {again(shown_as, *dated, '--adds')}")
        if parts[1:] and not former:
            mends.append("If it corrects one part, give --replaces with that part alone.")
        names = listing(f"{each.name} ({each.id})" for each in parts)
        problem = f"The source {draft.source} already has a different dump as of {stamp}: {names}."
        return Rejected("another_dump", "\n".join([problem, *mends]))


@dataclass(frozen=True)
class _Sameness:
    """Says whether an earlier dump's file is a new one again."""

    log: EventLog
    database: Database
    history: History
    new: Dump
    is_part: bool
    may_be_dated_by_name: bool

    def __call__(self, earlier: Dump) -> bool:
        log, new = self.log, self.new
        places = [log.declared.place_of(each.path) for each in (earlier, new)]
        if earlier.sha256 == new.sha256 and (earlier.path is None or places[0] == places[1]):
            # An edit of the contract can change the time that a name stands for.
            day = (
                paths.date_in(str(new.path))
                if self.may_be_dated_by_name and log.declared.dated_by_name
                else None
            )
            is_gone = earlier.id in self.history.withdrawn_dumps
            return earlier.as_of == new.as_of or bool(
                is_gone and day and day == paths.date_in(earlier.path or earlier.name)
            )
        if (
            self.is_part
            or not earlier.sha256
            or (earlier.as_of, earlier.events.rows) != (new.as_of, new.events.rows)
        ):
            return False
        sides = [all_rows(each) for each in (new, earlier)]
        if not log.can_read(sides[1]):
            return False
        selects = (f"SELECT {column_list(log.source.fields)} FROM ({log.select([each])})" for each in sides)
        return bool(one_row(self.database, f"SELECT NOT EXISTS ({' EXCEPT ALL '.join(selects)})")[0])


def _is_its_file(rejection: Rejection, dump: Dump) -> bool:
    return rejection.sha256 == dump.sha256 or (rejection.path or rejection.name) in (dump.path, dump.name)
