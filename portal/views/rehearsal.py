"""Forcing a state in the sandbox, so that a partner can test how its code copes."""

from datetime import timedelta
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from l2b import overrides
from l2b.evaluation import actions
from l2b.models import Carrier
from l2b.models.carriers import SANDBOX_CARRIERS
from l2b.policy import State
from portal.views.base import Action, Change, Page

# It also tells a partner's own forces from ops', which the partner may neither end nor replace.
REASON = "Rehearsal from the portal"
MOST_MINUTES = 120


class Rehearsal(Page):
    template_name = "portal/rehearsal.html"
    section = "rehearsal"
    title = _("Rehearsal")
    lead = _(
        "Put a sandbox dimension into WARNING or CONTROL, and see how your code copes before it matters."
    )

    def content(self) -> dict[str, Any]:
        return {"forces": overrides.forces(self.account).filter(reason=REASON)}


def _carriers() -> list[tuple[str, str]]:
    """The test supplier's come first, since they have inventory to call."""
    names = SANDBOX_CARRIERS | dict(Carrier.objects.values_list("code", "name"))
    return [(code, f"{code} {name}") for code, name in names.items()]


class RehearsalForm(forms.Form):
    carrier = forms.ChoiceField(label=_("Carrier"), choices=_carriers)
    action = forms.ChoiceField(label=_("Action"), choices=actions.choices)
    state = forms.ChoiceField(
        label=_("State"),
        choices=[
            (State.WARNING.value, _("WARNING: calls go live, with a header and a notice")),
            (State.CONTROL.value, _("CONTROL: repeats are DEGRADED, and new requests get 907")),
        ],
        initial=State.CONTROL.value,
        widget=forms.RadioSelect,
    )
    minutes = forms.IntegerField(label=_("Minutes"), initial=10, min_value=1, max_value=MOST_MINUTES)


class StartRehearsal(Change):
    section = "rehearsal"
    form_class = RehearsalForm
    title = _("Force a state")
    lead = _("It starts at once, needs no rule and no traffic, and never touches live.")
    submit = _("Force state")

    def perform(self, values: dict[str, Any]) -> HttpResponse:
        dimension = self.account, values["carrier"], values["action"]
        if overrides.forces(*dimension).exclude(reason=REASON).exists():
            raise ValidationError(_("Your account manager has set this dimension's state. Choose another."))
        until = timezone.now() + timedelta(minutes=values["minutes"])
        overrides.force_state(*dimension, values["state"], until, REASON, by=self.request.user)
        return self.done(gettext("%(carrier)s %(action)s is in %(state)s.") % values)


class EndRehearsal(Action):
    section = "rehearsal"

    def load(self) -> None:
        self.force = get_object_or_404(self.account.overrides, reason=REASON, pk=self.kwargs["force"])

    def perform(self) -> str:
        overrides.end(self.force)
        return gettext("The rehearsal has ended.")
