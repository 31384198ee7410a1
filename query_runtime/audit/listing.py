"""The records of all chains, newest first, from a place that a later listing can go on from."""

import heapq
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from urllib.parse import quote, unquote

from query_runtime.audit.chain import Link
from query_runtime.audit.index import Filter, newest_links, query_tag
from query_runtime.audit.record import AuditRecord
from snapshot_builder.spec.errors import Invalid

CURSOR_START = "c~"
_PLACE = re.compile(r"([^~]+)\.([0-9a-f]{16})")


class Listing(Iterator[AuditRecord]):
    """Times cannot mark a place: concurrent requests reach their chains in another order than they ended in."""

    def __init__(
        self,
        chains: Mapping[str, Path],
        wanted: Filter | None,
        cursor: str | None,
        decode: Callable[[Link], AuditRecord | None],
    ) -> None:
        starts: Mapping[str, bytes | None] = dict.fromkeys(chains) if cursor is None else _parse(cursor)
        self._decode = decode
        self._links = {
            n: newest_links(chains[n], wanted, start) for n, start in starts.items() if n in chains
        }
        # The next link of each chain that has one.
        self._waiting: dict[str, Link] = {}
        for name in self._links:
            self._advance(name)

    @property
    def cursor(self) -> str | None:
        """Name each chain's next record. It tells nothing of how many records there are. None at the end."""
        places = (
            f"{quote(name).replace('~', '%7E')}.{query_tag(link.record['query_id']).hex()}"
            for name, link in self._waiting.items()
        )
        return CURSOR_START + "~".join(places) if self._waiting else None

    def __next__(self) -> AuditRecord:
        while self._waiting:
            (link,) = heapq.nlargest(1, self._waiting.values(), key=lambda each: str(each.record.get("at")))
            # Two continuations of one chain both have its start.
            for name in [name for name, each in self._waiting.items() if each.digest == link.digest]:
                self._advance(name)
            if record := self._decode(link):
                return record
        raise StopIteration

    def _advance(self, name: str) -> None:
        if link := next(self._links[name], None):
            self._waiting[name] = link
        else:
            self._waiting.pop(name, None)


def _parse(cursor: str) -> dict[str, bytes]:
    places = [_PLACE.fullmatch(place) for place in cursor.removeprefix(CURSOR_START).split("~")]
    if not all(places):
        raise Invalid(
            "bad_request", "That is no place in the log. Give the whole `next` of an earlier reply."
        )
    return {unquote(place[1]): bytes.fromhex(place[2]) for place in places if place}
