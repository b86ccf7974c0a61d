"""Keys, and the limits and rules that apply to them."""

import time
from datetime import timedelta
from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import NoReverseMatch, reverse
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from l2b.bookings import allowances
from portal.mail import public_link
from portal.views.base import Change, Page
from ratelimits import issuing
from ratelimits.core.addresses import client_address
from ratelimits.models import ApiKey


class Keys(Page):
    template_name = "portal/keys.html"
    section = "keys"
    title = _("Keys")
    lead = _("The key chooses the environment. Each has its own rate limit and daily quota.")

    def content(self) -> dict[str, Any]:
        page = self.paginate(
            ApiKey.objects.filter(account=self.account).with_last_use().order_by("-revoked_at", "-pk")
        )
        live = allowances.read(self.account.pk, self.account.limits, time.time()).last_used
        return {
            "page": page,
            "keys": [(key, live.get(key.pk, key.last_used_at)) for key in page],
            "now": timezone.now(),
            "address": client_address(self.request.META),
        }


class KeyForm(forms.Form):
    name = forms.CharField(
        label=_("Name"), max_length=100, required=False, help_text=_("What will use it, such as “Web shop”.")
    )
    kind = forms.ChoiceField(
        label=_("Kind"),
        choices=[
            ("bearer", _("Bearer: sent with each request")),
            ("signing", _("Signing: signs each request, and is never sent")),
        ],
        initial="bearer",
        widget=forms.RadioSelect,
    )
    days = forms.TypedChoiceField(
        label=_("Expires"),
        choices=[(0, _("Never")), (30, _("In 30 days")), (90, _("In 90 days")), (365, _("In a year"))],
        coerce=int,
    )


class RotationForm(forms.Form):
    hours = forms.TypedChoiceField(
        label=_("The present secret stops working"),
        choices=[(0, _("Now")), (1, _("In an hour")), (24, _("In 24 hours")), (168, _("In 7 days"))],
        coerce=int,
        initial=24,
        widget=forms.RadioSelect,
        help_text=_("Leave yourself time to deploy the new one. If the secret has leaked, choose now."),
    )


class KeyChange(Change):
    section = "keys"

    def load(self) -> None:
        if "key" in self.kwargs:
            self.key = get_object_or_404(self.account.keys, public_id=self.kwargs["key"])
            self.title = self.title % {"name": self.key.name or self.key.public_id}

    def show_key(self, issued: issuing.IssuedKey) -> HttpResponse:
        heading = gettext("Your key is ready")
        if issued.key.signing:
            advice = gettext("Sign each request with it, and send `X-Key-Id: %(id)s`. The guide shows how.")
            return self.show_once(heading, issued.secret, advice % {"id": issued.key.public_id})
        advice = gettext(
            "Send it as `Authorization: Bearer KEY`. Keep it out of browsers, apps and repositories."
        )
        return self.show_once(heading, issued.secret, advice, self._first_call(issued.secret))

    def _first_call(self, secret: str) -> str:
        try:
            url = public_link(self.request, reverse("l2b:usage"))
        except NoReverseMatch:  # A host project need not mount it.
            return ""
        return f"curl {url} \\\n  -H 'Authorization: Bearer {secret}'"


class CreateKey(KeyChange):
    form_class = KeyForm
    title = _("Create a key")
    submit = _("Create key")

    def perform(self, values: dict[str, Any]) -> HttpResponse:
        expires_at = timezone.now() + timedelta(days=values["days"]) if values["days"] else None
        signing = values["kind"] == "signing"
        return self.show_key(
            issuing.issue_key(self.account, name=values["name"], expires_at=expires_at, signing=signing)
        )


class RotateKey(KeyChange):
    form_class = RotationForm
    title = _("Rotate %(name)s")
    lead = _("The key gets a new secret. Its id and its counters stay as they are.")
    submit = _("Rotate key")

    def perform(self, values: dict[str, Any]) -> HttpResponse:
        return self.show_key(issuing.rotate_key(self.key, timedelta(hours=values["hours"])))


class RevokeKey(KeyChange):
    title = _("Revoke %(name)s")
    warning = _(
        "Calls with this key will get 401 within 2 seconds, and this cannot be undone. "
        "It counts toward your number of keys until midnight UTC, so to replace a key, rotate it."
    )
    submit = _("Revoke key")
    is_destructive = True

    def perform(self, values: dict[str, Any]) -> HttpResponse:
        ApiKey.objects.filter(pk=self.key.pk).revoke()
        return self.done(_("The key is revoked."))
