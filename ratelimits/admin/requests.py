"""Answering partners' requests.

A POST to `admin:l2b_ratelimits_partnerrequest_approve` or `_decline` decides one, so any page can offer
the buttons. It may carry `plan`, `cap`, `answer` and `next`.
"""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.utils import unquote
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

from ratelimits.models import Plan
from ratelimits.models.requests import TEXT_LENGTH, PartnerRequest

PAGES = "l2b_ratelimits_partnerrequest"


class AnswerForm(forms.Form):
    plan = forms.ModelChoiceField(Plan.objects.all(), required=False, help_text="For the live account.")
    cap = forms.IntegerField(required=False, min_value=1, help_text="Searches per booking.")
    answer = forms.CharField(
        required=False,
        max_length=TEXT_LENGTH,
        widget=forms.Textarea({"rows": 3, "cols": 60}),
        help_text="The partner sees this.",
    )

    def __init__(self, asked: PartnerRequest, data: Any = None) -> None:
        live = asked.live_account
        super().__init__(data, initial={"cap": asked.cap, "plan": live and live.plan_id})
        del self.fields["cap" if asked.kind == asked.Kind.GO_LIVE else "plan"]

    def values(self) -> dict[str, Any]:
        if not self.is_valid():
            raise ValidationError([f"{field.label}: {error}" for field in self for error in field.errors])
        return self.cleaned_data


@admin.register(PartnerRequest)
class PartnerRequestAdmin(admin.ModelAdmin[PartnerRequest]):
    list_display = ["__str__", "account", "cap", "status", "created_at", "decided_by"]
    list_filter = ["status", "kind"]
    list_select_related = ["account__client"]
    search_fields = ["account__client__code", "account__client__name"]
    change_form_template = "ratelimits/admin/request.html"

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        fields = ["account", "status", "message", "requested_by", "created_at"]
        if obj.kind == obj.Kind.RAISE_CAP:
            fields += ["present_cap", "cap"] + ["granted_cap"] * (obj.granted_cap is not None)
        return fields if obj.status == obj.Status.OPEN else [*fields, "answer", "decided_by", "decided_at"]

    @admin.display
    def present_cap(self, asked: PartnerRequest) -> int | None:
        return asked.account.limits.searches_per_booking

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: PartnerRequest | None = None) -> bool:
        """A request is answered, never edited."""
        return False

    def may_answer(self, request: HttpRequest) -> bool:
        return super().has_change_permission(request)

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> Any:
        asked = context["original"]
        context |= {"title": str(asked), "subtitle": None}
        if asked.status == asked.Status.OPEN and self.may_answer(request):
            context["answer_form"] = AnswerForm(asked)
        return super().render_change_form(request, context, *args, **kwargs)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(require_POST(self.answer_view))
        return [
            path("<object_id>/approve/", view, {"approve": True}, name=f"{PAGES}_approve"),
            path("<object_id>/decline/", view, {"approve": False}, name=f"{PAGES}_decline"),
            *super().get_urls(),
        ]

    def answer_view(self, request: HttpRequest, object_id: str, approve: bool) -> HttpResponse:
        if not self.may_answer(request):
            raise PermissionDenied
        if (asked := self.get_object(request, unquote(object_id))) is None:
            raise Http404
        by = request.user.get_username()
        try:
            values = AnswerForm(asked, request.POST).values()
            if approve:
                asked.approve(by=by, **values)
            else:
                asked.decline(by=by, answer=values["answer"])
        except ValidationError as error:
            self.message_user(request, " ".join(error.messages), messages.ERROR)
            return redirect(f"{self.admin_site.name}:{PAGES}_change", asked.pk)
        self.log_change(request, asked, f"{asked.get_status_display()}.")
        self.message_user(request, f"{asked.get_status_display()} “{asked}”.")
        back = request.POST.get("next", "")
        if back.startswith("/") and url_has_allowed_host_and_scheme(back, allowed_hosts=None):
            return redirect(back)
        return redirect(f"{self.admin_site.name}:{PAGES}_changelist")
