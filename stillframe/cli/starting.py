"""Commands that start a project or its Dagster UI."""

import shlex
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from snapshot_builder.spec.errors import counted
from snapshot_builder.spec.model import quote
from stillframe.cli.session import Reply, project_of

app = typer.Typer()
PANEL = "Start"
_HEADINGS = {
    "left_out": "Left out",
    "renamed": "Renamed",
    "not_declared": "Not declared",
    "inferred": "Inferred",
    "guessed": "Perhaps references",
    "read_as": "Types to know about",
}
_MOST_LISTED = 12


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
    example: Annotated[
        str | None, typer.Option(metavar="NAME", help="Copy an example's files: orders.")
    ] = None,
    database: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="DATABASE", help="Draft it from a SQLite file or a postgresql:// URL."
        ),
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Leave out a TABLE or TABLE.COLUMN; * stands for any text."),
    ] = None,
    time_zone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="The draft's business time zone. By default UTC.")
    ] = None,
) -> Reply:
    """Start a project from an example or a database.

    Example: stillframe init shop --example orders

    Example: stillframe init shop --from shop.sqlite --exclude "*.email"
    """
    if database is not None and example is None:
        return _init_from_database(folder, database, exclude or [], time_zone or "UTC")
    if example is None or database is not None or exclude or time_zone:
        raise typer.BadParameter("Give --example NAME alone, or --from DATABASE and its options.")
    from stillframe.starters import copy_example

    copy_example(example, folder)
    lines = [
        f"Created {folder}. Nothing is ingested yet. Next:",
        f"  cd {shlex.quote(str(folder))}",
        "  stillframe ingest inbox",
    ]
    return Reply({"project": str(folder)}, lines)


def _init_from_database(folder: Path, database: str, exclude: list[str], time_zone: str) -> Reply:
    from stillframe.from_database import start_from_database

    manifest, findings = start_from_database(folder, database, exclude=exclude, time_zone=time_zone)
    rows, lines = manifest.row_counts, []
    for kind, heading in _HEADINGS.items():
        listed = [
            f"  {each.table}{'' if each.column is None else '.' + each.column}: {each.message}"
            for each in findings
            if each.kind == kind
        ]
        if kind != "left_out" and len(listed) > _MOST_LISTED:
            listed[_MOST_LISTED:] = [
                f"  And {len(listed) - _MOST_LISTED:,} more, as comments in dataset.yaml."
            ]
        lines += [heading, *listed] if listed else []
    first_query = f"SELECT count(*) FROM {quote(next(iter(rows)))}"
    lines += [
        f"Published {manifest.snapshot}: {counted(len(rows), 'table')}, {counted(sum(rows.values()), 'row')}.",
        f"Created {folder}. Read its dataset.yaml, or query it now:",
        f"  cd {shlex.quote(str(folder))}",
        f"  stillframe query {shlex.quote(first_query)} --as owner",
    ]
    data = {
        "project": str(folder),
        "snapshot": manifest.snapshot,
        "cutoff": manifest.cutoff_utc,
        "rows": rows,
        "findings": [finding.model_dump() for finding in findings],
    }
    return Reply(data, lines)


@app.command(rich_help_panel=PANEL)
def dev(
    context: typer.Context, port: Annotated[int, typer.Option(min=1, max=65535, help="The UI's port.")] = 3000
) -> None:
    """Run Dagster's UI, schedule and sensor for this project, on this machine only."""
    from pipelines.local import run_ui

    run_ui(project_of(context), port)
