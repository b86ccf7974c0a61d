from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from l2b.expressions import validate_expression
from l2b.models.choices import ACTIONS
from ratelimits.models.plans import AT_LEAST_ONE

A_MONTH_AT_MOST = MaxValueValidator(31 * 24 * 3600)


def _expression(help_text: str) -> "models.TextField[Any, str]":
    return models.TextField(blank=True, validators=[validate_expression], help_text=help_text)


class RouteSettings(models.Model):
    """What a gateway route stores, and what `protect` takes as arguments. Expressions are JMESPath."""

    class Idempotency(models.TextChoices):
        OFF = "off"
        OPTIONAL = "optional"
        REQUIRED = "required"

    scope = models.CharField(max_length=64, blank=True, help_text="The scope that an account needs.")
    action = models.CharField(max_length=16, choices=ACTIONS, blank=True)
    metered = models.BooleanField(default=True, help_text="Spends the key's bucket and quota.")
    search = models.BooleanField(default=False, help_text="Spends search allowance.")
    search_when = _expression("Request: true for a search, where polls share its path.")
    success = _expression("Response: true for success, on top of a 2xx status.")
    token = _expression("Request: a token from an earlier response.")
    carrier = _expression("Request: the carrier's code.")
    response_carrier = _expression("Response: the carrier's code.")
    learn = _expression("Response: a list of {token, carrier} to remember.")
    token_seconds = models.PositiveIntegerField(default=6 * 3600, validators=[*AT_LEAST_ONE, A_MONTH_AT_MOST])
    booking = _expression("Request and response: the reference to record as a booking.")
    already_booked = _expression("Response: true if the order had been paid before.")
    unknown_outcome = _expression("Response: true if it does not say whether money moved.")
    cancellation = _expression("Request and response: the reference to mark cancelled.")
    ignore_fields = ArrayField(
        models.CharField(max_length=200),
        default=list,
        blank=True,
        help_text="Fields that do not make two requests different.",
    )
    degraded_seconds = models.PositiveIntegerField(default=1800, validators=[A_MONTH_AT_MOST])
    rejected_http_status = models.PositiveSmallIntegerField(
        "rejected HTTP status", default=429, validators=[MinValueValidator(200), MaxValueValidator(599)]
    )
    idempotency = models.CharField(max_length=8, choices=Idempotency, default=Idempotency.OFF)

    class Meta:
        abstract = True
