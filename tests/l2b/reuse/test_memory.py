"""Results keep to their budget."""

import pytest

from ratelimits.core.redis import request_redis
from tests.l2b.contracts.conftest import partner
from tests.l2b.reuse.conftest import serial


def kept_bytes(redis):
    return sum(redis.memory_usage(key, samples=0) for key in redis.scan_iter("l2b:{reuse}:results:*"))


def test_an_account_that_floods_it_pushes_out_only_its_own_oldest(api, airline, settings, redis):
    settings.L2B_MAX_REUSE_BYTES, airline.extra = 100_000, {"padding": "x" * 5000}
    robot, modest = partner("ROBOT"), [serial(api, adults=number) for number in range(3)]
    flood = [serial(robot, adults=number) for number in range(40)]
    assert kept_bytes(redis) <= 100_000
    assert [serial(api, adults=number) for number in range(3)] == modest
    assert (serial(robot, adults=39), serial(robot, adults=0)) == (flood[-1], flood[-1] + 1)


@pytest.fixture
def small_redis(redis):
    redis.config_set("maxmemory", int(redis.info("memory")["used_memory"] / 0.75) + 3_000_000)
    yield
    redis.config_set("maxmemory", 0)


def test_they_leave_a_small_redis_room_to_count(api, airline, small_redis):
    airline.extra = {"padding": "x" * 200_000}
    for number in range(40):
        serial(api, adults=number)
    assert serial(api, adults=39) == 40
    assert not request_redis.is_down


def test_what_has_expired_goes_at_an_evaluation(api, clock, redis):
    serial(api)
    assert all(redis.ttl(key) > 1800 for key in redis.scan_iter("l2b:{reuse}:results:*"))
    clock.advance(1801)
    clock.evaluate()
    assert kept_bytes(redis) == 0
