"""From search to cancellation, on a real site with its Celery worker."""

import json
import uuid

import pytest

from l2b.models import Booking
from tests.l2b.sandbox.partner import ANN, CONTACT, atlas_trip, stay, trip
from tests.support.api import configure, l2b, set_limits
from tests.support.site import eventually

WATCHING = """
[[rule]]
limit = 80
base_orders = 2

[[rule]]
environment = "sandbox"
limit = 80
base_orders = 2
"""


def rest_journey(partner):
    def call(method, path, body=None):
        headers = {"Idempotency-Key": str(uuid.uuid4())}
        response = partner.request(method, f"/v1/{path}", body and json.dumps(body), headers)
        assert response.status_code in (200, 201, 202), response.content
        return response.json()

    def first_offer(kind, query):
        poll = f"{kind}/search/{call('POST', f'{kind}/search?wait=false', query)['searchId']}"
        offer = eventually(lambda: call("GET", poll)["offers"])[0]
        return call("POST", f"{kind}/price-check", {"offerId": offer["offerId"]})["offer"]

    flight = {"offerId": first_offer("flights", trip())["offerId"]}
    call("POST", "flights/offers", trip(carrier="VJ"))
    call("GET", f"flights/offers/{flight['offerId']}/fare-rules")
    seat = call("GET", f"flights/offers/{flight['offerId']}/seats")["seats"][0]
    bag = call("GET", f"flights/offers/{flight['offerId']}/luggage")["bags"][0]
    extras = {"extras": [seat["code"], bag["code"]]}
    priced = call("POST", "flights/pricing", flight | extras)
    order = call("POST", "flights/orders", flight | {"passengers": [ANN | extras], "contact": CONTACT})
    assert order["total"] == priced["total"] != priced["offer"]["total"]

    room = first_offer("hotels", stay())
    assert call("GET", f"hotels/content/{room['hotelId']}")["name"] == room["hotelName"]
    hotel = call("POST", "hotels/bookings", {"offerId": room["offerId"], "guests": [ANN], "contact": CONTACT})

    for booking in (order, hotel):
        steps = [call("POST", f"bookings/{booking['id']}/{step}") for step in ("pay", "ticket", "cancel")]
        assert [step["status"] for step in (booking, *steps)] == ["unpaid", "paid", "ticketed", "cancelled"]
        assert call("GET", f"bookings/{booking['id']}") == steps[-1]
        assert (booking["environment"], len(steps[1]["documents"])) == ("sandbox", 1)
    return {order["id"]: "VJ", hotel["id"]: ""}


def atlas_journey(partner):
    def call(name, body):
        answer = partner.post(f"/{name}.do", body).json()
        assert answer["status"] == 0, answer
        return answer

    poll = {"requestId": call("smartSearch", atlas_trip())["requestId"]}
    routing = eventually(lambda: call("smartSearch", poll)["routings"])[0]
    session = call("verify", {"routingIdentifier": routing["routingIdentifier"]})["sessionId"]
    offer = call("getOffers", {"outboundSegments": [{"carrier": "VJ"}]})["data"][0]["offer"]
    call("getOfferPrice", {"offerId": offer["offerID"]})
    seat = call("seatAvailability", {"sessionId": session})["cabins"][0]["seats"][0]
    bag = call("getLuggage", {"offerId": session})["data"]["products"][0]
    passengers = [{"name": "Test/Ann", "passengerType": 0, "ancillaries": [seat, bag]}]
    order = call("order", {"sessionId": session, "offerId": "", "passengers": passengers, "contact": CONTACT})
    assert order["totalPrice"] == pytest.approx(routing["totalPrice"] + seat["price"] + bag["price"])

    number = {"orderNo": order["orderNo"], "paymentMethod": 1}
    call("orderCommit", number)
    steps = [call(name, number) for name in ("queryOrderDetails", "pay", "cancelOrder", "queryOrderDetails")]
    assert [step["orderStatus"] for step in steps] == [0, 1, -3, -3]
    return {order["orderNo"]: "VJ"}


def test_a_sandbox_key_goes_from_search_to_cancellation_and_no_live_figure_moves(clients, site, upstream):
    # One family is reached through gateway routes, and the other with no route at all.
    l2b("apply", "--preset", "atlas", "--upstream", upstream.url, "--identity", "header")
    configure(WATCHING)
    set_limits(environment="sandbox", net_cancellations=False)  # or the journeys' bookings would not count
    site.start("--workers", "1", L2B_EVALUATION_SECONDS="1")
    live, sandbox = (site.partner(l2b("key", "ACME", "--env", name).strip()) for name in ("live", "sandbox"))
    before = live.usage()

    made = rest_journey(sandbox) | atlas_journey(sandbox)

    def counted():
        return {
            each["action"]: (each["requests"], each["paidOrders"]) for each in sandbox.usage()["dimensions"]
        }

    actions = ("VERIFY", "GET_OFFERS", "GET_OFFER_PRICE", "GET_SEAT", "GET_LUGGAGE", "ORDER")
    eventually(lambda: counted() == dict.fromkeys(actions, (2, 2)))
    searches = sandbox.usage()["searches"]
    assert (searches["used"], searches["bookings"]) == (3, 3)
    cancelled = Booking.objects.filter(account__environment="sandbox", cancelled_at__isnull=False)
    assert dict(cancelled.values_list("reference", "carrier")) == made
    assert (live.usage(), Booking.objects.count(), upstream.received) == (before, 3, [])
