"""What the gate learns about payments, on its way to the ledger.

A database outage must neither block a payment nor lose its booking, so news that PostgreSQL cannot
take waits in Redis or, failing that too, in this worker. Applying a piece of news twice is harmless.
"""

import logging
from collections import deque
from contextlib import suppress
from enum import StrEnum
from typing import NamedTuple

import orjson
from django.db import IntegrityError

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
    return True


def release_held() -> None:
    with suppress(RedisUnavailable):
        while _held:
            patient.run("RPUSH", redis_keys.LEDGER_BACKLOG, _held[0])
            _held.popleft()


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

    found = True
    if news.kind == Kind.CANCELLED:
        booking = Booking.objects.filter(**mine)
        found = bool(ledger.cancel(booking, at)) or booking.exists()
    elif news.kind == Kind.BOOKED:
        ledger.record([ledger.Entry(news.account_id, news.reference, news.carrier, at)])
    elif news.kind == Kind.ALREADY_BOOKED:
        earlier = (
            BookingAttempt.objects.filter(**mine).exclude(pk=news.attempt).order_by("started_at").first()
        )
        found = earlier is not None
        if earlier:
            carrier = earlier.carrier or news.carrier
            ledger.record([ledger.Entry(news.account_id, news.reference, carrier, earlier.started_at)])
    if news.attempt:
        BookingAttempt.objects.filter(pk=news.attempt).delete()
    return found


def _has_backlog() -> bool:
    try:
        return bool(_held or urgent.run("EXISTS", redis_keys.LEDGER_BACKLOG))
    except RedisUnavailable:
        return True


housekeeping.every(1, release_held)
