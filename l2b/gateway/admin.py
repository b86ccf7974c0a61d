from typing import Any

from django import forms
from django.contrib import admin
from django.db import models
from django.http import HttpRequest, HttpResponse

from l2b.counting import unrecognised
from l2b.gateway.differences import from_presets
from l2b.gateway.models import Route, Upstream
from ratelimits.admin.secrets import HidesSecrets


@admin.register(Upstream)
class UpstreamAdmin(HidesSecrets, admin.ModelAdmin[Upstream]):
    list_display = ["name", "live_url", "sandbox_url", "identity", "timeout_seconds"]


@admin.register(Route)
class RouteAdmin(admin.ModelAdmin[Route]):
    list_display = ["path", "method", "upstream", "action", "scope", "search", "metered", "idempotency"]
    list_filter = ["upstream", "action"]
    search_fields = ["path"]
    change_list_template = "l2b/admin/route_list.html"
    formfield_overrides = {models.TextField: {"widget": forms.Textarea({"rows": 2, "cols": 80})}}
    fieldsets = [
        (None, {"fields": ["method", "path", "upstream", "scope", "action", "success"]}),
        ("Limits", {"fields": ["metered", "search", "search_when", "idempotency"]}),
        (
            "Finding the carrier",
            {"fields": ["token", "carrier", "response_carrier", "learn", "token_seconds"]},
        ),
        ("Control", {"fields": ["ignore_fields", "degraded_seconds", "rejected_http_status"]}),
        ("Bookings", {"fields": ["booking", "already_booked", "unknown_outcome", "cancellation"]}),
    ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        seen = {
            "heading": "Unlisted paths that partners called",
            "sightings": unrecognised.unlisted_paths.latest(),
            "differences": from_presets(),
        }
        return super().changelist_view(request, seen)
