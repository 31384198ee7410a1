"""Storing a file's cells, and reading them back.

Most cells are exactly how their typed value prints, so the file's first events stand for them. Only the others
are stored again, in a second file with the same row groups.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from snapshot_builder.engine import parquet
from snapshot_builder.engine.event_log import LINE
from snapshot_builder.ingest.parse.parser import Group
from snapshot_builder.ingest.parse.shapes import Columns
from snapshot_builder.ingest.parse.values import byte_range
from snapshot_builder.ingest.readers.batches import TextBatch
from snapshot_builder.spec.fields import SourceField
from snapshot_builder.spec.manifest import StoredFile
from snapshot_builder.spec.sources import Source
from snapshot_builder.store.arrivals import Cells
from snapshot_builder.store.objects import Objects

TEXT_COLUMN, KIND_COLUMN = "text:{}", "kind:{}"


class CellWriter(ExitStack):
    def __init__(self, source: Source, draft: Path) -> None:
        super().__init__()
        self.headers: dict[str, str] = {}
        self.dropped: dict[str, None] = {}
        self._fields = source.as_read.fields
        self._lacks = source.lacks
        self._has_row_per_line = not source.times and source.kind != "changes"
        self._draft = draft
        names = [column.format(name) for column in (TEXT_COLUMN, KIND_COLUMN) for name in self._fields]
        self._schema = pa.schema([(LINE, pa.int64()), *((name, pa.string()) for name in names)])
        self._output: pq.ParquetWriter | None = None
        self._group_sizes: list[int] = []

    def add(self, batch: TextBatch, rows: Columns, groups: Sequence[Group]) -> None:
        self.headers |= {name: name for name in batch.fields if name not in self.headers} | dict(
            batch.headers
        )
        self.dropped |= dict.fromkeys(batch.dropped)
        # What an override leaves out has no typed value, and is not masked.
        self.dropped |= {self.headers.pop(name): None for name in self._lacks & self.headers.keys()}
        count, columns = len(batch.lines), dict[str, pa.Array]()
        for name in self.headers.keys() & batch.fields.keys():
            field = self._fields[name]
            text = rows[name] if field.mask else batch.fields[name]
            columns[TEXT_COLUMN.format(name)] = (
                _unless_printed(text, rows[name], field) if self._has_row_per_line else text
            )
            columns[KIND_COLUMN.format(name)] = None if field.mask else batch.kinds.get(name)
        columns = {
            name: each for name, each in columns.items() if each is not None and each.null_count < count
        }
        if not self._has_row_per_line:
            columns[LINE], groups = batch.lines, [None] if count else []
        for group in groups:
            size = count if group is None else len(group)
            if columns or self._output:
                self._write(
                    {n: each if group is None else each.take(group) for n, each in columns.items()}, size
                )
            self._group_sizes.append(size)

    def stored(self, objects: Objects, events: StoredFile, contract: str) -> Cells:
        return Cells(
            contract=contract,
            headers=self.headers,
            dropped=tuple(self.dropped),
            typed=events if self._has_row_per_line else None,
            texts=objects.add_parquet(self._draft, sum(self._group_sizes)) if self._output else None,
        )

    def _write(self, columns: Columns, size: int) -> None:
        if not self._output:
            kinds = [KIND_COLUMN.format(name) for name in self._fields]
            self._output = self.enter_context(parquet.writer(self._draft, self._schema, kinds))
            for earlier in self._group_sizes:
                self._write({}, earlier)
        arrays = [
            columns[each.name] if each.name in columns else pa.nulls(size, each.type) for each in self._schema
        ]
        self._output.write_table(pa.table(arrays, schema=self._schema))


def read_cells(
    objects: Objects, cells: Cells, landed: Source, columns: Mapping[str, str]
) -> Iterator[TextBatch]:
    """`landed` is the source as the file was landed. `columns` maps the fields wanted to its own."""
    headers = {name: cells.headers[column] for name, column in columns.items()}
    yield TextBatch(
        pa.array([], pa.int64()), dict.fromkeys(columns, pa.array([], pa.string())), headers=headers
    )
    with ExitStack() as files:
        typed, texts = (
            files.enter_context(pq.ParquetFile(objects.checked_path(each))) if each else None
            for each in (cells.typed, cells.texts)
        )
        for group in range(max((each.num_row_groups for each in (typed, texts) if each), default=0)):
            values, spelt = (
                {n: c.combine_chunks() for n, c in zip(table.column_names, table.columns, strict=True)}
                for table in (
                    each.read_row_group(group, use_threads=False) if each else pa.table({})
                    for each in (typed, texts)
                )
            )
            fields, kinds = {}, {}
            for name, column in columns.items():
                printed = _printed(values[column], landed.fields[column]) if typed else None
                own = [each for each in (spelt.get(TEXT_COLUMN.format(column)), printed) if each is not None]
                fields[name] = pc.coalesce(*own) if own else pa.nulls(len(values[LINE]), pa.string())
                if texts and (kind := spelt[KIND_COLUMN.format(column)]).null_count < len(kind):
                    kinds[name] = kind
            yield TextBatch((values or spelt)[LINE], fields, kinds=kinds, headers=headers)


def _printed(values: pa.Array, field: SourceField) -> pa.Array | None:
    """Spell values as a stored format does: this may never change. Return None for fields that keep their text."""
    if field.type == "timestamp" and field.format is None:
        text = values.cast(pa.timestamp("s"), safe=False).cast(pa.string())
        return pc.binary_join_element_wise(pc.replace_substring(text, " ", "T"), "Z", "")
    if field.type == "decimal":
        # Beyond six places, Arrow prints small values with an exponent.
        return values.cast(pa.string()) if values.type.scale <= 6 else None
    is_plain = field.type in ("text", "boolean", "date", "datetime") or (
        field.type == "integer" and not field.scale
    )
    return values.cast(pa.string()) if is_plain else None


def _unless_printed(text: pa.Array, values: pa.Array, field: SourceField) -> pa.Array | None:
    """Blank the cells that are how their value prints."""
    if text is values or (text.null_count == values.null_count and _surely_prints(text, field)):
        return None
    printed = _printed(values, field)
    return text if printed is None else pc.if_else(pc.fill_null(pc.equal(text, printed), False), None, text)


def _surely_prints(text: pa.Array, field: SourceField) -> bool:
    """Spare the usual columns the printing, given that every cell gave a value."""
    if field.type == "timestamp" and field.format is None:
        lengths, (least, _) = pc.min_max(pc.binary_length(text)).as_py(), byte_range(text)
        return (
            lengths == {"min": 20, "max": 20} and least > ord(" ") and not pc.ends_with(text, "Z").false_count
        )
    if field.type != "integer" or field.scale:
        return False
    least, greatest = byte_range(text)
    with_zero = text.filter(pc.starts_with(text, "0"))
    return ord("0") <= least and greatest <= ord("9") and not pc.not_equal(with_zero, "0").true_count
