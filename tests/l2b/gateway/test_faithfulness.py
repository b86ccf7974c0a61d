"""What L2B has no reason to touch passes byte for byte."""

import json
import string
import threading

import pytest
from django.test import Client
from hypothesis import given, settings
from hypothesis import strategies as st

from l2b.gateway import headers as rules
from tests.support.api import Api, configure, l2b, set_limits
from tests.support.signing import signature_headers
from tests.support.wire import Message, ask, connect, read_head

OK = b"HTTP/1.1 200 OK"
ADDED_FOR_THE_UPSTREAM = {
    *(b"host", b"content-length", b"accept-encoding", b"x-forwarded-for"),
    *(b"x-l2b-client", b"x-l2b-environment", b"x-request-id"),
}
ADDED_FOR_THE_PARTNER = {
    *(b"content-length", b"transfer-encoding", b"date", b"server"),
    *(b"ratelimit", b"ratelimit-policy", b"x-request-id"),
}
TOUCHED = rules.NOT_THE_PARTNERS | rules.CREDENTIALS | rules.READ_BY_THE_GATE | ADDED_FOR_THE_PARTNER


def joined(pieces, **sizes):
    return st.lists(st.sampled_from(pieces), **sizes).map("".join).map(str.encode)


ESCAPES = ["%2F", "%2f", "%3D", "%25", "%20", "%2D", "%7e", "%C3%a9", "%FF", "%3F", "%23"]
segments = joined([*"aZ9-._~:@!$&'()*+,=", *ESCAPES], max_size=8).map(
    lambda middle: middle.replace(b".", b"a.a") + b"x"
)
queries = joined([*"aZ9-._~:@!$&'()*+,=/?;[]{}|^%", *ESCAPES, "%00"], max_size=12)
names = joined([*string.ascii_letters, *"019-_.!~"], min_size=1, max_size=6).filter(
    lambda name: rules.PUNCTUATION.sub(b"-", name.lower()) not in TOUCHED
)
values = st.lists(st.sampled_from([9, *range(32, 127), *range(128, 256)]), max_size=20).map(
    lambda numbers: bytes(numbers).strip(b" \t")
)
header_lists = st.lists(
    st.tuples(names | st.sampled_from([b"Cookie", b"Set-Cookie", b"agency_code"]), values)
)
bodies = st.binary() | st.integers(0, 300_000).map(lambda size: bytes(range(256)) * (size // 256))
chunk_sizes = st.sampled_from([0, 0, 4096, 70_000])


def by_name(headers, but=()):
    """ASGI gives names in lower case, and only the order among those of one name means anything."""
    return sorted(
        ((name.lower(), value) for name, value in headers if name.lower() not in but),
        key=lambda pair: pair[0],
    )


def test_any_target_headers_and_bodies_pass_both_ways(raw, site):
    key = [(b"Host", b"l2b"), (b"Authorization", f"Bearer {Api.for_client('ACME').secret}".encode())]
    site.start("--workers", "1")

    @settings(max_examples=300)
    @given(
        st.sampled_from([b"GET", b"POST", b"PUT", b"PATCH", b"DELETE"]),
        st.tuples(segments, queries).map(lambda parts: b"/things/" + b"?".join(filter(None, parts))),
        st.tuples(header_lists, bodies, chunk_sizes),
        st.tuples(header_lists, bodies, chunk_sizes),
        st.sampled_from([200, 201, 302, 404, 418, 503]),
    )
    def passes(method, target, request, response, status):
        sent = Message(b"%b %b HTTP/1.1" % (method, target), key + request[0], request[1])
        raw.reply = Message(b"HTTP/1.1 %d Any" % status, *response[:2]).encode(response[2])
        raw.received.clear()
        answer = ask(site.port, sent.encode(request[2]))
        (received,) = raw.received
        assert (received.start, received.body) == (b"%b /base%b HTTP/1.1" % (method, target), sent.body)
        assert by_name(received.headers, ADDED_FOR_THE_UPSTREAM) == by_name(request[0])
        assert (answer.status, answer.body) == (status, response[1])
        assert by_name(answer.headers, ADDED_FOR_THE_PARTNER) == by_name(response[0])

    passes()


def test_what_depends_on_the_raw_request(raw, site):
    bearer = (b"Authorization", f"Bearer {Api.for_client('ACME').secret}".encode())
    signing = l2b("key", "ACME", "--env", "live", "--signing").strip()
    sandbox = (b"Authorization", f"Bearer {Api.for_client('ACME', 'sandbox').secret}".encode())
    set_limits(environment="sandbox", allowed_ips=["203.0.113.7"])
    site.start("--workers", "1", L2B_TRUSTED_PROXIES="127.0.0.1")

    def get(target, *headers):
        return ask(
            site.port, Message(f"GET {target} HTTP/1.1".encode(), [(b"Host", b"l2b"), *headers]).encode()
        )

    def signed(target, as_if):
        pairs = signature_headers(signing, "GET", as_if).items()
        return get(target, *((name.encode(), value.encode()) for name, value in pairs)).status

    targets = ["/things/a%2Db", "/things/%C3%a9", "/things/a%2Fb?c=%2f", "/v1/us%61ge"]
    assert [signed(target, target) for target in targets] == [200] * 4
    assert signed("/things/a%2Fb", "/things/a/b") == 401

    forged = [b"X_L2B_Client", b"x.l2b.client", b"X_Forwarded_For", b"X_Atlas_Client_Secret", b"Content_Type"]
    get("/things/1", bearer, *((name, b"forged") for name in [*forged, b"agency_code"]))
    assert [name for name, value in raw.received[-1].headers if value == b"forged"] == [b"agency_code"]

    through_a_proxy = (b"X-Forwarded-For", b"198.51.100.9"), (b"X_Forwarded_For", b"203.0.113.7")
    assert [get(path, sandbox, *through_a_proxy).status for path in ("/things/1", "/v1/usage")] == [403, 403]

    # A cut-off upload is not forwarded.
    before = len(raw.received)
    whole = Message(b"POST /things/cut HTTP/1.1", [(b"Host", b"l2b"), bearer], b"{}").encode(chunk_size=2)
    with connect(site.port, whole.removesuffix(b"0\r\n\r\n")) as connection:
        connection.shutdown(1)
        connection.recv(9999)
    assert (ask(site.port, whole).status, len(raw.received)) == (200, before + 1)

    # A reply that L2B does not read is streamed, and one that is cut off does not look whole.
    may_go_on = threading.Event()
    raw.reply = lambda upstream, _: (
        upstream.sendall(OK + b"\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nfirst\r\n"),
        may_go_on.wait(30),
    )
    with connect(site.port, whole) as connection, connection.makefile("rb") as file:
        assert (read_head(file).status, file.readline(), file.readline()) == (200, b"5\r\n", b"first\r\n")
        may_go_on.set()
        assert file.read() == b""


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "/v1/bookings/ab%2Fcd%3D", 200),
        ("POST", "/v1/bookings/ab%2Fcd/pay", 200),
        ("POST", "/v1/bookings/Z9%2Fpay", 404),
        ("GET", "/v1/bookings/Z9%2fpay", 404),
        ("GET", "/v1/bookings/Z9%2F%2FPAY;a%2F", 404),
        ("GET", "/v1/bookings/..%2Fflights", 404),
        ("GET", "/v1/bookings/a%2F%2E%2E%2Fb", 404),
        ("POST", "/v1%2Fflights/search", 404),
    ],
)
@pytest.mark.parametrize("environment", ["live", "sandbox"])
def test_an_escaped_slash_stays_in_its_segment_and_hides_no_other_route(
    presets, upstream, method, path, status, environment
):
    response = Api.for_client("ACME", environment).http.generic(
        method, path, headers={"Idempotency-Key": "1"}
    )
    forwarded = [received.path for received in upstream.received]
    if environment == "live":
        assert (response.status_code, forwarded) == (status, [path] * (status == 200))
    else:
        assert (response.json()["code"], forwarded) == (
            "not_found" if status == 404 else "booking_not_found",
            [],
        )


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("{url}/base/orders/1?a=%2F", "https://api.example.com/orders/1?a=%2F"),
        ("{url}/elsewhere", "https://api.example.com/elsewhere"),
        ("{url}/basement", "https://api.example.com/basement"),
        ("/base/orders/1", "/orders/1"),
        ("orders/1", "orders/1"),
        ("{url}0/orders/1", "{url}0/orders/1"),
        ("https://bank.example/3ds?back={url}", "https://bank.example/3ds?back={url}"),
    ],
)
def test_a_location_that_names_the_upstream_names_l2b(api, raw, settings, location, expected):
    settings.L2B_PUBLIC_URL = "https://api.example.com"
    raw.reply = Message(b"HTTP/1.1 303 See", [(b"Location", location.format(url=raw.url).encode())]).encode()
    assert api.http.get("/things/1")["Location"] == expected.format(url=raw.url)


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (b'HTTP/1.0 200 OK\r\n\r\n{"status":0}', 200),
        (
            b"HTTP/1.1 103 Early\r\nLink: <a>\r\n\r\n" + OK + b'\r\nContent-Length: 12\r\n\r\n{"status":0}',
            200,
        ),
        (OK + b'\r\nTransfer-Encoding: chunked\r\n\r\nc\r\n{"status":0}\r\n0\r\nLink: <a>\r\n\r\n', 200),
        (OK + b'\r\nContent-Length: 13\r\n\r\n{"status":0}', 502),
        (OK + b'\r\nTransfer-Encoding: chunked\r\n\r\nc\r\n{"status":0}\r\n', 502),
        (OK + b"\r\nLink: " + b"a" * 600_000, 502),
        (b"SSH-2.0\r\n", 502),
    ],
    ids=["to the close", "interim", "trailer", "short", "no last chunk", "endless header", "not HTTP"],
)
def test_a_reply_is_taken_only_if_it_is_whole(api, raw, reply, status):
    raw.reply = lambda upstream, _: (upstream.sendall(reply), True)
    response = api.search()
    assert (response.status_code, json.loads(response.content)["status"], "Link" in response) == (
        status,
        9999 * (status != 200),
        False,
    )


@pytest.mark.parametrize(
    "reply",
    [
        b'HTTP/1.1 200 OK\nContent-Length: 12\n\n{"status":0}',
        OK + b'\r\nContent-Length: 9\r\nTransfer-Encoding: chunked\r\n\r\nc\r\n{"status":0}\r\n0\r\n\r\n',
        OK + b'\r\nTransfer-Encoding: identity\r\n\r\n{"status":0}',
    ],
    ids=["bare line feeds", "two framings", "identity"],
)
def test_a_payment_is_booked_though_its_reply_is_not_quite_http(api, raw, reply):
    raw.reply = lambda upstream, _: (upstream.sendall(reply), True)
    assert (api.pay().content, api.account.bookings.count()) == (b'{"status":0}', 1)


def test_a_second_reply_to_one_request_never_answers_the_next(api, raw):
    raw.reply = Message(OK, [], b"mine").encode() + Message(OK, [], b"stray").encode()
    assert [api.http.get("/things/1").content for _ in range(3)] == [b"mine"] * 3


def test_a_head_keeps_its_length(api, raw):
    raw.reply = OK + b"\r\nContent-Length: 99999999999\r\n\r\n"
    assert api.http.head("/things/1")["Content-Length"] == "99999999999"


def test_a_configured_header_replaces_the_partners_in_any_spelling(api, raw):
    configure('[[upstream]]\nname = "supplier"\nlive_headers = { Agency_Id = "ours", Host = "api.internal" }')
    api.http.get("/things/1", headers={"Agency-Id": "theirs"})
    assert [raw.received[0].values(name) for name in (b"agency_id", b"agency-id", b"host")] == [
        [b"ours"],
        [],
        [b"api.internal"],
    ]


def test_under_wsgi_a_route_says_that_it_needs_asgi(api, upstream):
    response = Client(headers={"Authorization": f"Bearer {api.secret}"}).post("/pay.do")
    assert (response.status_code, "l2b.site.asgi" in response.json()["msg"], upstream.received) == (
        503,
        True,
        [],
    )
