"""A key's token bucket and daily quota, and its account's search allowance."""

import math
import struct
import threading
import time
from collections.abc import Callable, Hashable
from enum import IntEnum
from typing import NamedTuple

from ratelimits.core.clock import SECONDS_PER_DAY
from ratelimits.core.redis import Command, Packed, Script
from ratelimits.core.redis_keys import AccountKeys
from ratelimits.errors import Error, Refusal
from ratelimits.models.plans import Limits, PlanMode

ADMIT = Script.load("ratelimits", "admit")
GIVE_BACK = Script.load("ratelimits", "give_back")

MILLION = 1_000_000
NO_CAP = -1
# An unmetered route's bucket is the plan's, but never smaller than this.
LEAST_UNMETERED_RATE, LEAST_UNMETERED_BURST = 10, 50
MAX_UNPAID_NONCES = 100_000  # of an account's refused calls, and of its uncharged ones, in ten minutes


class Verdict(IntEnum):
    ADMITTED = 0
    RATE_LIMITED = 1
    QUOTA_SPENT = 2
    ALLOWANCE_SPENT = 3
    RECOUNT_BOOKINGS = 4  # the allowance looks spent, but Redis may not have every booking
    REPLAYED = 5  # a signed call's nonce was spent before


class Admission(NamedTuple):
    verdict: int
    wait: int
    level: int  # millionths of a token
    requests_today: int | None  # unknown without Redis
    second: int


class Nonce(NamedTuple):
    """A signed call's. The script that charges the call spends it, at no round trip of its own."""

    digest: str
    seconds: int


class LocalBuckets:
    """Token buckets in this worker's memory."""

    def __init__(self) -> None:
        self._buckets: dict[Hashable, tuple[float, float]] = {}
        self._lock = threading.Lock()

    def take(self, name: Hashable, rate: float, burst: int, now: float, cost: int = 1) -> float:
        """Take `cost` tokens if the bucket has them. Returns what it had."""
        with self._lock:
            tokens, charged_at = self._buckets.get(name, (burst, now))
            tokens = min(burst, tokens + max(0, now - charged_at) * rate)
            if tokens >= cost:
                self._buckets[name] = tokens - cost, now
        return tokens


_while_redis_is_down = LocalBuckets()


class Meter:
    # Workers' clocks differ, so the script reads Redis's unless it is given one.
    clock: Callable[[], float] | None = None

    def __init__(self, keys: AccountKeys, key_id: int, limits: Limits, route: str = "") -> None:
        """With a route, it is that unmetered route's own bucket, and spends no quota."""
        self._bucket = route and f":{route}"
        self._unmetered: dict[str, Meter] = {}
        self.keys = keys
        self.key_id = key_id
        self.limits = limits
        self._rate, self._burst, self._quota = limits.rate_per_second, limits.burst, limits.daily_quota
        self._cap = NO_CAP if limits.searches_per_booking is None else limits.searches_per_booking
        self._charges = [
            [Packed(ADMIT([keys.meters], *self._arguments(self._cap, request, search))) for search in (0, 1)]
            for request in (0, 1)
        ]
        refill_seconds = math.ceil(limits.burst / limits.rate_per_second)
        # RateLimit and RateLimit-Policy follow draft 10 of the IETF's RateLimit header fields.
        self.policy_header = (
            f'"burst";q={limits.burst};w={refill_seconds}, "daily";q={limits.daily_quota};w={SECONDS_PER_DAY}'
        )

    def unmetered(self, route: str) -> "Meter":
        if route not in self._unmetered:
            rate, burst = max(self._rate, LEAST_UNMETERED_RATE), max(self._burst, LEAST_UNMETERED_BURST)
            limits = self.limits._replace(rate_per_second=rate, burst=burst)
            self._unmetered[route] = Meter(self.keys, self.key_id, limits, route)
        return self._unmetered[route]

    def _arguments(self, cap: int, requests: int | str, searches: int) -> Command:
        limits = self.limits
        numbers = struct.pack(
            "<7d",
            limits.rate_per_second,
            limits.burst,
            limits.daily_quota,
            limits.search_window_days,
            limits.search_allowance(bookings=0) or 0,
            cap,
            limits.mode == PlanMode.ENFORCE,
        )
        return self.key_id, numbers, requests, searches, self._bucket

    def charge(
        self, *, request: bool, search: bool, capped: bool = True, nonce: Nonce | None = None
    ) -> Command:
        """The command whose reply is an `Admission`. Charging neither only reads the meters."""
        if capped and nonce is None and self.clock is None:
            return self._charges[request][search]
        return self._command(
            self._arguments(self._cap if capped else NO_CAP, int(request), int(search)), nonce
        )

    def check(self) -> Command:
        """Like charging a request, except that one which would be admitted is not charged."""
        return self._command(self._arguments(self._cap, "check", 0), None)

    def _command(self, arguments: Command, nonce: Nonce | None) -> Command:
        now = round(self.clock() * MILLION) if self.clock else ""
        if nonce is None:
            return ADMIT([self.keys.meters], *arguments, now)
        keys = [self.keys.meters, self.keys.nonce(nonce.digest), self.keys.nonce("unpaid")]
        return ADMIT(keys, *arguments, now, nonce.seconds, MAX_UNPAID_NONCES)

    def give_back(self, admission: Admission) -> Command:
        return GIVE_BACK([self.keys.meters], admission.second // SECONDS_PER_DAY)

    def charge_locally(self, *, request: bool) -> Admission:
        """While Redis is down, each worker keeps a bucket of its own, and nothing else."""
        limits, now = self.limits, (self.clock or time.time)()
        tokens = _while_redis_is_down.take(
            (self.key_id, self._bucket), limits.rate_per_second, limits.burst, now, int(request)
        )
        verdict, wait = Verdict.ADMITTED, 0
        if tokens >= request:
            tokens -= request
        elif limits.mode == PlanMode.ENFORCE:
            verdict, wait = Verdict.RATE_LIMITED, math.ceil((1 - tokens) / limits.rate_per_second)
        return Admission(verdict, wait, int(tokens * MILLION), None, int(now))

    def remaining_header(self, admission: Admission) -> str:
        _, _, level, requests_today, second = admission
        is_full = level >= self._burst * MILLION
        until_more = 0 if is_full else math.ceil((MILLION - level % MILLION) / self._rate / MILLION)
        if requests_today is None:
            return f'"burst";r={level // MILLION};t={until_more}'
        left = self._quota - requests_today if requests_today < self._quota else 0
        until_midnight = SECONDS_PER_DAY - second % SECONDS_PER_DAY
        return f'"burst";r={level // MILLION};t={until_more}, "daily";r={left};t={until_midnight}'

    def refusal(self, admission: Admission) -> Refusal:
        limits = self.limits
        if admission.verdict == Verdict.REPLAYED:
            return replayed()
        if admission.verdict == Verdict.RATE_LIMITED:
            error = Error.API_RATE_LIMITED
            message = (
                f"This key allows {limits.rate_per_second:g} requests a second, in bursts of "
                f"{limits.burst}{' on this route' if self._bucket else ''}. Retry in {admission.wait} s."
            )
        elif admission.verdict == Verdict.QUOTA_SPENT:
            error = Error.API_QUOTA_EXCEEDED
            message = (
                f"This key's {limits.daily_quota} requests for today are spent. Retry after midnight UTC."
            )
        else:
            error = Error.LOOK_TO_BOOK_EXCEEDED
            message = (
                f"The search allowance is spent. Each booking adds {limits.searches_per_booking} searches "
                "at once, and the oldest day drops out at midnight UTC. For more, ask for a higher cap."
            )
        return Refusal(error, message, retry_after=admission.wait)


def replayed() -> Refusal:
    return Refusal(Error.INVALID_SIGNATURE, "This X-Nonce was used before. Sign each attempt with a new one.")
