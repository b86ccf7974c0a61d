"""The figures of the Savings pages. Real and observed ones are never summed."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from django.apps import apps
from django.db.models import QuerySet, Sum

from l2b.admin.console.contract_savings import ContractSavings, Effect, money_by_currency
from l2b.evaluation import looks
from l2b.evaluation.reuse import MARKETS_KEPT_DAYS
from l2b.models.audit import AuditEntry
from l2b.models.reuse import Kind, ReuseDay, ReusedRoute
from l2b.models.route_settings import RouteSettings
from l2b.policy.lifetimes import BANDS, POOLED, UNKNOWN_BAND

if TYPE_CHECKING:
    from l2b.gateway.models import Route
    from l2b.gateway.reusing import SearchRoutes

Reuse = RouteSettings.Reuse

SUMS = [Sum("answers"), Sum("reused"), Sum("ages"), Sum("stale")]
DATED_BANDS = [
    *(f"{before + 1} to {last} days" for before, last in pairwise((-1, *BANDS))),
    f"Over {BANDS[-1]} days",
]
OBSTACLES = {
    "failed": "the search failed",
    "unfinished": "the reply only started a search, to be polled for",
    "unreadable": "the reply was cut off, too large or unreadable",
    "carriers skipped": "a blocked carrier was left out of it",
    "Set-Cookie": "the upstream set a cookie",
    "no-store": "the upstream sent Cache-Control: no-store",
    "Vary": "the upstream's Vary makes every request different",
    "no room": "the store had no room, or was purged during the call",
}


class Figures(NamedTuple):
    name: str = ""
    answers: int = 0
    reused: int = 0
    ages: float = 0
    stale: float = 0

    @classmethod
    def of(cls, name: str, answers: Decimal, reused: Decimal, ages: float, stale: float) -> "Figures":
        return cls(name, int(answers), int(reused), ages, stale)

    @property
    def saved_percent(self) -> float:
        return 100 * self.reused / max(self.answers, 1)

    @property
    def stale_percent(self) -> float:
        return 100 * self.stale / max(self.answers, 1)

    @property
    def mean_age(self) -> float | None:
        return self.ages / self.reused if self.reused else None


@dataclass
class RouteSavings:
    """One route's real figures, or its observed ones."""

    savings: "Savings"
    stored: ReusedRoute
    is_observed: bool

    @cached_property
    def route(self) -> "Route | None":
        """None for a marked view."""
        return self.savings.gateway.named(self.stored.name) if self.savings.gateway else None

    @property
    def title(self) -> str:
        return str(self.route) if self.route and self.route.when else self.stored.name

    @property
    def mode(self) -> str:
        """A route's own setting, since what is stored lags by an evaluation."""
        if self.route:
            return Reuse.OFF if self.route.single_use else self.route.reuse
        return Reuse.OBSERVE if self.stored.is_observed else Reuse.ON

    @property
    def has_price(self) -> bool:
        return bool(self.route.price) if self.route else self.stored.has_price

    @property
    def knows_staleness(self) -> bool:
        """Until two prices have been compared, none stale would be no finding."""
        return self.stored.has_price and (self.total.stale > 0 or self.stored.model.has_evidence)

    @cached_property
    def priced_at(self) -> datetime | None:
        """If it got its price during the period. Its earlier answers all count as fresh."""
        if not self.route:
            return None
        start = looks.start_of(self.savings.today - timedelta(self.savings.days - 1))
        changes = AuditEntry.objects.filter(model=self.route._meta.label_lower, row_id=str(self.route.pk))
        pricing = changes.filter(at__gt=start, old__price="").exclude(old__contains={"reuse": "off"})
        return pricing.order_by("pk").values_list("at", flat=True).last()

    @property
    def total(self) -> Figures:
        return self.savings.totals.get((self.stored.name, self.is_observed), Figures())

    @cached_property
    def obstacles(self) -> list[tuple[str, int, float]]:
        """Why results were not kept, how many, and their percentage of all searches."""
        return [
            (OBSTACLES.get(name, name), int(answers), 100 * int(answers) / max(self.total.answers, 1))
            for name, answers, *_ in self._summed(Kind.OBSTACLE).order_by("-answers__sum")
        ]

    @cached_property
    def effects(self) -> list[Effect]:
        return self.savings.contracts.effects(self.is_observed, [self.stored.name])

    @property
    def money(self) -> list[tuple[str, Decimal]]:
        return money_by_currency(self.effects)

    @cached_property
    def bands(self) -> dict[int, str]:
        """Those that the route's searches fall in."""
        seen = {band for band, each in enumerate(self.stored.model.bands) if each.exposure}
        if not (self.stored.has_price and seen - {UNKNOWN_BAND}):
            return {UNKNOWN_BAND: "Any date"}
        return dict(enumerate(DATED_BANDS)) | ({UNKNOWN_BAND: "No date"} if UNKNOWN_BAND in seen else {})

    def lifetimes(self, market: str = POOLED) -> list[float]:
        return [self.stored.lifetime(market, band).at_most for band in self.bands]

    @property
    def usual_lifetimes(self) -> list[tuple[str, float]]:
        return list(zip(self.bands.values(), self.lifetimes(), strict=True))

    def ranked(self, kind: Kind, containing: str = "") -> Any:
        """The arguments of `Figures.of`, still to be paged through in SQL."""
        rows = self._summed(kind).filter(name__icontains=containing) if containing else self._summed(kind)
        return rows.order_by("-reused__sum", "-answers__sum", "name")

    def _summed(self, kind: Kind) -> Any:
        days = self.savings.days_of(kind).filter(route=self.stored.name, is_observed=self.is_observed)
        return days.values_list("name").annotate(*SUMS)


class Group(NamedTuple):
    """All that is real, or all that is still only observed."""

    is_observed: bool
    routes: Sequence[RouteSavings]
    effects: list[Effect]

    @property
    def total(self) -> Figures:
        totals = [each.total for each in self.routes]
        return Figures("", sum(each.answers for each in totals), sum(each.reused for each in totals))

    @property
    def money(self) -> list[tuple[str, Decimal]]:
        return money_by_currency(self.effects)


class Savings:
    def __init__(self, days: int, now: float) -> None:
        self.days, self.market_days, self.today = days, min(days, MARKETS_KEPT_DAYS), looks.today_at(now)

    @cached_property
    def gateway(self) -> "SearchRoutes | None":
        if not apps.is_installed("l2b.gateway"):
            return None
        from l2b.gateway.reusing import SearchRoutes

        return SearchRoutes()

    @cached_property
    def contracts(self) -> ContractSavings:
        return ContractSavings(self.today)

    @cached_property
    def totals(self) -> dict[tuple[str, bool], Figures]:
        rows = self.days_of(Kind.ROUTE).values_list("is_observed", "route").annotate(*SUMS)
        return {(row[0], is_observed): Figures.of(*row) for is_observed, *row in rows}

    @cached_property
    def groups(self) -> list[Group]:
        stored = list(ReusedRoute.objects.order_by("name"))
        real, observed = (
            sorted((RouteSavings(self, each, flag) for each in stored), key=lambda each: -each.total.reused)
            for flag in (False, True)
        )
        real = [each for each in real if each.total.answers or (each.route and each.mode == Reuse.ON)]
        observed = [each for each in observed if each.total.answers and each.mode == Reuse.OBSERVE]
        groups = (
            Group(False, real, self.contracts.effects(False)),
            Group(True, observed, self.contracts.effects(True, [each.stored.name for each in observed])),
        )
        return [group for group in groups if group.routes or group.effects]

    @cached_property
    def other_routes(self) -> "list[Route]":
        """The gateway's search routes that have no figures here."""
        shown = {each.route for group in self.groups for each in group.routes}
        return [each for each in self.gateway.by_name.values() if each not in shown] if self.gateway else []

    def days_of(self, kind: Kind) -> QuerySet[ReuseDay]:
        # Listed, and not as a range, so that the index also narrows by route.
        count = self.market_days if kind is Kind.MARKET else self.days
        return ReuseDay.objects.filter(kind=kind, day__in=[self.today - timedelta(n) for n in range(count)])
