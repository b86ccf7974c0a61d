from decimal import ROUND_HALF_UP, Decimal
from typing import NamedTuple

from l2b.policy.terms import Terms

HUNDREDTH = Decimal("0.01")


class Measure(NamedTuple):
    """One window of one dimension, under one rule's terms."""

    requests: int
    paid_orders: int
    terms: Terms

    @property
    def ratio(self) -> Decimal:
        return Decimal(self.requests) / (self.paid_orders + self.terms.base_orders)

    @property
    def allowed_requests(self) -> Decimal:
        return self.terms.limit * (self.paid_orders + self.terms.base_orders)

    @property
    def usage_percent(self) -> Decimal:
        """For showing. Decisions use `reaches`, which does not divide."""
        return self.requests * 100 / self.allowed_requests

    def reaches(self, percent: Decimal) -> bool:
        return self.requests * 100 >= percent * self.allowed_requests


def two_decimals(number: Decimal) -> int | float:
    """A figure as partners see it. It prints without trailing zeros: 83.25, 83.5, 80."""
    rounded = number.quantize(HUNDREDTH, ROUND_HALF_UP)
    whole = int(rounded)
    return whole if whole == rounded else float(rounded)
