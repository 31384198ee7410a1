"""Refusing a dump that holds what, by its tables' `history`, happened after its stated time."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from pathlib import Path

from snapshot_builder.engine.database import Database, connect, one_row, read_parquet
from snapshot_builder.engine.event_log import EventLog, all_rows
from snapshot_builder.engine.time_columns import TimeColumn
from snapshot_builder.ingest.verdicts import Verdict
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Rejected, command, counted
from snapshot_builder.spec.fingerprints import history_digest
from snapshot_builder.spec.model import quote
from snapshot_builder.spec.reconstruction import declared_times
from snapshot_builder.spec.time import utc_text
from snapshot_builder.store.arrivals import Dump, DumpedTable
from snapshot_builder.store.history import History
from snapshot_builder.store.records import Settlement
from snapshot_builder.store.store import Store

_MISDATED = "dump_misdated"


def refuse_misdated(store: Store, contract: Contract, dump: Dump, scratch: Path) -> None:
    if any(_timed_tables(contract, dump.source)):
        with connect(scratch, store.disk.root) as database:
            _check(database, store, contract, dump)


def refuse_misdated_files(
    verdicts: Sequence[Verdict], log: EventLog, database: Database, history: History
) -> None:
    """The other new files of that time are refused with it, or they would pass for the whole dump."""
    known = {(dump.sha256, dump.as_of) for dump in (history.dumps | history.withdrawn_dumps).values()}
    new = [v for v in verdicts if v.status == "accepted" and (v.staged.arrival.sha256, v.as_of) not in known]
    for verdict in new:
        if verdict.status != "accepted" or not verdict.as_of:
            continue
        file = verdict.staged.arrival
        tables = {log.name: DumpedTable(rows=file.events)}
        dump = Dump(
            id="", source=log.name, name=file.name, contract=file.contract, as_of=verdict.as_of, tables=tables
        )
        try:
            _check(database, log.store, log.contract, dump)
        except Rejected as error:
            for each in (each for each in new if each.as_of == verdict.as_of):
                each.refuse(error.code, error.message)


def settled_by_true_time(dump: Dump, history: History) -> list[Settlement]:
    """A file that was refused for its time blocks nothing once it has come with another."""
    times = {each.as_of for each in history.dumps.values() if each.source == dump.source} | {dump.as_of}
    return [
        Settlement(rejection=each.id)
        for each in history.open_rejections.values()
        if (each.source, each.sha256) == (dump.source, dump.sha256)
        and _MISDATED in each.rules
        and each.as_of not in times
    ]


def refuse_misdated_since(store: Store, contract: Contract, scratch: Path) -> None:
    """Check the stored dumps that were taken before their tables had today's `history`."""
    for dump in store.journal.history().dumps.values():
        then, names = store.contract(dump.contract), contract.dumped_tables(dump.source)
        if any(history_digest(then, name) != history_digest(contract, name) for name in names):
            refuse_misdated(store, contract, dump, scratch)


def _timed_tables(contract: Contract, source: str) -> Iterator[tuple[str, set[str]]]:
    """Yield tables with the columns that their times involve. One with SQL of its own is checked in a build."""
    for name in contract.dumped_tables(source):
        table = contract.tables[name]
        if not table.sql and (
            names := {each for time, own in declared_times(table) for each in (time, *own)}
        ):
            yield name, names


def _check(database: Database, store: Store, contract: Contract, dump: Dump) -> None:
    for table, names in _timed_tables(contract, dump.source):
        if not contract.sources[dump.source].is_database:
            log = EventLog(store, contract, dump.source)
            if names <= log.source.fields.keys() and log.can_read(all_rows(dump)):
                refuse_later_times(database, f"({log.select([all_rows(dump)])})", contract, table, dump)
        elif (dumped := dump.tables.get(table)) and names <= dumped.columns.keys():
            file = read_parquet([store.objects.checked_path(dumped.rows)])
            rows = f"{file} AS dumped({', '.join(map(quote, dumped.columns))})"
            refuse_later_times(database, rows, contract, table, dump)


def refuse_later_times(database: Database, rows: str, contract: Contract, table: str, dump: Dump) -> None:
    # A stated time is in whole seconds, and stands for all of that second. A day that begins with it is later.
    end = (dump.read_until or dump.as_of).replace(microsecond=0) + timedelta(seconds=1)
    days_from = end if dump.read_until else dump.as_of
    for name, waiting in declared_times(contract.tables[table]):
        time = TimeColumn.of(database, rows, contract, table, name)
        # A time that is set in advance may be to come, as long as nothing that waits for it is filled in.
        is_filled = " OR ".join(f"{quote(each)} IS NOT NULL" for each in waiting) or "true"
        count, last = one_row(
            database,
            f"SELECT count(*), max({time.value})::VARCHAR FROM {rows} WHERE ({is_filled}) AND "
            f"{time.is_from(end, days_from=days_from)}",
        )
        if count:
            shown = f"{last.replace(' ', 'T')}Z" if time.type == "TIMESTAMP" else last[:40]
            fault = f"{table}.{name} is later in {counted(count, 'row')}, up to {shown}"
            raise _misdated(dump, fault, is_named=contract.sources[dump.source].dated_by_name is True)


def _misdated(dump: Dump, fault: str, *, is_named: bool) -> Rejected:
    redo = f"Run {command('retract', '--delivery', dump.id)}, and ingest" if dump.id else "Ingest"
    return Rejected(
        _MISDATED,
        f"{dump.name} cannot be as of {utc_text(dump.as_of)}: {fault}. {redo} it as of the time at which it was "
        "really taken; `stillframe build --cutoff TIME` then winds it back to any earlier one. If its time is "
        "true, correct the table's `history` or the contract's `time_zone`."
        + (
            " If its name has the day at whose end it was taken, set `dated_by_name: end`."
            if is_named
            else ""
        ),
    )
