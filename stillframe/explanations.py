"""Why a recorded answer differs on another snapshot: its rows that differ, and the causes of each."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pydantic import Field, SkipValidation, StrictStr, field_serializer

from query_runtime.audit.record import AuditRecord
from query_runtime.gateway import Gateway
from query_runtime.provenance import Tracing, named_columns, tracing
from query_runtime.replay import carried_over
from query_runtime.results import Notice, Replay, ResultColumn, Value, json_value
from query_runtime.trail import Trail
from snapshot_builder.history.diff import TableDiff, diff, in_order
from snapshot_builder.history.provenance import Step
from snapshot_builder.spec.errors import Invalid, MissingData, Outcome, StillframeError
from snapshot_builder.spec.model import Frozen
from snapshot_builder.store.snapshots import Snapshots
from stillframe.comparisons import Comparison, ending, sides_of

Row = tuple[Value, ...]
# Beyond this many differing rows in a table, they are not followed into the answer one by one.
MOST_TRACED = 1000


class Explaining(Frozen):
    query_id: StrictStr = Field(description="Of a past answer.")
    snapshot: str | None = Field(None, description="By default, the newest version of the answer's cutoff.")
    limit: int = Field(
        100, ge=0, le=MOST_TRACED, description="The most rows to list of the answer and of each table."
    )


class AnswerChange(Frozen):
    change: Literal["added", "removed", "changed"]
    before: SkipValidation[list[Value] | None]
    after: SkipValidation[list[Value] | None]
    causes: list[Step] = []
    traced: bool = Field(True, description="If false, `causes` can have some that bear only on other rows.")

    @field_serializer("before", "after", when_used="json")
    def _as_json(self, row: list[Value] | None) -> list[Any] | None:
        return row and list(map(json_value, row))


class Explanation(Comparison):
    """`tables` has the differing rows of the tables that the answer reads."""

    replay_of: str
    columns: list[ResultColumn] = []
    differing: int = Field(0, description="How many rows of the answer differ.")
    rows: list[AnswerChange] = []


@dataclass
class _Feed:
    """How the differing rows of one table bear on the answer."""

    causes: list[Step]
    tracing: Tracing | None = None
    # By the values that name an answer's row.
    by_row: dict[Row, list[Step]] = field(default_factory=lambda: defaultdict(list))

    def causes_of(self, change: AnswerChange) -> list[Step] | None:
        if not self.tracing or (self.tracing.is_limited and change.change != "changed"):
            return None
        rows = filter(None, (change.before, change.after))
        return [step for row in rows for step in self.by_row.get(_name(row, self.tracing.aggregated), ())]


def explain(
    gateway: Gateway,
    snapshots: Snapshots,
    user: str,
    wanted: Explaining,
    shorten: Callable[[Explanation], Explanation] = lambda whole: whole,
) -> Explanation:
    """The answer is replayed on both snapshots, so a caller learns no more of it than two replays would show.

    `shorten` cuts the reply to size before its outcome goes on record.
    """
    names: list[str | None] = [None, None]

    def explanation(**found: Any) -> Explanation:
        return Explanation(
            **ending(trail), replay_of=wanted.query_id[:100], before=names[0], after=names[1], **found
        )

    with gateway.audited(Trail("diff", user, replay_of=wanted.query_id[:100])) as trail:
        record = gateway.replayable(wanted.query_id, user)
        if record.is_series or record.explain:
            raise Invalid("bad_request", "That is a series or a plan. Name the answer of a single cutoff.")
        history = snapshots.history()
        own = history.publications.get(str(record.snapshot))
        newest = own and history.in_use(own.cutoff)
        names = [record.snapshot, wanted.snapshot or (newest.snapshot if newest else record.snapshot)]
        old, new = (_replayed(gateway, record, user, name) for name in names)
        trail.notices += dict.fromkeys([*new.notices, *(n for n in old.notices if n.code == "rows_withheld")])
        if not old.matches:
            message = (
                "On its own snapshot the request no longer gives the recorded rows. This starts from today's."
            )
            trail.notices.append(Notice(code="replay_differs", message=message))
        tables = _differing_tables(gateway, snapshots, trail, record, [old, new])
        feeds = [_feed(gateway, record, user, names, *each) for each in tables.items()]
        changes = _changes(old.rows or [], new.rows or [], feeds)
        rows = [_with_causes(each, feeds) for each in changes]
        whole = explanation(
            columns=new.columns,
            scope=new.scope,
            differing=len(rows),
            rows=rows[: wanted.limit],
            tables={n: t.model_copy(update={"rows": t.rows[: wanted.limit]}) for n, t in tables.items()},
            causes=in_order(step for row in rows for step in row.causes),
            notices=trail.notices,
        )
        reply = shorten(whole)
        trail.outcome = reply.outcome
    return explanation() if trail.error else reply


def _replayed(gateway: Gateway, record: AuditRecord, user: str, snapshot: str | None) -> Replay:
    result = gateway.replay(record.query_id, user, snapshot)
    if result.error:
        kind = next(each for each in StillframeError.__subclasses__() if each.outcome is result.outcome)
        raise kind(result.error.code, result.error.message)
    if result.outcome is not Outcome.OK or result.rows is None:
        raise Invalid(
            "answer_cut_short",
            f"On {result.snapshot} the answer is cut short, so its rows cannot be compared. Ask for fewer rows, or "
            "compare the two snapshots.",
        )
    return result


def _differing_tables(
    gateway: Gateway, snapshots: Snapshots, trail: Trail, record: AuditRecord, answers: Sequence[Replay]
) -> dict[str, TableDiff]:
    """Compare what the request read, under its own grant. The caller's grant decides what is told of the causes."""
    try:
        views = [gateway.view(trail.user, {"snapshot": each.snapshot}, trail) for each in answers]
    except MissingData as error:
        if error.code != "withdrawn":
            raise
        message = (
            "A withdrawn snapshot serves only replays, so no causes are given. An operator sees them with: "
        )
        names = " ".join(str(each.snapshot) for each in answers)
        trail.notices.append(Notice(code="no_causes", message=f"{message}stillframe snapshots diff {names}"))
        return {}
    callers = sides_of(gateway, snapshots, views)
    accesses = [carried_over(record, view.catalog.nameable) for view in views]
    old, new = (
        replace(side, access=access, withheld={}) for side, access in zip(callers, accesses, strict=True)
    )
    read = {
        name: named_columns(str(record.sql), new.tables[name].columns)
        for name in answers[1].tables
        if name in old.tables and name in new.tables
    }
    if not read:
        return {}
    found = diff(old, new, read, MOST_TRACED, columns=read, told_to=(callers[0], callers[1]))
    return {name: each for name, each in found.tables.items() if each.differing}


def _feed(
    gateway: Gateway,
    record: AuditRecord,
    user: str,
    snapshots: Iterable[str | None],
    name: str,
    table: TableDiff,
) -> _Feed:
    untraced = _Feed(in_order([*table.causes, *(step for row in table.rows for step in row.causes)]))
    causes = {tuple(row.key.values()): row.causes for row in table.rows}
    is_plain = all(isinstance(value, str | int) for key in causes for value in key)
    if table.untraced or table.differing > len(table.rows) or not is_plain:
        return untraced
    key = list(table.rows[0].key)
    if not (traced := tracing(str(record.sql), name, key, list(causes))):
        return untraced
    feed = _Feed(untraced.causes, traced)
    for snapshot in snapshots:
        if (rows := gateway.rows_in_place_of(record, traced.sql, user, str(snapshot))) is None:
            return untraced
        for row in rows:
            feed.by_row[_name(row[: -len(key)], traced.aggregated)] += causes.get(tuple(row[-len(key) :]), ())
    return feed


def _name(row: Sequence[Value], aggregated: frozenset[int]) -> Row:
    """Groups can be equal in a collation, and so be spelt in several ways."""
    values = (value for at, value in enumerate(row) if at not in aggregated)
    return tuple(value.rstrip(" ").lower() if isinstance(value, str) else value for value in values)


def _changes(old: list[list[Value]], new: list[list[Value]], feeds: Sequence[_Feed]) -> list[AnswerChange]:
    """A row that goes and one that comes are one changed row if they alone have their group's values."""
    counts = [Counter(map(tuple, rows)) for rows in (old, new)]
    gone, come = list((counts[0] - counts[1]).elements()), list((counts[1] - counts[0]).elements())
    aggregated = frozenset(at for each in feeds if each.tracing for at in each.tracing.aggregated)
    if len(old) == len(new) == 1 and not any(each.tracing for each in feeds):
        aggregated = frozenset(range(len(old[0])))

    def group(row: Sequence[Value]) -> Row:
        return tuple(value for at, value in enumerate(row) if at not in aggregated)

    sizes = [Counter(map(group, rows)) for rows in (old, new)]
    earlier = {group(row): row for row in gone if sizes[0][group(row)] == sizes[1][group(row)] == 1}
    changes = [
        AnswerChange(change="changed", before=list(earlier[group(row)]), after=list(row))
        if group(row) in earlier
        else AnswerChange(change="added", before=None, after=list(row))
        for row in come
    ]
    left = (row for row in gone if group(row) not in earlier)
    return changes + [AnswerChange(change="removed", before=list(row), after=None) for row in left]


def _with_causes(change: AnswerChange, feeds: Sequence[_Feed]) -> AnswerChange:
    own = [feed.causes_of(change) for feed in feeds]
    # A row does not change for no reason, so the tracing has missed it.
    own = own if any(own) else [None] * len(feeds)
    steps = (
        step
        for feed, each in zip(feeds, own, strict=True)
        for step in (feed.causes if each is None else each)
    )
    return change.model_copy(update={"causes": in_order(steps), "traced": bool(feeds) and None not in own})
