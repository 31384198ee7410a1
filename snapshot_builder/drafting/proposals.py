"""Lines of `scope` and `history` that a draft offers in comments. Only the user knows whether they are true."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from snapshot_builder.drafting.column_roles import (
    PARTIES,
    has_word,
    id_stem,
    is_export_time,
    is_planned_time,
    phrase,
    singular,
)
from snapshot_builder.drafting.drafted_table import DraftedTable

_DIMENSIONS = (*PARTIES[:-1], "region", "country", "department", "branch", "user", "employee")
_CREATED = (
    r"creat\w*|placed|opened|regist\w*|sign ?up|signed|join\w*|hired?|issued|added|start\w*|order\w*|book\w*"
)
_UPDATED = r"updat\w*|modif\w*|chang\w*|last(?! name)|edited"
_NOT_AN_EVENT = rf"birth\w*|born|dob|{_UPDATED}"
_STATE = "(?<!billing )(?<!shipping )state"
_CHANGING = rf"status|{_STATE}|stage|balance|stock|active|is|has|current|remaining|outstanding|{_UPDATED}"


class ScopeProposal(NamedTuple):
    dimension: str
    # By table, how the dimension would reach it.
    reaches: dict[str, object]


def propose_scope(tables: Sequence[DraftedTable]) -> ScopeProposal | None:
    for word in _DIMENSIONS:
        columns = {table.name: column for table in tables if (column := _holding(table, word))}
        types = {
            table.readings[_original(table, columns[table.name])].type
            for table in tables
            if table.name in columns
        }
        if len(types) != 1:
            continue
        reaches: dict[str, object] = dict(columns)
        while found := {
            table.name: {"parent": name}
            for table in tables
            for name, reference in reversed(table.references.items())
            if table.name not in reaches and reference.table in reaches and not reference.guess
        }:
            reaches |= found
        is_id = any(id_stem(column) is not None for column in columns.values())
        return ScopeProposal(word + "_id" * is_id, reaches)
    return None


def _original(table: DraftedTable, name: str) -> str:
    return next(original for original, own in table.names.items() if own == name)


def _holding(table: DraftedTable, word: str) -> str | None:
    names = [
        own for original, own in table.names.items() if table.readings[original].type in ("text", "integer")
    ]
    if singular(table.name) == singular(word) and len(table.key) == 1 and table.names[table.key[0]] in names:
        return table.names[table.key[0]]
    found = [name for name in names if id_stem(name) == word] + [
        name for name in names if phrase(name) == word
    ]
    return next(iter(found), None)


def propose_history(table: DraftedTable, tables: Sequence[DraftedTable]) -> dict[str, Any] | str:
    names = list(table.names.values())
    times = list(_event_times(table))
    own = singular(table.name)
    created = [name for name in times if singular(name).startswith(own)] + [
        n for n in times if has_word(n, _CREATED)
    ]
    appears: object = next(iter(created + times), None)
    if appears is None:
        dated = {each.name for each in tables if each is not table and any(_event_times(each))}
        parents = [
            name
            for name, each in table.references.items()
            if each.table in dated
            and not each.guess
            and (set(each.columns) < set(table.named(table.key)) or own.startswith(singular(each.table)))
        ]
        if not parents:
            return "timeless"
        appears = {"parent": parents[0]}
    known_from = {name: name for name in times if name != appears}
    changing = [
        name for name in names if has_word(name, _CHANGING) and name not in (*table.named(table.key), *times)
    ]
    fixed = [name for name in names if name not in (*changing, *known_from, appears)] if changing else "*"
    return {
        key: value
        for key, value in {"appears": appears, "known_from": known_from, "fixed": fixed}.items()
        if value
    }


def _event_times(table: DraftedTable) -> Iterator[str]:
    for original, name in table.names.items():
        is_time = table.readings[original].type.startswith(("date", "timestamp")) or "DD" in table.forms.get(
            original, ""
        )
        if is_time and not (is_planned_time(name) or is_export_time(name) or has_word(name, _NOT_AN_EVENT)):
            yield name
