"""A query with every name resolved: what the rules read.

A CTE is expanded at each use, as SQLite expands it, so each Source stands for one reading of a table.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

from query_runtime.catalog import Catalog
from query_runtime.guard.limits import Budget
from query_runtime.guard.parse.tokens import SqlText
from query_runtime.results import Value
from snapshot_builder.spec.model import INT64_MAX, INT64_MIN
from snapshot_builder.spec.tables import Column, Table


class Collation(NamedTuple):
    name: str
    # Whether COLLATE states it, and not a column.
    written: bool = False


class Facts(NamedTuple):
    """What is known of an expression's values. None is unknown."""

    type: str | None = None
    unit: str | None = None
    # Bounds on those of its values that are integers. For a decimal, on its units, even beyond 64 bits.
    low: int = INT64_MIN
    high: int = INT64_MAX
    # For a time that stems from a timestamp: how many seconds ahead of UTC it reads.
    utc_shift: int | None = None
    collation: Collation | None = None
    # For text that shows a time or a part of one: that text with each digit as 0.
    form: str | None = None
    # A decimal's places.
    scale: int | None = None


@dataclass(eq=False, slots=True)
class Node:
    """An expression, and the tokens that it spans."""

    # An operator in lower case, "negate", or one of: column, alias, literal, parameter, call, case, cast,
    # collate, row, subquery, exists. A case has the arguments WHEN, THEN, ..., ELSE.
    op: str
    first: int
    last: int
    args: Sequence["Node"] = ()
    # Of a column, parameter, function, collation or CAST type.
    name: str = ""
    value: Value = None
    # A literal with a point or an exponent, as it is written.
    digits: Decimal | None = None
    source: "Source | None" = None
    query: "Query | None" = None
    aggregation: "Aggregation | None" = None
    # For an alias, a subquery or a column of one: the expressions that give it its value.
    feeds: Sequence["Node"] = ()
    facts: Facts = field(default=Facts())

    @property
    def column(self) -> Column | None:
        """The contract's column, if this names one directly."""
        return self.source.table.columns[self.name] if self.source and self.source.table else None

    @property
    def label(self) -> str:
        return f"{self.source.table_name}.{self.name}" if self.source else self.name

    def unaliased(self) -> "Node":
        return self.feeds[0] if self.op == "alias" else self


@dataclass(eq=False, slots=True)
class Aggregation:
    """What a call of an aggregate or window function ranges over."""

    select: "Select"
    distinct: bool = False
    filter: Node | None = None
    # None unless it has OVER.
    partition: list[Node] | None = None
    # What else decides its value: its ordering.
    order: list[Node] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Source:
    """A table, subquery or CTE in a FROM clause."""

    select: "Select"
    alias: str
    first: int
    # Each column's folded name to its name and position.
    columns: Mapping[str, tuple[str, int]]
    table_name: str = ""
    # Where snapshots are attached, the database of a table that has no alias of its own.
    database: str = ""
    table: Table | None = None
    query: "Query | None" = None
    # Whether this is a recursive CTE's reading of itself.
    recursive: bool = False
    # The folded columns that USING or NATURAL merged into a source on the left, with that join's kind.
    merged: dict[str, str] = field(default_factory=dict)

    def with_those_within(self) -> Iterator["Source"]:
        yield self
        if self.query and not self.recursive:
            yield from self.query.sources_within()


@dataclass(eq=False, slots=True)
class Join:
    # inner, left, right or full.
    kind: str
    left: "Join | Source"
    right: "Join | Source"
    conditions: list[Node] = field(default_factory=list)


class Output(NamedTuple):
    node: Node
    # Its name in a result, and as a column of a subquery. SQLite derives the two differently.
    name: str
    inner_name: str
    aliased: bool = False
    # Whether the name is the expression's text, which an edit would change.
    named_by_text: bool = False


@dataclass(eq=False, slots=True)
class Select:
    """One SELECT, or one row of VALUES."""

    outputs: list[Output] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    joined: Join | Source | None = None
    joins: list[Join] = field(default_factory=list)
    where: list[Node] = field(default_factory=list)
    group: list[Node] = field(default_factory=list)
    having: list[Node] = field(default_factory=list)
    # The terms of ORDER BY that are not just an output.
    order: list[Node] = field(default_factory=list)
    # The first token of its outputs, if it is written as a SELECT.
    first: int | None = None
    aggregated: bool = False
    distinct: bool = False
    # The select whose columns it can use as a subquery.
    outer: "Select | None" = None

    def enclosing(self) -> Iterator["Select"]:
        select = self.outer
        while select:
            yield select
            select = select.outer


@dataclass(eq=False, slots=True)
class Query:
    arms: list[Select] = field(default_factory=list)
    # The operator before each arm but the first.
    operators: list[str] = field(default_factory=list)
    # A token that stands directly within the query's brackets.
    anchor: int = 0
    ordered: bool = False
    limit: Node | None = None
    recursive: bool = False
    # For a CTE that lists its columns, the bracket that ends the list.
    names_end: int | None = None
    # As a subquery: the columns and aliases of outer queries that it reads.
    correlated: list[Node] = field(default_factory=list)

    def contributing_arms(self) -> list[tuple[int, Select]]:
        """List the arms whose rows can appear, by position. EXCEPT and INTERSECT only remove rows."""
        return [(at, arm) for at, arm in enumerate(self.arms) if not at or "union" in self.operators[at - 1]]

    def feeds(self, position: int) -> list[Node]:
        """List the expressions whose values can appear in a column."""
        if len(self.arms) == 1:
            return [self.arms[0].outputs[position].node]
        return [arm.outputs[position].node for _, arm in self.contributing_arms()]

    def sources_within(self) -> Iterator[Source]:
        """Yield the sources of its FROM clauses, and of theirs."""
        for source in (source for arm in self.arms for source in arm.sources):
            yield from source.with_those_within()

    def deduplicates(self, position: int) -> bool:
        """Whether an arm's equal rows become one. Every operator but UNION ALL does that to all before it."""
        return self.arms[position].distinct or any(
            each != "union all" for each in self.operators[max(position - 1, 0) :]
        )

    def has_one_row_at_most(self) -> bool:
        return self.limit is not None and self.limit.value in (0, 1)


@dataclass(eq=False, slots=True)
class Statement:
    text: SqlText
    catalog: Catalog
    budget: Budget
    has_window: bool
    # The decimal places of the numbers that are bound to parameters. None is an integer.
    parameter_scales: Mapping[str, int | None] = field(default_factory=dict)
    # The parameters that are read as literals, each with whether its value is known yet.
    constant_parameters: dict[str, bool] = field(default_factory=dict)
    # Whether it reads a table with decimals, so that 9.99 is a decimal too, and not a real.
    has_decimals: bool = False
    query: Query = field(default_factory=Query)
    # Every expression, each after those that it depends on.
    nodes: list[Node] = field(default_factory=list)
    idle_nodes: list[Node] = field(default_factory=list)
    selects: list[Select] = field(default_factory=list)
    # The LIMIT and OFFSET expressions.
    row_counts: list[Node] = field(default_factory=list)
    reads: dict[str, set[str]] = field(default_factory=dict)
    # By first and last token, text to run instead.
    replacements: dict[tuple[int, int], str] = field(default_factory=dict)
    # The timestamps that get six decimals before they are compared.
    widened: set[Node] = field(default_factory=set)
    # By aggregate, its contributions, which several rules need.
    traced: dict[Node, list[Any]] = field(default_factory=dict)
    # Its analysis.grains.Grains, likewise.
    grains: Any = None

    def add(self, node: Node) -> Node:
        self.budget.spend(15)
        self.nodes.append(node)
        return node

    @contextmanager
    def set_aside(self) -> Iterator[None]:
        """Read SQL that never runs, such as an unused CTE. Only the rules on names and safety see it."""
        nodes, selects = len(self.nodes), len(self.selects)
        try:
            yield
        finally:
            self.idle_nodes += self.nodes[nodes:]
            del self.nodes[nodes:], self.selects[selects:]

    def queries(self) -> list[Query]:
        """List the statement's own query and those in its FROM clauses."""
        inner = (source.query for select in self.selects for source in select.sources)
        return [each for each in dict.fromkeys((self.query, *inner)) if each]

    def excerpt(self, node: Node) -> str:
        return self.text.excerpt(node.first, node.last)

    def written(self, node: Node) -> str:
        """Return an expression's text for a rewrite that can be pasted."""
        text = " ".join(self.text.between(node.first, node.last).split())
        return text if len(text) <= 400 else "..."

    def name_token(self, call: Node) -> int:
        """Find a call's name, after any brackets around the call."""
        return next(at for at in range(call.first, call.last + 1) if self.text.tokens[at].key != "(")

    def calls(self, names: frozenset[str]) -> list[Node]:
        return [node for node in self.nodes if node.op == "call" and node.name in names]

    def all_calls(self, names: frozenset[str]) -> list[Node]:
        """List those in SQL that never runs, too."""
        return [node for node in self.nodes + self.idle_nodes if node.op == "call" and node.name in names]


def sources_of(joined: Join | Source) -> list[Source]:
    return [joined] if isinstance(joined, Source) else sources_of(joined.left) + sources_of(joined.right)


def conjuncts(conditions: Sequence[Node]) -> Iterator[Node]:
    """Yield the conditions that must each hold."""
    pending = list(conditions)
    seen = set()
    while pending:
        node = pending.pop().unaliased()
        if node in seen:
            continue
        seen.add(node)
        if node.op == "and":
            pending.extend(node.args)
        else:
            yield node
