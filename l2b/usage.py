"""A client's own figures, for `/v1/usage` and the portal."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import F

from l2b.bookings import allowances
from l2b.models import Dimension
from l2b.policy import two_decimals
from ratelimits.core import clock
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


def _if_any(name: str, amount: int) -> dict[str, int]:
    return {name: amount} if amount else {}


def timestamp(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")
