from django.db import models

from l2b.models.actions import ActionField
from l2b.models.carriers import CODE_LENGTH
from l2b.models.dimensions import Dimension
from ratelimits.models import Account


class SlotCount(models.Model):
    """A dimension's calls in the slot that ends at `slot`, by outcome. N is the sum of `live`."""

    pk = models.CompositePrimaryKey("dimension", "slot")
    dimension = models.ForeignKey(Dimension, models.CASCADE, related_name="counts", db_index=False)
    slot = models.DateTimeField()
    live = models.PositiveIntegerField(default=0)
    degraded = models.PositiveIntegerField(default=0)
    rejected = models.PositiveIntegerField(default=0)
    failed = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return f"{self.dimension} to {self.slot}"


class CarrierDay(models.Model):
    """An account's calls on a carrier in one UTC day. It is all that is kept of searches with no rule."""

    pk = models.CompositePrimaryKey("carrier", "day", "account", "action")
    carrier = models.CharField(max_length=CODE_LENGTH)
    day = models.DateField()
    account = models.ForeignKey(Account, models.CASCADE, related_name="+")
    live = models.PositiveBigIntegerField()
    degraded = models.PositiveBigIntegerField()
    rejected = models.PositiveBigIntegerField()
    failed = models.PositiveBigIntegerField()
    action = ActionField(db_default="", help_text="Empty for calls counted before actions were told apart.")
    timed_out = models.PositiveBigIntegerField(
        db_default=0, help_text="Those of the failed that an airline counts."
    )
    # What it asked for lately, shed or not: see `counting.paces`.
    recent = models.FloatField(db_default=0)
    recent_at = models.FloatField(db_default=0)

    class Meta:
        default_permissions = ()
        indexes = [models.Index("day", name="l2b_carrier_days_by_day")]

    def __str__(self) -> str:
        return f"{self.account} on {self.carrier}, {self.day}"


class UnidentifiedCalls(models.Model):
    """Calls with an action whose carrier was never found. No rule can see them."""

    pk = models.CompositePrimaryKey("account", "day")
    account = models.ForeignKey(Account, models.CASCADE, related_name="+", db_index=False)
    day = models.DateField()
    calls = models.PositiveBigIntegerField()

    class Meta:
        verbose_name_plural = "unidentified calls"
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.account} on {self.day}"


class CountProgress(models.Model):
    """The last batch of an account's counts that came from Redis. Evaluations lock this row."""

    account = models.OneToOneField(Account, models.CASCADE, primary_key=True, related_name="+")
    last_batch = models.BigIntegerField(default=0)

    class Meta:
        verbose_name_plural = "count progress"

    def __str__(self) -> str:
        return f"{self.account} at {self.last_batch}"
