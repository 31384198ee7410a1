"""What the operator says about the files being ingested."""

from dataclasses import dataclass
from datetime import datetime

from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.time import now, utc_text


def checked_reason(reason: str | None) -> str:
    if not reason or not reason.strip():
        raise Invalid("no_reason", 'A correction needs a reason, for the auditor. Add --reason "WHY".')
    return reason.strip().encode(errors="replace").decode()


def require_past(stated: datetime) -> datetime:
    if stated > now():
        raise Invalid("in_the_future", f"{utc_text(stated)} is in the future. State a past time.")
    return stated


@dataclass(frozen=True, kw_only=True)
class Intent:
    source: str | None = None
    complete_through: datetime | None = None
    # The time of a dump.
    as_of: datetime | None = None
    # The deliveries that the files take the place of, by name or id.
    replaces: tuple[str, ...] = ()
    # Each file takes the place of its own earlier delivery, under today's contract.
    reread: bool = False
    adds: bool = False
    # A dump may leave a table without rows.
    allow_empty: bool = False
    reason: str | None = None
    # The files were found in the inbox, and no one named them.
    unattended: bool = False

    def __post_init__(self) -> None:
        if self.replacing or self.adds or self.allow_empty:
            checked_reason(self.reason)
        for stated in filter(None, (self.complete_through, self.as_of)):
            require_past(stated)

    @property
    def replacing(self) -> bool:
        return self.reread or bool(self.replaces)
