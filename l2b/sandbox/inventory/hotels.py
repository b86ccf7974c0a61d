"""Every city has the same three hotels, each with two rooms."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import product
from typing import NamedTuple

from l2b.sandbox.inventory.products import BaseProduct, pick

HOUSES = {
    3: ("Test Station Inn", ["wifi"]),
    4: ("Test Harbour Hotel", ["wifi", "gym", "restaurant"]),
    5: ("Test Garden Palace", ["wifi", "gym", "restaurant", "pool", "spa"]),
}


class Room(NamedTuple):
    name: str
    surcharge: int
    is_refundable: bool


ROOMS = (Room("Standard, room only", 0, False), Room("Deluxe, with breakfast", 45, True))
ROOMS_BY_STARS = list(product(HOUSES, ROOMS))


class Hotel(NamedTuple):
    id: str
    name: str
    city: str
    stars: int
    address: str
    amenities: list[str]
    check_in_from: str = "14:00"
    check_out_by: str = "11:00"


def hotels_in(city: str) -> dict[int, Hotel]:
    """By their stars."""
    return {
        stars: Hotel(
            f"{city}-{stars}", name, city, stars, f"{pick(range(1, 200), city, stars)} Test Street", amenities
        )
        for stars, (name, amenities) in HOUSES.items()
    }


@dataclass(frozen=True)
class Stay:
    kind = "hotel"

    destination: str
    check_in: str
    check_out: str
    adults: int = 2
    rooms: int = 1

    @property
    def nights(self) -> int:
        return (date.fromisoformat(self.check_out) - date.fromisoformat(self.check_in)).days

    def products(self) -> list["Rate"]:
        return [Rate(self, number=number) for number in range(len(ROOMS_BY_STARS))]


@dataclass(frozen=True)
class Rate(BaseProduct):
    query: Stay
    carrier = None

    @property
    def destination(self) -> str:
        return self.query.destination

    @property
    def hotel(self) -> Hotel:
        return hotels_in(self.destination)[ROOMS_BY_STARS[self.number][0]]

    @property
    def room(self) -> Room:
        return ROOMS_BY_STARS[self.number][1]

    @property
    def is_refundable(self) -> bool:
        return self.room.is_refundable

    @property
    def total(self) -> Decimal:
        stay, hotel = self.query, self.hotel
        nightly = hotel.stars * pick(range(15, 30), hotel.city, stay.check_in) + self.room.surcharge
        return self.at_current_price(nightly * stay.nights * stay.rooms)
