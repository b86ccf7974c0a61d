from typing import Self

from django.db import models
from django.db.models import Q

from l2b.models.actions import ActionField
from l2b.models.carriers import CODE_LENGTH
from l2b.models.choices import STATES
from l2b.models.overrides import Kind
from l2b.models.rules import AppliedTerms
from l2b.policy import Measure, Mode, Standing, State
from ratelimits.models import Account


class Evaluated(models.Model):
    """What an evaluation found. `terms` is empty where no rule applied."""

    state = models.CharField(max_length=8, choices=STATES, default=State.NORMAL.value)
    rising = models.PositiveSmallIntegerField(default=0)
    falling = models.PositiveSmallIntegerField(default=0)
    requests = models.PositiveBigIntegerField(default=0)
    paid_orders = models.PositiveBigIntegerField(default=0)
    granted_orders = models.PositiveBigIntegerField(
        default=0, db_default=0, help_text="The part of the paid orders that ops granted."
    )
    override = models.CharField(
        max_length=16, choices=Kind, blank=True, default="", db_default="", help_text="What decided the mode."
    )
    usage_percent = models.FloatField(null=True, help_text="For sorting and charts, never for deciding.")
    terms = models.ForeignKey(
        AppliedTerms, models.DO_NOTHING, null=True, related_name="+", db_index=False, db_constraint=False
    )
    window_end = models.DateTimeField(null=True)
    evaluated_at = models.DateTimeField(null=True)

    class Meta:
        abstract = True

    @property
    def standing(self) -> Standing:
        return Standing(self.state, self.rising, self.falling)

    @property
    def measure(self) -> Measure | None:
        return Measure(self.requests, self.paid_orders, self.terms.values) if self.terms else None


class DimensionQuerySet(models.QuerySet["Dimension"]):
    def seen_by_clients(self) -> Self:
        return self.filter(terms__mode__in=[Mode.OBSERVE, Mode.ENFORCE])


class Dimension(Evaluated):
    """Account + carrier + action, as of its latest evaluation."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="dimensions", db_index=False)
    # The code, not a reference: history outlives a carrier's entry.
    carrier = models.CharField(max_length=CODE_LENGTH)
    action = ActionField()
    last_slot = models.DateTimeField(help_text="The end of the latest slot with any traffic.")
    last_snapshot = models.DateTimeField(null=True)

    objects = DimensionQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint("account", "carrier", "action", name="l2b_one_dimension_each")]

    def __str__(self) -> str:
        return f"{self.account} {self.carrier} {self.action}"


class Dashboard(Dimension):
    """Gives the dashboard its place in the admin's menu."""

    class Meta:
        proxy = True
        verbose_name_plural = "dashboard"
        default_permissions = ()


class Reason(models.TextChoices):
    EVALUATION = "evaluation"
    RULE_CHANGED = "rule_changed"
    EXEMPTED = "exempted"
    EXEMPTION_ENDED = "exemption_ended"
    CONTROL_OFF = "control_off"
    CONTROL_ON = "control_on"
    FORCED = "forced"
    FORCE_ENDED = "force_ended"
    ORDERS_GRANTED = "orders_granted"


IS_TRANSITION = ~Q(previous_state="")


class SnapshotQuerySet(models.QuerySet["Snapshot"]):
    def transitions(self) -> Self:
        return self.filter(IS_TRANSITION)


class Snapshot(Evaluated):
    dimension = models.ForeignKey(Dimension, models.CASCADE, related_name="snapshots", db_index=False)
    previous_state = models.CharField(
        max_length=8, choices=STATES, blank=True, help_text="Set only at a transition."
    )
    reason = models.CharField(max_length=16, choices=Reason, default=Reason.EVALUATION)

    objects = SnapshotQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint("dimension", "window_end", name="l2b_one_snapshot_each")]
        # Each finds rare rows among millions, and costs the hourly NORMAL snapshots nothing.
        indexes = [
            models.Index("dimension", "window_end", condition=IS_TRANSITION, name="l2b_transitions_of_each"),
            models.Index("id", condition=IS_TRANSITION, name="l2b_transitions"),
            models.Index("state", "id", condition=~Q(state="NORMAL"), name="l2b_snapshots_by_state"),
            models.Index("reason", "id", condition=~Q(reason="evaluation"), name="l2b_snapshots_by_reason"),
        ]

    def __str__(self) -> str:
        return f"{self.dimension} at {self.window_end:%Y-%m-%d %H:%M:%S}"
