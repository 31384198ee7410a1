"""From today's policy to what one user may see in one snapshot."""

from collections.abc import Mapping, Sequence

from query_runtime.contract_drift import scope_has_moved, unmasked_columns
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Denied, Invalid, listing
from snapshot_builder.spec.grants import EVERYTHING, Access, Columns, Grant, Values, covers
from snapshot_builder.spec.manifest import ScopeValue
from snapshot_builder.spec.policy import Policy, Role, User, is_integer
from snapshot_builder.spec.visibility import tables_showing

Narrowing = Mapping[str, Sequence[ScopeValue]]


def known_user(policy: Policy, name: str) -> User:
    if name not in policy.users:
        raise Denied("unknown_user", f"The policy has no user {name[:100]!r}.")
    return policy.users[name]


def resolve_access(
    policy: Policy, name: str, today: Contract, built_with: Contract, narrow: Narrowing
) -> Access:
    """Apply today's policy and contract to a snapshot that may have been built with another contract."""
    user = known_user(policy, name)
    grants = resolve_grants(user, built_with)
    if not grants:
        raise Denied("no_grant", f"The user {name!r} has no grant on this snapshot.")
    role = policy.roles[user.role]
    access = Access(tuple(grants), granted_columns(role, grants, today, built_with))
    if not narrow:
        return access
    narrowed = _narrowed(grants, narrow, built_with)
    columns = granted_columns(role, narrowed, today, built_with)
    for dimension in narrow:
        # Trying one value after another would read a column that the role lacks.
        if any(grant[dimension] == EVERYTHING for grant in grants):
            if not (showing := tables_showing(built_with, access, [dimension])):
                raise Denied(
                    "column_not_granted", f"This role cannot read {dimension}, so it cannot narrow by it."
                )
            columns = {
                table: names
                for table, names in columns.items()
                if table in showing or built_with.tables[table].reach(dimension).public
            }
    return Access(tuple(narrowed), columns)


def resolve_grants(user: User, contract: Contract) -> list[Grant]:
    grants: dict[tuple[Values, ...], Grant] = {}
    for written in user.grants:
        for dimension, values in written.items():
            if dimension not in contract.scope and values != EVERYTHING:
                raise Denied(
                    "scope_not_in_snapshot",
                    f"The grant limits {dimension}, which this snapshot does not have. Build its cutoff again.",
                )
        grant = {each: _typed(written.get(each, EVERYTHING), contract, each) for each in contract.scope}
        if all(grant.values()):
            grants[tuple(grant.values())] = grant
    return list(grants.values())


def _typed(values: Sequence[ScopeValue], contract: Contract, dimension: str) -> Values:
    if values == EVERYTHING:
        return EVERYTHING
    texts = set(map(str, values))
    if contract.dimension_types[dimension] == "integer":
        return tuple(sorted({int(text) for text in texts if is_integer(text)}))
    return tuple(sorted(texts))


def _narrowed(grants: list[Grant], narrow: Narrowing, contract: Contract) -> list[Grant]:
    wanted: dict[str, Values] = {}
    for dimension, values in narrow.items():
        if dimension not in contract.scope:
            known = listing(contract.scope) or "none"
            raise Invalid(
                "bad_request", f"{dimension[:100]!r} is no scope dimension. The dimensions: {known}."
            )
        numbers = contract.dimension_types[dimension] == "integer" and EVERYTHING not in values
        if not values or (numbers and not all(is_integer(str(value)) for value in values)):
            kind = contract.dimension_types[dimension]
            raise Invalid("bad_request", f"To narrow {dimension}, give at least one {kind} value.")
        wanted[dimension] = _typed(EVERYTHING if EVERYTHING in values else values, contract, dimension)
    narrowed: list[Grant] = []
    for grant in grants:
        within = {each: _common(grant[each], wanted.get(each, EVERYTHING)) for each in grant}
        if all(within.values()) and within not in narrowed:
            narrowed.append(within)
    for dimension, values in wanted.items():
        if not covers([{dimension: grant[dimension]} for grant in narrowed], {dimension: values}):
            raise Denied(
                "scope_not_granted",
                f"{dimension} {listing(values)} is wider than this user's grant. A request can only narrow it.",
            )
    return narrowed


def _common(granted: Values, wanted: Values) -> Values:
    if EVERYTHING in (granted, wanted):
        return wanted if granted == EVERYTHING else granted
    listed = set(granted)
    return tuple(value for value in wanted if value in listed)


def granted_columns(role: Role, grants: Sequence[Grant], today: Contract, built_with: Contract) -> Columns:
    limited = {each for each in built_with.scope for grant in grants if grant[each] != EVERYTHING}
    columns, unmasked = {}, unmasked_columns(today, built_with)
    for name, table in built_with.tables.items():
        named = EVERYTHING if role.tables == EVERYTHING else role.tables.get(name, ())
        if name not in today.tables or not _reachable(name, grants, limited, today, built_with):
            continue
        current = today.tables[name].columns
        # Through children a caller sees a whole order by one item, so its totals must be granted by name.
        shared = any(built_with.is_shared(name, dimension) for dimension in limited)
        granted = tuple(
            column
            for column in table.columns
            if column in current
            and (name, column) not in unmasked
            and (
                not (shared and (table.columns[column].measure or current[column].measure))
                if named == EVERYTHING
                else column in named
            )
        )
        if granted:
            columns[name] = granted
    return columns


def _reachable(
    table: str, grants: Sequence[Grant], limited: set[str], today: Contract, built_with: Contract
) -> bool:
    old = built_with.tables[table]
    if any(scope_has_moved(table, each, today, built_with) for each in limited.intersection(today.scope)):
        return False
    restricted = [dimension for dimension in built_with.scope if old.reach(dimension).restricted]
    return any(all(grant[dimension] == EVERYTHING for dimension in restricted) for grant in grants)
