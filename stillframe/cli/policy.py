"""Looking into the policy."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from unicodedata import normalize

import typer

from snapshot_builder.spec.errors import Invalid, counted, listing
from stillframe.cli.display import facts
from stillframe.cli.serving import PANEL
from stillframe.cli.session import Reply, project_of

if TYPE_CHECKING:
    from stillframe.policy_explanation import ExplainedTable, Source
    from stillframe.policy_findings import AbsentValue

app = typer.Typer()
policy = typer.Typer(help="Say what someone can see, and why.")
app.add_typer(policy, name="policy", rich_help_panel=PANEL)
_MOST_LISTED = 50


@policy.command()
def explain(
    context: typer.Context,
    user: Annotated[str, typer.Argument(help="A user's name, or an identity at the provider.")],
    claims: Annotated[
        str | None,
        typer.Option(metavar="JSON", help="The claims of that identity's token, or a file of them."),
    ] = None,
    snapshot: Annotated[str | None, typer.Option(metavar="NAME", help="By default the newest.")] = None,
) -> Reply:
    """Say which rows, columns and reports someone can see, and what in the policy gives them that.

    Example: stillframe policy explain support-t1
    """
    from stillframe.policy_explanation import explain_policy

    given = None if claims is None else _claims(claims)
    found = explain_policy(project_of(context), user, claims=given, snapshot=snapshot)
    pairs = [
        ("User", found.user),
        *([("Signs in as", ", ".join(found.identities))] if found.identities else []),
        ("Role", f"{found.role}, from {_source(found.role_source)}"),
        *([("Audit", "May list and replay others' requests within these grants.")] if found.audit else []),
        *(("Grant", f"{_values(g.values)}, from {_source(g.source)}") for g in found.grants[:_MOST_LISTED]),
        *_rest(len(found.grants), "grant"),
        *([] if found.grants else [("Grant", "None, so every request is denied.")]),
        *(("Passed over", _source(each)) for each in found.passed_over),
        ("Snapshot", found.snapshot or "There is none yet, so these are the tables of today's contract."),
        *([("Refused", found.refusal)] if found.refusal else []),
        *(pair for name, table in found.tables.items() for pair in _table(name, table)),
        *([("Reports", ", ".join(found.reports) or "none")] if found.snapshot else []),
        *([("Cannot run", ", ".join(found.unusable_reports))] if found.unusable_reports else []),
    ]
    return Reply(found.model_dump(), [*facts(pairs), *absence_lines(found.absent_values)])


def absence_lines(absent: Sequence["AbsentValue"]) -> Iterator[str]:
    for each in absent[:_MOST_LISTED]:
        # An accent may be one character or two, which look the same.
        looks_alike = normalize("NFC", each.near or "") == normalize("NFC", each.value)
        spelt = ascii if looks_alike else repr
        near = f" The data has {spelt(each.near)}." if each.near else ""
        yield (
            f"No row of {each.snapshot} has {each.dimension} {spelt(each.value)}, which is granted to "
            f"{listing(each.granted_to, 3)}.{near}"
        )
    yield from (text for _, text in _rest(len(absent), "such value"))


def denial_lines(denied: dict[str, str]) -> Iterator[str]:
    for name, cause in list(denied.items())[:_MOST_LISTED]:
        yield f"The user {name!r} is denied. {cause}" if name else cause
    yield from (text for _, text in _rest(len(denied), "such user"))


def _rest(count: int, noun: str) -> list[tuple[str, str]]:
    return [("", f"--json lists {counted(count - _MOST_LISTED, f'further {noun}')}.")] * (
        count > _MOST_LISTED
    )


def _claims(given: str) -> dict[str, Any]:
    from snapshot_builder.spec.yaml_file import read_text

    text = given if given.lstrip().startswith(("{", "[")) else read_text(Path(given), "bad_request")
    try:
        if isinstance(claims := json.loads(text), dict):
            return claims
    except (ValueError, RecursionError):
        pass
    raise Invalid(
        "bad_request", '--claims takes one JSON object, such as {"groups": ["support"]}, or a file of it.'
    )


def _source(source: "Source") -> str:
    place = f"{source.file}, line {source.line}"
    return f"the rule {source.rule} ({place}): {source.because}" if source.rule else place


def _values(grant: dict[str, Any]) -> str:
    parts = [
        f"every {name}" if each == "*" else f"{name} {listing(each, 20)}" for name, each in grant.items()
    ]
    return " and ".join(parts) or "every row"


def _table(name: str, table: "ExplainedTable") -> Iterator[tuple[str, str]]:
    if table.closed:
        yield "Closed", f"{name}: {table.closed}"
        return
    yield "Table", f"{name}: {', '.join(table.columns) or 'no column'}"
    by_reason = defaultdict(list)
    for column, reason in table.hidden_columns.items():
        by_reason[reason].append(column)
    for reason, columns in by_reason.items():
        yield "Hidden", f"{name}: {', '.join(columns)} ({reason})"
