"""Applying a query's filters to stored rows."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, time
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.spec.grants import EVERYTHING, Values
from snapshot_builder.spec.row_filters import Among, Between, Bound, TableFilter

# A larger set costs more to look in than the rows that it spares cost to load.
_MOST_MATCHED = 250_000
_MOST_SCOPE_VALUES = 1000


class RowTest:
    def __init__(self, any_of: Sequence[Sequence[Among | Between]], among: Mapping[str, pa.Array]) -> None:
        """A row passes if it meets one of `any_of`, and each column of `among` has one of those values."""
        self._any_of, self._among = any_of if all(any_of) else (), among
        self.columns = list(dict.fromkeys([*(each.column for own in self._any_of for each in own), *among]))

    @classmethod
    def of(cls, filter: TableFilter, earlier: Mapping[str, pa.Table]) -> "RowTest":
        matches = [each for each in filter.matches if each.table in earlier]
        among = {
            column: pc.unique(earlier[table][other])
            for column, table, other in matches
            if earlier[table].num_rows <= _MOST_MATCHED
        }
        return cls(filter.any_of, among)

    def values_of(self, column: str) -> Values:
        """List the only values that a passing row can have in a column."""
        if column in self._among and len(self._among[column]) <= _MOST_SCOPE_VALUES:
            return tuple(sorted(self._among[column].drop_null().to_pylist()))
        listed = [
            next((each.values for each in own if each.column == column and isinstance(each, Among)), None)
            for own in self._any_of
        ]
        return (
            tuple(sorted({each for own in listed for each in own or ()}))
            if listed and all(listed)
            else EVERYTHING
        )

    def passing(self, rows: pa.Table) -> pa.ChunkedArray:
        """Return true for each row that passes, and false or null for the others."""
        masks = [pc.is_in(rows[column], values) for column, values in self._among.items()]
        if self._any_of:
            each_one = (
                reduce(pc.and_, (m for each in own for m in _masks(each, rows))) for own in self._any_of
            )
            masks.append(reduce(pc.or_kleene, each_one))
        return reduce(pc.and_, masks)


def _masks(condition: Among | Between, rows: pa.Table) -> Iterator[pa.ChunkedArray]:
    values = rows[condition.column]
    if isinstance(condition, Among):
        wanted = pa.array(condition.values, values.type)
        yield pc.equal(values, wanted[0]) if len(wanted) == 1 else pc.is_in(values, wanted)
        return

    def bound(value: Bound, time_of_day: time) -> pa.Scalar:
        is_day = isinstance(value, date) and pa.types.is_timestamp(values.type)
        return pa.scalar(datetime.combine(value, time_of_day) if is_day else value, values.type)  # type: ignore[arg-type]

    if condition.low is not None:
        yield pc.greater_equal(values, bound(condition.low, time.min))
    if condition.high is not None:
        yield pc.less_equal(values, bound(condition.high, time.max))
