"""Reading a Parquet file. Columns match fields by name, and the folder's name adds none."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from snapshot_builder.ingest.readers import columns, kinds
from snapshot_builder.ingest.readers.batches import (
    INDEX_NAMES,
    Fault,
    Headers,
    TextBatch,
    Unreadable,
    header_key,
)
from snapshot_builder.ingest.readers.columns import BATCH_ROWS, Column, batch_of
from snapshot_builder.spec.sources import Source

_BUFFER_BYTES = 2**20
_FLOATS = {pa.float16(): kinds.FLOAT16, pa.float32(): kinds.FLOAT32, pa.float64(): kinds.FLOAT64}


def read_parquet(path: Path, source: Source) -> Iterator[TextBatch]:
    try:
        # Read as nanoseconds, the old INT96 times would wrap round outside the years 1677 to 2262.
        with pq.ParquetFile(
            path,
            buffer_size=_BUFFER_BYTES,
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",
            page_checksum_verification=True,
        ) as file:
            yield from _batches(file, source)
    except (pa.ArrowException, UnicodeError) as error:
        mend = f"The file cannot be read as Parquet ({str(error)[:120]}). Deliver a whole copy."
        raise Unreadable(Fault("damaged_file", None, None, None, mend)) from None


def _batches(file: pq.ParquetFile, source: Source) -> Iterator[TextBatch]:
    headers = Headers(source)
    leaves = list(_leaves(file.schema_arrow, (), headers))
    names = [".".join(path) for path, _ in leaves]
    for position, (name, (_, kind)) in enumerate(zip(names, leaves, strict=True)):
        if not header_key(name):
            raise Unreadable(
                Fault("unnamed_column", None, None, None, f"Name column {position + 1}, or remove it.")
            )
        if name in INDEX_NAMES and not headers.declares(name) and not pa.types.is_integer(kind):
            mend = "This index holds more than row numbers. Give its name as a field's `header`, or under `drop`."
            raise Unreadable(Fault("unnamed_column", None, name, None, mend))
    records = [name for name, (_, kind) in zip(names, leaves, strict=True) if pa.types.is_struct(kind)]
    positions, header = headers.match(names, None, records)
    batches = file.iter_batches(
        BATCH_ROWS, columns=[names[at] for at in positions.values()], use_threads=False
    )
    first = 1
    for rows in batches if file.metadata.num_rows else [pa.RecordBatch.from_pylist([], file.schema_arrow)]:
        fields = {field: _column(_member(rows, leaves[at][0]), names[at]) for field, at in positions.items()}
        yield batch_of(pa.arange(first, first + rows.num_rows), fields, header)
        first += rows.num_rows


def _leaves(
    members: Iterable[pa.Field], parent: tuple[str, ...], headers: Headers
) -> Iterator[tuple[tuple[str, ...], pa.DataType]]:
    """Yield the path and type of each column, and of each member of the records that dotted names reach into."""
    seen = set()
    for member in members:
        name = ".".join(path := (*parent, member.name))
        if not (pa.types.is_nested(member.type) and headers.reaches_into(name)):
            yield path, member.type
        elif not pa.types.is_struct(member.type):
            raise Unreadable(Fault(columns.NESTED.rule, None, name, str(member.type), columns.NESTED.mend))
        elif name in seen:
            raise Unreadable(Fault("repeated_column", None, name, None, "Keep one such column."))
        else:
            yield from _leaves(member.type, path, headers)
        seen.add(name)


def _member(rows: pa.RecordBatch, path: tuple[str, ...]) -> pa.Array:
    return pc.struct_field(rows[path[0]], list(path[1:])) if path[1:] else rows[path[0]]


def _column(values: pa.Array, name: str) -> Column:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    kind = values.type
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
