"""Putting a question to the bare model or to `ask`, and what came of it."""

import re
import sqlite3
from collections.abc import Sequence
from typing import Literal, NamedTuple

from benchmarks.ask_trial.databases import Copy
from benchmarks.ask_trial.questions import Question
from benchmarks.ask_trial.recordings import Recordings
from benchmarks.ask_trial.scoring import Rows, is_right
from query_runtime.ask.model.language_model import Completion, LanguageModel, estimated_tokens
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.errors import NotCompleted, Outcome
from stillframe.project import Project

_BARE_SECONDS = 300
_BARE = """\
Answer the user's question about this database with one SQLite query, in a ```sql fence.
Take care that the result is correct. If the database cannot answer the question, reply CANNOT: and the reason.
If you cannot answer without asking the user something first, reply CLARIFY: and your question.
Today is {today:%A %Y-%m-%d}. Count from that date, not from SQLite's clock.

{schema}
{glossary}"""


class Response(NamedTuple):
    kind: Literal["rows", "asked", "refused", "failed", "pending"]
    # The SQL, or what was said in its place.
    text: str = ""
    rows: Rows = ()


class Respondent:
    """The model for one question: its recorded replies, or a live one. Counts the replies."""

    def __init__(self, question: Question, source: Recordings | LanguageModel) -> None:
        self.name = "recorded" if isinstance(source, Recordings) else source.name
        self.replies = 0
        self._question, self._source = question, source

    def complete(
        self, instructions: str, turns: Sequence[str], deadline: Deadline, *, varied: bool = False
    ) -> Completion:
        if isinstance(self._source, Recordings):
            text = self._source.reply(self._question, self.replies, instructions, turns)
            completion = Completion(text, estimated_tokens(instructions, *turns, text))
        else:
            completion = self._source.complete(instructions, turns, deadline, varied=varied)
        self.replies += 1
        return completion


def bare(question: Question, copy: Copy, model: LanguageModel) -> Response:
    glossary = "".join(
        f"Glossary: {term} ({name}): {definition}\n"
        for term, meanings in copy.database.glossary.items()
        for name, definition in meanings.items()
    )
    instructions = _BARE.format(today=copy.database.cutoff, schema=copy.schema(), glossary=glossary)
    try:
        reply = model.complete(instructions, [question.text], Deadline(_BARE_SECONDS)).text
    except NotCompleted as error:
        return Response("failed", error.message)
    if declined := re.match(r"\W*(CANNOT|CLARIFY)\b", reply):
        return Response("asked" if declined[1] == "CLARIFY" else "refused", reply)
    sql = [reply, *re.findall(r"```(?:sqlite|sql)?(.*?)```", reply, re.DOTALL | re.IGNORECASE)][-1].strip()
    try:
        return Response("rows", sql, copy.rows(sql))
    except sqlite3.Error as error:
        return Response("failed", f"{error}: {sql}")


def through_ask(question: Question, project: Project, model: LanguageModel) -> Response:
    answer = project.ask(question.text, user="owner", model=model)
    if answer.outcome is Outcome.OK:
        return Response("rows", f"{answer.sql} {answer.parameters or ''}", answer.rows or ())
    if answer.clarification:
        return Response("asked", answer.clarification.question)
    said = f"{answer.error.code}: {answer.error.message}" if answer.error else answer.outcome
    return Response("refused" if answer.outcome is Outcome.NEEDS_CLARIFICATION else "failed", said)


def verdict(question: Question, copy: Copy, response: Response) -> str:
    """Return `right`, `wrong`, or else the kind of the response."""
    if response.kind == "rows":
        right = question.gold and is_right(question, copy.rows(question.gold), response.rows)
        return "right" if right else "wrong"
    fitting = {"unanswerable": ("asked", "refused"), "ambiguous": ("asked",)}.get(question.kind, ())
    return "right" if response.kind in fitting else response.kind
