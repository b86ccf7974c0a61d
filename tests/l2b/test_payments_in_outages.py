"""Once the supplier has taken a payment, no fault of ours changes the answer or loses the booking."""

from contextlib import ExitStack
from functools import partial

import pytest
from django.db import transaction

from l2b import cancel_booking, record_booking
from l2b.gate import claims
from l2b.models import Booking, BookingAttempt, Carrier
from ratelimits.core import database, redis_keys
from tests.support import faults
from tests.support.api import Api, set_limits
from tests.support.site import eventually
from tests.support.upstream import Reply

FAULTS = {
    "read-only": faults.postgres_read_only,
    "bookings locked": partial(faults.tables_locked, Booking),
    "attempts locked": partial(faults.tables_locked, BookingAttempt),
    "commits hang": faults.commits_hanging,
    "disk full": partial(faults.rows_refused, Booking, "disk_full"),
    "no permission": partial(faults.rows_refused, Booking, "insufficient_privilege"),
    "a constraint": partial(faults.rows_refused, Booking, "check_violation"),
}
KEYED = {"Idempotency-Key": "key-1"}


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(database, "PATIENCE_SECONDS", 0.5)


def booked():
    return sorted(Booking.objects.counting().values_list("reference", flat=True))


@pytest.mark.parametrize("when", ["before", "during"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_payment_is_answered_and_booked_later(api, upstream, clock, impatient, caplog, fault, when):
    with ExitStack() as stack:
        if when == "before":
            stack.enter_context(FAULTS[fault]())
        else:
            upstream.reply = lambda received: (
                stack.enter_context(FAULTS[fault]()),
                upstream.atlas(received),
            )[1]
        response = api.pay("VJ-1")
    assert (response.status_code, response.json()["status"]) == (200, 0)
    assert "kind='booked'" in caplog.text
    assert "reference='VJ-1'" in caplog.text
    clock.evaluate()
    assert (booked(), BookingAttempt.objects.count(), len(upstream.received)) == (["VJ-1"], 0, 1)


@pytest.mark.parametrize("fault", ["read-only", "commits hang"])
def test_a_key_that_cannot_be_claimed_gets_503_and_is_free_afterwards(api, upstream, impatient, fault):
    with FAULTS[fault]():
        refused = api.post("/pay.do", {"orderNo": "VJ-1"}, headers=KEYED)
    assert (refused.status_code, upstream.received) == (503, [])
    claims.waiting.flush()
    assert api.post("/pay.do", {"orderNo": "VJ-1"}, headers=KEYED).json()["status"] == 0


def test_a_keyed_payment_is_replayed_after_the_database_turned_read_only_under_it(api, upstream, clock):
    with ExitStack() as stack:
        upstream.reply = lambda _: (stack.enter_context(faults.postgres_read_only()), Reply({"status": 0}))[1]
        first = api.post("/pay.do", {"orderNo": "VJ-1"}, headers=KEYED)
        claims.waiting.flush()
    claims.waiting.flush()
    clock.evaluate()
    retry = api.post("/pay.do", {"orderNo": "VJ-1"}, headers=KEYED)
    assert (first.content, retry.content) == (b'{"status": 0}',) * 2
    assert (booked(), len(upstream.received)) == (["VJ-1"], 1)


def test_a_fault_in_the_gate_itself_changes_neither_the_answer_nor_the_booking(api, monkeypatch):
    monkeypatch.setattr("l2b.gate.settle._learn", lambda *arguments: 1 / 0)
    assert (api.pay("VJ-1").json()["status"], booked()) == (0, ["VJ-1"])


def test_a_booking_that_postgres_keeps_refusing_holds_up_no_other(api, clock):
    with faults.rows_refused(Booking, "check_violation", only_if="NEW.reference = 'VJ-1'"):
        with faults.postgres_read_only():
            api.pay("VJ-1")
            api.pay("VJ-2")
        clock.evaluate()
        assert booked() == ["VJ-2"]
    clock.evaluate()
    assert booked() == ["VJ-1", "VJ-2"]


def test_searches_and_usage_do_not_wait_for_a_locked_ledger(api, impatient):
    set_limits(search_window_days=1, free_searches_per_day=1)
    api.search()
    api.pay()
    with faults.tables_locked(Booking):
        assert (api.search().status_code, api.http.get("/v1/usage").status_code) == (200, 503)


def test_a_projects_order_commits_though_its_booking_must_wait(api, clock):
    with faults.rows_refused(Booking, "disk_full"), transaction.atomic():
        record_booking("ACME", "A1")
        record_booking("ACME", "A2")
        cancel_booking("ACME", "A2")
        Carrier.objects.create(code="ZZ")
    clock.evaluate()
    assert (booked(), Carrier.objects.filter(code="ZZ").count()) == (["A1"], 1)


class TestOnARealServer:
    ORDERS = [f"VJ-{number}" for number in range(5)]

    @pytest.fixture
    def acme(self, configured, site):
        partner = site.start(L2B_EVALUATION_SECONDS="1").partner(Api.for_client("ACME").secret)
        assert partner.verify().status_code == 200
        return partner

    def test_bookings_outlive_a_redis_emptied_while_postgres_is_frozen(
        self, acme, site, redis, private_servers
    ):
        with faults.postgres_paused(private_servers):
            assert [acme.pay(order).json()["status"] for order in self.ORDERS] == [0] * 5
            redis.flushall()
        eventually(lambda: booked() == self.ORDERS and not BookingAttempt.objects.exists())
        assert all(f"reference='{order}'" in site.output for order in self.ORDERS)

    def test_and_then_the_loss_of_their_worker(self, acme, site, redis):
        with faults.postgres_read_only():
            assert [acme.pay(order).json()["status"] for order in self.ORDERS] == [0] * 5
            redis.flushall()
            eventually(lambda: redis.llen(redis_keys.LEDGER_BACKLOG) >= 10)
            site.stop()
        site.start(L2B_EVALUATION_SECONDS="1")
        eventually(lambda: booked() == self.ORDERS and not BookingAttempt.objects.exists())
