"""A role and grants from the claims of a verified token, by the rules under `users_from_claims`."""

import re
from collections.abc import Mapping
from typing import Any, Literal, Self

from snapshot_builder.spec.errors import listing
from snapshot_builder.spec.grants import EVERYTHING
from snapshot_builder.spec.policy_file import CLAIMANT_PREFIX, ClaimRule, FromClaim, PolicyFile, ValueRules
from snapshot_builder.spec.standing import Granted, Place, Standing

Claims = Mapping[str, Any]
NOT_TEXT = re.compile("[\x00-\x1f\ud800-\udfff]")
_KEY = "users_from_claims"


class Claimant(str):
    """The name of a caller whom the policy does not list, with the claims that came with this request.

    It goes wherever a user's name does. No listed user can have this name, so a copy that has lost its claims
    is denied. Two requests of one name may differ in claims: key a cache by what they resolve to.
    """

    claims: Claims
    # What the claims last resolved to, and under which file. One request looks that up several times.
    resolved: tuple[PolicyFile, Standing] | None = None

    def __new__(cls, identity: str, claims: Claims) -> Self:
        name = super().__new__(cls, CLAIMANT_PREFIX + identity)
        name.claims = claims
        return name

    def __getnewargs__(self) -> tuple[str, Claims]:  # type: ignore[override]
        return self.removeprefix(CLAIMANT_PREFIX), self.claims


class _BadClaim(Exception):
    pass


def standing_by_claims(name: str, claims: Claims, file: PolicyFile, values: ValueRules) -> Standing:
    try:
        return _standing(name, claims, file, values)
    except _BadClaim as fault:
        return Standing.denied(name, "bad_claims", str(fault))


def _standing(name: str, claims: Claims, file: PolicyFile, values: ValueRules) -> Standing:
    rules = file.users_from_claims
    held = {claim: _values(claims, claim, flags=True) for claim in file.tested_claims}
    matching = {
        key: " and ".join(
            f"{claim} has {min(held[claim].intersection(any_of))!r}" for claim, any_of in rule.when.items()
        )
        for key, rule in rules.items()
        if not any(held[claim].isdisjoint(any_of) for claim, any_of in rule.when.items())
    }
    if not matching:
        seen = "; ".join(
            f"{claim}: {listing(map(repr, sorted(each))) or 'none'}" for claim, each in held.items()
        )
        cause = f"No user lists this identity, and no rule under `{_KEY}` matches its claims ({seen[:1000]})."
        return Standing.denied(name, "unknown_user", cause)
    top = max(rules[key].priority for key in matching)
    first, *others = [key for key in matching if rules[key].priority == top]
    for key in others:
        # One role's columns with another's rows would be more than either rule gives.
        if rules[key].role != rules[first].role:
            raise _BadClaim(
                f"The rules {first!r} and {key!r} both match, and give the roles {rules[first].role} and "
                f"{rules[key].role}. A user has one role: give one rule a higher `priority`."
            )
    granted: list[Granted] = []
    passed_over = [
        Place((_KEY, key), because=f"{matching[key]}, but the rule {first} has a higher priority")
        for key in matching
        if rules[key].priority < top
    ]
    for key in (first, *others):
        for index in range(len(rules[key].grants)):
            found = _granted(key, index, rules[key], matching[key], claims, values)
            if isinstance(found, Granted):
                granted.append(found)
            else:
                passed_over.append(found)
    if not granted:
        empty = [each.because for each in passed_over if len(each.keys) > 2]
        raise _BadClaim(f"The rule {first!r} gives no grant: {listing(empty)}.")
    standing = Standing.of(name, rules[first].role, Place((_KEY, first), because=matching[first]), granted)
    return standing._replace(passed_over=passed_over)


def _granted(
    key: str, index: int, rule: ClaimRule, because: str, claims: Claims, values: ValueRules
) -> Granted | Place:
    """Return a rule's grant or, if a claim leaves it empty, the place that says so."""
    keys = (_KEY, key, "grants", index)
    grant: dict[str, tuple[str, ...] | Literal["*"]] = {}
    sources = []
    for dimension in values.dimensions:
        written = rule.grants[index][dimension]
        if not isinstance(written, FromClaim):
            grant[dimension] = written
            continue
        found = grant[dimension] = tuple(sorted(_values(claims, written.claim)))
        if not found:
            return Place(keys, because=f"{because}, but the claim {written.claim} is missing or empty")
        if EVERYTHING in found:
            raise _BadClaim(
                f'The claim {written.claim} holds "*". Only the policy can grant all of {dimension}.'
            )
        for value in found:
            if fault := values.fault(dimension, value):
                raise _BadClaim(f"The claim {written.claim} cannot be used: {fault}")
        sources.append(f"; {dimension} is the claim {written.claim}")
    return Granted(grant, Place(keys, because=because + "".join(sources)))


def _values(claims: Claims, name: str, *, flags: bool = False) -> frozenset[str]:
    """Read a claim by its whole name, which may be an address with dots, or else as a path into objects."""
    path = [name] if name in claims else name.split(".")
    elsewhere = claims.get("_claim_names")
    # A group that is left out may be the one whose rule outranks the others.
    if name not in claims and isinstance(elsewhere, dict) and {name, path[0]} & elsewhere.keys():
        raise _BadClaim(
            f"The provider left the claim {name} out of the token, as it does for someone in very many groups. "
            "Have it send only this application's groups."
        )
    found: Any = claims
    for key in path:
        if found is not None and not isinstance(found, Mapping):
            raise _BadClaim(
                f"The claim {name} cannot be read, because what should hold {key!r} is no object."
            )
        found = None if found is None else found.get(key)
    texts = set()
    for value in found if isinstance(found, list) else [found]:
        if flags and isinstance(value, bool):
            texts.add(str(value).lower())
        elif type(value) is int or (isinstance(value, str) and not NOT_TEXT.search(value)):
            texts.add(str(value))
        elif value is not None:
            raise _BadClaim(
                f"The claim {name} holds {ascii(value)[:60]}. It must be text, an integer or a list of those."
            )
    return frozenset(texts - {""})
