"""Who may look at, and replay, which audit records."""

from collections.abc import Callable, Iterator
from functools import cache

from query_runtime.audit.log import AuditLog
from query_runtime.audit.record import AuditRecord
from query_runtime.authorization import granted_columns, known_user, resolve_grants
from query_runtime.catalog import Catalog
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Denied, Invalid, MissingData
from snapshot_builder.spec.grants import EVERYTHING, Access, Columns, Grant, covers, holds
from snapshot_builder.spec.manifest import Snapshot
from snapshot_builder.spec.policy import Policy


def visible_records(
    audit: AuditLog, policy: Policy, user: str, today: Contract, query_id: str | None
) -> Iterator[AuditRecord]:
    role = policy.roles[known_user(policy, user).role]
    found = (
        filter(None, [audit.find(query_id)]) if query_id else audit.records(user=None if role.audit else user)
    )
    sees_as_much = _sees_as_much(policy, user, today)
    # A replay's record has the columns of the request that it repeats.
    return (
        each if (each.user == user and not each.replay_of) or sees_as_much(each) else _without_words(each)
        for each in filter(_may_see(policy, user, today), found)
    )


def may_read_words(record: AuditRecord, policy: Policy, user: str, today: Contract) -> bool:
    """The words of someone who sees more can name other columns, and quote the values of other rows."""
    return record.user == user or _sees_as_much(policy, user, today)(record)


def _sees_as_much(policy: Policy, user: str, today: Contract) -> Callable[[AuditRecord], bool]:
    holds_columns, own = (
        _holds_columns_of(policy, user, today),
        resolve_grants(known_user(policy, user), today),
    )

    @cache
    def holds_rows(author: str) -> bool:
        # A record has only the grant as its request narrowed it.
        grants = resolve_grants(policy.users[author], today) if author in policy.users else []
        return all(covers(own, grant) for grant in grants)

    return lambda record: holds_columns(record) and holds_rows(record.user)


def _holds_columns_of(policy: Policy, user: str, today: Contract) -> Callable[[AuditRecord], bool]:
    known = known_user(policy, user)
    role = policy.roles[known.role]
    granted = granted_columns(role, resolve_grants(known, today), today, today)
    if role.tables != EVERYTHING:
        return lambda record: holds(granted, record.columns)
    # Even "*" lacks the measures of rows that are shared with other scopes.
    lacking = {
        name: table.columns.keys() - set(granted.get(name, ())) for name, table in today.tables.items()
    }
    return lambda record: (
        not any(lacking.get(name, set()) & set(each) for name, each in record.columns.items())
    )


def _without_words(record: AuditRecord) -> AuditRecord:
    # With the digest, a guess at the rows could be confirmed.
    return record.model_copy(
        update=dict.fromkeys(("sql", "question", "report", "comment", "result_digest"))
        | {name: {} for name in ("parameters", "columns", "extract_columns")}
    )


def _may_see(policy: Policy, name: str, today: Contract) -> Callable[[AuditRecord], bool]:
    user = known_user(policy, name)
    grants = resolve_grants(user, today) if policy.roles[user.role].audit else []
    # A request that was stopped before its grant was known could have been about anything.
    return lambda record: record.user == name or all(covers(grants, grant) for grant in record.grants or [{}])


def replayable(
    record: AuditRecord | None, query_id: str, policy: Policy, user: str, today: Contract
) -> AuditRecord:
    may_see = _may_see(policy, user, today)
    if record is None:
        raise MissingData("unknown_query", f"There is no sound audit record {query_id[:100]!r}.")
    if not may_see(record):
        raise Denied(
            "not_your_query", "Only its own user, or an auditor whose grant covers it, may replay a request."
        )
    if record.result_digest is None:
        what = "exported an extract" if record.kind == "extract" else f"ended as {record.outcome}"
        raise Invalid("nothing_to_replay", f"That request {what}, so it has no rows to replay.")
    if record.sql is None:
        raise Invalid("nothing_to_replay", f"That is a replay. Replay its original, {record.replay_of}.")
    return record


def recorded_access(record: AuditRecord, snapshot: Snapshot) -> Access:
    if snapshot.manifest_sha256 != record.manifest_sha256:
        raise MissingData(
            "other_snapshot", f"This store's {record.snapshot} is not the snapshot that the request ran on."
        )
    return Access(_grants(record), {table: tuple(names) for table, names in record.columns.items()})


def carried_over(record: AuditRecord, granted: Catalog) -> Access:
    """Return a recorded grant for another snapshot, with the columns that the caller may see there too."""
    grants, types = _grants(record), granted.contract.dimension_types
    is_text = {
        (name, isinstance(values[0], str))
        for g in grants
        for name, values in g.items()
        if values != EVERYTHING
    }
    if any(grant.keys() != types.keys() for grant in grants) or any(
        text != (types[n] == "text") for n, text in is_text
    ):
        raise Denied(
            "scope_not_in_snapshot", "That snapshot has other scope dimensions than the request had."
        )
    columns = {
        table: tuple(name for name in names if name in record.columns.get(table, ()))
        for table, names in granted.access.columns.items()
    }
    return Access(grants, {table: names for table, names in columns.items() if names})


def _grants(record: AuditRecord) -> tuple[Grant, ...]:
    return tuple(
        {name: EVERYTHING if values == EVERYTHING else tuple(values) for name, values in grant.items()}
        for grant in record.grants
    )


def holds_all(catalog: Catalog, columns: Columns) -> bool:
    return holds({name: tuple(table.columns) for name, table in catalog.tables.items()}, columns)


def require_still_granted(recorded: Access, reads: Columns, today: Catalog) -> None:
    if not holds_all(today, reads) or not all(
        covers(today.access.grants, grant) for grant in recorded.grants
    ):
        raise Denied(
            "no_longer_granted", "Today's policy does not grant this user all that the request read."
        )
