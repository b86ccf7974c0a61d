import json
from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError
from django.core.management import CommandError
from django.utils import timezone

from l2b import overrides
from l2b.evaluation.apply_changes import settle_on_time
from l2b.models import Dimension, Rule, Snapshot
from l2b.models.overrides import Kind, Override
from ratelimits.core import config_cache
from tests.support.api import Api, configure, l2b, l2b_headers, set_limits, set_rule, statuses
from webhooks.models import Channel, Delivery

UNKNOWN = ("NORMAL", "unknown", "unknown", "unknown")


def start(kind, seconds=60, **parts):
    expiry = timezone.now() + timedelta(seconds=seconds)
    override = overrides.start(Override(kind=kind, reason="A test", expires_at=expiry, **parts))
    config_cache.poll()
    return override


def force(api, state, seconds=60):
    return start(Kind.FORCE, seconds, account=api.account, carrier="VJ", action="VERIFY", state=state)


def do_chores():
    config_cache.poll()
    settle_on_time()
    config_cache.poll()


def state(api, token="VJ-1"):
    return api.verify(token, unseen=Override.objects.count() + timezone.now().timestamp())["x-l2b-state"]


def transitions():
    changes = Snapshot.objects.exclude(previous_state="").order_by("window_end")
    return list(changes.values_list("previous_state", "state", "reason"))


@pytest.fixture
def controlled(api, clock):
    set_rule(limit=1)
    for _ in range(4):
        api.verify()
    clock.evaluate(4)
    assert state(api) == "REJECTED"
    Snapshot.objects.all().delete()
    return api


@pytest.mark.parametrize("scope", [{}, {"carrier": "vj"}, {"carrier": "VJ", "action": "VERIFY"}])
def test_an_exemption_stops_control_and_its_expiry_warns_first(controlled, clock, scope):
    start(Kind.EXEMPT, account=controlled.account, **scope)
    assert state(controlled) == "WARNING"
    clock.advance(60)
    assert state(controlled) == "WARNING"
    do_chores()
    assert transitions() == [("CONTROL", "WARNING", "exemption_ended")]
    clock.evaluate(2)
    assert state(controlled) == "WARNING"
    clock.evaluate()
    assert state(controlled) == "REJECTED"


def test_an_exemption_covers_nothing_else(controlled):
    start(Kind.EXEMPT, account=controlled.account, carrier="5J")
    start(Kind.EXEMPT, account=controlled.account, action="GET_SEAT")
    start(Kind.EXEMPT, account=Api.for_client("ACME", "sandbox").account)
    assert state(controlled) == "REJECTED"


def test_the_switch_stops_all_control_and_switching_on_warns_first(controlled, clock):
    assert "off until 2027-03-11T12:15:01Z" in l2b("control", "off")
    config_cache.poll()
    clock.evaluate(5)
    assert state(controlled) == "WARNING"
    assert "Control is on" in l2b("control", "on")
    config_cache.poll()
    assert (state(controlled), transitions()) == ("WARNING", [("CONTROL", "WARNING", "control_on")])
    assert "already" in l2b("control", "on")


def test_switching_off_again_replaces_the_expiry(controlled, clock):
    l2b("control", "off")
    l2b("control", "off", "--hours", 1, "--reason", "Shorter")
    do_chores()
    assert (overrides.switches().get().reason, transitions()) == ("Shorter", [])


@pytest.mark.parametrize("hours", ["0", "-1", "nan", "1e30"])
def test_the_switch_refuses_a_senseless_duration(hours):
    with pytest.raises(CommandError, match="--hours"):
        l2b("control", "off", f"--hours={hours}")


def test_a_saved_override_stops_control_even_if_its_review_never_ran(controlled, clock):
    Override.objects.create(kind=Kind.CONTROL_OFF, expires_at=timezone.now() + timedelta(hours=1))
    config_cache.poll()
    assert state(controlled) == "WARNING"
    assert [step.reason for step in clock.evaluate()] == ["control_off"]


def test_granted_orders_release_at_once_and_lapse(controlled, clock):
    start(Kind.GRANT_ORDERS, account=controlled.account, carrier="VJ", amount=3)
    assert l2b_headers(controlled.verify())[:2] == ("WARNING", "0.8")
    assert transitions() == [("CONTROL", "WARNING", "orders_granted")]
    assert (controlled.dimension()["paidOrders"], controlled.dimension()["grantedOrders"]) == (3, 3)
    clock.advance(60)
    do_chores()
    assert (controlled.dimension()["paidOrders"], controlled.dimension()["state"]) == (0, "WARNING")


def test_too_few_granted_orders_release_nothing(controlled):
    start(Kind.GRANT_ORDERS, account=controlled.account, carrier="VJ", amount=2)
    assert (state(controlled), transitions()) == ("REJECTED", [])


class TestGrantedSearches:
    @pytest.fixture(autouse=True)
    def spent(self, api):
        set_limits(search_window_days=1, free_searches_per_day=1)
        assert statuses([api.search(), api.search()]) == [200, 429]

    def test_add_to_the_allowance(self, api):
        for _ in range(2):
            start(Kind.GRANT_SEARCHES, account=api.account, amount=1)
        assert statuses(api.search() for _ in range(3)) == [200, 200, 429]
        assert api.usage()["searches"].items() >= {"allowance": 3, "granted": 2, "remaining": 0}.items()

    def test_expire_with_nothing_running(self, api, clock):
        start(Kind.GRANT_SEARCHES, account=api.account, amount=9)
        assert api.search().status_code == 200
        clock.advance(60)
        assert (api.search().status_code, api.usage()["searches"]["allowance"]) == (429, 1)

    def test_can_be_ended_early(self, api):
        grant = start(Kind.GRANT_SEARCHES, account=api.account, amount=9)
        assert api.search().status_code == 200
        overrides.end(grant)
        assert api.search().status_code == 429

    def test_survive_an_emptied_redis(self, api, clock, redis):
        start(Kind.GRANT_SEARCHES, 900, account=api.account, amount=2)
        clock.evaluate()
        redis.flushall()
        assert statuses(api.search() for _ in range(3)) == [200, 200, 429]


@pytest.mark.parametrize(("carrier", "states"), [("", "NNNNWWWC"), ("VJ", "NNNNWWWC"), ("5J", "WWWCCCCC")])
def test_a_freeze_stops_escalation_until_it_expires(api, clock, carrier, states):
    set_rule(limit=0.1)
    api.verify()
    start(Kind.FREEZE, 1000, carrier=carrier)
    assert "".join(clock.evaluate()[0].dimension.state[0] for _ in states) == states


def test_a_freeze_restarts_the_streak_and_still_lets_states_fall(api, clock):
    set_rule(limit=0.1)
    api.verify()
    clock.evaluate(3)
    start(Kind.FREEZE, 9000)
    assert clock.evaluate()[0].dimension.standing == ("WARNING", 0, 0)
    set_rule(limit=80)
    assert clock.evaluate(3)[-1].dimension.state == "NORMAL"


class TestForcing:
    @pytest.mark.parametrize("mode", [None, "shadow", "observe", "enforce"])
    def test_control_really_controls_and_ends_cleanly(self, api, clock, mode):
        Rule.objects.all().delete()
        if mode:
            set_rule(mode=mode, limit=80, base_orders=2)
        force(api, "WARNING")
        assert api.verify()["x-l2b-state"] == "WARNING"
        force(api, "CONTROL", seconds=700)
        do_chores()
        clock.evaluate(2)
        assert (api.verify()["x-l2b-state"], state(api)) == ("DEGRADED", "REJECTED")
        clock.advance(700)
        assert state(api) in ("NORMAL", "WARNING")  # although nothing has run since
        do_chores()
        assert state(api) == "NORMAL"
        assert (l2b_headers(api.verify()) == UNKNOWN) == (mode in (None, "shadow"))
        assert transitions() == [
            ("NORMAL", "WARNING", "forced"),
            ("WARNING", "CONTROL", "forced"),
            ("CONTROL", "NORMAL", "force_ended"),
        ]
        assert not Override.objects.filter(is_settled=False).exists()

    def test_window_ends_rise_strictly_within_one_second(self, api):
        for forced in ("CONTROL", "WARNING", "CONTROL"):
            force(api, forced)
        assert overrides.end(*overrides.forces(api.account)) == 1
        assert [
            moment.second for moment in Snapshot.objects.order_by("pk").values_list("window_end", flat=True)
        ] == [0, 1, 2, 3]

    def test_normal_releases_and_its_end_warns_first(self, controlled, clock):
        override = force(controlled, "NORMAL", seconds=9000)
        clock.evaluate(5)
        assert state(controlled) == "NORMAL"
        overrides.end(override)
        assert transitions() == [("CONTROL", "NORMAL", "forced"), ("NORMAL", "WARNING", "force_ended")]

    def test_is_announced_to_the_client_even_with_no_rule(self, api):
        Rule.objects.all().delete()
        Channel.objects.create(client=api.account.client, kind="webhook", target="https://acme.example/hook")
        overrides.end(force(api, "CONTROL"))
        notices = [json.loads(delivery.body)["data"] for delivery in Delivery.objects.order_by("pk")]
        assert [(notice["state"], notice["reason"], notice["windowEnd"]) for notice in notices] == [
            ("CONTROL", "forced", "2027-03-10T12:00:00Z"),
            ("NORMAL", "force_ended", "2027-03-10T12:00:01Z"),
        ]

    @pytest.mark.parametrize("forced", ["NORMAL", "WARNING", "CONTROL"])
    def test_shows_the_partner_nothing_of_a_shadow_rule(self, api, clock, forced):
        Rule.objects.all().delete()
        set_rule(mode="shadow", limit=13, base_orders=7, window_hours=6)
        Channel.objects.create(client=api.account.client, kind="webhook", target="https://acme.example/hook")
        api.verify()
        clock.evaluate()
        override = force(api, forced)
        assert l2b_headers(api.verify())[2:] == ("80", "1440")
        assert (api.dimension()["limit"], api.dimension()["windowMinutes"]) == (80, 1440)
        overrides.end(override)
        notices = [json.loads(delivery.body)["data"] for delivery in Delivery.objects.order_by("pk")]
        assert [notice["limit"] for notice in notices] == ([] if forced == "NORMAL" else [80, None])

    def test_control_that_outlasts_an_exemption_is_announced_before_it_blocks_again(self, api, clock):
        force(api, "CONTROL", seconds=200)
        start(Kind.EXEMPT, account=api.account)
        Channel.objects.create(client=api.account.client, kind="webhook", target="https://acme.example/hook")
        clock.advance(60)
        assert state(api) == "WARNING"
        do_chores()
        notice = json.loads(Delivery.objects.get().body)["data"]
        assert (notice["state"], notice["enforced"], state(api)) == ("CONTROL", True, "DEGRADED")

    def test_ops_are_told_of_control_that_will_outlast_a_reprieve(self, api, admin_client):
        force(api, "CONTROL", seconds=7200)
        assert "VJ VERIFY is forced into CONTROL for longer" in l2b("control", "off", "--hours", 1)
        assert "forced" not in l2b("control", "off", "--hours", 3)
        form = {"kind": "exempt", "account": api.account.pk, "reason": "A test"}
        form |= {"expires_at_0": "2027-03-10", "expires_at_1": "13:00"}
        for carrier, is_told in ("VJ", True), ("5J", False):
            page = admin_client.post("/admin/l2b/override/add/", form | {"carrier": carrier}, follow=True)
            assert ("is forced into CONTROL" in page.text) == is_told

    def test_yields_to_the_switch(self, api):
        force(api, "CONTROL")
        start(Kind.CONTROL_OFF)
        assert api.offers().status_code == 200
        assert (state(api), Dimension.objects.get().state) == ("WARNING", "CONTROL")

    def test_in_the_sandbox_rejects_even_under_a_gentle_rule(self, api, upstream):
        configure(f'[[upstream]]\nname = "supplier"\nsandbox_url = "{upstream.url}/test"')
        set_rule(environment="sandbox", limit=80, base_orders=2, on_miss="live")
        sandbox = Api.for_client("ACME", "sandbox")
        until = timezone.now() + timedelta(minutes=5)
        overrides.force_state(sandbox.account, "VJ", "GET_OFFERS", "CONTROL", until, "Rehearsal")
        config_cache.poll()
        assert (sandbox.offers().json()["status"], api.offers()["x-l2b-state"]) == (907, "NORMAL")


@pytest.mark.parametrize(
    ("kind", "parts", "message"),
    [
        (Kind.EXEMPT, {}, "needs the account"),
        (Kind.CONTROL_OFF, {"carrier": "VJ"}, "takes no carrier"),
        (Kind.FREEZE, {"carrier": "ZZ"}, "There is no carrier ZZ"),
        (Kind.FREEZE, {"seconds": 0}, "in the future"),
    ],
)
def test_a_misshapen_override_is_refused(api, kind, parts, message):
    with pytest.raises(ValidationError, match=message):
        start(kind, **parts)
    assert not Override.objects.exists()
