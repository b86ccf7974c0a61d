"""N and D for many dimensions at once."""

from collections import Counter
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

from django.db.models import Count, Sum

from l2b.evaluation.records import Record
from l2b.models import Booking, SlotCount
from ratelimits.core.bulk import among


def totals(hours: Mapping[Record, int], end: datetime) -> dict[int, tuple[int, int]]:
    """By id, each dimension's requests and paid orders in its own number of hours up to `end`."""
    found = {}
    for length in set(hours.values()):
        dimensions = [dimension for dimension, own in hours.items() if own == length]
        start = end - timedelta(hours=length)
        requests, orders = _requests(dimensions, start, end), _paid_orders(dimensions, start, end)
        for dimension in dimensions:
            found[dimension.pk] = requests[dimension.pk], orders[dimension.account_id, dimension.carrier]
    return found


def _requests(dimensions: Collection[Record], start: datetime, end: datetime) -> Counter[int]:
    counts = SlotCount.objects.filter(
        among("dimension", (dimension.pk for dimension in dimensions)), slot__gt=start, slot__lte=end
    )
    return Counter(dict(counts.values_list("dimension").annotate(Sum("live"))))


def _paid_orders(dimensions: Collection[Record], start: datetime, end: datetime) -> Counter[tuple[int, str]]:
    bookings = Booking.objects.counting().filter(
        among("account", {dimension.account_id for dimension in dimensions}),
        booked_at__gt=start,
        booked_at__lte=end,
    )
    rows = bookings.values_list("account", "carrier").annotate(Count("pk"))
    return Counter({(account_id, carrier): orders for account_id, carrier, orders in rows})
