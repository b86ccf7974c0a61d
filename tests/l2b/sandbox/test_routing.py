"""Who reaches the test supplier, and what the gate does on the way."""

from datetime import timedelta

import pytest
from django.utils import timezone

from l2b import overrides
from l2b.counting import unrecognised
from l2b.models import Booking, BookingAttempt
from l2b.sandbox.models import Order
from l2b.sandbox.routing import OPERATIONS, VIEWS
from tests.l2b.sandbox.partner import Shopper, failure, trip
from tests.support.api import configure, l2b, l2b_headers, set_limits


@pytest.fixture(params=["with no route", "behind the presets"])
def either_way(request, sandbox, upstream):
    if request.param == "behind the presets":
        for name in ("atlas", "rest"):
            l2b("apply", "--preset", name, "--upstream", upstream.url, "--identity", "per_client")
        configure("")
    yield
    assert upstream.received == []


def test_every_view_is_a_route_of_a_preset():
    assert {operation.view_type for operation in OPERATIONS} == set(VIEWS.values())


def test_a_live_key_reaches_no_endpoint_and_spends_nothing(sandbox):
    live = Shopper.for_client("ACME")
    before = live.usage()
    for operation in OPERATIONS:
        response = live.http.generic(operation.method, operation.path, "{}", "application/json")
        assert failure(response) == (404, "not_found")
    assert (live.usage(), BookingAttempt.objects.count()) == (before, 0)
    unrecognised.unlisted_paths.flush()
    assert "POST /pay.do" in unrecognised.unlisted_paths.latest()


def test_no_key_gets_401_and_a_wrong_method_405(sandbox, client):
    assert failure(client.post("/search.do")) == (401, "invalid_api_key")
    response = sandbox.get("/v1/flights/orders")
    assert (*failure(response), response["Allow"]) == (405, "method_not_allowed", "POST")
    assert sandbox.usage()["quota"]["used"] == 0


def test_a_route_that_the_test_supplier_lacks_says_that_it_has_no_sandbox(sandbox, configured, upstream):
    configure('[[route]]\nmethod = "POST"\npath = "/refund.do"\nupstream = "supplier"')
    assert (*failure(sandbox.post("/refund.do", {})), upstream.received) == (503, "service_unavailable", [])


def test_a_retried_order_is_one_order(sandbox, either_way):
    offer = sandbox.flights()[0]
    assert failure(sandbox.post("/v1/flights/orders", offer)) == (400, "idempotency_key_required")
    first, second = (sandbox.order_flight(offer, key="once") for _ in "12")
    assert (second.json(), second["Idempotent-Replayed"], Order.objects.count()) == (first.json(), "true", 1)


def test_a_body_that_is_not_json_leaves_its_idempotency_key_free(sandbox, either_way):
    for body in ("{", "{{"):
        assert failure(sandbox.commit("/v1/hotels/bookings", body, key="once")) == (400, "invalid_request")


def test_a_payment_adds_allowance(sandbox, either_way):
    set_limits(environment="sandbox", free_searches_per_day=1, search_window_days=1)
    path = sandbox.booking()
    assert failure(sandbox.post("/v1/flights/search", trip())) == (429, "look_to_book_exceeded")
    sandbox.commit(f"{path}/pay")
    assert (len(sandbox.flights()), Booking.objects.get().carrier) == (6, "VJ")


def test_a_refused_order_is_not_logged(sandbox, caplog):
    assert (sandbox.order_flight({"offerId": "wrong"}).status_code, caplog.records) == (404, [])


def test_only_the_sandbox_knows_its_carriers_without_a_row(sandbox, upstream):
    l2b("apply", "--preset", "atlas", "--upstream", upstream.url, "--identity", "header")
    overrides.force_state(
        sandbox.account, "AK", "GET_OFFERS", "WARNING", timezone.now() + timedelta(hours=1), "Trial"
    )
    live = Shopper.for_client("ACME")
    assert [l2b_headers(api.offers("AK"))[0] for api in (sandbox, live)] == ["WARNING", None]


def test_scopes_apply(sandbox, either_way):
    set_limits(environment="sandbox", scopes=["shop"])
    assert failure(sandbox.order_flight(sandbox.flights()[0])) == (403, "scope_denied")


def test_a_partner_can_rehearse_control(sandbox, either_way, clock):
    configure('[[rule]]\nenvironment = "sandbox"\nlimit = 1\nbase_orders = 1\nmode = "enforce"')
    checked, unchecked = sandbox.flights()[:2]
    routing = sandbox.routing()
    sandbox.post("/v1/flights/price-check", checked)
    clock.evaluate(4)
    degraded, rejected = (sandbox.post("/v1/flights/price-check", offer) for offer in (checked, unchecked))
    assert l2b_headers(degraded) == ("DEGRADED", "1", "1", "1440")
    assert failure(rejected) == (429, "l2b_rejected")
    assert sandbox.do("verify", routingIdentifier=routing)["status"] == 907
    assert sandbox.order_flight(unchecked).status_code == 201
