import time
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import URLPattern, path
from django.utils.decorators import method_decorator
from django.views.decorators.http import require_POST

from l2b.admin.actions import ChoosesAction
from l2b.admin.console.precedence import DimensionForm
from l2b.admin.pages import STYLES, render_page
from l2b.admin.transfer import Transferable
from l2b.admin.trying import MOST_ROWS_SHOWN, PeriodForm
from l2b.evaluation.apply_changes import adopt_rules
from l2b.evaluation.trials import Trial
from l2b.models import Rule
from l2b.transfer.configuration import Rules


class RuleForm(ChoosesAction, forms.ModelForm[Rule]):
    pass


@admin.register(Rule)
class RuleAdmin(Transferable, admin.ModelAdmin[Rule]):
    table = Rules()
    form = RuleForm
    change_form_template = "l2b/admin/console/rule_form.html"
    change_list_template = "l2b/admin/console/rule_list.html"
    list_display = ["__str__", "mode", "limit", "base_orders", "window_hours", "on_miss"]
    list_filter = ["environment", "mode", "action"]
    list_select_related = ["client", "carrier"]
    search_fields = ["client__code", "carrier__code"]
    autocomplete_fields = ["client", "carrier"]
    fieldsets = [
        ("Applies to", {"fields": ["environment", "client", "carrier", "action"]}),
        ("Limit", {"fields": ["window_hours", "limit", "base_orders", "mode", "on_miss"]}),
        (
            "Thresholds",
            {
                "fields": [
                    "warn_percent",
                    ("control_percent", "control_after"),
                    ("release_percent", "release_after"),
                    ("recover_percent", "recover_after"),
                ]
            },
        ),
    ]

    class Media:
        css = STYLES
        js = ["l2b/trial.js"]

    def get_urls(self) -> list[URLPattern]:
        guarded = self.admin_site.admin_view
        return [
            path("which/", guarded(self.which_view), name="l2b_rule_which"),
            path("try/", guarded(self.try_view), name="l2b_rule_try"),
            path("<int:pk>/try/", guarded(self.try_view), name="l2b_rule_try"),
            *super().get_urls(),
        ]

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        if self._may_try(request, context["original"]):
            context["period"] = PeriodForm()
        return super().render_change_form(request, context, *args, **kwargs)

    def which_view(self, request: HttpRequest) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        form = DimensionForm(request.GET or None)
        return render_page(self, request, "which", "Which rule wins", form=form, precedence=form.precedence())

    @method_decorator(require_POST)
    def try_view(self, request: HttpRequest, pk: int | None = None) -> HttpResponse:
        """Takes the rule form as it stands, saves nothing, and answers with a part of its page."""
        rule = None if pk is None else get_object_or_404(Rule, pk=pk)
        if not self._may_try(request, rule):
            raise PermissionDenied
        form = self.get_form(request, rule, change=rule is not None)(request.POST, instance=rule)
        period = PeriodForm(request.POST)
        if not (form.is_valid() and period.is_valid()):
            return render_page(self, request, "trial_problems", "", forms=[form, period])
        trial = Trial(form.instance, period.cleaned_data["days"], time.time())
        rows = [row for row in trial.comparisons if row.proposed.episodes or row.recorded.episodes]
        shown, others = rows[:MOST_ROWS_SHOWN], len(rows[MOST_ROWS_SHOWN:])
        return render_page(self, request, "trial", "", trial=trial, rows=shown, others=others)

    def _may_try(self, request: HttpRequest, rule: Rule | None) -> bool:
        may_save = self.has_change_permission(request, rule) if rule else self.has_add_permission(request)
        return may_save and request.user.has_perm("l2b.view_dimension")

    def save_model(self, request: HttpRequest, obj: Rule, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        self._adopt(request)

    def delete_model(self, request: HttpRequest, obj: Rule) -> None:
        super().delete_model(request, obj)
        self._adopt(request)

    @transaction.atomic
    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Rule]) -> None:
        super().delete_queryset(request, queryset)
        self._adopt(request)

    def _adopt(self, request: HttpRequest) -> None:
        for effect in adopt_rules():
            self.message_user(request, effect, messages.WARNING)
