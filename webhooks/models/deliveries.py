from datetime import datetime
from functools import cached_property
from typing import Self

from django.db import models
from django.db.models import Q

from webhooks.events import Message, message_of
from webhooks.models.channels import Channel

PRUNED_AT_ONCE = 5000


class DeliveryQuerySet(models.QuerySet["Delivery"]):
    def pending(self) -> Self:
        return self.filter(status=Delivery.Status.PENDING)

    def due(self, moment: datetime) -> Self:
        return self.pending().filter(due_at__lte=moment)

    def prune(self, before: datetime) -> int:
        """Forget what was announced before then, unless it is still to be sent. Returns how many."""
        Occasion.objects.filter(at__lt=before).delete()
        old = self.filter(created_at__lt=before).exclude(status=Delivery.Status.PENDING)
        pruned = 0
        while ids := list(old.values_list("pk", flat=True)[:PRUNED_AT_ONCE]):
            Delivery.objects.filter(pk__in=ids).only("pk").delete()
            pruned += len(ids)
        return pruned


class Delivery(models.Model):
    """One notice for one channel: a row of the outbox, and afterwards of the log."""

    class Status(models.TextChoices):
        PENDING = "pending"
        DELIVERED = "delivered"
        FAILED = "failed"

    channel = models.ForeignKey(Channel, models.CASCADE, related_name="deliveries")
    notification_id = models.CharField(max_length=40)
    type = models.CharField(max_length=64)
    body = models.TextField(help_text="The JSON that a webhook gets.")
    created_at = models.DateTimeField(db_index=True)
    status = models.CharField(max_length=9, choices=Status, db_default=Status.PENDING.value)
    due_at = models.DateTimeField("next attempt", null=True)
    tries = models.PositiveSmallIntegerField(db_default=0, help_text="Since it was last queued.")
    resends = models.PositiveIntegerField(db_default=0)

    objects = DeliveryQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "deliveries"
        indexes = [
            models.Index(fields=["channel", "due_at", "id"], condition=Q(status="pending"), name="l2b_outbox")
        ]

    def __str__(self) -> str:
        return self.notification_id

    @cached_property
    def message(self) -> Message:
        return message_of(self.body)

    @property
    def title(self) -> str:
        return self.message.title.english


class Attempt(models.Model):
    delivery = models.ForeignKey(Delivery, models.CASCADE, related_name="attempts")
    at = models.DateTimeField()
    milliseconds = models.PositiveIntegerField()
    error = models.TextField(blank=True, help_text="Empty if it succeeded.")

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.error or "Delivered."


class Occasion(models.Model):
    """Something that has been announced, and must not be again."""

    key = models.TextField(primary_key=True)
    at = models.DateTimeField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.key
