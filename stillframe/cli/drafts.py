"""`init --from`: its questions on a terminal, and its summary."""

import shlex
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import typer

from snapshot_builder.drafting.answers import Question
from snapshot_builder.ingest.databases.addresses import is_url, shown_address
from snapshot_builder.ingest.databases.selection import Remark
from snapshot_builder.spec.errors import Invalid, counted, listing
from snapshot_builder.spec.manifest import Manifest
from snapshot_builder.spec.model import quote
from stillframe.cli.session import Reply, Session, printable
from stillframe.from_database import start_from_database
from stillframe.from_files import start_from_files

# Each kind of finding that is printed, with the most lines for it. The others are only comments in the contract.
_HEADINGS = {"left_out": ("Left out", 12), "files": ("Files", 8), "not_declared": ("Not declared", 5)}
_START_BYTES = 2**18
_SQLITE_START = b"SQLite format 3\0"


class Options(NamedTuple):
    exclude: list[str]
    time_zone: str | None
    as_of: str | None
    settings: list[str]


def start(session: Session, folder: Path, origin: str, options: Options) -> Reply:
    exclude, time_zone, as_of, settings = options
    if not all("=" in each for each in settings):
        raise typer.BadParameter("Write --set KEY=VALUE, as in --set dates=day-first.")
    if _is_database(origin):
        if settings:
            raise typer.BadParameter("--set is for data files, and this is a database.")
        manifest, findings = start_from_database(
            folder, origin, exclude=exclude, time_zone=time_zone or "UTC", as_of=as_of
        )
        return _summary(folder, manifest, findings, [], [shown_address(origin), "--build", "latest"])
    started = start_from_files(
        folder,
        origin,
        exclude=exclude,
        time_zone=time_zone,
        as_of=as_of,
        settings={key: value for key, _, value in (each.partition("=") for each in settings)},
        ask=_ask
        if sys.stdin and sys.stdin.isatty() and sys.stderr.isatty() and not session.as_json
        else None,
    )
    is_assumed = started.as_of and not as_of
    dating = [
        "The files are taken to be as of then. If they were exported earlier, run init with --as-of TIME."
    ]
    return _summary(
        folder, started.manifest, started.findings, dating if is_assumed else [], [origin, *started.refresh]
    )


def _is_database(origin: str) -> bool:
    """A file that is neither named nor laid out as a table may be a damaged database."""
    path = Path(origin)
    is_named_so = path.suffix.lower() in (".sqlite", ".sqlite3", ".db")
    if is_url(origin) or not path.is_file():
        return is_url(origin) or (is_named_so and not path.is_dir())
    with path.open("rb") as stream:
        start = stream.read(_START_BYTES)
    has_no_rows = path.suffix.lower() in ("", ".txt") and len(start.splitlines()) < 2
    return is_named_so or start.startswith(_SQLITE_START) or has_no_rows


def _ask(question: Question) -> str:
    lines = [question.text, *(f"  {answer}: {meaning}" for answer, meaning in question.choices.items())]
    typer.echo("\n".join(map(printable, lines)), err=True)
    while True:
        try:
            answer = str(typer.prompt("Which", err=True)).strip()
            question.check(answer)
        except typer.Abort:
            raise Invalid(f"unclear_{question.key}", "There was no answer, so no project was made.") from None
        except Invalid as error:
            typer.echo(printable(error.message), err=True)
        else:
            return answer


def _summary(
    folder: Path, manifest: Manifest, findings: Sequence[Remark], dating: list[str], refresh: list[str]
) -> Reply:
    rows, command = manifest.row_counts, f"stillframe -p {shlex.quote(str(folder))}"
    largest = max(rows, key=rows.__getitem__)
    first_query = f"SELECT * FROM {quote(largest)} LIMIT 5"
    inferred = sum(each.kind == "inferred" for each in findings)
    unlisted = sum(each.kind not in _HEADINGS for each in findings) - inferred
    lines = [
        *_finding_lines(findings),
        f"Published {manifest.snapshot}: {counted(len(rows), 'table')}, {counted(sum(rows.values()), 'row')}.",
        f"  {listing((f'{name} {count:,}' for name, count in rows.items()), 12)}",
        *([f"  Inferred from names and values: {counted(inferred, 'reference')}."] if inferred else []),
        f"  The cutoff is {manifest.cutoff_utc}.",
        *(f"  {line}" for line in dating),
        f"Read {folder / 'dataset.yaml'}: its comments propose the next edits"
        + (f", and hold {counted(unlisted, 'more note')}." if unlisted else "."),
        f"Query:    {command} query {shlex.quote(first_query)} --as owner",
        f"Refresh:  {command} ingest {shlex.join(refresh)}",
    ]
    data = {
        "project": str(folder),
        "snapshot": manifest.snapshot,
        "cutoff": manifest.cutoff_utc,
        "rows": rows,
        "findings": [finding.model_dump() for finding in findings],
        "refresh": ["ingest", *refresh],
    }
    return Reply(data, lines)


def _finding_lines(findings: Sequence[Remark]) -> Iterator[str]:
    for kind, (heading, most) in _HEADINGS.items():
        subjects: dict[str, list[str]] = {}
        for each in (each for each in findings if each.kind == kind):
            subject = each.table if each.column is None else f"{each.table}.{each.column}"
            subjects.setdefault(each.message, []).append(subject)
        lines = [f"  {listing(own, 20)}: {message}" for message, own in subjects.items()]
        if lines[most + 1 :]:
            lines[most:] = [f"  And {len(lines) - most:,} more, as comments in dataset.yaml."]
        yield from [heading, *lines] if lines else []
