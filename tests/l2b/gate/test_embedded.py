"""Marked views of every kind, in this process. This module is also their URLconf."""

import asyncio
import base64
import gzip
import json
import uuid

import pytest
from asgiref.sync import async_to_sync
from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.db import connection, transaction
from django.http import Http404, HttpResponse, JsonResponse, StreamingHttpResponse
from django.test import AsyncClient, Client, RequestFactory
from django.urls import include, path
from django.utils import translation
from django.utils.decorators import method_decorator
from django.views import View
from rest_framework.authentication import BasicAuthentication
from rest_framework.decorators import api_view
from rest_framework.permissions import IsAdminUser, IsAuthenticated
from rest_framework.response import Response
from rest_framework.views import APIView
from rest_framework.viewsets import ViewSet

from l2b import CallerAuthentication, Error, NotSent, Refusal, cancel_booking, protect, record_booking
from l2b.gate.middleware import GateMiddleware
from l2b.models import Booking
from ratelimits.core import config_cache
from ratelimits.models import Account
from tests.support.api import Api, add_routes, set_limits, set_rule, statuses

pytestmark = pytest.mark.urls(__name__)

KEY = {"Idempotency-Key": "key-1"}
ran = []


@pytest.fixture(autouse=True)
def _nothing_has_run():
    ran.clear()


def who(request):
    ran.append(request.method)
    return JsonResponse({"client": request.l2b.client, "environment": request.l2b.environment})


@protect()
async def asynchronous(request):
    return who(request)


class Attribute(APIView):
    l2b_endpoint = protect()

    def post(self, request):
        return who(request)


@protect()
class Plain(View):
    def post(self, request):
        return who(request)


class Methods(APIView):
    @protect()
    def get(self, request):
        return who(request)

    post = get

    def put(self, request):
        return Response("unmarked")


@protect()
class OnlyDispatches(View):
    def dispatch(self, request):
        return who(request)


class Creates(ViewSet):
    def create(self, request):
        return who(request)


@method_decorator(protect(), name="create")
class Inherits(Creates):
    pass


MARKED = {
    "function": protect()(who),
    "async": asynchronous,
    "above": protect()(api_view(["POST"])(who)),
    "below": api_view(["POST"])(protect()(who)),
    "attribute": Attribute.as_view(),
    "plain": Plain.as_view(),
    "dispatch": OnlyDispatches.as_view(),
    "method": Methods.as_view(),
    "inherited": Inherits.as_view({"post": "create"}),
}


@protect(idempotency="required")
def commit(request, ending):
    ran.append(ending)
    record_booking(request, "REF-1", carrier=" vj")
    failures = {
        "crash": ZeroDivisionError(),
        "404": Http404(),
        "not-sent": NotSent(Error.SERVICE_UNAVAILABLE, "The airline is closed."),
        "refusal": Refusal(Error.INVALID_REQUEST, "The offer has expired."),
        "timeout": Refusal(Error.UPSTREAM_TIMEOUT, "The airline is slow."),
    }
    if ending in failures:
        raise failures[ending]
    return StreamingHttpResponse(iter("abc")) if ending == "stream" else HttpResponse(status=int(ending))


@protect(booking="path.order")
def pay(request, order):
    ran.append(order)
    return HttpResponse()


def own_fare(request):
    return {"cached": Response({"fare": 1}), "plain": JsonResponse({"fare": 2}), "none": None}[
        request.data["want"]
    ]


@protect(action="VERIFY", carrier="body.carrier", fallback=own_fare)
@api_view(["POST"])
def verify(request):
    return Response({"live": request.data})


class OwnLogin(APIView):
    authentication_classes = [CallerAuthentication, BasicAuthentication]
    permission_classes = [IsAdminUser]
    l2b_endpoint = protect(client=lambda request: request.user.last_name, idempotency="optional")

    def post(self, request):
        ran.append(request.data)
        return Response([request.user.username, request.l2b.client, request.l2b.environment])


class NeedsUser(APIView):
    authentication_classes = [CallerAuthentication]
    permission_classes = [IsAuthenticated]

    @protect(sandbox=True)
    def post(self, request):
        return Response([str(request.user), request.auth.environment])


urlpatterns = [
    path("pay/<uuid:order>", pay),
    *(path(name, view) for name, view in MARKED.items()),
    path("commit/<ending>", commit),
    path("verify.json", verify),
    path("own-login", OwnLogin.as_view()),
    path("needs-user", NeedsUser.as_view()),
    path("", include("l2b.urls")),
]


@pytest.mark.parametrize("name", MARKED)
def test_a_marked_view_needs_a_live_key_and_is_charged_for_all_but_options(api, client, name):
    url, sandbox = f"/{name}", Api.for_client("ACME", "sandbox")
    assert client.post(url).json()["code"] == "invalid_api_key"
    assert sandbox.post(url, {}).json()["code"] == "scope_denied"
    assert statuses([client.options(url), api.http.options(url)]) == [200, 200]
    assert (ran, api.usage()["quota"]["used"], sandbox.usage()["quota"]["used"]) == ([], 0, 0)
    assert api.post(url, {}).json() == {"client": "ACME", "environment": "live"}
    assert api.usage()["quota"]["used"] == 1


@pytest.mark.parametrize("name", MARKED)
def test_a_marked_view_stays_closed_without_the_middleware(client, settings, name):
    settings.MIDDLEWARE = []
    with pytest.raises(ImproperlyConfigured, match="GateMiddleware"):
        client.post(f"/{name}")
    assert ran == []


@pytest.mark.parametrize("name", ["function", "async", "plain"])
def test_a_key_needs_no_csrf_token(api, name):
    strict = Client(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {api.secret}"})
    assert strict.post(f"/{name}").status_code == 200


def test_head_is_gated_as_get_and_an_unmarked_method_not_at_all(client):
    assert client.head("/method").status_code == 401
    response = client.put("/method")
    assert (response.json(), "RateLimit" in response) == ("unmarked", False)


def test_a_method_that_the_view_lacks_is_405_and_free(api):
    assert (api.http.get("/attribute").status_code, api.usage()["quota"]["used"]) == (405, 0)


def test_a_view_that_says_so_gets_sandbox_keys_and_an_authenticated_user(api):
    assert Api.for_client("ACME", "sandbox").post("/needs-user", {}).json() == ["ACME", "sandbox"]


def test_options_passes_on_a_view_that_needs_a_user(api, client):
    preflight = client.options("/needs-user")
    assert (preflight.status_code, preflight["Allow"], preflight.content) == (200, "POST, OPTIONS", b"")
    assert api.http.options("/needs-user").json()["name"] == "Needs User"


def test_a_site_wide_cache_does_not_share_a_clients_answer(api, client, settings):
    settings.MIDDLEWARE = [
        "django.middleware.cache.UpdateCacheMiddleware",
        "django.middleware.cache.FetchFromCacheMiddleware",
        "l2b.gate.middleware.GateMiddleware",
    ]
    assert statuses([api.http.get("/function"), client.get("/function")]) == [200, 401]
    # Django itself keeps apart only what was asked for with Authorization.
    by_header = client.get("/function", headers={"x-atlas-client-secret": api.secret})
    assert statuses([by_header, client.get("/function")]) == [200, 401]


def test_a_normal_call_runs_no_sql(api, django_assert_num_queries):
    with django_assert_num_queries(0):
        assert api.post("/verify.json", {"carrier": "VJ"})["x-l2b-state"] == "NORMAL"


@pytest.mark.parametrize(
    ("ending", "first", "retry", "runs", "bookings"),
    [
        ("201", 201, 201, 1, 1),
        ("500", 500, 500, 1, 1),
        ("404", 404, 404, 1, 0),
        ("refusal", 400, 400, 1, 0),
        ("not-sent", 503, 503, 2, 0),
        ("timeout", 504, 409, 1, 0),
        ("crash", 500, 409, 1, 0),
    ],
)
def test_how_a_view_ends_decides_its_retry_and_its_booking(
    api, monkeypatch, ending, first, retry, runs, bookings
):
    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)
    api.http.raise_request_exception = False
    responses = [api.post(f"/commit/{ending}", {}, headers=KEY) for _ in range(2)]
    assert (statuses(responses), len(ran), Booking.objects.count()) == ([first, retry], runs, bookings)


def test_a_streamed_response_is_delivered_and_replayed(api):
    responses = [api.post("/commit/stream", {}, headers=KEY) for _ in range(2)]
    assert ([response.getvalue() for response in responses], len(ran)) == ([b"abc", b"abc"], 1)


def test_a_projects_tests_can_make_keyed_calls_inside_their_transaction(api):
    with transaction.atomic():
        replayed = [api.post("/commit/200", {}, headers=KEY).get("Idempotent-Replayed") for _ in range(2)]
        transaction.set_rollback(True)
    assert (replayed, api.account.idempotency_records.count()) == ([None, "true"], 0)


def test_a_booking_adds_allowance_only_when_its_transaction_commits(api):
    set_limits(free_searches_per_day=1, search_window_days=1)
    assert statuses([api.search(), api.search()]) == [200, 429]
    with transaction.atomic():
        record_booking("acme", 17)
        transaction.set_rollback(True)
    assert api.search().status_code == 429
    for _ in range(2):
        with transaction.atomic():
            record_booking("ACME", 17, carrier="vj")
    assert api.search().status_code == 200
    cancel_booking("ACME", 17)
    assert list(Booking.objects.exclude(cancelled_at=None).values_list("reference", "carrier")) == [
        ("17", "VJ")
    ]


@pytest.mark.parametrize(
    ("client_code", "reference", "carrier", "message"),
    [
        ("NOBODY", "A", "", "no client 'NOBODY'"),
        ("ACME", None, "", "1 to 200 characters"),
        ("ACME", "A", "VietJet Air", "a code such as"),
        (RequestFactory().get("/"), "A", "", "marked with `protect`"),
    ],
)
def test_a_wrong_booking_names_its_fault(configured, client_code, reference, carrier, message):
    with pytest.raises((Account.DoesNotExist, ValueError, TypeError), match=message):
        record_booking(client_code, reference, carrier=carrier)


def test_in_control_the_hosts_fallback_answers_what_l2b_has_not_kept(api, clock):
    def ask(want):
        response = api.post("/verify.json", {"carrier": "VJ", "want": want})
        return response["x-l2b-state"], response.json().get("fare") or response.json().get("status")

    set_rule(limit=0.1)
    ask("none")
    clock.evaluate()
    assert ask("kept") == ("WARNING", None)
    clock.evaluate(3)
    assert [ask(want) for want in ("kept", "cached", "plain", "none", "a failure")] == [
        ("DEGRADED", None),
        ("DEGRADED", 1),
        ("DEGRADED", 2),
        ("REJECTED", 907),
        ("REJECTED", 907),
    ]


@pytest.fixture
def log_in(api, client, django_user_model):
    django_user_model.objects.create_user("ada", password="right", last_name="ACME", is_staff=True)

    def post(password="right", **headers):
        basic = base64.b64encode(f"ada:{password}".encode()).decode()
        headers["Authorization"] = f"Basic {basic}"
        return client.post("/own-login", {"a": 1}, content_type="application/json", headers=headers)

    return post


def test_the_hosts_own_authentication_names_the_client(api, log_in):
    set_limits(burst=2, rate_per_second=1)
    responses = [log_in(**KEY) for _ in range(3)]
    assert (statuses(responses), ran) == ([200, 200, 429], [{"a": 1}])
    assert responses[1].json() == ["ada", "ACME", "live"]
    assert api.usage()["quota"]["used"] == 2


def test_whom_the_host_turns_away_gets_the_hosts_answer_and_no_replay(api, log_in, django_user_model):
    log_in(**KEY)
    assert log_in("wrong", **KEY).json() == {"detail": "Invalid username/password."}
    assert "not provided" in api.post("/own-login", {}).json()["detail"]
    django_user_model.objects.update(is_staff=False)
    assert "permission" in log_in(**KEY).json()["detail"]
    assert api.usage()["quota"]["used"] == 1


def test_a_user_with_no_client_or_a_client_with_no_key_is_refused(api, log_in, django_user_model):
    type(api.key).objects.all().revoke()
    config_cache.poll()
    assert "ACME has no live key" in log_in().json()["msg"]
    django_user_model.objects.update(last_name="")
    assert (log_in().json()["code"], ran) == ("scope_denied", [])


@pytest.mark.parametrize("url", ["/search.do", "/above"], ids=["gateway", "embedded"])
@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b"[" * 64 + b"]" * 64, {"X-Padding": "x" * 30_000}, 200),
        (json.dumps([{"a": '\\"' + "[" * 99 + "\\", "b": "[" * 99}] * 99), {}, 200),
        (b" " * 2**21, {}, 200),
        (b" " * (2**21 + 1), {}, 413),
        (gzip.compress(b" " * (2**21 + 1)), {"Content-Encoding": "gzip"}, 413),
        (b"{}", {"X-A": "x" * 2**14, "X-B": "x" * 2**14}, 413),
        (b"[" * 65 + b"]" * 65, {}, 400),
        (b'["\\\\", NaN, ' + b"[" * 100_000, {}, 400),
    ],
    ids=["within", "brackets in text", "2 MiB", "large", "large unpacked", "headers", "deep", "deep and lax"],
)
def test_the_limits_hold_where_only_the_handler_reads_the_body(api, upstream, url, body, headers, status):
    add_routes({"path": "/search.do", "carrier": "", "market": ""})
    upstream.reply = lambda received: upstream.atlas(received._replace(body=b""))
    assert api.post(url, body, headers=headers).status_code == status
    assert len(ran + upstream.received) == (status == 200)
    # Headers are refused before the key is even read. A body has been read, and is paid for.
    assert api.usage()["quota"]["used"] == ("X-B" not in headers)


def test_a_chunked_body_that_the_server_cannot_read_is_refused_not_emptied(api):
    response = api.post("/above", {}, CONTENT_LENGTH="", HTTP_TRANSFER_ENCODING="chunked")
    assert (response.status_code, ran) == (400, [])


@pytest.mark.parametrize("name", ["async", "attribute"])
def test_the_gate_runs_in_an_asynchronous_stack(api, settings, name):
    settings.MIDDLEWARE = ["l2b.gate.middleware.GateMiddleware"]
    post = async_to_sync(AsyncClient().post)
    assert post(f"/{name}").status_code == 401
    response = post(f"/{name}", headers={"Authorization": f"Bearer {api.secret}"})
    assert (response.json()["client"], "RateLimit" in response) == ("ACME", True)


def test_an_unmarked_asynchronous_view_is_still_cancelled_and_still_sets_the_language():
    async def slow(request):
        translation.activate("vi")
        try:
            await asyncio.Event().wait()
        finally:
            ran.append("stopped")

    async def serve():
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0.01):
                await GateMiddleware(slow)(RequestFactory().get("/"))
        return translation.get_language()

    with translation.override("en"):
        assert (async_to_sync(serve)(), ran) == ("vi", ["stopped"])


@pytest.mark.parametrize(
    "wrong", [{"action": "very fy"}, {"idempotency": True}, {"carrier": "body.["}], ids=str
)
def test_a_wrong_mark_fails_at_import(wrong):
    with pytest.raises((ValueError, ValidationError), match=r"very fy|idempotency must be|Position 7"):
        protect(**wrong)


def test_a_uuid_in_the_path_is_text_to_an_expression_and_a_uuid_to_the_view(api):
    order = uuid.uuid4()
    api.post(f"/pay/{order}", {})
    assert (Booking.objects.get().reference, ran) == (str(order), [order])


def test_a_reference_that_postgres_cannot_hold_is_named(api):
    with pytest.raises(ValueError, match="NUL"):
        record_booking("ACME", "a\0")
