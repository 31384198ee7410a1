"""Parse with sqlglot, keeping the way back from its tree to the caller's text.

sqlglot reads many dialects at once and rewrites as it goes, and its nodes do not know where they end. So it
is shown only the query's shape: each name and literal is spelt as its token's index, and each operator as
one of the same precedence. What was really written is then read from the tokens.
"""

from sqlglot import exp
from sqlglot.dialects.sqlite import SQLite
from sqlglot.errors import ParseError
from sqlglot.tokenizer_core import Token as ParserToken
from sqlglot.tokenizer_core import TokenType

from query_runtime.guard.parse.keywords import words
from query_runtime.guard.parse.tokens import SqlText
from snapshot_builder.spec.errors import Invalid

_DIALECT = SQLite()
_PATTERNS = ("like", "glob", "regexp", "match")
_SPELLINGS: dict[tuple[TokenType, ...], tuple[str, ...]] = {
    (TokenType.DPIPE,): ("||", "->", "->>"),
    (TokenType.SLASH,): ("*", "/", "%"),
    (TokenType.DASH,): ("+", "-", "~"),
    (TokenType.AMP,): ("&", "|", "<<", ">>"),
    (TokenType.LT,): ("<", "<=", ">", ">="),
    (TokenType.EQ,): (
        *("=", "==", "<>", "!=", "is", "is not", "is distinct from", "is not distinct from", "escape"),
        *_PATTERNS,
        *(f"not {word}" for word in _PATTERNS),
    ),
    (TokenType.EQ, TokenType.NUMBER): ("isnull", "notnull", "not null"),
    (TokenType.NUMBER,): ("null",),
    (TokenType.IN,): ("in", "not in"),
    (TokenType.BETWEEN,): ("between", "not between"),
    # VALUES is then a list of rows in every place where SELECT may stand.
    (TokenType.SELECT,): ("select", "values"),
    (TokenType.UNION, TokenType.ALL): ("union all",),
    (TokenType.L_PAREN,): ("(",),
    (TokenType.R_PAREN,): (")",),
    (TokenType.COMMA,): (",",),
    (TokenType.DOT,): (".",),
    (TokenType.ALIAS,): ("as",),
    (TokenType.GROUP_BY,): ("group by",),
    (TokenType.ORDER_BY,): ("order by",),
    (TokenType.PARTITION_BY,): ("partition by",),
    # No rule depends on these.
    (): (
        "all",
        "asc",
        "desc",
        "nulls first",
        "nulls last",
        "materialized",
        "not materialized",
        "not indexed",
    ),
}
_SAME_NAME = """and or not case when then else end collate distinct exists from where having limit offset on
    using union except intersect with recursive filter over window"""
_TYPES_BY_KEY = {key: types for types, keys in _SPELLINGS.items() for key in keys} | {
    key: (TokenType[key.upper()],) for key in _SAME_NAME.split()
}
_TIGHTER_THAN_IN = {TokenType[name] for name in words("DPIPE SLASH DASH AMP COLLATE")}
_OPERATOR_TYPES = _TIGHTER_THAN_IN | {TokenType[name] for name in words("LT EQ IN BETWEEN AND OR")}
_TYPES_BY_KIND: dict[str, tuple[TokenType, ...]] = {
    # SQLite takes a string for a name wherever only a name can stand.
    **dict.fromkeys(("name", "string"), (TokenType.IDENTIFIER,)),
    **dict.fromkeys(("number", "blob", "parameter"), (TokenType.NUMBER,)),
    # After any other join without ON, sqlglot backtracks in exponential time.
    "join": (TokenType.CROSS, TokenType.JOIN),
    "inert": (),
    "end": (),
}


def parse(text: SqlText) -> exp.Expr:
    shape = []
    for index, token in enumerate(text.tokens):
        types = _TYPES_BY_KIND.get(token.kind)
        if types is None and (types := _TYPES_BY_KEY.get(token.key)) is None:
            raise text.syntax_error(token, "This is a reserved word; as a name it needs double quotes.")
        for token_type in types:
            # The index also goes in as the line, which is how an error finds its token.
            shape.append(ParserToken(token_type, _spelling(token_type, index), index))
    try:
        tree = _DIALECT.parser().parse(shape, text.sql)[0]
    except ParseError as error:
        failed_at = error.errors[0].get("line") if error.errors else None
        raise _syntax_error(text, failed_at or 0) from None
    except (TypeError, AttributeError, IndexError, ValueError):
        # The compiled parser trips over some malformed input before it can report it.
        tree = None
    if tree is None:
        raise text.syntax_error(text.tokens[0])
    return tree


def _spelling(token_type: TokenType, index: int) -> str:
    if token_type is TokenType.NUMBER:
        # Not as an integer: sqlglot would drop one after LIMIT and a sign.
        return f"{index}.0"
    return str(index) if token_type is TokenType.IDENTIFIER else token_type.name


def _syntax_error(text: SqlText, index: int) -> Invalid:
    # sqlglot is stricter than SQLite about bare operators after IN (...) and within BETWEEN and LIMIT.
    for opener, closer in text.closer.items():
        follows_list = text.tokens[opener - 1].key in ("in", "not in")
        if follows_list and _TIGHTER_THAN_IN.intersection(_TYPES_BY_KEY.get(text.tokens[closer + 1].key, ())):
            return text.syntax_error(text.tokens[closer + 1], "Put brackets around the IN test before it.")
    nearby = (token.key.removeprefix("not ") for token in text.tokens[: index + 1])
    types = {
        each
        for token in text.tokens[max(index - 1, 0) : index + 1]
        for each in _TYPES_BY_KEY.get(token.key, ())
    }
    if types & _OPERATOR_TYPES and not {"in", "between", "limit"}.isdisjoint(nearby):
        advice = "Check for a missing value. Put brackets around a test that is part of another operation."
        return text.syntax_error(text.tokens[index], advice)
    return text.syntax_error(text.tokens[index])


def token_index(text: SqlText, leaf: object) -> int:
    """Return the token of an identifier or literal in the parsed tree."""
    if isinstance(leaf, exp.Identifier | exp.Literal | exp.Var):
        leaf = leaf.args["this"]
    if isinstance(leaf, str) and (digits := leaf.removesuffix(".0")).isdigit():
        return int(digits)
    raise unreadable(text, leaf)


def unreadable(text: SqlText, part: object) -> Invalid:
    """Report a construct that sqlglot accepts and SQLite does not."""
    leaves = part.find_all(exp.Identifier, exp.Literal) if isinstance(part, exp.Expr) else ()
    indexes = [token_index(text, leaf) for leaf in leaves if leaf.name[:1].isdigit()]
    return text.syntax_error(text.tokens[min(indexes, default=0)])
