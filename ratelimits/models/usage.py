"""The lasting record of what the meters in Redis counted. Every figure here only ever rises."""

from django.db import models

from ratelimits.models.clients import Account
from ratelimits.models.keys import ApiKey


class DailyRequests(models.Model):
    key = models.ForeignKey(ApiKey, models.CASCADE, related_name="daily_requests", db_index=False)
    day = models.DateField()
    requests = models.PositiveBigIntegerField()
    last_used_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name_plural = "daily requests"
        constraints = [models.UniqueConstraint("key", "day", name="l2b_daily_requests_once")]

    def __str__(self) -> str:
        return f"{self.key} on {self.day}"


class DailySearches(models.Model):
    account = models.ForeignKey(Account, models.CASCADE, related_name="daily_searches", db_index=False)
    day = models.DateField()
    charged = models.PositiveBigIntegerField()
    given_back = models.PositiveBigIntegerField()

    class Meta:
        verbose_name_plural = "daily searches"
        constraints = [models.UniqueConstraint("account", "day", name="l2b_daily_searches_once")]

    def __str__(self) -> str:
        return f"{self.account} on {self.day}"
