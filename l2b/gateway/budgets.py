"""Sharing a worker's sockets and memory, so that no partner can take them from the rest."""

import resource
from collections.abc import Hashable
from contextlib import suppress
from typing import NamedTuple

from l2b.conf import conf
from ratelimits.errors import Error, Refusal

# A holder may have this many times what is still free. So one alone gets three quarters, many can fill
# nearly all, and whoever holds the most is refused first.
SHARE_OF_THE_FREE = 3
RESERVED_FOR_PAYMENTS = 0.05  # of which one holder may have half
FILES_FOR_EVERYTHING_ELSE = 256


class Holder(NamedTuple):
    name: Hashable
    pays: bool  # an account's payments are held apart from its searches, and may use the reserve


class Budget:
    __slots__ = ("_held", "_reserve", "_unit", "free")

    def __init__(self, size: int, unit: str) -> None:
        self.free, self._reserve, self._unit = size, int(size * RESERVED_FOR_PAYMENTS), unit
        self._held: dict[Holder, int] = {}

    def take(self, holder: Holder, amount: int, or_refuse: bool = True) -> None:
        held, free = self._held.get(holder, 0) + amount, self.free - amount
        is_within_share = held <= SHARE_OF_THE_FREE * (free - self._reserve)
        if or_refuse and not (is_within_share or (holder.pays and free >= 0 and held <= self._reserve / 2)):
            message = f"This client has too many {self._unit} in flight. Finish or read some, and retry."
            raise Refusal(Error.API_RATE_LIMITED, message, retry_after=1)
        self._held[holder], self.free = held, free

    def give_back(self, holder: Holder, amount: int) -> None:
        self.free += amount
        if held := self._held.pop(holder, 0) - amount:
            self._held[holder] = held


class Budgets:
    def __init__(self) -> None:
        sockets = _raise_limit_on_files() - FILES_FOR_EVERYTHING_ELSE
        self.calls = Budget(
            min(conf.max_calls_in_flight, max(sockets, FILES_FOR_EVERYTHING_ELSE) // 2), "calls"
        )
        self.bytes = Budget(conf.max_bytes_in_flight, "bytes")


class Place:
    """What one call holds, until `leave`."""

    __slots__ = ("_budgets", "_bytes", "holder")

    def __init__(self, budgets: Budgets, holder: Holder, size: int) -> None:
        budgets.bytes.take(holder, size)
        try:
            budgets.calls.take(holder, 1)
        except Refusal:
            budgets.bytes.give_back(holder, size)
            raise
        self.holder, self._budgets, self._bytes = holder, budgets, size

    def take(self, size: int, *, or_refuse: bool = True) -> None:
        self._budgets.bytes.take(self.holder, size, or_refuse)
        self._bytes += size

    def hold_at_least(self, size: int) -> None:
        self.take(max(0, size - self._bytes), or_refuse=False)

    def leave(self) -> None:
        self._budgets.calls.give_back(self.holder, 1)
        self._budgets.bytes.give_back(self.holder, self._bytes)


def _raise_limit_on_files() -> int:
    """A waiting call holds two sockets, and the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 4 * conf.max_calls_in_flight
    with suppress(ValueError, OSError):
        most = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, most), hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]
