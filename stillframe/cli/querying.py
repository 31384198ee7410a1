"""Commands that ask for data."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stillframe.cli.display import result_reply, table
from stillframe.cli.session import Reply, project_of

if TYPE_CHECKING:
    from query_runtime.results import Result

app = typer.Typer()
PANEL = "Ask"

User = Annotated[str, typer.Option("--as", metavar="USER", help="A user of policy.yaml.")]
Snapshot = Annotated[str | None, typer.Option(metavar="NAME", help="A snapshot. By default the newest.")]
Cutoff = Annotated[str | None, typer.Option(metavar="TIME", help="A snapshot's exact cutoff, or its date.")]
Cutoffs = Annotated[
    str | None, typer.Option(metavar="FIRST..LAST", help="A series over these dates' cutoffs.")
]
Every = Annotated[str | None, typer.Option(metavar="day|week|month", help="The step of --cutoffs.")]
Attach = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=CUTOFF", help="Also read that cutoff's or snapshot's tables, as NAME.TABLE."),
]
KnownAt = Annotated[str | None, typer.Option(metavar="TIME", help="Use the version that was current then.")]
Window = Annotated[
    str | None,
    typer.Option(metavar="FIRST..LAST", help="Local dates, both included, or last-month and its like."),
]
Param = Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="The value of :NAME.")]
Narrow = Annotated[
    list[str] | None,
    typer.Option(metavar="DIMENSION=VALUE", help="Use part of the grant. Repeat it for more values."),
]
Allow = Annotated[list[str] | None, typer.Option(metavar="RULE", help="Override a wrong-answer rule.")]
Timeout = Annotated[float | None, typer.Option(metavar="SECONDS", help="Lower the time limit.")]
MaxRows = Annotated[int | None, typer.Option(metavar="N", help="Lower the row limit.")]
Explain = Annotated[bool, typer.Option("--explain", help="Show the query plan in place of rows.")]
Out = Annotated[Path | None, typer.Option(metavar="FILE", help="Write all rows to a .csv or .parquet file.")]


def pairs_of(option: str, items: list[str] | None) -> dict[str, list[str]]:
    pairs: dict[str, list[str]] = {}
    for item in items or ():
        name, equals, value = item.partition("=")
        if not equals or not name:
            raise typer.BadParameter(f"write NAME=VALUE, not {item!r}.", param_hint=option)
        pairs.setdefault(name.strip().removeprefix(":"), []).append(value)
    return pairs


def _single_values(option: str, items: list[str] | None) -> dict[str, str]:
    pairs = pairs_of(option, items)
    for name, values in pairs.items():
        if len(values) > 1:
            raise typer.BadParameter(f"{name} is given twice, and it has one value.", param_hint=option)
    return {name: value for name, (value,) in pairs.items()}


def request_options(context: typer.Context) -> dict[str, Any]:
    from query_runtime.request import UntypedText

    given = context.params
    plain = ("user", "snapshot", "cutoff", "known_at", "window", "allow", "timeout", "max_rows", "explain")
    return {
        **{name: given[name] for name in plain},
        "params": {
            name: UntypedText(value) for name, value in _single_values("--param", given["param"]).items()
        },
        **{name: given[name] for name in ("cutoffs", "every") if name in given},
        **({"attach": _single_values("--attach", given["attach"])} if given.get("attach") else {}),
        "narrow": pairs_of("--narrow", given["narrow"]),
    }


def _answer(context: typer.Context, ask: Callable[..., "Result"], out: Path | None) -> Reply:
    result = ask(**request_options(context), **({"out": out} if out else {}))
    return result_reply(result, as_json=context.obj.as_json, written_to=out)


# SQL may start with a -- comment, which is no option.
@app.command(rich_help_panel=PANEL, context_settings={"ignore_unknown_options": True})
def query(
    context: typer.Context,
    sql: Annotated[str, typer.Argument(help="One SQLite SELECT.")],
    user: User,
    snapshot: Snapshot = None,
    cutoff: Cutoff = None,
    cutoffs: Cutoffs = None,
    every: Every = None,
    attach: Attach = None,
    known_at: KnownAt = None,
    window: Window = None,
    param: Param = None,
    narrow: Narrow = None,
    allow: Allow = None,
    timeout: Timeout = None,
    max_rows: MaxRows = None,
    explain: Explain = False,
    out: Out = None,
) -> Reply:
    """Run SQL on what a user may see.

    Example: stillframe query "SELECT status, count(*) FROM orders GROUP BY 1" --as support-t1
    """
    project = project_of(context)
    return _answer(context, partial(project.export if out else project.query, sql), out)


@app.command(rich_help_panel=PANEL)
def report(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="A file in reports/, without its ending.")],
    user: User,
    snapshot: Snapshot = None,
    cutoff: Cutoff = None,
    cutoffs: Cutoffs = None,
    every: Every = None,
    known_at: KnownAt = None,
    window: Window = None,
    param: Param = None,
    narrow: Narrow = None,
    allow: Allow = None,
    timeout: Timeout = None,
    max_rows: MaxRows = None,
    explain: Explain = False,
    out: Out = None,
) -> Reply:
    """Run an approved report.

    Example: stillframe report pending_shipments --as support-t1 --window 2026-09-01..2026-09-07
    """
    project = project_of(context)
    return _answer(context, partial(project.export_report if out else project.report, name), out)


@app.command(rich_help_panel=PANEL)
def reports(context: typer.Context) -> Reply:
    """List the reports and their parameters."""
    files = project_of(context).files
    found = {name: files.report(name) for name in files.report_names()}
    rows = [
        [
            name,
            each.title,
            ", ".join(f"{key} ({value.type})" for key, value in each.parameters.items()) or "-",
        ]
        for name, each in found.items()
    ]
    listed = [{"name": name, **each.model_dump(mode="json")} for name, each in found.items()]
    return Reply({"reports": listed}, table(["report", "title", "parameters"], rows))


@app.command(rich_help_panel=PANEL)
def extract(
    context: typer.Context,
    user: User,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The SQLite file to write.")],
    snapshot: Snapshot = None,
    cutoff: Cutoff = None,
    known_at: KnownAt = None,
    narrow: Narrow = None,
) -> Reply:
    """Write every row and column that a user may see to a read-only SQLite file.

    Example: stillframe extract --as support-t1 --out support.sqlite
    """
    result = project_of(context).extract(
        user=user,
        out=out,
        snapshot=snapshot,
        cutoff=cutoff,
        known_at=known_at,
        narrow=pairs_of("--narrow", narrow),
    )
    reply = result_reply(result, as_json=context.obj.as_json)
    if not result.error:
        reply.lines[:0] = [f"Wrote {out} ({result.size_bytes:,} bytes).", ""]
    return reply
