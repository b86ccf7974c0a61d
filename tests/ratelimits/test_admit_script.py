"""The Lua script against a plain model of the same limits."""

import math
from collections import Counter
from fractions import Fraction

import orjson
from hypothesis import given, settings
from hypothesis import strategies as st

from ratelimits.core.redis import background_redis
from ratelimits.core.redis_keys import AccountKeys
from ratelimits.limits.meters import Admission, Meter, Verdict
from ratelimits.limits.readings import RESTORE
from ratelimits.models import Limits

DAY = 86_400
START = 20_900 * DAY - 5
KEYS = AccountKeys(1)


class Model:
    def __init__(self, limits):
        self.limits = limits
        self.now = Fraction(START)
        self.buckets = {}
        self.requests, self.searches, self.bookings = Counter(), Counter(), Counter()

    @property
    def today(self):
        return self.now // DAY

    def charge(self, key, request, search):
        limits, rate = self.limits, Fraction(self.limits.rate_per_second)
        tokens, then = self.buckets.get(key, (limits.burst, self.now))
        tokens = min(limits.burst, tokens + (self.now - then) * rate)
        window = range(self.today - limits.search_window_days + 1, self.today + 1)
        midnight = math.ceil((self.today + 1) * DAY - self.now)

        refusals = []
        if request and self.requests[key, self.today] >= limits.daily_quota:
            refusals.append((Verdict.QUOTA_SPENT, midnight))
        if search and limits.searches_per_booking is not None:
            allowance = sum(
                limits.free_searches_per_day + limits.searches_per_booking * self.bookings[day]
                for day in window
            )
            if sum(self.searches[day] for day in window) >= allowance:
                refusals.append((Verdict.ALLOWANCE_SPENT, midnight))
        if request and tokens < 1:
            refusals.append((Verdict.RATE_LIMITED, math.ceil((1 - tokens) / rate)))

        verdict, wait = Verdict.ADMITTED, 0
        if refusals and limits.mode == "enforce":
            verdict, wait = max(refusals, key=lambda refusal: refusal[1])
        else:
            self.searches[self.today] += search
            if request:
                tokens = max(0, tokens - 1)
                self.buckets[key] = tokens, self.now
                self.requests[key, self.today] += 1
        return Admission(verdict, wait, tokens * 10**6, self.requests[key, self.today], math.floor(self.now))


any_limits = st.builds(
    Limits,
    rate_per_second=st.sampled_from([0.125, 0.5, 1.0, 2.0, 3.0, 100.0]),
    burst=st.integers(1, 6),
    daily_quota=st.integers(1, 12),
    search_window_days=st.integers(1, 3),
    free_searches_per_day=st.integers(1, 3),
    searches_per_booking=st.none() | st.integers(0, 3),
    net_cancellations=st.just(False),
    max_keys=st.just(3),
    mode=st.sampled_from(["enforce", "enforce", "enforce", "observe"]),
)
call = st.tuples(st.just("call"), st.integers(1, 2), st.sampled_from([True, True, False]), st.booleans())
wait = st.tuples(st.just("wait"), st.sampled_from([1, 250, 333, 500, 1000, 5000, DAY * 1000]))
any_events = st.lists(
    st.one_of(call, call, call, wait, st.just(("book",)), st.just(("give back",))), min_size=30, max_size=80
)


@settings(max_examples=150)
@given(any_limits, any_events)
def test_the_script_agrees_with_the_model(limits, events):
    model, searches_in_flight = Model(limits), []
    meters = {key: Meter(KEYS, key, limits) for key in (1, 2)}
    for meter in meters.values():
        meter.clock = lambda: model.now

    def count_bookings():
        bookings = orjson.dumps({f"b:{day}": count for day, count in model.bookings.items()})
        background_redis.run(*RESTORE([KEYS.meters], "{}", bookings, 0, 0, DAY, "[]"))

    background_redis.run("DEL", KEYS.meters)
    count_bookings()
    for event in events:
        match event:
            case "call", key, request, search:
                admission = Admission(
                    *background_redis.run(*meters[key].charge(request=request, search=search))
                )
                assert admission == model.charge(key, request, search)
                if search and admission.verdict == Verdict.ADMITTED:
                    searches_in_flight.append(admission)
            case "wait", milliseconds:
                model.now += Fraction(milliseconds, 1000)
            case ("book",):
                model.bookings[model.today] += 1
                count_bookings()
            case ("give back",) if searches_in_flight:
                admission = searches_in_flight.pop(0)
                model.searches[admission.second // DAY] -= 1
                background_redis.run(*meters[1].give_back(admission))
