"""The policy: who may see which rows and columns. Anything not listed is denied."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.grants import EVERYTHING
from snapshot_builder.spec.model import Frozen, Name, Texts
from snapshot_builder.spec.problems import Problem, unknown_names
from snapshot_builder.spec.yaml_file import YamlFile

POLICY_FILE = "policy.yaml"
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


class User(Frozen):
    role: Name = Field(description="The name of a role.")
    grants: Annotated[
        tuple[dict[Name, AllOrListed], ...],
        BeforeValidator(lambda one: [one] if isinstance(one, dict) else one),
    ] = Field(description="Each gives the values of every scope dimension.")
    identities: Texts = Field((), description="Who, at the identity provider, signs in as this user.")


class Policy(Frozen):
    roles: dict[Name, Role]
    users: dict[Name, User]

    @cached_property
    def users_by_identity(self) -> dict[str, str]:
        return {identity: name for name, user in self.users.items() for identity in user.identities}


def load_policy(folder: Path, contract: Contract) -> Policy:
    file = YamlFile(folder / POLICY_FILE, "bad_policy")
    policy = file.validate(Policy)
    file.check([*_roles(policy, contract), *_users(policy, contract)])
    return policy


def is_integer(text: str) -> bool:
    return re.fullmatch(r"-?[0-9]{1,19}", text) is not None and abs(int(text)) < 2**63


def _roles(policy: Policy, contract: Contract) -> Iterator[Problem]:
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


def _users(policy: Policy, contract: Contract) -> Iterator[Problem]:
    masked = {dimension for dimension in contract.scope if _is_masked(contract, dimension)}
    for name, user in policy.users.items():
        yield from unknown_names(("users", name, "role"), [user.role], policy.roles, "role")
        for identity in user.identities:
            if (other := policy.users_by_identity[identity]) != name:
                yield Problem(
                    ("users", name, "identities"), f"{other} has {identity!r} too. Keep it for one."
                )
        for index, grant in enumerate(user.grants):
            keys = ("users", name, "grants", index)
            yield from unknown_names(keys, grant, contract.scope, "scope dimension")
            for dimension in contract.scope:
                values = grant.get(dimension)
                if values is None:
                    yield Problem(
                        keys, f'A grant names every dimension. Add {dimension}, with values or "*".'
                    )
                elif values != EVERYTHING and dimension in masked and not all(map(_MASK.fullmatch, values)):
                    yield Problem(
                        (*keys, dimension),
                        f"{dimension} comes from a masked field, so no row has a plain value. Scope by a field "
                        "without `mask`, or list the masks.",
                    )
                elif contract.dimension_types[dimension] == "integer" and values != EVERYTHING:
                    for value in values:
                        if not is_integer(value):
                            yield Problem(
                                (*keys, dimension), f"{dimension} is an integer, and {value!r} is not."
                            )
