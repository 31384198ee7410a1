"""Debezium's messages written by hand, and the table that a project makes of them."""

import json
from datetime import UTC, datetime

from snapshot_builder.build.source_relations import SourceRelations
from snapshot_builder.build.workspace import workspace
from snapshot_builder.engine.table_files import TableFiles
from snapshot_builder.spec.model import quote
from tests.projects import write

START_MS, HOUR_MS = 1_750_000_000_000, 3_600_000
UNAVAILABLE = "__debezium_unavailable_value"


def contract(settings=None, **fields):
    source = {"kind": "changes", "entity": "id", "calendar": "none", "fields": {"id": "integer", **fields}}
    columns = {
        name: each if isinstance(each, str) else each["type"] for name, each in source["fields"].items()
    }
    table = {"source": "log", "grain": "one row", "key": "id", "columns": columns}
    dataset = {"name": "shop", "time_zone": "UTC", "daily_cutoff": "00:00", "scope": []}
    return dataset | {"sources": {"log": source | (settings or {})}, "tables": {"items": table}}


def change(op, ms, lsn, after=None, before=None, table="items", sent=None, **more):
    """A message of PostgreSQL's connector. Times are milliseconds from START_MS."""
    origin = {
        "name": "pg",
        "db": "shop",
        "schema": "public",
        "table": table,
        "ts_ms": START_MS + ms,
        "lsn": lsn,
    }
    message = {"op": op, "before": before, "after": after, "source": origin | more}
    return message if sent is None else message | {"ts_ms": START_MS + sent}


def as_log(messages):
    return "".join(json.dumps(message) + "\n" for message in messages)


def ingest(project, *paths):
    project.ingest(*paths, complete_through="2026-01-01T00:00:00Z")


def deliver(project, **logs):
    ingest(project, *(write(project, f"{name}.jsonl", as_log(log)) for name, log in logs.items()))
    return project


def instant(ms):
    return datetime.fromtimestamp((START_MS + ms) / 1000, UTC)


def state(project, cutoff=HOUR_MS):
    """Build a snapshot, and read its table."""
    if isinstance(cutoff, int):
        cutoff = f"{instant(cutoff):%Y-%m-%dT%H:%M:%SZ}"
    manifest, store = project.build(cutoff).manifest, project.store
    files = TableFiles(store.objects, project.contract(), "items", manifest.tables["items"])
    with workspace(store, project.contract(), manifest.cutoff) as (database, _):
        return _by_key(database.execute(files.rows()).fetchall())


def replayed(project, ms=HOUR_MS):
    """Read the source as the contract's SQL would, for less than a build costs."""
    store, rules = project.store, project.contract()
    with workspace(store, rules, instant(ms)) as (database, _):
        SourceRelations(database, store, rules, store.journal.history(), instant(ms)).expose("log")
        return _by_key(database.execute(f"FROM {quote(rules.relation_of('log'))}").fetchall())


def _by_key(rows):
    table = {key: rest for key, *rest in rows}
    assert len(table) == len(rows)
    return table
