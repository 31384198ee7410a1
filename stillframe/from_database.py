"""Starting a new project from a database: a drafted contract, a first dump and its snapshot."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from snapshot_builder.drafting.answers import Answers
from snapshot_builder.drafting.database import draft_tables
from snapshot_builder.ingest.databases.selection import Remark
from snapshot_builder.spec.manifest import Manifest
from stillframe.new_project import drafted_project, staging
from stillframe.project import PathLike, Time


class Started(NamedTuple):
    manifest: Manifest
    findings: list[Remark]


def start_from_database(
    folder: PathLike,
    database: PathLike,
    *,
    exclude: Sequence[str] = (),
    time_zone: str = "UTC",
    as_of: Time | None = None,
) -> Started:
    """Make a project of a SQLite file or a PostgreSQL URL. After a failure the folder is as it was."""
    address, time_zone = os.fspath(database), Answers({}, time_zone).time_zone
    with staging(Path(folder)) as stage:
        draft = draft_tables(address, [exclude] if isinstance(exclude, str) else exclude)
        with drafted_project(stage, draft, time_zone) as project:
            project.ingest(address, as_of=as_of)
            return Started(project.build("latest").manifest, draft.remarks)
