"""Cut SQL into tokens exactly where SQLite does, so that both read the same strings and comments."""

import re
import string
from dataclasses import dataclass, field

from snapshot_builder.spec.errors import Invalid

# Anything beyond ASCII is a letter. Written as what they are not, these compile ten times faster.
_LETTER = r"[^\x00-@\[-^`{-\x7f]"
_WORD_PART = r"[^\x00-#%-/:-@\[-^`{-\x7f]"
_DIGITS = r"[0-9]++(?:_[0-9]++)*+"
_TOKEN = re.compile(
    rf"""(?:[ \t\n\f\r]++|\ufeff|--[^\n]*+|/\*(?=.).*?(?:\*/|\Z))*+
    (?:(?P<blob>[xX]'(?:[0-9a-fA-F]{{2}})*+')
      |(?P<word>(?![xX]'){_LETTER}{_WORD_PART}*+)
      |(?P<number>(?>0[xX][0-9a-fA-F]++(?:_[0-9a-fA-F]++)*+
          |(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][+-]?{_DIGITS})?)(?!{_WORD_PART}))
      |(?P<symbol>->>|->|\|\||<<|>>|<=|>=|<>|==|!=|[-+*/%&|~<>=(),;]|\.(?![0-9]))
      |(?P<string>'(?:[^']++|'')*+')
      |(?P<name>"(?:[^"]++|"")*+"|`(?:[^`]++|``)*+`|\[[^\]]*+\])
      |(?P<parameter>:[A-Za-z_][A-Za-z0-9_]*+(?!{_WORD_PART}|::|\())
      |(?P<end>\Z)
      |(?P<stray>.))""",
    re.VERBOSE | re.DOTALL,
)
_UNREADABLE = re.compile(r"[\x00\ud800-\udfff]")
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def fold(name: str) -> str:
    """Fold case as SQLite does: in ASCII letters only."""
    return name.lower() if name.isascii() else name.translate(_ASCII_LOWER)


@dataclass(slots=True)
class Token:
    # A group of _TOKEN. Each "word" later becomes a "keyword" or a "name".
    kind: str
    # Without quotes.
    text: str
    start: int
    end: int
    # A word in lower case, or a symbol. Empty for the rest, so that no string can pass for a keyword.
    key: str = ""


@dataclass(slots=True)
class SqlText:
    """One statement's tokens, of which the last marks its end. Other modules point at them by index."""

    sql: str
    tokens: list[Token] = field(default_factory=list)
    # For each token, the bracket or CASE that it stands in; -1 for none.
    opener: list[int] = field(default_factory=list)
    closer: dict[int, int] = field(default_factory=dict)
    # By the bracket of a CAST, the name of its type.
    cast_types: dict[int, str] = field(default_factory=dict)
    # And the numbers after that name, as in DECIMAL(10, 2).
    cast_sizes: dict[int, list[int]] = field(default_factory=dict)

    has_frames: bool = False
    # The brackets of the windows that have a frame such as RANGE 6 PRECEDING.
    ranges_by_distance: set[int] = field(default_factory=set)
    frame_parameters: list[str] = field(default_factory=list)

    def between(self, first: int, last: int) -> str:
        return self.sql[self.tokens[first].start : self.tokens[last].end]

    def excerpt(self, first: int, last: int) -> str:
        """Quote some tokens for a message, with their place."""
        return excerpt(self.sql, self.tokens[first].start, self.tokens[last].end)

    def is_double_quoted(self, index: int) -> bool:
        return self.sql.startswith('"', self.tokens[index].start)

    def syntax_error(self, token: Token, advice: str = "Write one SELECT in SQLite's dialect.") -> Invalid:
        place = "its end" if token.kind == "end" else excerpt(self.sql, token.start, token.end)
        return Invalid("syntax", f"The SQL cannot be read at {place}. {advice}")


def excerpt(sql: str, start: int, end: int) -> str:
    words = " ".join(sql[start : min(end, start + 300)].split())
    shown = words if len(words) <= 70 else words[:67] + "..."
    line, column = sql.count("\n", 0, start) + 1, start - sql.rfind("\n", 0, start)
    return f"`{shown}` (line {line}, column {column})"


def scan(sql: str) -> list[Token]:
    """List the tokens without spaces and comments. The last is of the kind "end"."""
    if found := _UNREADABLE.search(sql):
        raise Invalid("syntax", f"Character {found.start() + 1} of the SQL is NUL or not Unicode. Remove it.")
    tokens = []
    for match in _TOKEN.finditer(sql):
        kind = match.lastgroup or "end"
        start, end = match.span(kind)
        text, key = sql[start:end], ""
        if kind == "word" or kind == "symbol":
            key = fold(text)
        elif kind == "string" or kind == "name":
            text = text[1:-1] if text[0] == "[" else text[1:-1].replace(text[0] * 2, text[0])
        elif kind == "parameter":
            text = text[1:]
        elif kind == "stray":
            raise _stray_error(sql, start)
        tokens.append(Token(kind, text, start, end, key))
        if kind == "end":
            break
    return tokens


def _stray_error(sql: str, start: int) -> Invalid:
    place = excerpt(sql, start, start + 12)
    if sql.startswith("::", start) or re.match(r":\w+::", sql[start : start + 300]):
        return Invalid("syntax", f"SQLite has no :: at {place}. Write CAST(value AS type).")
    if sql[start] in "?@$:#":
        return Invalid(
            "placeholder_style",
            f"The placeholder at {place} is not supported. Write :name, with ASCII letters, digits and _.",
        )
    advice = "Close the quote." if sql[start] in "'\"`[" else "SQLite has no such symbol or literal."
    return Invalid("syntax", f"The SQL cannot be read at {place}. {advice}")
