"""Collecting a file's faults: a count per rule, the first few, and a file of all offending rows."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.csv

from snapshot_builder.engine.offenders import append_csv
from snapshot_builder.ingest.readers.batches import Fault
from snapshot_builder.spec.sources import Source

_EXAMPLES_PER_RULE = 3
_LONGEST_EXAMPLE = 120
_LONGEST_ROW_BYTES = 2**26
_MULTILINE = pyarrow.csv.ParseOptions(newlines_in_values=True)


class FaultLog:
    def __init__(self, source: Source, path: Path) -> None:
        self.path = path
        self.counts: Counter[str] = Counter()
        self._examples: dict[tuple[str, str | None], list[Fault]] = {}
        self._source = source
        self._fields = list(source.fields)
        self._masks = source.masks
        self._keeps_secrets = source.masks or bool(source.drop)

    @property
    def examples(self) -> list[Fault]:
        return sorted((f for faults in self._examples.values() for f in faults), key=lambda f: f.line or 0)

    def emptied(self) -> "FaultLog":
        return FaultLog(self._source, self.path.with_suffix(".later.csv"))

    def may_name(self, is_wanted: Callable[[str], bool]) -> bool:
        """Whether any cell of the offending rows, or any piece of a row that did not split, is a wanted one."""
        return self.path.exists() and any(
            is_wanted(piece) for row in offending_rows(self.path) for piece in pieces_of(row)
        )

    def forget_values(self) -> None:
        """Keep only the rule, line and field of each fault."""
        self._examples = {key: [f._replace(value=None) for f in each] for key, each in self._examples.items()}
        if self.path.exists():
            places = [row[:3] for row in offending_rows(self.path)]
            rules, lines, fields = map(pa.array, zip(*places, strict=True))
            self.path.unlink()
            self._write(rules, lines, fields, pa.nulls(len(places)), {})

    def has(self, rule: str, field: str) -> bool:
        return (rule, field) in self._examples

    def described(self, most: int) -> list[str]:
        """Give the places of the first faults, each rule's followed by how to mend them."""
        lines = []
        examples = sorted(self.examples[:most], key=lambda fault: (fault.rule, fault.mend))
        for mend, faults in groupby(examples, key=lambda fault: fault.mend):
            lines += [f"  {_place(fault)}" for fault in faults]
            lines += [f"    {line}" for line in mend.splitlines()]
        return lines

    def add(self, faults: Sequence[Fault]) -> None:
        """Record faults that belong to no readable row."""
        # Raw text may hold a value that must never be stored.
        faults = [fault._replace(value=None) for fault in faults] if self._keeps_secrets else faults
        for fault in faults:
            self.counts[fault.rule] += 1
            self._keep_example(fault)
        if faults:
            rules, lines, fields, values, _ = zip(*faults, strict=True)
            self._write(pa.array(rules), pa.array(lines), pa.array(fields), pa.array(values), {})

    def add_rows(
        self, rule: str, field: str | None, mend: str, lines: pa.Array, rows: Mapping[str, pa.Array]
    ) -> None:
        """Record rows, given as text by field, that break one rule."""
        # In a row whose columns have shifted, a masked value can be anywhere.
        count, rows = len(lines), {} if self._masks else rows
        values = rows.get(field or "", pa.nulls(count))
        self.counts[rule] += count
        for line, value in zip(lines[:_EXAMPLES_PER_RULE], values[:_EXAMPLES_PER_RULE], strict=True):
            self._keep_example(Fault(rule, line.as_py(), field, value.as_py(), mend))
        self._write(pa.repeat(rule, count), lines, pa.repeat(field, count), values, rows)

    def _keep_example(self, fault: Fault) -> None:
        kept = self._examples.setdefault((fault.rule, fault.field), [])
        if len(kept) < _EXAMPLES_PER_RULE:
            long = fault.value is not None and len(fault.value) > _LONGEST_EXAMPLE
            kept.append(fault._replace(value=f"{fault.value!s:.{_LONGEST_EXAMPLE}}...") if long else fault)

    def _write(
        self,
        rules: pa.Array,
        lines: pa.Array,
        fields: pa.Array,
        values: pa.Array,
        rows: Mapping[str, pa.Array],
    ) -> None:
        columns = [
            rules,
            lines,
            fields,
            values,
            *(rows.get(name, pa.nulls(len(lines))) for name in self._fields),
        ]
        names = ["rule", "line", "field", "value", *self._fields]
        with self.path.open("ab") as output:
            table = pa.table([column.cast(pa.string()) for column in columns], names)
            append_csv(output, table, header=not output.tell())


class OffendingRow(NamedTuple):
    rule: str
    line: str
    field: str
    value: str
    # All are empty if the row did not split, and `value` is its raw text.
    cells: dict[str, str]


def offending_rows(path: Path) -> Iterator[OffendingRow]:
    """Read back a file of offending rows. Its header is read as a row, which makes every column text."""
    options = pyarrow.csv.ReadOptions(autogenerate_column_names=True, block_size=_LONGEST_ROW_BYTES)
    with pyarrow.csv.open_csv(path, options, _MULTILINE) as reader:
        rows = (
            list(map(str, row)) for batch in reader for row in zip(*batch.to_pydict().values(), strict=True)
        )
        names = next(rows)[4:]
        for rule, line, field, value, *cells in rows:
            yield OffendingRow(rule, line, field, value, dict(zip(names, cells, strict=True)))


def pieces_of(row: OffendingRow) -> set[str]:
    """Return the values of an offending row, and those that its raw text may consist of."""
    split = [] if any(row.cells.values()) else re.split(r'[,;|\t":{}]', row.value)
    return {each.strip() for each in (row.value, *row.cells.values(), *split)} - {""}


def _place(fault: Fault) -> str:
    place = ", ".join(filter(None, [f"line {fault.line}" if fault.line else None, fault.field]))
    value = "" if fault.value is None else f" {fault.value!r}"
    return f"{place}{': ' if place else ''}{fault.rule}{value}"
