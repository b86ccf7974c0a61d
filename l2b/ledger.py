"""The booking ledger, which feeds both D and the search allowance."""

import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from l2b import allowances
from l2b.models import Booking, BookingAttempt
from ratelimits import readings
from ratelimits.models import Account
from ratelimits.store import RedisUnavailable, urgent

RECORD = f"""
    WITH given AS (
        SELECT * FROM unnest(%s::bigint[], %s::text[], %s::text[], %s::timestamptz[])
            AS given (account_id, reference, carrier, booked_at)
    ), settled AS (
        DELETE FROM {BookingAttempt._meta.db_table} attempt USING given
        WHERE (attempt.account_id, attempt.reference) = (given.account_id, given.reference)
    )
    INSERT INTO {Booking._meta.db_table} AS stored (account_id, reference, carrier, booked_at)
    SELECT account_id, reference, max(carrier), min(booked_at) FROM given GROUP BY 1, 2 ORDER BY 1, 2
    ON CONFLICT (account_id, reference) DO UPDATE SET carrier = excluded.carrier
    WHERE stored.carrier = '' AND excluded.carrier <> ''
"""


class Entry(NamedTuple):
    account_id: int
    reference: str
    carrier: str  # empty for a hotel
    booked_at: datetime


def record(entries: Iterable[Entry]) -> None:
    """Record bookings and settle their attempts. A repeat counts once, and fills in a missing carrier."""
    columns = [list(column) for column in zip(*entries, strict=True)]
    if columns:
        with connection.cursor() as cursor:
            cursor.execute(RECORD, columns)
        transaction.on_commit(lambda: _note_new_bookings(set(columns[0])))


def cancel(bookings: QuerySet[Booking], at: datetime) -> int:
    return _withdraw(bookings.filter(cancelled_at=None), cancelled_at=at)


def void(bookings: QuerySet[Booking]) -> int:
    return _withdraw(bookings.filter(voided_at=None), voided_at=timezone.now())


def _withdraw(bookings: QuerySet[Booking], **mark: datetime) -> int:
    accounts = list(Account.objects.filter(pk__in=bookings.values("account")).select_related("plan"))
    marked = bookings.update(**mark)
    transaction.on_commit(lambda: _recount(accounts))
    return marked


# If Redis misses either of these, the next evaluation recounts anyway.


def _note_new_bookings(account_ids: set[int]) -> None:
    with suppress(RedisUnavailable):
        urgent.exchange([command for pk in account_ids for command in readings.note_new_bookings(pk)])


def _recount(accounts: list[Account]) -> None:
    with suppress(RedisUnavailable):
        allowances.recount(urgent, {account.pk: account.limits for account in accounts}, time.time())
