"""The look-to-book card, and whatever is limiting the client now."""

import time
from dataclasses import replace
from datetime import date, timedelta
from typing import Any

from django.db.models import Q, Sum
from django.utils.translation import gettext_lazy as _

from l2b.bookings import allowances
from l2b.models.reuse import Kind, ReuseDay
from l2b.policy import State
from l2b.usage import Shedding, Usage, open_episodes
from portal import charts
from portal.views import dimensions
from portal.views.base import Page
from ratelimits.core import clock
from ratelimits.core.clock import as_datetime
from ratelimits.core.redis import request_redis
from ratelimits.models import ApiKey
from ratelimits.models.plans import PlanMode

WORST_DIMENSIONS = 5
MOST_ALERTS = 3
NEARLY_SPENT_PERCENT = 80
REUSE_DAYS = 7


def _share(used: int | None, allowed: int | None) -> dict[str, Any]:
    percent = 100 * (used or 0) / allowed if allowed else 0
    tone = "bad" if percent >= 100 else "warn" if percent >= NEARLY_SPENT_PERCENT else ""
    return {"percent": percent, "tone": tone}


class Overview(Page):
    template_name = "portal/overview.html"
    section = "overview"
    title = _("Overview")
    refresh_seconds = 1

    def content(self) -> dict[str, Any]:
        now, limits = time.time(), self.account.limits
        usage = Usage.of(self.account.pk, limits, now)
        worst = list(dimensions.seen_by(self.account)[:WORST_DIMENSIONS])
        episodes = open_episodes(self.account.pk, now)
        keys = ApiKey.objects.filter(account=self.account, revoked_at=None).usable_at(as_datetime(now))
        return {
            "limits": limits,
            "only_observes": limits.mode == PlanMode.OBSERVE,
            "is_behind": request_redis.is_down,
            "until_midnight": clock.start_of(usage.today + 1) - as_datetime(now),
            "card": self._card(usage),
            "reuse": self._reuse(clock.date_of(usage.today)),
            "quotas": [
                quota | {"key": key} | _share(quota["used"], quota["limit"])
                for key in keys.order_by("pk")
                for quota in [usage.quota(key.pk)]
            ],
            "rows": dimensions.as_rows(worst),
            "episodes": episodes if len(episodes) > MOST_ALERTS else [],  # or the alerts say it all
            "shed": [each for each in episodes[:MOST_ALERTS] if each.state == Shedding.SHED],
            "not_shed": [each for each in episodes[:MOST_ALERTS] if each.state != Shedding.SHED],
            "alerts": [
                (dimension, dimensions.consequence(dimension, now))
                for dimension in worst[:MOST_ALERTS]
                if dimension.state != State.NORMAL
            ],
        }

    def _card(self, usage: Usage) -> dict[str, Any]:
        searches, reading, oldest = usage.searches, usage.reading, usage.window[0]
        daily = [reading.searches(day) for day in usage.window]
        return {
            **searches,
            **_share(searches["used"], searches["allowance"]),
            "ratio": round(sum(daily) / searches["bookings"], 1) if searches["bookings"] else None,
            "leaving_searches": reading.searches(oldest),
            "leaving_bookings": reading.bookings[oldest],
            "remaining_tomorrow": self._at_midnight(usage).searches["remaining"],
            "days": [
                bar | {"date": clock.date_of(day), "searches": count, "bookings": reading.bookings[day]}
                for day, count, bar in zip(usage.window, daily, charts.bars(daily), strict=True)
            ],
        }

    def _reuse(self, today: date) -> dict[str, Any] | None:
        """None unless it has searched where reuse is on. What is only observed changes no answer."""
        days = ReuseDay.objects.filter(
            kind=Kind.ACCOUNT,
            name=str(self.account.pk),
            is_observed=False,
            day__gt=today - timedelta(REUSE_DAYS),
        )
        sums = days.aggregate(
            searches=Sum("answers"), count=Sum("reused"), today=Sum("reused", filter=Q(day=today), default=0)
        )
        if not sums["searches"]:
            return None
        return sums | {"days": REUSE_DAYS, "percent": round(100 * sums["count"] / sums["searches"], 1)}

    def _at_midnight(self, usage: Usage) -> Usage:
        """Without the oldest day, and without the grants that will have expired."""
        tomorrow, reading = usage.today + 1, usage.reading
        if usage.granted_searches:
            lasting = allowances.granted_searches([self.account.pk], clock.start_of(tomorrow).timestamp())
            granted = sum(amount for amount, _expiry in lasting.get(self.account.pk, ()))
            reading = replace(reading, granted_searches=granted)
        return replace(usage, reading=reading, today=tomorrow)
