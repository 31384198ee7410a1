"""Using every core. Arrow, SQLite, hashing and file writes all release the interpreter lock."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import repeat
from typing import TypeVar

Item = TypeVar("Item")
Product = TypeVar("Product")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_ahead(
    work: Callable[[Item], Product], items: Iterable[Item], *, threads: int = CORES, ahead: int = CORES
) -> Generator[Product, None, None]:
    """Yield the results in order, while threads work on up to `ahead` items."""
    pool = ThreadPoolExecutor(threads)
    started: deque[Future[Product]] = deque()
    try:
        for item in items:
            started.append(pool.submit(work, item))
            if len(started) >= ahead:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def in_parallel(work: Callable[[Item], Product], items: Sequence[Item]) -> list[Product]:
    return list(map_ahead(work, items, ahead=len(items)) if len(items) > 1 else map(work, items))


def read_ahead(items: Iterator[Item], ahead: int) -> Generator[Item, None, None]:
    """Yield the items, none of which is None, while one thread produces the next ones."""
    with closing(map_ahead(lambda _: next(items, None), repeat(None), threads=1, ahead=ahead)) as results:
        for item in results:
            if item is None:
                return
            yield item
