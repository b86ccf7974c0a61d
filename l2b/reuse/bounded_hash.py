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

    def put(
        self, keys: AccountKeys, items: Mapping[bytes, bytes], now: float, seconds: int, size: int
    ) -> Command:
        return PUT(
            [keys.bounded_hash(self.name), keys.bounded_hash_order(self.name)],
            int(now),
            seconds,
            size,
            *chain.from_iterable(items.items()),
        )


def unwrap(item: bytes | None, now: float) -> bytes | None:
    """An item's value, unless it has expired."""
    return item[EXPIRY_DIGITS:] if item and int(item[:EXPIRY_DIGITS]) >= int(now) else None
