"""One request over many cutoffs: finding all their snapshots, and making one result of their answers."""

from collections.abc import Callable, Sequence
from datetime import datetime

from query_runtime.notices import cut_short
from query_runtime.request import SeriesRequest
from query_runtime.results import CUTOFF_COLUMN, Notice, ResultColumn, Value
from query_runtime.trail import Trail
from snapshot_builder.spec import time
from snapshot_builder.spec.contract import SERVER_PARAMETERS, Contract
from snapshot_builder.spec.errors import (
    Invalid,
    MissingData,
    Outcome,
    Rejected,
    StillframeError,
    counted,
    listing,
)
from snapshot_builder.spec.manifest import Snapshot

MOST_CUTOFFS = 1000
CUT_SHORT = {"row_limit": "rows", "byte_limit": "bytes"}


def cutoffs_of(request: SeriesRequest, today: Contract) -> list[datetime]:
    if request.snapshot or request.cutoff or request.explain:
        raise Invalid("bad_request", "A series takes `cutoffs`, and so no `cutoff`, `snapshot` or `explain`.")
    if isinstance(request.cutoffs, str) and ".." in request.cutoffs:
        cutoffs = today.parse_cutoffs(request.cutoffs, request.every)
    elif request.every or not request.cutoffs:
        raise Invalid(
            "bad_request", "Give `cutoffs` as FIRST..LAST, which `every` steps through, or as a list."
        )
    else:
        listed = request.cutoffs.split(",") if isinstance(request.cutoffs, str) else request.cutoffs
        cutoffs = sorted({today.parse_cutoff(str(each)) for each in listed[: MOST_CUTOFFS + 1]})
    if len(cutoffs) > MOST_CUTOFFS:
        raise Invalid("bad_request", f"A series has up to {MOST_CUTOFFS:,} cutoffs. Step by week or month.")
    return cutoffs


def find_all(
    cutoffs: Sequence[datetime], find: Callable[[datetime], Snapshot], request: SeriesRequest, today: Contract
) -> list[Snapshot]:
    """A gap would pass for a zero, so one missing cutoff fails the series."""
    found, errors = [], {}
    for cutoff in cutoffs:
        try:
            found.append(find(cutoff))
        except MissingData as error:
            errors[str(today.day_of_cutoff(cutoff) or time.utc_text(cutoff))] = error
    if errors:
        first = next(iter(errors.values()))
        is_range = isinstance(request.cutoffs, str) and ".." in request.cutoffs
        step = f" --every {request.every}" if request.every else ""
        how = (
            f" To build them all: stillframe build --cutoffs {''.join(str(request.cutoffs).split())}{step}"
            if is_range
            else ""
        )
        raise MissingData(
            first.code,
            f"The series lacks {len(errors):,} of its {counted(len(cutoffs), 'cutoff')}: {listing(errors, 12)}. "
            f"{first.message}{how if first.code != 'withdrawn' and not request.known_at else ''}",
        )
    return found


def require_one_contract(snapshots: Sequence[Snapshot], today: Contract) -> None:
    """The same column may mean something else under another contract."""
    if len({each.manifest.contract for each in snapshots}) > 1:
        older = dict.fromkeys(
            each.manifest.snapshot for each in snapshots if each.manifest.contract != today.digest
        )
        raise Rejected(
            "mixed_contracts",
            f"These snapshots were built with different contracts, so their numbers may not be comparable. Not built "
            f"with today's: {listing(older, 12)}. To build their cutoffs again, run: stillframe build",
        )


def run_series(trail: Trail, answer: Callable[[int, Trail], None]) -> None:
    """Answer each of the trail's parts in turn, within the one request's limits, and put the answers together."""
    rows: list[list[Value]] = []
    answered, size, limit = [], 0, None
    for position, part in enumerate(trail.parts):
        part.rows_before, part.bytes_before = len(rows), size
        part.leading_cutoff = _cutoff(part)
        try:
            answer(position, part)
        except StillframeError as error:
            error.message = f"At the cutoff {_cutoff(part)}: {error.message}"
            raise
        finally:
            _take_over(trail, part)
        answered.append(part)
        rows += ([_cutoff(part), *row] for row in part.rows or ())
        size += sum(len(value) for row in part.rows or () for value in row if isinstance(value, str | bytes))
        if limit := next((CUT_SHORT[each.code] for each in part.notices if each.code in CUT_SHORT), None):
            break
    trail.columns = [
        CUTOFF_COLUMN,
        *map(_merged, zip(*(each.columns for each in answered), strict=True)),
    ]
    trail.notices = _notices(answered)
    if limit:
        notice = cut_short(limit, len(rows))
        reach = f" It ends within {_cutoff(answered[-1])}. Later cutoffs left out: {len(trail.parts) - len(answered)}."
        trail.notices.append(notice.model_copy(update={"message": notice.message + reach}))
        trail.outcome = Outcome.INCOMPLETE
        del trail.parts[len(answered) :]
    trail.answer(rows)


def _cutoff(part: Trail) -> str:
    assert part.snapshot
    return part.snapshot.manifest.cutoff_utc


def _take_over(trail: Trail, part: Trail) -> None:
    """The series has what its parts share, and otherwise the last one's snapshot."""
    for name in (
        "sql",
        "report",
        "definition",
        "allow",
        "max_rows",
        "snapshot",
        "tables",
        "ordered",
        "sqlite_version",
        "remarks",
    ):
        setattr(trail, name, getattr(part, name) or getattr(trail, name))
    trail.access = part.access or trail.access
    trail.parameters = {
        name: value
        for name, value in part.parameters.items()
        if name not in SERVER_PARAMETERS
        and (part is trail.parts[0] or trail.parameters.get(name, ...) == value)
    }
    trail.window = part.window if part.window == trail.parts[0].window else None


def _merged(columns: Sequence[ResultColumn]) -> ResultColumn:
    """A type that only the values show is unknown at a cutoff without any."""
    types = {each.type for each in columns} - {None}
    return columns[0].model_copy(update={"type": types.pop() if len(types) == 1 else None})


def _notices(parts: Sequence[Trail]) -> list[Notice]:
    cutoffs: dict[tuple[str, str], list[str]] = {}
    for part in parts:
        for notice in part.notices:
            if notice.code not in CUT_SHORT:
                cutoffs.setdefault((notice.code, notice.message), []).append(_cutoff(part))
    return [
        Notice(code=code, message=message if len(own) == len(parts) else f"At {listing(own, 12)}: {message}")
        for (code, message), own in cutoffs.items()
    ]
