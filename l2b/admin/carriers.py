from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse

from l2b.admin.transfer import Transferable
from l2b.counting import unrecognised
from l2b.models import Carrier
from l2b.models.carriers import CarrierRatio
from l2b.transfer.configuration import Carriers


@admin.register(Carrier)
class CarrierAdmin(Transferable, admin.ModelAdmin[Carrier]):
    table = Carriers()
    list_display = ["code", "name", "contract_limit", "contract_days"]
    search_fields = ["code", "name"]
    change_list_template = "l2b/admin/list_with_sightings.html"

    def get_readonly_fields(self, request: HttpRequest, obj: Carrier | None = None) -> list[str]:
        # Counts and bookings are filed under the code.
        return ["code"] if obj else []

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        rows, counts, forbidden, protected = super().get_deleted_objects(objs, request)
        # Nobody may delete a ratio alone, but it goes with its carrier.
        return rows, counts, forbidden - {CarrierRatio._meta.verbose_name}, protected

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        unknown = unrecognised.carriers_still_unknown()
        return super().changelist_view(request, {"heading": "Unknown codes in traffic", "sightings": unknown})
