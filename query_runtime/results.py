"""The result of a request: the same object in Python, in JSON and over HTTP."""

import base64
import math
from decimal import Decimal
from typing import Any, Literal

from pydantic import Field, SkipValidation, field_serializer

from snapshot_builder.spec.decimals import json_text
from snapshot_builder.spec.errors import Outcome, StillframeError, counted, error_of
from snapshot_builder.spec.manifest import Completeness
from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.time import Window

Value = int | float | Decimal | str | bytes | None


class ResultColumn(Frozen):
    name: str
    # A contract type where it is known, else the type that the values have; None if they do not agree.
    type: str | None = None
    unit: str | None = None
    scale: int | None = Field(None, exclude_if=lambda scale: scale is None, description="A decimal's places.")
    form: str | None = Field(
        None, exclude_if=lambda form: form is None, description="How text writes its dates with times."
    )


CUTOFF_COLUMN = ResultColumn.model_construct(name="cutoff", type="timestamp")


class Notice(Frozen):
    code: str
    message: str


class Assumption(Frozen):
    """Something that an answer rests on, and that neither the question nor the contract states."""

    kind: Literal["join", "value", "form", "meaning", "default"]
    message: str
    # What the test on the caller's rows found. None if there was none.
    holds: bool | None = None
    # What an owner can make of it: a glossary entry, or a reference.
    term: str | None = None
    definition: str | None = None
    table: str | None = None
    columns: tuple[str, ...] = ()
    parent: str | None = None
    parent_columns: tuple[str, ...] = ()


class SnapshotRead(dict[str, Any]):
    """`snapshot` and `cutoff`; also the `name` of one that is attached, or the `window` that was its own."""

    @property
    def snapshot(self) -> str:
        return str(self["snapshot"])

    @property
    def cutoff(self) -> str:
        return str(self["cutoff"])


class Result(Frozen):
    query_id: str
    outcome: Outcome
    columns: list[ResultColumn] = []
    rows: SkipValidation[list[list[Value]] | None] = None
    snapshot: str | None = None
    cutoff: str | None = None
    snapshots: SkipValidation[list[dict[str, Any]]] = []
    schema_version: str | None = None
    time_zone: str | None = None
    window: Window | None = None
    scope: SkipValidation[list[dict[str, Any]]] = []
    completeness: dict[str, Completeness] = {}
    sql: str | None = None
    parameters: SkipValidation[dict[str, Any]] = {}
    tables: list[str] = []
    report: str | None = None
    definition: str | None = None
    notices: list[Notice] = []
    error: Notice | None = None

    @field_serializer("rows", when_used="json")
    def _rows_as_json(self, rows: list[list[Value]] | None) -> list[list[Any]] | None:
        return rows and [[json_value(value) for value in row] for row in rows]

    @field_serializer("parameters", when_used="json")
    def _parameters_as_json(self, parameters: dict[str, Any]) -> dict[str, Any]:
        return {name: json_value(value) for name, value in parameters.items()}

    def as_json(self) -> dict[str, Any]:
        """Return what `model_dump(mode="json")` does, but with decimals as Decimal, for `json_text`."""
        data = self.model_dump(mode="json")
        for at in (at for at, column in enumerate(self.columns) if column.scale is not None):
            for dumped, row in zip(data["rows"] or (), self.rows or (), strict=True):
                dumped[at] = row[at]
        return data

    def model_dump_json(self, **options: Any) -> str:
        # pydantic can write a number only from a float, which loses the digits of a long decimal.
        if options or all(column.scale is None for column in self.columns):
            return super().model_dump_json(**options)
        return json_text(self.as_json(), ensure_ascii=False, separators=(",", ":"))

    @property
    def is_series(self) -> bool:
        """Whether its rows are from several cutoffs, which the first column then gives."""
        return len(self.snapshots) > 1 and not any("name" in each for each in self.snapshots)

    def whole_rows(self) -> list[list[Value]]:
        """Return the rows, or raise unless they are all of the answer."""
        if self.outcome is not Outcome.OK or self.rows is None:
            raise self.failure()
        return self.rows

    def require_whole(self) -> None:
        self.whole_rows()

    @property
    def rows_found(self) -> int | None:
        return getattr(self, "row_count", None) if self.rows is None else len(self.rows)

    def failure(self) -> StillframeError:
        """Say why this is not a whole answer, and how to get one."""
        if self.error:
            message = f"The request ended as {self.outcome}, so it has no rows. {self.error.message}"
            return error_of(self.outcome, self.error.code, message)
        if self.outcome is Outcome.INCOMPLETE:
            message = (
                f"The result was cut short after {counted(len(self.rows or ()), 'row')}, and would pass for the "
                "whole answer. To get all rows, run it with project.export(sql, user=...), which also has to_arrow(), "
                "to_pandas() and to_polars(). For only the first rows, add a LIMIT or read `rows`."
            )
            return error_of(self.outcome, "cut_short", message)
        said = " ".join([*self.remarks(), *(each.message for each in self.notices)])
        return error_of(self.outcome, "no_rows", f"This result holds no rows. {said}".strip())

    def remarks(self) -> list[str]:
        """Return what a reader needs besides the rows, the notices and the error."""
        return []

    def to_arrow(self) -> Any:
        """Return a pyarrow Table with true types. Its schema's metadata has `snapshot` and `cutoff`."""
        from query_runtime.frames.tables import to_arrow

        return to_arrow(self)

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def to_pandas(self) -> Any:
        """Return a pandas DataFrame, with `snapshot` and `cutoff` in its `attrs`."""
        from query_runtime.frames.tables import to_pandas

        return to_pandas(self.to_arrow())

    def to_polars(self) -> Any:
        """Return a Polars DataFrame. Its `attrs` are as for pandas, but Polars does not pass them on."""
        from query_runtime.frames.tables import to_polars

        return to_polars(self.to_arrow())

    def _repr_html_(self) -> str:
        from query_runtime.frames.notebook import as_html

        return as_html(self)

    def __repr__(self) -> str:
        facts = [str(self.outcome)]
        facts += [] if self.rows_found is None else [counted(self.rows_found, "row")]
        facts += [f"snapshot {self.snapshot}, cutoff {self.cutoff}"] if self.snapshot else []
        facts += [f"notices: {' '.join(each.code for each in self.notices)}"] if self.notices else []
        facts += [f"{self.error.code}: {self.error.message[:200]}"] if self.error else []
        return f"<{type(self).__name__} {', '.join(facts)}>"


class ExtractResult(Result):
    sha256: str | None = None
    size_bytes: int | None = None


class ExportResult(Result):
    row_count: int | None = None

    def remarks(self) -> list[str]:
        return [] if self.row_count is None else [f"Exported: {counted(self.row_count, 'row')}."]


class Replay(Result):
    replay_of: str
    matches: bool = False
    # The model that wrote the SQL, if one did.
    model: str | None = None

    def remarks(self) -> list[str]:
        return (
            [] if self.error else [f"The rows {'match' if self.matches else 'DO NOT MATCH'} those recorded."]
        )


def json_value(value: Value) -> Any:
    """Tag the values that JSON lacks, so that none can be mistaken for text or NULL."""
    if isinstance(value, bytes):
        return {"base64": base64.b64encode(value).decode()}
    if isinstance(value, float) and math.isinf(value):
        return {"real": "Infinity" if value > 0 else "-Infinity"}
    if isinstance(value, Decimal):
        return float(value) if Decimal(repr(float(value))) == value else f"{value:f}"
    return value


def value_from_json(value: Any) -> Any:
    if isinstance(value, dict):
        return base64.b64decode(value["base64"]) if "base64" in value else float(value["real"])
    return value
