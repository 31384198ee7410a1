"""What an erasure changes, and what it cannot reach."""

from snapshot_builder.spec.model import Frozen

BEYOND_REACH = (
    "The files and databases that were delivered, also those in inbox/.",
    "Exports, extracts and answers that were saved, and what was sent to a language model.",
    "Backups of the store and the audit log. One that is restored brings the values back.",
    "The project's own files, such as policy.yaml, reports and evals, and the names of users in the audit log.",
    "Requests, reasons and file names that are recorded from now on.",
    "Values in fields that are not declared `personal`, and text that spells a value in part or in another way.",
)
BEYOND_A_BUCKET = (
    "Earlier versions of the bucket's objects, if it keeps versions.",
    "The caches of other machines, until each next opens the project or answers a request; their Dagster history.",
)
BEYOND_DAGSTER = "Dagster's history, if it is kept elsewhere than in .stillframe/dagster."


class ErasureReceipt(Frozen):
    """It holds no erased value. The ids that were not found are as they were given."""

    applied: bool
    subject: str | None = None
    field: str | None = None
    # How many of the ids given are, or would be, erased.
    ids: int = 0
    not_found: list[str] = []
    # By field, how many distinct values go.
    values: dict[str, int] = {}
    # The ids of the deliveries, dumps and refused files that are rewritten.
    deliveries: list[str] = []
    snapshots: list[str] = []
    journal_entries: int = 0
    audit_records: int = 0
    # The number of its entry in the journal. None if there was nothing left to erase.
    entry: int | None = None
    # Whether it first ended an erasure that had been stopped.
    resumed: bool = False
    beyond_reach: list[str] = []
