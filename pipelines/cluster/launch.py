"""Starting a worker."""

import os
import sys
from typing import NoReturn

from stillframe.project import Project


def become_worker(project: Project, *, steps: int, name: str | None) -> NoReturn:
    """Celery forks its steps, which the store's client in this process would not survive. So it starts afresh."""
    environment = os.environ | {"STILLFRAME_PROJECT": str(project.folder)}
    arguments = [str(steps), name or str(os.getpid())]
    os.execve(
        sys.executable,
        [sys.executable, "-P", "-m", "stillframe.dagster.cluster.worker", *arguments],
        environment,
    )
