"""The safety rules. None of them can be overridden."""

from collections.abc import Iterator

from query_runtime.guard.analysis.lineage import alternatives, constant_text
from query_runtime.guard.analysis.time_forms import time_arguments
from query_runtime.guard.checked import ValueCheck
from query_runtime.guard.limits import MAX_CHARACTERS
from query_runtime.guard.parse.keywords import words
from query_runtime.guard.parse.tokens import Token, excerpt, scan
from query_runtime.guard.tree import Node, Statement
from query_runtime.guard.vocabulary import DATE_FUNCTIONS, LOCAL_FUNCTIONS, PATTERN_MATCHES
from query_runtime.results import Value
from query_runtime.sandbox.functions import ALLOWED_FUNCTIONS
from snapshot_builder.spec.errors import Invalid, Rejected, suggestion

_OTHER_STATEMENTS = words(
    """alter analyze attach begin commit create delete detach drop end explain insert pragma reindex release
    replace rollback savepoint update vacuum truncate merge grant revoke copy set call"""
)
_WRITES = words("insert update delete drop create alter")
_CLOCK_FUNCTIONS = words("current_date current_time current_timestamp now getdate today curdate")
_CHANCE_FUNCTIONS = words("random randomblob")
_CLOCK_ADVICE = "Use :cutoff_utc for the present, and local_date or local_datetime for local time."


def single_select(sql: str) -> list[Token]:
    """Return the tokens of the one statement, which must be a query of bounded length."""
    if len(sql) > MAX_CHARACTERS:
        raise Rejected(
            "too_long",
            f"The SQL has {len(sql):,} characters, and the limit is {MAX_CHARACTERS:,}. Shorten it.",
        )
    *tokens, end = scan(sql)
    while tokens and tokens[-1].key == ";":
        end.start = end.end = tokens.pop().start
    tokens = tokens[next((at for at, token in enumerate(tokens) if token.key != ";"), 0) :]
    if not tokens:
        raise Invalid("syntax", "The SQL is empty. Write one SELECT.")
    before = ""
    for token in tokens:
        writes = token.key == "into" or (token.key in _WRITES and before in ("(", ")"))
        if writes or before == ";" or (token is tokens[0] and token.key in _OTHER_STATEMENTS):
            what = "begins a second statement" if before == ";" else "is not part of a query"
            raise Rejected(
                "single_select", f"{excerpt(sql, token.start, token.end)} {what}. Send exactly one SELECT."
            )
        before = token.key
    if tokens[0].key not in ("select", "with", "values"):
        place = excerpt(sql, tokens[0].start, tokens[0].end)
        raise Invalid("syntax", f"The SQL begins with {place}. Begin it with SELECT, WITH or VALUES.")
    return [*tokens, end]


def _calls(statement: Statement, names: frozenset[str]) -> list[Node]:
    return [
        node for node in statement.nodes + statement.idle_nodes if node.op == "call" and node.name in names
    ]


def chance(statement: Statement) -> Iterator[str]:
    for node in _calls(statement, _CHANCE_FUNCTIONS):
        yield (
            f"{statement.excerpt(node)} depends on chance, so the answer could not be replayed. "
            "For a sample, order by a key and use LIMIT."
        )


def clock(statement: Statement) -> Iterator[str | ValueCheck]:
    def message(node: Node) -> str:
        return f"{statement.excerpt(node)} depends on the clock or the machine's time zone. {_CLOCK_ADVICE}"

    for node in _calls(statement, _CLOCK_FUNCTIONS | DATE_FUNCTIONS | LOCAL_FUNCTIONS):
        times = time_arguments(node)
        if node.name in _CLOCK_FUNCTIONS or (not times and node.name in DATE_FUNCTIONS):
            yield message(node)
        for position, argument in enumerate(times):
            is_wrong = _means_now if position == 0 or node.name == "timediff" else _means_machine_zone
            for value in alternatives(statement, argument):
                if value.op == "parameter":
                    yield ValueCheck(value.name, is_wrong, f"With this :{value.name}, {message(node)}")
                elif is_wrong(value.value or constant_text(statement, value)):
                    yield message(node)


def _as_word(value: Value) -> str:
    text = value[:20].decode("latin-1") if isinstance(value, bytes) else str(value)[:20]
    return text.partition("\0")[0].lower()


def _means_now(value: Value) -> bool:
    return _as_word(value) in ("now", "subsec", "subsecond")


def _means_machine_zone(value: Value) -> bool:
    return _as_word(value) in ("localtime", "utc")


def function_not_allowed(statement: Statement) -> Iterator[str]:
    for node in statement.nodes + statement.idle_nodes:
        if node.op == "call" or node.op in PATTERN_MATCHES or node.op in ("->", "->>"):
            name = node.name or node.op.removeprefix("not ")
            if name not in ALLOWED_FUNCTIONS:
                yield (
                    f"The function in {statement.excerpt(node)} is not available."
                    f"{suggestion(name, ALLOWED_FUNCTIONS)} Use SQLite's text, number, date, aggregate and "
                    "window functions, or local_date, local_month and local_year."
                )
