"""Wildcards, operations that share a URL, and method overrides."""

import posixpath
from urllib.parse import unquote

import pytest
from django.utils.html import escape
from hypothesis import given, settings
from hypothesis import strategies as st

from l2b.counting import unrecognised
from l2b.gateway.models import Route, Upstream
from l2b.gateway.routing import RouteTable
from l2b.transfer.config import InvalidConfiguration
from tests.support.api import add_routes, configure, set_limits
from tests.support.upstream import Reply

FORM = "application/x-www-form-urlencoded"


def table_of(*routes):
    upstream = Upstream(pk=1, name="a", live_url="http://127.0.0.1", identity="header")
    return RouteTable(
        Route(method=method, path=path, upstream=upstream) for method, path in map(str.split, routes)
    )


TABLE = table_of(
    "* /*",
    "GET /air/*",
    "* /air/orders/*",
    "POST /air/search",
    "GET /air/{kind}/{id}",
    "GET /air/offers/best",
    "* /any",
)


@pytest.mark.parametrize(
    ("call", "route"),
    [
        ("POST /air/search", "/air/search"),
        ("POST /air/%73earch", "/air/search"),
        ("GET /air/search", None),
        ("GET /air/offers/best", "/air/offers/best"),
        ("GET /air/offers/a%2Fb", "/air/{kind}/{id}"),
        ("GET /air/offers/BEST", None),
        ("GET /air/orders/1", "/air/{kind}/{id}"),
        ("PUT /air/orders/1/seats", "/air/orders/*"),
        ("PUT /air/orders", "/air/orders/*"),
        ("PUT /air/ORDERS/1/seats", None),
        ("GET /air/a", "/air/*"),
        ("PUT /air/a", "/*"),
        ("PUT /else//where/", "/*"),
        ("DELETE /any", "/any"),
        ("TRACE /any", None),
    ],
)
def test_the_most_specific_route_wins(call, route):
    assert getattr(TABLE.find(*call.split()), "route", None) == route


RESPELLED = """
/search.do.json-x /search.do.json.json /search.do%3Fa /search.do%23
/SEARCH.do /search.do/ //search.do /./search.do /x/../search.do /x/%2e%2e/search.do /search.do;x
/;x/search.do /search.do%3Bx /%2Fsearch.do /search%252edo /search.do. /search.do%20 /search.do.json
/%C5%BFearch.do /x%5C..%5Csearch.do /x/..;/search.do /x/%252e%252e/search.do
"""


@pytest.mark.parametrize("path", RESPELLED.split())
def test_a_path_with_routes_of_its_own_never_falls_to_a_wildcard(api, upstream, path):
    add_routes({"method": "*", "path": "/*"})
    assert (api.http.generic("POST", f"http://testserver{path}").status_code, upstream.received) == (404, [])


PIECES = "/ / / air AIR search Search %73earch offers best . .. %2e %2F %252F ; ;x %3B %5C %00 %20 % \xff *"


@settings(max_examples=3000)
@given(
    st.lists(st.sampled_from(PIECES.split()), max_size=8).map("".join),
    st.sampled_from(["/", "/air/", "/air/search"]),
)
def test_no_path_that_a_lax_server_takes_for_a_search_gets_another_route(rest, start):
    match = TABLE.find("POST", path := start + rest)
    for decoded in (unquote(path), unquote(unquote(path))):
        segments = (segment.partition(";")[0] for segment in decoded.replace("\\", "/").split("/"))
        if posixpath.normpath("/" + "/".join(filter(None, segments))).lower() == "/air/search":
            assert match is None or match.route == "/air/search"


def test_a_wildcard_forwards_any_method_and_leaves_our_own_pages(api, upstream):
    add_routes({"method": "*", "path": "/*"})
    upstream.reply = Reply()
    assert api.http.patch("/a/b%2Fc?d").status_code == 200
    assert (api.usage()["client"], api.http.get("/").status_code) == ("ACME", 302)
    assert [each[:2] for each in upstream.received] == [("PATCH", "/a/b%2Fc?d")]


def test_an_unlisted_path_leaves_the_list_once_it_has_a_route(api, admin_client):
    api.post("/new/1", {})
    unrecognised.unlisted_paths.flush()
    pages = ("/admin/", "/admin/l2b_gateway/route/")
    assert all("POST /new/1" in admin_client.get(page).text for page in pages)
    add_routes({"path": "/new/{id}"})
    assert not any("POST /new/1" in admin_client.get(page).text for page in pages)


class TestOneUrl:
    @pytest.fixture(autouse=True)
    def operations(self, api, upstream):
        upstream.reply = Reply()
        add_routes(
            {"path": "/rpc", "when": "body.op == 'search' || headers.\"X-Op\" == 'search'", "search": True},
            {
                "path": "/rpc",
                "when": "body.op == 'price'",
                "action": "price_check",
                "carrier": "body.airline",
            },
            {"path": "/rpc"},
        )

    @pytest.mark.parametrize(
        ("body", "content_type", "headers", "searches"),
        [
            ({"op": "search"}, "application/json", {}, 1),
            ("op=search", FORM, {}, 1),
            ({}, "application/json", {"X-OP": "search"}, 1),
            ({"op": "other"}, "application/json", {}, 0),
        ],
    )
    def test_the_body_a_form_or_a_header_chooses(self, api, body, content_type, headers, searches):
        assert api.http.post("/rpc", body, content_type=content_type, headers=headers).status_code == 200
        assert api.usage()["searches"]["used"] == searches

    def test_an_action_may_have_any_name(self, api, clock):
        api.http.post("/rpc", "op=price&airline=vj", content_type=FORM)
        clock.evaluate()
        assert api.dimension("VJ", "PRICE_CHECK")["requests"] == 1

    @pytest.mark.parametrize(
        ("path", "body", "content_type", "headers"),
        [
            ("/rpc", {"op": "price"}, "application/json", {"X-Op": "search"}),
            ("/rpc", {"OP": "search"}, "application/json", {}),
            ("/rpc?op=search", {}, "application/json", {}),
            ("/rpc", "op=search&op=other", FORM, {}),
            ("/rpc", "{", "application/json", {}),
        ],
    )
    def test_one_that_could_be_taken_for_two_is_refused_and_spends(
        self, api, upstream, path, body, content_type, headers
    ):
        assert api.http.post(path, body, content_type=content_type, headers=headers).status_code == 400
        assert (upstream.received, api.usage()["quota"]["used"]) == ([], 1)

    def test_the_upstream_sees_a_header_as_the_gate_did(self, api, upstream):
        api.http.post("/rpc", {}, content_type="application/json", headers={"X.Op": "search"})
        api.http.post(
            "/rpc", {}, content_type="application/json", headers={"X-Op": "a", "Connection": "x-op"}
        )
        first, second = (each.headers for each in upstream.received)
        assert (first["X.Op"], second["X-Op"]) == (None, "a")

    def test_a_spent_bucket_refuses_it(self, api):
        set_limits(rate_per_second=0.001, burst=1)
        assert [api.post("/rpc", {"op": "search"}).status_code for _ in range(2)] == [200, 429]

    @pytest.mark.parametrize(
        ("route", "problem"),
        [
            ('path = "/rpc", when = "body.a", upstream = "other"', "The upstream supplier has a route there"),
            ('path = "/rpc", when = "//a", format = "xml", upstream = "supplier"', "need one format"),
            ('path = "/*/a", upstream = "supplier"', "Only the last segment may be"),
        ],
    )
    def test_routes_that_clash_are_refused(self, route, problem):
        other = '{ name = "other", live_url = "http://127.0.0.1", identity = "header" }'
        with pytest.raises(InvalidConfiguration, match=problem):
            configure(f'upstream = [{other}]\nroute = [{{ method = "POST", {route} }}]')

    @pytest.mark.parametrize(
        ("values", "problem"),
        [
            ({"when": "//a", "format": "xml"}, "need one format"),
            ({"when": "body.op == 'price'"}, "this method, path and `when` already"),
            ({"when": "//a[", "format": "xml"}, "Position 5, at its end"),
            ({"path": "/login", "login": "token"}, 'needs identity = "forward"'),
        ],
    )
    def test_the_admin_refuses_them_too(self, admin_client, values, problem):
        form = {"method": "POST", "path": "/rpc", "upstream": Upstream.objects.get().pk, "format": "json"}
        form |= {"idempotency": "off", "token_seconds": 1, "degraded_seconds": 1, "rejected_http_status": 429}
        form |= {"reuse": "off", "reuse_seconds": 1, "stale_percent": 2}
        assert escape(problem) in admin_client.post("/admin/l2b_gateway/route/add/", form | values).text


@pytest.mark.parametrize(
    ("path", "asked", "passed"),
    [
        ("/a", "GET", "GET"),
        ("/a", "PUT", None),
        ("/a", "DELETE", None),
        ("/b", "GET", None),
        ("/c", "GET", None),
    ],
)
def test_a_method_override_passes_where_it_is_listed_and_counts_alike(api, upstream, path, asked, passed):
    upstream.reply = Reply()
    add_routes(
        {"path": "/a", "search": True, "method_overrides": ["GET", "DELETE"]},
        {"path": "/a", "search": True, "method": "GET"},
        {"path": "/a", "cancellation": "query.id", "method": "DELETE"},
        {"path": "/b", "method_overrides": ["GET"]},
        {"path": "/b", "search": True, "method": "GET"},
        {"path": "/c"},
    )
    api.post(path, {}, headers={"X-HTTP-Method-Override": asked})
    assert upstream.received[0].headers["X-HTTP-Method-Override"] == passed
