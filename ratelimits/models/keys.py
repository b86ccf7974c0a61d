import hashlib
from datetime import datetime
from typing import Self

from django.db import models
from django.db.models import Q
from django.utils import timezone

from ratelimits.models.clients import Account


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


class ApiKeyQuerySet(models.QuerySet["ApiKey"]):
    def usable_at(self, moment: datetime) -> Self:
        return self.filter(
            Q(revoked_at=None) | Q(revoked_at__gte=moment), Q(expires_at=None) | Q(expires_at__gt=moment)
        )

    def revoke(self) -> int:
        return self.filter(revoked_at=None).update(revoked_at=timezone.now())


class ApiKey(models.Model):
    account = models.ForeignKey(Account, models.CASCADE, related_name="keys")
    public_id = models.CharField("key id", max_length=32, unique=True, editable=False)
    name = models.CharField(max_length=100, blank=True)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    expires_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, editable=False)

    objects = ApiKeyQuerySet.as_manager()

    class Meta:
        verbose_name = "key"

    def __str__(self) -> str:
        return self.public_id
