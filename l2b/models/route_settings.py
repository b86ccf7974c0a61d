from collections.abc import Mapping
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from l2b.expressions import EXCHANGE, REQUEST, validate_expression
from l2b.models.actions import ActionField
from l2b.policy import Action
from ratelimits.models.plans import AT_LEAST_ONE

A_MONTH_AT_MOST = MaxValueValidator(31 * 24 * 3600)
RESPONSE = ()

# Each setting that is an expression, and what it may start from.
EXPRESSIONS: dict[str, tuple[str, ...]] = {
    "when": REQUEST,
    "credential": REQUEST,
    "search_when": REQUEST,
    "token": REQUEST,
    "carrier": REQUEST,
    "market": REQUEST,
    "departure": REQUEST,
    "search_id": EXCHANGE,
    "price": RESPONSE,
    "success": RESPONSE,
    "response_carrier": RESPONSE,
    "learn": RESPONSE,
    "login": RESPONSE,
    "login_seconds": RESPONSE,
    "order": EXCHANGE,
    "add_on": EXCHANGE,
    "travellers": EXCHANGE,
    "booking": EXCHANGE,
    "booking_when": EXCHANGE,
    "already_booked": RESPONSE,
    "unknown_outcome": RESPONSE,
    "cancellation": EXCHANGE,
    "cancellation_when": EXCHANGE,
}
# A setting, and those of which it needs one.
GOES_WITH = {
    "login_seconds": ("login",),
    "add_on": ("order",),
    "travellers": ("order", "cancellation"),
    "booking_when": ("booking",),
    "already_booked": ("booking",),
    "unknown_outcome": ("booking",),
    "cancellation_when": ("cancellation",),
}


def expression_field(help_text: str, **options: Any) -> "models.TextField[Any, str]":
    return models.TextField(blank=True, help_text=help_text, **options)


def check_expressions(settings: Mapping[str, Any]) -> None:
    """They are checked together, since the format says which language they are in."""
    problems = {}
    for name, offered in EXPRESSIONS.items():
        try:
            if isinstance(source := settings.get(name), str) and source:
                validate_expression(source, settings.get("format", "json"), offered)
        except ValidationError as error:
            problems[name] = error
    if problems:
        raise ValidationError(problems)


def reuse_problem(settings: Any) -> str:
    is_only_a_search = settings.search and settings.action in ("", Action.SEARCH)
    acts = settings.order or settings.booking or settings.cancellation or settings.login
    if settings.reuse == RouteSettings.Reuse.OFF or (is_only_a_search and not acts):
        return ""
    return "Only a search can be reused: a route with `search`, no other action, and no order or login."


class RouteSettings(models.Model):
    """What a gateway route stores, and what `protect` takes as arguments."""

    class Format(models.TextChoices):
        JSON = "json", "JSON or a form, read with JMESPath"
        XML = "xml", "XML or SOAP, read with XPath"

    class Idempotency(models.TextChoices):
        OFF = "off"
        OPTIONAL = "optional"
        REQUIRED = "required"

    class Reuse(models.TextChoices):
        OFF = "off"
        OBSERVE = "observe", "observe: measure what it would save"
        ON = "on", "on: answer repeats from recent results"

    scope = models.CharField(max_length=64, blank=True, help_text="The scope that an account needs.")
    format = models.CharField(max_length=8, choices=Format, default=Format.JSON)
    action = ActionField(blank=True, help_text="What its calls count as, such as VERIFY.")
    credential = expression_field("Request: the L2B key, where it is in none of the usual headers.")
    login = expression_field("Response: a token that stands for the key from then on.")
    login_seconds = expression_field("Response: how long that token lasts. Otherwise, token seconds.")
    metered = models.BooleanField(default=True, help_text="Spends the key's bucket and quota.")
    search = models.BooleanField(default=False, help_text="Spends search allowance.")
    search_when = expression_field("Request: true for a search, where polls share its path.")
    market = expression_field("Request: what makes searches alike, such as their two airports.")
    search_id = expression_field("Request and response: what joins a poll to its search.")
    success = expression_field("Response: true for success, on top of a 2xx status.")
    token = expression_field("Request: a token from an earlier response.")
    carrier = expression_field("Request: the carrier's code, or those that a search is restricted to.")
    response_carrier = expression_field("Response: the carrier's code, or those that a search reached.")
    learn = expression_field("Response: a list of {token, carrier} to remember.")
    token_seconds = models.PositiveIntegerField(default=6 * 3600, validators=[*AT_LEAST_ONE, A_MONTH_AT_MOST])
    order = expression_field("Request and response: the reference of the order that it makes.")
    add_on = expression_field(
        "Request and response: true if that order is a seat or a bag on an earlier one."
    )
    travellers = expression_field("Request and response: a list of those whom it orders or cancels for.")
    booking = expression_field("Request and response: the reference to record as a booking.")
    booking_when = expression_field("Request and response: true if this success is a booking. Empty for all.")
    already_booked = expression_field("Response: true if the order had been paid before.")
    unknown_outcome = expression_field("Response: true if it does not say whether money moved.")
    cancellation = expression_field("Request and response: the reference to mark cancelled.")
    cancellation_when = expression_field("Request and response: true if this success cancels. Empty for all.")
    ignore_fields = ArrayField(
        models.CharField(max_length=200),
        default=list,
        blank=True,
        help_text="Fields that do not make two requests different.",
    )
    degraded_seconds = models.PositiveIntegerField(default=1800, validators=[A_MONTH_AT_MOST])
    reuse = models.CharField(max_length=8, choices=Reuse, default=Reuse.OFF, db_default=Reuse.OFF)
    single_use = models.BooleanField(
        default=False,
        db_default=False,
        help_text="One result cannot be booked twice, so none is reused, merged or degraded to.",
    )
    reuse_seconds = models.PositiveIntegerField(
        default=900,
        db_default=900,
        validators=[*AT_LEAST_ONE, A_MONTH_AT_MOST],
        help_text="The oldest result that is ever reused. Keep it well inside an offer's lifetime.",
    )
    price = expression_field(
        "Response: what must be unchanged for an old result to be right.", default="", db_default=""
    )
    departure = expression_field("Request: the travel date, year first.", default="", db_default="")
    stale_percent = models.FloatField(
        default=2,
        db_default=2,
        validators=[MinValueValidator(0), MaxValueValidator(100)],
        help_text="The share of all answers that may differ from a live one. It needs a price.",
    )
    ignore_headers = ArrayField(
        models.CharField(max_length=200),
        default=list,
        db_default=[],
        blank=True,
        help_text="Request headers that do not change the answer.",
    )
    rejected_http_status = models.PositiveSmallIntegerField(
        "rejected HTTP status", default=429, validators=[MinValueValidator(200), MaxValueValidator(599)]
    )
    idempotency = models.CharField(max_length=8, choices=Idempotency, default=Idempotency.OFF)

    class Meta:
        abstract = True

    def clean(self) -> None:
        for name, partners in GOES_WITH.items():
            if getattr(self, name) and not any(getattr(self, partner) for partner in partners):
                raise ValidationError({name: f"The route needs `{'` or `'.join(partners)}` too."})
        if self.search_when and not self.search:
            raise ValidationError({"search_when": "It applies only to a search route."})
        if problem := reuse_problem(self):
            raise ValidationError({"reuse": problem})
        if self.login and self.idempotency != self.Idempotency.OFF:
            raise ValidationError({"idempotency": "It would store the login's token. Set it to off."})
