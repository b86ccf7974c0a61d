"""What evaluations tell the gate of how fast each route's prices move."""

from datetime import date
from functools import lru_cache

import msgspec

from l2b.conf import conf
from l2b.policy import lifetimes
from l2b.policy.lifetimes import POOLED, Lifetime, Model, Pace, Terms
from ratelimits.core import clock, redis_keys
from ratelimits.core.redis import Command

KEPT_SECONDS = 7 * 24 * 3600


def publish(route: str, model: Model) -> list[Command]:
    key, draft = redis_keys.reuse(f"paces:{route}"), redis_keys.reuse("paces-draft")
    known = (market for market, own in model.markets.items() if own.exposure and market != POOLED)
    rates = (each for market in known for each in (f"@{market}", model.rate_of(market)))
    return [
        ("DEL", draft),
        ("HSET", draft, "", msgspec.json.encode(model.pace), *rates),
        ("EXPIRE", draft, KEPT_SECONDS),
        ("RENAME", draft, key),
    ]


@lru_cache(maxsize=16_384)
def _lifetime(terms: Terms, pace: bytes | None, rate: bytes | None, band: int, interval: int) -> Lifetime:
    parsed = msgspec.json.decode(pace, type=Pace) if pace else None
    return lifetimes.lifetime(terms, parsed, float(rate) if rate else None, band, interval)


def lifetime(terms: Terms, pace: bytes | None, market_rate: bytes | None, band: int) -> Lifetime:
    """From what was published."""
    return _lifetime(terms, pace, market_rate, band, conf.evaluation_seconds)


def band_of(departure: str, now: float) -> int:
    return _band(departure, clock.number_at(now))


@lru_cache(maxsize=4096)
def _band(departure: str, today: int) -> int:
    try:
        day = date.fromisoformat(departure.replace("-", "").replace("/", "")[:8])
    except ValueError:
        return lifetimes.band_of(None)
    return lifetimes.band_of(clock.number_of(day) - today)
