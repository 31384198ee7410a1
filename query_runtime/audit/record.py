"""What is recorded about one request."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import Field, SkipValidation, field_serializer

from query_runtime.audit.clearance import Clearance
from query_runtime.results import Assumption, Notice, json_value
from snapshot_builder.spec.errors import Outcome
from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.time import Instant, Window

FORMAT = 2
Kind = Literal["query", "report", "ask", "replay", "extract", "feedback", "diff", "build", "erasure"]


class AuditRecord(Frozen):
    """Enough to say who saw what, and to run the request again. It holds no result rows."""

    format: int = FORMAT
    query_id: str
    at: Instant
    user: str
    kind: Kind
    outcome: Outcome
    error_code: str | None = None

    question: str | None = None
    # The records of one question share its ask id. Its attempts count from 1.
    ask_id: str | None = None
    attempt: int | None = None
    model: str | None = None
    report: str | None = None
    sql: str | None = None
    # The values as bound. Validation is skipped here and below: it would convert them, or copy a large grant.
    parameters: SkipValidation[Mapping[str, Any]] = Field(default_factory=dict)
    window: Window | None = None
    allow: tuple[str, ...] = ()
    max_rows: int | None = None
    # The time limit of an export, which has its own. Only an export has this.
    export_seconds: float | None = None
    explain: bool = False
    replay_of: str | None = None
    # For feedback: the request whose answer its user holds to be wrong, and why.
    marks_wrong: str | None = None
    comment: str | None = None
    # What was said about how the question was read.
    notices: tuple[Notice, ...] = ()
    assumptions: tuple[Assumption, ...] | None = None
    # The request that a question follows up, the cutoff whose date was its today, and its caller's narrowing.
    after: str | None = None
    asked_at: str | None = None
    narrow: SkipValidation[Mapping[str, Any] | None] = None

    # As resolved and narrowed. Each grant gives every dimension a list of values, or "*".
    grants: SkipValidation[list[dict[str, Any]]] = Field(default_factory=list)
    # Column names by table: those granted, and those in the extract that the SQL ran on.
    columns: SkipValidation[Mapping[str, Any]] = Field(default_factory=dict)
    extract_columns: SkipValidation[Mapping[str, Any]] = Field(default_factory=dict)
    # Whether that extract had only the rows that the query could use.
    filtered: bool | None = None
    # The later versions that kept moved rows from it, each with the grants that were held against them.
    withheld: SkipValidation[Sequence[Mapping[str, Any]]] = ()

    # The clearance of its words, as far as it differs from the user, grants, columns and snapshot here.
    author: str | None = None
    author_grants: SkipValidation[list[dict[str, Any]] | None] = None
    author_columns: SkipValidation[Mapping[str, Any] | None] = None
    author_snapshot: str | None = None
    # Never stored: set on the copy that a reader gets who may not read its words.
    words_withheld: bool | None = None
    # Never stored: set if an erasure has blanked some of its words.
    erased: bool | None = None

    snapshot: str | None = None
    cutoff: str | None = None
    manifest_sha256: str | None = None
    journal_head: str | None = None
    schema_version: str | None = None
    sqlite_version: str | None = None

    # For a series, or attached snapshots: what each has in place of the fields here. An attached one has a `name`.
    parts: SkipValidation[Sequence[Mapping[str, Any]] | None] = None

    row_count: int | None = None
    ordered: bool = False
    result_digest: str | None = None

    @property
    def clearance(self) -> Clearance:
        if self.format == 1:
            return Clearance(None if self.replay_of else self.user, (), self.columns, self.snapshot)
        return Clearance(
            self.user if self.author is None else self.author or None,
            self.grants if self.author_grants is None else self.author_grants,
            self.columns if self.author_columns is None else self.author_columns,
            self.author_snapshot or self.snapshot,
        )

    @property
    def is_series(self) -> bool:
        return bool(self.parts) and not any("name" in each for each in self.parts or ())

    def as_parts(self) -> list[tuple[str | None, "AuditRecord"]]:
        """Return each part's name, and the record that it would have had alone."""
        records = []
        for part in self.parts or ():
            own = {name: value for name, value in part.items() if name != "name"}
            own["window"] = Window(**part["window"]) if "window" in part else self.window
            own["parameters"] = {**self.parameters, **part.get("parameters", {})}
            records.append((part.get("name"), self.model_copy(update={**own, "parts": None})))
        return records

    @field_serializer("parameters", when_used="json")
    def parameters_as_json(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        return {name: json_value(value) for name, value in parameters.items()}

    def as_json(self) -> dict[str, Any]:
        """Return values for the json module which, unlike pydantic, can write a lone surrogate."""
        return dict(self) | {
            "at": self.at.isoformat().replace("+00:00", "Z"),
            "parameters": self.parameters_as_json(self.parameters),
            "notices": [dict(notice) for notice in self.notices],
            "assumptions": self.assumptions and list(map(dict, self.assumptions)),
            "window": self.window and dict(self.window),
        }
