"""The command that lends this machine to a project's large ingests and builds."""

import sys
from typing import Annotated

import typer

from stillframe.cli.session import Reply, project_of
from stillframe.cli.starting import PANEL

app = typer.Typer()


@app.command(rich_help_panel=PANEL)
def worker(
    context: typer.Context,
    steps: Annotated[
        int,
        typer.Option(min=1, max=256, metavar="N", help="Steps at once. Each uses all cores, and 1.6 GiB."),
    ] = 1,
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="Shown in Dagster's log. By default the process id."),
    ] = None,
) -> None:
    """Take steps of large ingests and builds, as a Celery worker.

    Example: STILLFRAME_BROKER=redis://queue.internal:6379/0 stillframe worker
    """
    from stillframe.dagster.cluster.broker import Broker
    from stillframe.dagster.cluster.launch import become_worker

    project = project_of(context)
    broker = Broker.of(project)
    # A worker that cannot do a step would still take it.
    project.contract()
    broker.require_reachable()
    project.store.storage.prepare_to_write()
    store = project.store.storage.address
    context.obj.show(
        Reply(
            {"store": store, "broker": broker.place, "queue": broker.queue},
            [f"Taking steps for {store} from Redis at {broker.place}.", "Stop with Ctrl-C."],
        )
    )
    sys.stdout.flush()
    become_worker(project, steps=steps, name=name)
