"""A search is one look on each carrier that it reached."""

import time
from datetime import UTC, datetime

import pytest
from django.db.models import F

from l2b.evaluation import looks
from l2b.models import Booking, Carrier, Dimension, SlotCount
from l2b.models.carriers import CarrierRatio
from l2b.models.contracts import AirlineCount
from l2b.reuse import polls
from ratelimits.core.redis import request_redis
from ratelimits.core.redis_keys import AccountKeys
from tests.l2b.contracts.conftest import book, counted, set_contract
from tests.support.api import Api, add_routes, configure, l2b_headers, mount
from tests.support.ndc import V17, V21, xml_reply
from tests.support.upstream import Reply

DAY = 86_400


@pytest.mark.parametrize(
    ("search", "expected"),
    [
        ({}, {"VJ": 1, "5J": 1}),
        ({"airlines": ["VJ"]}, {"VJ": 1}),
        ({"fromCity": "ZZZ", "airlines": [" vj", "5J", "VJ"]}, {"VJ": 1, "5J": 1}),
        ({"fromCity": "CEB", "airlines": "VJ,5J"}, {"VJ": 1, "5J": 1}),
        ({"fromCity": "ZZZ"}, {}),
        ({"fail": 1, "airlines": ["VJ"]}, {}),
    ],
    ids=str,
)
def test_it_counts_once_on_those_it_names_and_those_in_the_response(api, clock, search, expected):
    api.search(**search)
    assert (counted(clock), api.usage()["searches"]["used"]) == (expected, "fail" not in search)


@pytest.mark.parametrize(("stated", "expected"), [("5j, AK", {"5J": 1, "AK": 1}), ("", {})])
@pytest.mark.parametrize("path", ["/search.do", "/unread"])
def test_the_upstream_s_own_word_outranks_both_and_stays_behind(api, upstream, clock, path, stated, expected):
    add_routes({"path": "/unread", "search": True})
    configure('carrier = [{ code = "AK" }]')
    body = {"status": 0, "routings": [{"fromSegments": [{"carrier": "VJ"}]}]}
    upstream.reply = Reply(body, headers=[("X-L2B-Carriers", stated)])
    assert "X-L2B-Carriers" not in api.post(path, {"airlines": ["VJ"]})
    assert counted(clock) == expected


def test_one_that_timed_out_counts_on_those_it_named(api, upstream, clock):
    add_routes(timeout_seconds=0.05)
    upstream.reply = upstream.never_answer
    assert [api.search(airlines=["VJ"]).status_code, api.search().status_code] == [504, 504]
    assert counted(clock) == {"VJ": 1}


def test_a_reply_that_cannot_be_read_counts_on_its_market_s_carriers(api, upstream, clock):
    api.search()
    upstream.reply = Reply(b"<xml/>")
    api.search()
    assert counted(clock) == {"VJ": 2, "5J": 2}


def test_polls_join_their_search(api, upstream, clock):
    mount("atlas", upstream.url, "--prefix", "/a")

    def call(request, *carriers):
        routings = [{"fromSegments": [{"carrier": each}]} for each in carriers]
        upstream.reply = Reply({"status": 0, "requestId": "R1", "routings": routings})
        api.post("/a/smartSearch.do", request)

    call({"fromCity": "SGN"}, "VJ")
    for _ in range(2):
        call({"requestId": "R1"}, "VJ", "5J")
    assert counted(clock) == {"VJ": 1, "5J": 1}
    call({"requestId": "R1", "fromCity": "SGN"}, "VJ")
    assert counted(clock) == {"VJ": 2, "5J": 1}


class TestASearchThatIsPolledOnAnotherRoute:
    @pytest.fixture(autouse=True)
    def rest(self, api, upstream):
        mount("rest", upstream.url, "--prefix", "/r")
        self.api, self.upstream = api, upstream

    def reply(self, search_id, carriers):
        self.upstream.reply = Reply(
            {"searchId": search_id, "offers": [{"carrier": each} for each in carriers]}
        )

    def search(self, search_id, *carriers):
        self.reply(search_id, carriers)
        request = {"origin": "SGN", "destination": "MNL", "page": search_id}
        return self.api.post("/r/v1/flights/search", request)

    def poll(self, search_id, *carriers):
        self.reply(search_id, carriers)
        assert self.api.http.get(f"/r/v1/flights/search/{search_id}").status_code == 200

    def test_is_shed_for_a_carrier_that_only_its_polls_return(self, clock):
        set_contract(limit=2, mode="enforce")
        for number in range(10):
            self.search(f"s{number}", "5J")
            self.poll(f"s{number}", "5J", "VJ")
        assert counted(clock) == {"VJ": 10, "5J": 10}
        clock.evaluate()
        assert {self.search(f"t{number}", "5J").headers["x-l2b-state"] for number in range(3)} >= {"REJECTED"}

    def test_counts_on_its_market_whether_or_not_it_is_polled(self, clock):
        self.search("known", "VJ")
        self.search("never polled")
        self.search("polled")
        self.poll("polled", "VJ", "5J")
        assert counted(clock) == {"VJ": 3, "5J": 1}

    def test_counts_once_for_polls_that_end_together(self, redis):
        self.search("s1", "5J")
        join = polls.join(AccountKeys(self.api.account.pk), "s1", ["VJ", "5J"], time.time())
        found = [polls.unpack(item, time.time()).counted for item in request_redis.exchange([join, join])]
        assert found == [{"5J"}, {"5J", "VJ"}]

    def test_counts_once_for_polls_of_a_search_that_is_not_known(self, clock):
        self.poll("lost", "VJ")
        self.poll("lost", "VJ")
        assert counted(clock) == {"VJ": 1}

    def test_does_not_count_again_while_redis_is_down(self, clock, monkeypatch):
        self.search("s1", "VJ")
        with monkeypatch.context() as outage:
            outage.setattr(request_redis, "is_down", True)
            self.poll("s1", "VJ")
        assert counted(clock) == {"VJ": 1}


AMADEUS_OFFERS = [
    {"validatingAirlineCodes": ["VJ"]},
    {"itineraries": [{"segments": [{"carrierCode": "5J"}]}]},
]


@pytest.mark.parametrize(
    ("preset", "path", "request_", "response"),
    [
        (
            "duffel",
            "/air/offer_requests",
            {},
            {"data": {"offers": [{"owner": {"iata_code": "VJ"}}, {"owner": {"iata_code": "5J"}}]}},
        ),
        ("amadeus", "/v2/shopping/flight-offers", {}, {"data": AMADEUS_OFFERS}),
        (
            "amadeus",
            "/v2/shopping/flight-offers",
            {
                "searchCriteria": {
                    "flightFilters": {
                        "carrierRestrictions": {
                            "includedCarrierCodes": ["VJ", "5J"],
                            "excludedCarrierCodes": ["AK"],
                        }
                    }
                }
            },
            {"data": []},
        ),
        ("rest", "/v1/flights/search", {}, {"offers": [{"carrier": "VJ"}, {"carrier": "5J"}]}),
    ],
)
def test_each_preset_finds_its_carriers(api, upstream, clock, preset, path, request_, response):
    mount(preset, upstream.url, "--prefix", "/p")
    upstream.reply = Reply(response)
    api.post(f"/p{path}", request_)
    assert counted(clock) == {"VJ": 1, "5J": 1}


def test_ndc_names_only_a_required_airline_and_finds_each_offer_s_owner(api, upstream, clock):
    configure('carrier = [{ code = "AK" }, { code = "FD" }]')
    mount("ndc", upstream.url)
    levels = {"Required": "AK", "Preferred": "FD", "Exclude": "FD"}
    airlines = "".join(
        f'<Airline PreferencesLevel="{level}"><AirlineID>{code}</AirlineID></Airline>'
        for level, code in levels.items()
    )
    for ndc, offers in (
        (
            V17,
            V17.offer("1", "VJ") + V17.offer("2", "CEB", inside="<ValidatingCarrier>5J</ValidatingCarrier>"),
        ),
        (V21, V21.offer("1", "VJ")),
    ):
        upstream.reply = xml_reply(
            ndc.response("AirShopping", f"<OffersGroup><Of>{offers}</Of></OffersGroup>")
        )
        search = ndc.request("AirShopping", f"<AirlinePreferences>{airlines}</AirlinePreferences>")
        api.http.post("/ndc", search, content_type="text/xml")
    assert counted(clock) == {"VJ": 2, "5J": 1, "AK": 2}


class TestRules:
    def test_one_that_names_no_action_does_not_cover_searches_and_no_slot_is_kept(self, api, clock):
        configure('rule = [{ limit = 0.01, base_orders = 1, mode = "enforce" }]')
        for _ in range(5):
            assert l2b_headers(api.search()) == ("NORMAL", "unknown", "unknown", "unknown")
            clock.evaluate()
        assert (Dimension.objects.count(), SlotCount.objects.count()) == (0, 0)

    def test_a_new_one_starts_with_today_s_searches_and_headers_give_the_worst_dimension(self, api, clock):
        for market in ("SGN", "SGN", "CEB"):
            api.search(fromCity=market)
        clock.evaluate()
        configure('rule = [{ action = "SEARCH", limit = 5, base_orders = 1 }]')
        api.search()
        clock.evaluate()
        assert l2b_headers(api.search()) == ("WARNING", "4", "5", "1440")
        assert l2b_headers(api.search(fromCity="HAN")) == ("NORMAL", "3", "5", "1440")


class TestContracts:
    def standing(self, clock):
        clock.evaluate()
        return CarrierRatio.objects.get(carrier__code="VJ").standing

    def test_it_counts_live_looks_against_uncancelled_orders_and_the_base(self, api, clock):
        set_contract(limit=2, base_orders=1, price=0.25)
        configure('plan = [{ name = "standard", net_cancellations = false }]')
        book(api, 2)
        Booking.objects.filter(pk=Booking.objects.first().pk).update(cancelled_at=datetime.now(UTC))
        book(Api.for_client("ACME", "sandbox"), 5)
        for _ in range(6):
            api.search()
        standing = self.standing(clock)
        assert (standing[:2], standing.usage_percent, standing.fee) == ((6, 1), 150, 0.5)

    def test_it_counts_only_the_airline_s_actions(self, api, clock):
        set_contract(limit=2)
        api.search()
        api.offers()
        assert self.standing(clock).looks == 2
        set_contract(actions=["search"])
        assert self.standing(clock).looks == 1

    @pytest.mark.parametrize(("period", "then"), [("month", 1), ("rolling", 2)])
    def test_a_month_starts_afresh(self, api, clock, period, then):
        set_contract(limit=2, period=period)
        clock.move_to(datetime(2027, 3, 31, 23, 50, 2, tzinfo=UTC))
        api.search()
        assert self.standing(clock).looks == 1
        clock.advance(600)
        api.search()
        assert self.standing(clock).looks == then

    def test_the_airline_s_own_figures_are_counted_from_then_on_and_leave_with_their_days(self, api, clock):
        set_contract(limit=100, days=10)
        api.search()
        clock.evaluate()
        for looks_, orders in ((5000, None), (1001, 20)):
            looks.enter(AirlineCount(carrier=Carrier.objects.get(code="VJ"), looks=looks_, orders=orders))
        api.search()
        assert self.standing(clock)[:2] == (1002, 20)
        clock.advance(5 * DAY)
        assert self.standing(clock)[:2] == (502, 10)

    def test_orders_cancelled_after_lower_figures_leave_none(self, api, clock):
        set_contract(limit=100)
        book(api, 2)
        looks.enter(AirlineCount(carrier=Carrier.objects.get(code="VJ"), looks=5, orders=0))
        Booking.objects.update(cancelled_at=F("booked_at"))
        assert self.standing(clock)[:2] == (5, 0)

    def test_lower_figures_come_off_the_days_that_were_counted(self, api, clock):
        set_contract(limit=100, days=10)
        book(api, 4)
        for _ in range(10):
            api.search()
        clock.evaluate()
        looks.enter(AirlineCount(carrier=Carrier.objects.get(code="VJ"), looks=3, orders=2))
        for _ in range(2):
            assert self.standing(clock)[:2] == (3, 2)
            clock.advance(8 * DAY)


MARKETING = (
    "<DataLists><FlightSegmentList><FlightSegment><MarketingCarrier><AirlineID>VJ</AirlineID>"
    "</MarketingCarrier></FlightSegment></FlightSegmentList></DataLists>"
)


def test_an_ndc_offer_that_no_airline_owns_counts_on_its_validating_or_marketing_carrier(
    api, upstream, clock
):
    mount("ndc", upstream.url)
    for ndc, offer, rest in [
        (V21, V21.offer("1", "1A", inside="<ValidatingCarrierCode>VJ</ValidatingCarrierCode>"), ""),
        (V17, V17.offer("1", "VJC"), MARKETING),
        (V17, '<Offer OfferID="1"><ValidatingCarrier>VJ</ValidatingCarrier></Offer>', ""),
        (V21, V21.offer("1", " VJ "), ""),
        (V17, V17.offer("1", "5J"), MARKETING),
    ]:
        upstream.reply = xml_reply(
            ndc.response("AirShopping", f"<OffersGroup><Of>{offer}</Of></OffersGroup>{rest}")
        )
        api.http.post("/ndc", ndc.request("AirShopping"), content_type="text/xml")
    assert counted(clock) == {"VJ": 4, "5J": 1}
