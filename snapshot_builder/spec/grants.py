"""Grants as resolved for one request, and the description of the extract that they allow."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Final, Literal, NamedTuple

from snapshot_builder.spec.manifest import ScopeValue

EVERYTHING: Final = "*"

# Listed values are sorted, and never empty.
Values = tuple[ScopeValue, ...] | Literal["*"]
# A row is visible if one grant covers it in every dimension.
Grant = Mapping[str, Values]
Columns = Mapping[str, tuple[str, ...]]


class Withholding(NamedTuple):
    """Rows are left out if one of these later versions has moved them beyond these grants."""

    versions: tuple[str, ...]
    grants: tuple[Grant, ...]


@dataclass(frozen=True, eq=False)
class Access:
    """The rows and columns that a caller may see in the snapshots of one contract."""

    grants: tuple[Grant, ...]
    columns: Columns
    withholding: tuple[Withholding, ...] = ()

    @cached_property
    def digest(self) -> str:
        whole = [self.grants, self.columns, *self.withholding]
        return hashlib.sha256(json.dumps(whole, sort_keys=True).encode()).hexdigest()

    @property
    def has_every_row(self) -> bool:
        return any(all(values == EVERYTHING for values in grant.values()) for grant in self.grants)

    def only_value(self, dimension: str) -> ScopeValue | None:
        """Return a dimension's value if the grants allow exactly one."""
        allowed = {grant[dimension] for grant in self.grants}
        values = allowed.pop() if len(allowed) == 1 else EVERYTHING
        return values[0] if values != EVERYTHING and len(values) == 1 else None


class Extract(NamedTuple):
    """An open extract. Whoever asked for it closes the descriptor."""

    descriptor: int
    sha256: str
    columns: Columns
    # The tables from which rows were withheld.
    withheld: tuple[str, ...] = ()
    # Whether it has only the rows that one query can use.
    is_filtered: bool = False


def as_lists(grants: Sequence[Grant]) -> list[dict[str, Any]]:
    """Write grants as results show them."""
    return [{name: each if each == EVERYTHING else list(each) for name, each in g.items()} for g in grants]


def allows(grants: Sequence[Grant]) -> Callable[[Mapping[str, ScopeValue | None]], bool]:
    """Return a test of a row's scope values, in the dimensions that limit its table. They are compared as text."""
    limits = [{n: set(map(str, values)) for n, values in g.items() if values != EVERYTHING} for g in grants]
    return lambda scope: any(
        all(value is not None and str(value) in each[name] for name, value in scope.items() if name in each)
        for each in limits
    )


def covers(grants: Sequence[Grant], wanted: Grant) -> bool:
    """Whether some grants, together, allow every row that `wanted` allows."""

    def covered(candidates: Sequence[Grant], dimensions: Sequence[str]) -> bool:
        if not candidates or not dimensions:
            return bool(candidates)
        dimension, values = dimensions[0], wanted.get(dimensions[0], EVERYTHING)
        unlimited = [grant for grant in candidates if grant.get(dimension, EVERYTHING) == EVERYTHING]
        if values == EVERYTHING:
            return covered(unlimited, dimensions[1:])
        holders: dict[ScopeValue, tuple[int, ...]] = dict.fromkeys(values, ())
        for index, grant in enumerate(candidates):
            for value in listed if (listed := grant.get(dimension, EVERYTHING)) != EVERYTHING else ():
                if value in holders:
                    holders[value] += (index,)
        return all(
            covered(unlimited + [candidates[index] for index in indexes], dimensions[1:])
            for indexes in set(holders.values())
        )

    return covered(
        grants, list(dict.fromkeys(dimension for grant in (wanted, *grants) for dimension in grant))
    )


def holds(columns: Columns, wanted: Columns) -> bool:
    """Whether `columns` has every wanted table and column."""
    return all(table in columns and set(names) <= set(columns[table]) for table, names in wanted.items())
