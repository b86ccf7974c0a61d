from typing import Any

from django.contrib import admin, messages
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest

from l2b.admin.transfer import Transferable
from l2b.evaluation import adopt_rules
from l2b.models import Rule


@admin.register(Rule)
class RuleAdmin(Transferable, admin.ModelAdmin[Rule]):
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
