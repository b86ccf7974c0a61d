from datetime import timedelta
from typing import Any

from django.contrib import admin
from django.db.models import F, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.html import format_html

from l2b.admin.console.charts import UsageLine
from l2b.admin.console.precedence import Precedence
from l2b.admin.pages import MOST_LISTED, CappedPaginator, LargeTable, render_page, viewed_row
from l2b.models import Dimension, Snapshot
from l2b.models.carriers import normalise_code
from l2b.models.dimensions import Evaluated
from l2b.templatetags.l2b_console import badge, gauge, mode
from ratelimits.models import Account

CHARTED = timedelta(days=7)
MOST_POINTS = 2500
MOST_TRANSITIONS = 15
FEW_DIMENSIONS = 500
SEARCH_HELP = "A client's code, a carrier's code, or both."
HIGHEST_FIRST = F("usage_percent").desc(nulls_last=True)


@admin.display(description="usage", ordering="usage_percent")
def usage(row: Evaluated) -> str:
    return "no rule" if row.usage_percent is None else gauge(row.usage_percent, row.state)


@admin.display(description="state", ordering="state")
def status(row: Evaluated) -> str:
    return badge(row.state)


def named_by(search: str, dimensions: QuerySet[Dimension]) -> QuerySet[Dimension]:
    """Each word is a carrier's code, or part of a client's."""
    for word in search.split():
        accounts = Account.objects.filter(client__code__icontains=word)
        dimensions = dimensions.filter(Q(carrier=normalise_code(word)) | Q(account__in=accounts))
    return dimensions


@admin.register(Dimension)
class DimensionAdmin(LargeTable, admin.ModelAdmin[Dimension]):
    list_display = ["__str__", status, usage, "requests", "paid_orders", mode]
    list_filter = ["state", "account__environment", "action"]
    search_fields = ["carrier"]
    search_help_text = SEARCH_HELP
    ordering = [HIGHEST_FIRST]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Dimension]:
        return super().get_queryset(request).prefetch_related("account__client", "terms")

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[Any, bool]:
        return named_by(search_term, queryset), False

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        dimension = viewed_row(self, request, object_id)
        account = dimension.account
        transitions = dimension.snapshots.transitions().order_by("-window_end")
        return render_page(
            self,
            request,
            "dimension",
            str(dimension),
            dimension=dimension,
            line=_usage_line(dimension),
            transitions=transitions[:MOST_TRANSITIONS],
            precedence=Precedence.of(
                account.environment, account.client_id, dimension.carrier, dimension.action
            ),
        )


def _usage_line(dimension: Dimension) -> UsageLine | None:
    if dimension.terms is None or dimension.window_end is None:
        return None
    end, terms = dimension.window_end, dimension.terms
    earlier = dimension.snapshots.filter(window_end__gt=end - CHARTED, window_end__lt=end).exclude(terms=None)
    usages: Any = earlier.order_by("-window_end").values_list("window_end", "usage_percent")[:MOST_POINTS]
    # While NORMAL, the latest snapshot may be an hour old.
    points: Any = [*list(usages)[::-1], (end, dimension.usage_percent)]
    return UsageLine.of(points, float(terms.warn_percent), float(terms.control_percent))


class TransitionFilter(admin.SimpleListFilter):
    title = parameter_name = "kind"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("transition", "Transitions")]

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        return queryset.transitions() if self.value() else queryset


@admin.register(Snapshot)
class SnapshotAdmin(LargeTable, admin.ModelAdmin[Snapshot]):
    list_display = ["window", "dimension", "change", usage, "reason"]
    list_filter = [TransitionFilter, "state", "reason"]
    search_fields = ["dimension__carrier"]
    search_help_text = SEARCH_HELP
    # Newest first, which needs no sorting.
    ordering = ["-pk"]
    sortable_by = ()
    paginator = CappedPaginator

    @admin.display(description="window end")
    def window(self, snapshot: Snapshot) -> str:
        return f"{timezone.localtime(snapshot.window_end):%d %b %H:%M:%S}"

    @admin.display(description="state")
    def change(self, snapshot: Snapshot) -> str:
        if not snapshot.previous_state:
            return badge(snapshot.state)
        return format_html("{} → {}", badge(snapshot.previous_state), badge(snapshot.state))

    def get_queryset(self, request: HttpRequest) -> QuerySet[Snapshot]:
        return super().get_queryset(request).prefetch_related("dimension__account__client")

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[Any, bool]:
        if not search_term.strip():
            return queryset, False
        named = named_by(search_term, Dimension.objects.all())
        # Given a few ids, PostgreSQL knows that the rows are rare, and does not walk the table for them.
        ids = list(named.values_list("pk", flat=True)[:FEW_DIMENSIONS])
        return queryset.filter(dimension__in=ids if len(ids) < FEW_DIMENSIONS else named), False

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        subtitle = f"At most the newest {MOST_LISTED:,} that match."
        return super().changelist_view(request, {"title": "Snapshots", "subtitle": subtitle})
