"""Joining the booking ledger and ops' grants to the meters, which know nothing of either."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC
from functools import partial

from django.db.models import Count
from django.db.models.functions import TruncDate

from l2b.models import Booking
from l2b.models.overrides import Kind, Override
from ratelimits.core import clock
from ratelimits.core.bulk import among
from ratelimits.core.clock import as_datetime
from ratelimits.core.redis import RedisUnavailable, Store, request_redis
from ratelimits.limits import readings
from ratelimits.limits.readings import Reading
from ratelimits.models import Limits


def bookings_per_day(account_ids: Sequence[int], first_day: int) -> dict[int, dict[int, int]]:
    rows = (
        Booking.objects.counting()
        .filter(among("account", account_ids), booked_at__gte=clock.start_of(first_day))
        .values_list("account", TruncDate("booked_at", tzinfo=UTC))
        .annotate(Count("pk"))
    )
    per_day: defaultdict[int, dict[int, int]] = defaultdict(dict)
    for account_id, day, bookings in rows:
        per_day[account_id][clock.number_of(day)] = bookings
    return dict(per_day)


def granted_searches(account_ids: Sequence[int], now: float) -> readings.Grants:
    in_force = Override.objects.in_force(as_datetime(now))
    grants = defaultdict(list)
    for grant in in_force.filter(among("account", account_ids), kind=Kind.GRANT_SEARCHES):
        grants[grant.account_id or 0].append((grant.amount or 0, grant.expires_at.timestamp()))
    return dict(grants)


def recount(store: Store, accounts: Mapping[int, Limits], now: float) -> dict[int, Reading]:
    grants = partial(granted_searches, now=now)
    return readings.restore(store, accounts, clock.number_at(now), bookings_per_day, grants)


def read(account_id: int, limits: Limits, now: float) -> Reading:
    """An account's meters: live or, while Redis is down, as of the last evaluation."""
    try:
        return recount(request_redis, {account_id: limits}, now).get(account_id, Reading())
    except RedisUnavailable:
        first_day = clock.number_at(now) - limits.search_window_days + 1
        return readings.last_recorded(
            account_id, first_day, bookings_per_day, partial(granted_searches, now=now)
        )
