"""Measuring the seller as a whole against each airline's contract."""

from django.db import transaction

from l2b.counting import slots
from l2b.evaluation import client_records, looks, outlooks, shedding
from l2b.models import Carrier
from l2b.models.carriers import CarrierRatio
from l2b.models.counts import CarrierDay
from l2b.notices import contracts as notices
from l2b.policy.contracts import Period
from ratelimits.core import bulk, collector
from ratelimits.core.database import take_turn

TURN = "l2b:contracts"
COLUMNS = [field.attname for field in CarrierRatio._meta.fields]


@collector.paused()
@transaction.atomic
def review(now: float) -> None:
    """Bring every carrier's totals up to date, and share the room of each enforced contract."""
    take_turn(TURN)
    CarrierDay.objects.filter(day__lt=looks.first_kept_day(now)).delete()
    CarrierRatio.objects.bulk_create(
        CarrierRatio(carrier=each) for each in Carrier.objects.filter(ratio=None)
    )
    ratios = list(CarrierRatio.objects.select_related("carrier").order_by("pk"))
    periods = looks.periods([ratio.carrier for ratio in ratios], now)
    for ratio in ratios:
        _measure(ratio, periods[ratio.carrier.code])
        # A month starts with no orders, which says nothing yet of a seller whose last week was sound.
        is_early = ratio.carrier.is_monthly and any(day.looks for day in periods[ratio.carrier.code].before)
        notices.announce_thresholds(ratio, is_early, now)
    client_records.settle([ratio.carrier for ratio in ratios if ratio.carrier.contract_limit], now)
    shedding.review(ratios, periods, slots.latest_complete(now), now)
    rows = [{column: getattr(ratio, column) for column in COLUMNS} for ratio in ratios]
    bulk.upsert(CarrierRatio, rows, unique=["carrier_id"], merge="excluded.{0}")


@transaction.atomic
def refresh(carrier: Carrier, now: float) -> None:
    """Store its totals without waiting for an evaluation, which is still what announces and sheds."""
    take_turn(TURN)
    ratio, _ = CarrierRatio.objects.get_or_create(carrier=carrier)
    _measure(ratio, looks.periods([carrier], now)[carrier.code])
    ratio.save()


def _measure(ratio: CarrierRatio, period: Period) -> None:
    standing, forecast = (outlooks.standing_of(ratio.carrier, each) for each in (period, period.forecast()))
    ratio.requests, ratio.paid_orders = standing.looks, standing.orders
    ratio.forecast_requests, ratio.forecast_orders = forecast.looks, forecast.orders
