"""The authorized catalog: the tables and columns that one caller can name in one snapshot."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Denied
from snapshot_builder.spec.grants import EVERYTHING, Access
from snapshot_builder.spec.manifest import Snapshot
from snapshot_builder.spec.model import quote
from snapshot_builder.spec.policy import Policy
from snapshot_builder.spec.tables import Table
from snapshot_builder.spec.visibility import visible_tables


@dataclass(frozen=True, eq=False)
class Catalog:
    # The whole contract. It tells "denied" from "unknown"; its hidden names never go into a message.
    contract: Contract
    access: Access
    # Table, then column, to bounds on its values.
    integer_ranges: Mapping[str, Mapping[str, tuple[int, int]]] = field(default_factory=dict)
    # The tables that the role has but an edit of the contract has closed, each with what to tell the caller.
    closed: Mapping[str, str] = field(default_factory=dict)
    # The granted columns that are not known for the cutoff, with what to tell the caller. `access` lacks them.
    unknown: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    @cached_property
    def nameable(self) -> "Catalog":
        """The catalog with the unknown columns put back, so that a query means what it does at any other cutoff."""
        if not self.unknown:
            return self
        known = self.access.columns
        columns = {
            name: tuple(each for each in table.columns if each in granted)
            for name, table in self.contract.tables.items()
            if (granted := {*known.get(name, ()), *self.unknown.get(name, ())})
        }
        return replace(self, access=replace(self.access, columns=columns), unknown={})

    # The tables of attached snapshots, which are named DATABASE.TABLE here, with those two parts.
    attached: Mapping[str, tuple[str, str]] = field(default_factory=dict)

    def sql_name(self, table: str) -> str:
        return ".".join(map(quote, self.attached.get(table, (table,))))

    def own_name(self, table: str) -> str:
        """Return a table's name in its own snapshot."""
        return self.attached.get(table, (table,))[-1]

    @cached_property
    def databases(self) -> frozenset[str]:
        return frozenset({"main", *(name.lower() for name, _ in self.attached.values())})

    def require_open(self, table: str) -> None:
        if table in self.closed:
            raise Denied("table_closed", self.closed[table])

    @cached_property
    def tables(self) -> Mapping[str, Table]:
        """The granted tables, cut down to the granted columns, and the `authorized_` relations."""
        return visible_tables(self.contract, self.access)

    @cached_property
    def tables_with_decimals(self) -> frozenset[str]:
        # By the contract, so that a query has the same types under every grant.
        tables = self.contract.tables.items()
        return frozenset(
            name for name, table in tables if any(c.type == "decimal" for c in table.columns.values())
        )

    @cached_property
    def scope_holders(self) -> Mapping[tuple[str, str], str]:
        """By table and column, the dimension whose values it holds, itself or through a reference."""
        contract = self.contract
        holders = {
            (name, column): dimension
            for name, table in contract.tables.items()
            for dimension in contract.scope
            if (column := table.reach(dimension).column)
        }
        equal = [
            ((name, own), (reference.table, other))
            for name, table in contract.tables.items()
            for reference in table.references.values()
            if not reference.guess
            for own, other in zip(reference.columns, contract.parent_columns(reference), strict=False)
        ]
        while more := {
            own: holders[other] for own, other in equal if other in holders and own not in holders
        }:
            holders |= more
        return holders

    @cached_property
    def granted_values(self) -> Mapping[str, frozenset[str]]:
        """As text, the values of each dimension that no grant leaves open."""
        grants = self.access.grants
        return {
            dimension: frozenset(str(value) for grant in grants for value in grant[dimension])
            for dimension in self.contract.scope
            if all(grant[dimension] != EVERYTHING for grant in grants)
        }


class View(NamedTuple):
    """What one user can see of one snapshot under today's policy."""

    user: str
    snapshot: Snapshot
    # The same object for as long as the role, the grants, the contract and the narrowing stay the same.
    catalog: Catalog
    # Its glossary and its marks hold from the moment that they are edited.
    today: Contract
    policy: Policy | None = None
    # Makes a test for texts that name a scope value which the user lacks.
    foreign_detector: Callable[["View"], Callable[[str], bool]] | None = None

    @property
    def basis(self) -> tuple[object, ...]:
        """The objects that decide which of the authors' texts the user may be shown."""
        return self.catalog, self.today, self.policy
