import math
from typing import Self

from django.db import models
from django.utils import timezone

from l2b.models.carriers import Carrier
from ratelimits.models import Account


class AirlineCount(models.Model):
    """The airline's own figures for the period so far. The latest corrects ours: see `evaluation.looks`."""

    carrier = models.ForeignKey(Carrier, models.CASCADE, related_name="airline_counts")
    looks = models.PositiveBigIntegerField(help_text="The airline's count, for the period so far.")
    orders = models.PositiveIntegerField(null=True, blank=True, help_text="Empty to keep L2B's count.")
    entered_at = models.DateTimeField(default=timezone.now, editable=False)
    first_day = models.DateField(editable=False, help_text="Of the period, when these were entered.")
    extra_looks = models.BigIntegerField(editable=False, help_text="Beyond L2B's count at that time.")
    extra_orders = models.IntegerField(editable=False)
    extra_by_day = models.JSONField(
        editable=False, help_text="Those looks and orders, from the first day on."
    )

    class Meta:
        verbose_name = "airline's own figures"
        verbose_name_plural = "airlines' own figures"

    def __str__(self) -> str:
        return f"{self.carrier} at {self.entered_at:%Y-%m-%d %H:%M}"


class SettledRecords(models.Model):
    """A carrier's clients until the day before yesterday. It outlasts the days that it was summed from."""

    carrier = models.OneToOneField(Carrier, models.CASCADE, primary_key=True, related_name="+")
    first_day = models.DateField(help_text="Of the 30 that a client is judged on.")
    actions = models.JSONField(help_text="Those that the contract counted.")
    figures = models.JSONField(
        help_text="For each account: its id, its looks since that day, and its faded looks and orders before."
    )

    class Meta:
        verbose_name_plural = "settled records"
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.carrier} since {self.first_day}"


class EpisodeQuerySet(models.QuerySet["Episode"]):
    def open(self) -> Self:
        return self.filter(ended_at=None)


class Episode(models.Model):
    """From a client's warning that its searches on a carrier may be shed, until it is told otherwise."""

    carrier = models.ForeignKey(Carrier, models.CASCADE, related_name="episodes")
    account = models.ForeignKey(Account, models.CASCADE, related_name="episodes")
    warned_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    quiet = models.PositiveSmallIntegerField(default=0, help_text="Evaluations since it last had to be shed.")
    searches = models.FloatField(
        null=True, help_text="The most until the next evaluation. Empty for any number."
    )
    looks = models.PositiveBigIntegerField(help_text="The client's own, over 30 days.")
    paid_orders = models.PositiveBigIntegerField(help_text="The same, with any that ops granted.")

    objects = EpisodeQuerySet.as_manager()

    class Meta:
        default_permissions = ["view"]
        constraints = [
            models.UniqueConstraint(
                fields=["carrier", "account"], condition=models.Q(ended_at=None), name="l2b_one_open_episode"
            )
        ]

    def __str__(self) -> str:
        return f"{self.account} on {self.carrier}"

    @property
    def is_shed(self) -> bool:
        """As of the latest evaluation. Otherwise it is only warned, or there is room for it just now."""
        return self.ended_at is None and self.searches is not None and not self.quiet

    @property
    def orders_needed(self) -> int:
        """The further orders that would put it within the limit, where it is never shed."""
        limit = self.carrier.contract_limit
        return max(math.ceil(self.looks / limit) - self.paid_orders, 0) if limit else 0
