"""What each signal counts for. `python -m benchmarks.retrieval_weights` fits and prints these."""

from typing import NamedTuple

from query_runtime.context.signals import ColumnSignals, NeighbourSignals, SubjectSignals, TableSignals


class Weights(NamedTuple):
    subject: SubjectSignals
    table: TableSignals
    neighbour: NeighbourSignals
    column: ColumnSignals


WORDS_ALONE = Weights(
    SubjectSignals(0.4, 0.4, 0.2, 0.5, 0.5, -0.5, 0, 0, 0),
    TableSignals(-2, 1, 1, 1, 1, 1, 1, 0.5, 0.3, 0.3, -0.7, 0, 0),
    NeighbourSignals(0, 1, 0.3, 0.3, 1, -0.3),
    ColumnSignals(-1, 1, 1, 2, 0, 0, 1, -0.7, 0, 0),
)
WITH_EMBEDDINGS = WORDS_ALONE
