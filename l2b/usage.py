"""A client's own figures, for `/v1/usage` and the portal."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from typing import Any, NamedTuple

from django.db.models import F

from l2b.bookings import allowances
from l2b.counting import slots
from l2b.evaluation.rules import rulebook
from l2b.models import Dimension
from l2b.models.contracts import Episode
from l2b.policy import two_decimals
from ratelimits.core import clock
from ratelimits.core.redis import request_redis
from ratelimits.limits.readings import Reading
from ratelimits.models import Limits


@dataclass(frozen=True)
class Usage:
    limits: Limits
    reading: Reading
    today: int

    @classmethod
    def of(cls, account_id: int, limits: Limits, now: float) -> "Usage":
        return cls(limits, allowances.read(account_id, limits, now), clock.number_at(now))

    @property
    def window(self) -> range:
        return range(self.today - self.limits.search_window_days + 1, self.today + 1)

    @property
    def granted_searches(self) -> int:
        """The part of the allowance that ops have granted."""
        return self.reading.granted_searches

    @property
    def searches(self) -> dict[str, int | None]:
        bookings = sum(self.reading.bookings[day] for day in self.window)
        used = sum(map(self.reading.searches, self.window))
        allowance = self.limits.search_allowance(bookings)
        if allowance is not None:
            allowance += self.granted_searches
        return {
            "windowDays": self.limits.search_window_days,
            "freePerDay": self.limits.free_searches_per_day,
            "cap": self.limits.searches_per_booking,
            "bookings": bookings,
            "allowance": allowance,
            "used": used,
            "remaining": None if allowance is None else max(0, allowance - used),
        } | _if_any("granted", self.granted_searches)

    def quota(self, key_id: int) -> dict[str, Any]:
        used = self.reading.requests[key_id, self.today]
        return {
            "limit": self.limits.daily_quota,
            "used": used,
            "remaining": max(0, self.limits.daily_quota - used),
            "resetsAt": timestamp(clock.start_of(self.today + 1)),
        }


def dimensions(account_id: int) -> Iterator[dict[str, Any]]:
    """The dimensions that the client can see, worst first."""
    seen = Dimension.objects.seen_by_clients().filter(account=account_id).prefetch_related("terms")
    for dimension in seen.order_by(F("usage_percent").desc(), "carrier", "action"):
        if (measure := dimension.measure) and dimension.window_end:
            yield {
                "carrier": dimension.carrier,
                "action": dimension.action,
                "state": dimension.state,
                "requests": measure.requests,
                "paidOrders": measure.paid_orders,
                "currentL2b": two_decimals(measure.ratio),
                "limit": two_decimals(measure.terms.limit),
                "usagePercent": two_decimals(measure.usage_percent),
                "windowMinutes": measure.terms.window_hours * 60,
                "windowEnd": timestamp(dimension.window_end),
            } | _if_any("grantedOrders", dimension.granted_orders)


class Shedding(StrEnum):
    """Worst first."""

    SHED = "SHED"
    WARNED = "WARNED"
    PAUSED = "PAUSED"  # by an override, or because L2B fails open


class OpenEpisode(NamedTuple):
    """All that a client may know of one. Its share of the searches would give away the seller's room."""

    carrier: str
    state: Shedding
    looks: int
    paid_orders: int
    limit: Decimal
    orders_needed: int
    warned_at: datetime


def open_episodes(account_id: int, now: float) -> list[OpenEpisode]:
    """Worst first."""
    episodes = Episode.objects.open().filter(account=account_id).select_related("carrier__ratio")
    found = [
        OpenEpisode(
            each.carrier.code,
            _shedding_in(each, each.client_id, now),
            each.looks,
            each.paid_orders,
            limit,
            each.orders_needed,
            each.warned_at,
        )
        for each in episodes.annotate(client_id=F("account__client"))
        if (limit := each.carrier.contract_limit)
    ]
    return sorted(found, key=lambda each: ([*Shedding].index(each.state), -each.orders_needed, each.carrier))


def _shedding_in(episode: Episode, client_id: int, now: float) -> Shedding:
    """An override or a fault spares the client at once, but the episode hears of it only when evaluated."""
    carrier = episode.carrier
    fails_open = request_redis.is_down or now - carrier.ratio.shared_for > slots.decision_lifetime()
    if fails_open or not rulebook.current.may_shed(client_id, carrier.code, now):
        return Shedding.PAUSED
    return Shedding.SHED if episode.is_shed else Shedding.WARNED


def shedding(account_id: int, now: float) -> list[dict[str, Any]]:
    return [
        {
            "carrier": episode.carrier,
            "state": episode.state.value,
            "requests": episode.looks,
            "paidOrders": episode.paid_orders,
            "limit": two_decimals(episode.limit),
            "ordersNeeded": episode.orders_needed,
            "startedAt": timestamp(episode.warned_at),
        }
        for episode in open_episodes(account_id, now)
    ]


def _if_any(name: str, amount: int) -> dict[str, int]:
    return {name: amount} if amount else {}


def timestamp(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")
