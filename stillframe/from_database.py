"""Starting a new project from a database: a drafted contract, a first dump and its snapshot."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from snapshot_builder.ingest.databases.draft_text import POLICY, contract_text
from snapshot_builder.ingest.databases.drafting import draft_tables
from snapshot_builder.ingest.databases.selection import Remark
from snapshot_builder.spec.contract_file import CONTRACT_FILE
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.manifest import Manifest
from snapshot_builder.spec.policy import POLICY_FILE
from snapshot_builder.spec.time import ZoneName
from stillframe.project import PathLike, Project
from stillframe.starters import keep_state_out_of_git, require_empty


class Started(NamedTuple):
    manifest: Manifest
    findings: list[Remark]


def start_from_database(
    folder: PathLike, database: PathLike, *, exclude: Sequence[str] = (), time_zone: str = "UTC"
) -> Started:
    """Make a project of a SQLite file or a PostgreSQL URL. After a failure the folder is as it was."""
    folder, address = Path(folder), os.fspath(database)
    require_empty(folder)
    try:
        TypeAdapter(ZoneName).validate_python(time_zone)
    except ValidationError as error:
        raise Invalid("bad_time", error.errors()[0]["msg"].removeprefix("Value error, ")) from None
    draft = draft_tables(address, [exclude] if isinstance(exclude, str) else exclude)
    with _undone_on_failure(folder):
        keep_state_out_of_git(folder)
        (folder / POLICY_FILE).write_text(POLICY, encoding="utf-8")
        (folder / CONTRACT_FILE).write_text(contract_text(draft, time_zone), encoding="utf-8")
        with Project(folder) as project:
            project.ingest(address)
            return Started(project.build("latest").manifest, draft.remarks)


@contextmanager
def _undone_on_failure(folder: Path) -> Iterator[None]:
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    before = set(folder.iterdir())
    try:
        yield
    except BaseException:
        for path in set(folder.iterdir()) - before:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        for path in created:
            if not any(path.iterdir()):
                path.rmdir()
        raise
