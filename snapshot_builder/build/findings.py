"""Running checks, and reporting the rows that break them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from snapshot_builder.build.checks import Check
from snapshot_builder.build.column_types import explanation
from snapshot_builder.build.sql.syntax import bad_sql
from snapshot_builder.build.waivers import Key, Waivable, key_as_text
from snapshot_builder.engine.database import Database, one_row
from snapshot_builder.engine.offenders import shown, write_csv
from snapshot_builder.spec.errors import Rejected, command, counted, listing
from snapshot_builder.spec.model import RESERVED_PREFIX, Frozen

_SAMPLE_ROWS = 10
_ROWS_IN_MESSAGE = 3
_OFFENDERS = f"{RESERVED_PREFIX}_offenders"


class Finding(Frozen):
    """The result of one check."""

    rule: str
    description: str
    offending: int = 0
    sample: list[dict[str, Any]] = []
    offending_rows: str | None = None
    # The command that would waive the first offending row, and the keys of those that are waived.
    waive_first: str | None = None
    waived: list[Key] = []
    # False if it reads what a reconstructed snapshot does not know.
    ran: bool = True
    # Whether it is an inferred reference that no longer holds, which stops no build.
    lapsed: bool = False

    @property
    def stops_the_build(self) -> bool:
        return bool(self.offending) and not self.lapsed


def run_check(
    database: Database,
    check: Check,
    sql: str,
    folder: Path,
    waivable: Waivable | None = None,
) -> Finding:
    """Run one check. If rows offend and are not waived, all of them go into a file in `folder`."""
    count = count_offenders(database, check, sql)
    finding = Finding(rule=check.name, description=check.description)
    if not count:
        return finding
    run_contract_sql(database, f"CREATE OR REPLACE TABLE {_OFFENDERS} AS {sql}", f"the rule {check.name}")
    returned = {name.lower() for name in database.table(_OFFENDERS).columns}
    key = waivable.key if waivable and returned >= {name.lower() for name in waivable.key} else ()
    if waivable and key:
        finding = finding.model_copy(update={"waived": waivable.set_aside(database, _OFFENDERS)})
        if not (count := one_row(database, f"SELECT count(*) FROM {_OFFENDERS}")[0]):
            return finding
    path = folder / f"{re.sub(r'[^A-Za-z0-9_.-]', '_', check.name)[:200]}.csv"
    reader = database.sql(
        f"SELECT COLUMNS(*)::VARCHAR FROM (FROM {_OFFENDERS} ORDER BY ALL)"
    ).to_arrow_reader()
    write_csv(path, (pa.Table.from_batches([batch]) for batch in reader))
    first = database.execute(f"FROM {_OFFENDERS} ORDER BY ALL LIMIT {_SAMPLE_ROWS}")
    names = [column[0] for column in first.description]
    sample = [dict(zip(names, map(shown, row), strict=True)) for row in first.fetchall()]
    found = {"offending": count, "sample": sample, "offending_rows": str(path), "lapsed": bool(check.lapses)}
    if waivable and key:
        waivable.keep_breaches(database, folder)
        values = one_row(database, f"SELECT {key_as_text(key)} FROM (FROM {_OFFENDERS} ORDER BY ALL LIMIT 1)")
        found["waive_first"] = command("waive", check.name, *map("{}={}".format, key, values))
    return finding.model_copy(update=found)


def count_offenders(database: Database, check: Check, sql: str) -> int:
    # Counting first spares DuckDB the columns that only describe an offence.
    ((count,),) = run_contract_sql(database, f"SELECT count(*) FROM ({sql})", f"the rule {check.name}")
    return int(count)


def run_contract_sql(database: Database, sql: str, subject: str) -> list[tuple[Any, ...]]:
    try:
        return database.execute(sql).fetchall()
    except (duckdb.BinderException, duckdb.CatalogException, duckdb.NotImplementedException) as error:
        raise bad_sql(subject, f"does not run: {explanation(error)}") from None
    except (duckdb.DataError, duckdb.InvalidInputException) as error:
        raise Rejected(
            "sql_failed",
            f"Nothing was published: the SQL of {subject} failed on this data. {explanation(error)} "
            "Correct the event that holds this value, or make the SQL allow for it.",
        ) from None


def refusal(findings: Sequence[Finding], wound_back: Sequence[str] = ()) -> Rejected:
    failed = [finding for finding in findings if finding.stops_the_build]
    lines = [f"Nothing was published: the data breaks {counted(len(failed), 'rule')}."]
    for finding in failed:
        lines.append(f"{finding.rule} ({counted(finding.offending, 'row')}): {finding.description}")
        for row in finding.sample[:_ROWS_IN_MESSAGE]:
            cells = (str(value) if name == "_problem" else f"{name}={value}" for name, value in row.items())
            lines.append("  " + ", ".join(cell[:100] for cell in cells)[:600])
        lines.append(f"  All offending rows: {finding.offending_rows}")
        if finding.waive_first:
            lines.append(f"  If the first row is true, run: {finding.waive_first}")
    if wound_back:
        lines.append(
            f"A later dump was wound back for {listing(wound_back)}. If the dump itself keeps these rules, look at "
            "their `history`: a row may appear before its parent, or a column that changes be called `fixed`."
        )
    lines.append(
        "Deliver what is missing, mend the contract, or take back what is wrong: for an event, "
        f"{command('retract', 'EVENT_ID')}; for a file or a dump, {command('retract', '--delivery', 'FILE')}"
    )
    return Rejected(
        "rules_failed", "\n".join(lines), {"rules": [finding.model_dump() for finding in findings]}
    )
