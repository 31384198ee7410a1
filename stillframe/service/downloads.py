"""Files for a caller: a whole answer as CSV or Parquet, or their whole extract."""

import os
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import IO, Literal
from urllib.parse import quote

from pydantic import ConfigDict, Field, SkipValidation, StrictStr

from query_runtime.request import QueryRequest, Selection
from query_runtime.results import ExportResult, Result
from query_runtime.streaming import RowSink
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.model import Frozen
from snapshot_builder.store.disk import io_errors_explained
from stillframe.project import Project
from stillframe.service.replies import Reply

Format = Literal["csv", "parquet"]
_MEDIA_TYPES = {"csv": "text/csv; charset=utf-8", "parquet": "application/vnd.apache.parquet"}


class Exporting(Frozen):
    query_id: StrictStr
    format: Format = "csv"


class ExportingNew(QueryRequest):
    sql: StrictStr | None = Field(None, description="One SQLite SELECT.", examples=["SELECT 1"])
    report: StrictStr | None = Field(None, description="A report's name, in place of `sql`.")
    format: Format = "csv"


class Download(Reply):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    name: str
    media_type: str
    headers: dict[str, str] = {}
    # Open, for whoever sends it to close.
    content: SkipValidation[IO[bytes]] = Field(exclude=True)


def export(project: Project, user: str, wanted: Exporting) -> Download | Result:
    """The rows come from a replay, so the download is on record and holds under today's policy."""
    return _exported(project, partial(project.gateway().export_again, wanted.query_id, user), wanted.format)


def export_new(project: Project, user: str, wanted: ExportingNew) -> Download | Result:
    if (wanted.sql is None) == (wanted.report is None):
        raise Invalid("bad_request", "Give either `sql` or `report`.")
    options = {name: getattr(wanted, name) for name in wanted.model_fields_set - {"sql", "report", "format"}}
    run = partial(project.gateway().export, user, options, sql=wanted.sql, report=wanted.report)
    return _exported(project, run, wanted.format)


def _exported(project: Project, run: Callable[[RowSink], ExportResult], format: Format) -> Download | Result:
    from stillframe.exports.spool import Export, Spool

    result = run(spool := Spool(project.state))
    return result if result.error else download_of(project, Export.of(result, spool), format)


def download_of(project: Project, result: Result, format: Format) -> Download:
    """Write a whole answer out before any of it is sent, so that a failure has a status and the file a length."""
    from stillframe.exports import write_csv, write_parquet

    with io_errors_explained(), ExitStack() as on_failure:
        content = on_failure.enter_context(tempfile.TemporaryFile(dir=project.state))
        (write_csv if format == "csv" else write_parquet)(result, content)
        content.flush()
        on_failure.pop_all()
    facts = {
        "Query-Id": result.query_id,
        "Snapshot": result.snapshot,
        "Cutoff": result.cutoff,
        "Rows": result.rows_found,
        "Notices": ",".join(dict.fromkeys(each.code for each in result.notices)),
    }
    return Download(
        name=f"{result.snapshot}-{result.query_id[:8]}.{format}",
        media_type=_MEDIA_TYPES[format],
        content=content,
        headers={
            f"Stillframe-{name}": quote(str(fact), safe=":,") for name, fact in facts.items() if fact != ""
        },
    )


def extract(project: Project, user: str, selection: Selection) -> Download | Result:
    opened: list[IO[bytes]] = []
    result = project.gateway().extract(
        user, dict(selection), lambda cut: opened.append(os.fdopen(os.dup(cut.descriptor), "rb"))
    )
    if not opened:
        return result
    return Download(name=f"{result.snapshot}.sqlite", media_type="application/vnd.sqlite3", content=opened[0])
