"""Storing each contract's figures for the month, while the days that they come from are still kept."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta

from l2b.evaluation import looks, outlooks, partners
from l2b.models import Carrier
from l2b.models.contracts import AirlineCount
from l2b.models.reports import ContractMonth, terms_of
from l2b.policy.contracts import Day
from ratelimits.core import clock

# For late counts and bookings. Soon after these, the first day of a long month is no longer on record.
SETTLING_DAYS = 5


def note(now: float) -> None:
    today = looks.today_at(now)
    carriers = list(Carrier.objects.exclude(contract_limit=None))
    reports = list(_reports(carriers, today, now))
    if today.day <= SETTLING_DAYS:
        last_day = today - timedelta(today.day)
        ended = ContractMonth.objects.filter(
            month=last_day.replace(day=1), carrier__in=[carrier.code for carrier in carriers]
        )
        reports += _reports([report.contract for report in ended.defer("parts")], last_day, now)
    unique = ["month", "carrier"]
    ContractMonth.objects.bulk_create(
        reports,
        batch_size=100,
        update_conflicts=True,
        unique_fields=unique,
        update_fields=[each.name for each in ContractMonth._meta.fields if each.name not in ("id", *unique)],
    )


def _reports(carriers: Sequence[Carrier], last_day: date, now: float) -> Iterator[ContractMonth]:
    parts = partners.parts(carriers, last_day)
    # Figures that were entered later are for another period.
    entered = AirlineCount.objects.filter(entered_at__lt=clock.start_of(clock.number_of(last_day) + 1))
    latest = entered.select_related("carrier").order_by("carrier_id", "-pk").distinct("carrier_id")
    counts = {count.carrier.code: count for count in latest}
    for carrier in carriers:
        own, extra = parts[carrier.code], outlooks.correction(carrier, counts.get(carrier.code), last_day)
        own_looks, own_orders = sum(part.looks for part in own), sum(part.orders for part in own)
        standing = outlooks.standing_of(carrier, Day(own_looks + extra.looks, own_orders + extra.orders))
        yield ContractMonth(
            month=last_day.replace(day=1),
            carrier=carrier.code,
            name=carrier.name,
            terms=terms_of(carrier),
            last_day=last_day,
            looks=standing.looks,
            orders=standing.orders,
            extra_looks=standing.looks - own_looks,
            extra_orders=standing.orders - own_orders,
            parts=own,
            noted_at=clock.as_datetime(now),
        )


def shares(report: ContractMonth) -> list[partners.Share]:
    return partners.shares((partners.Part(*part) for part in report.parts), report.contract.contract_limit)
