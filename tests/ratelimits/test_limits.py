import time
from datetime import UTC, datetime

import pytest
import time_machine
from redis import TimeoutError as RedisTimeout

from l2b.transfer.config import InvalidConfiguration
from ratelimits.core.redis import request_redis
from ratelimits.core.redis.nodes import Link
from tests.support.api import Api, set_limits, statuses
from tests.support.faults import redis_paused


@pytest.fixture(autouse=True)
def two_a_second_burst_five(configured):
    set_limits(rate_per_second=2, burst=5)


def test_the_sixth_instant_call_is_refused_in_the_standard_body(api):
    *admitted, refused = (api.offers() for _ in range(6))
    assert statuses(admitted) == [200] * 5
    assert (refused.status_code, refused["Retry-After"]) == (429, "1")
    assert refused.json() == {
        "code": "api_rate_limited",
        "status": 429,
        "msg": "This key allows 2 requests a second, in bursts of 5. Retry in 1 s.",
    }
    assert refused["x-l2b-state"] == "NORMAL"


def test_responses_carry_the_rate_limit_fields(api):
    set_limits(daily_quota=2000)
    api.offers()
    response = api.offers()
    assert response["RateLimit-Policy"] == '"burst";q=5;w=3, "daily";q=2000;w=86400'
    assert response["RateLimit"] == '"burst";r=3;t=1, "daily";r=1998;t=43200'


@pytest.mark.parametrize(("rate", "burst", "wait"), [(1, 20, 1), (0.1, 3, 10), (0.07, 2, 15)])
def test_an_empty_bucket_says_when_the_next_token_comes_as_retry_after_does(api, rate, burst, wait):
    set_limits(rate_per_second=rate, burst=burst)
    *_, refused = (api.offers() for _ in range(burst + 1))
    assert (refused["RateLimit"].split(",")[0], refused["Retry-After"]) == (
        f'"burst";r=0;t={wait}',
        str(wait),
    )


@pytest.mark.parametrize(
    ("limits", "wait"),
    [
        ({"rate_per_second": 100, "burst": 1}, 1),
        ({"rate_per_second": 0.5, "burst": 1}, 2),
        ({"rate_per_second": 0.1, "burst": 1}, 10),
        ({"rate_per_second": 0.07, "burst": 1}, 15),
        ({"daily_quota": 1}, 43200),
        ({"daily_quota": 1, "burst": 1}, 43200),
    ],
)
def test_waiting_exactly_retry_after_is_enough_and_a_second_less_is_not(api, clock, limits, wait):
    set_limits(**limits)
    assert api.offers().status_code == 200
    assert api.offers()["Retry-After"] == str(wait)
    clock.advance(wait - 1)
    assert api.offers().status_code == 429
    clock.advance(1)
    assert api.offers().status_code == 200


@pytest.mark.parametrize("limits", [{"burst": 0}, {"rate_per_second": 0}, {"rate_per_second": float("nan")}])
def test_a_bucket_that_could_admit_nothing_is_refused_at_save(limits):
    with pytest.raises(InvalidConfiguration, match=f"live: {next(iter(limits))}: "):
        set_limits(**limits)


def test_only_admitted_searches_spend_quota_and_allowance(api):
    assert statuses(api.search() for _ in range(100)).count(200) == 5
    usage = api.usage()
    assert (usage["quota"]["used"], usage["searches"]["used"]) == (5, 5)


def test_days_are_utc_days_wherever_the_server_is(api, clock, settings):
    settings.TIME_ZONE = "Asia/Shanghai"
    set_limits(daily_quota=1)
    clock.move_to(datetime(2027, 3, 10, 23, 59, 58, tzinfo=UTC))
    api.offers()
    refused = api.offers()
    assert (refused.json()["code"], refused["Retry-After"]) == ("api_quota_exceeded", "2")
    assert api.usage()["quota"] == {"limit": 1, "used": 1, "remaining": 0, "resetsAt": "2027-03-11T00:00:00Z"}


def test_workers_whose_clocks_differ_share_one_bucket():
    api, started, admitted = Api.for_client("ACME"), time.time(), 0
    for call in range(20):
        with time_machine.travel(time.time() + 5 * (call % 2)):
            admitted += api.offers().status_code == 200
    assert 5 <= admitted <= 5 + 2 * (time.time() - started)


def test_bad_bodies_spend_the_bucket_too(api):
    assert statuses(api.post("/verify.do", "{") for _ in range(6)) == [400] * 5 + [429]


def test_a_heavy_body_is_charged_once_and_is_not_read_for_a_limited_caller(api, monkeypatch):
    assert statuses(api.offers(padding="x" * 100_000) for _ in range(5)) == [200] * 5
    monkeypatch.setattr("l2b.gateway.partner.read_body", lambda *given: pytest.fail("It was read."))
    refused = api.offers(padding="x" * 100_000)
    assert (refused.json()["code"], "r=499995" in refused["RateLimit"]) == ("api_rate_limited", True)


def test_each_key_has_its_own_bucket(api):
    assert statuses(api.offers() for _ in range(6))[-1] == 429
    assert Api.for_client("ACME").offers().status_code == 200


def test_a_search_storm_does_not_block_payment(api):
    set_limits(daily_quota=5)
    assert statuses(api.search() for _ in range(6))[-1] == 429
    assert statuses([api.order(), api.pay()]) == [200, 200]


def test_a_plan_that_observes_counts_but_refuses_nothing(api):
    set_limits(mode="observe", daily_quota=2, free_searches_per_day=1, search_window_days=1)
    assert statuses(api.search() for _ in range(8)) == [200] * 8
    usage = api.usage()
    assert (usage["quota"]["used"], usage["searches"]["used"], usage["searches"]["remaining"]) == (8, 8, 0)


def test_a_script_whose_reply_is_lost_charges_once(api, monkeypatch):
    api.offers()
    converse = Link.converse

    def lose_reply(link, commands):
        converse(link, commands)
        raise RedisTimeout

    with monkeypatch.context() as patch:
        patch.setattr(Link, "converse", lose_reply)
        assert api.offers().status_code == 200
    request_redis.probe()
    assert api.usage()["quota"]["used"] == 2


def test_scripts_are_loaded_again_after_redis_forgets_them(api, redis):
    api.verify()
    redis.script_flush()
    assert '"burst";r=3' in api.verify()["RateLimit"]


def test_while_redis_hangs_each_worker_keeps_a_local_bucket(api, private_servers):
    with redis_paused(private_servers):
        responses = [api.offers() for _ in range(6)]
    assert statuses(responses) == [200] * 5 + [429]
    assert responses[0]["x-l2b-current"] == "unknown"


def test_a_quota_is_rebuilt_after_redis_is_emptied(api, clock, redis):
    for _ in range(3):
        api.offers()
    clock.evaluate()
    redis.flushall()
    api.offers()
    clock.evaluate(2)
    assert api.usage()["quota"]["used"] == 4


def test_every_key_in_redis_expires(api, clock, redis):
    set_limits(burst=100)
    for _ in range(2):
        for call in (api.search, api.verify, api.offers, api.order, api.pay, api.usage):
            call()
        api.search(fail=1)
        clock.evaluate()
    lifetimes = {key: redis.ttl(key) for key in redis.scan_iter()}
    assert len(lifetimes) > 5
    assert [key for key, seconds in lifetimes.items() if seconds < 0] == []
