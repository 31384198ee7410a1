"""Writing a draft as YAML for a person to read and edit, with its remarks as comments."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

import yaml

from snapshot_builder.drafting.drafted_table import Draft, DraftedTable
from snapshot_builder.drafting.proposals import propose_history, propose_scope
from snapshot_builder.ingest.databases.selection import Remark
from snapshot_builder.spec.sources import Source

_PLAIN = re.compile(r"(?!(true|false|yes|no|on|off|null)$)[a-z_]([\w /-]*\w)?", re.IGNORECASE | re.ASCII)
_NO_FOLDING = 2**30
_HISTORY = [
    "# For cutoffs before the first dump, a table needs `history`. Uncomment a proposal only if it is true: a row",
    "# exists from `appears`, `known_from` columns are NULL until their time, `fixed` columns never change, and a",
    "# `timeless` table was always as it is now.",
]
_NAMED_FIRST = ("kind", "files")


def contract_text(draft: Draft, time_zone: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_-]+", "_", draft.name).lstrip("0123456789_-")[:60]
    is_database = any(source.is_database for source in draft.sources.values())
    scope = propose_scope(draft.tables)
    example = scope.dimension if scope else "customer_id"
    lines = [
        "# Drafted from a database. A dump takes only the tables and columns that are listed here."
        if is_database
        else "# Drafted from files. Every row was checked against the types, keys and references below.",
        f"name: {_flow(name or ('database' if is_database else 'files'))}",
        f"time_zone: {_flow(time_zone)}",
        'daily_cutoff: "00:00"',
        f"# To limit users to their own rows, list a dimension here, such as {example}, and say in each table's",
        '# `scope` how it gets there. A table that stays `restricted` is then seen only under a grant of "*".',
        "scope: []",
        *([f"ignore_files: {_flow(draft.ignore_files)}"] if draft.ignore_files else []),
        "",
        "sources:",
        *(line for each in draft.sources.items() for line in _source_lines(*each)),
        "",
        *(_HISTORY if any(table.source for table in draft.tables) else []),
        "tables:",
        *(_comment("  ", f"{remark.table} is left out. {remark.message}") for remark in draft.omissions),
    ]
    for table in draft.tables:
        proposed = []
        if scope and table.name in scope.reaches:
            proposed.append(f"Or in its place: scope: {_flow({scope.dimension: scope.reaches[table.name]})}")
        if table.source:
            proposed.append(f"history: {_flow(propose_history(table, draft.tables))}")
        lines += [*_table_lines(table, proposed), ""]
    return "\n".join(lines)


def policy_text(draft: Draft) -> str:
    dimension = scope.dimension if (scope := propose_scope(draft.tables)) else "customer_id"
    return f"""\
# Anything not listed is denied.
roles:
  owner: {{tables: "*", audit: true}}
  reader: {{tables: "*"}}
users:
  # A grant names every scope dimension of the contract, such as {{{dimension}: "*"}}. There are none yet.
  owner: {{role: owner, grants: [{{}}]}}
  # ann: {{role: reader, grants: [{{{dimension}: [VALUE]}}]}}
"""


def _source_lines(name: str, source: Source) -> Iterator[str]:
    settings = source.model_dump(mode="json", exclude_defaults=True)
    if source.is_database:
        yield f"  {_flow(name)}: {_flow(settings)}"
        return
    fields = settings.pop("fields")
    if source.kind == "events":
        settings.setdefault("calendar", "none")
    yield f"  {_flow(name)}:"
    for key in sorted(settings, key=lambda key: key not in _NAMED_FIRST):
        yield f"    {key}: {_flow(settings[key])}"
    yield "    fields:"
    yield from (
        f"      {_flow(n)}: {_flow(own if len(own) > 1 else own['type'])}" for n, own in fields.items()
    )


def _table_lines(table: DraftedTable, proposed: list[str]) -> Iterator[str]:
    found = table.found
    remarks: dict[str | None, list[Remark]] = defaultdict(list)
    for remark in table.remarks:
        remarks[None if remark.kind == "left_out" else remark.column].append(remark)
    yield f"  {_flow(table.name)}:"
    yield "    scope: restricted"
    yield from (_comment("    ", line) for line in proposed)
    for remark in remarks[None]:
        subject = f"{remark.column} is left out. " if remark.kind == "left_out" else ""
        yield _comment("    ", subject + remark.message)
    indexes = [
        table.named(dict.fromkeys(index))
        for index in dict.fromkeys(found.indexes)
        if table.readings.keys() >= set(index) and index != table.key[: len(index)]
    ]
    settings = {
        "description": found.description,
        "grain": f"one row of {'the view ' if found.is_view else ''}{table.name}",
        "source": table.source,
        "original": found.original if found.original != (table.name,) else None,
        "key": table.named(table.key),
        "indexes": indexes,
    }
    yield from (f"    {key}: {_flow(value)}" for key, value in settings.items() if value)
    if table.sql:
        yield f"    sql: >-\n      {table.sql}" if table.sql.isprintable() else f"    sql: {_flow(table.sql)}"
    if table.references:
        yield "    references:"
    for name, reference in table.references.items():
        yield f"      {_flow(name)}: {_flow(reference.model_dump(exclude_defaults=True))}"
    yield "    columns:"
    for original, name in table.names.items():
        yield from (_comment("      ", remark.message) for remark in remarks[name])
        yield f"      {_flow(name)}: {_flow(_column(table, original))}"


def _column(table: DraftedTable, original: str) -> object:
    column, reading = table.found.columns[original], table.readings[original]
    if reading.scale is not None:
        declared: dict[str, object] = {"type": "decimal", "scale": reading.scale}
    else:
        declared = {"type": reading.type}
    optional = {
        # By the schema and not by today's values, so that a later dump's first NULL is no surprise.
        "nullable": not (column.required or original in table.key),
        "form": table.forms.get(original),
        "collation": reading.collation,
        "description": column.description,
    }
    settings = {key: value for key, value in optional.items() if value}
    if table.names[original] != original:
        settings["original"] = original
    return declared | settings if settings or len(declared) > 1 else reading.type


def _flow(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {_flow(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_flow, value))}]"
    if not isinstance(value, str):
        return str(value).lower()
    if _PLAIN.fullmatch(value):
        return value
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=_NO_FOLDING).rstrip("\n")


def _comment(indent: str, text: str) -> str:
    # A line break in a name would end the comment.
    return f"{indent}# " + "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
