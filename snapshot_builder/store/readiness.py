"""Whether the sources have delivered everything that a cutoff needs."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta

from snapshot_builder.spec import time
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import MissingData, command, listing
from snapshot_builder.spec.manifest import Completeness
from snapshot_builder.spec.reconstruction import HISTORY_HINT, sources_with_history
from snapshot_builder.spec.time import utc_text
from snapshot_builder.store.arrivals import Rejection
from snapshot_builder.store.calendars import missing_periods
from snapshot_builder.store.dump_choice import choose_dump, stands_for
from snapshot_builder.store.history import TICK, History


def require_ready(contract: Contract, history: History, cutoff: datetime) -> dict[str, Completeness]:
    """Return how far each source is complete, or raise with what is missing and how to supply it."""
    _require_no_rejections(contract, history, cutoff)
    return _require_delivered(contract, history, cutoff)


def is_supported(contract: Contract, history: History, cutoff: datetime) -> bool:
    """Whether the deliveries that count reach a cutoff. A refused file only delays it."""
    try:
        _require_delivered(contract, history, cutoff)
    except MissingData:
        return False
    return True


def _require_delivered(contract: Contract, history: History, cutoff: datetime) -> dict[str, Completeness]:
    completeness = {
        name: (_require_dump if source.kind == "dumps" else _require_complete)(
            contract, history, name, cutoff
        )
        for name, source in contract.sources.items()
    }
    for name in contract.sources:
        _require_calendar(contract, history, name, cutoff)
    return {name: each for name, each in completeness.items() if each}


def first_day(contract: Contract, history: History) -> date:
    """Return the first day of the cadence: from the one stated, else from the first event, else from today."""
    return contract.publishing_day(
        contract.first_cutoff or time.to_local(first_data(history) or time.now(), contract.time_zone).date()
    )


def first_data(history: History) -> datetime | None:
    """Return the earliest cutoff that holds an event or a dump."""
    starts = [d.counted_span.first + TICK for d in history.deliveries.values() if d.counted_span]
    return min([*starts, *(dump.as_of for dump in history.dumps.values())], default=None)


def may_hold_data(contract: Contract, history: History, cutoff: datetime) -> bool:
    """Whether anything was delivered for the time before a cutoff, counting a dump that can be wound back."""
    first = first_data(history)
    return first is not None and (
        cutoff >= first or any(history.dump_from(name, cutoff) for name in sources_with_history(contract))
    )


def due_cutoffs(contract: Contract, history: History) -> Iterator[datetime]:
    """Yield the cadence's cutoffs, and the times of dumps on its days, that have no snapshot yet and could have one.

    A dump can be wound back to thousands of days. Only the last is due, and none that would lack a source.
    """

    def day_of(instant: datetime) -> date:
        return time.to_local(instant, contract.time_zone).date()

    first = first_day(contract, history)
    days = (first + timedelta(days=number) for number in range((day_of(time.now()) - first).days + 1))
    cutoffs = {contract.cutoff_on(day) for day in days if contract.publishes_on(day)}
    cutoffs |= {dump.as_of for dump in history.dumps.values() if contract.publishes_on(day_of(dump.as_of))}
    for cutoff in sorted(cutoffs - {publication.cutoff for publication in history.publications.values()}):
        try:
            completeness = require_ready(contract, history, cutoff)
        except MissingData as error:
            if error.code == "source_incomplete":
                return
            continue
        ahead = (each.through - cutoff for each in completeness.values() if each.basis == "reconstructed")
        period = contract.publishing_day(day_of(cutoff) + time.ONE_DAY) - day_of(cutoff)
        if completeness.keys() == contract.sources.keys() and max(ahead, default=timedelta()) < period:
            yield cutoff


def complete_through(history: History, source: str) -> datetime | None:
    dumps = (dump.as_of for dump in history.dumps.values() if dump.source == source)
    known = (history.stated_through(source), _latest_event(history, source), *dumps)
    return max(filter(None, known), default=None)


def latest_cutoff(contract: Contract, history: History) -> datetime:
    """Return the latest time, in whole seconds, through which every source is complete."""
    reached, limits = [], []
    for name in contract.sources:
        if (through := complete_through(history, name)) is None:
            raise _nothing_delivered(contract, history, name)
        reached.append(through)
        limits.append(through + stands_for(contract, name))
    return min(max(reached), *limits).replace(microsecond=0)


def name_to_dismiss(history: History, rejection: Rejection) -> str:
    """Return the name of a refused file, or its id if another one that blocks has that name too."""
    others = (each for each in history.open_rejections.values() if each.name == rejection.name)
    return rejection.id if any(each.path != rejection.path for each in others) else rejection.name


def _former_sources(contract: Contract, history: History) -> set[str]:
    return {delivery.source for delivery in history.deliveries.values()} - contract.sources.keys()


def _nothing_delivered(contract: Contract, history: History, name: str) -> MissingData:
    others = _former_sources(contract, history)
    renamed = f" If it was named {listing(sorted(others))}, change that back." if others else ""
    return MissingData(
        "source_incomplete",
        f"The source {name} has delivered nothing, so it is not complete. Ingest its files first.{renamed}",
    )


def _require_dump(contract: Contract, history: History, name: str, cutoff: datetime) -> Completeness | None:
    basis, parts = choose_dump(contract, history, name, cutoff)
    if basis == "unknown":
        return None
    if basis != "missing":
        return Completeness(through=parts[0].as_of, basis=basis)
    times = sorted(
        {each.as_of for each in history.dumps.values() if each.source == name}, key=lambda t: abs(t - cutoff)
    )
    mends = ["build one of those cutoffs"] if times else []
    if history.dump_from(name, cutoff):
        mends.append(
            f"let the next dump be wound back: in dataset.yaml, give each table that you need {HISTORY_HINT}"
        )
    else:
        mends.append("ingest a new dump")
    mend = ", or ".join(mends)
    raise MissingData(
        "no_dump",
        f"The source {name} is not complete at {utc_text(cutoff)}: its state then is unknown. Its nearest dumps "
        f"are as of: {listing(map(utc_text, sorted(times[:3]))) or 'none yet'}. {mend[0].upper()}{mend[1:]}. "
        "If a dump may stand for the days after it, raise the source's `carry_forward_days`.",
    )


def _latest_event(history: History, source: str) -> datetime | None:
    return max((d.counted_span.last for d in history.deliveries_of(source) if d.counted_span), default=None)


def _source_option(contract: Contract, name: str) -> list[str]:
    return ["--source", name] if len(contract.sources) > 1 else []


def _require_no_rejections(contract: Contract, history: History, cutoff: datetime) -> None:
    refused = history.rejections_blocking(cutoff, sources_with_history(contract))
    if blocking := [each for each in refused if each.source in contract.sources]:
        files = listing(f"{rejection.name} ({listing(rejection.rules)})" for rejection in blocking)
        raise MissingData(
            "rejected_file",
            f"The data before {utc_text(cutoff)} may be incomplete, because a file was refused: {files}. "
            "Ingest a corrected file or, if its events are not wanted, run: "
            f"{command('dismiss', name_to_dismiss(history, blocking[0]))}",
        )


def _require_complete(contract: Contract, history: History, name: str, cutoff: datetime) -> Completeness:
    stated, through = history.stated_through(name), complete_through(history, name)
    if not history.deliveries_of(name) and _former_sources(contract, history):
        raise _nothing_delivered(contract, history, name)
    if stated and stated >= cutoff:
        return Completeness(through=stated, basis="stated")
    if through and through >= cutoff:
        return Completeness(through=through, basis="inferred")
    if through is None:
        raise _nothing_delivered(contract, history, name)
    statement = " ".join(
        ["stillframe ingest --complete-through", utc_text(cutoff), *_source_option(contract, name)]
    )
    raise MissingData(
        "source_incomplete",
        f"The source {name} is complete only through {utc_text(through)}, which is before the cutoff "
        f"{utc_text(cutoff)}. "
        + (
            "That cutoff is in the future."
            if cutoff > time.now()
            else f"Ingest the later files or, if nothing more happened before then, run: {statement}"
        ),
    )


def _require_calendar(contract: Contract, history: History, name: str, cutoff: datetime) -> None:
    calendar, last_day = (
        contract.sources[name].calendar,
        time.to_local(cutoff - TICK, contract.time_zone).date(),
    )
    if not calendar or not (missing := missing_periods(contract, history, name, last_day)):
        return
    first, option = missing[0], _source_option(contract, name)
    holders = [
        d.name for d in history.deliveries_of(name) if first in map(calendar.period_of, d.events_by_day)
    ]
    mend = (
        f"There are events of {first} in {listing(holders, 3)}. If a file holds all of them, put that date in the "
        f"names of such files, or run: {' '.join(['stillframe ingest FILE --covers', str(first), *option])}\n"
        if holders
        else ""
    )
    raise MissingData(
        "missing_period",
        f"The source {name} is incomplete: it delivers every {calendar.every}, but no file is declared for "
        f"{listing(missing)}. {mend}Ingest what is missing or, if nothing more happened then, run: "
        f"{command('declare-empty', first, *option)}",
    )
