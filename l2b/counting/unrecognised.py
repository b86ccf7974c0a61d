"""Bounded lists, for ops, of things that partners sent and L2B does not know."""

import time
from contextlib import suppress
from datetime import datetime

from l2b.counting import slots
from ratelimits.core import background
from ratelimits.core import redis_keys
from ratelimits.core.redis import RedisUnavailable
from ratelimits.core.redis import background_redis
from ratelimits.core.redis import request_redis

MOST_KEPT = 100
LONGEST = 200
KEPT_SECONDS = 7 * 24 * 3600


class Unrecognised:
    def __init__(self, kind: str) -> None:
        self._key = redis_keys.sightings(kind)
        self._unflushed: dict[str, float] = {}
        background.every(1, self.flush)

    def note(self, value: str) -> None:
        if len(self._unflushed) < MOST_KEPT:
            self._unflushed[value[:LONGEST]] = time.time()

    def flush(self) -> None:
        seen, self._unflushed = self._unflushed, {}
        if seen:
            members = [part for value, when in seen.copy().items() for part in (when, value)]
            with suppress(RedisUnavailable):
                background_redis.exchange(
                    [
                        ("ZADD", self._key, *members),
                        ("ZREMRANGEBYRANK", self._key, 0, -MOST_KEPT - 1),
                        ("EXPIRE", self._key, KEPT_SECONDS),
                    ]
                )

    def latest(self) -> dict[str, datetime]:
        """Each value and when it was last seen, newest first. A page waits for this."""
        try:
            pairs = request_redis.run("ZRANGE", self._key, 0, -1, "REV", "WITHSCORES")
        except RedisUnavailable:
            return {}
        return {
            value.decode(): slots.as_datetime(float(when))
            for value, when in zip(pairs[::2], pairs[1::2], strict=True)
        }


unknown_carriers = Unrecognised("carriers")
unlisted_paths = Unrecognised("paths")
