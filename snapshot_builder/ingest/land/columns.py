"""Which stored column each of today's fields reads."""

from contextlib import suppress
from typing import NamedTuple

from snapshot_builder.ingest.readers.batches import Headers, Unreadable, header_key
from snapshot_builder.spec.sources import Source
from snapshot_builder.store.arrivals import Cells


class ColumnMap(NamedTuple):
    # From a field to the stored column, which has the name of the field that it was landed as.
    columns: dict[str, str]
    # By field, why the store does not hold what the contract now asks for.
    missing: dict[str, str]
    # Those of them whose column was dropped.
    dropped: list[str]


def map_columns(cells: Cells, landed: Source, today: Source) -> ColumnMap:
    """Match the file's own names, as a reader would. Both sources have the delivery's overrides applied."""
    headers, columns, unknown = Headers(today), dict[str, str](), []
    for column, header in cells.headers.items():
        try:
            name = headers.field_named(header, None) if column in landed.fields else column
        except Unreadable:
            unknown.append(column)
        else:
            columns |= {name: column} if name else {}
    # Later files may name a field's column differently.
    columns = {column: column for column in unknown if column in today.fields} | columns
    dropped = dict(_unstored(cells, today, headers))
    missing = dict(dropped)
    for name, column in columns.items():
        if name in today.fields and ((then := landed.fields[column]).mask or column in cells.masked):
            now = today.fields[name]
            if not now.mask or now.reading != then.reading | {"mask": True}:
                missing[name] = f"its column {cells.headers[column]} is stored masked"
    absent = today.fields.keys() - {*columns, *landed.fields, *today.path_fields}
    for column in set(unknown).difference(columns.values()):
        for name in absent:
            missing[name] = (
                f"its column {cells.headers[column]} is no longer declared, and it has none for {name}. If that is "
                "the same, give it as the field's `header`; if not, list it under `drop`"
            )
    wanted = {name: column for name, column in columns.items() if name not in today.lacks}
    return ColumnMap(
        wanted,
        {name: why for name, why in missing.items() if name not in today.lacks},
        [n for n in dropped if n not in today.lacks],
    )


def _unstored(cells: Cells, today: Source, headers: Headers) -> list[tuple[str, str]]:
    found = []
    for header in cells.dropped:
        inside = f"{header_key(header)}."
        names = [n for n, field in today.fields.items() if header_key(field.header or n).startswith(inside)]
        with suppress(Unreadable):
            names += filter(None, [headers.field_named(header, None)])
        found += [(name, f"its column {header} was dropped, and so is not stored") for name in names]
    return found
