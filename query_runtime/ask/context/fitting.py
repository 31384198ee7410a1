"""Fitting the chosen tables into the limits on columns and characters, giving up the least useful first."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from query_runtime.ask.context.columns import likeliest_columns, structure
from query_runtime.ask.context.conventions import conventions, opening
from query_runtime.ask.context.joins import JoinGraph, Link, choose_tables, connect, join_notices
from query_runtime.ask.context.result import Context, Join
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
from query_runtime.ask.ranking.schema import Schema
from query_runtime.catalog import View
from query_runtime.results import Notice
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.grants import holds
from snapshot_builder.spec.tables import Term

_MOST_EXAMPLES = 3
_FEWEST_LEADING = 3
# The parts of the text that terms and examples may take.
_TERMS_SHARE, _EXAMPLES_SHARE = 0.25, 0.2
_PARTIAL = "This is only the part of the catalog that seems relevant. More tables or columns exist."


class Form(NamedTuple):
    """How much is said of the leading tables and of the rest. A width counts columns beyond keys and joins."""

    leading: Detail
    rest: Detail
    leading_width: int | None = None
    rest_width: int | None = None
    # Without the finer conventions, the examples, and joins among the rest.
    terse: bool = False


_FULL, _BRIEF, _NAMES = Detail.FULL, Detail.BRIEF, Detail.NAMES
_WHOLE_FORMS = (
    Form(_FULL, _FULL),
    Form(_FULL, _BRIEF),
    Form(_FULL, _NAMES),
    Form(_BRIEF, _NAMES, terse=True),
    Form(_NAMES, _NAMES, terse=True),
)
_CUT_FORMS = (
    Form(_FULL, _FULL),
    Form(_FULL, _BRIEF),
    Form(_FULL, _BRIEF, 120, 30),
    Form(_FULL, _BRIEF, 60, 15),
    Form(_FULL, _BRIEF, 30, 8),
    Form(_FULL, _NAMES, 15, 8),
    Form(_BRIEF, _NAMES, 8, 4, terse=True),
)
_LAST_FORMS = (_CUT_FORMS[-1], Form(_NAMES, _NAMES, 8, 4, terse=True), Form(_NAMES, _NAMES, 1, 1, terse=True))


@dataclass
class Material:
    """All that could be shown for one question."""

    view: View
    schema: Schema
    ranking: Ranking
    writer: TableWriter
    terms: Mapping[str, Term]
    # Most alike first.
    examples: Sequence[VisibleExample]
    max_characters: int

    @cached_property
    def links(self) -> list[Link]:
        graph = JoinGraph([join for join in self.schema.joins if join.kind != "unconfirmed"])
        return connect(graph, self.ranking.mentioned, self.ranking.tables)

    @cached_property
    def leading(self) -> set[str]:
        """The best tables, those that the question points at, and those between them."""
        between = (name for link in self.links for name in link.needs)
        return {*list(self.ranking.tables)[:_FEWEST_LEADING], *self.ranking.mentioned, *between}

    def best_tables(self, most: int) -> list[str]:
        ordered = dict.fromkeys([*self.ranking.mentioned, *self.ranking.tables])
        return choose_tables(list(ordered), self.links, most)

    def joins_among(self, tables: Collection[str]) -> list[Join]:
        names = set(tables)
        return [join for join in self.schema.joins if join.table in names and join.parent in names]


def fit_whole(material: Material) -> Context:
    """Show every name, in as compact a form as that takes, or else the names of the best tables."""
    tables = material.best_tables(len(material.schema.tables))
    columns = {name: list(material.schema.tables[name].columns) for name in tables}
    for form in _WHOLE_FORMS:
        if context := _written(material, columns, form):
            return context
    best, fewest, most = None, 1, len(tables) - 1
    while fewest <= most:
        count = (fewest + most) // 2
        if context := _written(material, {name: columns[name] for name in tables[:count]}, _WHOLE_FORMS[-1]):
            best, fewest = context, count + 1
        else:
            most = count - 1
    return best or fit(material, 1, None)


def fit_in_full(material: Material) -> Context | None:
    """Say all that there is to say of every table, if that fits."""
    columns = {name: list(material.schema.tables[name].columns) for name in material.ranking.tables}
    return _written(material, columns, _WHOLE_FORMS[0])


def fit(material: Material, max_tables: int, max_columns: int | None) -> Context:
    candidates = _best_columns(material, material.best_tables(max_tables), max_columns)
    for count, form in _retreats(len(candidates)):
        kept = {name: candidates[name] for name in list(candidates)[:count]}
        if context := _written(material, _narrowed(material, kept, form), form):
            return context
    raise Invalid(
        "context_too_small",
        f"Not even the best table's key fits in {material.max_characters:,} characters. "
        "Raise `max_characters` under [context] in stillframe.toml.",
    )


def _retreats(count: int) -> Iterator[tuple[int, Form]]:
    yield from ((count, form) for form in _CUT_FORMS)
    while count > 1:
        count -= max(1, count // 10)
        yield count, _CUT_FORMS[-1]
    yield from ((count, form) for form in _LAST_FORMS)


def _best_columns(material: Material, tables: Sequence[str], most: int | None) -> dict[str, list[str]]:
    """Keep to a number of columns. A table that gets none is left out."""
    schema = material.schema
    every = {name: list(schema.tables[name].columns) for name in tables}
    if most is None or sum(map(len, every.values())) <= most:
        return every
    chosen = likeliest_columns(schema, tables, material.ranking.columns, material.links, most)
    kept = {name: [each for each in names if (name, each) in chosen] for name, names in every.items()}
    return {name: names for name, names in kept.items() if names}


def _narrowed(material: Material, columns: Mapping[str, list[str]], form: Form) -> dict[str, list[str]]:
    fixed, narrowed = structure(material.schema, columns, material.joins_among(columns)), {}
    for name, names in columns.items():
        width = form.leading_width if name in material.leading else form.rest_width
        if width is not None and len(names) > width:
            optional = {each for each in names if (name, each) not in fixed}
            best = [each for each in material.ranking.columns(name) if each in optional][:width]
            names = [each for each in names if each not in optional or each in best]
        narrowed[name] = names
    return narrowed


def _written(material: Material, columns: dict[str, list[str]], form: Form) -> Context | None:
    """Write the text in one form, unless it would be too long."""
    schema, room = material.schema, material.max_characters
    complete = sum(map(len, columns.values())) == sum(len(each.columns) for each in schema.tables.values())
    blocks = []
    # A whole catalog keeps the contract's order, so that its text is the same for every question.
    for name in schema.tables if complete else columns:
        names = columns[name]
        detail = form.leading if name in material.leading else form.rest
        blocks.append(material.writer.table(name, schema.tables[name], names, detail))
        room -= len(blocks[-1])
        if room < 0:
            return None
    joins = material.joins_among(columns)
    # With every name shown there may be no room for every join, and the text must then say so.
    few_joins = form in _WHOLE_FORMS[-2:]
    listed = material.joins_among(columns.keys() & material.leading) if few_joins else joins
    notices = list(join_notices(material.links, columns))
    types = {schema.tables[name].columns[each].type for name, names in columns.items() for each in names}
    terms = _within(
        {name: term_lines(name, term) for name, term in material.terms.items()},
        material.max_characters * _TERMS_SHARE,
    )
    description = "" if form.terse else shortened(schema.description)
    parts = [
        " ".join(filter(None, [opening(material.view), description, "" if complete else _PARTIAL])),
        section("Tables", blocks or ["This user is granted no table."]),
        section(
            "Joins",
            [
                *map(join_line, listed),
                *(["More joins are known than fit here."] if len(listed) < len(joins) else []),
                # Paths come from the question's words. A model that sees every join finds better ones.
                *(notice.message for notice in notices if schema.joins and not complete),
            ],
        ),
        section("Conventions", conventions(material.view, types, brief=form.terse)),
        section("Glossary", terms.values()),
        section("Verified examples", () if form.terse else _examples(material, columns)),
    ]
    text = "\n\n".join(filter(None, parts))
    if len(text) > material.max_characters:
        return None
    if left_out := len(material.terms) - len(terms):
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


def _examples(material: Material, columns: Mapping[str, list[str]]) -> list[str]:
    """Write the examples that read only what the text shows."""
    shown = {name: tuple(names) for name, names in columns.items()}
    texts = {
        each.example.question: example_lines(each.example)
        for each in material.examples
        if holds(shown, {name: read for name, read in each.reads.items() if name in material.schema.tables})
    }
    return list(_within(texts, material.max_characters * _EXAMPLES_SHARE).values())[:_MOST_EXAMPLES]


def _within(texts: Mapping[str, str], room: float) -> dict[str, str]:
    kept = {}
    for key, text in texts.items():
        if len(text) < room:
            kept[key] = text
            room -= len(text) + 1
    return kept
