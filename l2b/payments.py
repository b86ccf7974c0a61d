"""What the gate learns about payments, on its way to the ledger.

A database outage must neither block a payment nor lose its booking, so news that PostgreSQL cannot
take waits in Redis or, failing that too, in this worker. Applying a piece of news twice is harmless.
"""

import logging
import threading
from collections import deque
from contextlib import closing, suppress
from enum import StrEnum
from typing import NamedTuple

import orjson
from django.db import IntegrityError, connection
from django.db.models import Value
from django.db.models.functions import Coalesce, NullIf

from l2b import ledger, slots
from l2b.models import Booking, BookingAttempt
from ratelimits import housekeeping, redis_keys
from ratelimits.mirrors import DATABASE_OUTAGE, watcher
from ratelimits.store import RedisUnavailable, patient, urgent

logger = logging.getLogger("l2b.ledger")


class Kind(StrEnum):
    ATTEMPTED = "attempted"
    BOOKED = "booked"
    ALREADY_BOOKED = "already_booked"
    DECLINED = "declined"
    LOST = "lost"  # the call ended, and nobody knows whether the money moved
    CANCELLED = "cancelled"


class News(NamedTuple):
    kind: str
    account_id: int
    reference: str
    carrier: str
    at: float
    attempt: str = ""
    answer_due: float = 0


_held: deque[bytes] = deque()
_has_queued = threading.Event()


def report(news: News, *, after_backlog: bool = False) -> bool:
    """Apply the news now, or queue it. Returns whether it was queued."""
    if not (after_backlog or watcher.database_is_down):
        try:
            # What the news is about may itself be waiting in the backlog.
            if apply(news) or not _has_backlog():
                return False
        except DATABASE_OUTAGE:
            logger.warning("PostgreSQL failed, so %s waits in Redis.", news)
    encoded = orjson.dumps(tuple(news))
    try:
        urgent.run("RPUSH", redis_keys.LEDGER_BACKLOG, encoded)
    except RedisUnavailable:
        logger.error("PostgreSQL and Redis both failed, so %s waits in this worker.", news)
        _held.append(encoded)
    _has_queued.set()
    return True


def catch_up() -> None:
    """Move this worker's news on as soon as the stores allow. Each evaluation does so for everyone's."""
    with suppress(RedisUnavailable):
        while _held:
            patient.run("RPUSH", redis_keys.LEDGER_BACKLOG, _held[0])
            _held.popleft()
        if _has_queued.is_set() and not watcher.database_is_down:
            with suppress(*DATABASE_OUTAGE), closing(connection):
                write_backlog()
                _has_queued.clear()


def write_backlog() -> None:
    while waiting := patient.run("LRANGE", redis_keys.LEDGER_BACKLOG, 0, 499):
        for encoded in waiting:
            # The account may have been deleted while this waited.
            with suppress(IntegrityError):
                apply(News(*orjson.loads(encoded)))
        patient.exchange([("LREM", redis_keys.LEDGER_BACKLOG, 1, encoded) for encoded in waiting])


def apply(news: News) -> bool:
    """Returns False if the booking or attempt that the news is about was not found."""
    at = slots.as_datetime(news.at)
    mine = {"account_id": news.account_id, "reference": news.reference}
    if news.kind == Kind.ATTEMPTED:
        attempt = BookingAttempt(
            news.attempt,
            carrier=news.carrier,
            started_at=at,
            answer_due=slots.as_datetime(news.answer_due),
            **mine,
        )
        BookingAttempt.objects.bulk_create([attempt], ignore_conflicts=True)
        return True

    if news.kind == Kind.LOST:
        BookingAttempt.objects.filter(pk=news.attempt).update(answer_due=at)
        settle_confirmed(news.at, **mine)
        return True

    found = True
    if news.kind == Kind.CANCELLED:
        booking = Booking.objects.filter(**mine)
        found = bool(ledger.cancel(booking, at)) or booking.exists()
    elif news.kind == Kind.BOOKED:
        ledger.record([ledger.Entry(news.account_id, news.reference, news.carrier, at)])
    elif news.kind == Kind.ALREADY_BOOKED:
        others = BookingAttempt.objects.filter(**mine).exclude(pk=news.attempt)
        carrier = Coalesce(NullIf("carrier", Value("")), Value(news.carrier))
        found = bool(others.update(is_confirmed=True, carrier=carrier))
        settle_confirmed(news.at, **mine)
    if news.attempt:
        BookingAttempt.objects.filter(pk=news.attempt).delete()
    return found


def settle_confirmed(now: float, **which: object) -> None:
    """Book the attempts that got no answer of their own, and that a later call found paid.

    One still in flight must wait for its own answer, or two calls that were both told "already paid"
    would make a booking out of nothing.
    """
    lost = BookingAttempt.objects.filter(is_confirmed=True, answer_due__lte=slots.as_datetime(now), **which)
    ledger.record(map(ledger.Entry._make, lost.values_list("account", "reference", "carrier", "started_at")))


def _has_backlog() -> bool:
    try:
        return bool(_held or urgent.run("EXISTS", redis_keys.LEDGER_BACKLOG))
    except RedisUnavailable:
        return True


housekeeping.every(1, catch_up)
