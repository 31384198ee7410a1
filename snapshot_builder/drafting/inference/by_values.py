"""Candidates for columns whose names say nothing, from values too peculiar to be in a parent by chance."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.drafting.inference.candidate import Candidate
from snapshot_builder.drafting.inference.columns import Column
from snapshot_builder.drafting.inference.words import IDENTIFYING, NATURAL

_NEGLIGIBLE_CHANCE = 1e-6
# Integers that more tables than this hold are small ones, which tell nothing.
_MOST_HOLDERS = 3
# A numbering that starts as high as this was given a range of its own.
_OWN_RANGE = 1000


def by_values(columns: Sequence[Column], identifiers: Sequence[Column]) -> Iterator[list[Candidate]]:
    """Read each identifier once, looking for two values of every column. Yield each column's candidates."""
    for type, is_telling in (("text", _is_telling_text), ("integer", _is_unnamed_id)):
        children = [each for each in columns if each.type == type and is_telling(each)]
        probes = {value for each in children for value in (each.sample.least, each.sample.greatest)}
        holders: dict[Any, dict[Column, None]] = defaultdict(dict)
        for target in identifiers if children else ():
            is_an_id = target.is_key or target.name.marker not in (None, "name", "title")
            if target.type == type and is_an_id and not target.is_time:
                for value in _held(target, probes):
                    holders[value][target] = None
        for column in children:
            first, last = holders[column.sample.least], holders[column.sample.greatest]
            targets = [each for each in first if each in last and each is not column]
            yield _of_text(column, targets) if type == "text" else _of_integers(column, targets)


def _held(target: Column, probes: Collection[Any]) -> Iterator[Any]:
    table, wanted = target.table.drafted, pa.array(list(probes))
    for (values,) in target.table.data.batches(table.found, [table.readings[target.original]]):
        yield from values.filter(pc.is_in(values, wanted.cast(values.type))).to_pylist()


def _is_telling_text(column: Column) -> bool:
    """The shorter and plainer the values, the more of them it takes."""
    _, distinct, *ends = column.sample
    if (
        not distinct
        or column.is_time
        or any(re.match(r"\d{4}-\d\d\b|\d\d?[/.:]\d\d?\b", end) for end in ends)
    ):
        return False
    length = min(map(len, ends))
    if column.is_numeral:
        return length >= 8 and distinct >= 2
    if all(re.search(r"\d", end) for end in ends):
        return length >= 8 or distinct >= (2 if length >= 4 else 5)
    return length >= 2 and distinct >= (3 if length >= 3 else 8)


def _is_unnamed_id(column: Column) -> bool:
    return column.name.marker in IDENTIFYING and not column.is_own_id and column.sample.distinct > 1


def _of_text(column: Column, targets: Sequence[Column]) -> list[Candidate]:
    # Of two tables with the same ids, values cannot say which is the parent.
    return [
        Candidate((column,), (target,), True)
        for target in targets
        if not (column.is_own_id and column.table.rows >= target.table.rows)
        and (target.is_key or target.name.marker not in NATURAL or column.table is not target.table)
    ]


def _of_integers(column: Column, targets: Sequence[Column]) -> list[Candidate]:
    sparse = [each for each in targets if 2 * each.table.rows < each.bounds[1] - each.bounds[0]]
    if unlikely := [
        each for each in sparse[: _MOST_HOLDERS + 1] if _chance(column, each) < _NEGLIGIBLE_CHANCE
    ]:
        return [Candidate((column,), (target,), True) for target in unlikely]
    if len(targets) > _MOST_HOLDERS or column.name.marker != "id" or not column.name.stem:
        return []
    return [
        Candidate((column,), (target,), column.sample.distinct >= 5)
        for target in targets
        if target.bounds[0] >= _OWN_RANGE and (target.table is not column.table or not column.may_be_unique)
    ]


def _chance(column: Column, target: Column) -> float:
    """Estimate how likely the sampled values would all be in the target, were they unrelated to it."""
    _, distinct, least, greatest = column.sample
    between = target.count(f"{target.sql} BETWEEN {int(least)} AND {int(greatest)}")
    return float(min(1, between / (greatest - least + 1)) ** distinct)
