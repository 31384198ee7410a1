"""The authorized catalog: the tables and columns that one caller can name in one snapshot."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.grants import Access
from snapshot_builder.spec.manifest import Snapshot
from snapshot_builder.spec.tables import Table
from snapshot_builder.spec.visibility import visible_tables


@dataclass(frozen=True, eq=False)
class Catalog:
    # The whole contract. It tells "denied" from "unknown"; its hidden names never go into a message.
    contract: Contract
    access: Access
    # Table, then column, to bounds on its values.
    integer_ranges: Mapping[str, Mapping[str, tuple[int, int]]] = field(default_factory=dict)

    @cached_property
    def tables(self) -> Mapping[str, Table]:
        """The granted tables, cut down to the granted columns, and the `authorized_` relations."""
        return visible_tables(self.contract, self.access)


class View(NamedTuple):
    """What one user can see of one snapshot under today's policy."""

    user: str
    snapshot: Snapshot
    # The same object for as long as the policy, the contract and the narrowing stay the same.
    catalog: Catalog
    # Its glossary and its marks hold from the moment that they are edited.
    today: Contract
