"""The ratio policy, for each carrier and action."""

import math
import time
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from django.db.models import Case, F, Q, QuerySet, When
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from l2b import overrides, usage
from l2b.conf import conf
from l2b.counting import repeats, slots
from l2b.evaluation import actions
from l2b.models import Carrier, Dimension
from l2b.models.dimensions import Reason
from l2b.policy import Action, Measure, Mode, OnMiss, Standing, State
from l2b.policy.states import SEVERITY
from l2b.transfer.sheets.writing import download
from portal import charts, history
from portal.forecast import forecast
from portal.views.base import ClientView, Page
from ratelimits.core.clock import as_datetime
from ratelimits.core.redis import RedisUnavailable
from ratelimits.models import Account, ApiKey

TREND = timedelta(hours=24)
CHART_HOURS = {"6": 6, "24": 24, "48": 48}
MOST_TRANSITIONS = 30
REASONS: dict[str, StrOrPromise] = {
    Reason.EVALUATION: _("Evaluation"),
    Reason.RULE_CHANGED: _("The rule changed"),
    Reason.EXEMPTED: _("Exempted"),
    Reason.EXEMPTION_ENDED: _("The exemption ended"),
    Reason.CONTROL_OFF: _("Control was switched off"),
    Reason.CONTROL_ON: _("Control was switched on"),
    Reason.FORCED: _("Set by hand"),
    Reason.FORCE_ENDED: _("No longer set by hand"),
    Reason.ORDERS_GRANTED: _("Orders were granted"),
}


def seen_by(account: Account) -> QuerySet[Dimension]:
    """Worst first."""
    severity = Case(*(When(state=state, then=rank) for state, rank in SEVERITY.items()))
    seen = Dimension.objects.seen_by_clients().filter(account=account).select_related("terms")
    return seen.order_by(severity.desc(), F("usage_percent").desc(), "carrier", "action")


def consequence(dimension: Dimension, now: float) -> StrOrPromise:
    """What WARNING or CONTROL now means for its calls."""
    if actions.is_never_controlled(dimension.action):
        return _("Orders, payments and cancellations always go live, whatever the state.")
    # A contract may shed the searches that a rule lets through, so nothing promises that they go live.
    is_search = dimension.action == Action.SEARCH
    if dimension.terms is None or dimension.terms.mode != Mode.ENFORCE:
        if is_search:
            return _("Control is not enforced here, so this blocks no search.")
        return _("Control is not enforced here, so every call still goes live.")
    if dimension.evaluated_at and now - dimension.evaluated_at.timestamp() > slots.decision_lifetime():
        return _("Evaluation is running late. Until it catches up, these figures are old and calls go live.")
    if dimension.state == State.WARNING:
        if is_search:
            return _("This blocks no search yet, but staying over the limit leads to CONTROL.")
        return _("Calls still go live, but staying over the limit leads to CONTROL.")
    if dimension.terms.on_miss == OnMiss.LIVE:
        return _("Repeated requests get a stored result, and only new ones go live.")
    if is_search:
        return _(
            "A search that would reach this carrier gets a stored result or 907, or on some APIs goes live "
            "without it. Name other carriers to search them as usual."
        )
    return _("Repeated requests get a stored result, and new ones are rejected with 907.")


def as_rows(dimensions: list[Dimension]) -> list[dict[str, Any]]:
    trends = history.trends(dimensions, timezone.now() - TREND)
    return [
        {"dimension": dimension, "trend": trend, "spark": charts.sparkline(trend)}
        for dimension in dimensions
        for trend in [[*trends[dimension.pk], dimension.usage_percent or 0]]
    ]


class Dimensions(Page):
    template_name = "portal/dimensions.html"
    section = "dimensions"
    title = _("Dimensions")
    lead = _("Each carrier and action is judged alone, on its live requests per paid order. Worst first.")
    refresh_seconds = 5

    def content(self) -> dict[str, Any]:
        page = self.paginate(seen_by(self.account))
        return {"page": page, "rows": as_rows(list(page))}


class Streak(NamedTuple):
    """Progress toward one transition."""

    state: str
    is_rising: bool
    percent: Decimal
    done: int
    needed: int

    @property
    def pips(self) -> list[bool]:
        return [step < self.done for step in range(self.needed)] if self.needed <= 10 else []


def streaks(standing: Standing, measure: Measure) -> list[Streak]:
    terms = measure.terms
    if standing.state == State.CONTROL:
        return [Streak(State.WARNING, False, terms.release_percent, standing.falling, terms.release_after)]
    if standing.state == State.WARNING:
        return [
            Streak(State.CONTROL, True, terms.control_percent, standing.rising, terms.control_after),
            Streak(State.NORMAL, False, terms.recover_percent, standing.falling, terms.recover_after),
        ]
    return []


class DimensionDetail(Page):
    template_name = "portal/dimension.html"
    section = "dimensions"
    refresh_seconds = 3

    def load(self) -> None:
        self.dimension = get_object_or_404(
            seen_by(self.account), carrier=self.kwargs["carrier"], action=self.kwargs["action"]
        )
        self.title = f"{self.dimension.carrier} {self.dimension.action}"

    def content(self) -> dict[str, Any]:
        dimension, now = self.dimension, time.time()
        measure, window_end = dimension.measure, dimension.window_end
        assert measure is not None, "A dimension that clients see has been evaluated under a rule."
        assert window_end is not None
        terms = measure.terms
        hours = CHART_HOURS.get(self.request.GET.get("hours", ""), 48)
        end = as_datetime(now)
        start = end - timedelta(hours=hours)
        return {
            "dimension": dimension,
            "carrier": Carrier.objects.filter(code=dimension.carrier).first(),
            "measure": measure,
            "terms": terms,
            "consequence": consequence(dimension, now),
            "episode": self._episode(now),
            "force": overrides.forces(self.account, dimension.carrier, dimension.action).first(),
            "forecast": forecast(dimension, now),
            "streaks": streaks(dimension.standing, measure),
            "headroom": math.ceil(terms.warn_percent * measure.allowed_requests / 100) - measure.requests,
            "interval": timedelta(seconds=conf.evaluation_seconds),
            "hours": hours,
            "hour_choices": CHART_HOURS.values(),
            "chart": charts.usage_chart(history.samples(dimension, start), terms, start, end),
            "outcomes": history.outcomes(
                dimension, window_end - timedelta(hours=terms.window_hours), window_end
            ),
            "waste": self._waste(now),
            "transitions": [
                (*transition, REASONS.get(transition.snapshot.reason, transition.snapshot.reason))
                for transition in history.transitions(dimension, MOST_TRANSITIONS)
            ],
        }

    def _episode(self, now: float) -> usage.OpenEpisode | None:
        """It explains why searches are refused in any state."""
        if self.dimension.action != Action.SEARCH:
            return None
        episodes = usage.open_episodes(self.account.pk, now)
        return next((each for each in episodes if each.carrier == self.dimension.carrier), None)

    def _waste(self, now: float) -> list[tuple[ApiKey, repeats.Waste]] | None:
        """The most wasteful key first. None while Redis is down."""
        with suppress(RedisUnavailable):
            by_key = repeats.by_key(self.account.pk, self.dimension.carrier, self.dimension.action, now)
            rows = [(key, by_key[key.pk]) for key in self.account.keys.filter(pk__in=by_key)]
            return sorted(rows, key=lambda row: -row[1].repeats)
        return None


class HourlyCounts(ClientView):
    """Of one dimension, or of all. It tells of no rule that the client cannot see."""

    section = "dimensions"

    def get(self, request: HttpRequest) -> HttpResponseBase:
        named = {part: self.kwargs[part] for part in ("carrier", "action") if part in self.kwargs}
        name = "-".join([self.visit.client.code, self.account.environment, *named.values(), "hourly.csv"])
        # Other calls are counted under any rule or none. Searches have slots only under one, even a shadow.
        shown = self.account.dimensions.filter(~Q(action=Action.SEARCH) | Q(pk__in=seen_by(self.account)))
        return download(name, history.HOURLY_COLUMNS, history.hourly_counts(shown.filter(**named)))
