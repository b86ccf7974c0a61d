import pytest

from l2b.bookings import ledger
from l2b.models import Booking
from l2b.transfer.config import InvalidConfiguration
from tests.support.api import Api, configure, set_limits, statuses
from tests.support.faults import postgres_stopped

DAY = 86_400


@pytest.fixture(autouse=True)
def four_free_and_three_per_booking(configured):
    set_limits(search_window_days=2, free_searches_per_day=2, searches_per_booking=3)


def searches_admitted(api):
    return statuses(api.search() for _ in range(12)).count(200)


def test_a_spent_allowance_points_at_midnight_and_spares_other_calls(api):
    assert searches_admitted(api) == 4
    refused = api.search()
    assert (refused.json()["code"], refused["Retry-After"]) == ("look_to_book_exceeded", "43200")
    assert api.verify().status_code == 200


def test_a_booking_adds_allowance_at_once_and_only_once(api):
    searches_admitted(api)
    api.pay()
    api.pay()
    assert searches_admitted(api) == 3
    assert api.usage()["searches"] == {
        "windowDays": 2,
        "freePerDay": 2,
        "cap": 3,
        "bookings": 1,
        "allowance": 7,
        "used": 7,
        "remaining": 0,
    }


def test_the_oldest_day_drops_out_with_its_bookings(api, clock):
    api.pay()
    assert searches_admitted(api) == 7
    clock.advance(DAY)
    assert searches_admitted(api) == 0
    clock.advance(DAY)
    assert searches_admitted(api) == 4


def test_the_allowance_is_shared_by_a_clients_keys(api):
    searches_admitted(api)
    assert Api.for_client("ACME").search().status_code == 429


def test_a_search_that_fails_is_given_back(api):
    assert [api.search(fail=7).json()["status"] for _ in range(6)] == [7] * 6
    assert searches_admitted(api) == 4


def test_a_poll_on_a_search_path_spends_no_allowance(api):
    configure('[[route]]\nmethod = "POST"\npath = "/search.do"\nsearch = "!(body.requestId)"')
    api.search(requestId="poll")
    api.search()
    usage = api.usage()
    assert (usage["quota"]["used"], usage["searches"]["used"]) == (2, 1)


@pytest.mark.parametrize(("net", "admitted"), [(False, 7), (True, 4)])
def test_a_cancellation_stops_counting_only_where_the_plan_nets_them(api, net, admitted):
    set_limits(net_cancellations=net)
    configure("""
        [[route]]
        method = "POST"
        path = "/v1/bookings/{id}/cancel"
        upstream = "supplier"
        cancellation = "path.id"
    """)
    api.pay("VJ-9")
    api.usage()
    api.post("/v1/bookings/VJ-9/cancel", {})
    assert Booking.objects.get().cancelled_at is not None
    assert searches_admitted(api) == admitted


def test_a_voided_booking_takes_its_searches_back(api):
    api.pay()
    api.usage()
    ledger.void(Booking.objects.all())
    assert searches_admitted(api) == 4


def test_an_emptied_redis_gets_its_searches_and_bookings_back(api, clock, redis):
    api.pay()
    for _ in range(5):
        api.search()
    clock.evaluate()
    redis.flushall()
    clock.evaluate()
    assert searches_admitted(api) == 2


def test_an_allowance_is_not_enforced_while_its_bookings_cannot_be_counted(api, private_servers):
    with postgres_stopped(private_servers):
        assert searches_admitted(api) == 12
    assert searches_admitted(api) == 0


def test_a_cap_needs_a_free_search():
    with pytest.raises(InvalidConfiguration, match="free_searches_per_day: A cap needs at least 1"):
        set_limits(free_searches_per_day=0)
