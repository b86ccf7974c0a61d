"""Looks and orders as each airline counts them: of live clients, and by UTC day."""

import calendar
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from operator import add
from typing import Any

from django.db.models import Count, F, Q, QuerySet, Sum
from django.db.models.functions import TruncDate

from l2b.models import Booking, Carrier
from l2b.models.contracts import AirlineCount
from l2b.models.counts import CarrierDay
from l2b.policy.contracts import DAY, WEEK, Day, Period
from ratelimits.core import clock
from ratelimits.models import Environment

LOOKS = Sum(F("live") + F("timed_out"))

KEPT_DAYS = 37  # so that a whole month is still there in the first days of the next
NOTHING = Day()

Days = Mapping[date, Day]


def today_at(now: float) -> date:
    return clock.date_of(clock.number_at(now))


def first_kept_day(now: float) -> date:
    return today_at(now) - timedelta(KEPT_DAYS - 1)


def start_of(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def looks_where(**conditions: Any) -> Sum:
    return Sum(F("live") + F("timed_out"), filter=Q(**conditions), default=0)


def calls_since(first_day: date) -> QuerySet[CarrierDay]:
    return CarrierDay.objects.filter(account__environment=Environment.LIVE, day__gte=first_day)


def counted(carriers: Iterable[Carrier], first_day: date) -> QuerySet[CarrierDay]:
    """The calls that their contracts count."""
    alike = defaultdict(list)
    for carrier in carriers:
        alike[tuple(sorted(carrier.contract_actions))].append(carrier.code)
    which = Q(pk__in=[])
    for actions, codes in alike.items():
        which |= Q(carrier__in=codes, action__in=actions) if actions else Q(carrier__in=codes)
    return calls_since(first_day).filter(which)


def paid(carriers: Iterable[Carrier], first_day: date) -> QuerySet[Booking]:
    """No airline counts a cancelled order, whatever a client's plan says."""
    return Booking.objects.filter(
        account__environment=Environment.LIVE,
        carrier__in=[carrier.code for carrier in carriers],
        booked_at__gte=start_of(first_day),
        cancelled_at=None,
        voided_at=None,
    )


def by_day(carriers: Sequence[Carrier], first_day: date) -> dict[str, dict[date, Day]]:
    """L2B's own count."""
    days: dict[str, dict[date, Day]] = {carrier.code: {} for carrier in carriers}
    for code, day, looks in counted(carriers, first_day).values_list("carrier", "day").annotate(looks=LOOKS):
        days[code][day] = Day(int(looks))
    orders = paid(carriers, first_day).values_list("carrier", TruncDate("booked_at", tzinfo=UTC))
    for code, day, count in orders.annotate(Count("pk")):
        days[code][day] = days[code].get(day, Day())._replace(orders=count)
    return days


def corrected(days: Days, count: AirlineCount | None) -> Days:
    """What the airline counted beyond L2B is spread over the days it was for, and leaves with them."""
    if count is None:
        return days
    extras = {count.first_day + timedelta(later): extra for later, extra in enumerate(count.extra_by_day)}
    return {**days, **{day: Day(*map(add, days.get(day, NOTHING), extra)) for day, extra in extras.items()}}


def latest_counts(carriers: Iterable[Carrier]) -> dict[int, AirlineCount]:
    counts = (
        AirlineCount.objects.filter(carrier__in=carriers).order_by("carrier_id", "-pk").distinct("carrier_id")
    )
    return {count.carrier_id: count for count in counts}


def periods(carriers: Sequence[Carrier], now: float) -> dict[str, Period]:
    """Each carrier's period so far, with the airline's own figures counted in."""
    today = today_at(now)
    first_day = min([today - timedelta(WEEK - 1), *(carrier.first_day(today) for carrier in carriers)])
    days, counts = by_day(carriers, first_day), latest_counts(carriers)
    return {
        each.code: period_of(each, corrected(days[each.code], counts.get(each.pk)), now) for each in carriers
    }


def period_of(carrier: Carrier, days: Days, now: float) -> Period:
    today = last_day = today_at(now)
    first_day = carrier.first_day(today)
    if carrier.is_monthly:
        last_day = today.replace(day=calendar.monthrange(today.year, today.month)[1])
    return Period(
        float(carrier.contract_limit or 0),
        carrier.contract_base_orders,
        [days.get(day, NOTHING) for day in dates(first_day, today)],
        carrier.is_monthly,
        (clock.number_of(last_day) + 1) * DAY - now,
        [days.get(day, NOTHING) for day in dates(today - timedelta(WEEK - 1), first_day - timedelta(1))],
    )


def enter(count: AirlineCount) -> AirlineCount:
    """Save the airline's figures, with how far they are from L2B's."""
    carrier = count.carrier
    now = count.entered_at.timestamp()
    count.first_day = carrier.first_day(today_at(now))
    own = period_of(carrier, by_day([carrier], count.first_day)[carrier.code], now)
    count.extra_looks = count.looks - round(own.looks)
    count.extra_orders = 0 if count.orders is None else count.orders - round(own.orders)
    looks, orders = zip(*own.days, strict=True)
    count.extra_by_day = list(
        zip(_spread(count.extra_looks, looks), _spread(count.extra_orders, orders), strict=True)
    )
    count.save()
    return count


def _spread(extra: int, own: Sequence[float]) -> list[float]:
    """What L2B missed may be from any day. What it overcounted can only be from the days that it counted."""
    weights = own if extra < 0 else [1] * len(own)
    return [extra * weight / sum(weights) for weight in weights]


def dates(first: date, last: date) -> list[date]:
    return [first + timedelta(later) for later in range((last - first).days + 1)]
