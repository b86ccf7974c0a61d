"""/v1/schema on a site with routes and views of its own."""

import re

import pytest
import schemathesis
from django.db import connection
from django.http import JsonResponse
from django.urls import include, path
from django.views import View

from l2b import protect
from l2b.gateway.models import Route
from l2b.gateway.routing import routes
from ratelimits.core import config_cache, database_health
from tests.l2b.sandbox.conftest import CLIENTS
from tests.support.api import Api, configure
from tests.support.schema import add_routes, apply_presets, response_of

URL = "http://127.0.0.1:9"
AWKWARD = [
    {"method": "*", "path": "/files/*"},
    {"method": "GET", "path": "/files/*", "scope": "shop"},
    {"method": "GET", "path": "/files/{rest}"},
    {"method": "DELETE", "path": "/files/{name}"},
    {"method": "PUT", "path": "/files/{rest}/*"},
    {"path": "/a-b"},
    {"path": "/a/b"},
    {"path": "/a/b/"},
    {"method": "*", "path": "/rpc", "when": "body.op == 'a'", "idempotency": "required"},
    {"method": "*", "path": "/rpc", "action": "QUOTE", "rejected_http_status": 200},
]


@protect(scope="shop", action="QUOTE", sandbox=True)
def quote(request, number):
    """An internal remark."""
    return JsonResponse({})


class Orders(View):
    def get(self, request): ...

    @protect(scope="book", idempotency="required")
    def post(self, request): ...


urlpatterns = [
    path(
        "api/",
        include([path("quotes/<int:number>", quote, name="get-quote"), path("orders", Orders.as_view())]),
    ),
    path("", include("l2b.schema.urls")),
]


@pytest.fixture
def read(client):
    return lambda: client.get("/v1/schema").json()


def entries(document):
    return [entry for item in document["paths"].values() for entry in item.values()]


def test_every_preset_and_awkward_route_makes_a_valid_document(read):
    apply_presets(URL)
    add_routes(*AWKWARD)
    document = read()
    schemathesis.openapi.from_dict(document).validate()
    ids = [entry["operationId"] for entry in entries(document)]
    shapes = [re.sub(r"\{\w+}", "{}", template) for template in document["paths"]]
    assert (len(ids), len(shapes)) == (len(set(ids)), len(set(shapes)))
    for template, item in document["paths"].items():
        for entry in item.values():
            declared = [each["name"] for each in entry["parameters"] if each["in"] == "path"]
            assert declared == re.findall(r"\{(\w+)}", template)
    listed = {
        (each["x-l2b-route"]["method"], each["x-l2b-route"]["path"])
        for entry in entries(document)
        for each in entry.get("x-l2b-operations", [entry])
    }
    assert listed >= set(Route.objects.values_list("method", "path"))


def test_an_id_outlasts_other_routes_and_a_new_summary(read):
    add_routes({"path": "/a/b"})
    before = read()["paths"]["/a/b"]["post"]["operationId"]
    add_routes({"path": "/a-b"}, {"path": "/a/b", "summary": "New"})
    assert read()["paths"]["/a/b"]["post"]["operationId"] == before


def test_any_method_leaves_a_method_its_own_route(read):
    add_routes(*AWKWARD[:2])
    item = read()["paths"]["/files/{rest}"]
    assert [method for method in item if item[method]["x-l2b-route"]["scope"]] == ["get"]
    assert len(item) == 7


def test_each_operation_of_a_shared_url_says_what_it_spends(read):
    apply_presets(URL)
    entry = read()["paths"]["/acme/{rest}"]["post"]
    told = {each["summary"]: each["description"] for each in entry["x-l2b-operations"]}
    assert "Spends search allowance." in told["AirShopping"]
    assert "Spends no quota" in told["OrderCreate"]
    assert "`GET_SEAT`" in told["SeatAvailability"]
    assert "text/xml" in entry["requestBody"]["content"]


def test_a_search_spends_allowance_whatever_its_method_and_a_poll_does_not(read):
    apply_presets(URL)
    paths = read()["paths"]
    assert "allowance" in paths["/v2/shopping/flight-offers"]["get"]["description"]
    assert "allowance" not in paths["/air/offer_requests/{id}"]["get"]["description"]


@pytest.mark.parametrize(
    ("method", "url", "has_ratio", "may_be_blocked"),
    [
        ("post", "/v1/flights/search", True, True),
        ("get", "/v1/flights/search/{searchId}", True, False),
        ("post", "/v1/hotels/search", False, False),
        ("get", "/v1/hotels/search/{searchId}", False, False),
    ],
)
def test_only_a_flight_search_is_said_to_be_blocked(read, method, url, has_ratio, may_be_blocked):
    document = read()
    entry = document["paths"][url][method]
    answer, refusal = (response_of(document, entry, status) for status in (200, 429))
    assert ("x-l2b-state" in answer["headers"]) == ("one look" in entry["description"]) == has_ratio
    assert ("907" in refusal["description"]) == may_be_blocked
    for response in (answer, refusal):
        assert ({"x-l2b-carrier", "x-l2b-reason"} <= response["headers"].keys()) == may_be_blocked


@pytest.mark.parametrize("template", ["", '{"oops": "{{ message }}"}', "<Oops>{{ message }}</Oops>"])
@pytest.mark.parametrize("url", ["/ping", "/v1/hotels/search"])
def test_a_refusal_is_promised_the_usual_body_only_where_it_has_it(read, template, url):
    add_routes({"path": url}, error_template=template)
    document, refusal = read(), Api("wrong").post(url, {})
    content = response_of(document, document["paths"][url]["post"], refusal.status_code)["content"]
    promised = content[refusal["Content-Type"].partition(";")[0]]
    assert ("schemas/Error" in str(promised)) == (b'"msg"' in refusal.content) == (not template)


def test_a_route_of_the_test_supplier_keeps_its_bodies_and_has_its_own_settings(read):
    before = read()["paths"]["/verify.do"]["post"]
    add_routes({"path": "/verify.do", "scope": "gold", "action": "CHECK", "idempotency": "required"})
    after = read()["paths"]["/verify.do"]["post"]
    assert (after["operationId"], after["requestBody"]) == (before["operationId"], before["requestBody"])
    assert "Sandbox only" in before["description"]
    assert all(each in after["description"] for each in ("`gold`", "`CHECK`", "Needs an `Idempotency-Key`"))


@pytest.mark.parametrize(
    ("route", "url", "has_sandbox_url", "works"),
    [
        ("/ping", "/ping", False, False),
        ("/ping", "/ping", True, True),
        ("/search.do", "/search.do", False, True),
        ("/acme/search.do", "/acme/search.do", False, True),
        ("/acme/*", "/acme/search.do", False, True),
        ("/else/search.do", "/else/search.do", False, False),
    ],
)
def test_it_says_truly_whether_a_sandbox_key_works(read, upstream, route, url, has_sandbox_url, works):
    configure(CLIENTS)
    add_routes({"path": route}, strip_prefix="/acme", sandbox_url=upstream.url if has_sandbox_url else "")
    assert (Api.for_client("ACME", "sandbox").post(url, {}).status_code != 503) == works
    assert read()["paths"][url]["post"]["x-l2b-route"]["environments"] == ("both" if works else "live")


def test_an_endpoint_of_the_test_supplier_that_a_route_hides_is_not_listed(read):
    add_routes({"path": "/*", "format": "xml"})
    assert "/search.do" not in read()["paths"]


def test_it_holds_nothing_of_an_upstream_and_no_expression(client):
    add_routes(
        {"path": "/rpc", "when": "body.hush_when", "credential": "headers.hush_key", "success": "hush_ok"},
        {"path": "/rpc", "search": "body.hush_search", "ignore_fields": ["hush_field"]},
        name="hush-name",
        live_url="http://127.0.0.1:9/hush-live",
        sandbox_url="http://127.0.0.1:9/hush-sandbox",
        live_headers={"X-Hush": "hush-value"},
        error_template='{"hush": "{% find "body.hush_echo" %}"}',
    )
    text = client.get("/v1/schema").text
    assert '"/rpc"' in text
    assert "hush" not in text.lower()


def test_it_is_built_once_for_each_change_of_routes(client, django_assert_num_queries, monkeypatch):
    add_routes({"path": "/ping"})
    assert '"/ping"' in (first := client.get("/v1/schema").text)
    with monkeypatch.context() as patch, django_assert_num_queries(0):
        patch.delattr("l2b.schema.paths.laid_out")
        assert client.get("/v1/schema").text == first
    Route.objects.all().delete()
    config_cache.poll()
    assert '"/ping"' not in client.get("/v1/schema").text


def test_without_postgresql_it_has_the_last_routes_or_asks_for_a_retry(client, monkeypatch):
    add_routes({"path": "/ping"})
    monkeypatch.setattr(database_health, "_is_failing", True)
    monkeypatch.setattr(connection, "ensure_connection", lambda: pytest.fail("It asked PostgreSQL."))
    assert '"/ping"' in client.get("/v1/schema").text
    monkeypatch.delitem(vars(routes), "current")
    response = client.get("/v1/schema")
    monkeypatch.undo()
    assert (response.status_code, response.has_header("Retry-After")) == (503, True)


@pytest.mark.urls(__name__)
def test_a_host_project_with_neither_app_gets_its_marked_views(read, settings):
    settings.INSTALLED_APPS = [
        app for app in settings.INSTALLED_APPS if app not in ("l2b.gateway", "l2b.sandbox")
    ]
    document = read()
    schemathesis.openapi.from_dict(document).validate()
    assert list(document["paths"]) == ["/api/quotes/{number}", "/api/orders"]
    assert list(document["paths"]["/api/orders"]) == ["post"]
    entry = document["paths"]["/api/quotes/{number}"]["get"]
    assert (entry["summary"], entry["x-l2b-route"]["environments"]) == ("Get quote", "both")
    assert "internal remark" not in str(document)
