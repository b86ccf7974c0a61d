"""A call that pays for or cancels a booking, as the ledger hears of it."""

import logging
import uuid
from typing import Any

from django.dispatch import receiver

from l2b import ledger, payments
from l2b.audit import entries as audit
from l2b.expressions import Expression, is_true
from l2b.gate.answers import Answer
from l2b.gate.endpoints import Endpoint
from l2b.gate.tokens import as_text
from l2b.models.bookings import REFERENCE_LENGTH, Booking, BookingAttempt
from l2b.payments import Kind, News
from ratelimits.models.idempotency import IdempotencyRecord, resolved

logger = logging.getLogger("l2b.ledger")


def reference_in(expression: Expression, facts: dict[str, Any]) -> str:
    # PostgreSQL cannot hold a NUL.
    return as_text(expression.search(facts)).replace("\0", "")[:REFERENCE_LENGTH]


class Attempt:
    """Noted before the call goes on, so that a payment whose answer is lost is not forgotten."""

    def __init__(self, account_id: int, endpoint: Endpoint, reference: str, carrier: str, now: float) -> None:
        self.endpoint = endpoint
        due = now + endpoint.answer_seconds
        self.news = News(Kind.ATTEMPTED, account_id, reference, carrier, now, str(uuid.uuid4()), due)
        self.was_queued = payments.report(self.news)

    def succeeded(self, reference: str, carrier: str, now: float) -> None:
        if reference:
            self._end(Kind.BOOKED, reference=reference, carrier=carrier, at=now)
        else:
            logger.error("A payment succeeded, but its route's `booking` expression found no reference.")
            self.lost(now)

    def lost(self, now: float) -> None:
        """Nobody knows whether the money moved."""
        self._end(Kind.LOST, at=now)

    def failed(self, answer: Answer, carrier: str, now: float) -> None:
        already_booked = self.endpoint.already_booked
        if already_booked and self.news.reference and is_true(answer.find(already_booked)):
            self._end(Kind.ALREADY_BOOKED, carrier=carrier, at=now)
        else:
            self._end(Kind.DECLINED)

    def _end(self, kind: Kind, **changes: Any) -> None:
        payments.report(self.news._replace(kind=kind, **changes), after_backlog=self.was_queued)


@receiver(resolved)
def settle_as_ops_say(record: IdempotencyRecord, was_paid: bool, **signal: Any) -> bool:
    """A call's claim and its attempt both carry the microsecond at which it arrived."""
    attempts = BookingAttempt.objects.filter(account=record.account_id, started_at=record.started_at)
    if len(attempts) != 1:
        return False
    (attempt,) = attempts
    if was_paid and not attempt.reference:
        return False
    subject = f"{record.account.client.code} {record.account.environment} {attempt.reference}"
    audit.note(Booking, "marked paid" if was_paid else "dismissed", subject, {"bookings": [subject]})
    if was_paid:
        ledger.record(
            [ledger.Entry(attempt.account_id, attempt.reference, attempt.carrier, attempt.started_at)]
        )
    else:
        attempt.delete()
    return True
