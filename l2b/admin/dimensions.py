from django.contrib import admin

from l2b.admin.read_only import ReadOnly
from l2b.models import Dimension, Snapshot
from l2b.models.dimensions import Evaluated


@admin.display(description="usage", ordering="usage_percent")
def usage(row: Evaluated) -> str:
    return "no rule" if row.usage_percent is None else f"{row.usage_percent:.1f}%"


@admin.register(Dimension)
class DimensionAdmin(ReadOnly, admin.ModelAdmin[Dimension]):
    list_display = ["__str__", "state", usage, "requests", "paid_orders", "terms", "window_end"]
    list_filter = ["state", "account__environment", "action"]
    list_select_related = ["account__client", "terms"]
    search_fields = ["account__client__code", "=carrier"]


@admin.register(Snapshot)
class SnapshotAdmin(ReadOnly, admin.ModelAdmin[Snapshot]):
    list_display = [
        "window_end",
        "dimension",
        "previous_state",
        "state",
        usage,
        "requests",
        "paid_orders",
        "terms",
    ]
    list_filter = ["state", "reason"]
    list_select_related = ["dimension__account__client", "terms"]
    search_fields = ["dimension__account__client__code", "=dimension__carrier"]
    show_full_result_count = False
