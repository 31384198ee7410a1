"""Reading from a snapshot the rows that some grants allow. This is where scope is enforced."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.engine import parquet
from snapshot_builder.engine.table_files import scope_columns, stored_columns
from snapshot_builder.engine.threads import CORES, in_parallel
from snapshot_builder.extracts.matching_rows import RowTest
from snapshot_builder.extracts.parts import Bound, Parts, Selected
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.grants import EVERYTHING, Grant, Values
from snapshot_builder.spec.manifest import Part, ScopeValue, Snapshot
from snapshot_builder.spec.row_filters import Among

# Besides one in each layer.
_FEW_PARTS = 3
# Each batch hashes the values that it looks for anew.
_PARTS_TESTED_AT_ONCE = 32
# A part's index, the part, and the grants that may match in it.
_Candidate = tuple[int, Part, list[list[Values]]]


class GrantedRows:
    """The rows of one table that at least one grant covers in every dimension."""

    def __init__(
        self,
        parts: Parts,
        snapshot: Snapshot,
        table: str,
        grants: Sequence[Grant],
        withheld: Mapping[int, pa.Array],
    ) -> None:
        contract = snapshot.contract
        self._parts = parts
        self._withheld = withheld
        self._stored = snapshot.manifest.tables[table]
        self._types = {
            name: parquet.ARROW_TYPES[type] for name, type in stored_columns(contract, table).items()
        }
        self._scope = scope_columns(contract, table)
        self._shared_key = contract.tables[table].key if contract.is_shared(table) else ()
        # Parquet counts each field of a mixed column as a column.
        leaves = [name for name, type in self._types.items() for _ in range(type.num_fields or 1)]
        self._scope_positions = [leaves.index(name) for name in self._scope.values()]
        restricted = [each for each in contract.scope if contract.tables[table].reach(each).restricted]
        self._grants = [
            [grant[dimension] for dimension in self._scope]
            for grant in grants
            if all(grant[dimension] == EVERYTHING for dimension in restricted)
        ]
        self._candidates = [
            (index, part, near)
            for index, part in enumerate(self._stored.parts)
            if (near := [g for g in self._grants if _may_hold(g, part.first_scope, part.last_scope)])
        ]

    @property
    def is_few(self) -> bool:
        """Whether so little must be read that threads would cost more than they save."""
        return len({part.layer for _, part, _ in self._candidates}) + _FEW_PARTS >= len(self._candidates)

    def read(
        self, columns: Sequence[str], deadline: Deadline | None, test: RowTest | None = None
    ) -> pa.Table:
        """Return stored columns in no order. A row that is shared through children may come several times."""
        file = self._stored.removed
        removed = self._parts.removed_positions(file) if file and self._candidates else {}

        def live(work: _Candidate, columns: Sequence[str]) -> Selected:
            if deadline:
                deadline.check("cutting the extract")
            index, part, grants = work
            gone = [each[index] for each in (removed, self._withheld) if index in each]
            within = tuple(tuple(_within(grant, part)) for grant in grants)
            key = (part.sha256, *self._scope.values(), within, *columns)
            rows, positions = self._parts.selected(deadline, key, lambda: self._select(part, within, columns))
            if not (gone and rows.num_rows):
                return Selected(rows, positions)
            # Each of these has a value at the positions that are gone.
            marks = (pc.inverse_permutation(each, max_index=part.rows - 1) for each in gone)
            stays = reduce(pc.and_, (pc.is_null(each).take(positions) for each in marks))
            return Selected(rows.filter(stays), positions.filter(stays))

        def passing(batch: Sequence[_Candidate]) -> list[pa.Table]:
            """Test the rows of several parts at once, and decode the other columns only where some pass."""
            assert test
            tested = [(work[1], *live(work, test.columns)) for work in batch]
            if not (tested := [each for each in tested if each[1].num_rows]):
                return []
            mask, found, start = test.passing(pa.concat_tables(rows for _, rows, _ in tested)), [], 0
            for part, rows, positions in tested:
                if len(hits := pc.filter(positions, mask[start : start + rows.num_rows])):
                    found.append(self._parts.open(part, self._scope_positions).take(hits, columns))
                start += rows.num_rows
            return found

        if test and test.columns:
            scope = [test.values_of(name) for name in self._scope.values()]
            near = [
                each for each in self._candidates if _may_hold(scope, each[1].first_scope, each[1].last_scope)
            ]
            size = min(_PARTS_TESTED_AT_ONCE, -(-len(near) // CORES) or 1)
            batches = [near[at : at + size] for at in range(0, len(near), size)]
            found = [rows for batch in in_parallel(passing, batches) for rows in batch]
        elif self.is_few:
            found = [live(work, columns).rows for work in self._candidates]
        else:
            found = in_parallel(lambda work: live(work, columns).rows, self._candidates)
        if tables := [rows for rows in found if rows.num_rows]:
            return pa.concat_tables(tables)
        return pa.schema([(name, self._types[name]) for name in columns]).empty_table()

    def read_once(
        self, columns: Sequence[str], deadline: Deadline | None, test: RowTest | None = None
    ) -> pa.Table:
        """Return each row once, in no order."""
        if not (key := self._shared_key):
            return self.read(columns, deadline, test)
        copies = self.read(list(dict.fromkeys([*columns, *key])), deadline, test)
        numbered = pa.table(
            [*copies.select(key).columns, pa.arange(0, copies.num_rows)], [*map(str, range(len(key))), "row"]
        )
        firsts = numbered.group_by(numbered.column_names[:-1], use_threads=False).aggregate([("row", "min")])
        return copies.select(columns).take(firsts["row_min"])

    def first_by(self, key: Sequence[str], count: int, deadline: Deadline | None) -> RowTest:
        """Return a test that the first rows in the order of some columns pass."""
        # Parts are sorted by scope, so the first scope that any has may well hold all of these rows.
        starts_with_scope = key[0] == next(iter(self._scope.values()), None)
        firsts = {part.first_scope[0] for _, part, _ in self._candidates if starts_with_scope}
        values = [each for each in firsts if each is not None]
        test = RowTest([[Among(key[0], (min(values),))]], {}) if values else None
        keys = self.read_once(key, deadline, test)
        keys = self.read_once(key, deadline) if test and keys.num_rows < count else keys
        order = [(pc.field(name), "ascending") for name in key]
        first = keys.take(pc.select_k_unstable(keys, count, order)) if keys.num_rows else keys
        return RowTest((), {name: pc.unique(first[name]) for name in key})

    def _select(self, part: Part, grants: Sequence[Sequence[Values]], columns: Sequence[str]) -> Selected:
        opened = self._parts.open(part, self._scope_positions)
        needed = [
            index
            for index, bound in enumerate(opened.bounds)
            if any(_may_hold(grant, *bound) for grant in grants)
        ]
        if not needed:
            return Selected(pa.table({}), pa.array([], pa.int64()))
        names = list(self._scope.values())
        groups, start = range(needed[0], needed[-1] + 1), opened.starts[needed[0]]
        if any(all(values == EVERYTHING for values in grant) for grant in grants):
            rows = opened.read(groups, list(columns)).select(columns)
            return Selected(rows, pa.arange(start, start + rows.num_rows))
        rows = opened.read(groups, list(dict.fromkeys([*columns, *names])))
        wanted = None
        for grant in grants:
            matches = [
                pc.is_in(rows[name], pa.array(values, self._types[name]))
                for name, values in zip(names, grant, strict=True)
                if values != EVERYTHING
            ]
            match = reduce(pc.and_, matches)
            wanted = match if wanted is None else pc.or_(wanted, match)
        return Selected(
            rows.select(columns).filter(wanted), pc.filter(pa.arange(start, start + rows.num_rows), wanted)
        )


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
