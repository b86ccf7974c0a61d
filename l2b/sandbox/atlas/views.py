from datetime import timedelta
from typing import Any, ClassVar

from l2b.sandbox import orders, searches
from l2b.sandbox.atlas import requests, responses
from l2b.sandbox.failures import Failure
from l2b.sandbox.fields import Body
from l2b.sandbox.inventory.flights import Fare, Trip
from l2b.sandbox.offers import Form
from l2b.sandbox.shop import CHECK_FAILURES, READ_FAILURES
from l2b.sandbox.views import SupplierView

TICKETING_TAKES = timedelta(seconds=5)


class AtlasView(SupplierView):
    group = "Atlas-style"
    fails_under_200 = True


class AtlasSearch(AtlasView):
    """Search for flights on every carrier."""

    route = "POST /search.do"
    takes, gives = requests.AtlasSearchRequest, responses.AtlasSearchResult

    def answer(self, body: Trip) -> Any:
        return {"routings": self.shop.search(Form.ROUTING, body)}


class AtlasSmartSearch(AtlasView):
    """Start a search, or poll one. A poll spends no search allowance."""

    route = "POST /smartSearch.do"
    takes, gives = requests.AtlasSmartSearchRequest, responses.AtlasSmartSearchResult
    fails_with = searches.POLL_FAILURES

    def answer(self, body: Trip | str) -> Any:
        if isinstance(body, Trip):
            request_id, found = searches.start(self.shop, Form.ROUTING, body), None
        else:
            request_id, found = body, searches.poll(self.shop, Form.ROUTING, body)
        return {"requestId": request_id, "smartEnd": found is not None, "routings": found or []}


class AtlasVerify(AtlasView):
    """Confirm a routing's price and seats, and open a session to order in."""

    route = "POST /verify.do"
    takes, gives = requests.AtlasVerifyRequest, responses.AtlasVerification
    fails_with = (Failure.OFFER_NOT_FOUND, Failure.ROUTING_EXPIRED, Failure.SOLD_OUT)

    def answer(self, body: Any) -> Any:
        check = self.shop.check(Form.FLIGHT, self.shop.read(Form.ROUTING, body["routingIdentifier"]))
        return {"check": check, "routing": self.shop.offer(Form.ROUTING, check.offer.product)}


class AtlasGetOffers(AtlasView):
    """List one carrier's offers for a trip."""

    route = "POST /getOffers.do"
    takes, gives = requests.AtlasOffersRequest, responses.AtlasOffers

    def answer(self, body: Any) -> Any:
        return {"offers": self.shop.offers_on(body["carrier"], body["query"])}


class AtlasGetOfferPrice(AtlasView):
    """Confirm the price of an offer, or of each of a carrier's offers for a trip."""

    route = "POST /getOfferPrice.do"
    takes, gives = requests.AtlasOfferPriceRequest, responses.AtlasOffers
    fails_with = CHECK_FAILURES

    def answer(self, body: Any) -> Any:
        shop = self.shop
        if body["offerId"]:
            fares = [shop.read(Form.FLIGHT, body["offerId"])]
        else:
            fares = [offer.product for offer in shop.offers_on(body["carrier"], body["query"])]
        return {"offers": [shop.check(Form.FLIGHT, fare).offer for fare in fares]}


class AtlasSeatAvailability(AtlasView):
    """List the seats of a session or an offer."""

    route = "POST /seatAvailability.do"
    takes, gives = requests.AtlasSeatRequest, responses.AtlasSeats
    fails_with = READ_FAILURES

    def answer(self, body: Any) -> Any:
        return {"cabins": [self.shop.read(Form.FLIGHT, body["offerId"])]}


class AtlasGetLuggage(AtlasView):
    """List the bags that can be added to a session or an offer."""

    route = "POST /getLuggage.do"
    takes, gives = requests.AtlasLuggageRequest, responses.AtlasLuggage
    fails_with = READ_FAILURES

    def answer(self, body: Any) -> Any:
        return {"fare": self.shop.read(Form.FLIGHT, body["offerId"])}


class OrderView(AtlasView):
    takes: ClassVar[type[Body]] = requests.AtlasOrderNumber
    gives: ClassVar[type[Body]] = responses.AtlasOrder

    def flight_order(self, body: Any) -> str:
        """Its number. A hotel's booking is unknown to this family."""
        return orders.find(self.shop, body["orderNo"], only=Fare).order.reference

    def described(self, standing: orders.Standing) -> Any:
        fare = standing.order.product
        return {
            "standing": standing,
            "airlines": [fare.carrier],
            "routing": self.shop.offer(Form.ROUTING, fare),
        }


class AtlasPlaceOrder(OrderView):
    """Order a flight, to be paid within 30 minutes."""

    route = "POST /order.do"
    takes = requests.AtlasOrderRequest
    fails_with = orders.PLACE_FAILURES

    def answer(self, body: Any) -> Any:
        return self.described(orders.place(self.shop, Form.FLIGHT, body["offerId"], body["passengers"]))


class AtlasOrderCommit(OrderView):
    """Get the page on which the traveller confirms an order. The sandbox does not need this step."""

    route = "POST /orderCommit.do"
    gives = responses.AtlasCommitment
    fails_with = orders.OPEN_FAILURES

    def answer(self, body: Any) -> Any:
        order = orders.find_open(self.shop, self.flight_order(body)).order
        return {"confirmationUrl": f"https://airline.example/confirm/{order.reference}"}


class AtlasPay(OrderView):
    """Pay for an order. This is what counts as a booking. Tickets follow by themselves."""

    route = "POST /pay.do"
    takes = requests.AtlasPayRequest
    fails_with = orders.PAY_FAILURES

    def answer(self, body: Any) -> Any:
        return self.described(orders.pay(self.shop, self.flight_order(body), ticket_after=TICKETING_TAKES))


class AtlasQueryOrderDetails(OrderView):
    """Read an order."""

    route = "POST /queryOrderDetails.do"
    fails_with = (Failure.BOOKING_NOT_FOUND,)

    def answer(self, body: Any) -> Any:
        return self.described(orders.find(self.shop, body["orderNo"], only=Fare))


class AtlasCancelOrder(OrderView):
    """Cancel an order. This path is L2B's own."""

    route = "POST /cancelOrder.do"
    fails_with = orders.OPEN_FAILURES

    def answer(self, body: Any) -> Any:
        return self.described(orders.cancel(self.shop, self.flight_order(body)))
