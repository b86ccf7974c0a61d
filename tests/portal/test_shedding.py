"""What a partner is shown of an airline's contract, and of its searches."""

import re
from datetime import timedelta

import pytest
from django.utils import timezone

from l2b import overrides
from l2b.counting import slots
from l2b.models.carriers import Carrier, CarrierRatio
from l2b.models.contracts import Episode
from l2b.models.overrides import Kind, Override
from l2b.policy.sharing import QUIET_EVALUATIONS
from ratelimits.core import config_cache
from tests.l2b.contracts.conftest import airline, book, partner, set_contract  # noqa: F401
from tests.l2b.sandbox.partner import Shopper, atlas_trip, stay, trip
from tests.portal.people import Person, csv_lines
from tests.support.api import l2b_headers, set_rule

FIGURES = "The airline allows 10 looks for each paid order. In 30 days you made {} looks and {} paid order"
SHED = "Some of your searches on VJ are being shed."


def search(api, times=1):
    return [api.search(airlines=["VJ"], adultNum=number) for number in range(times)][-1]


@pytest.fixture
def other(api):
    """Within the limit, on figures that are easy to spot."""
    other = partner("RIVAL")
    book(other, 17)
    search(other, 143)
    return other


@pytest.fixture
def warned(api, other, clock):
    set_contract(limit=10, mode="enforce", price="7.77", currency="CHF")
    book(api, 1)
    search(api, 76)
    clock.evaluate()


@pytest.fixture
def shed(api, warned, clock):
    search(api)
    clock.evaluate()


def test_without_an_episode_there_is_nothing_to_show(api, viewer):
    assert "shedding" not in api.usage()
    assert "Nothing is being shed" in viewer.read("shedding")
    assert "may shed" not in viewer.read("overview")


def test_a_warned_partner_is_told_why_and_what_would_end_it(api, viewer, warned):
    for name in ("overview", "shedding"):
        assert (
            f"Your searches on VJ may be shed. {FIGURES.format(76, 1)}. 7 more orders would end it."
            in viewer.read(name)
        )
    assert api.usage()["shedding"] == [
        {
            "carrier": "VJ",
            "state": "WARNED",
            "requests": 76,
            "paidOrders": 1,
            "limit": 10,
            "ordersNeeded": 7,
            "startedAt": f"{Episode.objects.get().warned_at:%Y-%m-%dT%H:%M:%SZ}",
        }
    ]
    assert "Nothing is shed in the sandbox" in viewer.read("shedding", environment="sandbox")


def test_the_schema_describes_each_field_of_an_episode(api, warned):
    schemas = api.http.get("/v1/schema").json()["components"]["schemas"]
    assert "shedding" in schemas["Usage"]["properties"].keys() - schemas["Usage"]["required"]
    assert schemas["Episode"]["properties"].keys() == api.usage()["shedding"][0].keys()


def test_the_overview_lists_every_airline_when_there_are_too_many_for_its_alerts(api, viewer, warned):
    for code in ("AA", "BB", "CC"):
        set_contract(code, limit=10, mode="enforce")
        ratio = CarrierRatio.objects.create(carrier=Carrier.objects.get(code=code))
        api.account.episodes.create(carrier=ratio.carrier, warned_at=timezone.now(), looks=25, paid_orders=0)
    assert "CC PAUSED just now 25 0 10 3" in viewer.read("overview")


def test_shedding_comes_before_a_warning_on_the_overview(api, viewer, shed):
    later = timezone.now() + timedelta(hours=1)
    overrides.force_state(api.account, "VJ", "VERIFY", "WARNING", later, "A test")
    page = viewer.read("overview")
    assert page.index(SHED) < page.index("VJ VERIFY is in WARNING") < page.index("Look-to-book")
    assert api.usage()["shedding"][0]["state"] == "SHED"
    assert search(api, 3)["x-l2b-reason"] == "contract"


def test_the_orders_that_it_names_do_end_it(api, viewer, shed, clock):
    book(api, api.usage()["shedding"][0]["ordersNeeded"])
    clock.evaluate()
    assert f"No search on VJ is shed for now. {FIGURES.format(77, 8)}s. That is" in viewer.read("overview")
    assert search(api).json()["status"] == 0
    clock.evaluate(QUIET_EVALUATIONS)
    assert "shedding" not in api.usage()
    assert re.search(r"Nothing is being shed.* VJ [^U]+UTC [^U]+UTC 78 8", viewer.read("shedding"))


@pytest.mark.parametrize("cause", [Kind.EXEMPT, Kind.CONTROL_OFF, "observe", "a stall"])
def test_nothing_is_said_to_be_shed_while_searches_go_live(api, viewer, shed, clock, cause):
    if cause == "a stall":
        clock.advance(slots.decision_lifetime() + 1)
    elif cause == "observe":
        set_contract(mode="observe")
    else:
        account, later = api.account if cause == Kind.EXEMPT else None, timezone.now() + timedelta(hours=1)
        overrides.start(Override(kind=cause, account=account, reason="A test", expires_at=later))
        config_cache.poll()
    assert search(api, 3).json()["status"] == 0
    assert api.usage()["shedding"][0]["state"] == "PAUSED"
    for name in ("overview", "shedding"):
        assert "No search on VJ is shed for now. Shedding is paused" in viewer.read(name)
        assert SHED not in viewer.read(name)


def test_a_partner_sees_nobody_elses_figures_nor_the_total_the_fee_or_its_share(api, viewer, other, shed):
    Episode.objects.update(searches=6543)
    shown = [viewer.read(name) for name in ("overview", "shedding", "dimensions", "bookings", "statement")]
    shown += csv_lines(viewer.get("statement_file")) + csv_lines(viewer.get("all_hourly_counts"))
    shown.append(str(api.usage()))
    # The rival's looks, the seller's looks and allowance, the fee, and the share.
    assert re.findall(r"RIVAL|CHF|\b(?:143|220|180|7\.77|310\.8|6,?543)\b", " ".join(shown)) == []

    rival = Person("viewer@rival.example", client="RIVAL")
    assert "shedding" not in other.usage()
    assert "Nothing is being shed" in rival.read("shedding")
    assert "VJ" not in rival.read("overview")


def test_a_rule_on_searches_has_a_dimension_that_says_what_it_blocks(api, viewer, clock):
    set_rule(action="SEARCH", limit=2, base_orders=1, mode="enforce")
    for _ in range(3):
        api.search()
    clock.evaluate()
    assert "VJ SEARCH is in WARNING. This blocks no search yet" in viewer.read("overview")
    clock.evaluate(3)
    refused = api.search(adultNum=2)
    assert (refused.json()["status"], refused["x-l2b-carrier"]) == (907, "VJ")
    clock.evaluate()
    page = viewer.read("dimension", "VJ", "SEARCH")
    assert "A search that would reach this carrier gets a stored result or 907" in page
    assert "Live 3count toward the ratio Degraded 0got a stored result Rejected 1got 907" in page
    assert "5J SEARCH" not in viewer.read("dimensions")
    assert csv_lines(viewer.get("all_hourly_counts"))[1:]


def test_a_search_dimension_that_is_normal_still_says_that_searches_are_shed(api, viewer, shed, clock):
    set_rule(action="SEARCH", limit=1000, base_orders=1, mode="enforce")
    search(api)
    clock.evaluate()
    assert SHED in viewer.read("dimension", "VJ", "SEARCH")


def test_hourly_counts_do_not_give_away_a_shadow_rule_on_searches(api, viewer, clock):
    set_rule(action="SEARCH", limit=2, base_orders=1, mode="shadow")
    api.search()
    clock.evaluate()
    assert csv_lines(viewer.get("all_hourly_counts"))[1:] == []


@pytest.mark.parametrize("has_route", [True, False])
def test_a_partner_can_rehearse_blocked_searches(owner, clock, has_route):
    sandbox = Shopper.for_client("ACME", "sandbox")
    path, body = ("/search.do", atlas_trip) if has_route else ("/v1/flights/search", trip)
    assert l2b_headers(sandbox.post(path, body()))[0] == "NORMAL"
    forced = {"carrier": "VJ", "action": "SEARCH", "state": "CONTROL", "minutes": 5}
    owner.post("start_rehearsal", environment="sandbox", **forced)
    config_cache.poll()
    again, new = sandbox.post(path, body()), sandbox.post(path, body("DAD"))
    assert l2b_headers(again)[0] == "DEGRADED"
    assert (new.json()["status"], new["x-l2b-carrier"], new.get("x-l2b-reason")) == (907, "VJ", None)
    clock.evaluate()
    page = owner.read("dimension", "VJ", "SEARCH", environment="sandbox")
    assert "VJ SEARCH is in CONTROL. A search that would reach this carrier" in page
    assert "Degraded 1got a stored result Rejected 1got 907" in page
    hotel = sandbox.post("/v1/hotels/search", stay())
    assert (hotel.status_code, l2b_headers(hotel)[0]) == (200, None)
