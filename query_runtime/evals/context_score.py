"""How much of what a question needs a model would have been shown, and at what size."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Protocol

from query_runtime.catalog import View
from query_runtime.evals.report import ContextScore
from query_runtime.evals.suite import Case
from query_runtime.guard.check import ALLOWABLE_RULES, check_query
from snapshot_builder.spec.errors import Outcome, StillframeError
from snapshot_builder.spec.problems import Problem, unknown_names

Needed = Mapping[str, Sequence[str]]


class Shown(Protocol):
    @property
    def outcome(self) -> Outcome: ...

    @property
    def tables(self) -> Collection[str]: ...

    @property
    def columns(self) -> Mapping[str, Collection[str]]: ...

    @property
    def text(self) -> str: ...


# Takes a question, and by keyword the user and the snapshot.
ContextOf = Callable[..., Shown]


def strategies_of(case: Case, view: View, *, from_gold: bool) -> Sequence[Needed]:
    if case.strategies or not (from_gold and case.gold_sql):
        return case.strategies
    reads = check_query(case.gold_sql, view.catalog, allow=frozenset(ALLOWABLE_RULES)).reads
    return [reads] if reads else []


def strategy_problems(strategies: Sequence[Needed], view: View) -> Iterator[Problem]:
    """Find names that no context could hold, which would be the suite's fault."""
    granted = view.catalog.tables
    for strategy in strategies:
        yield from unknown_names((), strategy, granted, "granted table")
        for table in filter(granted.__contains__, strategy):
            yield from unknown_names((), strategy[table], granted[table].columns, f"granted {table} column")


def score_context(
    context_of: ContextOf, case: Case, view: View, strategies: Sequence[Needed]
) -> ContextScore:
    """Score against the strategy that is covered best."""
    try:
        shown = context_of(case.question, user=view.user, snapshot=view.snapshot.manifest.snapshot)
    except StillframeError as error:
        return _against(strategies[0], {}, 0, error.outcome)
    columns = {table: shown.columns.get(table, ()) for table in shown.tables}
    scores = (_against(strategy, columns, len(shown.text), shown.outcome) for strategy in strategies)
    return max(scores, key=lambda each: each.recall)


def _against(
    needed: Needed, shown: Mapping[str, Collection[str]], characters: int, outcome: Outcome
) -> ContextScore:
    columns = {(table, name) for table, names in needed.items() for name in names}
    missing_tables = [table for table in needed if table not in shown]
    missing_columns = [
        f"{table}.{name}" for table, name in sorted(columns) if name not in shown.get(table, ())
    ]
    missing = missing_tables + missing_columns
    return ContextScore(
        outcome=outcome,
        recall=1 - len(missing) / (len(needed) + len(columns)),
        table_recall=1 - len(missing_tables) / len(needed),
        column_recall=1 - len(missing_columns) / max(len(columns), 1),
        complete=not missing,
        missing=missing,
        tables=len(shown),
        columns=sum(map(len, shown.values())),
        characters=characters,
    )
