"""What each signal counts for. `python -m benchmarks.retrieval_weights` fits and prints these."""

from typing import NamedTuple

from query_runtime.ask.context.signals import ColumnSignals, NeighbourSignals, SubjectSignals, TableSignals


class Weights(NamedTuple):
    subject: SubjectSignals
    table: TableSignals
    neighbour: NeighbourSignals
    column: ColumnSignals


WORDS_ALONE = Weights(
    subject=SubjectSignals(
        words_covered=0.23,
        meanings_covered=0.23,
        best_bm25=-0.26,
        covered_by_one_table=0.58,
        covered_by_a_pair=0.5,
        whole_names=2.85,
        whole_phrases=0.61,
        log_vocabulary=0.18,
        nearness=0.0,
        nearest_table=0.0,
        nearest_column=0.0,
    ),
    table=TableSignals(
        constant=-2.44,
        bm25=2.18,
        share_of_words=0.97,
        share_of_meanings=0.97,
        best_for_a_word=1.85,
        name_covered=0.31,
        whole_name=0.57,
        column_covered=0.18,
        log_parents=0.79,
        log_children=0.91,
        log_subject=-1.04,
        nearness=0.0,
        nearest_column=0.0,
    ),
    neighbour=NeighbourSignals(
        constant=2.21, own_odds=0.86, likeliest_parent=0.94, likeliest_child=1.35, bridges=2.16, rivals=-3.57
    ),
    column=ColumnSignals(
        constant=-1.17,
        name_covered=0.09,
        whole_name=1.34,
        share_of_words=3.56,
        is_key=2.64,
        refers=2.9,
        is_label=0.44,
        names_its_table=3.04,
        is_text=0.41,
        seems_to_refer=-1.52,
        log_columns=-0.74,
        nearness=0.0,
        behind_nearest=0.0,
    ),
)
WITH_EMBEDDINGS = Weights(
    subject=SubjectSignals(
        words_covered=0.22,
        meanings_covered=0.06,
        best_bm25=0.18,
        covered_by_one_table=0.36,
        covered_by_a_pair=0.63,
        whole_names=0.87,
        whole_phrases=0.42,
        log_vocabulary=0.3,
        nearness=9.5,
        nearest_table=-1.48,
        nearest_column=10.7,
    ),
    table=TableSignals(
        constant=-1.28,
        bm25=1.56,
        share_of_words=-2.4,
        share_of_meanings=4.79,
        best_for_a_word=1.64,
        name_covered=0.02,
        whole_name=0.32,
        column_covered=-0.21,
        log_parents=0.28,
        log_children=0.78,
        log_subject=-0.58,
        nearness=3.76,
        nearest_column=4.15,
    ),
    neighbour=NeighbourSignals(
        constant=1.88, own_odds=0.88, likeliest_parent=0.81, likeliest_child=1.23, bridges=1.56, rivals=-3.05
    ),
    column=ColumnSignals(
        constant=-1.03,
        name_covered=0.63,
        whole_name=0.85,
        share_of_words=2.86,
        is_key=2.8,
        refers=2.8,
        is_label=0.5,
        names_its_table=2.33,
        is_text=0.35,
        seems_to_refer=-1.16,
        log_columns=-0.47,
        nearness=-0.36,
        behind_nearest=5.98,
    ),
)
