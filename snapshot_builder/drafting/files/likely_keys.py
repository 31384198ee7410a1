"""The columns that could be meant to identify a file's rows. Being unique is not enough: an amount may be, too."""

from collections.abc import Collection, Iterator

from snapshot_builder.drafting.column_roles import (
    PARTIES,
    has_word,
    id_stem,
    is_export_time,
    is_id,
    is_line_number,
    is_measure,
    phrase,
    singular,
)
from snapshot_builder.drafting.drafted_table import DraftedTable

_MOST_COLUMNS = 4
_KEY_TYPES = ("text", "integer")


def own_ids(table: DraftedTable, tables: Collection[str]) -> list[str]:
    """List the columns that are named as the table's own identifier, best first."""
    own, others = singular(table.name), {singular(name) for name in tables if name != table.name}
    columns = [name for name, reading in table.readings.items() if reading.type in _KEY_TYPES]
    stems = {
        name: stem for name in columns if (stem := id_stem(name)) is not None and not is_line_number(name)
    }
    found = [name for name, stem in stems.items() if not stem and has_word(name, "id|uuid|guid|pk")]
    found += [
        name
        for name, stem in stems.items()
        if stem
        and (
            singular(stem) == own
            or (
                singular(stem) not in others
                and len(stem) > 2
                and (own.startswith(stem) or own.endswith(singular(stem)))
            )
        )
    ]
    first = next((name for name in table.readings if not is_export_time(name)), "")
    if first in columns and (
        singular(first) == own or (first in stems and not _is_borrowed(table, stems[first], others))
    ):
        found.append(first)
    return list(dict.fromkeys(found))


def _is_borrowed(table: DraftedTable, stem: str, others: Collection[str]) -> bool:
    """Whether an id is that of something else, such as the customer in a table of payments."""
    types = {column.declared for column in table.found.columns.values()}
    has_transactions = bool(types & {"date", "datetime", "timestamp"}) and any(
        map(is_measure, table.readings)
    )
    is_of_party = stem in (*PARTIES, "product", "item") and singular(table.name) not in PARTIES
    return singular(stem) in others or (is_of_party and has_transactions)


def likely_keys(table: DraftedTable, tables: Collection[str]) -> Iterator[tuple[str, ...]]:
    """Yield keys to try in turn: an id, an id with a line number, and then the leading columns."""
    own = own_ids(table, tables)
    types = {
        name: column.declared for name, column in table.found.columns.items() if not is_export_time(name)
    }
    ids = [name for name in types if types[name] in _KEY_TYPES and is_id(name) and not is_line_number(name)]
    lines = [name for name in types if types[name] == "integer" and is_line_number(name)]
    # An order's id is unique among its lines only for as long as each order has one.
    yield from (
        (name,) for name in own if not lines or singular(id_stem(name) or table.name) == singular(table.name)
    )
    yield from ((name, line) for line in lines[:1] for name in ids[:1])
    yield from ((name,) for name in own)
    # A table's own id that repeats is a fault of the data, which a further column would only hide.
    first = next(iter(types), "")
    if first in own and (phrase(first) == "id" or singular(id_stem(first) or "") == singular(table.name)):
        return
    leading: list[str] = []
    for name in list(types)[:_MOST_COLUMNS]:
        is_part = name in ids or name in lines or has_word(name, "year|month|week|quarter|period|day")
        is_day = types[name] == "date"
        if (
            types[name] not in (*_KEY_TYPES, "date")
            or is_measure(name)
            or not (is_part or is_day or not leading)
        ):
            return
        leading.append(name)
        if len(leading) > 1 and set(leading) & {*ids, *lines}:
            yield tuple(leading)
