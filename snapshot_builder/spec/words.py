"""Finding erased values in free text, whatever their case and punctuation."""

import re
from collections.abc import Iterable

FILLER = "#"
# Scripts that are written without spaces count each character as a word.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# Compiled when first used, since that takes long and every command imports this.
_TOKEN = rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+"
# Shorter values tell of nobody, and are in nearly every text.
_FEWEST_BYTES, _FEWEST_DIGITS = 3, 5

Span = tuple[int, int]


class Words:
    """Some values, matched as whole words.

    >>> Words(["Ann O'Neil", "7"]).blanked("name = 'ann o''neil' OR name = 'Joann' LIMIT 7")
    "name = '###########' OR name = 'Joann' LIMIT 7"
    """

    def __init__(self, values: Iterable[str]) -> None:
        self._phrases: set[tuple[str, ...]] = set()
        self._lengths: dict[str, set[int]] = {}
        for value in values:
            tokens = tuple(each.casefold() for each in re.findall(_TOKEN, value))
            joined = "".join(tokens)
            if len(joined.encode(errors="replace")) >= (
                _FEWEST_DIGITS if joined.isdecimal() else _FEWEST_BYTES
            ):
                self._phrases.add(tokens)
                self._lengths.setdefault(tokens[0], set()).add(len(tokens))

    def spans(self, text: str) -> list[Span]:
        found = list(re.finditer(_TOKEN, text))
        tokens = tuple(each[0].casefold() for each in found)
        return [
            (found[at].start(), found[at + length - 1].end())
            for at, token in enumerate(tokens)
            for length in sorted(self._lengths.get(token, ()))
            if at + length <= len(tokens) and tokens[at : at + length] in self._phrases
        ]

    def blanked(self, text: str) -> str:
        return blanked(text, self.spans(text))


def blanked(text: str, spans: Iterable[Span]) -> str:
    characters = list(text)
    for start, end in spans:
        characters[start:end] = FILLER * (end - start)
    return "".join(characters)
