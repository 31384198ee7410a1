"""Corrections. Each is a journal entry with an operator and a reason; nothing stored is edited."""

from collections.abc import Iterable, Sequence
from datetime import date
from pathlib import Path
from typing import TypeVar

from snapshot_builder.engine.database import Database, connect
from snapshot_builder.ingest.deduplicate.counting import Counting
from snapshot_builder.ingest.intent import checked_reason
from snapshot_builder.ingest.retractions import lines_of_format_1, log_as_read
from snapshot_builder.spec import paths, time
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Invalid, listing, suggestion
from snapshot_builder.store import records
from snapshot_builder.store.arrivals import Arrival, Delivery, Dump, Rejection
from snapshot_builder.store.history import History
from snapshot_builder.store.inbox import end_of_path
from snapshot_builder.store.records import Record
from snapshot_builder.store.store import Store

A = TypeVar("A", bound=Arrival | Dump)


def matching(files: Iterable[A], wanted: str) -> list[A]:
    """Find files by id, by the end of their path, or else by name, since they may have been moved."""
    files, given = list(files), Path(wanted)
    alike = [each for each in files if each.name == given.name]
    ends = (f"/{end_of_path(given)}", f"/{given.as_posix()}") if given.parts[1:] else ()
    return (
        [each for each in files if each.id == wanted]
        # A frame's name is no path, and is stored as it was given.
        or [each for each in files if each.name == wanted != given.name]
        or [each for each in alike if f"/{each.path}".endswith(ends)]
        or [each for each in alike if not each.path or _folder_values(wanted) <= _folder_values(each.path)]
    )


def _folder_values(path: str) -> set[str | date | None]:
    """Folders such as `shop=a` and `2025-03-01` say which file is meant, wherever they are."""
    return {paths.date_in(path), *(part for part in path.split("/")[:-1] if "=" in part)} - {None}


def named(arrivals: Iterable[A], wanted: str, kind: str) -> list[A]:
    arrivals = list(arrivals)
    found = matching(arrivals, wanted)
    if not found:
        known = listing(f"{arrival.name} ({arrival.id})" for arrival in reversed(arrivals)) or "none"
        nearest = suggestion(Path(wanted).name, (arrival.name for arrival in arrivals))
        raise Invalid("unknown_file", f"There is no {kind} {wanted!r}.{nearest} There is: {known}.")
    return found


def one_delivery(history: History, wanted: str) -> Delivery | Dump:
    """Find a delivery or a dump. By name, one that counts comes before those that were withdrawn."""
    live: list[Delivery | Dump] = [*history.deliveries.values(), *history.dumps.values()]
    found = named([*history.withdrawn.values(), *history.withdrawn_dumps.values(), *live], wanted, "delivery")
    found = [each for each in found if history.counts(each.id)] or found[-1:]
    if len(found) > 1:
        raise _ambiguous("deliveries", wanted, found)
    return found[0]


def _ambiguous(kind: str, wanted: str, found: Iterable[Arrival | Dump]) -> Invalid:
    ids = listing(f"{each.id} ({'/'.join((each.path or each.name).split('/')[-2:])})" for each in found)
    return Invalid("ambiguous_file", f"Several {kind} are named {wanted!r}. Give one's id: {ids}.")


def replaced_by_name(
    history: History, wanted: Iterable[str]
) -> tuple[list[Delivery | Dump], list[Rejection]]:
    """Find the deliveries, and the refused files that still block, which new files take the place of."""
    deliveries, refused = list[Delivery | Dump](), list[Rejection]()
    live: list[Delivery | Dump] = [*history.deliveries.values(), *history.dumps.values()]
    for name in dict.fromkeys(wanted):
        waiting = matching(history.open_rejections.values(), name)
        if len(waiting) == 1 and not matching(live, name):
            refused += waiting
        else:
            deliveries.append(one_delivery(history, name))
    return list({each.id: each for each in deliveries}.values()), list({r.id: r for r in refused}.values())


def dismiss(store: Store, file: str, reason: str) -> list[str]:
    """Stop waiting for the events of a rejected file. Return the ids of the rejections dismissed."""

    def decide(history: History) -> tuple[list[Record], list[str]]:
        found = named(history.open_rejections.values(), file, "rejected file waiting as")
        if len({each.path for each in found}) > 1:
            raise _ambiguous("refused files", file, found)
        ids = [each.id for each in found]
        return [records.Dismissal(rejection=id, reason=checked_reason(reason)) for id in ids], ids

    return store.commit(decide)


def declare_empty(store: Store, contract: Contract, source: str | None, days: str, reason: str) -> None:
    """State that nothing happened on days for which a source's calendar expects a delivery."""
    name, (first, last) = contract.one_source(source), time.parse_days(days, "The period")
    if contract.sources[name].calendar is None:
        raise Invalid("no_calendar", f"The source {name} has no calendar, so no day is missing from it.")
    if time.start_of_day(last + time.ONE_DAY, contract.time_zone) > time.now():
        raise Invalid("in_the_future", f"{last} is not over yet, so it cannot be known to be empty.")
    record = records.EmptyDays(source=name, days=(first, last), reason=checked_reason(reason))
    store.commit(lambda history: ([record], None))


def retract_delivery(store: Store, file: str, reason: str) -> None:
    """Take back a whole delivery, or a dump with all its parts. Events that other deliveries also hold stay."""
    with store.writing() as (store, scratch), connect(scratch, store.disk.root) as database:

        def decide(history: History) -> tuple[list[Record], None]:
            found = one_delivery(history, file)
            if not history.counts(found.id):
                raise Invalid("unknown_file", f"{found.name} ({found.id}) is retracted or replaced already.")
            # The rest of a dump would pass for the whole.
            parts = history.dump_parts(found.source, found.as_of) if isinstance(found, Dump) else [found]
            return withdraw(store, database, scratch, history, parts, reason), None

        store.commit(decide)


def withdraw(
    store: Store,
    database: Database,
    scratch: Path,
    history: History,
    deliveries: Sequence[Delivery | Dump],
    reason: str | None,
) -> list[Record]:
    """Return the records that take back deliveries of one source."""
    entry: list[Record] = [
        records.Withdrawal(delivery=each.id, reason=checked_reason(reason)) for each in deliveries
    ]
    later = history.supposing(entry)
    if not deliveries or not any(each.skipped for each in later.deliveries_of(deliveries[0].source)):
        return entry
    counting = Counting(log_as_read(store, history, deliveries[0].source), database, scratch)
    entry += lines_of_format_1(counting, history)
    return [*entry, *counting.recount(history.supposing(entry))[0]]
