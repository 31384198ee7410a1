"""Continuing from an earlier answer: its snapshot and narrowing, and the questions that led to it."""

from contextlib import suppress
from typing import Any

from query_runtime.ask.attempts import AskRequest
from query_runtime.audit.record import AuditRecord
from query_runtime.gateway import Gateway
from snapshot_builder.spec.errors import Invalid, StillframeError
from snapshot_builder.spec.grants import EVERYTHING

_MOST_EARLIER = 6


def earlier_records(gateway: Gateway, query_id: str, user: str) -> list[AuditRecord]:
    """List the record that is followed up, last, after those that it follows up itself."""
    records = [gateway.own_record(query_id, user)]
    with suppress(StillframeError):
        while records[0].after and len(records) < _MOST_EARLIER:
            records.insert(0, gateway.own_record(records[0].after, user))
    return records


def continued(request: AskRequest, record: AuditRecord) -> AskRequest:
    if request.snapshot or request.cutoff or request.known_at:
        raise Invalid(
            "bad_request",
            "A follow-up stays on the snapshot of its earlier answer. Leave out the snapshot or cutoff.",
        )
    # What a model narrowed a report to is part of its reading, which the follow-up may change.
    narrow = (record.narrow or {}) if record.kind == "ask" else narrowing_of(record)
    narrow = {dimension: tuple(values) for dimension, values in narrow.items()}
    return request.model_copy(update={"snapshot": record.snapshot, "narrow": narrow | request.narrow})


def narrowing_of(record: AuditRecord) -> dict[str, list[str]]:
    """List the values of each dimension in which a request had less than its user's grant."""

    def values(grants: Any, dimension: str) -> list[str] | None:
        if any(grant.get(dimension, EVERYTHING) == EVERYTHING for grant in grants):
            return None
        return sorted({str(value) for grant in grants for value in grant[dimension]})

    return {
        dimension: own
        for dimension in (record.grants[0] if record.grants else ())
        if (own := values(record.grants, dimension)) and own != values(record.clearance.grants, dimension)
    }
