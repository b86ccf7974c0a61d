"""Showing which rule wins."""

import time
from dataclasses import dataclass

from django import forms
from django.db.models import Q

from l2b.evaluation import actions
from l2b.evaluation.rules import Rulebook, Ruling, scope_of
from l2b.models import Carrier, Rule
from l2b.models.overrides import Override
from ratelimits.models import Client, Environment


@dataclass(frozen=True)
class Precedence:
    rules: list[Rule]  # the winner first
    overrides: list[Override]
    ruling: Ruling

    @classmethod
    def of(cls, environment: str, client_id: int, carrier: str, action: str) -> "Precedence":
        dimension, now = (environment, client_id, carrier, action), time.time()
        candidates = Rule.objects.filter(
            Q(client=None) | Q(client=client_id), Q(carrier=None) | Q(carrier__code=carrier)
        )
        rules = {scope_of(rule): rule for rule in candidates.select_related("client", "carrier")}
        in_force = Override.objects.in_force().filter(Q(account=None) | Q(account__client=client_id))
        rulebook = Rulebook(
            (),
            {scope: rule.as_terms() for scope, rule in rules.items()},
            in_force.select_related("account__client").order_by("pk"),
        )
        return cls(
            [rules[scope] for scope in rulebook.matches(*dimension)],
            rulebook.overrides_for(*dimension, now),
            rulebook.ruling(*dimension, now),
        )


class DimensionForm(forms.Form):
    environment = forms.ChoiceField(choices=Environment.choices)
    client = forms.CharField(widget=forms.TextInput({"placeholder": "Its code"}))
    carrier = forms.ModelChoiceField(Carrier.objects.all(), to_field_name="code", empty_label=None)
    action = forms.ChoiceField(choices=actions.choices)

    def clean_client(self) -> Client:
        code = self.cleaned_data["client"]
        if client := Client.objects.filter(code__iexact=code).first():
            return client
        raise forms.ValidationError(f"There is no client “{code}”.")

    def precedence(self) -> Precedence | None:
        if not self.is_valid():
            return None
        asked = self.cleaned_data
        return Precedence.of(asked["environment"], asked["client"].pk, asked["carrier"].code, asked["action"])
