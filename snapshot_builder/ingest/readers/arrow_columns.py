"""Reading Arrow columns, of a Parquet file or a frame, as text. They match fields by name."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.ingest.readers import columns, kinds
from snapshot_builder.ingest.readers.batches import (
    INDEX_NAMES,
    Fault,
    Headers,
    TextBatch,
    Unreadable,
    header_key,
)
from snapshot_builder.ingest.readers.columns import Cell, Column, Flaw, batch_of
from snapshot_builder.spec.sources import Source

# Python objects that were spelt one by one, each with its kind, or with why it cannot be read.
_SPELT = pa.struct([(f"_stillframe_{name}", pa.string()) for name in ("text", "kind", "rule", "mend")])
_FLOATS = {pa.float16(): kinds.FLOAT16, pa.float32(): kinds.FLOAT32, pa.float64(): kinds.FLOAT64}


def read_arrow(
    schema: pa.Schema, read: Callable[[list[str]], Iterable[pa.RecordBatch]], source: Source
) -> Iterator[TextBatch]:
    """`read` is given the dotted names of the columns that are needed."""
    headers = Headers(source)
    leaves = list(_leaves(schema, (), headers))
    names = [".".join(path) for path, _ in leaves]
    for position, (name, (_, kind)) in enumerate(zip(names, leaves, strict=True)):
        if not header_key(name):
            raise Unreadable(
                Fault("unnamed_column", None, None, None, f"Name column {position + 1}, or remove it.")
            )
        if name in INDEX_NAMES and not headers.declares(name) and not pa.types.is_integer(kind):
            mend = "This index holds more than row numbers. Give its name as a field's `header`, or under `drop`."
            raise Unreadable(Fault("unnamed_column", None, name, None, mend))
    records = [
        name
        for name, (_, kind) in zip(names, leaves, strict=True)
        if pa.types.is_struct(kind) and kind != _SPELT
    ]
    positions, header = headers.match(names, None, records)

    def as_text(rows: pa.RecordBatch, first: int) -> TextBatch:
        fields = {
            field: text_column(_member(rows, leaves[at][0]), names[at]) for field, at in positions.items()
        }
        return batch_of(pa.arange(first, first + rows.num_rows), fields, header)

    first = 1
    for rows in read([names[at] for at in positions.values()]):
        yield as_text(rows, first)
        first += rows.num_rows
    if first == 1:
        yield as_text(pa.record_batch([pa.nulls(0, each.type) for each in schema], schema=schema), first)


def spelt_cells(cells: Sequence[Cell]) -> pa.Array:
    """Hold values of any types in one array, each as exactly what it is."""
    column = columns.from_cells(cells)
    flaws = [cell.flaw if isinstance(cell, columns.Flawed) else (None, None) for cell in cells]
    why = (pa.array([flaw[at] for flaw in flaws], pa.string()) for at in (0, 1))
    return pa.StructArray.from_arrays([column.text, column.kinds, *why], fields=list(_SPELT))


def _leaves(
    members: Iterable[pa.Field], parent: tuple[str, ...], headers: Headers
) -> Iterator[tuple[tuple[str, ...], pa.DataType]]:
    """Yield the path and type of each column, and of each member of the records that dotted names reach into."""
    seen = set()
    for member in members:
        name = ".".join(path := (*parent, member.name))
        if not (pa.types.is_nested(member.type) and headers.reaches_into(name)):
            yield path, member.type
        elif not pa.types.is_struct(member.type) or member.type == _SPELT:
            raise Unreadable(Fault(columns.NESTED.rule, None, name, str(member.type), columns.NESTED.mend))
        elif name in seen:
            raise Unreadable(Fault("repeated_column", None, name, None, "Keep one such column."))
        else:
            yield from _leaves(member.type, path, headers)
        seen.add(name)


def _member(rows: pa.RecordBatch, path: tuple[str, ...]) -> pa.Array:
    return pc.struct_field(rows[path[0]], list(path[1:])) if path[1:] else rows[path[0]]


def text_column(values: pa.Array, name: str) -> Column:
    if pa.types.is_run_end_encoded(values.type):
        values = pc.run_end_decode(values)
    if pa.types.is_dictionary(values.type):
        # Arrow cannot take from string views, which Polars' categories are.
        is_view = values.dictionary.type == pa.string_view()
        values = (values.dictionary.cast(pa.string()) if is_view else values.dictionary).take(values.indices)
    if values.type == pa.bool8():
        values = pc.not_equal(values.storage, 0)
    kind = values.type
    if kind == _SPELT:
        text, own_kinds, rules, mends = values.flatten()
        found = dict(zip(rules.drop_null().to_pylist(), mends.drop_null().to_pylist(), strict=True))
        return Column(text, own_kinds, [Flaw(*each).at(pc.equal(rules, each[0])) for each in found.items()])
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return _all_of(_FLOATS.get(kind, kinds.NUMBER), _plain_numbers(values))
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_time(kind):
        return _all_of(kinds.TIME, _iso_times(values))
    if kind == pa.uuid():
        values = pa.array([value and str(value) for value in values.to_pylist()], pa.string())
    if pa.types.is_nested(kind):
        raise Unreadable(Fault(columns.NESTED.rule, None, name, str(kind), columns.NESTED.mend))
    if pa.types.is_duration(kind):
        mend = "A duration's unit would be lost. Deliver a plain number, or list the column under `drop`."
        raise Unreadable(Fault("unreadable_type", None, name, str(kind), mend))
    try:
        text = values.cast(pa.string())
        text.validate(full=True)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise Unreadable(Fault(columns.BINARY.rule, None, name, str(kind), columns.BINARY.mend)) from None
    return _all_of(kinds.NUMBER if pa.types.is_integer(kind) else None, text)


def _all_of(kind: str | None, text: pa.Array) -> Column:
    return Column(text, pa.repeat(pa.scalar(kind, pa.string()), len(text)))


def _plain_numbers(numbers: pa.Array) -> pa.Array:
    text = numbers.cast(pa.string())
    # Arrow gives only very large and very small numbers an exponent.
    unusual = pc.unique(text.filter(pc.match_substring(text, "e", ignore_case=True)))
    plain = pa.array([columns.plain_number(Decimal(each)) for each in unusual.to_pylist()], pa.string())
    usual = pc.if_else(pc.match_substring(text, "."), pc.ascii_rtrim(pc.ascii_rtrim(text, "0"), "."), text)
    return pc.coalesce(plain.take(pc.index_in(text, unusual)), usual)


def _iso_times(times: pa.Array) -> pa.Array:
    is_instant = pa.types.is_timestamp(times.type) and times.type.tz is not None
    text = (times.cast(pa.timestamp(times.type.unit)) if is_instant else times).cast(pa.string())
    text = pc.replace_substring(text, " ", "T", max_replacements=1)
    return pc.binary_join_element_wise(text, "Z", "") if is_instant else text
