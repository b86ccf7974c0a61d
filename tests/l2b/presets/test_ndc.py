from datetime import timedelta
from xml.sax.saxutils import escape

import pytest
from django.utils import timezone

from l2b import overrides
from l2b.models import BookingAttempt
from ratelimits.core import config_cache
from tests.support.api import l2b_headers, ledger, mount, set_limits
from tests.support.gateway import GatewayClient
from tests.support.ndc import ENVELOPES, SOAP, V17, V21, in_soap, parsed, text_of, xml_reply


@pytest.fixture
def call(api, upstream):
    mount("ndc", upstream.url)

    def post(request, response="<Unexpected/>", path="/ndc/v1", content_type="text/xml", **options):
        upstream.reply = xml_reply(response)
        return api.http.post(path, request, content_type=content_type, **options)

    return post


@pytest.fixture(params=[V17, V21], ids=["17.2", "21.3"])
def ndc(request):
    return request.param


def force(api, state, action="GET_OFFER_PRICE", carrier="VJ"):
    overrides.force_state(api.account, carrier, action, state, timezone.now() + timedelta(hours=1), "A test")
    config_cache.poll()


@pytest.mark.parametrize("wrap", ENVELOPES.values(), ids=ENVELOPES)
def test_a_journey_is_counted_and_passes_byte_for_byte(api, upstream, clock, call, ndc, wrap):
    chosen = ndc.selected("O1", "VJ")
    journey = [
        (ndc.request("AirShopping"), ndc.response("AirShopping", ndc.offer("O1", "VJ"))),
        (ndc.request("OfferPrice", chosen), ndc.response("OfferPrice", ndc.offer("P1", "VJ", "PricedOffer"))),
        (ndc.request("SeatAvailability", chosen), ndc.response("SeatAvailability")),
        (ndc.request("ServiceList", chosen), ndc.response("ServiceList")),
        (
            ndc.request("OrderCreate", chosen + ndc.payment),
            ndc.response("OrderView", ndc.order("R1") + ndc.document("T")),
        ),
        (ndc.request("OrderRetrieve"), ndc.response("OrderView", ndc.order("R2") + ndc.document("T"))),
    ]
    for request, response in journey:
        assert call(wrap(request), wrap(response)).text == wrap(response)
        assert upstream.received[-1].body.decode() == wrap(request)
    clock.evaluate()
    usage = api.usage()
    assert {
        (each["carrier"], each["action"], each["requests"], each["paidOrders"])
        for each in usage["dimensions"]
    } == {("VJ", action, 1, 1) for action in ("GET_OFFER_PRICE", "GET_SEAT", "GET_LUGGAGE", "ORDER")}
    assert (usage["searches"]["used"], ledger()) == (1, [("R1", "VJ", True)])

    call(wrap(ndc.request("OrderCancel", ndc.order("R1"))), wrap(ndc.failure("OrderCancel")))
    assert ledger() == [("R1", "VJ", True)]
    call(wrap(ndc.request("OrderCancel", ndc.order("R1"))), wrap(ndc.response("OrderCancel")))
    assert ledger() == [("R1", "VJ", False)]


@pytest.mark.parametrize(("path", "forwarded"), [("/", "/"), ("/a/b.asmx?op=1", "/a/b.asmx?op=1")])
def test_its_url_may_be_at_any_path(upstream, call, path, forwarded):
    assert call(V17.request("AirShopping"), path=path).status_code == 200
    assert upstream.received[0].path == forwarded


def test_errors_are_a_failure_unless_offers_come_with_them(api, call, ndc):
    call(ndc.request("AirShopping"), ndc.failure("AirShopping"))
    call(ndc.request("AirShopping"), in_soap("<s:Fault/>"))
    assert api.usage()["searches"]["used"] == 0
    call(ndc.request("AirShopping"), ndc.response("AirShopping", "<Errors/>" + ndc.offer("O1", "VJ")))
    assert api.usage()["searches"]["used"] == 1


def test_a_held_order_counts_once_it_is_paid_and_keeps_its_carrier(call, redis, ndc):
    held = ndc.response("OrderView", ndc.order("R1", "5J", ndc.time_limit))
    call(ndc.request("OrderCreate"), held)
    call(ndc.request("OrderCreate", ndc.payment), held)
    assert (ledger(), BookingAttempt.objects.count()) == ([], 0)
    redis.flushall()
    call(
        ndc.request("OrderChange", ndc.changing("R1") + ndc.offer("O9", "VJ") + ndc.payment),
        ndc.response("OrderView", ndc.document("T")),
    )
    assert ledger() == [("R1", "5J", True)]


def test_paying_for_a_seat_is_no_booking(call, ndc):
    ticketed = ndc.response("OrderView", ndc.order("R1") + ndc.document("T") + ndc.document("J"))
    assert (
        call(ndc.request("OrderChange", ndc.changing("R1") + ndc.seat + ndc.payment), ticketed).status_code
        == 200
    )
    call(
        ndc.request("OrderCreate", ndc.payment),
        ndc.response("OrderView", ndc.order("R2") + ndc.document("J")),
    )
    assert ledger() == []


@pytest.mark.parametrize(
    "response",
    [
        V21.response("OrderView", V21.order("R1") + "<PaymentStatusCode>PENDING</PaymentStatusCode>"),
        "<html/>",
        "<",
    ],
    ids=["pending", "another document", "broken"],
)
def test_a_payment_whose_reply_says_nothing_is_an_unknown_outcome(call, response):
    call(V21.request("OrderChange", V21.changing("R1") + V21.payment), response)
    assert (ledger(), BookingAttempt.objects.outcome_unknown().get().reference) == ([], "R1")


@pytest.mark.parametrize(("other", "still_counts"), [("CANCELLED", False), ("CONFIRMED", True)])
def test_a_change_cancels_only_if_it_leaves_no_service(call, other, still_counts):
    call(V21.request("OrderCreate", V21.payment), V21.response("OrderView", V21.order("R1")))
    services = "".join(f"<Service><StatusCode>{each}</StatusCode></Service>" for each in ("CANCELLED", other))
    call(
        V21.request(
            "OrderChange",
            "<ChangeOrderChoice><AcceptCancelledOffer/></ChangeOrderChoice>"
            + V21.changing("R1")
            + V21.payment,
        ),
        V21.response("OrderView", V21.order("R1", inside=f"<OrderItem>{services}</OrderItem>")),
    )
    assert ledger() == [("R1", "VJ", still_counts)]


@pytest.mark.parametrize("owner", ["VJC", "1A"])
def test_an_owner_that_is_no_airline_gives_way_to_the_marketing_carrier(call, owner):
    other = '<BookingReference><OtherID Owner="F1"/></BookingReference>'
    flight = "<MarketingCarrier><AirlineID>5J</AirlineID></MarketingCarrier>"
    call(
        V17.request("OrderCreate", V17.payment),
        V17.response("OrderView", V17.order("R1", owner, other) + flight),
    )
    assert ledger() == [("R1", "5J", True)]


class TestInControl:
    PRICED = V17.response("OfferPrice", V17.offer("P1", "VJ", "PricedOffer"))

    def test_a_repeat_is_degraded_however_it_is_prefixed_spaced_and_stamped(self, api, upstream, call):
        force(api, "WARNING")
        first = V17.request("OfferPrice", V17.offer("O1", "VJ"), attributes='EchoToken="1"')
        call(in_soap(first, header="<Security><Nonce>1</Nonce></Security>"), self.PRICED)
        force(api, "CONTROL")
        repeat = f"""<?xml version="1.0"?>
            <e:Envelope xmlns:e="{SOAP["1.1"]}"> <e:Header><Security><Nonce>2</Nonce></Security></e:Header>
              <e:Body><n:OfferPriceRQ xmlns:n="http://www.iata.org/IATA/EDIST/2017.2"
                  EchoToken="2" Version='17.2'>
                <!-- again --> <n:Query> <n:Offer Owner="VJ" OfferID="O1"/> </n:Query>
              </n:OfferPriceRQ></e:Body></e:Envelope>"""
        degraded, rejected = call(repeat), call(repeat.replace("O1", "O2"))
        assert (l2b_headers(degraded)[0], degraded.text, len(upstream.received)) == (
            "DEGRADED",
            self.PRICED,
            1,
        )
        assert (l2b_headers(rejected)[0], text_of(rejected, "faultstring")[:16]) == (
            "REJECTED",
            "Request rejected",
        )

    def test_a_search_s_offer_is_known_by_its_id(self, api, call, ndc):
        force(api, "CONTROL")
        call(
            ndc.request("AirShopping"),
            ndc.response("AirShopping", ndc.offer("O1", "VJ") + ndc.offer("O2", "5J")),
        )
        states = [
            l2b_headers(call(ndc.request("OfferPrice", ndc.selected(each, ""))))[0] for each in ("O1", "O2")
        ]
        assert states == ["REJECTED", None]

    @pytest.mark.parametrize(
        "dodge",
        [
            V17.request("OfferPrice", V17.offer("O2", "5J") + V17.offer("O1", "VJ")),
            V17.request("OfferPrice", '<Offer xmlns:x="urn:x" x:Owner="5J" Owner="&#86;J"/>'),
            in_soap(f"<Text><![CDATA[{V17.request('OfferPrice', V17.offer('O1', 'VJ'))}]]></Text>"),
            in_soap(f"<Text>{escape(V17.request('OfferPrice', V17.offer('O1', 'VJ')))}</Text>"),
            V17.request("OfferPrice", V17.offer("O1", "VJ")).encode("utf-16"),
        ],
        ids=["a second offer", "a second attribute", "CDATA", "escaped", "UTF-16"],
    )
    def test_no_way_of_writing_it_goes_live(self, api, upstream, call, dodge):
        force(api, "CONTROL")
        assert (l2b_headers(call(dodge))[0], upstream.received) == ("REJECTED", [])


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        (in_soap(V17.request("OrderRetrieve") + V17.request("AirShopping")), 400),
        (in_soap(V17.request("OrderCancel") + f"<Text>{escape(V17.request('AirShopping'))}</Text>"), 400),
        (in_soap("<airshoppingrq/>"), 404),
    ],
    ids=["two messages", "one of them as text", "an unknown one"],
)
def test_no_search_hides_behind_another_message(upstream, call, request_, status):
    assert (call(request_).status_code, upstream.received) == (status, [])


def test_a_search_storm_does_not_block_payment(call):
    set_limits(rate_per_second=0.001, burst=1)
    assert [call(V17.request("AirShopping")).status_code for _ in range(2)] == [200, 429]
    assert call(V17.request("OrderCreate", V17.payment)).status_code == 200


def test_a_retry_with_a_new_stamp_is_the_same_order(upstream, call):
    replies = [
        call(
            V17.request("OrderCreate", V17.payment, attributes=f'TimeStamp="{stamp}"'),
            V17.response("OrderView", V17.order("R1")),
            headers={"Idempotency-Key": "1"},
        )
        for stamp in "12"
    ]
    assert (replies[1]["Idempotent-Replayed"], len(upstream.received)) == ("true", 1)


class TestRefusals:
    def stranger(self, body, content_type="text/xml", **headers):
        return GatewayClient().post("/ndc", body, content_type=content_type, headers=headers)

    @pytest.mark.parametrize(("version", "kind"), [("1.1", "text/xml"), ("1.2", "application/soap+xml")])
    def test_soap_gets_a_fault_of_its_own_version(self, call, version, kind):
        for body in (in_soap(V17.request("AirShopping"), version), "<!DOCTYPE a>" + in_soap("", version)):
            refused = self.stranger(body)
            assert parsed(refused).find(f"{{{SOAP[version]}}}Body/{{{SOAP[version]}}}Fault") is not None
            assert refused["Content-Type"] == f"{kind}; charset=utf-8"

    def test_one_that_is_too_large_to_read_is_told_by_its_headers(self, call):
        refused = call(b" " * (2**21 + 1), headers={"SOAPAction": '""'})
        assert (refused.status_code, text_of(refused, "faultcode")) == (413, "soap:Client")

    def test_plain_17_gets_errors_and_its_echo_token_as_text(self, call):
        refused = self.stranger(V17.request("OrderCreate", attributes='EchoToken="&quot;/>&lt;x>{{ a }}"'))
        root = parsed(refused)
        assert (root.tag, root.get("EchoToken")) == (
            "{http://www.iata.org/IATA/EDIST/2017.2}OrderViewRS",
            '"/><x>{{ a }}',
        )
        assert root.find("{*}Errors/{*}Error").get("ShortText") == "invalid_api_key"
        assert (refused.status_code, refused["WWW-Authenticate"]) == (401, 'Basic realm="API", Bearer')

    @pytest.mark.parametrize(
        ("namespace", "of_the_reply"),
        [
            ("urn:2019.2/IATA_OfferPriceRQ", "urn:2019.2/IATA_OfferPriceRS"),
            ("urn:EASD/Message", "urn:EASD/Message"),
        ],
    )
    def test_later_versions_get_an_error(self, call, namespace, of_the_reply):
        refused = self.stranger(f'<IATA_OfferPriceRQ xmlns="{namespace}"/>')
        assert (parsed(refused).tag, text_of(refused, "Code")) == (
            f"{{{of_the_reply}}}IATA_OfferPriceRS",
            "900",
        )

    def test_a_wrong_method_is_refused_in_the_same_shape(self, api, call):
        refused = api.http.get("/ndc")
        assert (refused.status_code, text_of(refused, "Error")) == (405, "Use POST on this path.")


def test_the_key_may_be_the_airline_s_own_credential(api, upstream, call):
    token = f"<Security><UsernameToken><Password>{api.secret}</Password></UsernameToken></Security>"
    upstream.reply, search = xml_reply("<a/>"), V17.request("AirShopping")
    for body, headers in ((in_soap(search, header=token), {}), (search, {"X-Api-Key": api.secret})):
        assert GatewayClient().post("/ndc", body, content_type="text/xml", headers=headers).status_code == 200
    assert upstream.received[1].headers["X-Api-Key"] == api.secret


def test_a_decoy_neither_hides_a_search_nor_mints_a_booking(upstream, call):
    for body in ("<OTA_AirLowFareSearchRQ/>", "<Text>PEFpclNob3BwaW5nUlEvPg==</Text>"):
        assert call(in_soap(body, header="<FareRulesRQ/>")).status_code == 400
    assert call(in_soap(f"<FareRulesRQ/><Text>\ufeff{escape('<AirShoppingRQ/>')}</Text>")).status_code == 400

    def pay(*references, header=""):
        orders = "".join(f"<OrderReference><OrderID>{each}</OrderID></OrderReference>" for each in references)
        call(
            in_soap(V17.request("AirDocIssue", orders), header=header),
            V17.response("AirDocDisplay", V17.document("T")),
        )

    pay("R1", header=f"<Response>{V17.order('FAKE', '')}</Response>")
    pay("FAKE", "R1")
    assert ledger() == [("R1", "", True)]


def test_an_order_s_reply_says_whose_booking_it_is(call):
    call(V17.request("OfferPrice"), V17.response("OfferPrice", V17.offer("O1", "VJ", "PricedOffer")))
    call(
        V17.request("OrderCreate", V17.offer("O1", "VJ") + V17.payment),
        V17.response("OrderView", V17.order("R1", "5J")),
    )
    assert ledger() == [("R1", "5J", True)]
