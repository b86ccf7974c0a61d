"""Counting calls in worker memory, and flushing the counts to Redis twice a second."""

import atexit
import math
import secrets
import threading
from collections import Counter, defaultdict, deque
from contextlib import suppress
from enum import StrEnum

from l2b.counting import slots
from ratelimits.core import background
from ratelimits.core.redis_keys import AccountKeys
from ratelimits.core.redis import Argument
from ratelimits.core.redis import Command
from ratelimits.core.redis import RedisUnavailable
from ratelimits.core.redis import Script
from ratelimits.core.redis import background_redis

ADD_COUNTS = Script.load("l2b", "add_counts")

KEPT_SECONDS = 72 * 3600


class Outcome(StrEnum):
    """What became of a call. These are also the columns of `SlotCount`."""

    LIVE = "live"
    DEGRADED = "degraded"
    REJECTED = "rejected"
    FAILED = "failed"


class CallCounts:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._worker = secrets.token_hex(8)
        self._calls: deque[tuple[int, int, str, str, Outcome]] = deque()
        self._totals: Counter[tuple[int, int, str, str, Outcome]] = Counter()
        self._unconfirmed: list[Command] = []
        self._flushes = 0
        self._flushing = threading.Lock()

    def count(self, account_id: int, carrier: str, action: str, outcome: Outcome, now: float) -> None:
        """Count a finished call. An empty carrier is one that was never found."""
        self._calls.append((account_id, math.ceil(now), carrier, action, outcome))

    def flush(self) -> None:
        with self._flushing, suppress(RedisUnavailable):
            by_second = Counter(self._calls.popleft() for _ in range(len(self._calls)))
            for (account_id, second, carrier, action, outcome), calls in by_second.items():
                self._totals[account_id, slots.containing(second), carrier, action, outcome] += calls
            # A flush that got no answer goes again as it was: Redis knows it by its number.
            self._send()
            self._unconfirmed = self._next_flush()
            self._send()

    def _send(self) -> None:
        background_redis.exchange(self._unconfirmed)
        self._unconfirmed = []

    def _next_flush(self) -> list[Command]:
        self._flushes += 1
        fields: defaultdict[int, list[Argument]] = defaultdict(list)
        for (account_id, slot, carrier, action, outcome), calls in self._totals.items():
            fields[account_id] += f"{slot}:{carrier}:{action}:{outcome}", calls
        self._totals.clear()
        return [
            ADD_COUNTS([keys.counts, keys.last_flush(self._worker)], self._flushes, KEPT_SECONDS, *amounts)
            for keys, amounts in zip(map(AccountKeys, fields), fields.values(), strict=True)
        ]


call_counts = CallCounts()

background.every(0.5, call_counts.flush)
atexit.register(call_counts.flush)
background.after_fork(call_counts.reset)
