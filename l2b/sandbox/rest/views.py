import re
from typing import Any, ClassVar

from l2b.sandbox import orders, searches
from l2b.sandbox.failures import Declined, Failure
from l2b.sandbox.inventory.hotels import hotels_in
from l2b.sandbox.offers import Form
from l2b.sandbox.rest import requests, responses
from l2b.sandbox.shop import CHECK_FAILURES, READ_FAILURES, price_of_extras
from l2b.sandbox.views import SupplierView


class OfferView(SupplierView):
    form: ClassVar[Form]


class Flights(OfferView):
    group, form = "Flights", Form.FLIGHT


class Hotels(OfferView):
    group, form = "Hotels", Form.HOTEL


class Bookings(SupplierView):
    group, gives = "Bookings", responses.Booking


# What flights and hotels do alike


class Search(OfferView):
    takes_query = requests.Waiting
    succeeds_with = (200, 202)

    def answer(self, body: Any) -> Any:
        query = self.validated(requests.Waiting, self.request.query_params.dict())
        if query["wait"] and body["wait"]:
            return _search_result(None, self.shop.search(self.form, body["query"]))
        self.http_status = 202
        return _search_result(searches.start(self.shop, self.form, body["query"]), None)


class Poll(OfferView):
    fails_with = searches.POLL_FAILURES

    def answer(self, body: None) -> Any:
        search_id = self.kwargs["searchId"]
        return _search_result(search_id, searches.poll(self.shop, self.form, search_id))


def _search_result(search_id: str | None, offers: list[Any] | None) -> dict[str, Any]:
    return {
        "searchId": search_id,
        "status": "running" if offers is None else "complete",
        "offers": offers or [],
    }


class CheckPrice(OfferView):
    takes = requests.OfferRequest
    fails_with = CHECK_FAILURES

    def answer(self, body: Any) -> Any:
        return self.shop.check(self.form, self.shop.read(self.form, body["offerId"]))


class Place(OfferView):
    gives = responses.Booking
    succeeds_with = (201,)
    fails_with = orders.PLACE_FAILURES

    def answer(self, body: Any) -> Any:
        return orders.place(self.shop, self.form, body["offerId"], body.get("passengers", ()))


# Flights


class SearchFlights(Flights, Search):
    """Search for flights on every carrier."""

    route = "POST /v1/flights/search"
    takes, gives = requests.FlightSearchRequest, responses.FlightSearchResult


class PollFlightSearch(Flights, Poll):
    """Poll a flight search until it is complete."""

    route = "GET /v1/flights/search/{searchId}"
    gives = responses.FlightSearchResult


class ListCarrierOffers(Flights):
    """List one carrier's offers for a trip."""

    route = "POST /v1/flights/offers"
    takes, gives = requests.CarrierOffersRequest, responses.FlightOffers

    def answer(self, body: Any) -> Any:
        return {"offers": self.shop.offers_on(body["carrier"], body["query"])}


class PriceFlight(Flights):
    """Price an offer by traveller, with seats and bags."""

    route = "POST /v1/flights/pricing"
    takes, gives = requests.PricingRequest, responses.Pricing
    fails_with = CHECK_FAILURES

    def answer(self, body: Any) -> Any:
        offer = self.shop.check(self.form, self.shop.read(self.form, body["offerId"])).offer
        extras = price_of_extras(offer.product, body["extras"])
        return {"offer": offer, "extrasTotal": extras, "total": offer.product.total + extras}


class CheckFlightPrice(Flights, CheckPrice):
    """Confirm a flight's price and seats, and get the offer to order."""

    route = "POST /v1/flights/price-check"
    gives = responses.FlightPriceCheck


class FareDetail(Flights):
    fails_with = READ_FAILURES

    def answer(self, body: None) -> Any:
        return self.shop.read(self.form, self.kwargs["offerId"])


class ReadFareRules(FareDetail):
    """Read an offer's fare rules."""

    route = "GET /v1/flights/offers/{offerId}/fare-rules"
    gives = responses.FareRules


class ListSeats(FareDetail):
    """List an offer's seats."""

    route = "GET /v1/flights/offers/{offerId}/seats"
    gives = responses.SeatMap


class ListLuggage(FareDetail):
    """List the bags that can be added to an offer."""

    route = "GET /v1/flights/offers/{offerId}/luggage"
    gives = responses.Luggage


class OrderFlight(Flights, Place):
    """Order a flight, to be paid within 30 minutes."""

    route = "POST /v1/flights/orders"
    takes = requests.FlightOrderRequest


# Hotels


class SearchHotels(Hotels, Search):
    """Search for rooms in a city."""

    route = "POST /v1/hotels/search"
    takes, gives = requests.HotelSearchRequest, responses.HotelSearchResult


class PollHotelSearch(Hotels, Poll):
    """Poll a hotel search until it is complete."""

    route = "GET /v1/hotels/search/{searchId}"
    gives = responses.HotelSearchResult


class ReadHotel(Hotels):
    """Read a hotel's description."""

    route = "GET /v1/hotels/content/{hotelId}"
    gives = responses.Hotel
    fails_with = (Failure.HOTEL_NOT_FOUND,)

    def answer(self, body: None) -> Any:
        hotel_id = self.kwargs["hotelId"]
        if city := re.match("[A-Z]{3}", hotel_id):
            for hotel in hotels_in(city[0]).values():
                if hotel.id == hotel_id:
                    return hotel
        raise Declined(Failure.HOTEL_NOT_FOUND, "There is no such hotel. Use a hotelId from a search.")


class CheckHotelPrice(Hotels, CheckPrice):
    """Confirm a room's price, and get the offer to book."""

    route = "POST /v1/hotels/price-check"
    gives = responses.HotelPriceCheck


class BookHotel(Hotels, Place):
    """Book a room, to be paid within 30 minutes."""

    route = "POST /v1/hotels/bookings"
    takes = requests.HotelBookingRequest


# Flight orders and hotel bookings, once made


class ReadBooking(Bookings):
    """Read a flight order or a hotel booking."""

    route = "GET /v1/bookings/{id}"
    fails_with = (Failure.BOOKING_NOT_FOUND,)

    def answer(self, body: None) -> Any:
        return orders.find(self.shop, self.kwargs["id"])


class PayBooking(Bookings):
    """Pay from your deposit. This is what counts as a booking."""

    route = "POST /v1/bookings/{id}/pay"
    fails_with = orders.PAY_FAILURES

    def answer(self, body: None) -> Any:
        return orders.pay(self.shop, self.kwargs["id"])


class TicketBooking(Bookings):
    """Issue a paid booking's tickets or voucher."""

    route = "POST /v1/bookings/{id}/ticket"
    fails_with = orders.TICKET_FAILURES

    def answer(self, body: None) -> Any:
        return orders.ticket(self.shop, self.kwargs["id"])


class CancelBooking(Bookings):
    """Cancel a booking."""

    route = "POST /v1/bookings/{id}/cancel"
    fails_with = orders.OPEN_FAILURES

    def answer(self, body: None) -> Any:
        return orders.cancel(self.shop, self.kwargs["id"])
