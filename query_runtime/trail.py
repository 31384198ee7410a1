"""What is known about a request so far. However it ends, this becomes its audit record and its result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from query_runtime.audit.clearance import Clearance
from query_runtime.audit.digest import result_digest
from query_runtime.audit.log import new_query_id
from query_runtime.audit.record import AuditRecord, Kind
from query_runtime.notices import OF_THE_SNAPSHOT
from query_runtime.results import Assumption, Notice, Result, ResultColumn, SnapshotRead, Value
from query_runtime.streaming import RowStream
from snapshot_builder.spec.errors import Outcome, StillframeError
from snapshot_builder.spec.grants import Access, Columns, as_lists
from snapshot_builder.spec.manifest import Snapshot
from snapshot_builder.spec.time import Window, now

R = TypeVar("R", bound=Result)
# Far above the guard's limit, so that only SQL refused for its length is recorded in part.
_MOST_RECORDED_CHARACTERS = 2**21
_WORDS_WITHHELD = (
    "Its author could see more than this user can now, so its SQL, names and messages are left out."
)
_OWN_REFUSALS = ("table_closed", "needs_rebuild", "no_longer_granted", "rows_quote_words")


class Asking(NamedTuple):
    """The question behind a request, as its audit record has it."""

    question: str
    ask_id: str
    attempt: int | None = None
    model: str | None = None
    # What has been said so far about how it was read.
    notices: Sequence[Notice] = ()
    assumptions: Sequence[Assumption] | None = None
    # The request that it follows up. A follow-up keeps the cutoff that is today, and the caller's own narrowing.
    after: str | None = None
    asked_at: str | None = None
    narrow: Mapping[str, Any] | None = None


@dataclass
class Trail:
    kind: Kind
    user: str
    query_id: str = field(default_factory=new_query_id)
    sql: str | None = None
    report: str | None = None
    definition: str | None = None
    replay_of: str | None = None
    asking: Asking | None = None
    # In a replay, the notices of the question that it repeats.
    remarks: tuple[Notice, ...] = ()
    marks_wrong: str | None = None
    comment: str | None = None
    snapshot: Snapshot | None = None
    access: Access | None = None
    # What the author of its words could see, and the tables from which moved rows were withheld.
    clearance: Clearance | None = None
    withheld: tuple[str, ...] = ()
    window: Window | None = None
    allow: tuple[str, ...] = ()
    max_rows: int | None = None
    explain: bool = False
    parameters: dict[str, Value] = field(default_factory=dict)
    tables: list[str] = field(default_factory=list)
    ordered: bool = False
    extract_columns: Columns = field(default_factory=dict)
    is_filtered: bool = False
    sqlite_version: str | None = None
    columns: list[ResultColumn] = field(default_factory=list)
    rows: list[list[Value]] | None = None
    digest: str | None = None
    notices: list[Notice] = field(default_factory=list)
    outcome: Outcome = Outcome.OK
    error: Notice | None = None
    # Whether the SQL is another user's, which this one may run again but not read.
    is_wordless: bool = False
    # The cutoffs of a series, or else the attached snapshots, each of which has a name.
    parts: list["Trail"] = field(default_factory=list)
    name: str | None = None
    # In a series, how much of the limits the earlier cutoffs have used.
    rows_before: int = 0
    bytes_before: int = 0
    leading_cutoff: str | None = None
    # In an export, where the rows go. The parts of a series share it, and `rows` stays None.
    stream: RowStream | None = None

    def add_part(self, name: str | None = None) -> "Trail":
        shared = {
            each: getattr(self, each)
            for each in ("sql", "report", "max_rows", "explain", "is_wordless", "stream")
        }
        self.parts.append(Trail(self.kind, self.user, self.query_id, name=name, **shared))
        return self.parts[-1]

    def answer(self, rows: list[list[Value]]) -> None:
        if not self.stream:
            self.rows, self.digest = rows, result_digest(rows, ordered=self.ordered)
        elif not self.leading_cutoff:
            self.digest = self.stream.digest.hexdigest(ordered=self.ordered)

    @property
    def row_count(self) -> int | None:
        if self.stream and self.digest:
            return self.stream.count
        return None if self.rows is None else len(self.rows)

    def fail(self, error: StillframeError) -> None:
        self.outcome, self.error = error.outcome, Notice(code=error.code, message=printable(error.message))
        self.rows, self.digest, self.columns = None, None, []

    @property
    def is_series(self) -> bool:
        return bool(self.parts) and self.parts[0].name is None

    @property
    def scope(self) -> list[dict[str, Any]]:
        return as_lists(self.access.grants if self.access else ())

    def record(self) -> AuditRecord:
        if self.is_wordless:
            self._drop_words()
        return AuditRecord(
            **self._identity(),
            at=now(),
            user=self.user[:_MOST_RECORDED_CHARACTERS],
            kind=self.kind,
            error_code=self.error.code if self.error else None,
            sql=self.sql and self.sql[:_MOST_RECORDED_CHARACTERS],
            allow=self.allow,
            max_rows=self.stream.allowance.rows if self.stream else self.max_rows,
            export_seconds=self.stream.allowance.seconds if self.stream else None,
            explain=self.explain,
            replay_of=self.replay_of,
            **(self.asking._asdict() if self.asking else {"notices": self.remarks}),
            marks_wrong=self.marks_wrong,
            comment=self.comment,
            grants=self.access.grants if self.access else (),
            columns=self.access.columns if self.access else {},
            extract_columns=self.extract_columns,
            filtered=self.is_filtered or None,
            manifest_sha256=self.snapshot.manifest_sha256 if self.snapshot else None,
            withheld=self._withholding(),
            parts=[each._as_part(self) for each in self.parts if each.snapshot] or None,
            **self._clearance(),
            journal_head=self.snapshot.journal_head if self.snapshot else None,
            sqlite_version=self.sqlite_version,
            row_count=self.row_count,
            ordered=self.ordered,
            result_digest=self.digest,
        )

    def result(self, kind: type[R], **further: Any) -> R:
        return kind(
            **self._identity(),
            columns=self.columns,
            rows=self.rows,
            snapshots=self._snapshots(),
            time_zone=self.snapshot.contract.time_zone if self.snapshot else None,
            scope=self.scope,
            completeness=self.snapshot.manifest.completeness if self.snapshot else {},
            sql=self.sql and printable(self.sql),
            tables=self.tables,
            definition=self.definition,
            notices=self.notices,
            error=self.error,
            **further,
        )

    def _withholding(self) -> list[dict[str, Any]]:
        return [each._asdict() for each in self.access.withholding] if self.access and self.withheld else []

    def _snapshots(self) -> list[dict[str, Any]]:
        return [
            each._as_read(self)
            for each in (self.parts if self.is_series else [self, *self.parts])
            if each.snapshot
        ]

    def _as_read(self, whole: "Trail") -> SnapshotRead:
        assert self.snapshot
        read = SnapshotRead(
            snapshot=self.snapshot.manifest.snapshot, cutoff=self.snapshot.manifest.cutoff_utc
        )
        if self.name:
            # The name is the author's word.
            read["name"] = "attached" if whole.is_wordless else self.name
        if self.window and self.window != whole.window:
            read["window"] = dict(self.window)
        return read

    def _as_part(self, whole: "Trail") -> dict[str, Any]:
        assert self.snapshot
        part = self._as_read(whole) | {
            "manifest_sha256": self.snapshot.manifest_sha256,
            "extract_columns": self.extract_columns,
            "withheld": self._withholding(),
            "parameters": {
                name: value for name, value in self.parameters.items() if name not in whole.parameters
            },
        }
        part |= {"filtered": True} if self.is_filtered else {}
        if self.access and not (whole.access and whole.access.columns == self.access.columns):
            part["columns"] = self.access.columns
        return part

    def _clearance(self) -> dict[str, Any]:
        """Mostly it is the request's own, and costs the record nothing."""
        author, grants, columns, snapshot = self.clearance or Clearance(self.user, (), {})
        own = self.access or Access((), {})
        return {
            "author": None if author == self.user else author or "",
            "author_grants": None if grants == own.grants else grants,
            "author_columns": None if columns == own.columns else columns,
            "author_snapshot": snapshot,
        }

    def _drop_words(self) -> None:
        """Names of result columns, notices and errors can all quote the SQL."""
        self.sql, self.report, self.definition, self.parameters = None, None, None, {}
        self.remarks = ()
        if names := tuple(f"{each.name}." for each in self.parts if each.name):
            self.tables = [table for table in self.tables if not table.startswith(names)]
        self.columns = [
            each.model_copy(update={"name": f"column_{number}"})
            for number, each in enumerate(self.columns, 1)
        ]
        kept = [notice for notice in self.notices if notice.code in OF_THE_SNAPSHOT]
        self.notices = [Notice(code="words_withheld", message=_WORDS_WITHHELD), *kept]
        if self.error and self.outcome is not Outcome.MISSING_DATA and self.error.code not in _OWN_REFUSALS:
            self.error = Notice(code=self.error.code, message=_WORDS_WITHHELD)

    def _identity(self) -> dict[str, Any]:
        manifest = self.snapshot.manifest if self.snapshot else None
        return {
            "query_id": self.query_id,
            "outcome": self.outcome,
            "report": self.report and printable(self.report[:255]),
            "parameters": self.parameters,
            "window": self.window,
            "snapshot": manifest and manifest.snapshot,
            "cutoff": manifest and manifest.cutoff_utc,
            "schema_version": manifest and manifest.schema_version,
        }


def printable(text: str) -> str:
    # A lone surrogate cannot be written as JSON.
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
