"""How long a search's result may be reused, and learning that from the prices that refreshes show.

A price changes at random, at some rate. Each reuse risks about rate * age, and a result is refreshed once
its risks add up to a budget. So popular and fast-moving searches refresh sooner, whatever the traffic.
"""

import heapq
import math
import statistics
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

BANDS = (2, 7, 21, 60)  # the last of each, in days to departure
UNKNOWN_BAND = len(BANDS) + 1
MOST_MARKETS, POOLED = 5000, ""

AIM = 0.85  # of the stale share that is allowed, as the estimate of it is not exact
NEGLIGIBLE = 0.05  # of that share. A risk so small is taken however popular the search
# Evidence is weighed in changes, not in time, so that this holds for a trial of seconds as for a year.
MARKET_PRIOR, BAND_PRIOR, SURGE_PRIOR = 1, 5, 3
MARKET_MEMORY, BAND_MEMORY, SURGE_HALF_LIFE = 40, 400, 10
SURPRISE = 3  # deviations, after which a market's past is doubted
FADING = 0.998  # at each evaluation, so that markets which have gone quiet make way
MOST_BUDGET = 10_000  # stale answers from one result
STEADYING_ANSWERS = 50  # fewer move the budget less


class Terms(NamedTuple):
    """A route's settings."""

    longest: float
    stale_share: float
    learns: bool

    @property
    def remembered(self) -> float:
        """How long a result is kept. Once it is too old to serve, its price can still be compared."""
        return self.longest * (2 if self.learns else 1)

    def cautious(self, evaluation_seconds: float) -> float:
        """The lifetime before any evidence: as if a price lasted `longest`, but soon tried."""
        return min(self.stale_share * self.longest, evaluation_seconds)


class Lifetime(NamedTuple):
    longest: float
    rate: float = 0  # of changes, a second
    budget: float = 0
    negligible: float = 0

    def allows(self, age: float, ages: float) -> bool:
        """`ages` is the sum over all of a result's reuses, this one included."""
        return age <= self.longest and (self.rate * ages <= self.budget or self.rate * age <= self.negligible)

    @property
    def at_most(self) -> float:
        """For a search that is repeated once."""
        return min(self.longest, max(self.budget, self.negligible) / self.rate) if self.rate else self.longest

    def risk(self, age: float) -> float:
        return -math.expm1(-self.rate * age)

    def evidence(self, age: float, ages: float, has_changed: bool) -> tuple[float, float, float]:
        """What a refresh adds to `Seen`. A price that changed lasted an unknown part of the time."""
        lasted, expected = age, self.rate * age
        if has_changed:
            lasted *= 0.5 if expected < 0.001 else 1 / expected - 1 / math.expm1(min(expected, 700))
        return has_changed, lasted, age <= self.longest and not self.allows(age, ages)


class Pace(NamedTuple):
    """All that a worker needs of a route's model, but for each market's rate."""

    budget: float
    typical_rate: float
    factors: tuple[float, ...]  # by band

    def lifetime(self, terms: Terms, market_rate: float | None, band: int) -> Lifetime:
        rate = (market_rate or self.typical_rate) * self.factors[band]
        budget = self.budget if terms.stale_share else 0
        return Lifetime(terms.longest, rate, budget, NEGLIGIBLE * terms.stale_share)


def lifetime(
    terms: Terms, pace: Pace | None, market_rate: float | None, band: int, evaluation_seconds: float
) -> Lifetime:
    if not terms.learns:
        return Lifetime(terms.longest)
    if pace is None:
        return Lifetime(terms.cautious(evaluation_seconds))
    return pace.lifetime(terms, market_rate, band)


def band_of(days_to_departure: int | None) -> int:
    return UNKNOWN_BAND if days_to_departure is None else bisect_left(BANDS, days_to_departure)


class Seen(NamedTuple):
    """In one market and band, since the last evaluation."""

    answers: float = 0
    risk: float = 0
    changes: float = 0
    exposure: float = 0
    cut_short: float = 0  # refreshes that the budget asked for


@dataclass(slots=True)
class Evidence:
    changes: float = 0
    exposure: float = 0  # in seconds or, for a factor, the changes that were expected without it

    def add(self, changes: float, exposure: float, kept: float = 1) -> None:
        self.changes, self.exposure = self.changes * kept + changes, self.exposure * kept + exposure

    def keep(self, most_changes: float) -> None:
        self.add(0, 0, min(most_changes / max(self.changes, 1), 1))

    def rate(self, prior_changes: float, prior_rate: float = 1) -> float:
        return (self.changes + prior_changes) / (self.exposure + prior_changes / prior_rate)


@dataclass(slots=True)
class Market(Evidence):
    answers: float = 0
    lately: Evidence = field(default_factory=Evidence)


@dataclass(slots=True)
class Model:
    """A rate is its market's, times its band's factor, times the route's surge, as in a sale."""

    typical_rate: float
    budget: float
    markets: dict[str, Market] = field(default_factory=dict)
    bands: list[Evidence] = field(default_factory=lambda: [Evidence() for _ in range(UNKNOWN_BAND + 1)])
    lately: Evidence = field(default_factory=Evidence)

    @classmethod
    def cautious(cls, terms: Terms, evaluation_seconds: float) -> "Model":
        lifetime = terms.cautious(evaluation_seconds)
        return cls(terms.stale_share / lifetime if lifetime else 1 / terms.longest, terms.stale_share)

    @property
    def has_evidence(self) -> bool:
        return self.lately.exposure > 0

    @property
    def surge(self) -> float:
        return self.lately.rate(SURGE_PRIOR)

    @property
    def pace(self) -> Pace:
        factors = tuple(band.rate(BAND_PRIOR) * self.surge for band in self.bands)
        return Pace(self.budget, self.rate_of(POOLED), factors)

    def rate_of(self, market: str) -> float:
        own = self.markets.get(market)
        return own.rate(MARKET_PRIOR, self.typical_rate) if own else self.typical_rate

    def learn(self, seen: Mapping[tuple[str, int], Seen], terms: Terms) -> None:
        self._track_the_busiest(seen)
        before, factors = self.surge, [band.rate(BAND_PRIOR) for band in self.bands]
        cells = [
            (market if market in self.markets else POOLED, band, each)
            for (market, band), each in seen.items()
            if each.exposure
        ]
        rates = {market: self.rate_of(market) for market, _, _ in cells}
        changes = sum(each.changes for _, _, each in cells)
        expected = sum(each.exposure * rates[market] * factors[band] for market, band, each in cells)
        self.lately.add(changes, expected, math.exp2(-max(changes, expected * before) / SURGE_HALF_LIFE))

        surge, by_market = self.surge, {market: Evidence() for market in rates}
        for market, band, each in cells:
            by_market[market].add(each.changes, each.exposure * factors[band] * surge)
            self.bands[band].add(each.changes, each.exposure * rates[market] * surge)
        for band_evidence in self.bands:
            band_evidence.keep(BAND_MEMORY)
        for market, new in by_market.items():
            _learn_of(self.markets.setdefault(market, Market()), new, rates[market])
        if known := [self.rate_of(market) for market, own in self.markets.items() if own.exposure]:
            self.typical_rate = statistics.fmean(known)
        self._steer(Seen(*map(sum, zip(*seen.values(), strict=True))), terms, surge / before)

    def _track_the_busiest(self, seen: Mapping[tuple[str, int], Seen]) -> None:
        for own in self.markets.values():
            own.answers *= FADING
        for (market, _), each in seen.items():
            self.markets.setdefault(market, Market()).answers += each.answers
        named = self.markets.keys() - {POOLED}
        for market in heapq.nsmallest(
            len(named) - MOST_MARKETS, named, key=lambda each: self.markets[each].answers
        ):
            del self.markets[market]

    def _steer(self, total: Seen, terms: Terms, quickening: float) -> None:
        """Towards the budget at which the risks come to the stale share that is aimed at."""
        if total.answers and terms.stale_share and self.has_evidence:
            error = max(1 - total.risk / total.answers / (AIM * terms.stale_share), -3)
            # A budget that held nothing back would grow without end, and be far too large in a sale.
            if error < 0 or total.cut_short:
                self.budget *= math.exp(error * total.answers / (total.answers + STEADYING_ANSWERS))
        self.budget = min(max(self.budget / quickening, NEGLIGIBLE * terms.stale_share), MOST_BUDGET)


def _learn_of(market: Market, new: Evidence, rate: float) -> None:
    expected = new.exposure * rate
    market.lately.add(new.changes, expected, math.exp2(-max(new.changes, expected) / SURGE_HALF_LIFE))
    if market.lately.changes - market.lately.exposure > SURPRISE * math.sqrt(market.lately.exposure + 0.5):
        market.add(0, 0, kept=0.25)  # a sale of its own
    market.add(new.changes, new.exposure)
    market.keep(MARKET_MEMORY)
