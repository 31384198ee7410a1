"""Commands for auditors: snapshots, the audit log and replay."""

from itertools import islice
from typing import Annotated

import typer

from snapshot_builder.spec.errors import Outcome, counted
from stillframe.cli import snapshots
from stillframe.cli.changes import explanation_lines
from stillframe.cli.display import facts, result_reply, table
from stillframe.cli.querying import User
from stillframe.cli.session import Reply, project_of

PANEL = "Review"
app = typer.Typer()
audit = typer.Typer(help="List and verify the audit log.")
app.add_typer(snapshots.app, name="snapshots", rich_help_panel=PANEL)
app.add_typer(audit, name="audit", rich_help_panel=PANEL)
_LONGEST_SQL_SHOWN = 60


@app.command(rich_help_panel=PANEL)
def replay(
    context: typer.Context,
    query_id: Annotated[str, typer.Argument(help="From a result or the audit log.")],
    user: User,
    snapshot: Annotated[str | None, typer.Option(metavar="NAME", help="Run it on this one instead.")] = None,
) -> Reply:
    """Run a past request again on its snapshot, and say whether the rows match."""
    result = project_of(context).replay(query_id, user=user, snapshot=snapshot)
    reply = result_reply(result, as_json=context.obj.as_json)
    reply.passed = result.matches
    if not result.error:
        reply.lines += [
            "",
            f"The rows {'match' if result.matches else 'DO NOT MATCH'} those recorded for {query_id}.",
        ]
    return reply


@app.command(rich_help_panel=PANEL)
def why(
    context: typer.Context,
    query_id: Annotated[str, typer.Argument(help="From a result or the audit log.")],
    user: User,
    snapshot: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="By default, the newest version of the answer's cutoff."),
    ] = None,
    limit: Annotated[
        int, typer.Option(min=0, max=1000, metavar="N", help="The most rows to show of each kind.")
    ] = 20,
) -> Reply:
    """Show how a past answer differs on a newer snapshot, and the causes of each row."""
    found = project_of(context).why(query_id, user=user, snapshot=snapshot, limit=limit)
    return Reply(found.model_dump(mode="json"), [] if found.error else list(explanation_lines(found)))


@audit.command("list")
def list_records(
    context: typer.Context,
    user: User,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="The most records to show.")] = 1000,
) -> Reply:
    """List a user's requests or, for an auditor, all within their grant; newest first."""
    from snapshot_builder.spec.time import utc_text

    records = list(islice(project_of(context).audit_records(user=user), limit + 1))
    shown, more = records[:limit], len(records) > limit
    rows = [
        [
            utc_text(r.at),
            r.query_id,
            r.user,
            r.outcome,
            r.row_count,
            r.snapshot or "-",
            _gist(
                r.kind,
                "(words withheld)" if r.words_withheld else r.question or r.report or r.sql or r.comment,
            ),
        ]
        for r in shown
    ]
    lines = table(["at", "query id", "user", "outcome", "rows", "snapshot", "request"], rows)
    return Reply(
        {"records": [record.as_json() for record in shown], "more": more},
        lines + (["There are older records. Raise --limit to see them."] if more else []),
    )


def _gist(kind: str, text: str | None) -> str:
    words = " ".join(f"{kind} {(text or '')[:1000]}".split())
    return words if len(words) <= _LONGEST_SQL_SHOWN else f"{words[:_LONGEST_SQL_SHOWN]}..."


@audit.command("verify")
def verify_records(
    context: typer.Context,
    head: Annotated[
        str | None, typer.Option(metavar="DIGEST", help="A head that an earlier verify printed.")
    ] = None,
) -> Reply:
    """Find edited or removed records, and a journal that has lost its end. Print a head to keep elsewhere."""
    found = project_of(context).audit.verify(head)
    data = found.model_dump(mode="json", exclude={"lost_tips"})
    if found.problems:
        message = "\n".join(problem.message for problem in found.problems[:20])
        return Reply.failed(Outcome.MISSING_DATA, "audit_damaged", message, data)
    sound = f"{counted(found.records, 'record')} in {counted(found.chains, 'chain')}, all sound"
    advice = "Keep the head elsewhere. Given to --head later, it also shows a removed tail."
    return Reply(data, [*facts([("Audit log", sound), ("Head", found.head)]), "", advice])


@audit.command("send")
def send_records(context: typer.Context) -> Reply:
    """Send the bucket every record on this machine that it lacks, as after a restore or a move."""
    sent = project_of(context).audit.send()
    return Reply(
        {"sent_bytes": sent}, [f"Sent {counted(sent, 'byte')}. The bucket has all that this machine has."]
    )
