from datetime import UTC, date
from functools import cached_property
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.db import models

from l2b.models.carriers import CODE_LENGTH, Carrier
from l2b.policy.contracts import ContractStanding

TERMS = [field for field in Carrier._meta.fields if field.name.startswith("contract_")]


def terms_of(carrier: Carrier) -> dict[str, Any]:
    return {field.name: getattr(carrier, field.name) for field in TERMS}


class ContractMonth(models.Model):
    """A contract as it stood at a month's end. It outlasts the days it was summed from, and the carrier."""

    month = models.DateField(help_text="Its first day.")
    carrier = models.CharField(max_length=CODE_LENGTH)
    name = models.CharField(max_length=200, blank=True)
    terms = models.JSONField(encoder=DjangoJSONEncoder, help_text="As last seen in the month.")
    last_day = models.DateField(help_text="Of the period that was measured.")
    looks = models.PositiveBigIntegerField()
    orders = models.PositiveBigIntegerField()
    extra_looks = models.BigIntegerField(help_text="Those of the looks that only the airline counted.")
    extra_orders = models.BigIntegerField()
    parts = models.JSONField(help_text="For each client: its code, looks, orders and refused searches.")
    noted_at = models.DateTimeField()

    class Meta:
        verbose_name = "contract report"
        default_permissions = ["view"]
        constraints = [models.UniqueConstraint("month", "carrier", name="l2b_contract_months_once")]

    def __str__(self) -> str:
        return f"{self.carrier} in {self.month:%B %Y}"

    @cached_property
    def contract(self) -> Carrier:
        """The carrier as it was then. It is not for saving."""
        terms = {
            each.name: each.to_python(self.terms[each.name]) for each in TERMS if each.name in self.terms
        }
        return Carrier(code=self.carrier, name=self.name, **terms)

    @property
    def standing(self) -> ContractStanding:
        return self.contract.standing(self.looks, self.orders)

    @property
    def first_day(self) -> date:
        return self.contract.first_day(self.last_day)

    @property
    def is_complete(self) -> bool:
        """Whether it was summed after the month had ended."""
        return self.noted_at.astimezone(UTC).date() > self.last_day
