"""The carrier view: the seller's total ratio against each airline's contract."""

import time
from typing import Any

from django.contrib import admin
from django.db.models import F, QuerySet, Sum
from django.db.models.functions import Greatest
from django.http import HttpRequest, HttpResponse

from l2b.admin.console import charts
from l2b.admin.pages import STYLES, page_of, render_page, viewed_row
from l2b.admin.read_only import ReadOnly
from l2b.evaluation import looks, outlooks
from l2b.models.carriers import CarrierRatio
from l2b.models.contracts import Episode
from l2b.templatetags.l2b_console import episode_status, fee, figure, period, used

MOST_EPISODES = 20
RATIO = F("requests") * 1.0 / Greatest(F("paid_orders") + F("carrier__contract_base_orders"), 1)


@admin.register(CarrierRatio)
class CarrierRatioAdmin(ReadOnly, admin.ModelAdmin[CarrierRatio]):
    list_display = [
        "airline",
        "usage",
        "at_the_end",
        "total_ratio",
        "limit",
        "looks",
        "orders",
        "fee_so_far",
        "terms",
    ]
    search_fields = ["=carrier__code", "carrier__name"]
    ordering = [(RATIO / F("carrier__contract_limit")).desc(nulls_last=True)]

    class Media:
        css = STYLES

    def get_queryset(self, request: HttpRequest) -> QuerySet[CarrierRatio]:
        return super().get_queryset(request).select_related("carrier")

    @admin.display(description="carrier", ordering="carrier__code")
    def airline(self, row: CarrierRatio) -> str:
        return f"{row.carrier.code} {row.carrier.name}"

    @admin.display(description="contract used")
    def usage(self, row: CarrierRatio) -> str:
        return used(row.standing) or "no contract"

    @admin.display(description="forecast")
    def at_the_end(self, row: CarrierRatio) -> str:
        return used(row.forecast)

    @admin.display(description="ratio", ordering=RATIO)
    def total_ratio(self, row: CarrierRatio) -> str:
        return figure(row.standing.ratio)

    def limit(self, row: CarrierRatio) -> str:
        return figure(row.standing.limit)

    @admin.display(ordering="requests")
    def looks(self, row: CarrierRatio) -> str:
        return figure(row.standing.looks)

    @admin.display(ordering="paid_orders")
    def orders(self, row: CarrierRatio) -> str:
        return figure(row.standing.orders)

    def fee_so_far(self, row: CarrierRatio) -> str:
        return fee(row.standing, row.carrier)

    def terms(self, row: CarrierRatio) -> str:
        return f"{period(row.carrier)}, {row.carrier.contract_mode}"

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        ratio, now = viewed_row(self, request, object_id), time.time()
        carrier = ratio.carrier
        (outlook,) = outlooks.of([carrier], now)
        first_day = carrier.first_day(looks.today_at(now))
        by_day = looks.counted([carrier], first_day).values_list("day")
        calls = by_day.annotate(looks=looks.LOOKS, saved=Sum(F("degraded") + F("rejected")))
        episodes = carrier.episodes.order_by(F("ended_at").desc(nulls_first=True), "-looks")
        return render_page(
            self,
            request,
            "carrier",
            self.airline(ratio),
            carrier=carrier,
            is_beyond_control=ratio.is_lost,
            outlook=outlook,
            shares=page_of(outlook.shares, request),
            episodes=episodes.annotate(client=F("account__client__code"))[:MOST_EPISODES],
            columns=charts.daily_columns(
                {day: (live, saved) for day, live, saved in calls}, first_day, len(outlook.period.days)
            ),
        )


@admin.register(Episode)
class EpisodeAdmin(ReadOnly, admin.ModelAdmin[Episode]):
    list_display = ["account", "carrier", "status", "warned_at", "ended_at", "looks", "paid_orders"]
    list_display_links = None
    list_filter = [("ended_at", admin.EmptyFieldListFilter)]
    list_select_related = ["account__client", "carrier"]
    search_fields = ["=account__client__code", "=carrier__code"]
    ordering = ["-pk"]
    show_full_result_count = False

    class Media:
        css = STYLES

    def status(self, episode: Episode) -> str:
        return episode_status(episode)
