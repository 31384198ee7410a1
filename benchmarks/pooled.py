"""The pooled Spider and BIRD schemas as real projects, and their questions with what each needs."""

import json
import sqlite3
import zlib
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import sqlglot
import yaml
from sqlglot import exp
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import traverse_scope

from snapshot_builder.spec.model import quote
from stillframe.from_database import start_from_database
from stillframe.project import Project

SETS = ("spider", "bird")
_TYPES = {"number": "INTEGER", "integer": "INTEGER", "real": "REAL"}


class Question(NamedTuple):
    text: str
    tables: frozenset[str]
    # Table and column, in lower case.
    columns: frozenset[tuple[str, str]] = frozenset()
    evidence: str = ""

    @property
    def database(self) -> str:
        return min(self.tables).partition("__")[0]


def held_out_databases(questions: list[Question]) -> set[str]:
    """Take every second database, in an order that owes nothing to results. No constant is set on these."""
    return set(sorted({each.database for each in questions}, key=lambda name: zlib.crc32(name.encode()))[::2])


def table_questions(data: Path, name: str) -> list[Question]:
    listed = json.loads((data / "pooled" / f"{name}_questions.json").read_bytes())
    return [Question(each["question"], frozenset(map(str.lower, each["tables"]))) for each in listed]


def business_questions(part: str) -> list[Question]:
    """Read the model-labelled questions on Spider's pool: the part `tuning` or `held_out`."""
    databases = yaml.safe_load(Path(__file__).with_name("retrieval_questions.yaml").read_bytes())[part]
    return [
        Question(text, frozenset(f"{database}__{table}".lower() for table in tables.split()))
        for database, questions in databases.items()
        for text, tables in questions.items()
    ]


def column_questions(data: Path) -> list[Question]:
    """Read BIRD's questions with every column that their gold SQL names."""
    schemas = {
        database["db_id"]: {
            table: {name: "text" for at, name in database["column_names_original"] if at == number}
            for number, table in enumerate(database["table_names_original"])
        }
        for database in json.loads((data / "bird" / "dev_tables.json").read_bytes())
    }
    questions = []
    for each in json.loads((data / "bird" / "dev.json").read_bytes()):
        prefix, schema = each["db_id"].lower() + "__", schemas[each["db_id"]]
        known = {(table.lower(), name.lower()) for table, columns in schema.items() for name in columns}
        tree = qualify(
            sqlglot.parse_one(each["SQL"], read="sqlite"),
            schema=schema,
            dialect="sqlite",
            expand_stars=False,
            validate_qualify_columns=False,
        )
        tables, columns = set(), set()
        for scope in traverse_scope(tree):
            real = {alias: it.name for alias, it in scope.sources.items() if isinstance(it, exp.Table)}
            tables |= {prefix + name for name in real.values()}
            named = {(real.get(column.table), column.name) for column in scope.columns}
            columns |= {(prefix + table, name) for table, name in named & known}
        questions.append(Question(each["question"], frozenset(tables), frozenset(columns), each["evidence"]))
    return questions


def open_pooled(data: Path, name: str, work: Path, *, embeddings: bool) -> Project:
    """Open a set's project, made on first use by `init --from`. Each database is also a user who sees only it."""
    folder = work / name
    if not folder.exists():
        database = work / f"{name}.sqlite"
        database.unlink(missing_ok=True)
        with closing(sqlite3.connect(database)) as connection:
            connection.execute("BEGIN")
            for schema in json.loads((data / "pooled" / f"{name}_tables.json").read_bytes()):
                for statement in _create_tables(schema):
                    connection.execute(statement)
            connection.commit()
        _write_policy(folder, list(start_from_database(folder, database).manifest.tables))
    (folder / "stillframe.toml").write_text("" if embeddings else '[context]\nembeddings = ""\n')
    return Project(folder)


def _create_tables(schema: dict[str, Any]) -> list[str]:
    names = [quote(f"{schema['db_id']}__{table}") for table in schema["table_names_original"]]
    columns = [(table, quote(name)) for table, name in schema["column_names_original"]]
    parts, keys = defaultdict(list), defaultdict(list)
    for (table, name), kind in zip(columns, schema["column_types"], strict=True):
        parts[table].append(f"{name} {_TYPES.get(kind, 'TEXT')}")
    for key in schema["primary_keys"]:
        for table, name in (columns[at] for at in (key if isinstance(key, list) else [key])):
            keys[table].append(name)
    for table, key in keys.items():
        parts[table].append(f"PRIMARY KEY ({', '.join(key)})")
    for child, parent in schema["foreign_keys"]:
        (table, name), (other, to) = columns[child], columns[parent]
        parts[table].append(f"FOREIGN KEY ({name}) REFERENCES {names[other]} ({to})")
    return [f"CREATE TABLE {name} ({', '.join(parts[table])})" for table, name in enumerate(names)]


def _write_policy(folder: Path, tables: list[str]) -> None:
    roles: dict[str, Any] = defaultdict(lambda: {"tables": {}}, owner={"tables": "*"})
    for table in tables:
        roles[table.partition("__")[0].lower()]["tables"][table] = "*"
    users = {name: {"role": name, "grants": [{}]} for name in roles}
    (folder / "policy.yaml").write_text(yaml.safe_dump({"roles": dict(roles), "users": users}))
