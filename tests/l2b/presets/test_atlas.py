import pytest
from django.db import OperationalError

from l2b.bookings import events
from l2b.models import BookingAttempt, Order
from tests.support.api import ledger, mount
from tests.support.upstream import HANG_UP, Reply, Upstream

DOCUMENTED = """search smartSearch priceCompareSearch verify getOffers getOfferPrice seatAvailability
getLuggage order orderCommit pay queryOrderDetails refund refundQuotation queryRefundOrders void voidQuotation
queryVoidOrders stopTicket regenerateOrder orderList pnr/claim extractPnr postBookingAncillarySearch
postBookingAncillaryOrder balance route/export queryMail getAtripToken updateWebhookURL event/getPageList"""


@pytest.fixture
def call(api, upstream):
    mount("atlas", upstream.url, identity="header")

    def post(name, request, **response):
        upstream.reply = Reply({"status": 0} | response)
        return api.post(f"/{name}.do", request)

    return post


def people(*names):
    return [{"name": name} for name in names]


def book(call, *names):
    call("order", {"sessionId": "s"}, orderNo="A1", paxTicketInfos=people(*names))
    call("pay", {"orderNo": "A1"}, airlines=["VJ"])


def test_every_documented_endpoint_is_forwarded(upstream, call):
    for name in DOCUMENTED.split():
        call(name, {"orderNo": "A1"})
    assert [each.path for each in upstream.received] == [f"/{name}.do" for name in DOCUMENTED.split()]


@pytest.mark.parametrize("name", ["void", "stopTicket", "refund"])
def test_these_cancel_a_booking_if_they_succeed(call, name):
    book(call, "A/A", "B/B")
    call(name, {"orderNo": "A1"}, status=801)
    assert ledger() == [("A1", "VJ", True)]
    call(name, {"orderNo": "A1"})
    assert ledger() == [("A1", "VJ", False)]


def test_a_refund_cancels_only_once_no_traveller_is_left(call):
    book(call, "A/A", "B/B", "B/B")
    for refunded, still_counts in ((["A/A"], True), (["a/a"], True), (["B/B"], False)):
        call(
            "refund",
            {"airlinePNR": "PNR", "refundOfferId": "q"},
            orderNo="A1",
            refundTickets=people(*refunded),
        )
        assert ledger() == [("A1", "VJ", still_counts)]
    assert "A/A" not in str(Order.objects.values().get())


def test_any_refund_cancels_an_order_that_was_made_elsewhere(call):
    call("pay", {"orderNo": "A1"}, airlines=["VJ"])
    call("refund", {"orderNo": "A1"}, refundTickets=people("A/A"))
    assert ledger() == [("A1", "VJ", False)]


@pytest.mark.parametrize("spelling", ["B2", "b2"])
def test_paying_for_a_bag_is_no_booking_even_after_redis_is_emptied(api, upstream, call, redis, spelling):
    book(call, "A/A")
    call("postBookingAncillaryOrder", {"ticketOrderNo": "A1"}, orderNo="B2", ticketOrderNo="A1")
    redis.flushall()
    upstream.reply = HANG_UP
    api.pay(spelling)
    call("pay", {"orderNo": spelling}, airlines=["VJ"])
    assert (ledger(), BookingAttempt.objects.count()) == ([("A1", "VJ", True)], 0)


def test_nor_if_the_news_of_its_order_had_to_wait(call, monkeypatch):
    def fail(step):
        raise OperationalError

    with monkeypatch.context() as outage:
        outage.setattr(events, "promptly", fail)
        call("postBookingAncillaryOrder", {"ticketOrderNo": "A1"}, orderNo="B2")
    call("pay", {"orderNo": "B2"}, airlines=["VJ"])
    events.backlog.catch_up()
    assert not any(still_counts for _, _, still_counts in ledger())


def test_search_may_have_its_own_base_url_which_applying_again_keeps(api, upstream):
    with Upstream() as searches:
        mount("atlas", upstream.url, "--search-upstream", searches.url)
        assert mount("atlas", upstream.url) == "No changes.\n"
        api.search()
        api.verify()
    assert [each.path for each in searches.received + upstream.received] == ["/search.do", "/verify.do"]
    assert len(searches.received) == 1
