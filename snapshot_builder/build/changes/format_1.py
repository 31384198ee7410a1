"""How snapshots of stored format 1 were folded from changes. It serves only to rebuild them: never edit it."""

from snapshot_builder.engine.database import column_list
from snapshot_builder.spec.model import RESERVED_PREFIX, literal, quote
from snapshot_builder.spec.sources import CHANGE_TIME, LOG_POSITION, OPERATION, UNAVAILABLE, Source

_OFFSET, _SERVER, _LOG, _PLACE, _STEP = (
    f"{RESERVED_PREFIX}_{name}" for name in ("offset", "server", "log", "place", "step")
)
_IS_SERVERLESS = f"({OPERATION} = 'r' AND split_part({LOG_POSITION}, '@', 2) = '0')"
_DAY_US = 86_400_000_000


def state_of(source: Source, changes_sql: str) -> str:
    """Return a SELECT of the source's fields, with a row for each key whose last change is not a delete."""
    key = column_list(source.entity)
    values = [
        quote(name) if name in source.entity else f"{_last_value(name, source)} AS {quote(name)}"
        for name in source.fields
    ]
    return f"""
        SELECT {", ".join(values)}
        FROM (
            SELECT *, row_number() OVER (
                PARTITION BY {key} ORDER BY {_PLACE}, {_OFFSET} NULLS FIRST, {CHANGE_TIME}, {LOG_POSITION}
            ) AS {_STEP}
            FROM ({_placed(key, _located(key, changes_sql))})
        )
        GROUP BY {key}
        HAVING arg_max({OPERATION}, {_STEP}) <> 'd'
    """


def _located(key: str, changes_sql: str) -> str:
    """Split each position into the log that it is in and the offset there."""
    # MySQL's snapshot reads name no server. They take that of the row's change before, which may outrank them.
    return f"""
        SELECT *, split_part({LOG_POSITION}, '@', 1) AS {_OFFSET}, split_part({LOG_POSITION}, '@', 3) AS {_LOG},
            last_value(CASE WHEN NOT {_IS_SERVERLESS} THEN split_part({LOG_POSITION}, '@', 2) END IGNORE NULLS)
            OVER (
                PARTITION BY {key}, split_part({LOG_POSITION}, '@', 3)
                ORDER BY {CHANGE_TIME}, {LOG_POSITION} ROWS UNBOUNDED PRECEDING
            ) AS {_SERVER}
        FROM ({changes_sql})
    """


def _placed(key: str, located_sql: str) -> str:
    """Move each change back to the earliest time of those that follow it in its log."""
    # The day's limit keeps a log that has started again from being outranked for ever. Two changes within a
    # day share a span of two days that begins on an even day or on an odd one, so two windows find them.
    earliest = f"min({CHANGE_TIME}) FILTER ({_OFFSET} IS NOT NULL AND NOT {_IS_SERVERLESS})"
    spans = {
        f"from_day_{day}": f"floor(epoch_us({CHANGE_TIME}) / {2 * _DAY_US} + {day / 2})" for day in (0, 1)
    }
    times = (
        f"CASE WHEN {earliest} OVER {name} >= {CHANGE_TIME} - INTERVAL 1 DAY THEN {earliest} OVER {name} END"
        for name in spans
    )
    windows = (
        f"{name} AS (PARTITION BY {key}, {_LOG}, {_SERVER}, {span} ORDER BY {_OFFSET} DESC NULLS FIRST)"
        for name, span in spans.items()
    )
    return f"""
        SELECT *, least({CHANGE_TIME}, {", ".join(times)}) AS {_PLACE}
        FROM ({located_sql}) WINDOW {", ".join(windows)}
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
