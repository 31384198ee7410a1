"""Reading a contract's SQL with DuckDB's own parser, and refusing what could not be rebuilt."""

import json
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

import duckdb

from snapshot_builder.engine.database import first_line, parser
from snapshot_builder.spec.errors import Invalid, suggestion

Node = dict[str, Any]

_TABLE_FUNCTIONS = {"unnest", "range", "generate_series", "json_each", "json_tree"}
_CLOCK_WORDS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}
_SESSION_WORDS = {"current_user", "current_role", "current_catalog", "current_schema", "session_user"}
_UNREPEATABLE = {
    *("ago", "now", "today", "transaction_timestamp", "getvariable", "version", "txid_current"),
    *("nextval", "currval", "setval", "stats", "reservoir_quantile", "approx_quantile", "approx_top_k"),
}
# Without ORDER BY inside the call, these depend on the order in which threads meet the rows.
_ORDER_DEPENDENT = {
    "first",
    "last",
    "arbitrary",
    "any_value",
    "list",
    "array_agg",
    "string_agg",
    "group_concat",
    "listagg",
}


class Functions(NamedTuple):
    volatile: frozenset[str]
    aggregates: frozenset[str]
    # The parameters and the definition of each macro among `aggregates`.
    macros: Mapping[str, tuple[list[str], str]]


@cache
def duckdb_functions() -> Functions:
    with parser() as cursor:
        rows = cursor.execute(
            "SELECT DISTINCT function_name, function_type, stability, macro_definition, "
            "if(function_type = 'macro', parameters, []) FROM duckdb_functions()"
        ).fetchall()
    aggregates = {name for name, kind, *_ in rows if kind == "aggregate"}
    # Some macros, such as geomean, wrap an aggregate. One false match only costs a whole rebuild.
    macros = {name: body.replace('"', "") for name, kind, _, body, _ in rows if kind == "macro" and body}
    for _ in range(2):
        aggregates |= {
            name for name, body in macros.items() if any(f"{each}(" in body for each in aggregates)
        }
    volatile = {name for name, _, stability, *_ in rows if stability == "VOLATILE"} - {"error"}
    wrappers = {
        name: (parameters, body)
        for name, kind, _, body, parameters in rows
        if kind == "macro" and name in aggregates
    }
    return Functions(frozenset(volatile), frozenset(aggregates), wrappers)


def nodes(tree: Any, *, into_subqueries: bool = True) -> Iterator[Node]:
    """Yield every object of a syntax tree."""
    stack = [tree]
    while stack:
        item = stack.pop()
        if isinstance(item, list):
            stack += item
        elif isinstance(item, dict):
            yield item
            stack += [
                value
                for key, value in item.items()
                if type(value) in (dict, list) and (into_subqueries or key != "subquery")
            ]


def conjuncts(condition: Node | None) -> list[Node]:
    if condition and condition["type"] == "CONJUNCTION_AND":
        return [part for child in condition["children"] for part in conjuncts(child)]
    return [condition] if condition else []


class Select(NamedTuple):
    """One checked SELECT."""

    sql: str
    tree: Node
    # The sources and tables that it reads.
    reads: frozenset[str]


def parse_select(sql: str, relations: Collection[str], subject: str) -> Select:
    """Parse one SELECT over the given relations that depends on no clock, chance or outside file."""
    try:
        with parser() as cursor:
            ((text,),) = cursor.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()
        parsed = json.loads(text)
    except (duckdb.Error, RecursionError) as error:
        raise bad_sql(subject, f"cannot be read: {first_line(error)}") from None
    if parsed.get("error_type") == "parser":
        line = sql.count("\n", 0, int(parsed.get("position", 0))) + 1
        raise bad_sql(subject, f"has a syntax error on its line {line}: {parsed['error_message']}.")
    if parsed["error"] or len(parsed["statements"]) != 1:
        raise bad_sql(subject, "must be exactly one SELECT. (A PIVOT needs its values listed with IN.)")
    tree = parsed["statements"][0]["node"]
    for node in nodes(tree):
        if problem := _unrepeatable(node):
            raise bad_sql(subject, f"{problem}, so its result could not be rebuilt.")
    by_lower = {name.lower(): name for name in relations}
    reads = set()
    for name in _relation_names(tree, frozenset()):
        if name.lower() not in by_lower:
            raise bad_sql(
                subject, f"reads {name!r}, which is no source or table.{suggestion(name, relations)}"
            )
        reads.add(by_lower[name.lower()])
    return Select(_without_final_semicolon(sql), tree, frozenset(reads))


def bad_sql(subject: str, problem: str) -> Invalid:
    return Invalid("bad_contract", f"The SQL of {subject} {problem}")


def _unrepeatable(node: Node) -> str | None:
    name = node.get("function_name", "").lower()
    words = [word.lower() for word in node.get("column_names", ())]
    if node.get("type") == "TABLE_FUNCTION":
        if (name := node["function"].get("function_name", "").lower()) not in _TABLE_FUNCTIONS:
            return f"reads {name}() where only sources and tables may be read"
    elif node.get("type") == "SHOW_REF" or node.get("sample"):
        return "uses DESCRIBE, SUMMARIZE or a sample"
    elif _picks_rows_without_order(node.get("modifiers", [])):
        return "has a LIMIT or DISTINCT ON without an ORDER BY"
    elif len(words) == 1 and words[0] in _CLOCK_WORDS | _SESSION_WORDS:
        return f"uses {words[0]} where cutoff() gives the snapshot's time"
    elif (
        name in _UNREPEATABLE
        or name in duckdb_functions().volatile
        or name.startswith(("current_", "get_current_", "pg_"))
        or (name == "age" and len(node["arguments"]) == 1)
    ):
        return f"calls {name}(), which depends on the clock, chance or the machine (cutoff() does not)"
    elif name in _ORDER_DEPENDENT and node["class"] == "FUNCTION" and not node["order_bys"]["orders"]:
        return f"calls {name}() without an ORDER BY inside the call"
    elif node.get("class") == "WINDOW" and _needs_order(node):
        return f"calls {name}() without an ORDER BY in its OVER clause"
    return None


def _picks_rows_without_order(modifiers: list[Node]) -> bool:
    picks = any(each["type"].startswith("LIMIT") or each.get("distinct_on_targets") for each in modifiers)
    return picks and not any(each["type"] == "ORDER_MODIFIER" for each in modifiers)


def _needs_order(window: Node) -> bool:
    positional = {
        "row_number",
        "lag",
        "lead",
        "first_value",
        "last_value",
        "nth_value",
        "ntile",
        *_ORDER_DEPENDENT,
    }
    return window["function_name"].lower() in positional and not (
        window["orders"] or window.get("arg_orders")
    )


def _relation_names(tree: Any, ctes: frozenset[str]) -> Iterator[str]:
    if isinstance(tree, list):
        for item in tree:
            yield from _relation_names(item, ctes)
    elif isinstance(tree, dict):
        for cte in tree.get("cte_map", {}).get("map", ()):
            yield from _relation_names(cte["value"], ctes)
            ctes |= {cte["key"].lower()}
        if tree.get("type") == "RECURSIVE_CTE_NODE":
            ctes |= {tree["cte_name"].lower()}
        if (
            tree.get("type") == "BASE_TABLE"
            and (name := ".".join(tree["qualified_name"]["path"])).lower() not in ctes
        ):
            yield name
        yield from _relation_names([value for key, value in tree.items() if key != "cte_map"], ctes)


def _without_final_semicolon(sql: str) -> str:
    # The text goes inside parentheses. The tokenizer knows a semicolon from one in a comment or a string.
    encoded = sql.encode()
    for offset, _ in reversed(duckdb.tokenize(sql)):
        if encoded[offset : offset + 1] == b";":
            encoded = encoded[:offset]
    return encoded.decode() + "\n"
