"""Whether the files of one table are further rows or successive dumps. The data settles it, or the user does."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from snapshot_builder.drafting.answers import Answers, Question
from snapshot_builder.drafting.column_roles import is_export_time, is_id, is_planned_time
from snapshot_builder.drafting.drafted_table import DraftedTable
from snapshot_builder.drafting.files.grouping import Group
from snapshot_builder.drafting.files.likely_keys import likely_keys
from snapshot_builder.drafting.files.typed_rows import PIECE, TypedRows
from snapshot_builder.engine.database import column_list, equal_columns, timestamp
from snapshot_builder.spec.errors import listing
from snapshot_builder.spec.fields import TIME_TYPES
from snapshot_builder.spec.model import RESERVED_PREFIX, literal, quote
from snapshot_builder.spec.time import now, to_local

_UNIT = f"{RESERVED_PREFIX}_unit"
# In any zone, this is still a year that Python has.
_LAST = "TIMESTAMP '9999-01-01'"
_MEANINGS = {
    "rows": "Each file has further rows of one table",
    "dumps": "Each file is the whole table at the date in its name",
    "tables": "Each file is a table of its own",
}


class Span(NamedTuple):
    """The local times of one column in one unit."""

    first: datetime
    last: datetime
    unit: int


@dataclass
class Series:
    """Compares a table's units: its files or, for parts in dated folders, the parts of each date."""

    group: Group
    table: DraftedTable
    data: TypedRows
    answers: Answers
    table_names: Collection[str]

    def __post_init__(self) -> None:
        files, today = self.group.files, to_local(now(), self.answers.time_zone).date()
        periods = [file.period for file in files if file.period and file.period[0] <= today]
        is_dated = len(periods) == len(files) and len({(end - first).days > 1 for first, end in periods}) == 1
        self.is_in_parts = all(file.is_part for file in files) and not any(file.is_copy for file in files)
        self.is_dated = is_dated and (self.is_in_parts or len(set(periods)) == len(periods))
        self.periods = sorted(set(periods)) if self.is_dated else []
        numbers = {period: number for number, period in enumerate(self.periods)}
        units = [numbers[each] for each in periods] if self.is_dated else list(range(len(files)))
        self._units = len(set(units))
        self._rows = f"(SELECT *, {units}[{PIECE} + 1] AS {_UNIT} FROM {self.table.found.relation})"
        self._types = {name: column.declared for name, column in self.table.found.columns.items()}

    def relation(self) -> str:
        """Return `rows`, `dumps` or `tables`."""
        files = self.group.files
        choices = {each: _MEANINGS[each] for each in _MEANINGS if each != "dumps" or self.is_dated}
        is_given = self.answers.given("files", self.group.name) and (files[1:] or self.is_dated)
        if not is_given and (settled := self._evident()):
            return settled
        is_numbered = not any(file.names_a_time or file.is_part or file.is_copy for file in files)
        if not is_given and is_numbered and len({file.stem for file in files}) == len(files):
            # They may be those of shop 1 and shop 2, which one table would no longer tell apart.
            return "tables"
        names = listing((file.relative for file in files), 3)
        text = f"The rows of {names} do not show how these files relate."
        return self.answers.settle(Question("files", (self.group.name,), text, choices))

    def _evident(self) -> str | None:
        if self._units == 1:
            return "rows" if self.event_time or not self.is_dated else "dumps"
        key = self.key_in_each
        if key and not self.is_unique(key):
            return "dumps" if self._are_dumps(key) else None
        is_numbered = not any(file.names_a_time or file.is_part for file in self.group.files)
        if self.event_time and not is_numbered:
            return None if self._may_be_stamped(self.event_time) else "rows"
        values = [name for name in self._types if not is_export_time(name)]
        if key and not any(self._types[name] in TIME_TYPES for name in key):
            # An export may number the same rows anew each time.
            rest = [name for name in values if name not in key]
            return None if rest[1:] and self._mostly_recur(rest) else "rows"
        if self.is_in_parts and not any(file.period for file in self.group.files):
            return "rows"
        return "dumps" if self._are_dumps(values) else None

    @cached_property
    def key_in_each(self) -> tuple[str, ...]:
        keys = likely_keys(self.table, self.table_names)
        return next((key for key in keys if self.is_unique(key, in_each=True)), ())

    def is_unique(self, columns: Sequence[str], *, in_each: bool = False) -> bool:
        listed = column_list([_UNIT, *columns] if in_each else columns)
        has_null = " OR ".join(f"{quote(name)} IS NULL" for name in columns)
        groups = f"SELECT 1 FROM {self._rows} GROUP BY {listed} HAVING count(*) > 1 OR {has_null}"
        return not self.data.row(f"SELECT EXISTS ({groups})")[0]

    @cached_property
    def spans(self) -> dict[str, list[Span]]:
        """By time column, for each unit in which it has values."""
        spans = {}
        for name in (name for name, type in self._types.items() if type in TIME_TYPES):
            value = self._local(name)
            found = self.data.database.execute(
                f"SELECT min({value}), max({value}), {_UNIT} FROM {self._rows} "
                f"WHERE {quote(name)} IS NOT NULL GROUP BY 3 ORDER BY 3"
            )
            spans[name] = [Span(*each) for each in found.fetchall()]
        return spans

    def _local(self, name: str) -> str:
        if self._types[name] != "timestamp":
            return f"{quote(name)}::TIMESTAMP"
        bounded = f"CASE WHEN {quote(name)} > {_LAST} THEN {_LAST} ELSE {quote(name)} END"
        return f"timezone({literal(self.answers.time_zone)}, timezone('UTC', {bounded}))"

    @cached_property
    def event_time(self) -> str | None:
        """The column by which the rows were divided into files."""
        present = to_local(now(), self.answers.time_zone).replace(tzinfo=None)
        columns = [
            name
            for name, spans in self.spans.items()
            if self.table.found.columns[name].required
            and not is_export_time(name)
            and max(span.last for span in spans) <= present
        ]
        apart = [
            name
            for name in columns
            if len(self.spans[name]) > 1
            and all(a.last < b.first for a, b in pairwise(sorted(self.spans[name])))
        ]
        return next(iter([*filter(self.lies_in_periods, columns), *apart]), None)

    def lies_in_periods(self, name: str) -> bool:
        return self.is_dated and all(
            self.periods[unit][0] <= first.date() and last.date() < self.periods[unit][1]
            for first, last, unit in self.spans[name]
        )

    def shares_a_day(self, name: str) -> bool:
        days = f"SELECT 1 FROM {self._rows} GROUP BY {self._local(name)}::DATE HAVING min({PIECE}) < max({PIECE})"
        return bool(self.data.row(f"SELECT EXISTS ({days})")[0])

    def is_ever_later(self, name: str, other: str) -> bool:
        return bool(
            self.data.row(f"SELECT bool_or({self._local(name)} > {self._local(other)}) FROM {self._rows}")[0]
        )

    @cached_property
    def last_events(self) -> dict[int, datetime]:
        """By unit, the last local time at which something happened. Times yet to come are plans, or stand for never."""
        # A clock may be up to 14 hours ahead of UTC.
        limit = timestamp(now() + timedelta(hours=14))
        times = (self._local(name) for name in self.spans if not is_planned_time(name))
        lasts = ", ".join(["NULL::TIMESTAMP", *(f"max({each}) FILTER ({each} <= {limit})" for each in times)])
        found = self.data.database.execute(f"SELECT {_UNIT}, greatest({lasts}) FROM {self._rows} GROUP BY 1")
        return {unit: last for unit, last in found.fetchall() if last}

    def reaches(self, edge: int) -> bool:
        """Whether something happened after the start (0) or end (1) of the period that a file is named for."""
        return any(
            last >= datetime.combine(self.periods[unit][edge], time())
            for unit, last in self.last_events.items()
        )

    def _may_be_stamped(self, column: str) -> bool:
        """One time for a whole file may be that of its export, if the same things come again in the next."""
        if any(first != last for first, last, _ in self.spans[column]):
            return False
        others = [name for name in self._types if name != column]
        labels = [name for name in others if self._types[name] == "text" or is_id(name)]
        return bool(labels and self.is_unique(labels, in_each=True) and self._mostly_recur(labels)) or bool(
            others[1:] and self._mostly_recur(others)
        )

    def _are_dumps(self, key: Sequence[str]) -> bool:
        """Most rows come again with mostly the same values, and the oldest do not drop out as from a window."""
        if not self.is_dated or not key or not self._mostly_recur(key) or self.reaches(1):
            return False
        if self.event_time and any(first != last for first, last, _ in self.spans[self.event_time]):
            return False
        for name, spans in self.spans.items():
            if name != self.event_time and not is_export_time(name) and self._is_window(name, spans, key):
                return False
        others = [
            name
            for name in self._types
            if name not in key and name != self.event_time and not is_export_time(name)
        ]
        if not others:
            return True
        varies = self.data.row(
            f"SELECT {', '.join(f'min({quote(n)}) < max({quote(n)})' for n in others)} FROM {self._rows}"
        )
        others = [name for name, has_several in zip(others, varies, strict=True) if has_several] or others
        agree = ", ".join(
            f"2 * count_if(a.{quote(n)} IS NOT DISTINCT FROM b.{quote(n)}) > count(*)" for n in others
        )
        pairs = f"{self._rows} a JOIN {self._rows} b ON b.{_UNIT} = a.{_UNIT} + 1"
        pairs += f" AND {equal_columns('a', key, 'b', key)}"
        return bool(2 * sum(self.data.row(f"SELECT {agree} FROM {pairs}")) >= len(others))

    def _is_window(self, name: str, spans: Sequence[Span], key: Sequence[str]) -> bool:
        is_later = all(one.first < other.first and one.last < other.last for one, other in pairwise(spans))
        return is_later and self.table.found.columns[name].required and self._lost(key)[0] > 0

    def _mostly_recur(self, columns: Sequence[str]) -> bool:
        lost, rows = self._lost(columns)
        return 2 * lost < rows

    def _lost(self, columns: Sequence[str]) -> tuple[int, int]:
        """Count the values that the next unit lacks, and all values."""
        earlier = f"SELECT DISTINCT {_UNIT} + 1, {column_list(columns)} FROM {self._rows}"
        earlier += f" WHERE {_UNIT} < {self._units - 1}"
        lost = f"{earlier} EXCEPT SELECT {_UNIT}, {column_list(columns)} FROM {self._rows}"
        found = self.data.row(f"SELECT (SELECT count(*) FROM ({lost})), (SELECT count(*) FROM ({earlier}))")
        return found[0], found[1]
