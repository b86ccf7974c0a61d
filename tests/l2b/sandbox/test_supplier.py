from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from django.db import connection
from kombu.exceptions import OperationalError

from l2b.models import Booking
from l2b.sandbox import shop, tasks
from l2b.sandbox.models import Order, Search
from tests.l2b.sandbox.partner import ANN, CONTACT, Shopper, atlas_trip, failure, stay, trip
from tests.support.api import statuses

HOUR = 3600


def test_both_families_sell_the_same_flights_to_everyone_at_any_time(sandbox, clock):
    when = "2027-04-01"
    offers = sandbox.flights(departureDate=when)
    clock.advance(24 * HOUR)
    routings = Shopper.for_client("OTHER", "sandbox").do("search", **atlas_trip(fromDate="20270401"))[
        "routings"
    ]
    assert [(offer["outbound"][0]["flightNumber"], float(offer["total"])) for offer in offers] == [
        (routing["fromSegments"][0]["flightNumber"], routing["totalPrice"]) for routing in routings
    ]
    assert [offer["carrier"] for offer in offers] == ["VJ", "VJ", "5J", "5J", "AK", "AK"]


def test_a_family_pays_for_each_traveller_both_ways_and_each_gets_a_ticket(sandbox):
    offer = sandbox.flights(returnDate="2027-04-20", adults=2, children=1, infants=1)[0]
    prices = sandbox.post("/v1/flights/pricing", {"offerId": offer["offerId"]}).json()["prices"]
    assert [(each["quantity"], each["tax"]) for each in prices] == [(2, "36.00"), (1, "36.00"), (1, "0.00")]
    assert Decimal(offer["total"]) == Decimal(prices[0]["fare"]) * Decimal("2.85") + 108
    assert "2 adult, 1 child, 1 infant" in sandbox.order_flight(offer).json()["msg"]
    order = sandbox.order_flight(offer, [ANN, ANN, ANN | {"type": "infant"}, ANN | {"type": "child"}]).json()
    sandbox.commit(f"/v1/bookings/{order['id']}/pay")
    assert len(set(sandbox.commit(f"/v1/bookings/{order['id']}/ticket").json()["documents"])) == 4


def test_offers_and_sessions_last_two_hours_and_routings_six(sandbox, clock):
    offer, routing, session = sandbox.flights()[0], sandbox.routing(), sandbox.session()
    clock.advance(2 * HOUR - 1)
    assert sandbox.order_flight(offer).status_code == 201
    clock.advance(1)
    assert failure(sandbox.order_flight(offer)) == (410, "offer_expired")
    assert sandbox.atlas_order(sessionId=session)["status"] == 301
    assert sandbox.do("verify", routingIdentifier=routing)["routing"]["routingIdentifier"] != routing
    clock.advance(4 * HOUR)
    assert sandbox.do("verify", routingIdentifier=routing)["status"] == 202


def test_an_id_is_good_only_for_its_own_account_and_purpose(sandbox, queued):
    other, offer = Shopper.for_client("OTHER", "sandbox"), sandbox.flights()[0]
    room = sandbox.post("/v1/hotels/search", stay()).json()["offers"][0]
    search = sandbox.post("/v1/flights/search?wait=false", trip()).json()["searchId"]
    hotel = sandbox.commit("/v1/hotels/bookings", room | {"guests": [ANN], "contact": CONTACT}).json()
    assert (
        failure(other.order_flight(offer)) == failure(sandbox.order_flight(room)) == (404, "offer_not_found")
    )
    assert sandbox.atlas_order(sessionId=sandbox.routing())["code"] == "offer_not_found"
    assert failure(other.commit(f"{sandbox.booking()}/cancel")) == (404, "booking_not_found")
    assert sandbox.do("pay", orderNo=hotel["id"], paymentMethod=1)["code"] == "booking_not_found"
    assert failure(other.get(f"/v1/flights/search/{search}")) == (404, "search_not_found")
    assert failure(sandbox.get(f"/v1/hotels/search/{search}")) == (404, "search_not_found")


@pytest.mark.parametrize(
    ("before", "step", "code"),
    [
        ([], "ticket", "not_paid"),
        (["pay"], "pay", "already_paid"),
        (["pay", "ticket"], "ticket", "already_ticketed"),
        (["cancel"], "pay", "booking_cancelled"),
        (["pay", "cancel"], "ticket", "booking_cancelled"),
        (["cancel"], "cancel", "booking_cancelled"),
    ],
)
def test_a_step_out_of_order_fails_and_changes_nothing(sandbox, before, step, code):
    path = sandbox.booking("HAN", *before)
    standing = sandbox.get(path).json()
    assert failure(sandbox.commit(f"{path}/{step}")) == (409, code)
    assert (sandbox.get(path).json(), Booking.objects.count()) == (standing, before.count("pay"))


def test_of_payments_made_at_once_only_one_succeeds(sandbox):
    path = sandbox.booking()

    def pay(_):
        try:
            return Shopper(sandbox.secret).commit(f"{path}/pay")
        finally:
            connection.close()

    with ThreadPoolExecutor(5) as pool:
        assert sorted(statuses(pool.map(pay, range(5)))) == [200, 409, 409, 409, 409]


def test_an_order_not_paid_in_half_an_hour_expires(sandbox, clock):
    unpaid, paid = sandbox.booking(), sandbox.booking("HAN", "pay")
    clock.advance(1800)
    assert failure(sandbox.commit(f"{unpaid}/pay")) == (409, "booking_expired")
    assert [sandbox.get(path).json()["status"] for path in (unpaid, paid)] == ["expired", "paid"]


@pytest.mark.parametrize(
    ("offer", "steps", "is_refunded"),
    [(0, [], False), (0, ["pay"], True), (0, ["pay", "ticket"], False), (1, ["pay", "ticket"], True)],
)
def test_a_payment_is_refunded_unless_a_saver_fare_was_ticketed(sandbox, offer, steps, is_refunded):
    booking = sandbox.get(sandbox.booking("HAN", *steps, "cancel", offer=offer)).json()
    assert booking["refund"] == (booking["total"] if is_refunded else "0.00")


def test_an_atlas_order_is_ticketed_by_itself_and_cannot_be_paid_twice(sandbox, clock):
    kept, dropped = ({"orderNo": sandbox.atlas_order(sessionId=sandbox.session())["orderNo"]} for _ in "12")
    assert [sandbox.do("pay", paymentMethod=1, **order)["status"] for order in (kept, kept, dropped)] == [
        0,
        404,
        0,
    ]
    sandbox.do("cancelOrder", **dropped)
    clock.advance(5)
    details = [sandbox.do("queryOrderDetails", **order) for order in (kept, dropped)]
    assert [(each["orderStatus"], len(each["ticketNos"])) for each in details] == [(2, 1), (-3, 0)]


@pytest.mark.parametrize(
    ("extras", "code"),
    [(["SEAT-1B"], "sold_out"), (["SEAT-1A", "SEAT-1A"], "sold_out"), (["BAG-99"], "invalid_request")],
)
def test_only_the_seats_and_bags_on_sale_can_be_ordered(sandbox, extras, code):
    assert sandbox.order_flight(sandbox.flights()[0], [ANN | {"extras": extras}]).json()["code"] == code


# Triggers


def test_zzp_raises_the_price_once_and_refuses_an_order_at_the_old_one(sandbox):
    offer = sandbox.flights("ZZP")[0]
    assert failure(sandbox.order_flight(offer)) == (409, "price_changed")
    check = sandbox.post("/v1/flights/price-check", offer).json()
    assert (check["priceChanged"], check["previousTotal"]) == (True, offer["total"])
    assert Decimal(check["offer"]["total"]) == (Decimal(offer["total"]) - 18) * Decimal("1.2") + 18
    assert sandbox.post("/v1/flights/price-check", check["offer"]).json()["priceChanged"] is False
    assert sandbox.order_flight(check["offer"]).json()["total"] == check["offer"]["total"]
    assert sandbox.do("verify", routingIdentifier=sandbox.routing("ZZP"))["priceChanged"] is True
    room = sandbox.post("/v1/hotels/search", stay("ZZP")).json()["offers"][0]
    assert sandbox.post("/v1/hotels/price-check", room).json()["priceChanged"] is True


@pytest.mark.parametrize(
    ("trigger", "failed", "status"), [("ZZS", (409, "sold_out"), 1005), ("zzx", (410, "offer_expired"), 202)]
)
def test_zzs_sells_out_and_zzx_expires_after_the_search(sandbox, trigger, failed, status):
    offer, room = (
        sandbox.flights(trigger)[0],
        sandbox.post("/v1/hotels/search", stay(trigger)).json()["offers"][0],
    )
    assert failure(sandbox.post("/v1/flights/price-check", offer)) == failed
    assert (
        failure(sandbox.order_flight(offer))
        == failure(sandbox.post("/v1/hotels/price-check", room))
        == failed
    )
    assert sandbox.do("verify", routingIdentifier=sandbox.routing(trigger))["status"] == status


def test_zzd_declines_payment_and_zzn_finds_nothing(sandbox):
    assert failure(sandbox.commit(f"{sandbox.booking('ZZD')}/pay")) == (402, "payment_declined")
    assert (sandbox.flights("ZZN"), Booking.objects.count()) == ([], 0)


def test_zzl_is_slow_but_holds_neither_a_connection_nor_a_worker(sandbox, queued, monkeypatch):
    waits = []
    monkeypatch.setattr(shop.time, "sleep", lambda seconds: waits.append((seconds, connection.connection)))
    sandbox.booking("HAN")
    assert waits == []
    sandbox.booking("ZZL", "pay")
    sandbox.post("/v1/flights/search?wait=false", trip("ZZL"))
    ((arguments, options),) = queued
    tasks.run_search(*arguments)
    assert (waits, options["countdown"]) == ([(8, None), (8, None)], 8)


def test_only_eight_slow_replies_wait_at_once(sandbox, monkeypatch):
    waits = []

    def search_while_waiting(seconds):
        waits.append(seconds)
        assert sandbox.flights("ZZL")

    monkeypatch.setattr(shop.time, "sleep", search_while_waiting)
    sandbox.flights("ZZL")
    assert len(waits) == 8


# Polling


@pytest.mark.parametrize(("path", "body"), [("?wait=false", {}), ("", {"wait": False})])
def test_a_poll_spends_quota_but_no_allowance_and_ends_with_the_same_offers(sandbox, queued, path, body):
    started = sandbox.post(f"/v1/flights/search{path}", trip(**body))
    poll = f"/v1/flights/search/{started.json()['searchId']}"
    assert (started.status_code, sandbox.get(poll).json()["status"]) == (202, "running")
    tasks.run_search(*queued[0][0])
    result, usage = sandbox.get(poll).json(), sandbox.usage()
    assert (result["status"], result["offers"]) == ("complete", sandbox.flights())
    assert (usage["quota"]["used"], usage["searches"]["used"]) == (3, 1)


def test_a_search_that_no_worker_runs_times_out(sandbox, queued, clock):
    request_id = sandbox.do("smartSearch", **atlas_trip())["requestId"]
    assert sandbox.do("smartSearch", requestId=request_id)["smartEnd"] is False
    clock.advance(121)
    assert sandbox.do("smartSearch", requestId=request_id)["code"] == "search_timed_out"


def test_a_search_that_cannot_be_queued_is_given_back(sandbox, monkeypatch):
    def refuse(*arguments, **options):
        raise OperationalError

    monkeypatch.setattr(tasks.run_search, "apply_async", refuse)
    assert failure(sandbox.post("/v1/hotels/search?wait=false", stay())) == (503, "service_unavailable")
    assert sandbox.usage()["searches"]["used"] == 0


# What is stored


def test_an_account_keeps_only_its_newest_records_and_old_ones_go(sandbox, queued, settings, clock):
    settings.L2B_SANDBOX_MAX_RECORDS = 2
    other = Shopper.for_client("OTHER", "sandbox")
    others = other.booking()
    paths = [sandbox.booking() for _ in range(3)]
    for _ in range(3):
        sandbox.do("smartSearch", **atlas_trip())
    assert statuses([*map(sandbox.get, paths), other.get(others)]) == [404, 200, 200, 200]
    assert Search.objects.count() == 2
    clock.advance(30 * 24 * HOUR)
    assert other.get(others).status_code == 404
    sandbox.booking()
    assert Order.objects.count() == 1


def test_no_passenger_or_contact_is_stored(sandbox):
    sandbox.booking()
    assert "ann" not in str(Order.objects.values_list("packed_product", "extras").get()).lower()


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("/v1/flights/search", {"origin": "Saigon"}, "origin: Use a code such as SGN."),
        ("/v1/flights/search", {"departureDate": "2027-03-08"}, "departureDate: Choose a date from today"),
        ("/v1/flights/search", {"returnDate": "2027-03-11"}, "The return cannot be before"),
        ("/v1/flights/search", {"infants": 2}, "Each infant needs an adult."),
        ("/v1/flights/search?wait=soon", {}, "wait: Must be a valid boolean."),
        ("/v1/flights/search?wait=soon", {"wait": False}, "wait: Must be a valid boolean."),
        ("/v1/hotels/search", {"checkOut": "2027-04-09"}, "checkOut: A stay lasts from 1 to 30 nights."),
        ("/search.do", {"fromDate": "1/4/27"}, "fromDate: Write the date as YYYYMMDD."),
        ("/smartSearch.do", {"tripType": 2, "retDate": ""}, "retDate: A return trip needs it."),
        ("/order.do", {"passengers": [{"name": "A"}, {}]}, "passengers[1].name: This field is required."),
        ("/order.do", {"passengers": [{}] * 19}, "passengers: Ensure this field has no more than 18"),
        ("/getOfferPrice.do", {}, "Send offerId or outboundSegments."),
    ],
)
def test_a_bad_request_is_told_which_field_is_wrong(sandbox, path, body, message):
    response = sandbox.post(path, trip() | stay() | atlas_trip() | body)
    assert (response.status_code, response.json()["status"]) == (200 if path.endswith(".do") else 400, 901)
    assert response.json()["msg"].startswith(message)
