"""Keeping the seller inside an enforced contract."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest
from django.db.backends.utils import CursorWrapper
from django.http import JsonResponse, StreamingHttpResponse
from django.urls import path
from django.utils import timezone

from l2b import overrides, protect
from l2b.evaluation import looks, runs, shedding
from l2b.models import Carrier, Rule
from l2b.models.carriers import CarrierRatio
from l2b.models.contracts import AirlineCount, Episode
from l2b.models.overrides import Override
from l2b.policy.sharing import QUIET_EVALUATIONS
from l2b.reuse.markets import Markets, markets
from l2b.transfer.config import InvalidConfiguration
from ratelimits.core import config_cache
from ratelimits.core.redis import request_redis
from ratelimits.core.redis.nodes import Link
from tests.l2b.contracts.conftest import book, counted, partner, set_contract
from tests.support.api import Api, add_routes, configure, l2b_headers, set_limits
from tests.support.spying import count_calls
from tests.support.upstream import Reply
from webhooks.events import TYPES
from webhooks.models import Channel, Delivery

LIMIT = 10


@protect(search=True, carrier="body.airlines", response_carrier="carriers", skips_carriers=True)
def search(request):
    skipped = request.headers.get("X-L2B-Skip-Carriers", "")
    return JsonResponse(
        {"carriers": [each for each in ("VJ", "5J") if each not in skipped], "skipped": skipped}
    )


@protect(search=True, response_carrier="carriers")
def streamed(request):
    return StreamingHttpResponse([b'{"carriers": ', b'["VJ"]}'], content_type="application/json")


urlpatterns = [path("view", search), path("streamed", streamed)]


def state(response):
    return l2b_headers(response)[0]


def notices(client, kind="l2b.search_shedding"):
    deliveries = Delivery.objects.filter(type=kind, channel__client=client).order_by("pk")
    return [json.loads(delivery.body)["data"] for delivery in deliveries]


def override(kind, **parts):
    overrides.start(
        Override(kind=kind, reason="A test", expires_at=timezone.now() + timedelta(days=1), **parts)
    )
    config_cache.poll()


@pytest.fixture
def robot(api, clock):
    """It has taken VJ over its contract, and has just been warned. ACME is within the limit."""
    robot = partner("ROBOT")
    for client in (None, robot.account.client, api.account.client):
        Channel.objects.create(client=client, kind="webhook", target="https://example.com/hook")
    set_contract(limit=LIMIT, mode="enforce")
    book(api, 2)
    for market in ("SGN", "HAN", "CEB"):
        api.search(fromCity=market)
    for _ in range(30):
        robot.search(airlines=["VJ"])
    clock.evaluate()
    return robot


@pytest.fixture
def shed(robot, clock):
    robot.search(airlines=["VJ"], adultNum=2)
    clock.evaluate()
    return robot


def test_a_client_is_told_one_evaluation_before_it_is_shed(api, robot, clock):
    (notice,) = notices(robot.account.client)
    assert {
        name: notice[name] for name in ("state", "carrier", "requests", "paidOrders", "limit", "ordersNeeded")
    } == {
        "state": "STARTED",
        "carrier": "VJ",
        "requests": 30,
        "paidOrders": 0,
        "limit": LIMIT,
        "ordersNeeded": 3,
    }
    assert (
        "It ends with 3 more paid order(s)" in TYPES["l2b.search_shedding"].describe(notice).advice[0].english
    )
    list(runs.evaluate(time.time()))  # as a second beat would
    assert state(robot.search()) == "WARNING"
    clock.evaluate()
    refused = robot.search(airlines=["VJ"])
    assert [refused.status_code, state(refused), refused["x-l2b-carrier"], refused["x-l2b-reason"]] == [
        429,
        "REJECTED",
        "VJ",
        "contract",
    ]
    assert (state(api.search()), notices(api.account.client)) == ("NORMAL", [])


def test_a_repeat_is_degraded_and_neither_is_a_look(shed, upstream, clock):
    before, used = counted(clock), shed.usage()["searches"]["used"]
    degraded = shed.search(airlines=["VJ"], adultNum=2)
    assert (state(degraded), degraded["x-l2b-reason"], degraded.json()["status"]) == (
        "DEGRADED",
        "contract",
        0,
    )
    shed.search()
    assert (counted(clock), shed.usage()["searches"]["used"]) == (before, used)


@pytest.mark.parametrize(
    ("search", "expected"),
    [
        ({"airlines": ["5J"]}, "NORMAL"),
        ({"fromCity": "CEB"}, "NORMAL"),
        ({"fromCity": "HAN"}, "REJECTED"),
        ({"fromCity": "ZZZ"}, "REJECTED"),
        ({"airlines": ["5J", "vj"]}, "REJECTED"),
        ({"airlines": []}, "REJECTED"),
        ({"airlines": ["5J", "QQ"]}, "REJECTED"),
        ({"AIRLINES": ["5J"]}, "REJECTED"),
        ({"fromCity": "CEB", "TO_CITY": "HAN"}, "REJECTED"),
    ],
    ids=str,
)
def test_leaving_the_carrier_out_escapes_nothing(shed, search, expected):
    assert state(shed.search(**search)) == expected


def test_a_warned_client_cannot_teach_a_market_to_forget_its_carrier(api, robot, upstream, clock):
    without_it = Reply({"status": 0, "routings": [{"fromSegments": [{"carrier": "5J"}]}]})
    upstream.reply = without_it
    robot.search(excluded=["VJ"])
    clock.evaluate()
    assert state(robot.search()) == "REJECTED"
    api.search()
    assert state(robot.search()) == "NORMAL"


def test_other_workers_hear_of_a_market(api):
    api.search(fromCity="CEB")
    markets.sync()
    another = Markets()
    another.sync()
    assert another.get("live /search.do", "CEB") == {"5J"}


def test_only_searches_of_flights_are_shed(shed):
    add_routes({"path": "/hotels", "search": True})
    assert [state(shed.offers()), shed.post("/hotels", {}).status_code] == ["NORMAL", 200]
    assert Api.for_client("ROBOT", "sandbox").search().json().get("code") != "l2b_rejected"


def test_an_upstream_that_can_skip_gets_every_search_with_another_carrier_left(shed, upstream, clock):
    add_routes(skips_carriers=True)
    before = counted(clock)
    for search in ({}, {"airlines": ["VJ", "5J"]}, {"fromCity": "ZZZ"}):
        assert (
            shed.post(
                "/search.do", {"fromCity": "SGN"} | search, headers={"X-L2B-Skip-Carriers": "5J"}
            ).status_code
            == 200
        )
        assert upstream.received[-1].headers.get_all("X-L2B-Skip-Carriers") == ["VJ"]
    assert [state(shed.search(fromCity="HAN")), state(shed.search(airlines=["VJ"]))] == ["REJECTED"] * 2
    assert counted(clock) == before | {"5J": before["5J"] + 2}


def test_so_does_a_marked_view(api, shed, clock, settings):
    settings.ROOT_URLCONF, before = __name__, counted(clock)
    forged = {"headers": {"X-L2B-Skip-Carriers": "5J"}}
    assert [each.post("/view", {}, **forged).json()["skipped"] for each in (shed, api)] == ["VJ", ""]
    assert state(shed.post("/view", {"airlines": "VJ"})) == "REJECTED"
    assert counted(clock) == {"VJ": before["VJ"] + 1, "5J": before["5J"] + 2}


def test_a_rule_for_searches_blocks_in_the_same_way(api, clock):
    configure('rule = [{ action = "SEARCH", carrier = "VJ", limit = 1, base_orders = 1, mode = "enforce" }]')
    for _ in range(4):
        api.search()
        clock.evaluate()
    degraded, rejected = api.search(), api.search(adultNum=2)
    assert [l2b_headers(degraded)[:3], state(rejected)] == [("DEGRADED", "4", "1"), "REJECTED"]
    assert (rejected["x-l2b-carrier"], "x-l2b-reason" in rejected) == ("VJ", False)
    assert state(api.search(airlines=["5J"])) == "NORMAL"


@pytest.mark.parametrize(
    "relief",
    [
        lambda robot: override("exempt", account=robot.account),
        lambda robot: override("exempt", account=robot.account, carrier="VJ", action="SEARCH"),
        lambda robot: override("control_off"),
        lambda robot: set_contract(mode="observe"),
    ],
    ids=["an exemption", "a narrow one", "the switch", "observe"],
)
def test_ops_can_stop_it_at_once_and_the_client_is_told(shed, clock, relief):
    relief(shed)
    assert state(shed.search()) == "NORMAL"
    clock.evaluate()
    assert [notice["state"] for notice in notices(shed.account.client)] == ["STARTED", "ENDED"]


def test_a_freeze_starts_no_shedding_and_granted_orders_end_it(robot, clock):
    override("freeze", carrier="VJ")
    clock.evaluate()
    assert state(robot.search()) == "WARNING"
    overrides.end(Override.objects.get())
    clock.evaluate()
    assert state(robot.search(adultNum=3)) == "REJECTED"
    override("grant_orders", account=robot.account, carrier="VJ", amount=4)
    clock.evaluate()
    assert state(robot.search(adultNum=3)) == "WARNING"


def test_a_freeze_does_not_shed_a_warned_client_that_there_was_room_for(api, clock):
    fair = partner("FAIR")
    set_contract(limit=LIMIT, mode="enforce")
    book(api, 10)
    for _ in range(50):
        fair.search(airlines=["VJ"])
    clock.evaluate(6)
    override("freeze", carrier="VJ")
    clock.evaluate()
    assert {state(fair.search(airlines=["VJ"], adultNum=each)) for each in range(30)} == {"WARNING"}


def test_a_pause_ends_no_episode_while_the_contract_is_over(shed, clock):
    clock.evaluate(3 * QUIET_EVALUATIONS)
    assert [state(shed.search(airlines=["VJ"], adultNum=each)) for each in (3, 4, 5)][-1] == "REJECTED"


def test_a_skipped_carrier_is_no_look_though_the_reply_cannot_be_read(shed, upstream, clock):
    add_routes(skips_carriers=True)
    before = counted(clock)
    upstream.reply = Reply(b"<xml/>")
    assert shed.search().status_code == 200
    assert counted(clock) == before | {"5J": before["5J"] + 1}


@pytest.mark.parametrize("fault", ["Celery stops", "Redis is down", "Redis is emptied"])
def test_it_fails_open(shed, clock, redis, monkeypatch, fault):
    {
        "Celery stops": lambda: clock.advance(3 * 300 + 61),
        "Redis is down": lambda: monkeypatch.setattr(request_redis, "is_down", True),
        "Redis is emptied": redis.flushall,
    }[fault]()
    assert shed.search().status_code == 200


def test_shedding_that_comes_and_goes_is_one_episode_which_a_client_can_book_its_way_out_of(shed, clock):
    book(shed, 4)
    clock.evaluate()
    assert [state(shed.search()) for _ in range(40)] == ["WARNING"] * 40
    clock.evaluate()
    assert state(shed.search(adultNum=3)) == "REJECTED"
    book(shed, 20)
    clock.evaluate(QUIET_EVALUATIONS)
    assert [notice["state"] for notice in notices(shed.account.client)] == ["STARTED", "ENDED"]
    assert (state(shed.search()), Episode.objects.open().count()) == ("NORMAL", 0)


def test_ops_are_told_once_when_shedding_cannot_hold_it(shed, clock):
    clock.evaluate(2)
    titles = [notice["title"] for notice in notices(None, "l2b.attention_needed")]
    assert titles == [
        "VJ has reached 100% of its contracted limit",
        "Shedding cannot hold VJ inside its contract",
    ]


@pytest.mark.parametrize("period", ["rolling", "month"])
def test_a_robot_gets_the_room_that_a_booking_partner_makes_and_no_more(api, clock, period):
    robot, usages = partner("ROBOT"), []
    set_contract(limit=LIMIT, period=period, mode="enforce")
    book(api, 10)
    for step in range(14):
        book(api, 2)
        assert all(api.search().status_code == 200 for _ in range(4))
        for number in range(40):
            robot.search(adultNum=step * 40 + number)
            clock.advance(7)
        clock.evaluate()
        usages.append(CarrierRatio.objects.get(carrier__code="VJ").standing.usage_percent)
    assert 85 <= usages[-1] <= max(usages) <= 100


@pytest.mark.parametrize(
    ("terms", "problem"),
    [({}, "nothing to enforce"), ({"limit": 1, "actions": ["VERIFY"]}, "Only searches are shed")],
)
def test_a_contract_that_could_not_be_enforced_is_refused(terms, problem):
    with pytest.raises(InvalidConfiguration, match=problem):
        set_contract(mode="enforce", **terms)


def test_a_search_under_a_contract_takes_one_round_trip_and_no_sql(api, robot, monkeypatch):
    trips, statements = (
        count_calls(monkeypatch, Link, "converse"),
        count_calls(monkeypatch, CursorWrapper, "execute"),
    )
    assert (api.search().status_code, len(trips), statements) == (200, 1, [])


def test_a_filter_that_lets_the_carrier_through_escapes_only_once(shed, upstream):
    upstream.reply = Reply({"status": 0, "routings": [{"fromSegments": [{"carrier": "VJ"}]}]})
    assert [shed.search(airlines=["5J"], adultNum=n).status_code for n in range(3)] == [200, 429, 429]


def test_a_call_that_is_refused_for_its_rate_takes_nothing_from_the_share(shed, clock):
    set_limits("ROBOT", rate_per_second=1, burst=1)
    shedding._publish({shed.account.pk: {"VJ": 150}}, time.time())  # one in two seconds
    live = 0
    for number in range(60):
        live += shed.search(airlines=["VJ"], adultNum=9 + number).status_code == 200
        clock.advance(0.2)
    assert live >= 5


def test_deleting_the_carrier_ends_its_episodes(shed):
    Rule.objects.all().delete()
    Carrier.objects.get(code="VJ").delete()
    assert [each["state"] for each in notices(shed.account.client)] == ["STARTED", "ENDED"]


@pytest.mark.parametrize(("airlines_count", "is_lost"), [(0, False), (30_000, True)])
def test_ops_hear_of_a_young_month_only_if_it_will_be_lost(api, clock, airlines_count, is_lost):
    Channel.objects.create(client=None, kind="webhook", target="https://example.com/hook")
    set_contract(limit=LIMIT, period="month", mode="enforce")
    clock.move_to(datetime(2027, 3, 30, 12, tzinfo=UTC))
    book(api, 20)
    api.search(airlines=["VJ"])
    clock.evaluate()
    clock.move_to(datetime(2027, 4, 1, 1, tzinfo=UTC))
    looks.enter(AirlineCount(carrier=Carrier.objects.get(code="VJ"), looks=airlines_count or LIMIT + 2))
    clock.evaluate()
    ratio = CarrierRatio.objects.get(carrier__code="VJ")
    assert (ratio.standing.excess > 0, ratio.is_lost) == (True, is_lost)
    assert len(notices(None, "l2b.attention_needed")) == 2 * is_lost


def test_a_view_that_streams_its_document_is_counted(api, clock, settings):
    settings.ROOT_URLCONF = __name__
    assert b"".join(api.post("/streamed", {})) == b'{"carriers": ["VJ"]}'
    assert counted(clock) == {"VJ": 1}
