"""Opening the project inside a step."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg

from snapshot_builder.spec.errors import StillframeError
from snapshot_builder.store.disk import io_errors_explained
from stillframe.project import Project

_NEED_A_NEW_RUN = ("shards_missing", "work_lost", "plan_differs")


@contextmanager
def opened(folder: Path | str) -> Iterator[Project]:
    """Open the project, and show its refusals as Dagster failures with their message."""
    try:
        with io_errors_explained(), Project(folder) as project:
            yield project
    except StillframeError as error:
        raise failure(error.outcome, error.code, error.message) from None


def failure(outcome: str, code: str, message: str) -> dg.Failure:
    # Trying again would only be refused again, unless something outside the data got in the way.
    may_pass = outcome == "not_completed" and code not in _NEED_A_NEW_RUN
    return dg.Failure(message, metadata={"outcome": str(outcome), "code": code}, allow_retries=may_pass)
