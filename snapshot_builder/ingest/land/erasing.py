"""Rewriting stored events and cells without some values. Every row keeps its place."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from snapshot_builder.engine import parquet
from snapshot_builder.engine.event_log import LINE
from snapshot_builder.ingest.land.cells import KIND_COLUMN, TEXT_COLUMN
from snapshot_builder.ingest.parse.field_checks import tidy
from snapshot_builder.ingest.readers.batches import header_key
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.manifest import StoredFile
from snapshot_builder.spec.sources import CHANGE_ID, EVENT_ID, ROW_ID, Source
from snapshot_builder.store.arrivals import Cells
from snapshot_builder.store.erasures import Named
from snapshot_builder.store.objects import Objects

Columns = dict[str, pa.Array]
# Bounds that every text lies within.
ANY_TEXT = ("", "\U0010ffff")


class StoredField(NamedTuple):
    origin: str
    # Whether it can hold any text, and so a marker.
    is_free_text: bool
    is_masked: bool


@dataclass(frozen=True)
class Input:
    """A source, or SOURCE.TABLE of a database, as one contract stores it."""

    contract: Contract
    name: str

    @property
    def source(self) -> Source:
        return self.contract.sources[self.name.partition(".")[0]]

    @cached_property
    def fields(self) -> dict[str, StoredField]:
        if not (table := self.name.partition(".")[2]):
            return {
                name: StoredField(header_key(f.header or name), f.type == "text" and not f.values, f.mask)
                for name, f in self.source.fields.items()
            }
        masked = self.source.mask.get(table, ())
        return {
            name: StoredField(
                header_key(c.original or name), c.type == "text" and not (c.values or c.form), name in masked
            )
            for name, c in self.contract.tables[table].columns.items()
        }

    def named(self, name: str) -> Named:
        return Named(name, self.fields[name].origin if name in self.fields else header_key(name))

    def find(self, wanted: Named) -> str | None:
        """Return this contract's name for a field of another."""
        alike = (name for name, each in self.fields.items() if each.origin == wanted.origin)
        return next(alike, wanted.name if wanted.name in self.fields else None)

    @property
    def joined_id(self) -> tuple[str, tuple[str | None, ...]]:
        """The column that joins several fields into an id, and its parts."""
        source = self.source
        if source.kind == "changes":
            return CHANGE_ID, (None, None, *source.entity)
        return (EVENT_ID, source.row_key) if source.times else (ROW_ID, source.id_fields)


class Rule(Protocol):
    def reads(self, input: Input, file: StoredFile) -> list[str]:
        """List the fields that decide what changes in a file."""

    def replacements(self, input: Input, rows: Mapping[str, pa.Array]) -> Columns:
        """Return the columns that may change, with their new values."""


@dataclass
class Rewriter:
    objects: Objects
    scratch: Path
    rule: Rule
    # By the digest of each file that changes: the new file, and the fields that differ in it.
    files: dict[str, StoredFile] = field(default_factory=dict)
    changed: dict[str, set[str]] = field(default_factory=dict)
    # By field, each value that went, as text, with the text that took its place.
    values: dict[str, dict[str, str | None]] = field(default_factory=dict)
    # By input and the fields of its entity, the keys of the rows that change.
    entities: dict[tuple[str, tuple[str, ...]], list[pa.Table]] = field(default_factory=dict)

    def rewrite(self, input: Input, events: StoredFile, cells: Cells | None = None) -> None:
        """`cells` are those that were landed together with these events."""
        if not (names := self.rule.reads(input, events)):
            return
        with pq.ParquetFile(self.objects.checked_path(events)) as stored:
            names = [name for name in (*names, LINE) if name in stored.schema_arrow.names]
            if not any(self._changes(input, rows) for rows in row_groups(stored, names)):
                # A cell of a time that has not come yet is in no event.
                if cells and cells.texts and not cells.typed:
                    self._rewrite_texts(input, cells.texts, {})
                return
            hits: list[Columns] = []
            by_line: dict[str, dict[int, str | None]] = {}
            changed = self.changed.setdefault(events.sha256, set())

            def erased(_: int, rows: Columns) -> Columns:
                changes = self._changes(input, rows)
                changed.update(changes)
                keys = self.entities.setdefault((input.name, input.source.entity), [])
                if changes and input.source.entity:
                    any_hit = reduce(pc.or_, (hit for hit, _ in changes.values()))
                    keys.append(pa.table({name: rows[name].filter(any_hit) for name in input.source.entity}))
                hits.append({name: hit for name, (hit, _) in changes.items()})
                for name, (hit, new) in changes.items():
                    texts = self._note(name, rows[name].filter(hit), new.filter(hit))
                    if cells and not cells.typed:
                        lines = rows[LINE].filter(hit).to_pylist()
                        by_line.setdefault(name, {}).update(zip(lines, texts, strict=True))
                return (
                    rows | {name: new for name, (_, new) in changes.items()} | _rejoined(input, rows, changes)
                )

            self._copy(events, stored, erased)
        if cells and cells.texts and cells.typed:
            with pq.ParquetFile(self.objects.checked_path(cells.texts)) as stored:
                # Without a text of its own, a cell is what its typed value prints as.
                self._copy(cells.texts, stored, lambda at, rows: self._respelt(rows, hits[at], {}))
        elif cells and cells.texts:
            self._rewrite_texts(input, cells.texts, by_line)

    def bounds(self, input: Input, events: StoredFile) -> Iterator[tuple[str, ...]]:
        """Yield the paths, within a file's record, of the bounds that its new values may be beyond."""
        changed, source = self.changed.get(events.sha256, set()), input.source
        if changed.intersection((*source.id_fields, *input.joined_id[1])):
            yield ("id_range",)
        yield from (("entity_ranges", name) for name in sorted(changed & {*source.entity, *source.partition}))

    def _rewrite_texts(
        self, input: Input, file: StoredFile, by_line: Mapping[str, Mapping[int, str | None]]
    ) -> None:
        """Where a line has several events or none, every cell is stored as text."""
        fields, keys = input.source.as_read.fields, {*input.source.entity, *input.source.key}

        def changes_in(rows: Columns) -> dict[str, tuple[pa.Array, pa.Array]]:
            old = {name: tidy(rows[TEXT_COLUMN.format(name)], fields[name]) for name in input.fields}
            changes = self._changes(input, old)
            # An id may be spelt in another way than its value prints, so the events have the last word.
            for name, values in by_line.items():
                if name not in keys:
                    at = pc.index_in(rows[LINE], pa.array(list(values), pa.int64()))
                    new = pc.if_else(
                        pc.and_(pc.is_valid(at), pc.is_valid(old[name])),
                        pa.array(list(values.values()), pa.string()).take(at),
                        changes[name][1] if name in changes else old[name],
                    )
                    changes[name] = (_differs(old[name], new), new)
            return changes

        def erased(_: int, rows: Columns) -> Columns:
            changes = changes_in(rows)
            return self._respelt(
                rows, {n: hit for n, (hit, _) in changes.items()}, {n: c[1] for n, c in changes.items()}
            )

        with pq.ParquetFile(self.objects.checked_path(file)) as stored:
            if by_line or any(map(changes_in, row_groups(stored))):
                self._copy(file, stored, erased)

    def _respelt(self, rows: Columns, hits: Columns, new: Columns) -> Columns:
        rows = dict(rows)
        for name, hit in hits.items():
            text, kind = TEXT_COLUMN.format(name), KIND_COLUMN.format(name)
            spellings = rows[text].filter(hit).drop_null().to_pylist()
            for spelling in spellings:
                self.values.setdefault(name, {}).setdefault(spelling, None)
            rows[text], rows[kind] = (
                pc.if_else(hit, new.get(name), rows[text]),
                pc.if_else(hit, None, rows[kind]),
            )
        return rows

    def _changes(self, input: Input, rows: Columns) -> dict[str, tuple[pa.Array, pa.Array]]:
        """Map the fields that change to the rows in which they do, and to all their new values."""
        found = {
            name: (_differs(rows[name], new), new)
            for name, new in self.rule.replacements(input, rows).items()
        }
        return {name: change for name, change in found.items() if change[0].true_count}

    def _note(self, name: str, old: pa.Array, new: pa.Array) -> list[str | None]:
        texts: list[str | None] = as_text(new).to_pylist()
        pairs = zip(as_text(old).to_pylist(), texts, strict=True)
        self.values.setdefault(name, {}).update(pair for pair in pairs if pair[0] is not None)
        return texts

    def _copy(
        self, file: StoredFile, stored: pq.ParquetFile, change: Callable[[int, Columns], Columns]
    ) -> None:
        first, schema, is_same = stored.metadata.row_group(0), stored.schema_arrow, True
        chunks = [first.column(at) for at in range(first.num_columns)]
        repetitive = [each.path_in_schema for each in chunks if each.has_dictionary_page]
        bounded = [each.path_in_schema for each in chunks if each.is_stats_set]
        with parquet.writer(draft := parquet.draft_path(self.scratch), schema, repetitive, bounded) as output:
            for at, rows in enumerate(row_groups(stored)):
                new = change(at, rows)
                is_same = is_same and all(new[n] is old or new[n].equals(old) for n, old in rows.items())
                table = pa.table(list(new.values()), schema=schema)
                output.write_table(table, row_group_size=max(1, table.num_rows))
        if is_same:
            draft.unlink()
        else:
            self.files[file.sha256] = self.objects.add_parquet(draft, file.rows)


def row_groups(stored: pq.ParquetFile, names: list[str] | None = None) -> Iterator[Columns]:
    wanted = names and list(dict.fromkeys(names))
    for group in range(stored.num_row_groups):
        table = stored.read_row_group(group, wanted, use_threads=False)
        yield {
            name: each.combine_chunks() for name, each in zip(table.column_names, table.columns, strict=True)
        }


def as_text(values: pa.Array) -> pa.Array:
    """Bytes have no text."""
    if pa.types.is_struct(values.type):
        return pc.coalesce(*map(as_text, values.flatten()))
    return pa.nulls(len(values), pa.string()) if pa.types.is_binary(values.type) else values.cast(pa.string())


def _differs(old: pa.Array, new: pa.Array) -> pa.Array:
    """Only text is ever replaced by other than NULL."""
    emptied = pc.and_(pc.is_valid(old), pc.is_null(new))
    return pc.coalesce(pc.not_equal(old, new), emptied) if pa.types.is_string(old.type) else emptied


def _rejoined(input: Input, rows: Columns, changes: Mapping[str, tuple[pa.Array, Any]]) -> Columns:
    column, parts = input.joined_id
    if column not in rows or changes.keys().isdisjoint(parts):
        return {}
    joined = rows[column]
    for place, name in enumerate(parts):
        if name and name in changes:
            hit, new = changes[name]
            pairs = zip(joined.filter(hit).to_pylist(), new.filter(hit).to_pylist(), strict=True)
            ids = [
                id and "/".join(v if at == place else p for at, p in enumerate(id.split("/")))
                for id, v in pairs
            ]
            joined = pc.replace_with_mask(joined, hit, pa.array(ids, pa.string()))
    return {column: joined}
