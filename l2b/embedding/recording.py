"""How a project's own code writes to the booking ledger."""

from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connection, transaction
from django.db import Error as DatabaseError
from django.utils import timezone

from l2b.bookings import events
from l2b.bookings.events import BookingEvent, Kind
from l2b.models.bookings import REFERENCE_LENGTH
from l2b.models.carriers import CODE_LENGTH, normalise_code
from ratelimits.core.database import short_transaction
from ratelimits.models import Account, Environment


def record_booking(
    client: Any,
    reference: object,
    *,
    carrier: str | None = None,
    environment: str = Environment.LIVE,
    at: datetime | None = None,
    using: str = DEFAULT_DB_ALIAS,
) -> None:
    """Count a paid order, if and when the current transaction on `using` commits. A repeat counts once.

    `client` is the request of a protected view, which also gives the environment, or a client's code.
    A hotel booking has no carrier.
    """
    code = normalise_code(carrier or "")
    if len(code) > CODE_LENGTH:
        raise ValueError(f"A carrier is a code such as 'VJ', not {carrier!r}.")
    _tell(
        BookingEvent(Kind.BOOKED, _account_id(client, environment), _checked(reference), code, _when(at)),
        using,
    )


def cancel_booking(
    client: Any,
    reference: object,
    *,
    environment: str = Environment.LIVE,
    at: datetime | None = None,
    using: str = DEFAULT_DB_ALIAS,
) -> None:
    """Mark a booking cancelled, on the same terms as `record_booking`."""
    _tell(
        BookingEvent(Kind.CANCELLED, _account_id(client, environment), _checked(reference), "", _when(at)),
        using,
    )


def _tell(news: BookingEvent, using: str) -> None:
    if using == DEFAULT_DB_ALIAS and connection.in_atomic_block:
        # In the same transaction, so that no crash can come between the order and its booking. But the
        # order must not fail with its booking, which then gets another try after the commit.
        with suppress(DatabaseError), short_transaction():
            if events.apply(news):
                return
    transaction.on_commit(partial(events.report, news), using)


def _account_id(client: Any, environment: str) -> int:
    if not isinstance(client, str):
        if not hasattr(client, "l2b"):
            raise TypeError("Pass a client's code, or the request of a view that is marked with `protect`.")
        return int(client.l2b.account_id)
    try:
        return Account.objects.only("pk").get(client__code__iexact=client, environment=environment).pk
    except Account.DoesNotExist:
        raise Account.DoesNotExist(f"There is no client {client!r} with a {environment} account.") from None


def _checked(reference: object) -> str:
    text = "" if reference is None else str(reference).strip()
    if not 0 < len(text) <= REFERENCE_LENGTH:
        raise ValueError(f"A booking's reference has 1 to {REFERENCE_LENGTH} characters, not {len(text)}.")
    if "\0" in text:
        raise ValueError("A booking's reference cannot hold a NUL character.")
    return text


def _when(at: datetime | None) -> float:
    # Django sets the process's time zone, which is what a naive time is then read in.
    return (at or timezone.now()).timestamp()
