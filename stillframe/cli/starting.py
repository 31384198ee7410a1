"""Commands that start a project or its Dagster UI."""

import shlex
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from stillframe.cli.session import Reply, project_of

app = typer.Typer()
PANEL = "Start"


@app.command(rich_help_panel=PANEL)
def demo(
    context: typer.Context,
    folder: Annotated[Path | None, typer.Argument(help="A new folder. By default stillframe-demo.")] = None,
) -> Reply:
    """Run the orders example end to end, through Dagster."""
    from stillframe.cli.demo import run_demo

    names = (Path("stillframe-demo" + (f"-{number}" if number > 1 else "")) for number in count(1))
    return run_demo(context.obj, folder or next(name for name in names if not name.exists()))


@app.command(rich_help_panel=PANEL)
def init(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    example: Annotated[str, typer.Option(metavar="NAME", help="Copy an example's files: orders.")],
) -> Reply:
    """Start a project.

    Example: stillframe init shop --example orders
    """
    from stillframe.starters import copy_example

    copy_example(example, folder)
    lines = [
        f"Created {folder}. Nothing is ingested yet. Next:",
        f"  cd {shlex.quote(str(folder))}",
        "  stillframe ingest inbox",
    ]
    return Reply({"project": str(folder)}, lines)


@app.command(rich_help_panel=PANEL)
def dev(
    context: typer.Context, port: Annotated[int, typer.Option(min=1, max=65535, help="The UI's port.")] = 3000
) -> None:
    """Run Dagster's UI, schedule and sensor for this project, on this machine only."""
    from pipelines.local import run_ui

    run_ui(project_of(context), port)
