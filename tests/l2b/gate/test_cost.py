"""What a call may cost, in round trips and queries."""

import pytest

from ratelimits.core.redis import request_redis


@pytest.mark.parametrize(
    ("call", "round_trips"),
    [
        (lambda api: api.offers(), 1),
        (lambda api: api.search(), 1),
        (lambda api: api.search(fail=1), 2),
        (lambda api: api.verify("VJ-known"), 2),
        (lambda api: api.verify("VJ-new"), 2),
    ],
    ids=["carrier in the body", "search", "search given back", "known token", "new token"],
)
def test_a_normal_call_runs_no_sql(api, clock, monkeypatch, django_assert_num_queries, call, round_trips):
    api.offers()
    api.verify("VJ-known")
    clock.evaluate()
    trips, exchange = [], request_redis.exchange
    monkeypatch.setattr(request_redis, "exchange", lambda commands: trips.append(commands) or exchange(commands))
    with django_assert_num_queries(0):
        assert call(api).status_code == 200
    assert len(trips) == round_trips
