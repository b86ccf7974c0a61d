import random
import time
from datetime import timedelta

import pytest
from django.urls import reverse

from l2b.evaluation import trials
from l2b.evaluation.trials import Trial
from l2b.models import Rule, Snapshot
from tests.support.api import set_rule

HOUR = 3600
THRESHOLDS = {"warn_percent": 80, "control_percent": 100, "release_percent": 90, "recover_percent": 70}
STREAKS = {"control_after": 3, "release_after": 3, "recover_after": 3}
FORM = {"environment": "live", "window_hours": 6, "limit": 1, "base_orders": 1, "days": 7} | THRESHOLDS
FORM |= {"mode": "enforce", "on_miss": "reject", "action": "VERIFY"} | STREAKS


def verify_rule(**changes):
    rule = Rule.objects.get(action="VERIFY")
    vars(rule).update(changes)
    return rule


def test_an_unchanged_rule_reproduces_the_recorded_transitions(api, past, clock, settings):
    settings.L2B_EVALUATION_SECONDS = 1800
    set_rule(limit=10, window_hours=6)
    accounts, chance = [api.account, *map(past.account, "BCDE")], random.Random(6)
    for _ in range(70):
        for account in accounts:
            past.calls(account, chance.choice([0, 0, 0, 0, 1, 2, 20]))
            past.orders(account, chance.random() < 0.12, at=time.time() + chance.choice([0, 1799, 1799.5]))
        clock.evaluate()
    # The shorter period starts in the midst of episodes and streaks.
    for days in (7, 1):
        trial = Trial(verify_rule(), days, time.time())
        recorded = Snapshot.objects.transitions().filter(window_end__gt=trial.start)
        replayed = {
            (each.dimension.pk, *change) for each in trial.comparisons for change in each.proposed.transitions
        }
        assert replayed == set(recorded.values_list("dimension", "window_end", "state"))
        assert len(set(recorded.values_list("previous_state", "state"))) == 4
        assert all(each.proposed == each.recorded for each in trial.comparisons)


@pytest.fixture
def burst(api, past, clock):
    """A hundred calls on three actions, and then an order and a call in each of two hours."""
    for action in ("VERIFY", "GET_SEAT", "ORDER"):
        past.calls(api.account, 100, action=action)
    for _ in range(2):
        clock.advance(HOUR)
        past.orders(api.account, 1)
        past.calls(api.account, 1)
    clock.advance(10 * HOUR)
    clock.evaluate()


def test_it_says_who_would_have_been_controlled_when_and_at_what_cost(burst):
    trial = Trial(verify_rule(limit=1, window_hours=6), 7, time.time())
    (comparison,) = trial.comparisons
    assert [(f"{at:%H:%M}", state) for at, state in comparison.proposed.transitions] == [
        ("12:00", "WARNING"),
        ("12:15", "CONTROL"),
        ("18:10", "WARNING"),
        ("18:25", "NORMAL"),
    ]
    assert trial.proposed == (1, 1, 1, timedelta(hours=5, minutes=55), 2, 2)
    assert trial.recorded == (0, 0, 0, timedelta(), 0, 0)


def test_it_covers_only_the_dimensions_that_the_rule_would_win(api, burst):
    anything = Rule.objects.get(carrier=None)
    trial = Trial(anything, 7, time.time())
    assert ({each.dimension.action for each in trial.comparisons}, trial.outranked) == (
        {"GET_SEAT", "ORDER"},
        1,
    )
    assert Trial(Rule(environment="sandbox", limit=1, base_orders=1), 7, time.time()).comparisons == []
    # A rule that is being widened no longer stands in its own way.
    assert len(Trial(verify_rule(action=""), 7, time.time()).comparisons) == 3


def test_an_order_counts_once_and_order_itself_is_never_controlled(api, burst):
    trial = Trial(Rule(client=api.account.client, limit=1, base_orders=1), 7, time.time())
    assert (trial.proposed.warned, trial.proposed.controlled, trial.proposed.orders_in_control) == (3, 2, 2)


def test_past_the_limit_the_highest_ratios_are_replayed(api, burst, monkeypatch):
    monkeypatch.setattr(trials, "MOST_DIMENSIONS", 1)
    trial = Trial(Rule(client=api.account.client, limit=1, base_orders=1), 7, time.time())
    assert ([each.dimension.action for each in trial.comparisons], trial.left_out) == (["VERIFY"], 2)


def test_trying_saves_nothing(burst, admin_client):
    before = list(Rule.objects.values()), Snapshot.objects.count()
    rule = verify_rule()
    page = admin_client.post(
        reverse("admin:l2b_rule_try", args=[rule.pk]), FORM | {"carrier": rule.carrier_id}
    )
    assert "5 h 55 min" in page.text
    assert (list(Rule.objects.values()), Snapshot.objects.count()) == before


@pytest.mark.parametrize(
    ("values", "problem"),
    [
        ({"limit": ""}, "Limit: This field is required."),
        ({"recover_percent": 85}, "It must be below warn_percent"),
        ({"days": 400}, "400 is not one of the available choices"),
        ({"action": ""}, "already exists"),
    ],
)
def test_a_faulty_rule_is_explained_and_not_tried(configured, admin_client, values, problem):
    assert problem in admin_client.post(reverse("admin:l2b_rule_try"), FORM | values).text
