import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from l2b.bookings import events
from l2b.bookings.events import BookingEvent, Kind
from l2b.models import Booking, BookingAttempt
from tests.support.api import Api, configure
from tests.support.faults import postgres_stopped
from tests.support.site import free_port
from tests.support.upstream import HANG_UP, Reply


def bookings():
    return list(
        Booking.objects.order_by("reference").values_list("account__environment", "reference", "carrier")
    )


def test_paying_records_one_booking_with_the_orders_carrier(api, upstream):
    order = api.order().json()["orderNo"]
    upstream.reply = Reply({"status": 0})
    api.pay(order)
    api.pay(order)
    assert (bookings(), BookingAttempt.objects.count()) == ([("live", order, "VJ")], 0)


def test_recording_again_fills_in_a_missing_carrier(api, upstream):
    upstream.reply = Reply({"status": 0})
    api.pay("VJ-1")
    assert bookings() == [("live", "VJ-1", "")]
    upstream.reply = None
    api.pay("VJ-1")
    assert bookings() == [("live", "VJ-1", "VJ")]


@pytest.mark.parametrize("status", [402, 404])
def test_a_declined_or_already_paid_order_records_nothing(api, status):
    api.pay(fail=status)
    assert (bookings(), BookingAttempt.objects.count()) == ([], 0)


def test_a_refused_connection_leaves_no_unknown_outcome(api):
    configure(f'[[upstream]]\nname = "supplier"\nlive_url = "http://127.0.0.1:{free_port()}"')
    assert api.pay().status_code == 502
    assert BookingAttempt.objects.count() == 0


@pytest.mark.parametrize("lost", [HANG_UP, Reply(b"", status=504), Reply(b"<paid/>")])
@pytest.mark.parametrize("later", [0, 404])
def test_a_lost_answer_is_an_unknown_outcome_until_a_later_one_settles_it(api, upstream, clock, lost, later):
    upstream.reply = lost
    api.pay("VJ-1")
    assert (bookings(), BookingAttempt.objects.outcome_unknown().count()) == ([], 1)
    upstream.reply = None
    api.pay("VJ-1", fail=later)
    assert (bookings(), BookingAttempt.objects.count()) == ([("live", "VJ-1", "VJ")], 0)


def test_two_calls_that_are_both_told_already_paid_make_no_booking(api, upstream, clock):
    both_in_flight = threading.Barrier(2, timeout=30)
    upstream.reply = lambda received: (both_in_flight.wait(), Reply({"status": 404}))[1]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: (Api(api.secret).pay("VJ-1"), connection.close()), range(2)))
    clock.evaluate(2)
    assert (bookings(), BookingAttempt.objects.count()) == ([], 0)


def test_an_attempt_whose_worker_died_is_booked_once_it_is_overdue(api, clock):
    now = time.time()
    events.report(BookingEvent(Kind.ATTEMPTED, api.account.pk, "VJ-1", "", now, str(uuid.uuid4()), now + 160))
    api.pay("VJ-1", fail=404)
    assert bookings() == []
    clock.evaluate(2)
    assert bookings() == [("live", "VJ-1", "VJ")]


@pytest.mark.parametrize(
    "answer",
    [
        b'\xef\xbb\xbf{"status": 0}',
        b'{"status": 0, "fee": NaN}',
        b'{"status": 0, "name": "\\ud800", "airlines": ["\\ud800"]}',
        b'{"status": 0, "name": "caf\xe9"}',
    ],
)
def test_a_payment_is_booked_though_its_answer_is_not_quite_json(api, upstream, answer):
    upstream.reply = Reply(answer)
    api.pay("VJ-1")
    assert bookings() == [("live", "VJ-1", "")]


def test_bookings_wait_out_a_database_outage(api, upstream, clock, private_servers):
    with postgres_stopped(private_servers):
        assert api.pay("VJ-1").json()["status"] == 0
        upstream.reply = HANG_UP
        api.pay("VJ-2")
    upstream.reply = None
    api.pay("VJ-2", fail=404)
    clock.evaluate()
    assert bookings() == [("live", "VJ-1", "VJ"), ("live", "VJ-2", "VJ")]
    assert BookingAttempt.objects.count() == 0
