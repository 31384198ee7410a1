"""Commands that bring data in and publish it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from snapshot_builder.spec.errors import Outcome, Rejected, StillframeError, counted, listing
from stillframe.cli.closures import closure_lines
from stillframe.cli.policy import absence_lines, denial_lines
from stillframe.cli.session import Reply, project_of

if TYPE_CHECKING:
    from snapshot_builder.build.backfill import Attempt, Progress
    from snapshot_builder.build.publish import Built
    from stillframe.project import Project

app = typer.Typer()
PANEL = "Build"
_OBSTACLES = {
    "unsupported": "Cannot be built again, because the sources are no longer complete up to the cutoff: {}. "
    "Deliver what is missing, or run: stillframe snapshots withdraw NAME --reason R",
    "rejected_file": "May lack the events of a refused file: {}. Ingest a corrected file, or dismiss it.",
    "withdrawn": "Not brought up to date, because a new version would repeat the one that was withdrawn: {}. Correct "
    "the data or the contract first. To publish those rows after all, give --cutoff.",
}
Source = Annotated[str | None, typer.Option(metavar="NAME", help="The source, if the contract has several.")]


@app.command(rich_help_panel=PANEL)
def check(context: typer.Context) -> Reply:
    """Check the contract, its SQL, the policy, the reports and the store, and list the snapshots that edits close."""
    from stillframe.checkup import check_project

    checkup = check_project(project_of(context))
    whole = listing(checkup.rebuilt_whole, 20)
    closed, closing = closure_lines(project_of(context))
    data = checkup.model_dump() | {"closed": closed}
    if checkup.denied_users:
        causes = "\n".join(denial_lines(checkup.denied_users))
        data = Reply.failed(Outcome.INVALID, "bad_user", causes, data).data
    return Reply(
        data,
        [
            f"{'Otherwise sound' if checkup.denied_users else 'Sound'}: "
            f"{counted(len(checkup.tables), 'table')}, {counted(len(checkup.rules), 'check')}, "
            f"{counted(len(checkup.users), 'user')}, {counted(len(checkup.reports), 'report')}.",
            f"Run whole on every build: {whole}."
            if whole
            else "Every table and check runs entity by entity.",
            f"The kernel confines the sandbox (Landlock ABI {checkup.landlock_abi})."
            if checkup.landlock_abi
            else "This system has no Landlock, so the kernel does not confine the sandbox.",
            *(
                f"The report {name} is refused for a user who sees every row: {reason}"
                for name, reason in checkup.stopped_reports.items()
            ),
            *closing,
            *(
                f"These are different users, each with only their own rows: {listing(map(ascii, names))}."
                for names in checkup.alike_users[:20]
            ),
            *absence_lines(checkup.absent_values),
        ],
    )


@app.command(rich_help_panel=PANEL)
def ingest(
    context: typer.Context,
    files: Annotated[list[str] | None, typer.Argument(help="Files, folders, patterns or a database.")] = None,
    complete_through: Annotated[
        str | None, typer.Option(metavar="TIME", help="As --as-of, but a dump keeps the date in its name.")
    ] = None,
    as_of: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help="The data is as of this time, or `now`: all events before it, or a dump then.",
        ),
    ] = None,
    covers: Annotated[
        str | None,
        typer.Option(metavar="FIRST..LAST", help="The days of the calendar that the files deliver."),
    ] = None,
    source: Source = None,
    replaces: Annotated[
        list[str] | None,
        typer.Option(metavar="DELIVERY", help="The files take the place of this name or id."),
    ] = None,
    reread: Annotated[
        bool, typer.Option("--reread", help="Accept how today's contract reads the stored deliveries.")
    ] = False,
    adds: Annotated[
        bool, typer.Option("--adds", help="The files are further rows, or further parts of a dump.")
    ] = False,
    allow_empty: Annotated[
        bool, typer.Option("--allow-empty", help="Confirm a dump in which a table has lost all its rows.")
    ] = False,
    allow_unended: Annotated[
        bool, typer.Option("--allow-unended", help="Confirm a file whose last line has no line break.")
    ] = False,
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Why, for any of the options that decide something.")
    ] = None,
    then_build: Annotated[
        str | None, typer.Option("--build", metavar="TIME", help="Then build this cutoff, or `latest`.")
    ] = None,
) -> Reply:
    """Validate files and add their events to the log. A file counts whole or not at all.

    Example: stillframe ingest inbox/events.csv
    """
    if not (files or complete_through or as_of or reread):
        raise typer.BadParameter("name files to ingest, or give --as-of or --reread.")
    try:
        with progress_bar("Validating", shown=sys.stderr.isatty() and not context.obj.as_json) as progress:
            receipts = project_of(context).ingest(
                *files or (),
                source=source,
                complete_through=complete_through,
                as_of=as_of,
                replaces=replaces,
                reread=reread,
                adds=adds,
                allow_empty=allow_empty,
                allow_unended=allow_unended,
                covers=covers,
                reason=reason,
                progress=progress,
            )
    except Rejected as error:
        reply = Reply.of_error(error)
        reply.lines = [
            each["message"] for each in error.details.get("files", ()) if each["status"] != "rejected"
        ]
        return reply
    is_stated = not files or any(r.status in ("accepted", "duplicate") and not r.as_of for r in receipts)
    stated = [
        f"Recorded as complete through {through}."
        for through in [complete_through or as_of]
        if through and is_stated
    ]
    stated += ["Today's contract changes no stored value."] if reread and not receipts else []
    reply = Reply({"files": [r.model_dump() for r in receipts]}, [r.message for r in receipts] + stated)
    if then_build is None:
        dumps = [r for r in receipts[-1:] if r.as_of and r.status != "retracted"]
        reply.lines += [f"Next: stillframe build --cutoff {r.as_of}" for r in dumps]
        return reply
    try:
        built = build(context, cutoff=then_build)
    except StillframeError as error:
        built = Reply.of_error(error)
    return Reply(reply.data | built.data, reply.lines + built.lines)


@contextmanager
def progress_bar(label: str, *, shown: bool) -> Iterator[Callable[[int, int], None] | None]:
    if not shown:
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, advance=done, total=total)


@app.command(rich_help_panel=PANEL)
def build(
    context: typer.Context,
    cutoff: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="An exact time, a date for that day's cutoff, or `latest`."),
    ] = None,
    cutoffs: Annotated[
        str | None, typer.Option(metavar="FIRST..LAST", help="Backfill the cutoffs of these local dates.")
    ] = None,
    every: Annotated[
        str | None, typer.Option(metavar="day|week|month", help="The step from FIRST. By default a day.")
    ] = None,
    stale: Annotated[
        bool, typer.Option("--stale", help="Rebuild only the cutoffs that late data affects.")
    ] = False,
    outdated: Annotated[bool, typer.Option("--outdated", help="The same as no option.")] = False,
) -> Reply:
    """Publish a snapshot of the events strictly before a cutoff.

    With no option, bring every published cutoff up to date, whether its data or the contract has changed.

    A backfill that was stopped goes on when it is run again.

    Example: stillframe build --cutoff 2026-09-08T01:00:00Z
    """
    if sum([stale or outdated, cutoff is not None, cutoffs is not None]) > 1:
        raise typer.BadParameter("give either --cutoff TIME, --cutoffs FIRST..LAST or --stale.")
    if every is not None and cutoffs is None:
        raise typer.BadParameter("--every needs --cutoffs FIRST..LAST.")
    project, data_only = project_of(context), stale and not outdated
    if cutoff is not None:
        built = project.build(cutoff)
        data, lines = _summary(built), list(_lines(project, built))
    elif cutoffs is not None:
        with _reporting(context) as progress:
            every_one = project.backfill(cutoffs, every=every, progress=progress)
        data, new = {"snapshots": list(map(_summary, every_one))}, sum(each.new for each in every_one)
        kept = f", {len(every_one) - new:,} up to date already" if new < len(every_one) else ""
        lines = [f"{counted(len(every_one), 'cutoff')}: {new:,} published{kept}."]
    else:
        with _reporting(context) as progress:
            rebuilt = project.build_stale(outdated=not data_only, progress=progress)
        data, lines = {"snapshots": list(map(_summary, rebuilt))}, []
        if not (stale or outdated or project.snapshots.published()):
            raise typer.BadParameter("nothing is published yet. Give --cutoff TIME, or --cutoff latest.")
        left = project.snapshots.left_behind(project.contract())
        data["left_behind"] = left
        lines += [_OBSTACLES[why].format(listing(names)) for why, names in left.items()]
        if not (rebuilt or lines):
            lines = ["No cutoff has late data." if data_only else "No published cutoff needs a new version."]
    if data_only and (older := project.snapshots.stale_cutoffs(project.contract())):
        lines.append(
            f"Built with an earlier contract: {counted(len(older), 'cutoff')}. To rebuild, run: stillframe build"
        )
    closed, closing = closure_lines(project)
    return Reply(data | {"closed": closed}, lines + closing)


@contextmanager
def _reporting(context: typer.Context) -> Iterator["Progress"]:
    """Print each snapshot as it is published, so that a pass which is stopped has said how far it came."""
    told: set[str] = set()
    with progress_bar("Building", shown=sys.stderr.isatty() and not context.obj.as_json) as advance:

        def progress(attempt: "Attempt", total: int) -> None:
            if not isinstance(attempt.result, StillframeError) and attempt.result.new:
                lines = [line for line in _lines(project_of(context), attempt.result) if line not in told]
                told.update(lines)
                context.obj.say(*lines)
            if advance:
                advance(1, total)

        yield progress


def _summary(built: "Built") -> dict[str, Any]:
    named = built.manifest.model_dump(mode="json", include={"snapshot", "cutoff", "completeness", "lapsed"})
    unknown = {"not_known": names} if (names := built.manifest.unknown.names()) else {}
    return {**named, "rows": built.manifest.row_counts, "new": built.new, **unknown}


def _reconstruction(built: "Built") -> Iterator[str]:
    yield from built.manifest.reconstruction
    unknown = built.manifest.unknown
    if names := unknown.names():
        yield f"Not known for that time: {listing(names)}. A query that reads one says what to declare."
    if unknown.scopes:
        yield f"Closed to limited grants, as their scope is not known for that time: {listing(unknown.scopes)}."
    rules = [each.rule for each in built.rules if not each.ran and "." not in each.rule]
    if rules:
        yield f"Rules that read these, and did not run: {listing(rules)}."


def _lines(project: "Project", built: "Built") -> Iterator[str]:
    from snapshot_builder.spec.lapses import lapse_messages

    summary = _summary(built)
    rows = listing(f"{name} {count:,}" for name, count in summary["rows"].items())
    verb = "Published" if built.new else "Nothing changed since"
    yield f"{verb} {summary['snapshot']} (cutoff {summary['cutoff']}). Rows: {rows}."
    yield from _reconstruction(built)
    yield from lapse_messages(project.store.contract(built.manifest.contract), built.manifest.lapsed)
    yield from (f"  Offending rows: {each.offending_rows}" for each in built.rules if each.offending_rows)
