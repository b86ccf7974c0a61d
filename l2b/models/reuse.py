from functools import cached_property

import msgspec
from django.db import models

from l2b.conf import conf
from l2b.policy import lifetimes
from l2b.policy.lifetimes import Lifetime, Model, Terms


class Kind(models.TextChoices):
    """What a row of savings is for."""

    ROUTE = "route"
    CARRIER = "carrier"
    MARKET = "market"
    ACCOUNT = "account"
    OBSTACLE = "obstacle"


class ReusedRoute(models.Model):
    """A gateway route or a marked view whose searches are reused or observed, as it last had any."""

    name = models.TextField(primary_key=True, help_text="Its method and path.")
    is_observed = models.BooleanField()
    reuse_seconds = models.PositiveIntegerField()
    stale_percent = models.FloatField()
    has_price = models.BooleanField()
    learned = models.JSONField(help_text="Its busiest markets, and how fast their prices move.")
    searched_at = models.DateTimeField()

    class Meta:
        verbose_name = "reused route"
        verbose_name_plural = "savings"
        default_permissions = ["view"]

    def __str__(self) -> str:
        return self.name

    @property
    def terms(self) -> Terms:
        return Terms(self.reuse_seconds, self.stale_percent / 100, self.has_price)

    @cached_property
    def model(self) -> Model:
        return msgspec.convert(self.learned, Model)

    def lifetime(self, market: str, band: int) -> Lifetime:
        pace = self.model.pace if self.model.has_evidence else None
        return lifetimes.lifetime(self.terms, pace, self.model.rate_of(market), band, conf.evaluation_seconds)


class ReuseDay(models.Model):
    """A route's searches in one UTC day. Only an account's rows have those of a sandbox."""

    pk = models.CompositePrimaryKey("kind", "day", "route", "name", "is_observed")
    kind = models.CharField(max_length=8, choices=Kind)
    day = models.DateField()
    route = models.TextField()
    name = models.TextField(help_text="A code, a market, an id or a cause. Empty for all other markets.")
    is_observed = models.BooleanField(help_text="The figures are then what reuse would have done.")
    answers = models.PositiveBigIntegerField()
    reused = models.PositiveBigIntegerField()
    ages = models.FloatField(help_text="Of the reused answers, in seconds.")
    stale = models.FloatField(help_text="Answers whose price had changed: estimated, or if observed, seen.")

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.route} {self.name}, {self.day}"
