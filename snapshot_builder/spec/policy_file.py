"""What `policy.yaml` may say, and its checks against the contract."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Discriminator, Field, Tag

from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.grants import EVERYTHING
from snapshot_builder.spec.model import Frozen, Name, Texts
from snapshot_builder.spec.problems import Keys, Problem, unknown_names
from snapshot_builder.spec.yaml_file import YamlFile

POLICY_FILE = "policy.yaml"
# The start of the name of everyone who is let in by their claims.
CLAIMANT_PREFIX = "oidc:"
_MASK = re.compile("[0-9a-f]{32}")


def _all_or_listed(value: Any) -> Any:
    if value == EVERYTHING:
        return value
    values = [value] if isinstance(value, str) else value
    if (
        not isinstance(values, list)
        or not values
        or not all(isinstance(each, str) and each for each in values)
    ):
        raise ValueError('Write one value, a list such as [a, b], or "*" for all.')
    if EVERYTHING in values:
        raise ValueError('"*" stands alone, not in a list. Write "*" for all, or list the values.')
    return values


AllOrListed = Annotated[Literal["*"] | tuple[str, ...], BeforeValidator(_all_or_listed)]


def _tables(value: Any) -> Any:
    if value != EVERYTHING and not isinstance(value, dict):
        raise ValueError('Write "*", or each table with its columns, such as {orders: "*", lines: [a, b]}.')
    return value


class Role(Frozen):
    description: str = ""
    tables: Annotated[dict[Name, AllOrListed] | Literal["*"], BeforeValidator(_tables)] = Field(
        description='Each table with its columns, or "*".'
    )
    audit: bool = Field(
        False, description="Whether it may list and replay others' requests within its grants."
    )
    export_rows: int | None = Field(
        None, ge=1, description="The most rows in an export over HTTP. By default, as many as in a result."
    )


_ONE_OR_MORE = BeforeValidator(lambda one: [one] if isinstance(one, dict) else one)


class User(Frozen):
    role: Name = Field(description="The name of a role.")
    grants: Annotated[tuple[dict[Name, AllOrListed], ...], _ONE_OR_MORE] = Field(
        description="Each gives the values of every scope dimension."
    )
    identities: Texts = Field((), description="Who, at the identity provider, signs in as this user.")

    @cached_property
    def grants_key(self) -> str:
        """Equal only for equal grants, and quick to look up again."""
        return json.dumps(self.grants)


class FromClaim(Frozen):
    claim: Name = Field(description="The claim that holds the values. Dots reach into an object.")


_ListedOrClaimed = Annotated[
    Annotated[AllOrListed, Tag("listed")] | Annotated[FromClaim, Tag("claimed")],
    Discriminator(lambda value: "claimed" if isinstance(value, dict | FromClaim) else "listed"),
]


class ClaimRule(Frozen):
    when: dict[Name, Texts] = Field(
        min_length=1, description="Each claim, with the values of which it must hold one."
    )
    role: Name = Field(description="The name of a role.")
    grants: Annotated[tuple[dict[Name, _ListedOrClaimed], ...], _ONE_OR_MORE] = Field(
        min_length=1, description="As a user's, and a dimension may also be {claim: NAME}."
    )
    priority: int = Field(0, description="Of the rules that match, only those with the highest count.")


class PolicyFile(Frozen):
    model_config = ConfigDict(title="Policy")

    roles: dict[Name, Role]
    users: dict[Name, User] = {}
    users_from: Name | None = Field(
        None, description="A CSV file with the columns user, role and one per scope dimension."
    )
    users_from_claims: dict[Name, ClaimRule] = Field(
        default_factory=dict, description="Named rules that give a role and grants by a token's claims."
    )

    @cached_property
    def users_by_identity(self) -> dict[str, str]:
        return {identity: name for name, user in self.users.items() for identity in user.identities}

    @cached_property
    def tested_claims(self) -> list[str]:
        return list(dict.fromkeys(claim for rule in self.users_from_claims.values() for claim in rule.when))

    def name_fault(self, name: str) -> str | None:
        if self.users_from_claims and name.startswith(CLAIMANT_PREFIX):
            return f"Names that start with {CLAIMANT_PREFIX} are for users from claims. Rename this user."
        return None


class ValueRules:
    """What a granted value must be, wherever it comes from."""

    def __init__(self, contract: Contract) -> None:
        self.dimensions, self._types = contract.scope, contract.dimension_types
        self._masked = {dimension for dimension in contract.scope if _is_masked(contract, dimension)}

    def fault(self, dimension: str, value: str) -> str | None:
        if dimension in self._masked and not _MASK.fullmatch(value):
            return (
                f"{dimension} comes from a masked field, so no row has a plain value. Scope by a field "
                "without `mask`, or list the masks."
            )
        if self._types[dimension] == "integer" and not is_integer(value):
            return f"{dimension} is an integer, and {value[:60]!r} is not."
        return None


def load_policy_file(folder: Path, contract: Contract) -> PolicyFile:
    file = YamlFile(folder / POLICY_FILE, "bad_policy")
    policy, rules = file.validate(PolicyFile), ValueRules(contract)
    file.check([*_roles(policy, contract), *_users(policy, rules), *_claim_rules(policy, rules)])
    return policy


def is_integer(text: str) -> bool:
    return re.fullmatch(r"-?[0-9]{1,19}", text) is not None and abs(int(text)) < 2**63


def _roles(policy: PolicyFile, contract: Contract) -> Iterator[Problem]:
    for name, role in policy.roles.items():
        for table, columns in role.tables.items() if isinstance(role.tables, dict) else ():
            keys = ("roles", name, "tables", table)
            yield from unknown_names(keys, [table], contract.tables, "table")
            if table in contract.tables and columns != EVERYTHING:
                yield from unknown_names(keys, columns, contract.tables[table].columns, "column")


def _is_masked(contract: Contract, dimension: str) -> bool:
    """Names stand in for lineage: every field that is named as one of the dimension's columns is masked."""
    columns = {table.reach(dimension).column for table in contract.tables.values()}
    masks = [
        f.mask for source in contract.sources.values() for name, f in source.fields.items() if name in columns
    ]
    return bool(masks) and all(masks)


def _users(policy: PolicyFile, rules: ValueRules) -> Iterator[Problem]:
    if not policy.model_fields_set & {"users", "users_from", "users_from_claims"}:
        yield Problem(("users",), "This key is missing. Add it, or `users_from` or `users_from_claims`.")
    for name, user in policy.users.items():
        if fault := policy.name_fault(name):
            yield Problem(("users", name), fault)
        yield from unknown_names(("users", name, "role"), [user.role], policy.roles, "role")
        for identity in user.identities:
            if (other := policy.users_by_identity[identity]) != name:
                yield Problem(
                    ("users", name, "identities"), f"{other} has {identity!r} too. Keep it for one."
                )
        yield from _grants(("users", name, "grants"), user.grants, rules)


def _claim_rules(policy: PolicyFile, rules: ValueRules) -> Iterator[Problem]:
    for name, rule in policy.users_from_claims.items():
        keys = ("users_from_claims", name)
        yield from unknown_names((*keys, "role"), [rule.role], policy.roles, "role")
        for claim, values in rule.when.items():
            if not values or EVERYTHING in values or "" in values:
                yield Problem((*keys, "when", claim), 'List the values that count. "*" is no wildcard here.')
        yield from _grants((*keys, "grants"), rule.grants, rules)


def _grants(
    at: Keys, grants: Sequence[Mapping[str, Sequence[str] | FromClaim]], rules: ValueRules
) -> Iterator[Problem]:
    for index, grant in enumerate(grants):
        keys = (*at, index)
        yield from unknown_names(keys, grant, rules.dimensions, "scope dimension")
        for dimension in rules.dimensions:
            values = grant.get(dimension)
            if values is None:
                yield Problem(keys, f'A grant names every dimension. Add {dimension}, with values or "*".')
            elif values != EVERYTHING and not isinstance(values, FromClaim):
                faults = dict.fromkeys(rules.fault(dimension, value) for value in values)
                yield from (Problem((*keys, dimension), fault) for fault in faults if fault)
