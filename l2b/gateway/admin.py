from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.db import models
from django.http import HttpRequest, HttpResponse

from l2b.gateway import conflicts, unlisted
from l2b.gateway.differences import from_presets
from l2b.gateway.models import Route, Upstream
from ratelimits.admin.secrets import HidesSecrets, KeepsSecretsForm


class UpstreamForm(KeepsSecretsForm):
    def clean(self) -> dict[str, Any] | None:
        values = super().clean()
        if self.instance.pk and (identity := self.cleaned_data.get("identity")):
            routes = list(self.instance.routes.all())
            self.instance.identity = identity
            for route, problem in conflicts.of(routes, ()):
                raise ValidationError({"identity": f"{route}: {problem}"})
        return values


@admin.register(Upstream)
class UpstreamAdmin(HidesSecrets, admin.ModelAdmin[Upstream]):
    form = UpstreamForm
    list_display = ["name", "live_url", "sandbox_url", "identity", "strip_prefix", "timeout_seconds"]


class RouteForm(forms.ModelForm[Route]):
    def full_clean(self) -> None:
        super().full_clean()
        if self.is_bound and not self.errors:
            for _, problem in conflicts.of([self.instance], Route.objects.select_related("upstream")):
                self.add_error(None, problem)


@admin.register(Route)
class RouteAdmin(admin.ModelAdmin[Route]):
    form = RouteForm
    list_display = [
        "path",
        "method",
        "summary",
        "upstream",
        "action",
        "scope",
        "search",
        "metered",
        "idempotency",
    ]
    list_filter = ["upstream", "action"]
    search_fields = ["path", "summary", "when"]
    change_list_template = "l2b/admin/route_list.html"
    formfield_overrides = {models.TextField: {"widget": forms.Textarea({"rows": 2, "cols": 80})}}
    fieldsets = [
        (
            None,
            {
                "fields": [
                    "method",
                    "path",
                    "when",
                    "upstream",
                    "summary",
                    "format",
                    "scope",
                    "action",
                    "success",
                ]
            },
        ),
        ("Limits", {"fields": ["metered", "search", "search_when", "idempotency", "method_overrides"]}),
        (
            "Finding the carrier",
            {"fields": ["token", "carrier", "response_carrier", "learn", "token_seconds"]},
        ),
        ("Control", {"fields": ["ignore_fields", "degraded_seconds", "rejected_http_status"]}),
        ("Orders", {"fields": ["order", "add_on", "travellers"]}),
        ("Bookings", {"fields": ["booking", "booking_when", "already_booked", "unknown_outcome"]}),
        ("Cancellations", {"fields": ["cancellation", "cancellation_when"]}),
        ("Credentials", {"fields": ["credential", "login", "login_seconds"]}),
    ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        seen = {
            "heading": "Unlisted paths that partners called",
            "sightings": unlisted.still_unlisted(),
            "differences": from_presets(),
        }
        return super().changelist_view(request, seen)
