"""An offer's id is the offer itself, signed for one account, so shopping stores nothing."""

from dataclasses import dataclass
from datetime import UTC, datetime
from enum import Enum
from typing import Generic, TypeVar

from django.core.signing import BadSignature, Signer

from l2b.sandbox import inventory
from l2b.sandbox.failures import Declined, Failure
from l2b.sandbox.inventory.flights import Fare
from l2b.sandbox.inventory.hotels import Rate

HOUR = 3600

P = TypeVar("P", bound=Fare | Rate)


class Form(Enum):
    """What an id stands for. One is never accepted in place of another."""

    FLIGHT = "flight offer", 2 * HOUR, Failure.OFFER_EXPIRED
    HOTEL = "hotel offer", 2 * HOUR, Failure.OFFER_EXPIRED
    ROUTING = "routingIdentifier", 6 * HOUR, Failure.ROUTING_EXPIRED

    def __init__(self, label: str, seconds: int, when_expired: Failure) -> None:
        self.label = label
        self.seconds = seconds
        self.when_expired = when_expired


@dataclass(frozen=True)
class Offer(Generic[P]):
    id: str
    product: P
    expires_at: datetime


def seal(account_id: int, form: Form, product: P, expiry: int) -> Offer[P]:
    offer_id = _signer(account_id, form).sign_object([expiry, *inventory.pack(product)])
    return Offer(offer_id, product, datetime.fromtimestamp(expiry, UTC))


def unseal(account_id: int, form: Form, offer_id: str) -> Offer[inventory.Product]:
    try:
        expiry, *packed = _signer(account_id, form).unsign_object(offer_id)
    except BadSignature:
        message = f"This is no {form.label} that this account was given. Send the id exactly as it came."
        raise Declined(Failure.OFFER_NOT_FOUND, message) from None
    return Offer(offer_id, inventory.unpack(packed), datetime.fromtimestamp(expiry, UTC))


def _signer(account_id: int, form: Form) -> Signer:
    return Signer(salt=f"l2b.sandbox {account_id} {form.name}", sep=".")
