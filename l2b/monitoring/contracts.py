"""Each contract's figures, as of the latest evaluation."""

from collections.abc import Callable, Iterator
from decimal import Decimal

from prometheus_client.core import GaugeMetricFamily, Metric

from l2b.models import Carrier
from l2b.models.carriers import CarrierRatio

FIGURES: dict[str, tuple[str, Callable[[CarrierRatio], Decimal | int | None]]] = {
    "looks": ("Looks in the period so far.", lambda ratio: ratio.standing.looks),
    "orders": ("Paid orders in the period so far.", lambda ratio: ratio.standing.orders),
    "ratio": ("Looks for each order, base orders included.", lambda ratio: ratio.standing.ratio),
    "limit": ("The ratio that the airline allows.", lambda ratio: ratio.standing.limit),
    "usage_percent": ("The ratio against the limit.", lambda ratio: ratio.standing.usage_percent),
    "forecast_percent": ("The same at the period's end.", lambda ratio: ratio.forecast.usage_percent),
    "enforced": (
        "Whether searches are shed to stay inside it.",
        lambda ratio: ratio.carrier.contract_mode == Carrier.Mode.ENFORCE,
    ),
    "beyond_control": ("Whether shedding cannot hold it.", lambda ratio: ratio.is_lost),
    "monthly": ("Whether it is measured only at the month's end.", lambda ratio: ratio.carrier.is_monthly),
}


def gauges() -> Iterator[Metric]:
    ratios = list(CarrierRatio.objects.exclude(carrier__contract_limit=None).select_related("carrier"))
    for name, (description, read) in FIGURES.items():
        gauge = GaugeMetricFamily(f"l2b_contract_{name}", description, labels=["carrier"])
        for ratio in ratios:
            gauge.add_metric([ratio.carrier.code], float(read(ratio) or 0))
        yield gauge
    fees = GaugeMetricFamily("l2b_contract_fee", "For the excess so far.", labels=["carrier", "currency"])
    for ratio in ratios:
        if (fee := ratio.standing.fee) is not None:
            fees.add_metric([ratio.carrier.code, ratio.carrier.contract_currency], float(fee))
    yield fees
