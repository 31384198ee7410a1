"""The same bytes count once, unless their path gives them other values."""

from collections.abc import Iterable
from typing import Generic, TypeVar

from snapshot_builder.spec.sources import Source
from snapshot_builder.store.arrivals import Arrival, Dump

F = TypeVar("F", bound=Arrival | Dump)


class SameBytes(Generic[F]):
    def __init__(self, source: Source, files: Iterable[F]) -> None:
        self._source = source
        self._known: dict[tuple[object, ...], list[F]] = {}
        for file in files:
            self.add(file)

    def add(self, file: F) -> None:
        # A file without rows says that nothing happened, which its path places in time. Format 1 kept no path.
        is_empty = not file.events.rows
        place = None if file.path is None else file.path if is_empty else self._source.place_of(file.path)
        self._known.setdefault((file.sha256, file.name if is_empty and not place else place), []).append(file)

    def all(self, sha256: str | None, path: str) -> list[F]:
        places = dict.fromkeys((self._source.place_of(path), path, path.rpartition("/")[2], None))
        return [file for place in places for file in self._known.get((sha256, place), ())]

    def last(self, sha256: str | None, path: str) -> F | None:
        return next(reversed(self.all(sha256, path)), None)
