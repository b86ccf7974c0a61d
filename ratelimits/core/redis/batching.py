"""Redis for an event loop: whatever its calls ask while one round trip is under way goes in the next."""

import asyncio
import logging
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ratelimits.core.redis import Command, Store

logger = logging.getLogger("l2b.redis")

Replies = list[Any] | None


class Batcher:
    """A thread makes the round trips, so that the loop never waits and the `Store` is written once."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._loop = asyncio.get_running_loop()
        self._thread = ThreadPoolExecutor(1, "l2b-redis")
        self._waiting: list[tuple[Collection[Command], asyncio.Future[Replies]]] = []
        self._sending: asyncio.Task[None] | None = None

    def exchange(self, commands: Collection[Command]) -> "asyncio.Future[Replies]":
        """The replies, or None if Redis gave none."""
        replies: asyncio.Future[Replies] = self._loop.create_future()
        self._waiting.append((commands, replies))
        if self._sending is None:
            self._sending = self._loop.create_task(self._send_all())
        return replies

    async def _send_all(self) -> None:
        while self._waiting:
            (batches, futures), self._waiting = zip(*self._waiting, strict=True), []
            try:
                results = await self._loop.run_in_executor(
                    self._thread, self._store.exchange_for_many, batches
                )
            except Exception:
                logger.exception("Redis could not be asked, so these calls pass on local limits.")
                results = [None] * len(batches)
            for future, replies in zip(futures, results, strict=True):
                if not future.cancelled():
                    future.set_result(replies)
        self._sending = None
