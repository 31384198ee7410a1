"""Draft cases from the audit log: questions that took several attempts, and answers marked wrong."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from query_runtime.audit.record import AuditRecord
from query_runtime.gateway import Gateway
from snapshot_builder.spec.errors import StillframeError
from snapshot_builder.spec.grants import EVERYTHING, Grant
from snapshot_builder.spec.time import ONE_DAY, Window, to_local

_LONGEST_SQL_NOTED = 4000


@dataclass
class _Doubted:
    """The records of one question or request, and the complaints about them."""

    records: list[AuditRecord] = field(default_factory=list)
    complaints: list[str] = field(default_factory=list)

    @property
    def tags(self) -> list[str]:
        # Candidates are attempts too, and raise no doubt if they all gave the same rows.
        digests = [record.result_digest for record in self.records if record.attempt]
        retried = len(digests) > 1 and (None in digests or len(set(digests)) > 1)
        return [tag for tag, holds in (("retried", retried), ("marked_wrong", self.complaints)) if holds]


def draft_cases(gateway: Gateway, user: str, *, limit: int) -> list[dict[str, Any]]:
    """Draft the newest candidates among the records that a user may see. None has an expected answer."""
    cases: dict[str, dict[str, Any]] = {}
    for doubted in _doubted(gateway, user):
        case = _case(gateway, doubted)
        asked = repr([case.get(key) for key in ("question", "user", "snapshot", "window", "narrow")])
        if earlier := cases.get(asked):
            earlier["tags"] = sorted({*earlier["tags"], *case["tags"]})
            earlier["draft"] += "".join(f"{line}\n" for line in _complaints(doubted))
        elif len(cases) < limit:
            cases[asked] = case
    return list(cases.values())


def _doubted(gateway: Gateway, user: str) -> list[_Doubted]:
    # Two passes, so that only the doubted records of a long log are held.
    complaints: dict[str, list[str]] = defaultdict(list)
    for record in gateway.records(user):
        if record.marks_wrong:
            complaints[record.marks_wrong].append(record.comment or "")
    found: dict[str, _Doubted] = {}
    for record in gateway.records(user):
        # Newest first, so a question's last record comes before its earlier attempts.
        key = record.ask_id or record.query_id
        if key in found or record.query_id in complaints or (record.attempt or 1) > 1:
            doubted = found.setdefault(key, _Doubted())
            doubted.records.insert(0, record)
            doubted.complaints += complaints.get(record.query_id, ())
    return [doubted for doubted in found.values() if doubted.tags]


def _case(gateway: Gateway, doubted: _Doubted) -> dict[str, Any]:
    last = doubted.records[-1]
    request = f"the report {last.report}" if last.report else f"the {last.kind} {last.query_id}"
    case = {
        "id": f"audit-{last.query_id[:12]}",
        "question": last.question or f"Write the question behind {request}.",
        "user": last.user,
        "snapshot": last.snapshot,
        **_window_and_narrowing(gateway, last),
        "tags": doubted.tags,
        "draft": "".join(f"{line}\n" for line in [*map(_attempt, doubted.records), *_complaints(doubted)]),
    }
    return {key: value for key, value in case.items() if value}


def _attempt(record: AuditRecord) -> str:
    ending = f"{record.outcome} ({record.error_code})" if record.error_code else record.outcome
    proposal = f"report {record.report}" if record.report else " ".join((record.sql or "").split())
    return f"{record.query_id} ended as {ending}: {proposal[:_LONGEST_SQL_NOTED] or 'no SQL'}"


def _complaints(doubted: _Doubted) -> list[str]:
    return [f"Marked wrong: {comment or 'no comment'}" for comment in doubted.complaints]


def _window_and_narrowing(gateway: Gateway, record: AuditRecord) -> dict[str, Any]:
    """State a record's window and scope as a request would. Its user or snapshot may since have gone."""
    with suppress(StillframeError):
        view = gateway.view(record.user, {"snapshot": record.snapshot})
        narrow = {
            dimension: used
            for dimension in view.snapshot.contract.scope
            if (used := _values(record.grants, dimension))
            and used != _values(view.catalog.access.grants, dimension)
        }
        zone = view.snapshot.contract.time_zone
        return {"window": record.window and _days(record.window, zone), "narrow": narrow}
    return {}


def _values(grants: Iterable[Grant], dimension: str) -> list[str] | None:
    granted = [grant.get(dimension, EVERYTHING) for grant in grants]
    return None if EVERYTHING in granted else sorted({str(value) for values in granted for value in values})


def _days(window: Window, zone: str) -> str:
    first, after = (to_local(datetime.fromisoformat(end), zone) for end in (window.start_utc, window.end_utc))
    return f"{first.date()}..{after.date() - ONE_DAY}"
