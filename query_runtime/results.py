"""The result of a request: the same object in Python, in JSON and over HTTP."""

import base64
import math
from typing import Any

from pydantic import SkipValidation, field_serializer

from snapshot_builder.spec.errors import Outcome
from snapshot_builder.spec.manifest import Completeness
from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.time import Window

Value = int | float | str | bytes | None


class ResultColumn(Frozen):
    name: str
    # A contract type where it is known, else the type that the values have; None if they do not agree.
    type: str | None = None
    unit: str | None = None


class Notice(Frozen):
    code: str
    message: str


class Result(Frozen):
    query_id: str
    outcome: Outcome
    columns: list[ResultColumn] = []
    rows: SkipValidation[list[list[Value]] | None] = None
    snapshot: str | None = None
    cutoff: str | None = None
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


class ExtractResult(Result):
    sha256: str | None = None
    size_bytes: int | None = None


class Replay(Result):
    replay_of: str
    matches: bool = False
    # The model that wrote the SQL, if one did.
    model: str | None = None


def json_value(value: Value) -> Any:
    """Tag the values that JSON lacks, so that none can be mistaken for text or NULL."""
    if isinstance(value, bytes):
        return {"base64": base64.b64encode(value).decode()}
    if isinstance(value, float) and math.isinf(value):
        return {"real": "Infinity" if value > 0 else "-Infinity"}
    return value


def value_from_json(value: Any) -> Any:
    if isinstance(value, dict):
        return base64.b64decode(value["base64"]) if "base64" in value else float(value["real"])
    return value
