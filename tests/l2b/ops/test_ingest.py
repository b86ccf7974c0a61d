from datetime import UTC, datetime

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from l2b.models import Booking, BookingAttempt
from tests.support.api import Api, set_limits, statuses
from tests.support.faults import postgres_stopped
from tests.support.upstream import HANG_UP

PATH, TOKEN = "/v1/ops/bookings", "t" * 32


@pytest.fixture
def send(api, settings):
    settings.L2B_OPS_TOKENS = ["an-older-token-that-is-being-retired", TOKEN]
    http = Client(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {TOKEN}"})
    return lambda **batch: http.post(PATH, batch, "application/json")


def item(reference="R1", **fields):
    return {"client": "ACME", "environment": "live", "reference": reference} | fields


def test_it_is_off_until_a_long_enough_token_is_set(api, settings):
    assert Api(TOKEN).post(PATH, {}).status_code == 404
    settings.L2B_OPS_TOKENS = ["short"]
    assert "has 32 characters" in Api("short").post(PATH, {}).json()["msg"]


def test_ops_tokens_and_partner_keys_do_not_stand_in_for_each_other(api, send):
    calls = [api.post(PATH, {"bookings": [item()]}), Client().post(PATH), Api(TOKEN).offers()]
    assert statuses(calls) == [401, 401, 401]
    assert Api(TOKEN).http.get(PATH).status_code == 405
    assert not Booking.objects.exists()


def test_a_booking_adds_allowance_at_once_and_counts_once(api, send):
    set_limits(free_searches_per_day=1, search_window_days=1, searches_per_booking=1)
    assert statuses([api.search(), api.search()]) == [200, 429]
    assert send(bookings=[item(), item()]).json() == {"recorded": 1, "cancelled": 0, "repeated": 1}
    assert send(bookings=[item(carrier="VJ")]).json() == {"recorded": 0, "cancelled": 0, "repeated": 1}
    assert statuses([api.search(), api.search()]) == [200, 429]
    assert Booking.objects.get().carrier == "VJ"


def test_values_are_read_as_systems_write_them(send):
    send(bookings=[item(1234, client="acme", carrier=" vj", booked_at="2027-03-10T07:00:00+08:00")])
    stored = Booking.objects.values_list("reference", "carrier", "booked_at").get()
    assert stored == ("1234", "VJ", datetime(2027, 3, 9, 23, tzinfo=UTC))


def test_a_cancellation_may_share_its_bookings_batch_and_touches_no_other_account(api, send):
    set_limits(net_cancellations=True)
    bookings = [item(each, environment=where) for each in ("R1", "R2") for where in ("live", "sandbox")]
    cancellations = [item("R1"), item("R2", environment="sandbox")]
    assert send(bookings=bookings, cancellations=cancellations).json()["cancelled"] == 2
    assert send(cancellations=cancellations).json() == {"recorded": 0, "cancelled": 0, "repeated": 2}
    assert api.usage()["searches"]["bookings"] == 1


def test_a_booking_settles_a_payment_whose_outcome_was_unknown(api, upstream, send):
    upstream.reply = HANG_UP
    api.pay("VJ-order")
    assert BookingAttempt.objects.count() == 1
    send(bookings=[item("VJ-order")])
    assert not BookingAttempt.objects.exists()


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (item(client="NOBODY"), "bookings[1].client: There is no live client “NOBODY”."),
        (item(environment="prod"), "bookings[1].environment: Use live or sandbox."),
        (item(" "), "bookings[1].reference: This field may not be blank."),
        (item("a\0b"), "bookings[1].reference: Null characters"),
        (item("x" * 201), "bookings[1].reference: Ensure this field has no more than 200"),
        (item(carrier="ZZ"), "bookings[1].carrier: There is no carrier “ZZ”."),
        (item(booked_at="2027-03-10 09:00"), "bookings[1].booked_at: Give the time with its offset"),
        (item(booked_at="2027-03-11T00:00Z"), "bookings[1].booked_at: This time is in the future"),
        (item(booked_at="0001-01-01T00:00+14:00"), "bookings[1].booked_at: This time is in the future, or"),
        (item(booked_at=17), "bookings[1].booked_at: Datetime has wrong format"),
        (item(bookedAt=""), "bookings[1].bookedAt: There is no such field."),
        ("R2", "bookings[1]: Invalid data."),
        (None, "bookings[1]: This field may not be null."),
    ],
)
def test_one_wrong_item_is_named_and_nothing_is_recorded(send, wrong, message):
    response = send(bookings=[item("fine"), wrong])
    assert (response.status_code, response.json()["code"]) == (400, "invalid_request")
    assert message in response.json()["msg"]
    assert not Booking.objects.exists()


def test_cancelling_an_unknown_booking_undoes_the_batch(send):
    response = send(bookings=[item()], cancellations=[item(f"X{n}") for n in range(25)])
    assert "cancellations[0].reference: There is no booking “X0”." in response.json()["msg"]
    assert response.json()["msg"].endswith("There are 5 more.")
    assert not Booking.objects.exists()


@pytest.mark.parametrize("body", ["", "[]", "{", '{"booking": []}', '{"bookings": {}}'])
def test_a_body_of_another_shape_is_refused(send, body):
    assert Api(TOKEN).post(PATH, body).json()["code"] == "invalid_request"


def test_the_largest_batch_takes_as_many_queries_as_the_smallest(send):
    queries = []
    for size in (1, 2500):
        items = [item(f"{size}-{n}") for n in range(size)]
        with CaptureQueriesContext(connection) as captured:
            assert send(bookings=items, cancellations=items).json()["cancelled"] == size
        queries.append(len(captured))
    assert queries[0] == queries[1]
    assert send(bookings=[*items, item()], cancellations=items).status_code == 413


def test_without_postgres_the_sender_is_told_to_retry(send, private_servers):
    with postgres_stopped(private_servers):
        response = send(bookings=[item()])
    assert (response.status_code, response["Retry-After"]) == (503, "5")


def test_a_cancellation_keeps_its_own_time_and_changes_nothing_else(send):
    booked_at, cancelled_at = datetime(2027, 2, 1, tzinfo=UTC), datetime(2027, 2, 28, tzinfo=UTC)
    send(bookings=[item(each, carrier="VJ", booked_at=booked_at) for each in ("R1", "R2")])
    assert send(cancellations=[item("R1", cancelled_at=cancelled_at), item("R2")]).json()["cancelled"] == 2
    send(cancellations=[item("R1")])
    assert list(
        Booking.objects.order_by("reference").values_list("carrier", "booked_at", "cancelled_at")
    ) == [
        ("VJ", booked_at, cancelled_at),
        ("VJ", booked_at, datetime.now(UTC)),
    ]
