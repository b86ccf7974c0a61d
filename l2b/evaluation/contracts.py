# ruff: noqa: RUF001
"""Measuring the seller as a whole against each airline's contract, and warning ops."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Count, QuerySet, Sum
from django.urls import NoReverseMatch, reverse

from l2b.models import Booking, Carrier
from l2b.models.carriers import BREACH_PERCENT, LONGEST_CONTRACT_DAYS, WARNING_PERCENT, CarrierRatio
from l2b.models.counts import CarrierDay
from l2b.notices.ops import tell_ops
from l2b.policy import two_decimals
from ratelimits.core import bulk, clock
from ratelimits.models import Environment
from webhooks.events import Text

# A threshold is announced again only after usage has fallen this many points below it.
REARM_POINTS = 5

TITLE = Text(
    "{carrier} has reached {threshold}% of its contracted limit", "{carrier} 已达到合同上限的 {threshold}%"
)
ADVICE = Text(
    "All live clients together made {ratio} requests per order on {carrier} in {days} day(s), against a "
    "limit of {limit}. See which clients cause the excess, before the airline acts.",
    "{days} 天内，全部正式环境客户在 {carrier} 上每笔订单发起 {ratio} 次请求，合同上限为 {limit}。"
    "请在航司采取措施前查看超额来自哪些客户。",
)


class Share(NamedTuple):
    """One client's part in a carrier's totals."""

    client: str
    requests: int
    paid_orders: int
    excess: Decimal  # requests beyond what its own orders earn under the contract
    percent_of_excess: Decimal

    @property
    def ratio(self) -> Decimal | None:
        return Decimal(self.requests) / self.paid_orders if self.paid_orders else None


def shares(carrier: Carrier, now: float) -> list[Share]:
    """Every live client with calls or orders on the carrier, those with most excess first."""
    requests, orders = _totals([carrier], "account__client__code", now)
    limit = carrier.contract_limit
    excess = {
        client: max(Decimal(), requests[client] - limit * orders[client]) if limit else Decimal()
        for client in sorted(requests.keys() | orders.keys())
    }
    total = sum(excess.values()) or 1
    found = [
        Share(client, requests[client], orders[client], own, own * 100 / total)
        for client, own in excess.items()
    ]
    return sorted(found, key=lambda share: (share.excess, share.requests), reverse=True)


def calls_since(first_day: date) -> QuerySet[CarrierDay]:
    return CarrierDay.objects.filter(account__environment=Environment.LIVE, day__gte=first_day)


def first_day_of(carrier: Carrier, now: float) -> int:
    return clock.number_at(now) - carrier.contract_days + 1


@transaction.atomic
def review(now: float) -> None:
    """Bring every carrier's totals up to date, and announce each threshold that is newly reached."""
    CarrierDay.objects.filter(day__lt=clock.date_of(clock.number_at(now) - LONGEST_CONTRACT_DAYS)).delete()
    unmeasured = Carrier.objects.filter(ratio=None).order_by("pk")
    CarrierRatio.objects.bulk_create(
        [CarrierRatio(carrier=each) for each in unmeasured], ignore_conflicts=True
    )
    ratios = list(
        CarrierRatio.objects.select_related("carrier").select_for_update(of=["self"]).order_by("pk")
    )
    for length in {ratio.carrier.contract_days for ratio in ratios}:
        alike = [ratio for ratio in ratios if ratio.carrier.contract_days == length]
        requests, orders = _totals([ratio.carrier for ratio in alike], "carrier", now)
        for ratio in alike:
            ratio.requests, ratio.paid_orders = requests[ratio.carrier.code], orders[ratio.carrier.code]
            _announce(ratio, now)
    columns = "carrier_id", "requests", "paid_orders", "announced_percent"
    rows = [{column: getattr(ratio, column) for column in columns} for ratio in ratios]
    bulk.upsert(CarrierRatio, rows, unique=["carrier_id"], merge="excluded.{0}")


def _totals(carriers: Sequence[Carrier], by: str, now: float) -> tuple[Counter[Any], Counter[Any]]:
    """Requests and paid orders on carriers whose contracts run over the same days."""
    codes, first_day = [carrier.code for carrier in carriers], first_day_of(carriers[0], now)
    calls = calls_since(clock.date_of(first_day)).filter(carrier__in=codes)
    bookings = Booking.objects.counting().filter(
        account__environment=Environment.LIVE, carrier__in=codes, booked_at__gte=clock.start_of(first_day)
    )
    return (
        Counter(dict(calls.values_list(by).annotate(Sum("live")))),
        Counter(dict(bookings.values_list(by).annotate(Count("pk")))),
    )


def _announce(ratio: CarrierRatio, now: float) -> None:
    announced, carrier = ratio.announced_percent, ratio.carrier
    held = (
        percent
        for percent in (BREACH_PERCENT, WARNING_PERCENT)
        if ratio.reaches(percent - REARM_POINTS if percent <= announced else percent)
    )
    threshold = ratio.announced_percent = next(held, 0)
    if threshold > announced and carrier.contract_limit:
        figures = {
            "carrier": carrier.code,
            "threshold": threshold,
            "ratio": two_decimals(ratio.ratio),
            "limit": two_decimals(carrier.contract_limit),
            "days": carrier.contract_days,
        }
        path = ""
        with suppress(NoReverseMatch):  # a host project may have no admin
            path = reverse("admin:l2b_carrierratio_change", args=[carrier.pk])
        key = f"contract:{carrier.code}:{threshold}:{int(now)}"
        tell_ops(key, TITLE.fill(**figures), ADVICE.fill(**figures), path=path, environment=Environment.LIVE)
