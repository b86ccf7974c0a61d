"""What reuse saves, or would save, with the buttons that switch it on and purge it."""

import time
from typing import Any

from django.apps import apps
from django.contrib import admin, messages
from django.contrib.admin.utils import unquote
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path
from django.utils.decorators import method_decorator
from django.views.decorators.http import require_POST

from l2b import purges
from l2b.admin.console.savings import Figures, Reuse, RouteSavings, Savings
from l2b.admin.pages import go_back, page_of, render_page, viewed_row
from l2b.admin.read_only import ReadOnly
from l2b.models.reuse import Kind, ReusedRoute
from ratelimits.core.redis import RedisUnavailable

PERIODS, USUAL_DAYS = {1: "Today", 7: "7 days", 30: "30 days"}, 7
MOST_CARRIERS = 100


@admin.register(ReusedRoute)
class SavingsAdmin(ReadOnly, admin.ModelAdmin[Any]):
    def get_urls(self) -> list[URLPattern]:
        guarded = self.admin_site.admin_view
        urls = [path("purge/", guarded(self.purge_view), name="l2b_reusedroute_purge")]
        if apps.is_installed("l2b.gateway"):
            urls.append(path("on/<int:pk>/", guarded(self.switch_on_view), name="l2b_reusedroute_on"))
        return [*urls, *super().get_urls()]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        return render_page(self, request, "savings", "Savings", savings=_savings(request), periods=PERIODS)

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        stored, savings = viewed_row(self, request, unquote(object_id)), _savings(request)
        shown, other = (RouteSavings(savings, stored, is_observed) for is_observed in (False, True))
        usual = "observed" if shown.mode == Reuse.OBSERVE else "real"
        if request.GET.get("figures", usual) == "observed":
            shown, other = other, shown
        sought = request.GET.get("q", "").replace("\0", "").strip()
        page = page_of(shown.ranked(Kind.MARKET, sought), request)
        return render_page(
            self,
            request,
            "route_savings",
            shown.title,
            savings=savings,
            periods=PERIODS,
            each=shown,
            other=other,
            carriers=[Figures.of(*row) for row in shown.ranked(Kind.CARRIER)[:MOST_CARRIERS]],
            most_carriers=MOST_CARRIERS,
            sought=sought,
            page=page,
            markets=[(Figures.of(*row), shown.lifetimes(row[0])) for row in page],
        )

    @method_decorator(require_POST)
    def purge_view(self, request: HttpRequest) -> HttpResponse:
        # A project without the gateway has no permission on routes.
        if not request.user.has_perm("l2b.add_override"):
            raise PermissionDenied
        try:
            self.message_user(request, purges.purge(request.POST.dict()), messages.SUCCESS)
        except ValidationError as error:
            self.message_user(request, f"{' '.join(error.messages)} Nothing was purged.", messages.ERROR)
        except RedisUnavailable as error:
            problem = f"Redis failed ({error}), so results may still be kept. Purge again once it is back."
            self.message_user(request, problem, messages.ERROR)
        return go_back(self, request)

    @method_decorator(require_POST)
    def switch_on_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        from l2b.gateway import reusing  # the gateway is an optional app

        if not request.user.has_perm("l2b_gateway.change_route"):
            raise PermissionDenied
        try:
            route, is_change = reusing.switch_on(pk)
        except ValidationError as error:
            self.message_user(request, " ".join(error.messages), messages.ERROR)
            return go_back(self, request)
        if not is_change:
            self.message_user(request, f"Reuse was on already for {route}.")
            return go_back(self, request)
        self.log_change(request, route, [{"changed": {"fields": ["Reuse"]}}])
        self.message_user(request, f"Reuse is on for {route}, within 2 seconds.", messages.SUCCESS)
        if not route.price:
            warning = f"It has no price, so every result is reused for {route.reuse_seconds:,} seconds."
            self.message_user(request, warning, messages.WARNING)
        return go_back(self, request)


def _savings(request: HttpRequest) -> Savings:
    days = next((each for each in PERIODS if str(each) == request.GET.get("days")), USUAL_DAYS)
    return Savings(days, time.time())
