"""A report for a reader that looks only at rows, such as a spreadsheet. It gets all of them, or a failure."""

import io
from typing import Any, Literal

from pydantic import Field, StrictStr, model_validator

from query_runtime.request import Selection, TimeText
from query_runtime.results import Result
from snapshot_builder.spec.decimals import json_text
from snapshot_builder.spec.errors import Invalid, NotCompleted, Outcome
from stillframe.project import Project
from stillframe.service.downloads import Download, download_of
from stillframe.service.replies import Reply


class ReadReport(Selection):
    name: StrictStr = Field(description="The report's name.")
    format: Literal["json", "records", "csv"] = Field(
        "json", description="A result, a result whose rows are objects, or a CSV file."
    )
    window: TimeText = Field(None, description="Local dates, as in 2026-09-01..2026-09-07, or last-month.")
    cutoffs: str | None = Field(None, description="For a series: local dates as FIRST..LAST.")
    every: Literal["day", "week", "month"] | None = None
    params: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _point_to_parameters(cls, given: Any) -> Any:
        for name in given if isinstance(given, dict) else ():
            if name not in cls.model_fields:
                raise Invalid(
                    "bad_request",
                    f"The address has no option {name[:60]!r}. Write a report's parameter as param.NAME=VALUE, and "
                    "part of the scope as narrow.DIMENSION=VALUE.",
                )
        return given


def read_report(project: Project, user: str, wanted: ReadReport) -> Download | Result | Reply:
    options = {name: value for name, value in wanted if name not in ("name", "format")}
    result = project.gateway().report(wanted.name, user, options)
    if result.outcome is Outcome.INCOMPLETE:
        raise NotCompleted(
            "cut_short",
            f"The report has more rows than the limit lets through, so none are sent. Ask for a shorter window or "
            f"a narrower scope. Its query id is {result.query_id}.",
        )
    if result.rows is None or wanted.format == "json":
        return result
    if wanted.format == "csv":
        return download_of(project, result, "csv")
    content = io.BytesIO(_as_records(result).encode())
    return Download(
        name=f"{result.snapshot}-{result.query_id[:8]}.json", media_type="application/json", content=content
    )


def _as_records(result: Result) -> str:
    names, data = [column.name for column in result.columns], result.as_json()
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise Invalid(
            "bad_request",
            f"The report has two columns named {repeated!r}. Ask for format=json or format=csv.",
        )
    data["rows"] = [dict(zip(names, row, strict=True)) for row in data["rows"]]
    return json_text(data, ensure_ascii=False, separators=(",", ":"))
