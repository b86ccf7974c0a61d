from datetime import date
from typing import Any

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.contrib.humanize.templatetags.humanize import intcomma
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import URLPattern, path
from django.utils import timezone

from l2b import retention, statements
from l2b.admin.read_only import ReadOnly
from l2b.admin.transfer import list_shown
from l2b.models.totals import AccountStatement, DailyCount
from ratelimits.core import clock


def chosen_month(request: HttpRequest) -> date:
    months = statements.months()
    return next((month for month in months if f"{month:%Y-%m}" == request.GET.get("month")), months[0])


class MonthFilter(admin.SimpleListFilter):
    title = parameter_name = "month"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(f"{month:%Y-%m}", f"{month:%B %Y}") for month in statements.months()[1:]]

    def choices(self, changelist: ChangeList) -> Any:
        this_month, *others = super().choices(changelist)
        return [{**this_month, "display": "This month so far"}, *others]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset


class StatementList(ChangeList):
    def get_results(self, request: HttpRequest) -> None:
        super().get_results(request)
        for statement in statements.for_accounts(list(self.result_list), chosen_month(request)):
            statement.account.__dict__["statement"] = statement


def _figure(name: str) -> Any:
    @admin.display(description=name.replace("_", " "))
    def figure(account: Any) -> str | None:
        value = getattr(account.statement, name)
        return None if value is None else intcomma(value)

    figure.__name__ = name
    return figure


@admin.register(AccountStatement)
class StatementAdmin(ReadOnly, admin.ModelAdmin[AccountStatement]):
    list_display = [
        "client",
        "environment",
        *map(_figure, ["searches", "bookings", "ratio", "allowance", "excess_searches"]),
        "fee",
    ]
    list_display_links = None
    list_filter = [MonthFilter, "environment"]
    list_select_related = ["client", "plan"]
    search_fields = ["client__code", "client__name"]
    ordering = ["environment", "client__code"]
    show_facets = admin.ShowFacets.NEVER
    fields = ["client", "environment"]
    change_list_template = "l2b/admin/statements.html"

    def fee(self, account: Any) -> str | None:
        statement = account.statement
        return None if statement.fee is None else f"{statement.fee:,} {statement.currency}"

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return super().changelist_view(request, {"title": f"Statements for {chosen_month(request):%B %Y}"})

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return StatementList

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.export_view)
        return [path("export.csv", view, name="l2b_accountstatement_export"), *super().get_urls()]

    def export_view(self, request: HttpRequest) -> HttpResponseBase:
        accounts, month = list(list_shown(self, request).queryset), chosen_month(request)
        return statements.as_csv(f"statements-{month:%Y-%m}", statements.for_accounts(accounts, month))


@admin.register(DailyCount)
class DailyCountAdmin(ReadOnly, admin.ModelAdmin[DailyCount]):
    list_display = ["day", "dimension", "live", "degraded", "rejected", "failed"]
    list_select_related = ["dimension__account__client"]
    search_fields = ["=dimension__account__client__code", "=dimension__carrier"]
    show_full_result_count = False

    def get_queryset(self, request: HttpRequest) -> QuerySet[DailyCount]:
        # The day that pruning has reached is only partly summed.
        reached = clock.date_of(clock.number_at(retention.detail_since(timezone.now()).timestamp()))
        return DailyCount.objects.filter(day__lt=reached)
