"""Connecting from a URL, and reflection: granted tables in the schema `main`, and reports as views in `reports`."""

from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

from sqlalchemy import exc, types
from sqlalchemy.dialects.sqlite.base import SQLiteIdentifierPreparer
from sqlalchemy.engine import URL, default

import stillframe_client
from stillframe_client.sqlalchemy.compiler import Compiler, TypeCompiler
from stillframe_client.sqlalchemy.types import Day, Exact, Timestamp, type_of

TABLES, REPORTS = "main", "reports"
_OPTIONS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(("snapshot", "cutoff", "known_at", "time_zone", "ca_file"), str),
    "timeout": float,
    "retries": int,
}
_LEVELS = ("REPEATABLE READ", "AUTOCOMMIT")


class ExecutionContext(default.DefaultExecutionContext):
    def post_exec(self) -> None:
        # A result lets go of its cursor with the last row, but keeps its context.
        for name in ("snapshot", "cutoff", "query_id", "notices"):
            setattr(self, name, getattr(self.cursor, name))


class StillframeDialect(default.DefaultDialect):
    name = "stillframe"
    driver = "http"
    statement_compiler = Compiler
    type_compiler = type_compiler_cls = TypeCompiler
    preparer = SQLiteIdentifierPreparer
    execution_ctx_cls = ExecutionContext
    colspecs = {types.DateTime: Timestamp, types.Date: Day, types.Numeric: Exact, types.Float: types.Float}
    supports_statement_cache = True
    supports_native_decimal = True
    supports_native_boolean = True
    supports_comments = True
    supports_alter = False
    tuple_in_values = True
    # SQLite's compiler asks for these.
    supports_cast = True
    _supports_right_nested_joins = True

    def __init__(self, isolation_level: str | None = None, **options: Any) -> None:
        # By position, since SQLAlchemy names a value after its column, and the server keeps names such as :tenant_id.
        options["paramstyle"] = "qmark"
        super().__init__(**options)
        # SQLAlchemy 1.4 leaves this to the dialect.
        self._level = isolation_level

    @classmethod
    def import_dbapi(cls) -> ModuleType:
        return stillframe_client

    # Its name in SQLAlchemy 1.4.
    dbapi = import_dbapi  # type: ignore[assignment]

    def create_connect_args(self, url: URL) -> tuple[list[Any], dict[str, Any]]:
        if not url.host:
            raise exc.ArgumentError("Name the server, as in stillframe://:TOKEN@127.0.0.1:8000.")
        if url.username and not url.password:
            raise exc.ArgumentError(
                "Put the token after a colon, where SQLAlchemy hides it: stillframe://:TOKEN@HOST."
            )
        host = (f"[{url.host}]" if ":" in url.host else url.host) + (f":{url.port}" if url.port else "")
        options: dict[str, Any] = {"token": str(url.password or ""), "narrow": {}}
        for name, value in url.query.items():
            if name.startswith("narrow."):
                options["narrow"][name.removeprefix("narrow.")] = value
            else:
                options[name] = _option(name, value)
        return [f"{self.driver}://{host}/{url.database or ''}"], options

    def on_connect(self) -> Callable[[Any], None] | None:
        level = self._level
        return (lambda connection: self.set_isolation_level(connection, level)) if level else None

    def do_execute(self, cursor: Any, statement: str, parameters: Any, context: Any = None) -> None:
        cursor.execute(
            statement, parameters, **(context.execution_options.get("stillframe", {}) if context else {})
        )

    def do_execute_no_params(self, cursor: Any, statement: str, context: Any = None) -> None:
        self.do_execute(cursor, statement, None, context)

    def do_ping(self, dbapi_connection: Any) -> bool:
        # Unlike SELECT 1, a listing adds no audit record.
        if dbapi_connection.closed:
            return False
        dbapi_connection.reports()
        dbapi_connection.rollback()
        return True

    def is_disconnect(self, e: Exception, connection: Any, cursor: Any) -> bool:
        return connection is not None and bool(getattr(connection, "closed", False))

    def get_isolation_level_values(self, dbapi_conn: Any) -> Any:
        return _LEVELS

    def get_isolation_level(self, dbapi_connection: Any) -> Any:
        return _LEVELS[dbapi_connection.autocommit]

    def set_isolation_level(self, dbapi_connection: Any, level: str) -> None:
        if level not in _LEVELS:
            raise exc.ArgumentError(f"The isolation levels are {' and '.join(_LEVELS)}, not {level}.")
        getattr(dbapi_connection, "dbapi_connection", dbapi_connection).autocommit = level == "AUTOCOMMIT"

    def _get_default_schema_name(self, connection: Any) -> str:
        return TABLES

    def get_schema_names(self, connection: Any, **_: Any) -> list[str]:
        return [TABLES, REPORTS]

    def get_table_names(self, connection: Any, schema: str | None = None, **options: Any) -> list[str]:
        return [] if schema == REPORTS else sorted(_relations(connection, schema, options))

    def get_view_names(self, connection: Any, schema: str | None = None, **options: Any) -> list[str]:
        return sorted(_relations(connection, schema, options)) if schema == REPORTS else []

    def get_materialized_view_names(self, connection: Any, schema: str | None = None, **_: Any) -> list[str]:
        return []

    def get_temp_table_names(self, connection: Any, schema: str | None = None, **_: Any) -> list[str]:
        return []

    get_temp_view_names = get_temp_table_names

    def has_table(self, connection: Any, table_name: str, schema: str | None = None, **options: Any) -> bool:
        return table_name in _relations(connection, schema, options)

    def get_columns(
        self, connection: Any, table_name: str, schema: str | None = None, **options: Any
    ) -> list[Any]:
        relation = _relation(connection, table_name, schema, options)
        columns = relation["columns"]
        if schema == REPORTS:
            declared, columns = columns, {}
            for each in relation["result_columns"]:
                stated = {key: value for key, value in declared.get(each["name"], {}).items() if value}
                columns[each["name"]] = {"nullable": True, "description": "", **each, **stated}
        return [
            {
                "name": name,
                "type": type_of(column),
                "nullable": bool(column["nullable"] or column.get("null_means")),
                "default": None,
                "autoincrement": False,
                "comment": _comment(column),
            }
            for name, column in columns.items()
        ]

    def get_pk_constraint(
        self, connection: Any, table_name: str, schema: str | None = None, **options: Any
    ) -> Any:
        key = _relation(connection, table_name, schema, options).get("key", ())
        return {"name": None, "constrained_columns": list(key)}

    def get_foreign_keys(
        self, connection: Any, table_name: str, schema: str | None = None, **options: Any
    ) -> list[Any]:
        return [
            {
                "name": None,
                "constrained_columns": each["columns"],
                "referred_schema": schema,
                "referred_table": each["table"],
                "referred_columns": each["to"],
                "options": {},
            }
            for each in _relation(connection, table_name, schema, options).get("references", ())
        ]

    def get_table_comment(
        self, connection: Any, table_name: str, schema: str | None = None, **options: Any
    ) -> Any:
        relation = _relation(connection, table_name, schema, options)
        if schema == REPORTS:
            return {"text": relation["definition"]}
        grain = f"Each row is {relation['grain']}." if relation["grain"] else ""
        return {"text": f"{relation['description']} {grain}".strip() or None}

    def get_view_definition(
        self, connection: Any, view_name: str, schema: str | None = None, **options: Any
    ) -> str:
        if schema != REPORTS:
            raise exc.NoSuchTableError(view_name)
        return str(_relation(connection, view_name, schema, options)["sql"])

    def get_indexes(
        self, connection: Any, table_name: str, schema: str | None = None, **options: Any
    ) -> list[Any]:
        _relation(connection, table_name, schema, options)
        return []

    get_unique_constraints = get_check_constraints = get_indexes


class StillframeHttpsDialect(StillframeDialect):
    driver = "https"
    supports_statement_cache = True
    # SQLAlchemy 2 looks for this in the class itself.
    import_dbapi = vars(StillframeDialect)["import_dbapi"]


def _option(name: str, value: str | tuple[str, ...]) -> object:
    if name not in _OPTIONS:
        raise exc.ArgumentError(
            f"The URL has no option {name!r}. It takes: {', '.join(_OPTIONS)}, narrow.DIMENSION."
        )
    if not isinstance(value, str):
        raise exc.ArgumentError(f"The URL has {name} twice. Give it once.")
    try:
        return _OPTIONS[name](value)
    except ValueError:
        raise exc.ArgumentError(f"The URL's {name} must be a number, not {value!r}.") from None


def _relations(connection: Any, schema: str | None, options: Mapping[str, Any]) -> dict[str, Any]:
    """One request serves an inspector for all its questions."""
    if schema not in (None, TABLES, REPORTS):
        return {}
    cache, key = options.get("info_cache"), ("stillframe", schema == REPORTS)
    cache = {} if cache is None else cache
    if key not in cache:
        # SQLAlchemy 1.4 passes an engine, if that is what is being inspected.
        is_engine = hasattr(connection, "raw_connection")
        raw = connection.raw_connection() if is_engine else connection.connection
        try:
            cache[key] = raw.reports() if schema == REPORTS else raw.catalog()
        except stillframe_client.Error as error:
            raise exc.DBAPIError.instance(None, None, error, stillframe_client.Error) from error
        finally:
            if is_engine:
                raw.close()
    relations: dict[str, Any] = cache[key]
    return relations


def _relation(connection: Any, name: str, schema: str | None, options: Mapping[str, Any]) -> dict[str, Any]:
    relation: dict[str, Any] | None = _relations(connection, schema, options).get(name)
    if relation is None:
        raise exc.NoSuchTableError(name)
    return relation


def _comment(column: Mapping[str, Any]) -> str | None:
    unit = f"Unit: {column['unit']}." if column.get("unit") else None
    unknown = f"NULL means: {column['null_means']}" if column.get("null_means") else None
    return " ".join(filter(None, (column["description"], unit, unknown))) or None
