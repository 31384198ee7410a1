"""Commands about snapshots and their history."""

from typing import Annotated

import typer

from snapshot_builder.spec.errors import Outcome, counted, listing
from stillframe.cli.changes import MOST_LINES, cells, comparison_lines, step_lines, table_lines
from stillframe.cli.closures import closure_lines
from stillframe.cli.correcting import Reason
from stillframe.cli.display import facts, table
from stillframe.cli.session import Reply, project_of

app = typer.Typer(help="List, inspect, compare, verify, withdraw and prune snapshots.")
Name = Annotated[str, typer.Argument(help="A snapshot's name.")]


@app.command("list")
def list_snapshots(context: typer.Context) -> Reply:
    """List every cutoff and version."""
    from snapshot_builder.spec.time import exact_utc_text, utc_text
    from snapshot_builder.store.snapshots import state_of

    project = project_of(context)
    published, history = project.snapshots.published(), project.store.journal.history()
    listed = [
        {
            "snapshot": each.snapshot,
            "cutoff": utc_text(each.cutoff),
            "published_at": exact_utc_text(each.published_at),
            "state": state_of(project.store, history, each),
        }
        for each in published
    ]
    lines = table(["snapshot", "cutoff", "published", "state"], [list(each.values()) for each in listed])
    return Reply({"snapshots": listed}, lines if listed else ["No snapshot is published yet."])


@app.command()
def show(context: typer.Context, name: Name) -> Reply:
    """Show what went into a snapshot, which rules ran, and when it was published."""
    from snapshot_builder.spec.lapses import lapse_messages
    from snapshot_builder.spec.time import utc_text

    project = project_of(context)
    found = project.describe(name)
    manifest = found.manifest
    complete = (
        f"{source} through {utc_text(c.through)} ({c.basis})" for source, c in manifest.completeness.items()
    )
    summary = [
        ("Snapshot", f"{found.snapshot} ({found.state})"),
        ("Cutoff", found.cutoff),
        ("Published", f"{found.published_at} by {found.published_by}"),
        ("Complete", listing(complete)),
        *(("Reconstructed", each) for each in manifest.reconstruction),
        *(("Not known", listing(names, 40)) for names in [manifest.unknown.names()] if names),
        ("Rows", listing((f"{table} {rows:,}" for table, rows in found.rows.items()), 40)),
        ("Rules run", listing(found.rules, 40)),
        *(("Waived", f"{row.rule} for {cells(row.key)}") for row in manifest.waived[:MOST_LINES]),
        ("Contract", found.schema_version),
        ("Libraries", listing(f"{library} {version}" for library, version in manifest.libraries.items())),
        ("Manifest", found.manifest_sha256),
    ]
    lines = [
        *facts(summary),
        *lapse_messages(project.store.contract(manifest.contract), manifest.lapsed),
        *step_lines("Deliveries", found.deliveries),
        *step_lines("Corrections", found.corrections),
    ]
    return Reply(found.model_dump(mode="json"), lines)


@app.command()
def diff(
    context: typer.Context,
    before: Name,
    after: Name,
    only: Annotated[
        list[str] | None, typer.Option("--table", metavar="NAME", help="Compare only this table.")
    ] = None,
    limit: Annotated[
        int, typer.Option(min=0, max=10**7, metavar="N", help="The most rows to show per table.")
    ] = 100,
    user: Annotated[
        str | None, typer.Option("--as", metavar="USER", help="Only what this user may see.")
    ] = None,
) -> Reply:
    """Show the rows added, removed and changed from one snapshot to another, and why."""
    project = project_of(context)
    if user is None:
        found = project.diff(before, after, tables=only or (), limit=limit)
        lines = list(table_lines(found.tables)) or ["The rows are the same."]
        return Reply(
            found.model_dump(mode="json"), [*lines, *found.remarks, *step_lines("Causes", found.causes)]
        )
    if len(only or ()) > 1:
        raise typer.BadParameter("with --as, give one --table or none.")
    own = project.compare(before, after, user=user, table=only[0] if only else None, limit=limit)
    return Reply(own.model_dump(mode="json"), [] if own.error else comparison_lines(own))


@app.command()
def verify(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(help="One snapshot. By default the whole store.")] = None,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Also fold the events again and compare rows.")
    ] = False,
) -> Reply:
    """Check stored files against their digests."""
    project = project_of(context)
    found = project.verify(name, rebuild=rebuild)
    data = found.model_dump(mode="json")
    if found.problems:
        lines = [
            problem.message + (f" It affects: {listing(problem.snapshots)}." if problem.snapshots else "")
            for problem in found.problems[:MOST_LINES]
        ]
        return Reply.failed(Outcome.MISSING_DATA, "verify_failed", "\n".join(lines), data)
    if not found.journal_entries:
        return Reply(
            data, [f"The store at {project.store.storage.address} is empty. Is that the right address?"]
        )
    again = f" Folded again, {found.rebuilt:,} gave the same rows." if rebuild else ""
    return Reply(
        data,
        [
            f"Sound: the journal, {counted(found.files, 'file')} and {counted(found.snapshots, 'snapshot')}.{again}",
            *(["An erasure has not ended. Run its command again."] if found.erasure_unfinished else []),
        ],
    )


@app.command()
def prune(
    context: typer.Context,
    apply: Annotated[
        bool, typer.Option("--apply", help="Delete. Without this, only show what would go.")
    ] = False,
    keep_days: Annotated[int | None, typer.Option(min=0, metavar="N", help="Prune older cutoffs.")] = None,
    keep_cutoffs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Prune all but the newest N.")
    ] = None,
    keep_versions: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Keep N of each cutoff.")
    ] = None,
    keep_month_ends: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Keep the last N month ends, however old.")
    ] = None,
) -> Reply:
    """Free the files of snapshots beyond the retention, once each has been rebuilt to the same rows."""
    done = project_of(context).prune(
        apply=apply,
        keep_days=keep_days,
        keep_cutoffs=keep_cutoffs,
        keep_versions=keep_versions,
        keep_month_ends=keep_month_ends,
    )
    lines = [
        f"{'Pruned' if apply else 'Would prune'}: {listing(done.pruned, MOST_LINES) or 'no snapshot'}.",
        f"{'Freed' if apply else 'Would free'} {counted(done.files, 'file')} ({done.bytes:,} bytes), "
        f"keeping {counted(done.kept, 'snapshot')}.{'' if apply else ' Add --apply to do it.'}",
    ]
    lines += [f"Kept, because it could not be restored: {why}" for why in done.not_rebuildable.values()]
    return Reply(done.model_dump(mode="json"), lines, passed=not done.not_rebuildable)


@app.command()
def restore(context: typer.Context, name: Name) -> Reply:
    """Fold a pruned snapshot again, and check it against the digest of its rows."""
    restored = project_of(context).restore(name)
    return Reply(
        {"snapshot": name, "restored": restored},
        [f"Restored {name}." if restored else f"{name} is not pruned."],
    )


@app.command()
def withdraw(context: typer.Context, name: Name, reason: Reason) -> Reply:
    """Take a wrong snapshot out of use. Past answers still replay, and say so.

    Example: stillframe snapshots withdraw orders-20260908-shanghai-v2 --reason "built from a test file"
    """
    from snapshot_builder.store.snapshots import default_of

    project = project_of(context)
    is_new = project.withdraw(name, reason=reason)
    default = default_of(project.store, project.store.journal.history())
    return Reply(
        {"snapshot": name, "default": default and default.snapshot},
        [
            f"Withdrew {name}." if is_new else f"{name} is withdrawn already.",
            f"Requests get {default.snapshot} by default."
            if default
            else "No snapshot is left to be the default.",
        ],
    )


@app.command()
def reopen(
    context: typer.Context,
    name: Name,
    reason: Reason,
    only: Annotated[
        list[str] | None, typer.Option("--table", metavar="NAME", help="Reopen only this table.")
    ] = None,
) -> Reply:
    """Record that the contract's edits since a snapshot show no one more than today's contract would.

    This reopens the same tables of every snapshot that was built in the same way.

    Example: stillframe snapshots reopen orders-20260908-shanghai-v1 --reason "only a new column"
    """
    project = project_of(context)
    reopened = project.reopen(name, reason=reason, tables=only or ())
    lines = [f"Reopened {table}, although {listing(each.edits)}." for table, each in reopened.items()]
    closed, remaining = closure_lines(project)
    return Reply(
        {"reopened": list(reopened), "closed": closed}, [*(lines or [f"{name} is not closed."]), *remaining]
    )
