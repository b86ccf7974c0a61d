"""Duffel's and Amadeus's own packages, unchanged, through a real `l2b up`."""

import json
from urllib.parse import parse_qs

import amadeus
import pytest
from duffel_api import ApiError, Duffel

from tests.support.api import Api, ledger, mount, set_limits
from tests.support.site import eventually
from tests.support.upstream import Reply

NOW = "2027-03-10T12:00:00.000Z"
RECORD = {"live_mode": True, "created_at": NOW, "updated_at": NOW, "expires_at": NOW, "conditions": {}}
PRICE = dict.fromkeys(["base_amount", "tax_amount", "total_amount", "total_emissions_kg", "amount"], "9.00")
PRICE |= dict.fromkeys(["base_currency", "tax_currency", "total_currency"], "GBP")
OWNER = {"owner": {"id": "arl_1", "name": "A new airline", "iata_code": "ZZ"}}
OFFER = (
    RECORD
    | PRICE
    | OWNER
    | {
        "id": "off_1",
        "partial": False,
        "allowed_passenger_identity_document_types": [],
        "passenger_identity_documents_required": False,
        "payment_requirements": {"requires_instant_payment": False},
    }
)
ORDER = (
    RECORD
    | PRICE
    | OWNER
    | {"available_actions": [], "booking_reference": "PNR", "content": "managed", "metadata": {}}
)
REFUND = {
    "id": "ore_1",
    "order_id": "ord_held",
    "refund_amount": "9",
    "refund_currency": "GBP",
    "refund_to": "balance",
}
PAYMENT = {"amount": "9.00", "currency": "GBP", "type": "balance"}


def duffel(received):
    match received.path.partition("?")[0].split("/")[2:]:
        case ["offer_requests"]:
            data = RECORD | {"id": "orq_1", "client_key": "", "cabin_class": None, "offers": [OFFER]}
        case ["offers", _]:
            data = OFFER
        case ["orders"]:
            is_held = not json.loads(received.body)["data"].get("payments")
            data = ORDER | {
                "id": "ord_held" if is_held else "ord_paid",
                "payment_status": {"awaiting_payment": is_held},
            }
        case ["payments"]:
            data = RECORD | PAYMENT | {"id": "pay_1"}
        case _:
            data = RECORD | REFUND
    return Reply({"data": data}, 201 if received.method == "POST" else 200)


def test_duffel_s_client_searches_books_cancels_and_is_told_to_wait(configured, upstream, site):
    mount("duffel", upstream.url, "--prefix", "/duffel")
    set_limits(free_searches_per_day=1, search_window_days=1, searches_per_booking=1)
    upstream.reply, secret = duffel, Api.for_client("ACME").secret
    client = Duffel(access_token=secret, api_url=f"{site.start().url}/duffel")
    trip = [{"origin": "LHR", "destination": "JFK", "departure_date": "2027-04-01"}]

    def search():
        return (
            client.offer_requests.create()
            .passengers([{"type": "adult"}])
            .slices(trip)
            .return_offers()
            .execute()
        )

    def order():
        person = dict.fromkeys(
            ["born_on", "email", "family_name", "gender", "given_name", "id", "phone_number", "title"], "a"
        )
        return client.orders.create().selected_offers([offer.id]).passengers([person])

    offer = client.offers.get(search().offers[0].id)
    held = order().hold().execute()
    with pytest.raises(ApiError) as refused:
        search()
    assert (refused.value.meta["status"], refused.value.errors[0]["type"]) == (429, "rate_limit_error")
    assert (int(refused.value.headers["Retry-After"]) > 0, ledger()) == (True, [])

    client.payments.create().order(held.id).payment(PAYMENT).execute()
    order().payments([PAYMENT]).execute()
    assert search().id == "orq_1"
    quote = client.order_cancellations.create(held.id)
    assert ledger() == [("ord_held", "ZZ", True), ("ord_paid", "ZZ", True)]
    client.order_cancellations.confirm(quote.id)
    assert ledger() == [("ord_held", "ZZ", False), ("ord_paid", "ZZ", True)]
    assert {each.headers["Authorization"] for each in upstream.received} == {f"Bearer {secret}"}


ORDER_ID = "eJzT%2FdcP9g%2B0AgAK%3D"
FLIGHT = {"id": "1", "validatingAirlineCodes": ["VJ"]}


def amadeus_api(received):
    match received.method, received.path.partition("?")[0].rpartition("/")[2]:
        case "POST", "token":
            return Reply({"access_token": "upstream-token", "expires_in": 1799})
        case "DELETE", _:
            return Reply(b"", 204)
        case _, "flight-offers":
            return Reply({"data": [FLIGHT]})
    return Reply({"data": {"id": ORDER_ID, "flightOffers": [FLIGHT]}})


def test_amadeus_s_client_logs_in_searches_books_cancels_and_is_told_to_wait(
    configured, upstream, site, redis
):
    mount("amadeus", upstream.url)
    set_limits(free_searches_per_day=2, search_window_days=1, searches_per_booking=1)
    upstream.reply, secret = amadeus_api, Api.for_client("ACME").secret
    at_l2b = {"host": "127.0.0.1", "port": site.start("--workers", "2").port, "ssl": False}
    client = amadeus.Client(client_id="acme", client_secret=secret, **at_l2b)
    searches = client.shopping.flight_offers_search

    offer = searches.get(originLocationCode="SGN").data[0]
    searches.post({"sources": ["GDS"]})
    assert parse_qs(upstream.received[0].body.decode())["client_secret"] == [secret]
    assert [upstream.received[-1].headers[name] for name in ("Authorization", "X-HTTP-Method-Override")] == [
        "Bearer upstream-token",
        "GET",
    ]
    with pytest.raises(amadeus.ClientError, match="allowance") as refused:
        searches.get(originLocationCode="SGN")
    assert refused.value.response.result["errors"][0]["status"] == 429

    redis.flushall()
    priced = client.shopping.flight_offers.pricing.post(offer)
    order = client.booking.flight_orders.post(offer, [{"id": "1"}]).data
    assert (priced.headers["x-l2b-state"], ledger()) == ("NORMAL", [(ORDER_ID, "VJ", True)])
    client.booking.flight_order(order["id"]).delete()
    assert upstream.received[-1].path == f"/v1/booking/flight-orders/{ORDER_ID}"
    assert eventually(lambda: ledger() == [(ORDER_ID, "VJ", False)])

    with pytest.raises(amadeus.AuthenticationError, match="unknown or revoked"):
        amadeus.Client(client_id="acme", client_secret="wrong", **at_l2b).shopping.flight_offers_search.get()
