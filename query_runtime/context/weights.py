"""What each signal counts for. `python -m benchmarks.retrieval_weights` fits and prints these."""

from typing import NamedTuple

from query_runtime.context.signals import ColumnSignals, NeighbourSignals, SubjectSignals, TableSignals


class Weights(NamedTuple):
    subject: SubjectSignals
    table: TableSignals
    neighbour: NeighbourSignals
    column: ColumnSignals


WORDS_ALONE = Weights(
    subject=SubjectSignals(
        words_covered=0.27,
        meanings_covered=0.27,
        best_bm25=-0.25,
        covered_by_one_table=0.55,
        covered_by_a_pair=0.45,
        whole_names=2.77,
        whole_phrases=0.58,
        log_vocabulary=0.16,
        nearness=0.0,
        nearest_table=0.0,
        nearest_column=0.0,
    ),
    table=TableSignals(
        constant=-2.46,
        bm25=2.25,
        share_of_words=0.92,
        share_of_meanings=0.92,
        best_for_a_word=1.94,
        name_covered=0.3,
        whole_name=0.55,
        column_covered=0.2,
        log_parents=0.75,
        log_children=0.93,
        log_subject=-1.03,
        nearness=0.0,
        nearest_column=0.0,
    ),
    neighbour=NeighbourSignals(
        constant=2.2, own_odds=0.86, likeliest_parent=0.94, likeliest_child=1.33, bridges=2.15, rivals=-3.56
    ),
    column=ColumnSignals(
        constant=-0.72,
        name_covered=0.01,
        whole_name=1.64,
        share_of_words=3.18,
        is_key=2.53,
        refers=1.45,
        is_label=0.69,
        log_columns=-0.81,
        nearness=0.0,
        behind_nearest=0.0,
    ),
)
WITH_EMBEDDINGS = Weights(
    subject=SubjectSignals(
        words_covered=0.24,
        meanings_covered=0.18,
        best_bm25=0.15,
        covered_by_one_table=0.31,
        covered_by_a_pair=0.57,
        whole_names=0.71,
        whole_phrases=0.41,
        log_vocabulary=0.26,
        nearness=9.78,
        nearest_table=-1.39,
        nearest_column=10.92,
    ),
    table=TableSignals(
        constant=-1.32,
        bm25=1.62,
        share_of_words=-2.44,
        share_of_meanings=4.77,
        best_for_a_word=1.74,
        name_covered=-0.01,
        whole_name=0.3,
        column_covered=-0.19,
        log_parents=0.24,
        log_children=0.8,
        log_subject=-0.56,
        nearness=3.54,
        nearest_column=4.19,
    ),
    neighbour=NeighbourSignals(
        constant=1.86, own_odds=0.88, likeliest_parent=0.81, likeliest_child=1.2, bridges=1.59, rivals=-3.02
    ),
    column=ColumnSignals(
        constant=-0.53,
        name_covered=0.72,
        whole_name=0.92,
        share_of_words=2.54,
        is_key=2.7,
        refers=1.71,
        is_label=0.69,
        log_columns=-0.51,
        nearness=-0.65,
        behind_nearest=6.76,
    ),
)
