from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse

from l2b import sightings
from l2b.admin.transfer import Transferable
from l2b.models import Carrier


@admin.register(Carrier)
class CarrierAdmin(Transferable, admin.ModelAdmin[Carrier]):
    list_display = ["code", "name"]
    search_fields = ["code", "name"]
    change_list_template = "l2b/admin/list_with_sightings.html"

    def get_readonly_fields(self, request: HttpRequest, obj: Carrier | None = None) -> list[str]:
        # Counts and bookings are filed under the code.
        return ["code"] if obj else []

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        unknown = sightings.unknown_carriers.latest()
        for code in Carrier.objects.filter(code__in=[code for code in unknown if code.isalnum()]):
            del unknown[code.code]
        return super().changelist_view(request, {"heading": "Unknown codes in traffic", "sightings": unknown})
