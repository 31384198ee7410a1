"""Who may look at which audit records, and read their words."""

from collections.abc import Iterable, Iterator, Mapping

from query_runtime.audit.record import AuditRecord
from query_runtime.authorization import access_today, is_closed_to, known_user
from query_runtime.ports import SnapshotFinder
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.fingerprints import Closure
from snapshot_builder.spec.grants import EVERYTHING, Grant, covers, holds
from snapshot_builder.spec.policy import Policy


class Reader:
    """One user, under today's policy and contract."""

    def __init__(self, policy: Policy, name: str, today: Contract, snapshots: SnapshotFinder) -> None:
        user = known_user(policy, name)
        self.name, self._today, self._snapshots = name, today, snapshots
        self.role = policy.roles[user.role]
        self._access = access_today(policy, name, today)
        self._closures: dict[str, Mapping[str, Closure] | None] = {}

    def visible(self, records: Iterable[AuditRecord]) -> Iterator[AuditRecord]:
        return filter(None, map(self.shown, records))

    def shown(self, record: AuditRecord) -> AuditRecord | None:
        """Return as much of a record as this user may see."""
        if not self.may_see(record):
            return None
        if self.may_read_words(record):
            return record
        # With the digest, a guess at the rows could be confirmed.
        hidden = ["sql", "question", "report", "comment", "result_digest", "author_grants", "author_columns"]
        hidden += ["assumptions", "narrow"]
        hidden += [] if self._covers(record.grants) else ["row_count"]
        # Only an id that names a record is known not to be free text.
        hidden += ["replay_of"] if record.error_code == "unknown_query" else []
        return record.model_copy(
            update=dict.fromkeys(hidden)
            | {name: {} for name in ("parameters", "columns", "extract_columns")}
            | dict.fromkeys(("notices", "withheld"), ())
            | {
                "parts": record.parts
                and [{name: each[name] for name in ("snapshot", "cutoff")} for each in record.parts]
            }
            # Until a request has rows, these may be any text.
            | {"allow": record.allow if record.result_digest else (), "words_withheld": True}
        )

    def may_see(self, record: AuditRecord) -> bool:
        # A request that ended before its scope was known could have been about all that its user may see.
        scope = record.grants or record.clearance.grants or [{}]
        return record.user == self.name or (self.role.audit and self._covers(scope))

    def may_read_words(self, record: AuditRecord) -> bool:
        """Words can name any column, and quote any value, that their author could see."""
        author, grants, columns, snapshot = record.clearance
        is_own = author == self.name
        if not self._covers(grants or (record.grants if is_own else [{}])):
            return False
        if not self._holds(columns, is_own=is_own):
            return False
        closures = self._closures_for(snapshot, record)
        if closures is None:
            return is_own or self._access.has_every_row
        return not any(
            each.is_total or (not is_own and is_closed_to(self._access, each, self._today))
            for table, each in closures.items()
            if table in columns
        )

    def _covers(self, grants: Iterable[Grant]) -> bool:
        return all(covers(self._access.grants, grant) for grant in grants)

    def _holds(self, columns: Mapping[str, tuple[str, ...]], *, is_own: bool) -> bool:
        if not (is_own or self.role.tables == EVERYTHING):
            return holds(self._access.columns, columns)
        # A column that is gone is nobody's. Even "*" lacks the measures of rows that other scopes share.
        tables, granted = self._today.tables, self._access.columns
        return not any(
            (tables[name].columns.keys() & names).difference(granted.get(name, ()))
            for name, names in columns.items()
            if name in tables
        )

    def _closures_for(self, snapshot: str | None, record: AuditRecord) -> Mapping[str, Closure] | None:
        if snapshot is None:
            return self._snapshots.closures.at(record.at, self._today)
        if snapshot not in self._closures:
            self._closures[snapshot] = self._snapshots.closures.of(snapshot, self._today)
        return self._closures[snapshot]
