"""Recording a waiver. It covers the offending values that the operator was shown, and no others."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from snapshot_builder.build.fold import Fold
from snapshot_builder.build.waivers import Breach, Key, breaches_in, breaches_path
from snapshot_builder.engine.database import SQL_TYPES, Database, connect
from snapshot_builder.ingest.intent import checked_reason
from snapshot_builder.spec import time
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Invalid, Rejected, suggestion
from snapshot_builder.spec.manifest import FORMAT
from snapshot_builder.spec.policy_file import is_integer
from snapshot_builder.store.history import History
from snapshot_builder.store.records import Record, Waiver
from snapshot_builder.store.store import Store


def waive(
    store: Store, contract: Contract, rule: str, typed: Mapping[str, str], reason: str, refusals: Path
) -> list[dict[str, Any]]:
    """Cover the row as the last refused build found it or, if none did, as it stands now. Return its values."""
    table, reason = _waivable_table(contract, rule, typed), checked_reason(reason)
    with store.writing() as (store, scratch):
        pin_earlier_waivers(store, contract)
        declared, history = contract.tables[table], store.journal.history()
        with connect(scratch) as database:
            key = {
                n: _as_builds_spell_it(database, n, declared.columns[n].full_type, typed[n])
                for n in declared.key
            }
        found = _latest(breaches_in(breaches_path(each, rule), key) for each in refusals.glob("*"))
        found = found or _refolded(store, contract, history, time.now(), rule, key, FORMAT)
    if not found:
        raise Invalid(
            "nothing_to_waive",
            f"No row of {table} with {' '.join(f'{name}={value}' for name, value in key.items())} is known to "
            f"break {rule}. Build the cutoff, and copy the command from its refusal.",
        )
    # One run may refuse several cutoffs, each with other values. Its message shows the first.
    covered = {each.values for each in history.waivers if (each.rule, each.key) == (rule, key)}
    breach = next((each for each in found if each.digest not in covered), found[0])
    record = Waiver(rule=rule, table=table, key=key, values=breach.digest, reason=reason)
    store.commit(lambda history: ([] if record in history.waivers else [record], None))
    return list(map(json.loads, breach.rows))


def pin_earlier_waivers(store: Store, contract: Contract) -> None:
    """Give each waiver of format 1, which named only a key, the values that it was first published with."""

    def decide(history: History) -> tuple[list[Record], None]:
        pinned = {_subject(each) for each in history.waivers if each.values is not None}
        waiting = {_subject(each): each for each in history.waivers if _subject(each) not in pinned}
        return [_pinned(store, contract, history, each) for each in waiting.values()], None

    if any(each.values is None for each in store.journal.history().waivers):
        store.commit(decide)


def _pinned(store: Store, contract: Contract, history: History, waiver: Waiver) -> Waiver:
    position = next(
        entry.number for entry in history.entries if any(each is waiver for each in entry.records)
    )
    cutoff = time.now()
    for publication in (each for each in history.publications.values() if each.journal_position >= position):
        manifest = store.manifest(publication.manifest)
        if any((row.rule, row.key) == (waiver.rule, waiver.key) for row in manifest.waived):
            contract, position, cutoff = (
                store.contract(manifest.contract),
                manifest.journal_position,
                manifest.cutoff,
            )
            break
    found = _refolded(store, contract, history.as_of(position), cutoff, waiver.rule, waiver.key, 1)
    return waiver.model_copy(update={"values": found[0].digest if found else ""})


def _refolded(
    store: Store, contract: Contract, history: History, cutoff: datetime, rule: str, key: Key, format: int
) -> list[Breach]:
    history = replace(history, waivers=[each for each in history.waivers if each.rule != rule])
    with store.writing() as (store, scratch):
        with suppress(Rejected):
            Fold(store, contract, history, cutoff, scratch, format=format).run()
        return breaches_in(breaches_path(scratch, rule), key)


def _latest(by_cutoff: Iterable[list[Breach]]) -> list[Breach]:
    found = sorted(
        (each for some in by_cutoff for each in some), key=lambda each: (-each.position, each.cutoff)
    )
    return [each for each in found if each.position == found[0].position]


def _subject(waiver: Waiver) -> tuple[object, ...]:
    return waiver.rule, waiver.table, *waiver.key.items()


def _waivable_table(contract: Contract, rule: str, key: Mapping[str, str]) -> str:
    if rule not in contract.rules:
        raise Invalid(
            "not_waivable",
            f"Only the contract's `rules` can be waived, never a type, key or reference; {rule!r} is not one."
            f"{suggestion(rule, contract.rules)}",
        )
    table = contract.rules[rule].table
    if table is None or not (columns := contract.tables[table].key):
        raise Invalid(
            "not_waivable", f"Rows are waived by key, so give the rule {rule} a `table` that has one."
        )
    if key.keys() != set(columns):
        raise Invalid(
            "bad_key", f"Give the whole key of {table}: {' '.join(f'{name}=VALUE' for name in columns)}"
        )
    return table


def _as_builds_spell_it(database: Database, name: str, type: str, value: str) -> str:
    value = value.encode(errors="replace").decode()
    if type in ("text", "any", "blob"):
        return value
    if type.startswith("timestamp"):
        with suppress(Invalid):
            value = str(time.parse_instant(value, name, fractions=True).replace(tzinfo=None))
    found = database.execute(f"SELECT TRY_CAST(? AS {SQL_TYPES[type]})::VARCHAR", [value]).fetchall()[0][0]
    if found is None or (type == "integer" and not is_integer(value)) or _was_rounded(type, value, found):
        raise Invalid(
            "bad_key", f"{name} has the type {type}, and {value[:60]!r} does not. Copy it from the refusal."
        )
    return str(found)


def _was_rounded(type: str, value: str, found: str) -> bool:
    return type.startswith("decimal") and Decimal(value) != Decimal(found)
