"""What the guard hands on: the SQL to run, what it reads, and the checks that wait for values."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from decimal import Context, Decimal
from itertools import repeat
from typing import NamedTuple

from query_runtime.guard.analysis.pushdown import Scan
from query_runtime.guard.analysis.time_parameters import TimeUse
from query_runtime.guard.findings import ValueCheck
from query_runtime.results import Notice, ResultColumn, Value
from snapshot_builder.spec.decimals import scale_of
from snapshot_builder.spec.errors import Rejected, counted, listing


class Probe(NamedTuple):
    """SQL to run on the caller's extract. It raises with the position of a message if the query is wrong."""

    rule: str
    sql: str
    messages: tuple[str, ...]
    parameters: tuple[str, ...]
    when: tuple[str, Callable[[Value], bool]] | None = None
    # Cheaper probes. If there are any and all pass, so would this one.
    first: tuple["Probe", ...] = ()


class ListedFilter(NamedTuple):
    """A test for equality between a literal or parameter and a column whose values are known."""

    column: str
    listed: Collection[str]
    # Whether they are the values in the request's scope, and not all that the column can have.
    is_scope: bool
    parameter: str | None
    literal: Value


def verdict(rule: str, message: str, allow: frozenset[str]) -> Notice:
    """Refuse a query that breaks a rule, unless the rule is overridden."""
    if rule not in allow:
        raise Rejected(rule, message)
    return Notice(code=rule, message=f"The rule {rule} was overridden. {message}")


# The thread's own context may have any precision.
_WIDE = Context(prec=60)
_NO_ROWS = "No rows match."


def as_listed(value: Value) -> str:
    """Spell a value as a column's `values` would."""
    return str(int(value)) if isinstance(value, int | float) and value % 1 == 0 else str(value)


def is_about_unlisted_value(notice: Notice) -> bool:
    return notice.code == "unlisted_value" or (notice.code == "empty_result" and notice.message != _NO_ROWS)


@dataclass(frozen=True)
class CheckedQuery:
    # The caller's text with the fewest edits that make it exact.
    sql: str
    # Each table that it names, with the columns that an extract must hold for it.
    reads: Mapping[str, tuple[str, ...]]
    columns: tuple[ResultColumn, ...]
    # Each placeholder, with the contract type of what it is compared with, or "number" in arithmetic.
    parameters: Mapping[str, str | None]
    notices: tuple[Notice, ...]
    ordered: bool
    # The wrong-answer rules that the caller has overridden.
    allow: frozenset[str] = frozenset()
    # Each with its rule's name.
    value_checks: tuple[tuple[str, ValueCheck], ...] = ()
    probes: tuple[Probe, ...] = ()
    # The further columns that the probes read.
    probed: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    listed_filters: tuple[ListedFilter, ...] = ()
    # The outermost LIMIT: a number, or a parameter's name.
    limit: int | str | None = None
    # The parameters that can come back in its rows, and None if a literal can.
    echoed: frozenset[str | None] = frozenset()
    scans: tuple[Scan, ...] = ()
    has_decimals: bool = False
    # As in its catalog: the attached tables, each with its database and its own name.
    attached: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    # The positions of the decimals that come as integers, in units of their last place.
    in_units: frozenset[int] = frozenset()
    time_uses: Mapping[str, TimeUse] = field(default_factory=dict)
    constant_parameters: tuple[str, ...] = ()

    def constants(self, values: Mapping[str, Value]) -> dict[str, Value]:
        """Return the values that decide what the SQL means. If there are any, it must be checked again with them."""
        return {name: values.get(name) for name in self.constant_parameters}

    def parameter_scales(self, values: Mapping[str, Value]) -> dict[str, int | None]:
        """Return the decimal places of the bound numbers. If there are any, the SQL must be checked again with them."""
        scales: dict[str, int | None] = {}
        for name, value in values.items() if self.has_decimals else ():
            if isinstance(value, int):
                scales[name] = None
            elif isinstance(value, float) and (scale := scale_of(Decimal(repr(value)))) is not None:
                scales[name] = scale
        return scales

    def restore_decimals(self, rows: list[list[Value]]) -> None:
        """Turn the doubles and units in which decimals leave SQLite into Decimal."""
        for at in (at for at, column in enumerate(self.columns) if column.scale is not None):
            for row, value in zip(rows, self.restored(at, [row[at] for row in rows]), strict=True):
                row[at] = value

    def restored(self, at: int, values: list[Value]) -> list[Value]:
        """Do the same to the values of one column."""
        if (scale := self.columns[at].scale) is None:
            return values
        # There is no negative zero.
        numbers = map(Decimal, [repr(value or 0) for value in values])
        if at in self.in_units:
            numbers = map(_WIDE.scaleb, numbers, repeat(-scale))
        exact = map(_WIDE.quantize, numbers, repeat(Decimal(f"1e-{scale}")))
        return [None if value is None else own for value, own in zip(values, exact, strict=True)]

    def check_values(self, values: Mapping[str, Value]) -> list[Notice]:
        """Apply the rules that need the bound values. Raises Rejected unless the rule was allowed."""
        return [
            verdict(rule, check.message, self.allow)
            for rule, check in self.value_checks
            if check.parameter in values and check.is_wrong(values[check.parameter])
        ]

    def result_notices(self, row_count: int, values: Mapping[str, Value]) -> list[Notice]:
        """Say what a reader of this many rows could otherwise miss."""
        unlisted, outside = (" ".join(self._unlisted_values(values, scope)) for scope in (False, True))
        notices = [Notice(code="outside_scope", message=outside)] if outside else []
        if row_count == 0:
            return [Notice(code="empty_result", message=f"{_NO_ROWS} {unlisted}".strip()), *notices]
        # A count of zero is as empty as no rows.
        notices += [Notice(code="unlisted_value", message=unlisted)] if unlisted else []
        if row_count == (values.get(self.limit) if isinstance(self.limit, str) else self.limit):
            message = f"The result has {counted(row_count, 'row')}, as many as its LIMIT. More may match."
            notices.append(Notice(code="limit_reached", message=message))
        return notices

    def _unlisted_values(self, values: Mapping[str, Value], is_scope: bool) -> list[str]:
        sentences = []
        for each in self.listed_filters:
            value = values.get(each.parameter) if each.parameter else each.literal
            text = as_listed(value)
            if each.is_scope == is_scope and value is not None and text not in each.listed:
                sentences.append(
                    f"{each.column} {text[:60]!r} is outside this request's scope, so the result says nothing of it."
                    if is_scope
                    else f"{each.column} is never {text[:60]!r}; its values are {listing(each.listed, 30)}."
                )
        return list(dict.fromkeys(sentences))[:5]
