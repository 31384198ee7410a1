"""Which tables, columns and scopes are known at a cutoff. This follows from the contract, never from the rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from snapshot_builder.build.checks import Check
from snapshot_builder.build.past.column_use import separable_outputs, used_columns
from snapshot_builder.build.sql.syntax import Select
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.reconstruction import (
    Gap,
    Unknown,
    appears_with,
    declared_times,
    unmentioned_columns,
)
from snapshot_builder.store.dump_choice import DumpChoice


@dataclass
class Knowledge:
    contract: Contract
    dumps: Mapping[str, DumpChoice]
    wound_back: list[str] = field(default_factory=list)
    unknown: Unknown = field(default_factory=Unknown)

    @cached_property
    def is_reconstruction(self) -> bool:
        return any(map(self._is_later, self.dumps))

    def trace(self, selects: Mapping[str, Select]) -> None:
        """`selects` has the tables in an order in which they can be built."""
        self.wound_back, self.unknown = [], Unknown()
        if not self.is_reconstruction:
            return
        for name, select in selects.items():
            found = self._columns_of(name, select)
            if isinstance(found, Gap):
                self.unknown.tables[name] = found
                continue
            self.unknown.columns.update({name: found} if found else {})
            self.wound_back += [name] if self._is_later(self.contract.tables[name].source) else []
        for name in selects:
            gaps = {each: gap for each in self.contract.scope if (gap := self._scope_gap(name, each))}
            self.unknown.scopes.update({name: gaps} if gaps and name not in self.unknown.tables else {})

    def can_run(self, check: Check, select: Select) -> bool:
        if not self.is_reconstruction:
            return True
        if check.reads:
            gap = self.unknown.gap
            return not any(map(gap, check.reads)) and not any(gap(t, [name]) for t, name in check.compares)
        rule = self.contract.rules[check.name]
        part = select.tree if rule.check is None else select.tree["where_clause"]
        return not (self._reads_later_dump(select) or self._gap_in(select, part))

    def _is_later(self, source: str | None) -> bool:
        choice = self.dumps.get(source or "")
        return choice is not None and choice.basis in ("reconstructed", "unknown")

    def _reads_later_dump(self, select: Select, *, besides: str | None = None) -> bool:
        inputs = self.contract.inputs
        sources = {inputs[each].partition(".")[0] for each in select.reads if each in inputs}
        return any(map(self._is_later, sources - {besides}))

    def _gap_in(self, select: Select, part: Any) -> Gap | None:
        for table in sorted(select.reads):
            own = self.unknown.columns.get(table)
            if gap := self.unknown.gap(table, used_columns(select.tree, part, table, own) if own else ()):
                return gap
        return None

    def _columns_of(self, name: str, select: Select) -> Gap | dict[str, Gap]:
        """Return the table's unknown columns or, if its rows are unknown, the reason."""
        table = self.contract.tables[name]
        is_later = self._is_later(table.source)
        if is_later and not table.history:
            return Gap(kind="no_history", table=name)
        if self._reads_later_dump(select, besides=table.source):
            return Gap(kind="reads_dump", table=name)
        gaps: dict[str, Gap] = {}
        if gap := self._gap_in(select, select.tree):
            outputs = separable_outputs(select.tree, lambda part: bool(self._gap_in(select, part)))
            if not outputs:
                return gap
            gaps = {
                each: self._gap_in(select, outputs[each.lower()]) or gap
                for each in table.columns
                if each.lower() in outputs
            }
        needed = list(table.key)
        if is_later:
            needed += [time for time, _ in declared_times(table)]
            if parent := appears_with(table):
                needed += parent.columns
                if gap := self.unknown.gap(parent.table, self.contract.parent_columns(parent)):
                    return gap
        if gap := next((gaps[each] for each in needed if each in gaps), None):
            return gap
        for each in unmentioned_columns(table) if is_later else ():
            gaps.setdefault(each, Gap(kind="not_fixed", table=name, column=each))
        return next(iter(gaps.values())) if len(gaps) == len(table.columns) else gaps

    def _scope_gap(self, table: str, dimension: str) -> Gap | None:
        column, link = (
            self.contract.tables[table].reach(dimension).column,
            self.contract.link(table, dimension),
        )
        if link is None:
            return self.unknown.gap(table, [column]) if column else None
        return (
            self.unknown.gap(table, link.columns)
            or self.unknown.gap(link.table, link.other_columns)
            or self._scope_gap(link.table, dimension)
        )
