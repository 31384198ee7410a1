"""The tables of a database's dump as relations, in the contract's types wherever no value changes by it."""

from collections.abc import Iterator

from snapshot_builder.engine.database import SQL_TYPES, Database, one_row, read_parquet
from snapshot_builder.engine.mixed import STORAGE_CLASSES, mixed_sql
from snapshot_builder.engine.threads import in_parallel
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.decimals import DECIMAL_DIGITS, SCALES, full_type
from snapshot_builder.spec.errors import Rejected, command, counted
from snapshot_builder.spec.model import quote
from snapshot_builder.spec.time import utc_text
from snapshot_builder.store.arrivals import Dump
from snapshot_builder.store.objects import Objects

_UTC_TEXT = r"CASE WHEN regexp_full_match(@, '\d\d\d\d-\d\d-\d\dT\d\d:\d\d:\d\d{}Z') THEN try_cast(@ AS TIMESTAMP) END"


def _to_decimal(scale: int) -> Iterator[tuple[tuple[str, str], str]]:
    declared, whole = full_type("decimal", scale), DECIMAL_DIGITS - scale
    cast = f"try_cast(@ AS {SQL_TYPES[declared]})"
    yield ("integer", declared), cast
    yield (
        ("text", declared),
        rf"CASE WHEN regexp_full_match(@, '-?\d+(\.\d{{0,{scale}}}0*)?') THEN {cast} END",
    )
    # A real stands for the decimal to which it is nearest. DuckDB's own cast is not always that one.
    units = f"round(@ * 1e{scale})"
    value = f"{units}::BIGINT::DECIMAL(20, 0) * '1e-{scale}'::DECIMAL({scale + 1}, {scale})"
    yield ("real", declared), f"CASE WHEN abs(@) < 1e{whole} AND {units} / 1e{scale} = @ THEN {value} END"


# From the dumped type to the declared one. Each gives NULL for a value, @, that would not stay the same.
_CONVERSIONS = {
    ("integer", "real"): "CASE WHEN @::DOUBLE::HUGEINT = @ THEN @::DOUBLE END",
    ("real", "integer"): "CASE WHEN @ = trunc(@) THEN try_cast(@ AS BIGINT) END",
    ("integer", "boolean"): "CASE WHEN @ IN (0, 1) THEN @ = 1 END",
    ("boolean", "integer"): "@::BIGINT",
    ("timestamp", "timestamp_us"): "@",
    ("timestamp_us", "timestamp"): "CASE WHEN epoch_us(@) % 1000000 = 0 THEN @ END",
    ("text", "date"): r"CASE WHEN regexp_full_match(@, '\d\d\d\d-\d\d-\d\d') THEN try_cast(@ AS DATE) END",
    ("text", "timestamp"): _UTC_TEXT.format(""),
    ("text", "timestamp_us"): _UTC_TEXT.format(r"(\.\d{1,6})?"),
    **dict(conversion for scale in SCALES for conversion in _to_decimal(scale)),
}


def expose_dump(
    database: Database, objects: Objects, contract: Contract, source: str, dump: Dump | None
) -> None:
    """Create a schema with a view for each of the source's tables. Without a dump they have no rows."""
    schema, names = quote(contract.relation_of(source)), contract.dumped_tables(source)
    if dump is None:
        selects = [_no_rows(contract, name) for name in names]
    else:
        _require_columns(objects, contract, source, dump)
        paths = in_parallel(objects.checked_path, [dump.tables[name].rows for name in names])
        selects = [
            _conformed(database, contract, dump, name, read_parquet([path]))
            for name, path in zip(names, paths, strict=True)
        ]
    views = (f"CREATE VIEW {schema}.{quote(name)} AS {sql}" for name, sql in zip(names, selects, strict=True))
    database.execute(";".join([f"CREATE SCHEMA {schema}", *views]))


def _no_rows(contract: Contract, name: str) -> str:
    table = contract.tables[name]
    # A table's own SQL converts its columns, so their dumped types are unknown. A bare NULL passes for any.
    nulls = (
        f"NULL{'' if table.sql and column.type != 'any' else '::' + SQL_TYPES[column.full_type]} AS {quote(each)}"
        for each, column in table.columns.items()
    )
    return f"SELECT {', '.join(nulls)} WHERE false"


def _require_columns(objects: Objects, contract: Contract, source: str, dump: Dump) -> None:
    same = dump.contract == contract.digest
    then = contract if same else Contract.model_validate_json(objects.read_json(dump.contract))
    for name in contract.dumped_tables(source):
        if name not in dump.tables:
            raise _outdated(dump, f"lacks the table {name}")
        for column in contract.tables[name].columns:
            if column not in dump.tables[name].columns:
                raise _outdated(dump, f"lacks the column {name}.{column}")
            if _origin(then, source, name, column) != _origin(contract, source, name, column):
                raise _outdated(dump, f"took {name}.{column} under another `mask` or `original`")


def _origin(contract: Contract, source: str, name: str, column: str) -> tuple[object, ...]:
    table, masked = contract.tables[name], contract.sources[source].mask.get(name, ())
    return table.original, table.columns[column].original, column in masked


def _outdated(dump: Dump, fault: str) -> Rejected:
    return Rejected(
        "dump_outdated",
        f"Nothing was published: the dump of {dump.source} as of {utc_text(dump.as_of)} {fault}. A dump holds "
        "what the contract listed when it was taken. Undo that edit, or take a new dump and build it: "
        "stillframe ingest DATABASE, then stillframe build --cutoff latest\n"
        f"To let the new dump serve earlier cutoffs by `history`: {command('retract', '--delivery', dump.id)}",
    )


def _conformed(database: Database, contract: Contract, dump: Dump, name: str, file: str) -> str:
    table, dumped = contract.tables[name], dump.tables[name].columns
    aliases = {column: f"c{index}" for index, column in enumerate(dumped)}
    rows, values = f"{file} AS dumped({', '.join(aliases.values())})", []
    for column_name, column in table.columns.items():
        value, held = aliases[column_name], dumped[column_name]
        if held != column.type and (not table.sql or column.type == "any"):
            converted = _converted(value, held, column.full_type)
            (lost,) = one_row(database, f"SELECT count({value}) - count({converted}) FROM {rows}")
            if lost:
                mend = f"`type: {'any' if {held, column.type} <= set(STORAGE_CLASSES) else held}`"
                mend = f"a `scale` that holds them, or {mend}," if column.type == "decimal" else mend
                raise Rejected(
                    "column_changed",
                    f"Nothing was published: in the dump of {dump.source} as of {utc_text(dump.as_of)}, "
                    f"{name}.{column_name} has {counted(lost, 'value')} that the type {column.full_type} cannot hold "
                    f"unchanged. Give the column {mend} and build again, or correct the database and "
                    "take a new dump.",
                )
            value = converted
        values.append(f"{value} AS {quote(column_name)}")
    return f"SELECT {', '.join(values)} FROM {rows}"


def _converted(value: str, held: str, declared: str) -> str:
    if held == declared:
        return value
    if held == "any":
        sql = f"coalesce({', '.join(_converted(f'{value}[{each!r}]', each, declared) for each in STORAGE_CLASSES)})"
    elif declared == "any" and held in STORAGE_CLASSES:
        sql = mixed_sql(value, held)
    else:
        sql = _CONVERSIONS.get((held, declared), "NULL").replace("@", value)
    return f"({sql})::{SQL_TYPES[declared]}"
