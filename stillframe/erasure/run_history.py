"""Blanking erased values in Dagster's run storage and logs, where refusals quote offending rows."""

import json
import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from snapshot_builder.spec.errors import NotCompleted
from snapshot_builder.spec.model import quote
from snapshot_builder.spec.words import Words

# The keys of Dagster's JSON that hold text for people. The others say how to read it, and must stay.
_FREE_TEXT = {"message", "user_message", "description", "text", "data", "skip_reason", "md_str", "reason"}
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_WAIT_SECONDS = 30


def blank_run_history(home: Path, words: Words) -> None:
    for path in sorted(home.rglob("*")):
        # Dagster may be running, and removes files of its own.
        with suppress(FileNotFoundError):
            if path.suffix == ".db":
                _blank_database(path, words)
            elif path.suffix in (".out", ".err", ".log"):
                _blank_log(path, words)


def _blank_log(path: Path, words: Words) -> None:
    def in_string(found: re.Match[str]) -> str:
        with suppress(ValueError):
            if "\\" in found[0] and words.spans(text := json.loads(found[0])):
                return json.dumps(words.blanked(text))
        return found[0]

    with path.open("r+", encoding="utf-8", errors="surrogateescape", newline="") as file:
        old = list(file)
        if (new := [words.blanked(_JSON_STRING.sub(in_string, line)) for line in old]) != old:
            file.seek(0)
            file.writelines(new)
            file.truncate()


def _blank_database(path: Path, words: Words) -> None:
    def blanked(text: Any) -> Any:
        with suppress(ValueError):
            if isinstance(text, str) and (new := _blanked(old := json.loads(text), words, False)) != old:
                return json.dumps(new, sort_keys=True)
        return text

    try:
        with closing(sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level=None)) as database:
            database.create_function("blanked", 1, blanked, deterministic=True)
            columns = database.execute(
                "SELECT t.name, c.name FROM sqlite_schema AS t, pragma_table_info(t.name) AS c WHERE t.type = 'table'"
            ).fetchall()
            for table, column in ((quote(table), quote(column)) for table, column in columns):
                database.execute(
                    f"UPDATE {table} SET {column} = blanked({column}) "
                    f"WHERE {column} LIKE '{{%' AND {column} <> blanked({column})"
                )
            # Free pages and the write-ahead log still have the old text, also that of rows deleted long ago.
            database.execute("VACUUM")
            if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise sqlite3.OperationalError("it is in use")
    except sqlite3.Error as error:
        raise NotCompleted(
            "busy",
            f"Nothing was erased: {path} cannot be rewritten ({error}). Stop Dagster, and run this again.",
        ) from None


def _blanked(value: Any, words: Words, is_free: bool) -> Any:
    if isinstance(value, dict):
        # A table's row is a plain mapping, and Dagster's own objects say what they are.
        is_plain = is_free and not any(key.startswith("__") for key in value)
        return {key: _blanked(each, words, is_plain or key in _FREE_TEXT) for key, each in value.items()}
    if isinstance(value, list):
        return [_blanked(each, words, is_free) for each in value]
    return words.blanked(value) if is_free and isinstance(value, str) else value
