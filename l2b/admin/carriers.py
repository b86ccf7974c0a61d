import time
from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import URLPattern, path
from django.utils.decorators import method_decorator
from django.views.decorators.http import require_POST

from l2b.admin.pages import STYLES, render_page
from l2b.admin.transfer import Transferable
from l2b.admin.trying import MOST_ROWS_SHOWN, PeriodForm
from l2b.counting import unrecognised
from l2b.evaluation import actions, contracts
from l2b.evaluation.trials.contracts import ContractTrial
from l2b.models import Carrier
from l2b.models.carriers import CarrierRatio
from l2b.models.contracts import AirlineCount, Episode
from l2b.templatetags.l2b_console import period
from l2b.transfer.configuration import Carriers

# Nobody may delete these alone, but they go with their carrier.
DEPENDENTS = {model._meta.verbose_name for model in (AirlineCount, CarrierRatio, Episode)}


class CarrierForm(forms.ModelForm[Carrier]):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if "contract_actions" in self.fields:
            # Chosen and not typed, since a mistyped one would count nothing.
            names = dict.fromkeys([*self.instance.contract_actions, *actions.names()])
            self.fields["contract_actions"] = forms.MultipleChoiceField(
                choices=[(name, name) for name in names],
                required=False,
                widget=forms.CheckboxSelectMultiple({"class": "l2b-choices"}),
                help_text="Those that the airline counts. Tick none for all.",
            )


@admin.register(Carrier)
class CarrierAdmin(Transferable, admin.ModelAdmin[Carrier]):
    table = Carriers()
    form = CarrierForm
    list_display = ["code", "name", "contract_limit", "period", "mode"]
    list_filter = ["contract_mode"]
    search_fields = ["code", "name"]
    change_form_template = "l2b/admin/console/carrier_form.html"
    change_list_template = "l2b/admin/list_with_sightings.html"
    fieldsets = [
        (None, {"fields": ["code", "name"]}),
        (
            "The airline's contract",
            {
                "fields": [
                    "contract_limit",
                    "contract_base_orders",
                    "contract_period",
                    "contract_days",
                    "contract_actions",
                    "contract_price",
                    "contract_currency",
                    "contract_mode",
                ]
            },
        ),
    ]

    class Media:
        css = STYLES
        js = ["l2b/trial.js"]

    def period(self, carrier: Carrier) -> str | None:
        return period(carrier) if carrier.contract_limit else None

    @admin.display(ordering="contract_mode")
    def mode(self, carrier: Carrier) -> str | None:
        return carrier.contract_mode if carrier.contract_limit else None

    def get_readonly_fields(self, request: HttpRequest, obj: Carrier | None = None) -> list[str]:
        # Counts and bookings are filed under the code.
        return ["code"] if obj else []

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        rows, counts, forbidden, protected = super().get_deleted_objects(objs, request)
        return rows, counts, forbidden - DEPENDENTS, protected

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.try_view)
        return [path("<int:pk>/try/", view, name="l2b_carrier_try"), *super().get_urls()]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        unknown = unrecognised.carriers_still_unknown()
        return super().changelist_view(request, {"heading": "Unknown codes in traffic", "sightings": unknown})

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        if context["original"] and self._may_try(request):
            context["period"] = PeriodForm()
        return super().render_change_form(request, context, *args, **kwargs)

    @method_decorator(require_POST)
    def try_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        """Takes the form as it stands but under `enforce`, saves nothing, and answers with part of a page."""
        if not self._may_try(request):
            raise PermissionDenied
        carrier, values = get_object_or_404(Carrier, pk=pk), request.POST.copy()
        values["contract_mode"] = Carrier.Mode.ENFORCE
        form, span = (
            self.get_form(request, carrier, change=True)(values, instance=carrier),
            PeriodForm(values),
        )
        if not (form.is_valid() and span.is_valid()):
            return render_page(self, request, "trial_problems", "", forms=[form, span])
        trial = ContractTrial(form.instance, span.cleaned_data["days"], time.time())
        shown, others = trial.rows[:MOST_ROWS_SHOWN], len(trial.rows[MOST_ROWS_SHOWN:])
        return render_page(self, request, "contract_trial", "", trial=trial, rows=shown, others=others)

    def _may_try(self, request: HttpRequest) -> bool:
        return self.has_change_permission(request) and request.user.has_perm("l2b.view_carrierratio")

    def save_model(self, request: HttpRequest, obj: Carrier, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        contracts.refresh(obj, time.time())
