"""The carrier view: the seller's total ratio against each airline's contract."""

import time
from typing import Any

from django.contrib import admin
from django.db.models import F, QuerySet, Sum
from django.db.models.functions import Greatest
from django.http import HttpRequest, HttpResponse

from l2b.admin.console import charts
from l2b.admin.pages import STYLES, render_page, viewed_row
from l2b.admin.read_only import ReadOnly
from l2b.evaluation import looks, partners
from l2b.models.carriers import CarrierRatio
from l2b.templatetags.l2b_console import figure, gauge

MOST_CLIENTS = 100
RATIO = F("requests") * 1.0 / Greatest("paid_orders", 1)


@admin.register(CarrierRatio)
class CarrierRatioAdmin(ReadOnly, admin.ModelAdmin[CarrierRatio]):
    list_display = ["airline", "usage", "total_ratio", "limit", "requests", "paid_orders", "days"]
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
        return (
            "no contract"
            if row.standing.usage_percent is None
            else gauge(row.standing.usage_percent, row.standing.tone)
        )

    @admin.display(description="ratio", ordering=RATIO)
    def total_ratio(self, row: CarrierRatio) -> str:
        return figure(row.standing.ratio)

    def limit(self, row: CarrierRatio) -> str:
        return figure(row.carrier.contract_limit)

    def days(self, row: CarrierRatio) -> int:
        return row.carrier.contract_days

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        total = viewed_row(self, request, object_id)
        carrier, now = total.carrier, time.time()
        shares = partners.shares(carrier, now)
        # The stored totals are an evaluation behind, and must agree with the rows below them.
        total.requests = sum(share.requests for share in shares)
        total.paid_orders = sum(share.paid_orders for share in shares)
        first_day = carrier.first_day(looks.today_at(now))
        by_day = looks.calls_since(first_day).filter(carrier=carrier.code).values_list("day")
        calls = by_day.annotate(Sum("live"), saved=Sum(F("degraded") + F("rejected")))
        return render_page(
            self,
            request,
            "carrier",
            self.airline(total),
            carrier=carrier,
            total=total.standing,
            shares=shares[:MOST_CLIENTS],
            others=len(shares[MOST_CLIENTS:]),
            columns=charts.daily_columns(
                {day: (live, saved) for day, live, saved in calls}, first_day, carrier.contract_days
            ),
        )
