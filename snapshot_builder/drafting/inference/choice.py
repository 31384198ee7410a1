"""Verifying candidates on all rows, and inferring those that are left without a rival."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from snapshot_builder.drafting.containment import why_broken
from snapshot_builder.drafting.drafted_table import Data, DraftedTable
from snapshot_builder.drafting.inference.by_name import ByName
from snapshot_builder.drafting.inference.by_values import by_values
from snapshot_builder.drafting.inference.candidate import Candidate
from snapshot_builder.drafting.inference.columns import Column, Table, tables_of
from snapshot_builder.drafting.inference.composite import composite_candidates
from snapshot_builder.drafting.inference.names import Names
from snapshot_builder.drafting.inference.words import NATURAL

# With more rivals than this a column is ambiguous, so the queries grow with the columns and not with their pairs.
_MOST_VERIFIED = 8


@dataclass
class Inference:
    inferred: list[Candidate] = field(default_factory=list)
    # Each list has the rivals for the same columns, all of which hold.
    proposed: list[list[Candidate]] = field(default_factory=list)
    # What the names lead one to expect, with why it does not hold.
    broken: list[tuple[Candidate, str]] = field(default_factory=list)


def infer_references(data: Data, drafted: Collection[DraftedTable]) -> Inference:
    """Views take no part, nor do the columns of a declared foreign key."""
    tables = list(tables_of(data, [each for each in drafted if not each.found.is_view]))
    free = {table: _undeclared(table) for table in tables}
    # Keys come first, so that a table which only extends another is known as such.
    columns = sorted((each for table in tables for each in free[table]), key=lambda each: not each.is_key)
    names, choice = Names(tables), _Choice(data)
    by_name = ByName(names)
    unnamed = [each for each in columns if not choice.settle(by_name.candidates(each))]
    # Integers that miss the parent which they name would fit another by chance.
    expected = {each.columns[0] for each, _ in choice.found.broken if each.columns[0].is_numeral}
    identifiers = [each for table in tables for each in names.identifiers[table]]
    for rivals in by_values([each for each in unnamed if each not in expected], identifiers):
        choice.settle(rivals)
    explained = {each.columns[0] for each in choice.found.inferred}
    parents = [t for t in tables if len(t.drafted.key) > 1 and t.columns.keys() >= set(t.drafted.key)]
    for table in tables if parents else ():
        for rivals in composite_candidates(table, free[table], parents, explained):
            choice.settle(rivals)
    return _without_repeats(choice.found)


def _undeclared(table: Table) -> list[Column]:
    declared = {name for foreign in table.drafted.found.foreign_keys for name in foreign.columns}
    return [column for name, column in table.columns.items() if name not in declared]


class _Choice:
    def __init__(self, data: Data) -> None:
        self._data, self.found = data, Inference()
        # For a key that is itself a reference, its parent.
        self._extended: dict[tuple[Column, ...], Table] = {}

    def settle(self, rivals: Sequence[Candidate]) -> bool:
        """Return whether any of them holds."""
        parents = {each.parent for each in rivals}
        rivals = sorted(rivals, key=lambda each: self._extended.get(each.to) in parents)
        holding: dict[Table, Candidate] = {}
        faults: list[tuple[Candidate, str]] = []
        is_cut_short = False
        for each in rivals:
            if each.parent in holding or self._extended.get(each.to) in holding:
                continue
            if is_cut_short := len(holding) + len(faults) == _MOST_VERIFIED:
                break
            if fault := self._fault(each):
                faults.append((each, fault))
            else:
                holding[each.parent] = each
        held = list(holding.values())
        if len(held) == 1 and held[0].is_convincing and not is_cut_short:
            self.found.inferred += held
            self._extended[held[0].columns] = held[0].parent
        elif held:
            self.found.proposed.append(held)
        elif len(parents) == 1 and rivals[0].is_expected:
            self.found.broken += faults[:1]
        return bool(held)

    def _fault(self, candidate: Candidate) -> str | None:
        table, column, target = candidate.table, candidate.columns[0], candidate.to[0]
        if fault := why_broken(self._data, table.drafted, candidate.foreign_key, candidate.parent.drafted):
            return fault
        if table is candidate.parent and column.sample.filled:
            differs = f"CAST({column.sql} AS TEXT) <> CAST({target.sql} AS TEXT)"
            return None if column.count(differs) else "it only repeats each row's own id"
        return None


def _without_repeats(found: Inference) -> Inference:
    """Drop what an inferred reference makes needless: a part of it, or a name copied from the same parent."""
    links = {(each.table, each.parent) for each in found.inferred if each.to[0].name.marker not in NATURAL}
    links |= {
        (each.table, each.parent)
        for each in found.inferred
        if any(key.parent == each.foreign_key.parent for key in each.table.drafted.found.foreign_keys)
    }
    parts = {(c, each.parent) for each in found.inferred if len(each.columns) > 1 for c in each.columns}
    used = {column for each in found.inferred for column in each.columns}

    def is_needless(each: Candidate) -> bool:
        is_copy = each.to[0].name.marker in NATURAL and (each.table, each.parent) in links
        return len(each.columns) == 1 and (is_copy or (each.columns[0], each.parent) in parts)

    def is_open(rivals: Iterable[Candidate]) -> bool:
        return any(len(each.columns) > 1 or each.columns[0] not in used for each in rivals)

    return Inference(
        [each for each in found.inferred if not is_needless(each)],
        list(filter(is_open, found.proposed)),
        [(each, fault) for each, fault in found.broken if is_open([each])],
    )
