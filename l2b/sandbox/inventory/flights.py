"""Each carrier flies twice a day between any two codes."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cached_property
from itertools import product
from typing import NamedTuple

from l2b.models.carriers import SANDBOX_CARRIERS
from l2b.sandbox.inventory.products import BaseProduct, pick

SHARE_OF_FARE = {"adult": Decimal(1), "child": Decimal("0.75"), "infant": Decimal("0.1")}
TRAVELLERS = tuple(SHARE_OF_FARE)
TAX = Decimal(18)  # for each seat on each flight
CENT = Decimal("0.01")
ROWS, COLUMNS = range(1, 7), "ABCDEF"
BAG_KILOGRAMS = (15, 20, 30)


class Brand(NamedTuple):
    name: str
    departure_hour: int
    surcharge: int
    is_refundable: bool
    change_fee: int
    included_kilograms: int


BRANDS = (Brand("Saver", 7, 0, False, 35, 0), Brand("Flex", 16, 40, True, 0, 20))
SERVICES = list(product(SANDBOX_CARRIERS, BRANDS))


class Segment(NamedTuple):
    carrier: str
    flight_number: str
    origin: str
    destination: str
    departs_at: datetime  # every place keeps the same local time
    arrives_at: datetime


class Price(NamedTuple):
    traveller: str
    quantity: int
    fare: Decimal
    tax: Decimal


class Seat(NamedTuple):
    code: str
    row: int
    column: str
    is_available: bool
    price: Decimal


class Bag(NamedTuple):
    code: str
    kilograms: int
    price: Decimal


@dataclass(frozen=True)
class Trip:
    kind = "flight"

    origin: str
    destination: str
    departure_date: str
    return_date: str = ""
    adults: int = 1
    children: int = 0
    infants: int = 0

    @property
    def party(self) -> dict[str, int]:
        counts = zip(TRAVELLERS, (self.adults, self.children, self.infants), strict=True)
        return {traveller: count for traveller, count in counts if count}

    def products(self) -> list["Fare"]:
        return [Fare(self, number=number) for number in range(len(SERVICES))]


@dataclass(frozen=True)
class Fare(BaseProduct):
    query: Trip

    @property
    def destination(self) -> str:
        return self.query.destination

    @property
    def carrier(self) -> str:
        return SERVICES[self.number][0]

    @property
    def brand(self) -> Brand:
        return SERVICES[self.number][1]

    @property
    def is_refundable(self) -> bool:
        return self.brand.is_refundable

    @property
    def outbound(self) -> list[Segment]:
        trip = self.query
        return [self._segment(trip.origin, trip.destination, trip.departure_date, self.brand.departure_hour)]

    @property
    def inbound(self) -> list[Segment]:
        trip = self.query
        hour = self.brand.departure_hour + 6  # after the outbound flight has landed, even on the same day
        return (
            [self._segment(trip.destination, trip.origin, trip.return_date, hour)] if trip.return_date else []
        )

    @cached_property
    def price_list(self) -> dict[str, Price]:
        segments, party = self.outbound + self.inbound, self.query.party
        listed = sum(
            pick(range(35, 140), each.carrier, each.origin, each.destination, each.departs_at.date())
            + self.brand.surcharge
            for each in segments
        )
        return {
            traveller: Price(
                traveller,
                party.get(traveller, 0),
                fare=(self.at_current_price(listed) * share).quantize(CENT),
                tax=Decimal(0) if traveller == "infant" else TAX * len(segments),
            )
            for traveller, share in SHARE_OF_FARE.items()
        }

    @property
    def prices(self) -> list[Price]:
        return [price for price in self.price_list.values() if price.quantity]

    @property
    def total(self) -> Decimal:
        return sum(((price.fare + price.tax) * price.quantity for price in self.prices), Decimal(0))

    @property
    def seats(self) -> list[Seat]:
        """Column B is always taken, so that a partner can count on both kinds."""
        return [
            Seat(f"SEAT-{row}{column}", row, column, column != "B", Decimal(15 if row == 1 else 5))
            for row, column in product(ROWS, COLUMNS)
        ]

    @property
    def bags(self) -> list[Bag]:
        rate = pick(range(80, 140, 10), self.carrier) * CENT
        return [Bag(f"BAG-{kilograms}", kilograms, kilograms * rate) for kilograms in BAG_KILOGRAMS]

    def _segment(self, origin: str, destination: str, day: str, hour: int) -> Segment:
        number = pick(range(100, 1000), self.carrier, origin, destination, hour)
        departs_at = datetime.fromisoformat(day) + timedelta(
            hours=hour, minutes=pick(range(0, 60, 5), number)
        )
        duration = timedelta(minutes=pick(range(70, 240, 5), *sorted([origin, destination])))
        return Segment(
            self.carrier, f"{self.carrier}{number}", origin, destination, departs_at, departs_at + duration
        )
