import uuid
from datetime import datetime, timedelta
from typing import Self

from django.db import models
from django.dispatch import Signal
from django.utils import timezone

from ratelimits.encryption import EncryptedBinaryField, EncryptedJSONField
from ratelimits.models.clients import Account

KEY_LENGTH = 128
KEPT_FOR = timedelta(hours=72)

# Ops have said what became of a call, with `record` and `was_paid`. A receiver returns whether it acted.
resolved = Signal()


class IdempotencyRecordQuerySet(models.QuerySet["IdempotencyRecord"]):
    def unanswered(self) -> Self:
        return self.filter(answered_at=None)

    def outcome_unknown(self) -> Self:
        """Those that wait for ops. They never expire."""
        return self.unanswered().filter(answer_due__lte=timezone.now())

    def expired(self) -> Self:
        return self.filter(answered_at__lte=timezone.now() - KEPT_FOR)

    def answer(self, status: int, headers: dict[str, str], body: bytes) -> int:
        """Store the response that retries get. The first one stored stands."""
        return self.unanswered().update(answered_at=timezone.now(), status=status, headers=headers, body=body)

    def free(self) -> int:
        """Let the keys be used again, unless they have been answered meanwhile."""
        return self.unanswered().delete()[0]


class IdempotencyRecord(models.Model):
    """A claim on an Idempotency-Key, made before the call runs, and then the call's response."""

    # Made by the worker, so that it can recognise its own claim and never touches a later one.
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    account = models.ForeignKey(Account, models.CASCADE, related_name="idempotency_records", db_index=False)
    key = models.CharField(max_length=KEY_LENGTH)
    upstream_key = models.CharField(
        max_length=36, blank=True, db_default="", help_text="Empty where the upstream got the partner's own."
    )
    attempt_id = models.UUIDField(null=True, editable=False, help_text="Its booking attempt, if it pays.")
    endpoint = models.TextField(blank=True, help_text="The route, without its parameters' values.")
    fingerprint = models.BinaryField()
    started_at = models.DateTimeField(default=timezone.now)
    answer_due = models.DateTimeField(help_text="With no response by then, the outcome is unknown.")
    answered_at = models.DateTimeField(null=True, blank=True)
    status = models.PositiveSmallIntegerField("HTTP status", null=True, blank=True)
    headers = EncryptedJSONField(default=dict, editable=False)
    body = EncryptedBinaryField()

    objects = IdempotencyRecordQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["account", "key"], name="l2b_one_claim_each")]
        indexes = [models.Index(fields=["answered_at"], name="l2b_claims_by_answer")]

    def __str__(self) -> str:
        return self.key

    def is_overdue(self, now: datetime) -> bool:
        return self.answered_at is None and self.answer_due <= now

    def has_expired(self, now: datetime) -> bool:
        return self.answered_at is not None and self.answered_at <= now - KEPT_FOR
