import time
from itertools import combinations

import pytest

from l2b.counting import buffer, moving
from l2b.evaluation import runs
from l2b.models import Dimension, Rule, SlotCount, Snapshot, UnidentifiedCalls
from ratelimits.core.redis import RedisUnavailable, background_redis
from ratelimits.core.redis_keys import AccountKeys
from tests.support.api import configure, l2b, l2b_headers, set_limits, set_rule

HOUR = 3600


def verify(api, times):
    for _ in range(times):
        api.verify()


def test_the_worked_example_over_http(api, clock):
    set_limits(burst=1000)
    verify(api, 320)
    for order in range(3):
        api.pay(f"VJ-{order}")
    api.pay("5J-0")
    clock.evaluate()
    assert l2b_headers(api.verify()) == ("WARNING", "64", "80", "1440")
    assert api.dimension() == {
        "carrier": "VJ",
        "action": "VERIFY",
        "state": "WARNING",
        "requests": 320,
        "paidOrders": 3,
        "currentL2b": 64,
        "limit": 80,
        "usagePercent": 80,
        "windowMinutes": 1440,
        "windowEnd": "2027-03-10T12:00:00Z",
    }


def test_only_successful_live_calls_are_in_n(api, clock):
    set_limits(burst=3)
    api.verify()
    api.verify(fail=202)
    verify(api, 4)
    clock.evaluate()
    assert list(SlotCount.objects.values_list("live", "failed")) == [(2, 1)]


def test_the_window_includes_its_end_but_not_its_start(api, clock):
    api.verify()
    api.pay()
    clock.evaluate()
    clock.advance(24 * HOUR - 600)
    clock.evaluate()
    assert (api.dimension()["requests"], api.dimension()["paidOrders"]) == (1, 1)
    clock.evaluate()
    assert (api.dimension()["requests"], api.dimension()["paidOrders"]) == (0, 0)


def test_evaluating_a_slot_again_or_an_older_one_changes_nothing(api, clock):
    set_rule(limit=1)
    verify(api, 5)
    clock.evaluate(2)
    before = list(Dimension.objects.values()), list(Snapshot.objects.values())
    assert "Evaluated 0 dimension(s)" in l2b("evaluate")
    runs.evaluate_batch([api.account.pk], int(time.time()) - 601, time.time())
    assert (list(Dimension.objects.values()), list(Snapshot.objects.values())) == before


def test_the_command_evaluates_the_latest_slot(api, clock):
    set_rule(limit=1)
    verify(api, 2)
    buffer.calls.flush()
    clock.advance(310)
    assert l2b("evaluate").splitlines() == [
        "ACME (live) VJ VERIFY: NORMAL -> WARNING",
        "Evaluated 1 dimension(s) up to 2027-03-10T12:05:00Z.",
    ]


def test_a_quiet_dimension_is_evaluated_until_it_is_normal_and_empty(api, clock):
    set_rule(limit=1)
    verify(api, 5)
    clock.evaluate(4)
    clock.advance(72 * HOUR)
    assert "".join(step.dimension.state[0] for step in clock.evaluate(9)) == "CCWWWN"


def test_snapshots_are_hourly_while_normal_and_keep_the_rule_they_used(api, clock):
    api.verify()
    clock.evaluate(13)
    set_rule(limit=0.5)
    clock.evaluate(2)
    snapshots = Snapshot.objects.order_by("window_end")
    assert [(f"{s.window_end:%H:%M}", s.previous_state, s.state, s.terms.limit) for s in snapshots] == [
        ("12:00", "", "NORMAL", 80),
        ("13:00", "", "NORMAL", 80),
        ("13:05", "NORMAL", "WARNING", 0.5),
        ("13:10", "", "WARNING", 0.5),
    ]


def test_traffic_is_counted_without_a_rule_so_a_new_one_has_history(api, clock):
    Rule.objects.all().delete()
    verify(api, 3)
    clock.evaluate()
    assert api.usage()["dimensions"] == []
    clock.advance(30 * HOUR)
    clock.evaluate()
    set_rule(limit=10, base_orders=1, window_hours=48)
    clock.evaluate()
    assert l2b_headers(api.verify()) == ("NORMAL", "3", "10", "2880")


def test_the_most_specific_rule_wins(api, clock):
    parts = ['client = "ACME"', 'carrier = "VJ"', 'action = "VERIFY"']
    scopes = [scope for size in range(4) for scope in combinations(parts, size)]
    scopes.sort(key=lambda scope: [part in scope for part in parts])
    Rule.objects.all().delete()
    api.verify()
    for limit, scope in enumerate(scopes, start=10):
        configure("\n".join(["[[rule]]", *scope, f"limit = {limit}", "base_orders = 1"]))
        clock.evaluate()
        assert api.dimension()["limit"] == limit


def test_a_shadow_rule_yields_to_any_other_and_only_ops_see_it(api, clock):
    set_rule(mode="shadow", limit=1)
    verify(api, 5)
    clock.evaluate()
    assert api.dimension()["limit"] == 200
    Rule.objects.filter(carrier=None).delete()
    clock.evaluate(4)
    assert Dimension.objects.get().state == "CONTROL"
    assert l2b_headers(api.verify()) == ("NORMAL", "unknown", "unknown", "unknown")
    assert api.usage()["dimensions"] == []


def test_calls_without_a_carrier_are_counted_for_ops(api, clock):
    api.offers("ZZ")
    clock.evaluate()
    assert (UnidentifiedCalls.objects.get().calls, Dimension.objects.count()) == (1, 0)


class TestCountsMoveExactlyOnce:
    def test_when_the_evaluation_dies_before_its_commit(self, api, clock, monkeypatch):
        verify(api, 3)
        with monkeypatch.context() as patch:
            patch.setattr(moving, "add_counts", lambda *counts: 1 / 0)
            with pytest.raises(ZeroDivisionError):
                clock.evaluate()
        verify(api, 2)
        clock.evaluate()
        assert api.dimension()["requests"] == 5

    def test_when_a_failover_brings_back_old_counts(self, api, clock, redis):
        verify(api, 3)
        buffer.calls.flush()
        key = AccountKeys(api.account.pk).counts
        replica = redis.dump(key)
        clock.evaluate(2)
        redis.restore(key, 0, replica)
        clock.evaluate()
        assert api.dimension()["requests"] == 3

    def test_when_the_reply_to_a_flush_is_lost(self, api, clock, monkeypatch):
        verify(api, 3)
        exchange = background_redis.exchange

        def lose_reply(commands):
            if exchange(commands):
                raise RedisUnavailable

        with monkeypatch.context() as patch:
            patch.setattr(background_redis, "exchange", lose_reply)
            buffer.calls.flush()
        api.verify()
        clock.evaluate()
        assert api.dimension()["requests"] == 4
