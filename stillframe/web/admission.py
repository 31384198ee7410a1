"""Who gets a turn: each user's rate and share of the workers, and a bound on all work at once."""

import asyncio
import math
import mmap
import time
import zlib
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from snapshot_builder.spec.errors import NotCompleted
from snapshot_builder.spec.settings import Limits

T = TypeVar("T")
_SLOTS = 2**18
_MOST_WAITING_PER_USER = 32
_LONGEST_WAIT_SECONDS = 3


class TooMany(NotCompleted):
    """This user asks for too much, whatever others do."""

    def __init__(self, code: str, problem: str, seconds: float = 1) -> None:
        super().__init__(
            code, f"{problem} Try again in {math.ceil(seconds)} s.", {"retry_after": math.ceil(seconds)}
        )


class Rates:
    """For each user, when their allowance will be full again. The worker processes share the file.

    They take no lock: a race can only let one more request through.
    """

    def __init__(self, path: Path, per_minute: int) -> None:
        with path.open("a+b") as file:
            file.truncate(_SLOTS * 8)
            self._full_at = memoryview(mmap.mmap(file.fileno(), 0)).cast("d")
        self._per_minute = per_minute

    def spend(self, user: str) -> None:
        slot, now = zlib.crc32(user.encode()) % _SLOTS, time.monotonic()
        full_at = max(now, self._full_at[slot]) + 60 / self._per_minute
        if (early := full_at - now - 60) > 1e-6:
            raise TooMany("rate_limited", f"A user may make {self._per_minute:,} requests a minute.", early)
        self._full_at[slot] = full_at


@dataclass
class _Lane:
    turns: asyncio.Semaphore
    requests: int = 0


class Turns:
    """Runs work in threads, for one event loop. No user gets more than half of the sandbox's workers."""

    def __init__(self, limits: Limits) -> None:
        self._share = max(1, limits.workers // 2)
        self._most_running = limits.workers + limits.queue
        self._running = 0
        self._lanes: dict[tuple[str, str], _Lane] = {}
        self._threads = ThreadPoolExecutor(self._most_running, "request")

    async def run(self, user: str, lane_name: str, work: Callable[[], T]) -> T:
        key = (user, lane_name)
        lane = self._lanes.get(key) or self._lanes.setdefault(key, _Lane(asyncio.Semaphore(self._share)))
        lane.requests += 1
        try:
            await self._wait_in(lane)
        except BaseException:
            self._leave(key)
            raise
        # The turn ends with the work, even if the caller has gone by then.
        self._running += 1
        if self._running > self._most_running:
            self._end_turn(key)
            raise NotCompleted("busy", "The server is doing all that it can. Try again shortly.")
        loop = asyncio.get_running_loop()
        reply: asyncio.Future[Future[T]] = loop.create_future()

        def finish(done: Future[T]) -> None:
            self._end_turn(key)
            if not reply.cancelled():
                reply.set_result(done)

        self._threads.submit(work).add_done_callback(lambda done: loop.call_soon_threadsafe(finish, done))
        return (await reply).result()

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    async def _wait_in(self, lane: _Lane) -> None:
        if not lane.turns.locked():
            await lane.turns.acquire()
            return
        try:
            if lane.requests > self._share + _MOST_WAITING_PER_USER:
                raise TimeoutError
            async with asyncio.timeout(_LONGEST_WAIT_SECONDS):
                await lane.turns.acquire()
        except TimeoutError:
            raise TooMany("too_many_at_once", "This user's earlier requests are still running.") from None

    def _end_turn(self, key: tuple[str, str]) -> None:
        self._running -= 1
        self._lanes[key].turns.release()
        self._leave(key)

    def _leave(self, key: tuple[str, str]) -> None:
        self._lanes[key].requests -= 1
        if not self._lanes[key].requests:
            del self._lanes[key]
