"""Bounded places in Redis for what an account's responses leave behind, so that no partner can fill it."""

from collections.abc import Mapping
from itertools import chain
from typing import NamedTuple

from ratelimits.core.redis import Command, Script
from ratelimits.core.redis_keys import AccountKeys

PUT = Script.load("l2b", "bounded_put")

EXPIRY_DIGITS = 10


class BoundedHash(NamedTuple):
    name: str
    in_bytes: bool = False

    def put(
        self, keys: AccountKeys, items: Mapping[bytes, bytes], now: float, seconds: int, size: int
    ) -> Command:
        return PUT(
            [keys.bounded_hash(self.name), keys.bounded_hash_order(self.name)],
            int(now),
            seconds,
            size,
            int(self.in_bytes),
            *chain.from_iterable(items.items()),
        )

    def get(self, keys: AccountKeys, name: bytes) -> Command:
        return "HGET", keys.bounded_hash(self.name), name


def unwrap(item: bytes | None, now: float) -> bytes | None:
    """The value of what `get` found, unless it has expired."""
    return item[EXPIRY_DIGITS:] if item and int(item[:EXPIRY_DIGITS]) >= int(now) else None
