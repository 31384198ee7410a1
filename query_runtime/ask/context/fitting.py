"""Fitting the chosen tables into the limits on columns and characters, giving up the least useful first."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from math import ceil
from typing import NamedTuple

from query_runtime.ask.context.conventions import conventions, opening
from query_runtime.ask.context.joins import JoinGraph, choose_tables, connect, join_notices
from query_runtime.ask.context.result import Context
from query_runtime.ask.context.text import (
    Detail,
    TableWriter,
    example_lines,
    join_line,
    section,
    shortened,
    term_lines,
)
from query_runtime.ask.context.visible_examples import VisibleExample
from query_runtime.ask.ranking.rank import Ranking
from query_runtime.ask.ranking.schema import ColumnName, Schema
from query_runtime.catalog import View
from query_runtime.results import Notice
from query_runtime.shortening import largest_fitting
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.grants import holds
from snapshot_builder.spec.tables import Term

_MOST_EXAMPLES = 3
_FEWEST_LEADING = 3
_REFERRING_PENALTY = 1.0
# The parts of the text that terms and examples may take.
_TERMS_SHARE, _EXAMPLES_SHARE = 0.25, 0.2
_PARTIAL = "This is only the part of the catalog that seems relevant. More tables or columns exist."


class Form(NamedTuple):
    """How much is said of the leading tables and of the rest."""

    leading: Detail
    rest: Detail
    # The most columns of a leading table beyond its keys and joins. The rest get half.
    width: int | None = None

    @property
    def terse(self) -> bool:
        """Whether the catalog's description, the finer conventions and the examples are left out."""
        return self.leading is not Detail.FULL


# Each list goes from the longest text to the shortest.
_FULL, _BRIEF, _NAMES = Detail.FULL, Detail.BRIEF, Detail.NAMES
_DESCRIBED = (Form(_FULL, _FULL), Form(_FULL, _BRIEF))
EVERY_NAME = (*_DESCRIBED, Form(_FULL, _NAMES), Form(_BRIEF, _NAMES), Form(_NAMES, _NAMES))
BEST_COLUMNS = (
    *_DESCRIBED,
    *(Form(_FULL, _BRIEF, width) for width in (120, 60, 30)),
    Form(_FULL, _NAMES, 15),
    Form(_BRIEF, _NAMES, 8),
)
_ONE_TABLE = (*BEST_COLUMNS, Form(_NAMES, _NAMES, 8), Form(_NAMES, _NAMES, 1))


@dataclass
class Fitter:
    """Holds all that could be shown for one question."""

    view: View
    schema: Schema
    ranking: Ranking
    writer: TableWriter
    terms: Mapping[str, Term]
    # Most alike first.
    examples: Sequence[VisibleExample]
    max_characters: int

    def __post_init__(self) -> None:
        tables, mentioned, _ = self.ranking
        self._links = connect(JoinGraph(self.schema.joins), mentioned, tables)
        between = (name for link in self._links for name in link.needs)
        self._leading = {*list(tables)[:_FEWEST_LEADING], *mentioned, *between}

    def fit(self, forms: Sequence[Form], max_tables: int, max_columns: int | None) -> Context:
        """Take the first form that holds the best tables, or else as many of them as the last form holds."""
        chosen = list(self._chosen(max_tables, max_columns).items())

        def first(count: int, forms: Sequence[Form]) -> Context | None:
            return next(filter(None, (self._written(dict(chosen[:count]), form) for form in forms)), None)

        if context := first(len(chosen), forms):
            return context
        count = largest_fitting(len(chosen) - 1, lambda count: bool(first(count, forms[-1:])))
        if context := first(count, forms[-1:]) if count else first(1, _ONE_TABLE):
            return context
        raise Invalid(
            "context_too_small",
            f"Not even the best table's key fits in {self.max_characters:,} characters. "
            "Raise `max_characters` under [context] in stillframe.toml.",
        )

    def in_full(self) -> Context | None:
        """Say all that there is to say of every table, if that fits."""
        return self._written(self._chosen(len(self.schema.tables), None), Form(_FULL, _FULL))

    def _chosen(self, max_tables: int, max_columns: int | None) -> dict[str, list[str]]:
        """List the best tables with their columns. A table that gets no column is left out."""
        ordered = dict.fromkeys([*self.ranking.mentioned, *self.ranking.tables])
        tables = choose_tables(list(ordered), self._links, max_tables)
        every = {name: list(self.schema.tables[name].columns) for name in tables}
        if max_columns is None or sum(map(len, every.values())) <= max_columns:
            return every
        chosen = self._likeliest_columns(tables, max_columns)
        kept = {name: [each for each in names if (name, each) in chosen] for name, names in every.items()}
        return {name: names for name, names in kept.items() if names}

    def _likeliest_columns(self, tables: Sequence[str], most: int) -> set[ColumnName]:
        """Spend a number of columns on the likeliest. Only the best table's own keys may go beyond that number."""
        worth = {(name, each): score for name in tables for each, score in self.ranking.columns(name).items()}
        # A column that refers to a table is mostly wanted together with that table, and then comes anyway.
        for at in worth.keys() & {(join.table, each) for join in self.schema.joins for each in join.columns}:
            worth[at] -= _REFERRING_PENALTY
        between = {link.table: link.needs for link in self._links if set(tables) >= set(link.needs)}
        structure, entered = cache(self._structure), frozenset(tables[:1])
        chosen = structure(entered)
        for name, column in sorted(worth, key=lambda at: -worth[at]):
            more_tables = entered if name in entered else entered.union(between.get(name, [name]))
            more_columns = chosen | structure(more_tables) | {(name, column)}
            if len(more_columns) <= most:
                entered, chosen = more_tables, more_columns
        return chosen

    def _structure(self, tables: Collection[str]) -> set[ColumnName]:
        """Give the keys of some tables and the columns that join them, which are never cut."""
        found = {(name, each) for name in tables for each in self.schema.tables[name].key}
        for join in self.schema.joins_among(tables):
            found.update((join.table, each) for each in join.columns)
            found.update((join.parent, each) for each in join.parent_columns)
        return found

    def _written(self, columns: dict[str, list[str]], form: Form) -> Context | None:
        """Write the text in one form, unless it would be too long."""
        schema, joins = self.schema, self.schema.joins_among(columns)
        columns = self._narrowed(columns, form.width) if form.width else columns
        complete = sum(map(len, columns.values())) == len(schema.columns)
        # A whole catalog keeps the contract's order, so that its text is the same for every question.
        blocks = [
            self.writer.table(
                name, schema.tables[name], columns[name], form.leading if name in self._leading else form.rest
            )
            for name in (schema.tables if complete else columns)
        ]
        # With every name shown there may be no room for every join, and the text must then say so.
        listed = schema.joins_among(self._leading & columns.keys()) if form in EVERY_NAME[-2:] else joins
        notices = list(join_notices(self._links, columns))
        types = {schema.columns[name, each].type for name, names in columns.items() for each in names}
        terms = self._within(
            {name: term_lines(name, term) for name, term in self.terms.items()}, _TERMS_SHARE
        )
        description = "" if form.terse else shortened(schema.description)
        join_lines = [
            *map(join_line, listed),
            *(["More joins are known than fit here."] if len(listed) < len(joins) else []),
            # Paths come from the question's words. A model that sees every join finds better ones.
            *(notice.message for notice in notices if schema.joins and not complete),
        ]
        parts = [
            " ".join(filter(None, [opening(self.view), description, "" if complete else _PARTIAL])),
            section("Tables", blocks or ["This user is granted no table."]),
            section("Joins", join_lines),
            section("Conventions", conventions(self.view, types, brief=form.terse)),
            section("Glossary", terms.values()),
            section("Verified examples", () if form.terse else self._examples(columns)),
        ]
        text = "\n\n".join(filter(None, parts))
        if len(text) > self.max_characters:
            return None
        if left_out := len(self.terms) - len(terms):
            message = f"{left_out:,} of the glossary terms that the question uses did not fit."
            notices.append(Notice(code="terms_not_shown", message=message))
        return Context(
            notices=notices,
            tables=list(columns),
            columns=columns,
            joins=listed,
            terms=list(terms),
            text=text,
            complete=complete,
        )

    def _narrowed(self, columns: Mapping[str, list[str]], width: int) -> dict[str, list[str]]:
        fixed, narrowed = self._structure(columns), {}
        for name, names in columns.items():
            optional = {each for each in names if (name, each) not in fixed}
            ranked = [each for each in self.ranking.columns(name) if each in optional]
            dropped = set(ranked[width if name in self._leading else ceil(width / 2) :])
            narrowed[name] = [each for each in names if each not in dropped]
        return narrowed

    def _examples(self, columns: Mapping[str, list[str]]) -> list[str]:
        """Write the examples that read only what the text shows."""
        shown = {name: tuple(names) for name, names in columns.items()}
        texts = {
            each.example.question: example_lines(each.example)
            for each in self.examples
            if holds(shown, {name: read for name, read in each.reads.items() if name in self.schema.tables})
        }
        return list(self._within(texts, _EXAMPLES_SHARE).values())[:_MOST_EXAMPLES]

    def _within(self, texts: Mapping[str, str], share: float) -> dict[str, str]:
        kept, room = {}, self.max_characters * share
        for key, text in texts.items():
            if len(text) < room:
                kept[key] = text
                room -= len(text) + 1
        return kept
