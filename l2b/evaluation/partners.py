"""Each client's part in a carrier's totals."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from django.db.models import Count, F, Q, Sum

from l2b.evaluation import looks
from l2b.models import Carrier
from l2b.policy import Action
from l2b.policy.contracts import ContractStanding
from ratelimits.core import clock
from ratelimits.models import Account, Environment

REFUSED = Sum(F("degraded") + F("rejected"), filter=Q(action=Action.SEARCH), default=0)


class Part(NamedTuple):
    client: str
    looks: int
    orders: int
    refused: int  # searches, whether the contract shed them or a rule did


class Share(NamedTuple):
    client: str
    standing: ContractStanding  # on its own orders, since the base orders are nobody's
    refused: int
    excess: Decimal  # looks beyond what its own orders earn
    percent_of_looks: float
    percent_of_orders: float
    percent_of_excess: float


def parts(carriers: Sequence[Carrier], last_day: date) -> dict[str, list[Part]]:
    """By carrier, every live client with calls or orders in the period that runs to this day."""
    if not carriers:
        return {}
    starting = defaultdict(list)
    for carrier in carriers:
        starting[carrier.first_day(last_day)].append(carrier.code)
    called = booked = Q()
    for first_day, codes in starting.items():
        called |= Q(carrier__in=codes, day__gte=first_day)
        booked |= Q(carrier__in=codes, booked_at__gte=clock.start_of(clock.number_of(first_day)))
    end = clock.start_of(clock.number_of(last_day) + 1)
    calls = looks.counted(carriers, min(starting)).filter(called, day__lte=last_day)
    orders = looks.paid(carriers, min(starting)).filter(booked, booked_at__lt=end)

    figures: defaultdict[tuple[str, int], list[int]] = defaultdict(lambda: [0, 0, 0])
    for code, pk, counted, refused in calls.values_list("carrier", "account").annotate(
        looks=looks.LOOKS, refused=REFUSED
    ):
        figures[code, pk] = [int(counted), 0, int(refused)]
    for code, pk, paid in orders.values_list("carrier", "account").annotate(Count("pk")):
        figures[code, pk][1] = paid
    names = client_codes()
    found: dict[str, list[Part]] = {carrier.code: [] for carrier in carriers}
    for (code, pk), own in figures.items():
        found[code].append(Part(names[pk], *own))
    return found


def client_codes() -> dict[int, str]:
    """By live account. Joined to a carrier's days instead, they would be read once for each day."""
    return dict(Account.objects.filter(environment=Environment.LIVE).values_list("pk", "client__code"))


def shares(parts: Iterable[Part], limit: Decimal | None) -> list[Share]:
    """Those with most excess first, and then those with most looks."""
    excess = {
        part: max(part.looks - limit * part.orders, Decimal()) if limit else Decimal() for part in parts
    }
    all_looks, all_orders = sum(part.looks for part in excess), sum(part.orders for part in excess)
    all_excess = float(sum(excess.values()))
    return [
        Share(
            part.client,
            ContractStanding(part.looks, part.orders, limit),
            part.refused,
            excess[part],
            part.looks * 100 / (all_looks or 1),
            part.orders * 100 / (all_orders or 1),
            float(excess[part]) * 100 / (all_excess or 1),
        )
        for part in sorted(excess, key=lambda part: (-excess[part], -part.looks, part.client))
    ]
