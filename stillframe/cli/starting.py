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
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    example: Annotated[
        str | None, typer.Option(metavar="NAME", help="Copy an example's files: orders.")
    ] = None,
    origin: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="PATH",
            help="Draft it from a data file, a folder of them, a SQLite file or a postgresql:// URL.",
        ),
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN", help="Leave out a file, TABLE or TABLE.COLUMN; * stands for any text."
        ),
    ] = None,
    time_zone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="The business time zone. By default UTC.")
    ] = None,
    as_of: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="When the data was exported. By default, when its files were written."
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="Say what the files cannot, such as dates=day-first."
        ),
    ] = None,
) -> Reply:
    """Start a project from your own data, from an example, or as a skeleton to fill in.

    Example: stillframe init shop --from exports --time-zone Europe/London

    Example: stillframe init shop --from shop.sqlite --exclude "*.email"

    Example: stillframe init shop --example orders
    """
    if origin is not None and example is None:
        from stillframe.cli.drafts import Options, start

        return start(context.obj, folder, origin, Options(exclude or [], time_zone, as_of, settings or []))
    if origin is not None or exclude or as_of or settings or (example is not None and time_zone):
        raise typer.BadParameter("Give --example NAME alone, or --from PATH and its options.")
    from stillframe.starters import copy_example, write_skeleton

    if example is None:
        write_skeleton(folder, time_zone or "UTC")
        lines = [
            f"Created {folder}. Describe your data in its dataset.yaml, whose comments say how. Next:",
            f"  cd {shlex.quote(str(folder))}",
            "  stillframe check",
            "To have it drafted from files or a database instead, give init --from PATH.",
        ]
    else:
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
    from stillframe.dagster.local import run_ui

    run_ui(project_of(context), port)
