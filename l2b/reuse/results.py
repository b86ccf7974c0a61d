"""The one store of kept results, for reuse and for degraded answers, within a budget of its own in Redis."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from http import HTTPMethod
from typing import Any

import msgspec

from l2b.conf import conf
from ratelimits.core import redis_keys
from ratelimits.core.redis import Command, Script, background_redis

CHANGE, FIND = Script.load("l2b", "results"), Script.load("l2b", "find_results")

NAME_BYTES, TIME_BYTES = 20, 17
OVERHEAD_BYTES = 600  # what Redis spends on keeping one
LONGEST_CALL_SECONDS = 4000
METHODS = frozenset(HTTPMethod.__members__)
NO_ROOM = 0


class Result(msgspec.Struct, frozen=True, array_like=True):
    """All about a kept response but its headers and body, which are fetched only to be sent."""

    id: str
    made_at: float  # the upstream's own Age is taken off
    answered_at: float
    route: str
    market: str = ""
    carriers: frozenset[str] = frozenset()
    price: int | None = None  # a checksum
    varies_by: tuple[str, ...] = ()  # headers that are no part of its name, as `Request.meta` has them
    variant: str = ""

    def age(self, now: float) -> float:
        return max(now - self.made_at, 0)


_decode = msgspec.json.Decoder(Result).decode


@lru_cache(maxsize=4096)
def unpack(head: bytes) -> Result:
    return _decode(head[TIME_BYTES:])


class Store:
    def __init__(self, name: str, has_bodies: bool) -> None:
        self._keys = [redis_keys.reuse(f"{name}:{part}") for part in ("heads", "bodies", "places", "loads")]
        self._heads, self._bodies, self._has_bodies = *self._keys[:2], has_bodies
        self._keys.append(redis_keys.reuse("purged-at"))

    def find(self, names: Sequence[bytes], route: str, market: str, now: float) -> Command:
        return FIND([self._heads, redis_keys.reuse(f"paces:{route}")], now, market, *names)

    def heads(self, names: Sequence[bytes]) -> Command:
        return "HMGET", self._heads, *names

    def body(self, name: bytes) -> Command:
        """It starts with its result's id, since another may have taken the name."""
        return "HGET", self._bodies, name

    def put(
        self, name: bytes, result: Result, body: bytes | int, account_id: int, began: float, seconds: float
    ) -> Command:
        """A store without bodies is given the size. The reply may be `NO_ROOM`."""
        head = b"%017.6f%b" % (result.made_at, msgspec.json.encode(result))
        size, kept = (body, b"") if isinstance(body, int) else (len(body), result.id.encode() + body)
        weight = len(head) + OVERHEAD_BYTES + size
        if not self._has_bodies:
            # It fills up when the real one would, and never takes over a tenth of the budget itself.
            weight = max(weight, 10 * (weight - size))
        holder, most = f"{account_id:016x}", conf.max_degraded_bytes
        return self._change(
            result.answered_at, "put", name, head, kept, holder, most, weight, int(seconds), began
        )

    def sweep(self, now: float) -> None:
        """Drop what has expired, and make way if Redis is filling up."""
        while background_redis.exchange([self._change(now, "sweep")])[0]:
            pass

    def purge(self, is_meant: Callable[[Result], bool], now: float) -> int:
        """No call now in flight is kept either, whatever it is for. Returns how many results went."""
        background_redis.run("SET", self._keys[-1], now, "EX", LONGEST_CALL_SECONDS)
        cursor, dropped = b"0", 0
        while True:
            cursor, pairs = background_redis.run("HSCAN", self._heads, cursor, "COUNT", 1500)
            heads = (pair for pair in zip(pairs[::2], pairs[1::2], strict=True) if len(pair[0]) == NAME_BYTES)
            if names := [name for name, head in heads if is_meant(_decode(head[TIME_BYTES:]))]:
                background_redis.exchange([self._change(now, "drop", *names)])
            dropped += len(names)
            if cursor == b"0":
                return dropped

    def _change(self, now: float, operation: str, *arguments: Any) -> Command:
        # Asking Redis for its memory costs as much as all the rest, and a shadow is small.
        minds_memory = self._has_bodies or operation == "sweep"
        return CHANGE(
            self._keys, now, int(0.9 * conf.max_reuse_bytes), int(minds_memory), operation, *arguments
        )


kept = Store("results", has_bodies=True)
shadows = Store("shadows", has_bodies=False)  # what `observe` would have kept


def purge(now: float, *, route: str = "", carrier: str = "", market: str = "") -> int:
    """Drop the results that fit all that is given. A route is its path, or its whole `route_name`."""

    def is_meant(result: Result) -> bool:
        return (
            route in ("", result.route, path_in(result.route))
            and market.upper() in ("", result.market)
            and (not carrier or carrier.upper() in result.carriers)
        )

    shadows.purge(is_meant, now)
    return kept.purge(is_meant, now)


@lru_cache(maxsize=1024)
def route_name(method: str, path: str, operation_id: str) -> str:
    """A marked function takes any method, even one that a partner has made up."""
    return f"{method if method in METHODS else '*'} {path}{operation_id}"


def path_in(route_name: str) -> str:
    return route_name.partition(" ")[2].partition("#")[0]
