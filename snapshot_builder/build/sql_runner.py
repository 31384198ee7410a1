"""Running tables' and rules' SQL so that the same events give the same rows, and finding the ties that prevent it.

SQL that picks among rows first runs in a form that fails if any of them tie. Only then does it run with the ties
broken by the rows' values, in several orders. If the results differ, the data does not settle the answer.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

import duckdb

from snapshot_builder.build.checks import Check
from snapshot_builder.build.column_types import explanation, typed_columns
from snapshot_builder.build.findings import run_contract_sql
from snapshot_builder.build.sql.ordering.reals import OUT_OF_RANGE
from snapshot_builder.build.sql.ordering.repeatable import Prepared, Repeatable
from snapshot_builder.build.sql.ordering.tie_breaks import TIED, UNBREAKABLE, TieBreaker, Ties
from snapshot_builder.build.sql.syntax import Select, bad_sql
from snapshot_builder.engine.database import Database
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Invalid, Rejected, listing
from snapshot_builder.spec.model import RESERVED_PREFIX, quote

_OTHER = f"{RESERVED_PREFIX}_other_order"
_ROWS_IN_MESSAGE = 2
_ORDER_BY_HINT = (
    "End its ORDER BY with a column that tells them apart, such as the source's `sequence` field or an id."
)
_EXTREME_HINT = "Rank by a row that tells them apart, such as (time, sequence) or (time, id)."
_HINTS = {
    **dict.fromkeys(
        ("arg_max()", "arg_min()", "argmax()", "argmin()", "max_by()", "min_by()"), _EXTREME_HINT
    ),
    **dict.fromkeys(("arg_max_null()", "arg_min_null()"), _EXTREME_HINT),
    "mode()": "Say which of the commonest values wins, as in mode(x ORDER BY x).",
    "json_group_array()": "Give the order, as in to_json(list(x ORDER BY time, id)).",
    "variant_group_array()": "Give the order, as in list(x ORDER BY time, id)::VARIANT.",
    "ASOF JOIN": "Join to one row for each key and time, chosen by the source's `sequence` field or an id.",
    "fill()": "Group the rows first, so that there is one for each value of its ORDER BY.",
}


@dataclass
class SqlRunner:
    database: Database
    contract: Contract
    # The snapshot's format. Under format 1, SQL runs as it is written.
    format: int
    prepared: Prepared = field(default_factory=dict)
    # What was found, for `refuse_ties`. A rule can say more about the same rows, so rules are judged first.
    ties: list[str] = field(default_factory=list)
    _numbers: Iterator[int] = field(default_factory=count)

    def create_table(self, name: str, select: Select) -> None:
        subject, table = f"the table {name}", self.contract.tables[name]
        columns = typed_columns(self.database, name, table, select.sql)
        repeatable = Repeatable.of(self.database, select, subject, self.prepared) if self.format > 1 else None
        outputs = ", ".join(
            each.sql(unsigned_zero=bool(repeatable and repeatable.merges_rows)) for each in columns
        )
        if repeatable and repeatable.depends_on_order:
            self._create(_Run(self.database, repeatable, subject, quote(name), outputs))
        else:
            sql = f"CREATE TABLE {quote(name)} AS SELECT {outputs} FROM ({select.sql})"
            run_contract_sql(self.database, sql, subject)

    def offenders(self, check: Check, select: Select) -> str:
        """Select the rows that break a check."""
        if self.format == 1 or check.reads:
            return select.sql
        subject = f"the rule {check.name}"
        try:
            repeatable = Repeatable.of(self.database, select, subject, self.prepared)
            if not repeatable.depends_on_order:
                return select.sql
        except duckdb.Error as error:
            raise bad_sql(subject, f"does not run: {explanation(error)}") from None
        name = f"{RESERVED_PREFIX}_rule_{next(self._numbers)}"
        self._create(_Run(self.database, repeatable, subject, name, "*"))
        return f"FROM {name}"

    def _create(self, run: "_Run") -> None:
        if tie := run.create():
            self.ties.append(tie)


def refuse_ties(ties: Sequence[str]) -> None:
    # Later tables and rules may have read the first one, so it alone is certain to be at fault.
    if ties:
        raise Rejected("rows_tie", f"Nothing was published: {ties[0]}")


@dataclass
class _Run:
    """The runs of one SELECT."""

    database: Database
    select: Repeatable
    subject: str
    table: str
    outputs: str
    any_range: bool = False

    def create(self) -> str | None:
        """Create the table, and describe a tie if one decides any of its rows."""
        self.any_range = not self.select.can_signal
        if self.select.can_signal and self._fill(self.table, Ties.FAIL):
            return None
        found = self._fill(self.table, Ties.ASCENDING)
        assert found
        orders = [Ties.DESCENDING] * bool(found.constructs) + [Ties.SHUFFLED] * bool(found.positional)
        tie = next((self._describe(ties, found) for ties in orders if self._differs(ties)), None)
        self.database.execute(f"DROP TABLE IF EXISTS {_OTHER}")
        return tie

    def _fill(self, table: str, ties: Ties, only: str | None = None) -> TieBreaker | None:
        """Return None if Ties.FAIL could not show that the ties are harmless."""
        sql, found = self.select.rewritten(ties, only=only, any_range=self.any_range)
        if ties is Ties.FAIL and found.unguarded:
            return None
        statement = f"CREATE OR REPLACE TABLE {table} AS SELECT {self.outputs} FROM ({sql})"
        try:
            run_contract_sql(self.database, statement, self.subject)
        except Invalid as error:
            problem = error.message.partition("does not run: ")[2]
            raise bad_sql(
                self.subject,
                f"cannot be checked for ties and rounding as it is written ({problem}). Move its aggregates and "
                "windows into a subquery of their own, over named columns.",
            ) from None
        except Rejected as error:
            if UNBREAKABLE in error.message:
                construct = error.message.partition(f"{UNBREAKABLE} ")[2].partition("'")[0]
                refuse_ties([f"{self._headline([construct])}\n{self._advice([construct])}"])
            if OUT_OF_RANGE in error.message and not self.any_range:
                self.any_range = True
                return self._fill(table, ties, only)
            if TIED in error.message and ties is Ties.FAIL:
                return None
            raise
        return found

    def _differs(self, ties: Ties, only: str | None = None) -> bool:
        self._fill(_OTHER, ties, only)
        ((differs,),) = self.database.execute(
            f"SELECT (SELECT count(*) FROM {self.table}) <> (SELECT count(*) FROM {_OTHER}) "
            f"OR EXISTS (FROM {self.table} EXCEPT ALL FROM {_OTHER})"
        ).fetchall()
        return bool(differs)

    def _describe(self, ties: Ties, found: TieBreaker) -> str:
        constructs = sorted(found.constructs)
        if len(constructs) > 1:
            if culprit := next((each for each in constructs if self._differs(ties, each)), None):
                constructs = [culprit]
            else:
                self._fill(_OTHER, ties)
        lines = [
            self._headline(constructs),
            *self._examples("In one order", self.table, _OTHER),
            *self._examples("In another", _OTHER, self.table),
            self._advice(constructs),
        ]
        return "\n".join(lines)

    def _examples(self, label: str, table: str, other: str) -> list[str]:
        rows = self.database.execute(
            f"SELECT COLUMNS(*)::VARCHAR FROM (FROM {table} EXCEPT ALL FROM {other} ORDER BY ALL "
            f"LIMIT {_ROWS_IN_MESSAGE}) ORDER BY ALL"
        )
        names = [column[0] for column in rows.description]
        texts = [
            ", ".join(
                f"{name}={'NULL' if v is None else v}"[:100] for name, v in zip(names, row, strict=True)
            )
            for row in rows.fetchall()
        ]
        return [f"  {label}: {text[:600]}" for text in texts or ["no such row"]]

    def _headline(self, constructs: list[str]) -> str:
        return f"rows tie in {listing(constructs)} in the SQL of {self.subject}, and their order changes the result."

    def _advice(self, constructs: list[str]) -> str:
        hints = dict.fromkeys(_HINTS.get(construct, _ORDER_BY_HINT) for construct in constructs)
        return f"{' '.join(hints)} If one of the tied events is wrong, retract it."
