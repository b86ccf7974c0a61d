"""One partner cannot stop another, or its own payments."""

import gzip
import resource
import select
import subprocess
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

from l2b.gateway.deadlines import drop_peers_that_stop_reading
from l2b.models import Booking, BookingAttempt
from ratelimits.models.idempotency import IdempotencyRecord
from tests.support.api import Api, configure, l2b, set_limits, statuses
from tests.support.signing import signature_headers
from tests.support.site import eventually
from tests.support.upstream import Reply
from tests.support.wire import Message, ask, connect, read_message

PAID = Message(b"HTTP/1.1 200 OK", [], b'{"status":0}').encode()


def call(secret, path, body=b"{}", *headers):
    own = [
        (b"Host", b"l2b"),
        (b"Authorization", f"Bearer {secret}".encode()),
        (b"Content-Type", b"application/json"),
    ]
    return Message(f"POST {path} HTTP/1.1".encode(), [*own, *headers], body).encode()


class Crowd(ExitStack):
    def __init__(self, port):
        super().__init__()
        self.port, self.connections = port, []

    def send(self, message, times):
        self.connections += [self.enter_context(connect(self.port, message)) for _ in range(times)]

    def answered(self):
        poll = select.poll()
        for connection in self.connections:
            poll.register(connection, select.POLLIN)
        ready = {number for number, _ in poll.poll(0)}
        return [connection for connection in self.connections if connection.fileno() in ready]


@pytest.fixture
def keys(raw):
    configure('[[client]]\ncode = "BETA"\nlive_approved = true\nlive = { plan = "standard" }')
    return [Api.for_client(code).secret for code in ("ACME", "BETA")]


@pytest.fixture
def hanging(raw):
    """Searches wait until this is set, and payments do not."""
    may_answer = threading.Event()
    raw.reply = lambda upstream, sent: (
        b"pay.do" in sent.start or may_answer.wait(60),
        upstream.sendall(PAID),
    )[1]
    yield may_answer
    may_answer.set()


def others_are_served(site, acme, beta):
    pay = [call(key, "/pay.do", b'{"orderNo":"1"}') for key in (acme, beta)]
    health = Message(b"GET /healthz HTTP/1.1", [(b"Host", b"l2b")]).encode()
    return [ask(site.port, message).status for message in (*pay, health)] == [200] * 3


@pytest.mark.parametrize("is_stalled", [False, True], ids=["hanging searches", "stalled uploads"])
def test_the_account_that_holds_the_most_calls_is_refused(site, raw, keys, hanging, is_stalled):
    site.start("--workers", "1", L2B_MAX_CALLS_IN_FLIGHT="100")
    with Crowd(site.port) as crowd:
        crowd.send(call(keys[0], "/search.do")[: -1 if is_stalled else None], times=100)
        refused = eventually(lambda: len(answered := crowd.answered()) == 29 and answered)
        assert b"api_rate_limited" in read_message(refused[0].makefile("rb")).body
        assert others_are_served(site, *keys)
        with connect(site.port, call(keys[1], "/search.do?beta")) as search:
            eventually(lambda: any(b"beta" in each.start for each in raw.received))
            hanging.set()
            assert read_message(search.makefile("rb")).status == 200
    eventually(lambda: ask(site.port, call(keys[0], "/search.do")).status == 200)


def test_a_low_soft_limit_on_open_files_is_raised(site, raw, keys, hanging):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard))
    try:
        site.start("--workers", "1")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    with Crowd(site.port) as crowd:
        crowd.send(call(keys[0], "/search.do"), times=300)
        eventually(lambda: len(raw.received) == 300)
        assert (others_are_served(site, *keys), crowd.answered()) == (True, [])


@pytest.mark.parametrize("path", ["/search.do", "/things/streamed"])
def test_unread_replies_and_stalled_uploads_are_bounded_and_then_dropped(site, raw, keys, path):
    large = Message(b"HTTP/1.1 200 OK", [], b'{"status":0,"a":"%b"}' % (b"a" * 20_000_000)).encode()
    raw.reply = lambda upstream, sent: upstream.sendall(PAID if b"pay.do" in sent.start else large)
    site.start("--workers", "1", L2B_MAX_BYTES_IN_FLIGHT="60000000", L2B_PARTNER_TIMEOUT_SECONDS="2")
    with Crowd(site.port) as crowd, Crowd(site.port) as uploads:
        uploads.send(call(keys[0], "/search.do")[:-1], times=1)
        uploads.send(call(keys[0], "/v1/usage")[:-1], times=1)
        crowd.send(call(keys[0], path), times=60)
        eventually(lambda: len(crowd.answered()) == 60)
        assert others_are_served(site, *keys)
        assert {each.recv(12)[9:] for each in crowd.connections} == {b"200", b"429"}
        eventually(lambda: len(uploads.answered()) == 2)
        assert b"did not arrive within 2 s" in read_message(uploads.connections[0].makefile("rb")).body
        eventually(lambda: ask(site.port, call(keys[0], "/search.do")).status == 200)
        eventually(lambda: unsent_bytes(site.port) == 0)
    peaks = [
        Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]
        for pid in site.descendants()
    ]
    assert max(map(int, peaks)) < 400_000


def unsent_bytes(port):
    rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:])
    return sum(int(row[4].partition(":")[0], 16) for row in rows if row[1].endswith(f":{port:04X}"))


def test_large_replies_to_keyed_calls_wait_their_turn_and_stop_no_payment(site, raw, keys):
    large = Message(b"HTTP/1.1 200 OK", [], b'{"status":0,"a":"%b"}' % (b"a" * 20_000_000)).encode()
    everyone = threading.Barrier(8, timeout=30)

    def reply(upstream, sent):
        upstream.sendall(PAID if b"pay.do" in sent.start else (everyone.wait(), large)[1])

    raw.reply = reply
    site.start("--workers", "1", L2B_MAX_BYTES_IN_FLIGHT="60000000")
    with Crowd(site.port) as crowd:
        crowd.send(call(keys[0], "/search.do", b"{}", (b"Idempotency-Key", b"1")), times=8)
        eventually(lambda: len(crowd.answered()) == 2)
        assert (others_are_served(site, *keys), len(crowd.answered())) == (True, 2)
        while crowd.connections:
            crowd.connections.remove(ready := eventually(crowd.answered)[0])
            assert read_message(ready.makefile("rb")).status == 200


def test_one_client_stalling_in_every_way_stops_no_other(site, raw, keys):
    sandbox, signing = (
        Api.for_client("ACME", "sandbox").secret,
        l2b("key", "BETA", "--env", "live", "--signing").strip(),
    )
    site.start("--workers", "1", L2B_MAX_CALLS_IN_FLIGHT="200")
    anonymous = b"POST /nothing HTTP/1.1\r\nHost: l2b\r\nContent-Length: 2000000\r\n\r\n"
    stalls = [call(keys[0], "/search.do"), call(sandbox, "/search.do"), call(keys[0], "/order.do")]
    with ExitStack() as stack:
        for message, times in zip([*stalls, anonymous + b" "], [160, 50, 30, 60], strict=True):
            (crowd := stack.enter_context(Crowd(site.port))).send(message[:-1], times)
            assert read_message(eventually(crowd.answered)[0].makefile("rb")).status == 429
        signature = signature_headers(signing, "POST", "/pay.do", b'{"orderNo":"1"}').items()
        signed = call(
            "none",
            "/pay.do",
            b'{"orderNo":"1"}',
            *((name.encode(), value.encode()) for name, value in signature),
        )
        assert [ask(site.port, each).status for each in (signed, call(keys[1], "/search.do"))] == [200, 200]


def test_a_caller_that_hangs_up_loses_no_booking_and_strands_no_claim(site, raw, keys):
    may_answer = threading.Event()
    raw.reply = lambda upstream, _: (may_answer.wait(60), upstream.sendall(PAID))[1]
    site.start("--workers", "1")
    payment = call(keys[0], "/pay.do", b'{"orderNo":"1"}', (b"Idempotency-Key", b"1"))
    with connect(site.port, payment):
        eventually(lambda: raw.received)
    assert ask(site.port, payment).status == 409
    may_answer.set()
    eventually(lambda: IdempotencyRecord.objects.get().status == 200)
    assert (ask(site.port, payment).body, len(raw.received)) == (b'{"status":0}', 1)
    assert (Booking.objects.count(), BookingAttempt.objects.count()) == (1, 0)


def test_the_limit_on_a_reply_holds_for_its_inflated_size(api, upstream, settings):
    settings.L2B_MAX_RESPONSE_BYTES = 1000
    upstream.reply = Reply(gzip.compress(b" " * 1001), headers=[("Content-Encoding", "gzip")])
    assert "over the limit of 1000 bytes" in api.search().json()["msg"]


class TestAnUnmeteredRoute:
    def test_has_a_bucket_of_its_own_and_spends_no_quota(self, api, clock):
        set_limits(rate_per_second=1, burst=1)
        assert statuses(api.order() for _ in range(51)) == [200] * 50 + [429]
        assert statuses([api.pay(), api.offers(), api.offers()]) == [200, 200, 429]
        clock.advance(1)
        assert statuses(api.order() for _ in range(11)) == [200] * 10 + [429]
        assert api.usage()["quota"]["used"] == 1

    def test_gets_the_plans_bucket_where_that_is_larger(self, api):
        assert api.order()["RateLimit-Policy"].startswith('"burst";q=100;w=2')

    def test_refuses_a_sandbox_flood_before_inflating_it(self, api):
        sandbox, damaged = Api.for_client("ACME", "sandbox"), gzip.compress(b"{}")[:-1]
        flood = [sandbox.post("/order.do", damaged, headers={"Content-Encoding": "gzip"}) for _ in range(52)]
        assert (statuses(flood), api.pay().json()["status"]) == ([400] * 50 + [429] * 2, 0)


def test_setting_the_kernels_deadline_keeps_no_other_file_open():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        drop_peers_that_stop_reading()
        child.stdin.close()
        try:
            assert child.wait(5) == 0
        finally:
            child.kill()
