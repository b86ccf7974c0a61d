"""What reuse does to each contract, over that contract's own period."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from django.db.models import Min, Q, Sum

from l2b.models import Carrier
from l2b.models.carriers import CarrierRatio
from l2b.models.reuse import Kind, ReuseDay
from l2b.policy import Action
from l2b.policy.contracts import ContractStanding


class Effect(NamedTuple):
    carrier: Carrier
    without: ContractStanding
    with_reuse: ContractStanding
    since: date | None  # if reuse has figures for only the end of the period

    @property
    def looks(self) -> int:
        return self.without.looks - self.with_reuse.looks

    @property
    def money(self) -> Decimal | None:
        """Only excess looks have a fee, so this is not the price times the looks."""
        before, after = self.without.fee, self.with_reuse.fee
        return None if before is None or after is None else before - after


class ContractSavings:
    def __init__(self, today: date) -> None:
        ratios = CarrierRatio.objects.exclude(carrier__contract_limit=None).select_related("carrier")
        self._today = today
        self._ratios = {each.carrier.code: each for each in ratios if each.carrier.counts(Action.SEARCH)}
        alike = defaultdict(list)
        for code, ratio in self._ratios.items():
            alike[ratio.carrier.first_day(today)].append(code)
        in_period = Q(name__in=[])
        for first_day, codes in alike.items():
            in_period |= Q(name__in=codes, day__gte=first_day)
        days = ReuseDay.objects.filter(in_period, kind=Kind.CARRIER)
        self._rows = list(
            days.values_list("is_observed", "route", "name").annotate(Sum("reused"), Min("day"))
        )

    def effects(self, is_observed: bool, routes: Collection[str] | None = None) -> list[Effect]:
        """Of these routes, or of all. The contracts that are furthest used come first."""
        by_carrier = defaultdict(list)
        for was_observed, route, code, reused, first_day in self._rows:
            if was_observed == is_observed and (routes is None or route in routes):
                by_carrier[code].append((int(reused), first_day))
        effects = []
        for code, parts in by_carrier.items():
            carrier, real = self._ratios[code].carrier, self._ratios[code].standing
            saved, since = sum(reused for reused, _ in parts), min(day for _, day in parts)
            # Observed searches all went live, so they are in the real count. Reused ones are not.
            other = real._replace(looks=max(real.looks - saved, 0) if is_observed else real.looks + saved)
            without, with_reuse = (real, other) if is_observed else (other, real)
            is_partial = since > carrier.first_day(self._today)
            effects.append(Effect(carrier, without, with_reuse, since if is_partial else None))
        return sorted(effects, key=lambda each: (-(each.without.usage_percent or 0), each.carrier.code))


def money_by_currency(effects: Iterable[Effect]) -> list[tuple[str, Decimal]]:
    sums: defaultdict[str, Decimal] = defaultdict(Decimal)
    for effect in effects:
        if effect.money is not None:
            sums[effect.carrier.contract_currency] += effect.money
    return sorted(each for each in sums.items() if each[1] or not any(sums.values()))
