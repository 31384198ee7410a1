"""From an audit record to the grant that its request runs again under."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from query_runtime.audit.record import AuditRecord
from query_runtime.catalog import Catalog
from query_runtime.guard.checked import CheckedQuery
from query_runtime.ports import SnapshotFinder
from query_runtime.results import Notice
from query_runtime.review import Reader
from snapshot_builder.spec.contract import SERVER_PARAMETERS, Contract
from snapshot_builder.spec.errors import Denied, Invalid, MissingData
from snapshot_builder.spec.grants import EVERYTHING, Access, Columns, Grant, Withholding, covers, holds
from snapshot_builder.spec.manifest import Snapshot
from snapshot_builder.spec.words import FILLER


def replayable(record: AuditRecord | None, query_id: str, reader: Reader) -> AuditRecord:
    if record is None:
        raise MissingData("unknown_query", f"There is no sound audit record {query_id[:100]!r}.")
    if not reader.may_see(record):
        raise Denied(
            "not_your_query", "Only its own user, or an auditor whose grant covers it, may replay a request."
        )
    if record.result_digest is None:
        what = "exported an extract" if record.kind == "extract" else f"ended as {record.outcome}"
        raise Invalid("nothing_to_replay", f"That request {what}, so it has no rows to replay.")
    if record.sql is None:
        raise Invalid("nothing_to_replay", f"That is a replay. Replay its original, {record.replay_of}.")
    if record.erased and 2 * FILLER in repr([record.sql, record.parameters, record.grants, record.parts]):
        raise MissingData(
            "erased",
            "That request was changed by an erasure: it named an erased value, so it cannot run again.",
        )
    return record


def erasure_notices(record: AuditRecord, snapshots: Iterable[Snapshot | None]) -> list[Notice]:
    """For a replay whose rows differ from the first answer's."""
    recorded = {record.manifest_sha256, *(part.get("manifest_sha256") for part in record.parts or ())}
    if not any(each and recorded.intersection(each.former_manifests) for each in snapshots):
        return []
    message = (
        "This answer was changed by an erasure: personal values have since been removed from its snapshot."
    )
    return [Notice(code="erased", message=message)]


def rows_not_shown(count: int) -> Notice:
    return Notice(
        code="rows_not_shown",
        message=f"That was an export. All its {count:,} rows were compared, and they are more than a result holds.",
    )


def difference(notices: Iterable[Notice]) -> MissingData:
    why = "".join(f" {each.message}" for each in notices if each.code in ("rows_withheld", "erased"))
    return MissingData("replay_differs", f"The request no longer gives the recorded rows.{why} Run it again.")


def snapshot_for(snapshots: SnapshotFinder, record: AuditRecord, against: str | None) -> Snapshot:
    """A withdrawn snapshot serves only its own past answers, or any new SQL could be replayed on it."""
    if against is not None:
        try:
            return snapshots.find(name=against)
        except MissingData as error:
            if error.code != "pruned":
                raise
        return snapshots.restored(against)
    try:
        return snapshots.restored(str(record.snapshot))
    except MissingData as error:
        if error.code != "no_snapshot":
            raise
        raise MissingData(
            "no_snapshot",
            f"That request ran on {record.snapshot}, which this store does not have. It may have been lost "
            "when an older backup was restored.",
        ) from None


def recorded_access(record: AuditRecord, snapshot: Snapshot, granted: Catalog) -> Access:
    """Rows that were withheld then stay so, and so do those that have since left the caller's scope."""
    if record.manifest_sha256 not in (snapshot.manifest_sha256, *snapshot.former_manifests):
        raise MissingData(
            "other_snapshot", f"This store's {record.snapshot} is not the snapshot that the request ran on."
        )
    then = (Withholding(tuple(each["versions"]), _grants(each["grants"])) for each in record.withheld)
    return Access(
        _grants(record.grants),
        {table: tuple(names) for table, names in record.columns.items()},
        tuple({repr(each): each for each in (*then, *granted.access.withholding)}.values()),
    )


def carried_over(record: AuditRecord, granted: Catalog) -> Access:
    """Return a recorded grant for another snapshot, with the columns that the caller may see there too."""
    grants, types = _grants(record.grants), granted.contract.dimension_types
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
    return replace(granted.access, grants=grants, columns={t: names for t, names in columns.items() if names})


def _grants(recorded: Iterable[Mapping[str, Any]]) -> tuple[Grant, ...]:
    return tuple(
        {name: EVERYTHING if values == EVERYTHING else tuple(values) for name, values in grant.items()}
        for grant in recorded
    )


def holds_all(catalog: Catalog, columns: Columns) -> bool:
    return holds({name: tuple(table.columns) for name, table in catalog.tables.items()}, columns)


def require_no_words_in_rows(record: AuditRecord, checked: CheckedQuery, contract: Contract) -> None:
    """For a caller who may not read a request's words. A report's SQL is no user's."""
    harmless = {*SERVER_PARAMETERS, *contract.scope, *([None] if record.report else [])}
    if record.explain or not checked.echoed <= harmless:
        raise Denied(
            "rows_quote_words",
            "This request's rows can repeat its own text, and its author could see more than this user can now. "
            "An auditor with a wider grant can replay it.",
        )


def require_still_granted(recorded: Access, reads: Columns, today: Catalog) -> None:
    for table in reads:
        today.require_open(table)
    if not holds_all(today, reads) or not all(
        covers(today.access.grants, grant) for grant in recorded.grants
    ):
        raise Denied(
            "no_longer_granted", "Today's policy does not grant this user all that the request read."
        )
