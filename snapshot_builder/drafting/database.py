"""Drafting a contract that declares what a database's data satisfies, and remarks on the rest."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, repeat

import pyarrow.compute as pc

from snapshot_builder.drafting.drafted_table import Draft, DraftedTable
from snapshot_builder.drafting.keys import declare_key
from snapshot_builder.drafting.relationships import declare_references
from snapshot_builder.ingest.databases.reader import Original, Reader, Unreadable, naming, read_database
from snapshot_builder.ingest.databases.selection import Remark, select, usable_names
from snapshot_builder.spec.errors import Invalid, listing
from snapshot_builder.spec.sources import Source

_ISO_TIME = r"^[0-9]{4}-(0[1-9]|1[0-2])(-[0-3][0-9]([ T][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?Z?)?)?$"


def draft_tables(address: str, exclude: Sequence[str]) -> Draft:
    """Look at a database in one read-only transaction. No value enters the draft."""
    return read_database(address, lambda reader: _draft(reader, address, exclude))


def _draft(reader: Reader, address: str, exclude: Sequence[str]) -> Draft:
    reader.lock(select(reader.tables(), exclude).columns)
    # Listed again, since the state is only now fixed.
    found = reader.tables()
    columns, reasons = select(found, exclude)
    tables = {}
    for (original, taken), name in zip(columns.items(), _table_names(list(columns)), strict=True):
        with naming(address, name):
            try:
                readings = reader.survey(found[original], dict.fromkeys(taken))
            except Unreadable as error:
                reasons[original][None] = f"It cannot be read: {error.reason}."
                continue
            table = DraftedTable(name, found[original], dict(zip(taken, readings, strict=True)))
            table.remarks += _column_remarks(table, reasons[original])
            _note_forms(reader, table)
            declare_key(reader, table)
        tables[original] = table
    declare_references(reader, tables)
    omissions = [
        Remark(kind="left_out", table=".".join(original), message=why[None])
        for original, why in reasons.items()
        if None in why
    ]
    if not tables:
        details = listing((f"{each.table}: {each.message.rstrip('.')}" for each in omissions), 3)
        raise Invalid(
            "no_tables",
            f"The database {reader.name} has no table to take{f' ({details})' if details else ''}. "
            "Check the address, your rights and --exclude.",
        )
    source = usable_names([*(table.name for table in tables.values()), "db"])[-1]
    for table in tables.values():
        table.source = source
    return Draft(reader.name, list(tables.values()), omissions, {source: Source(kind="dumps")})


def _note_forms(reader: Reader, table: DraftedTable) -> None:
    """Say how a time that stays text is written, which the guard, a model or a person could only guess."""
    texts = {name: reading.sql for name, reading in table.readings.items() if reading.type == "text"}
    relation = table.found.relation
    firsts = [
        f"(SELECT {value} FROM {relation} WHERE {value} IS NOT NULL LIMIT 1)" for value in texts.values()
    ]
    for name, first in zip(texts, reader.row(f"SELECT {', '.join(firsts)}") if texts else (), strict=True):
        if first is None and re.fullmatch(
            "timestamp.* without time zone", table.found.columns[name].declared
        ):
            table.forms[name] = "YYYY-MM-DD HH:MM:SS"
        elif re.match(_ISO_TIME, str(first)) and (longest := _longest_time(reader, table, name)):
            letters = chain("YYYYMMDDHHMM", repeat("S"))
            table.forms[name] = "".join(next(letters) if each.isdigit() else each for each in longest)


def _longest_time(reader: Reader, table: DraftedTable, column: str) -> str | None:
    """Return None unless every value is a time."""
    longest, are_times = "", True
    for (values,) in reader.batches(table.found, [table.readings[column]]):
        are_times &= not pc.match_substring_regex(values, _ISO_TIME).false_count
        if pc.max(lengths := pc.binary_length(values)).is_valid:
            longest = max(longest, values[pc.index(lengths, pc.max(lengths)).as_py()].as_py(), key=len)
    return longest if are_times else None


def _table_names(originals: list[Original]) -> list[str]:
    uses = Counter(original[-1].lower() for original in originals)
    return usable_names([each[-1] if uses[each[-1].lower()] == 1 else "_".join(each) for each in originals])


def _column_remarks(table: DraftedTable, left_out: dict[str | None, str]) -> Iterator[Remark]:
    if table.name != table.found.original[-1]:
        message = (
            f"In the database it is {'.'.join(table.found.original)!r}, a name that is taken or reserved."
        )
        yield Remark(kind="renamed", table=table.name, message=message)
    for column, reason in left_out.items():
        yield Remark(kind="left_out", table=table.name, column=column, message=reason)
    for original, name in table.names.items():
        if name != original:
            message = f"In the database it is {original!r}, a name that is taken or reserved."
            yield Remark(kind="renamed", table=table.name, column=name, message=message)
        for message in table.readings[original].remarks:
            yield Remark(kind="read_as", table=table.name, column=name, message=message)
