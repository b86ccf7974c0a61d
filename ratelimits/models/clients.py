from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.core.validators import RegexValidator
from django.db import models, transaction
from django.db.models.functions import Lower

from ratelimits.encryption import EncryptedJSONField
from ratelimits.models.plans import AT_LEAST_ONE, RATE_RANGE, WINDOW_RANGE, Limits, Plan, PlanMode
from ratelimits.validators import validate_headers, validate_network


class Environment(models.TextChoices):
    LIVE = "live"
    SANDBOX = "sandbox"


class Client(models.Model):
    """A partner who calls the API."""

    code = models.CharField(
        max_length=64,
        unique=True,
        validators=[
            RegexValidator(r"\A[A-Za-z0-9][A-Za-z0-9_.-]*\Z", "Use letters, digits, - _ and . only.")
        ],
    )
    name = models.CharField(max_length=200)
    live_approved = models.BooleanField(default=False, help_text="Passed the go-live review.")
    suspended = models.BooleanField(default=False, help_text="Every call is refused.")
    upstream_headers = EncryptedJSONField(
        default=dict,
        blank=True,
        validators=[validate_headers],
        help_text="This client's live credentials at a per-client upstream. A sandbox account has its own.",
    )

    class Meta:
        ordering = ["code"]
        constraints = [models.UniqueConstraint(Lower("code"), name="l2b_client_code_in_any_case")]

    def __str__(self) -> str:
        return self.code

    @transaction.atomic
    def save(self, *args: Any, **kwargs: Any) -> None:
        is_new = self._state.adding
        super().save(*args, **kwargs)
        if is_new:
            self.accounts.create(environment=Environment.SANDBOX, plan=Plan.objects.sandbox())


class Account(models.Model):
    """A client in one environment. Every key, counter, state and booking belongs to one account."""

    client = models.ForeignKey(Client, models.CASCADE, related_name="accounts")
    environment = models.CharField(max_length=8, choices=Environment)
    plan = models.ForeignKey(Plan, models.PROTECT, related_name="accounts")
    scopes = ArrayField(
        models.CharField(max_length=64), default=list, blank=True, help_text="Empty allows every scope."
    )
    allowed_ips = ArrayField(
        models.CharField(max_length=64, validators=[validate_network]),
        verbose_name="allowed IPs",
        default=list,
        blank=True,
        help_text="Addresses or networks. Empty allows every address.",
    )
    upstream_headers = EncryptedJSONField(default=dict, blank=True, validators=[validate_headers])
    reuse_pool = models.CharField(
        max_length=64,
        blank=True,
        default="",
        db_default="",
        help_text="Accounts in one pool get each other's search results. Only for those with the same fares.",
    )

    # Each of these, when set, overrides the plan's.
    rate_per_second = models.FloatField(null=True, blank=True, validators=RATE_RANGE)
    burst = models.PositiveIntegerField(null=True, blank=True, validators=AT_LEAST_ONE)
    daily_quota = models.PositiveIntegerField(null=True, blank=True, validators=AT_LEAST_ONE)
    search_window_days = models.PositiveSmallIntegerField(null=True, blank=True, validators=WINDOW_RANGE)
    free_searches_per_day = models.PositiveIntegerField(null=True, blank=True)
    searches_per_booking = models.PositiveIntegerField(null=True, blank=True)
    net_cancellations = models.BooleanField(null=True, blank=True)
    max_keys = models.PositiveSmallIntegerField(null=True, blank=True, validators=AT_LEAST_ONE)
    mode = models.CharField(max_length=8, choices=PlanMode, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint("client", "environment", name="l2b_one_account_each")]

    def __str__(self) -> str:
        return f"{self.client} ({self.environment})"

    @property
    def limits(self) -> Limits:
        overrides = {name: own for name in Limits._fields if (own := getattr(self, name)) not in (None, "")}
        return self.plan.limits._replace(**overrides)

    def clean(self) -> None:
        if hasattr(self, "plan"):
            self.limits.validate()
