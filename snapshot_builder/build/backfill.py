"""Publishing many cutoffs in one pass.

Each goes through `publish.build`, and so through every gate, and has its own journal entry. A pass that is
killed therefore loses one fold at most, and the next finds the earlier cutoffs up to date.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from snapshot_builder.build.findings import Finding
from snapshot_builder.build.publish import Built, Carried, build, nearest_publication, up_to_date
from snapshot_builder.build.working_set import Reach, WorkingSet
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Invalid, MissingData, Rejected, StillframeError, listing
from snapshot_builder.spec.reconstruction import sources_with_history
from snapshot_builder.spec.time import utc_text
from snapshot_builder.store.history import TICK, Change, History
from snapshot_builder.store.readiness import require_ready
from snapshot_builder.store.snapshots import is_behind
from snapshot_builder.store.store import Store

# The new events of the cutoffs that share a working set. More make each fold scan more, and fewer make the pass
# pick more often.
WORKING_SET_EVENTS = 1_000_000


class Attempt(NamedTuple):
    cutoff: datetime
    result: Built | StillframeError


# Is told of each cutoff as it ends, and how many there are in all.
Progress = Callable[[Attempt, int], None]


def backfill(
    store: Store,
    contract: Contract,
    cutoffs: Iterable[datetime],
    offenders_folder: Path,
    progress: Progress | None = None,
) -> list[Built]:
    """Bring the cutoffs up to date, oldest first. If any is refused, raise once all the others are published."""
    attempts, wanted = [], sorted(set(cutoffs))
    for attempt in _attempts(store, contract, wanted, offenders_folder):
        attempts.append(attempt)
        if progress:
            progress(attempt, len(wanted))
    if not all(isinstance(each.result, Built) for each in attempts):
        raise _refusal(contract, attempts)
    return [each.result for each in attempts if isinstance(each.result, Built)]


def _attempts(
    store: Store, contract: Contract, cutoffs: list[datetime], offenders: Path
) -> Iterator[Attempt]:
    carried, done = Carried(), 0
    while done < len(cutoffs):
        history = store.journal.history()
        run = _plan(contract, history, cutoffs, done)
        with WorkingSet(run.reach, history) as working_set:
            carried.working_set = working_set if sum(map(bool, run.starts.values())) > 1 else None
            for cutoff, carried.start in run.starts.items():
                yield Attempt(cutoff, _attempt(store, contract, cutoff, offenders, carried))
                done += 1
                if store.journal.history().last_input != history.last_input:
                    break


def _attempt(
    store: Store, contract: Contract, cutoff: datetime, offenders: Path, carried: Carried
) -> Built | StillframeError:
    try:
        _require_no_repeat(contract, store.journal.history(), cutoff)
        built = build(store, contract, cutoff, offenders, carried=carried)
    except (Invalid, MissingData, Rejected) as error:
        if "rules" in error.details:
            carried.broken = list(map(Finding.model_validate, error.details["rules"]))
        return error.with_traceback(None)
    carried.broken = []
    return built


def _require_no_repeat(contract: Contract, history: History, cutoff: datetime) -> None:
    """A range that happens to hold a withdrawn snapshot must not bring its rows back."""
    last = history.newest.get(cutoff)
    if last and last.snapshot in history.withdrawn_snapshots and not is_behind(history, last, contract):
        raise MissingData(
            "withdrawn",
            f"{last.snapshot} was withdrawn, and a new version would repeat it. Correct the data or the contract "
            f"first. To publish those rows after all, run: stillframe build --cutoff {utc_text(cutoff)}",
        )


@dataclass
class _Run:
    """Cutoffs that share a working set."""

    reach: Reach
    # For each, the cutoff of the snapshot that it is best folded from, if it is to be folded from one.
    starts: dict[datetime, datetime | None] = field(default_factory=dict)


def _plan(contract: Contract, history: History, cutoffs: Sequence[datetime], first: int) -> _Run:
    run, previous = _Run(Reach(cutoffs[first])), None
    for cutoff in cutoffs[first:]:
        if not _needs_a_fold(contract, history, cutoff):
            run.starts[cutoff] = None
            continue
        ways = {previous: _way(previous, cutoff, ())} if previous else {}
        # A cutoff's own last version is the nearest, but after a large correction its neighbour differs less.
        for near in filter(None, [cutoffs[first - 1] if first and not previous else None, cutoff]):
            if (base := nearest_publication(contract, history, near)) and base.cutoff not in ways:
                changes = history.changes_affecting(
                    base.cutoff, since=base.journal_position, with_history=sources_with_history(contract)
                )
                ways[base.cutoff] = _way(base.cutoff, cutoff, changes)
        start = min(ways, key=lambda each: (_events_in(history, ways[each]), each != cutoff), default=None)
        reach = _joined(run.reach, ways[start] if start else Reach(cutoff))
        if previous and _events_in(history, reach) > WORKING_SET_EVENTS:
            break
        run.reach, run.starts[cutoff], previous = reach, start, cutoff
    return run


def _needs_a_fold(contract: Contract, history: History, cutoff: datetime) -> bool:
    with suppress(MissingData):
        if not up_to_date(contract, history, cutoff):
            require_ready(contract, history, cutoff)
            return True
    return False


def _way(start: datetime, cutoff: datetime, changes: Sequence[Change]) -> Reach:
    span = None if start == cutoff else (min(start, cutoff), max(start, cutoff))
    return Reach(max(start, cutoff), span, tuple(each for each in changes if each.events))


def _joined(one: Reach, other: Reach) -> Reach:
    ends = [*(one.span or ()), *(other.span or ())]
    changes = {id(each): each for each in (*one.changes, *other.changes)}
    return Reach(
        max(one.last_cutoff, other.last_cutoff),
        (min(ends), max(ends)) if ends else None,
        tuple(changes.values()),
    )


def _events_in(history: History, reach: Reach) -> float:
    """Estimate them from the journal, as if each delivery's events were evenly spread."""
    events = float(sum(each.events.rows for each in reach.changes if each.events))
    for delivery in history.deliveries.values() if reach.span else ():
        if reach.span and (own := delivery.counted_span):
            shared = min(own.last + TICK, reach.span[1]) - max(own.first, reach.span[0])
            events += max(0, delivery.counted * (shared / (own.last + TICK - own.first)))
    return events


def _refusal(contract: Contract, attempts: Sequence[Attempt]) -> StillframeError:
    """Give each cause once, with the runs of cutoffs that it stops."""
    refused = [(each.cutoff, each.result) for each in attempts if not isinstance(each.result, Built)]
    names = [each.result.manifest.snapshot for each in attempts if isinstance(each.result, Built)]
    places = {each.cutoff: place for place, each in enumerate(attempts)}
    by_code: dict[str, list[tuple[datetime, StillframeError]]] = {}
    for cutoff, error in refused:
        by_code.setdefault(error.code, []).append((cutoff, error))

    def label(cutoff: datetime) -> str:
        return str(contract.day_of_cutoff(cutoff) or utc_text(cutoff))

    lines = []
    for alike in by_code.values():
        runs: dict[int, list[str]] = {}
        for number, (cutoff, _) in enumerate(alike):
            runs.setdefault(places[cutoff] - number, []).append(label(cutoff))
        which = listing("..".join(dict.fromkeys([run[0], run[-1]])) for run in runs.values())
        cutoff, error = alike[0]
        others = f" In all, {error.code} stops {which}." if alike[1:] else ""
        lines += [error.message, f"That was {label(cutoff)}.{others}"]
    lines += [f"{len(refused):,} of {len(attempts):,} cutoffs cannot be built."] if attempts[1:] else []
    lines.append(
        f"Not built: {listing((utc_text(cutoff) for cutoff, _ in refused), 3)}. Built: {listing(names, 3) or 'none'}."
    )
    first = refused[0][1]
    not_built = [
        {"cutoff": utc_text(cutoff), "outcome": error.outcome, "code": error.code, "message": error.message}
        for cutoff, error in refused
    ]
    return type(first)(first.code, "\n".join(lines), first.details | {"built": names, "not_built": not_built})
