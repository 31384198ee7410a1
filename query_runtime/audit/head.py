"""The head: one word that says how far each chain had come, to be kept where the log's owner cannot reach."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple
from urllib.parse import quote, unquote

from snapshot_builder.spec.errors import Invalid

_TIP = re.compile(r"([^:]+):([0-9]{1,18}):([0-9a-f]{64})")


class Tip(NamedTuple):
    number: int
    digest: str


def tip_text(chain: str, tip: Tip) -> str:
    return f"{quote(chain)}:{tip.number}:{tip.digest}"


def parse_tips(texts: Iterable[str]) -> list[tuple[str, Tip]]:
    return [(unquote(tip[1]), Tip(int(tip[2]), tip[3])) for tip in filter(None, map(_TIP.fullmatch, texts))]


def format_head(tips: Mapping[str, Tip]) -> str:
    """Write `v1:CHAINS,NAME:NUMBER:DIGEST,...`. The count shows a head that was copied only in part."""
    return ",".join([f"v1:{len(tips)}", *(tip_text(*each) for each in sorted(tips.items()))])


def parse_head(head: str) -> dict[str, Tip]:
    start, *parts = head.strip().split(",")
    tips = dict(parse_tips(parts))
    if start != f"v1:{len(parts)}" or len(tips) != len(parts):
        raise Invalid("bad_head", f"{head[:60]!r} is not a head. Give the whole of one that verify printed.")
    return tips
