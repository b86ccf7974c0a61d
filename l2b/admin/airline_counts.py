"""Entering an airline's own figures. A mistake is mended by entering them again."""

import time
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.validators import MaxValueValidator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from l2b.evaluation import contracts, looks
from l2b.models.contracts import AirlineCount

# Far beyond any airline's, and small enough that no total or forecast overflows its column.
MOST = {"looks": 10**12, "orders": 10**9}
ENTERED = ["carrier", "looks", "orders"]
DERIVED = ["entered_at", "first_day", "extra_looks", "extra_orders"]


class AirlineCountForm(forms.ModelForm[AirlineCount]):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in MOST.keys() & self.fields.keys():
            self.fields[name].validators.append(MaxValueValidator(MOST[name]))


@admin.register(AirlineCount)
class AirlineCountAdmin(admin.ModelAdmin[AirlineCount]):
    form = AirlineCountForm
    list_display = ["__str__", "first_day", "looks", "extra_looks", "orders", "extra_orders"]
    list_select_related = ["carrier"]
    search_fields = ["=carrier__code"]
    ordering = ["-pk"]

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_fieldsets(self, request: HttpRequest, obj: AirlineCount | None = None) -> Any:
        advice = (
            "For the contract's period so far. They take the place of any that were entered before, "
            "and under enforce they change who is shed from the next evaluation."
        )
        return [(None, {"fields": ENTERED + DERIVED} if obj else {"fields": ENTERED, "description": advice})]

    def save_model(self, request: HttpRequest, obj: AirlineCount, form: Any, change: bool) -> None:
        looks.enter(obj)
        contracts.refresh(obj.carrier, time.time())

    def response_add(
        self, request: HttpRequest, obj: AirlineCount, post_url_continue: str | None = None
    ) -> HttpResponse:
        if "_addanother" in request.POST or not request.user.has_perm("l2b.view_carrierratio"):
            return super().response_add(request, obj, post_url_continue)
        self.message_user(request, f"The totals now include {obj.carrier}'s own figures.", messages.SUCCESS)
        return redirect(f"{self.admin_site.name}:l2b_carrierratio_change", obj.carrier_id)
