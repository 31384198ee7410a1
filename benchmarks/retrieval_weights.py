"""Fit the ranking's weights on half of the pooled databases: python -m benchmarks.retrieval_weights PUBLIC_DATA"""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.pooled import (
    SETS,
    Question,
    column_questions,
    held_out_databases,
    open_pooled,
    table_questions,
)
from query_runtime.ask.context.clues import content_words, word_clues
from query_runtime.ask.context.embedder import EmbedderSource
from query_runtime.ask.context.index import Index
from query_runtime.ask.context.meaning import Meanings
from query_runtime.ask.context.ranking import likelihood
from query_runtime.ask.context.schema import visible_schema
from query_runtime.ask.context.signals import (
    ColumnSignals,
    Evidence,
    NeighbourSignals,
    SubjectSignals,
    TableSignals,
)
from query_runtime.ask.context.weights import Weights

# On standardized signals. It keeps the weights from following the few databases that there are.
_PENALTY = 5.0
_STEPS = 25
Case = tuple[Question, Evidence]


def cases(
    data: Path, work: Path, name: str, questions: list[Question], *, embeddings: bool
) -> Iterator[Case]:
    with open_pooled(data, name, work, embeddings=embeddings) as project:
        index, cache = (
            Index(visible_schema(project.gateway(warm=False).view("owner", {}))),
            project.state / "embeddings",
        )
        embedder = EmbedderSource(project.settings.context.embeddings, project.folder, cache).get(
            download=True
        )
    meanings = embedder and Meanings(index, embedder, cache)
    for question in questions:
        nearness = meanings and meanings.nearness(question.text, content_words(question.text))
        yield question, Evidence(index, word_clues(index, question.text, (), nearness), nearness)


def fit_choice(choices: Sequence[tuple[Sequence[Sequence[float]], int]]) -> list[float]:
    """Fit a softmax over each list of candidates to the right one, by Newton's method."""
    tables = [np.array(candidates, float) for candidates, _ in choices]
    penalty = _PENALTY * np.diag(np.concatenate(tables).var(0) + 1e-6)
    weights = np.zeros(len(penalty))
    for _ in range(_STEPS):
        gradient, curvature = penalty @ weights, penalty.copy()
        for table, (_, right) in zip(tables, choices, strict=True):
            odds = np.exp((scores := table @ weights) - scores.max())
            odds /= odds.sum()
            centred = table - odds @ table
            gradient -= centred[right]
            curvature += centred.T @ (centred * odds[:, None])
        weights -= np.linalg.solve(curvature, gradient) / 2
    return weights.round(2).tolist()


def fit_logistic(examples: Sequence[tuple[Sequence[float], bool]]) -> list[float]:
    table, truth = (np.array(part, float) for part in zip(*examples, strict=True))
    penalty = _PENALTY * np.diag(table.var(0) + 1e-6)
    weights = np.zeros(len(penalty))
    for _ in range(_STEPS):
        odds = 1 / (1 + np.exp(-table @ weights))
        curvature = table.T @ (table * (odds * (1 - odds))[:, None]) + penalty
        weights -= np.linalg.solve(curvature, table.T @ (odds - truth) + penalty @ weights)
    return weights.round(2).tolist()


def needed_tables(case: Case) -> list[str]:
    question, evidence = case
    return [name for name in evidence.index.subject_of if name.lower() in question.tables]


def fit(table_cases: Sequence[Case], column_cases: Sequence[Case]) -> Weights:
    choices, groups = [], []
    for question, evidence in table_cases:
        subject = evidence.index.subject_of[needed_tables((question, evidence))[0]]
        choices.append((evidence.subjects(), subject))
        groups.append((question.tables, evidence, evidence.tables(evidence.index.subjects[subject])))
    table = fit_logistic(
        [(signals, name.lower() in needed) for needed, _, group in groups for name, signals in group.items()]
    )
    neighbours = [
        (signals, name.lower() in needed)
        for needed, evidence, group in groups
        for name, signals in evidence.neighbours({n: likelihood(s, table) for n, s in group.items()}).items()
    ]
    columns = [
        (signals, (name.lower(), column.lower()) in question.columns)
        for question, evidence in column_cases
        for name in needed_tables((question, evidence))
        for column, signals in evidence.columns(name).items()
    ]
    return Weights(
        SubjectSignals(*fit_choice(choices)),
        TableSignals(*table),
        NeighbourSignals(*fit_logistic(neighbours)),
        ColumnSignals(*fit_logistic(columns)),
    )


def fitted_part(questions: list[Question]) -> list[Question]:
    held_out = held_out_databases(questions)
    return [each for each in questions if each.database not in held_out]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds pooled/ and bird/")
    parser.add_argument("--work", type=Path, help="a folder that keeps the projects for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        data, work = arguments.data, arguments.work or Path(scratch)
        work.mkdir(parents=True, exist_ok=True)
        for label, embeddings in (("WORDS_ALONE", False), ("WITH_EMBEDDINGS", True)):
            tables = [
                case
                for name in SETS
                for case in cases(
                    data, work, name, fitted_part(table_questions(data, name)), embeddings=embeddings
                )
            ]
            columns = list(
                cases(data, work, "bird", fitted_part(column_questions(data)), embeddings=embeddings)
            )
            print(f"{label} = {fit(tables, columns)!r}")


if __name__ == "__main__":
    main()
