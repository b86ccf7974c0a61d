"""What outlasts the detailed history."""

from django.db import models

from l2b.models.dimensions import Dimension
from ratelimits.models import Account


class MonthTerms(models.Model):
    """An account's terms as last seen in a month, so that a new plan never rewrites an old statement."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="+", db_index=False)
    month = models.DateField(help_text="Its first day.")
    free_searches_per_day = models.PositiveIntegerField(null=True)
    searches_per_booking = models.PositiveIntegerField(null=True)
    net_cancellations = models.BooleanField()
    price_per_excess_search = models.DecimalField(max_digits=12, decimal_places=6, null=True)
    currency = models.CharField(max_length=3)

    class Meta:
        verbose_name_plural = "month terms"
        default_permissions = ()
        constraints = [models.UniqueConstraint("account", "month", name="l2b_month_terms_once")]

    def __str__(self) -> str:
        return f"{self.account} in {self.month:%Y-%m}"


class AccountStatement(Account):
    """Gives statements their page and their permission in the admin."""

    class Meta:
        proxy = True
        verbose_name = "statement"
        default_permissions = ["view"]


class DailyCount(models.Model):
    """The sum of a day's slot counts, made as they are pruned."""

    dimension = models.ForeignKey(Dimension, models.CASCADE, related_name="daily_counts", db_index=False)
    day = models.DateField()
    live = models.PositiveBigIntegerField()
    degraded = models.PositiveBigIntegerField()
    rejected = models.PositiveBigIntegerField()
    failed = models.PositiveBigIntegerField()

    class Meta:
        verbose_name = "archived day"
        default_permissions = ["view"]
        constraints = [models.UniqueConstraint("dimension", "day", name="l2b_daily_counts_once")]

    def __str__(self) -> str:
        return f"{self.dimension} on {self.day}"


class PruningProgress(models.Model):
    """How far a step that leaves some rows behind has got, so that it never reads those rows again."""

    step = models.CharField(max_length=32, primary_key=True)
    done_until = models.DateTimeField()

    class Meta:
        verbose_name_plural = "pruning progress"
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.step} until {self.done_until}"
