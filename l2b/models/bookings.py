from typing import Self

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.db.models.functions import Coalesce
from django.utils import timezone

from l2b.models.carriers import CODE_LENGTH
from ratelimits.models import Account

REFERENCE_LENGTH = 200


class BookingQuerySet(models.QuerySet["Booking"]):
    def counting(self) -> Self:
        """Those that count toward D and the search allowance."""
        nets = Coalesce("account__net_cancellations", "account__plan__net_cancellations")
        return self.alias(nets=nets).filter(Q(cancelled_at=None) | Q(nets=False), voided_at=None)


class Booking(models.Model):
    """A paid order. Write these through `l2b.ledger`, which keeps allowances in step."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="bookings", db_index=False)
    reference = models.CharField(max_length=REFERENCE_LENGTH)
    carrier = models.CharField(max_length=CODE_LENGTH, blank=True, help_text="Empty for a hotel.")
    booked_at = models.DateTimeField(default=timezone.now)
    cancelled_at = models.DateTimeField(null=True, blank=True)
    voided_at = models.DateTimeField(null=True, editable=False)

    objects = BookingQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["account", "reference"], name="l2b_one_booking_each")]
        indexes = [
            models.Index(fields=["account", "booked_at"], name="l2b_bookings_by_time"),
            models.Index(
                fields=["carrier", "booked_at"],
                include=["account"],
                condition=Q(cancelled_at=None, voided_at=None),
                name="l2b_bookings_by_carrier",
            ),
        ]

    def __str__(self) -> str:
        return self.reference


class BookingAttemptQuerySet(models.QuerySet["BookingAttempt"]):
    def outcome_unknown(self) -> Self:
        return self.filter(answer_due__lte=timezone.now())


class BookingAttempt(models.Model):
    """A payment sent on whose answer has not come back. It is deleted when one does."""

    id = models.UUIDField(primary_key=True)
    account = models.ForeignKey(Account, models.CASCADE, related_name="booking_attempts", db_index=False)
    reference = models.CharField(
        max_length=REFERENCE_LENGTH, blank=True, help_text="Empty where only the answer would have named it."
    )
    carrier = models.CharField(max_length=CODE_LENGTH, blank=True)
    started_at = models.DateTimeField()
    answer_due = models.DateTimeField()
    is_confirmed = models.BooleanField(default=False, help_text="A later call was told that it is paid.")
    cancelled_at = models.DateTimeField(null=True, editable=False)

    objects = BookingAttemptQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["account", "reference"], name="l2b_attempts_by_reference")]

    def __str__(self) -> str:
        return self.reference or str(self.pk)


class Order(models.Model):
    """What an order's own response said, which its payment's and its refund's will not repeat."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="orders", db_index=False)
    stem = models.TextField(help_text="What every spelling of its reference has in common.")
    carrier = models.CharField(max_length=CODE_LENGTH, blank=True)
    ordered_at = models.DateTimeField()
    is_add_on = models.BooleanField(default=False, help_text="A seat or a bag on an earlier order.")
    travellers = models.PositiveSmallIntegerField(default=0, help_text="0 where that is not known.")
    cancelled_travellers = ArrayField(models.CharField(max_length=16), default=list, help_text="Digests.")

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["account", "stem"], name="l2b_one_order_each")]
        indexes = [models.Index(fields=["account", "ordered_at"], name="l2b_orders_by_time")]

    def __str__(self) -> str:
        return self.stem
