import pytest

from tests.support.api import ledger, mount
from tests.support.gateway import GatewayClient
from tests.support.upstream import Reply

BOOKINGS, SIGNATURE = "/hotel-api/1.2/bookings", "5" * 64


@pytest.fixture
def partner(api, upstream):
    mount("hotelbeds", upstream.url)
    upstream.reply = Reply({"booking": {"reference": "207-1", "status": "CONFIRMED"}})
    return GatewayClient(headers={"Api-key": api.secret, "X-Signature": SIGNATURE})


def test_its_key_and_its_own_signature_pass_through(api, upstream, partner):
    assert partner.post("/hotel-api/1.0/hotels", {}, content_type="application/json").status_code == 200
    assert partner.get("/hotel-content-api/1.0/types/rooms").status_code == 200
    headers = upstream.received[0].headers
    assert (headers["Api-key"], headers["X-Signature"], api.usage()["searches"]["used"]) == (
        api.secret,
        SIGNATURE,
        1,
    )


def test_under_another_identity_the_key_stays_behind(api, upstream, partner):
    mount("hotelbeds", upstream.url, identity="header")
    partner.get(BOOKINGS)
    assert api.secret not in str(upstream.received[0].headers)


def test_a_booking_has_no_carrier_and_a_simulation_cancels_nothing(partner):
    partner.post(BOOKINGS, {}, content_type="application/json")
    partner.delete(f"{BOOKINGS}/207-1?cancellationFlag=SIMULATION")
    assert ledger() == [("207-1", "", True)]
    partner.delete(f"{BOOKINGS}/207-1?cancellationFlag=CANCELLATION&cancellationFlag=SIMULATION")
    assert ledger() == [("207-1", "", False)]


@pytest.mark.parametrize(("headers", "cause"), [({"Api-key": "wrong"}, "unknown"), ({}, "No API key")])
def test_its_signature_is_not_taken_for_ours(partner, headers, cause):
    refused = GatewayClient(headers=headers | {"X-Signature": SIGNATURE}).get(BOOKINGS)
    assert (refused.status_code, cause in refused.json()["error"]) == (401, True)
