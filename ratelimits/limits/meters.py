"""A key's token bucket and daily quota, and its account's search allowance."""

import math
import struct
import threading
import time
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from ratelimits.core.clock import SECONDS_PER_DAY
from ratelimits.errors import Error, Refusal
from ratelimits.models.plans import Limits, PlanMode
from ratelimits.core.redis_keys import AccountKeys
from ratelimits.core.redis import Command
from ratelimits.core.redis import Packed
from ratelimits.core.redis import Script

ADMIT = Script.load("ratelimits", "admit")
GIVE_BACK = Script.load("ratelimits", "give_back")

MILLION = 1_000_000
NO_CAP = -1


class Verdict(IntEnum):
    ADMITTED = 0
    RATE_LIMITED = 1
    QUOTA_SPENT = 2
    ALLOWANCE_SPENT = 3
    RECOUNT_BOOKINGS = 4  # the allowance looks spent, but Redis may not have every booking


class Admission(NamedTuple):
    verdict: int
    wait: int
    level: int  # millionths of a token
    requests_today: int | None  # unknown without Redis
    second: int


class LocalBuckets:
    """Token buckets in this worker's memory, one for each key."""

    def __init__(self) -> None:
        self._buckets: dict[int, tuple[float, float]] = {}
        self._lock = threading.Lock()

    def take(self, key_id: int, rate: float, burst: int, now: float, cost: int = 1) -> float:
        """Take `cost` tokens if the bucket has them. Returns what it had."""
        with self._lock:
            tokens, charged_at = self._buckets.get(key_id, (burst, now))
            tokens = min(burst, tokens + max(0, now - charged_at) * rate)
            if tokens >= cost:
                self._buckets[key_id] = tokens - cost, now
        return tokens


_while_redis_is_down = LocalBuckets()


class Meter:
    # Workers' clocks differ, so the script reads Redis's unless it is given one.
    clock: Callable[[], float] | None = None

    def __init__(self, keys: AccountKeys, key_id: int, limits: Limits) -> None:
        self.keys = keys
        self.key_id = key_id
        self.limits = limits
        self._rate, self._burst, self._quota = limits.rate_per_second, limits.burst, limits.daily_quota
        self._cap = NO_CAP if limits.searches_per_booking is None else limits.searches_per_booking
        self._charges = [
            [Packed(self._command(self._cap, request, search)) for search in (0, 1)] for request in (0, 1)
        ]
        refill_seconds = math.ceil(limits.burst / limits.rate_per_second)
        # RateLimit and RateLimit-Policy follow draft 10 of the IETF's RateLimit header fields.
        self.policy_header = (
            f'"burst";q={limits.burst};w={refill_seconds}, "daily";q={limits.daily_quota};w={SECONDS_PER_DAY}'
        )

    def _command(self, cap: int, requests: int | str, searches: int) -> Command:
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
        return ADMIT([self.keys.meters], self.key_id, numbers, requests, searches)

    def charge(self, *, request: bool, search: bool, capped: bool = True) -> Command:
        """The command whose reply is an `Admission`. Charging neither only reads the meters."""
        command = (
            self._charges[request][search] if capped else self._command(NO_CAP, int(request), int(search))
        )
        return command if self.clock is None else (*command, round(self.clock() * MILLION))

    def check(self) -> Command:
        """Like charging a request, except that one which would be admitted is not charged."""
        command = self._command(self._cap, "check", 0)
        return command if self.clock is None else (*command, round(self.clock() * MILLION))

    def give_back(self, admission: Admission) -> Command:
        return GIVE_BACK([self.keys.meters], admission.second // SECONDS_PER_DAY)

    def charge_locally(self, *, request: bool) -> Admission:
        """While Redis is down, each worker keeps a bucket of its own, and nothing else."""
        limits, now = self.limits, (self.clock or time.time)()
        tokens = _while_redis_is_down.take(
            self.key_id, limits.rate_per_second, limits.burst, now, int(request)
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
        if admission.verdict == Verdict.RATE_LIMITED:
            error = Error.API_RATE_LIMITED
            message = (
                f"This key allows {limits.rate_per_second:g} requests a second, in bursts of "
                f"{limits.burst}. Retry in {admission.wait} s."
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
