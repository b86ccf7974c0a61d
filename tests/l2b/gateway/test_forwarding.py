import gzip

import pytest

from l2b.counting import unrecognised
from l2b.transfer.config import InvalidConfiguration
from tests.support.api import Api, configure
from tests.support.site import free_port
from tests.support.upstream import HANG_UP, Reply, Upstream

PLAIN_ROUTE = '[[route]]\nmethod = "POST"\npath = "/files/{name}"\nupstream = "supplier"'


def set_upstream(settings):
    configure(f'[[upstream]]\nname = "supplier"\n{settings}')


def test_bodies_query_and_status_pass_unchanged(api, upstream):
    configure(PLAIN_ROUTE)
    cookies = [("Set-Cookie", "a=1; Partitioned"), ("Set-Cookie", "b=2")]
    upstream.reply = Reply(
        b"\xff\x00", 418, [("Content-Type", "image/x"), ("X-L2B-State", "CONTROL"), *cookies]
    )
    response = api.http.post("/files/a%20b%3F?x=%2F&x=+", b"\x00\xfe", content_type="text/x")
    (received,) = upstream.received
    assert (received.path, received.body) == ("/files/a%20b%3F?x=%2F&x=+", b"\x00\xfe")
    assert received.headers["Content-Type"] == "text/x"
    assert (response.status_code, response.content, response["Content-Type"]) == (418, b"\xff\x00", "image/x")
    assert [value.decode() for name, value in response.raw_headers if name == b"set-cookie"] == [
        "a=1; Partitioned",
        "b=2",
    ]
    assert "x-l2b-state" not in response


@pytest.mark.parametrize(
    ("accepted", "offered"), [("", "identity"), ("br", "identity"), ("br, GZIP;q=0.5", "gzip"), ("*", "gzip")]
)
def test_the_upstream_is_offered_only_gzip_and_only_if_the_partner_takes_it(api, upstream, accepted, offered):
    response = api.post("/verify.do", {"routingIdentifier": "VJ-1"}, headers={"Accept-Encoding": accepted})
    assert (
        upstream.received[0].headers["Accept-Encoding"]
        == response.get("Content-Encoding", "identity")
        == offered
    )
    assert response["x-l2b-state"] == "NORMAL"


def test_a_partner_cannot_forge_what_the_upstream_trusts(api, upstream):
    set_upstream('live_headers = { X-Internal = "ours" }')
    forged = [
        "X-L2B-Client",
        "X-L2B-Environment",
        "X-Forwarded-For",
        "X-Request-Id",
        "X-Internal",
        "X-Real-IP",
    ]
    sent = dict.fromkeys([*forged, "x-atlas-client-id", "X-Hop", "X-Own"], "theirs") | {"Connection": "X-Hop"}
    response = api.post("/search.do", {}, headers=sent)
    headers = upstream.received[0].headers
    assert [headers.get_all(name) for name in forged] == [
        ["ACME"],
        ["live"],
        ["127.0.0.1"],
        [response["X-Request-Id"]],
        ["ours"],
        None,
    ]
    assert [name.lower() for name, value in headers.items() if value == "theirs"] == ["x-own"]
    assert "Authorization" not in headers


def test_forward_identity_passes_the_partners_credentials(api, upstream):
    set_upstream('identity = "forward"')
    api.search()
    assert upstream.received[0].headers["Authorization"] == f"Bearer {api.secret}"


def test_per_client_identity_sends_the_clients_own_headers_or_refuses(api, upstream):
    set_upstream('identity = "per_client"')
    assert (api.search().status_code, upstream.received) == (403, [])
    configure('[[client]]\ncode = "ACME"\nupstream_headers = { Authorization = "Token acme" }')
    api.search()
    assert upstream.received[0].headers.get_all("Authorization") == ["Token acme"]


def test_a_sandbox_key_never_reaches_the_live_url(api, upstream):
    sandbox = Api.for_client("ACME", "sandbox")
    sandbox.search()
    with Upstream() as test_inventory:
        set_upstream(f'sandbox_url = "{test_inventory.url}"')
        sandbox.pay()
    assert (upstream.received, test_inventory.calls("/pay.do")) == ([], 1)
    assert (sandbox.usage()["searches"]["bookings"], api.usage()["searches"]["bookings"]) == (1, 0)


@pytest.mark.parametrize(
    "path",
    [
        "/Verify.do",
        "/verify.do/",
        "/x/../verify.do",
        "/verify.do;a",
        "/files/..",
        "/files/a%2F..%2Fb",
        "/files/",
    ],
)
def test_a_respelled_path_is_not_forwarded(api, upstream, path):
    configure(PLAIN_ROUTE)
    response = api.post(path, {})
    assert (response.status_code, response.json()["code"], upstream.received) == (404, "not_found", [])


def test_ops_see_a_bounded_list_of_unlisted_paths_and_unknown_carriers(api):
    for number in range(150):
        api.post(f"/nothing/{number}", {})
        unrecognised.unlisted_paths.flush()
    api.offers(" zz")
    unrecognised.unknown_carriers.flush()
    assert (len(unrecognised.unlisted_paths.latest()), list(unrecognised.unknown_carriers.latest())) == (
        100,
        ["ZZ"],
    )


def test_the_wrong_method_is_405(api):
    response = api.http.get("/verify.do")
    assert (response.status_code, response.json()["code"], response["Allow"]) == (
        405,
        "method_not_allowed",
        "POST",
    )
    assert api.post("/v1/usage", {}).json()["code"] == "method_not_allowed"


@pytest.mark.parametrize(
    ("body", "content_type", "encoding", "status"),
    [
        (b"{", "application/json", "", 400),
        (b'data={"routingIdentifier":"VJ-1"}', "application/x-www-form-urlencoded", "", 415),
        (b"[" * 65 + b"]" * 65, "application/json", "", 400),
        (b" " * (2**21 + 1), "application/json", "", 413),
        (gzip.compress(b" " * (2**21 + 1)), "application/json", "gzip", 413),
        (b"{}", "application/json", "gzip", 400),
        (b"{}", "application/json", "br", 415),
    ],
    ids=["broken", "JSON in a form", "deep", "large", "large once unpacked", "not gzip", "other encoding"],
)
def test_a_body_that_the_route_cannot_read_is_refused(api, upstream, body, content_type, encoding, status):
    response = api.http.post(
        "/verify.do", body, content_type=content_type, headers={"Content-Encoding": encoding}
    )
    assert (response.status_code, response.json()["status"], upstream.received) == (status, 901, [])
    assert "RateLimit" in response


def test_a_header_that_is_not_ascii_passes(api, upstream):
    upstream.reply = Reply({"status": 0}, headers=[("X-Note", "café"), ("X-Kept", "a"), ("X-Kept", "b")])
    response = api.pay()
    assert (response.content, response["X-Kept"], response["X-Note"]) == (b'{"status": 0}', "a, b", "café")
    assert api.usage()["searches"]["bookings"] == 1


@pytest.mark.parametrize(
    ("asked", "passed"),
    [
        ("text/xml", "application/json"),
        ("text/xml, application/x+json", "application/x+json"),
        ("*/*", "*/*"),
        ("application/json; charset=UTF-8", "application/json; charset=UTF-8"),
        ("application/xml;v=json", "application/json"),
        ("application/json;q=0.1, */*", "application/json;q=0.1"),
        ("application/json;q=0, application/x-ndjson", "application/json"),
    ],
)
def test_a_route_that_reads_the_reply_asks_for_json(api, upstream, asked, passed):
    api.post("/search.do", {}, headers={"Accept": asked})
    assert upstream.received[0].headers["Accept"] == passed


def test_a_sandbox_key_never_carries_the_clients_live_credentials(api, upstream):
    set_upstream(f'identity = "per_client"\nsandbox_url = "{upstream.url}"')
    configure('[[client]]\ncode = "ACME"\nupstream_headers = { Authorization = "Token live" }')
    assert (Api.for_client("ACME", "sandbox").pay().status_code, upstream.received) == (403, [])


def test_a_sandbox_url_cannot_be_the_live_one_in_disguise(configured, upstream):
    with pytest.raises(InvalidConfiguration, match="sandbox_url: Sandbox keys would reach live"):
        set_upstream(f'sandbox_url = "{upstream.url}/"')


def test_an_expression_that_could_find_nothing_is_refused(configured):
    with pytest.raises(InvalidConfiguration, match=r"carrier: .* Did you mean body\.segments"):
        configure(PLAIN_ROUTE + '\ncarrier = "segments[0].carrier"')


def test_a_redirect_is_passed_back_not_followed(api, upstream):
    upstream.reply = Reply(status=307, headers=[("Location", "/elsewhere")])
    assert (api.search().status_code, len(upstream.received)) == (307, 1)


def test_a_refused_connection_is_502_and_safe_to_retry(api):
    set_upstream(f'live_url = "http://127.0.0.1:{free_port()}"')
    response = api.offers()
    assert (response.status_code, response.json()["status"], response["x-l2b-state"]) == (502, 9999, "NORMAL")
    assert "safe to retry" in response.json()["msg"]


def test_a_hang_up_is_502_and_is_not_retried(api, upstream):
    upstream.reply = HANG_UP
    assert "may have acted" in api.offers().json()["msg"]
    assert len(upstream.received) == 1


def test_a_slow_upstream_is_504(api, upstream):
    set_upstream("timeout_seconds = 0.05")
    upstream.reply = upstream.never_answer
    assert api.offers().json()["code"] == "upstream_timeout"


def test_an_oversized_response_is_502(api, upstream, settings):
    settings.L2B_MAX_RESPONSE_BYTES = 1000
    upstream.reply = Reply(b" " * 1001)
    assert "over the limit of 1000 bytes" in api.search().json()["msg"]
