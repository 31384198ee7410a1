"""The auditor's work: searching the log, comparing snapshots within a grant, and building a past cutoff."""

import fcntl
import json
import os
import subprocess
import sys
from contextlib import ExitStack
from typing import Any

from pydantic import Field

from query_runtime.audit.listing import CURSOR_START
from query_runtime.audit.record import AuditRecord, Kind
from query_runtime.authorization import known_user
from query_runtime.trail import Trail, printable
from snapshot_builder.spec import time
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.errors import Denied, Invalid, MissingData, NotCompleted, Outcome, Rejected
from snapshot_builder.spec.folders import make_private_folder
from snapshot_builder.spec.model import Frozen
from snapshot_builder.store.disk import locked
from snapshot_builder.store.readiness import may_hold_data
from snapshot_builder.store.snapshots import is_sound
from stillframe import comparisons
from stillframe.comparisons import Comparing, Comparison, ending
from stillframe.explanations import Explaining, Explanation, explain
from stillframe.project import Project
from stillframe.service.replies import Reply, log

_SECONDS_OF_SEARCH = 2
_LONGEST_TEXT_LISTED = 4000
_SEARCHED = (
    "query_id",
    "user",
    "question",
    "report",
    "sql",
    "snapshot",
    "error_code",
    "comment",
    "replay_of",
    "marks_wrong",
)
_NOT_BUILT = {
    Outcome.MISSING_DATA: (
        MissingData,
        "Not all data before this cutoff has arrived, or a refused file blocks it.",
    ),
    Outcome.REJECTED: (Rejected, "The data at this cutoff breaks a rule, so nothing was published."),
}


class AuditSearch(Frozen):
    text: str = Field("", max_length=200, description="Words that the record must all have, in any case.")
    query_id: str | None = None
    user: str | None = None
    outcome: Outcome | None = None
    kind: Kind | None = None
    before: str | None = Field(
        None, description="Only older records: an earlier reply's `next`, or any time."
    )
    limit: int = Field(50, ge=1, le=1000)


class AuditListing(Reply):
    records: list[dict[str, Any]]
    next: str | None = Field(description="Give it as `before` to go on. Null at the end of the log.")


class Building(Frozen):
    cutoff: str = Field(description="A date for its daily cutoff, or a time with Z or an offset.")


class BuiltCutoff(Reply):
    query_id: str
    snapshot: str | None
    cutoff: str | None


def search(project: Project, user: str, wanted: AuditSearch) -> AuditListing:
    """A search of a long log stops after a while, and says from where to go on."""
    reader = project.gateway().reader(user)
    if wanted.query_id:
        found = reader.visible(filter(None, [project.audit.find(wanted.query_id)]))
        return AuditListing(records=[_listed(each) for each in found if _matches(each, wanted)], next=None)
    cursor = wanted.before if (wanted.before or "").startswith(CURSOR_START) else None
    before = (
        time.parse_instant(wanted.before, "before", fractions=True) if wanted.before and not cursor else None
    )
    listing = project.audit.records(user=None if reader.role.audit else user, cursor=cursor)
    records: list[dict[str, Any]] = []
    deadline = None
    for record in listing:
        if before and record.at >= before:
            continue
        deadline = deadline or Deadline(_SECONDS_OF_SEARCH)
        if (shown := reader.shown(record)) and _matches(shown, wanted):
            records.append(_listed(shown))
        if len(records) >= wanted.limit or not deadline.seconds_left:
            break
    return AuditListing(records=records, next=listing.cursor)


def _matches(record: AuditRecord, wanted: AuditSearch) -> bool:
    if any(
        getattr(wanted, name) not in (None, getattr(record, name)) for name in ("user", "outcome", "kind")
    ):
        return False
    text = (
        " ".join(filter(None, (getattr(record, name) for name in _SEARCHED))).casefold()
        if wanted.text
        else ""
    )
    return all(word in text for word in wanted.text.casefold().split())


def _listed(record: AuditRecord) -> dict[str, Any]:
    return {
        name: printable(value[:_LONGEST_TEXT_LISTED]) if isinstance(value, str) else value
        for name, value in record.as_json().items()
        if name not in ("columns", "extract_columns", "author_columns", "withheld", "journal_head")
    }


def compare(project: Project, user: str, wanted: Comparing) -> Comparison:
    return comparisons.compare(project.gateway(), project.snapshots, user, wanted)


def why(project: Project, user: str, wanted: Explaining) -> Explanation:
    return explain(project.gateway(), project.snapshots, user, wanted)


def build(project: Project, user: str, wanted: Building) -> BuiltCutoff:
    gateway = project.gateway()
    with gateway.audited(Trail("build", user, comment=f"Build {wanted.cutoff[:100]}.")) as trail:
        policy, contract = gateway.policy(), project.files.contract()
        if not policy.roles[known_user(policy, user).role].audit:
            raise Denied("not_an_auditor", "Only a role with `audit: true` may have a cutoff built.")
        cutoff, history = contract.parse_cutoff(wanted.cutoff), project.snapshots.history()
        built = history.newest
        if cutoff in built and (built[cutoff].snapshot not in history.pruned or not history.in_use(cutoff)):
            raise Invalid("already_built", f"That cutoff has a snapshot: {built[cutoff].snapshot}.")
        # The newest cutoff is everyone's default, which an auditor's odd hour must not become.
        if cutoff > time.now() or not (
            contract.day_of_cutoff(cutoff)
            or any(cutoff < each.cutoff and is_sound(project.store, history, each) for each in built.values())
        ):
            raise Invalid(
                "not_in_the_past", "Choose a past daily cutoff, or a time before the newest snapshot's."
            )
        if not may_hold_data(contract, history, cutoff):
            raise MissingData(
                "before_the_data",
                "Nothing has been delivered for the time before that cutoff. Choose a later one.",
            )
        gateway.view(user, {"snapshot": _built_apart(project, time.utc_text(cutoff), user)}, trail)
    manifest = trail.snapshot and trail.snapshot.manifest
    return BuiltCutoff(
        **ending(trail),
        snapshot=manifest and manifest.snapshot,
        cutoff=manifest and manifest.cutoff_utc,
    )


def _built_apart(project: Project, cutoff: str, user: str) -> str:
    """Build in a process of its own, one at a time, so that queries keep their memory and their turn."""
    with ExitStack() as turn:
        try:
            turn.enter_context(
                locked(make_private_folder(project.state / "building"), fcntl.LOCK_EX | fcntl.LOCK_NB)
            )
        except BlockingIOError:
            raise NotCompleted("busy", "Another cutoff is being built. Try again when it is done.") from None
        command = [
            sys.executable,
            "-P",
            "-m",
            "stillframe",
            f"--project={project.folder}",
            "--json",
            "build",
            f"--cutoff={cutoff}",
        ]
        operator = {"STILLFRAME_OPERATOR": f"{user} (over HTTP)"}
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, env=os.environ | operator
        )
    reply = json.loads(done.stdout or '{"outcome": null, "error": {"code": "build_failed"}}')
    if reply["outcome"] == Outcome.OK:
        return str(reply["snapshot"])
    # The build's own message shows rows and files of every scope.
    log.error("The build of %s for %s failed: %s. Run it to see why.", cutoff, user, reply["error"]["code"])
    error, problem = _NOT_BUILT.get(reply["outcome"], (NotCompleted, "The build failed."))
    raise error(
        reply["error"]["code"], f"{problem} An operator sees why with: stillframe build --cutoff {cutoff}"
    )
