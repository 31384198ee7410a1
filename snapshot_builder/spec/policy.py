"""The policy: who may see which rows and columns. Anything not listed is denied."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from snapshot_builder.spec.claims import Claimant, Claims, standing_by_claims
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.grants import EVERYTHING
from snapshot_builder.spec.policy_file import (
    POLICY_FILE,
    AllOrListed,
    FromClaim,
    PolicyFile,
    User,
    ValueRules,
)
from snapshot_builder.spec.standing import Granted, Place, Standing
from snapshot_builder.spec.user_table import UserTable


class Policy:
    """The policy's file with its table of users, as they were at one moment. Thread-safe."""

    def __init__(self, file: PolicyFile, contract: Contract, table: tuple[Path, bytes] | None = None) -> None:
        self.file, self.roles = file, file.roles
        self._rules = ValueRules(contract)
        self.table = UserTable(*table, file, self._rules) if table else None
        self._standings: dict[str, Standing] = {}

    def names(self) -> list[str]:
        """List everyone whom the file or the table has, denied or not."""
        return list(dict.fromkeys([*self.file.users, *(self.table or ())]))

    @cached_property
    def users(self) -> dict[str, User]:
        """The listed users who are not denied. This checks every row, so a request uses `standing`."""
        return {name: user for name in self.names() if (user := self.standing(name).user)}

    def standing(self, name: str) -> Standing:
        if isinstance(name, Claimant):
            if not name.resolved or name.resolved[0] is not self.file:
                name.resolved = self.file, standing_by_claims(str(name), name.claims, self.file, self._rules)
            return name.resolved[1]
        if found := self._standings.get(name):
            return found
        if self.table and name in self.table:
            found = self.table.standing(name)
        elif user := self.file.users.get(name):
            granted = [
                Granted(each, Place(("users", name, "grants", at))) for at, each in enumerate(user.grants)
            ]
            found = Standing(name, user, Place(("users", name, "role")), granted)
        else:
            return Standing.denied(name, "unknown_user", "")
        return self._standings.setdefault(name, found)

    def user_of(self, identity: str, claims: Claims) -> tuple[str, Standing]:
        """Say who a verified identity is: the user who lists it, or else whoever its claims make it."""
        if name := self.file.users_by_identity.get(identity):
            return name, self.standing(name)
        claimant = Claimant(identity, claims)
        by_claims = self.standing(claimant) if self.file.users_from_claims else None
        if self.table and (names := self.table.users_by_identity.get(identity)):
            if by_claims is None or by_claims.code == "unknown_user":
                return names[0], self.standing(names[0])
            # If a row could override the claims, a table that lost that row would widen someone's grant.
            cause = (
                f"{self.table.path} lists their identity, and a rule under `users_from_claims` applies to its claims "
                f"too. Remove the identity there or, to make an exception, list the user in {POLICY_FILE}."
            )
            return names[0], Standing.denied(names[0], "bad_user", cause)
        if by_claims is None:
            return claimant, Standing.denied(
                claimant, "unknown_user", "No user lists this under `identities`."
            )
        return claimant, by_claims

    def listed_values(self, dimension: str) -> set[str]:
        """Return each value of a dimension that the file or the table names, for anyone."""
        written = {value for _, values in self.written_values(dimension) for value in values}
        return written | (self.table.values(dimension) if self.table else set())

    def written_values(self, dimension: str) -> Iterator[tuple[str, tuple[str, ...]]]:
        """Yield the values that the file lists, with the user or rule that has them."""
        holders: list[tuple[str, Sequence[Mapping[str, AllOrListed | FromClaim]]]] = [
            *((name, user.grants) for name, user in self.file.users.items()),
            *((f"the rule {key}", rule.grants) for key, rule in self.file.users_from_claims.items()),
        ]
        for holder, grants in holders:
            for values in (grant.get(dimension, ()) for grant in grants):
                if values != EVERYTHING and not isinstance(values, FromClaim):
                    yield holder, values

    @cached_property
    def claimed_dimensions(self) -> frozenset[str]:
        """The dimensions with values that claims grant, and that the policy therefore does not list."""
        grants = (grant for rule in self.file.users_from_claims.values() for grant in rule.grants)
        return frozenset(
            n for grant in grants for n, values in grant.items() if isinstance(values, FromClaim)
        )
