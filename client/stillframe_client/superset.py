"""Apache Superset's engine spec.

Superset knows no time zones, so every time that it shows or filters by is on the business's clock. In SQL a grain
has the type of its column, and a timestamp becomes a local time only as it is fetched.
"""

import json
import re
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import types
from sqlalchemy.engine import URL
from superset import is_feature_enabled
from superset.db_engine_specs.base import BaseEngineSpec, TimestampExpression
from superset.exceptions import SupersetGenericDBErrorException
from superset.sql.parse import SQLGLOT_DIALECTS
from superset.utils.core import GenericDataType

from stillframe_client.sqlalchemy.types import TimeText
from stillframe_client.time_grains import GRAINS, grain_sql, literal_sql
from stillframe_client.values import timestamp_of

# Superset parses SQL and writes it out again, which in another dialect would change its meaning.
SQLGLOT_DIALECTS.setdefault("stillframe", SQLGLOT_DIALECTS["sqlite"])


class StillframeEngineSpec(BaseEngineSpec):  # type: ignore[misc]
    engine = "stillframe"
    engine_name = "Stillframe"
    default_driver = "http"
    drivers = {"http": "HTTP", "https": "HTTP with TLS"}
    sqlalchemy_uri_placeholder = "stillframe+https://:TOKEN@host"
    supports_file_upload = False
    disable_ssh_tunneling = True
    encrypted_extra_sensitive_fields = {"$.tokens.*"}
    column_type_mappings = (
        (
            re.compile(r"TIME_TEXT\('(YYYY-MM-DD.*)'\)"),
            lambda found: TimeText(found[1]),
            GenericDataType.TEMPORAL,
        ),
        (re.compile("TIME_TEXT|ANY"), types.TEXT(), GenericDataType.STRING),
    )
    _time_grain_expressions = {None: "{col}"} | {grain: grain_sql(grain, "TIMESTAMP") for grain in GRAINS}

    @classmethod
    def get_timestamp_expr(cls, col: Any, pdf: str | None, time_grain: str | None) -> Any:
        if time_grain not in GRAINS or pdf in ("epoch_s", "epoch_ms"):
            return super().get_timestamp_expr(col, pdf, time_grain)
        name = f"TIME_TEXT('{col.type.form}')" if isinstance(col.type, TimeText) else str(col.type)
        return TimestampExpression(grain_sql(time_grain, name), col, type_=col.type)

    @classmethod
    def epoch_to_dttm(cls) -> str:
        return "strftime('%Y-%m-%dT%H:%M:%SZ', {col}, 'unixepoch')"

    @classmethod
    def convert_dttm(cls, target_type: str, dttm: datetime, db_extra: object = None) -> str | None:
        literal = literal_sql(dttm, target_type)
        if literal is None and re.search("TEXT|ANY|STRING", target_type.upper()):
            raise SupersetGenericDBErrorException(
                "This column is text whose times have no known form, so a time filter could miss rows. Declare its "
                "`form` in the contract, or filter by a column of dates or timestamps."
            )
        return literal

    @classmethod
    def fetch_data(cls, cursor: Any, limit: int | None = None) -> list[tuple[Any, ...]]:
        rows, zone = super().fetch_data(cursor, limit), ZoneInfo(cursor.time_zone)
        are_times = [str(column.type_code).startswith("TIME") for column in cursor.description]
        return [
            tuple(
                _local(value, zone) if is_time else value
                for value, is_time in zip(row, are_times, strict=True)
            )
            for row in rows
        ]

    @classmethod
    def impersonate_user(
        cls,
        database: Any,
        username: str | None,
        user_token: str | None,
        url: URL,
        engine_kwargs: dict[str, Any],
    ) -> tuple[URL, dict[str, Any]]:
        """Connect with the Superset user's own token, and never with the one in the URL in its place."""
        is_cached_by_user = (
            is_feature_enabled("CACHE_IMPERSONATION")
            or is_feature_enabled("CACHE_QUERY_BY_USER")
            or json.loads(database.extra or "{}").get("per_user_caching")
        )
        if not is_cached_by_user:
            raise SupersetGenericDBErrorException(
                "Superset would show one user's cached rows to another. Turn on the feature flag "
                "CACHE_IMPERSONATION, or `per_user_caching` for this database."
            )
        token = json.loads(database.encrypted_extra or "{}").get("tokens", {}).get(username)
        if not token:
            raise SupersetGenericDBErrorException(
                f"The Superset user {username!r} has no Stillframe token. An administrator adds it to the "
                'database\'s secure extra, as {"tokens": {"USER": "TOKEN"}}.'
            )
        return url.set(password=token), engine_kwargs

    @staticmethod
    def update_params_from_encrypted_extra(database: Any, params: dict[str, Any]) -> None:
        extra = json.loads(database.encrypted_extra or "{}")
        if extra.pop("tokens", None) is not None and not database.impersonate_user:
            raise SupersetGenericDBErrorException(
                "This database has `tokens`, but everyone would use the one in its URL. Turn on "
                '"Impersonate logged in user".'
            )
        params.update(extra)


def _local(value: datetime | str | None, zone: ZoneInfo) -> datetime | None:
    """Empty text is no time."""
    if not value:
        return None
    if isinstance(value, str):
        # Python 3.10 reads only three or six decimals.
        value = timestamp_of(re.sub(r"\.[0-9]+", lambda fraction: fraction[0].ljust(7, "0")[:7], value))
    return value.astimezone(zone).replace(tzinfo=None) if value.tzinfo else value
