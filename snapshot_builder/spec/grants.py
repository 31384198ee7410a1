"""Grants as resolved for one request, and the description of the extract that they allow."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Final, Literal

from snapshot_builder.spec.manifest import ScopeValue

EVERYTHING: Final = "*"

Values = tuple[ScopeValue, ...] | Literal["*"]
# A row is visible if one grant covers it in every dimension.
Grant = Mapping[str, Values]
Columns = Mapping[str, tuple[str, ...]]


@dataclass(frozen=True, eq=False)
class Access:
    """The rows and columns that a caller may see in the snapshots of one contract."""

    grants: tuple[Grant, ...]
    columns: Columns

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps([self.grants, self.columns], sort_keys=True).encode()).hexdigest()

    def only_value(self, dimension: str) -> ScopeValue | None:
        """Return a dimension's value if the grants allow exactly one."""
        allowed = {grant[dimension] for grant in self.grants}
        values = allowed.pop() if len(allowed) == 1 else EVERYTHING
        return values[0] if values != EVERYTHING and len(values) == 1 else None
