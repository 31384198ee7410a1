"""Finding new files that would bring back what an operator has taken back."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from snapshot_builder.engine.database import Database, column_list, one_row
from snapshot_builder.engine.event_log import FILE, EventFile, EventLog, all_rows
from snapshot_builder.spec.model import quote
from snapshot_builder.store.arrivals import Arrival


class Return(NamedTuple):
    """A new file has rows of one that was taken back."""

    new: int
    gone: EventFile
    # The two have nothing but the same rows.
    is_whole: bool


def is_comparable(log: EventLog, file: EventFile) -> bool:
    """Whether a file's stored events are what today's contract would make of it."""
    return log.can_read(file) and len(_comparable(log, file)) == len(log.source.fields)


def returns(
    log: EventLog,
    database: Database,
    new: Sequence[Arrival],
    gone: Sequence[EventFile],
    known: Sequence[EventFile],
) -> Iterator[Return]:
    """Rows of the `known` files are none of this. Old readings are compared in the fields that still read alike."""
    groups: dict[tuple[str, tuple[str, ...]], list[EventFile]] = {}
    for file in gone:
        groups.setdefault((file.contract, _comparable(log, file)), []).append(file)
    fields, rows = column_list(log.source.fields), log.select(list(map(all_rows, new)))
    for (contract, names), files in groups.items():
        if not names:
            continue
        then = log.under(contract)
        theirs = ", ".join(quote(name) if name in then.source.fields else "NULL" for name in names)
        same = " AND ".join(
            f"new.{quote(name)} IS NOT DISTINCT FROM old.f{at}" for at, name in enumerate(names)
        )
        database.execute(f"""
            CREATE OR REPLACE TABLE returning_rows AS
            SELECT new.{FILE} AS new, old.file AS old, struct_pack({column_list(log.source.fields, "new")}) AS fields
            FROM ({rows}) AS new JOIN (SELECT DISTINCT {FILE}, {theirs} FROM ({then.select(files)}))
                AS old(file, {", ".join(f"f{at}" for at in range(len(names)))}) ON {same}""")
        if not one_row(database, "SELECT count(*) FROM returning_rows")[0]:
            continue
        found = database.execute(f"""
            SELECT new, old, count(*) FROM returning_rows
            LEFT JOIN (SELECT DISTINCT struct_pack({fields}) AS fields, true AS is_known FROM ({log.select(known)})
                       WHERE struct_pack({fields}) IN (SELECT fields FROM returning_rows)) USING (fields)
            GROUP BY ALL HAVING count(is_known) < count(*) ORDER BY ALL""").fetchall()
        for index, old, count in found:
            is_whole = count == new[index].events.rows == files[old].events.rows
            yield Return(index, files[old], is_whole and len(names) == len(log.source.fields))


def _comparable(log: EventLog, file: EventFile) -> tuple[str, ...]:
    """List the stored fields whose values today's contract would give too. One that was dropped is unknown."""
    if file.contract == log.contract.digest:
        return tuple(log.source.fields)
    then, now = (each.declared.for_delivery(*file.delivery) for each in (log.under(file.contract), log))
    old, new = then.as_stored.fields, now.as_stored.fields
    changed = {
        n for n in then.fields.keys() & now.fields.keys() if then.fields[n].reading != now.fields[n].reading
    }
    # A row's several times are all stored in one field.
    changed |= {str(now.as_stored.time)} if changed - new.keys() else set()
    dropped = {name.casefold() for name in then.drop}
    return tuple(
        name
        for name, field in new.items()
        if name not in {*changed, *now.lacks}
        and (
            old[name].stored_as == field.stored_as
            if name in old
            else field.optional and (field.header or name).casefold() not in dropped
        )
    )
