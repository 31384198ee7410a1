"""The first safety rule, which acts on tokens: one query, of bounded length."""

from query_runtime.guard.limits import MAX_CHARACTERS
from query_runtime.guard.parse.keywords import words
from query_runtime.guard.parse.tokens import Token, excerpt, scan
from snapshot_builder.spec.errors import Invalid, Rejected

_OTHER_STATEMENTS = words(
    """alter analyze attach begin commit create delete detach drop end explain insert pragma reindex release
    replace rollback savepoint update vacuum truncate merge grant revoke copy set call"""
)
_WRITES = words("insert update delete drop create alter")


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
