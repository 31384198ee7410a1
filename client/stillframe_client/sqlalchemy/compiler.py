"""SQLite's SQL, with the business calendar where SQLite would use UTC."""

from typing import Any

from sqlalchemy import types
from sqlalchemy.dialects.sqlite.base import SQLiteCompiler, SQLiteTypeCompiler

from stillframe_client.sqlalchemy.types import TimeText


class Compiler(SQLiteCompiler):
    def visit_extract(self, extract: Any, **options: Any) -> str:
        value = self.process(extract.expr, **options)
        if extract.field == "epoch":
            return f"unixepoch({value})"
        if extract.field == "quarter":
            return f"((CAST(strftime('%m', local_datetime({value})) AS INTEGER) + 2) / 3)"
        if pattern := self.extract_map.get(extract.field):
            return f"CAST(strftime('{pattern}', local_datetime({value})) AS INTEGER)"
        return str(super().visit_extract(extract, **options))  # type: ignore[no-untyped-call]

    def visit_empty_set_op_expr(self, type_: Any, expand_op: Any, **_: Any) -> str:
        # SQLAlchemy would write SELECT 1, and the guard does not compare text or times with a number.
        return f"SELECT {', '.join(['NULL'] * max(1, len(type_)))} WHERE 0"

    def visit_cast(self, cast: Any, **options: Any) -> str:
        # SQLite's CAST to DATE keeps only the year.
        if isinstance(cast.type, types.Date) and isinstance(
            cast.clause.type, types.DateTime | types.Date | TimeText
        ):
            return f"local_date({self.process(cast.clause, **options)})"
        return str(super().visit_cast(cast, **options))  # type: ignore[no-untyped-call]


class TypeCompiler(SQLiteTypeCompiler):
    def visit_time_text(self, type_: TimeText, **_: Any) -> str:
        return f"TIME_TEXT('{type_.form}')"
