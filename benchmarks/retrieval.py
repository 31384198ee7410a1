"""Measure how often `context` shows all that a question needs: python -m benchmarks.retrieval PUBLIC_DATA"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.pooled import (
    SETS,
    Question,
    column_questions,
    held_out_databases,
    open_pooled,
    table_questions,
)
from query_runtime.ask.context.embedder import EmbedderSource
from query_runtime.ask.context.result import Context
from stillframe.project import Project


def context_of(project: Project, question: str, user: str = "owner", **limits: int) -> Context:
    context = project.context(question, user=user, **limits)
    for fault in (context.error, *(each for each in context.notices if each.code == "no_embeddings")):
        if fault:
            raise SystemExit(fault.message)
    return context


def report(label: str, questions: Sequence[Question], hits: Sequence[bool], held_out: set[str]) -> None:
    def share(wanted: set[bool]) -> str:
        some = [
            hit for each, hit in zip(questions, hits, strict=True) if (each.database in held_out) in wanted
        ]
        return f"{100 * statistics.mean(some):5.1f}% of {len(some):,}"

    print(
        f"{label:<62} all {share({True, False})}  fitted {share({False})}  held out {share({True})}",
        flush=True,
    )


def table_recall(project: Project, label: str, questions: list[Question]) -> None:
    found = {
        most: [
            [name.lower() for name in context_of(project, each.text, max_tables=most).tables]
            for each in questions
        ]
        for most in (15, 5)
    }
    lists = {"15 tables": found[15], "5 tables": found[5], "first 5 of 15": [each[:5] for each in found[15]]}
    for what, tables in lists.items():
        hits = [each.tables <= set(shown) for each, shown in zip(questions, tables, strict=True)]
        report(f"{label}, {what}", questions, hits, held_out_databases(questions))


def column_recall(project: Project, label: str, questions: list[Question]) -> None:
    for setting in ("pooled", "own database", "own database and evidence"):
        for most in (15, 30):
            hits = []
            for each in questions:
                text = f"{each.text} {each.evidence}" if "evidence" in setting else each.text
                user = "owner" if setting == "pooled" else each.database
                columns = context_of(project, text, user, max_columns=most).columns
                shown = {(table.lower(), name.lower()) for table, names in columns.items() for name in names}
                assert len(shown) <= most
                hits.append(each.columns <= shown and each.tables <= set(map(str.lower, columns)))
            report(f"{label}, {most} columns, {setting}", questions, hits, held_out_databases(questions))


def call_time(project: Project, label: str, questions: list[Question]) -> None:
    embedder = EmbedderSource(project.settings.context.embeddings, project.folder, project.state).get(
        download=False
    )
    context_of(project, "Load the index.")
    calls, embeddings = [], []
    for each in questions:
        start = time.perf_counter()
        context_of(project, each.text)
        middle = time.perf_counter()
        if embedder:
            embedder.embed([each.text])
        calls.append(middle - start)
        embeddings.append(time.perf_counter() - middle)
    call, embedding = statistics.median(calls) * 1000, statistics.median(embeddings) * 1000
    against = (
        f", {call / embedding:.1f} times the question's embedding of {embedding:.1f} ms" if embedder else ""
    )
    print(f"{label}, median warm call: {call:.1f} ms{against}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds pooled/ and bird/")
    parser.add_argument("--work", type=Path, help="a folder that keeps the projects for the next run")
    parser.add_argument("--only", choices=("time", "tables", "columns"))
    arguments = parser.parse_args()
    if not (arguments.data / "pooled").is_dir():
        parser.error(f"{arguments.data} has no folder named pooled.")
    with tempfile.TemporaryDirectory() as scratch:
        work = arguments.work or Path(scratch)
        work.mkdir(parents=True, exist_ok=True)
        for embeddings in (True, False):
            for name in SETS:
                label = f"{name}, {'embeddings' if embeddings else 'words alone'}"
                questions = table_questions(arguments.data, name)
                with open_pooled(arguments.data, name, work, embeddings=embeddings) as project:
                    if arguments.only in (None, "time"):
                        call_time(project, label, questions[::5])
                    if arguments.only in (None, "tables"):
                        table_recall(project, label, questions)
                    if arguments.only in (None, "columns") and name == "bird":
                        column_recall(project, label, column_questions(arguments.data))


if __name__ == "__main__":
    main()
