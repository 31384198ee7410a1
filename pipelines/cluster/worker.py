"""A worker's process: Celery, with dagster-celery's task for one step."""

import os
import socket
import sys
from importlib import import_module
from typing import Any

import dagster as dg
from celery.exceptions import Ignore  # type: ignore[import-untyped]
from dagster._grpc.types import ExecuteStepArgs
from dagster._serdes import unpack_value
from dagster_celery.tasks import create_task

from stillframe.project import Project

from ..executors import PRELOADED
from .broker import Broker


def _skip_if_the_run_has_ended(_task: object, _id: str, _args: object, kwargs: dict[str, Any]) -> None:
    """A step can outlast its run in Redis, if no worker was there or its worker was killed."""
    step = unpack_value(kwargs["execute_step_args_packed"], as_type=ExecuteStepArgs)
    assert step.instance_ref
    try:
        with dg.DagsterInstance.from_ref(step.instance_ref) as instance:
            run = instance.get_run_by_id(step.run_id)
    except Exception as error:
        # The cause can quote the database's address, so it goes only to this worker's log.
        raise RuntimeError(
            f"The worker on {socket.gethostname()} cannot open Dagster's instance. Give it dagster-postgres and "
            "the coordinator's DAGSTER_POSTGRES_URL. Its log has the cause."
        ) from error
    if run is None:
        raise RuntimeError(
            f"The worker on {socket.gethostname()} does not find this run. Across machines, Dagster's instance "
            "must be Postgres: see docs/deployment.md."
        )
    if run.is_finished:
        raise Ignore


def main(steps: int, name: str) -> int:
    with Project(os.environ["STILLFRAME_PROJECT"]) as project:
        broker = Broker.of(project)
    for module in PRELOADED:
        import_module(module)
    app = broker.celery_app()
    create_task(app, before_start=_skip_if_the_run_has_ended)  # type: ignore[no-untyped-call]
    worker = app.Worker(
        hostname=f"{name}@{socket.gethostname()}",
        concurrency=steps,
        # Its banner would show the broker's address.
        quiet=True,
        # Workers need not know of each other.
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    worker.start()
    return int(worker.exitcode or 0)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2]))
