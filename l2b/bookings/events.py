"""What the gate learns about payments, on its way to the ledger.

No fault of PostgreSQL's may block a payment or lose its booking, so news that it does not take promptly
is logged and waits in the backlog. Applying a piece of news twice is harmless.
"""

import logging
from collections.abc import Sequence
from datetime import datetime, timedelta
from enum import StrEnum
from functools import partial
from typing import NamedTuple

import orjson
from django.db import Error as DatabaseError
from django.db.models import QuerySet, Value
from django.db.models.functions import Coalesce, NullIf

from l2b.bookings import ledger, references
from l2b.bookings.backlog import Backlog
from l2b.models import Booking, BookingAttempt, Order
from ratelimits.core import background, redis_keys
from ratelimits.core.clock import as_datetime
from ratelimits.core.database import promptly, take_turn
from ratelimits.models import Account

logger = logging.getLogger("l2b.ledger")

LONGEST_WINDOW = timedelta(days=91)  # an older booking earns nothing


class Kind(StrEnum):
    ORDERED = "ordered"
    ORDERED_ADD_ON = "ordered_add_on"
    ATTEMPTED = "attempted"
    BOOKED = "booked"
    ALREADY_BOOKED = "already_booked"
    DECLINED = "declined"
    LOST = "lost"  # the call ended, and nobody knows whether the money moved
    CANCELLED = "cancelled"


class BookingEvent(NamedTuple):
    kind: str
    account_id: int
    reference: str
    carrier: str
    at: float
    attempt: str = ""
    answer_due: float = 0
    travellers: Sequence[str] = ()  # digests of those ordered or cancelled for


def report(news: BookingEvent, *, after_backlog: bool = False) -> bool:
    """Apply the news now, or make it wait. Returns whether it waits."""
    reason = "earlier news is waiting"
    if not (after_backlog or backlog.is_stuck):
        try:
            # What the news is about may itself be waiting.
            if promptly(partial(_apply_in_turn, news)) or not backlog:
                return False
        except DatabaseError as error:
            reason = str(error).partition("\n")[0]
    logger.warning("%r waits for PostgreSQL: %s", news._replace(kind=str(news.kind)), reason)
    backlog.add(orjson.dumps(tuple(news)))
    background.start()  # a project's task or command has had no request to start it
    return True


def _apply_in_turn(news: BookingEvent) -> bool:
    take_turn(f"l2b:booking:{news.account_id}:{references.stem(news.reference)}")
    return apply(news)


def apply(news: BookingEvent) -> bool:
    """Returns False if the booking or attempt that the news is about was not found."""
    if news.kind in (Kind.ORDERED, Kind.ORDERED_ADD_ON):
        _note_order(news)
        return True
    order = Order.objects.filter(account=news.account_id, stem=references.stem(news.reference)).first()
    if order and order.is_add_on:
        BookingAttempt.objects.filter(pk__in=[news.attempt] if news.attempt else []).delete()
        return True
    if order and news.kind == Kind.CANCELLED and not _leaves_nobody(order, news.travellers):
        return True
    return _settle(news._replace(carrier=order.carrier or news.carrier) if order else news)


def _note_order(news: BookingEvent) -> None:
    at, is_add_on = as_datetime(news.at), news.kind == Kind.ORDERED_ADD_ON
    order = Order(
        account_id=news.account_id,
        stem=references.stem(news.reference),
        carrier=news.carrier,
        ordered_at=at,
        is_add_on=is_add_on,
        travellers=len(news.travellers),
    )
    Order.objects.bulk_create([order], ignore_conflicts=True)
    if is_add_on:
        # Its payment got here first if this news had to wait.
        ledger.void(
            Booking.objects.filter(
                references.like(news.reference), account=news.account_id, booked_at__gte=at
            )
        )


def _leaves_nobody(order: Order, cancelled: Sequence[str]) -> bool:
    """Cancellations add up, or refunding each traveller in turn would keep the booking."""
    order.cancelled_travellers = sorted({*order.cancelled_travellers, *cancelled})
    order.save(update_fields=["cancelled_travellers"])
    return not cancelled or len(order.cancelled_travellers) >= order.travellers


def _settle(news: BookingEvent) -> bool:
    at = as_datetime(news.at)
    mine = {"account_id": news.account_id, "reference": news.reference}
    carrier = Coalesce(NullIf("carrier", Value("")), Value(news.carrier))
    own_attempt = BookingAttempt.objects.filter(pk__in=[news.attempt] if news.attempt else [])
    found = True
    match news.kind:
        case Kind.ATTEMPTED:
            due = as_datetime(news.answer_due)
            attempt = BookingAttempt(
                news.attempt, carrier=news.carrier, started_at=at, answer_due=due, **mine
            )
            BookingAttempt.objects.bulk_create([attempt], ignore_conflicts=True)
            return True
        case Kind.LOST if not Booking.objects.filter(**mine).exists():
            own_attempt.update(answer_due=at, reference=news.reference, carrier=carrier)
            settle_confirmed(news.at, **mine)
            return True
        case Kind.CANCELLED:
            found = _cancel(news)
        case Kind.BOOKED:
            own_attempt.exclude(reference=news.reference).update(reference=news.reference)
            ledger.record([ledger.Entry(news.account_id, news.reference, news.carrier, at)])
        case Kind.ALREADY_BOOKED:
            others = BookingAttempt.objects.filter(**mine).exclude(pk=news.attempt)
            found = bool(others.update(is_confirmed=True, carrier=carrier))
            settle_confirmed(news.at, **mine)
    own_attempt.delete()
    return found


def _cancel(news: BookingEvent) -> bool:
    at = as_datetime(news.at)
    # A cancellation can overtake its payment's answer. The booking then inherits it from the attempt.
    attempts = BookingAttempt.objects.filter(references.like(news.reference), account=news.account_id)
    is_open = attempts.update(cancelled_at=Coalesce("cancelled_at", at))
    booking: QuerySet[Booking] = Booking.objects.filter(account=news.account_id, reference=news.reference)
    if not booking.exists():
        booking = _recent_bookings_like(news.account_id, news.reference, at)
    return bool(ledger.cancel(booking, at) or is_open) or booking.exists()


def _recent_bookings_like(account_id: int, reference: str, at: datetime) -> QuerySet[Booking]:
    recent = Booking.objects.filter(account=account_id, booked_at__gt=at - LONGEST_WINDOW)
    return recent.filter(references.like(reference))


def settle_confirmed(now: float, **which: object) -> None:
    """Book the attempts that got no answer of their own, and that a later call found paid.

    One still in flight must wait for its own answer, or two calls that were both told "already paid"
    would make a booking out of nothing.
    """
    lost = BookingAttempt.objects.filter(is_confirmed=True, answer_due__lte=as_datetime(now), **which)
    for attempt in lost:
        if _recent_bookings_like(attempt.account_id, attempt.reference, attempt.started_at).exists():
            attempt.delete()
        else:
            ledger.record([ledger.Entry.of(attempt)])


def _write(entry: bytes) -> bool:
    news = BookingEvent(*orjson.loads(entry))
    if Account.objects.filter(pk=news.account_id).exists():
        return _apply_in_turn(news)
    logger.error("%r is dropped, because its account no longer exists.", news)
    return True


backlog = Backlog(redis_keys.LEDGER_BACKLOG, _write)

background.after_fork(backlog.forget)
