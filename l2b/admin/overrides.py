import json
from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import URLPattern, path
from django.utils import timezone
from django.utils.decorators import method_decorator
from django.views.decorators.http import require_POST

from l2b import overrides
from l2b.admin.actions import ChoosesAction
from l2b.admin.pages import STYLES, go_back
from l2b.models.overrides import PARTS, SHAPES, Kind, Override

EFFECTS: dict[str, str] = {
    Kind.EXEMPT: "Nothing is blocked for this client, or for the carrier or action that you name. "
    f"It is still measured and warned. {overrides.NOTICE_FIRST}",
    Kind.GRANT_ORDERS: "They count as paid orders on this carrier. If enough, the state steps down now.",
    Kind.GRANT_SEARCHES: "They add to the search allowance. Searches made with them stay in its window.",
    Kind.FORCE: "The dimension stays in this state whatever its usage, and the client is told. "
    "CONTROL blocks under any rule or none, unless the client is exempt or control is off.",
    Kind.FREEZE: "No state rises on this carrier, or on any if you name none. States can still fall.",
    Kind.CONTROL_OFF: f"Nothing is blocked for anyone. {overrides.NOTICE_FIRST} "
    "Rate limits, quotas and search allowances still apply.",
}


class OverrideForm(ChoosesAction, forms.ModelForm[Override]):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if kind := self.fields.get("kind"):
            kinds = {name: shape._asdict() | {"effect": EFFECTS[name]} for name, shape in SHAPES.items()}
            kind.widget.attrs["data-kinds"] = json.dumps(kinds)
            kind.help_text = "It takes effect within 2 seconds."


class InForceFilter(admin.SimpleListFilter):
    title = parameter_name = "status"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("in_force", "In force")]

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        return queryset.in_force() if self.value() else queryset


@admin.register(Override)
class OverrideAdmin(admin.ModelAdmin[Override]):
    """Overrides are started and ended, never edited or deleted, so the list is also their record."""

    form = OverrideForm
    change_form_template = "l2b/admin/console/override.html"
    list_display = ["what", "whom", "in_force", "expires_at", "reason", "created_by"]
    list_filter = [InForceFilter, "kind", "account__environment"]
    list_select_related = ["account__client", "created_by"]
    search_fields = ["account__client__code", "=carrier", "reason"]
    autocomplete_fields = ["account"]
    actions = ["end"]

    class Media:
        css = STYLES
        js = ["l2b/override_form.js"]

    @admin.display(boolean=True)
    def in_force(self, override: Override) -> bool:
        return override.is_in_force

    def get_fields(self, request: HttpRequest, obj: Override | None = None) -> Any:
        if obj is None:
            return ["kind", *PARTS, "reason", "expires_at"]
        return [*self.list_display, "created_at"]

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        tomorrow = timezone.localtime().replace(second=0, microsecond=0) + timedelta(days=1)
        return super().get_changeform_initial_data(request) | {"expires_at": tomorrow}

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_end_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("l2b.change_override")

    def save_model(self, request: HttpRequest, obj: Override, form: Any, change: bool) -> None:
        obj.created_by_id = request.user.pk
        overrides.start(obj)
        for effect in EFFECTS[obj.kind], *overrides.warnings_about(obj):
            self.message_user(request, effect, messages.WARNING)

    def get_urls(self) -> list[URLPattern]:
        end = self.admin_site.admin_view(self.end_view)
        return [path("<int:pk>/end/", end, name="l2b_override_end"), *super().get_urls()]

    @method_decorator(require_POST)
    def end_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        if not self.has_end_permission(request):
            raise PermissionDenied
        self.end(request, [get_object_or_404(Override, pk=pk)])
        return go_back(self, request)

    @admin.action(description="End selected overrides now", permissions=["end"])
    def end(self, request: HttpRequest, chosen: QuerySet[Override] | list[Override]) -> None:
        ending = [override for override in chosen if override.is_in_force]
        overrides.end(*ending)
        for override in ending:
            self.log_change(request, override, "Ended early.")
        self.message_user(request, f"Ended {len(ending)} override(s). {overrides.NOTICE_FIRST}")
