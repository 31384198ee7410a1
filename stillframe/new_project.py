"""Making a drafted project so that a failure, or a kill, leaves its folder as it was."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from snapshot_builder.drafting.draft_text import contract_text, policy_text
from snapshot_builder.drafting.drafted_table import Draft
from snapshot_builder.spec.contract_file import CONTRACT_FILE
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.policy_file import POLICY_FILE
from stillframe.project import Project
from stillframe.starters import keep_state_out_of_git, require_empty

# The project is made in a subfolder, whose name tells a later run how far a killed one came.
_BUILDING, _MOVING = ".stillframe-building", ".stillframe-moving"
# The contract moves last, since it makes the folder a project.
_ENTRIES = (".gitignore", ".stillframe", POLICY_FILE, CONTRACT_FILE)


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """Yield a hidden folder, whose project moves into place if all goes well."""
    with _claimed(folder), _staged(folder) as stage:
        yield stage


def drafted_project(stage: Path, draft: Draft, time_zone: str) -> Project:
    keep_state_out_of_git(stage)
    (stage / POLICY_FILE).write_text(policy_text(draft), encoding="utf-8")
    (stage / CONTRACT_FILE).write_text(contract_text(draft, time_zone), encoding="utf-8")
    return Project(stage)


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
