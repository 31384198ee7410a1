"""The project as a Dagster resource."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from snapshot_builder.spec.errors import StillframeError
from stillframe.project import Project


class ProjectResource(dg.ConfigurableResource):  # type: ignore[type-arg]
    folder: str

    @contextmanager
    def opened(self) -> Iterator[Project]:
        """Open the project, and show its refusals as Dagster failures with their message."""
        try:
            with Project(self.folder) as project:
                yield project
        except StillframeError as error:
            raise failure(error.outcome, error.code, error.message) from None


def failure(outcome: str, code: str, message: str) -> dg.Failure:
    # Trying again would only be refused again, unless something outside the data got in the way.
    metadata = {"outcome": str(outcome), "code": code}
    return dg.Failure(message, metadata=metadata, allow_retries=outcome == "not_completed")
