"""The command that shows what a model would be told."""

from typing import Annotated

import typer

from snapshot_builder.spec.errors import counted
from stillframe.cli.display import facts
from stillframe.cli.querying import PANEL, Cutoff, KnownAt, Narrow, Snapshot, User, pairs_of
from stillframe.cli.session import Reply, project_of

app = typer.Typer()


@app.command("context", rich_help_panel=PANEL)
def show_context(
    context: typer.Context,
    question: Annotated[str, typer.Argument(help="A question about the data.")],
    user: User,
    max_tables: Annotated[int | None, typer.Option(metavar="N", min=1, help="The most tables.")] = None,
    max_columns: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="The most columns, of all tables together.")
    ] = None,
    snapshot: Snapshot = None,
    cutoff: Cutoff = None,
    known_at: KnownAt = None,
    narrow: Narrow = None,
) -> Reply:
    """Show what a model would be told about the data for a question.

    Example: stillframe context "Which orders are incomplete?" --as support-t1
    """
    found = project_of(context).context(
        question,
        user=user,
        max_tables=max_tables,
        max_columns=max_columns,
        snapshot=snapshot,
        cutoff=cutoff,
        known_at=known_at,
        narrow=pairs_of("--narrow", narrow),
    )
    if found.error:
        return Reply(found.model_dump(mode="json"))
    size = (
        f"{counted(len(found.tables), 'table')}, {counted(sum(map(len, found.columns.values())), 'column')}, "
        f"{counted(len(found.text), 'character')}: {'all' if found.complete else 'part'} of what is granted"
    )
    notices = [("Notice", f"{notice.message} ({notice.code})") for notice in found.notices]
    about = facts(
        [("Shown", size), ("Snapshot", str(found.snapshot)), ("Cutoff", str(found.cutoff)), *notices]
    )
    return Reply(found.model_dump(mode="json"), [*found.text.split("\n"), "", *about])
