import hashlib
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models

from l2b.models.actions import ActionField
from l2b.models.carriers import Carrier
from l2b.models.choices import MODES, ON_MISSES
from l2b.policy import Mode, OnMiss, Terms
from l2b.policy.terms import WINDOW_HOURS
from ratelimits.models import Client, Environment
from ratelimits.models.plans import AT_LEAST_ONE

ABOVE_ZERO = [MinValueValidator(Decimal("0.01"))]


def _percent(name: str, help_text: str) -> "models.DecimalField[Any, Decimal]":
    default = Terms._field_defaults[name]
    return models.DecimalField(
        max_digits=6, decimal_places=2, default=default, validators=ABOVE_ZERO, help_text=help_text
    )


def _streak(name: str) -> "models.PositiveSmallIntegerField[Any, int]":
    default = Terms._field_defaults[name]
    return models.PositiveSmallIntegerField(
        default=default, validators=AT_LEAST_ONE, help_text="Evaluations in a row."
    )


class TermsColumns(models.Model):
    window_hours = models.PositiveSmallIntegerField(
        choices=[(hours, f"{hours} hours") for hours in WINDOW_HOURS], default=24, help_text="W."
    )
    limit = models.DecimalField(
        max_digits=10, decimal_places=2, validators=ABOVE_ZERO, help_text="T: requests allowed per order."
    )
    base_orders = models.PositiveIntegerField(
        validators=AT_LEAST_ONE,
        help_text="K: added to real orders, so that low volume does not trip the rule.",
    )
    mode = models.CharField(
        max_length=8,
        choices=MODES,
        default=Mode.OBSERVE.value,
        help_text="Shadow: only ops see it. Observe: headers and notices. Enforce: control too.",
    )
    warn_percent = _percent("warn_percent", "NORMAL becomes WARNING at this usage.")
    control_percent = _percent("control_percent", "WARNING becomes CONTROL at this usage, sustained.")
    release_percent = _percent("release_percent", "CONTROL becomes WARNING below this usage, sustained.")
    recover_percent = _percent("recover_percent", "WARNING becomes NORMAL below this usage, sustained.")
    control_after = _streak("control_after")
    release_after = _streak("release_after")
    recover_after = _streak("recover_after")
    on_miss = models.CharField(
        max_length=8,
        choices=ON_MISSES,
        default=OnMiss.REJECT.value,
        help_text="In CONTROL, what a request gets when no degraded result exists.",
    )

    class Meta:
        abstract = True

    def as_terms(self) -> Terms:
        return Terms(*(getattr(self, name) for name in Terms._fields))


class Rule(TermsColumns):
    environment = models.CharField(max_length=8, choices=Environment, default=Environment.LIVE)
    client = models.ForeignKey(Client, models.CASCADE, null=True, blank=True, help_text="Empty for any.")
    carrier = models.ForeignKey(Carrier, models.PROTECT, null=True, blank=True, help_text="Empty for any.")
    action = ActionField(blank=True, help_text="Empty for any.")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["environment", "client", "carrier", "action"],
                nulls_distinct=False,
                name="l2b_one_rule_each",
            )
        ]

    def __str__(self) -> str:
        scope = self.client or "any client", self.carrier or "any carrier", self.action or "any action"
        return "{}, {}, {} ({})".format(*scope, self.environment)

    def clean(self) -> None:
        terms = self.as_terms()
        if None not in terms and (problems := terms.problems()):
            raise ValidationError(problems)


class AppliedTerms(TermsColumns):
    """Terms as some evaluation used them. They never change, and millions of snapshots share a few."""

    id = models.BigIntegerField(primary_key=True)

    class Meta:
        verbose_name_plural = "applied terms"
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.limit.normalize():f} per order over {self.window_hours} h ({self.mode})"

    @cached_property
    def values(self) -> Terms:
        return self.as_terms()

    @staticmethod
    @lru_cache(maxsize=65_536)
    def id_of(terms: Terms) -> int:
        """Made from the values, so that no worker has to look it up."""
        text = ",".join(f"{value:.2f}" if isinstance(value, Decimal) else str(value) for value in terms)
        return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) >> 1
