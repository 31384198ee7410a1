"""Admitting dumps: a source has at most one for any time."""

import re
import time as clock
from collections.abc import Callable, Sequence
from datetime import datetime

from snapshot_builder.engine.database import Database, one_row, read_parquet
from snapshot_builder.ingest.corrections import one_delivery
from snapshot_builder.ingest.emptied_tables import confirm_emptied
from snapshot_builder.ingest.intent import Intent, checked_reason, require_past
from snapshot_builder.ingest.readers.batches import Fault
from snapshot_builder.ingest.staging import Staged, Stager
from snapshot_builder.ingest.verdicts import Status, Verdict, record_rejections
from snapshot_builder.spec import time
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Invalid, Rejected, command
from snapshot_builder.spec.model import quote
from snapshot_builder.store.history import History
from snapshot_builder.store.objects import Objects
from snapshot_builder.store.records import Arrival, Dump, DumpedTable, Record, Settlement, Withdrawal


def stated_time(contract: Contract, source: str, name: str, intent: Intent) -> datetime | None:
    """Return the time that a dump is as of. Only a database may have none: it is as of when it is read."""
    return intent.as_of or time_by_name(contract, source, name, intent.complete_through)


def wait_for_a_free_second(source: str, history: History) -> None:
    """Cutoffs are whole seconds, and two states cannot share one."""
    if (last := history.dump_at(source, time.now())) and last.as_of == time.now().replace(microsecond=0):
        clock.sleep(1 - time.now().microsecond / 1e6)


def time_by_name(contract: Contract, source: str, name: str, otherwise: datetime | None) -> datetime | None:
    """Raise if a dump needs a time and has none. Its name comes first, or an old file would pass for today's."""
    if day := _date_in(contract, source, name):
        return require_past(contract.parse_cutoff(day, f"The date in {name}"))
    if not otherwise and (not contract.sources[source].is_database or contract.sources[source].dated_by_name):
        raise Invalid(
            "no_dump_time",
            f"Say when {name} was taken: ingest it with --as-of TIME, or set the source's `dated_by_name` and "
            "put one date in the file's name.",
        )
    return otherwise


def _date_in(contract: Contract, source: str, name: str) -> str | None:
    dates = re.findall(r"(?<![0-9])([12][0-9]{3})-?([01][0-9])-?([0-3][0-9])(?![0-9])", name)
    return "-".join(dates[0]) if contract.sources[source].dated_by_name and len(dates) == 1 else None


def has_same_rows(database: Database, objects: Objects, earlier: Dump, new: Dump) -> bool:
    """Whether a file has an earlier dump's rows, in any order. A field that was added since must be empty."""
    before, now = earlier.tables.get(new.source), new.tables[new.source]
    if before is None or before.rows.rows != now.rows.rows:
        return False
    if any(before.columns.get(name, type) != type for name, type in now.columns.items()):
        return False
    selects = (
        f"SELECT {', '.join(quote(name) if name in table.columns else 'NULL' for name in now.columns)} "
        f"FROM {read_parquet([objects.checked_path(table.rows)])}"
        for table in (now, before)
    )
    return bool(one_row(database, f"SELECT NOT EXISTS ({' EXCEPT ALL '.join(selects)})")[0])


def admit_dump(
    draft: Dump,
    shown_as: object,
    contract: Contract,
    intent: Intent,
    history: History,
    same: Callable[[Dump, Dump], bool] | None = None,
    dated_by_name: bool = False,
) -> tuple[list[Record], Status, Dump, list[Dump]]:
    """Return the records for a dump, its status, what the journal knows it as, and the dumps it replaces."""
    named = [one_delivery(history, wanted) for wanted in intent.replaces]
    if wrong := [old for old in named if not isinstance(old, Dump) or old.source != draft.source]:
        raise Invalid("wrong_source", f"{wrong[0].name} is not a dump of the source {draft.source}.")
    replaced = [old for old in named if isinstance(old, Dump) and old.id in history.dumps]

    def is_repeated(earlier: Dump) -> bool:
        return earlier.as_of == draft.as_of and (
            earlier.tables == draft.tables or bool(same and same(earlier, draft))
        )

    live = history.dump_at(draft.source, draft.as_of)
    if live and (live.as_of != draft.as_of or live in replaced):
        live = None
    if live and intent.reread and live.sha256 == draft.sha256 and live.tables != draft.tables:
        replaced.append(live)
    elif live and is_repeated(live):
        return [], "duplicate", live, []
    else:
        is_read_again = live and draft.sha256 and live.sha256 == draft.sha256
        for gone in () if intent.replaces or is_read_again else history.withdrawn_dumps.values():
            # An edit of the contract can change both the rows of a file and the time that its name stands for.
            is_its_file = draft.sha256 and gone.sha256 == draft.sha256
            is_its_time = gone.as_of == draft.as_of or (dated_by_name and gone.name == draft.name)
            if gone.source == draft.source and ((is_its_file and is_its_time) or is_repeated(gone)):
                return [], "retracted", gone, []
        if live:
            raise _another_dump(draft, live, shown_as)
    dump = draft.model_copy(update={"id": f"d{history.next_delivery_number}"})
    records: list[Record] = [
        Withdrawal(delivery=old.id, replaced_by=(dump.id,), reason=checked_reason(intent.reason))
        for old in replaced
    ]
    records += [
        Settlement(rejection=rejection.id)
        for rejection in history.open_rejections.values()
        if (rejection.source, rejection.as_of) == (dump.source, dump.as_of)
    ]
    confirmations = confirm_emptied(dump, shown_as, contract, intent, history, replaced)
    return [*records, dump, *confirmations], "accepted", dump, replaced


def _another_dump(draft: Dump, live: Dump, shown_as: object) -> Rejected:
    stamp = time.utc_text(draft.as_of)
    again = ("ingest", shown_as, "--as-of", stamp)
    mend = (
        f"Today's contract reads this file differently. To use that, run: {command(*again, '--reread')}"
        if draft.sha256 and draft.sha256 == live.sha256
        else f"State another time, or run: {command(*again, '--replaces', live.id)}"
    )
    return Rejected(
        "another_dump",
        f"The source {draft.source} already has a different dump as of {stamp}: {live.name}. {mend}",
    )


def judge_dumped_files(
    files: Sequence[Staged],
    stager: Stager,
    intent: Intent,
    history: History,
    same: Callable[[Dump, Dump], bool],
) -> tuple[list[Record], list[Verdict]]:
    entry: list[Record] = []
    verdicts = []
    timed = [(staged, _times_of(staged.arrival, stager.contract, intent, history)) for staged in files]
    # Oldest first, so that each is compared with the dump before it however the files were named.
    for staged, times in sorted(timed, key=lambda pair: min(pair[1])):
        arrival = staged.arrival
        for as_of in times:
            so_far = history.supposing(entry)
            verdict = Verdict(staged, "rejected", arrival, staged.faults, as_of=as_of)
            if not staged.faults.counts:
                source = stager.contract.sources[arrival.source]
                columns = {name: field.type for name, field in source.fields.items()}
                draft = Dump(
                    **arrival.model_dump(include={"id", "source", "name", "sha256", "contract", "mask_key"}),
                    as_of=as_of,
                    tables={arrival.source: DumpedTable(rows=arrival.events, columns=columns)},
                )
                is_dated = not intent.as_of and bool(_date_in(stager.contract, arrival.source, arrival.name))
                try:
                    records, verdict.status, verdict.record, verdict.replaces = admit_dump(
                        draft, staged.path, stager.contract, intent, so_far, same, is_dated
                    )
                    entry += records
                except Rejected as error:
                    verdict.faults = stager.no_faults(arrival.source)
                    verdict.faults.add([Fault(error.code, None, None, None, error.message)])
            entry += record_rejections([verdict], so_far)
        verdicts.append(verdict)
    return entry, verdicts


def _times_of(arrival: Arrival, contract: Contract, intent: Intent, history: History) -> list[datetime]:
    """A file that is read again keeps its time. Unchanged, it may have been delivered for several."""
    if intent.reread and not intent.as_of and not _date_in(contract, arrival.source, arrival.name):
        dumps = history.dumps.values()
        if own := [
            each.as_of for each in dumps if (each.source, each.sha256) == (arrival.source, arrival.sha256)
        ]:
            return own
    stated = stated_time(contract, arrival.source, arrival.name, intent)
    assert stated, "Only a database may lack a time."
    return [stated]
