"""Making the databases that tests start from, and comparing answers with theirs."""

from collections import Counter
from contextlib import closing

import apsw

PASSWORD = "Hunter2-of-the-tests"


def run_in_sqlite(path, script):
    with closing(apsw.Connection(str(path))) as connection:
        connection.execute(f"PRAGMA synchronous = OFF; BEGIN; {script}; COMMIT").fetchall()
    return path


def run_in_postgres(url, script):
    """Statements end with a semicolon and a line break."""
    from adbc_driver_postgresql import dbapi

    with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        for statement in script.split(";\n"):
            cursor.adbc_statement.set_sql_query(statement)
            cursor.adbc_statement.execute_update()
    return url


def original_rows(path, sql):
    with closing(apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READONLY)) as connection:
        connection.config(apsw.SQLITE_DBCONFIG_DQS_DML, 1)
        return connection.execute(sql).fetchall()


def multiset(rows):
    """Count rows by their text, so that 1 is not 1.0."""
    return Counter(repr(tuple(row)) for row in rows)


def answer_and_original(project, path, sql, user="owner", **options):
    """SQLite holds a decimal as a double or an integer, so in such a column both are taken as doubles."""
    result = project.query(sql, user=user, **options)
    assert result.outcome == "ok", (sql, result.error)
    decimals = [column.type == "decimal" for column in result.columns]
    return [
        multiset(
            [float(v) if decimal and v is not None else v for v, decimal in zip(row, decimals, strict=True)]
            for row in rows
        )
        for rows in (result.rows, original_rows(path, sql))
    ]


def assert_same_answers(project, path, *queries):
    for sql in queries:
        found, original = answer_and_original(project, path, sql)
        assert found == original, sql


def stored_bytes(project):
    """Everything in a project's folder, with Parquet files decoded."""
    import pyarrow.parquet as pq

    files = (path for path in project.folder.rglob("*") if path.is_file())
    return b"".join(
        repr(pq.ParquetFile(path).read().to_pylist()).encode()
        if path.suffix == ".parquet"
        else path.read_bytes()
        for path in files
    )
