"""What is reused, for how long, and what a reused answer counts as."""

import gzip
import json
import time

import pytest

from l2b import protect
from l2b.reuse import results
from l2b.transfer.config import InvalidConfiguration
from ratelimits.core.redis import request_redis
from tests.l2b.contracts.conftest import book, counted, partner, set_contract
from tests.l2b.reuse.conftest import JSON, serial, set_pool, set_route, shop
from tests.support.api import l2b_headers, set_limits, set_rule
from tests.support.upstream import Reply


def test_a_repeat_is_answered_as_the_first_was_but_is_no_look(api, airline, url, clock):
    airline.headers = [("X-Currency", "EUR"), ("X-Amzn-RequestId", "1"), ("X-RateLimit-Remaining", "9")]
    live = shop(api, url, date="2027-04-01", nonce=1)
    clock.advance(7)
    again = api.post(url, '{"nonce": 2, "date": "2027-04-01",  "from": "SGN"}', headers={"X-Screen": "wide"})
    assert (again.content, l2b_headers(again)) == (live.content, l2b_headers(live))
    assert (again["Age"], again["Cache-Status"], again["X-Currency"]) == ("7", "l2b; hit", "EUR")
    assert ("X-Amzn-RequestId" in again, "X-RateLimit-Remaining" in again) == (False, False)
    assert "Cache-Status" not in live
    assert counted(clock) == {"VJ": 1}


def test_it_spends_quota_and_allowance_and_is_refused_without_them(api):
    set_limits(free_searches_per_day=3, searches_per_booking=0, search_window_days=1, mode="enforce")
    assert [shop(api).status_code for _ in range(4)] == [200, 200, 200, 429]


def test_no_result_is_served_past_reuse_seconds_with_the_upstream_s_age(api, airline, url, clock):
    airline.headers = [("Age", "800")]
    assert serial(api, url) == 1
    clock.advance(100)
    assert shop(api, url)["Age"] == "900"
    clock.advance(1)
    assert serial(api, url) == 2


def test_a_partner_can_ask_for_a_fresher_one(api, url, clock):
    def asking(control, header="Cache-Control"):
        return serial(api, url, {header: control})

    serial(api, url)
    clock.advance(10)
    assert [asking("max-age=10"), asking("max-age=9"), serial(api, url)] == [1, 2, 2]
    assert [asking("No-Cache"), asking("max-age=0"), asking("no-cache", "Pragma"), asking("no-store")] == [
        3,
        4,
        5,
        6,
    ]
    assert serial(api, url) == 5


def test_what_must_not_be_kept_is_not(api, airline, url):
    for change in (
        {"headers": [("Set-Cookie", "a=1")]},
        {"headers": [("Cache-Control", "max-age=5, No-Store")]},
        {"headers": [("Vary", "Accept, *")]},
        {"extra": {"status": 3}},
        {"extra": {"more": "search-1"}},
        {"headers": [("Age", "4294967295")]},
        {"status": 500},
        {"status": 202},
    ):
        vars(airline).update({"headers": [], "extra": {}, "status": 200} | change)
        assert shop(api, url).json()["serial"] != shop(api, url).json()["serial"], change


def test_nor_is_a_reply_that_cannot_be_read(api, upstream):
    set_route(success="")
    upstream.reply = Reply(b'{"offers": [{"carrier": "V')
    assert (shop(api).status_code, shop(api).status_code, len(upstream.received)) == (200, 200, 2)


def test_a_gzipped_result_is_inflated_for_a_caller_that_needs_it(api, upstream):
    body = json.dumps({"status": 0, "offers": []}).encode()
    upstream.reply = Reply(packed := gzip.compress(body), headers=[JSON, ("Content-Encoding", "gzip")])
    answers = [
        shop(api, headers=each).content
        for each in ({"Accept-Encoding": "gzip"}, {}, {"Accept-Encoding": "gzip"})
    ]
    assert (answers, len(upstream.received)) == ([packed, body, packed], 1)


@pytest.fixture
def shed(api, clock):
    """It shares ACME's pool, and is shed on VJ."""
    robot = partner("ROBOT")
    set_pool("public", api, robot)
    set_contract(limit=10, mode="enforce")
    book(api, 1)
    for number in range(30):
        shop(robot, adults=number)
    clock.evaluate(2)
    shop(robot, adults=99)
    return robot


def test_a_shed_client_gets_what_is_no_look_but_cannot_force_a_look(api, shed):
    assert shop(shed, date="new").status_code == 429
    live = shop(api, date="new")
    reused, forced = shop(shed, date="new"), shop(shed, headers={"Cache-Control": "no-cache"}, date="new")
    assert (reused.content, l2b_headers(reused)[0]) == (live.content, "WARNING")
    assert (forced.content, l2b_headers(forced)[0]) == (live.content, "DEGRADED")


def test_a_single_use_result_is_neither_reused_nor_degraded_to(api, shed):
    set_route(single_use=True)
    assert serial(api) != serial(api)
    assert shop(shed, adults=99).status_code == 429


def test_a_reused_answer_s_tokens_name_their_carrier_to_a_client_in_control(api, airline, clock):
    set_pool("public", api, other := partner("OTHER"))
    set_rule(limit=1, base_orders=1)
    airline.extra = {"routing": {"fromSegments": [{"carrier": "VJ"}]}}
    for _ in range(5):
        other.verify()
    clock.evaluate(4)
    token = shop(api).json()["offers"][0]["token"]
    assert (shop(other)["Cache-Status"], l2b_headers(other.verify(token))[0]) == ("l2b; hit", "REJECTED")


def test_a_purge_drops_what_it_names_and_what_is_in_flight(api, airline, url, clock):
    def serials():
        return [serial(api, url, **{"from": market}) for market in ("SGN", "HAN", "CEB")]

    assert serials() == [1, 2, 3]
    assert (results.purge(time.time(), market="sgn"), serials()) == (1, [4, 2, 3])
    assert (results.purge(time.time(), carrier="5J"), serials()) == (1, [4, 2, 5])
    assert (results.purge(time.time(), route="/other"), results.purge(time.time(), route=url)) == (0, 3)
    airline.before_answering = lambda: (clock.advance(1), results.purge(time.time(), route=url))
    assert [serial(api, url), serial(api, url)] == [6, 7]


def test_a_change_to_the_route_or_its_upstream_drops_its_results_even_if_undone(api):
    seen = [serial(api)]
    for change in (
        {"reuse_seconds": 60},
        {"reuse_seconds": 900},
        {"upstream": {"live_headers": {"X-Office": "2"}}},
        {},
    ):
        set_route(**change)
        seen.append(serial(api))
    assert seen == [1, 2, 3, 4, 4]


def test_without_redis_or_its_contents_calls_go_live(api, url, redis, monkeypatch):
    serial(api, url)
    redis.flushall()
    assert [serial(api, url), serial(api, url)] == [2, 2]
    monkeypatch.setattr(request_redis, "is_down", True)
    assert [serial(api, url), serial(api, url)] == [3, 4]


def test_only_a_search_can_be_reused():
    with pytest.raises(InvalidConfiguration, match="Only a search can be reused"):
        set_route(action="VERIFY")
    with pytest.raises(ValueError, match="Only a search can be reused"):
        protect(reuse="on")
