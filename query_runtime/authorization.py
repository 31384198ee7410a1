"""From today's policy to what one user may see in one snapshot."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from query_runtime.audit.clearance import Clearance
from query_runtime.catalog import Catalog
from query_runtime.reconstructed import without_unknown
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Denied, Invalid, listing
from snapshot_builder.spec.fingerprints import Closure
from snapshot_builder.spec.grants import (
    EVERYTHING,
    Access,
    Columns,
    Grant,
    Values,
    Withholding,
    covers,
    holds,
)
from snapshot_builder.spec.lapses import lapsed_dimensions
from snapshot_builder.spec.manifest import ScopeValue, Snapshot
from snapshot_builder.spec.policy import Policy
from snapshot_builder.spec.policy_file import Role, User, is_integer
from snapshot_builder.spec.visibility import tables_showing

Narrowing = Mapping[str, Sequence[ScopeValue]]


def known_user(policy: Policy, name: str) -> User:
    return policy.standing(name).require_user()


def clearance_of(policy: Policy, name: str, today: Contract) -> Clearance:
    access = access_today(policy, name, today)
    return Clearance(str(name), access.grants, access.columns)


def access_today(policy: Policy, name: str, today: Contract) -> Access:
    user = known_user(policy, name)
    grants = resolve_grants(user, today)
    return Access(tuple(grants), granted_columns(policy.roles[user.role], grants, today, today))


def resolve_catalog(
    policy: Policy,
    name: str,
    today: Contract,
    snapshot: Snapshot,
    closures: Mapping[str, Closure],
    narrow: Narrowing,
) -> Catalog:
    """Apply today's policy and contract to a snapshot that may have been built with another contract."""
    user, built_with = known_user(policy, name), snapshot.contract
    role, grants = policy.roles[user.role], resolve_grants(user, built_with)
    if not grants:
        raise Denied("no_grant", f"The user {name!r} has no grant on this snapshot.")
    whole = Access(tuple(grants), granted_columns(role, grants, today, built_with))
    if snapshot.missed_corrections and not whole.has_every_row:
        raise Denied(
            "needs_rebuild",
            f"Rows of {snapshot.manifest.snapshot} may belong to another scope: some were taken back while its "
            f"cutoff's last version lay pruned. {_way_to_open(snapshot)}",
        )
    access = _narrowed_access(role, whole, narrow, today, built_with)
    # Narrowed, even a user who may see everything would get rows that are not that scope's.
    today_columns = access_today(policy, name, today).columns if closures else {}
    closed = {
        table: _why_closed(table, each, snapshot)
        for table, each in closures.items()
        if table in access.columns and is_closed_to(replace(access, columns=today_columns), each, today)
    }
    closed = dict(_closed_by_lapses(snapshot, access)) | closed
    catalog = Catalog(
        built_with,
        Access(
            access.grants,
            {table: names for table, names in access.columns.items() if table not in closed},
            (Withholding(snapshot.later_versions, whole.grants),)
            if snapshot.later_versions and not whole.has_every_row
            else (),
        ),
        {table: stored.integer_ranges for table, stored in snapshot.manifest.tables.items()},
        closed,
    )
    if closed and not catalog.access.columns:
        catalog.require_open(next(iter(closed)))
    return without_unknown(catalog, snapshot.manifest)


def is_closed_to(access: Access, closure: Closure, today: Contract) -> bool:
    """`access` has a caller's columns under today's contract."""
    limited = _limited(access)
    # Old SQL may also have put the values of a column that they lack into one that they have.
    read = {name: tuple(today.tables[name].columns) for name in closure.tables if name in today.tables}
    return closure.is_total or any(
        edit.subject in limited if edit.kind == "scope" else limited or not holds(access.columns, read)
        for edit in closure.edits
    )


def _limited(access: Access) -> set[str]:
    limited = {n for grant in access.grants for n, values in grant.items() if values != EVERYTHING}
    return set() if access.has_every_row else limited


def _closed_by_lapses(snapshot: Snapshot, access: Access) -> Iterator[tuple[str, str]]:
    """A reference that does not hold may be none at all, so it cannot say whose any row is."""
    manifest, limited = snapshot.manifest, _limited(access)
    for table in access.columns if manifest.lapsed else ():
        if any(each in limited for each in lapsed_dimensions(snapshot.contract, manifest.lapsed, table)):
            message = (
                f"The table {table} of {manifest.snapshot} is closed to you, because its scope goes through an "
                "inferred reference that this snapshot's data breaks. An operator can see which with: "
                f"stillframe snapshots show {manifest.snapshot}"
            )
            yield table, message


def _way_to_open(snapshot: Snapshot) -> str:
    if not snapshot.buildable:
        return "Its cutoff cannot be built again until the sources are complete up to it."
    return "An operator can bring the snapshots up to date with: stillframe build"


def _why_closed(table: str, closure: Closure, snapshot: Snapshot) -> str:
    change = "masks or drops more" if closure.is_total else "may give its rows to others"
    return (
        f"The table {table} of {snapshot.manifest.snapshot} is closed to you, because today's contract {change}. "
        + (
            f"Use this cutoff's newer version, {snapshot.newer_version}."
            if snapshot.newer_version
            else _way_to_open(snapshot)
        )
    )


def _narrowed_access(
    role: Role, access: Access, narrow: Narrowing, today: Contract, built_with: Contract
) -> Access:
    grants = list(access.grants)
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
    columns = {}
    for name, table in built_with.tables.items():
        named = EVERYTHING if role.tables == EVERYTHING else role.tables.get(name, ())
        if name not in today.tables or not _reachable(name, grants, built_with):
            continue
        current = today.tables[name].columns
        # Through children a caller sees a whole order by one item, so its totals must be granted by name.
        shared = any(built_with.is_shared(name, dimension) for dimension in limited)
        granted = tuple(
            column
            for column in table.columns
            if column in current
            and (
                not (shared and (table.columns[column].measure or current[column].measure))
                if named == EVERYTHING
                else column in named
            )
        )
        if granted:
            columns[name] = granted
    return columns


def _reachable(table: str, grants: Sequence[Grant], built_with: Contract) -> bool:
    old = built_with.tables[table]
    restricted = [dimension for dimension in built_with.scope if old.reach(dimension).restricted]
    return any(all(grant[dimension] == EVERYTHING for dimension in restricted) for grant in grants)
