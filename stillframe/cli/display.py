"""Results and tables as lines of text. No value is ever wrapped or shortened."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len

from snapshot_builder.spec.errors import Outcome, counted, listing
from stillframe.cli.session import Reply, printable

if TYPE_CHECKING:
    from query_runtime.results import Result

_WIDTH = 100


def table(headers: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[str]:
    cells = [list(map(printable, headers)), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    numeric = [any(isinstance(row[at], int | float | Decimal) for row in rows) for at in range(len(headers))]

    def line(row: Sequence[str]) -> str:
        padded = (
            " " * (width - cell_len(cell)) + cell if right else cell + " " * (width - cell_len(cell))
            for cell, width, right in zip(row, widths, numeric, strict=True)
        )
        return "  ".join(padded).rstrip()

    return [line(cells[0]), line(["-" * width for width in widths]), *map(line, cells[1:])]


def _cell(value: Any) -> str:
    if isinstance(value, bytes):
        return f"x'{value.hex()}'"
    if isinstance(value, Decimal):
        return f"{value:f}"
    # Quotes tell these texts from NULL and from each other.
    if isinstance(value, str) and (value in ("", "NULL") or value != value.strip(" ")):
        return f"'{printable(value)}'"
    return "NULL" if value is None else printable(str(value))


def facts(pairs: Sequence[tuple[str, str]]) -> list[str]:
    indent = max((len(label) for label, _ in pairs), default=0) + 2
    return [
        line
        for label, text in pairs
        for line in textwrap.wrap(
            text or "-",
            _WIDTH,
            initial_indent=label.ljust(indent),
            subsequent_indent=" " * indent,
            break_long_words=False,
            break_on_hyphens=False,
        )
    ]


def result_reply(
    result: "Result",
    *,
    as_json: bool,
    written_to: Path | None = None,
    further: Sequence[tuple[str, str]] = (),
) -> Reply:
    if as_json:
        return Reply(result.as_json())
    lines = []
    if written_to and not result.error:
        lines = [f"Wrote {written_to}", f"({counted(result.rows_found or 0, 'row')})", ""]
    elif result.rows is not None:
        headers = [
            f"{column.name} ({column.unit})" if column.unit else column.name for column in result.columns
        ]
        whole = "" if result.outcome is Outcome.OK else ", INCOMPLETE"
        lines = [*table(headers, result.rows), f"({counted(len(result.rows), 'row')}{whole})", ""]
    return Reply(
        result.model_dump(mode="json", include={"outcome", "error"}),
        lines + facts([*further, *_coverage(result)]),
    )


def _coverage(result: "Result") -> Iterator[tuple[str, str]]:
    from snapshot_builder.spec.time import ONE_DAY, to_local, utc_text

    def local(instant: str) -> datetime:
        return to_local(datetime.fromisoformat(instant), str(result.time_zone))

    if result.definition and result.rows_found is not None:
        yield "Means", result.definition
    if window := result.window:
        days = f"{local(window.start_utc).date()}..{local(window.end_utc).date() - ONE_DAY}"
        yield "Window", f"{days} in {result.time_zone}, which is [{window.start_utc}, {window.end_utc})"
    others = [each for each in result.snapshots if "name" in each]
    if len(result.snapshots) > 1 and not others:
        yield "Snapshots", listing((each["snapshot"] for each in result.snapshots), 40)
        if own := result.snapshots[-1].get("window"):
            yield "Window", f"Each cutoff's own; the last is [{own['start_utc']}, {own['end_utc']})"
    elif result.snapshot and result.cutoff:
        yield "Snapshot", result.snapshot
        yield "Cutoff", f"{result.cutoff} ({local(result.cutoff):%Y-%m-%d %H:%M:%S} in {result.time_zone})"
        sources = (
            f"{name} through {utc_text(c.through)} ({c.basis})" for name, c in result.completeness.items()
        )
        yield "Complete", listing(sources)
    for each in others:
        yield "Attached", f"{each['name']} is {each['snapshot']}, with the cutoff {each['cutoff']}"
    if result.scope:
        yield "Scope", scope_text(result.scope)
    if result.outcome is Outcome.REJECTED and result.error:
        from query_runtime.guard.check import ALLOWABLE_RULES

        if result.error.code in ALLOWABLE_RULES:
            how = "run it as a query with" if hasattr(result, "question") else "add"
            yield "Override", f"If the SQL means what it says, {how} --allow {result.error.code}"
    for notice in result.notices:
        yield "Notice", f"{notice.message} ({notice.code})"
    yield "Query id", result.query_id


def scope_text(grants: Sequence[Mapping[str, Any]]) -> str:
    texts = [
        " and ".join(
            f"{name} {'any' if values == '*' else listing(values)}" for name, values in grant.items()
        )
        for grant in grants
    ]
    more = f"; or {len(texts) - 4:,} more grants" if len(texts) > 4 else ""
    return ("; or ".join(texts[:4]) or "all rows") + more
