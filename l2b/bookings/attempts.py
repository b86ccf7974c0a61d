"""Settling a payment's attempt when ops resolve its idempotency key."""

from typing import Any

from django.dispatch import receiver

from l2b.audit import entries as audit
from l2b.bookings import ledger
from l2b.models import Booking, BookingAttempt
from ratelimits.models.idempotency import IdempotencyRecord, resolved


@receiver(resolved)
def settle_as_ops_say(record: IdempotencyRecord, was_paid: bool, **signal: Any) -> bool:
    attempt = BookingAttempt.objects.filter(pk=record.attempt_id).first() if record.attempt_id else None
    if attempt is None or (was_paid and not attempt.reference):
        return False
    subject = f"{record.account.client.code} {record.account.environment} {attempt.reference}"
    audit.note(Booking, "marked paid" if was_paid else "dismissed", subject, {"bookings": [subject]})
    if was_paid:
        ledger.record([ledger.Entry.of(attempt)])
    else:
        attempt.delete()
    return True
