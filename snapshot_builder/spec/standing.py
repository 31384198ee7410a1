"""What the policy gives one caller, and from where; or why it gives nothing."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, Self

from snapshot_builder.spec.errors import Denied
from snapshot_builder.spec.grants import EVERYTHING
from snapshot_builder.spec.policy_file import User
from snapshot_builder.spec.problems import Keys

Written = Mapping[str, tuple[str, ...] | Literal["*"]]


class Place(NamedTuple):
    """Keys of the policy's file, or a line of its table of users."""

    keys: Keys = ()
    line: int | None = None
    because: str = ""


class Granted(NamedTuple):
    grant: Written
    place: Place


class Standing(NamedTuple):
    name: str
    user: User | None
    role_place: Place = Place()
    granted: Sequence[Granted] = ()
    code: str = ""
    # Why there is no user. It can name files and other users, so it is for the operator.
    cause: str = ""
    # The rules that matched and gave nothing.
    passed_over: Sequence[Place] = ()

    @classmethod
    def of(
        cls, name: str, role: str, place: Place, granted: Sequence[Granted], identities: tuple[str, ...] = ()
    ) -> Self:
        grants = _merged(each.grant for each in granted)
        return cls(
            name, User.model_construct(role=role, grants=grants, identities=identities), place, granted
        )

    @classmethod
    def denied(cls, name: str, code: str, cause: str) -> Self:
        return cls(name, None, code=code, cause=cause)

    def require_user(self) -> User:
        if self.user is not None:
            return self.user
        if self.code == "unknown_user":
            raise Denied(self.code, f"The policy has no user {self.name[:100]!r}.")
        raise Denied(self.code, f"The user {self.name[:100]!r} is denied. {self.cause}")


def _merged(written: Iterable[Written]) -> tuple[dict[str, tuple[str, ...] | Literal["*"]], ...]:
    """Join the grants that differ in one dimension alone, so that a thousand rows cost no more than a list."""
    grants = list(map(dict, written))
    for dimension in reversed(grants[0]) if len(grants) > 1 else ():
        alike: dict[object, list[Written]] = {}
        for grant in grants:
            rest = tuple(values for name, values in grant.items() if name != dimension)
            alike.setdefault(rest, []).append(grant)
        grants = [
            {**group[0], dimension: _union([each[dimension] for each in group])} for group in alike.values()
        ]
    return tuple(grants)


def _union(lists: Sequence[tuple[str, ...] | Literal["*"]]) -> tuple[str, ...] | Literal["*"]:
    return EVERYTHING if EVERYTHING in lists else tuple(sorted({value for each in lists for value in each}))
