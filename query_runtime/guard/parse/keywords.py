"""Tell keywords from names as SQLite does, and pair brackets.

Most of SQLite's keywords are also good names (`end`, `desc`, `left`, `rows`): their place decides.
"""

from dataclasses import dataclass

from query_runtime.guard.limits import MAX_NESTED_LIMITS, MAX_NESTING, too_deep
from query_runtime.guard.parse.tokens import SqlText, Token
from snapshot_builder.spec.model import quote


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_RESERVED = words(
    """add all alter and as autoincrement between case check collate commit constraint create default
    deferrable delete distinct drop else escape except exists foreign from group having in index insert
    intersect into is isnull join limit not nothing notnull null on or order primary references returning
    select set table then to transaction union unique update using values when where"""
)
_JOIN_WORDS = words("natural left right full outer inner cross")
_PATTERN_WORDS = words("like glob regexp match")
_FRAME_STARTS = words("rows range groups")
_FRAME_WORDS = _FRAME_STARTS | words(
    "between and unbounded preceding following current row exclude no others group ties"
)
_CONTEXTUAL = _PATTERN_WORDS | words("asc desc end offset filter over window with recursive materialized")
_COMPOUNDS = ("union", "union all", "except", "intersect")
_CLAUSE_ORDER = {
    **dict.fromkeys(("with", *_COMPOUNDS), 1),
    **dict.fromkeys(("select", "values"), 2),
    **{clause: rank for rank, clause in enumerate(("from", "where", "group by", "having", "window"), 3)},
    **{clause: rank for rank, clause in enumerate(("partition by", "order by", "limit", "offset"), 8)},
}
_ENDS_OPERAND = words(") end null isnull notnull asc desc") | {
    "not null",
    "not indexed",
    "nulls first",
    "nulls last",
}
# Longest first. Each becomes one token.
_PHRASES = {
    "is": ("is not distinct from", "is distinct from", "is not"),
    "not": tuple(f"not {word}" for word in (*_PATTERN_WORDS, "in", "between", "null", "indexed")),
    "nulls": ("nulls first", "nulls last"),
    "union": ("union all",),
    "group": ("group by",),
    "order": ("order by",),
    "partition": ("partition by",),
}
_NEEDS_A_LOOK = _RESERVED | _JOIN_WORDS | _FRAME_STARTS | _CONTEXTUAL | set(_PHRASES)


@dataclass(slots=True)
class _Level:
    """The inside of one bracket or CASE."""

    opener: int
    # A clause's keyword, or "case", "cast" or "over".
    context: str
    depth: int
    # That of its latest clause, in _CLAUSE_ORDER.
    rank: int = 0
    # Prefix operators whose operand may still be open.
    nots: int = 0
    signs: int = 0
    # The AND of a BETWEEN ends no operand of NOT.
    awaits_and: bool = False


def classify(sql: str, scanned: list[Token]) -> SqlText:
    """Settle each word as a keyword or a name, and join keywords of several words.

    Three kinds are added: "prefix" for a unary operator, "join" for any join operator, commas included, and
    "inert" for window frames and CAST types, which can hold no name. A star that is no product is a name.
    """
    return _Classifier(sql, scanned).run()


class _Classifier:
    def __init__(self, sql: str, scanned: list[Token]) -> None:
        self.text = SqlText(sql)
        self.scanned = scanned
        self.position = 0
        self.levels = [_Level(-1, "", 0)]
        self.previous = Token("symbol", "", 0, 0)
        self.after_operand = False

    def run(self) -> SqlText:
        while self.position < len(self.scanned):
            token = self.scanned[self.position]
            if token.kind == "word":
                if token.key in _NEEDS_A_LOOK:
                    self._settle_word(token)
                else:
                    token.kind = "name"
            elif token.kind == "symbol":
                self._settle_symbol(token)
            self._add(token)
        if len(self.levels) > 1:
            raise self.text.syntax_error(self.text.tokens[self.levels[-1].opener], "It is never closed.")
        return self.text

    def _add(self, token: Token) -> None:
        self.text.opener.append(self.levels[-1].opener)
        self.text.tokens.append(token)
        if token.kind in ("keyword", "symbol", "prefix", "join"):
            self._follow_structure(token)
            self.after_operand = token.key in _ENDS_OPERAND
        else:
            self.levels[-1].signs = 0
            self.after_operand = True
        self.previous = token
        self.position += 1

    def _ahead(self, count: int) -> str:
        position = self.position + count
        return self.scanned[position].key if position < len(self.scanned) else ""

    def _absorb(self, token: Token, count: int, kind: str) -> None:
        """Make one token of this one and the next `count`."""
        token.kind, token.key = kind, " ".join(self._ahead(each) for each in range(count + 1))
        self.position += count
        token.end = self.scanned[self.position].end

    def _settle_symbol(self, token: Token) -> None:
        if token.key == "," and self.levels[-1].context == "from":
            token.kind = "join"
        elif token.key == "*" and not self.after_operand:
            token.kind = "name"
        elif token.key in ("-", "+", "~") and not self.after_operand:
            token.kind = "prefix"
        elif token.key == ".":
            is_fourth_part = self.position > 3 and self._ahead(-2) == self._ahead(-4) == "."
            if is_fourth_part or self.previous.kind not in ("name", "string"):
                raise self.text.syntax_error(token, "A dot stands only between a table and its column.")

    def _settle_word(self, token: Token) -> None:
        key, context = token.key, self.levels[-1].context
        if key == "as" and context == "cast":
            return self._absorb_type(token)
        if key in _FRAME_STARTS and context == "over" and (self.after_operand or self.previous.key == "("):
            return self._absorb_frame(token)
        if key == "not" and self.previous.key == "as" and self._ahead(1) == "materialized":
            return self._absorb(token, 1, "keyword")
        if key == "not" and not self.after_operand:
            return self._absorb(token, 0, "prefix")
        if key == "join" or (key in _JOIN_WORDS and self.after_operand):
            count = next((each for each in range(4) if self._ahead(each) not in _JOIN_WORDS), 0)
            if self._ahead(count) == "join":
                return self._absorb(token, count, "join")
        for phrase in _PHRASES.get(key, ()):
            if all(self._ahead(at) == word for at, word in enumerate(phrase.split())):
                return self._absorb(token, phrase.count(" "), "keyword")
        token.kind = "keyword" if key in _RESERVED or self._is_keyword_here(key, context) else "name"
        return None

    def _is_keyword_here(self, key: str, context: str) -> bool:
        before = self.previous.key
        match key:
            case "with":
                names_a_cte = self.scanned[self.position + 1].kind in ("word", "name", "string")
                return self.position == 0 or (before == "(" and names_a_cte)
            case "recursive":
                return before == "with"
            case "materialized":
                return before == "as" and self._ahead(1) == "("
            case "filter":
                return before == ")" and self._ahead(1) == "("
            case "over":
                following = self.scanned[self.position + 1]
                is_name = following.kind in ("word", "name") and following.key not in _RESERVED
                return before == ")" and (following.key == "(" or is_name)
            case "window":
                return self._ahead(2) == "as"
            case "end":
                return self.after_operand and context == "case"
            case "offset":
                return self.after_operand and context == "limit"
            case "asc" | "desc":
                return self.after_operand and context in ("order by", "over")
        return key in _PATTERN_WORDS and self.after_operand and (context != "from" or self._in_condition())

    def _in_condition(self) -> bool:
        """Tell `ON name LIKE pattern` from a table whose alias is `like` or `match`."""
        following = self.scanned[self.position + 1]
        ends_table = _JOIN_WORDS | words("on using join group order , )") | set(_CLAUSE_ORDER)
        return following.kind != "end" and following.key not in ends_table

    def _absorb_type(self, token: Token) -> None:
        count = 0
        while self.scanned[self.position + count + 1].kind in ("word", "name", "string"):
            count += 1
        names = self.scanned[self.position + 1 : self.position + count + 1]
        self.text.cast_types[self.levels[-1].opener] = " ".join(name.text.lower() for name in names)
        start = self.position
        self._absorb_constants(token, count, frozenset())
        sizes = (each.text for each in self.scanned[start : self.position + 1] if each.kind == "number")
        self.text.cast_sizes[self.levels[-1].opener] = [int(each[:9]) for each in sizes if each.isdigit()]

    def _absorb_frame(self, token: Token) -> None:
        self.text.has_frames = True
        start, is_range = self.position, token.key == "range"
        self._absorb_constants(token, 0, _FRAME_WORDS)
        if is_range and any(
            each.kind in ("number", "parameter") for each in self.scanned[start : self.position + 1]
        ):
            self.text.ranges_by_distance.add(self.levels[-1].opener)

    def _absorb_constants(self, token: Token, skipped: int, allowed_words: frozenset[str]) -> None:
        """Make one inert token of everything up to the closing bracket."""
        count, depth = skipped, 0
        while (following := self.scanned[self.position + count + 1]).key != ")" or depth:
            if following.kind not in ("number", "parameter", "symbol") and following.key not in allowed_words:
                raise self.text.syntax_error(following, "Only numbers and parameters can stand here.")
            if following.kind == "parameter":
                self.text.frame_parameters.append(following.text)
            depth += (following.key == "(") - (following.key == ")")
            count += 1
        self._absorb(token, count, "inert")

    def _follow_structure(self, token: Token) -> None:
        key, level, index = token.key, self.levels[-1], len(self.text.tokens) - 1
        if key == "(" or key == "case":
            context = "case" if key == "case" else self._bracket_context(level)
            self.levels.append(_Level(index, context, level.depth + level.nots + level.signs + 1))
        elif key == ")" or key == "end":
            if level.opener < 0 or (self.text.tokens[level.opener].key == "case") != (key == "end"):
                raise self.text.syntax_error(token, "It closes no bracket, or a CASE lacks its END.")
            self.text.closer[self.levels.pop().opener] = index
            self.levels[-1].signs = 0
        elif token.kind == "prefix":
            level.signs += 1
            if key == "not":
                level.nots, level.signs = level.nots + level.signs, 0
        elif key in ("between", "not between") or (key == "and" and level.awaits_and):
            level.awaits_and = key != "and"
        elif key in _CLAUSE_ORDER:
            self._begin_clause(token, level)
        elif key in (",", "and", "or", "when", "then", "else"):
            level.nots = 0
        level = self.levels[-1]
        if level.depth + level.nots + level.signs > MAX_NESTING:
            raise too_deep(f"more than {MAX_NESTING} levels at {self.text.excerpt(index, index)}")

    def _begin_clause(self, token: Token, level: _Level) -> None:
        """Hold clauses to their order. sqlglot takes them in any, and recurses without bound on some."""
        rank = _CLAUSE_ORDER[token.key]
        is_compound = token.key in _COMPOUNDS
        if is_compound:
            in_place = _CLAUSE_ORDER["select"] <= level.rank < _CLAUSE_ORDER["order by"]
        elif token.key in ("select", "values"):
            in_place = level.rank < rank and self.previous.key in ("", "(", ")", *_COMPOUNDS)
        elif token.key == "order by" and self.previous.key == "(" and level.context != "over":
            raise self.text.syntax_error(token, "Name the value to order before it.")
        else:
            in_place = level.rank < rank and (token.key != "from" or level.context == "select")
        if not in_place:
            raise self.text.syntax_error(
                token, "SQLite has no such clause here. Check the order and brackets."
            )
        level.rank, level.nots = rank, 0
        if sum(each.rank >= _CLAUSE_ORDER["limit"] for each in self.levels) > MAX_NESTED_LIMITS:
            raise too_deep(f"more than {MAX_NESTED_LIMITS} LIMIT clauses stand within one another")
        if level.context != "over":
            level.context = token.key

    def _bracket_context(self, level: _Level) -> str:
        before = self.previous
        if before.key == "cast":
            return "cast"
        if before.kind == "keyword" and (
            before.key == "over" or (before.key, level.context) == ("as", "window")
        ):
            return "over"
        starts_table = before.kind == "join" or before.key == "from"
        return "from" if starts_table or (before.key == "(" and level.context == "from") else ""


def name_text(name: str) -> str:
    """Write a name as a person would: in quotes only if it needs them."""
    is_plain = name.isascii() and name.isidentifier() and name.lower() not in _RESERVED | _JOIN_WORDS
    return name if is_plain else quote(name)
