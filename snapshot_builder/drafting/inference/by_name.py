"""Candidates for one column, from its name."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from snapshot_builder.drafting.inference.candidate import Candidate
from snapshot_builder.drafting.inference.columns import Column, Table
from snapshot_builder.drafting.inference.names import Fit, Match, Names
from snapshot_builder.drafting.inference.roles import QUALIFIERS, means_own_table, players
from snapshot_builder.drafting.inference.words import (
    IDENTIFYING,
    NATURAL,
    SPECIFIC,
    is_named_after,
    is_plural,
)

# Values that stay within this share of a parent's first ids look like those of a small list that is missing.
_LOW_END = 0.1


class ByName:
    def __init__(self, names: Names) -> None:
        self._names = names
        self._specific: dict[str | None, list[Column]] = defaultdict(list)
        for columns in names.identifiers.values():
            for column in columns:
                if column.name.marker in SPECIFIC:
                    self._specific[column.name.marker].append(column)

    def candidates(self, column: Column) -> list[Candidate]:
        """Only the best names count: if their values do not fit, a lesser name's would by chance."""
        stem, marker = column.name
        if not stem:
            return [] if column.is_key else self._of_a_kind(column)
        if marker is None and is_plural(column.words[-1]):
            return []
        matches = self._names.best(column)
        if all(each.fit <= Fit.ABBREVIATION for each in matches) and (tables := self._playing(column)):
            return self._in_a_role(column, tables)
        return [each for match in matches for each in self._named(column, match)]

    def _playing(self, column: Column) -> list[Table]:
        stem, marker = column.name
        if column.is_key or marker in NATURAL or marker == "number":
            return []
        if means_own_table(column.words, stem, column.table.subject):
            return [column.table]
        return next(filter(None, map(self._names.ending_in, players(stem))), [])

    def _named(self, column: Column, match: Match) -> Iterator[Candidate]:
        stem, marker = column.name
        if match.table is column.table and not match.prefix:
            return
        # A table's key is also a reference only if it has just the name of another table.
        if column.is_key and (
            match.prefix or match.fit is Fit.KEY or is_named_after(stem, column.table.subject)
        ):
            return
        is_plain = not match.prefix or match.prefix[-1] in QUALIFIERS
        if marker is None and not is_plain and column.is_numeral:
            return
        is_foreign = self._names.belongs_elsewhere(match, column)
        is_strong, is_an_id = match.fit >= Fit.ENDING and not is_foreign, marker in ("id", "code")
        for target in self._targets(column, match.table):
            if not column.sample.filled:
                # The name must carry it alone.
                is_named = (is_strong and is_plain) or (target.is_key and column.words == target.words)
                if is_named and is_an_id and target.name.marker not in NATURAL:
                    yield Candidate((column,), (target,), column.type == target.type)
            elif not column.is_numeral or (is_strong and is_an_id):
                yield Candidate((column,), (target,), True, is_strong and is_plain and marker == "id")
            elif marker == "number":
                # A parent that has a number besides its id is numbered within something, as a season in a series.
                has_another = any(each.name.marker == "number" for each in match.table.columns.values())
                is_its_id = is_strong and not has_another and _is_spread(column, target)
                yield Candidate((column,), (target,), target.name.marker == "number" or is_its_id)
            else:
                is_named = is_strong or (is_an_id and match.fit > Fit.SPELT_OUT and not is_foreign)
                yield Candidate((column,), (target,), is_named and _is_spread(column, target))

    def _in_a_role(self, column: Column, tables: Sequence[Table]) -> list[Candidate]:
        return [
            Candidate((column,), (target,), bool(column.sample.filled) and _is_spread(column, target))
            for table in tables
            for target in self._targets(column, table)
            if target.name.marker not in NATURAL and (column.sample.filled or column.name.marker)
        ]

    def _of_a_kind(self, column: Column) -> list[Candidate]:
        """A bare sku or email matches its like, in a table with more of them."""
        return [
            Candidate((column,), (target,), True)
            for target in self._specific.get(column.name.marker, ())
            if target.table is not column.table
            and column.sample.distinct > 1
            and (not column.may_be_unique or column.table.rows < target.table.rows)
        ]

    def _targets(self, column: Column, table: Table) -> list[Column]:
        """List a table's identifiers that suit a column, the likeliest first."""
        marker = column.name.marker
        suited = [
            target
            for target in self._names.identifiers[table]
            if target is not column
            and (column.type == target.type or marker in IDENTIFYING or target.type == "integer")
            and (
                marker in (None, target.name.marker)
                or (target.name.marker in IDENTIFYING and marker in IDENTIFYING)
                or (target.is_key and target.type == "text")
            )
        ]
        alike = [each for each in suited if marker and each.name.marker == marker]
        # Two numberings of one table hold each other's small values by chance.
        chosen = alike if alike and column.is_numeral else suited
        return sorted(chosen, key=lambda each: (each not in alike, not each.is_key))


def _is_spread(column: Column, target: Column) -> bool:
    # Those in charge are often the first rows.
    if (column.type, target.type) != ("integer", "integer") or column.table is target.table:
        return True
    least, greatest = target.bounds
    return least is not None and (
        least >= 100 or column.bounds[1] - least + 1 >= _LOW_END * (greatest - least + 1)
    )
