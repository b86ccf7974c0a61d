"""Ops' monthly report on the airlines' contracts."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import URLPattern, re_path

from l2b.admin.pages import STYLES, page_of, render_page, viewed_row
from l2b.admin.read_only import ReadOnly
from l2b.admin.statements import MonthFilter, chosen_month
from l2b.admin.transfer import list_shown
from l2b.evaluation import reports
from l2b.models.reports import TERMS, ContractMonth, terms_of
from l2b.policy import two_decimals
from l2b.templatetags.l2b_console import fee, figure, period, used
from l2b.transfer.sheets.writing import download

AIRLINE_COLUMNS = [
    *("month", "carrier", "name", "first_day", "last_day", "complete"),
    *("looks", "orders", "extra_looks", "extra_orders", "ratio", "usage_percent", "excess_looks", "fee"),
    *(field.name for field in TERMS),
]
PARTNER_COLUMNS = [
    *("month", "carrier", "client", "looks", "orders", "refused_searches", "excess_looks"),
    *("percent_of_looks", "percent_of_orders", "percent_of_excess"),
]


def airline_rows(months: Iterable[ContractMonth]) -> Iterator[list[object]]:
    for report in months:
        standing, terms = report.standing, terms_of(report.contract)
        terms["contract_actions"] = " ".join(terms["contract_actions"])
        yield [
            *(f"{report.month:%Y-%m}", report.carrier, report.name),
            *(report.first_day, report.last_day, report.is_complete),
            *(standing.looks, standing.orders, report.extra_looks, report.extra_orders),
            *(two_decimals(standing.ratio), two_decimals(standing.usage_percent or Decimal())),
            *(standing.excess, None if standing.fee is None else round(standing.fee, 2)),
            *terms.values(),
        ]


def partner_rows(months: Iterable[ContractMonth]) -> Iterator[list[object]]:
    for report in months:
        for share in reports.shares(report):
            percents = share.percent_of_looks, share.percent_of_orders, share.percent_of_excess
            yield [
                *(f"{report.month:%Y-%m}", report.carrier, share.client),
                *(share.standing.looks, share.standing.orders, share.refused, two_decimals(share.excess)),
                *(two_decimals(Decimal(percent)) for percent in percents),
            ]


TABLES = {"airlines": (AIRLINE_COLUMNS, airline_rows), "partners": (PARTNER_COLUMNS, partner_rows)}


class OneMonth(MonthFilter):
    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(month=chosen_month(request)).defer("parts")


@admin.register(ContractMonth)
class ContractMonthAdmin(ReadOnly, admin.ModelAdmin[ContractMonth]):
    list_display = ["airline", "usage", "ratio", "limit", "counted", "paid", "charge", "period", "until"]
    list_filter = [OneMonth]
    search_fields = ["=carrier", "name"]
    ordering = ["carrier"]
    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False
    change_list_template = "l2b/admin/contract_reports.html"

    class Media:
        css = STYLES

    @admin.display(description="carrier", ordering="carrier")
    def airline(self, report: ContractMonth) -> str:
        return f"{report.carrier} {report.name}"

    @admin.display(description="contract used")
    def usage(self, report: ContractMonth) -> str:
        return used(report.standing)

    def ratio(self, report: ContractMonth) -> str:
        return figure(report.standing.ratio)

    def limit(self, report: ContractMonth) -> str:
        return figure(report.standing.limit)

    @admin.display(description="looks", ordering="looks")
    def counted(self, report: ContractMonth) -> str:
        return figure(report.standing.looks)

    @admin.display(description="orders", ordering="orders")
    def paid(self, report: ContractMonth) -> str:
        return figure(report.standing.orders)

    @admin.display(description="fee")
    def charge(self, report: ContractMonth) -> str:
        return fee(report.standing, report.contract)

    def period(self, report: ContractMonth) -> str:
        return period(report.contract)

    def until(self, report: ContractMonth) -> str:
        return f"{report.last_day:%d %b}" + ("" if report.is_complete else ", in part")

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.export_view)
        export = re_path(rf"^({'|'.join(TABLES)})\.csv$", view, name="l2b_contractmonth_export")
        return [export, *super().get_urls()]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return super().changelist_view(request, {"title": f"Contracts in {chosen_month(request):%B %Y}"})

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        report = viewed_row(self, request, object_id)
        shares = page_of(reports.shares(report), request)
        return render_page(
            self, request, "report", str(report), report=report, carrier=report.contract, shares=shares
        )

    def export_view(self, request: HttpRequest, table: str) -> HttpResponseBase:
        months, (columns, rows) = list_shown(self, request).queryset.defer(None), TABLES[table]
        name = f"contracts-{chosen_month(request):%Y-%m}-{table}.csv"
        return download(name, columns, rows(months.iterator(chunk_size=20)))
