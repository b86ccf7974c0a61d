"""An order's life: placed, paid, ticketed, cancelled."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple

from django.db import transaction

from l2b.sandbox import inventory
from l2b.sandbox.failures import Declined, Failure
from l2b.sandbox.inventory.flights import Fare
from l2b.sandbox.inventory.products import Trigger
from l2b.sandbox.models import Order
from l2b.sandbox.offers import Form
from l2b.sandbox.shop import CHECK_FAILURES, Shop, price_of_extras
from ratelimits.models import Environment

TIME_TO_PAY = timedelta(minutes=30)

# For the OpenAPI document.
PLACE_FAILURES = (*CHECK_FAILURES, Failure.PRICE_CHANGED)
OPEN_FAILURES = (Failure.BOOKING_NOT_FOUND, Failure.BOOKING_CANCELLED, Failure.BOOKING_EXPIRED)
PAY_FAILURES = (*OPEN_FAILURES, Failure.ALREADY_PAID, Failure.PAYMENT_DECLINED)
TICKET_FAILURES = (*OPEN_FAILURES, Failure.NOT_PAID, Failure.ALREADY_TICKETED)


class Status(StrEnum):
    UNPAID = "unpaid"
    PAID = "paid"
    TICKETED = "ticketed"
    CANCELLED = "cancelled"
    EXPIRED = "expired"


class Passenger(NamedTuple):
    traveller: str
    extras: Sequence[str]


@dataclass(frozen=True)
class Standing:
    """An order at one moment."""

    order: Order
    now: datetime
    environment = Environment.SANDBOX.value

    @property
    def pay_by(self) -> datetime:
        return self.order.created_at + TIME_TO_PAY

    @property
    def is_ticketed(self) -> bool:
        return self.order.ticketed_at is not None and self.order.ticketed_at <= self.now

    @property
    def status(self) -> Status:
        if self.order.cancelled_at:
            return Status.CANCELLED
        if self.order.paid_at:
            return Status.TICKETED if self.is_ticketed else Status.PAID
        return Status.UNPAID if self.now < self.pay_by else Status.EXPIRED

    @property
    def documents(self) -> list[str]:
        """A ticket for each passenger, or one voucher."""
        product = self.order.product
        count = sum(product.query.party.values()) if isinstance(product, Fare) else 1
        return [
            f"TEST-{self.order.reference}-{number + 1}" for number in range(count if self.is_ticketed else 0)
        ]

    @property
    def refund(self) -> Decimal | None:
        order = self.order
        if not order.cancelled_at:
            return None
        is_repaid = order.paid_at and (order.product.is_refundable or not self.is_ticketed)
        return order.total if is_repaid else Decimal(0)


def place(shop: Shop, form: Form, offer_id: str, passengers: Sequence[Passenger] = ()) -> Standing:
    product = shop.read(form, offer_id)
    total, extras = product.total, [code for passenger in passengers for code in passenger.extras]
    if isinstance(product, Fare):
        if Counter(passenger.traveller for passenger in passengers) != product.query.party:
            party = ", ".join(f"{count} {traveller}" for traveller, count in product.query.party.items())
            raise Declined(Failure.INVALID_REQUEST, f"passengers: List those of the search: {party}.")
        total += price_of_extras(product, extras)
    if shop.check(form, product).has_changed:
        raise Declined(Failure.PRICE_CHANGED, "The price has changed. Check it, and order the new offer.")
    order = Order.objects.add(
        account_id=shop.account_id,
        created_at=shop.now,
        packed_product=inventory.pack(product),
        extras=extras,
        total=total,
    )
    return Standing(order, shop.now)


def find(shop: Shop, reference: str, *, lock: bool = False, only: type = object) -> Standing:
    order = Order.objects.find(shop.account_id, reference, shop.now, lock=lock)
    if order is None or not isinstance(order.product, only):
        raise Declined(Failure.BOOKING_NOT_FOUND, "This account has no such order or booking. Check its id.")
    return Standing(order, shop.now)


def find_open(shop: Shop, reference: str, *, lock: bool = False) -> Standing:
    standing = find(shop, reference, lock=lock)
    if standing.status == Status.CANCELLED:
        raise Declined(Failure.BOOKING_CANCELLED, "This booking has been cancelled. Nothing was done.")
    if standing.status == Status.EXPIRED:
        raise Declined(Failure.BOOKING_EXPIRED, "This booking was not paid in time. Make a new one.")
    return standing


def pay(shop: Shop, reference: str, *, ticket_after: timedelta | None = None) -> Standing:
    with _changing(shop, reference) as standing:
        order = standing.order
        if order.paid_at:
            raise Declined(Failure.ALREADY_PAID, "This booking is already paid. It was not charged again.")
        if order.product.destination == Trigger.DECLINED:
            raise Declined(Failure.PAYMENT_DECLINED, "The payment was declined. Nothing was charged.")
        order.paid_at = shop.now
        order.ticketed_at = None if ticket_after is None else shop.now + ticket_after
    return standing


def ticket(shop: Shop, reference: str) -> Standing:
    with _changing(shop, reference) as standing:
        if standing.status == Status.UNPAID:
            raise Declined(Failure.NOT_PAID, "This booking is not paid. Pay for it first.")
        if standing.order.ticketed_at:
            raise Declined(Failure.ALREADY_TICKETED, "Its documents are already issued. Read the booking.")
        standing.order.ticketed_at = shop.now
    return standing


def cancel(shop: Shop, reference: str) -> Standing:
    with _changing(shop, reference) as standing:
        standing.order.cancelled_at = shop.now
        if not standing.is_ticketed:
            standing.order.ticketed_at = None
    return standing


@contextmanager
def _changing(shop: Shop, reference: str) -> Iterator[Standing]:
    """The row is locked, so that of two payments at once only one succeeds."""
    with transaction.atomic():
        standing = find_open(shop, reference, lock=True)
        yield standing
        standing.order.save()
