"""The host project in docs/, over sockets, under WSGI and ASGI."""

import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import time_machine
from django.conf import settings
from django.db import connection

from l2b.models import Booking
from l2b.transfer import config
from ratelimits.issuing import issue_key
from ratelimits.models import Account
from ratelimits.models.idempotency import IdempotencyRecord
from tests.support.api import ROOT, set_limits
from tests.support.host import HOST, Host
from tests.support.site import Partner, eventually
from tests.support.upstream import HANG_UP, Upstream

ORDER = {"carrier": "VJ", "passenger": "Ada"}
KEY = {"Idempotency-Key": "key-1"}


@pytest.fixture(scope="module")
def orders_table(django_db_setup):
    migrated = Host().manage("migrate", "agency")
    assert migrated.returncode == 0, migrated.stderr


@pytest.fixture(scope="module", params=["wsgi", "asgi"])
def host(request, orders_table):
    with Upstream() as airline:
        host = Host(AIRLINE_URL=airline.url)
        host.airline, host.interface = airline, request.param
        try:
            host.start(request.param)
            yield host
        finally:
            host.kill()


@pytest.fixture
def airline(host):
    host.airline.reply = None
    host.airline.received.clear()
    return host.airline


@pytest.fixture
def partner(host, airline):
    config.apply(config.read(HOST / "l2b.toml"))
    set_limits(rate_per_second=0.001, burst=5)
    partner = Partner(host.port, issue_key(Account.objects.get(environment="live")).secret)
    # An order without a key is refused at no cost, and shows when the server knows the carrier.
    eventually(lambda: "x-l2b-state" in partner.post("/orders", ORDER).headers)
    return partner


@pytest.fixture
def release(airline):
    """The airline answers only once this is set."""
    event = threading.Event()
    airline.reply = lambda received: airline.atlas(received) if event.wait(60) else HANG_UP
    yield event
    event.set()


def start_order(partner):
    body = json.dumps(ORDER)
    caller = socket.create_connection(("127.0.0.1", partner.port))
    caller.sendall(
        f"POST /orders HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {partner.secret}\r\n"
        f"Idempotency-Key: key-1\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        f"{body}".encode()
    )
    return caller


def test_a_partner_searches_books_and_cancels(partner, airline):
    assert Partner(partner.port, "wrong").post("/search", {}).json()["code"] == "invalid_api_key"
    assert partner.post("/search", {"fromCity": "SGN"}).json()["routings"]
    assert partner.request("GET", "/fares/VJ").headers["x-l2b-state"] == "NORMAL"
    order, retry = partner.post("/orders", ORDER, KEY), partner.post("/orders", ORDER, KEY)
    assert (retry.status_code, retry.content, retry.headers["Idempotent-Replayed"]) == (
        201,
        order.content,
        "true",
    )
    assert partner.request("GET", "/orders").json() == [order.json()]
    for _ in range(2):
        cancelled = partner.post(f"/orders/{order.json()['number']}/cancel", {}, {"Idempotency-Key": "2"})
        assert cancelled.status_code == 204
    booking = Booking.objects.get()
    assert (booking.reference, booking.carrier) == (order.json()["number"], "VJ")
    assert booking.cancelled_at
    assert (airline.calls("/order.do"), airline.calls("/cancel.do")) == (1, 1)


def test_options_is_not_charged(partner):
    assert [partner.request("OPTIONS", "/search").status_code for _ in range(10)] == [200] * 10
    assert [partner.post("/search", {}).status_code for _ in range(6)] == [200] * 5 + [429]
    assert partner.usage()["quota"]["used"] == 5


def test_a_chunked_body_reaches_the_view_whole(partner, airline):
    chunks = [b'{"padding": "', *[b"x" * 50_000] * 20, b'", "fromCity": "SGN"}']
    assert partner.request("POST", "/search", iter(chunks)).status_code == 200
    assert json.loads(airline.received[0].body) == {"fromCity": "SGN"}


def test_input_past_a_limit_is_refused_in_the_standard_body(partner, airline):
    refused = [
        partner.request("POST", "/search", iter([b" " * 2**20, b" " * 2**20, b"1"])),
        partner.post("/search", {}, {"X-Padding": "x" * 2**15}),
        partner.request("POST", "/search", b"[" * 5000 + b"]" * 5000),
    ]
    codes = [response.json()["code"] for response in refused]
    assert (codes, airline.received) == (["request_too_large", "request_too_large", "invalid_request"], [])


def test_ten_parallel_orders_with_one_key_make_one(partner, airline):
    with ThreadPoolExecutor(10) as pool:
        responses = list(pool.map(lambda _: partner.post("/orders", ORDER, KEY), range(10)))
    answers = {response.json().get("code") or response.json()["number"] for response in responses}
    assert answers - {"idempotency_in_progress"} == {Booking.objects.get().reference}
    assert len(airline.received) == 1


def test_an_order_whose_client_hangs_up_is_finished_and_replayed(partner, airline, release):
    with start_order(partner):
        eventually(lambda: airline.received)
    # These round trips also give the server time to notice the hang-up.
    for _ in range(3):
        assert partner.post("/orders", ORDER, KEY).json()["code"] == "idempotency_in_progress"
    release.set()
    eventually(lambda: partner.post("/orders", ORDER, KEY).status_code == 201)
    assert (len(airline.received), Booking.objects.count()) == (1, 1)


def test_an_exception_rolls_back_the_view_but_not_the_claim(partner, airline):
    airline.reply = HANG_UP
    assert partner.post("/orders", ORDER, KEY).status_code == 500
    assert partner.post("/orders", ORDER, KEY).json()["code"] == "idempotency_outcome_unknown"
    assert (len(airline.received), Booking.objects.count()) == (1, 0)


def test_an_order_whose_worker_is_killed_waits_for_ops(host, partner, airline, release):
    with start_order(partner):
        eventually(lambda: airline.received)
        host.kill()
    host.start(host.interface)
    assert partner.post("/orders", ORDER, KEY).json()["code"] == "idempotency_in_progress"
    with time_machine.travel(time.time() + 160):
        unknown = IdempotencyRecord.objects.outcome_unknown().get()
    # The server's clock cannot be moved, so the claim is aged instead.
    IdempotencyRecord.objects.update(answer_due=unknown.started_at)
    assert partner.post("/orders", ORDER, KEY).json()["code"] == "idempotency_outcome_unknown"
    IdempotencyRecord.objects.answer(201, {"Content-Type": "application/json"}, b'{"number": "VJ-1"}')
    assert (partner.post("/orders", ORDER, KEY).json(), len(airline.received)) == ({"number": "VJ-1"}, 1)


def test_commands_tasks_and_admin_work_from_an_empty_database_without_the_optional_apps(upstream):
    with connection.cursor() as cursor:
        cursor.execute("CREATE DATABASE agency")
    url = settings.L2B_DATA.database_url
    host = Host(
        AIRLINE_URL=upstream.url,
        DATABASE_URL=f"{url}&dbname=agency",
        BROKER_URL="memory://",
        PYTHONPATH=str(ROOT),
    )
    result = host.manage("shell", "--no-imports", "--command", "import tests.support.host_tour")
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines()[-1] == "NORMAL"
