import re
import time
from datetime import timedelta

import pytest
from django.utils import timezone

from l2b import overrides
from l2b.evaluation.apply_changes import settle_lapsed
from l2b.models import Dimension
from l2b.models.overrides import Override
from portal.forecast import forecast
from tests.portal.people import csv_lines
from tests.support.api import configure, set_limits, set_rule

VJ = "VJ", "VERIFY"


@pytest.fixture(autouse=True)
def small_limit(api):
    """Five requests an order, so ten are allowed with none."""
    set_limits(burst=1000)
    set_rule(limit=5, window_hours=6)


def verify(api, times):
    for number in range(times):
        api.verify(f"VJ-{number}")


def pay(api, times, name="new"):
    for number in range(times):
        assert api.pay(f"VJ-{name}-{number}").json()["status"] == 0


def state():
    return Dimension.objects.get(carrier="VJ", action="VERIFY", account__environment="live").state


def promised(owner):
    """The orders, the seconds that they take, and the seconds of pause, as the page words them."""
    found = re.search(
        r"(\d+) more orders? on VJ, paid now, would bring \w+ in (\d+ min|\d+ h) (.+?) of pause",
        owner.read("dimension", *VJ),
    )
    seconds = {"h": 3600, "min": 60}
    waits = (
        sum(int(n) * seconds[unit] for n, unit in re.findall(r"(\d+) (\w+)", text))
        for text in found.groups()[1:]
    )
    return int(found[1]), *waits


def seconds_until(wanted, clock):
    start = time.time()
    while state() != wanted:
        clock.evaluate()
    return time.time() - start


def test_the_page_puts_the_clients_numbers_in_the_formula(api, owner, clock):
    verify(api, 13), pay(api, 1)
    clock.evaluate()
    page = owner.read("dimension", *VJ)
    assert "VJ VERIFY is in WARNING" in page
    assert "13 live requests ÷ ( 1 paid orders + 2 base ) = 4.33 ratio" in page
    assert "4.33 ratio ÷ 5 limit = 86.67% usage" in page
    assert "NORMAL → WARNING 86.67% 13 1 Evaluation" in page


def test_the_page_counts_toward_control_and_then_counts_each_outcome(api, owner, clock):
    verify(api, 9)
    clock.evaluate()
    verify(api, 2)
    clock.evaluate(2)
    assert "CONTROL: evaluations in a row at 100% or more 2 of 3" in owner.read("dimension", *VJ)
    clock.evaluate()
    verify(api, 5)
    clock.evaluate()
    page = owner.read("dimension", *VJ)
    assert "new ones are rejected with 907" in page
    assert re.search(r"Live 11.*Degraded 2.*Rejected 3.*Failed 0", page)


def test_control_is_not_claimed_once_the_evaluation_is_too_old_to_act_on(api, owner, clock):
    verify(api, 11)
    clock.evaluate(4)
    clock.advance(3 * 300 + 61)
    assert api.verify("VJ-new").headers["x-l2b-state"] == "NORMAL"
    for page in (owner.read("overview"), owner.read("dimension", *VJ)):
        assert "Evaluation is running late" in page
        assert "rejected with 907" not in page


def test_there_is_no_room_to_spare_when_only_a_freeze_keeps_the_state_normal(api, owner, clock):
    overrides.start(Override(kind="freeze", reason="x", expires_at=timezone.now() + timedelta(hours=1)))
    verify(api, 12)
    clock.evaluate()
    assert state() == "NORMAL"
    assert "No room to spare Usage has reached 80%" in owner.read("dimension", *VJ)


def test_a_forced_state_that_has_just_lapsed_is_not_called_room_to_spare(api, owner, clock):
    overrides.force_state(api.account, *VJ, "CONTROL", timezone.now() + timedelta(minutes=1), "x")
    clock.advance(61)
    assert "its time is up" in owner.read("dimension", *VJ)


def test_the_requests_said_to_reach_warning_do(api, owner, clock):
    verify(api, 3)
    clock.evaluate()
    assert "5 more requests would reach WARNING" in owner.read("dimension", *VJ)
    verify(api, 4)
    clock.evaluate()
    assert state() == "NORMAL"
    verify(api, 1)
    clock.evaluate()
    assert state() == "WARNING"


@pytest.mark.parametrize("short_by", [0, 1])
@pytest.mark.parametrize(
    ("calls", "evaluations", "lower"), [(27, 4, "WARNING"), (31, 4, "WARNING"), (9, 1, "NORMAL")]
)
def test_the_orders_needed_are_enough_and_one_fewer_is_not(
    api, owner, clock, calls, evaluations, lower, short_by
):
    verify(api, calls)
    clock.evaluate(evaluations)
    orders, wait, _ = promised(owner)
    pay(api, orders - short_by)
    clock.evaluate(wait // 300 - 1)
    assert state() != lower
    clock.evaluate()
    assert (state() == lower) == (short_by == 0)


@pytest.mark.parametrize("leaving", ["order", "grant"])
def test_the_orders_needed_allow_for_one_that_is_about_to_leave_the_window(api, owner, clock, leaving):
    if leaving == "order":
        pay(api, 1, "old")
    else:
        until = timezone.now() + timedelta(hours=5, minutes=52)
        overrides.start(
            Override(
                kind="grant_orders", account=api.account, carrier="VJ", amount=1, reason="x", expires_at=until
            )
        )
    clock.advance(6 * 3600 - 6 * 300)
    verify(api, 20)
    clock.evaluate(5)
    assert (state(), api.dimension()["paidOrders"]) == ("CONTROL", 1)
    orders, wait, _ = promised(owner)
    assert orders == 3
    pay(api, orders)
    clock.advance(200)
    settle_lapsed(time.time())
    assert 200 + seconds_until("WARNING", clock) == wait


def test_the_time_to_release_comes_true_to_the_second(api, owner, clock, settings):
    settings.L2B_EVALUATION_SECONDS = 1200
    pay(api, 2)
    for calls in (4, 9, 6, 8, 3):
        verify(api, calls)
        clock.evaluate()
    clock.evaluate(2)
    assert state() == "CONTROL"
    *_, pause = promised(owner)
    assert seconds_until("WARNING", clock) == pause > 4 * 3600
    rest = forecast(Dimension.objects.get(action="VERIFY"), time.time())
    assert seconds_until("NORMAL", clock) == rest.wait.total_seconds()


def test_a_streak_under_way_shortens_the_wait(api, owner, clock):
    verify(api, 11)
    clock.evaluate(4)
    pay(api, 1)
    clock.evaluate(2)
    page = owner.read("dimension", *VJ)
    assert "No more orders are needed" in page
    assert "5 min until WARNING" in page
    assert seconds_until("WARNING", clock) == 300


def test_dimensions_are_listed_worst_first(api, owner, clock):
    api.offers("5J"), api.offers("VJ"), api.offers("VJ"), verify(api, 8)
    clock.evaluate()
    assert re.search(
        "VJ VERIFY WARNING 80%.*VJ GET_OFFERS NORMAL.*5J GET_OFFERS NORMAL", owner.read("dimensions")
    )


def test_waste_is_the_share_of_repeats_by_key(api, owner, clock):
    verify(api, 8)
    clock.evaluate()
    for _ in range(4):
        api.verify("VJ-1")
    assert f"{api.key.public_id} 75% 3 / 4" in owner.read("dimension", *VJ)


def test_hourly_counts_put_each_call_in_the_hour_it_was_made(api, owner, clock):
    clock.advance(59 * 60)
    verify(api, 2)
    clock.evaluate()
    verify(api, 1), api.offers("5J")
    clock.evaluate()
    assert csv_lines(owner.get("hourly_counts", *VJ)) == [
        "hour_start,carrier,action,live,degraded,rejected,failed",
        "2027-03-10T12:00:00Z,VJ,VERIFY,2,0,0,0",
        "2027-03-10T13:00:00Z,VJ,VERIFY,1,0,0,0",
    ]
    assert "2027-03-10T13:00:00Z,5J,GET_OFFERS,1,0,0,0" in csv_lines(owner.get("all_hourly_counts"))
    assert len(csv_lines(owner.get("all_hourly_counts", environment="sandbox"))) == 1


def test_neither_a_shadow_rule_nor_its_history_is_shown(api, owner, clock):
    configure('[[rule]]\nmode = "shadow"')
    set_rule(mode="shadow", limit=1)
    verify(api, 9)
    clock.evaluate(5)
    assert state() == "CONTROL"
    assert owner.get("dimension", *VJ).status_code == 404
    assert "VERIFY" not in owner.read("dimensions") + owner.read("overview")

    set_rule(mode="enforce", limit=5)
    clock.evaluate()
    response = owner.get("dimension", *VJ)
    assert [(before, after.state) for after, before, _ in response.context["transitions"]] == [
        ("NORMAL", "WARNING")
    ]
    assert [band["state"] for band in response.context["chart"]["bands"]] == ["WARNING"]
    assert max(level for level, _ in response.context["chart"]["levels"]) < 450
    assert set(owner.get("dimensions").context["rows"][0]["trend"]) == {90}
