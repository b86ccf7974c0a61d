"""Asking ops for something."""

from contextlib import suppress
from typing import Any

from django import forms
from django.db import transaction
from django.http import HttpResponse
from django.urls import NoReverseMatch, reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from l2b.notices import tell_ops
from portal.views.base import Change, Page
from ratelimits.models import Environment
from ratelimits.models.requests import TEXT_LENGTH, PartnerRequest
from webhooks.events import Text


class Requests(Page):
    template_name = "portal/requests.html"
    section = "requests"
    title = _("Requests")
    lead = _("Ask to go live, or for a higher cap, and follow the answer here.")

    def content(self) -> dict[str, Any]:
        own = PartnerRequest.objects.filter(account__client=self.visit.client).select_related("account")
        return {
            "page": self.paginate(own),
            "is_going_live": own.open().filter(kind=PartnerRequest.Kind.GO_LIVE).exists(),
        }


class GoLiveForm(forms.Form):
    message = forms.CharField(
        label=_("Message"),
        max_length=TEXT_LENGTH,
        required=False,
        widget=forms.Textarea({"rows": 5}),
        help_text=_("Say what you have built, and how many searches and bookings you expect."),
    )


class CapForm(GoLiveForm):
    cap = forms.IntegerField(label=_("Searches per booking"), min_value=1)
    field_order = ["cap"]


def _tell_ops_of(request: PartnerRequest) -> None:
    title = Text("{client} has a request", "{client} 提交了一项申请").fill(client=request.account.client.code)
    text = Text(
        "It asks to go live." if request.kind == request.Kind.GO_LIVE else "It asks for a cap of {cap}.",
        "对方申请正式上线。" if request.kind == request.Kind.GO_LIVE else "对方申请将上限提高到 {cap}。",
    ).fill(cap=request.cap)
    path = ""
    with suppress(NoReverseMatch):  # A host project need not have the admin.
        path = reverse("admin:l2b_ratelimits_partnerrequest_change", args=[request.pk])
    tell_ops(f"request:{request.pk}", title, text, path=path)


class Ask(Change):
    section = "requests"
    submit = _("Send request")
    kind: str

    def perform(self, values: dict[str, Any]) -> HttpResponse:
        by = self.visit.membership.user.get_username()
        with transaction.atomic():
            _tell_ops_of(PartnerRequest.objects.submit(self.account, self.kind, by=by, **values))
        return self.done(_("Your request is sent. The answer will appear here."))


class GoLive(Ask):
    form_class = GoLiveForm
    kind = PartnerRequest.Kind.GO_LIVE
    title = _("Ask to go live")
    lead = _("Live keys reach real inventory, and are issued after a review of your integration.")

    def load(self) -> None:
        # The request is about the client, so it hangs on the one account that every client has.
        self.account = self.visit.client.accounts.get(environment=Environment.SANDBOX)


class RaiseCap(Ask):
    form_class = CapForm
    kind = PartnerRequest.Kind.RAISE_CAP
    title = _("Ask for a higher cap")

    def load(self) -> None:
        if (cap := self.account.limits.searches_per_booking) is not None:
            self.lead = gettext("Each booking now adds %(cap)s searches to your allowance.") % {"cap": cap}
