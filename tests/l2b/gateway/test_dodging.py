"""Nothing that a partner adds, respells or negotiates makes a call cheaper."""

import pytest

from tests.support.api import configure, set_limits, set_rule
from tests.support.upstream import Reply

pytestmark = pytest.mark.usefixtures("presets")

SEARCH = {"fromCity": "SGN", "toCity": "HAN", "fromDate": "20270401"}
ON_VJ = {"outboundSegments": [{"carrier": "VJ"}]}
XML = Reply(b"<routings/>", headers=[("Content-Type", "application/xml")])


def offer_on(carrier, token="an-offer"):
    offer = {"offerID": token, "outboundJourney": {"segments": [{"carrier": carrier}]}}
    return Reply({"status": 0, "data": [{"offer": offer}]})


def requests_by_carrier(api, clock, action):
    clock.evaluate()
    return {
        each["carrier"]: each["requests"] for each in api.usage()["dimensions"] if each["action"] == action
    }


@pytest.fixture
def offers(api, upstream):
    """L2B remembers the tokens VJ-offer and 5J-offer."""
    for carrier in ("VJ", "5J"):
        upstream.reply = offer_on(carrier, f"{carrier}-offer")
        api.offers(carrier)
    upstream.reply = Reply({"status": 0})


class TestWithTheAllowanceSpent:
    @pytest.fixture(autouse=True)
    def _spent(self, presets, api, upstream):
        set_limits(search_window_days=1, free_searches_per_day=1)
        upstream.reply = Reply({"status": 0})
        api.search()
        upstream.received.clear()

    def test_a_poll_passes(self, api):
        poll = {"requestId": "r1", "requestSource": "web", "fromCity": "", "tripType": None, "adultNum": 0}
        assert api.post("/smartSearch.do", poll).status_code == 200

    @pytest.mark.parametrize(
        "body",
        [
            SEARCH | {"REQUESTID": "x"},
            SEARCH | {"requestId": "x"},
            {"REQUESTID": "x"},
            {"requestId": "x", "FROMCITY": "SGN"},
            {"requestId": "x", "from_city": "SGN"},
            {"requestId": "x", "fromC\N{LATIN SMALL LETTER DOTLESS I}ty": "SGN"},
            b'{"requestId":"x","fromCity":"SGN","fromCity":null}',
            b'{"requestId":"x","from\\u0043ity":"SGN"}',
            [SEARCH | {"requestId": "x"}],
        ],
        ids=str,
    )
    def test_a_search_dressed_as_a_poll_does_not(self, api, upstream, body):
        assert (api.post("/smartSearch.do", body).json()["code"], upstream.received) == (
            "look_to_book_exceeded",
            [],
        )

    @pytest.mark.parametrize(
        ("query", "content_type", "extra", "status"),
        [
            ("?fromCity=SGN&toCity=HAN", "application/json", "", 429),
            ("?FROMCITY=SGN", "application/json", "", 429),
            ("", "application/x-www-form-urlencoded", "&fromCity=SGN&toCity=HAN&", 429),
            ("", "application/x-www-form-urlencoded,application/json", "&fromCity=SGN&", 429),
            ("?requestId=y", "application/json", "", 400),
            ("", "application/x-www-form-urlencoded", "?a=1&requestId=x", 200),
            ("", "multipart/form-data; boundary=x", "", 415),
            ("?requestId=x&trace=1", "application/x-www-form-urlencoded", "", 200),
        ],
    )
    def test_nor_does_one_whose_fields_are_sent_elsewhere(self, api, query, content_type, extra, status):
        body = f'{{"requestId": "x", "note": "{extra}"}}'
        assert api.http.generic("POST", f"/smartSearch.do{query}", body, content_type).status_code == status

    def test_a_route_of_ops_own_is_read_both_ways_too(self, api):
        configure('[[route]]\nmethod = "POST"\npath = "/smartSearch.do"\nsearch = "!(body.requestId)"')
        assert api.post("/smartSearch.do", SEARCH | {"REQUESTID": "x"}).status_code == 429


class TestWithVJInControl:
    @pytest.fixture(autouse=True)
    def _controlled(self, presets, offers, api, upstream, clock):
        for action in ("GET_OFFERS", "GET_OFFER_PRICE", "GET_SEAT"):
            set_rule(action=action, limit=0.1, base_orders=1, mode="enforce")
        api.post("/getOfferPrice.do", ON_VJ)
        api.post("/seatAvailability.do", {"carrier": "VJ"})
        clock.evaluate(4)
        upstream.received.clear()

    def test_every_way_of_naming_vj_is_stopped(self, api, upstream):
        calls = [
            ("/getOfferPrice.do", ON_VJ | {"OFFERID": "5J-offer"}),
            ("/getOfferPrice.do", ON_VJ | {"offerId": "5J-offer"}),
            ("/getOfferPrice.do", {"offer_id": "VJ-offer", "outboundSegments": [{"carrier": "5J"}]}),
            ("/getOfferPrice.do", {"offerId": ["VJ-offer"]}),
            ("/getOfferPrice.do", b'{"offerId":"VJ-offer","offerId":""}'),
            ("/getOfferPrice.do", b'{"offerId":"VJ-offer","offerId":"5J-offer"}'),
            ("/getOfferPrice.do?offerId=VJ-offer", {"offerId": "5J-offer"}),
            ("/seatAvailability.do", {"sessionId": "5J-offer", "offerId": "VJ-offer"}),
            ("/seatAvailability.do", {"sessionId": "junk", "offerId": "VJ-offer", "carrier": "5J"}),
            ("/seatAvailability.do", {"sessionId": " ", "offerId": "VJ-offer"}),
            ("/seatAvailability.do", {"sessionId": "5J-offer", "carrier": "VJ"}),
            ("/getOffers.do", {"outboundSegments": {"carrier": "VJ"}}),
            ("/getOffers.do", {"outboundSegments": {"0": {"carrier": "VJ"}}}),
            ("/getOffers.do", {"outboundSegments": [None, {"carrier": ["VJ"]}]}),
            ("/getOffers.do", [ON_VJ]),
            ("/getOffers.do", {"outboundSegments": [{}, {"carrier": ""}, {"carrier": "VJ"}]}),
            ("/getOffers.do", {"outboundSegments": {"1": {"carrier": "VJ"}}}),
            ("/getOfferPrice.do?offerId=VJ-offer", {}),
            ("/getOffers.do?outboundSegments[0][carrier]=VJ", {}),
            ("/v1/flights/pricing", {"OfferID": "VJ-offer"}),
        ]
        passed = [call for call in calls if api.post(*call).json()["status"] not in (901, 907)]
        assert (passed, upstream.received) == ([], [])
        assert api.http.get("/v1/flights/offers/VJ-offer;a=1/seats").json()["status"] == 907

    @pytest.mark.parametrize(
        "query", ["carrier=VJ&carrier=5J", "carrier=5J&carrier=VJ", "CARRIER=VJ&carrier=5J"]
    )
    def test_a_query_is_read_every_way_too(self, api, query):
        configure(
            '[[route]]\nmethod = "GET"\npath = "/offers"\nupstream = "rest"\n'
            'action = "GET_OFFERS"\ncarrier = "query.carrier"'
        )
        assert api.http.get(f"/offers?{query}").json()["status"] == 907

    def test_another_carrier_is_not(self, api):
        body = {"sessionId": "", "offerId": "5J-offer", "offerID": "5J-offer", "carrier": "5J"}
        assert api.post("/seatAvailability.do", body)["x-l2b-state"] == "NORMAL"


class TestCounting:
    @pytest.mark.parametrize(
        "body",
        [
            ON_VJ | {"OFFERID": "5J-offer"},
            ON_VJ | {"offerId": "5J-offer"},
            {"offerId": "forgotten", "outboundSegments": [{"carrier": "5J"}]},
        ],
        ids=str,
    )
    def test_where_a_request_is_in_doubt_the_reply_says_whose_look_it_was(
        self, api, upstream, clock, offers, body
    ):
        upstream.reply = offer_on("VJ")
        api.post("/getOfferPrice.do", body)
        assert requests_by_carrier(api, clock, "GET_OFFER_PRICE") == {"VJ": 1}

    def test_where_the_reply_does_not_say_either_each_token_counts(self, api, clock, offers):
        api.post("/seatAvailability.do", {"sessionId": "5J-offer", "offerId": "VJ-offer"})
        api.post("/seatAvailability.do", {"offerId": "VJ-offer", "carrier": "5J"})
        assert requests_by_carrier(api, clock, "GET_SEAT") == {"VJ": 2, "5J": 1}

    @pytest.mark.parametrize("name", ["offerId", "OFFERID"])
    def test_a_token_that_the_upstream_may_have_ignored_is_not_given_the_replys_carrier(
        self, api, upstream, clock, name
    ):
        upstream.reply = offer_on("5J")
        api.post("/getOfferPrice.do", {name: "VJ-1", "outboundSegments": [{"carrier": "CEB"}]})
        upstream.reply = None
        api.verify("VJ-1")
        assert requests_by_carrier(api, clock, "VERIFY") == {"VJ": 1}

    def test_a_carrier_that_only_the_upstream_understands_is_counted(self, api, upstream, clock):
        upstream.reply = offer_on("VJ")
        api.offers("VJC")
        assert requests_by_carrier(api, clock, "GET_OFFERS") == {"VJ": 1}

    @pytest.mark.parametrize(
        "reply",
        [
            XML,
            Reply(b'callback({"status":0})'),
            Reply(b'{"status":0,"rou', 206),
            Reply(b"", 304),
            Reply({"data": {"status": 0}}),
        ],
        ids=["XML", "JSONP", "a range", "not modified", "another shape"],
    )
    def test_a_reply_that_l2b_cannot_read_counts(self, api, upstream, clock, reply):
        upstream.reply = reply
        api.search()
        api.offers()
        assert (api.usage()["searches"]["used"], requests_by_carrier(api, clock, "GET_OFFERS")) == (
            1,
            {"VJ": 1},
        )

    def test_but_is_never_served_as_a_degraded_result(self, api, upstream, clock):
        set_rule(action="GET_OFFERS", limit=0.1, base_orders=1, mode="enforce")
        upstream.reply = XML
        api.offers()
        clock.evaluate()
        api.offers()
        clock.evaluate(3)
        assert api.offers()["x-l2b-state"] == "REJECTED"
