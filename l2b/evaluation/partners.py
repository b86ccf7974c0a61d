"""Each client's part in a carrier's totals."""

from collections import Counter
from decimal import Decimal
from typing import NamedTuple

from django.db.models import Count

from l2b.evaluation import looks
from l2b.models import Carrier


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
    first_day, client_code = carrier.first_day(looks.today_at(now)), "account__client__code"
    requests = Counter(
        dict(looks.counted([carrier], first_day).values_list(client_code).annotate(looks=looks.LOOKS))
    )
    orders = Counter(dict(looks.paid([carrier], first_day).values_list(client_code).annotate(Count("pk"))))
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
