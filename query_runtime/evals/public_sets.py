"""The question and prediction files of Spider and BIRD, as cases and predictions."""

import json
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import sqlglot
from pydantic import AliasChoices, ConfigDict, Field, ValidationError
from sqlglot import exp

from snapshot_builder.spec.errors import Invalid, counted, listing, suggestion
from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.yaml_file import read_text

_CODE = "bad_questions"


class _Question(Frozen):
    model_config = ConfigDict(extra="ignore")

    db_id: str
    question: str = Field(min_length=1)
    sql: str = Field(validation_alias=AliasChoices("query", "SQL"))
    question_id: int | None = None
    evidence: str | None = None
    difficulty: str | None = None


class Imported(NamedTuple):
    database: str
    suite: dict[str, Any]
    predictions: list[dict[str, str]]


def import_questions(path: Path, *, database: str | None, user: str, answers: Path | None = None) -> Imported:
    """Turn one database's questions into a suite. The predictions are the gold SQL, or else `answers`."""
    entries = _entries(path)
    questions = [_question(path, index, entry) for index, entry in enumerate(entries)]
    database = _chosen(path, database, [question.db_id for question in questions])
    predicted = _answers(answers, len(questions)) if answers else dict(enumerate(q.sql for q in questions))
    cases, predictions = [], []
    for index, question in enumerate(questions):
        if question.db_id == database:
            cases.append(_case(question, index, user, is_bird="SQL" in entries[index]))
            predictions += [{"id": cases[-1]["id"], "sql": predicted[index]}] if index in predicted else []
    for id, count in Counter(case["id"] for case in cases).most_common(1):
        if count > 1:
            raise Invalid(_CODE, f"{path} has {count} questions that would be {id}. Keep one of them.")
    description = f"The questions on {database} in {path.name}. The labels are those of its authors."
    return Imported(
        database, {"description": description, "strategies_from_gold": True, "cases": cases}, predictions
    )


def _entries(path: Path) -> list[Any]:
    text = read_text(path, _CODE).strip()
    try:
        lines = filter(str.strip, text.split("\n"))
        return list(json.loads(text)) if text.startswith("[") else [json.loads(line) for line in lines]
    except (ValueError, RecursionError) as error:
        message = f"{path} is neither a JSON list nor JSON Lines ({error}). Name a file such as dev.json."
        raise Invalid(_CODE, message) from None


def _question(path: Path, index: int, entry: Any) -> _Question:
    try:
        return _Question.model_validate(entry)
    except ValidationError:
        raise Invalid(
            _CODE,
            f"{path}, entry {index + 1}: expected the texts db_id, question, and query (Spider) or SQL (BIRD). "
            "Name a file of questions, such as dev.json.",
        ) from None


def _chosen(path: Path, wanted: str | None, named: list[str]) -> str:
    databases = sorted(set(named))
    if not databases:
        raise Invalid(_CODE, f"{path} has no questions.")
    if wanted is None and len(databases) == 1:
        return databases[0]
    if wanted not in databases:
        problem = f"none on {wanted!r}.{suggestion(wanted, databases)}" if wanted else "several databases."
        raise Invalid(
            "unknown_database",
            f"The questions of {path} have {problem} Choose the project's with --database: "
            f"{listing(databases, 30)}.",
        )
    return wanted


def _answers(path: Path, count: int) -> dict[int, str]:
    """Read Spider's one query a line, or BIRD's object by position. Both may add the database after a tab."""
    text = read_text(path, _CODE)
    if not text.lstrip().startswith("{"):
        lines = text.split("\n")
        while len(lines) > count and not lines[-1].strip():
            lines.pop()
        if len(lines) != count:
            raise Invalid(
                _CODE, f"{path} has {counted(len(lines), 'line')}. Give one for each of {count:,} questions."
            )
        return {index: line.partition("\t")[0] for index, line in enumerate(lines)}
    try:
        by_position = json.loads(text).items()
        return {int(key): sql.partition("\t----- bird -----")[0] for key, sql in by_position if sql}
    except (ValueError, AttributeError, RecursionError):
        raise Invalid(
            _CODE, f'{path} is not an object of positions and SQL, such as {{"0": "SELECT 1"}}.'
        ) from None


def _case(question: _Question, index: int, user: str, *, is_bird: bool) -> dict[str, Any]:
    source = "bird" if is_bird else "spider"
    evidence = (question.evidence or "").strip()
    case = {
        "id": f"{source}-{index if question.question_id is None else question.question_id}",
        "question": f"{question.question}\nHint: {evidence}" if evidence else question.question,
        "user": user,
        "tags": list(filter(None, [source, question.db_id, question.difficulty])),
        "gold_sql": question.sql,
    }
    # As each set scores: BIRD never by the order of rows, and Spider never by the order of columns.
    return case if is_bird else case | {"any_column_order": True} | _order(question.sql)


def _order(sql: str) -> dict[str, Any]:
    """Say whether the SQL sorts and, if it shows all that it sorts by, in which columns."""
    try:
        query = sqlglot.parse_one(sql, dialect="sqlite")
    except (sqlglot.errors.SqlglotError, RecursionError):
        return {}
    if not isinstance(query, exp.Query) or not query.args.get("order"):
        return {}
    positions: dict[str, int] = {}
    for position, output in enumerate(query.selects, 1):
        if output.is_star:
            break
        for name in (str(position), output.unalias().sql(), output.alias):
            positions.setdefault(name.lower(), position)
    keys = [positions.get(term.this.sql().lower()) for term in query.args["order"].expressions]
    return {"ordered": True, "sorted_by": keys} if all(keys) else {"ordered": True}
