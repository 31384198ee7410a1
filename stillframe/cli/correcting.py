"""Commands that correct the event log."""

from typing import Annotated

import typer

from snapshot_builder.spec.errors import counted, listing
from stillframe.cli.building import Source
from stillframe.cli.querying import pairs_of
from stillframe.cli.session import Reply, project_of

app = typer.Typer()
PANEL = "Correct"
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why. It is kept in the journal, with your name.")]


def _done(context: typer.Context, sentence: str) -> Reply:
    from snapshot_builder.spec.time import utc_text

    stale = list(map(utc_text, project_of(context).snapshots.stale_cutoffs()))
    advice = [f"{counted(len(stale), 'published cutoff')} should be rebuilt: stillframe build"]
    return Reply({"stale_cutoffs": stale}, [sentence, *(advice if stale else ())])


@app.command(rich_help_panel=PANEL)
def dismiss(
    context: typer.Context,
    file: Annotated[str, typer.Argument(help="A refused file's name or id.")],
    reason: Reason,
) -> Reply:
    """Stop waiting for the events of a refused file.

    Example: stillframe dismiss bad.csv --reason "a test export"
    """
    project_of(context).dismiss(file, reason=reason)
    return _done(context, f"Dismissed {file}. It blocks no cutoff now.")


@app.command(rich_help_panel=PANEL)
def retract(
    context: typer.Context,
    reason: Reason,
    event_id: Annotated[
        str | None,
        typer.Argument(help="The id of a wrong event or, in a source that appends, DELIVERY:LINE."),
    ] = None,
    delivery: Annotated[
        str | None, typer.Option(metavar="FILE", help="A whole delivery's name or id.")
    ] = None,
    source: Source = None,
    undo: Annotated[bool, typer.Option("--undo", help="Let a retracted event count again.")] = False,
    form: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="With --undo: which of an id's retracted forms, from 1. By default the last."
        ),
    ] = None,
) -> Reply:
    """Take back a wrong event or delivery. Published snapshots stay as they are.

    Example: stillframe retract E010 --reason "keyed in twice"
    """
    if (event_id is None) == (delivery is None) or ((undo or form) and delivery):
        raise typer.BadParameter("give either an event's id or --delivery FILE.")
    if event_id is not None:
        project_of(context).retract(event_id, reason=reason, source=source, undo=undo, form=form)
    else:
        project_of(context).retract_delivery(str(delivery), reason=reason)
    return _done(context, f"{event_id} counts again." if undo else f"Retracted {event_id or delivery}.")


@app.command(rich_help_panel=PANEL)
def waive(
    context: typer.Context,
    rule: Annotated[str, typer.Argument(help="One of the contract's rules.")],
    key: Annotated[list[str], typer.Argument(help="The row's key, as COLUMN=VALUE for each of its columns.")],
    reason: Reason,
) -> Reply:
    """Publish a true row although it breaks a business rule, for as long as its offending values stay the same.

    Example: stillframe waive shipped_within_ordered tenant_id=T1 order_id=O104 line_id=1 --reason "a gift"
    """
    rows = project_of(context).waive(
        rule, {name: values[-1] for name, values in pairs_of("KEY", key).items()}, reason=reason
    )
    values = listing((" ".join(f"{name}={value}" for name, value in row.items()) for row in rows), 3)
    reply = _done(context, f"Waived {rule} for {' '.join(key)}{f', as long as {values}' if values else ''}.")
    return Reply(reply.data | {"values": rows}, reply.lines)


@app.command(rich_help_panel=PANEL)
def declare_empty(
    context: typer.Context,
    days: Annotated[str, typer.Argument(help="A local date, or FIRST..LAST.")],
    reason: Reason,
    source: Source = None,
) -> Reply:
    """State that nothing happened on days that a source's calendar expects.

    Example: stillframe declare-empty 2026-10-01..2026-10-03 --reason "closed for the holiday"
    """
    project_of(context).declare_empty(days, reason=reason, source=source)
    return _done(context, f"Declared {days} empty.")


@app.command(rich_help_panel=PANEL)
def recover(context: typer.Context, reason: Reason) -> Reply:
    """Go on after a restore from an older backup. What was lost is recorded, and its names are never used again.

    Example: stillframe recover --reason "restored from last night's backup"
    """
    loss = project_of(context).recover(reason=reason)
    lines = ["Recorded the loss."]
    if loss.journal_marks:
        lines += [
            f"Not used again: {listing(loss.names, 20) or 'no name'}.",
            "Deliver the files and repeat the corrections that came after the backup, then run: stillframe build",
        ]
    return Reply({"lost_names": loss.names, "lost_audit_tips": loss.audit_tips}, lines)
