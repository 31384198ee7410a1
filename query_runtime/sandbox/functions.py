"""The SQL functions that a query may call. None depends on chance, the connection or the machine."""

_SCALAR = """
    abs char coalesce concat concat_ws format glob hex if ifnull iif instr length like likelihood likely
    lower ltrim max min nullif octet_length printf quote replace round rtrim sign substr substring trim
    typeof unhex unicode unistr unistr_quote unlikely upper zeroblob
"""
_MATH = """
    acos acosh asin asinh atan atan2 atanh ceil ceiling cos cosh degrees exp floor ln log log10 log2 mod
    pi pow power radians sin sinh sqrt tan tanh trunc
"""
_AGGREGATE = """
    avg count group_concat median percentile percentile_cont percentile_disc string_agg sum total
"""
_WINDOW = """
    cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number
"""
# The sandbox pins 'now' to the cutoff and 'localtime' to UTC.
_DATE = "date datetime julianday strftime time timediff unixepoch"
_JSON = """
    -> ->> json json_array json_array_insert json_array_length json_error_position json_extract
    json_group_array json_group_object json_insert json_object json_patch json_pretty json_quote
    json_remove json_replace json_set json_type json_valid jsonb jsonb_array jsonb_array_insert
    jsonb_extract jsonb_group_array jsonb_group_object jsonb_insert jsonb_object jsonb_patch jsonb_remove
    jsonb_replace jsonb_set
"""

# Each takes one argument, and is the method of that name in business_calendar.BusinessCalendar.
CALENDAR_FUNCTIONS: frozenset[str] = frozenset(
    {"local_date", "local_datetime", "local_month", "local_time", "local_week", "local_year"}
    | {"utc_at", "utc_start"}
)
# Before one of those names, for a time that has no zone.
WALL_CLOCK_PREFIX = "wall_"
ALLOWED_FUNCTIONS: frozenset[str] = CALENDAR_FUNCTIONS.union(
    *(names.split() for names in (_SCALAR, _MATH, _AGGREGATE, _WINDOW, _DATE, _JSON))
)
