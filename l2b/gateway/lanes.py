"""Threads for work that would hold up the event loop. No account can take them all."""

import asyncio
import contextvars
import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from django.db import close_old_connections

T = TypeVar("T")

LONG_TURN_SECONDS = 0.01


class Lane:
    def __init__(self, name: str, *, threads: int, per_account: int) -> None:
        self._threads = ThreadPoolExecutor(threads, f"l2b-{name}")
        self._turns: defaultdict[Hashable, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(per_account)
        )

    async def run(self, account: Hashable, work: Callable[[], T]) -> T:
        async with self._turns[account]:
            return await self._on_a_thread(work)

    async def _on_a_thread(self, work: Callable[[], T]) -> T:
        loop, context = asyncio.get_running_loop(), contextvars.copy_context()
        return await loop.run_in_executor(self._threads, context.run, _and_tidy_up, work)


class ComputingLane(Lane):
    """A parser holds the interpreter even on a thread, so after a long turn an account rests for as long."""

    def __init__(self, name: str) -> None:
        super().__init__(name, threads=32, per_account=1)
        self._rests_until: dict[Hashable, float] = {}

    async def run(self, account: Hashable, work: Callable[[], T]) -> T:
        def timed() -> T:
            started = time.thread_time()
            try:
                return work()
            finally:
                if (spent := time.thread_time() - started) > LONG_TURN_SECONDS:
                    self._rests_until[account] = time.monotonic() + spent

        async with self._turns[account]:
            if rests_until := self._rests_until.pop(account, 0):
                await asyncio.sleep(rests_until - time.monotonic())
            return await self._on_a_thread(timed)


def _and_tidy_up(work: Callable[[], T]) -> T:
    try:
        return work()
    finally:
        close_old_connections()
