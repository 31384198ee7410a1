"""A small cache for work that depends on which objects it is given, not on their content."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class IdentityMemo(Generic[T]):
    """Comparing a large policy or contract on every request would cost more than the work saved."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._entries: dict[Hashable, tuple[tuple[object, ...], T]] = {}

    def get(self, objects: tuple[object, ...], key: Hashable, compute: Callable[[], T]) -> T:
        full_key = (*map(id, objects), key)
        entry = self._entries.get(full_key)
        if entry is None:
            if len(self._entries) >= self._size:
                self._entries.clear()
            # The objects are kept, so that their ids cannot pass to others.
            entry = self._entries[full_key] = (objects, compute())
        return entry[1]
