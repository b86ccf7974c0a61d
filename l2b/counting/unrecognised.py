"""Bounded lists, for ops, of things that partners sent and L2B does not know."""

import time
from contextlib import suppress
from datetime import datetime

from l2b.models import Carrier
from ratelimits.core import redis_keys
from ratelimits.core.buffers import Buffer
from ratelimits.core.clock import as_datetime
from ratelimits.core.redis import RedisUnavailable, background_redis, request_redis

MOST_KEPT = 100
LONGEST = 200
KEPT_SECONDS = 7 * 24 * 3600


class Unrecognised:
    def __init__(self, kind: str) -> None:
        self._key = redis_keys.sightings(kind)
        self._seen = Buffer(self._write, most=MOST_KEPT)
        self.flush = self._seen.flush

    def note(self, value: str) -> None:
        self._seen.add((time.time(), value[:LONGEST]))

    def _write(self, seen: list[tuple[float, str]]) -> None:
        if members := [part for sighting in seen for part in sighting]:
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
            value.decode(): as_datetime(float(when))
            for value, when in zip(pairs[::2], pairs[1::2], strict=True)
        }


unknown_carriers = Unrecognised("carriers")
unlisted_paths = Unrecognised("paths")


def carriers_still_unknown() -> dict[str, datetime]:
    known = set(Carrier.objects.values_list("code", flat=True))
    return {code: at for code, at in unknown_carriers.latest().items() if code not in known}
