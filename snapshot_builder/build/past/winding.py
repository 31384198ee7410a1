"""Turning a table as it was dumped into the table as it stood at an earlier cutoff."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from snapshot_builder.build.checks import Check
from snapshot_builder.build.findings import refusal, run_check
from snapshot_builder.build.links import matching
from snapshot_builder.build.past.knowledge import Knowledge
from snapshot_builder.build.sql.syntax import Select, parse_select
from snapshot_builder.engine.database import SQL_TYPES, Database, column_list
from snapshot_builder.engine.time_columns import TimeColumn
from snapshot_builder.ingest.misdated_dumps import refuse_later_times
from snapshot_builder.spec.model import RESERVED_PREFIX, quote
from snapshot_builder.spec.reconstruction import appears_column, appears_with, known_from
from snapshot_builder.spec.tables import Reference

_MEND_THE_DUMP = "Replace the dump with a corrected one, or fill the value in with the table's `sql`."


@dataclass
class Winder:
    database: Database
    knowledge: Knowledge
    cutoff: datetime
    offenders_folder: Path
    # For the tables that others appear with, a relation of their rows as dumped.
    _dumped: dict[str, str] = field(default_factory=dict)

    def create_table(self, name: str, select: Select, create: Callable[[str, Select], None]) -> None:
        """Have `create` run a table's SQL, check the dump's time against the rows, and wind them back if need be."""
        contract, table = self.knowledge.contract, self.knowledge.contract.tables[name]
        types = {each: SQL_TYPES[column.full_type] for each, column in table.columns.items()}
        if name in self.knowledge.unknown.tables:
            self.database.execute(
                f"CREATE TABLE {quote(name)} ({', '.join(f'{quote(n)} {type}' for n, type in types.items())})"
            )
            return
        if unknown := self.knowledge.unknown.columns.get(name):
            nulls = ", ".join(f"NULL::{types[each]} AS {quote(each)}" for each in unknown)
            sql = f"SELECT * REPLACE ({nulls}) FROM ({select.sql})"
            select = parse_select(sql, select.reads, f"the table {name}")
        create(name, select)
        choice = self.knowledge.dumps.get(table.source or "")
        if table.history and choice and choice.parts:
            refuse_later_times(self.database, quote(name), contract, name, choice.parts[0])
        if name not in self.knowledge.wound_back or table.history == "timeless":
            return
        dumped = f"{RESERVED_PREFIX}_dumped_{list(contract.tables).index(name)}"
        self.database.execute(f"ALTER TABLE {quote(name)} RENAME TO {dumped}")
        rows = f"({self._rows_that_existed(name, dumped)})"
        self.database.execute(f"CREATE TABLE {quote(name)} AS SELECT {self._values(name, rows)} FROM {rows}")
        if any(parent and parent.table == name for parent in map(appears_with, contract.tables.values())):
            self._dumped[name] = dumped
        else:
            self.database.execute(f"DROP TABLE {dumped}")

    def _rows_that_existed(self, name: str, dumped: str) -> str:
        contract = self.knowledge.contract
        if column := appears_column(contract.tables[name]):
            self._require_none(
                name,
                f"FROM {dumped} WHERE {quote(column)} IS NULL",
                [column],
                f"{column} is NULL, so it is not known when the row appeared. {_MEND_THE_DUMP}",
            )
            return f"FROM {dumped} WHERE {self._is_past(name, dumped, column)}"
        if parent := appears_with(contract.tables[name]):
            same = matching(contract, name, "child", contract.link_to_parent(parent), "parent")
            self._require_parents(name, dumped, parent, same)
            return (
                f"SELECT child.* FROM {dumped} AS child SEMI JOIN {quote(parent.table)} AS parent ON {same}"
            )
        return f"FROM {dumped}"

    def _require_parents(self, name: str, dumped: str, parent: Reference, same: str) -> None:
        tables, dumps = self.knowledge.contract.tables, self.knowledge.dumps
        own, other = (dumps.get(tables[each].source or "") for each in (name, parent.table))
        orphans = f"FROM {dumped} WHERE {' OR '.join(f'{quote(each)} IS NULL' for each in parent.columns)}"
        # Parents that were dumped earlier cannot include those that came between the two dumps.
        is_older = not (own and other and other.parts and other.parts[0].as_of >= own.parts[0].as_of)
        parents = self._dumped.get(parent.table, quote(parent.table))
        if parent.to:
            # Once wound back, the parents may no longer show that they were several.
            names = column_list(parent.to)
            repeated = f"SELECT {names} FROM {parents} GROUP BY ALL HAVING count(*) > 1"
            self._require_none(
                name,
                f"SELECT child.* FROM {dumped} AS child SEMI JOIN ({repeated}) AS parent ON {same}",
                list(parent.columns),
                f"The row has several parents in {parent.table}, so it is not known when it appeared. "
                f"{_MEND_THE_DUMP}",
            )
        if not is_older or tables[parent.table].history == "timeless":
            orphans = f"SELECT child.* FROM {dumped} AS child ANTI JOIN {parents} AS parent ON {same}"
        self._require_none(
            name,
            orphans,
            list(parent.columns),
            f"The row has no parent in {parent.table}, so it is not known when it appeared. {_MEND_THE_DUMP}",
        )

    def _values(self, name: str, rows: str) -> str:
        table = self.knowledge.contract.tables[name]
        waiting, shown_if = known_from(table), dict[str, str]()
        for time in dict.fromkeys(waiting.values()):
            own = [column for column, each in waiting.items() if each == time]
            filled = f"(FROM {rows} WHERE {' OR '.join(f'{quote(each)} IS NOT NULL' for each in own)})"
            shown_if |= dict.fromkeys(own, self._is_past(name, filled, time))
        return ", ".join(
            f"CASE WHEN {shown_if[each]} THEN {quote(each)} END AS {quote(each)}"
            if each in shown_if
            else quote(each)
            for each in table.columns
        )

    def _is_past(self, name: str, rows: str, column: str) -> str:
        """Return the condition that a time is before the cutoff, having made sure that each row settles it."""
        time = TimeColumn.of(self.database, rows, self.knowledge.contract, name, column)
        self._require_none(
            name,
            f"FROM {rows} WHERE {time.is_no_time()}",
            [column],
            f"{column} is not a time such as 2026-09-08 or 2026-09-08 09:00:00. Replace the dump with a "
            "corrected one, or convert the column in the table's `sql`.",
        )
        self._require_none(
            name,
            f"FROM {rows} WHERE {time.is_unsettled(self.cutoff)}",
            [column],
            f"{column} does not say whether it is before the cutoff. For a date or a month, build a cutoff at "
            f'which one starts in {time.zone}, as with `daily_cutoff: "00:00"`. For a local time that the '
            "clocks repeat or skip, build a cutoff further from that change.",
        )
        return time.is_before(self.cutoff)

    def _require_none(self, name: str, rows: str, columns: list[str], problem: str) -> None:
        table = self.knowledge.contract.tables[name]
        shown = column_list(dict.fromkeys([*(table.key or table.columns), *columns]))
        check = Check(f"{name}.history", problem, f"SELECT {shown} FROM ({rows})")
        if (finding := run_check(self.database, check, check.sql, self.offenders_folder)).offending:
            raise refusal([finding])
