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
    business_questions,
    column_questions,
    held_out_databases,
    open_pooled,
    table_questions,
)
from query_runtime.ask.context.result import Context
from query_runtime.ask.ranking.embedder import EmbedderSource
from stillframe.project import Project


def context_of(project: Project, question: str, user: str = "owner", **limits: int) -> Context:
    context = project.context(question, user=user, **limits)
    for fault in (context.error, *(each for each in context.notices if each.code == "no_embeddings")):
        if fault:
            raise SystemExit(fault.message)
    return context


def part_of(questions: list[Question], part: str) -> list[Question]:
    held_out = held_out_databases(questions)
    return [each for each in questions if (each.database in held_out) == (part == "held_out")]


def report(label: str, hits: Sequence[bool]) -> None:
    print(f"{label:<62} {100 * statistics.mean(hits):5.1f}% of {len(hits):,}", flush=True)


def table_recall(project: Project, label: str, questions: list[Question]) -> None:
    for most in (15, 5):
        found = (context_of(project, each.text, max_tables=most).tables for each in questions)
        hits = [
            each.tables <= set(map(str.lower, shown)) for each, shown in zip(questions, found, strict=True)
        ]
        report(f"{label}, {most} tables", hits)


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
            report(f"{label}, {most} columns, {setting}", hits)


def call_time(project: Project, label: str, questions: list[Question]) -> None:
    model = project.settings.context.embeddings
    embedder = EmbedderSource(model, project.folder, project.state).get() if model else None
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
    parser.add_argument("--part", choices=("held_out", "tuning"), default="held_out")
    arguments = parser.parse_args()
    if not (arguments.data / "pooled").is_dir():
        parser.error(f"{arguments.data} has no folder named pooled.")
    with tempfile.TemporaryDirectory() as scratch:
        work = arguments.work or Path(scratch)
        work.mkdir(parents=True, exist_ok=True)
        for embeddings in (True, False):
            for name in SETS:
                label = f"{name}, {'embeddings' if embeddings else 'words alone'}"
                questions = part_of(table_questions(arguments.data, name), arguments.part)
                with open_pooled(arguments.data, name, work, embeddings=embeddings) as project:
                    if arguments.only in (None, "time"):
                        call_time(project, label, questions[::5])
                    if arguments.only in (None, "tables"):
                        table_recall(project, label, questions)
                        if name == "spider":
                            table_recall(
                                project, f"{label}, business words", business_questions(arguments.part)
                            )
                    if arguments.only in (None, "columns") and name == "bird":
                        column_recall(
                            project, label, part_of(column_questions(arguments.data), arguments.part)
                        )


if __name__ == "__main__":
    main()
