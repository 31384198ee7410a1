"""Cutting an answer to what its reader can hold, before it goes on record, so that a replay gives the same."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from query_runtime.notices import cut_short
from query_runtime.results import Notice, Result
from query_runtime.series import CUT_SHORT, run_series
from query_runtime.trail import Trail
from snapshot_builder.spec.errors import NotCompleted, Outcome


class Room(NamedTuple):
    holds: Callable[[Result], bool]
    # Names the limit, and says how to get more.
    notice: Notice


def largest_fitting(most: int, fits: Callable[[int], bool]) -> int:
    """Return the largest count up to `most` that fits, or 0. It works upwards, as large counts cost most to try.

    >>> largest_fitting(1000, lambda count: count <= 37), largest_fitting(5, lambda count: True)
    (37, 5)
    """
    fitting = 0
    while fitting < most and fits(tried := min(most, 2 * fitting + 1)):
        fitting = tried
    between = range(fitting + 1, min(most, 2 * fitting + 1))
    return fitting + bisect_left(between, True, key=lambda count: not fits(count))


def shorten(trail: Trail, room: Room) -> None:
    """Leave the trail as if the request had given the largest `max_rows` with which its result fits."""
    if room.holds(trail.result(Result)):
        return

    def fits(count: int) -> bool:
        trial = replace(trail, parts=list(map(replace, trail.parts)))
        _limit(trial, count, room.notice)
        return room.holds(trial.result(Result))

    # A plan has no row limit that a replay could repeat.
    count = 0 if trail.explain else largest_fitting(len(trail.rows or ()) - 1, fits)
    if not count:
        raise NotCompleted(
            room.notice.code,
            f"No part of the result fits. Select fewer columns, or part of a long text with substr(). "
            f"{room.notice.message}",
        )
    _limit(trail, count, room.notice)


def _limit(trail: Trail, count: int, notice: Notice) -> None:
    if trail.is_series:
        run_series(trail, lambda _, part: _keep(part, count - part.rows_before))
    else:
        _keep(trail, count)
    trail.max_rows, trail.notices = count, [*trail.notices, notice]


def _keep(trail: Trail, count: int) -> None:
    if trail.rows and len(trail.rows) > count:
        trail.answer(trail.rows[:count])
        trail.outcome = Outcome.INCOMPLETE
        trail.notices = [*(n for n in trail.notices if n.code not in CUT_SHORT), cut_short("rows", count)]
