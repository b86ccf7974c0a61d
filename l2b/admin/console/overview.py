"""The dashboard's figures. Each is read only when shown, so a panel that a user may not see costs nothing."""

import time
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

from django.apps import apps
from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Sum
from django.utils.module_loading import import_string

from l2b.admin.console import charts
from l2b.counting import unrecognised
from l2b.evaluation import actions, looks, outlooks
from l2b.models import BookingAttempt, Dimension, UnidentifiedCalls
from l2b.models.carriers import CarrierRatio
from l2b.models.overrides import Kind, Override
from l2b.notices.watchdog import is_too_old, last_evaluation
from l2b.policy import Action, Mode, State
from l2b.policy.contracts import BREACH_PERCENT, ContractStanding
from ratelimits.core import clock
from ratelimits.core.clock import as_datetime
from ratelimits.core.redis import RedisUnavailable, request_redis
from ratelimits.models import Account, Environment, Plan
from ratelimits.models.idempotency import IdempotencyRecord
from ratelimits.models.requests import PartnerRequest
from webhooks.models import Channel

DAYS = 7
ROWS = 8
AIRLINES = 5


class Some(NamedTuple):
    """The first few rows, and how many there are in all."""

    rows: list[Any]
    total: int

    @classmethod
    def of(cls, rows: QuerySet[Any]) -> "Some":
        return cls(list(rows[:ROWS]), rows.count())


class Overview:
    days = DAYS

    def __init__(self) -> None:
        self.now = time.time()
        self.first_day = clock.date_of(clock.number_at(self.now) - DAYS + 1)
        self._live = Dimension.objects.filter(account__environment=Environment.LIVE)

    @cached_property
    def states(self) -> dict[str, int]:
        in_control = Q(state=State.CONTROL)
        return self._live.exclude(state=State.NORMAL).aggregate(
            control=Count("pk", filter=in_control),
            blocking=Count(
                "pk",
                filter=in_control & Q(terms__mode=Mode.ENFORCE) & ~Q(action__in=actions.never_controlled()),
            ),
            warning=Count("pk", filter=~in_control),
            clients_warned=Count("account", filter=~in_control, distinct=True),
        )

    @cached_property
    def in_control(self) -> list[Dimension]:
        return self._highest(State.CONTROL)

    @cached_property
    def in_warning(self) -> list[Dimension]:
        return self._highest(State.WARNING)

    @cached_property
    def closest(self) -> list[Dimension]:
        return self._highest(State.NORMAL, usage_percent__gt=0)

    def _highest(self, state: str, **filters: Any) -> list[Dimension]:
        ranked = self._live.filter(state=state, **filters).order_by("-usage_percent", "pk")
        # Ranking only the ids spares joining every row that is not shown.
        top = Dimension.objects.filter(pk__in=ranked.values("pk")[:ROWS])
        return list(top.select_related("account__client", "terms").order_by("-usage_percent", "pk"))

    @cached_property
    def _calls(self) -> list[tuple[date, int, int, int]]:
        # A search is on record once for each carrier that it reached, so a sum would not be of calls.
        by_day = looks.calls_since(self.first_day).exclude(action=Action.SEARCH).values_list("day")
        return list(
            by_day.annotate(Sum("live"), saved=Sum(F("degraded") + F("rejected")), lost=Sum("failed"))
        )

    @property
    def columns(self) -> list[charts.Column]:
        calls = {day: (live, saved) for day, live, saved, _ in self._calls}
        return charts.daily_columns(calls, self.first_day, DAYS)

    @property
    def calls_saved(self) -> int:
        return sum(saved for _, _, saved, _ in self._calls)

    @cached_property
    def unidentified_percent(self) -> float:
        recent = UnidentifiedCalls.objects.filter(
            account__environment=Environment.LIVE, day__gte=self.first_day
        )
        unidentified: int = recent.aggregate(calls=Sum("calls", default=0))["calls"]
        identified = sum(live + saved + failed for _, live, saved, failed in self._calls)
        return unidentified * 100 / (unidentified + identified or 1)

    @cached_property
    def lag(self) -> timedelta | None:
        evaluated = last_evaluation()
        return None if evaluated is None else max(timedelta(), as_datetime(self.now) - evaluated)

    @property
    def is_stalled(self) -> bool:
        return self.lag is not None and is_too_old(as_datetime(self.now) - self.lag)

    @cached_property
    def redis_outage(self) -> RedisUnavailable | None:
        try:
            request_redis.check()
        except RedisUnavailable as outage:
            return outage
        return None

    @cached_property
    def contracts(self) -> list[CarrierRatio]:
        """The worst first: those that are over, and then by the higher of usage and forecast."""

        def danger(ratio: CarrierRatio) -> tuple[bool, Decimal]:
            usage, forecast = (each.usage_percent or Decimal() for each in (ratio.standing, ratio.forecast))
            is_over = ratio.standing.reaches(BREACH_PERCENT)
            return is_over, usage if is_over else max(usage, forecast)

        ratios = CarrierRatio.objects.exclude(carrier__contract_limit=None).select_related("carrier")
        return sorted(ratios.order_by("carrier__code"), key=danger, reverse=True)

    @cached_property
    def airlines(self) -> list[tuple[CarrierRatio, outlooks.Outlook]]:
        worst = self.contracts[:AIRLINES]
        return list(zip(worst, outlooks.of([ratio.carrier for ratio in worst], self.now), strict=True))

    @property
    def contracts_over(self) -> int:
        return sum(standing.excess > 0 for standing, _ in self._standings)

    @property
    def contracts_heading_over(self) -> int:
        return sum(forecast.excess > 0 and not standing.excess for standing, forecast in self._standings)

    @cached_property
    def _standings(self) -> list[tuple[ContractStanding, ContractStanding]]:
        """Those that are shown count as they are shown, with any orders since the last evaluation."""
        shown = [outlook for _, outlook in self.airlines]
        rest = self.contracts[len(shown) :]
        return [(each.standing, each.forecast) for each in shown] + [
            (each.standing, each.forecast) for each in rest
        ]

    @cached_property
    def switch(self) -> Override | None:
        return Override.objects.in_force().filter(kind=Kind.CONTROL_OFF).first()

    @cached_property
    def overrides(self) -> Some:
        in_force = Override.objects.in_force().exclude(account__environment=Environment.SANDBOX)
        return Some.of(in_force.select_related("account__client").order_by("expires_at"))

    @cached_property
    def requests(self) -> Some:
        live = Account.objects.filter(client=OuterRef("account__client"), environment=Environment.LIVE)
        waiting = PartnerRequest.objects.open().annotate(has_live_plan=Exists(live))
        return Some.of(waiting.select_related("account__client", "account__plan").order_by("created_at"))

    @cached_property
    def plans(self) -> list[Plan]:
        return list(Plan.objects.all())

    @cached_property
    def failing_channels(self) -> Some:
        return Some.of(Channel.objects.failing().select_related("client").order_by("failing_since"))

    @cached_property
    def unknown_payments(self) -> int:
        return BookingAttempt.objects.outcome_unknown().count()

    @cached_property
    def unknown_calls(self) -> int:
        return IdempotencyRecord.objects.outcome_unknown().count()

    @cached_property
    def unknown_carriers(self) -> dict[str, datetime]:
        return unrecognised.carriers_still_unknown()

    @cached_property
    def unlisted_paths(self) -> dict[str, datetime]:
        if not apps.is_installed("l2b.gateway"):
            return unrecognised.unlisted_paths.latest()
        paths: dict[str, datetime] = import_string("l2b.gateway.unlisted.still_unlisted")()
        return paths
