"""Running a project's definitions on this machine, with their history kept in the project."""

import os
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import dagster as dg

import stillframe
from snapshot_builder.spec.folders import make_private_folder
from snapshot_builder.spec.time import now, utc_text
from stillframe.project import Project

from .automation import STARTED_VARIABLE
from .project_definitions import project_definitions

# Each is added unless dagster.yaml has one of the keys that would contradict it.
_INSTANCE_SETTINGS = {
    "telemetry": "telemetry:\n  enabled: false\n",
    "concurrency|run_queue|run_coordinator": "concurrency:\n  runs:\n    max_concurrent_runs: 2\n",
}


def dagster_home(project: Project) -> Path:
    home = make_private_folder(project.state / "dagster")
    file = home / "dagster.yaml"
    text = file.read_text() if file.exists() else ""
    if lacking := [
        each for keys, each in _INSTANCE_SETTINGS.items() if not re.search(f"(?m)^({keys}):", text)
    ]:
        file.write_text("\n".join([text, *lacking]).lstrip())
    return home


def run_ui(project: Project, port: int) -> NoReturn:
    """Become `dagster dev` for this project."""
    project.contract()
    environment = {
        "DAGSTER_HOME": str(dagster_home(project)),
        **os.environ,
        "STILLFRAME_PROJECT": str(project.folder),
        STARTED_VARIABLE: utc_text(now()),
    }
    # A script's background job inherits an ignored SIGINT, and Dagster stops by way of that signal.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Dagster would import from the current folder first, where any of the user's modules may lie.
    installed = str(Path(stillframe.__file__).parents[1])
    arguments = ["dev", "-m", "stillframe.dagster.definitions", "-d", installed, "-p", str(port)]
    os.execve(sys.executable, [sys.executable, "-P", "-m", "dagster", *arguments], environment)


class LocalRunner:
    def __init__(self, definitions: dg.Definitions, instance: dg.DagsterInstance) -> None:
        self._definitions = definitions
        self._instance = instance

    def run(self, job_name: str, *, partition: str | None = None, **config: Any) -> dg.ExecuteInProcessResult:
        """Run a job in this process, quietly. `config` goes to each of its assets."""
        job = self._definitions.resolve_job_def(job_name)
        return job.execute_in_process(
            run_config={
                "ops": {node.name: {"config": config} for node in job.nodes if config},
                "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
            },
            partition_key=partition,
            instance=self._instance,
            raise_on_error=False,
        )


@contextmanager
def local_runner(project: Project) -> Iterator[LocalRunner]:
    with dg.DagsterInstance.from_config(str(dagster_home(project))) as instance:
        yield LocalRunner(project_definitions(project.folder), instance)


def failure_message(run: dg.ExecuteInProcessResult) -> str | None:
    for event in run.get_step_failure_events():
        error = event.step_failure_data.error
        stated = event.step_failure_data.user_failure_data
        if stated or error is None:
            return stated.description if stated else event.message
        return (error.cause or error).message
    return None
