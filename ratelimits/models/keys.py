import hashlib
from datetime import datetime
from typing import Self

from django.apps import apps
from django.db import models
from django.db.models import OuterRef, Q, Subquery
from django.utils import timezone

from ratelimits.encryption import EncryptedTextField
from ratelimits.models.clients import Account

_SHA256 = hashlib.sha256()


def digest_of(secret: str) -> str:
    digest = _SHA256.copy()  # OpenSSL takes longer to look the algorithm up than to hash a key
    digest.update(secret.encode())
    return digest.hexdigest()


class ApiKeyQuerySet(models.QuerySet["ApiKey"]):
    def usable_at(self, moment: datetime) -> Self:
        return self.filter(
            Q(revoked_at=None) | Q(revoked_at__gte=moment), Q(expires_at=None) | Q(expires_at__gt=moment)
        )

    def with_last_use(self) -> Self:
        """Adds `last_used_at`: the latest metered call, as of the last evaluation."""
        days = apps.get_model("l2b_ratelimits", "DailyRequests").objects.filter(key=OuterRef("pk"))
        latest = days.exclude(last_used_at=None).order_by("-day").values("last_used_at")[:1]
        return self.annotate(last_used_at=Subquery(latest))

    def revoke(self) -> int:
        return self.filter(revoked_at=None).update(revoked_at=timezone.now())


class ApiKey(models.Model):
    account = models.ForeignKey(Account, models.CASCADE, related_name="keys")
    public_id = models.CharField("key id", max_length=32, unique=True, editable=False)
    name = models.CharField(max_length=100, blank=True)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    signing = models.BooleanField(
        default=False, help_text="A signing key signs each request, and is never sent itself."
    )
    signing_secret = EncryptedTextField(blank=True, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    expires_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, editable=False)

    # The secret before the last rotation, which works until the overlap ends.
    rotated_at = models.DateTimeField(null=True, editable=False)
    overlap_ends_at = models.DateTimeField(null=True, editable=False)
    previous_digest = models.CharField(max_length=64, blank=True, editable=False)
    previous_signing_secret = EncryptedTextField(blank=True, editable=False)

    objects = ApiKeyQuerySet.as_manager()

    class Meta:
        verbose_name = "key"

    def __str__(self) -> str:
        return self.public_id

    @property
    def is_usable(self) -> bool:
        return self.revoked_at is None and (self.expires_at is None or self.expires_at > timezone.now())
