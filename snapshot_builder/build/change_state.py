"""Replaying a table's changes to the rows as they stood."""

from snapshot_builder.engine.database import column_list, equal_columns
from snapshot_builder.spec.model import RESERVED_PREFIX, literal, quote
from snapshot_builder.spec.sources import CHANGE_TIME, LOG_POSITION, OPERATION, UNAVAILABLE, Source

_CHANGES, _PLACE, _STEP = (f"{RESERVED_PREFIX}_{name}" for name in ("changes", "place", "step"))


def state_of(source: Source, changes_sql: str) -> str:
    """Return a SELECT of the source's fields, with a row for each key whose last change is not a delete."""
    key = column_list(source.entity)
    values = [
        quote(name) if name in source.entity else f"{_last_value(name, source)} AS {quote(name)}"
        for name in source.fields
    ]
    return f"""
        WITH {_CHANGES} AS ({changes_sql})
        SELECT {", ".join(values)}
        FROM (
            SELECT *, row_number() OVER (
                PARTITION BY {key} ORDER BY {_PLACE}, {LOG_POSITION} NULLS FIRST, {CHANGE_TIME}
            ) AS {_STEP}
            FROM (
                SELECT *, {CHANGE_TIME} AS {_PLACE} FROM {_CHANGES} WHERE {OPERATION} <> 'r'
                UNION ALL {_placed_reads(source)}
            )
        )
        GROUP BY {key}
        HAVING arg_max({OPERATION}, {_STEP}) <> 'd'
    """


def _placed_reads(source: Source) -> str:
    # A snapshot stamps a row when it reaches it, so changes that follow it in the log can bear earlier times.
    # The day's limit keeps a log that has since started again from outranking a new snapshot.
    return f"""
        SELECT taken.*, least(taken.{CHANGE_TIME}, min(later.{CHANGE_TIME}))
        FROM (FROM {_CHANGES} WHERE {OPERATION} = 'r') AS taken
        LEFT JOIN (FROM {_CHANGES} WHERE {OPERATION} <> 'r') AS later
            ON {equal_columns("taken", source.entity, "later", source.entity)}
            AND later.{LOG_POSITION} > taken.{LOG_POSITION}
            AND later.{CHANGE_TIME} >= taken.{CHANGE_TIME} - INTERVAL 1 DAY
        GROUP BY {column_list(source.as_stored.fields, "taken")}
    """


def _last_value(name: str, source: Source) -> str:
    stated = f"{UNAVAILABLE} IS NULL OR NOT list_contains({UNAVAILABLE}::JSON::VARCHAR[], {literal(name)})"
    last = f"(arg_max({{'operation': {OPERATION}, 'value': {quote(name)}}}, {_STEP}) FILTER ({stated}))"
    message = (
        f"concat({literal(f'The change log has no value of {name} for the row ')}, "
        f"concat_ws(', ', {column_list(source.entity)}), "
        "': a change marks it unavailable, and no earlier state of the row is known. Ingest the earlier changes "
        "or a snapshot, or list the column under the source''s `drop`.')"
    )
    return f"CASE WHEN {last}.operation <> 'd' THEN {last}.value ELSE error({message}) END"
