"""Writing a batch to the ledger, in a number of queries that does not depend on its size."""

from typing import Any, NamedTuple

from django.db.models.functions import Lower
from django.utils import timezone

from l2b.bookings import ledger
from l2b.bookings.ingest import batches
from l2b.bookings.ingest.batches import Item
from l2b.models import Booking, Carrier
from l2b.models.carriers import normalise_code
from ratelimits.core.database import short_transaction
from ratelimits.models import Account

STATEMENT_SECONDS = 5


class Ingested(NamedTuple):
    recorded: int
    cancelled: int
    repeated: int  # items that the ledger had heard of already


@short_transaction(STATEMENT_SECONDS)
def ingest(document: Any) -> Ingested:
    bookings, cancellations = batches.read(document)
    _resolve_names(bookings, cancellations)
    now = timezone.now()
    known = _stored(bookings)
    ledger.record(
        ledger.Entry(item["account"], item["reference"], item["carrier"], item.get("booked_at") or now)
        for item in bookings
    )
    recorded = len({_identity(item) for item in bookings} - known)

    stored = _stored(cancellations)
    if problems := [
        f"cancellations[{position}].reference: There is no booking “{item['reference']}”. Record it first."
        for position, item in enumerate(cancellations)
        if _identity(item) not in stored
    ]:
        raise batches.refusal(problems)
    # Each is stored already, so loading it again adds nothing but its time of cancellation.
    marks = [
        ledger.PastEntry(*_identity(item), "", now, item.get("cancelled_at") or now, None)
        for item in cancellations
    ]
    cancelled = ledger.load(marks).completed if marks else 0
    return Ingested(recorded, cancelled, len(bookings) + len(cancellations) - recorded - cancelled)


def _resolve_names(bookings: list[Item], cancellations: list[Item]) -> None:
    """Give each item its `account`, and each booking its carrier's code."""
    codes = {item["client"].lower() for item in bookings + cancellations}
    named = Account.objects.annotate(code=Lower("client__code")).filter(code__in=codes)
    accounts = {(code, env): pk for code, env, pk in named.values_list("code", "environment", "pk")}
    carriers = {"", *Carrier.objects.values_list("code", flat=True)}
    problems = []
    for name, items in (("bookings", bookings), ("cancellations", cancellations)):
        for position, item in enumerate(items):
            client, environment = item["client"], item["environment"]
            item["account"] = accounts.get((client.lower(), environment))
            item["carrier"] = normalise_code(item.get("carrier") or "")
            if item["account"] is None:
                problems.append(f"{name}[{position}].client: There is no {environment} client “{client}”.")
            if item["carrier"] not in carriers:
                problems.append(f"{name}[{position}].carrier: There is no carrier “{item['carrier']}”.")
    if problems:
        raise batches.refusal(problems)


def _identity(item: Item) -> tuple[int, str]:
    return item["account"], item["reference"]


def _stored(items: list[Item]) -> set[tuple[int, str]]:
    """Every stored booking that the items name, among others that share their references."""
    bookings = Booking.objects.filter(
        account__in={item["account"] for item in items}, reference__in={item["reference"] for item in items}
    )
    return set(bookings.values_list("account", "reference"))
