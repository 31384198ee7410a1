"""What the order of their input does to DuckDB's aggregates and window functions. Any other is refused."""

from snapshot_builder.build.sql.syntax import Node, duckdb_functions
from snapshot_builder.build.sql.trees import name_of

ORDER_FREE = {
    *("count", "count_star", "count_if", "countif", "regr_count", "min", "max", "bool_and", "bool_or"),
    *("bit_and", "bit_or", "bit_xor", "bitstring_agg", "histogram", "histogram_exact"),
    *("median", "mad", "quantile", "quantile_cont", "quantile_disc", "sum_no_overflow", "decimal_average"),
    # HyperLogLog keeps maxima of hashes.
    "approx_count_distinct",
}
# Exact on integers, decimals and times. On reals, the order decides how they round.
SUMS = {"sum", "fsum", "kahan_sum", "sumkahan"}
MEANS = {"avg", "mean", "favg"}
# Always computed in reals.
STATISTICS = {
    *("product", "entropy", "sem", "skewness", "kurtosis", "kurtosis_pop", "corr", "covar_pop", "covar_samp"),
    *("stddev", "stddev_pop", "stddev_samp", "variance", "var_pop", "var_samp"),
    *(f"regr_{each}" for each in ("avgx", "avgy", "intercept", "r2", "slope", "sxx", "sxy", "syy")),
}
# These rank rows by their second argument, and skip those where it is NULL.
BY_EXTREME = {"arg_max", "arg_min", "argmax", "argmin", "max_by", "min_by", "arg_max_null", "arg_min_null"}
# These pick or list values in the order that they come.
IN_SEQUENCE = {
    *("first", "last", "arbitrary", "any_value"),
    *("list", "array_agg", "string_agg", "group_concat", "listagg"),
    *("mode", "arg_max_nulls_last", "arg_min_nulls_last", "lttb", "variant_group_object"),
}

# Window functions that give tied rows one value, that go by a row's position, and that pick from the frame.
BY_RANK = {"rank", "dense_rank", "rank_dense", "percent_rank", "cume_dist"}
BY_POSITION = {"row_number", "ntile", "lag", "lead", "fill"}
FROM_FRAME = {"first_value", "last_value", "nth_value"}

ORDER_SENSITIVE = SUMS | MEANS | STATISTICS | BY_EXTREME | IN_SEQUENCE | BY_POSITION | FROM_FRAME
KNOWN = ORDER_FREE | BY_RANK | ORDER_SENSITIVE


def is_aggregate(node: Node) -> bool:
    """Say whether a node aggregates a group. A macro must have been expanded."""
    functions, name = duckdb_functions(), name_of(node)
    return node.get("class") == "FUNCTION" and name in functions.aggregates and name not in functions.macros


def is_aggregate_or_window(node: Node) -> bool:
    return node.get("class") == "WINDOW" or is_aggregate(node)


def counts_rows(window: Node) -> bool:
    """Say whether a window's frame can end between two rows that tie."""
    return any(window[edge].endswith("_ROWS") for edge in ("start", "end"))
