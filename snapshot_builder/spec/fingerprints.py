"""Fingerprints of all that decides whose a table's rows are, and which edits have changed them since a build."""

import hashlib
import json
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.manifest import Fingerprint
from snapshot_builder.spec.reconstruction import appears_with, declared_times

# A string or a quoted name, or else a run of spaces and comments.
_QUOTED_OR_LAYOUT = re.compile(r"""('[^']*'|"[^"]*")|(?:[ \t\r\n]|--[^\r\n]*|/\*.*?\*/)+""", re.DOTALL)
# Escapes, dollar quotes and nested comments, which that pattern would misread.
_IRREGULAR = re.compile(r"[\\$]|/\*(?:(?!\*/).)*/\*", re.DOTALL)
_SOURCE_ROLES = {"kind", "table", "id", "type", "time", "times", "key", "path", "overrides"}


class Edit(NamedTuple):
    """A difference between today's contract and a table's fingerprint."""

    kind: Literal["sql", "source", "scope", "mask", "history"]
    # A table, an input, a dimension or a field.
    subject: str
    # What it is today, so that an operator's word on one edit does not cover the next.
    digest: str

    def __str__(self) -> str:
        return {
            "sql": "the SQL of {} changed",
            "source": "{} is read differently",
            "scope": "its scope by {} changed",
            "mask": "{} may be masked or dropped now",
            "history": "the history of {} changed",
        }[self.kind].format(self.subject)


class Closure(NamedTuple):
    """Why a table of an old snapshot is closed to some callers, or to all."""

    edits: tuple[Edit, ...]
    # The table, and those that it reads.
    tables: tuple[str, ...]

    @property
    def is_total(self) -> bool:
        return any(edit.kind == "mask" for edit in self.edits)


class _Field(NamedTuple):
    # Where its values come from, and how they are read.
    origin: object
    reading: object
    is_masked: bool


def fingerprints(
    contract: Contract, reads: Mapping[str, Collection[str]], wound_back: Collection[str] = ()
) -> dict[str, Fingerprint]:
    """`reads` has the relations that each table's SQL names."""
    inputs, found = contract.inputs, {}
    for name in contract.tables:
        reached, waiting = set(), [name]
        while waiting:
            if (each := waiting.pop()) not in reached:
                reached.add(each)
                if each in contract.tables:
                    links = (contract.link(each, dimension) for dimension in contract.scope)
                    waiting += [*reads[each], *(link.table for link in links if link)]
                    if each in wound_back and (parent := appears_with(contract.tables[each])):
                        waiting.append(parent.table)
        own = sorted(inputs[each] for each in reached if each not in contract.tables)
        found[name] = Fingerprint(
            tables={each: _sql_digest(contract, each) for each in sorted(reached & contract.tables.keys())},
            inputs={each: _input_digest(contract, each, contract) for each in own},
            scopes={dimension: _scope_digest(contract, name, dimension) for dimension in contract.scope},
            masked=tuple(f"{i}.{n}" for i in own for n, f in _fields(contract, i).items() if f.is_masked),
            histories={
                each: history_digest(contract, each) for each in sorted(reached) if each in wound_back
            },
        )
    return found


def edits_since(
    built_with: Contract, recorded: Mapping[str, Fingerprint], today: Contract
) -> Iterator[tuple[str, tuple[Edit, ...]]]:
    """Yield the tables with the edits that bear on each."""
    has_new_masks = bool(_masks(today) - _masks(built_with))
    for name, then in recorded.items():
        masks = [
            Edit("mask", field, "")
            for each in then.inputs
            if has_new_masks or _drops_more(built_with, today, each)
            for field in _not_provably_plain(built_with, today, each)
            if field not in then.masked
        ]
        if name not in today.tables:
            # Nobody can query it, but audit records may quote its plain values.
            yield name, tuple(masks)
            continue
        sql = [Edit("sql", each, _sql_digest(today, each)) for each in then.tables]
        inputs = [Edit("source", each, _input_digest(today, each, built_with)) for each in then.inputs]
        # Rows that were restricted stay so, and rows that are public now may be shown to fewer.
        scopes = [
            Edit("scope", dimension, _scope_digest(today, name, dimension))
            for dimension in then.scopes
            if dimension in today.scope
            and not today.tables[name].reach(dimension).public
            and not built_with.tables[name].reach(dimension).restricted
        ]
        past = [Edit("history", each, history_digest(today, each)) for each in then.histories]
        compared = ((sql, then.tables), (inputs, then.inputs), (scopes, then.scopes), (past, then.histories))
        yield name, (*(e for edits, old in compared for e in edits if e.digest != old[e.subject]), *masks)


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def history_digest(contract: Contract, name: str) -> str:
    """Digest a table's `history`, and all that decides how its times are read."""
    if (table := contract.tables.get(name)) is None:
        return ""
    parent = appears_with(table)
    return digest_of(
        [
            table.model_dump(include={"history"}, exclude_defaults=True),
            parent and [parent.table, parent.columns, contract.parent_columns(parent)],
            [[table.columns[time].form, contract.time_zone] for time, _ in declared_times(table)],
        ]
    )


def _sql_digest(contract: Contract, name: str) -> str:
    if (table := contract.tables.get(name)) is None:
        return ""
    sql = table.sql
    if not _IRREGULAR.search(sql):
        sql = _QUOTED_OR_LAYOUT.sub(lambda found: found[1] or " ", sql).strip("; ")
    return digest_of([sql, table.source])


def _scope_digest(contract: Contract, table: str, dimension: str) -> str:
    reach, link = contract.tables[table].reach(dimension), contract.link(table, dimension)
    if link:
        return digest_of([link, _scope_digest(contract, link.table, dimension)])
    return digest_of([reach.column, reach.public, contract.dimension_types[dimension]])


def _input_digest(contract: Contract, name: str, built_with: Contract) -> str:
    """Leave out the fields that were added since the build: no old row has anything of them."""
    source, fields = contract.sources.get(name.partition(".")[0]), _fields(contract, name)
    if source is None:
        return ""
    roles = source.model_dump(include=_SOURCE_ROLES, exclude_defaults=True)
    row_key = source.entity if source.kind == "changes" or source.times else ()
    readings = {each: fields[each][:2] if each in fields else None for each in _fields(built_with, name)}
    return digest_of([roles, row_key, readings])


def _fields(contract: Contract, name: str) -> dict[str, _Field]:
    source_name, _, table_name = name.partition(".")
    if (source := contract.sources.get(source_name)) is None:
        return {}
    if not table_name:
        # Whether a field is masked has an edit of its own.
        unread: Any = {"header", "optional", "min", "max", "values", "mask"}
        return {
            each: _Field(
                field.header or each, field.model_dump(exclude=unread, exclude_defaults=True), field.mask
            )
            for each, field in source.fields.items()
        }
    if (table := contract.tables.get(table_name)) is None or table.source != source_name:
        return {}
    masked = source.mask.get(table_name, ())
    return {
        each: _Field((table.original, column.original or each), None, each in masked)
        for each, column in table.columns.items()
    }


def _masks(contract: Contract) -> set[tuple[str, str, object]]:
    return {
        (each, name, field.origin)
        for each in contract.inputs.values()
        for name, field in _fields(contract, each).items()
        if field.is_masked
    }


def _drops_more(built_with: Contract, today: Contract, name: str) -> bool:
    """What may no longer be stored at all is at least as secret as what is masked."""
    old, new = built_with.sources.get(name), today.sources.get(name)
    return bool(old and new and set(new.drop) - set(old.drop))


def _not_provably_plain(built_with: Contract, today: Contract, name: str) -> Iterator[str]:
    """A field that is gone may live on, masked, under another name."""
    now = _fields(today, name)
    for each, old in _fields(built_with, name).items():
        if each not in now or now[each].is_masked or now[each].origin != old.origin:
            yield f"{name}.{each}"
