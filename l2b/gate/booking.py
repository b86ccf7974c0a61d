"""A call that pays for or cancels a booking, as the ledger hears of it."""

import logging
import uuid
from collections.abc import Iterable
from typing import Any

from django.dispatch import receiver

from l2b.bookings import ledger
from l2b.bookings import events
from l2b.audit import entries as audit
from l2b.expressions import Expression, is_true
from l2b.formats.responses import ResponseBody
from l2b.gate.facts import Facts
from l2b.gate.state import CallState
from l2b.gate.tokens import as_text
from l2b.models.bookings import REFERENCE_LENGTH, Booking, BookingAttempt
from l2b.bookings.events import Kind
from l2b.bookings.events import BookingEvent
from l2b.bookings.references import stem
from ratelimits.errors import NotSent
from ratelimits.models.idempotency import IdempotencyRecord, resolved

logger = logging.getLogger("l2b.ledger")


def reference_in(expression: Expression, readings: Iterable[Facts], answer: ResponseBody | None = None) -> str:
    response = answer.document if answer and "response" in expression.names else None
    values = (value for facts in readings for value in expression.candidates(facts | {"response": response}))
    return next(filter(None, map(_storable, values)), "")


def _storable(value: Any) -> str:
    # PostgreSQL cannot hold a NUL.
    return as_text(value).replace("\0", "")[:REFERENCE_LENGTH]


def as_the_upstream_spells(reference: str, answer: ResponseBody) -> str:
    fields = answer.document if isinstance(answer.document, dict) else {}
    alike = [text for text in map(_storable, fields.values()) if stem(text) == stem(reference)]
    return alike[0] if alike and reference not in alike else reference


def leaves_it_open(call: CallState) -> bool:
    """Whether a payment's response does not say if money moved."""
    endpoint, status = call.endpoint, call.status
    if isinstance(call.refusal, NotSent):
        return False
    if status >= 500 or 300 <= status < 400 or is_found(endpoint.unknown_outcome, call.answer):
        return True
    if status >= 400:
        return False
    if endpoint.success:
        return call.answer.verdict(endpoint.success) is None
    return endpoint.reads_response and not (call.answer.is_json or call.answer.is_empty)


def is_found(expression: Expression | None, answer: ResponseBody) -> bool:
    return expression is not None and is_true(answer.find(expression))


class Attempt:
    """Noted before the call goes on, so that a payment whose answer is lost is not forgotten."""

    def __init__(self, call: CallState, booking: Expression) -> None:
        self.booking = booking
        reference, due = reference_in(booking, call.readings), call.now + call.endpoint.answer_seconds
        self.news = BookingEvent(
            Kind.ATTEMPTED, call.caller.account_id, reference, call.carrier, call.now, str(uuid.uuid4()), due
        )
        self.was_queued = events.report(self.news)

    def end(self, call: CallState, succeeded: bool) -> None:
        reference = reference_in(self.booking, call.readings, call.answer)
        if leaves_it_open(call):
            kind, reference = Kind.LOST, self.news.reference or reference
        elif succeeded and reference:
            kind, reference = Kind.BOOKED, as_the_upstream_spells(reference, call.answer)
        elif succeeded:
            logger.error("A payment succeeded, but its route's `booking` expression found no reference.")
            kind = Kind.LOST
        elif (reference := self.news.reference or reference) and is_found(
            call.endpoint.already_booked, call.answer
        ):
            kind = Kind.ALREADY_BOOKED
        else:
            kind = Kind.DECLINED
        news = self.news._replace(kind=kind, reference=reference, carrier=call.carrier, at=call.now)
        events.report(news, after_backlog=self.was_queued)


def cancel(call: CallState, cancellation: Expression) -> None:
    if reference := reference_in(cancellation, call.readings, call.answer):
        events.report(BookingEvent(Kind.CANCELLED, call.caller.account_id, reference, "", call.now))
    else:
        logger.error("A cancellation succeeded, but its route's expression found no reference.")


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
