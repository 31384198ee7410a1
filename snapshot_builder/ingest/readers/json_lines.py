"""Reading JSON Lines: one flat object on each line. Numbers keep the digits that they were written with."""

from collections.abc import Iterator
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.ingest.readers import kinds
from snapshot_builder.ingest.readers.batches import Fault, Header, Headers, TextBatch, Unreadable
from snapshot_builder.ingest.readers.columns import NESTED, Column, Flaw, batch_of
from snapshot_builder.ingest.readers.text_files import numbered_lines
from snapshot_builder.spec.sources import Source

REPEATED_KEY = Flaw("repeated_key", "The object has this key twice, so its value is unclear. Keep one.")

# DuckDB would round a number with a fraction or an exponent, so on such lines the numbers are put in quotes
# first. Each match runs from one number to the next over whole strings, and the added 0 ends the last one.
_MEMBERS = r"""
    SELECT json_keys(object) AS keys, json_type(object, '$.*') AS types,
        CASE WHEN list_contains(types, 'DOUBLE') THEN json_extract_string(
            regexp_replace(
                '[' || object || ',0]', '((?:[^"0-9-]|"(?:[^"\\]|\\.)*")*)([0-9-][\w.+-]*)', '\1"\2"', 'g'
            ),
            '$[0].*'
        ) ELSE json_extract_string(object, '$.*') END AS texts
    FROM (SELECT CASE WHEN starts_with(line, '{') AND json_valid(line) THEN line END AS object FROM lines)
"""


def read_json_lines(path: Path, source: Source) -> Iterator[TextBatch]:
    headers, header = Headers(source), Header()
    for numbers, lines in json_lines(path, source):
        with duckdb.cursor() as cursor:
            cursor.register("lines", pa.table({"line": lines}))
            objects = cursor.sql(_MEMBERS).to_arrow_table()
        sound = pc.is_valid(objects["keys"]).combine_chunks()
        broken = [not_json(line) for line in numbers.filter(pc.invert(sound)).to_pylist()]
        numbers = numbers.filter(sound)
        yield batch_of(numbers, _columns(objects.filter(sound), numbers, headers, header), broken, header)


def json_lines(path: Path, source: Source) -> Iterator[tuple[pa.Array, pa.Array]]:
    """Yield numbered lines. A file that plainly has another layout gets one fault, not one for each line."""
    index = -1
    for index, (numbers, lines) in enumerate(numbered_lines(path, source.encoding)):
        first = lines[0].as_py()
        if index == 0 and (first == "{" or not first.startswith(("{", "null"))):
            mend = (
                "This is a JSON array or indented JSON. Write one object on each line, as jq -c '.[]' does for "
                "an array and jq -c . for objects."
                if first.startswith(("{", "["))
                else "This is not JSON Lines. Write one JSON object on each line, or name a CSV file *.csv. "
                "Text that is not UTF-8 needs the source's `encoding` setting."
            )
            raise Unreadable(Fault("wrong_format", numbers[0].as_py(), None, None, mend))
        yield numbers, lines
    if index < 0:
        mend = "The file is empty, as a failed export leaves it. Export it again or, if nothing happened, dismiss it."
        raise Unreadable(Fault("empty_file", None, None, None, mend))


def not_json(line: int) -> Fault:
    mend = "The line is not one JSON object. Correct it, and check that the file is whole."
    return Fault("not_json", line, None, None, mend)


def _columns(objects: pa.Table, numbers: pa.Array, headers: Headers, header: Header) -> dict[str, Column]:
    keys, types, texts = (objects[name].combine_chunks() for name in ("keys", "types", "texts"))
    owners, names = pc.list_parent_indices(keys), pc.dictionary_encode(keys.flatten())
    firsts = owners.take(pc.index_in(names.dictionary, keys.flatten()))
    fields = [
        headers.field_named(name, line)
        for name, line in zip(names.dictionary.to_pylist(), numbers.take(firsts).to_pylist(), strict=True)
    ]
    for key, field in zip(names.dictionary.to_pylist(), fields, strict=True):
        header.note(key, field)
    rows, types, texts = pa.arange(0, len(numbers)), types.flatten(), texts.flatten()
    columns = {}
    for name in header.names:
        members = pc.indices_nonzero(
            pa.array([field == name for field in fields], pa.bool_()).take(names.indices)
        )
        holders = owners.take(members)
        member_of_row = members.take(pc.index_in(rows, holders))
        repeated = pc.is_in(rows, holders[1:].filter(pc.equal(holders[1:], holders[:-1])))
        columns[name] = _column(texts.take(member_of_row), types.take(member_of_row), repeated)
    return columns


def _column(text: pa.Array, types: pa.Array, repeated: pa.Array) -> Column:
    breaches = [REPEATED_KEY.at(repeated), NESTED.at(pc.is_in(types, pa.array(["OBJECT", "ARRAY"])))]
    own_kinds = pc.if_else(pc.is_in(types, pa.array(["BIGINT", "UBIGINT", "DOUBLE"])), kinds.NUMBER, None)
    fractional = pc.fill_null(pc.equal(types, "DOUBLE"), False)
    if fractional.true_count:
        # Other digits are taken as written, but 9007199254740992.0 is how a float is printed.
        printed_float = pc.match_substring_regex(text, r"(?i)^(?:-?[0-9]+\.0|-?inf(?:inity)?|-?nan)$")
        own_kinds = pc.if_else(pc.and_(fractional, printed_float), kinds.FLOAT64, own_kinds)
    return Column(text, own_kinds, breaches)
