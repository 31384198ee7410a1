"""Reading from a snapshot the rows that some grants allow. This is where scope is enforced."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.engine import parquet
from snapshot_builder.engine.database import in_parallel
from snapshot_builder.engine.table_files import PART, POSITION, scope_columns, stored_columns
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.grants import EVERYTHING, Grant, Values
from snapshot_builder.spec.manifest import Part, ScopeValue, Snapshot
from snapshot_builder.store.objects import Objects

Bound = Sequence[ScopeValue | None] | None


class GrantedRows:
    """The rows of one table that at least one grant covers in every dimension."""

    def __init__(self, objects: Objects, snapshot: Snapshot, table: str, grants: Sequence[Grant]) -> None:
        contract = snapshot.contract
        self._objects = objects
        self._stored = snapshot.manifest.tables[table]
        self._types = {
            name: parquet.ARROW_TYPES[type] for name, type in stored_columns(contract, table).items()
        }
        self._scope = scope_columns(contract, table)
        restricted = [each for each in contract.scope if contract.tables[table].reach(each).restricted]
        self._grants = [
            [grant[dimension] for dimension in self._scope]
            for grant in grants
            if all(grant[dimension] == EVERYTHING for dimension in restricted)
        ]

    def read(self, columns: Sequence[str], deadline: Deadline | None) -> pa.Table:
        """Return stored columns in no order. A row that is shared through children may come several times."""
        parts = [
            (index, part, grants)
            for index, part in enumerate(self._stored.parts)
            if (grants := [g for g in self._grants if _may_hold(g, part.first_scope, part.last_scope)])
        ]
        removed = (
            parquet.read_table(self._objects, self._stored.removed)
            if parts and self._stored.removed
            else None
        )

        def read_part(work: tuple[int, Part, list[list[Values]]]) -> pa.Table:
            if deadline:
                deadline.check("cutting the extract")
            index, part, grants = work
            gone = removed[POSITION].filter(pc.equal(removed[PART], index)) if removed else []
            return self._read_part(part, grants, gone, columns)

        empty = pa.schema([(name, self._types[name]) for name in columns]).empty_table()
        return pa.concat_tables([empty, *in_parallel(read_part, parts)])

    def _read_part(
        self, part: Part, grants: list[list[Values]], gone: pa.ChunkedArray, columns: Sequence[str]
    ) -> pa.Table:
        file = parquet.open_file(self._objects, part)
        names = list(self._scope.values())
        scope = file.read(list(dict.fromkeys(names)), use_threads=False) if names else None
        wanted = pa.repeat(False, part.rows)
        for grant in grants:
            matches = [
                pc.is_in(scope[name], pa.array(values, self._types[name]))
                for name, values in zip(names, _within(grant, part), strict=True)
                if scope and values != EVERYTHING
            ]
            wanted = pc.or_(wanted, reduce(pc.and_, matches, pa.repeat(True, part.rows)))
        if len(gone):
            wanted = pc.and_not(wanted, pc.is_in(pa.arange(0, part.rows), gone.combine_chunks()))
        wanted = wanted.combine_chunks() if isinstance(wanted, pa.ChunkedArray) else wanted
        groups, masks, start = [], [pa.array([], pa.bool_())], 0
        for group in range(file.num_row_groups):
            mask = wanted.slice(start, file.metadata.row_group(group).num_rows)
            start += len(mask)
            if mask.true_count:
                groups.append(group)
                masks.append(mask)
        rows = file.read_row_groups(groups, list(columns), use_threads=False)
        # Arrow reads a.b as a path, so a name with a dot can bring other columns along.
        return rows.select(columns).filter(pa.concat_arrays(masks))


def _within(grant: Sequence[Values], part: Part) -> list[Values]:
    """Drop the listed values that a part cannot hold, so that a huge grant is not hashed for every part."""
    narrowed = list(grant)
    for index, (first, last) in enumerate(zip(part.first_scope, part.last_scope, strict=True)):
        values = grant[index]
        if values != EVERYTHING and first is not None:
            narrowed[index] = values[
                bisect_left(values, first) : None if last is None else bisect_right(values, last)
            ]
        if first != last:
            break
    return narrowed


def _may_hold(grant: Sequence[Values], first: Bound, last: Bound) -> bool:
    """Whether rows sorted from the scope `first` to `last` may match a grant. None is no bound."""
    if not grant:
        return True
    values, rest = grant[0], grant[1:]
    if first and last and first[0] == last[0]:
        return (values == EVERYTHING or _listed(values, first[0])) and _may_hold(rest, first[1:], last[1:])
    if values == EVERYTHING:
        return True
    if first and first[0] is None:
        return False
    start = bisect_right(values, first[0]) if first else 0  # type: ignore[type-var]
    end = bisect_left(values, last[0]) if last and last[0] is not None else len(values)
    return (
        start < end
        or bool(first and _listed(values, first[0]) and _may_hold(rest, first[1:], None))
        or bool(last and _listed(values, last[0]) and _may_hold(rest, None, last[1:]))
    )


def _listed(values: Sequence[ScopeValue], value: ScopeValue | None) -> bool:
    return value is not None and bisect_left(values, value) < bisect_right(values, value)
