"""Everything that comes before an order."""

import threading
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple

from l2b.sandbox import offers
from l2b.sandbox.conf import conf
from l2b.sandbox.failures import Declined, Failure
from l2b.sandbox.inventory import Product, Query
from l2b.sandbox.inventory.flights import Fare
from l2b.sandbox.inventory.products import Trigger
from l2b.sandbox.offers import Form, Offer
from l2b.sandbox.waiting import release_database

# For the OpenAPI document.
READ_FAILURES = (Failure.OFFER_NOT_FOUND, Failure.OFFER_EXPIRED)
CHECK_FAILURES = (*READ_FAILURES, Failure.SOLD_OUT)

# Live calls need the same threads, so beyond this many in a worker a slow reply comes at once.
_slow_replies = threading.BoundedSemaphore(8)


class PriceCheck(NamedTuple):
    offer: Offer[Any]
    previous_total: Decimal

    @property
    def has_changed(self) -> bool:
        return bool(self.offer.product.total != self.previous_total)


@dataclass(frozen=True)
class Shop:
    """The supplier, as one account sees it at one moment."""

    account_id: int
    now: datetime

    def offer(self, form: Form, product: Product) -> Offer[Any]:
        seconds = 0 if product.destination == Trigger.EXPIRED else form.seconds
        return offers.seal(self.account_id, form, product, int(self.now.timestamp()) + seconds)

    def listing(self, form: Form, query: Query) -> list[Offer[Any]]:
        products = [] if query.destination == Trigger.NO_RESULTS else query.products()
        return [self.offer(form, product) for product in products]

    def search(self, form: Form, query: Query) -> list[Offer[Any]]:
        _dawdle(query.destination)
        return self.listing(form, query)

    def offers_on(self, carrier: str, query: Query) -> list[Offer[Any]]:
        return [offer for offer in self.search(Form.FLIGHT, query) if offer.product.carrier == carrier]

    def read(self, form: Form, offer_id: str) -> Any:
        """The product of an offer that is still valid."""
        offer = offers.unseal(self.account_id, form, offer_id)
        if self.now >= offer.expires_at:
            raise Declined(form.when_expired, f"This {form.label} has expired. Search again.")
        return offer.product

    def check(self, form: Form, product: Product) -> PriceCheck:
        """Ask the airline or hotel. The new offer is at today's price."""
        _dawdle(product.destination)
        if product.destination == Trigger.SOLD_OUT:
            raise Declined(Failure.SOLD_OUT, "This offer has sold out since the search. Choose another.")
        return PriceCheck(self.offer(form, product.checked()), product.total)


def price_of_extras(fare: Fare, codes: Iterable[str]) -> Decimal:
    seats, bags = {seat.code: seat for seat in fare.seats}, {bag.code: bag for bag in fare.bags}
    total = Decimal(0)
    for code, count in Counter(codes).items():
        if not (extra := seats.get(code) or bags.get(code)):
            raise Declined(Failure.INVALID_REQUEST, f"This offer has no seat or bag with the code {code}.")
        if code in seats and (count > 1 or not seats[code].is_available):
            raise Declined(Failure.SOLD_OUT, f"{code} is taken. Choose another seat.")
        total += extra.price * count
    return total


def _dawdle(destination: str) -> None:
    if destination == Trigger.SLOW and _slow_replies.acquire(blocking=False):
        try:
            release_database()
            time.sleep(conf.sandbox_slow_seconds)
        finally:
            _slow_replies.release()
