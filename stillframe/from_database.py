"""Starting a new project from a database: a drafted contract, a first dump and its snapshot."""

import fcntl
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from snapshot_builder.drafting.database import draft_tables
from snapshot_builder.drafting.draft_text import POLICY, contract_text
from snapshot_builder.ingest.databases.selection import Remark
from snapshot_builder.spec.contract_file import CONTRACT_FILE
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.manifest import Manifest
from snapshot_builder.spec.policy import POLICY_FILE
from snapshot_builder.spec.time import ZoneName
from stillframe.project import PathLike, Project
from stillframe.starters import keep_state_out_of_git, require_empty

# The project is made in a subfolder, whose name tells a later run how far a killed one came.
_BUILDING, _MOVING = ".stillframe-building", ".stillframe-moving"
# The contract moves last, since it makes the folder a project.
_ENTRIES = (".gitignore", ".stillframe", POLICY_FILE, CONTRACT_FILE)


class Started(NamedTuple):
    manifest: Manifest
    findings: list[Remark]


def start_from_database(
    folder: PathLike, database: PathLike, *, exclude: Sequence[str] = (), time_zone: str = "UTC"
) -> Started:
    """Make a project of a SQLite file or a PostgreSQL URL. After a failure the folder is as it was."""
    folder, address = Path(folder), os.fspath(database)
    try:
        TypeAdapter(ZoneName).validate_python(time_zone)
    except ValidationError as error:
        raise Invalid("bad_time", error.errors()[0]["msg"].removeprefix("Value error, ")) from None
    with _claimed(folder), _staged(folder) as stage:
        draft = draft_tables(address, [exclude] if isinstance(exclude, str) else exclude)
        keep_state_out_of_git(stage)
        (stage / POLICY_FILE).write_text(POLICY, encoding="utf-8")
        (stage / CONTRACT_FILE).write_text(contract_text(draft, time_zone), encoding="utf-8")
        with Project(stage) as project:
            project.ingest(address)
            return Started(project.build("latest").manifest, draft.remarks)


@contextmanager
def _claimed(folder: Path) -> Iterator[None]:
    """Lock the folder, so that a run in progress is never taken for a killed one."""
    if not folder.is_dir():
        require_empty(folder)
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Invalid("folder_not_empty", f"Another init is filling {folder}. Wait for it.") from None
        try:
            yield
        finally:
            for path in created:
                if not any(path.iterdir()):
                    path.rmdir()
    finally:
        os.close(descriptor)


@contextmanager
def _staged(folder: Path) -> Iterator[Path]:
    _clear_unfinished(folder)
    require_empty(folder)
    try:
        (folder / _BUILDING).mkdir()
        yield folder / _BUILDING
        (folder / _BUILDING).rename(folder / _MOVING)
        for name in _ENTRIES:
            if (folder / _MOVING / name).exists():
                (folder / _MOVING / name).rename(folder / name)
    finally:
        _clear_unfinished(folder)


def _clear_unfinished(folder: Path) -> None:
    building, moving = folder / _BUILDING, folder / _MOVING
    if (moving / CONTRACT_FILE).exists():
        for name in _ENTRIES:
            if (folder / name).exists() and not (moving / name).exists():
                (folder / name).rename(moving / name)
        moving.rename(building)
    for stage in (building, moving):
        if stage.exists():
            shutil.rmtree(stage)
