from django.contrib import admin
from django.http import HttpRequest

from ratelimits.models.plans import SANDBOX_PLAN, Plan


@admin.register(Plan)
class PlanAdmin(admin.ModelAdmin[Plan]):
    list_display = [
        "name",
        "rate_per_second",
        "burst",
        "daily_quota",
        "searches_per_booking",
        "mode",
        "price_per_excess_search",
    ]
    search_fields = ["name"]

    def get_readonly_fields(self, request: HttpRequest, obj: Plan | None = None) -> list[str]:
        return ["name"] if obj and obj.name == SANDBOX_PLAN else []

    def has_delete_permission(self, request: HttpRequest, obj: Plan | None = None) -> bool:
        return super().has_delete_permission(request, obj) and not (obj and obj.name == SANDBOX_PLAN)
