# ruff: noqa: N815 - fields are named as they are in JSON
from typing import Any

from rest_framework.serializers import BooleanField, ChoiceField, EmailField, ListField, ValidationError

from l2b.sandbox import fields, orders
from l2b.sandbox.fields import MOST_EXTRAS, MOST_PASSENGERS, Body, TravelDate
from l2b.sandbox.inventory.flights import TRAVELLERS, Trip
from l2b.sandbox.inventory.hotels import Stay

MOST_NIGHTS = 30
WAIT_HELP = "With false, the answer is 202 and a `searchId` to poll. It may be in the query or the body."


def _extras() -> ListField:
    help_text = "The `code` of each seat and bag."
    return ListField(child=fields.text(), max_length=MOST_EXTRAS, default=list, help_text=help_text)


class Waiting(Body):
    wait = BooleanField(default=True, help_text=WAIT_HELP)


class TripRequest(Body):
    origin = fields.place()
    destination = fields.place(help_text="Such as HAN, or a trigger code.")
    departureDate = TravelDate()
    returnDate = TravelDate(default=None, allow_null=True)
    adults = fields.count(1, default=1)
    children = fields.count(0, default=0)
    infants = fields.count(0, default=0)

    def validate(self, body: Any) -> Any:
        dates = body["departureDate"], body["returnDate"] or ""
        party = body["adults"], body["children"], body["infants"]
        return body | {"query": fields.possible(Trip(body["origin"], body["destination"], *dates, *party))}


class FlightSearchRequest(TripRequest, Waiting):
    pass


class CarrierOffersRequest(TripRequest):
    carrier = fields.carrier()


class HotelSearchRequest(Waiting):
    city = fields.place(help_text="Such as HAN, or a trigger code.")
    checkIn = TravelDate()
    checkOut = TravelDate()
    adults = fields.count(1, default=2)
    rooms = fields.count(1, default=1)

    def validate(self, body: Any) -> Any:
        stay = Stay(body["city"], body["checkIn"], body["checkOut"], body["adults"], body["rooms"])
        if not 1 <= stay.nights <= MOST_NIGHTS:
            raise ValidationError({"checkOut": f"A stay lasts from 1 to {MOST_NIGHTS} nights."})
        if stay.rooms > stay.adults:
            raise ValidationError({"rooms": "Each room needs an adult."})
        return body | {"query": stay}


class OfferRequest(Body):
    offerId = fields.text()


class PricingRequest(OfferRequest):
    extras = _extras()


class Guest(Body):
    firstName = fields.text()
    lastName = fields.text()


class Passenger(Guest):
    type = ChoiceField(TRAVELLERS, default="adult")
    extras = _extras()

    def validate(self, body: Any) -> orders.Passenger:
        return orders.Passenger(body["type"], body["extras"])


class Contact(Body):
    email = EmailField(max_length=254)
    phone = fields.text(required=False, allow_blank=True)


class FlightOrderRequest(OfferRequest):
    passengers = fields.several(Passenger, MOST_PASSENGERS)
    contact = Contact()


class HotelBookingRequest(OfferRequest):
    guests = fields.several(Guest, MOST_PASSENGERS)
    contact = Contact()
