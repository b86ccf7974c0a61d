# ruff: noqa: N815 - fields are named as they are in JSON
from rest_framework.serializers import BooleanField, CharField, ChoiceField, IntegerField, ListField

from l2b.sandbox.fields import Body, LocalTime, moment, money
from l2b.sandbox.inventory.flights import TRAVELLERS
from l2b.sandbox.orders import Status

LOCAL_TIME = "%Y-%m-%dT%H:%M:%S"


class Segment(Body):
    carrier = CharField()
    flightNumber = CharField(source="flight_number")
    origin = CharField()
    destination = CharField()
    departsAt = LocalTime("departs_at", LOCAL_TIME)
    arrivesAt = LocalTime("arrives_at", LOCAL_TIME)


class Offer(Body):
    offerId = CharField(source="id", help_text="Opaque, and valid only for the account that was given it.")
    expiresAt = moment(source="expires_at")
    total = money(source="product.total", help_text="For everyone in the search, with taxes.")
    currency = CharField(source="product.currency")
    refundable = BooleanField(source="product.is_refundable")


class FlightOffer(Offer):
    carrier = CharField(source="product.carrier")
    brand = CharField(source="product.brand.name")
    outbound = Segment(source="product.outbound", many=True)
    inbound = Segment(source="product.inbound", many=True)


class HotelOffer(Offer):
    hotelId = CharField(source="product.hotel.id")
    hotelName = CharField(source="product.hotel.name")
    room = CharField(source="product.room.name")
    checkIn = CharField(source="product.query.check_in")
    checkOut = CharField(source="product.query.check_out")


class FlightOffers(Body):
    offers = FlightOffer(many=True)


class SearchResult(Body):
    searchId = CharField(allow_null=True, help_text="Null with `wait=true`.")
    status = ChoiceField(["running", "complete"])


class FlightSearchResult(SearchResult, FlightOffers):
    pass


class HotelSearchResult(SearchResult):
    offers = HotelOffer(many=True)


class PriceCheck(Body):
    priceChanged = BooleanField(source="has_changed")
    previousTotal = money(source="previous_total")


class FlightPriceCheck(PriceCheck):
    offer = FlightOffer()


class HotelPriceCheck(PriceCheck):
    offer = HotelOffer()


class TravellerPrice(Body):
    type = ChoiceField(TRAVELLERS, source="traveller")
    quantity = IntegerField()
    fare = money(help_text="For each.")
    tax = money(help_text="For each.")


class Pricing(Body):
    offer = FlightOffer()
    prices = TravellerPrice(source="offer.product.prices", many=True)
    extrasTotal = money()
    total = money(help_text="What an order for this offer and these extras costs.")


class FareRules(Body):
    carrier = CharField()
    brand = CharField(source="brand.name")
    refundable = BooleanField(source="is_refundable")
    changeFee = money(source="brand.change_fee")
    currency = CharField()
    includedKilograms = IntegerField(source="brand.included_kilograms")


class Seat(Body):
    code = CharField()
    row = IntegerField()
    column = CharField()
    available = BooleanField(source="is_available")
    price = money()


class SeatMap(Body):
    carrier = CharField()
    currency = CharField()
    seats = Seat(many=True)


class Bag(Body):
    code = CharField()
    kilograms = IntegerField()
    price = money()


class Luggage(Body):
    carrier = CharField()
    currency = CharField()
    includedKilograms = IntegerField(source="brand.included_kilograms")
    bags = Bag(many=True)


class Hotel(Body):
    hotelId = CharField(source="id")
    name = CharField()
    city = CharField()
    stars = IntegerField()
    address = CharField()
    amenities = ListField(child=CharField())
    checkInFrom = CharField(source="check_in_from")
    checkOutBy = CharField(source="check_out_by")


class Booking(Body):
    id = CharField(source="order.reference")
    environment = ChoiceField(["sandbox", "live"])
    type = ChoiceField(["flight", "hotel"], source="order.product.query.kind")
    status = ChoiceField([status.value for status in Status])
    carrier = CharField(source="order.product.carrier", allow_null=True, help_text="Null for a hotel.")
    total = money(source="order.total")
    currency = CharField(source="order.product.currency")
    extras = ListField(source="order.extras", child=CharField())
    createdAt = moment(source="order.created_at")
    payBy = moment(source="pay_by")
    documents = ListField(child=CharField(), help_text="Ticket numbers, or a hotel's voucher.")
    refund = money(allow_null=True, help_text="Null until it is cancelled.")
