"""The peer for builds: a dbt-duckdb project with the example's own SQL and the same checks.

It reads each byte once, tests before it publishes, and writes Parquet sorted by scope. The incremental form
also keeps its events, and folds and tests only the orders that the new day touches.
"""

import json
import re
from pathlib import Path

from snapshot_builder.build.checks import checks_of
from snapshot_builder.engine.database import SQL_TYPES
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.sources import Source

_SORTED = {
    "orders": "FROM {{ ref('ORDERS') }} ORDER BY tenant_id, customer_id, order_id",
    "order_lines": "FROM {{ ref('LINES') }} ORDER BY tenant_id, customer_id, order_id, line_id",
}
_SCOPED_LINES = "SELECT order_lines.*, customer_id FROM order_lines JOIN orders USING (tenant_id, order_id)"
_REPEATS = """
SELECT rowid AS row, staged, first(staged ORDER BY rowid) OVER same AS original, min(rowid) OVER same < rowid AS repeats
FROM {{ ref('staged') }} AS staged
WHERE event_id IN (
    SELECT event_id FROM {{ ref('staged') }}
    {% if is_next_day %}
    WHERE event_id IN (SELECT event_id FROM {{ ref('staged') }} WHERE batch = {{ batch }})
    {% endif %}
    GROUP BY event_id HAVING count(*) > 1)
WINDOW same AS (PARTITION BY event_id)
"""
_EVENTS = """
SELECT * EXCLUDE (batch, sound) FROM {{ ref('staged') }}
WHERE occurred_at < TIMESTAMP '{{ var("cutoff") }}'
  AND rowid NOT IN (SELECT row FROM {{ ref('repeats') }} WHERE repeats)
{% if is_next_day %} AND (tenant_id, order_id) IN (
    SELECT tenant_id, order_id FROM {{ ref('staged') }}
    WHERE batch = {{ batch }}
       OR occurred_at >= TIMESTAMP '{{ var("cutoff") }}' - INTERVAL {{ var("files") | length }} DAY) {% endif %}
"""
_SETTINGS = "{% set batch = var('batch') %}{% set is_next_day = batch > 0 %}\n"


def write_project(folder: Path, contract: Contract, *, incremental: bool, in_memory: bool = False) -> None:
    def model(name: str, sql: str, **config: object) -> None:
        options = ", ".join(f"{key}={value}" for key, value in config.items())
        files[f"models/{name}.sql"] = f"{_SETTINGS}{{{{ config({options}) }}}}\n{sql}"

    profile = {"type": "duckdb", "path": ":memory:" if in_memory else "state.duckdb", "threads": 2}
    profile["settings"] = {"preserve_insertion_order": False}
    files = {
        "profiles.yml": json.dumps({"peer": {"target": "only", "outputs": {"only": profile}}}),
        "dbt_project.yml": json.dumps(
            {
                "name": "peer",
                "profile": "peer",
                "flags": {"send_anonymous_usage_stats": False, "write_json": False},
            }
        ),
        "tests/fields.sql": "FROM {{ ref('staged') }} WHERE batch = {{ var('batch') }} AND sound IS NOT true",
        "tests/one_content_per_id.sql": "FROM {{ ref('repeats') }} WHERE struct_update(staged, batch := 0) "
        "IS DISTINCT FROM struct_update(original, batch := 0)",
    }
    model(
        "staged",
        _staging(contract.sources["events"]),
        materialized="'incremental'" if incremental else "'table'",
    )
    model("repeats", _REPEATS, materialized="'table'")
    model("events", _EVENTS, materialized="'table' if var('batch') else 'view'")
    for name, table in contract.tables.items():
        casts = ", ".join(
            f"{column}::{SQL_TYPES[each.type]} AS {column}" for column, each in table.columns.items()
        )
        model(name, f"SELECT {casts} FROM ({_with_refs(table.sql)})", materialized="'table'")
    for check in checks_of(contract):
        files[f"tests/check_{check.name.replace('.', '_')}.sql"] = _with_refs(check.sql)
    model("scoped_lines", _with_refs(_SCOPED_LINES), materialized="'view'")
    published = {"ORDERS": "orders", "LINES": "scoped_lines"}
    if incremental:
        for name in published.values():
            key = {"unique_key": ["tenant_id", "order_id"], "incremental_strategy": "'delete+insert'"}
            model(f"all_{name}", f"FROM {{{{ ref('{name}') }}}}", materialized="'incremental'", **key)
        published = {placeholder: f"all_{name}" for placeholder, name in published.items()}
    for name, sql in _SORTED.items():
        sorted_rows = re.sub("ORDERS|LINES", lambda found: published[found[0]], sql)
        model(f"published_{name}", sorted_rows, materialized="'external'", location=f"'{name}.parquet'")
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def _with_refs(sql: str) -> str:
    relation = r"\b(FROM|JOIN) \"?(events|orders|order_lines)\b\"?( AS \w+)?"
    return re.sub(relation, lambda m: f"{m[1]} {{{{ ref('{m[2]}') }}}}{m[3] or f' AS {m[2]}'}", sql)


def _staging(source: Source) -> str:
    typed, sound = (
        [],
        [f"type IN {tuple(source.types)}", "try_cast(occurred_at AS TIMESTAMP) <= now()::TIMESTAMP"],
    )
    patterns = {"integer": r"-?\d+(\.00?)?", "timestamp": r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"}
    for name, field in source.fields.items():
        value = {"integer": "try_cast({} AS BIGINT)", "timestamp": "try_cast({} AS TIMESTAMP)"}.get(
            field.type, "trim({})"
        )
        typed.append(f"{value.format(name)} AS {name}")
        if field.type in patterns:
            valid = (
                f"regexp_full_match({name}, '{patterns[field.type]}') AND {value.format(name)} IS NOT NULL"
            )
            sound.append(
                f"({name} IS NULL OR ({valid} AND {f'{value.format(name)} >= {field.min}' if field.min else 'true'}))"
            )
        needs = [kind for kind, fields in source.types.items() if name in fields.required]
        may_have = [
            kind for kind, fields in source.types.items() if name in fields.required + fields.optional
        ]
        presence = f"CASE WHEN {name} IS NULL THEN type NOT IN {needs} ELSE type IN {may_have} END"
        sound.append(f"{name} IS NOT NULL" if source.always_required(name) else presence)
    columns = dict.fromkeys(source.fields, "VARCHAR")
    return (
        f"SELECT {', '.join(typed)}, {{{{ batch }}}} AS batch, {' AND '.join(sound)} AS sound "
        f"FROM read_csv({{{{ var('files') }}}}, header = true, auto_detect = false, columns = {columns})"
    )
