from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import URLPattern, path
from django.utils.decorators import method_decorator
from django.views.decorators.http import require_POST

from l2b.admin.pages import go_back, render_page
from l2b.admin.read_only import ReadOnly
from l2b.models.dimensions import Dashboard
from ratelimits.models import Plan
from ratelimits.models.requests import PartnerRequest


class DecisionForm(forms.Form):
    decision = forms.ChoiceField(choices={"approve": "Approve", "decline": "Decline"})
    plan = forms.ModelChoiceField(Plan.objects.all(), required=False)


@admin.register(Dashboard)
class DashboardAdmin(ReadOnly, admin.ModelAdmin[Any]):
    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.has_perm("l2b.view_dimension")

    def get_urls(self) -> list[URLPattern]:
        decide = self.admin_site.admin_view(self.decide_view)
        return [path("requests/<int:pk>/", decide, name="l2b_dashboard_decide"), *super().get_urls()]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        return render_page(self, request, "dashboard_page", "Dashboard")

    @method_decorator(require_POST)
    def decide_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        if not request.user.has_perm("l2b_ratelimits.change_partnerrequest"):
            raise PermissionDenied
        asked = get_object_or_404(PartnerRequest, pk=pk)
        form, by = DecisionForm(request.POST), request.user.get_username()
        try:
            if not form.is_valid():
                raise ValidationError("That plan or decision does not exist. Choose again.")
            if form.cleaned_data["decision"] == "approve":
                asked.approve(plan=form.cleaned_data["plan"], by=by)
            else:
                asked.decline(by=by)
        except ValidationError as error:
            self.message_user(request, " ".join(error.messages), messages.ERROR)
        else:
            self.log_change(request, asked, asked.get_status_display())
            self.message_user(request, f"{asked.get_status_display()}. {asked}.", messages.SUCCESS)
        return go_back(self, request)
