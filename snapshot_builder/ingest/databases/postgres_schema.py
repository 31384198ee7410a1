"""Listing the tables of a PostgreSQL database, with the keys and references that they declare."""

from collections.abc import Callable
from typing import Any

from snapshot_builder.ingest.databases.reader import ForeignKey, FoundColumn, FoundTable, Original
from snapshot_builder.spec.model import quote

# A partition's rows are read through its parent.
_TABLES = """
SELECT c.oid::int8, n.nspname::text, c.relname::text, c.relkind::text, obj_description(c.oid, 'pg_class')
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
  AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
ORDER BY n.nspname <> 'public', n.nspname, c.relname"""
# Only PostgreSQL's own types and citext are known by name. A domain counts as its base type.
_COLUMNS = """
WITH RECURSIVE base(oid, base, modifier) AS (
  SELECT oid, oid, -1 FROM pg_type WHERE typtype <> 'd'
  UNION ALL SELECT t.oid, base, greatest(t.typtypmod, modifier) FROM pg_type t JOIN base ON t.typbasetype = base.oid)
SELECT a.attrelid::int8, a.attnum::int8, a.attname::text,
  CASE WHEN t.typtype = 'e' THEN 'enum' WHEN t.typcategory = 'A' THEN 'array'
       WHEN t.typname = 'citext' THEN 'citext'
       WHEN t.typnamespace <> 'pg_catalog'::regnamespace THEN 'custom'
       ELSE format_type(t.oid, greatest(a.atttypmod, modifier)) END,
  a.attnotnull, col_description(a.attrelid, a.attnum)
FROM pg_attribute a JOIN base ON base.oid = a.atttypid JOIN pg_type t ON t.oid = base.base
WHERE a.attnum > 0 AND NOT a.attisdropped AND a.attrelid >= 16384 ORDER BY 1, 2"""
# Before version 15, a generated column's inputs are recorded for the column, not for its expression.
_GENERATED = """
SELECT d.refobjid::int8, coalesce(e.adnum, d.objsubid)::int8, d.refobjsubid::int8
FROM pg_depend d LEFT JOIN pg_attrdef e ON d.classid = 'pg_attrdef'::regclass AND e.oid = d.objid
WHERE d.refclassid = 'pg_class'::regclass AND d.refobjsubid > 0
  AND (e.adrelid = d.refobjid OR d.classid = 'pg_class'::regclass AND d.objid = d.refobjid AND d.objsubid > 0)"""
_CONSTRAINTS = """
SELECT conrelid::int8, confrelid::int8, conkey::int8[], confkey::int8[]
FROM pg_constraint WHERE contype IN ('p', 'f') AND conparentid = 0 ORDER BY conkey, conname"""
_INDEXES = """
SELECT indrelid::int8, string_to_array(indkey::text, ' ')::int8[], indnkeyatts::int8
FROM pg_index WHERE indpred IS NULL AND indexprs IS NULL ORDER BY 2"""
# What views read: relations and, as NULL, functions that are not built in. A table that others inherit
# from shows their rows too.
_READS = """
SELECT r.ev_class::int8, CASE WHEN d.refclassid = 'pg_class'::regclass
  THEN coalesce(pg_partition_root(d.refobjid)::oid, d.refobjid)::int8 END
FROM pg_rewrite r JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid
WHERE r.ev_type = '1' AND d.refclassid IN ('pg_class'::regclass, 'pg_proc'::regclass) AND d.refobjid <> r.ev_class
UNION SELECT inhparent::int8, inhrelid::int8 FROM pg_inherits"""


def list_tables(rows: Callable[[str], list[tuple[Any, ...]]]) -> dict[Original, FoundTable]:
    tables: dict[int, FoundTable] = {}
    for oid, schema, name, kind, description in rows(_TABLES):
        tables[oid] = FoundTable(
            (name,) if schema == "public" else (schema, name),
            f"{quote(schema)}.{quote(name)}",
            is_view=kind in "vm",
            description=description or "",
            obstacle="It is a foreign table, which another server holds" if kind == "f" else None,
        )
    names: dict[tuple[int, int], str] = {}
    for oid, number, name, declared, required, description in rows(_COLUMNS):
        if oid in tables:
            names[oid, number] = name
            tables[oid].columns[name] = FoundColumn(name, declared, required, description or "")
    for oid, number, input_number in rows(_GENERATED):
        if oid in tables and number != input_number:
            column = tables[oid].columns[names[oid, number]]
            tables[oid].columns[column.name] = column._replace(
                inputs=column.inputs | {names[oid, input_number]}
            )

    def named(oid: int, numbers: list[int]) -> tuple[str, ...]:
        return tuple(names[oid, number] for number in numbers)

    for oid, parent, own, to in rows(_CONSTRAINTS):
        if oid in tables and not parent:
            tables[oid].key = named(oid, own)
        elif oid in tables and parent in tables:
            tables[oid].foreign_keys.append(
                ForeignKey(named(oid, own), tables[parent].original, named(parent, to))
            )
    for oid, numbers, length in rows(_INDEXES):
        if oid in tables:
            tables[oid].indexes.append(named(oid, numbers[:length]))
    for oid, read in rows(_READS):
        if (table := tables.get(oid)) and table.reads is not None and (read is None or read in tables):
            table.reads = None if read is None else table.reads | {tables[read].original}
    return {table.original: table for table in tables.values()}
