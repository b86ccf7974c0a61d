from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import models
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.decorators import method_decorator
from django.views.decorators.debug import sensitive_post_parameters, sensitive_variables

from l2b.gateway import conflicts, unlisted
from l2b.gateway.differences import from_presets
from l2b.gateway.explain.explanations import explain
from l2b.gateway.explain.forms import ExplainForm
from l2b.gateway.models import ANY_METHOD, Route, Upstream
from ratelimits.admin.secrets import HidesSecrets, KeepsSecretsForm


class LinesField(forms.CharField):
    def to_python(self, value: Any) -> str:
        """A browser ends lines otherwise than a file does, and `l2b apply` would report a change."""
        return str(super().to_python(value)).replace("\r\n", "\n")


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
    formfield_overrides = HidesSecrets.formfield_overrides | {models.TextField: {"form_class": LinesField}}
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
    change_form_template = "l2b/admin/route_form.html"
    formfield_overrides = {
        models.TextField: {"form_class": LinesField, "widget": forms.Textarea({"rows": 2, "cols": 80})}
    }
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
            {
                "fields": [
                    "token",
                    "carrier",
                    "response_carrier",
                    "learn",
                    "token_seconds",
                    "market",
                    "search_id",
                ]
            },
        ),
        (
            "Control",
            {"fields": ["ignore_fields", "ignore_headers", "degraded_seconds", "rejected_http_status"]},
        ),
        (
            "Reuse",
            {"fields": ["reuse", "single_use", "reuse_seconds", "price", "departure", "stale_percent"]},
        ),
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

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.explain_view)
        return [path("explain/", view, name="l2b_gateway_route_explain"), *super().get_urls()]

    # A report of an error must not carry the pasted text either.
    @method_decorator([sensitive_post_parameters(), sensitive_variables()])
    def explain_view(self, request: HttpRequest) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        form = ExplainForm(request.POST if request.method == "POST" else None)
        if route_path := request.GET.get("path"):
            method = request.GET.get("method", ANY_METHOD).replace(ANY_METHOD, "POST")
            form.initial["request"] = f"{method} {route_path.removesuffix('*')}\n\n"
        request.current_app = self.admin_site.name
        context = self.admin_site.each_context(request) | {
            "title": "Explain a call",
            "opts": self.opts,
            "form": form,
            "most_bytes": settings.DATA_UPLOAD_MAX_MEMORY_SIZE,
        }
        if form.is_valid():
            context["explanation"] = explain(form.cleaned_data["request"], form.cleaned_data["response"])
        return TemplateResponse(request, "l2b/admin/explain.html", context)
