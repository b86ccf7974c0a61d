"""The carriers that each market last returned, for judging a search that names none.

Each worker has them all in memory, and hears of other workers' through a stream in Redis.
"""

from collections import OrderedDict
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache

import orjson

from ratelimits.core import redis_keys
from ratelimits.core.buffers import Buffer
from ratelimits.core.redis import Command, RedisUnavailable, background_redis, request_redis

MOST = 50_000
READ_AT_ONCE = 2000
KEPT_SECONDS = 7 * 24 * 3600

Key = tuple[str, str]  # a route, and a market. Under "" is something that the route has returned


class Markets:
    def __init__(self) -> None:
        self._carriers: OrderedDict[Key, frozenset[str]] = OrderedDict()
        self._changes = Buffer(self._exchange, most=MOST)
        self._last_heard = b"0"
        self.sync = self._changes.flush

    def get(self, route: str, market: str) -> frozenset[str] | None:
        return self._carriers.get((route, market))

    def note(self, route: str, market: str, returned: frozenset[str], kept: Collection[str] | None) -> None:
        """Those that are `kept` stay though they were not returned. With None, all do."""
        if (route, "") not in self._carriers:
            self._change((route, ""), returned)
        if market and returned != (before := self._carriers.get((route, market), frozenset())):
            after = returned | (before if kept is None else before.intersection(kept))
            if after != before:
                self._change((route, market), after)

    def forget(self) -> None:
        self._carriers.clear()
        self._changes.clear()

    def _change(self, key: Key, carriers: frozenset[str]) -> None:
        self._put(key, carriers)
        self._changes.add((key, carriers))

    def _put(self, key: Key, carriers: frozenset[str]) -> None:
        self._carriers.pop(key, None)
        self._carriers[key] = _shared(carriers)
        if len(self._carriers) > MOST:
            self._carriers.popitem(last=False)

    def _exchange(self, changes: list[tuple[Key, frozenset[str]]]) -> None:
        """What Redis misses is let go: a market that is not known is taken to reach every carrier."""
        if request_redis.is_down:
            return
        stream = redis_keys.MARKETS
        commands: list[Command] = [
            ("XADD", stream, "MAXLEN", "~", MOST, "*", "", orjson.dumps([*key, *carriers]))
            for key, carriers in dict(changes).items()
        ]
        commands += [("EXPIRE", stream, KEPT_SECONDS)] if changes else []
        with suppress(RedisUnavailable):
            read = "XRANGE", stream, b"(" + self._last_heard, "+", "COUNT", READ_AT_ONCE + len(changes)
            for self._last_heard, (_, entry) in background_redis.exchange([*commands, read])[-1]:
                route, market, *carriers = orjson.loads(entry)
                self._put((route, market), frozenset(carriers))


@lru_cache(maxsize=4096)
def _shared(carriers: frozenset[str]) -> frozenset[str]:
    """Many markets have the same carriers."""
    return carriers


markets = Markets()
