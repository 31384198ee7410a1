"""Files for a caller: a past answer as CSV or Parquet, or their whole extract."""

import io
import os
from typing import IO, Literal

from pydantic import ConfigDict, Field, SkipValidation, StrictStr

from query_runtime.request import Selection
from query_runtime.results import Result
from snapshot_builder.spec.errors import MissingData
from snapshot_builder.spec.model import Frozen
from stillframe.exports import write_csv, write_parquet
from stillframe.project import Project
from stillframe.service.replies import Reply

_FORMATS = {
    "csv": (write_csv, "text/csv; charset=utf-8"),
    "parquet": (write_parquet, "application/vnd.apache.parquet"),
}


class Exporting(Frozen):
    query_id: StrictStr
    format: Literal["csv", "parquet"] = "csv"


class Download(Reply):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    name: str
    media_type: str
    # Open, for whoever sends it to close.
    content: SkipValidation[IO[bytes]] = Field(exclude=True)


def export(project: Project, user: str, wanted: Exporting) -> Download | Result:
    """The rows come from a replay, so the download is on record and holds under today's policy."""
    result = project.gateway().replay(wanted.query_id, user)
    if result.rows is None:
        return result
    if not result.matches:
        why = "".join(f" {each.message}" for each in result.notices if each.code == "rows_withheld")
        raise MissingData(
            "replay_differs", f"The request no longer gives the recorded rows.{why} Run it again."
        )
    write, media_type = _FORMATS[wanted.format]
    write(result, content := io.BytesIO())
    return Download(
        name=f"{result.snapshot}-{wanted.query_id[:8]}.{wanted.format}",
        media_type=media_type,
        content=content,
    )


def extract(project: Project, user: str, selection: Selection) -> Download | Result:
    opened: list[IO[bytes]] = []
    result = project.gateway().extract(
        user, dict(selection), lambda cut: opened.append(os.fdopen(os.dup(cut.descriptor), "rb"))
    )
    if not opened:
        return result
    return Download(name=f"{result.snapshot}.sqlite", media_type="application/vnd.sqlite3", content=opened[0])
