"""What each reply to a payment does to the ledger and to its idempotency key."""

import codecs
import json

import pytest
from django.urls import reverse

from l2b.models import Booking, BookingAttempt
from tests.support.api import Api, configure, set_limits
from tests.support.upstream import HANG_UP, Reply

pytestmark = pytest.mark.usefixtures("presets")

PASSENGER = '{"orderNo": "VJ-1", "name": "%s"}'


def ledger():
    """The references that count as bookings, and those whose outcome is unknown."""
    querysets = Booking.objects.counting(), BookingAttempt.objects.outcome_unknown()
    return tuple(sorted(each.values_list("reference", flat=True)) for each in querysets)


def pay(api, key="key-1", order="VJ-1"):
    return api.post("/pay.do", {"orderNo": order}, headers={"Idempotency-Key": key})


def pay_in(api, charset, body, **headers):
    content_type = f"application/json; charset={charset}" if charset else "application/json"
    return api.http.generic("POST", "/pay.do", body, content_type, headers=headers)


@pytest.mark.parametrize("paid", [402, 404])
@pytest.mark.parametrize(
    "unclear",
    [
        *(Reply({"status": status}) for status in (9999, -1, 406)),
        Reply({"status": 9999}, 429),
        Reply({}),
        Reply({"status": "0"}),
        Reply(b"", 303, [("Location", "/orders/1")]),
        Reply({"status": 0}, 307),
        Reply({"status": 411}, 500),
        Reply(b"\x1f\x8b", headers=[("Content-Encoding", "gzip")]),
    ],
    ids=str,
)
def test_a_reply_that_does_not_say_is_unknown_until_a_later_one_says_paid(api, upstream, unclear, paid):
    upstream.reply = unclear
    first, retry = pay(api), pay(api)
    assert (first.status_code, retry.content) == (unclear.status, first.content)
    assert (ledger(), len(upstream.received)) == (([], ["VJ-1"]), 1)
    upstream.reply = Reply({"status": paid})
    pay(api, "key-2")
    assert ledger() == (["VJ-1"], [])


@pytest.mark.parametrize(
    "no",
    [Reply({"status": 411}), Reply({"error": "no"}, 400), Reply(b"<h1>Forbidden", 403), Reply(b"", 429)],
    ids=str,
)
def test_a_clear_no_leaves_nothing(api, upstream, no):
    upstream.reply = no
    pay(api)
    assert (ledger(), BookingAttempt.objects.count()) == (([], []), 0)


def test_an_unclear_reply_about_a_booked_order_needs_no_settling(api):
    api.pay("VJ-1")
    api.pay("VJ-1", fail=9999)
    assert ledger() == (["VJ-1"], [])


def test_an_unknown_outcome_takes_its_reference_from_the_reply_if_only_that_has_it(api, upstream):
    configure('[[route]]\nmethod = "POST"\npath = "/pay.do"\nbooking = "response.orderNo"')
    upstream.reply = Reply({"status": 9999, "orderNo": "VJ-7"})
    api.pay()
    assert ledger() == ([], ["VJ-7"])


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (Reply(b"<h1>Maintenance"), ([], ["b1"])),
        (Reply(b"", 204), (["b1"], [])),
        (Reply({"id": "pay_1"}), (["b1"], [])),
    ],
)
def test_a_route_with_no_success_expression_books_what_it_can_read(api, upstream, reply, expected):
    upstream.reply = reply
    api.post("/v1/bookings/b1/pay", {}, headers={"Idempotency-Key": "1"})
    assert ledger() == expected


def test_the_upstreams_429_leaves_the_key_free(api, upstream):
    upstream.reply = Reply({"msg": "slow down"}, 429, [("Retry-After", "1")])
    assert pay(api)["Retry-After"] == "1"
    upstream.reply = None
    assert [pay(api).get("Idempotent-Replayed") for _ in range(2)] == [None, "true"]
    assert (ledger(), len(upstream.received)) == ((["VJ-1"], []), 2)


@pytest.mark.parametrize(
    ("charset", "body"),
    [
        ("", codecs.BOM_UTF8 + (PASSENGER % "José").encode()),
        ("", (PASSENGER % "José").encode("utf-16")),
        ("ISO-8859-1", (PASSENGER % "José").encode("latin-1")),
        ("ISO-8859-1", (PASSENGER % "丁").encode()),
        ('"GBK"', (PASSENGER % "錦").encode("gbk")),
        ("GBK", (PASSENGER % "丁").encode()),
        ("latin-1", (PASSENGER % "José").encode("latin-1")),
        ("cp936", (PASSENGER % "錦").encode("gbk")),
        ("cp932", (PASSENGER % "Ada").encode()),
        ("utf8mb4", (PASSENGER % "錦").encode()),
        ("Shift_JIS", (PASSENGER % "表").encode("shift_jis")),
    ],
)
def test_a_payment_in_any_charset_is_forwarded_as_it_is_and_booked(api, upstream, charset, body):
    upstream.reply = Reply({"status": 0})
    responses = [pay_in(api, charset, body, **{"Idempotency-Key": "1"}) for _ in range(2)]
    assert [each.status_code for each in responses] == [200, 200]
    assert ([received.body for received in upstream.received], ledger()) == ([body], (["VJ-1"], []))


@pytest.mark.parametrize(
    ("charset", "status", "cause"),
    [("", 400, "not in UTF-8"), ("utf-7", 415, "charset that L2B does not read")],
)
def test_a_body_whose_charset_is_not_known_is_refused(api, upstream, charset, status, cause):
    response = pay_in(api, charset, (PASSENGER % "José").encode("latin-1"))
    assert (response.status_code, cause in response.json()["msg"], upstream.received) == (status, True, [])


@pytest.mark.parametrize(
    ("label", "encoding"),
    [
        ("GBK", "gbk"),
        ("GBK", "utf-8"),
        ("cp936", "gbk"),
        ("Big5", "big5"),
        ("UTF-16", "utf-16"),
        ("odd", "utf-8"),
    ],
)
def test_a_reply_in_any_charset_is_booked(api, upstream, label, encoding):
    body = '{"msg":"錦","name":"許","status":0,"airlines":["VJ"]}'.encode(encoding)
    upstream.reply = Reply(body, headers=[("Content-Type", f"application/json;charset={label}")])
    assert api.pay("VJ-1").content == body
    assert Booking.objects.values_list("reference", "carrier").get() == ("VJ-1", "VJ")


def test_long_numeric_references_keep_their_digits(api, upstream):
    first, second = 98765432109876543210, 98765432109876543211
    upstream.reply = Reply({"status": 0})
    api.post("/pay.do", b'{"orderNo":%d}' % first)
    upstream.reply = Reply({"status": 0, "orderNo": second, "routing": {"fromSegments": [{"carrier": "5J"}]}})
    api.order()
    api.pay(second)
    assert set(Booking.objects.values_list("reference", "carrier")) == {(str(first), ""), (str(second), "5J")}


class TestOneAccountAtTheUpstream:
    def test_each_client_sends_a_key_of_its_own_and_ops_see_it(self, api, upstream, admin_client):
        configure('[[client]]\ncode = "BETA"\nlive_approved = true\nlive = { plan = "standard" }')
        upstream.reply = HANG_UP
        for partner in (api, Api.for_client("BETA")):
            pay(partner, "1")
        keys = {received.headers["Idempotency-Key"] for received in upstream.received}
        page = reverse("admin:l2b_ratelimits_idempotencyrecord_changelist")
        assert len(keys - {"1"}) == 2
        for key in keys:
            found = admin_client.get(page, {"q": key})
            assert (found.context["cl"].result_count, f">{key}<" in found.text) == (1, True)

    @pytest.mark.parametrize("header", ["Idempotency-Key", "X-Idempotency-Key"])
    def test_a_retry_sends_the_same_key_on_a_route_that_leaves_it_to_the_upstream(
        self, api, upstream, header
    ):
        for key in ("1", '"1"', "2"):
            api.post("/search.do", {}, headers={header: key})
        bare, quoted, other = (received.headers[header] for received in upstream.received)
        assert (quoted, len({bare, other, "1"})) == (f'"{bare}"', 3)

    def test_a_partner_with_an_account_of_its_own_keeps_its_key(self, api, upstream):
        configure('[[upstream]]\nname = "atlas"\nidentity = "forward"')
        pay(api, "1")
        assert upstream.received[0].headers["Idempotency-Key"] == "1"


class TestMintingAllowance:
    def test_paying_and_cancelling_earns_nothing_on_a_new_plan(self, api):
        set_limits(free_searches_per_day=1)
        for number in range(10):
            api.pay(f"VJ-{number}")
            api.post("/cancelOrder.do", {"orderNo": f"VJ-{number}"})
        assert api.usage()["searches"]["allowance"] == 7

    def test_one_order_is_one_booking_however_its_number_is_written(self, api, upstream):
        upstream.reply = Reply({"id": "7", "carrier": "VJ"})
        for written in ("7", "07", "7;a"):
            api.post(f"/v1/bookings/{written}/pay", {}, headers={"Idempotency-Key": written})
        assert (ledger(), BookingAttempt.objects.count()) == ((["7"], []), 0)

    def test_nor_do_respelled_payments_in_progress_make_more(self, api, upstream):
        for written, status in [
            ("vj-1", 406),
            ("0VJ-1", 406),
            ("VJ-1;a", 406),
            ("VJ-1", 0),
            ("vj-1", 404),
            ("0VJ-1", 404),
            ("VJ-1;a", 404),
        ]:
            api.pay(written, fail=status)
        assert ledger() == (["VJ-1"], [])

    @pytest.mark.parametrize(
        ("written", "reply"),
        [
            ("00b7", Reply({"status": "cancelled"})),
            ("B7", Reply(b"<ok/>")),
            ("b7;x", Reply(b"", 204)),
        ],
    )
    def test_a_cancellation_cannot_be_hidden(self, api, upstream, written, reply):
        upstream.reply = Reply({"id": "b7"})
        api.post("/v1/bookings/b7/pay", {}, headers={"Idempotency-Key": "pay"})
        upstream.reply = reply
        api.post(f"/v1/bookings/{written}/cancel", {}, headers={"Idempotency-Key": "cancel"})
        assert (Booking.objects.count(), ledger()) == (1, ([], []))

    @pytest.mark.parametrize("body", [{"orderNo": ["7"]}, [{"orderNo": "7"}], {"orderNo": 7.0}], ids=str)
    def test_nor_can_its_reference(self, api, upstream, body):
        upstream.reply = Reply({"status": 0})
        api.pay("7")
        api.post("/cancelOrder.do", body)
        assert (Booking.objects.count(), ledger()) == (1, ([], []))

    def test_a_cancellation_that_overtakes_its_payment_still_holds(self, api, upstream):
        def cancel_first(received):
            if received.path == "/pay.do":
                Api(api.secret).post("/cancelOrder.do", json.loads(received.body))
            return Reply({"status": 0})

        upstream.reply = cancel_first
        api.pay("VJ-1")
        assert (Booking.objects.count(), ledger()) == (1, ([], []))

    def test_as_does_one_that_comes_while_the_outcome_is_unknown(self, api):
        api.pay("VJ-1", fail=9999)
        api.post("/cancelOrder.do", {"orderNo": "VJ-1"})
        api.pay("VJ-1", fail=402)
        assert (Booking.objects.count(), ledger()) == (1, ([], []))
