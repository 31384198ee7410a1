"""Choosing which tables and columns of a database a draft takes, and what it calls them."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from snapshot_builder.ingest.databases.reader import FoundTable, Original
from snapshot_builder.ingest.databases.secrets import looks_secret
from snapshot_builder.spec.errors import Invalid, suggestion
from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.problems import name_clashes

_LONGEST_NAME = 240
_MOST_COLUMNS = 1900
SECRET = "It looks like a secret."


class Remark(Frozen):
    """Something that a draft left out, inferred, only guessed, did not declare, or reads in a way worth knowing."""

    kind: Literal["left_out", "inferred", "guessed", "not_declared", "renamed", "read_as", "files"]
    table: str
    column: str | None = None
    message: str


class Selection(NamedTuple):
    # The columns taken of each table that is taken.
    columns: dict[Original, list[str]]
    # Why each of the others is not, by table and column. None stands for the whole table.
    reasons: dict[Original, dict[str | None, str]]


def select(tables: dict[Original, FoundTable], exclude: Sequence[str]) -> Selection:
    reasons: dict[Original, dict[str | None, str]] = {original: {} for original in tables}
    for pattern in exclude:
        for original, column in _matches(tables, pattern):
            reasons[original][column] = f"It matches --exclude {pattern}."
    for original, table in tables.items():
        _withhold_columns(table, reasons[original])
    _withhold_derived_tables(tables, reasons)
    columns = {}
    for original, table in tables.items():
        why = reasons[original]
        kept = [name for name in table.columns if name not in why]
        why |= dict.fromkeys(kept[_MOST_COLUMNS:], f"A table may have {_MOST_COLUMNS:,} columns.")
        if table.obstacle or not kept:
            why.setdefault(None, f"{table.obstacle or 'It has no column to take'}.")
        if None not in why:
            columns[original] = kept[:_MOST_COLUMNS]
    return Selection(columns, reasons)


def _matches(tables: dict[Original, FoundTable], pattern: str) -> list[tuple[Original, str | None]]:
    def fits(*spellings: str) -> bool:
        return any(fnmatchcase(each.lower(), pattern.lower()) or each == pattern for each in spellings)

    names = {original: (original[-1], ".".join(("public", *original)[-2:])) for original in tables}
    whole: list[tuple[Original, str | None]] = [(each, None) for each in tables if fits(*names[each])]
    # A pattern without a dot is for columns only if no table has such a name.
    matches = whole + [
        (original, column)
        for original, table in tables.items()
        for column in table.columns
        if ("." in pattern and fits(*(f"{name}.{column}" for name in names[original])))
        or (not whole and fits(column))
    ]
    if not matches:
        known = [name[0] for name in names.values()]
        known += [
            f"{original[-1]}.{column}" for original, table in tables.items() for column in table.columns
        ]
        raise Invalid(
            "unknown_exclusion",
            f"--exclude {pattern!r} matches no table or column.{suggestion(pattern, known)} "
            "Write TABLE or TABLE.COLUMN, with * for any text.",
        )
    return matches


def _withhold_columns(table: FoundTable, why: dict[str | None, str]) -> None:
    for column in table.columns.values():
        if looks_secret(column.name, column.declared):
            why.setdefault(column.name, SECRET)
    while derived := [c for c in table.columns.values() if c.name not in why and c.inputs & why.keys()]:
        why |= {column.name: "It is computed from a column that is left out." for column in derived}


def _withhold_derived_tables(
    tables: dict[Original, FoundTable], reasons: dict[Original, dict[str | None, str]]
) -> None:
    """A view could show, under another name, what was left out of the tables that it reads."""

    def exposing() -> Iterator[tuple[Original, str]]:
        withheld = {original for original, why in reasons.items() if why}
        for original, table in tables.items():
            if None in reasons[original]:
                continue
            if table.reads is None and withheld - {original}:
                yield original, "It calls a function that could read what is left out."
            for read in sorted(withheld.intersection(table.reads or ())):
                # A table that others inherit from shows only its own columns of theirs.
                if table.is_view or reasons[read].keys() - reasons[original].keys() & {None, *table.columns}:
                    yield original, f"It reads {'.'.join(read)}, of which something is left out."

    while found := list(exposing()):
        for original, reason in found:
            reasons[original].setdefault(None, reason)


def usable_names(wishes: Sequence[str]) -> list[str]:
    """Give each its wish if a contract allows that name and SQL can tell it from the others."""

    def allowed(name: str) -> bool:
        # To YAML, << merges a mapping.
        return 0 < len(name) <= _LONGEST_NAME and name != "<<" and not any(name_clashes((), [name]))

    first = {wish.lower(): index for index, wish in reversed(list(enumerate(wishes))) if allowed(wish)}
    taken, names = set(first), []
    for index, wish in enumerate(wishes):
        name, number = wish, 1
        if first.get(wish.lower()) != index:
            name = stem = wish if allowed(wish) else f"db_{wish[:_LONGEST_NAME]}"
            while name.lower() in taken:
                number += 1
                name = f"{stem}_{number}"
        taken.add(name.lower())
        names.append(name)
    return names
