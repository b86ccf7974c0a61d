"""The booking ledger, which feeds both D and the search allowance."""

import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from l2b.bookings import allowances
from l2b.models import Booking, BookingAttempt
from ratelimits.core.redis import RedisUnavailable, request_redis
from ratelimits.limits import readings
from ratelimits.models import Account

BOOKINGS, ATTEMPTS = Booking._meta.db_table, BookingAttempt._meta.db_table
COPIED_AT_ONCE = 10_000

# What a repeat adds to a stored booking. It never changes what is known already.
COMPLETES = """(
    stored.carrier = '' AND excluded.carrier <> ''
    OR stored.cancelled_at IS NULL AND excluded.cancelled_at IS NOT NULL
    OR stored.voided_at IS NULL AND excluded.voided_at IS NOT NULL
)"""
EACH_ONCE = """
    SELECT account_id, reference, max(carrier) AS carrier, min(booked_at) AS booked_at,
        min(cancelled_at) AS cancelled_at, min(voided_at) AS voided_at
    FROM l2b_given GROUP BY 1, 2 ORDER BY 1, 2
"""
SETTLE_AND_STORE = f"""
    settled AS (
        DELETE FROM {ATTEMPTS} attempt USING l2b_given given
        WHERE (attempt.account_id, attempt.reference) = (given.account_id, given.reference)
    )
    INSERT INTO {BOOKINGS} AS stored (account_id, reference, carrier, booked_at, cancelled_at, voided_at)
    {EACH_ONCE}
    ON CONFLICT (account_id, reference) DO UPDATE SET
        carrier = coalesce(nullif(stored.carrier, ''), excluded.carrier),
        cancelled_at = coalesce(stored.cancelled_at, excluded.cancelled_at),
        voided_at = coalesce(stored.voided_at, excluded.voided_at)
    WHERE {COMPLETES}
"""
RECORD = f"""
    WITH l2b_given AS (
        SELECT *, NULL::timestamptz AS voided_at, (
            SELECT min(cancelled_at) FROM {ATTEMPTS}
            WHERE (account_id, reference) = (given.account_id, given.reference)
        ) AS cancelled_at
        FROM unnest(%s::bigint[], %s::text[], %s::text[], %s::timestamptz[])
            AS given (account_id, reference, carrier, booked_at)
    ), {SETTLE_AND_STORE}
"""
STAGE = """
    CREATE TEMPORARY TABLE l2b_given (
        account_id bigint, reference text, carrier text,
        booked_at timestamptz, cancelled_at timestamptz, voided_at timestamptz
    )
"""
COPY = "COPY l2b_given FROM STDIN (FORMAT BINARY)"
COMPARE = f"""
    SELECT count(*) FILTER (WHERE stored.id IS NULL), count(stored.id) FILTER (WHERE {COMPLETES}),
        array_agg(DISTINCT account_id)
    FROM ({EACH_ONCE}) excluded LEFT JOIN {BOOKINGS} stored USING (account_id, reference)
"""


class Entry(NamedTuple):
    account_id: int
    reference: str
    carrier: str  # empty for a hotel
    booked_at: datetime

    @classmethod
    def of(cls, attempt: BookingAttempt) -> "Entry":
        return cls(attempt.account_id, attempt.reference, attempt.carrier, attempt.started_at)


class PastEntry(NamedTuple):
    account_id: int
    reference: str
    carrier: str
    booked_at: datetime
    cancelled_at: datetime | None
    voided_at: datetime | None


class Loaded(NamedTuple):
    given: int
    new: int
    completed: int


def record(entries: Iterable[Entry]) -> None:
    """Record bookings and settle their attempts. A repeat counts once, and fills in a missing carrier."""
    columns = [list(column) for column in zip(*entries, strict=True)]
    if columns:
        with connection.cursor() as cursor:
            cursor.execute(RECORD, columns)
        transaction.on_commit(lambda: _note_new_bookings(set(columns[0])))


@transaction.atomic
def load(entries: Iterable[PastEntry], *, dry_run: bool = False) -> Loaded:
    """Like `record`, for any number of entries, and all or none."""
    remaining, given = iter(entries), 0
    with connection.cursor() as cursor:
        cursor.execute(STAGE)
        # In batches, because whatever yields the entries may need the connection in between.
        while batch := list(islice(remaining, COPIED_AT_ONCE)):
            given += len(batch)
            with connection.wrap_database_errors, cursor.copy(COPY) as copy:
                copy.set_types(["bigint", "text", "text", *["timestamptz"] * 3])
                for entry in batch:
                    copy.write_row(entry)
        cursor.execute("ANALYZE l2b_given")
        cursor.execute(COMPARE)
        new, completed, account_ids = cursor.fetchone()
        if not dry_run:
            cursor.execute(f"WITH {SETTLE_AND_STORE}")
            accounts = list(Account.objects.filter(pk__in=account_ids or []).select_related("plan"))
            transaction.on_commit(lambda: _recount(accounts))
        cursor.execute("DROP TABLE l2b_given")
    return Loaded(given, new, completed)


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
        request_redis.exchange([command for pk in account_ids for command in readings.note_new_bookings(pk)])


def _recount(accounts: list[Account]) -> None:
    with suppress(RedisUnavailable):
        allowances.recount(request_redis, {account.pk: account.limits for account in accounts}, time.time())
