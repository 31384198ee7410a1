"""What a record's words may reveal: all that their author could see when they were written."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from snapshot_builder.spec.grants import covers


class Clearance(NamedTuple):
    # None if unknown, as for a replay in format 1.
    author: str | None
    # Not narrowed. There are none if they are unknown.
    grants: Sequence[Mapping[str, Any]]
    columns: Mapping[str, Any]
    snapshot: str | None = None

    def with_that_of(self, earlier: "Clearance") -> "Clearance":
        """Return the clearance of a comment on an earlier answer, which can quote that answer too."""
        lacking = [grant for grant in earlier.grants if not covers(self.grants, grant)]
        both = (earlier.columns, self.columns)
        columns = {
            t: tuple(dict.fromkeys(c for each in both for c in each.get(t, ())))
            for t in {**both[0], **both[1]}
        }
        return Clearance(self.author, (*self.grants, *lacking), columns, earlier.snapshot)
