"""`stillframe.open`, kept apart so that importing the package costs nothing."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stillframe.project import Project


def open(path: str | os.PathLike[str] = ".") -> "Project":
    """Open the project in a folder. Use it in a `with` block, which ends its sandbox processes."""
    from stillframe.project import Project

    return Project(path)
