"""The command that erases personal values."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from snapshot_builder.spec.errors import counted, listing
from snapshot_builder.spec.yaml_file import read_text
from stillframe.cli.building import progress_bar
from stillframe.cli.correcting import PANEL, Reason
from stillframe.cli.session import Reply, project_of

if TYPE_CHECKING:
    from stillframe.erasure.receipt import ErasureReceipt

app = typer.Typer()


@app.command(rich_help_panel=PANEL)
def erase(
    context: typer.Context,
    reason: Reason,
    subject: Annotated[str | None, typer.Argument(help="One of the contract's `subjects`.")] = None,
    ids: Annotated[list[str] | None, typer.Argument(help="The ids of the people.")] = None,
    ids_from: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Further ids, one on each line.")
    ] = None,
    field: Annotated[
        str | None,
        typer.Option(
            metavar="SOURCE.FIELD", help="In place of people: a field that is now masked or dropped."
        ),
    ] = None,
    apply: Annotated[
        bool, typer.Option("--apply", help="Erase. Without it, only say what would change.")
    ] = False,
) -> Reply:
    """Erase people's personal values from all that the project holds. This cannot be undone.

    Example: stillframe erase customer C17 --reason "request 2026-114" --apply
    """
    lines = read_text(ids_from, "bad_request").splitlines() if ids_from else []
    with progress_bar("Folding", shown=sys.stderr.isatty() and not context.obj.as_json) as progress:
        receipt = project_of(context).erase(
            subject,
            ids or (),
            filter(None, map(str.strip, lines)),
            reason=reason,
            apply=apply,
            field=field,
            progress=progress,
        )
    return Reply(receipt.model_dump(), _lines(receipt))


def _lines(receipt: "ErasureReceipt") -> list[str]:
    whom = receipt.field or counted(receipt.ids, f"{receipt.subject} id")
    lines = ["Ended an erasure that had been stopped."] if receipt.resumed else []
    if receipt.applied and not receipt.entry:
        lines.append(f"Nothing is left to erase of {whom}.")
    else:
        values = (f"{name} ({count:,})" for name, count in receipt.values.items())
        lines += [
            f"Erased {whom}, in journal entry {receipt.entry}."
            if receipt.applied
            else f"Would erase {whom}.",
            f"  Values: {listing(values) or 'none'}",
            f"  Files rewritten: {listing(receipt.deliveries) or 'none'}",
            f"  Snapshots folded again: {listing(receipt.snapshots, 3) or 'none'}",
            f"  Blanked in: {counted(receipt.audit_records, 'audit record')}, "
            f"{receipt.journal_entries:,} of the journal's entries",
            "  Cleared: extracts, embeddings and the files of offending rows",
        ]
    if receipt.not_found:
        lines.append(
            f"No stored row names {listing(map(repr, receipt.not_found))}, so nothing of theirs is erased."
        )
    lines += ["Beyond Stillframe's reach:", *(f"  {each}" for each in receipt.beyond_reach)]
    return lines if receipt.applied else [*lines, "Nothing was changed. To erase for good, add --apply."]
