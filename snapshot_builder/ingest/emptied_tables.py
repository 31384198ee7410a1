"""A dump that empties a table looks just like a failed export, so only the operator can let it in."""

from collections.abc import Sequence

from snapshot_builder.ingest.intent import Intent, checked_reason
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Rejected, counted, listing
from snapshot_builder.spec.time import utc_text
from snapshot_builder.store.arrivals import Dump
from snapshot_builder.store.history import History
from snapshot_builder.store.records import EmptyTables


def confirm_emptied(
    dump: Dump,
    shown_as: object,
    contract: Contract,
    intent: Intent,
    history: History,
    replaced: Sequence[Dump],
) -> list[EmptyTables]:
    """Return the operator's confirmation if the dump needs one. Raise if it was not given."""
    emptied = {
        name: earlier
        for name, table in dump.tables.items()
        if not table.rows.rows
        and name not in contract.sources[dump.source].may_be_empty
        and (earlier := _dump_with_rows(name, dump, history, replaced))
    }
    if not emptied:
        return []
    if intent.allow_empty and not intent.unattended:
        return [EmptyTables(delivery=dump.id, tables=tuple(emptied), reason=checked_reason(intent.reason))]
    losses = listing(
        f"{name}, which has {counted(earlier.tables[name].rows.rows, 'row')} as of {utc_text(earlier.as_of)}"
        for name, earlier in emptied.items()
    )
    raise Rejected(
        "emptied_table",
        f"This dump has no rows for {losses}. If that is usual, list the table under the source's `may_be_empty`. "
        f"If it is right this once, run: {_confirming_command(dump, shown_as, intent)}",
    )


def _dump_with_rows(table: str, dump: Dump, history: History, replaced: Sequence[Dump]) -> Dump | None:
    """Find rows of the table in a dump that this one replaces, or else in the last before it."""
    compared = [each for each in replaced if table in each.tables]
    # A dump that was accepted as empty for this time need not be confirmed again when it is read anew.
    if not any(each.as_of == dump.as_of for each in compared):
        earlier = [
            each
            for each in history.dumps.values()
            if each.source == dump.source and each.as_of < dump.as_of and table in each.tables
        ]
        last = max((each.as_of for each in earlier), default=None)
        compared += [each for each in earlier if each.as_of == last]
    return next((each for each in compared if each.tables[table].rows.rows), None)


def _confirming_command(dump: Dump, shown_as: object, intent: Intent) -> str:
    # A database without a stated time is read anew, and is then as of that moment.
    is_timed = (dump.sha256 or intent.complete_through) and not intent.as_of
    return intent.command(shown_as, *(["--as-of", utc_text(dump.as_of)] if is_timed else []), "--allow-empty")
