"""The operations, each with what it takes and what it returns. None takes a user: that is who is calling."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field, StrictStr

from query_runtime.ask.answer import Answer
from query_runtime.ask.attempts import AskRequest
from query_runtime.ask.context.result import Context
from query_runtime.request import QueryRequest, Selection, SeriesRequest
from query_runtime.results import Replay, Result
from snapshot_builder.spec.errors import StillframeError
from snapshot_builder.spec.model import Frozen
from stillframe.comparisons import Comparing, Comparison
from stillframe.explanations import Explaining, Explanation
from stillframe.project import Project
from stillframe.service import auditing, downloads, listings, report_files
from stillframe.service.replies import AnyReply, Reply, for_a_stranger


class Query(QueryRequest):
    sql: StrictStr = Field(description="One SQLite SELECT.", examples=["SELECT 1"])


class RunReport(SeriesRequest):
    name: StrictStr = Field(description="The report's name.")


class Ask(AskRequest):
    question: StrictStr


class AskForContext(Selection):
    question: StrictStr = Field(description="The business question, in words.")
    max_tables: int | None = Field(None, ge=1, le=1000)


class Replaying(Frozen):
    query_id: StrictStr
    snapshot: str | None = Field(None, description="Run it on this snapshot, and not on its own.")


class MarkWrong(Frozen):
    query_id: StrictStr
    comment: str = ""


class Operation(NamedTuple):
    description: str
    takes: type[Frozen]
    returns: type[BaseModel]
    work: Callable[[Project, str, Any], AnyReply]
    # A user's requests wait only for their own in the same lane, so a slow model does not hold up a listing.
    lane: Literal["rows", "slow", "quick"]

    def run(self, project: Project, user: str, arguments: Frozen) -> AnyReply:
        try:
            return for_a_stranger(self.work(project, user, arguments))
        except StillframeError as error:
            return for_a_stranger(Reply.of_error(error))


def options_of(arguments: Frozen, *others: str) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in arguments.model_fields_set if name not in others}


def _query(project: Project, user: str, wanted: Query) -> Result:
    return project.gateway().query(wanted.sql, user, options_of(wanted, "sql"))


def _report(project: Project, user: str, wanted: RunReport) -> Result:
    return project.gateway().report(wanted.name, user, options_of(wanted, "name"))


def _ask(project: Project, user: str, wanted: Ask) -> Answer:
    return project.ask(wanted.question, user=user, **options_of(wanted, "question"))


def _context(project: Project, user: str, wanted: AskForContext) -> Context:
    return project.context(wanted.question, user=user, **options_of(wanted, "question"))


def _replay(project: Project, user: str, wanted: Replaying) -> Replay:
    return project.gateway().replay(wanted.query_id, user, wanted.snapshot)


def _mark_wrong(project: Project, user: str, wanted: MarkWrong) -> Result:
    return project.gateway().mark_wrong(wanted.query_id, user, wanted.comment)


OPERATIONS = {
    "query": Operation("Run SQL on what the caller may see.", Query, Result, _query, "rows"),
    "report": Operation("Run an approved report.", RunReport, Result, _report, "rows"),
    "read_report": Operation(
        "Read a whole report as JSON or CSV. Give parameters as param.NAME, and scope as narrow.DIMENSION.",
        report_files.ReadReport,
        Result,
        report_files.read_report,
        "rows",
    ),
    "ask": Operation("Answer a question in words.", Ask, Answer, _ask, "slow"),
    "context": Operation(
        "Describe the tables that a question needs.", AskForContext, Context, _context, "rows"
    ),
    "replay": Operation("Run a past request again.", Replaying, Replay, _replay, "rows"),
    "mark_wrong": Operation(
        "Mark one of the caller's answers as wrong.", MarkWrong, Result, _mark_wrong, "quick"
    ),
    "export": Operation("Download a past answer.", downloads.Exporting, Reply, downloads.export, "rows"),
    "export_new": Operation(
        "Download all rows of SQL or a report.", downloads.ExportingNew, Reply, downloads.export_new, "slow"
    ),
    "extract": Operation(
        "Download all that the caller may see.", Selection, Reply, downloads.extract, "slow"
    ),
    "me": Operation("Say who is calling.", listings.Nothing, listings.Me, listings.me, "quick"),
    "catalog": Operation(
        "List the caller's tables.", Selection, listings.CatalogListing, listings.catalog, "quick"
    ),
    "reports": Operation(
        "List the caller's reports.", Selection, listings.ReportListing, listings.reports, "quick"
    ),
    "snapshots": Operation(
        "List the snapshots.", listings.Nothing, listings.SnapshotListing, listings.snapshots, "quick"
    ),
    "audit": Operation(
        "Search the audit log.", auditing.AuditSearch, auditing.AuditListing, auditing.search, "slow"
    ),
    "diff": Operation(
        "Compare two snapshots within the caller's grant.",
        Comparing,
        Comparison,
        auditing.compare,
        "slow",
    ),
    "why": Operation(
        "Say how a past answer differs on another snapshot, and why.",
        Explaining,
        Explanation,
        auditing.why,
        "slow",
    ),
    "build": Operation(
        "Build a past cutoff.", auditing.Building, auditing.BuiltCutoff, auditing.build, "slow"
    ),
}
