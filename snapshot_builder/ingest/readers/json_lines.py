"""Reading JSON Lines: one object on each line. Numbers keep the digits that they were written with."""

import json
from collections.abc import Iterator
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.ingest.readers import kinds
from snapshot_builder.ingest.readers.batches import Fault, Header, Headers, TextBatch, Unreadable
from snapshot_builder.ingest.readers.columns import NESTED, Column, Flaw, batch_of
from snapshot_builder.ingest.readers.text_files import numbered_lines
from snapshot_builder.spec.model import literal
from snapshot_builder.spec.sources import Source

REPEATED_KEY = Flaw("repeated_key", "The object has this key twice, so its value is unclear. Keep one.")

# DuckDB would round a number with a fraction or an exponent, so on such lines the numbers are put in quotes
# first. Each match runs from one number to the next over whole strings, and the added 0 ends the last one.
_MEMBERS = r"""
    SELECT json_keys(object, {record}) AS keys, json_type(object, {members}) AS types,
        CASE WHEN list_contains(types, 'DOUBLE') THEN json_extract_string(
            regexp_replace(
                '[' || object || ',0]', '((?:[^"0-9-]|"(?:[^"\\]|\\.)*")*)([0-9-][\w.+-]*)', '\1"\2"', 'g'
            ),
            {quoted_members}
        ) ELSE json_extract_string(object, {members}) END AS texts
    FROM (SELECT CASE WHEN starts_with(line, '{{') AND json_valid(line) THEN line END AS object FROM lines)
"""


def read_json_lines(path: Path, source: Source) -> Iterator[TextBatch]:
    headers, header = Headers(source), Header()
    for numbers, lines in json_lines(path, source):
        objects = _objects(lines, ())
        sound = pc.is_valid(objects["keys"]).combine_chunks()
        broken = [not_json(line) for line in numbers.filter(pc.invert(sound)).to_pylist()]
        numbers, lines = numbers.filter(sound), lines.filter(sound)
        members = pa.concat_tables(_members(objects.filter(sound), (), lines, numbers, headers))
        yield batch_of(numbers, _columns(members, numbers, headers, header), header, broken)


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


def _objects(lines: pa.Array, path: tuple[str, ...]) -> pa.Table:
    """Return the keys, types and texts of the record that each line has at a path."""
    steps = "".join(f".{json.dumps(key, ensure_ascii=False)}" for key in path)
    paths = {"record": f"${steps}", "members": f"${steps}.*", "quoted_members": f"$[0]{steps}.*"}
    with duckdb.cursor() as cursor:
        cursor.register("lines", pa.table({"line": lines}))
        return cursor.sql(
            _MEMBERS.format(**{name: literal(each) for name, each in paths.items()})
        ).to_arrow_table()


def _members(
    objects: pa.Table, path: tuple[str, ...], lines: pa.Array, numbers: pa.Array, headers: Headers
) -> Iterator[pa.Table]:
    """Yield a row for each member, with the members of a record in its place if a dotted name reaches into it."""
    keys, types, texts = (objects[name].combine_chunks() for name in ("keys", "types", "texts"))
    prefix = "".join(f"{key}." for key in path)
    members = pa.table(
        {
            "owner": pc.list_parent_indices(keys),
            "name": keys.flatten(),
            "type": types.flatten(),
            "text": texts.flatten(),
        }
    )
    for key in pc.unique(members["name"]).to_pylist():
        if headers.reaches_into(prefix + key):
            named = pc.equal(members["name"], key)
            _check_records(members.filter(named), prefix + key, numbers)
            members = members.filter(
                pc.invert(pc.and_(named, pc.is_in(members["type"], pa.array(["OBJECT", "NULL"]))))
            )
            yield from _members(_objects(lines, (*path, key)), (*path, key), lines, numbers, headers)
    yield (
        members.set_column(1, "name", pc.binary_join_element_wise(prefix, members["name"], ""))
        if path
        else members
    )


def _check_records(records: pa.Table, name: str, numbers: pa.Array) -> None:
    owners = records["owner"].combine_chunks()
    lists = owners.filter(pc.equal(records["type"].combine_chunks(), "ARRAY"))
    for flaw, rows in ((REPEATED_KEY, _repeated(owners)), (NESTED, lists)):
        if len(rows):
            raise Unreadable(Fault(flaw.rule, numbers[rows[0].as_py()].as_py(), name, None, flaw.mend))


def _repeated(ascending: pa.Array) -> pa.Array:
    return ascending[1:].filter(pc.equal(ascending[1:], ascending[:-1]))


def _columns(found: pa.Table, numbers: pa.Array, headers: Headers, header: Header) -> dict[str, Column]:
    found = found.sort_by("owner") if found["owner"].num_chunks > 1 else found
    owners, keys, types, texts = (column.combine_chunks() for column in found.columns)
    names = pc.dictionary_encode(keys)
    firsts = pc.index_in(names.dictionary, keys)
    fields = [
        headers.field_named(name.as_py(), line.as_py(), is_record=kind.as_py() == "OBJECT")
        for name, line, kind in zip(
            names.dictionary, numbers.take(owners.take(firsts)), types.take(firsts), strict=True
        )
    ]
    for key, field in zip(names.dictionary.to_pylist(), fields, strict=True):
        header.note(key, field)
    rows = pa.arange(0, len(numbers))
    columns = {}
    for name in header.names:
        members = pc.indices_nonzero(
            pa.array([field == name for field in fields], pa.bool_()).take(names.indices)
        )
        holders = owners.take(members)
        member_of_row = members.take(pc.index_in(rows, holders))
        repeated = pc.is_in(rows, _repeated(holders))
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
