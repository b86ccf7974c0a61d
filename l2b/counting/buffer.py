"""Counting calls in worker memory, and flushing the counts to Redis twice a second."""

import secrets
from collections import Counter, defaultdict
from contextlib import suppress
from enum import StrEnum

from l2b.counting import slots
from ratelimits.core import background
from ratelimits.core.buffers import Buffer
from ratelimits.core.redis import Argument, Command, RedisUnavailable, Script, background_redis
from ratelimits.core.redis_keys import AccountKeys

ADD_COUNTS = Script.load("l2b", "add_counts")

KEPT_SECONDS = 72 * 3600


class Outcome(StrEnum):
    """What became of a call. These are also the columns of `SlotCount`."""

    LIVE = "live"
    DEGRADED = "degraded"
    REJECTED = "rejected"
    FAILED = "failed"


TIMED_OUT = "timed_out"  # a failed search is also counted under this, if the airline may have seen it

# Account, second, carriers, action and outcome. A search has several carriers, with spaces between them.
# An empty one was never found.
Counted = tuple[int, int, str, str, str]


class Totals:
    """What this worker has counted and Redis has not yet confirmed."""

    def __init__(self) -> None:
        self.reset()
        background.after_fork(self.reset)

    def reset(self) -> None:
        self._worker = secrets.token_hex(8)
        self._totals: Counter[Counted] = Counter()
        self._unconfirmed: list[Command] = []
        self._flushes = 0

    def add(self, counted: list[Counted]) -> None:
        for (account_id, second, carriers, action, outcome), calls in Counter(counted).items():
            slot = slots.containing(second)
            for carrier in carriers.split(" "):
                self._totals[account_id, slot, carrier, action, outcome] += calls
        with suppress(RedisUnavailable):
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


totals = Totals()
calls = Buffer(totals.add)
