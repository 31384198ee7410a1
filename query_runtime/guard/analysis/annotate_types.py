"""Derive each expression's type, unit and integer bounds.

The types "integer", "boolean" and "real" are promises about SQLite's storage class: overflow checks rely on
them. Where a value could be of either class, the type is unknown.
"""

from collections.abc import Sequence

from query_runtime.guard.analysis import decimal_types, time_forms
from query_runtime.guard.analysis.affinity import cast_affinity
from query_runtime.guard.analysis.collations import derive_collation
from query_runtime.guard.analysis.lineage import passed_on
from query_runtime.guard.analysis.units import combined_unit
from query_runtime.guard.parse.keywords import words
from query_runtime.guard.parse.tokens import fold
from query_runtime.guard.tree import Facts, Node, Statement
from query_runtime.guard.vocabulary import (
    ARITHMETIC,
    DATE_FUNCTIONS,
    INTEGERS,
    MOST_ROWS,
    PREDICATES,
    TEXTS,
    TIMESTAMPS,
)
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.model import INT64_MAX, INT64_MIN
from snapshot_builder.spec.tables import Column

# A recursive column goes at most from integer to decimal, to a larger scale and to unknown.
_MOST_PASSES = 5

_UNKNOWN = Facts()
_NULL = Facts("null", low=0, high=0)
_BOOLEAN = Facts("boolean", "", 0, 1)
_TIMES = {
    "date": Facts("date", form=time_forms.DATE_FORM),
    "timestamp": Facts("timestamp", utc_shift=0, form=time_forms.SECOND_FORM),
    "timestamp_us": Facts("timestamp_us", utc_shift=0, form=time_forms.MICROSECOND_FORM),
}
_FUNCTIONS = {
    name: facts
    for facts, names in (
        (Facts("integer", "", 0, MOST_ROWS), "count row_number rank dense_rank ntile"),
        (Facts("integer", None, 0, 2**31), "length octet_length instr unicode json_array_length local_year"),
        (Facts("integer", "", -1, 1), "sign"),
        (_BOOLEAN, "like glob json_valid"),
        (
            Facts("real"),
            """julianday percent_rank cume_dist acos acosh asin asinh atan atan2 atanh cos cosh degrees exp ln
            log log10 log2 mod pi pow power radians sin sinh sqrt tan tanh""",
        ),
        (
            Facts("text"),
            """char concat concat_ws format printf hex lower upper ltrim rtrim trim quote replace typeof
            group_concat string_agg strftime timediff json
            json_array json_object json_group_array json_group_object json_type""",
        ),
        (Facts("text", form=time_forms.MONTH_FORM), "local_month"),
        (Facts("text", form=time_forms.TIME_FORM), "time local_time"),
        (Facts("text", form=time_forms.DATETIME_FORM), "datetime local_datetime"),
        (_TIMES["date"], "date local_date local_week"),
        (_TIMES["timestamp"], "utc_at utc_start"),
        (Facts("blob"), "unhex zeroblob"),
    )
    for name in names.split()
}
_AVERAGES = words("avg total round median percentile percentile_cont percentile_disc")


def annotate_types(statement: Statement) -> None:
    recursive = [node for node in statement.nodes if node.source and node.source.recursive]
    _annotate(statement, is_first_pass=True)
    # Decimals need a recursive CTE's types. They are assumed from its first part, until all its parts agree.
    for _ in range(_MOST_PASSES):
        unsettled = [
            node
            for node in recursive
            if statement.has_decimals and node.facts._replace(collation=None) != _of_recursion(node, False)
        ]
        if not unsettled:
            return
        _annotate(statement, is_first_pass=False)
    raise Invalid(
        "decimal_overflow",
        f"{statement.excerpt(unsettled[0])} gains decimal places at each step of its CTE. Round it there.",
    )


def _of_recursion(column: Node, is_first_pass: bool) -> Facts:
    assert column.source
    assert column.source.query
    feeds = column.source.query.feeds(column.source.columns[fold(column.name)][1])
    known = merged_facts(feeds[:1] if is_first_pass else feeds)
    if known.scale is not None:
        return decimal_types.decimal(known.scale, decimal_types.UNBOUNDED)
    return Facts("integer" if known.type in (*INTEGERS, "null") else None)


def _annotate(statement: Statement, *, is_first_pass: bool) -> None:
    for node in statement.nodes:
        if statement.has_decimals and node.source and node.source.recursive:
            facts = _of_recursion(node, is_first_pass)
        else:
            facts = (statement.has_decimals and _as_decimal(statement, node)) or _facts_of(statement, node)
        statement.budget.spend(len(node.args or node.feeds))
        collation = derive_collation(node)
        node.facts = facts if facts.collation == collation else facts._replace(collation=collation)


def exact_bounds(op: str, operands: Sequence[Facts]) -> tuple[int, int]:
    """Bound the result of integer arithmetic as if integers had no limit."""
    left, right = operands[0], operands[-1]
    match op:
        case "negate":
            return -left.high, -left.low
        case "+":
            return left.low + right.low, left.high + right.high
        case "-":
            return left.low - right.high, left.high - right.low
        case "*":
            corners = [one * other for one in (left.low, left.high) for other in (right.low, right.high)]
        case _:
            corners = [0, left.low, left.high, *((-left.low, -left.high) if right.low < 0 else ())]
    return min(corners), max(corners)


def _as_decimal(statement: Statement, node: Node) -> Facts | None:
    if node.digits is not None:
        return decimal_types.of_literal(statement, node, node.digits, _of_literal(node).unit)
    if node.op == "parameter" and node.name in statement.parameter_scales:
        scale = statement.parameter_scales[node.name]
        return Facts("integer") if scale is None else decimal_types.decimal(scale)
    if node.op in ARITHMETIC or node.op == "%":
        return decimal_types.of_operation(statement, node, _unit_of_arithmetic(node))
    if node.op == "cast":
        return decimal_types.of_cast(statement, node)
    return decimal_types.of_call(statement, node) if node.op == "call" else None


def _facts_of(statement: Statement, node: Node) -> Facts:
    op = node.op
    if op == "column" and node.source and (column := node.column):
        return _of_column(statement, node.source.table_name, node.name, column)
    if op in PREDICATES:
        return _BOOLEAN
    if op == "literal":
        return _of_literal(node)
    if op == "parameter":
        return _TIMES["timestamp"] if node.name in time_forms.SERVER_TIMESTAMPS else _UNKNOWN
    if op in ARITHMETIC:
        return _of_arithmetic(node)
    if choices := passed_on(node):
        return merged_facts(choices)
    if op == "call":
        return _of_call(node)
    if op == "cast":
        return _of_cast(node.name, node.args[0].facts)
    if op == "%" and all(each.facts.type in INTEGERS for each in node.args):
        largest = max(-node.args[1].facts.low, node.args[1].facts.high, 1) - 1
        return Facts("integer", node.args[0].facts.unit, -largest, largest)
    return Facts("integer" if op in ("&", "|", "<<", ">>", "~") else "text" if op == "||" else None)


def _of_column(statement: Statement, table: str, name: str, column: Column) -> Facts:
    column_type, unit = column.type, column.unit
    if column.form:
        shift = 0 if column.form.endswith("Z") else None
        return Facts(column_type, unit, utc_shift=shift, form=time_forms.form_of_declaration(column.form))
    if column_type == "integer":
        bounds = statement.catalog.integer_ranges.get(table, {}).get(name, (INT64_MIN, INT64_MAX))
        return Facts(column_type, unit, *bounds)
    if column.scale is not None:
        low, high = statement.catalog.integer_ranges.get(table, {}).get(
            name, (0, decimal_types.DOUBLE_LIMIT - 1)
        )
        return decimal_types.decimal(column.scale, max(-low, high), unit)
    if column_type == "boolean":
        return _BOOLEAN
    if column_type in _TIMES:
        return _TIMES[column_type]._replace(unit=unit)
    return Facts(None if column_type == "any" else column_type, unit)


def _of_literal(node: Node) -> Facts:
    # Any factor but one may convert a unit, as 100 does between fen and yuan.
    value, unit = node.value, "" if node.value in (0, 1) else None
    if value is None:
        return _NULL
    if isinstance(value, bool):
        return _BOOLEAN
    if isinstance(value, int) and value <= INT64_MAX:
        return Facts("integer", unit, value, value)
    if isinstance(value, int | float):
        return Facts("real", unit)
    return Facts("text" if isinstance(value, str) else "blob")


def merged_facts(nodes: Sequence[Node]) -> Facts:
    """Return what holds of a value that is any one of these."""
    known = [node.facts for node in nodes if node.facts.type != "null"]
    if len(known) < 2:
        return known[0] if known else _NULL
    if exact := decimal_types.of_choice(known, _shared_unit(nodes)):
        return exact
    types = {"real" if facts.type == "decimal" else facts.type for facts in known}
    if len(types) > 1:
        types = {"integer" if each in INTEGERS else "text" if each in TEXTS else each for each in types}
    return Facts(
        types.pop() if len(types) == 1 else None,
        _shared_unit(nodes),
        min(facts.low for facts in known),
        max(facts.high for facts in known),
        next((facts.utc_shift for facts in known if facts.utc_shift is not None), None),
        form=next((facts.form for facts in known if facts.form), None),
    )


def _shared_unit(nodes: Sequence[Node]) -> str | None:
    units = {node.facts.unit for node in nodes if node.op not in ("literal", "parameter")}
    if not units:
        units = {node.facts.unit for node in nodes if node.facts.type != "null"}
    return units.pop() if len(units) == 1 else None


def _of_arithmetic(node: Node) -> Facts:
    operands = [each.facts for each in node.args]
    if node.op == "negate" and node.args[0].value == -INT64_MIN and isinstance(node.args[0].value, int):
        return Facts("integer", None, INT64_MIN, INT64_MIN)
    unit = _unit_of_arithmetic(node)
    if any(each.type == "real" for each in operands):
        return Facts("real", unit)
    low, high = exact_bounds(node.op, operands)
    is_integer = all(each.type in INTEGERS for each in operands)
    return _within_64_bits("integer" if is_integer else None, unit, low, high)


def _unit_of_arithmetic(node: Node) -> str | None:
    if node.op in ("*", "/"):
        return combined_unit(node.args[0].facts.unit, node.args[1].facts.unit, dividing=node.op == "/")
    return _shared_unit(node.args)


def _within_64_bits(value_type: str | None, unit: str | None, low: int, high: int) -> Facts:
    # Anything beyond raises an error, so it is never a value.
    return Facts(value_type, unit, min(max(low, INT64_MIN), INT64_MAX), max(min(high, INT64_MAX), INT64_MIN))


def _of_call(node: Node) -> Facts:
    name, first = node.name, node.args[0].facts if node.args else _UNKNOWN
    number_type = "integer" if first.type in INTEGERS else "real" if first.type == "real" else None
    if name == "sum":
        low, high = min(first.low, 0) * MOST_ROWS, max(first.high, 0) * MOST_ROWS
        return _within_64_bits(number_type, first.unit, low, high)
    if name == "abs":
        return _within_64_bits(number_type, first.unit, 0, max(-first.low, first.high))
    if name in ("ceil", "ceiling", "floor", "trunc"):
        return Facts(number_type, first.unit, first.low, first.high)
    if name in _AVERAGES:
        return Facts("real", first.unit)
    if name in DATE_FUNCTIONS:
        return _of_date_function(node)
    if name in ("substr", "substring"):
        keeps_time = (time_forms.end_of_substring(node) or 0) > len("2026-09-01T")
        is_text = first.type not in (None, "blob")
        shift = first.utc_shift if keeps_time else None
        return Facts("text" if is_text else None, utc_shift=shift, form=_form_of_substring(node))
    if (
        name == "replace"
        and first.type == "timestamp"
        and [each.value for each in node.args[1:]] == ["Z", ".000000Z"]
    ):
        return _TIMES["timestamp_us"]._replace(utc_shift=first.utc_shift)
    if name in ("replace", "trim", "rtrim"):
        return Facts("text", utc_shift=first.utc_shift)
    return _FUNCTIONS.get(name, _UNKNOWN)


def _form_of_substring(call: Node) -> str | None:
    end = time_forms.end_of_substring(call)
    if (
        end is None
        or not (form := call.args[0].facts.form)
        or not isinstance(start := call.args[1].value, int)
    ):
        return None
    return form[max(start - 1, 0) : max(end, 0)] or None


def _of_date_function(node: Node) -> Facts:
    facts, times = _FUNCTIONS.get(node.name, _UNKNOWN), time_forms.time_arguments(node)
    if node.name == "unixepoch" and len(times) == 1:
        facts = Facts("integer", None, -(2**39), 2**39)
    is_instant = node.name in ("datetime", "julianday", "unixepoch")
    if times and node.name == "strftime":
        facts = Facts("text", form=time_forms.form_of_pattern(node.args[0].value))
        is_instant = (form := facts.form or "").startswith(time_forms.DATE_FORM) and form.endswith("Z")
        for name in TIMESTAMPS:
            if facts.form == _TIMES[name].form:
                facts = facts._replace(type=name)
    elif node.name in ("time", "datetime") and any(str(each.value).startswith("subsec") for each in times):
        facts = facts._replace(form=f"{facts.form}.000")
    is_epoch = time_forms.counts_from_1970(times)
    if is_instant and times and (shift := 0 if is_epoch else times[0].facts.utc_shift) is not None:
        return facts._replace(utc_shift=shift + time_forms.seconds_added(times[1:]))
    return facts


def _of_cast(type_name: str, operand: Facts) -> Facts:
    affinity = cast_affinity(type_name)
    if affinity in ("integer", "numeric") and operand.type in INTEGERS:
        return Facts("integer", operand.unit, operand.low, operand.high)
    if affinity == "text":
        return operand if operand.type in TEXTS else Facts("text")
    return Facts(None if affinity == "numeric" else affinity, operand.unit)
