# ruff: noqa: F811
import codecs
import gzip
import json
import logging

import pytest
from django.contrib.auth.models import Permission
from django.core.management import CommandError
from django.db import connection
from django.test.utils import CaptureQueriesContext
from playwright.sync_api import expect

from l2b.counting import buffer, new_carriers, unrecognised
from l2b.gateway.models import Route
from l2b.models import Booking, Carrier
from ratelimits.core import config_cache
from tests.support.api import configure, l2b
from tests.support.browser import browser, live_url, page  # noqa: F401
from tests.support.faults import redis_paused
from tests.support.host import Host

PAGE = "/admin/l2b_gateway/route/explain/"
ROUTES = """
[[upstream]]
name = "acme"
live_url = "http://127.0.0.1:9/v2"
identity = "forward"
strip_prefix = "/acme"

[[route]]
upstream = "acme"
method = "POST"
path = "/acme/search"
search = "!(body.poll)"
learn = "offers[].{token: id, carrier: airline}"
method_overrides = ["GET"]

[[route]]
upstream = "acme"
method = "POST"
path = "/acme/flights"
search = "!(body.poll)"
carrier = "body.airlines"
market = "[body.from, body.to]"
response_carrier = "offers[*].airline"
search_id = "response.id || body.id"

[[route]]
upstream = "acme"
method = "POST"
path = "/acme/price"
action = "VERIFY"
success = "status == `0`"
token = "body.offer"
carrier = "body.airline"
response_carrier = "airline"

[[route]]
upstream = "acme"
method = "POST"
path = "/acme/orders"
action = "ORDER"
response_carrier = "airline"
order = "response.id"
add_on = "response.parent"
travellers = "body.names"
booking = "response.id"
booking_when = "response.state != 'held'"
already_booked = "state == 'paid before'"
unknown_outcome = "state == 'pending'"
metered = false

[[route]]
upstream = "acme"
method = "POST"
path = "/acme/refunds"
cancellation = "body.id"
cancellation_when = "response.whole"
travellers = "body.names"
idempotency = "required"

[[route]]
upstream = "acme"
method = "POST"
path = "/acme/login/{key}"
credential = "body.secret || path.key"
token = "body.secret"
login = "access"
login_seconds = "lasts"
learn = "access"

[[route]]
upstream = "acme"
method = "POST"
path = "/acme/soap"
format = "xml"
summary = "Shop"
when = "//ShopRQ"
search = true

[[route]]
upstream = "acme"
method = "POST"
path = "/acme/soap"
format = "xml"
summary = "Book"
when = "//BookRQ"
action = "ORDER"
success = "not(//Errors)"
carrier = "//@Owner"
booking = "$response//Order/@ID"
"""
PRICE = b'{"offer": "of-1", "airline": "VJ"}'
PRICED = b'{"status": 0, "airline": "5J"}'
OFFERS = {"id": "s-1", "offers": [{"airline": "VJ"}, {"airline": "VJ"}]}
RAW = b"POST /acme/price HTTP/1.1\r\nHost: l2b.example\r\nContent-Type: application/json\r\n\r\n" + PRICE
OK = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n"
BOOK = '<s:Envelope xmlns:s="urn:s"><s:Body><BookRQ><Offer Owner="VJ"/></BookRQ></s:Body></s:Envelope>'


@pytest.fixture(autouse=True)
def routes(configured):
    configure(ROUTES)


@pytest.fixture
def explain(tmp_path):
    def run(request, response=None, *options):
        files = []
        for name, message in ("request", request), ("response", response):
            if message is not None:
                text = json.dumps(message) if isinstance(message, dict) else message
                files.append(tmp_path / name)
                files[-1].write_bytes(text.encode() if isinstance(text, str) else text)
        return l2b("explain", *files, *options)

    return run


def post(path, body, *headers):
    return "\n".join([f"POST {path}", *headers, "", json.dumps(body) if isinstance(body, dict) else body])


def with_header(message, header):
    return message.replace(b"\r\n\r\n", b"\r\n" + header + b"\r\n\r\n", 1)


def in_chunks(body):
    return b"5\r\n%b\r\n%x\r\n%b\r\n0\r\n\r\n" % (body[:5], len(body) - 5, body[5:])


def test_it_shows_the_route_each_expression_and_what_is_counted(explain):
    assert explain(with_header(RAW, b"Authorization: Bearer k"), PRICED).splitlines() == [
        "Route",
        "  It matches the route POST /acme/price.",
        "  The upstream acme would get POST /v2/price.",
        "  It carries a key, which only a live call checks.",
        "",
        "Expressions",
        '  token: "of-1"',
        "      body.offer",
        '  carrier: "VJ"',
        "      body.airline",
        "  success: true",
        "      status == `0`",
        '  response_carrier: "5J"',
        "      airline",
        "",
        "What is counted",
        "  The response is a success (HTTP 200).",
        "  It spends one request of the key's bucket and quota.",
        '  It counts as one VERIFY on "5J".',
        "  Its token is looked up only on a live call. If L2B remembers it, the token's carrier holds.",
    ]


@pytest.mark.parametrize(
    ("path", "body", "response", "said"),
    [
        ("price", {"airline": "vj"}, None, 'one VERIFY on "VJ", if it succeeds'),
        ("price", {"airline": "VJ"}, None, "success: needs the response"),
        ("price", {"offer": "1"}, None, "on the carrier that the response names"),
        ("price", {"airline": "VJ"}, {"status": 7}, "a failure, since `success` is false"),
        ("price", {"airline": "VJ"}, {"status": 7}, "a failed VERIFY, which adds to no"),
        ("price", {"airline": "VJ"}, "HTTP/2 503\n\nBusy", "a failure, since its status is 503"),
        ("price", {"airline": "VJ"}, "<html/>", "a success, since `success` cannot be read"),
        ("price", {"airline": "VJ"}, "<html/>", "success: the response is not JSON"),
        ("price", {"airline": "VJ"}, {"status": "0"}, "success: the response has no such field, or one of"),
        ("price", {}, {"status": 0}, "one VERIFY with no carrier"),
        ("price", {"airline": "ZZ"}, {"status": 0}, 'Not in the carrier table: "ZZ". A code that only'),
        ("price", {}, {"status": 0, "airline": "ZZ"}, '"ZZ", which would join the carrier table'),
        ("price", {}, {"status": 7, "airline": "ZZ"}, "joins only from a response that reports success"),
        ("price", {}, {"status": 0, "airline": "Viet Jet"}, "It cannot be a carrier's code"),
        ("soap", '<BookRQ><a Owner="VJ"/><a Owner="5J"/></BookRQ>', None, 'ORDER on each of "VJ", "5J"'),
        ("price", "{", None, "L2B refuses it with 400 invalid_request: The body is not valid JSON"),
        ("price", "{", None, "bucket and quota. Nothing else is counted."),
        ("price", "{", None, "token: the request cannot be read"),
        ("search", {}, None, "one search of the allowance, if it succeeds"),
        ("search", {"poll": 1}, None, "no search allowance, since `search_when` is false"),
        ("search", {}, "HTTP/2 500", "no search allowance, since it failed"),
        ("search", {}, {"offers": [{"id": "a"}]}, "No token is learned: `learn` found none with a carrier"),
        ("orders", {"names": ["A B", "C D"]}, {"id": "O1"}, 'The order "O1" is noted, for 2 travellers.'),
        ("orders", {}, {"id": "O1", "airline": "VJ"}, 'The booking "O1" is counted, on "VJ".'),
        ("orders", {}, {"id": "O1"}, "It spends no quota"),
        ("orders", {}, None, "booking: needs the response"),
        ("orders", {}, {"id": "O1", "state": "held"}, "No booking is counted, since `booking_when` is false"),
        ("orders", {}, {"id": "O2", "parent": "O1"}, "No booking is counted, since the order is an add-on"),
        ("orders", {}, {"id": "O1", "state": "pending"}, "unknown: the response does not say whether money"),
        ("orders", {}, {"ID": "O1"}, "unknown: it succeeded, but `booking` found no reference"),
        ("orders", {}, 'HTTP/2 409\n\n{"id": "O1", "state": "paid before"}', "`already_booked` is true"),
        ("orders", {}, "HTTP/2 422\n\n{}", "No booking is counted, since it failed"),
        ("refunds", {"id": "O1"}, {"whole": True}, 'It cancels the booking "O1".'),
        ("refunds", {"id": "O1", "names": ["A B"]}, {"whole": True}, '"O1", for 1 traveller. A booking'),
        ("refunds", {"id": "O1"}, {"whole": False}, "since `cancellation_when` is false"),
        ("refunds", {}, {"whole": True}, "since `cancellation` found no reference"),
        ("login/k", {}, {"access": "t0ken", "lasts": 1799}, "stands for the key for 1,799 s"),
        ("login/k", {}, {}, "No login is recorded, since `login` found no token"),
        ("soap", BOOK, '<RS><Order ID="O1"/></RS>', 'The booking "O1" is counted, on "VJ", unless'),
        ("soap", BOOK, "<RS><Errors/></RS>", "No booking is counted, since it failed"),
        ("soap", "<OtherRQ/>", None, "404 not_found: The request fits no operation"),
        ("soap", "<a><ShopRQ/><BookRQ/></a>", None, "fits more than one operation"),
        ("soap", "<!DOCTYPE a><a/>", None, "400 invalid_request: The XML body has a DTD"),
    ],
)
def test_it_says_what_is_counted_or_why_not(explain, path, body, response, said):
    assert said in explain(post(f"/acme/{path}", body, "Idempotency-Key: 0123456789abcdef"), response)


@pytest.mark.parametrize(
    ("body", "response", "said"),
    [
        ({"airlines": ["vj", "5J"]}, None, 'It names "5J", "VJ", and is judged on no other carrier.'),
        ({"airlines": "VJ,ZZ"}, None, 'It names "VJ", but an upstream might ignore that filter.'),
        ({"from": "sgn", "to": "HAN"}, None, 'Its market is "SGN-HAN".\n  It names no carrier, so it is'),
        ({}, None, "It has no market, so it is judged as reaching every carrier."),
        ({"airlines": ["5J"]}, OFFERS, 'has "VJ".\n  It counts one look on each of "5J", "VJ".'),
        ({}, OFFERS, 'Its search id is "s-1"'),
        ({}, {"offers": []}, "It counts no look, since it reached no carrier"),
        ({"airlines": ["VJ"]}, "HTTP/2 200\nX-L2B-Carriers: 5J\n\n{}", 'It counts one look on "5J".'),
        ({"airlines": ["VJ"]}, "HTTP/2 200\nX-L2B-Carriers:\n\n{}", "X-L2B-Carriers has no carrier"),
        ({"airlines": ["VJ"]}, "<html/>", 'that it was judged on.\n  It counts one look on "VJ".'),
        ({"airlines": ["VJ"]}, "HTTP/2 500", "It counts no look, since it failed."),
        ({"airlines": ["VJ"]}, "HTTP/2 504", 'only contracts count it: one look on "VJ".'),
        ({"poll": 1, "id": "s-1"}, None, 'never blocked.\n  Its search id is "s-1"'),
        ({"poll": 1}, OFFERS, 'one look on "VJ", but for those that its search has counted already.'),
        ({"poll": 1}, {"offers": OFFERS["offers"]}, "no look, since no `search_id` joins it"),
    ],
)
def test_it_says_what_a_search_or_a_poll_counts(explain, body, response, said):
    assert said in explain(post("/acme/flights", body), response)


def test_it_says_whether_a_search_would_be_reused(explain):
    def said(response=None, *headers, day="2027-05-01"):
        return explain(post("/acme/flights", {"day": day}, *headers), response)

    route, fares = Route.objects.filter(path="/acme/flights"), '{"offers": [{"airline": "VJ", "fare": 9}]}'
    assert "not reused, since `reuse` is off" in said()
    route.update(reuse="observe", price="offers[*].fare", departure="body.day")
    assert 'learned lifetime of at most 900 s.\n  Its departure date is "2027-05-01".' in said()
    assert '"01/05/2027", is ignored' in said(day="01/05/2027")
    assert "It asks for a live answer." in said(None, "Cache-Control: no-cache")
    assert "from being kept.\n  `price` finds 1 to compare" in said(fares)
    assert "may be unfinished.\n  `price` finds nothing though there are offers" in said(OFFERS)
    assert "cannot be kept: it sets a cookie" in said(f"HTTP/2 200\nSet-Cookie: a=b\n\n{fares}")
    route.update(reuse="on", price="offers[*].[cost]")
    assert all(each in said(fares) for each in ("Reuse is on", "`price` finds nothing though"))
    route.update(single_use=True)
    assert "is single use" in said(fares)


def test_a_search_that_finds_no_carrier_is_not_said_to_be_judged(explain):
    assert "The route finds no carrier." in explain(post("/acme/soap", "<ShopRQ/>"))


def test_it_shows_each_operation_on_a_shared_url(explain):
    said = explain(post("/acme/soap", BOOK))
    assert "It matches the route POST /acme/soap (Book)." in said
    assert "Operations on this URL\n  Shop: false\n      //ShopRQ\n  Book: true\n      //BookRQ\n" in said


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("POST /nowhere", ["No route matches POST /nowhere.", "404 not_found"]),
        ("GET /acme/price", ["has one for POST, but not for GET", "405 method_not_allowed: Use POST"]),
        ("POST /acme//Price/", ["this path is respelled", "The nearest route is POST /acme/price."]),
        ("POST https://acme.example/price", ["One would match with /acme before the path."]),
        ("GET /v1/usage", ["L2B serves /v1/usage itself"]),
    ],
)
def test_it_says_why_no_route_matches(explain, line, said):
    explained = explain(line)
    assert [each for each in [*said, "Nothing is counted"] if each not in explained] == []


def test_it_shows_refusals_that_come_before_the_upstream(explain):
    said = explain(post("/acme/refunds", {"id": "O1"}), {"whole": True})
    assert "400 idempotency_key_required" in said
    assert "would get" not in said
    assert "It cancels" not in said
    assert "413 request_too_large" in explain(post("/acme/price", {"a": "a" * 2**21}))


def test_it_says_whether_a_method_override_is_passed_on(explain):
    assert "for GET, is passed on" in explain(post("/acme/search", {}, "X-HTTP-Method-Override: GET"))
    assert "header is dropped" in explain(post("/acme/price", {}, "X-HTTP-Method-Override: GET"))


def test_it_agrees_with_a_live_call(api, explain):
    body = {"orderNo": "VJ-order"}
    said = explain(post("/pay.do", body), api.post("/pay.do", body).content)
    booking = Booking.objects.get()
    on = f'"{booking.carrier}"' if booking.carrier else "the carrier that L2B has for its order"
    assert f'The booking "{booking.reference}" is counted, on {on}' in said


def test_long_lists_and_values_are_shortened(explain):
    offers = [{"id": f"{number}{'x' * 500}", "airline": "VJ"} for number in range(1200)]
    said = explain(post("/acme/search", {}), {"offers": offers})
    assert 'x…", carrier: "VJ"} and 1,197 more' in said
    assert 'It teaches 1,200 tokens, of "VJ".' in said
    assert len(said) < 1500


def test_secrets_and_names_are_never_shown_even_by_another_expression(explain):
    said = explain(post("/acme/login/in-path?key=in-query", {"secret": "in-body"}), {"access": "in-reply"})
    assert "credential: found" in said
    assert "login: found" in said
    assert "would get POST /v2/login/(hidden), with its query." in said
    assert "in-" not in said

    said = explain(post("/acme/orders", {"names": [{"last": "NGUYEN"}]}), {"id": "O1-NGUYEN"})
    assert "travellers: 1 found" in said
    said += explain(post("/acme/price", {"offer": {"last": "NGUYEN"}}))
    assert 'token: an object with the fields "last"' in said
    assert "NGUYEN" not in said


def test_control_characters_are_escaped(explain):
    said = explain(post("/acme/price", {"offer": "\x1b[2J\n\u202e"}))
    assert r'token: "\x1b[2J\n\u202e"' in said
    assert r"not text/\x1b[2j" in explain(post("/acme/price", "a", "Content-Type: text/\x1b[2J"))


@pytest.mark.parametrize(
    "saved",
    [
        RAW.replace(b"\r\n", b"\n") + b"\n",
        RAW.replace(b"\r\n", b"\r"),
        RAW.replace(b" HTTP/1.1", b""),
        RAW.replace(b"POST /", b"post https://l2b.example:8443/"),
        RAW.replace(b"\r\n\r\n", b"\r\n \r\n\r\n"),
        codecs.BOM_UTF8 + RAW,
        RAW.decode().encode("utf-16"),
        codecs.BOM_UTF16_BE + RAW.decode().encode("utf-16-be"),
        b"\n### Price it\n// again\n\n" + RAW,
        with_header(RAW, b"# Accept: */*\r\n:authority: l2b.example\r\nX-Long: one\r\n two"),
        with_header(RAW, b"Content-Length: 3"),
        with_header(RAW, b"Content-Encoding: gzip\r\nTransfer-Encoding: chunked"),
        with_header(RAW, b"Content-Encoding: gzip").replace(PRICE, gzip.compress(PRICE, mtime=0)),
        with_header(RAW, b"Transfer-Encoding: chunked").replace(PRICE, in_chunks(PRICE)),
    ],
    ids=range(14),
)
def test_a_request_reads_the_same_however_it_was_saved(explain, saved):
    assert explain(saved, PRICED) == explain(RAW, PRICED)


ZIPPED = gzip.compress(PRICED, mtime=0)


@pytest.mark.parametrize(
    "saved",
    [
        OK + PRICED,
        b"HTTP/2 200 \r\n\r\n" + PRICED,
        b"HTTP/1.1 200 Connection established\r\n\r\nHTTP/1.1 100 Continue\r\n\r\n" + OK + PRICED,
        with_header(OK, b"Content-Encoding: br\r\nTransfer-Encoding: chunked") + PRICED,
        with_header(OK, b"Content-Encoding: gzip\r\nContent-Length: %d" % len(ZIPPED)) + ZIPPED + b"\n",
        with_header(OK, b"Content-Encoding: gzip\r\nTransfer-Encoding: chunked") + in_chunks(ZIPPED),
        ZIPPED,
        PRICED.decode().encode("utf-16"),
    ],
    ids=range(8),
)
def test_a_response_reads_the_same_however_it_was_saved(explain, saved):
    assert explain(RAW, saved) == explain(RAW, PRICED)


def test_a_bare_body_takes_the_rest_from_options(explain):
    assert explain(PRICE, PRICED, "--path", "/acme/price") == explain(RAW, PRICED)
    assert explain(b"offer=of-1&airline=VJ\n", PRICED, "--path", "/acme/price") == explain(RAW, PRICED)
    assert "(Book)" in explain(BOOK, None, "--path", "/acme/soap")
    assert "but not for PUT" in explain(PRICE, None, "--path", "/acme/price", "--method", "put")
    assert "415" in explain(BOOK, None, "--path", "/acme/soap", "--header", "Content-Type: image/png")
    assert "its status is 502" in explain(RAW, "Bad Gateway", "--status", "502")
    assert "its status is 502" in explain(RAW, None, "--status", "502")


@pytest.mark.parametrize(
    ("request_", "response", "cause"),
    [
        (PRICE, None, "request: Nothing says where it was sent"),
        (OK + PRICED, RAW, "request: This is a response"),
        (RAW, RAW, "response: This is a request"),
        (b"curl -H 'Authorization: s3cret' https://l2b.example", None, "neither a request line"),
        (b"POST {{host}}/acme/price", None, "Its path must start with /"),
        (b'POST /acme/price\nAccept: */*\n{"key":"s3cret"}', None, "Header line 2 is not"),
        (b"POST /acme/price\n" + b"A: b\n" * 101, None, "more than 100 headers"),
        (b"POST /acme/price\nA: " + b"b" * 40_000, None, "Its headers are over the limit"),
        (RAW + b" " * 5_000_000, None, "request: It is over the limit"),
        (RAW.decode().encode("utf-16-le"), None, "not text in UTF-8"),
        (RAW, b"", "neither a status line"),
        (RAW, b"HTTP/1.1 100 Continue\r\n\r\n", "no final response"),
        (RAW, b"HTTP/1.1 302 Found\r\n\r\n" + OK + PRICED, "several responses"),
        (RAW, OK + ZIPPED[:-9], "gzipped body is damaged"),
        (RAW, with_header(OK, b"Content-Encoding: br") + b"\x1b\x03\x00", "is not intact gzip"),
        (RAW, with_header(OK, b"Transfer-Encoding: chunked") + b"2\r\n" + PRICED, "sizes do not add up"),
    ],
    ids=range(16),
)
def test_an_unclear_message_is_refused_with_its_cause(explain, request_, response, cause):
    with pytest.raises(CommandError, match=cause) as refused:
        explain(request_, response)
    assert "s3cret" not in str(refused.value)


def test_a_wrong_file_or_option_is_named(explain, tmp_path):
    with pytest.raises(CommandError, match="absent: No such file"):
        l2b("explain", tmp_path / "absent")
    with pytest.raises(CommandError, match="Write each --header"):
        explain(RAW, None, "--header", "Accept")
    with pytest.raises(CommandError, match="--status must be"):
        explain(RAW, PRICED, "--status", "20")


def test_it_calls_nothing_and_stores_nothing(explain, admin_client, redis, upstream, caplog):
    calls = [
        ("POST /nowhere", ""),
        (post("/acme/price", {"airline": "YY"}), '{"status": 0, "airline": "ZZ"}'),
        (post("/acme/orders", {}), '{"ID": "O1"}'),
        (post("/acme/login/k", {}), '{"access": "t0ken"}'),
        (post("/pay.do", {"orderNo": "O1"}), '{"status": 0}'),
    ]
    caplog.set_level(logging.INFO)
    before = redis.info("stats")["total_commands_processed"]
    with CaptureQueriesContext(connection) as queries:
        for request, response in calls:
            explain(request, response or None)
            assert (
                "explanation" in admin_client.post(PAGE, {"request": request, "response": response}).context
            )
        for waiting in buffer.calls, unrecognised.unlisted_paths, unrecognised.unknown_carriers:
            waiting.flush()
        new_carriers.reported.flush()
    assert redis.info("stats")["total_commands_processed"] == before + 1
    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}
    assert not Carrier.objects.filter(code="ZZ").exists()
    assert not upstream.received
    assert "t0ken" not in caplog.text
    assert [record for record in caplog.records if record.levelno > logging.INFO] == []


def test_it_works_with_redis_down(explain, admin_client, private_servers):
    usual = explain(RAW, PRICED)
    with redis_paused(private_servers):
        assert explain(RAW, PRICED) == usual
        assert "It matches the route" in admin_client.post(PAGE, {"request": RAW.decode()}).text


def test_it_sees_a_route_as_soon_as_that_is_saved(explain):
    config_cache.poll()
    Route.objects.filter(path="/acme/price").update(action="GET_SEAT")
    assert "one GET_SEAT" in explain(RAW)


def test_a_host_without_the_gateway_is_told_so():
    result = Host().manage("l2b", "explain", "request.http")
    assert "l2b.gateway is not in INSTALLED_APPS" in result.stderr


def test_the_page_is_for_staff_who_may_view_routes(client, django_user_model):
    assert client.post(PAGE, {"request": RAW.decode()}).status_code == 302
    user = django_user_model.objects.create_user("viewer", is_staff=True)
    client.force_login(user)
    assert client.post(PAGE, {"request": RAW.decode()}).status_code == 403
    user.user_permissions.add(Permission.objects.get(codename="view_route"))
    response = client.post(PAGE, {"request": RAW.decode()})
    assert "It matches the route" in response.text
    assert "no-store" in response["Cache-Control"]
    assert PAGE in client.get("/admin/l2b_gateway/route/").text


def test_ops_open_the_page_from_a_route_and_explain_two_calls_and_a_mistake(page, live_url, admin_client):
    def submit(**texts):
        for name, text in texts.items():
            page.fill(f"#id_{name}", text)
        page.get_by_role("button", name="Explain").click()

    page.context.add_cookies(
        [{"name": "sessionid", "value": admin_client.session.session_key, "url": live_url}]
    )
    page.goto(f"{live_url}/admin/l2b_gateway/route/{Route.objects.get(path='/acme/price').pk}/change/")
    page.get_by_role("link", name="Explain a call").click()
    expect(page.locator("#id_request")).to_have_value("POST /acme/price\n\n")

    markup = "</textarea><img src=x onerror=alert(1)>"
    submit(request=post("/acme/price", {"offer": markup, "airline": "VJ"}))
    expect(page.locator("#explanation")).to_contain_text(markup)
    expect(page.locator("#content img")).to_have_count(0)

    submit(response=PRICED.decode())
    expect(page.locator("#explanation")).to_contain_text('It counts as one VERIFY on "5J".')

    submit(request=PRICE.decode())
    expect(page.locator(".errorlist")).to_contain_text("Nothing says where it was sent")
    expect(page.locator("#id_response")).to_have_value(PRICED.decode())
    expect(page.locator("#explanation")).to_have_count(0)
