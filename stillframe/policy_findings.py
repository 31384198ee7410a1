"""What `check` finds in a policy that loads: users who are denied, and granted values that no row has."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator

from snapshot_builder.extracts.scope_values import scope_values
from snapshot_builder.spec.errors import MissingData, listing
from snapshot_builder.spec.grants import EVERYTHING
from snapshot_builder.spec.manifest import Snapshot
from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.policy import Policy
from snapshot_builder.spec.policy_file import is_integer
from stillframe.project import Project


class AbsentValue(Frozen):
    snapshot: str
    dimension: str
    value: str
    granted_to: list[str]
    # A value of the data that differs only in case, padding or leading zeros, as after a spreadsheet.
    near: str | None


def denied_users(policy: Policy) -> dict[str, str]:
    """Give the cause for each. Rows that are nobody's come under the empty name."""
    denied = {name: found.cause for name in policy.names() if not (found := policy.standing(name)).user}
    if policy.table and (lines := policy.table.rows_without_user()):
        denied[""] = (
            f"{policy.table.path}, line {listing(lines)}: The row has no user. Name one on every row."
        )
    return denied


def alike_users(policy: Policy) -> list[list[str]]:
    """Find names that may be one user's, who would then have only some of their rows."""
    names = defaultdict(list)
    for name in policy.names() if policy.table else ():
        names[_loosely(name)].append(name)
    return [alike for alike in names.values() if len(alike) > 1]


def absent_values(project: Project, policy: Policy) -> Iterator[AbsentValue]:
    """Compare with the default snapshot, if there is one."""
    try:
        snapshot = project.snapshots.find()
    except MissingData:
        return
    for dimension in snapshot.contract.scope:
        holders: dict[str, list[str]] = defaultdict(list)
        for holder, values in _granted(policy, dimension):
            for value in values:
                holders[value].append(holder)
        yield from absent_of(project, snapshot, dimension, holders)


def absent_of(
    project: Project, snapshot: Snapshot, dimension: str, holders: dict[str, list[str]]
) -> Iterator[AbsentValue]:
    stored = scope_values(project.store, snapshot, dimension) if holders else set()
    are_numbers = snapshot.contract.dimension_types[dimension] == "integer"
    absent = [v for v in holders if (str(int(v)) if are_numbers and is_integer(v) else v) not in stored]
    near = {_loosely(value): value for value in sorted(stored)} if absent else {}
    for value in sorted(absent):
        yield AbsentValue(
            snapshot=snapshot.manifest.snapshot,
            dimension=dimension,
            value=value,
            granted_to=list(dict.fromkeys(holders[value])),
            near=near.get(_loosely(value)),
        )


def _granted(policy: Policy, dimension: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    yield from policy.written_values(dimension)
    for name in policy.table or ():
        for grant, _ in policy.standing(name).granted:
            if (values := grant.get(dimension, ())) != EVERYTHING:
                yield name, values


def _loosely(value: str) -> str:
    return re.sub(r"\s+", " ", unicodedata.normalize("NFKC", value)).strip(" .").casefold().lstrip("0")
