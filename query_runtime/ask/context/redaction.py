"""Keeping the names of ungranted tables and columns, and other callers' scope values, out of prose."""

import re
from collections.abc import Iterable

from query_runtime.ask.context.words import STOP_STEMS, is_unspaced, split_words, stem
from query_runtime.catalog import View
from query_runtime.memo import IdentityMemo

sentences = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+|(?<=[\u3002\uff01\uff1f])|\n\s*\n").split


def _pieces(text: str) -> list[str]:
    return [piece for word in split_words(text) for piece in (word if is_unspaced(word) else [word])]


def _squeezed(name: str) -> str:
    """Give unit_price, UnitPrice and "unit price" one form."""
    return "".join(split_words(name))


def _telling(names: Iterable[str]) -> set[str]:
    # A column named "to" or "from" must not silence every sentence.
    return {form for form in map(_squeezed, names) if form and stem(form) not in STOP_STEMS}


class Redactor:
    """Knows the names that the snapshot's contract or today's has, and one caller lacks."""

    def __init__(self, view: View) -> None:
        self.is_foreign = view.foreign_detector(view) if view.foreign_detector else lambda _: False
        granted = view.catalog.tables
        lacking: dict[str, set[str]] = {}
        for contract in (view.catalog.contract, view.today):
            for name, table in contract.tables.items():
                shown = granted[name].columns if name in granted else {}
                if hidden := table.columns.keys() - shown.keys():
                    lacking.setdefault(name, set()).update(hidden)
        self._visible = (
            {_squeezed(each) for name, table in granted.items() for each in (name, *table.columns)}
            if lacking
            else set()
        )
        self._hidden_in = {name: _telling(columns) for name, columns in lacking.items()}
        bare = _telling(lacking.keys() - granted.keys()).union(*self._hidden_in.values())
        qualified = _telling(f"{name}.{column}" for name, columns in lacking.items() for column in columns)
        # A name that the caller has in another table gives nothing away, unless its table is named too.
        self._hidden = (bare | qualified) - self._visible
        self._longest = max(map(len, bare | qualified | self._visible), default=0)

    def reveals(self, text: str, table: str | None = None) -> bool:
        """Whether a text names something ungranted. In a text about `table`, names are first its own."""
        if text and self.is_foreign(text):
            return True
        own = self._hidden_in.get(table or "", set())
        if not (text and (self._hidden or own)):
            return False
        pieces = _pieces(text)
        visible_until = 0
        for start in range(len(pieces)):
            run, hidden_until = "", 0
            for end in range(start + 1, len(pieces) + 1):
                run += pieces[end - 1]
                if len(run) > self._longest:
                    break
                if run in own or run in self._hidden:
                    hidden_until = end
                elif run in self._visible:
                    visible_until = max(visible_until, end)
            # The hidden `price` is not named by the granted `unit_price`.
            if hidden_until > visible_until:
                return True
        return False

    def scrubbed(self, text: str, table: str | None = None) -> str:
        """Put a text on one line, without the sentences that name something ungranted."""
        if self.reveals(text, table):
            text = " ".join(each for each in sentences(text) if not self.reveals(each, table))
            # A quoted name may itself hold the end of a sentence.
            if self.reveals(text, table):
                return ""
        return " ".join(text.split())


_REDACTORS = IdentityMemo[Redactor](256)


def redactor_for(view: View) -> Redactor:
    return _REDACTORS.get(view.basis, None, lambda: Redactor(view))
