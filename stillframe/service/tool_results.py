"""A reply as an agent gets it: what qualifies the rows comes before them, and all of it fits its context."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from pydantic import BaseModel

from query_runtime.ask.context.result import Context
from query_runtime.results import Notice, Result
from query_runtime.shortening import Room, largest_fitting
from snapshot_builder.spec.decimals import json_text
from snapshot_builder.spec.errors import NotCompleted, Outcome, listing
from stillframe.comparisons import Comparison
from stillframe.service.listings import ReportListing, SnapshotListing
from stillframe.service.replies import AnyReply

C = TypeVar("C", bound=Comparison)
L = TypeVar("L", ReportListing, SnapshotListing)
R = TypeVar("R", bound=AnyReply)

_FIRST = ("outcome", "error", "snapshot", "cutoff", "before", "after", "window", "notices", "query_id")
_LAST = ("snapshots", "reports", "tables", "text", "columns", "rows")
# They describe the request and the grant, can be of any size, and must not crowd out the answer.
_DISPENSABLE = ("scope", "sql", "parameters", "completeness")
_SYLLABLE = re.compile(rb" ?[a-z]?[aeiou][a-z]?")


def reply_tokens(text: str) -> int:
    """Guess high: a token for a syllable in small letters, and one for every other byte.

    It is doubled, since a client may show its model both the text and the structured content.
    """
    return 2 * len(_SYLLABLE.sub(b".", text.encode(errors="replace")))


@dataclass(frozen=True)
class Budget:
    tokens: int

    def text(self, reply: AnyReply) -> str:
        fields = (
            reply.as_json() if isinstance(reply, Result) else cast("BaseModel", reply).model_dump(mode="json")
        )
        if self._has_room_for(text := _laid_out(fields)):
            return text
        bulky = [name for name in _DISPENSABLE if reply_tokens(_json(fields.get(name))) > self.tokens / 8]
        if not bulky:
            return text
        notice = self._notice(f"These fields are left out: {listing(bulky)}.", "fields_left_out")
        fields["notices"] = [*fields["notices"], dict(notice)]
        return _laid_out({name: value for name, value in fields.items() if name not in bulky})

    def holds(self, reply: AnyReply) -> bool:
        return self._has_room_for(self.text(reply))

    def room(self, advice: str) -> Room:
        return Room(self.holds, self._notice(advice))

    def comparison(self, whole: C) -> C:
        def first(count: int) -> C:
            lists = {
                name: getattr(whole, name)[:count] for name in ("rows", "causes") if hasattr(whole, name)
            }
            tables = {n: t.model_copy(update={"rows": t.rows[:count]}) for n, t in whole.tables.items()}
            advice = (
                f"Each list of rows, and the list of all causes, stops after {count:,}. The counts are whole. "
                "Compare one `table`, or query the rows."
            )
            return self._cut(whole, advice, tables=tables, **lists)

        lists = [whole.causes, getattr(whole, "rows", ()), *(each.rows for each in whole.tables.values())]
        return whole if self.holds(whole) else self._longest(first, max(map(len, lists)), least=0)

    def page(self, whole: L, field: str, offset: int, *, from_end: bool = False) -> L:
        step = -1 if from_end else 1
        entries: Sequence[object] = getattr(whole, field)[::step]

        def first(count: int) -> L:
            advice = (
                f"This has {count:,} of the {len(entries):,} {field}. "
                f"For {'older' if from_end else 'further'} ones, give `offset` {offset + count}."
            )
            return self._cut(whole, advice, **{field: entries[offset : offset + count][::step]})

        rest = whole.model_copy(update={field: entries[offset:][::step]})
        return rest if self.holds(rest) else self._longest(first, len(entries) - offset - 1, least=1)

    def context(self, build: Callable[[int | None], Context]) -> Context:
        """`build` takes the most columns to describe."""
        context = build(None)
        if context.error or self.holds(context):
            return context
        advice = "`columns` and `joins` are empty, since `text` has them."
        count = sum(map(len, context.columns.values()))
        while not self.holds(cut := self._cut(context, advice, columns={}, joins=[])):
            count = count * 4 // 5
            if not count or (context := build(count)).error:
                raise self._nothing_fits()
            advice = "`text` has fewer columns, and `columns` and `joins` are empty. Ask a narrower question."
        return cut

    def _longest(self, first: Callable[[int], R], most: int, *, least: int) -> R:
        count = largest_fitting(most, lambda count: self.holds(first(count)))
        if count < least or not self.holds(reply := first(count)):
            raise self._nothing_fits()
        return reply

    def _cut(self, reply: R, advice: str, **shortened: object) -> R:
        notices = [*cast("Any", reply).notices, self._notice(advice)]
        return reply.model_copy(update={**shortened, "outcome": Outcome.INCOMPLETE, "notices": notices})

    def _has_room_for(self, text: str) -> bool:
        # No text has fewer tokens than half its length, so a huge one need not be counted.
        return len(text) <= 2 * self.tokens and reply_tokens(text) <= self.tokens

    def _nothing_fits(self) -> NotCompleted:
        notice = self._notice("No part of it fits.")
        return NotCompleted(notice.code, notice.message)

    def _notice(self, advice: str, code: str = "token_limit") -> Notice:
        return Notice(
            code=code,
            message=f"The whole reply may take more than {self.tokens:,} tokens. {advice} "
            "If your context has room, give a higher `max_result_tokens`.",
        )


def _laid_out(fields: dict[str, Any]) -> str:
    order = [*_FIRST, *(name for name in fields if name not in _FIRST + _LAST), *_LAST]
    return _json({name: fields[name] for name in order if name in fields})


def _json(value: object) -> str:
    return json_text(value, ensure_ascii=False, separators=(",", ":"))
